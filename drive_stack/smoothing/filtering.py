"""The Kalman filter over a linear problem: the forward pass of the RTS and two-filter forms."""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing.linear import Gaussians, LinearProblem, SparseRows
from drive_stack.smoothing.rows import add_row, clear, entry, kernel, mirror, padded, transpose


class Filtered(NamedTuple):
    """After each knot's observations, which are taken one at a time. s is the variance of an innovation."""

    mean: Array  # (K, n padded)
    covariance: Array  # (K, n, n padded)
    spread: Array  # (K, observations, n padded), P hᵀ
    innovation: Array  # (K, observations)
    weight: Array  # (K, observations), 1 / s; zero where nothing was observed

    def gaussians(self) -> Gaussians:
        size = self.covariance.shape[1]
        return Gaussians(self.mean[:, :size], self.covariance[:, :, :size])


def filter_forwards(problem: LinearProblem) -> Filtered:
    (rows, knots), size = problem.target.shape, len(problem.prior_mean)
    states = padded(knots, size), padded(knots, size, size), padded(knots, rows, size)
    filtered = Filtered(*states, *np.zeros((2, knots, rows)))
    filtered.mean[0, :size], filtered.covariance[0, :, :size] = problem.prior_mean, problem.prior_covariance
    _filter(problem, filtered, padded(2, size, size))
    return filtered


@entry
def _filter(problem: LinearProblem, filtered: Filtered, work: Array) -> None:
    mean, covariance = filtered.mean, filtered.covariance
    for knot in range(len(mean)):
        if knot:
            predict_mean(problem, knot - 1, mean[knot - 1], mean[knot])
            predict_covariance(problem, knot - 1, covariance[knot - 1], covariance[knot], work[0], work[1])
        update(problem, knot, filtered)


@kernel
def predict_mean(problem: LinearProblem, knot: int, mean: Array, predicted: Array) -> None:
    """F x + offset."""
    for row in range(len(problem.offset)):
        predicted[row] = problem.offset[row, knot] + row_dot(problem.transition, row, knot, mean)


@kernel
def predict_covariance(
    problem: LinearProblem, knot: int, covariance: Array, predicted: Array, moved: Array, work: Array
) -> None:
    """F P Fᵀ + Q. `moved` is left as F P."""
    multiply(problem.transition, knot, covariance, moved)
    transpose(moved, work)
    multiply(problem.transition, knot, work, predicted)
    starts, columns, values = problem.shocks
    for shock in range(len(starts) - 1):
        for at in range(starts[shock], starts[shock + 1]):
            value, row = values[at, knot] * problem.shock_variance[shock, knot], columns[at]
            for other in range(starts[shock], starts[shock + 1]):
                predicted[row, columns[other]] += value * values[other, knot]
    mirror(predicted)


@kernel
def update(problem: LinearProblem, knot: int, filtered: Filtered) -> None:
    """With u = P hᵀ for each observation in turn: x += u · innovation / s, and P −= u uᵀ / s."""
    starts, columns, values = problem.observations
    mean, covariance, spread = filtered.mean, filtered.covariance[knot], filtered.spread[knot]
    for row in range(len(starts) - 1):
        if problem.variance[row, knot] == math.inf:
            continue
        for at in range(starts[row], starts[row + 1]):
            add_row(spread, row, values[at, knot], covariance, columns[at])
        innovation = problem.target[row, knot] - row_dot(problem.observations, row, knot, mean[knot])
        weight = 1.0 / (problem.variance[row, knot] + row_dot(problem.observations, row, knot, spread[row]))
        filtered.innovation[knot, row], filtered.weight[knot, row] = innovation, weight
        add_row(mean, knot, innovation * weight, spread, row)
        for i in range(len(covariance)):
            add_row(covariance, i, -weight * spread[row, i], spread, row)


@kernel
def multiply(sparse: SparseRows, knot: int, matrix: Array, product: Array) -> None:
    clear(product)
    for row in range(len(product)):
        for at in range(sparse.starts[row], sparse.starts[row + 1]):
            add_row(product, row, sparse.values[at, knot], matrix, sparse.columns[at])


@kernel
def row_dot(sparse: SparseRows, row: int, knot: int, vector: Array) -> float:
    total = 0.0
    for at in range(sparse.starts[row], sparse.starts[row + 1]):
        total += sparse.values[at, knot] * vector[sparse.columns[at]]
    return total
