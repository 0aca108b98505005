"""The checks in their order: each may lean on what the earlier ones have borne out or repaired."""

from collections.abc import Iterator

import numpy as np

from drive_stack.configuration import Parameters
from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import SensorLog
from drive_stack.offline.diagnosis import clocks, imu, wheels
from drive_stack.offline.diagnosis.agreement import SLOW, size
from drive_stack.offline.diagnosis.findings import Finding, Level, worst_first
from drive_stack.offline.diagnosis.samples import check_samples
from drive_stack.offline.diagnosis.signals import Signals, Z


def diagnose(log: SensorLog, frames: FrameTree, parameters: Parameters) -> list[Finding]:
    """What is wrong with a drive, worst first. The log is as `parameters.wiring` has already repaired it."""
    with np.errstate(all="ignore"):  # cells without a value are NaN
        findings = list(_findings(log, Signals(log, frames, parameters), frames, parameters))
    # Two faults of one reading share a parameter, and the later one's value repairs both.
    final = {name: value for each in findings for name, value in each.settings.items()}
    return worst_first(each._replace(settings={name: final[name] for name in each.settings}) for each in findings)


def _findings(log: SensorLog, signals: Signals, frames: FrameTree, parameters: Parameters) -> Iterator[Finding]:
    yield from check_samples(log, signals, frames, parameters)
    yield from imu.check_accelerometer(signals, parameters)
    given, up = signals.mount, imu.level(signals)
    yield from wheels.check_axes(signals)
    yield from clocks.check_clocks(log, signals, parameters)
    yield from wheels.check_speed(signals, parameters)
    findings, inverted = imu.check_gyro(signals, parameters)
    yield from findings
    if inverted:
        findings, up = _blame_inversion(signals, parameters, given, up)
        yield from findings
    yield from wheels.check_wheel_turn(signals, parameters)
    yield from wheels.check_direction(signals, parameters)
    yield from imu.check_mount(signals, parameters, given, up)
    yield from clocks.check_steering_clock(log, signals, parameters, wheels.curvature(signals))
    yield from wheels.check_steering(signals, parameters)
    if (len(log.gnss) or len(log.wheel)) and size(signals.best_turn().changes(SLOW).known) < imu.CLEAR_TURN / 2:
        problem = "the vehicle hardly turns, so a wrong sign, scale or clock may go unseen"
        yield Finding(Level.NOTE, "", "little motion", problem, "record a minute with bends, a stop and a start")


def _blame_inversion(
    signals: Signals, parameters: Parameters, given: Array, up: Array | None
) -> tuple[list[Finding], Array | None]:
    """Why the gyro turns against the fixes; and where gravity points once that is put right, if not up."""
    if up is not None and up[Z] < -0.5:  # it was upright as given, and the accelerometer turned it over
        signals.mount = given
        return [imu.negate_force(signals, parameters)], imu.level(signals)
    if not signals.has_gravity:
        signals.mount = imu.FLIP @ given
        if (fit := imu.force_gain(signals)) and not (imu.force_gain(signals, mirrored=True) or fit).misfit < fit.misfit:
            return [], None
        signals.mount = given
    cure = "send them positive anticlockwise, as seen from above"
    return [imu.gyro_scale(-1.0, "gyro sign", "have the wrong sign", cure, signals, parameters)], up
