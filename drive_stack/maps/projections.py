"""The planes that Lanelet2 maps are drawn in, and Autoware's map_projector_info.yaml, which names one."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from drive_stack.core.arrays import Array
from drive_stack.core.documents import read_document
from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane

UTM_SCALE = 0.9996
MGRS_SQUARE = 100e3  # m
MGRS_BANDS = "CDEFGHJKLMNPQRSTUVWX"  # of 8 degrees each, from 80 S
MGRS_COLUMNS = ("ABCDEFGH", "JKLMNPQR", "STUVWXYZ")  # the sets that zones take in turn
MGRS_ROWS = "ABCDEFGHJKLMNPQRSTUV"
MGRS_EVEN_ZONE_SHIFT = 5  # rows
AGREEMENT = 0.05  # m, within which a file's two kinds of coordinates count as the same


@dataclass(frozen=True)
class Origin:
    latitude: Annotated[float, Field(ge=-90, le=90)]
    longitude: Annotated[float, Field(ge=-180, le=180)]
    altitude: float = 0.0


@dataclass(frozen=True)
class ProjectorInfo:
    projector_type: Literal["Local", "local", "MGRS", "LocalCartesianUTM", "LocalCartesian", "TransverseMercator"]
    vertical_datum: str = "WGS84"
    mgrs_grid: str = ""
    map_origin: Origin | None = None
    scale_factor: Annotated[float, Field(gt=0)] = UTM_SCALE


def read_projector_info(path: Path) -> MapPlane | None:
    """The plane that the file names; None for a map in local coordinates."""
    info = read_document(ProjectorInfo, path)
    kind, origin = info.projector_type, info.map_origin
    if kind.lower() == "local":
        return None
    if kind == "MGRS":
        return _mgrs_square(info.mgrs_grid, path)
    if origin is None:
        raise InputError(f"{path}: the projector {kind} needs a map_origin with latitude and longitude")
    if kind == "LocalCartesianUTM":
        return utm_about(origin)
    scale = info.scale_factor if kind == "TransverseMercator" else 1.0
    return centred(f"+proj=tmerc +lon_0={origin.longitude!r} +k={scale!r} +ellps=WGS84", origin)


def centred(projection: str, origin: Origin) -> MapPlane:
    """A projection, moved so that a place is at (0, 0)."""
    east, north = MapPlane(projection).to_map(origin.latitude, origin.longitude)
    return MapPlane(projection, east, north, origin.altitude)


def utm_about(origin: Origin) -> MapPlane:
    return centred(_utm(_zone(origin.latitude, origin.longitude), south=origin.latitude < 0), origin)


def fitted_utm(geodetic: Array, local: Array) -> MapPlane | None:
    """The shifted UTM plane, such as an MGRS square, that takes places (N, 2) to their local coordinates, if any."""
    latitude, longitude = geodetic[0]
    plane = MapPlane(_utm(_zone(latitude, longitude), south=latitude < 0))
    offsets = np.column_stack(plane.to_map(*geodetic.T)) - local
    east, north = offset = np.median(offsets, axis=0)
    agrees = np.abs(offsets - offset).max() < AGREEMENT
    return replace(plane, east=float(east), north=float(north)) if agrees else None


def _utm(zone: int, south: bool) -> str:
    return f"+proj=utm +zone={zone} +ellps=WGS84" + " +south" * bool(south)


def _zone(latitude: float, longitude: float) -> int:
    if 56 <= latitude < 64 and 3 <= longitude < 12:  # south-west Norway
        return 32
    if latitude >= 72 and 0 <= longitude < 42:  # Svalbard
        return 31 + 2 * int((longitude + 3) // 12)
    return int((longitude + 180) // 6) % 60 + 1


def _mgrs_square(grid: str, source: Path) -> MapPlane:
    """The plane whose origin is the south-west corner of a 100 km square such as 54SUE."""
    match = re.fullmatch(rf"(0?[1-9]|[1-5]\d|60)([{MGRS_BANDS}])([A-Z])([{MGRS_ROWS}])", grid)
    if not match or match[3] not in MGRS_COLUMNS[(int(match[1]) - 1) % 3]:
        raise InputError(f"{source}: mgrs_grid {grid!r} is not a 100 km square such as 54SUE")
    zone, band, column, row = int(match[1]), *match.groups()[1:]
    latitude = -76 + 8 * MGRS_BANDS.index(band)  # the middle of the band
    plane = MapPlane(_utm(zone, south=latitude < 0))
    east = (MGRS_COLUMNS[(zone - 1) % 3].index(column) + 1) * MGRS_SQUARE
    north = (MGRS_ROWS.index(row) - (0 if zone % 2 else MGRS_EVEN_ZONE_SHIFT)) * MGRS_SQUARE
    period = len(MGRS_ROWS) * MGRS_SQUARE  # row letters repeat, and the band says which repetition is meant
    north += period * round((plane.to_map(latitude, 6 * zone - 183)[1] - north) / period)
    return replace(plane, east=east, north=north)
