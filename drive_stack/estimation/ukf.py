"""The unscented filter's straight lines: fits of the vehicle and sensor models over the sigma points."""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.sensors import Vector
from drive_stack.estimation import motion
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.observations import Observation, observe
from drive_stack.estimation.states import MOVING, SIZE
from drive_stack.estimation.unscented import SPREAD, fit_line, sigma_points, square_root

POINTS = 2 * SIZE + 1


@kernel
def draw(state: Array, covariance: Array) -> tuple[Array, Array]:
    """The covariance's square root, and the sigma points as rows."""
    root, points = np.empty((SIZE, SIZE)), np.empty((POINTS, SIZE))
    square_root(covariance, root)
    sigma_points(state, root, SPREAD, points)
    return root, points


@kernel
def advance(state: Array, covariance: Array, arm: Vector, seconds: float) -> tuple[Array, Array]:
    """x ← the mean of f(x). Returns the first MOVING rows of F − I, and the misfit of that line."""
    (root, points), steps = draw(state, covariance), np.empty((MOVING, POINTS))
    for index in range(POINTS):
        point = points[index]
        for i in range(MOVING):
            steps[i, index] = -point[i]
        motion.advance(point, arm, seconds)
        for i in range(MOVING):
            steps[i, index] += point[i]
    step, change, misfit = fit_line(steps, root, SPREAD)
    for i in range(MOVING):
        state[i] += step[i]
    return change, misfit


@kernel
def fit(what: Observation, state: Array, covariance: Array, arm: Vector, gradient: Array) -> tuple[float, float]:
    """The mean of a scalar and the misfit of its line, whose slope goes into `gradient`."""
    (root, points), values = draw(state, covariance), np.empty((1, POINTS))
    for index in range(POINTS):
        values[0, index] = observe(what, points[index], arm, gradient)  # whose tangents are not used
    mean, slope, misfit = fit_line(values, root, SPREAD)
    for j in range(SIZE):
        gradient[j] = slope[0, j]
    return mean[0], misfit[0, 0]
