"""Prepared traffic: the true tracks and the road of one world, in a compact file that needs only numpy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zipfile import BadZipFile

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.prediction.segments import Segments

FRAME = 0.2  # s between poses
RESOLUTION = np.array([[0.01], [0.01], [0.005]])  # m, m, rad


class Recording(NamedTuple):
    """A tracks, whose R poses follow each other track by track."""

    first: Array  # (A,) the frame of each track's first pose
    poses: Array  # (A,) how many it has
    classes: Array  # (A,) AgentClass
    size: Array  # (A, 2) length and width
    position: Array  # (R,) box centres, x + iy
    yaw: Array  # (R,) unwrapped along each track
    road: Segments


def write_recording(file: BinaryIO, recording: Recording) -> None:
    """Poses are stored as second differences of whole quanta, which deflate to about a byte a pose."""
    first, count, classes, size, position, yaw, road = recording
    quanta = np.round(np.stack([position.real, position.imag, yaw]) / RESOLUTION).astype(np.int32)
    changes = np.diff(quanta, n=2, prepend=np.zeros((3, 2), np.int32))
    lines = np.stack([road.start, road.end, road.tangent]).astype(np.complex64)
    np.savez_compressed(
        file, first=first, count=count, classes=classes, size=size, changes=changes, lines=lines, element=road.element
    )


def read_recording(path: Path) -> Recording:
    with arrays_in(path) as file:
        x, y, yaw = file["changes"].cumsum(axis=1).cumsum(axis=1) * RESOLUTION
        start, end, tangent = file["lines"].astype(complex)
        road = Segments(start, end, tangent, file["element"])
        return Recording(file["first"], file["count"], file["classes"], file["size"], x + 1j * y, yaw, road)


@contextmanager
def arrays_in(path: Path) -> Iterator[Mapping[str, Array]]:
    """A file of prepared traffic, of which each array is read when it is asked for."""
    try:
        with np.load(path) as file:
            yield file
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} is not traffic written by `drive-stack generate` or `train`: {error}") from error
