"""The planner's car: a kinematic bicycle about the rear axle, driven by jerk and steering rate.

Over one step it covers d = v T + a T²/2 + j T³/6 along an arc of curvature tan(δ + r T/2) / wheelbase.
"""

import math

import numpy as np

from drive_stack.control.following import Feedback
from drive_stack.core.arrays import Array
from drive_stack.planning.compilation import kernel

X, Y, YAW, SPEED, ACCELERATION, STEERING, JERK, STEERING_RATE = range(8)
STATES, CONTROLS = 6, 2
STEP = 0.2  # s
STEPS = 25
TIMES = STEP * np.arange(STEPS + 1)


def feedback_of(point: Array, gain: Array) -> Feedback:
    """The solver's gain K (2, 6) at a point, for actuators that are told an angle and an acceleration.

    Those are the ones at which K would ask for no further steering rate and jerk. A control at its bound gives NaN.
    """
    drive, steer = gain
    sideways = steer[Y] * math.cos(point[YAW]) - steer[X] * math.sin(point[YAW])
    with np.errstate(divide="ignore", invalid="ignore"):
        return Feedback(sideways / steer[STEERING], steer[YAW] / steer[STEERING], drive[SPEED] / drive[ACCELERATION])


@kernel
def arc(point: Array, wheelbase: float) -> tuple[float, float]:
    """The step's length and curvature."""
    distance = STEP * (point[SPEED] + STEP * (point[ACCELERATION] / 2 + STEP * point[JERK] / 6))
    return distance, math.tan(point[STEERING] + point[STEERING_RATE] * STEP / 2) / wheelbase


@kernel
def advance(point: Array, wheelbase: float, following: Array) -> None:
    distance, curvature = arc(point, wheelbase)
    chord = point[YAW] + distance * curvature / 2
    following[X] = point[X] + distance * math.cos(chord)
    following[Y] = point[Y] + distance * math.sin(chord)
    following[YAW] = point[YAW] + distance * curvature
    following[SPEED] = point[SPEED] + STEP * (point[ACCELERATION] + STEP * point[JERK] / 2)
    following[ACCELERATION] = point[ACCELERATION] + STEP * point[JERK]
    following[STEERING] = point[STEERING] + STEP * point[STEERING_RATE]


@kernel
def linearize(point: Array, wheelbase: float, jacobian: Array) -> None:
    distance, curvature = arc(point, wheelbase)
    chord = point[YAW] + distance * curvature / 2
    cos, sin = math.cos(chord), math.sin(chord)
    for i in range(STATES):
        jacobian[i, i] = 1.0
    jacobian[X, YAW], jacobian[Y, YAW] = -distance * sin, distance * cos
    for column, lengthens in ((SPEED, STEP), (ACCELERATION, STEP**2 / 2), (JERK, STEP**3 / 6)):
        jacobian[X, column] = lengthens * (cos - distance * sin * curvature / 2)
        jacobian[Y, column] = lengthens * (sin + distance * cos * curvature / 2)
        jacobian[YAW, column] = lengthens * curvature
    for column, steers in ((STEERING, 1.0), (STEERING_RATE, STEP / 2)):
        turns = steers * distance * (1 / wheelbase + wheelbase * curvature**2)
        jacobian[X, column], jacobian[Y, column] = -distance * sin * turns / 2, distance * cos * turns / 2
        jacobian[YAW, column] = turns
    jacobian[SPEED, ACCELERATION], jacobian[SPEED, JERK] = STEP, STEP**2 / 2
    jacobian[ACCELERATION, JERK] = jacobian[STEERING, STEERING_RATE] = STEP
