"""Values that carry their derivatives by the states, so that the model is written once and linearised exactly.

A value and each derivative is a number or an array over the knots, real or complex.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Jet:
    __slots__ = ("slopes", "value")
    __array_ufunc__ = None  # so that `array * jet` comes here

    def __init__(self, value: Any, slopes: Mapping[str, Any]) -> None:
        self.value, self.slopes = value, slopes

    def __add__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.slopes)
        slopes = dict(self.slopes)
        for state, slope in other.slopes.items():
            slopes[state] = slopes[state] + slope if state in slopes else slope
        return Jet(self.value + other.value, slopes)

    def __mul__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            return self._through(self.value * other, other)
        return self._through(self.value * other.value, other.value) + other._through(0.0, self.value)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Jet":
        return self * -1.0

    def __sub__(self, other: Any) -> "Jet":
        return self + -other

    def __rsub__(self, other: Any) -> "Jet":
        return -self + other

    def __truediv__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            return self * (1.0 / other)
        inverse = 1.0 / other.value
        return self * other._through(inverse, -inverse * inverse)

    @property
    def real(self) -> "Jet":
        return Jet(np.real(self.value), {state: np.real(slope) for state, slope in self.slopes.items()})

    @property
    def imag(self) -> "Jet":
        return Jet(np.imag(self.value), {state: np.imag(slope) for state, slope in self.slopes.items()})

    def direction(self) -> "Jet":
        """cos + i sin of an angle."""
        value = np.cos(self.value) + 1j * np.sin(self.value)
        return self._through(value, 1j * value)

    def tan(self) -> "Jet":
        value = np.tan(self.value)
        return self._through(value, 1.0 + value * value)

    def size(self) -> "Jet":
        """The absolute value of a real one."""
        return self._through(np.abs(self.value), np.copysign(1.0, self.value))

    def _through(self, value: Any, derivative: Any) -> "Jet":
        """The chain rule."""
        return Jet(value, {state: derivative * slope for state, slope in self.slopes.items()})
