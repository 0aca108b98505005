"""The `bag_player` node: a recording's sensor topics under the stack's names, with /clock, and no need of rosbag2.

Whatever else the bag holds, such as commands and /tf, stays off the live topics.
"""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from drive_stack.bags.reader import INPUTS
from drive_stack.configuration import Parameters
from drive_stack.core.declaration import parameter
from drive_stack.core.errors import InputError
from drive_stack.nodes import topics
from drive_stack.nodes.inputs import SENSORS
from drive_stack.nodes.stand_in import StandInNode, StandInParameters
from drive_stack.offline.drives import open_bag

TICK = 0.01  # s of wall time
LONGEST_STEP = 0.05  # s of wall time; a longer stall holds the bag's clock back instead of releasing a burst
LINGER = 0.5  # s of wall time after the last message, for the stack to finish with it
PLAYED = (*SENSORS, topics.TRACKS, topics.SIGNALS, topics.INITIAL_POSE, topics.TF_STATIC)


@dataclass(frozen=True)
class PlayerParameters(StandInParameters, Parameters):
    bag: str = parameter("", "The recording: a ROS 2 bag's folder, or a .mcap, .db3 or .bag file")


class BagPlayerNode(StandInNode):
    def __init__(self) -> None:
        super().__init__("bag_player")
        self._settings = self.declare(PlayerParameters())
        if not self._settings.bag:
            raise InputError("the parameter bag is not set")
        self._files = ExitStack()
        bag = self._files.enter_context(open_bag(Path(self._settings.bag), self._settings, (*INPUTS,)))
        found, known = bag.sensor_topics(), {topic.name.lstrip("/"): topic for topic in PLAYED}
        self._outputs = {name: self.publisher(known[name]) for name in found}
        self._records = bag.raw()
        self._next = next(self._records, None)
        if self._next is None:
            raise InputError(f"{self._settings.bag} holds no message that the stack reads")
        self.get_logger().info("playing " + ", ".join(f"{topic} as {name}" for name, topic in found.items()))
        if bag.warning:
            self.get_logger().warning(bag.warning)
        self._first = self._time = self._next[0]
        self._ticked, self._count = time.monotonic(), 0
        self.wait_for(self._settings.wait_for)
        self.wall_timer(TICK, self._play)

    def close(self) -> None:
        self._files.close()

    def _play(self) -> None:
        wall = time.monotonic()
        if self._next is None:
            if wall - self._ticked > LINGER:
                self.get_logger().info(f"played {self._count} messages, {self._time - self._first:.1f} s")
                self.exit_status = 0
            return
        elapsed, self._ticked = min(wall - self._ticked, LONGEST_STEP), wall
        if not self.may_start():
            return
        self._time += elapsed * self._settings.rate
        self.publish_clock(self._time)
        while self._next and self._next[0] <= self._time:
            _, name, serialised = self._next
            self._outputs[name].publish(bytes(serialised))
            self._next, self._count = next(self._records, None), self._count + 1
