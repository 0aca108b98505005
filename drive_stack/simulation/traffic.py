"""The other road users, as they truly move."""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.datasets.agents import WIDTH, YAW, Agent, X, Y

ROUNDING = 1e-6  # s


class Snapshot(NamedTuple):
    """Who is there at one time."""

    agents: Array  # (N,) places in the scenario's list of agents
    boxes: Array  # (N, 5) in the map frame


class Traffic:
    """Replays agents, which do not react. One that is there at time 0 came in a straight line at its speed."""

    def __init__(self, agents: tuple[Agent, ...], interval: float) -> None:
        self._interval = interval
        counts = np.array([len(agent.boxes) for agent in agents], int)
        self._boxes = np.concatenate([np.empty((0, WIDTH + 1)), *(agent.boxes for agent in agents)])
        self._first, self._last = np.cumsum(counts) - counts, counts - 1
        self._start = np.array([agent.start for agent in agents])
        self._appears = np.where(self._start > 0, self._start, -math.inf)
        self._vanishes = np.where([agent.stays for agent in agents], math.inf, self._start + self._last * interval)
        speed, yaw = np.array([agent.speed for agent in agents]), self._boxes[self._first, YAW]
        self._velocity = np.column_stack([speed * np.cos(yaw), speed * np.sin(yaw)])

    def delay(self, agent: int, start: float) -> None:
        """Have an agent wait at its first box until a time, which may be infinite."""
        self._start[agent] = start

    def at(self, time: float) -> Snapshot:
        there = np.flatnonzero((self._appears <= time + ROUNDING) & (time - ROUNDING <= self._vanishes))
        first, last = self._first[there], self._last[there]
        place = np.clip((time - self._start[there]) / self._interval, 0, last)
        before = place.astype(int)
        boxes, following = self._boxes[first + before], self._boxes[first + np.minimum(before + 1, last)]
        boxes += (place - before)[:, None] * (following - boxes)
        if time < 0:
            boxes[:, [X, Y]] += time * self._velocity[there]
        return Snapshot(there, boxes)
