"""A bag's perception frames as track tables, placed and associated just as the live predictor does it."""

import cmath
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from drive_stack.bags.reader import MOUNTS, POSES, Bag
from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.excerpt import Excerpt
from drive_stack.core.frames import FrameNames, FrameTree
from drive_stack.core.planar import Pose
from drive_stack.core.state import REWIND, EgoState, Motion
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.datasets.track_tables import EGO_ID, KEY
from drive_stack.prediction.ego_trail import CENTRE_AHEAD, SIZE
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.tracker import Tracker, Viewpoint

TRACKS = "perception/tracks"
WORLD, LOCAL = POSES
EGO = -1  # the vehicle's track number
ROW = np.dtype(
    [
        ("case_id", int),
        ("track_id", int),
        ("timestamp_ms", float),
        ("position", complex),
        ("jumped", complex),  # the sum of the track's jumps so far
        ("psi_rad", float),
        ("length", float),
        ("width", float),
        ("agent_type", int),
    ]
)
FROM_TRACK = {"track_id": "number", "jumped": "jumped", "length": "length", "width": "width", "agent_type": "kind"}


def read_bag_tracks(bag: Bag, names: FrameNames, on_map: bool, rows: int | None) -> Iterator[pd.DataFrame]:
    """Tables as `read_track_table` gives them, of about `rows` rows each, or all in one.

    Tracks are numbered anew, since a tracker's ids need not last. They are in the map's frame if `on_map`, else in
    odom. A new case starts wherever time goes back.
    """
    topics = bag.sensor_topics()
    if TRACKS not in topics:
        raise InputError(f"no vision_msgs/Detection3DArray to forecast or learn from: record /{TRACKS}")
    reader, frames, count, any_read = _Reader(FrameTree(names), set(topics), on_map), [], 0, False
    for _, name, data in bag.raw():
        for value in bag.read(name, data):
            if (frame := reader.add(name, value)) is not None:
                frames.append(frame)
                count += len(frame)
        if rows and count >= rows:
            yield _table(frames)
            frames, count, any_read = [], 0, True
    if count:
        yield _table(frames)
    elif not any_read:
        lacking = reader.tracker.waiting_for or ("the vehicle's place on the map" if on_map else "a detection")
        raise InputError(f"no frame of tracks can be placed, for lack of {lacking}: record /{WORLD} and /{MOUNTS} too")


def open_bag(path: Path, excerpt: Excerpt | None = None) -> Bag:
    return Bag(path, only=(TRACKS, MOUNTS, *POSES), excerpt=excerpt)


class _Reader:
    """With only the map's odometry, odom is the map. With none, tracks must be in a fixed frame, which is then odom."""

    def __init__(self, frames: FrameTree, inputs: set[str], on_map: bool) -> None:
        self.tracker = Tracker(frames, PredictorParameters.coast)
        self._frames, self._inputs, self._on_map = frames, inputs, on_map
        self._odom_from_map: Pose | None = None
        self._unpaired: dict[str, Motion] = {}
        self._case, self._stamp = 0, -np.inf

    def add(self, name: str, value: object) -> Array | None:
        """The ROW records of a perception frame that could be placed."""
        if isinstance(value, Tracks):
            return self._frame(value)
        if not isinstance(value, Motion):
            self._frames.add(value)  # type: ignore[arg-type]
        elif LOCAL not in self._inputs:
            self.tracker.trail.add(EgoState(value, Pose()))
        else:
            self._unpaired[name] = value
            local, world = self._unpaired.get(LOCAL), self._unpaired.get(WORLD)
            if local and world and local.stamp == world.stamp:
                self._odom_from_map = EgoState.of(local, world).odom_from_map
            if local:
                self.tracker.trail.add(EgoState(local, self._odom_from_map))
        return None

    def _frame(self, tracks: Tracks) -> Array | None:
        if self._stamp - REWIND <= tracks.stamp <= self._stamp:
            return None
        self._case, self._stamp = self._case + (tracks.stamp < self._stamp), tracks.stamp
        has_pose = not self._inputs.isdisjoint(POSES)
        if not has_pose and not self._stand_among(tracks):
            return None
        if has_pose and LOCAL not in self._inputs and tracks.frame == self._frames.names.odom:
            self.tracker.waiting_for = f"/{LOCAL}, since the tracks are in frame '{tracks.frame}'"
            return None
        viewpoint = self.tracker.update(tracks)
        if viewpoint is None or (self._on_map and viewpoint.odom_from_map is None):
            return None
        rows = self._rows(tracks.stamp, viewpoint)
        if self._on_map and viewpoint.odom_from_map:
            x, y, yaw = viewpoint.odom_from_map.inverse()
            rows["position"] = complex(x, y) + cmath.rect(1, yaw) * rows["position"]
            rows["jumped"] *= cmath.rect(1, yaw)
            rows["psi_rad"] += yaw
        return rows if has_pose else rows[:-1]

    def _stand_among(self, tracks: Tracks) -> bool:
        """Give the tracker a place to look from, if the tracks need none."""
        names, placed = self._frames.names, tracks.position[np.isfinite(tracks.position).all(axis=1)]
        if not len(placed):
            return False
        if tracks.frame != names.map and (self._on_map or tracks.frame != names.odom):
            self.tracker.waiting_for = f"odometry, since the tracks are in frame '{tracks.frame}'"
            return False
        motion = Motion(tracks.stamp, tuple(np.median(placed, axis=0)), (0, 0, 0, 1), (0, 0, 0), (0, 0, 0))
        self.tracker.trail.add(EgoState(motion, Pose()))
        return True

    def _rows(self, stamp: float, viewpoint: Viewpoint) -> Array:
        """The tracks that were just seen, and last the vehicle."""
        tracks = self.tracker.memory.tracks
        seen = np.flatnonzero(tracks["stamp"] == stamp)
        newest, rows = tracks["sightings"][seen] - 1, np.zeros(len(seen) + 1, ROW)
        others, (x, y, yaw) = rows[:-1], viewpoint.pose
        rows[-1] = 0, EGO, 0, complex(x, y) + cmath.rect(CENTRE_AHEAD, yaw), 0, yaw, *SIZE, AgentClass.VEHICLE
        rows["case_id"], rows["timestamp_ms"] = self._case, 1000 * stamp
        others["position"], others["psi_rad"] = tracks["path"][seen, newest], tracks["yaws"][seen, newest]
        for column, field in FROM_TRACK.items():
            others[column] = tracks[field][seen]
        return rows


def _table(frames: list[Array]) -> pd.DataFrame:
    """As on the vehicle, a box that jumps takes its history along, so that the jump is no speed."""
    rows = np.concatenate(frames)
    rows = rows[np.lexsort((rows["track_id"], rows["case_id"]))]
    ends = np.flatnonzero(np.append((np.diff(rows["track_id"]) != 0) | (np.diff(rows["case_id"]) != 0), True))
    position = rows["position"] + rows["jumped"][ends].repeat(np.diff(ends, prepend=-1)) - rows["jumped"]
    table = pd.DataFrame({name: rows[name] for name in ROW.names or () if name not in ("position", "jumped")})
    is_ego = table["track_id"] == EGO
    names = table["track_id"].astype(str).mask(is_ego, EGO_ID)
    table = table.assign(
        x=position.real, y=position.imag, vx=np.nan, vy=np.nan, track_id=names, track_to_predict=~is_ego
    )
    return table.sort_values(KEY, ignore_index=True)
