"""The smoother over a recording: every row is estimated from the whole drive, before it and after."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drive_stack.configuration import Parameters
from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameNames, FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import wrap
from drive_stack.core.sensor_log import SensorLog
from drive_stack.offline.drives import Drive, read_drive
from drive_stack.smoothing.readings import FIX, Readings, Sensors, read_log
from drive_stack.smoothing.recording import Recording, smooth_recording
from drive_stack.smoothing.tracks import Columns
from drive_stack.stack import load_map, map_plane

ESTIMATED = (
    *("x", "y", "z", "yaw", "speed", "steering", "steering_rate", "steering_acceleration", "odometry"),
    *("acceleration", "jerk", "road_wheel_angle", "yaw_rate", "lateral_acceleration"),
)
COLUMNS = (
    *("stamp", *ESTIMATED[:3], "latitude", "longitude", *ESTIMATED[3:], "roll", "pitch", "map_yaw", "lateral_speed"),
    *(f"sigma_{name}" for name in ESTIMATED),
)
CONVERGENCE_ROWS = 200  # between those at which the grid convergence is found; it changes by microradians
MOVING = 0.5  # m/s, above which a row counts for the comfort figures
LONGEST_STEP = 0.5  # s; rows that are further apart lie about a silence
SAME_KNOT = 0.11  # s


class Smoothing(NamedTuple):
    states: pd.DataFrame  # COLUMNS
    filtered: pd.DataFrame  # x, y of the same rows by the forward filter alone
    fixes: pd.DataFrame  # stamp, x, y of the antenna as received, and whether it was `used`
    frames: FrameNames
    placed: bool  # if not, x and y are from the first pose, and the place on the Earth is empty
    plane: MapPlane | None  # the map frame's place on the Earth
    warning: str = ""

    @property
    def altitude(self) -> float:
        """Of z = 0, in metres above the ellipsoid."""
        return self.plane.altitude if self.plane else np.nan

    def summary(self) -> dict[str, Any]:
        states = self.states
        seconds = np.diff(states.stamp)
        return {
            "duration_s": float(seconds.sum()),
            "distance_m": float(np.abs(np.diff(states.odometry)).sum()),
            "silent_s": float(seconds[seconds > LONGEST_STEP].sum()),
            "median_sigma_m": float(np.maximum(states.sigma_x, states.sigma_y).median()),
            "fixes_used": int(self.fixes.used.sum()),
            "fixes_dropped": int((~self.fixes.used).sum()),
            **{f"comfort.{name}": value for name, value in comfort(states).items()},
            "warning": self.warning,
        }


def smooth(path: Path, parameters: Parameters, method: str = "rts") -> Smoothing:
    """`method` is "rts", "two-filter" or "batch". They solve the same problem, and the first is the fastest."""
    return smooth_drive(read_drive(path, parameters, finds_mount=True), parameters, method)


def smooth_drive(drive: Drive, parameters: Parameters, method: str = "rts") -> Smoothing:
    result = smooth_log(drive.log, drive.frames, parameters, method)
    return result._replace(warning="; ".join(filter(None, [drive.warning, result.warning])))


def smooth_log(log: SensorLog, frames: FrameTree, parameters: Parameters, method: str = "rts") -> Smoothing:
    readings = readings_of(log, frames, parameters)
    initial = next((each for each in log.initial_poses if np.isfinite(each.pose).all()), None)
    recording = smooth_recording(readings, method, initial)
    fixes, plane = _fixes(readings, recording.dropped), readings.plane if recording.placed else None
    del readings
    track = recording.track | _on_earth(recording.track, plane)
    states = pd.DataFrame({name: track[name] for name in COLUMNS}, copy=False)
    filtered = pd.DataFrame({"x": track["filtered_x"], "y": track["filtered_y"]})
    return Smoothing(states, filtered, fixes, parameters.frames, recording.placed, plane, doubts_of(recording))


def readings_of(log: SensorLog, frames: FrameTree, parameters: Parameters) -> Readings:
    return read_log(log, frames, sensors_of(parameters), map_plane(parameters, load_map(parameters)))


def sensors_of(parameters: Parameters) -> Sensors:
    return Sensors(parameters.vehicle, parameters.imu, parameters.gnss, parameters.wheel, parameters.steering)


def doubts_of(recording: Recording) -> str:
    return "; ".join(f"over {seconds} s {reason}" for reason, seconds in recording.doubts.items())


def comfort(states: pd.DataFrame) -> dict[str, float]:
    """Root mean squares and peaks while the vehicle moves, in m/s², m/s³ and rad/s. Braking is against the motion."""
    felt = states[["speed", "acceleration", "lateral_acceleration", "jerk", "steering_rate"]]
    moving = felt.assign(lateral_jerk=np.gradient(felt.lateral_acceleration, states.stamp))[felt.speed.abs() > MOVING]
    gaining = moving.acceleration * np.sign(moving.speed)
    figures = {"peak_acceleration": gaining.max(), "peak_braking": -gaining.min()}
    for name in ("acceleration", "lateral_acceleration", "jerk", "lateral_jerk", "steering_rate"):
        figures[f"rms_{name}"] = np.sqrt((moving[name] ** 2).mean())
        figures.setdefault(f"peak_{name}", moving[name].abs().max())
    return {name: float(value) for name, value in figures.items()}


def _on_earth(track: Columns, plane: MapPlane | None) -> Columns:
    """`yaw` is from true east, `map_yaw` from the map's x axis."""
    stamp, known = track["stamp"], np.flatnonzero(np.isfinite(track["x"]))
    latitude, longitude = np.full((2, len(stamp)), np.nan)
    east: Any = 0.0
    if plane:
        latitude[known], longitude[known] = plane.to_geodetic(track["x"][known], track["y"][known])
        rows = np.r_[known[::CONVERGENCE_ROWS], known[-1]]
        east = np.interp(stamp, stamp[rows], [plane.east_yaw(latitude[row], longitude[row]) for row in rows])
    return {
        "latitude": latitude,
        "longitude": longitude,
        "map_yaw": wrap(track["yaw"]),
        "yaw": wrap(track["yaw"] - east),
    }


def _fixes(readings: Readings, dropped: Array) -> pd.DataFrame:
    time, place = readings.signals[FIX][:2] if FIX in readings.signals else np.empty((2, 0))
    used = np.searchsorted(dropped, time - SAME_KNOT / 2) == np.searchsorted(dropped, time + SAME_KNOT / 2)
    return pd.DataFrame({"stamp": time, "x": place.real, "y": place.imag, "used": used})
