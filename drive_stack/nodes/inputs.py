"""Subscriptions that several nodes make."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from drive_stack.configuration import Parameters
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensors import SteeringSample
from drive_stack.core.state import EgoState, Estimate, Motion
from drive_stack.messages.sensors import read_fix, read_imu, read_steering, read_transforms, read_wheel
from drive_stack.messages.state import read_motion
from drive_stack.nodes import topics
from drive_stack.nodes.base import StackNode
from drive_stack.nodes.topics import Topic

PAIRING_DEPTH = 64  # messages of one odometry topic that are kept while the other catches up
PLACEMENT_LIFE = 1.0  # s for which the map's place in odom stands without a new pair
SENSORS = (topics.IMU, topics.FIX, topics.WHEEL, topics.JOINTS)
READERS = dict(zip((topic.name for topic in SENSORS), (read_imu, read_fix, read_wheel, read_steering), strict=True))


class WiredNode(Protocol):
    @property
    def parameters(self) -> Parameters: ...

    def subscribe(self, topic: Topic, callback: Callable[[Any], object]) -> None: ...


def subscribe_mounts(node: StackNode, frames: FrameTree) -> None:
    def receive(message: Any) -> None:
        for edge in read_transforms(message):
            frames.add(edge)

    node.subscribe(topics.TF_STATIC, receive)


def subscribe_sensors(node: WiredNode, callback: Callable[[Any], object], *sensors: Topic) -> None:
    """Hand on the measurements of these sensors, or of all, as the `wiring` parameters repair them."""
    repair = node.parameters.wiring.repair()

    def receive(read: Callable[[Any], Any], message: Any) -> None:
        if (sample := read(message)) and (repaired := repair(sample)):
            callback(repaired)

    for topic in sensors or SENSORS:
        node.subscribe(topic, partial(receive, READERS[topic.name]))


def subscribe_steering(node: WiredNode, callback: Callable[[SteeringSample], object]) -> None:
    subscribe_sensors(node, callback, topics.JOINTS)


class OdometryPairs:
    """Joins the estimator's two odometries of one stamp into the Estimate that they came from."""

    def __init__(
        self,
        node: StackNode,
        on_pair: Callable[[Estimate], object],
        on_local: Callable[[Motion], object] = lambda motion: None,
    ) -> None:
        self._on_pair = on_pair
        self._local: dict[float, Motion] = {}
        self._world: dict[float, Motion] = {}
        node.subscribe(topics.ODOMETRY, lambda message: self._keep(self._world, message))
        node.subscribe(topics.LOCAL_ODOMETRY, lambda message: on_local(self._keep(self._local, message)))

    def _keep(self, waiting: dict[float, Motion], message: Any) -> Motion:
        motion = read_motion(message)
        waiting[motion.stamp] = motion
        if motion.stamp in self._local and motion.stamp in self._world:
            self._on_pair(Estimate(self._local.pop(motion.stamp), self._world.pop(motion.stamp)))
        elif len(waiting) > PAIRING_DEPTH:
            del waiting[next(iter(waiting))]
        return motion


def subscribe_state(node: StackNode, callback: Callable[[EgoState], object]) -> None:
    """Hand on each local odometry at once, with the map's place from the newest pair."""
    newest: EgoState | None = None

    def on_pair(estimate: Estimate) -> None:
        nonlocal newest
        newest = EgoState.of(*estimate)

    def on_local(motion: Motion) -> None:
        placed = newest is not None and abs(motion.stamp - newest.local.stamp) <= PLACEMENT_LIFE
        callback(EgoState(motion, newest.odom_from_map if newest and placed else None))

    OdometryPairs(node, on_pair, on_local)
