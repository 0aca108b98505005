import numpy as np
import pytest

from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensors import WheelSample
from drive_stack.maps.lane_map import LaneMap
from drive_stack.stack import EstimateStream, make_estimator


def published(stamps):
    stream = EstimateStream(make_estimator(load_parameters(), FrameTree(), None))
    estimates = (stream.add(WheelSample(stamp, "base_link", 5.0)) for stamp in stamps)
    return np.array([estimate.local.stamp for estimate in estimates if estimate])


def test_a_fast_sensor_gives_estimates_at_50_hz():
    assert np.diff(published(100 + np.arange(400) / 200)) == pytest.approx(0.02)


def test_estimates_resume_after_the_sensors_clock_has_leapt_and_come_back():
    stamps = 100 + np.arange(600) / 50
    stamps[100:200] += 60
    assert published(stamps)[-1] == pytest.approx(stamps[-1])


def test_a_map_that_is_nowhere_on_earth_needs_an_origin():
    with pytest.raises(InputError, match=r"map\.origin"):
        make_estimator(load_parameters(), FrameTree(), LaneMap({}))
    with pytest.raises(InputError, match=r"map\.origin\.longitude"):
        make_estimator(load_parameters(overrides={"map.origin.latitude": 48}), FrameTree(), None)
