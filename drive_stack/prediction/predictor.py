"""The live predictor: perception frames and the vehicle's own motion in, forecasts in the odom frame out."""

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import Pose, wrap
from drive_stack.core.state import EgoState
from drive_stack.core.traffic import AgentClass, Forecasts, Tracks
from drive_stack.maps.lane_map import LaneMap
from drive_stack.prediction.ego_trail import EgoTrail
from drive_stack.prediction.forecaster import Forecaster
from drive_stack.prediction.histories import FUTURE_TIMES, STEP, Observations, resample
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.track_memory import Detections, TrackMemory

TYPICAL_SIZE = np.array([(1.5, 1.5), (4.6, 1.9), (1.8, 0.7), (0.6, 0.6)])  # m by AgentClass, where none is reported
LARGEST_SIZE = 100.0  # m
FARTHEST = 1e4  # m from the vehicle; a detection beyond it is as broken as one that is not finite
FOCUS_AHEAD = 1.0  # s; the network takes the agents nearest to where the vehicle will be by then
CREEP, YAW_LAG = 0.4, 1.0  # m/s under which a forecast does not turn; m of travel in which its yaw follows its path
LONGEST_STEP = 8.0  # m; bounds an exponent


class Predictor:
    def __init__(self, parameters: PredictorParameters, frames: FrameTree, lane_map: LaneMap | None) -> None:
        self.waiting_for = "tracks"
        self._frames, self._network_agents = frames, parameters.network_agents
        self._forecaster = Forecaster(parameters, lane_map)
        self._trail, self._memory = EgoTrail(), TrackMemory(parameters.coast)
        self._warm_up()

    def observe(self, state: EgoState) -> None:
        self._trail.add(state)

    def predict(self, tracks: Tracks) -> Forecasts | None:
        """None while the frame cannot be placed; `waiting_for` then says why."""
        self.waiting_for = self._trail.why_unknown(tracks.stamp)
        if self.waiting_for:
            return None
        state = self._trail.at(tracks.stamp)
        # An empty frame has nothing to place, and some trackers leave its frame id empty.
        odom_from_frame = self._odom_from(tracks.frame, state) if tracks.ids else np.eye(4)
        if odom_from_frame is None:
            return None
        pose = state.local.pose
        observations = self._memory.update(tracks.stamp, _detections(tracks, odom_from_frame, pose), pose.yaw)
        known = self._memory.tracks
        focus = complex(pose.x, pose.y) + FOCUS_AHEAD * state.local.speed * np.exp(1j * pose.yaw)
        nearest = np.argsort(np.abs(known["position"] - focus))[: self._network_agents]
        ego = resample(self._trail.observations(tracks.stamp))
        map_from_odom = state.odom_from_map and state.odom_from_map.inverse()
        futures = self._forecaster.forecast(resample(observations), nearest, ego, map_from_odom)
        yaw = np.empty_like(futures.correlation)
        yaw[:] = np.angle(known["facing"])[:, None, None]
        yaw[nearest] = yaw_along(futures.position[nearest], known["facing"][nearest])
        size = np.where(known["size"] > 0, known["size"], TYPICAL_SIZE[known["kind"]])
        return Forecasts(tracks.stamp, FUTURE_TIMES, known["number"].copy(), *futures, yaw, size, known["kind"].copy())

    def _odom_from(self, frame: str, state: EgoState) -> Array | None:
        """The 4 x 4 transform at the state's stamp, through whichever of base_link, odom and map the frame is on."""
        names, (x, y, yaw) = self._frames.names, state.odom_from_map or Pose()
        anchors = {
            names.base: (Rotation.from_quat(state.local.orientation), state.local.position),
            names.odom: (Rotation.identity(), (0, 0, 0)),
            names.map: (Rotation.from_rotvec([0, 0, yaw]), (x, y, 0)),
        }
        for anchor in sorted(anchors, key=lambda name: name != frame):
            if (anchor_from_frame := self._frames.lookup(anchor, frame)) is None:
                continue
            if anchor == names.map and state.odom_from_map is None:
                self.waiting_for = f"the vehicle's place on the map, since the tracks are in frame '{frame}'"
                return None
            odom_from_anchor = np.eye(4)
            odom_from_anchor[:3, :3], odom_from_anchor[:3, 3] = anchors[anchor][0].as_matrix(), anchors[anchor][1]
            return odom_from_anchor @ anchor_from_frame
        self.waiting_for = f"a static transform from '{frame}', the frame of the tracks, to '{names.base}'"
        return None

    def _warm_up(self) -> None:
        """torch sets up its kernels in the first call, which would cost the first frame its deadline."""
        count = self._network_agents
        zeros = np.zeros((count, 1))
        standing = Observations(np.zeros(1), zeros + 0j, zeros, np.zeros((count, 2)), np.zeros(count, int))
        self._forecaster.forecast(resample(standing), np.arange(count), None, Pose())


def yaw_along(paths: Array, facing: Array) -> Array:
    """The yaw (N, M, T) of boxes that face `facing` (N,) now and follow paths (N, M, T, 2).

    It is the path's direction, averaged with weights that fade over the distance travelled, so it cannot change while
    the agent stands. Directions are squared, so that reversing does not turn the box round.
    """
    steps = np.diff(paths[..., 0] + 1j * paths[..., 1], axis=-1) * facing.conj()[:, None, None]
    length = np.abs(steps)
    weight = np.exp(np.clip(length - CREEP * STEP, 0, LONGEST_STEP).cumsum(axis=-1) / YAW_LAG)
    axis = 1 + np.cumsum(np.diff(weight, prepend=1) * (steps / np.maximum(length, CREEP * STEP)) ** 2, axis=-1)
    turn = np.unwrap(np.angle(np.insert(axis, 0, 1, axis=-1))) / 2
    return wrap(np.angle(facing)[:, None, None] + turn)


def _detections(tracks: Tracks, odom_from_frame: Array, ego: Pose) -> Detections:
    """The boxes in odom. One without a position is left out; any other broken value counts as unknown."""
    rotation, translation = odom_from_frame[:2, :3], odom_from_frame[:2, 3]
    with np.errstate(invalid="ignore", over="ignore"):
        position = (_grounded(tracks.position) @ rotation.T + translation) @ [1, 1j]
        x, y, z, w = tracks.orientation.reshape(-1, 4).T
        ahead = np.stack([w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)], axis=-1)
        facing = ahead @ rotation.T @ [1, 1j]
        yaw = np.where(np.isfinite(facing) & (facing != 0), np.angle(facing), np.nan)
        placed = np.abs(position - complex(ego.x, ego.y)) < FARTHEST
    size = np.where((tracks.size > 0) & (tracks.size < LARGEST_SIZE), tracks.size, 0).reshape(-1, 2)
    classes = np.where(np.isin(tracks.classes, list(AgentClass)), tracks.classes, AgentClass.UNKNOWN).astype(int)
    return Detections(np.array(tracks.ids, object), position, yaw, size, classes).take(placed)


def _grounded(position: Array) -> Array:
    """A box of unknown height is still in the way."""
    position = position.reshape(-1, 3)
    return np.where(np.isfinite(position) | [True, True, False], position, 0)
