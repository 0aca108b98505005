"""The estimator over a recording. It sees the messages in the order of recording, so every row is causal."""

import math
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from drive_stack.configuration import Parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import wrap
from drive_stack.core.sensors import GnssFix, Measurement
from drive_stack.core.state import Estimate
from drive_stack.estimation.intake import is_a_place, mount_of
from drive_stack.offline.accuracy import Reference, Span, drifts, errors_of, overall
from drive_stack.offline.drives import read_drive
from drive_stack.stack import EstimateStream, load_map, make_estimator

COLUMNS = (
    *("stamp", "x", "y", "z", "latitude", "longitude", "yaw", "speed", "sigma_x", "sigma_y", "sigma_yaw"),
    *("sigma_z", "sigma_speed", "roll", "pitch", "map_yaw", "lateral_speed", "yaw_rate"),
    *("odom_x", "odom_y", "odom_yaw", "odom_z"),
)
CONVERGENCE_ROWS = 50  # that share one grid convergence, which changes by microradians over them
INTERNALS_PERIOD = 0.19  # s
RETURN_MARGIN = 0.1  # s left out at the end of a gap, so that no state is interpolated towards the returning fixes
_LOCAL = ("stamp", "speed", "lateral_speed", "yaw_rate", "sigma_speed", "odom_x", "odom_y", "odom_yaw", "odom_z")
_WORLD = ("x", "y", "z", "qx", "qy", "qz", "qw", "sigma_x", "sigma_y", "sigma_z", "_roll", "_pitch", "sigma_yaw")
_UNPLACED = (np.nan,) * len(_WORLD)


class Localization(NamedTuple):
    states: pd.DataFrame  # COLUMNS; see `localize_measurements` for which rows
    fixes: pd.DataFrame  # stamp, x, y, latitude, longitude of the antenna as received, and whether it was `dropped`
    details: dict[str, Any]  # of the estimator's health at the end
    unplaced: float  # s for which the estimator had no pose on the map
    internals: pd.DataFrame  # stamp and `Estimator.internals`, five times a second
    plane: MapPlane | None
    start: float  # the first estimate's stamp, from which the gaps count
    errors: pd.DataFrame | None = None  # `accuracy.errors_of`, if there is something to measure against
    gaps: pd.DataFrame | None = None  # start_s, end_s and `accuracy.drifts`
    warning: str = ""

    def summary(self) -> dict[str, Any]:
        states = self.states
        summary = {
            "duration_s": float(states.stamp.iloc[-1] - states.stamp.iloc[0]),
            "distance_m": float(np.hypot(states.odom_x.diff(), states.odom_y.diff()).sum()),
            "unplaced_s": self.unplaced,
        }
        if states.x.notna().any():
            summary["median_sigma_m"] = float(np.maximum(states.sigma_x, states.sigma_y).median())
        if self.errors is not None:
            summary |= overall(self.errors)
        if self.gaps is not None:
            summary |= self.gaps[["drift_m", "drift_percent"]].median().dropna().to_dict()
        # A track made without most of a sensor's samples is not the one that was asked for.
        details = self.details
        failure = [
            f"most {sensor} samples were refused ({details[f'{sensor}.reasons']})"
            for sensor in ("imu", "wheel")
            if details.get(f"{sensor}.refused", 0) > details.get(f"{sensor}.fused", 0)
        ]
        return {**summary, **details, "warning": self.warning, "failure": "; ".join(failure)}


def localize(
    path: Path, parameters: Parameters, reference: Reference | None = None, gaps: Sequence[Span] = ()
) -> Localization:
    """Localise a bag. `gaps` are spans of seconds since its start, in which the estimator is given no fixes.

    Errors are measured against the reference, which the estimator never sees, or with gaps alone against the fixes.
    """
    for start, end in gaps:
        if not 0 <= start < end:
            raise InputError(f"a gap from {start:g} to {end:g} s: it must start at 0 or later, and end after that")
    drive = read_drive(path, parameters)
    result = localize_measurements(drive.log, drive.frames, parameters, gaps)._replace(warning=drive.warning)
    length = result.states.stamp.iloc[-1] - result.start
    if late := [start for start, _ in gaps if start > length]:
        raise InputError(f"a gap starts at {late[0]:g} s, and the drive lasts {length:.1f} s: count from its start")
    if reference is None and gaps and len(result.fixes):
        x, y, _ = mount_of(parameters.gnss.mount, drive.frames, drive.log.gnss.frame)[0]
        track = result.fixes.assign(stamp=result.fixes.stamp - parameters.gnss.delay, yaw=np.nan, speed=np.nan)
        reference = Reference(track.sort_values("stamp"), (x, y))
    return measured(result, reference, gaps) if reference else result


