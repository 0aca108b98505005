"""A problem for the solver whose derivatives are central differences of plain functions."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from numba import njit
from numba.extending import is_jitted

from drive_stack.core.arrays import Array
from drive_stack.planning.compilation import kernel
from drive_stack.planning.ilqr import Stage, copy

NUDGE = 1e-4  # about the fourth root of the machine's precision, which suits second differences
RELATIVE_NUDGE = 1e-9  # of a coordinate so large that the other would be lost in its rounding


@kernel
def nudge(value: float) -> float:
    return (value + max(NUDGE, RELATIVE_NUDGE * abs(value))) - value


def _arguments(function: Callable[..., Any]) -> Any:
    """The function of (k, x, u, data) as one of the problem and a point. It may allocate, unlike a kernel."""
    compiled = function if is_jitted(function) else njit(function, error_model="numpy")

    @njit(_nrt=True)
    def call(problem: Any, index: int, point: Array) -> Any:
        n, m = len(problem.start), len(problem.lower)
        return compiled(problem.steps[index], point[:n], point[n : n + m], problem.futures[problem.future[index]])

    return call


def _vector(function: Callable[..., Any]) -> tuple[Any, Any]:
    """For a function with several values: how to write them, and how to write their derivatives (values, n + m)."""
    call = _arguments(function)

    @njit(_nrt=True)
    def evaluate(problem: Any, index: int, point: Array, out: Array) -> None:
        for i, value in enumerate(call(problem, index, point)):
            out[i] = value

    @njit(_nrt=True)
    def differentiate(problem: Any, index: int, point: Array, out: Array) -> None:
        z = problem.scratch
        copy(point, z)
        for j in range(len(point)):
            h = nudge(point[j])
            z[j] = point[j] + h
            evaluate(problem, index, z, out[:, j])
            z[j] = point[j] - h
            for i, value in enumerate(call(problem, index, z)):
                out[i, j] = (out[i, j] - value) / (2 * h) if math.isfinite(value) else 0.0
            z[j] = point[j]

    return evaluate, differentiate


def _scalar(function: Callable[..., Any]) -> Any:
    """For a cost: how to get its value, and write its gradient and Hessian."""
    call = _arguments(function)

    @njit(_nrt=True)
    def either_side(problem: Any, index: int, point: Array, i: int, j: int) -> tuple[float, float]:
        """The cost with entries i and j both nudged up, and both down."""
        z, hi, hj = problem.scratch, nudge(point[i]), nudge(point[j])
        z[i], z[j] = point[i] + hi, point[j] + hj
        up = call(problem, index, z)
        z[i], z[j] = point[i] - hi, point[j] - hj
        down = call(problem, index, z)
        z[i], z[j] = point[i], point[j]
        return up, down

    @njit(_nrt=True)
    def expand(problem: Any, index: int, point: Array, gradient: Array, hessian: Array) -> float:
        copy(point, problem.scratch)
        value = call(problem, index, point)
        for i in range(len(point)):
            hi, (up, down) = nudge(point[i]), either_side(problem, index, point, i, i)
            gradient[i], hessian[i, i] = (up - down) / (2 * hi), (up + down - 2 * value) / hi**2
            for j in range(i):
                hj, (up, down) = nudge(point[j]), either_side(problem, index, point, i, j)
                mixed = up + down - 2 * value - hessian[i, i] * hi**2 - hessian[j, j] * hj**2
                hessian[i, j] = hessian[j, i] = mixed / (2 * hi * hj)
        return value

    return expand


def differenced(dynamics: Callable[..., Any], cost: Callable[..., Any], constraints: Callable[..., Any]) -> Any:
    """The class of problems with these functions."""
    (advance, linearize), (measure, normals), expand = _vector(dynamics), _vector(constraints), _scalar(cost)

    class Differenced(NamedTuple):
        start: tuple[float, ...]
        lower: tuple[float, ...]
        upper: tuple[float, ...]
        futures: tuple[Any, ...]  # the data of each
        future: Array  # (P,) the one that each point belongs to
        steps: Array  # (P,)
        scratch: Array  # (n + m,)

        def advance(self, step: int, point: Array, following: Array) -> None:
            advance(self, step, point, following)

        def linearize(self, step: int, point: Array, jacobian: Array) -> None:
            linearize(self, step, point, jacobian)

        def assess(self, step: int, point: Array, stage: Stage) -> float:
            measure(self, step, point, stage.values)
            normals(self, step, point, stage.normals)
            return expand(self, step, point, stage.gradient, stage.hessian)

    return Differenced
