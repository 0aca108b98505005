"""The compiled steps of `filters`. `angles` and `turning` mark the angles of a state and a reading."""

import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.planar import wrap
from drive_stack.estimation import kalman, unscented
from drive_stack.estimation.compiled import entry, kernel

FARTHEST_TURN = 0.9 * math.pi  # rad from the mean; a sigma point beyond π would come round from the other side
ROUNDING = 1e-9  # of a covariance's largest element

wrapped = kernel(wrap)


def start(state: Array, covariance: Array, angles: Array) -> None:
    if not (np.isfinite(state).all() and np.isfinite(covariance).all()):
        raise InputError("the state and the covariance must be finite")
    slack = ROUNDING * np.abs(covariance).max()
    if np.abs(covariance - covariance.T).max() > slack or np.linalg.eigvalsh(covariance)[0] < -slack:
        raise InputError("the covariance must be symmetric, with no negative variance in any direction")
    state[angles] = wrap(state[angles])


@kernel
def require_noise(noise: Array) -> None:
    for i in range(len(noise)):
        if not 0.0 <= noise[i, i] < math.inf:
            raise InputError("a variance of the noise is negative or not finite")


@kernel
def accept(state: Array, covariance: Array, angles: Array, new_state: Array, new_covariance: Array) -> None:
    total = 0.0
    for i in range(len(state)):
        total += new_state[i]
        for j in range(len(state)):
            total += new_covariance[i, j]
    if not math.isfinite(total):
        raise InputError("the model gave a number that is not finite")
    for i in range(len(state)):
        state[i] = wrapped(new_state[i]) if angles[i] else new_state[i]
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = (new_covariance[i, j] + new_covariance[j, i]) / 2


@kernel
def predict_along(state: Array, covariance: Array, angles: Array, moved: Array, slope: Array, noise: Array) -> None:
    require_noise(noise)
    change, propagated = slope.copy(), covariance.copy()
    for i in range(len(state)):
        change[i, i] -= 1.0
    kalman.propagate(propagated, change, noise)
    accept(state, covariance, angles, moved, propagated)


@kernel
def update_along(
    state: Array,
    covariance: Array,
    angles: Array,
    measured: Array,
    noise: Array,
    turning: Array,
    limit: float,
    expected: Array,
    slope: Array,
) -> float:
    """Returns the normalised innovation squared, and changes nothing if that is above the limit."""
    require_noise(noise)
    residual, new_state, new_covariance = np.empty(len(measured)), state.copy(), covariance.copy()
    for i in range(len(measured)):
        residual[i] = wrapped(measured[i] - expected[i]) if turning[i] else measured[i] - expected[i]
    squared = kalman.update_jointly(new_state, new_covariance, slope.copy(), residual, noise.copy())
    if not math.isfinite(squared):
        raise InputError("the measurement or its model is not finite, or neither it nor the state has any variance")
    if squared <= limit:
        accept(state, covariance, angles, new_state, new_covariance)
    return squared


@kernel
def fit(values: Array, turning: Array, noise: Array, root: Array, spread: float) -> tuple[Array, Array, Array]:
    """The mean, the slope, and the noise with the misfit. Angles are taken the short way from that at the mean."""
    require_noise(noise)
    values = values.copy()
    for i in range(len(values)):
        if turning[i]:
            for j in range(1, values.shape[1]):
                values[i, j] = values[i, 0] + wrapped(values[i, j] - values[i, 0])
    mean, slope, misfit = unscented.fit_line(values, root, spread)
    for i in range(len(noise)):
        for j in range(len(noise)):
            misfit[i, j] += noise[i, j]
    return mean, slope, misfit


@entry
def draw(state: Array, covariance: Array, angles: Array) -> tuple[Array, Array, float]:
    """The sigma points as columns, the square root that they came from, and their spread."""
    root, spread = unscented.square_root(covariance), unscented.SPREAD
    for i in range(len(state)):
        if angles[i]:
            spread = min(spread, FARTHEST_TURN / math.sqrt(covariance[i, i]))
    return unscented.sigma_points(state, root, spread).T, root, spread


@entry
def predict_unscented(
    state: Array, covariance: Array, angles: Array, noise: Array, values: Array, root: Array, spread: float
) -> None:
    moved, slope, noise = fit(values, angles, noise, root, spread)
    predict_along(state, covariance, angles, moved, slope, noise)


@entry
def update_unscented(
    state: Array,
    covariance: Array,
    angles: Array,
    measured: Array,
    noise: Array,
    turning: Array,
    limit: float,
    values: Array,
    root: Array,
    spread: float,
) -> float:
    expected, slope, noise = fit(values, turning, noise, root, spread)
    return update_along(state, covariance, angles, measured, noise, turning, limit, expected, slope)


predict, update = entry(predict_along), entry(update_along)
