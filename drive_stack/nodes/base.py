"""What every node has: strict read-only parameters, topics, diagnostics, and a spin that ends cleanly."""

import gc
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rosidl_runtime_py.utilities import get_message

from drive_stack.configuration import Parameters
from drive_stack.core.declaration import leaves
from drive_stack.core.parameter_files import Section, updated
from drive_stack.core.state import REWIND, Health
from drive_stack.messages.fields import stamped
from drive_stack.messages.state import health_message
from drive_stack.nodes import topics
from drive_stack.nodes.environment import orphaned
from drive_stack.nodes.topics import Topic

try:  # The ordinary executor rebuilds its wait set in Python for each message, at more cost than the components.
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:  # Humble
    from rclpy.executors import SingleThreadedExecutor as Executor

DIAGNOSTICS_PERIOD = 0.5  # s
SILENCE = 1.0  # s without a message after which a topic is named as missing
ROS_OWN = ("start_type_description_service", "qos_overrides")
message_class = cache(get_message)


def new(kind: str) -> Any:
    """A blank rclpy message: what the writers of `messages/` build on."""
    return message_class(kind)()


class StackNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.exit_status: int | None = None  # set it to end the node
        self._diagnostics = self.publisher(topics.DIAGNOSTICS)
        self._said: tuple[bool, str] | None = None
        self._latest_time = 0.0

    def declare(self, section: Section) -> Section:
        """Check the node's ROS parameters against their declarations, and publish them read-only."""
        given = {name: entry.value for name, entry in self.get_parameters_by_prefix("").items()}
        given = {name: value for name, value in given.items() if not name.startswith(ROS_OWN)}
        section = updated(section, given, self.get_name())
        for name, declared, value in leaves(section):
            if name == "use_sim_time":
                continue
            if name in given:
                self.undeclare_parameter(name)
            description, unit = declared.metadata["description"], declared.metadata["unit"]
            descriptor = ParameterDescriptor(description=description + (unit and f" ({unit})"), read_only=True)
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        return section

    def now(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def publisher(self, topic: Topic) -> Any:
        return self.create_publisher(message_class(topic.kind), topic.name, topic.writer)

    def subscribe(self, topic: Topic, callback: Callable[[Any], object]) -> None:
        self.create_subscription(message_class(topic.kind), topic.name, callback, topic.reader)

    def wall_timer(self, period: float, callback: Callable[[], None]) -> None:
        """A timer that also runs while simulated time stands still."""
        self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def health(self) -> Health:
        """What the node is doing or waiting for."""
        raise NotImplementedError

    def reset(self) -> None:
        """Forget everything that was stamped: the clock has gone back."""

    def close(self) -> None:
        """Last words, while ROS is still up."""

    def report(self) -> None:
        """Publish the node's health on /diagnostics, and log it when it changes."""
        health = self.health()
        message = stamped(new, topics.DIAGNOSTICS.kind, health.stamp, "")
        message.status = [health_message(new, health, self.get_fully_qualified_name())]
        self._diagnostics.publish(message)
        # Without its figures, so that a reason which counts seconds is logged once.
        gist = health.fit, "".join(letter for letter in health.reason if not letter.isdigit())
        if gist != self._said:
            self._said = gist
            self.get_logger().info(health.reason or "running")

    def run(self, stop: threading.Event) -> int:
        """Spin until the node is done or `stop` is set. Diagnostics start here, so they also mean "warm"."""
        self.wall_timer(DIAGNOSTICS_PERIOD, self.report)
        executor = Executor()
        executor.add_node(self)
        gc.freeze()  # a full collection over torch's or numba's objects would outlast a planning cycle
        try:
            while self.exit_status is None and not stop.is_set() and not orphaned():
                executor.spin_once()  # the diagnostics timer wakes it at the latest
                before, self._latest_time = self._latest_time, self.now()
                if self._latest_time < before - REWIND:
                    self.get_logger().warning("the clock went back: starting afresh")
                    self.reset()
        finally:
            self.close()
            executor.shutdown()
            self.destroy_node()
            rclpy.shutdown()
        return self.exit_status or 0


class ComponentNode(StackNode):
    """One of the four nodes of the stack, which share one set of parameters."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.parameters = self.declare(Parameters())

    def cycle_health(self, last_cycle: Health | None, trigger: Topic) -> Health:
        """For a node that works once for each message of a topic: how that last went, unless the topic is silent."""
        now = self.now()
        if last_cycle is None or now - last_cycle.stamp > SILENCE:
            return Health(now, False, f"waiting for {trigger.name}")
        return last_cycle
