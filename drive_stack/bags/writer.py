"""Writing a ROS 2 bag: indexed MCAP, zstd by chunk, with the messages' definitions and rosbag2's metadata inside.

The same messages give the same bytes. The bag appears under its name only once it is whole, and replaces nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any, Final

import numpy as np
from rosbags import rosbag2
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime

from drive_stack.bags.definitions import serialize, typestore
from drive_stack.bags.templates import Template
from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.messages.fields import nanoseconds

METADATA_VERSION: Final = 8  # the newest whose QoS Humble can read
FOREVER = QosTime(9223372036, 854775807)
BLOCK = 4096  # rows that are serialised at a time
LATCHED = Qos(  # other topics state none, and are played reliably
    history=QosHistory.KEEP_LAST,
    depth=100,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=FOREVER,
    lifespan=FOREVER,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=FOREVER,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """A context manager. A path that ends in .mcap gets that one file; any other, a folder with metadata.yaml."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connections: dict[str, Connection] = {}

    def __enter__(self) -> "BagWriter":
        if self.path.exists():
            raise InputError(f"{self.path} exists already, and a bag is never replaced: remove it, or name another")
        with ExitStack() as stack:
            scratch = stack.enter_context(TemporaryDirectory(prefix=".unfinished-", dir=self.path.parent))
            folder = Path(scratch, self.path.name.removesuffix(".mcap"))
            self._writer = rosbag2.Writer(folder, version=METADATA_VERSION, storage_plugin=rosbag2.StoragePlugin.MCAP)
            self._writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
            self._writer.open()
            self._scratch = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        with self._scratch:
            self._writer.__exit__(kind, error, None)
            if error is None:
                folder = self._writer.path
                (folder / self.path.name if self.path.suffix == ".mcap" else folder).rename(self.path)

    def write(self, topic: str, message: Any, time: float, latched: bool = False) -> None:
        """Add a message made by `definitions.new`, as recorded at a time in seconds.

        A topic whose first message is `latched` is played so that late subscribers get it too, as /tf_static must be.
        """
        self._writer.write(self._connection(topic, message, latched), max(nanoseconds(time), 0), serialize(message))

    def write_columns(self, stamps: Array, topics: Mapping[str, tuple[Callable[..., Any], Sequence[Array]]]) -> None:
        """For each stamp, add a message to each topic: `make(stamp, *numbers)` with that row of the topic's columns.

        Several times faster than `write`. `make` must only copy its numbers into the message: see `Template`.
        """
        templates = [Template(make, len(columns)) for make, columns in topics.values()]
        connections = [self._connection(topic, each.message) for topic, each in zip(topics, templates, strict=True)]
        for first in range(0, len(stamps), BLOCK):
            rows = slice(first, first + BLOCK)
            whole = np.floor(stamps[rows])
            times = whole.astype(np.int64) * 10**9 + np.rint((stamps[rows] - whole) * 1e9).astype(np.int64)
            tables = [
                template.filled(times, [column[rows] for column in columns])
                for template, (_, columns) in zip(templates, topics.values(), strict=True)
            ]
            for time, *messages in zip(times.clip(0).tolist(), *tables, strict=True):
                for connection, message in zip(connections, messages, strict=True):
                    self._writer.write(connection, time, message)

    def _connection(self, topic: str, message: Any, latched: bool = False) -> Connection:
        if topic not in self._connections:
            name, kind, qos = "/" + topic.lstrip("/"), message.__msgtype__, [LATCHED] * latched
            connection = self._writer.add_connection(name, kind, typestore=typestore(), offered_qos_profiles=qos)
            self._connections[topic] = connection
        return self._connections[topic]
