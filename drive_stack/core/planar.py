"""Angles and rigid motions in the ground plane."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from drive_stack.core.arrays import Array

Angle = TypeVar("Angle", float, Array)


def wrap(angle: Angle) -> Angle:
    """The same angle in [-π, π). Plain arithmetic, so numba can compile it too."""
    return (angle + math.pi) % (2 * math.pi) - math.pi


class Pose(NamedTuple):
    """A pose, or equally the transform from the posed frame into its parent, named `parent_from_child`."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def compose(self, other: "Pose") -> "Pose":
        """`a_from_b.compose(b_from_c)` is `a_from_c`."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + cos * other.x - sin * other.y, self.y + sin * other.x + cos * other.y, wrap(self.yaw + other.yaw)
        )

    def inverse(self) -> "Pose":
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(-cos * self.x - sin * self.y, sin * self.x - cos * self.y, -self.yaw)

    def rotate(self, vectors: Array) -> Array:
        """Vectors (..., 2) of the child frame, in the parent's axes."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return vectors @ np.array([[cos, sin], [-sin, cos]])

    def apply(self, points: Array) -> Array:
        """Points (..., 2) of the child frame, in the parent frame."""
        return self.rotate(points) + np.array([self.x, self.y])


def quaternion_yaw(x: float, y: float, z: float, w: float) -> float:
    """The heading of a rotation's x axis. In closed form, since it runs for every message and every detection."""
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def yaw_quaternion(yaw: float) -> tuple[float, float, float, float]:
    """The rotation about z, as (x, y, z, w)."""
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)