def measured(result: Localization, reference: Reference, gaps: Sequence[Span]) -> Localization:
    if result.plane is None or result.states.x.isna().all():
        warning = "the vehicle was never placed on the Earth, so no error is measured"
        return result._replace(warning="; ".join(filter(None, (result.warning, warning))))
    errors = errors_of(result.states, reference, result.plane)
    last = result.states.stamp.iloc[-1]
    found = drifts(
        errors, [(result.start + start, min(result.start + end - RETURN_MARGIN, last)) for start, end in gaps]
    )
    spans = pd.DataFrame(gaps, columns=["start_s", "end_s"])
    return result._replace(errors=errors, gaps=spans.join(found) if gaps else None)


def localize_measurements(
    measurements: Iterable[Measurement], frames: FrameTree, parameters: Parameters, gaps: Sequence[Span] = ()
) -> Localization:
    """A row for each estimate in the map frame. If there never is one, a row for each in the odom frame alone."""
    stream = EstimateStream(estimator := make_estimator(parameters, frames, load_map(parameters)))
    rows, fixes, internals = array("d"), array("d"), array("d")  # flat, so that hours of rows take little memory
    looked_at = -math.inf
    for measurement in measurements:
        if type(measurement) is GnssFix and is_a_place(measurement):
            since = measurement.stamp - rows[0] if rows else 0.0
            dropped = any(start <= since < end for start, end in gaps)
            fixes.extend((measurement.stamp, measurement.latitude, measurement.longitude, dropped))
            if dropped:
                continue
        if estimate := stream.add(measurement):
            rows.extend(_row(estimate))
            if abs(estimate.local.stamp - looked_at) > INTERNALS_PERIOD:
                looked_at = estimate.local.stamp
                internals.extend((looked_at, *estimator.internals().values()))
    details = dict(estimator.health(rows[-len(_LOCAL + _WORLD)] if rows else 0.0).details)
    if not rows:
        reasons = "; ".join(f"{name}: {text}" for name, text in details.items() if name.endswith(".reasons"))
        raise InputError(f"too few usable samples for an estimate. {reasons}".strip())
    table, plane = _table(rows, _LOCAL + _WORLD), estimator.plane
    placed = table.x.notna()
    states = _with_angles(table[placed].reset_index(drop=True), plane) if placed.any() else table
    return Localization(
        states.reindex(columns=COLUMNS),
        _projected(_table(fixes, ("stamp", "latitude", "longitude", "dropped")), plane),
        details,
        float(table.stamp.diff()[~placed].sum()),
        _table(internals, ("stamp", *estimator.internals())),
        plane,
        rows[0],
    )


def _table(numbers: "array[float]", columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(np.frombuffer(numbers).reshape(-1, len(columns)), columns=columns)


def _row(estimate: Estimate) -> tuple[float, ...]:
    local, world = estimate
    sigma_speed = np.nan if local.twist_covariance is None else local.twist_covariance[0, 0] ** 0.5
    row = local.stamp, *local.velocity[:2], local.turn_rate[2], sigma_speed, *local.pose, local.position[2]
    if world is None or world.pose_covariance is None:
        return *row, *_UNPLACED
    return *row, *world.position, *world.orientation, *np.sqrt(world.pose_covariance.diagonal()).tolist()


def _with_angles(table: pd.DataFrame, plane: MapPlane | None) -> pd.DataFrame:
    """Add roll, pitch and yaw, and the place on the Earth. `yaw` is from true east, `map_yaw` from the map's x axis."""
    angles = Rotation.from_quat(table[["qx", "qy", "qz", "qw"]].to_numpy(copy=True)).as_euler("xyz")
    table = table.assign(roll=angles[:, 0], pitch=angles[:, 1], map_yaw=angles[:, 2], yaw=angles[:, 2])
    if plane is None:
        return table
    latitude, longitude = plane.to_geodetic(table.x.to_numpy(), table.y.to_numpy())
    places = zip(latitude[::CONVERGENCE_ROWS], longitude[::CONVERGENCE_ROWS], strict=True)
    east = np.repeat([plane.east_yaw(*place) for place in places], CONVERGENCE_ROWS)[: len(table)]
    return table.assign(latitude=latitude, longitude=longitude, yaw=wrap(angles[:, 2] - east))


def _projected(fixes: pd.DataFrame, plane: MapPlane | None) -> pd.DataFrame:
    x, y = plane.to_map(fixes.latitude.to_numpy(), fixes.longitude.to_numpy()) if plane else (np.nan, np.nan)
    return fixes.assign(x=x, y=y, dropped=fixes.dropped > 0)
