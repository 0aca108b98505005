"""The compiled steps of `filters`.

Each array that crosses from Python costs as much as a small update, so they are few. A `belief` (n + 2, n) has the rows
of the covariance, then the state, then ones that mark its angles. A `sensor` (m + 1,) has ones that mark its angles,
then the limit of its gate.
"""

import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.planar import wrap
from drive_stack.estimation import kalman, unscented
from drive_stack.estimation.compiled import entry, kernel

STATE, ANGLES, LIMIT = -2, -1, -1
ROUNDING = 1e-9  # of the size of a covariance
FARTHEST_TURN = 0.9 * math.pi  # rad from the mean; a sigma point beyond π would come round from the other side

wrapped = kernel(wrap)


@kernel
def total(array: Array) -> float:
    """Of the elements' sizes. Finite only if every element is."""
    flat, result = array.reshape(array.size), 0.0
    for i in range(len(flat)):
        result += abs(flat[i])
    return result


@kernel
def require_noise(noise: Array) -> None:
    size, negative, diagonal = total(noise), False, 0.0
    for i in range(len(noise)):
        negative, diagonal = negative or noise[i, i] < 0.0, diagonal + noise[i, i]
    if size > diagonal * (1 + ROUNDING):
        root = np.empty(noise.shape)
        unscented.square_root(noise, root)
        for i in range(len(noise)):
            left = noise[i, i] + ROUNDING * size
            for k in range(i):
                left -= root[k, i] ** 2
            negative = negative or left < 0.0
    if negative or not math.isfinite(size):
        raise InputError("the noise has a negative variance in some direction, or a number that is not finite")


@kernel
def set_state(belief: Array, state: Array) -> None:
    for i in range(len(state)):
        belief[STATE, i] = wrapped(state[i]) if belief[ANGLES, i] else state[i]


@kernel
def predict_along(belief: Array, noise: Array, moved: Array, slope: Array) -> None:
    require_noise(noise)
    if not math.isfinite(total(moved) + total(slope)):
        raise InputError("the model gave a number that is not finite")
    change = slope.copy()
    for i in range(len(moved)):
        change[i, i] -= 1.0
    kalman.propagate(belief[:STATE], change, noise)
    set_state(belief, moved)


@kernel
def update_along(belief: Array, sensor: Array, measured: Array, noise: Array, expected: Array, slope: Array) -> float:
    """Returns the normalised innovation squared, and changes nothing if that is above the limit."""
    require_noise(noise)
    residual, trial = np.empty(len(measured)), belief.copy()
    for i in range(len(measured)):
        residual[i] = wrapped(measured[i] - expected[i]) if sensor[i] else measured[i] - expected[i]
    squared = kalman.update_jointly(trial[STATE], trial[:STATE], slope.copy(), residual, noise.copy())
    if not math.isfinite(squared):
        raise InputError("the measurement or its model is not finite, or neither it nor the state has any variance")
    if squared <= sensor[LIMIT]:
        set_state(belief, trial[STATE])
        kalman.symmetrize(trial[:STATE], belief)
    return squared


@kernel
def fit(values: Array, angles: Array, noise: Array, root: Array, spread: float) -> tuple[Array, Array, Array]:
    """The noise with the misfit, the mean and the slope. Angles are taken the short way from that at the mean."""
    require_noise(noise)
    if not math.isfinite(total(values)):
        raise InputError("the model gave a number that is not finite")
    values = values.copy()
    for i in range(len(values)):
        if angles[i]:
            for j in range(1, values.shape[1]):
                values[i, j] = values[i, 0] + wrapped(values[i, j] - values[i, 0])
    mean, slope, misfit = unscented.fit_line(values, root, spread)
    for i in range(len(noise)):
        for j in range(len(noise)):
            misfit[i, j] += noise[i, j]
    return misfit, mean, slope


@entry
def draw(belief: Array, root: Array, columns: Array) -> float:
    """Fill in the covariance's square root (n, n) and the sigma points (n, 2n + 1). Returns their spread."""
    spread = unscented.SPREAD
    for i in range(len(root)):
        if belief[ANGLES, i]:
            spread = min(spread, FARTHEST_TURN / math.sqrt(belief[i, i]))
    unscented.square_root(belief[:STATE], root)
    unscented.sigma_points(belief[STATE], root, spread, columns.T)
    return spread


@entry
def predict_unscented(belief: Array, noise: Array, values: Array, root: Array, spread: float) -> None:
    predict_along(belief, *fit(values, belief[ANGLES], noise, root, spread))


@entry
def update_unscented(
    belief: Array, sensor: Array, measured: Array, noise: Array, values: Array, root: Array, spread: float
) -> float:
    return update_along(belief, sensor, measured, *fit(values, sensor, noise, root, spread))


predict, update = entry(predict_along), entry(update_along)
