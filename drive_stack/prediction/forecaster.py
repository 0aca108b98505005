"""From the histories of one scene to its forecasts: what the live predictor and `drive-stack predict` share."""

import cmath
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose
from drive_stack.maps.lane_map import LaneMap
from drive_stack.prediction.features import Agents, encode, fit, road_features
from drive_stack.prediction.histories import FUTURE_STEPS, FUTURE_TIMES, Histories
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.road_index import RoadIndex
from drive_stack.prediction.segments import segments_of
from drive_stack.prediction.weights import SHIPPED, choose_device, load_network

STEADY_SIGMA = 0.3 + 0.3 * FUTURE_TIMES + 0.15 * FUTURE_TIMES**2  # m about a constant velocity


class Futures(NamedTuple):
    """M modes at FUTURE_TIMES for each of N agents, in the frame of their histories. Mode 0 is the likeliest."""

    probability: Array  # (N, M)
    position: Array  # (N, M, T, 2)
    sigma: Array  # (N, M, T, 2)
    correlation: Array  # (N, M, T)


class Forecaster:
    def __init__(self, parameters: PredictorParameters, lane_map: LaneMap | None) -> None:
        self.device = choose_device(parameters.device)
        self.network = load_network(Path(parameters.weights or SHIPPED)).to(self.device)
        self._road = RoadIndex(segments_of(lane_map), self.device)

    def on_map(self, points: Array) -> Array:
        """Which points (N,), as x + iy in the map's frame, have road near them."""
        return self._road.near(torch.tensor(points, device=self.device))[1][:, 0].cpu().numpy()

    @torch.inference_mode()
    def forecast(
        self, histories: Histories, targets: Array, ego: Histories | None, map_from_frame: Pose | None
    ) -> Futures:
        """Futures of all the agents: the network's for those numbered in `targets`, a constant velocity for the rest.

        The road is left out while `map_from_frame` is None.
        """
        count = len(histories.seen)
        absent = Histories(*(values.new_zeros(1, *values.shape[1:]) for values in histories))
        agents = fit(Histories.joined(histories, ego or absent).to(self.device))
        futures = self._steady(agents.take(slice(count)))
        if len(targets):
            learned = self._learned(agents, torch.tensor(targets, device=self.device), map_from_frame)
            for values, better in zip(futures, learned, strict=True):
                values[targets] = better
        return futures

    def _learned(self, agents: Agents, numbers: torch.Tensor, map_from_frame: Pose | None) -> Futures:
        """The last of the agents is the ego vehicle."""
        sizes, targets = self.network.sizes, agents.take(numbers)
        x, y, yaw = map_from_frame or Pose()
        turn = cmath.exp(1j * yaw)
        placed = complex(x, y) + turn * targets.origin, turn * targets.heading
        road, road_valid = road_features(self._road, *placed, targets.velocity.abs(), sizes.segments)
        everyone = torch.arange(len(agents.origin), device=self.device)
        others = torch.where(everyone == numbers[:, None], -1, everyone)
        ego = agents.take(torch.full_like(numbers, -1))
        inputs = encode(
            targets, ego, agents, others, (road, road_valid & (map_from_frame is not None)), sizes.neighbours
        )
        logits, *paths = self.network(inputs).placed(targets.origin, targets.heading)
        probability, order = logits.double().softmax(-1).sort(descending=True)
        rows = torch.arange(len(numbers), device=self.device)[:, None]
        return Futures(probability.cpu().numpy(), *(values[rows, order].cpu().numpy() for values in paths))

    def _steady(self, agents: Agents) -> Futures:
        """Every mode is the same, and the first has all the probability."""
        origin, velocity = (torch.view_as_real(values).cpu().numpy() for values in (agents.origin, agents.velocity))
        shape = len(origin), self.network.sizes.modes, FUTURE_STEPS
        path = origin[:, None] + velocity[:, None] * FUTURE_TIMES[:, None]
        return Futures(
            probability=np.tile(np.eye(1, shape[1]), (shape[0], 1)),
            position=path[:, None].repeat(shape[1], axis=1),
            sigma=np.tile(STEADY_SIGMA[:, None].repeat(2, axis=1), (*shape[:2], 1, 1)),
            correlation=np.zeros(shape),
        )
