"""One file of a recording, read by its index; or from its beginning, where it has lost that or never had one."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol

from rosbags import rosbag1, rosbag2

from drive_stack.bags.salvage import CutShort, Record, scan_mcap, scan_sqlite, whole_pages
from drive_stack.core.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NEVER = 2**63 - 1  # ns


class Channel(NamedTuple):
    topic: str
    kind: str  # such as sensor_msgs/msg/Imu


class Part(Protocol):
    counts: Counter[Channel]
    first: int  # ns, when the first message was recorded; NEVER if there is none
    last: int
    is_cut: bool

    def messages(self, channels: Collection[Channel], start: int, stop: int) -> Iterator[tuple[int, Channel, bytes]]:
        """Those recorded from `start` until before `stop`, each with that time in nanoseconds."""


class IndexedPart:
    is_cut = False

    def __init__(self, reader: Any) -> None:
        self._reader, self.counts = reader, Counter[Channel]()
        for connection in reader.connections:
            self.counts[Channel(connection.topic, connection.msgtype)] += connection.msgcount
        self.first, self.last = reader.start_time, reader.end_time - 1

    def messages(self, channels: Collection[Channel], start: int, stop: int) -> Iterator[tuple[int, Channel, bytes]]:
        wanted = [each for each in self._reader.connections if (each.topic, each.msgtype) in channels and each.msgcount]
        channel_of = {each.id: Channel(each.topic, each.msgtype) for each in wanted}
        if wanted and start <= self.last and self.first < stop:
            for connection, time, data in self._reader.messages(wanted, start or None, stop if stop < NEVER else None):
                yield time, channel_of[connection.id], data


class ScannedPart:
    def __init__(self, scan: Callable[[], Iterator[Record]]) -> None:
        self._scan, self.counts = scan, Counter[Channel]()
        self.first, self.last, self.is_cut = NEVER, 0, False
        try:
            for time, topic, kind, _ in scan():
                self.counts[Channel(topic, kind)] += 1
                self.first, self.last = min(self.first, time), max(self.last, time)
        except CutShort:
            self.is_cut = True

    def messages(self, channels: Collection[Channel], start: int, stop: int) -> Iterator[tuple[int, Channel, bytes]]:
        with suppress(CutShort):
            for time, topic, kind, data in self._scan():
                if start <= time < stop and (topic, kind) in channels:
                    yield time, Channel(topic, kind), data


def open_part(file: Path, files: ExitStack) -> Part:
    """The file stays open until `files` is closed, and is never changed: what needs repair is repaired in a copy."""
    if file.suffix == ".zstd":
        file = _unpacked(file, files)
    if file.suffix == ".bag":
        try:
            return IndexedPart(files.enter_context(rosbag1.Reader(file)))
        except rosbag1.ReaderError as error:
            raise InputError(f"{file} is cut short or damaged ({error}): run `rosbag reindex` on a copy") from error
    journal = file.with_name(file.name + "-wal")
    if not (journal.exists() and journal.stat().st_size):
        with suppress(Exception):  # by where a file is cut, rosbags fails in many ways; the scan says which it is
            reader = files.enter_context(rosbag2.Reader(file))
            if file.suffix == ".db3" or _is_indexed(reader):
                return IndexedPart(reader)
    if file.suffix == ".mcap":
        return ScannedPart(lambda: scan_mcap(file))
    copy = whole_pages(file, Path(files.enter_context(TemporaryDirectory())))
    return ScannedPart(lambda: scan_sqlite(copy))


def _is_indexed(reader: Any) -> bool:
    """Whether an MCAP file's index has all its messages. rosbags would pass over the others without a word."""
    return bool(sum(sum(chunk.channel_count.values()) for chunk in reader.storage.chunks) >= reader.message_count)


def _unpacked(packed: Path, files: ExitStack) -> Path:
    """If the packed file is cut short, so is the result."""
    file = Path(files.enter_context(TemporaryDirectory()), packed.stem)
    with zstd.open(packed) as source, file.open("wb") as target, suppress(EOFError):
        shutil.copyfileobj(source, target)
    return file
