"""What the estimator says about the vehicle."""

from collections.abc import Mapping
from typing import NamedTuple

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose, quaternion_yaw
from drive_stack.core.sensors import Vector

REWIND = 0.5  # s; a time that goes back by more has started again, as when a bag loops


class Motion(NamedTuple):
    """The pose of base_link in a fixed frame and its twist in its own axes, as nav_msgs/Odometry has them."""

    stamp: float
    position: Vector
    orientation: tuple[float, float, float, float]  # quaternion (x, y, z, w)
    velocity: Vector
    turn_rate: Vector
    pose_covariance: Array | None = None  # (6, 6): x, y, z and rotation about the fixed axes
    twist_covariance: Array | None = None  # (6, 6)

    @property
    def pose(self) -> Pose:
        return Pose(self.position[0], self.position[1], quaternion_yaw(*self.orientation))

    @property
    def speed(self) -> float:
        return self.velocity[0]


class EgoState(NamedTuple):
    """The motion in the odom frame, and where the map lies in that frame once the vehicle has been placed on it."""

    local: Motion
    odom_from_map: Pose | None = None

    @classmethod
    def of(cls, local: Motion, world: Motion | None) -> "EgoState":
        """From the motions in the odom and map frames at one stamp."""
        return cls(local, None if world is None else local.pose.compose(world.pose.inverse()))


class Estimate(NamedTuple):
    local: Motion  # in odom, which never jumps
    world: Motion | None  # in map; None until position and heading are known


class Health(NamedTuple):
    """Whether a component's output is fit to drive on, why not, and figures for diagnostics."""

    stamp: float
    fit: bool
    reason: str = ""
    details: Mapping[str, object] = {}
