"""Road users whose whole motion is laid down beforehand, by a recording or by a script."""

from typing import NamedTuple

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass

X, Y, YAW, LENGTH, WIDTH = range(5)  # the columns of a box, which is posed by its centre


class Agent(NamedTuple):
    name: str
    kind: AgentClass
    boxes: Array  # (T, 5), at the scenario's interval
    start: float = 0.0  # s, the time of the first box
    speed: float = 0.0  # m/s at the first box
    stays: bool = True  # whether it is still there after its last box
