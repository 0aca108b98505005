"""The extended filter's straight lines: the tangents of the vehicle and sensor models at the mean."""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.sensors import Vector
from drive_stack.estimation import motion
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.states import MOVING, SIZE


@kernel
def advance(state: Array, arm: Vector, seconds: float) -> Array:
    """x ← f(x). Returns the first MOVING rows of F − I, with F = exp(A t) and A taken in the middle of the step."""
    jacobian = np.zeros((MOVING, SIZE))
    motion.linearize(motion.advance(state, arm, seconds), arm, jacobian)
    return transition(jacobian, seconds)


@kernel
def transition(jacobian: Array, seconds: float) -> Array:
    """A t + (A t)² / 2 + (A t)³ / 6: it takes three steps for a turn rate to reach the position through gravity."""
    series = np.empty((MOVING, MOVING))  # t (I + A t / 2 + (A t)² / 6), of the moving states alone
    for i in range(MOVING):
        for j in range(MOVING):
            squared = 0.0
            for k in range(MOVING):
                squared += jacobian[i, k] * jacobian[k, j]
            series[i, j] = seconds * ((i == j) + seconds * (jacobian[i, j] / 2 + seconds * squared / 6))
    return np.dot(series, jacobian)
