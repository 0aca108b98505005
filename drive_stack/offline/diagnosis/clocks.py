"""Sensors whose clocks differ.

Three things show it: the same motion appears at different stamps; messages that arrive together bear different stamps;
one sensor's recording begins and ends later than another's by the same time. They are heard in that order, since a
message may also just be late.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from drive_stack.configuration import Parameters
from drive_stack.core.arrays import Array
from drive_stack.core.sensor_log import SensorLog
from drive_stack.offline.diagnosis.agreement import Lags, lags
from drive_stack.offline.diagnosis.findings import Finding, Level
from drive_stack.offline.diagnosis.samples import LEAST_ROWS, TITLES
from drive_stack.offline.diagnosis.series import CELL, Series
from drive_stack.offline.diagnosis.signals import SERIES, Signals

# s by the motion: more than the first is worth a warning, and more than the second is a fault. A phone's fixes or a
# diagnostic port's speed come up to a second late with sound clocks.
DELAYED, OFF = 0.3, 1.25
LATE = 0.75  # s; the order of arrival shows no less
APART = 2.0  # s by the order of arrival alone, beyond any usual latency
LONGEST_INTERVAL = 2.5  # s between the messages that bracket another's arrival
UNSTEADY = 0.1  # the share of messages that may arrive APART from their sensor's usual offset
MOST_ROWS = 5000  # that are looked at for their arrival
LEAST_SPEED, LEAST_TURN, LEAST_ACCELERATION, LEAST_CURVATURE = 0.05, 0.002, 0.05, 1e-4  # changes that count, in SI
YAW_RESPONSE = 0.25  # s from the steering to the turn
BY_HAND = 10.0  # s by which one sensor may simply have been started and stopped after another
SAME_LENGTH = 0.5  # s by which two sensors' recordings may differ, if they were started and stopped together
CLOCKED = ("wheel", "imu", "gnss")  # where nothing else decides, an earlier one is believed


def check_clocks(log: SensorLog, signals: Signals, parameters: Parameters) -> Iterator[Finding]:
    present = [sensor for sensor in CLOCKED if _extent(signals, sensor)]
    offsets: dict[tuple[str, str], float] = {}  # s, by which the first of a pair is ahead
    for pair in combinations(present[::-1], 2):
        offsets[pair] = _offset(
            log, signals, pair, _motion(signals.for_fixes()[0] if "gnss" in pair else signals, pair)
        )
    culprit, offset = _culprit(log, present, offsets)
    while culprit:
        present.remove(culprit)
        yield _finding(culprit, offset, present, signals, parameters)
        culprit, offset = _culprit(log, present, offsets)
    if len(present) == sum(bool(_extent(signals, sensor)) for sensor in CLOCKED):
        yield from _arrivals(log, signals, present, parameters)


def check_steering_clock(log: SensorLog, signals: Signals, parameters: Parameters, curvature: Series) -> list[Finding]:
    """It comes after the others, because only a speed and a turn rate on one clock make a curvature."""
    others = [sensor for sensor in CLOCKED if _extent(signals, sensor)]
    if not (others and len(signals.steering)):
        return []
    slack = YAW_RESPONSE + (0.0 if len(signals.yaw_rate()) else signals.course_slack())
    motion = lags(signals.blurred(signals.steering), curvature, LEAST_CURVATURE, slack)
    offset = _offset(log, signals, ("steering", others[0]), motion)
    return [_finding("steering", offset, others, signals, parameters)] if abs(offset) > DELAYED else []


def _motion(signals: Signals, pair: tuple[str, str]) -> Lags | None:
    """The lags by whichever part of the motion the two sensors agree on best."""
    speed = signals.speed.holding(np.abs(signals.speed.values)).smoothed(signals.span)
    turn, force = signals.blurred(signals.yaw_rate()), signals.level_force()
    forward = force.holding(force.values.real).smoothed(signals.span)
    if pair == ("imu", "wheel"):
        found = [
            lags(turn, signals.blurred(signals.wheel_turn), LEAST_TURN),
            lags(forward, signals.speed.rate(signals.span), LEAST_ACCELERATION),
        ]
    elif pair == ("gnss", "imu"):
        found = [
            lags(signals.course_rate(), turn, LEAST_TURN, signals.course_slack()),
            lags(signals.ground_speed().rate(signals.span), forward.smoothed(signals.span), LEAST_ACCELERATION),
        ]
    else:
        found = [lags(signals.ground_speed(), speed, LEAST_SPEED)]
    return min(filter(None, found), key=lambda each: (not each.fits(0), each.residual.min()), default=None)


def _offset(log: SensorLog, signals: Signals, pair: tuple[str, str], motion: Lags | None) -> float:
    """How far the first sensor's clock is ahead; NaN if nothing shows it."""
    arrival = _median(_arrival_offsets(log, signals, pair))
    if motion and not motion.fits(0):
        return motion.nearest(arrival if abs(arrival) > APART else 0.0)
    if abs(arrival) > APART and (not motion or motion.fits(arrival)):
        return arrival
    if motion:
        return 0.0
    (first, first_end), (second, second_end) = (_extent(signals, sensor) for sensor in pair)
    starts, ends = first - second, first_end - second_end
    is_shifted = abs(starts - ends) < SAME_LENGTH and abs(starts) > BY_HAND
    is_disjoint = max(first - second_end, second - first_end) > first_end - first
    return (starts + ends) / 2 if is_shifted or is_disjoint else math.nan


