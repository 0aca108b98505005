"""Perception frames and the vehicle's own motion in, histories in the odom frame out: live, and from bags."""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import Tracks
from drive_stack.prediction.boxes import carried_on, detections
from drive_stack.prediction.ego_trail import EgoTrail
from drive_stack.prediction.track_memory import TrackMemory


class Viewpoint(NamedTuple):
    """The vehicle at a frame's stamp."""

    pose: Pose  # in odom
    speed: float
    odom_from_map: Pose | None


class Tracker:
    def __init__(self, frames: FrameTree, coast: float) -> None:
        self.waiting_for = "tracks"
        self.trail, self.memory = EgoTrail(), TrackMemory(coast)
        self._frames = frames

    def update(self, tracks: Tracks) -> Viewpoint | None:
        """Take a frame into `memory`. None while it cannot be placed; `waiting_for` then says why."""
        self.waiting_for = self.trail.why_unknown(tracks.stamp)
        if self.waiting_for:
            return None
        motion, odom_from_map = self.trail.nearest(tracks.stamp)
        odom_from_base = carried_on(motion, tracks.stamp - motion.stamp)
        # An empty frame has nothing to place, and some trackers leave its frame id empty.
        odom_from_frame = self._odom_from(tracks.frame, odom_from_base, odom_from_map) if tracks.ids else np.eye(4)
        if odom_from_frame is None:
            return None
        (cos, _, _, x), (sin, _, _, y) = odom_from_base[:2].tolist()
        pose = Pose(x, y, math.atan2(sin, cos))
        self.memory.update(tracks.stamp, detections(tracks, odom_from_frame, complex(x, y)), pose.yaw)
        return Viewpoint(pose, motion.speed, odom_from_map)

    def _odom_from(self, frame: str, odom_from_base: Array, odom_from_map: Pose | None) -> Array | None:
        """The 4 x 4 transform through whichever of base_link, odom and map the frame is on."""
        names = self._frames.names
        for anchor in sorted((names.base, names.odom, names.map), key=lambda name: name != frame):
            if (anchor_from_frame := self._frames.lookup(anchor, frame)) is None:
                continue
            if anchor == names.base:
                return odom_from_base @ anchor_from_frame
            if (odom_from_anchor := Pose() if anchor == names.odom else odom_from_map) is None:
                self.waiting_for = f"the vehicle's place on the map, since the tracks are in frame '{frame}'"
                return None
            return _matrix(odom_from_anchor) @ anchor_from_frame
        self.waiting_for = f"a static transform from '{frame}', the frame of the tracks, to '{names.base}'"
        return None


def _matrix(pose: Pose) -> Array:
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return np.array([[cos, -sin, 0, pose.x], [sin, cos, 0, pose.y], [0, 0, 1, 0], [0, 0, 0, 1]], float)
