"""The Rauch-Tung-Striebel smoother. With x⁻ and P⁻ predicted from the filtered x and P, backwards over the knots:

C = P Fᵀ (P⁻)⁻¹      xˢ = x + C (xˢₖ₊₁ − x⁻)      Pˢ = P + C (Pˢₖ₊₁ − P⁻) Cᵀ
"""

from drive_stack.core.arrays import Array
from drive_stack.smoothing.filtering import filter_forwards, predict_covariance, predict_mean
from drive_stack.smoothing.linear import Gaussians, LinearProblem
from drive_stack.smoothing.rows import add_row, clear, entry, kernel, mirror, padded


def solve_rts(problem: LinearProblem) -> Gaussians:
    filtered, size = filter_forwards(problem), len(problem.prior_mean)
    _smooth(problem, filtered.mean, filtered.covariance, padded(4, size, size))
    return filtered.gaussians()


@entry
def _smooth(problem: LinearProblem, mean: Array, covariances: Array, work: Array) -> None:
    for knot in range(len(mean) - 2, -1, -1):
        smooth_knot(problem, knot, mean, covariances, work)


@kernel
def smooth_knot(problem: LinearProblem, knot: int, mean: Array, covariances: Array, work: Array) -> None:
    """In place. `gain` is Cᵀ."""
    predicted, gain, change, product = work[0], work[1], work[2], work[3]
    covariance, later = covariances[knot], covariances[knot + 1]
    predict_covariance(problem, knot, covariance, predicted, gain, change)
    clear(change)
    for i in range(len(gain)):
        add_row(change, i, 1.0, later, i)
        add_row(change, i, -1.0, predicted, i)
    solve_in_place(predicted, gain)
    predict_mean(problem, knot, mean[knot], product[0])
    for i in range(len(gain)):
        add_row(mean, knot, mean[knot + 1, i] - product[0, i], gain, i)
    clear(product)
    add_product(product, change, gain)
    add_product(covariance, gain, product)
    mirror(covariance)


@kernel
def add_product(total: Array, left: Array, right: Array) -> None:
    """total += leftᵀ right."""
    for inner in range(len(total)):
        for row in range(len(total)):
            add_row(total, row, left[inner, row], right, inner)


@kernel
def solve_in_place(matrix: Array, right: Array) -> None:
    """`right` becomes matrix⁻¹ right, by elimination. A positive definite matrix needs no pivoting."""
    size = len(matrix)
    for pivot in range(size):
        inverse = 1.0 / matrix[pivot, pivot]
        for row in range(pivot + 1, size):
            factor = matrix[pivot, row] * inverse
            add_row(matrix, row, -factor, matrix, pivot)
            add_row(right, row, -factor, right, pivot)
    for pivot in range(size - 1, -1, -1):
        inverse = 1.0 / matrix[pivot, pivot]
        for j in range(size):
            right[pivot, j] *= inverse
        for row in range(pivot):
            add_row(right, row, -matrix[row, pivot], right, pivot)
