"""The IMU's axes as the drive shows them, whatever its mount says. The smoother then only has a small tilt to find.

Up is where the mean specific force points, once the vehicle's own acceleration is taken off. Forward is where the
horizontal force is most like that acceleration, v̇ + i v ω.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.core.arrays import Array
from drive_stack.estimation.states import GRAVITY
from drive_stack.smoothing import readings as r
from drive_stack.smoothing.grid import Drive

GRAVITY_RANGE = (0.7, 1.4)  # of g: an accelerometer whose mean is outside has lost gravity, or has other units
SMOOTHING, SLOPE_TIME = 2.0, 20.0  # s: faster is noise, and slower is the road's slope
LEAST_LIKENESS = 0.6  # the correlation that shows where forward is
LEAST_EVIDENCE = 5.0  # (m/s²)² s of acceleration
LEAST_TURN = 0.1  # rad; less is left to the smoother


def aligned(drive: Drive, speed: Array) -> Drive:
    """With the IMU's channels in the vehicle's axes. `speed` is rough, and NaN where unknown."""
    if not drive.has(r.FORCE_X, r.FORCE_Y):
        return drive
    if drive.has(r.FORCE_Z):
        mean = np.array([np.nanmean(drive.channels[name].value) for name in r.FORCE])
        if not GRAVITY_RANGE[0] < np.linalg.norm(mean) / GRAVITY < GRAVITY_RANGE[1]:
            return drive.with_channels({name: each for name, each in drive.channels.items() if name not in r.FORCE})
        drive = _turned(drive, _rotation_between(mean, np.array([0.0, 0.0, 1.0])))
    expected = _acceleration(drive, speed)
    drive = _turned(drive, Rotation.from_euler("z", _misalignment(drive, expected)).as_matrix())
    if drive.has(r.FORCE_Z) and np.isfinite(expected).any():
        own = np.nanmean(expected)
        drive = _turned(drive, _rotation_between(np.array([0.0, 0.0, 1.0]), np.array([own.real, own.imag, GRAVITY])))
    return drive


def _acceleration(drive: Drive, speed: Array) -> Array:
    known, turn = np.isfinite(speed), drive.channels[r.GYRO_Z].filled() if drive.has(r.GYRO_Z) else 0.0
    speed = np.nan_to_num(speed)
    acceleration = drive.mean_over(SMOOTHING, np.gradient(speed, drive.step) + 1j * speed * turn)
    return np.where(drive.mean_over(SMOOTHING + 2 * drive.step, known * 1.0) > 0.999, acceleration, np.nan)


def _misalignment(drive: Drive, expected: Array) -> float:
    felt = drive.mean_over(SMOOTHING, drive.channels[r.FORCE_X].filled() + 1j * drive.channels[r.FORCE_Y].filled())
    both = np.nan_to_num([felt, expected]) * np.isfinite(expected)
    felt, expected = both - drive.mean_over(SLOPE_TIME, both)
    match, sizes = np.vdot(felt, expected), (np.vdot(felt, felt).real, np.vdot(expected, expected).real)
    shown = abs(match) > LEAST_LIKENESS * np.sqrt(sizes[0] * sizes[1]) and min(sizes) * drive.step > LEAST_EVIDENCE
    return float(np.angle(match)) if shown and abs(np.angle(match)) > LEAST_TURN else 0.0


def _rotation_between(start: Array, end: Array) -> Array:
    """The shortest."""
    return Rotation.align_vectors([end], [start])[0].as_matrix()


def _turned(drive: Drive, rotation: Array) -> Drive:
    channels = dict(drive.channels)
    for names in (r.GYRO, r.FORCE):
        axes = [axis for axis, name in enumerate(names) if name in channels]
        values = [channels[names[axis]].value for axis in axes]
        if len(axes) > 1:
            values = list(rotation[np.ix_(axes, axes)] @ values)
        channels |= {names[axis]: channels[names[axis]]._replace(value=v) for axis, v in zip(axes, values, strict=True)}
    geometry = drive.geometry._replace(imu_turn=rotation @ drive.geometry.imu_turn)
    return replace(drive, channels=channels, geometry=geometry)
