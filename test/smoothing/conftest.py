"""Simulated drives through the smoother, and their errors against the truth."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from drive_stack.configuration import load_parameters
from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import wrap
from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import GnssFix
from drive_stack.offline.smooth import readings_of, smooth_log
from drive_stack.simulation.manual_drive import NOMINAL
from drive_stack.smoothing.first_guess import prepare
from drive_stack.smoothing.grid import stretches
from drive_stack.smoothing.pieces import solve_in_pieces
from drive_stack.smoothing.rts import solve_rts


def parameters_with(changes):
    """A change to None leaves a parameter unset."""
    given = NOMINAL | (changes or {})
    return load_parameters(overrides={name: value for name, value in given.items() if value is not None})


def smooth_drive(drive, samples=None, method="rts", changes=None):
    log = SensorLog(drive.measurements() if samples is None else samples)
    result = smooth_log(log, FrameTree(), parameters_with(changes), method)
    states, truth = result.states, drive.truth
    errors = pd.DataFrame({name: states[name] - np.interp(states.stamp, truth.stamp, truth[name]) for name in truth})
    errors = errors.assign(stamp=states.stamp, yaw=wrap(errors.yaw), position=np.hypot(errors.x, errors.y))
    return SimpleNamespace(result=result, states=states, errors=errors, rms=(errors**2).mean() ** 0.5)


def solve_drive(drive):
    (stretch,) = stretches(readings_of(SensorLog(drive.measurements()), FrameTree(), parameters_with({})))
    (piece,) = solve_in_pieces(*prepare(stretch), solve_rts)
    return piece


def with_held_fixes(drive, period):
    """As from a logger that samples a slower receiver."""
    samples, last = [], None
    for each in drive.measurements():
        if isinstance(each, GnssFix):
            last = each if last is None or each.stamp > last.stamp + period - 0.05 else last
            each = last._replace(stamp=each.stamp)
        samples.append(each)
    return samples


@pytest.fixture(scope="session")
def held():
    return with_held_fixes


@pytest.fixture(scope="session")
def smoothed():
    return smooth_drive


@pytest.fixture(scope="session")
def solved():
    return solve_drive


@pytest.fixture(scope="session")
def parameters():
    return parameters_with
