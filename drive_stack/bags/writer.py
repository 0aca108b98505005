"""Writing a ROS 2 bag: indexed MCAP, zstd by chunk, with the messages' definitions and rosbag2's metadata inside.

The same messages give the same bytes. The bag appears under its name only once it is whole, and replaces nothing.
"""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any, Final

from rosbags import rosbag2
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime

from drive_stack.bags.definitions import serialize, typestore
from drive_stack.core.errors import InputError
from drive_stack.messages.fields import nanoseconds

METADATA_VERSION: Final = 8  # the newest whose QoS Humble can read
FOREVER = QosTime(9223372036, 854775807)
DEPTH = 100  # messages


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
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                "/" + topic.lstrip("/"),
                message.__msgtype__,
                typestore=typestore(),
                offered_qos_profiles=[_qos(latched)],
            )
        self._writer.write(self._connections[topic], max(nanoseconds(time), 0), serialize(message))


def _qos(latched: bool) -> Qos:
    durability = QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE
    reliable, automatic = QosReliability.RELIABLE, QosLiveliness.AUTOMATIC
    return Qos(QosHistory.KEEP_LAST, DEPTH, reliable, durability, FOREVER, FOREVER, automatic, FOREVER, False)
