"""The stack's inputs in a recording: which topics they are on, and their messages."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.serde import SerdeError

from drive_stack.bags.definitions import deserialize, typestore
from drive_stack.bags.storage import Channel, Storage
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameNames, FrameTree, StaticTransform
from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import Measurement
from drive_stack.core.traffic import Tracks
from drive_stack.messages import sensors
from drive_stack.messages.traffic import read_tracks

Value = Measurement | Tracks | StaticTransform
OWN_OUTPUTS = "/localization/"


class Input(NamedTuple):
    kind: str
    read: Callable[[Any], Any]
    parameter: str = ""  # picks among several topics
    by_type: bool = True  # whether the only topic of its type will do: a /tf or an /amcl_pose means something else


INPUTS = {
    "imu/data": Input("sensor_msgs/msg/Imu", sensors.read_imu, "imu.topic"),
    "gnss/fix": Input("sensor_msgs/msg/NavSatFix", sensors.read_fix, "gnss.topic"),
    "wheel/odometry": Input("nav_msgs/msg/Odometry", sensors.read_wheel, "wheel.topic"),
    "joint_states": Input("sensor_msgs/msg/JointState", sensors.read_steering, "steering.topic"),
    "perception/tracks": Input("vision_msgs/msg/Detection3DArray", read_tracks),
    "initialpose": Input("geometry_msgs/msg/PoseWithCovarianceStamped", sensors.read_initial_pose, by_type=False),
    "tf_static": Input("tf2_msgs/msg/TFMessage", sensors.read_transforms, by_type=False),
}

SENSOR_INPUTS = tuple(name for name in INPUTS if name != "perception/tracks")


class Bag:
    """A ROS 1 or ROS 2 recording, as a context manager.

    `topics` picks an input's topic by the input's name; "" leaves it to be found. `only` names the inputs to read,
    so that a job is not stopped by a doubt about one that it does not use.
    """

    def __init__(self, path: Path, topics: Mapping[str, str] | None = None, only: tuple[str, ...] = (*INPUTS,)) -> None:
        self.path = path
        self._picks, self._names, self._files = topics or {}, only, ExitStack()

    def __enter__(self) -> "Bag":
        with ExitStack() as files:
            self._storage = Storage(self.path, files)
            self._files = files.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def sensor_topics(self) -> dict[str, str]:
        """The topic of each input that the bag has."""
        return {name: topic for name in self._names if (topic := self._find(name))}

    def raw(self) -> Iterator[tuple[float, str, bytes]]:
        """The time of recording in seconds, the input's name and the message as ROS 2 CDR."""
        names = {Channel(topic, INPUTS[name].kind): name for name, topic in self.sensor_topics().items()}
        convert = typestore().ros1_to_cdr if self._storage.is_ros1 else None
        for time, channel, data in self._storage.messages(names):
            yield time, names[channel], bytes(self._decoded(convert, data, names[channel])) if convert else data

    def values(self) -> Iterator[Value]:
        """The inputs as core types, in the order of recording."""
        for _, name, data in self.raw():
            value = INPUTS[name].read(self._decoded(deserialize, data, name))
            if isinstance(value, list):
                yield from value
            elif value is not None:
                yield value

    def sensor_log(self, names: FrameNames | None = None) -> tuple[SensorLog, FrameTree]:
        """Every measurement of the vehicle's own sensors, and their mounts."""
        log, frames = SensorLog(), FrameTree(names)
        for value in self.values():
            if isinstance(value, StaticTransform):
                frames.add(value)
            elif not isinstance(value, Tracks):
                log.append(value)
        return log, frames

    def _decoded(self, decode: Callable[[bytes, str], Any], data: bytes, name: str) -> Any:
        try:
            return decode(data, INPUTS[name].kind)
        except SerdeError as error:
            topic, kind = self._find(name), INPUTS[name].kind
            raise InputError(f"{self.path}: a message on {topic} is damaged, or is not ROS 2 Jazzy's {kind}") from error

    def _find(self, name: str) -> str:
        """The picked topic, else the default one, else that under a namespace, else the only one of its type."""
        wanted = INPUTS[name]
        present = sorted(
            topic for (topic, kind), count in self._storage.counts.items() if count and kind == wanted.kind
        )
        if picked := self._picks.get(name):
            for topic in present:
                if topic.lstrip("/") == picked.lstrip("/"):
                    return topic
            others = ", ".join(present) or "none"
            raise InputError(f"{self.path}: no {wanted.kind} on {picked} ({wanted.parameter}); it has {others}")
        present = [topic for topic in present if OWN_OUTPUTS not in f"/{topic}"]
        candidates = (
            [topic for topic in present if topic.lstrip("/") == name]
            or [topic for topic in present if topic.endswith(f"/{name}")]
            or (present if wanted.by_type else [])
        )
        if len(candidates) > 1:
            remedy = f"set {wanted.parameter} to one" if wanted.parameter else f"record the right one as /{name}"
            raise InputError(f"{self.path}: several topics for {name}: {', '.join(candidates)}; {remedy}")
        return candidates[0] if candidates else ""


def read_sensor_log(
    path: Path, topics: Mapping[str, str] | None = None, names: FrameNames | None = None
) -> tuple[SensorLog, FrameTree]:
    """A recording's measurements and mounts. `topics` is as for `Bag`."""
    with Bag(path, topics, SENSOR_INPUTS) as bag:
        return bag.sensor_log(names)
