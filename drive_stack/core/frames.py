"""The tree of fixed mounts, fed by live TF and by bags alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.core.arrays import Array
from drive_stack.core.declaration import parameter
from drive_stack.core.state import Motion


@dataclass(frozen=True)
class FrameNames:
    map: str = parameter("map", "The Earth-fixed frame of the lane map and the goal")
    odom: str = parameter("odom", "The frame that never jumps, of forecasts and plans")
    base: str = parameter("base_link", "The vehicle's frame, at the centre of the rear axle")


class StaticTransform(NamedTuple):
    parent: str
    child: str
    translation: tuple[float, float, float]
    rotation: tuple[float, float, float, float]  # quaternion (x, y, z, w)


def edge_of(parent: str, child: str, motion: Motion) -> StaticTransform:
    """The edge from a fixed frame to the vehicle, at the motion's stamp."""
    return StaticTransform(parent, child, motion.position, motion.orientation)


def edge_between(parent: str, child: str, in_parent: Motion, in_child: Motion) -> StaticTransform:
    """The edge between two fixed frames, from one motion as seen in each."""
    rotation = Rotation.from_quat(in_parent.orientation) * Rotation.from_quat(in_child.orientation).inv()
    translation = np.array(in_parent.position) - rotation.apply(in_child.position)
    return StaticTransform(parent, child, tuple(translation), tuple(rotation.as_quat()))


class FrameTree:
    """Says where a sensor's frame is on the vehicle. `version` rises whenever an answer may have changed."""

    def __init__(self, names: FrameNames | None = None) -> None:
        self.names = names or FrameNames()
        self.version = 0
        self._edges: dict[str, StaticTransform] = {}
        self._answers: dict[tuple[str, str], Array | None] = {}

    def add(self, edge: StaticTransform) -> None:
        """Add or replace an edge. One that is not a rigid motion is left out, so its frame stays unknown."""
        valid = np.isfinite([*edge.translation, *edge.rotation]).all() and any(edge.rotation)
        if valid and self._edges.get(edge.child) != edge:
            self._edges[edge.child] = edge
            self._answers.clear()
            self.version += 1

    def base_from(self, frame: str) -> Array | None:
        """The 4 x 4 transform from a frame into base_link, or None if nothing joins them."""
        return self.lookup(self.names.base, frame)

    def lookup(self, target: str, source: str) -> Array | None:
        """The 4 x 4 transform `target_from_source`, or None if nothing joins them."""
        if (target, source) not in self._answers:
            (root, root_from_target), (other_root, root_from_source) = self._climb(target), self._climb(source)
            joined = root == other_root
            self._answers[target, source] = np.linalg.solve(root_from_target, root_from_source) if joined else None
        return self._answers[target, source]

    def _climb(self, frame: str) -> tuple[str, Array]:
        root_from_frame, seen = np.eye(4), set()
        while frame in self._edges and frame not in seen:
            seen.add(frame)
            edge, matrix = self._edges[frame], np.eye(4)
            matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(edge.rotation).as_matrix(), edge.translation
            frame, root_from_frame = edge.parent, matrix @ root_from_frame
        return frame, root_from_frame
