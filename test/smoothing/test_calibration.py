from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree, StaticTransform
from drive_stack.core.sensor_log import SensorLog
from drive_stack.offline.calibrate import calibration_of, survey_log
from drive_stack.offline.localize import localize_measurements
from drive_stack.simulation.manual_drive import MISCALIBRATED, ManualDrive

ANGLES = ["imu.mount.roll", "imu.mount.pitch", "imu.mount.yaw"]


def calibrated(given, *drives):
    return calibration_of([survey_log(SensorLog(each.measurements()), FrameTree(), given) for each in drives], given)


def assert_recovered(table, planted):
    for name, value in planted.items():
        assert abs(table.value[name] - value) <= 2.5 * table.sigma[name], name


@pytest.fixture(scope="module")
def first(parameters):
    return calibrated(parameters({}), MISCALIBRATED)


def test_planted_values_are_recovered_within_their_uncertainty(first):
    assert_recovered(first.table, MISCALIBRATED.calibration())
    assert first.table.value["vehicle.steering_ratio"] == pytest.approx(MISCALIBRATED.steering_ratio, rel=0.005)
    assert first.table.value["gnss.mount.x"] == pytest.approx(MISCALIBRATED.antenna[0], abs=0.05)


def test_a_second_calibration_finds_nothing_more_to_change(first):
    table = calibrated(first.parameters, MISCALIBRATED).table
    assert ((table.value - table.given).abs() <= 0.5 * table.sigma).all()


def test_the_calibration_puts_base_link_where_it_was(first, smoothed):
    drive = replace(MISCALIBRATED, seconds=60.0, seed=5)
    assert smoothed(drive).rms.position > 0.5
    assert smoothed(drive, changes=first.settings()).rms.position < 0.1


def test_the_estimator_reads_the_calibration_in_the_same_sense(first):
    drive = replace(MISCALIBRATED, seconds=40.0, seed=5)
    states = localize_measurements(drive.measurements(), FrameTree(), first.parameters, [(28.0, 40.0)]).states
    true = np.interp(states.stamp, drive.truth.stamp, drive.truth.x + 1j * drive.truth.y)
    assert np.abs(states.x + 1j * states.y - true)[states.stamp > 15].max() < 0.4


def test_a_late_imu_is_told_from_late_fixes(parameters):
    drive = ManualDrive(seconds=90.0, imu_delay=0.09, wheel_delay=0.03)
    table = calibrated(parameters({}), drive).table
    assert_recovered(table, {name: value for name, value in drive.calibration().items() if name.endswith("delay")})


def test_a_speedometers_lag_is_not_blamed_on_the_imu_and_is_written_as_far_as_it_may_be(parameters):
    table = calibrated(parameters({}), ManualDrive(90.0, wheel_rate=4.0, wheel_delay=1.1, steering_rate=0)).table
    assert table.value["wheel.delay"] == 1.0
    assert table.note["wheel.delay"].startswith("found 1.")
    assert_recovered(table, {"imu.mount.x": 0.0, "gnss.mount.x": 0.0})
    assert table.value[["imu.delay", "gnss.delay"]].abs().max() < 0.02


def test_a_straight_road_at_one_speed_leaves_the_rest_alone(parameters):
    drive = replace(
        MISCALIBRATED, seconds=60.0, speed=lambda time: 20 + 0 * time, road_wheel_angle=lambda time: 0 * time
    )
    result = calibrated(parameters({}), drive)
    undetermined = result.table[result.table.value.isna()]
    assert {"vehicle.steering_ratio", "vehicle.understeer", "gnss.mount.x", "gnss.delay"} <= set(undetermined.index)
    assert undetermined.note.str.startswith("needs").all()
    assert result.parameters.vehicle == parameters({}).vehicle
    assert result.parameters.wheel.scale == pytest.approx(drive.wheel_scale, abs=0.002)


@pytest.mark.parametrize("told", [False, True])
def test_an_imu_that_lies_on_its_side_is_found_with_or_without_a_rough_mount(parameters, told):
    drive = ManualDrive(seconds=90.0, imu_angles=(1.6, 0.04, -1.5))
    rough = dict(zip(ANGLES, (np.pi / 2, 0.0, -np.pi / 2), strict=True)) if told else {}
    found = Rotation.from_euler("xyz", calibrated(parameters(rough), drive).table.value[ANGLES].tolist())
    assert (found * Rotation.from_euler("xyz", drive.imu_angles).inv()).magnitude() < 0.012


def test_several_drives_know_more_than_each(parameters):
    drives = [replace(MISCALIBRATED, seconds=60.0, seed=seed, fix_sigma=1.0, fix_rate=2.0) for seed in range(3)]
    alone, together = calibrated(parameters({}), drives[0]).table, calibrated(parameters({}), *drives).table
    assert together.sigma["gnss.delay"] < 0.8 * alone.sigma["gnss.delay"]
    planted = MISCALIBRATED.calibration()
    assert_recovered(together, {name: planted[name] for name in ("wheel.scale", "vehicle.steering_ratio")})


def test_drives_that_disagree_widen_the_uncertainty(parameters):
    drives = [ManualDrive(seconds=40.0, wheel_scale=scale) for scale in (0.99, 1.01)]
    assert calibrated(parameters({}), *drives).table.sigma["wheel.scale"] > 0.005


def test_drives_with_different_mounts_are_not_pooled(parameters):
    log, given, moved = SensorLog(ManualDrive(seconds=10.0).measurements()), parameters({}), FrameTree()
    moved.add(StaticTransform("base_link", "gnss", (1.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)))
    with pytest.raises(InputError, match=r"gnss\.mount\.x"):
        calibration_of([survey_log(log, frames, given) for frames in (FrameTree(), moved)], given)
