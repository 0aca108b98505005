"""What the planner and the gate say: plans and commands."""

from typing import NamedTuple

from drive_stack.core.arrays import Array


class Plan(NamedTuple):
    """The intended motion of base_link in the odom frame. Every array is (N,)."""

    stamp: float  # of the perception frame that the plan answers, so its age is that of what the stack has seen
    time: Array  # s after the stamp, rising, from 0 or later
    x: Array
    y: Array
    yaw: Array  # unwrapped
    speed: Array
    acceleration: Array
    steering: Array  # rad at the road wheels


class Command(NamedTuple):
    """As ackermann_msgs/AckermannDrive: two targets, and the magnitudes of the rates at which to approach them.

    On the wire a magnitude of zero means "as fast as possible", so none is ever zero.
    """

    stamp: float
    steering_angle: float  # rad at the road wheels
    steering_rate: float  # rad/s
    speed: float  # m/s; 0 means stop and hold
    acceleration: float  # m/s²
    jerk: float  # m/s³
