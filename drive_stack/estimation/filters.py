"""Kalman filters for your own models, on the kernels that the estimator uses. docs/filters.md has an example.

There are n states and m measured components. Arrays may be given as lists. A call that fails changes nothing.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.estimation import filter_steps as steps


class Model(NamedTuple):
    """How the state moves, or what a sensor reads. Both functions get the state first, then the call's arguments."""

    function: Callable[..., Any]  # (n,) → (m,); the unscented filter gives it k states at once, (n, k) → (m, k)
    jacobian: Callable[..., Any] | None = None  # (n,) → (m, n), which only the extended filter needs
    angles: tuple[int, ...] = ()  # which of a sensor's components are angles


class GaussianFilter:
    """What the three filters hold. The states that `angles` lists are kept in [−π, π)."""

    def __init__(self, state: ArrayLike, covariance: ArrayLike, angles: Sequence[int] = ()) -> None:
        self._state = _shaped(state, (np.size(state),), "the state").copy()
        self._size, self._square = self._state.shape, self._state.shape * 2
        self._covariance = _shaped(covariance, self._square, "the covariance").copy()
        self._angles = _mask(tuple(angles), len(self._state))
        steps.start(self._state, self._covariance, self._angles)
        self.nis = np.nan  # the last measurement's normalised innovation squared, whether it was fused or not

    @property
    def state(self) -> Array:
        return self._state.copy()

    @property
    def covariance(self) -> Array:
        return self._covariance.copy()

    def _predict(self, moved: ArrayLike, slope: ArrayLike, noise: ArrayLike) -> None:
        moved, slope = _shaped(moved, self._size, "the moved state"), _shaped(slope, self._square, "the transition")
        noise = _shaped(noise, self._square, "the noise")
        steps.predict(self._state, self._covariance, self._angles, moved, slope, noise)

    def _update(
        self, step: Any, measured: Array, noise: ArrayLike, angles: tuple[int, ...], gate: float, *line: Any
    ) -> bool:
        count = len(measured)
        noise, limit = _shaped(noise, (count, count), "the noise"), _gate_limit(gate, count)
        self.nis = step(
            self._state, self._covariance, self._angles, measured, noise, _mask(angles, count), limit, *line
        )
        return self.nis <= limit


class KalmanFilter(GaussianFilter):
    """For linear models, on which it is exact."""

    def predict(
        self, transition: ArrayLike, noise: ArrayLike, control_matrix: ArrayLike = (), control: ArrayLike = ()
    ) -> None:
        """x ← F x + B u, and P ← F P Fᵀ + Q."""
        transition, control = _shaped(transition, self._square, "the transition"), _vector(control, "the control")
        moved = transition.dot(self._state)
        if len(control) or len(np.asarray(control_matrix)):
            moved += _shaped(control_matrix, self._size + control.shape, "the control matrix").dot(control)
        self._predict(moved, transition, noise)

    def update(
        self, matrix: ArrayLike, measured: ArrayLike, noise: ArrayLike, angles: tuple[int, ...] = (), gate: float = 1.0
    ) -> bool:
        """Fuse z = H x + an error of covariance R, unless it lies outside the gate, which is a probability."""
        measured = _vector(measured, "the measurement")
        matrix = _shaped(matrix, measured.shape + self._size, "the measurement matrix")
        return self._update(steps.update, measured, noise, tuple(angles), gate, matrix.dot(self._state), matrix)


class ExtendedKalmanFilter(GaussianFilter):
    """Replaces each model by its tangent at the mean."""

    def predict(self, model: Model, noise: ArrayLike, *arguments: Any) -> None:
        """x ← f(x), and P ← F P Fᵀ + Q."""
        self._predict(*self._tangent(model, arguments), noise)

    def update(self, model: Model, measured: ArrayLike, noise: ArrayLike, *arguments: Any, gate: float = 1.0) -> bool:
        """Fuse z = h(x) + an error of covariance R, unless it lies outside the gate, which is a probability."""
        measured, (expected, slope) = _vector(measured, "the measurement"), self._tangent(model, arguments)
        expected = _shaped(expected, measured.shape, "the model's value")
        slope = _shaped(slope, measured.shape + self._size, "the Jacobian")
        return self._update(steps.update, measured, noise, model.angles, gate, expected, slope)

    def _tangent(self, model: Model, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        if model.jacobian is None:
            raise InputError("the extended filter needs the model's jacobian: give one, or use the unscented filter")
        state = self._state.copy()  # which the function, called last, may change and return
        slope = model.jacobian(state, *arguments)
        return model.function(state, *arguments), slope


class UnscentedKalmanFilter(GaussianFilter):
    """Replaces each model by the line that fits it over 2n + 1 sigma points, and adds the misfit to the noise."""

    def predict(self, model: Model, noise: ArrayLike, *arguments: Any) -> None:
        """x and P become the mean and covariance of f(x), and Q is added."""
        noise, sampled = _shaped(noise, self._square, "the noise"), self._sample(model, len(self._state), arguments)
        steps.predict_unscented(self._state, self._covariance, self._angles, noise, *sampled)

    def update(self, model: Model, measured: ArrayLike, noise: ArrayLike, *arguments: Any, gate: float = 1.0) -> bool:
        """Fuse z = h(x) + an error of covariance R, unless it lies outside the gate, which is a probability."""
        measured = _vector(measured, "the measurement")
        sampled = self._sample(model, len(measured), arguments)
        return self._update(steps.update_unscented, measured, noise, model.angles, gate, *sampled)

    def _sample(self, model: Model, count: int, arguments: tuple[Any, ...]) -> tuple[Array, Array, float]:
        points, root, spread = steps.draw(self._state, self._covariance, self._angles)
        values = model.function(points, *arguments)
        return _shaped(values, (count, points.shape[1]), "the model's values at the sigma points"), root, spread


def _shaped(value: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    """A single row may be given as a vector, and a single number as it is."""
    array = np.ascontiguousarray(value, float)
    if array.shape == shape:
        return array
    if (1, *array.shape) == shape:
        return array[None]
    raise InputError(f"{name} must have the shape {shape}, not {np.shape(value)}")


def _vector(value: ArrayLike, name: str) -> Array:
    array = np.ascontiguousarray(value, float)
    return array if array.ndim == 1 else _shaped(array, (array.size,), name)


@cache
def _mask(angles: tuple[int, ...], count: int) -> Array:
    if not all(0 <= index < count for index in angles):
        raise InputError(f"the angles {angles} must be places in a vector of {count}")
    return np.isin(np.arange(count), angles)


@cache
def _gate_limit(probability: float, count: int) -> float:
    """The normalised innovation squared that a sound measurement stays below with this probability."""
    if not 0 < probability <= 1:
        raise InputError(f"the gate is the probability of fusing a sound measurement, such as 0.99, not {probability}")
    return float(chdtri(count, 1 - probability))
