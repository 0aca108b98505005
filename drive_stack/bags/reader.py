"""The stack's inputs in a recording: which topics they are on, and their messages."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.serde import SerdeError

from drive_stack.bags.definitions import deserialize, typestore
from drive_stack.bags.parts import NEVER, Channel
from drive_stack.bags.storage import Storage, first_part
from drive_stack.core.declaration import is_set
from drive_stack.core.errors import InputError
from drive_stack.core.excerpt import Excerpt
from drive_stack.core.frames import FrameNames, FrameTree, StaticTransform
from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import Measurement
from drive_stack.core.traffic import Signals, Tracks
from drive_stack.core.wiring import Wiring
from drive_stack.messages import sensors
from drive_stack.messages.fields import nanoseconds
from drive_stack.messages.state import read_motion
from drive_stack.messages.traffic import read_signals, read_tracks

Value = Measurement | Tracks | Signals | StaticTransform
OWN_OUTPUTS = ("/localization/", "/smoother/")
MOUNTS = "tf_static"


class Input(NamedTuple):
    kind: str
    read: Callable[[Any], Any]
    parameter: str = ""  # picks among several topics
    by_type: bool = True  # whether the only topic of its type will do: a /tf or an /amcl_pose means something else
    layout: str = ""  # by which it is decoded, if not by its type's own


INPUTS = {
    "imu/data": Input("sensor_msgs/msg/Imu", sensors.read_imu, "imu.topic", layout="lean/msg/Imu"),
    "gnss/fix": Input("sensor_msgs/msg/NavSatFix", sensors.read_fix, "gnss.topic"),
    "wheel/odometry": Input("nav_msgs/msg/Odometry", sensors.read_wheel, "wheel.topic", layout="lean/msg/Twist"),
    "joint_states": Input("sensor_msgs/msg/JointState", sensors.read_steering, "steering.topic"),
    "perception/tracks": Input("vision_msgs/msg/Detection3DArray", read_tracks),
    "perception/signals": Input("vision_msgs/msg/Detection2DArray", read_signals, by_type=False),
    "initialpose": Input("geometry_msgs/msg/PoseWithCovarianceStamped", sensors.read_initial_pose, by_type=False),
    "tf_static": Input("tf2_msgs/msg/TFMessage", sensors.read_transforms, by_type=False),
}

SENSOR_INPUTS = tuple(name for name in INPUTS if not name.startswith("perception/"))
POSES = {  # the estimator's own, which are read only if asked for
    name: Input("nav_msgs/msg/Odometry", read_motion, by_type=False)
    for name in ("localization/odometry", "localization/local_odometry")
}
READABLE = INPUTS | POSES


class Bag:
    """A ROS 1 or ROS 2 recording, as a context manager.

    `topics` picks an input's topic by the input's name; "" leaves it to be found. `only` names the inputs to read,
    so that a job is not stopped by a doubt about one that it does not use. `wiring` repairs the measurements.
    """

    def __init__(
        self,
        path: Path,
        topics: Mapping[str, str] | None = None,
        only: tuple[str, ...] = (*INPUTS,),
        wiring: Wiring | None = None,
        excerpt: Excerpt | None = None,
    ) -> None:
        self.path = path
        self._picks, self._names, self._files = topics or {}, only, ExitStack()
        self._repair, self._excerpt = (wiring or Wiring()).repair(), excerpt or Excerpt()

    def __enter__(self) -> "Bag":
        skipped, duration = self._excerpt.start, self._excerpt.duration
        with ExitStack() as files:
            self.storage = Storage(self.path, files)
            if skipped > (length := self.storage.duration):
                raise InputError(f"{self.path}: it ends after {length:.1f} s, before the start at {skipped:g} s")
            self._files = files.pop_all()
        self.start = self.storage.first + nanoseconds(skipped) if skipped else 0  # ns, as a time of recording
        self.stop = self.storage.first + nanoseconds(skipped + duration) if is_set(duration) else NEVER
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    @property
    def warning(self) -> str:
        """What the recording has lost, if anything."""
        return "; ".join(self.storage.losses)

    def sensor_topics(self) -> dict[str, str]:
        """The topic of each input that the bag has."""
        return {name: topic for name in self._names if (topic := self.find(name))}

    def raw(self) -> Iterator[tuple[float, str, bytes]]:
        """The time of recording in seconds, the input's name and the message as ROS 2 CDR."""
        names = {Channel(topic, READABLE[name].kind): name for name, topic in self.sensor_topics().items()}
        mounts = self.earlier_mounts() if MOUNTS in self._names else []
        for time, channel, data in self.storage.messages(names, self.start, self.stop):
            while mounts:
                yield time, MOUNTS, mounts.pop(0)
            yield time, names[channel], self.as_cdr(data, names[channel]) if self.storage.is_ros1 else data

    def values(self) -> Iterator[Value]:
        """The inputs as core types, in the order of recording."""
        for _, name, data in self.raw():
            yield from self.read(name, data)

    def sensor_log(self, names: FrameNames | None = None) -> tuple[SensorLog, FrameTree]:
        """Every measurement of the vehicle's own sensors, and their mounts."""
        log, frames = SensorLog(), FrameTree(names)
        for time, name, data in self.raw():
            if name in SENSOR_INPUTS:
                keep(self.read(name, data), time, log, frames)
        return log, frames

    def read(self, name: str, data: bytes) -> list[Any]:
        """The core values in one message of `raw`: none, one or several."""
        wanted = READABLE[name]
        try:
            value = wanted.read(deserialize(data, wanted.layout or wanted.kind))
        except SerdeError as error:
            raise self._damage(name) from error
        if isinstance(value, list):
            return value
        value = value and self._repair(value)
        return [] if value is None else [value]

    def as_cdr(self, data: bytes, name: str) -> bytes:
        try:
            return bytes(typestore().ros1_to_cdr(data, READABLE[name].kind)) if self.storage.is_ros1 else data
        except SerdeError as error:
            raise self._damage(name) from error

    def earlier_mounts(self) -> list[bytes]:
        """Mounts are sent once, so those from before the excerpt, or in the first file of a split bag, still apply."""
        mounts = []
        if first := first_part(self.path):
            with Bag(first, only=(MOUNTS,)) as bag:
                mounts = [data for _, _, data in bag.raw()]
        if self.start and (topic := self.find(MOUNTS)):
            earlier = self.storage.messages([Channel(topic, INPUTS[MOUNTS].kind)], stop=self.start)
            mounts += [self.as_cdr(data, MOUNTS) for _, _, data in earlier]
        return mounts

    def _damage(self, name: str) -> InputError:
        topic, kind = self.find(name), READABLE[name].kind
        return InputError(f"{self.path}: a message on {topic} is damaged, or is not ROS 2 Jazzy's {kind}")

    def find(self, name: str) -> str:
        """The picked topic, else the default one, else that under a namespace, else the only one of its type."""
        wanted = READABLE[name]
        present = sorted(topic for (topic, kind), count in self.storage.counts.items() if count and kind == wanted.kind)
        if picked := self._picks.get(name):
            for topic in present:
                if topic.lstrip("/") == picked.lstrip("/"):
                    return topic
            others = ", ".join(present) or "none"
            raise InputError(f"{self.path}: no {wanted.kind} on {picked} ({wanted.parameter}); it has {others}")
        if name not in POSES:
            present = [topic for topic in present if not any(output in f"/{topic}" for output in OWN_OUTPUTS)]
        candidates = (
            [topic for topic in present if topic.lstrip("/") == name]
            or [topic for topic in present if topic.endswith(f"/{name}")]
            or (present if wanted.by_type else [])
        )
        if len(candidates) > 1:
            remedy = f"set {wanted.parameter} to one" if wanted.parameter else f"record the right one as /{name}"
            raise InputError(f"{self.path}: several topics for {name}: {', '.join(candidates)}; {remedy}")
        return candidates[0] if candidates else ""


def keep(values: list[Any], recorded: float, log: SensorLog, frames: FrameTree) -> None:
    """Put measurements into the log, and mounts into the tree."""
    for value in values:
        if isinstance(value, StaticTransform):
            frames.add(value)
        else:
            log.append(value, recorded)
