"""The messages of a file in the order in which they were written, as far as it is whole. No index is needed."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from drive_stack.core.errors import InputError

Record = tuple[int, str, str, bytes]  # the time of recording in nanoseconds, the topic, its type, the message
BLOCK = 2**20  # bytes
SQLITE_PAGE_SIZE = slice(16, 18)  # in a database's header, in units of 256 bytes if read as little-endian


class CutShort(Exception):
    """The file ends, or stops making sense, before its end."""


def scan_mcap(file: Path) -> Iterator[Record]:
    """Every message of every whole chunk."""
    from mcap import exceptions, records, stream_reader

    kinds: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with file.open("rb") as stream:
        whole_reads: Any = _WholeReads(stream)
        try:
            for record in stream_reader.StreamReader(whole_reads, validate_crcs=True).records:
                if isinstance(record, records.Message):
                    yield record.log_time, *channels[record.channel_id], record.data
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic, kinds.get(record.schema_id, "")
                elif isinstance(record, records.Schema):
                    kinds[record.id] = record.name
                elif isinstance(record, records.Header) and record.profile not in ("ros2", ""):
                    raise InputError(f"{file}: its messages are {record.profile}'s, and an MCAP bag must hold ROS 2's")
        except exceptions.InvalidMagic as error:
            raise InputError(f"{file} is not an MCAP file") from error
        except (InputError, OSError):
            raise
        except Exception as error:  # mcap, struct and each decompressor have their own
            raise CutShort from error


class _WholeReads:
    """A file that refuses to give a part of what is asked for. A power loss may leave zeros in place of its tail."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._left = stream, stream.seek(0, os.SEEK_END)
        while self._left:
            start = stream.seek(max(self._left - BLOCK, 0))
            self._left = start + len(stream.read(self._left - start).rstrip(b"\0"))
            if self._left > start:
                break
        stream.seek(0)

    def read(self, size: int) -> bytes:
        if size > self._left:
            raise EOFError
        self._left -= size
        return self._stream.read(size)


def whole_pages(database: Path, folder: Path) -> Path:
    """A copy with its journal, and without a last page that is cut: sqlite would fill that with zeros."""
    copy = Path(shutil.copyfile(database, folder / "copy.db3"))
    if (journal := database.with_name(database.name + "-wal")).exists():
        shutil.copyfile(journal, folder / "copy.db3-wal")
    with copy.open("r+b") as stream:
        page = 256 * int.from_bytes(stream.read(SQLITE_PAGE_SIZE.stop)[SQLITE_PAGE_SIZE], "little")
        size = stream.seek(0, os.SEEK_END)
        stream.truncate(size - size % page if page else size)
    return copy


def scan_sqlite(database: Path) -> Iterator[Record]:
    """Every row up to the first page that is missing or damaged."""
    try:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # or a file shorter than its header says is refused
            topics = {number: names for number, *names in connection.execute("SELECT id, name, type FROM topics")}
            for number, time, data in connection.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
                topic, kind = topics[number]
                yield time, topic, kind, data
    except (sqlite3.DatabaseError, KeyError) as error:
        raise CutShort from error
