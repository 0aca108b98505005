"""Fixes that are not of this drive at all. Those that are merely poor are weighed down later, in `noise`.

The fixes less the track by odometry change slowly. They are cut into runs where they jump or pause, and the runs are
kept that cover the most time, less a price for each jump that is left between them.
"""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing import readings as r
from drive_stack.smoothing.grid import Channel, Drive

JUMP_PRICE = 60.0  # s of fixes: a run that is shorter goes, rather than that the track should jump
GATE = 6.0  # standard deviations of the fixes
SMALL_JUMP = 2.0  # m
SCATTER_TIME = 5.0  # s over which the fixes show whether they are worse than stated
DRIFT = (0.3, 0.7, 2.0)  # of the distance, by which odometry may err: with a gyro, with steering, and with neither
UNSEEN_ACCELERATION = 2.0  # m/s², where no wheels tell the speed
UNSEEN_SPEED = 15.0  # m/s, the most that it adds up to
PAUSE = 3.0  # s
JUMP = (0.25, 8.0)  # m, and times the usual unevenness, beyond which the receiver's error has jumped
LOOK_BACK = 300  # runs
HELD_SPEED = 0.2  # m/s
LONGEST_HOLD = 2.5  # s


def held_fixes(drive: Drive) -> Array:
    """The knots at which a receiver sent its last fix again while the vehicle moved, as one does in a tunnel."""
    knots = np.flatnonzero(drive.channels[r.FIX].present)
    place, time = drive.channels[r.FIX].value[knots], drive.time[knots]
    is_new = np.r_[True, np.diff(place) != 0]
    if drive.has(r.WHEEL):
        return knots[~is_new & (np.abs(drive.channels[r.WHEEL].filled()[knots]) > HELD_SPEED)]
    seconds, metres = np.diff(time[is_new]), np.abs(np.diff(place[is_new]))
    was_moving = np.r_[(metres > HELD_SPEED * seconds) & ((seconds < LONGEST_HOLD) | (metres > 3 * seconds)), False]
    return knots[~is_new & was_moving[np.cumsum(is_new) - 1]]


def false_fixes(drive: Drive, track: Array, speed: Array) -> Array:
    """Their knots. `track` is by odometry, as x + i y, with the right heading but any origin."""
    fixes = drive.channels[r.FIX]
    knots = np.flatnonzero(fixes.present)
    time, distance = drive.time[knots], drive.integral(np.abs(speed))[knots]
    error = fixes.value[knots] - (track + np.gradient(track, drive.step) * fixes.offset)[knots]
    sigma = np.sqrt(fixes.variance.real + fixes.variance.imag)[knots]
    later = np.searchsorted(time, time + SCATTER_TIME).clip(max=len(time) - 1)
    sigma = np.maximum(sigma, np.minimum(sigma / np.median(sigma), 1.0) * np.median(np.abs(error[later] - error)))
    unsensed = np.cumsum(~_speed_is_sensed(drive))[knots] * drive.step
    drift = DRIFT[0 if drive.has(r.GYRO_Z) else 1 if drive.has(r.STEERING) else 2]

    def misfit(before: Array, after: Array) -> Array:
        allowed = SMALL_JUMP + GATE * np.maximum(sigma[before], sigma[after])
        allowed += drift * (distance[after] - distance[before])
        blind = unsensed[after] - unsensed[before]
        allowed += blind * np.minimum(UNSEEN_ACCELERATION * blind / 2, UNSEEN_SPEED)
        return np.abs(error[after] - error[before]) / allowed

    each = np.arange(len(knots))
    cuts = np.flatnonzero((misfit(each[:-1], each[1:]) > 1) | (np.diff(time) > PAUSE))
    first, last = np.r_[0, cuts + 1], np.r_[cuts, len(knots) - 1]
    worth = time[last] - time[first] + fixes.interval
    best, previous = worth.copy(), np.full(len(first), -1)
    for run in range(1, len(first)):
        earlier = np.arange(max(run - LOOK_BACK, 0), run)
        gains = best[earlier] - JUMP_PRICE * np.minimum(misfit(last[earlier], first[run]), 1.0) ** 4
        if gains.max() > 0:
            best[run], previous[run] = worth[run] + gains.max(), earlier[gains.argmax()]
    kept, run = np.zeros(len(first), bool), int(best.argmax())
    while run >= 0:
        kept[run], run = True, previous[run]
    return knots[~np.repeat(kept, last - first + 1)]


def jumps(fixes: Channel, step: float) -> Array:
    """At each knot, the m² by which its fix steps aside from the way of its neighbours; mostly zero.

    `noise` would not find a jump of decimetres: a smooth track can follow it with only a few fixes left off.
    """
    knots, found = np.flatnonzero(fixes.present), np.zeros(len(fixes.value))
    seconds = np.diff(knots * step + fixes.offset[knots])
    if len(seconds) > 2:
        velocity, usual = np.diff(fixes.value[knots]) / np.maximum(seconds, step / 10), np.median(seconds)
        regular = np.maximum.reduce([seconds[:-2], seconds[1:-1], seconds[2:]]) < 2.5 * usual
        aside = np.abs(np.diff(velocity, 2)) / 2 * seconds[1:-1] * regular
        limit = max(JUMP[0], JUMP[1] * np.quantile(aside, 0.75))
        found[knots[2:-1]] = np.where(aside > limit, aside**2, 0.0)
    return found


def _speed_is_sensed(drive: Drive) -> Array:
    if not drive.has(r.WHEEL):
        return np.zeros(len(drive.time), bool)
    wheel = drive.channels[r.WHEEL]
    return drive.mean_over(3 * wheel.interval + drive.step, wheel.present * 1.0) > 1e-6
