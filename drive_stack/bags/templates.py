"""Many messages that differ only in their stamp and their doubles, serialised a column at a time.

rosbags serialises one message, made of numbers that stand out. Where those turn up in its bytes, the columns go.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from drive_stack.bags.definitions import serialize
from drive_stack.core.arrays import Array

MARK_SECONDS, MARK_NANOSECONDS = 0x5A17C3E9, 375_000_000  # a stamp that a float holds exactly
MARK = 1.2345678912345678e101


class Template:
    """`make(stamp, *numbers)` gives a message that holds each number as it is, in one or more fields."""

    def __init__(self, make: Callable[..., Any], count: int) -> None:
        marks = [MARK * (place + 1) for place in range(count)]
        self.message = make(MARK_SECONDS + MARK_NANOSECONDS / 1e9, *marks)
        self._bytes = bytes(serialize(self.message))
        self._stamp = self._places(struct.pack("=iI", MARK_SECONDS, MARK_NANOSECONDS))
        self._numbers = [self._places(struct.pack("=d", mark)) for mark in marks]

    def filled(self, nanoseconds: Array, columns: list[Array]) -> Array:
        """A row of bytes for each stamp."""
        rows = np.tile(np.frombuffer(self._bytes, np.uint8), (len(nanoseconds), 1))
        stamps = np.column_stack(np.divmod(nanoseconds, 10**9)).astype(np.int32)
        values = (stamps, *(np.ascontiguousarray(column, float) for column in columns))
        for places, value in zip((self._stamp, *self._numbers), values, strict=True):
            for place in places:
                rows[:, place : place + 8] = value.view(np.uint8).reshape(-1, 8)
        return rows

    def _places(self, mark: bytes) -> list[int]:
        places = [place for place in range(0, len(self._bytes), 4) if self._bytes.startswith(mark, place)]
        if not places:
            raise ValueError(f"a {self.message.__msgtype__} does not hold one of its numbers as it was given")
        return places
