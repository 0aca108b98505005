"""The forecasts' modes at the plan's steps. Whatever is not finite in them is replaced by a cautious guess."""

from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass, Forecasts
from drive_stack.planning.bicycle import TIMES

NEGLIGIBLE = 0.03  # a mode's probability, below which it is left out
COMPARED_POINTS = 4
UNKNOWN_SIZE = (4.5, 1.9)  # m
FARTHEST = 1e9  # m; a coordinate beyond this is not a number either


class Modes(NamedTuple):
    """K futures at the plan's T steps."""

    position: Array  # (K, T) complex, x + iy
    yaw: Array  # (K, T)
    sigma: Array  # (K, T) complex, σx + iσy
    correlation: Array  # (K, T)
    half_size: Array  # (K, 2)
    probability: Array  # (K,)
    agent: Array  # (K,) whose it is
    expected: Array  # (K,) whether it stands for its agent in the expected future
    vulnerable: Array  # (K,)
    complete: bool  # False if there is an agent of which no position at all is known


def as_complex(pairs: Array) -> Array:
    return np.ascontiguousarray(pairs, float).view(complex)[..., 0]


def mended(position: Array, known: Array) -> Array:
    """Positions (K, T) in which each gap is bridged by a straight line, or held at the ends."""
    for mode in np.flatnonzero(~known.all(axis=1)):
        steps = np.flatnonzero(known[mode])
        position[mode] = np.interp(np.arange(known.shape[1]), steps, position[mode, steps])
    return position


def central(position: Array, probability: Array) -> Array:
    """Marks (N, M) the mode of each agent that is nearest on average to the others, from positions (N, M, T).

    That is the likeliest if it has over half of the probability. Among several that are alike it changes less often.
    """
    path = position[..., :: max(1, position.shape[-1] // COMPARED_POINTS)]
    error = (np.abs(path[:, :, None] - path[:, None]).sum(axis=-1) * probability[:, None]).sum(axis=-1)
    error = np.where(probability > 0, error, np.inf)
    return (np.arange(error.shape[1]) == error.argmin(axis=1)[:, None]) & (probability > 0)


def sample(forecasts: Forecasts, delay: float) -> Modes:
    """The modes that count, for a plan that starts `delay` after the forecasts. Past their end they go straight on."""
    position = as_complex(forecasts.position)
    known = (np.abs(position.real) < FARTHEST) & (np.abs(position.imag) < FARTHEST)
    usable = known.any(axis=-1)
    probability = np.where(np.isfinite(forecasts.probability), forecasts.probability, 1.0).clip(1e-6, 1) * usable
    probability /= probability.sum(axis=1, keepdims=True).clip(1e-9)
    expected = central(np.where(known, position, 0.0), probability)
    chosen = np.nonzero(expected | (probability >= NEGLIGIBLE))

    count = len(forecasts.time)
    steps = (TIMES + delay) / (forecasts.time[1] if count > 1 and forecasts.time[1] > 0 else np.inf)
    before = steps.astype(int).clip(0, max(count - 2, 0))
    position = mended(position[chosen], known[chosen])
    position = position[:, before] + (steps - before) * (
        position[:, np.minimum(before + 1, count - 1)] - position[:, before]
    )
    nearest = np.round(steps).astype(int).clip(0, count - 1)
    yaw, sigma, correlation = (
        values[chosen][:, nearest] for values in (forecasts.yaw, as_complex(forecasts.sigma), forecasts.correlation)
    )
    size = np.where((forecasts.size > 0) & (forecasts.size < FARTHEST), forecasts.size, UNKNOWN_SIZE)[chosen[0]]
    turned = ~np.isfinite(yaw).all(axis=1)  # it may face any way
    size[turned], yaw[turned] = size[turned].max(axis=1, keepdims=True), 0.0
    classes = forecasts.classes[chosen[0]]
    vulnerable = (classes == AgentClass.PEDESTRIAN) | (classes == AgentClass.CYCLIST)
    complete = bool(usable.any(axis=1).all())
    whose = probability[chosen], chosen[0], expected[chosen], vulnerable
    return Modes(position, yaw, sigma, correlation, size / 2, *whose, complete)
