"""The sensor models: each gives one scalar of the state, and adds its gradient to `gradient` (SIZE,).

A filter reaches them through `observe`, by number, since numba cannot cache a kernel that is handed a function.
`arm` is the IMU's place in base_link.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from drive_stack.core.arrays import Array
from drive_stack.core.sensors import Vector
from drive_stack.estimation import motion
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.vectors import FORWARD, LEFT, UP, ZERO, accumulate, dot, minus, plus, read, times

LEVELLING_TIME = 10.0  # s for which a road keeps its slope and camber


class Model(IntEnum):
    GYRO = 0
    ACCELEROMETER = 1
    TURN_RATE = 2
    VELOCITY = 3
    WHEEL_SPEED = 4
    STEERING = 5
    SIDEWAYS = 6
    UPWARDS = 7
    LEVELLING = 8
    POSITION = 9
    FIX = 10
    ATTITUDE = 11


class Observation(NamedTuple):
    """A scalar of the state: a model, and what that model needs to know."""

    model: Model
    axis: Vector = ZERO  # the direction along or about which is measured
    place: Vector = ZERO  # m, the sensor's in base_link
    given: float = 0.0  # the steering angle, or else the recent forward acceleration
    wheelbase: float = 0.0


@kernel
def is_linear(what: Observation) -> bool:
    return what.model in (Model.GYRO, Model.ACCELEROMETER)


@kernel
def observe(what: Observation, state: Array, arm: Vector, gradient: Array) -> float:
    model, axis, place, given, wheelbase = what
    if is_linear(what):
        first = s.GYRO_X if model == Model.GYRO else s.FORCE_X
        accumulate(gradient, first, axis)
        return dot(axis, read(state, first))
    if model == Model.TURN_RATE:
        motion.through_turn_rate(state, axis, gradient)
        return dot(axis, motion.turn_rate(state))
    if model == Model.VELOCITY:
        return velocity_along(state, minus(place, arm), axis, gradient)
    if model == Model.WHEEL_SPEED:
        return wheel_speed(state, minus(place, arm), given, gradient)
    if model == Model.STEERING:
        return steering_mismatch(state, minus(ZERO, arm), given, wheelbase, gradient)
    if model == Model.SIDEWAYS:
        return sideways_speed(state, minus(ZERO, arm), gradient)
    if model == Model.UPWARDS:
        return upward_speed(state, minus(ZERO, arm), given, gradient)
    if model == Model.LEVELLING:
        return levelling(state, axis, gradient)
    if model == Model.ATTITUDE:
        return attitude(state, axis, gradient)
    if model == Model.POSITION:
        return position(state, arm, place, axis, gradient)
    accumulate(gradient, s.GNSS_X, axis)
    return position(state, arm, place, axis, gradient) + dot(axis, read(state, s.GNSS_X))


@kernel
def velocity_along(state: Array, offset: Vector, axis: Vector, gradient: Array) -> float:
    motion.through_velocity(state, offset, axis, gradient)
    return dot(axis, motion.velocity(state, offset))


@kernel
def stretch(state: Array) -> float:
    """The speed along the vehicle's forward axis over that along the body's x."""
    return math.sqrt(1.0 + state[s.TILT_Y] ** 2 + state[s.TILT_Z] ** 2)


@kernel
def wheel_speed(state: Array, offset: Vector, acceleration: float, gradient: Array) -> float:
    """(1 + scale) (speed − lag · acceleration)."""
    scale, longer = 1.0 + state[s.WHEEL_SCALE], stretch(state)
    along_x = motion.velocity(state, offset)[0]
    speed = along_x * longer - state[s.WHEEL_LAG] * acceleration
    motion.through_velocity(state, offset, times(scale * longer, FORWARD), gradient)
    gradient[s.TILT_Y] += scale * along_x * state[s.TILT_Y] / longer
    gradient[s.TILT_Z] += scale * along_x * state[s.TILT_Z] / longer
    gradient[s.WHEEL_SCALE] += speed
    gradient[s.WHEEL_LAG] -= scale * acceleration
    return scale * speed


@kernel
def steering_mismatch(state: Array, to_base: Vector, angle: float, wheelbase: float, gradient: Array) -> float:
    """ω_z − (1 + gain) v tan(angle − offset) / (wheelbase (1 + understeer v²)), which should be zero."""
    speed, tangent = motion.velocity(state, to_base)[0], math.tan(angle - state[s.STEERING_OFFSET])
    widening = 1.0 + abs(state[s.UNDERSTEER]) * speed**2
    gain = (1.0 + state[s.STEERING_GAIN]) / (wheelbase * widening)
    steered = gain * speed * tangent
    motion.through_turn_rate(state, UP, gradient)
    motion.through_velocity(state, to_base, times(gain * tangent * (1.0 - 2.0 / widening), FORWARD), gradient)
    gradient[s.STEERING_OFFSET] += gain * speed * (1.0 + tangent**2)
    gradient[s.STEERING_GAIN] -= speed * tangent / (wheelbase * widening)
    gradient[s.UNDERSTEER] += math.copysign(1.0, state[s.UNDERSTEER]) * steered * speed**2 / widening
    return motion.turn_rate(state)[2] - steered


@kernel
def sideways_speed(state: Array, to_base: Vector, gradient: Array) -> float:
    """v_y − tilt v_x − (pivot − slip v_x²) ω_z, which should be zero: tyres slide only as far as they are pushed."""
    (ahead, aside, _), rate = motion.velocity(state, to_base), motion.turn_rate(state)[2]
    lever = state[s.PIVOT] - state[s.SLIP] * ahead**2
    motion.through_velocity(state, to_base, (2 * state[s.SLIP] * ahead * rate - state[s.TILT_Y], 1.0, 0.0), gradient)
    motion.through_turn_rate(state, times(-lever, UP), gradient)
    gradient[s.TILT_Y] -= ahead
    gradient[s.PIVOT] -= rate
    gradient[s.SLIP] += ahead**2 * rate
    return aside - state[s.TILT_Y] * ahead - lever * rate


@kernel
def upward_speed(state: Array, to_base: Vector, acceleration: float, gradient: Array) -> float:
    """v_z − (tilt − squat · acceleration) v_x, which should be zero: the car stays on the road."""
    ahead = motion.velocity(state, to_base)[0]
    slope = state[s.TILT_Z] - state[s.SQUAT] * acceleration
    gradient[s.TILT_Z] -= ahead
    gradient[s.SQUAT] += acceleration * ahead
    return velocity_along(state, to_base, (-slope, 0.0, 1.0), gradient)


@kernel
def levelling(state: Array, axis: Vector, gradient: Array) -> float:
    """angle˙ + angle / LEVELLING_TIME for roll or pitch, which is small: it stands in for a missing gyro axis."""
    rotation = motion.map_from_body(state)
    motion.through_angle_rates(state, rotation, axis, gradient)
    accumulate(gradient, s.ROLL, times(1.0 / LEVELLING_TIME, axis))
    gradient[s.TILT_Z] -= axis[1] / LEVELLING_TIME
    angle = dot(axis, read(state, s.ROLL)) - axis[1] * state[s.TILT_Z]
    return dot(axis, motion.angle_rates(state, rotation)) + angle / LEVELLING_TIME


@kernel
def attitude(state: Array, axis: Vector, gradient: Array) -> float:
    """The vehicle's own roll, pitch or yaw at the fixes' time, to first order in tilt and lag. Not wrapped."""
    rate, lag = motion.turn_rate(state)[2], state[s.LAG]
    accumulate(gradient, s.ROLL, axis)
    motion.through_turn_rate(state, times(lag * axis[2], UP), gradient)
    gradient[s.TILT_Z] -= axis[1]
    gradient[s.TILT_Y] += axis[2]
    gradient[s.LAG] += rate * axis[2]
    return dot(axis, plus(read(state, s.ROLL), (0.0, -state[s.TILT_Z], state[s.TILT_Y] + lag * rate)))


@kernel
def position(state: Array, arm: Vector, place: Vector, axis: Vector, gradient: Array) -> float:
    """p + R (place + lag · velocity), along an axis of the map: where a point of the vehicle is at the fixes' time."""
    rotation, offset, lag = motion.map_from_body(state), minus(place, arm), state[s.LAG]
    in_body = plus(plus(times(axis[0], rotation[0]), times(axis[1], rotation[1])), times(axis[2], rotation[2]))
    per_tilt_y = plus(times(place[0], LEFT), times(-place[1], FORWARD))
    per_tilt_z = plus(times(place[0], UP), times(-place[2], FORWARD))
    tilted = plus(place, plus(times(state[s.TILT_Y], per_tilt_y), times(state[s.TILT_Z], per_tilt_z)))
    speeds = motion.velocity(state, offset)
    reach = plus(tilted, times(lag, speeds))
    accumulate(gradient, s.X, axis)
    motion.through_rotation(rotation, reach, in_body, gradient)
    motion.through_velocity(state, offset, times(lag, in_body), gradient)
    gradient[s.TILT_Y] += dot(in_body, per_tilt_y)
    gradient[s.TILT_Z] += dot(in_body, per_tilt_z)
    gradient[s.LAG] += dot(in_body, speeds)
    return dot(axis, read(state, s.X)) + dot(in_body, reach)
