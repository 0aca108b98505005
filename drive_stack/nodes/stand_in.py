"""What the simulator and the bag player share: they stand in for the vehicle, and they own the clock."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from drive_stack.configuration import NODES
from drive_stack.core.declaration import parameter
from drive_stack.core.state import Health
from drive_stack.messages.fields import write_time
from drive_stack.messages.state import read_health
from drive_stack.nodes import topics
from drive_stack.nodes.base import StackNode, new
from drive_stack.nodes.occupancy import SENSORS, refuse_other_publishers

REPORTS_BEFORE_START = 2  # by a node's second report, its topics have been matched too
WATCH_PERIOD = 0.2  # s between looks for a real vehicle


@dataclass(frozen=True)
class StandInParameters:
    wait_for: str = parameter(" ".join(NODES), "The nodes that must be warm before time starts, separated by spaces")
    rate: float = parameter(1.0, "How fast time runs against the wall clock", gt=0, le=100)
    use_sim_time: bool = parameter(False, "Of no effect: this node publishes /clock")


class StandInNode(StackNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._awaited: list[str] = []
        self._reports: Counter[str] = Counter()
        self.statuses: dict[str, Health] = {}  # the newest of each node in this namespace
        self._clock_topic = self.publisher(topics.CLOCK)
        self.subscribe(topics.DIAGNOSTICS, self._on_diagnostics)
        self.wall_timer(WATCH_PERIOD, lambda: refuse_other_publishers(self, SENSORS))

    def wait_for(self, nodes: str) -> None:
        self._awaited = nodes.split()

    def may_start(self) -> bool:
        """Whether the stack is warm."""
        return not self._missing()

    def publish_clock(self, now: float) -> None:
        message = new(topics.CLOCK.kind)
        write_time(message.clock, now)
        self._clock_topic.publish(message)

    def health(self) -> Health:
        missing = self._missing()
        waiting = f"waiting for the {', '.join(missing)} (a first start compiles for up to a minute)"
        return Health(self.now(), not missing, waiting if missing else "running")

    def _missing(self) -> list[str]:
        return [node for node in self._awaited if self._reports[node] < REPORTS_BEFORE_START]

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            namespace, _, node = status.name.rpartition("/")
            if namespace == self.get_namespace().rstrip("/"):
                self._reports[node] += 1
                self.statuses[node] = read_health(status)
