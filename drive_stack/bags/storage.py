"""Every message of a recording, whatever its format. Nothing here knows what the messages mean.

The files of a ROS 2 bag are opened one by one, and its metadata only says which they are. Read as a folder, rosbags
drops the topics whose metadata differs from the files' own, and refuses a bag that recorded services.
"""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2

from drive_stack.core.documents import read_yaml
from drive_stack.core.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STORAGE_NAME = re.compile(r".*\.(bag|mcap|db3)(\.zstd)?")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # CDR begins with a zero


class Channel(NamedTuple):
    topic: str
    kind: str  # such as sensor_msgs/msg/Imu


class Storage:
    """An open recording. Its files stay open until `files` is closed."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self._readers: list[tuple[Path, Any]] = []
        for file in _files_of(path):
            with _blaming(file):
                self._readers.append((file, files.enter_context(_reader(file, files))))
        self.is_ros1 = isinstance(self._readers[0][1], rosbag1.Reader)
        self.counts: Counter[Channel] = Counter()
        for _, reader in self._readers:
            for connection in reader.connections:
                self.counts[Channel(connection.topic, connection.msgtype)] += connection.msgcount

    def messages(self, channels: Collection[Channel]) -> Iterator[tuple[float, Channel, bytes]]:
        """The time of recording in seconds, the channel and the serialised message, in the order of recording."""
        for file, reader in self._readers:
            wanted = [each for each in reader.connections if (each.topic, each.msgtype) in channels and each.msgcount]
            channel_of = {each.id: Channel(each.topic, each.msgtype) for each in wanted}
            missing = sum(each.msgcount for each in wanted)
            with _blaming(file):
                for connection, nanoseconds, data in reader.messages(wanted) if wanted else ():
                    missing -= 1
                    is_compressed = not self.is_ros1 and data[:4] == ZSTD_MAGIC
                    yield nanoseconds / 1e9, channel_of[connection.id], zstd.decompress(data) if is_compressed else data
            if missing > 0:
                raise InputError(f"{file}: {missing} messages are not in its index. Rewrite it with `mcap recover`")


def _files_of(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    metadata = path / "metadata.yaml"
    if path.is_file():
        files = [path]
    elif metadata.exists():
        try:
            names = read_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
            files = [path / Path(name).name for name in names]
        except (KeyError, TypeError) as error:
            raise InputError(f"{metadata} lists no files: remove it, and the folder's own are read") from error
    else:
        files = sorted((file for file in path.iterdir() if STORAGE_NAME.fullmatch(file.name)), key=_split_order)
        if len({_split_order(file)[0] for file in files}) > 1:
            raise InputError(f"{path}: it holds more than one recording: name the files one by one")
    if not files or not all(STORAGE_NAME.fullmatch(file.name) for file in files):
        raise InputError(f"{path}: this is not a bag; give a ROS 2 bag's folder, or a .mcap, .db3 or .bag file")
    if absent := [file.name for file in files if not file.exists()]:
        raise InputError(f"{path}: it lacks {', '.join(absent)}, which its metadata.yaml lists")
    return files


def _split_order(file: Path) -> tuple[str, int]:
    """The recording's name and the part's number: run_2.mcap comes before run_10.mcap."""
    part = re.fullmatch(r"(.*)_(\d+)(\.\w+)(\.zstd)?", file.name)
    return (part[1] + part[3], int(part[2])) if part else (file.name, 0)


def _reader(file: Path, files: ExitStack) -> Any:
    if file.suffix == ".zstd":
        packed, file = file, Path(files.enter_context(TemporaryDirectory()), file.stem)
        with zstd.open(packed) as source, file.open("wb") as target:
            shutil.copyfileobj(source, target)
    journal = file.with_name(file.name + "-wal")
    if journal.exists() and journal.stat().st_size:
        remedy = "merge them with `sqlite3 FILE 'PRAGMA wal_checkpoint'`"
        raise InputError(f"{file} was not closed, and messages remain in {journal.name}: {remedy}")
    return rosbag1.Reader(file) if file.suffix == ".bag" else rosbag2.Reader(file)


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    """A damaged file fails in the reader, in sqlite, in a decompressor or in struct, each with its own error."""
    try:
        yield
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{file} is cut short or damaged: {error}") from error
