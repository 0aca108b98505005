"""A rough trajectory to linearise about. Only heading, speed and steering matter: the model is linear in the rest.

The heading is the integral of the turn rate, plus the slowly changing angle that lays it onto the fixes' course.
"""

import numpy as np
from scipy.ndimage import label, median_filter

from drive_stack.core.arrays import Array
from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.false_fixes import PAUSE, false_fixes, held_fixes
from drive_stack.smoothing.grid import Drive
from drive_stack.smoothing.imu_axes import aligned
from drive_stack.smoothing.states import Trajectory

CHORD_TIME = (0.4, 4.0)  # s over which a velocity is taken from the fixes: the least and the most
USUAL_BEND = 1.0  # m by which a track leaves a steady course in a second; more is the fixes' noise
CHORD_SLACK = (3.0, 0.5)  # m/s, and a share of the usual speed, beyond which a chord crosses a jump
ALIGNING_TIME = (30.0, 1.0)  # s, with and without a sensor of turning
CRAWL = 0.3  # m/s
FASTEST_REVERSE = 5.0  # m/s
FELT_TIME, FELT_LIKENESS = 2.0, 0.6  # s, longer than a speedometer lags; the correlation that shows a gear
CUSP = 2.2  # rad; a course that turns so far at once has changed gear
LARGEST_STEERING = 0.7  # rad


def prepare(drive: Drive) -> tuple[Drive, Trajectory]:
    """The drive with its IMU aligned, its wheel speed signed and its false fixes dropped, and the guess."""
    if drive.has(r.FIX):
        drive = _without_fixes(drive, held_fixes(drive))
    velocity, noise = _chords(drive)
    drive = aligned(drive, drive.channels[r.WHEEL].filled() if drive.has(r.WHEEL) else np.abs(velocity))
    drive = _with_one_turn_rate(drive)
    heading, speed = _heading_and_speed(drive, velocity, noise)
    if drive.has(r.WHEEL):
        wheel = drive.channels[r.WHEEL]
        drive = drive.with_channels(drive.channels | {r.WHEEL: wheel._replace(value=np.copysign(wheel.value, speed))})
    track = drive.integral(speed * np.exp(1j * heading))
    if drive.has(r.FIX):
        drive = _without_fixes(drive, false_fixes(drive, track, speed))
    if drive.has(r.FIX):
        track += drive.channels[r.FIX].filled(drive.channels[r.FIX].value - track)
    guess = {s.X: track.real, s.Y: track.imag, s.HEADING: heading, s.SPEED: speed, s.ODOMETRY: drive.integral(speed)}
    guess[s.STEERING] = _steering(drive, heading, speed)
    return drive, guess | ({s.Z: drive.channels[r.ALTITUDE].filled()} if drive.has(r.ALTITUDE) else {})


def turn_is_sensed(drive: Drive) -> bool:
    return drive.has(r.GYRO_Z) or drive.has(r.STEERING)


def _without_fixes(drive: Drive, knots: Array) -> Drive:
    lost = {name: drive.channels[name].without(knots) for name in (r.FIX, r.ALTITUDE) if drive.has(name)}
    return drive.with_channels(drive.channels | lost)


def _with_one_turn_rate(drive: Drive) -> Drive:
    """Wheels skid in turns, so their turn rate serves only without a gyro. It then stands in for one."""
    channels = dict(drive.channels)
    if drive.has(r.GYRO_Z):
        channels.pop(r.WHEEL_TURN, None)
    elif drive.has(r.WHEEL_TURN):
        channels[r.GYRO_Z] = channels[r.WHEEL_TURN]
    return drive.with_channels(channels)


def _chords(drive: Drive) -> tuple[Array, float]:
    """The velocity by the fixes, as x + i y, NaN in their gaps and at their jumps; and its noise."""
    if not drive.has(r.FIX):
        return np.full(len(drive.time), np.nan + 0j), 0.0
    fixes, since = drive.channels[r.FIX], drive.time - drive.time[0]
    time, place = (since + fixes.offset)[fixes.present], fixes.value[fixes.present]
    roughness = np.median(np.abs(np.diff(np.interp(time[:, None] + (-1.0, 0.0, 1.0), time, place), 2)))  # m, in 1 s
    sigma = max(np.sqrt(np.median(fixes.variance.real[fixes.present])), roughness - USUAL_BEND)
    seconds = max(np.clip(1.5 * np.sqrt(sigma), *CHORD_TIME), fixes.interval)
    begin, end = ((since + side * seconds / 2).clip(time[0], time[-1]) for side in (-1, 1))
    pauses = np.r_[0.0, np.cumsum(np.diff(time) > max(PAUSE, 2.5 * fixes.interval))]
    known = (np.interp(begin, time, pauses) == np.interp(end, time, pauses)) & (end - begin > seconds / 3)
    velocity = (np.interp(end, time, place) - np.interp(begin, time, place)) / np.maximum(end - begin, seconds / 3)
    usual = np.abs(drive.channels[r.WHEEL].filled()) if drive.has(r.WHEEL) else np.zeros(len(since))
    if not drive.has(r.WHEEL) and known.any():
        usual[known] = median_filter(np.abs(velocity[known]), round(5 * seconds / drive.step), mode="mirror")
    known &= np.abs(np.abs(velocity) - usual) < CHORD_SLACK[0] + CHORD_SLACK[1] * usual
    return np.where(known, velocity, np.nan), sigma / seconds