def _extent(signals: Signals, sensor: str) -> tuple[float, ...]:
    """The first and last time of a sensor's series; () if it has none."""
    series = max((getattr(signals, name) for name in SERIES[sensor]), key=len)
    return (series.start * CELL, (series.start + len(series)) * CELL) if len(series) else ()


def _arrival_offsets(log: SensorLog, signals: Signals, pair: tuple[str, str]) -> Array:
    """The first sensor's stamps, less the second's time as each arrived."""
    first, second = (getattr(log, sensor) for sensor in pair)
    rows = np.arange(0, len(first), len(first) // MOST_ROWS + 1)
    after = np.searchsorted(log.arrivals(second), log.arrivals(first)[rows])
    inside = (after > 0) & (after < len(second))
    earlier, later = second.stamp[after[inside] - 1], second.stamp[after[inside]]
    offsets = first.stamp[rows[inside]] - (earlier + later) / 2 - signals.shifts[pair[0]] + signals.shifts[pair[1]]
    return offsets[(np.abs(later - earlier) < LONGEST_INTERVAL) & np.isfinite(offsets)]


def _median(offsets: Array) -> float:
    """NaN unless the offsets are enough, and steady."""
    if len(offsets) < LEAST_ROWS / 2:
        return math.nan
    middle = float(np.median(offsets))
    return middle if np.mean(np.abs(offsets - middle) > APART) <= UNSTEADY else math.nan


def _culprit(log: SensorLog, sensors: list[str], offsets: dict[tuple[str, str], float]) -> tuple[str, float]:
    """The sensor that most others contradict and fewest bear out.

    Of equals it is the one furthest from the recorder's clock, or the one that a delay would explain.
    """
    ahead = offsets | {(second, first): -offset for (first, second), offset in offsets.items()}
    suspects = []
    for sensor in sensors:
        seen = [ahead[sensor, other] for other in sensors if other != sensor]
        off = [offset for offset in seen if abs(offset) > DELAYED]
        if (votes := len(off) - sum(abs(offset) <= DELAYED for offset in seen)) > 0:
            from_recorder = abs(log.ahead_of_recorder(getattr(log, sensor)))
            rank = votes, from_recorder if from_recorder > DELAYED else 0.0, 0 < off[0] <= OFF, CLOCKED.index(sensor)
            suspects.append((rank, sensor, off[0]))
    return max(suspects)[1:] if suspects else ("", 0.0)


def _finding(sensor: str, offset: float, others: list[str], signals: Signals, parameters: Parameters) -> Finding:
    signals.shift(sensor, offset)
    whose = f"{TITLES[others[0]]}'s" if len(others) == 1 else "the other sensors'"
    problem = f"{TITLES[sensor]}'s stamps are {abs(offset):.2f} s {'ahead of' if offset > 0 else 'behind'} {whose}"
    settings = {f"wiring.{sensor}.clock_offset": round(getattr(parameters.wiring, sensor).clock_offset + offset, 2)}
    if abs(offset) > OFF:
        return Finding(Level.FAULT, sensor, "clock", problem, "stamp all sensors by one clock", settings)
    return Finding(Level.WARNING, sensor, "delay", problem, "have `drive-stack calibrate` fit its delay", settings)


def _arrivals(log: SensorLog, signals: Signals, present: list[str], parameters: Parameters) -> Iterator[Finding]:
    """What is left where the clocks agree: messages that come late, and a clock that steps or drifts."""
    for sensor in present[1:]:
        offsets = _arrival_offsets(log, signals, (sensor, present[0]))
        if len(offsets) < LEAST_ROWS:
            continue
        if math.isnan(usual := _median(offsets)):
            early, late = np.quantile(offsets, [UNSTEADY / 2, 1 - UNSTEADY / 2])
            problem = f"{TITLES[sensor]}'s clock steps or drifts by {late - early:.1f} s against {TITLES[present[0]]}'s"
            yield Finding(Level.WARNING, sensor, "unsteady clock", problem, "stamp all sensors by one clock")
        elif abs(usual) > max(parameters.estimator.history, LATE):
            late = sensor if usual < 0 else present[0]
            problem = f"{TITLES[late]}'s messages arrive {abs(usual):.1f} s late, too late for the estimator"
            cure = f"shorten their way, or set estimator.history above {abs(usual):.1f}"
            yield Finding(Level.WARNING, late, "late", problem, cure)
