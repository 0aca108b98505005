"""The odom pose: the integral of the twist, which no correction reaches, so that it never jumps."""

import math

from drive_stack.core.sensors import Vector
from drive_stack.estimation import motion
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.observations import stretch
from drive_stack.estimation.records import SILENCE, Belief
from drive_stack.estimation.vectors import ZERO, minus, read

Twist = tuple[Vector, float, float]


@kernel
def ground_twist(belief: Belief) -> Twist:
    """The velocity of base_link in level axes along the heading, the rate of yaw, and the speed."""
    state = belief.state
    rotation, speeds = motion.map_from_body(state), motion.velocity(state, minus(ZERO, read(belief.arm, 0)))
    heading = state[s.YAW] + state[s.TILT_Y]
    east, north, up = motion.rotate(rotation, speeds)
    cos, sin = math.cos(heading), math.sin(heading)
    level = cos * east + sin * north, cos * north - sin * east, up
    return level, motion.angle_rates(state, rotation)[2], state[s.VX] * stretch(state)


@kernel
def integrate_odometry(belief: Belief, before: Twist, after: Twist, seconds: float) -> None:
    """By the trapezoid rule."""
    turn = (before[1] + after[1]) / 2 * seconds
    cos, sin = math.cos(belief.odom[3] + turn / 2), math.sin(belief.odom[3] + turn / 2)
    ahead, aside = (before[0][0] + after[0][0]) / 2 * seconds, (before[0][1] + after[0][1]) / 2 * seconds
    belief.odom[0] += cos * ahead - sin * aside
    belief.odom[1] += sin * ahead + cos * aside
    belief.odom[2] += (before[0][2] + after[0][2]) / 2 * seconds
    belief.odom[3] += turn
    bound_drift(belief, abs(after[2]), after[1], seconds)


@kernel
def bound_drift(belief: Belief, speed: float, yaw_rate: float, seconds: float) -> None:
    """Add up the twist's standard deviations, which bounds the pose's however long its errors keep their sign."""
    covariance, drift = belief.covariance, belief.odom_drift
    if belief.now - belief.gyro_at[2] < SILENCE:  # a gyro's white noise adds up far more slowly than these
        turning = covariance[s.GYRO_BIAS_Z, s.GYRO_BIAS_Z] + yaw_rate**2 * covariance[s.GYRO_SCALE, s.GYRO_SCALE]
    else:
        turning = covariance[s.GYRO_Z, s.GYRO_Z]
    drift[0] += (math.sqrt(covariance[s.VX, s.VX]) + speed * min(drift[1], 2.0)) * seconds
    drift[1] += math.sqrt(turning) * seconds