def _heading_and_speed(drive: Drive, velocity: Array, noise: float) -> tuple[Array, Array]:
    has_wheels, sensed = drive.has(r.WHEEL), turn_is_sensed(drive)
    speed = drive.channels[r.WHEEL].filled() if has_wheels else _filled(np.abs(velocity))
    gear_is_known = has_wheels and speed.min() < -CRAWL
    if not sensed and not gear_is_known and noise < 3 * CRAWL:
        speed = speed * _gears(velocity, speed, CRAWL + noise)
    turned = drive.integral(_turn_rate(drive, speed))
    # Reversing is slow, so where the gear is in doubt the faster driving tells which way the vehicle faces.
    least = min(FASTEST_REVERSE, np.abs(speed).max() / 2) if sensed and not gear_is_known else 0.0
    telling = np.isfinite(velocity) & (np.abs(speed) > max(least, min(CRAWL + noise, np.abs(speed).max() / 2)))
    match = np.where(telling, velocity * speed * np.exp(-1j * turned), 0.0)
    for _ in range(2):
        match = drive.mean_over((ALIGNING_TIME[0] if sensed else ALIGNING_TIME[1] + 8 * noise) / 2, match)
    angle = np.full(len(speed), np.nan)
    angle[telling] = np.unwrap(np.angle(match[telling]))
    heading = turned + _filled(angle)
    forward = (velocity * np.exp(-1j * heading)).real
    if not has_wheels:
        return heading, _filled(forward)
    if sensed and not gear_is_known and (signs := _signs(drive, speed, forward, noise)).min() < 0:
        wheel = drive.channels[r.WHEEL]
        signed = wheel._replace(value=wheel.value * signs)
        return _heading_and_speed(drive.with_channels(drive.channels | {r.WHEEL: signed}), velocity, noise)
    return heading, speed


def _signs(drive: Drive, speed: Array, forward: Array, noise: float) -> Array:
    """Of a speedometer that has none: between two halts, the fixes or the accelerometer plainly went against it."""
    runs, count = label(speed > CRAWL)
    gone, back, top = np.bincount(runs, speed), -np.bincount(runs, np.nan_to_num(forward)), np.zeros(count + 1)
    np.maximum.at(top, runs, speed)
    is_seen = (np.abs(back) > gone / 2) & (np.abs(back) * drive.step > 10 * noise)
    reversed_ = np.where(is_seen, back > 0, _is_felt_backwards(drive, speed, runs))
    reversed_ &= (top < FASTEST_REVERSE) & (top > 2 * CRAWL)
    return np.copysign(1.0, _filled(np.where(runs > 0, np.where(reversed_[runs], -1.0, 1.0), np.nan)))


def _is_felt_backwards(drive: Drive, speed: Array, runs: Array) -> Array:
    """For each run, whether the forward force falls as the speed rises, on a drive where it mostly rises too."""
    if not drive.has(r.FORCE_X):
        return np.zeros(runs.max() + 1, bool)
    both = drive.mean_over(FELT_TIME, np.array([drive.channels[r.FORCE_X].filled(), np.gradient(speed, drive.step)]))
    knots = np.bincount(runs).clip(1)
    felt, read = (each - (np.bincount(runs, each) / knots)[runs] for each in both)  # less a slope or a bias
    match, of_felt, of_read = (np.bincount(runs, each) for each in (felt * read, felt**2, read**2))
    is_alike = match**2 > FELT_LIKENESS**2 * of_felt * of_read
    return is_alike & (match < -of_read / 2) & (match.sum() > 0)


def _gears(velocity: Array, speed: Array, least: float) -> Array:
    """1 or -1, from the fixes alone: a slow run is backwards if a cusp parts it from one that is forwards."""
    moving = np.flatnonzero(np.isfinite(velocity) & (np.abs(velocity) > least))
    gears = np.full(len(speed), np.nan)
    if len(moving):
        cusps = np.abs(np.angle(velocity[moving[1:]] / velocity[moving[:-1]])) > CUSP
        runs = np.r_[0, np.cumsum(cusps)]
        fast = np.unique(runs[speed[moving] >= min(FASTEST_REVERSE, speed[moving].max())])
        last_fast = fast[(np.searchsorted(fast, runs, "right") - 1).clip(0)]
        gears[moving] = 1.0 - 2.0 * ((runs - last_fast) % 2)
    return np.copysign(1.0, _filled(gears))


def _turn_rate(drive: Drive, speed: Array) -> Array:
    rate = np.zeros(len(speed))
    if drive.has(r.STEERING):
        rate = speed * np.tan(drive.channels[r.STEERING].filled()) / _effective_wheelbase(drive, speed)
    if drive.has(r.GYRO_Z):
        rate = np.where(drive.channels[r.GYRO_Z].present, drive.channels[r.GYRO_Z].value, rate)
    return rate


def _steering(drive: Drive, heading: Array, speed: Array) -> Array:
    if drive.has(r.STEERING):
        return drive.channels[r.STEERING].filled()
    turning = drive.mean_over(0.5, np.gradient(heading, drive.step))
    tangent = _effective_wheelbase(drive, speed) * turning * speed / (speed**2 + CRAWL**2)
    return np.arctan(tangent).clip(-LARGEST_STEERING, LARGEST_STEERING)


def _effective_wheelbase(drive: Drive, speed: Array) -> Array:
    return drive.geometry.vehicle.wheelbase * (1.0 + drive.geometry.vehicle.understeer * speed**2)


def _filled(values: Array) -> Array:
    """Interpolated where NaN; zero if all are."""
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else np.zeros(len(values))
