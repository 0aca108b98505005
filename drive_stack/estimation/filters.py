"""Kalman filters for your own models, on the kernels that the estimator uses. docs/filters.md has an example.

There are n states and m measured components. Arrays may be given as lists. A call that fails changes nothing.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.planar import wrap
from drive_stack.estimation import filter_steps as steps
from drive_stack.estimation.filter_steps import ROUNDING, STATE

FLOAT = np.dtype(float)


class Model(NamedTuple):
    """How the state moves, or what a sensor reads. Both functions get the state first, then the call's arguments."""

    function: Callable[..., Any]  # (n,) → (m,); the unscented filter gives it k states at once, (n, k) → (m, k)
    jacobian: Callable[..., Any] | None = None  # (n,) → (m, n), which only the extended filter needs
    angles: Sequence[int] = ()  # which of a sensor's components are angles


class GaussianFilter:
    """What the three filters hold. The states that `angles` lists are kept in [−π, π)."""

    def __init__(self, state: ArrayLike, covariance: ArrayLike, angles: Sequence[int] = ()) -> None:
        state = _vector(state, "the state")
        self._size, self._square = state.shape, state.shape * 2
        covariance, marks = _shaped(covariance, self._square, "the covariance"), _marks(angles, len(state))
        if not (np.isfinite(state).all() and np.isfinite(covariance).all()):
            raise InputError("the state and the covariance must be finite")
        slack = ROUNDING * np.abs(covariance).max()
        if np.abs(covariance - covariance.T).max() > slack or np.linalg.eigvalsh(covariance)[0] < -slack:
            raise InputError("the covariance must be symmetric, with no negative variance in any direction")
        self._belief = np.ascontiguousarray(np.vstack([covariance, np.where(marks, wrap(state), state), marks]))
        self.nis = np.nan  # the last measurement's normalised innovation squared, whether it was fused or not

    @property
    def state(self) -> Array:
        return self._belief[STATE].copy()

    @property
    def covariance(self) -> Array:
        return self._belief[:STATE].copy()


class KalmanFilter(GaussianFilter):
    """For linear models, on which it is exact."""

    def predict(
        self, transition: ArrayLike, noise: ArrayLike, control_matrix: ArrayLike = (), control: ArrayLike = ()
    ) -> None:
        """x ← F x + B u, and P ← F P Fᵀ + Q."""
        transition = _shaped(transition, self._square, "the transition")
        moved, control = transition.dot(self._belief[STATE]), _vector(control, "the control")
        if len(control) or np.size(control_matrix):
            moved += _shaped(control_matrix, self._size + control.shape, "the control matrix").dot(control)
        steps.predict(self._belief, _shaped(noise, self._square, "the noise"), moved, transition)

    def update(
        self, matrix: ArrayLike, measured: ArrayLike, noise: ArrayLike, angles: Sequence[int] = (), gate: float = 1.0
    ) -> bool:
        """Fuse z = H x + an error of covariance R, unless it lies outside the gate, which is a probability."""
        sensor, limit, measured, noise = _reading(measured, noise, angles, gate)
        matrix = _shaped(matrix, measured.shape + self._size, "the measurement matrix")
        self.nis = steps.update(self._belief, sensor, measured, noise, matrix.dot(self._belief[STATE]), matrix)
        return self.nis <= limit


