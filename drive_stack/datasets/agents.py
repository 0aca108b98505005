"""Road users and traffic lights whose whole course is laid down beforehand, by a recording or by a script."""

import bisect
import itertools
from typing import NamedTuple

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass, Colour

X, Y, YAW, LENGTH, WIDTH = range(5)  # the columns of a box, which is posed by its centre
ROUNDING = 1e-6  # s


class Agent(NamedTuple):
    name: str
    kind: AgentClass
    boxes: Array  # (T, 5), at the scenario's interval
    start: float = 0.0  # s, the time of the first box
    speed: float = 0.0  # m/s at the first box
    stays: bool = True  # whether it is still there after its last box


class Cycle(NamedTuple):
    """A traffic light's colours, each with its duration in seconds. They repeat for ever."""

    phases: tuple[tuple[Colour, float], ...]
    start: float = 0.0  # s, a time at which the first begins

    def at(self, time: float) -> Colour:
        ends = list(itertools.accumulate(duration for _, duration in self.phases))
        return self.phases[bisect.bisect(ends, (time - self.start + ROUNDING) % ends[-1])][0]
