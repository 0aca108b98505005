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
from drive_stack.offline.accuracy import Reference
from drive_stack.offline.localize import localize, localize_measurements, measured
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


def test_an_imu_on_its_side_stops_the_run_until_its_mount_is_given(data):
    husky = data / "bags/ros1_husky/test1.bag"
    with pytest.raises(InputError, match=r"imu\.mount\.roll"):
        localize(husky, load_parameters())
    mount = {"imu.mount.y": -0.3, "imu.mount.z": 0.52, "imu.mount.roll": np.pi / 2, "imu.mount.yaw": -np.pi / 2}
    result = localize(husky, load_parameters(overrides=mount))
    (x, y), fix = result.states[["x", "y"]].iloc[-1], result.fixes.iloc[-1]
    assert np.hypot(x - fix.x, y - fix.y) < 5
    assert result.summary()["failure"] == ""
    assert "wheel.sign" not in result.details


def test_a_robot_whose_wheels_spin_runs_and_is_reported(data):
    result = localize(data / "bags/ros1_jackal/test2.bag", load_parameters())
    assert "is not the wheels'" in result.details["imu.reasons"]
    assert result.summary()["distance_m"] == pytest.approx(80, abs=10)


def test_fixes_in_a_gap_never_reach_the_estimator():
    withheld = localize_values(due_north(), load_parameters(), [(4.02, 7.02)])
    first, last = withheld.fixes.stamp[withheld.fixes.dropped].iloc[[0, -1]]
    assert (first - withheld.start, last - withheld.start) == pytest.approx((4.05, 7.0), abs=1e-5)
    absent = (each for each in due_north() if not (type(each) is GnssFix and first <= each.stamp <= last))
    pd.testing.assert_frame_equal(withheld.states, localize_values(absent, load_parameters()).states, check_exact=True)


def test_errors_and_drift_are_those_planted_in_a_reference():
    """It follows a point 2 m ahead of base_link, slides east by 1 % of the way, and reads 1° to the right."""
    time = np.arange(0, 10, 0.1)
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(15 + 0 * time, 60 + 0 * time, 0 * time, 10 * time + 2)
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(longitude, latitude, 90 + 0 * time, 0.1 * time)
    columns = {"latitude": latitude, "longitude": longitude, "yaw": np.radians(89), "speed": 10.5}
    reference = Reference(pd.DataFrame({"stamp": START + time, **columns}), (2.0, 0.0))
    result = measured(localize_values(due_north(), load_parameters(), [(4, 9)]), reference, [(4, 9)])
    last, summary = result.errors.iloc[-1], result.summary()
    assert (last.east, last.north, last.along, last.across) == pytest.approx((-0.99, 0, 0, 0.99), abs=0.02)
    assert summary["drift_percent"] == pytest.approx(1, abs=0.05)
    assert (summary["heading_rms_deg"], summary["speed_rms_m_s"]) == pytest.approx((1, 0.5), abs=0.02)
    assert "drift_m" not in measured(result, Reference(reference.track[:60]), [(4, 9)]).summary()
    with pytest.raises(InputError, match="by the clock of the messages"):
        measured(result, Reference(reference.track.assign(stamp=time)), ())


def test_without_a_reference_the_drift_is_measured_against_the_withheld_fixes(data):
    drive = data / "drives/genesis_fast_lap"
    parameters = load_parameters([drive / "params.yaml"], overrides={"excerpt.duration": 85})
    gap = localize(drive, parameters, gaps=[(60, 80)]).gaps.iloc[0]
    assert gap.driven_m > 100
    assert 0.01 < gap.drift_percent < 0.5
    with pytest.raises(InputError, match="count from its start"):
        localize(drive, parameters, gaps=[(START, START + 20)])


def test_the_command_follows_a_real_drive(data, tmp_path):
    drive = data / "drives/comma_highway"
    options = "--filter", "ukf", "--reference", drive / "reference.csv", "--drop-gnss", "20:40", "-o", tmp_path
    subprocess.run(["drive-stack", "localize", drive, "--params", drive / "params.yaml", *options], check=True)
    states, truth = pd.read_csv(tmp_path / "comma_highway/states.csv"), pd.read_csv(drive / "reference.csv")
    expected = (np.interp(states.stamp, truth.t, column) for column in (truth.lon, truth.lat))
    metres = Geod(ellps="WGS84").inv(states.longitude, states.latitude, *expected)[2]
    assert np.sqrt(np.mean(metres**2)) < 1.6  # the fixes' own error
    summary = json.loads((tmp_path / "comma_highway/summary.json").read_text())
    assert summary["position_rms_m"] == pytest.approx(np.sqrt(np.mean(metres**2)), abs=0.02)
    assert summary["unplaced_s"] < 2
    assert summary["drift_percent"] < 0.5
    page = (tmp_path / "comma_highway/report.html").read_text()
    assert all(heading in page for heading in ("Errors", "Innovations", "Biases", "Drift without fixes"))
