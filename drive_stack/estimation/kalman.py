"""The algebra of every Kalman filter here, in place, for any number of states n. It knows nothing of vehicles.

A filter hands it a straight line for each model: the linear filter's own, the extended filter's tangent, or the
unscented filter's fit. Measurements are scalar: one component is fused after the other, so nothing is inverted.
"""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation.compiled import kernel, ordered_kernel


@kernel
def propagate(covariance: Array, change: Array, noise: Array) -> None:
    """P ← F P Fᵀ + Q, where F is the identity plus `change` (m, n) in its first m rows, and Q is `noise` (m, m)."""
    moving, size = change.shape
    rows = np.dot(change, covariance)  # the first m of F P
    for i in range(moving):
        for j in range(size):
            rows[i, j] += covariance[i, j]
    corner = np.dot(rows, change.T)
    for i in range(moving):
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = rows[i, j] + corner[i, j] + noise[i, j]
        for j in range(moving, size):
            covariance[i, j] = covariance[j, i] = rows[i, j]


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


@ordered_kernel
def update(state: Array, covariance: Array, gradient: Array, residual: float, noise: float) -> float:
    """x ← x + K·residual, and P ← (I − K h) P (I − K h)ᵀ + K R Kᵀ, which stays positive under rounding.

    Returns the variance that the residual was expected to have.
    """
    size, scratch = len(state), np.empty((3, len(state)))
    cross, gain, leftover = scratch[0], scratch[1], scratch[2]
    variance = project(covariance, gradient, cross) + noise
    for j in range(size):
        gain[j] = cross[j] / variance
        state[j] += gain[j] * residual
        leftover[j] = -gain[j] * noise
    for i in range(size):  # h (P − K h P) − R Kᵀ, which is zero but for the rounding that it is there to undo
        factor, own = gradient[i], gain[i]
        if factor != 0.0:
            for j in range(size):
                leftover[j] += factor * (covariance[i, j] - own * cross[j])
    for i in range(size):
        own = gain[i]
        for j in range(size):
            covariance[i, j] = (covariance[i, j] - own * cross[j]) - own * leftover[j]
    return variance


@kernel
def update_jointly(state: Array, covariance: Array, slope: Array, residual: Array, noise: Array) -> float:
    """Fuse m components with the slope H (m, n), whose errors have the covariance R (m, m). All five are changed.

    Gaussian elimination of R leaves components that are independent. Returns rᵀ (H P Hᵀ + R)⁻¹ r.
    """
    (count, size), before, squared = slope.shape, state.copy(), 0.0
    for i in range(count):
        for k in range(i + 1, count):
            if noise[k, i] != 0.0 and noise[i, i] > 0.0:
                share = noise[k, i] / noise[i, i]
                residual[k] -= share * residual[i]
                for j in range(count):
                    noise[k, j] -= share * noise[i, j]
                for j in range(size):
                    slope[k, j] -= share * slope[i, j]
        innovation = residual[i]
        for j in range(size):
            innovation -= slope[i, j] * (state[j] - before[j])
        squared += innovation**2 / update(state, covariance, slope[i], innovation, max(noise[i, i], 0.0))
    return squared


@kernel
def symmetrize(covariance: Array, into: Array) -> None:
    """Updates leave P unsymmetric by rounding, which must not build up. `into` may be P itself."""
    for i in range(len(covariance)):
        for j in range(i + 1):
            into[i, j] = into[j, i] = (covariance[i, j] + covariance[j, i]) / 2


@kernel
def forget(covariance: Array, index: int, variance: float) -> None:
    """Make one state independent of the others, with a new variance."""
    for j in range(len(covariance)):
        covariance[index, j] = covariance[j, index] = 0.0
    covariance[index, index] = variance


@kernel
def shear(covariance: Array, index: int, source: int, factor: float) -> None:
    """Add a multiple of one state's error to another's."""
    for j in range(len(covariance)):
        covariance[index, j] += factor * covariance[source, j]
    for j in range(len(covariance)):
        covariance[j, index] += factor * covariance[j, source]


@kernel
def decay(state: Array, covariance: Array, index: int, kept: float, variance: float) -> None:
    """One step of a Gauss-Markov state that keeps a share of its value, and whose steady variance is given."""
    state[index] *= kept
    for j in range(len(state)):
        covariance[index, j] *= kept
        covariance[j, index] *= kept
    covariance[index, index] += (1.0 - kept * kept) * variance