class ExtendedKalmanFilter(GaussianFilter):
    """Replaces each model by its tangent at the mean."""

    def predict(self, model: Model, noise: ArrayLike, *arguments: Any) -> None:
        """x ← f(x), and P ← F P Fᵀ + Q."""
        moved, slope = self._tangent(model, self._size, arguments)
        steps.predict(self._belief, _shaped(noise, self._square, "the noise"), moved, slope)

    def update(self, model: Model, measured: ArrayLike, noise: ArrayLike, *arguments: Any, gate: float = 1.0) -> bool:
        """Fuse z = h(x) + an error of covariance R, unless it lies outside the gate, which is a probability."""
        sensor, limit, measured, noise = _reading(measured, noise, model.angles, gate)
        expected, slope = self._tangent(model, measured.shape, arguments)
        self.nis = steps.update(self._belief, sensor, measured, noise, expected, slope)
        return self.nis <= limit

    def _tangent(self, model: Model, shape: tuple[int, ...], arguments: tuple[Any, ...]) -> tuple[Array, Array]:
        function, jacobian, _ = model
        if jacobian is None:
            raise InputError("the extended filter needs the model's jacobian: give one, or use the unscented filter")
        state = self._belief[STATE].copy()  # which the function, called last, may change and return
        slope = _shaped(jacobian(state, *arguments), shape + self._size, "the Jacobian")
        return _shaped(function(state, *arguments), shape, "the model's value"), slope


class UnscentedKalmanFilter(GaussianFilter):
    """Replaces each model by the line that fits it over 2n + 1 sigma points, and adds the misfit to the noise."""

    def predict(self, model: Model, noise: ArrayLike, *arguments: Any) -> None:
        """x and P become the mean and covariance of f(x), and Q is added."""
        sampled = self._sample(model, self._size[0], arguments)
        steps.predict_unscented(self._belief, _shaped(noise, self._square, "the noise"), *sampled)

    def update(self, model: Model, measured: ArrayLike, noise: ArrayLike, *arguments: Any, gate: float = 1.0) -> bool:
        """Fuse z = h(x) + an error of covariance R, unless it lies outside the gate, which is a probability."""
        sensor, limit, measured, noise = _reading(measured, noise, model.angles, gate)
        sampled = self._sample(model, len(measured), arguments)
        self.nis = steps.update_unscented(self._belief, sensor, measured, noise, *sampled)
        return self.nis <= limit

    def _sample(self, model: Model, count: int, arguments: tuple[Any, ...]) -> tuple[Array, Array, float]:
        size = self._size[0]
        root, points = np.empty(self._square), np.empty((size, 2 * size + 1))
        spread = steps.draw(self._belief, root, points)
        values = _shaped(model.function(points, *arguments), (count, 2 * size + 1), "the values at the sigma points")
        return values, root, spread


def _shaped(value: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    """A single row may be given as a vector, and a single number as it is."""
    try:
        array = np.ascontiguousarray(value, FLOAT)
    except ValueError as error:
        raise InputError(f"{name} must be numbers of the shape {shape}: {error}") from error
    if array.shape == shape:
        return array
    if (1, *array.shape) == shape:
        return array[None]
    raise InputError(f"{name} must have the shape {shape}, not {np.shape(value)}")


def _vector(value: ArrayLike, name: str) -> Array:
    array = np.ascontiguousarray(value, FLOAT)
    return array if array.ndim == 1 else _shaped(array, (array.size,), name)


def _marks(angles: Sequence[int], count: int) -> Array:
    if not all(0 <= index < count for index in angles):
        raise InputError(f"the angles {angles} must be places in a vector of {count}")
    return np.isin(np.arange(count), angles)


def _reading(
    measured: ArrayLike, noise: ArrayLike, angles: Sequence[int], gate: float
) -> tuple[Array, float, Array, Array]:
    measured = _vector(measured, "the measurement")
    sensor, limit = _sensor(len(measured), gate, *angles)
    return sensor, limit, measured, _shaped(noise, measured.shape * 2, "the noise")


@lru_cache
def _sensor(count: int, gate: float, *angles: int) -> tuple[Array, float]:
    """With the normalised innovation squared that a sound measurement stays below with the gate's probability."""
    if not 0 < gate <= 1:
        raise InputError(f"the gate is the probability of fusing a sound measurement, such as 0.99, not {gate}")
    limit = float(chdtri(count, 1 - gate))
    return np.append(_marks(angles, count), limit), limit
