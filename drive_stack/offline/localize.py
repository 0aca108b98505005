"""The estimator over a recording. It sees the messages in the order of recording, so every row is causal."""

from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from drive_stack.bags.reader import INPUTS, Bag, Value
from drive_stack.configuration import Parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree, StaticTransform
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import wrap
from drive_stack.core.sensors import GnssFix
from drive_stack.core.state import Estimate
from drive_stack.core.traffic import Tracks
from drive_stack.stack import EstimateStream, load_map, make_estimator

ESTIMATOR_INPUTS = tuple(name for name in INPUTS if name != "perception/tracks")
COLUMNS = (
    *("stamp", "x", "y", "z", "latitude", "longitude", "yaw", "speed", "sigma_x", "sigma_y", "sigma_yaw"),
    *(
        "sigma_z",
        "sigma_speed",
        "roll",
        "pitch",
        "map_yaw",
        "lateral_speed",
        "yaw_rate",
        "odom_x",
        "odom_y",
        "odom_yaw",
    ),
)
CONVERGENCE_ROWS = 50  # that share one grid convergence, which changes by microradians over them
_LOCAL = ("stamp", "speed", "lateral_speed", "yaw_rate", "sigma_speed", "odom_x", "odom_y", "odom_yaw")
_WORLD = ("x", "y", "z", "qx", "qy", "qz", "qw", "sigma_x", "sigma_y", "sigma_z", "_roll", "_pitch", "sigma_yaw")
_UNPLACED = (np.nan,) * len(_WORLD)


class Localization(NamedTuple):
    states: pd.DataFrame  # COLUMNS; see `localize_values` for which rows
    fixes: pd.DataFrame  # stamp, x, y of the antenna in the map frame, as received
    details: dict[str, Any]  # of the estimator's health at the end
    unplaced: float  # s for which the estimator had no pose on the map

    def summary(self) -> dict[str, Any]:
        states = self.states
        summary = {
            "duration_s": float(states.stamp.iloc[-1] - states.stamp.iloc[0]),
            "distance_m": float(np.hypot(states.odom_x.diff(), states.odom_y.diff()).sum()),
            "unplaced_s": self.unplaced,
        }
        if states.x.notna().any():
            summary["median_sigma_m"] = float(np.maximum(states.sigma_x, states.sigma_y).median())
        # A track made without most of a sensor's samples is not the one that was asked for.
        details = self.details
        failure = [
            f"most {sensor} samples were refused ({details[f'{sensor}.reasons']})"
            for sensor in ("imu", "wheel")
            if details.get(f"{sensor}.refused", 0) > details.get(f"{sensor}.fused", 0)
        ]
        return {**summary, **details, "failure": "; ".join(failure)}


def localize(path: Path, parameters: Parameters) -> Localization:
    with Bag(path, parameters.picked_topics(), ESTIMATOR_INPUTS) as bag:
        if not {"gnss/fix", "wheel/odometry"} & set(bag.sensor_topics()):
            raise InputError(f"{path}: it has neither a NavSatFix nor an Odometry topic, so nothing tells the motion")
        return localize_values(bag.values(), parameters)


def localize_values(values: Iterable[Value], parameters: Parameters) -> Localization:
    """A row for each estimate in the map frame. If there never is one, a row for each in the odom frame alone."""
    frames = FrameTree(parameters.frames)
    stream = EstimateStream(make_estimator(parameters, frames, load_map(parameters)))
    numbers, fixes = array("d"), []  # flat, so that hours of rows take little memory
    for value in values:
        if isinstance(value, StaticTransform):
            frames.add(value)
        elif not isinstance(value, Tracks) and (estimate := stream.add(value)):
            numbers.extend(_row(estimate))
        if isinstance(value, GnssFix) and value.has_fix and (value.latitude or value.longitude):
            fixes.append((value.stamp, value.latitude, value.longitude))
    table = pd.DataFrame(np.frombuffer(numbers).reshape(-1, len(_LOCAL + _WORLD)), columns=_LOCAL + _WORLD)
    newest = stream.estimator.estimate()
    details = dict(stream.estimator.health(newest.local.stamp if newest else 0.0).details)
    if table.empty:
        reasons = "; ".join(f"{name}: {text}" for name, text in details.items() if name.endswith(".reasons"))
        raise InputError(f"too few usable samples for an estimate. {reasons}".strip())
    plane = stream.estimator.plane
    placed = table.x.notna()
    unplaced = float(table.stamp.diff()[~placed].sum())
    states = _with_angles(table[placed].reset_index(drop=True), plane) if placed.any() else table
    return Localization(states.reindex(columns=COLUMNS), _projected(fixes, plane), details, unplaced)


def _row(estimate: Estimate) -> tuple[float, ...]:
    local, world = estimate
    sigma_speed = np.nan if local.twist_covariance is None else local.twist_covariance[0, 0] ** 0.5
    row = local.stamp, *local.velocity[:2], local.turn_rate[2], sigma_speed, *local.pose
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


def _projected(fixes: list[tuple[float, float, float]], plane: MapPlane | None) -> pd.DataFrame:
    stamp, latitude, longitude = np.array(fixes if plane else []).reshape(-1, 3).T
    x, y = plane.to_map(latitude, longitude) if plane else (latitude, longitude)
    return pd.DataFrame({"stamp": stamp, "x": x, "y": y})
