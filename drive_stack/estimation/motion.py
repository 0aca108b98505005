"""The vehicle model: a rigid body whose turn rate ω and specific force f are random walks.

    ṗ = R (v − ω × arm)      (roll, pitch, yaw)˙ = E ω      v̇ = f − Rᵀ g − ω × v

`arm` is the IMU's place in base_link. What a car cannot do is stated by measurements, in `observations`.
Each `through_NAME(state, ..., weights, gradient)` adds the gradient of `weights · NAME` to `gradient` (SIZE,).
"""

import math

from drive_stack.core.arrays import Array
from drive_stack.core.sensors import Vector
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.vectors import AXES, accumulate, cross, dot, minus, plus, read, times

Matrix = tuple[Vector, Vector, Vector]  # rows


@kernel
def map_from_body(state: Array) -> Matrix:
    """R = Rz(yaw) Ry(pitch) Rx(roll)."""
    cr, sr = math.cos(state[s.ROLL]), math.sin(state[s.ROLL])
    cp, sp = math.cos(state[s.PITCH]), math.sin(state[s.PITCH])
    cy, sy = math.cos(state[s.YAW]), math.sin(state[s.YAW])
    return (
        (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
        (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
        (-sp, cp * sr, cp * cr),
    )


@kernel
def rotate(rotation: Matrix, vector: Vector) -> Vector:
    return dot(rotation[0], vector), dot(rotation[1], vector), dot(rotation[2], vector)


@kernel
def through_rotation(rotation: Matrix, vector: Vector, weights: Vector, gradient: Array) -> None:
    """For `R vector`, with the weights in body axes. Each angle turns the vector about that angle's own axis."""
    moment, up = cross(vector, weights), rotation[2]
    gradient[s.ROLL] += moment[0]
    gradient[s.PITCH] += (moment[1] * up[2] - moment[2] * up[1]) / math.sqrt(up[1] ** 2 + up[2] ** 2)
    gradient[s.YAW] += dot(moment, up)


@kernel
def turn_rate(state: Array) -> Vector:
    """ω, in body axes."""
    x, y, z = minus(read(state, s.GYRO_X), read(state, s.GYRO_BIAS_X))
    return x, y, z * (1.0 + state[s.GYRO_SCALE])


@kernel
def through_turn_rate(state: Array, weights: Vector, gradient: Array) -> None:
    scaled = weights[0], weights[1], weights[2] * (1.0 + state[s.GYRO_SCALE])
    accumulate(gradient, s.GYRO_X, scaled)
    accumulate(gradient, s.GYRO_BIAS_X, times(-1.0, scaled))
    gradient[s.GYRO_SCALE] += weights[2] * (state[s.GYRO_Z] - state[s.GYRO_BIAS_Z])


@kernel
def true_offset(state: Array, offset: Vector) -> Vector:
    return offset[0] - state[s.IMU_X], offset[1], offset[2]


@kernel
def velocity(state: Array, offset: Vector) -> Vector:
    """Of the point at an offset from the IMU, in body axes."""
    return plus(read(state, s.VX), cross(turn_rate(state), true_offset(state, offset)))


@kernel
def through_velocity(state: Array, offset: Vector, weights: Vector, gradient: Array) -> None:
    accumulate(gradient, s.VX, weights)
    through_turn_rate(state, cross(true_offset(state, offset), weights), gradient)
    gradient[s.IMU_X] -= cross(weights, turn_rate(state))[0]


@kernel
def angle_rates(state: Array, rotation: Matrix) -> Vector:
    """E ω: how fast roll, pitch and yaw change."""
    (p, q, r), up = turn_rate(state), rotation[2]
    cos_pitch_squared = up[1] ** 2 + up[2] ** 2
    yaw_rate = (q * up[1] + r * up[2]) / cos_pitch_squared
    return p - yaw_rate * up[0], (q * up[2] - r * up[1]) / math.sqrt(cos_pitch_squared), yaw_rate


@kernel
def through_angle_rates(state: Array, rotation: Matrix, weights: Vector, gradient: Array) -> None:
    up = rotation[2]
    sin_pitch, cos_pitch = -up[0], math.sqrt(up[1] ** 2 + up[2] ** 2)
    sin_roll, cos_roll = up[1] / cos_pitch, up[2] / cos_pitch
    _, pitch_rate, yaw_rate = angle_rates(state, rotation)
    turning = (weights[0] * sin_pitch + weights[2]) / cos_pitch  # the weight of q sin(roll) + r cos(roll)
    gradient[s.ROLL] += turning * pitch_rate - weights[1] * yaw_rate * cos_pitch
    gradient[s.PITCH] += yaw_rate * (weights[0] + weights[2] * sin_pitch) / cos_pitch
    about_y, about_z = turning * sin_roll + weights[1] * cos_roll, turning * cos_roll - weights[1] * sin_roll
    through_turn_rate(state, (weights[0], about_y, about_z), gradient)


@kernel
def acceleration(state: Array, rotation: Matrix) -> Vector:
    """v̇: how fast the velocity's components in body axes change."""
    force = minus(read(state, s.FORCE_X), read(state, s.FORCE_BIAS_X))
    return minus(force, plus(times(s.GRAVITY, rotation[2]), cross(turn_rate(state), read(state, s.VX))))


@kernel
def through_acceleration(state: Array, rotation: Matrix, weights: Vector, gradient: Array) -> None:
    accumulate(gradient, s.FORCE_X, weights)
    accumulate(gradient, s.FORCE_BIAS_X, times(-1.0, weights))
    through_rotation(rotation, weights, times(-s.GRAVITY, rotation[2]), gradient)
    accumulate(gradient, s.VX, cross(turn_rate(state), weights))
    through_turn_rate(state, cross(weights, read(state, s.VX)), gradient)


@kernel
def move(start: Array, along: Array, arm: Vector, seconds: float, end: Array) -> None:
    """The first MOVING states of `end` become those of `start`, moved at the rates that hold at `along`."""
    rotation = map_from_body(along)
    speeds = velocity(along, times(-1.0, arm))
    turning, speeding = angle_rates(along, rotation), acceleration(along, rotation)
    for axis in range(3):
        end[s.X + axis] = start[s.X + axis] + seconds * dot(rotation[axis], speeds)
        end[s.ROLL + axis] = start[s.ROLL + axis] + seconds * turning[axis]
        end[s.VX + axis] = start[s.VX + axis] + seconds * speeding[axis]


@kernel
def advance(state: Array, arm: Vector, seconds: float) -> Array:
    """One step of the midpoint rule, in place. Returns the state at the middle of the step."""
    middle = state.copy()
    move(state, state, arm, seconds / 2, middle)
    move(state, middle, arm, seconds, state)
    return middle


@kernel
def linearize(state: Array, arm: Vector, jacobian: Array) -> None:
    """Add A, the derivative of the rates by the state, to `jacobian` (MOVING, SIZE)."""
    rotation, to_base = map_from_body(state), times(-1.0, arm)
    for axis in range(3):
        through_velocity(state, to_base, rotation[axis], jacobian[s.X + axis])
        through_rotation(rotation, velocity(state, to_base), rotation[axis], jacobian[s.X + axis])
        through_angle_rates(state, rotation, AXES[axis], jacobian[s.ROLL + axis])
        through_acceleration(state, rotation, AXES[axis], jacobian[s.VX + axis])
