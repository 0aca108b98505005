"""The algebra of a Kalman filter, in place, for any number of states n. It knows nothing of vehicles.

Measurements are scalar: one of several independent components is fused after the other, so nothing is inverted.
"""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation.compiled import kernel


@kernel
def propagate(covariance: Array, change: Array) -> None:
    """P ← F P Fᵀ, where F is the identity plus `change` (m, n) in its first m rows. Zeros of `change` cost nothing."""
    moving, size = change.shape
    product = np.zeros((moving, size))  # change @ P
    for i in range(moving):
        for k in range(size):
            factor = change[i, k]
            if factor != 0.0:
                for j in range(size):
                    product[i, j] += factor * covariance[k, j]
    for i in range(moving):
        for j in range(i + 1):
            total = covariance[i, j] + product[i, j] + product[j, i]
            for k in range(size):
                total += product[i, k] * change[j, k]
            covariance[i, j] = covariance[j, i] = total
        for j in range(moving, size):
            covariance[i, j] = covariance[j, i] = covariance[i, j] + product[i, j]


@kernel
def project(covariance: Array, gradient: Array, cross: Array) -> float:
    """The variance h P hᵀ of a scalar with gradient h. Its covariance with the state, P hᵀ, goes into `cross`."""
    size = len(gradient)
    for j in range(size):
        cross[j] = 0.0
    for i in range(size):
        factor = gradient[i]
        if factor != 0.0:
            for j in range(size):
                cross[j] += factor * covariance[i, j]
    variance = 0.0
    for j in range(size):
        variance += cross[j] * gradient[j]
    return variance


@kernel
def update(state: Array, covariance: Array, gradient: Array, residual: float, noise: float) -> None:
    """x ← x + K·residual, and P ← (I − K h) P (I − K h)ᵀ + K R Kᵀ, which stays positive under rounding."""
    size = len(state)
    cross = np.empty(size)
    weight = 1.0 / (project(covariance, gradient, cross) + noise)
    for i in range(size):
        gain = cross[i] * weight
        state[i] += gain * residual
        leftover = -gain * noise  # of ((I − K h) P hᵀ − K R)ᵢ, which is zero but for rounding
        for j in range(size):
            covariance[i, j] -= gain * cross[j]
            leftover += covariance[i, j] * gradient[j]
        for j in range(size):
            covariance[i, j] -= leftover * weight * cross[j]


@kernel
def symmetrize(covariance: Array) -> None:
    """Updates leave P unsymmetric by rounding, and `propagate`, which reads only half of it, would let that grow."""
    for i in range(len(covariance)):
        for j in range(i):
            covariance[i, j] = covariance[j, i] = (covariance[i, j] + covariance[j, i]) / 2


@kernel
def forget(covariance: Array, index: int, variance: float) -> None:
    """Make one state independent of the others, with a new variance."""
    for j in range(len(covariance)):
        covariance[index, j] = covariance[j, index] = 0.0
    covariance[index, index] = variance


@kernel
def decay(state: Array, covariance: Array, index: int, kept: float, variance: float) -> None:
    """One step of a Gauss-Markov state that keeps a share of its value, and whose steady variance is given."""
    state[index] *= kept
    for j in range(len(state)):
        covariance[index, j] *= kept
        covariance[j, index] *= kept
    covariance[index, index] += (1.0 - kept * kept) * variance
