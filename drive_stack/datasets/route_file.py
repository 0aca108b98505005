"""A recorded drive as a route: the states.csv that `smooth` or `localize` wrote. Read without pandas, for the nodes."""

import csv
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane

COLUMNS = ("latitude", "longitude", "yaw", "speed")
MOVING = 0.2  # m/s; the places of a standing car only jitter
LARGEST_GAP = 30.0  # m between rows; the road is not known across more


class RecordedRoute(NamedTuple):
    """base_link on the way. Every array is (N,)."""

    latitude: Array
    longitude: Array
    yaw: Array  # from east
    speed: Array

    @property
    def plane(self) -> MapPlane:
        """The one about the start."""
        return MapPlane.about(self.latitude[0], self.longitude[0])

    def points(self, plane: MapPlane, centre_offset: float) -> Array:
        """Where the body's centre went (N, 2), in a map frame."""
        x, y = plane.to_map(self.latitude, self.longitude)
        yaw = self.yaw + plane.east_yaw(self.latitude[0], self.longitude[0])
        return np.column_stack([x + centre_offset * np.cos(yaw), y + centre_offset * np.sin(yaw)])


def read_route(path: Path) -> RecordedRoute:
    """The longest part of the drive without reversing, since the planner drives forwards only."""
    table = _read_columns(path)
    table = table[np.isfinite(table).all(axis=1) & (np.abs(table[:, -1]) > MOVING)]
    parts = (part[part[:, -1] > 0] for part in np.split(table, np.flatnonzero(table[:, -1] < 0)))
    route = RecordedRoute(*max(parts, key=lambda part: part[:, -1].sum()).T)
    if len(route.speed) < 2:
        raise InputError(f"{path} has no forward motion with a latitude and longitude: a route needs a drive with GNSS")
    if np.abs(route.latitude).max() > 90 or np.abs(route.longitude).max() > 180:
        raise InputError(f"{path}: latitude and longitude must be in degrees")
    gap = np.hypot(*np.diff(route.points(route.plane, 0.0), axis=0).T).max()
    if not gap < LARGEST_GAP:
        raise InputError(f"{path} has a gap of {gap:.0f} m between two rows: keep one unbroken part of the drive")
    return route


def _read_columns(path: Path) -> Array:
    """(N, 4), with NaN for an empty cell."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = list(csv.reader(file)) or [[]]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8 ({error})") from error
    header = [name.strip().lower() for name in header]
    if wrong := [name for name in COLUMNS if header.count(name) != 1]:
        remedy = "on line 1 and with commas between, as in the states.csv that `smooth` writes"
        raise InputError(f"{path} needs one column each of {', '.join(wrong)}, {remedy}")
    places, table = [header.index(name) for name in COLUMNS], []
    for line, row in enumerate(rows, 2):
        if not "".join(row).strip():
            continue
        if len(row) != len(header):
            raise InputError(f"{path}, line {line}: {len(row)} cells, but the header has {len(header)}")
        try:
            table.append([float(row[place].strip() or math.nan) for place in places])
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    return np.array(table).reshape(-1, len(COLUMNS))
