"""Agents' recent motion on one grid of times, as training, the live predictor and track tables all hand it over."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drive_stack.core.arrays import Array

STEP = 0.1  # s
HISTORY_STEPS = 20  # the present included
FUTURE_STEPS = 61  # the present included
HISTORY_TIMES = STEP * np.arange(1 - HISTORY_STEPS, 1)
FUTURE_TIMES = STEP * np.arange(FUTURE_STEPS)
NEAR = 0.55 * STEP  # a step counts as seen if an observation is this close to it
MEMORY = NEAR - HISTORY_TIMES[0]  # s; nothing older is of use


class Observations(NamedTuple):
    """N agents at S rising times, in one fixed frame. Points are complex numbers, x + iy."""

    times: Array  # (S,) s after the present, so mostly negative
    position: Array  # (N, S); NaN where the agent was not seen, but not everywhere
    yaw: Array  # (N, S); NaN if unknown
    size: Array  # (N, 2) length and width; 0 if unknown
    classes: Array  # (N,) AgentClass


class Histories(NamedTuple):
    """Any batch of agents at HISTORY_TIMES. Every number is finite, also where the agent was not seen."""

    position: Tensor  # (..., H) complex128, since float32 cannot hold map coordinates
    facing: Tensor  # (..., H) complex64, exp(i yaw); 0 if unknown
    seen: Tensor  # (..., H) bool
    size: Tensor  # (..., 2)
    classes: Tensor  # (...)

    def to(self, device: torch.device) -> "Histories":
        return Histories(*(values.to(device) for values in self))

    @classmethod
    def joined(cls, *parts: "Histories") -> "Histories":
        return cls(*(torch.cat(column) for column in zip(*parts, strict=True)))


def resample(observations: Observations) -> Histories:
    """Interpolate between the observations on each side of a step, or extrapolate the first or last two."""
    times, position, yaw, size, classes = observations
    observed, agent = np.isfinite(position), np.arange(len(position))[:, None]
    columns = np.argsort(~observed, axis=1, kind="stable")  # each agent's observations first
    count = observed.sum(axis=1, keepdims=True)
    passed = observed.cumsum(axis=1)[:, (np.searchsorted(times, HISTORY_TIMES) - 1).clip(0)]
    following = np.minimum(passed.clip(1), count - 1)
    before, after = columns[agent, (following - 1).clip(0)], columns[agent, following]
    share = (HISTORY_TIMES - times[before]) / np.where(before == after, 1, times[after] - times[before])
    nearest = np.where(share < 0.5, before, after)
    between = position[agent, before] + share * (position[agent, after] - position[agent, before])
    return Histories(
        torch.from_numpy(between),
        torch.from_numpy(np.nan_to_num(np.exp(1j * yaw[agent, nearest])).astype(np.complex64)),
        torch.from_numpy(np.abs(times[nearest] - HISTORY_TIMES) <= NEAR),
        torch.tensor(size, dtype=torch.float32),
        torch.tensor(classes, dtype=torch.int64),
    )
