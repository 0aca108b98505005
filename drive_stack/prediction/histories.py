"""Agents' motion on one grid of times, as training, the live predictor and recorded tracks all hand it over."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drive_stack.core.arrays import Array
from drive_stack.prediction.compiled import entry, kernel

STEP = 0.1  # s
HISTORY_STEPS = 20  # the present included
FUTURE_STEPS = 61  # the present included
HISTORY_TIMES = STEP * np.arange(1 - HISTORY_STEPS, 1)
FUTURE_TIMES = STEP * np.arange(FUTURE_STEPS)
NEAR = 0.55 * STEP  # a step counts as seen if an observation is this close to it
MEMORY = NEAR - HISTORY_TIMES[0]  # s; nothing older is of use
SAME_TIME = 1e-4  # s; above the rounding of a stamp since 1970


class Observations(NamedTuple):
    """R sightings of N agents in one fixed frame, agent by agent and in order of time. Points are x + iy."""

    bounds: Array  # (N + 1,) agent n has the rows from bounds[n] up to bounds[n + 1]
    time: Array  # (R,) s
    position: Array  # (R,) finite
    yaw: Array  # (R,) float32; NaN if unknown
    size: Array  # (R, 2) length and width as last known; 0 if unknown
    classes: Array  # (R,) AgentClass as last known

    @classmethod
    def joined(cls, *parts: "Observations") -> "Observations":
        counts = np.concatenate([[0], *(part.bounds[1:] - part.bounds[:-1] for part in parts)])
        return cls(counts.cumsum(), *(np.concatenate(column) for column in list(zip(*parts, strict=True))[1:]))


class Histories(NamedTuple):
    """Any batch of agents at HISTORY_TIMES. Every number is finite, also where the agent was not seen."""

    position: Tensor  # (..., H) complex128, since float32 cannot hold map coordinates
    facing: Tensor  # (..., H) complex64, exp(i yaw); 0 if unknown
    seen: Tensor  # (..., H) bool
    size: Tensor  # (..., 2)
    classes: Tensor  # (...)

    def to(self, device: torch.device) -> "Histories":
        return Histories(*(values.to(device) for values in self))


def resample(observations: Observations, agents: Array, now: Array) -> Histories:
    """The histories of the agents (A,), each up to its own present (A,). Nothing later than that is read."""
    position, facing, seen, newest = _on_grid(*observations[:4], agents, now, HISTORY_TIMES, SAME_TIME)
    size, classes = observations.size[newest].astype(np.float32), observations.classes[newest].astype(np.int64)
    return Histories(*map(torch.from_numpy, (position, facing, seen, size, classes)))


def true_futures(observations: Observations, agents: Array, now: Array) -> tuple[Tensor, Tensor]:
    """Where the agents (A,) were at FUTURE_TIMES after their presents (A,), and at which of those that is known."""
    position, _, seen, _ = _on_grid(*observations[:4], agents, now, FUTURE_TIMES, NEAR)
    return torch.from_numpy(position), torch.from_numpy(seen)


@kernel
def first_from(time: Array, first: int, last: int, earliest: float) -> int:
    """The first of these rows that is not before `earliest`, or `last`. Bisects."""
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if time[middle] < earliest else (first, middle)
    return first


@entry
def _on_grid(
    bounds: Array, time: Array, position: Array, yaw: Array, agents: Array, now: Array, grid: Array, overhang: float
) -> tuple[Array, Array, Array, Array]:
    """Between the observations on each side of a step, or on from the first or last two. Also gives the newest row."""
    shape = len(agents), len(grid)
    points, facing, seen = np.zeros(shape, np.complex128), np.zeros(shape, np.complex64), np.zeros(shape, np.bool_)
    newest = np.zeros(len(agents), np.int64)
    for row in range(len(agents)):
        first = first_from(time, bounds[agents[row]], bounds[agents[row] + 1], now[row] + grid[0] - NEAR)
        last = first_from(time, first, bounds[agents[row] + 1], now[row] + grid[-1] + overhang) - 1
        if last < first:
            continue
        newest[row], after = last, min(first + 1, last)
        for step in range(len(grid)):
            wanted = now[row] + grid[step]
            while after < last and time[after] < wanted:
                after += 1
            before = max(after - 1, first)
            share = (wanted - time[before]) / (time[after] - time[before]) if after > before else 0.0
            nearest = before if share < 0.5 else after
            points[row, step] = position[before] + share * (position[after] - position[before])
            seen[row, step] = abs(time[nearest] - wanted) <= NEAR
            if not np.isnan(yaw[nearest]):
                facing[row, step] = complex(np.cos(yaw[nearest]), np.sin(yaw[nearest]))
    return points, facing, seen, newest
