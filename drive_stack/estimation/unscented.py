"""The scaled unscented transform, as the straight line that fits a function over the sigma points.

With P = Uᵀ U, the points are x and x ± γ uⱼ for each row uⱼ of U. From the function's values y₀, y₊ⱼ and y₋ⱼ,

    dⱼ = (y₊ⱼ − y₋ⱼ) / 2γ        cⱼ = ((y₊ⱼ + y₋ⱼ) / 2 − y₀) / γ        μ = Σ cⱼ / γ

the mean is y₀ + μ, the slope A solves A uⱼ = dⱼ, and the line misses by Ω = Σ cⱼ cⱼᵀ + (β − γ² / n) μ μᵀ. Then A P and
A P Aᵀ + Ω are exactly the covariances of the usual weighted sums with α = γ / √n and κ = 0. Written so, no weight is
negative, and the update can take Joseph's form.
"""

import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation.compiled import kernel

SPREAD = math.sqrt(3.0)  # γ, in standard deviations: it gives a normal distribution's fourth moment along each axis
BETA = 2.0  # best for a normal distribution
DETERMINED = 1e-14  # a state with less of its variance left, given those before it, follows from them


@kernel
def square_root(covariance: Array, root: Array) -> None:
    """Fill in the upper triangular U with P = Uᵀ U. If P is singular, a state that adds no doubt has a zero row."""
    size = len(covariance)
    for i in range(size):
        row = root[i]
        for j in range(size):
            row[j] = covariance[i, j]
        for k in range(i):
            factor = root[k, i]
            for j in range(size):
                row[j] -= factor * root[k, j]
        scale = 1.0 / math.sqrt(row[i]) if row[i] > DETERMINED * covariance[i, i] else 0.0
        for j in range(size):
            row[j] = row[j] * scale if j >= i else 0.0


@kernel
def sigma_points(state: Array, root: Array, spread: float, points: Array) -> None:
    """Fill in (2n + 1, n) the mean, the n points ahead of it, and the n behind."""
    size = len(state)
    for i in range(size):
        points[0, i] = state[i]
        for j in range(size):
            points[1 + i, j] = state[j] + spread * root[i, j]
            points[1 + size + i, j] = state[j] - spread * root[i, j]


@kernel
def fit_line(values: Array, root: Array, spread: float) -> tuple[Array, Array, Array]:
    """The mean (m,), the slope A (m, n) and the misfit Ω (m, m) of a function's `values` (m, 2n + 1) at the points."""
    count, size = len(values), len(root)
    mean, slope, bends = np.zeros(count), np.empty((count, size)), np.empty((count, size))
    for i in range(count):
        for j in range(size):
            ahead, behind = values[i, 1 + j] - values[i, 0], values[i, 1 + size + j] - values[i, 0]
            slope[i, j], bends[i, j] = (ahead - behind) * (0.5 / spread), (ahead + behind) * (0.5 / spread)
        for j in range(size):
            mean[i] += bends[i, j] * (1.0 / spread)
    for j in range(size - 1, -1, -1):  # back substitution turns the dⱼ into A
        inverse = 1.0 / root[j, j] if root[j, j] else 0.0
        for i in range(count):
            rise, known, row = slope[i, j], slope[i, j + 1 :], root[j, j + 1 :]
            for k in range(len(row)):
                rise -= row[k] * known[k]
            slope[i, j] = rise * inverse
    misfit = np.dot(bends, bends.T)
    for i in range(count):
        for j in range(count):
            misfit[i, j] += (BETA - spread**2 / size) * mean[i] * mean[j]
    for i in range(count):
        mean[i] += values[i, 0]
    return mean, slope, misfit
