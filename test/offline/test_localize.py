import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.sensors import GnssFix, ImuSample, WheelSample
from drive_stack.offline.localize import localize, localize_measurements
from drive_stack.reports.localization import write_report

START = 1.7e9  # s


def due_north(seconds=10, fixes=True):
    """10 m/s along the meridian of 15° E, from 60° N."""
    for time in np.arange(0, seconds, 0.05).tolist():
        yield ImuSample(START + time, "base_link", (0.0, 0.0, 0.0), (0.0, 0.0, 9.81))
        yield WheelSample(START + time, "base_link", 10.0)
        if fixes:
            longitude, latitude, _ = Geod(ellps="WGS84").fwd(15, 60, 0, 10 * time)
            yield GnssFix(START + time, "base_link", latitude, longitude, 0.0, (1e-3, 1e-3, 1e-3))


def localize_values(values, parameters, gaps=()):
    return localize_measurements(values, FrameTree(), parameters, gaps)


def test_yaw_is_from_true_east_in_a_map_whose_grid_is_turned():
    parameters = load_parameters(overrides={"map.origin.latitude": 60, "map.origin.longitude": 12})
    last = localize_values(due_north(), parameters).states.iloc[-1]
    (x, ahead_x), (y, ahead_y) = MapPlane.about(60, 12).to_map(np.array([60, 60.001]), np.full(2, 15.0))
    assert last.yaw == pytest.approx(np.pi / 2, abs=1e-3)
    assert last.map_yaw == pytest.approx(np.arctan2(ahead_y - y, ahead_x - x), abs=1e-3)
    assert abs(last.map_yaw - last.yaw) > 0.04


def test_rows_do_not_depend_on_what_comes_later():
    opening, whole = (localize_values(due_north(seconds), load_parameters()).states for seconds in (4, 10))
    pd.testing.assert_frame_equal(opening, whole[: len(opening)], check_exact=True)
    assert np.isfinite(whole.to_numpy()).all()
    assert (np.diff(whole.stamp) > 0).all()


def test_without_fixes_the_odom_frame_is_given_and_drawn(tmp_path):
    result = localize_values(due_north(fixes=False), load_parameters())
    assert result.states.latitude.isna().all()
    assert result.states.odom_x.iloc[-1] == pytest.approx(99.5, abs=0.5)
    write_report(result, tmp_path / "report.html", "<b>bag</b>")
    page = (tmp_path / "report.html").read_text()
    assert "x in odom" in page
    assert "<b>bag" not in page


def test_samples_that_are_all_unusable_are_an_error_with_their_reason():
    with pytest.raises(InputError, match="the receiver has no fix"):
        localize_values([GnssFix(float(time), "", 0.0, 0.0, 0.0) for time in range(5)], load_parameters())


def test_a_bag_without_sensors_is_an_error(data):
    with pytest.raises(InputError, match="neither a NavSatFix nor an Odometry"):
        localize(data / "bags/mcap_talker", load_parameters())


def test_an_imu_on_its_side_fails_the_run_until_its_mount_is_given(data):
    husky = data / "bags/ros1_husky/test1.bag"
    assert "imu.mount" in localize(husky, load_parameters()).summary()["failure"]
    summary = localize(husky, load_parameters(overrides={"imu.mount.roll": np.pi / 2})).summary()
    assert summary["failure"] == ""
    assert summary["gnss.refused"] == 0


def test_the_command_follows_a_real_drive(data, tmp_path):
    drive = data / "drives/comma_highway"
    subprocess.run(["drive-stack", "localize", drive, "--params", drive / "params.yaml", "-o", tmp_path], check=True)
    states, truth = pd.read_csv(tmp_path / "comma_highway/states.csv"), pd.read_csv(drive / "reference.csv")
    expected = (np.interp(states.stamp, truth.t, column) for column in (truth.lon, truth.lat))
    metres = Geod(ellps="WGS84").inv(states.longitude, states.latitude, *expected)[2]
    assert np.sqrt(np.mean(metres**2)) < 1.6  # the fixes' own error
    assert json.loads((tmp_path / "comma_highway/summary.json").read_text())["unplaced_s"] < 2
    assert (tmp_path / "comma_highway/report.html").exists()
