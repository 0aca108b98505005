"""Reference tracks, against which an estimate is measured. A `states.csv` is one."""

from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Geod

from drive_stack.core.errors import InputError
from drive_stack.core.planar import wrap
from drive_stack.datasets.tables import numbers, read_cells, refuse, require_columns

REQUIRED, OPTIONAL = ("stamp", "latitude", "longitude"), ("yaw", "speed")
OTHER_NAMES = {"stamp": ("t", "time", "timestamp"), "latitude": ("lat",), "longitude": ("lon", "long", "lng")}
LIMITS = {"latitude": 90, "longitude": 360}
SPEED_RATIOS = (0.7, 1.4)  # of the stated speed to that of the track, at the median
LEAST_TRAVEL = 2.0  # m in a second, for the track to show its own direction
LARGEST_DRIFT_ANGLE = 0.35  # rad between the yaw and that direction, at the median


def read_reference(path: Path) -> pd.DataFrame:
    """The rows that have a place, in order of time: stamp (s), latitude, longitude, and yaw and speed or NaN."""
    try:
        return _checked(read_cells(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _checked(cells: pd.DataFrame) -> pd.DataFrame:
    for name, others in OTHER_NAMES.items():
        cells = cells.rename(columns={next((each for each in (name, *others) if each in cells), name): name})
    require_columns(cells, REQUIRED)
    table = pd.DataFrame({name: numbers(cells, name) for name in REQUIRED + OPTIONAL})
    for name, limit in LIMITS.items():
        refuse(cells, name, table[name].abs() > limit, "is not in degrees")
    table = table.dropna(subset=["latitude", "longitude"]).drop_duplicates()
    table = table[(table.latitude != 0) | (table.longitude != 0)]  # how receivers write that they have no fix
    refuse(cells, "stamp", table.stamp.isna(), "is not a time in seconds")
    refuse(cells, "stamp", table.stamp.duplicated(), "is the time of another place too: save the times with all digits")
    if len(table) < 2:
        raise InputError("a reference needs at least two rows with a place")
    table = table.sort_values("stamp", ignore_index=True)
    _check_motion(table)
    return table


def _check_motion(table: pd.DataFrame) -> None:
    """A compass heading, or degrees or km/h, would be read as a large error of the estimate."""
    later = table.iloc[np.searchsorted(table.stamp, table.stamp + 1.0).clip(max=len(table) - 1)]
    places = (part[name].to_numpy() for part in (table, later) for name in ("longitude", "latitude"))
    azimuth, _, metres = Geod(ellps="WGS84").inv(*places)
    turn = wrap(later.yaw.to_numpy() - table.yaw.to_numpy())
    off = np.abs(wrap(table.yaw.to_numpy() + turn / 2 - np.radians(90 - azimuth)))
    off = np.minimum(off, np.pi - off)[(metres > LEAST_TRAVEL) & np.isfinite(off)]  # in either gear
    if len(off) and np.median(off) > LARGEST_DRIFT_ANGLE:
        raise InputError("its yaw is not the way it moves: give it in radians anticlockwise from east, or remove it")
    ratios = (table.speed.abs() * (later.stamp.to_numpy() - table.stamp) / metres)[metres > LEAST_TRAVEL].dropna()
    if len(ratios) and not SPEED_RATIOS[0] < ratios.median() < SPEED_RATIOS[1]:
        raise InputError(
            f"its speed is {ratios.median():.2g} times that at which it moves: give it in m/s, or remove it"
        )
