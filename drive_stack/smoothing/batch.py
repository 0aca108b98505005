"""Batch least squares: all knots at once, by the QR factorisation of the whitened, block-banded system.

The normal equations would square a condition number that Q's range (from millimetres to jerk) already makes large.
The triangular factor has blocks Rₖ on its diagonal and Sₖ beside it. With J = −Rₖ⁻¹ Sₖ, substitution gives

    xₖ = Rₖ⁻¹ bₖ + J xₖ₊₁      Pₖ = Rₖ⁻¹ Rₖ⁻ᵀ + J Pₖ₊₁ Jᵀ
"""

import numpy as np
from scipy.linalg.lapack import dgeqrf, dtrtri

from drive_stack.core.arrays import Array
from drive_stack.smoothing.linear import Gaussians, LinearProblem


def solve_batch(problem: LinearProblem) -> Gaussians:
    factor, size = _factorise(problem), len(problem.prior_mean)
    mean, covariance = np.zeros((len(factor) + 1, size)), np.zeros((len(factor) + 1, size, size))
    for knot in reversed(range(len(factor))):
        inverse = dtrtri(factor[knot, :, :size])[0]
        link = -inverse @ factor[knot, :, size:-1]
        mean[knot] = inverse @ factor[knot, :, -1] + link @ mean[knot + 1]
        covariance[knot] = inverse @ inverse.T + link @ covariance[knot + 1] @ link.T
    return Gaussians(mean[:-1], covariance[:-1])


def _factorise(problem: LinearProblem) -> Array:
    """[Rₖ Sₖ bₖ] for each knot, (K, n, 2 n + 1). The columns of a block of rows are xₖ, xₖ₊₁ and the right side."""
    size, upper = len(problem.prior_mean), np.triu(np.ones((len(problem.prior_mean),) * 2))
    factor = _motion_rows(problem)  # replaced knot by knot
    seen = np.dstack([problem.observations.dense(size), problem.target.T]) / np.sqrt(problem.variance.T)[:, :, None]
    block = np.zeros((2 * size + seen.shape[1], 2 * size + 1))
    block[:size, :size] = _whitener(problem.prior_covariance)
    block[:size, -1] = block[:size, :size] @ problem.prior_mean
    for knot in range(len(factor)):
        block[size : 2 * size] = factor[knot]
        block[2 * size :, :size], block[2 * size :, -1] = seen[knot, :, :-1], seen[knot, :, -1]
        triangle = dgeqrf(block)[0]
        factor[knot] = triangle[:size]
        factor[knot, :, :size] *= upper
        block[:size, :size] = triangle[size : 2 * size, size:-1] * upper
        block[:size, -1] = triangle[size : 2 * size, -1]
    return factor


def _motion_rows(problem: LinearProblem) -> Array:
    """Q^(−½) [−F I offset]. No motion follows the last knot."""
    whitener = _whitener(problem.process_covariance())
    whitener[-1] = 0.0
    transition = problem.transition.dense(len(problem.prior_mean))
    return np.dstack([-whitener @ transition, whitener, whitener @ problem.offset.T[:, :, None]])


def _whitener(covariance: Array) -> Array:
    return np.linalg.inv(np.linalg.cholesky(covariance))
