import json
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import wrap
from drive_stack.core.sensor_log import SensorLog
from drive_stack.datasets.references import read_reference
from drive_stack.offline.accuracy import Reference, errors_of, overall
from drive_stack.offline.smooth import smooth, smooth_log
from drive_stack.reports.smoothing import write_smoothing
from drive_stack.simulation.manual_drive import NOMINAL, ManualDrive


@pytest.fixture(scope="module")
def log():
    return SensorLog(ManualDrive(seconds=20.0).measurements())


def test_the_command_writes_a_table_a_bag_and_a_page(tmp_path):
    drive, params = ManualDrive(seconds=20.0), tmp_path / "car.yaml"
    drive.record(tmp_path / "drive.mcap")
    params.write_text(json.dumps({"/**": {"ros__parameters": NOMINAL}}))
    subprocess.run(["drive-stack", "smooth", tmp_path / "drive.mcap", "--params", params, "-o", tmp_path], check=True)
    states, summary = (
        pd.read_csv(tmp_path / "drive/states.csv"),
        json.loads((tmp_path / "drive/summary.json").read_text()),
    )
    for name in ("x", "steering", "steering_rate", "odometry", "acceleration", "jerk"):
        error = states[name] - np.interp(states.stamp, drive.truth.stamp, drive.truth[name])
        assert (error.abs() < 3 * states[f"sigma_{name}"]).mean() > 0.9, name
    assert summary["distance_m"] == pytest.approx(drive.truth.odometry.iloc[-1], abs=0.3)
    assert summary["comfort.peak_acceleration"] == pytest.approx(drive.truth.acceleration.max(), abs=0.05)
    with (tmp_path / "drive/smoothed.mcap").open("rb") as file:
        counts = Counter(channel.topic for _, channel, _ in make_reader(file).iter_messages())
    rows = dict.fromkeys(
        ("/smoother/odometry", "/smoother/fix", "/smoother/joint_states", "/tf"), sum(states.stamp >= 0)
    )
    assert counts == rows | {"/smoother/path": 1}
    with AnyReader([tmp_path / "drive/smoothed.mcap"]) as bag:
        *_, (kind, _, raw) = bag.messages([each for each in bag.connections if each.topic == "/smoother/odometry"])
        assert bag.deserialize(raw, kind.msgtype).pose.pose.position.x == pytest.approx(states.x.iloc[-1])
    assert all(
        name in (tmp_path / "drive/report.html").read_text() for name in ("filtered", "smoothed", "lateral jerk")
    )


def test_yaw_is_from_true_east_and_a_far_origin_changes_nothing_on_the_earth(log):
    near = smooth_log(log, FrameTree(), load_parameters(overrides=NOMINAL)).states
    far = smooth_log(log, FrameTree(), load_parameters(overrides=NOMINAL | {"map.origin.longitude": 7.0})).states
    assert np.abs(wrap(far.map_yaw - far.yaw)).min() > 0.04
    np.testing.assert_allclose(far.yaw, near.yaw, atol=5e-4)
    np.testing.assert_allclose(far[["latitude", "longitude"]], near[["latitude", "longitude"]], atol=1e-7, rtol=0)


@pytest.mark.parametrize("drive", [ManualDrive(5.0, speed=np.zeros_like), ManualDrive(5.0, fix_rate=0, imu_rate=0)])
def test_a_drive_that_is_parked_or_has_no_fixes_is_written_too(drive, tmp_path):
    result = smooth_log(SensorLog(drive.measurements()), FrameTree(), load_parameters(overrides=NOMINAL))
    is_parked = drive.speed is not None
    assert ("too little to show its heading" in write_smoothing(result, tmp_path, "<b>bag")["warning"]) == is_parked
    assert (result.states.sigma_yaw > 1).all() == is_parked
    assert np.isfinite(pd.read_csv(tmp_path / "states.csv")[["x", "speed", "sigma_x"]]).all().all()
    assert "<b>bag" not in (tmp_path / "report.html").read_text()


def test_no_message_is_stamped_before_zero(log, tmp_path):
    result = smooth_log(log, FrameTree(), load_parameters(overrides=NOMINAL | {"imu.delay": 0.2, "gnss.delay": 0.2}))
    write_smoothing(result, tmp_path, "", report=False)
    assert result.states.stamp[0] < 0
    with AnyReader([tmp_path / "smoothed.mcap"]) as bag:
        messages = [bag.deserialize(raw, kind.msgtype) for kind, _, raw in bag.messages(stop=10**9)]
    assert {each.header.stamp.sec for each in messages if hasattr(each, "header")} == {0}


def test_a_robot_whose_wheels_spin_and_that_has_no_fixes_is_warned_of(data):
    result = smooth(data / "bags/ros1_jackal", load_parameters(overrides={"vehicle.wheelbase": 0.26}))
    assert "the wheels skid or spin" in result.warning


def test_the_wheelbase_and_a_known_method_are_asked_for(log):
    with pytest.raises(InputError, match=r"vehicle\.wheelbase"):
        smooth_log(log, FrameTree(), load_parameters())
    with pytest.raises(InputError, match="two-filter"):
        smooth_log(log, FrameTree(), load_parameters(overrides=NOMINAL), "kalman")


def test_a_real_canyon_is_followed_more_closely_than_by_its_fixes(data):
    drive = data / "drives/berlin_canyon"
    result = smooth(drive, load_parameters([drive / "params.yaml"]))
    figures = overall(errors_of(result.states, Reference(read_reference(drive / "reference.csv")), result.plane))
    assert figures["position_rms_m"] < 33 / 2
    assert figures["heading_rms_deg"] < 3.5
    assert figures["inside_95"] > 0.9
