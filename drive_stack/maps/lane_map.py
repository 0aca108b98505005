"""The one lane map type, which every map reader returns. Coordinates are metres in the map frame."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from drive_stack.core.arrays import Array

if TYPE_CHECKING:
    from drive_stack.core.geodesy import MapPlane


class Sign(IntEnum):
    """From the least to the most binding."""

    NONE = 0
    YIELD = 1
    STOP = 2
    ALL_WAY_STOP = 3


class StopLine(NamedTuple):
    """Where a lane's traffic waits, and for what. A light that works overrules the sign."""

    ends: Array  # (2, 2)
    light: str = ""  # its name, by which perception reports it
    sign: Sign = Sign.NONE


@dataclass(frozen=True, eq=False)
class Lane:
    """A stretch of one lane in one direction. Its three lines have the same number of points, paired across."""

    id: int
    centre: Array  # (N, 2)
    left: Array  # (N, 2)
    right: Array  # (N, 2)
    successors: tuple[int, ...] = ()
    left_neighbour: int | None = None  # a lane of the same direction that a car may change to
    right_neighbour: int | None = None
    oncoming: int | None = None  # an adjoining lane of the other direction that a car may use to pass
    speed_limit: float | None = None  # m/s
    stop_line: StopLine | None = None  # across the lane, or shortly before it
    yields_to: tuple[int, ...] = ()  # lanes whose traffic goes first, where they or their successors meet this one's

    @property
    def outline(self) -> Array:
        return np.concatenate([self.left, self.right[::-1]])


@dataclass(frozen=True, eq=False)
class LaneMap:
    lanes: dict[int, Lane]  # those that cars drive on
    crosswalks: list[Array] = field(default_factory=list)  # outlines (N, 2)
    plane: MapPlane | None = None  # None if the file does not say where on Earth it lies
    paved: list[Array] = field(default_factory=list)  # outlines (N, 2) of road that is no lane, as in junctions

    @property
    def lights(self) -> set[str]:
        return {lane.stop_line.light for lane in self.lanes.values() if lane.stop_line and lane.stop_line.light}
