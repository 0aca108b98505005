"""What each sensor should read, and how well. Where no sensor watches a state, a weak belief keeps it in bounds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation.fusion.imu import NOISE_DENSITY
from drive_stack.estimation.fusion.receiver import LEAST_WHITE
from drive_stack.estimation.fusion.wheels import SPEED_DENSITY, TURN_DENSITY
from drive_stack.estimation.states import GRAVITY
from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.bicycle import Bicycle
from drive_stack.smoothing.circumstances import Circumstances
from drive_stack.smoothing.dynamics import CALM_SPEED, follows_attitude
from drive_stack.smoothing.jets import Jet
from drive_stack.smoothing.noise import Source, Variances

STILL = "still"
TIMING_SIGMA = 0.005  # s, the jitter of a fix's stamp
TREND_TIME = 1.0  # s
STEERING_SIGMA = 1e-4  # rad
STILL_SPEED_DENSITY = 0.001  # (m/s)/√Hz
USUAL_STEERING = 0.4  # rad/√Hz at rest
USUAL_ACCELERATION = 2.5  # (m/s²)/√Hz


class Observation(NamedTuple):
    name: str
    misfit: Jet  # the reading less what it should be; NaN where there is none
    variances: Variances


def observe(x: Bicycle, given: Circumstances) -> Iterator[Observation]:
    drive = given.drive
    for channel, model in MODELS.items():
        if drive.has(channel):
            yield from model(x, given)
    yield _belief(STILL, x[s.SPEED], given.still, {Source.STILLNESS: STILL_SPEED_DENSITY**2 / drive.step})
    usual = USUAL_STEERING / (1.0 + (given.speed / CALM_SPEED) ** 2)
    yield _belief("straight", x[s.STEERING], _unwatched(given, r.STEERING), {Source.FIXED: usual**2 / drive.step})
    unwatched = _unwatched(given, r.WHEEL) & _unwatched(given, r.FORCE_X)
    yield _belief("steady", x[s.ACCELERATION], unwatched, {Source.FIXED: USUAL_ACCELERATION**2 / drive.step})


def _belief(name: str, zero: Jet, where: Array, variances: Variances) -> Observation:
    return Observation(name, np.where(where, 0.0, np.nan) - zero, variances)


def _unwatched(given: Circumstances, name: str) -> Array:
    drive = given.drive
    if not drive.has(name):
        return np.ones(len(drive.time), bool)
    return drive.mean_over(3 * drive.channels[name].interval, drive.channels[name].present * 1.0) < 1e-6


def _fix(x: Bicycle, given: Circumstances) -> Iterator[Observation]:
    """Along and across the direction of travel, since jitter of the stamps shows only along it."""
    fix, mount = given.drive.channels[r.FIX], given.drive.geometry.antenna
    place, heading = x.pose_after(fix.offset - x[s.FIX_LAG], given.level)
    antenna = x.antenna_error() + complex(*mount[:2])
    if follows_attitude(given) and mount[2]:
        antenna = antenna - (x.slope + x[s.ROLL] * 1j) * mount[2]
    expected = place + antenna * heading.direction() + x[s.FIX_ERROR_X] + x[s.FIX_ERROR_Y] * 1j
    misfit, east = (fix.value - expected) * given.forward.conj(), given.forward.real**2
    along, across = (fix.variance.real * share + fix.variance.imag * (1 - share) for share in (east, 1 - east))
    least, jitter = LEAST_WHITE + given.jumps, (TIMING_SIGMA * given.speed) ** 2
    yield Observation(r.FIX, misfit.real, {Source.FIXED: least, Source.FIX: along, Source.FIX_TIMING: jitter})
    yield Observation(r.FIX, misfit.imag, {Source.FIXED: least, Source.FIX: across})


def _altitude(x: Bicycle, given: Circumstances) -> Iterator[Observation]:
    altitude, mount = given.drive.channels[r.ALTITUDE], given.drive.geometry.antenna
    about = given.about
    ahead = about[s.SPEED].value * (altitude.offset - about[s.FIX_LAG].value) + mount[0] + about[s.ANTENNA_X].value
    expected = x[s.Z] + mount[2] + x.slope * ahead + x[s.FIX_ERROR_Z]
    yield Observation(
        r.ALTITUDE, altitude.value - expected, {Source.FIXED: LEAST_WHITE, Source.ALTITUDE: altitude.variance}
    )


def _wheel(x: Bicycle, given: Circumstances) -> Iterator[Observation]:
    """The lag shows only through the slow part of the acceleration: faster, the tyres wind up and the body rocks."""
    drive, wheel = given.drive, given.wheel
    lag = given.about[s.WHEEL_LAG].value
    trend = drive.mean_over(TREND_TIME, drive.mean_over(TREND_TIME, given.about[s.ACCELERATION].value))
    expected = x.after(s.SPEED, wheel.offset - lag) - (x[s.WHEEL_LAG] - lag) * trend
    if drive.geometry.wheel[1] or x[s.WHEEL_Y].slopes:
        expected = expected - x.turn_rate * (x[s.WHEEL_Y] + drive.geometry.wheel[1])
    lasting = (SPEED_DENSITY[0] + SPEED_DENSITY[1] * given.speed) ** 2 / max(drive.step, wheel.interval)
    yield Observation(r.WHEEL, wheel.value - expected, {Source.WHEEL: wheel.variance + lasting})


def _steering(x: Bicycle, given: Circumstances) -> Iterator[Observation]:
    steering = given.drive.channels[r.STEERING]
    misfit = steering.value - x.after(s.STEERING, steering.offset)
    yield Observation(r.STEERING, misfit, {Source.STEERING: STEERING_SIGMA**2})


def _gyro(x: Bicycle, given: Circumstances) -> Iterator[Observation]:
    drive, about, gyro = given.drive, given.about, given.drive.channels[r.GYRO_Z]
    expected = x.turn_rate
    if follows_attitude(given):
        roll, pitch = about[s.ROLL].value, about[s.PITCH].value
        pitching = np.nan_to_num(drive.channels[r.GYRO_Y].value) - about[s.GYRO_BIAS_Y].value
        expected = expected * (np.cos(pitch) / np.cos(roll)) - pitching * np.tan(roll)
    density = TURN_DENSITY[0] + TURN_DENSITY[1] * given.speed if drive.has(r.WHEEL_TURN) else NOISE_DENSITY[0]
    variance = np.maximum(density**2 / drive.step, gyro.variance)
    yield Observation(r.GYRO_Z, gyro.value - expected - x[s.GYRO_BIAS_Z], {Source.GYRO: variance})


def _force(x: Bicycle, given: Circumstances) -> Iterator[Observation]:
    """The acceleration of the IMU's place, in its axes, less gravity."""
    drive, about = given.drive, given.about
    arm, turn = x[s.IMU_X] + complex(*drive.geometry.imu[:2]), about.true_turn_rate.value
    swing = 1j * _rate_of(turn, given) - turn**2
    own = x[s.ACCELERATION] * (x[s.DISTANCE_GAIN] + 1.0) * (x[s.DIVE] + 1.0)
    own = own + x.lateral_acceleration * (x[s.LEAN] + 1.0) * 1j + arm * swing
    own = own + _sliding(given)
    felt = own * (-x[s.TILT_YAW]).direction()
    pitch, roll = x[s.PITCH].direction(), x[s.ROLL].direction()
    expected = {
        r.FORCE_X: (felt.real - pitch.imag * GRAVITY + x[s.FORCE_BIAS_X], Source.FORCE_X),
        r.FORCE_Y: (felt.imag + roll.imag * pitch.real * GRAVITY + x[s.FORCE_BIAS_Y], Source.FORCE_Y),
    }
    for name, (force, source) in expected.items():
        if drive.has(name):
            variance = np.maximum(NOISE_DENSITY[1] ** 2 / drive.step, drive.channels[name].variance)
            yield Observation(name, drive.channels[name].value - force, {source: variance})


def _sliding(given: Circumstances) -> Any:
    """The acceleration that comes of the rear axle's sideways speed."""
    aside = (given.about.true_speed * given.about.slip_angle).value
    return 1j * _rate_of(aside, given) - aside * given.about.true_turn_rate.value


def _rate_of(values: Array, given: Circumstances) -> Array:
    return np.gradient(values, given.drive.step)


MODELS = {
    r.FIX: _fix,
    r.ALTITUDE: _altitude,
    r.WHEEL: _wheel,
    r.STEERING: _steering,
    r.GYRO_Z: _gyro,
    r.FORCE_X: _force,
}
