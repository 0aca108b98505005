"""What the simulator and the bag player share: they stand in for the vehicle, and they own the clock."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from drive_stack.configuration import NODES
from drive_stack.core.declaration import parameter
from drive_stack.core.errors import InputError
from drive_stack.core.state import Health
from drive_stack.messages.fields import write_time
from drive_stack.messages.state import read_health
from drive_stack.nodes import topics
from drive_stack.nodes.base import StackNode, new

REPORTS_BEFORE_START = 2  # by a node's second report, its topics have been matched too
SENSORS = (topics.IMU, topics.FIX, topics.WHEEL)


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
        self._started = False
        self.statuses: dict[str, Health] = {}  # the newest of each node in this namespace
        self._clock_topic = self.publisher(topics.CLOCK)
        self.subscribe(topics.DIAGNOSTICS, self._on_diagnostics)

    def wait_for(self, nodes: str) -> None:
        self._awaited = nodes.split()

    def may_start(self) -> bool:
        """Whether the stack is warm. Refuses to feed a stack that a real vehicle, or anything else, already feeds."""
        if not self._started and not self._missing():
            for topic in SENSORS:
                for source in self.get_publishers_info_by_topic(self.resolve_topic_name(topic.name)):
                    if source.node_name != self.get_name():
                        raise InputError(
                            f"{source.node_name} already publishes {topic.name}: "
                            "use another ROS_DOMAIN_ID or namespace:=NAME, so that the two are not mixed"
                        )
            self._started = True
        return self._started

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
