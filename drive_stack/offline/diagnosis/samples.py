"""What each sensor's messages show by themselves: stamps that stand still or go back, and numbers that are none."""

from collections.abc import Iterator

import numpy as np

from drive_stack.configuration import Parameters
from drive_stack.core.arrays import Array
from drive_stack.core.declaration import is_set
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import Columns, SensorLog
from drive_stack.estimation.intake import mount_of
from drive_stack.offline.diagnosis.findings import Finding, Level, unusable
from drive_stack.offline.diagnosis.series import bulk
from drive_stack.offline.diagnosis.signals import SERIES, Signals, measured, usable_fixes

LEAST_ROWS = 20
LEAST_DISTINCT = 0.1  # the share of stamps that differ from the one before
BLOCK = 2.0  # s of stamps, of which the median is taken to see time go back
LARGEST_REPEAT = 0.05  # the share of a drive that may be stamped as an earlier part of it
RARE = 0.02  # the share of unusable samples that is worth no more than a note
TITLES = {"imu": "the IMU", "gnss": "the GNSS receiver", "wheel": "the odometry", "steering": "the steering joint"}


def check_samples(log: SensorLog, signals: Signals, frames: FrameTree, parameters: Parameters) -> Iterator[Finding]:
    usable = {
        "imu": _any_measured(log.imu.turn_rate, log.imu.turn_rate_variance)
        | _any_measured(log.imu.acceleration, log.imu.acceleration_variance),
        "gnss": usable_fixes(log.gnss),
        "wheel": measured(log.wheel.speed, log.wheel.speed_variance),
        "steering": measured(log.steering.angle, 0.0),
    }
    for sensor in SERIES:
        columns: Columns = getattr(log, sensor)
        if not len(columns):
            continue
        if (finding := _stamps(sensor, columns.stamp)) and finding.level == Level.FAULT:
            signals.drop(sensor)
        found = (
            finding,
            _strays(sensor, columns.stamp),
            _unusable(sensor, usable[sensor], log),
            _frames(sensor, columns),
        )
        yield from filter(None, found)
    yield from _mounts(log, frames, parameters)
    yield from _steering_geometry(log, parameters)


def _any_measured(values: Array, variances: Array) -> Array:
    return measured(values, variances).any(axis=1)


def _stamps(sensor: str, stamps: Array) -> Finding | None:
    if len(stamps) < LEAST_ROWS:
        return None
    if np.mean(stamps[1:] != stamps[:-1]) < LEAST_DISTINCT:
        problem = f"{TITLES[sensor]}'s stamps stand still, most at {np.median(stamps):.0f} s"
        return unusable(sensor, "no stamps", problem, "have its driver fill in header.stamp")
    stamps = stamps[bulk(stamps)]
    rows = max(round(len(stamps) / max(np.ptp(stamps) / BLOCK, 1)), 3)
    blocks = np.median(stamps[: len(stamps) // rows * rows].reshape(-1, rows), axis=1)
    back = np.maximum.accumulate(blocks) - blocks
    if not back.any():
        return None
    row = int((back > 0).argmax()) * rows
    elapsed = np.diff(blocks[: row // rows]).clip(0).sum()
    problem = f"{TITLES[sensor]}'s stamps go back by {back.max():.0f} s, some {elapsed:.0f} s into the recording"
    level = Level.FAULT if np.mean(back > 0) > LARGEST_REPEAT else Level.WARNING
    return Finding(level, sensor, "time goes back", problem, "read one pass at a time, with --start and --duration")


def _strays(sensor: str, stamps: Array) -> Finding | None:
    if not (count := int((~bulk(stamps)).sum())):
        return None
    level = Level.WARNING if count > RARE * len(stamps) else Level.NOTE
    problem = f"{count} of {TITLES[sensor]}'s {len(stamps)} stamps are far from the rest"
    return Finding(level, sensor, "stray stamps", problem, "start its driver once the computer's clock is set")


def _unusable(sensor: str, usable: Array, log: SensorLog) -> Finding | None:
    if usable.all():
        return None
    count, level = int((~usable).sum()), Level.WARNING if usable.mean() < 0.5 else Level.NOTE
    problem = f"{count} of {TITLES[sensor]}'s {len(usable)} messages"
    if sensor != "gnss":
        cure = "have its driver send finite numbers, with a variance from 0 to under 1000"
        return Finding(level, sensor, "invalid", f"{problem} hold no number, or are marked as not measured", cure)
    if np.mean(log.gnss.has_fix & (np.abs(log.gnss.latitude) > 90)) > 0.5:
        cure = "send degrees, and see that latitude and longitude are not swapped"
        return unusable(sensor, "not degrees", f"{problem} have a latitude beyond the poles", cure)
    cure = "where the sky is open, check the antenna and the driver's status field"
    return Finding(level, sensor, "no fix", f"{problem} have no fix", cure)


def _frames(sensor: str, columns: Columns) -> Finding | None:
    if len(columns.frames) < 2:
        return None
    problem = f"{TITLES[sensor]}'s topic carries several frames ({', '.join(columns.frames[:4])})"
    return Finding(Level.WARNING, sensor, "shared topic", problem, "give each sensor a topic of its own")


def _mounts(log: SensorLog, frames: FrameTree, parameters: Parameters) -> Iterator[Finding]:
    for sensor in ("imu", "gnss", "wheel"):
        columns: Columns = getattr(log, sensor)
        if len(columns) and mount_of(getattr(parameters, sensor).mount, frames, columns.frame)[2]:
            problem = f"nothing joins {TITLES[sensor]}'s frame {columns.frame} to {frames.names.base}"
            cure = f"record /tf_static, or set {sensor}.mount"
            yield Finding(Level.NOTE, sensor, "no mount", problem, cure)


def _steering_geometry(log: SensorLog, parameters: Parameters) -> Iterator[Finding]:
    needed = ["wheelbase"] * bool(len(log.steering)) + ["steering_ratio"] * bool(log.steering.at_steering_wheel.any())
    if missing := [f"vehicle.{name}" for name in needed if not is_set(getattr(parameters.vehicle, name))]:
        problem = "the steering angle cannot be used without the vehicle's geometry"
        yield Finding(Level.NOTE, "steering", "no geometry", problem, f"set {' and '.join(missing)}")
