"""A recorded drive, made ready for the commands that estimate from it: read, repaired and diagnosed."""

import heapq
from pathlib import Path
from typing import NamedTuple

from drive_stack.bags.reader import SENSOR_INPUTS, Bag
from drive_stack.configuration import Parameters, load_parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import SensorLog
from drive_stack.offline.diagnosis.checks import diagnose
from drive_stack.offline.diagnosis.findings import Finding, Level, settings_of
from drive_stack.offline.diagnosis.imu import FOUND_MOUNTS
from drive_stack.offline.diagnosis.signals import SERIES

NO_MOTION = "it has neither a NavSatFix nor an Odometry topic in use, so nothing tells the motion"


class Drive(NamedTuple):
    log: SensorLog
    frames: FrameTree
    warning: str = ""  # what was lost, left out or doubted


def open_bag(path: Path, parameters: Parameters, only: tuple[str, ...] = SENSOR_INPUTS) -> Bag:
    """The bag with the topics, the repairs and the excerpt that the parameters name."""
    return Bag(path, parameters.picked_topics(), only, parameters.wiring, parameters.excerpt)


def read_drive(path: Path, parameters: Parameters, finds_mount: bool = False) -> Drive:
    """Raises InputError, with the remedy, if a fault of wiring would make the track wrong.

    For a caller that `finds_mount`, the IMU's rotation, from the drive itself, a wrong one is only a warning.
    """
    with open_bag(path, parameters) as bag:
        log, frames = bag.sensor_log(parameters.frames)
    return checked_drive(Drive(log, frames, bag.warning), parameters, path, finds_mount)


def checked_drive(drive: Drive, parameters: Parameters, source: object, finds_mount: bool = False) -> Drive:
    """As `read_drive`, for measurements that came another way and that `parameters.wiring` has repaired."""
    if not (len(drive.log.gnss) or len(drive.log.wheel)):
        raise InputError(f"{source}: {'; '.join(filter(None, [NO_MOTION, drive.warning]))}")
    log = in_order(drive.log, parameters)
    findings = diagnose(log, drive.frames, parameters)
    if finds_mount and not settings_of(findings, Level.LEFT_OUT):
        findings = [_found(each) if each.kind in FOUND_MOUNTS else each for each in findings]
    if faults := [str(each) for each in findings if each.level == Level.FAULT]:
        raise InputError(f"{source}: {'; '.join(faults)}. `drive-stack inspect` writes its settings as a --params file")
    if settings := settings_of(findings, Level.LEFT_OUT):
        log = SensorLog(filter(None, map(load_parameters(overrides=settings).wiring.repair(), log)))
    warnings = [f"{each.problem}, so it was left out" for each in findings if each.level == Level.LEFT_OUT]
    warnings += [str(each) for each in findings if each.level == Level.WARNING]
    return Drive(log, drive.frames, "; ".join(filter(None, [drive.warning, *warnings])))


def _found(mount: Finding) -> Finding:
    return mount._replace(level=Level.WARNING, problem=f"{mount.problem}, so its axes were taken from the drive")


def in_order(log: SensorLog, parameters: Parameters) -> SensorLog:
    """A converter records each message at its own stamp, so that where a clock was off, the order is too."""
    offsets = {getattr(log, sensor): getattr(parameters.wiring, sensor).clock_offset for sensor in SERIES}
    if not any(abs((ahead := log.ahead_of_recorder(each)) + offset) < abs(ahead) for each, offset in offsets.items()):
        return log
    return SensorLog(heapq.merge(*offsets, log.initial_poses, key=lambda measurement: measurement.stamp))
