"""How large each noise turned out to be: the disturbance smoother, which inverts no matrix.

Backwards over the knots, r and N are the gradient and the negative Hessian of the later observations' log-likelihood
with respect to the state. The smoothed mean is x + P r. A noise of variance σ² that enters along g has the smoothed
value σ² u with u = gᵀr, and if the model is right, u² has the expectation gᵀN g.
"""

from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing.filtering import Filtered, filter_forwards, row_dot
from drive_stack.smoothing.linear import LinearProblem, SparseRows
from drive_stack.smoothing.rows import add_row, clear, entry, kernel, mirror, padded, transpose

PULL, ROW = 0, 1  # rows of a scratch matrix


class Disturbances(NamedTuple):
    """The rows of `found` and `expected` are the shocks, then the observations."""

    mean: Array  # (K, n), of the smoothed states
    filtered: Array  # (K, n), the filter's mean
    found: Array  # (rows, K), u²
    expected: Array  # (rows, K), its expectation


def smooth_disturbances(problem: LinearProblem) -> Disturbances:
    filtered, size = filter_forwards(problem), len(problem.prior_mean)
    shape = len(problem.shock_variance) + len(problem.variance), len(filtered.mean)
    result = Disturbances(filtered.mean, filtered.mean[:, :size].copy(), *np.zeros((2, *shape)))
    _go_back(problem, filtered, result, padded(2, size), padded(3, size, size), padded(2, size))
    return result._replace(mean=result.mean[:, :size])


@entry
def _go_back(
    problem: LinearProblem, filtered: Filtered, result: Disturbances, vectors: Array, matrices: Array, scratch: Array
) -> None:
    gradient, hessian = vectors[0], matrices[0]
    for knot in range(len(result.mean) - 1, -1, -1):
        smooth_mean(result.mean, knot, filtered.covariance[knot], gradient)
        weigh_observations(problem, filtered, knot, gradient, hessian, scratch, result)
        if knot:
            weigh_shocks(problem.shocks, knot - 1, gradient, hessian, result)
            move_gradient_back(problem.transition, knot - 1, gradient, vectors[1])
            multiply_transposed(problem.transition, knot - 1, hessian, matrices[1])
            transpose(matrices[1], matrices[2])
            multiply_transposed(problem.transition, knot - 1, matrices[2], hessian)
            mirror(hessian)


@kernel
def smooth_mean(mean: Array, knot: int, covariance: Array, gradient: Array) -> None:
    """x += P r."""
    for i in range(len(covariance)):
        add_row(mean, knot, gradient[i], covariance, i)


@kernel
def weigh_observations(
    problem: LinearProblem,
    filtered: Filtered,
    knot: int,
    gradient: Array,
    hessian: Array,
    scratch: Array,
    result: Disturbances,
) -> None:
    """With the gain k, for each: u = innovation / s − kᵀr, r += hᵀu, and N = (I − k h)ᵀ N (I − k h) + hᵀh / s."""
    starts, columns, values = problem.observations
    spread, size, first = filtered.spread[knot], len(hessian), len(problem.shock_variance)
    for row in range(len(starts) - 2, -1, -1):
        weight = filtered.weight[knot, row]
        if weight == 0.0:
            continue
        clear(scratch)
        misfit, expected = weight * filtered.innovation[knot, row], weight
        for i in range(size):
            add_row(scratch, PULL, weight * spread[row, i], hessian, i)
            misfit -= weight * spread[row, i] * gradient[i]
        for i in range(size):
            expected += weight * spread[row, i] * scratch[PULL, i]
        result.found[first + row, knot], result.expected[first + row, knot] = misfit * misfit, expected
        for at in range(starts[row], starts[row + 1]):
            scratch[ROW, columns[at]] = values[at, knot]
            gradient[columns[at]] += values[at, knot] * misfit
        add_row(scratch, PULL, -expected / 2, scratch, ROW)
        for at in range(starts[row], starts[row + 1]):
            add_row(hessian, columns[at], -values[at, knot], scratch, PULL)
        for i in range(size):
            add_row(hessian, i, -scratch[PULL, i], scratch, ROW)


@kernel
def weigh_shocks(shocks: SparseRows, knot: int, gradient: Array, hessian: Array, result: Disturbances) -> None:
    for shock in range(len(shocks.starts) - 1):
        expected = 0.0
        for at in range(shocks.starts[shock], shocks.starts[shock + 1]):
            expected += shocks.values[at, knot] * row_dot(shocks, shock, knot, hessian[shocks.columns[at]])
        result.found[shock, knot], result.expected[shock, knot] = row_dot(shocks, shock, knot, gradient) ** 2, expected


@kernel
def move_gradient_back(transition: SparseRows, knot: int, gradient: Array, before: Array) -> None:
    """r = Fᵀr."""
    for i in range(len(gradient)):
        before[i], gradient[i] = gradient[i], 0.0
    for row in range(len(transition.starts) - 1):
        for at in range(transition.starts[row], transition.starts[row + 1]):
            gradient[transition.columns[at]] += transition.values[at, knot] * before[row]


@kernel
def multiply_transposed(sparse: SparseRows, knot: int, matrix: Array, product: Array) -> None:
    clear(product)
    for row in range(len(product)):
        for at in range(sparse.starts[row], sparse.starts[row + 1]):
            add_row(product, sparse.columns[at], sparse.values[at, knot], matrix, row)
