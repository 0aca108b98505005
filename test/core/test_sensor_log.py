import math
import tracemalloc

import numpy as np
import pytest

from drive_stack.core.planar import Pose
from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample

EPOCH = 1.7e9 + 0.123456
MIXED = [
    ImuSample(EPOCH, "imu", (0.5, 0.25, -1.0), (0.0, 2.0, 9.75), (0.5, 0.5, 0.5)),
    GnssFix(EPOCH + 0.2, "antenna", 48.123456789012, 11.987654321098, 500.1, (1.0, 2.0, 4.0)),
    WheelSample(EPOCH + 0.1, "base_link", 3.5, 0.125, 0.25, -1.0),
    ImuSample(EPOCH + 0.01, "other", (0.0, 0.0, 1.0), (0.0, 0.0, 9.5)),
    InitialPose(EPOCH, Pose(1.0, 2.0, 0.3)),
    SteeringSample(EPOCH + 0.3, -0.5, True),
    GnssFix(EPOCH + 0.4, "antenna", 0.0, 0.0, 0.0, has_fix=False),
    ImuSample(EPOCH + 0.02, "other", (0.0, 0.0, 2.0), (0.0, 0.0, 9.5)),
]


def test_measurements_come_back_in_the_order_of_arrival():
    log = SensorLog(MIXED * 3000)
    assert list(log) == MIXED * 3000
    assert log.arrivals(log.gnss)[:3].tolist() == [1, 6, 9]


def test_columns_are_the_fields_of_the_measurements():
    log = SensorLog(MIXED)
    for kind, columns in ((ImuSample, log.imu), (GnssFix, log.gnss), (WheelSample, log.wheel)):
        for name in set(kind._fields) - {"frame"}:
            np.testing.assert_array_equal(getattr(columns, name), [getattr(m, name) for m in MIXED if type(m) is kind])
    assert (log.imu.frame, log.imu.frames) == ("other", ["imu", "other"])
    assert (log.steering.angle.tolist(), log.steering.at_steering_wheel.tolist()) == ([-0.5], [True])


def test_an_empty_log_has_empty_columns():
    log = SensorLog()
    assert (len(log), list(log), log.imu.frame) == (0, [], "")
    assert log.imu.turn_rate.shape == log.imu.turn_rate_variance.shape == (0, 3)


def test_a_column_that_is_held_stays_as_it_was_while_the_log_grows():
    log = SensorLog(MIXED)
    held = log.imu.stamp
    log.append(MIXED[0])
    assert (len(held), len(log.imu.stamp)) == (3, 4)
    with pytest.raises(ValueError, match="read-only"):
        held[0] = 0.0


def test_numbers_that_are_no_numbers_are_kept_for_others_to_judge():
    log = SensorLog([WheelSample(0.0, "", math.nan, 1.8e308, 1e300)])
    assert np.isnan(log.wheel.speed[0])
    assert log.wheel.turn_rate[0] == log.wheel.speed_variance[0] == math.inf


def test_an_imu_sample_takes_under_40_bytes():
    tracemalloc.start()
    log = SensorLog(MIXED[0]._replace(stamp=row / 200) for row in range(60_000))
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size / len(log) < 40
