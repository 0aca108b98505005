"""What the vehicle's own sensors say. Stamps are seconds; values are as sent, so they may be wrong or not finite.

A variance of 0 means that the sensor did not state one, and a negative or huge one that the axis is not measured.
"""

from typing import NamedTuple

from drive_stack.core.planar import Pose

Vector = tuple[float, float, float]
UNSTATED: Vector = (0.0, 0.0, 0.0)


class ImuSample(NamedTuple):
    stamp: float
    frame: str
    turn_rate: Vector  # rad/s
    acceleration: Vector  # m/s², specific force: +g upwards at rest
    turn_rate_variance: Vector = UNSTATED
    acceleration_variance: Vector = UNSTATED


class GnssFix(NamedTuple):
    stamp: float
    frame: str
    latitude: float  # degrees
    longitude: float
    altitude: float  # m above the ellipsoid; NaN if unknown
    variance: Vector = UNSTATED  # m², east, north, up
    has_fix: bool = True


class WheelSample(NamedTuple):
    stamp: float
    frame: str  # the frame of the twist
    speed: float  # m/s along x
    turn_rate: float = 0.0  # rad/s about z
    speed_variance: float = 0.0
    turn_rate_variance: float = -1.0
    lateral_speed: float = 0.0  # m/s along y; not fused, but it shows a twist that is in the wrong axes


class SteeringSample(NamedTuple):
    stamp: float
    angle: float  # rad, positive to the left
    at_steering_wheel: bool = False


class InitialPose(NamedTuple):
    """Where an operator says that base_link is in the map frame."""

    stamp: float
    pose: Pose
    variance: Vector = UNSTATED  # x, y, yaw


Measurement = ImuSample | GnssFix | WheelSample | SteeringSample | InitialPose
