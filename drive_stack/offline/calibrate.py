"""A vehicle's calibration from recordings of ordinary driving."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from drive_stack.configuration import Parameters
from drive_stack.core.declaration import is_set, leaves
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.parameter_files import updated
from drive_stack.core.sensor_log import SensorLog
from drive_stack.offline.drives import read_drive
from drive_stack.offline.smooth import doubts_of, readings_of, sensors_of
from drive_stack.smoothing import readings as r
from drive_stack.smoothing.calibration import Fitted, fit, given_values
from drive_stack.smoothing.doubts import BLIND, LATE, UNSETTLED
from drive_stack.smoothing.evidence import Evidence, pooled
from drive_stack.smoothing.recording import smooth_recording

SIGNALS = {"gnss": [r.FIX], "imu": [*r.GYRO, *r.FORCE], "wheel": [r.WHEEL], "steering": [r.STEERING]}
SAME_MOUNT = 1e-3  # m or rad
MOST_CONTRADICTED = 0.1  # of the time
DECLARED = {name: declared for name, declared, _ in leaves(Parameters())}
DIGITS = 5  # after the point; far finer than any drive shows


class Survey(NamedTuple):
    """What one recording shows."""

    evidence: Evidence
    given: dict[str, float]  # the values that the evidence corrects; NaN for a sensor that is absent
    warning: str = ""


class Calibration(NamedTuple):
    table: pd.DataFrame  # by parameter: given, value (NaN if not determined), sigma, note
    parameters: Parameters  # those that were given, with the determined values in place

    def settings(self) -> dict[str, object]:
        """All that a parameter file must hold: the determined values, and what was given about the vehicle."""
        defaults, found = {name: value for name, _, value in leaves(Parameters())}, self.table.value.dropna()
        return {
            name: value
            for name, _, value in leaves(self.parameters)
            if name in found or (is_set(value) and value != defaults[name] and not name.startswith("excerpt."))
        }


def calibrate(paths: Iterable[Path], parameters: Parameters) -> Calibration:
    """From one or more bags of one vehicle, with its sensors mounted alike."""
    return calibration_of([survey(path, parameters) for path in paths], parameters)


def survey(path: Path, parameters: Parameters) -> Survey:
    drive = read_drive(path, parameters, finds_mount=True)
    found = survey_log(drive.log, drive.frames, parameters)
    return found._replace(warning="; ".join(filter(None, [drive.warning, found.warning])))


def survey_log(log: SensorLog, frames: FrameTree, parameters: Parameters) -> Survey:
    readings = readings_of(log, frames, parameters)
    recording = smooth_recording(readings, "rts")
    del recording.doubts[LATE]  # which is what is fitted here
    if BLIND in recording.doubts and len(recording.evidence) == 1:
        raise InputError(f"{BLIND}: record a drive with turns, braking and a stop")
    contradicted = sum(seconds for reason, seconds in recording.doubts.items() if reason not in (UNSETTLED, BLIND))
    if contradicted > MOST_CONTRADICTED * np.ptp(recording.track["stamp"]):
        raise InputError(f"{doubts_of(recording)}: look for a wiring fault with `drive-stack inspect`")
    given = given_values(sensors_of(parameters), readings.geometry)
    absent = tuple(f"{sensor}." for sensor, names in SIGNALS.items() if not readings.signals.keys() & names)
    absent += () if log.steering.at_steering_wheel.any() else ("vehicle.steering_ratio",)
    given = {name: math.nan if name.startswith(absent) else value for name, value in given.items()}
    return Survey(pooled(recording.evidence), given, doubts_of(recording))


def calibration_of(surveys: Sequence[Survey], parameters: Parameters) -> Calibration:
    given = pd.DataFrame([each.given for each in surveys])
    if differing := list(given.columns[given.max() - given.min() > SAME_MOUNT]):
        raise InputError(f"the bags' TF differ in {', '.join(differing)}: calibrate each mounting by itself")
    rows = fit(pooled([each.evidence for each in surveys]), given.mean().to_dict())
    table = pd.DataFrame(map(_within_bounds, rows), columns=Fitted._fields).set_index("parameter")
    table["value"] = np.round(table.value, DIGITS) + 0.0  # which leaves no negative zero
    return Calibration(table, updated(parameters, table.value.dropna().to_dict(), "the calibration"))


def _within_bounds(row: Fitted) -> Fitted:
    bounds = DECLARED[row.parameter].metadata["bounds"]
    least, most = bounds.get("ge", -math.inf), bounds.get("le", math.inf)
    if row.value < least or row.value > most:
        note = f"found {row.value:.4g}, beyond what this parameter takes"
        return row._replace(value=min(max(row.value, least), most), note=note)
    return row
