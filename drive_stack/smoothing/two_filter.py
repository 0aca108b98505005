"""The two-filter smoother of Fraser and Potter: the Kalman filter forwards, and an information filter backwards.

Y and y are what the observations after a knot say about its state; they start from nothing. With A = (I + Y Q)⁻¹:

    Y ← Fᵀ A Y F      y ← Fᵀ A (y − Y offset)      Pˢ = (I + P Y)⁻¹ P      xˢ = x + Pˢ (y − Y x)
"""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing.filtering import filter_forwards
from drive_stack.smoothing.linear import Gaussians, LinearProblem, apply


def solve_two_filter(problem: LinearProblem) -> Gaussians:
    mean, covariance = filter_forwards(problem).gaussians()
    matrix, vector = _filter_backwards(problem)
    covariance = np.linalg.solve(np.eye(mean.shape[1]) + covariance @ matrix, covariance)
    covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
    return Gaussians(mean + apply(covariance, vector - apply(matrix, mean)), covariance)


def _filter_backwards(problem: LinearProblem) -> tuple[Array, Array]:
    size = len(problem.prior_mean)
    transition, noise, identity = problem.transition.dense(size), problem.process_covariance(), np.eye(size)
    matrices, vectors = problem.information()  # each knot's own, replaced in turn by that of the later knots
    later, later_vector = np.zeros((size, size)), np.zeros(size)
    for knot in range(len(matrices) - 1, 0, -1):
        matrix, vector = later + matrices[knot], later_vector + vectors[knot]
        matrices[knot], vectors[knot] = later, later_vector
        sides = np.column_stack([matrix @ transition[knot - 1], vector - matrix @ problem.offset[:, knot - 1]])
        moved = transition[knot - 1].T @ np.linalg.solve(identity + matrix @ noise[knot - 1], sides)
        later, later_vector = (moved[:, :size] + moved[:, :size].T) / 2, moved[:, size]
    matrices[0], vectors[0] = later, later_vector
    return matrices, vectors
