"""The other road users and the traffic lights, as they truly are."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import Colour
from drive_stack.datasets.agents import ROUNDING, WIDTH, YAW, Agent, Cycle, X, Y


class Snapshot(NamedTuple):
    """Who is there at one time."""

    agents: Array  # (N,) places in the traffic's list of agents
    boxes: Array  # (N, 5) in the map frame


class Traffic(Protocol):
    """Times are asked for in order, at multiples of the scenario's interval or of a sensor's period."""

    @property
    def agents(self) -> Sequence[Agent]:
        """Everyone who has been in a snapshot, and perhaps others."""

    def follow(self, time: float, car: Pose) -> None:
        """Go on to a time, at which the car's centre has a pose. Call it at every step."""

    def at(self, time: float) -> Snapshot: ...

    def colour(self, light: str, time: float) -> Colour: ...

    def close(self) -> None: ...


class Replay:
    """Replays agents, which do not react. One that is there at time 0 came in a straight line at its speed."""

    def __init__(self, agents: tuple[Agent, ...], interval: float, lights: dict[str, Cycle]) -> None:
        self.agents, self._interval, self._lights = agents, interval, dict(lights)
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

    def switch(self, light: str, cycle: Cycle, start: float) -> None:
        """Begin another cycle at a time."""
        self._lights[light] = cycle._replace(start=start)

    def follow(self, time: float, car: Pose) -> None:
        """The car makes no difference."""

    def close(self) -> None:
        """Nothing is open."""

    def colour(self, light: str, time: float) -> Colour:
        return self._lights[light].at(time) if light in self._lights else Colour.UNKNOWN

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
