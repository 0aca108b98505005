"""The live predictor: perception frames and the vehicle's own motion in, forecasts in the odom frame out."""

import cmath

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import Pose
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import Forecasts, Tracks
from drive_stack.maps.lane_map import LaneMap
from drive_stack.prediction.histories import FUTURE_TIMES, Histories, Observations, resample
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.proof import proven_forecaster
from drive_stack.prediction.replay import record_graph
from drive_stack.prediction.segments import segments_of
from drive_stack.prediction.tracker import Tracker, Viewpoint

TYPICAL_SIZE = np.array([(1.5, 1.5), (4.6, 1.9), (1.8, 0.7), (0.6, 0.6)])  # m by AgentClass, where none is reported
FOCUS_AHEAD = 1.0  # s; the network takes the agents nearest to where the vehicle will be by then


class Predictor:
    def __init__(self, parameters: PredictorParameters, frames: FrameTree, lane_map: LaneMap | None) -> None:
        self._frames, self._coast = frames, float(parameters.coast)
        self.forecaster = proven_forecaster(parameters, segments_of(lane_map), record_graph)
        self._warm_up()
        self.reset()

    @property
    def waiting_for(self) -> str:
        return self._tracker.waiting_for

    def reset(self) -> None:
        """Forget the vehicle's motion and every track."""
        self._tracker = Tracker(self._frames, self._coast)

    def observe(self, state: EgoState) -> None:
        self._tracker.trail.add(state)

    def predict(self, tracks: Tracks) -> Forecasts | None:
        """None while the frame cannot be placed; `waiting_for` then says why."""
        viewpoint = self._tracker.update(tracks)
        if viewpoint is None:
            return None
        known = self._tracker.memory.tracks
        probability, position, sigma, correlation, yaw = self._futures(known, tracks.stamp, viewpoint)
        size, classes = np.column_stack([known["length"], known["width"]]), known["kind"].copy()
        size = np.where(size > 0, size, TYPICAL_SIZE[classes])
        paths = position, sigma, correlation, yaw
        return Forecasts(tracks.stamp, FUTURE_TIMES, known["number"].copy(), probability, *paths, size, classes)

    def _futures(self, known: Array, stamp: float, viewpoint: Viewpoint) -> list[Array]:
        observations = Observations.joined(self._tracker.memory.observations(), self._tracker.trail.observations())
        forecaster, facing, everyone = self.forecaster, known["facing"].copy(), np.arange(len(known))
        (x, y, yaw), speed, odom_from_map = viewpoint

        def histories(agents: Array) -> Histories:
            return resample(observations, agents, np.full(len(agents), stamp, float))

        def learned(agents: Array) -> list[Array]:
            with_ego = histories(np.append(agents[: forecaster.most_agents], len(known)))
            targets = agents[: forecaster.most_targets]
            return forecaster.learned(with_ego, facing[targets], odom_from_map and odom_from_map.inverse())

        if 0 < len(known) <= forecaster.most_targets:
            return learned(everyone)
        futures = forecaster.steady(histories(everyone), facing)
        if len(known):
            by_distance = np.argsort(np.abs(known["position"] - complex(x, y) - cmath.rect(FOCUS_AHEAD * speed, yaw)))
            for values, better in zip(futures, learned(by_distance), strict=True):
                values[by_distance[: len(better)]] = better
        return futures

    def _warm_up(self) -> None:
        """torch and numba set up their kernels in the first call, which would cost the first frame its deadline."""
        self.reset()
        self.observe(EgoState(Motion(0.0, (0, 0, 0), (0, 0, 0, 1), (0, 0, 0), (0, 0, 0)), Pose()))
        count = self.forecaster.most_targets + 1
        position, orientation, size = (np.zeros((count, width)) for width in (3, 4, 2))
        boxes = position, orientation, size, np.zeros(count, int)
        self.predict(Tracks(0.0, self._frames.names.base, [""] * count, *boxes))
