"""How far a table of states is from a reference track."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import wrap

Span = tuple[float, float]  # s
LONGEST_HOLE = 1.2  # s between two states, across which they are interpolated
CHI_SQUARE_95 = 5.991  # with two degrees of freedom
HEADING_SPEED = 2.0  # m/s; many references take their yaw from the direction of travel, which needs some
COVERED = 0.9  # of a gap
SHORTEST_DRIFT = 1.0  # m driven in a gap, for its drift to be a share of that


class Reference(NamedTuple):
    track: pd.DataFrame  # as `datasets.references.read_reference` gives it
    place: tuple[float, float] = (0.0, 0.0)  # m, forward and left of base_link: the point that it follows


def errors_of(states: pd.DataFrame, reference: Reference, plane: MapPlane) -> pd.DataFrame:
    """A row for each row of the reference that the states cover: its `stamp`, `x` and `y` in the map frame, and

    the estimate's error in `east` and `north` (the map's axes), `along` and `across` the vehicle, `yaw` and `speed`,
    with the stated `sigma_x`, `sigma_y`, `sigma_yaw` and `sigma_speed`. The yaw's is NaN at a crawl.
    """
    stamps, track = states.stamp.to_numpy(), reference.track
    after = np.searchsorted(stamps, track.stamp).clip(1, len(stamps) - 1)
    track = track[track.stamp.between(stamps[0], stamps[-1]) & (stamps[after] - stamps[after - 1] < LONGEST_HOLE)]
    if track.empty:
        first, last = reference.track.stamp.iloc[[0, -1]]
        raise InputError(
            f"the reference covers {first:.1f} to {last:.1f} s, and the states {stamps[0]:.1f} to {stamps[-1]:.1f} s: "
            "give its times in seconds, by the clock of the messages' stamps"
        )
    smooth = states.assign(yaw=np.unwrap(states.yaw), map_yaw=np.unwrap(states.map_yaw))
    names = "x", "y", "yaw", "map_yaw", "speed", "sigma_x", "sigma_y", "sigma_yaw", "sigma_speed"
    at = pd.DataFrame({name: np.interp(track.stamp, stamps, smooth[name]) for name in names}, track.index)
    x, y = plane.to_map(track.latitude.to_numpy(), track.longitude.to_numpy())
    ahead = np.exp(1j * at.map_yaw.to_numpy())
    off = at.x.to_numpy() - x + 1j * (at.y.to_numpy() - y) + complex(*reference.place) * ahead
    return at.filter(like="sigma").assign(
        stamp=track.stamp,
        x=x,
        y=y,
        east=off.real,
        north=off.imag,
        along=(off / ahead).real,
        across=(off / ahead).imag,
        yaw=wrap(at.yaw - track.yaw).where(at.speed.abs() > HEADING_SPEED),
        speed=at.speed.abs() - track.speed.abs(),
    )


def overall(errors: pd.DataFrame) -> dict[str, float]:
    """Root mean squares, the largest error, and the share of positions inside the stated 95 % ellipse."""
    metres = np.hypot(errors.east, errors.north)
    figures = {
        "position_rms_m": (metres**2).mean() ** 0.5,
        "position_max_m": metres.max(),
        "heading_rms_deg": np.degrees((errors.yaw**2).mean() ** 0.5),
        "speed_rms_m_s": (errors.speed**2).mean() ** 0.5,
        "inside_95": (
            (errors.east / errors.sigma_x) ** 2 + (errors.north / errors.sigma_y) ** 2 < CHI_SQUARE_95
        ).mean(),
    }
    return {name: float(value) for name, value in figures.items() if np.isfinite(value)}


def drifts(errors: pd.DataFrame, gaps: Sequence[Span]) -> pd.DataFrame:
    """For each span of stamps: the way driven, and how far the error moved. NaN unless the errors cover it."""
    rows = []
    for start, end in gaps:
        part = errors[errors.stamp.between(start, end)]
        if not part.stamp.max() - part.stamp.min() > COVERED * (end - start) - LONGEST_HOLE:
            part = part.iloc[:0]
        way = np.hypot(part.x.diff(), part.y.diff()).sum(min_count=1)
        drift = np.hypot(part.east.diff().sum(min_count=1), part.north.diff().sum(min_count=1))
        rows.append((way, drift, 100 * drift / way if way >= SHORTEST_DRIFT else np.nan))
    return pd.DataFrame(rows, columns=["driven_m", "drift_m", "drift_percent"], dtype=float)
