"""Quantities that carry their gradient by the point z, and the penalties and constraints made of them.

Each penalty adds its gradient and its Gauss-Newton Hessian to the stage, and returns its value.
"""

import math
from typing import NamedTuple

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import CONTROLS, STATES
from drive_stack.planning.compilation import kernel
from drive_stack.planning.ilqr import Stage


class Term(NamedTuple):
    value: float
    slope: tuple[float, ...]  # by each entry of z


@kernel
def variable(point: Array, index: int) -> Term:
    i = index
    return Term(
        point[i],
        (
            1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2), 1.0 * (i == 3),
            1.0 * (i == 4), 1.0 * (i == 5), 1.0 * (i == 6), 1.0 * (i == 7),
        ),
    )  # fmt: skip


@kernel
def of_pose(value: float, by_x: float, by_y: float, by_yaw: float) -> Term:
    return Term(value, (by_x, by_y, by_yaw, 0.0, 0.0, 0.0, 0.0, 0.0))


@kernel
def chain(value: float, first: Term, by_first: float, second: Term, by_second: float) -> Term:
    """A function of two terms, from its value and its two partial derivatives."""
    a, b, p, q = first.slope, second.slope, by_first, by_second
    return Term(
        value,
        (
            p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2], p * a[3] + q * b[3],
            p * a[4] + q * b[4], p * a[5] + q * b[5], p * a[6] + q * b[6], p * a[7] + q * b[7],
        ),
    )  # fmt: skip


@kernel
def affine(term: Term, factor: float, offset: float) -> Term:
    return chain(factor * term.value + offset, term, factor, term, 0.0)


@kernel
def plus(first: Term, factor: float, second: Term) -> Term:
    """first + factor · second."""
    return chain(first.value + factor * second.value, first, 1.0, second, factor)


@kernel
def times(first: Term, second: Term) -> Term:
    return chain(first.value * second.value, first, second.value, second, first.value)


@kernel
def accumulate(stage: Stage, term: Term, slope: float, curvature: float) -> None:
    if not len(stage.gradient):
        return
    for i in range(STATES + CONTROLS):
        if term.slope[i] != 0:
            stage.gradient[i] += slope * term.slope[i]
            for j in range(STATES + CONTROLS):
                stage.hessian[i, j] += curvature * term.slope[i] * term.slope[j]


@kernel
def square(stage: Stage, term: Term, weight: float) -> float:
    accumulate(stage, term, 2 * weight * term.value, 2 * weight)
    return weight * term.value**2


@kernel
def huber_value(value: float, knee: float) -> float:
    """The pseudo-Huber loss: a square near zero, and a straight line far beyond the knee."""
    return 2 * knee * (math.sqrt(knee**2 + value**2) - knee)


@kernel
def huber(stage: Stage, term: Term, weight: float, knee: float) -> float:
    flattening = knee / math.sqrt(knee**2 + term.value**2)
    accumulate(stage, term, 2 * weight * flattening * term.value, 2 * weight * flattening)
    return weight * huber_value(term.value, knee)


@kernel
def outside(stage: Stage, term: Term, low: float, high: float, weight: float, knee: float) -> float:
    """The Huber loss of how far a term lies outside an interval."""
    if low <= term.value <= high:
        return 0.0
    return huber(stage, affine(term, 1.0, -min(max(term.value, low), high)), weight, knee)


@kernel
def confine(stage: Stage, slot: int, term: Term, low: float, high: float) -> None:
    """The constraint low ≤ term ≤ high, as that of the nearer bound."""
    sign = 1.0 if term.value - high > low - term.value else -1.0
    stage.values[slot] = max(term.value - high, low - term.value)
    for i in range(STATES + CONTROLS):
        stage.normals[slot, i] = sign * term.slope[i]
