"""A wheel speed without a sign."""

import numpy as np
import pytest

from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, InitialPose, WheelSample

TURN = 30.0  # s, when the three-point turn begins


def unsigned(samples):
    return [each._replace(speed=abs(each.speed)) if type(each) is WheelSample else each for each in samples]


def three_point_turn(drive, pause, **settings):
    """Along a road, forwards to the left, back to the right, and away. It waits so many seconds at each stop."""
    steps = [0, TURN - 5, 5, 3, 2, pause, 3, 2, 3, pause, 4, 8]
    times, speeds = np.cumsum(steps), [8, 8, 2, 2, 0, 0, -1.5, -1.5, 0, 0, 4, 8]
    bends = [0, 0, 0, 0.15, 0.15, 0, -0.15, -0.15, -0.15, 0, 0.1, 0]
    route = drive(times[-1], lambda t: np.interp(t, times, speeds), lambda t: np.interp(t, times, bends), **settings)
    return route, times[6:8]


@pytest.mark.parametrize("pause", [0.01, 2.0])
@pytest.mark.parametrize(
    ("sensors", "fix_sigma", "degrees"),
    [("imu wheel steering gnss", 0.03, 2), ("imu wheel gnss", 1.0, 3), ("wheel steering gnss", 0.03, 15)],
)
def test_a_three_point_turn_is_followed_and_reported_and_the_scale_stays(
    drive, run, sensors, fix_sigma, degrees, pause
):
    route, reversing = three_point_turn(drive, pause, sensors=sensors, fix_sigma=fix_sigma)
    result, signed = run(route, unsigned(route.samples)), run(route)
    turning, backing = result.time > TURN, (result.time > reversing[0]) & (result.time < reversing[1])
    assert np.abs(result.yaw_error[turning]).max() < np.radians(degrees)
    assert result.error[turning].max() < signed.error[turning].max() + 1.0
    assert result.details["wheel_scale"] == pytest.approx(signed.details["wheel_scale"], abs=0.005)
    assert "missing" in result.details["wheel.sign"]
    assert "wheel.sign" not in signed.details
    assert all(result.estimates[index].local.speed < -1 for index in np.flatnonzero(backing))
    assert not result.fit[backing].any()
    assert result.fit[-1] == signed.fit[-1]


@pytest.mark.parametrize("sensors", ["imu wheel gnss", "wheel steering gnss"])
@pytest.mark.parametrize("top_speed", [0.3, 1.0, 5.0])
def test_stopping_and_going_forwards_is_never_taken_for_reverse(drive, run, sensors, top_speed):
    route = drive(60, lambda time: top_speed * np.clip(np.sin(time / 2) + 0.3, 0, 1), sensors=sensors, noise=2.0)
    result = run(route, [route.initial_pose(), *unsigned(route.samples)])
    assert "wheel.sign" not in result.details
    assert result.fit[result.time > 1].all()


@pytest.mark.parametrize("fix_sigma", [0.03, 0.3, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_slow_speedometer_and_slow_fixes_without_an_imu_do_not_flip_the_heading(drive, run, fix_sigma, seed):
    route, _ = three_point_turn(drive, 2.0, sensors="wheel steering gnss", fix_sigma=fix_sigma, seed=seed)
    periods = {WheelSample: 24, GnssFix: 100}  # hundredths of a second
    samples = [each for each in route.samples if round(each.stamp * 100) % periods.get(type(each), 1) == 0]
    result, signed = run(route, unsigned(samples)), run(route, samples)
    assert np.abs(result.yaw_error[result.time > TURN]).max() < np.pi / 2
    assert abs(result.yaw_error[-1]) < 0.1
    assert result.details["wheel_scale"] == pytest.approx(signed.details["wheel_scale"], abs=0.005)
    assert "missing" in result.details["wheel.sign"]


def test_a_long_way_in_reverse_keeps_the_heading(drive, run):
    route = drive(70, lambda time: np.interp(time, [10, 15, 17, 19], [8, 0, 0, -2]))
    result = run(route, unsigned(route.samples))
    assert np.abs(result.yaw_error[result.time > 5]).max() < 0.03


def test_backing_out_of_a_parking_place_gives_the_right_heading(drive, run):
    route = drive(20, lambda time: np.interp(time, [2, 4, 7, 9, 10, 16], [0, -1.5, -1.5, 0, 0, 8]), 0.02)
    result = run(route, unsigned(route.samples))
    assert np.abs(result.yaw_error[result.placed]).max() < 0.3
    assert result.error[-1] < 0.1


@pytest.mark.parametrize("sensors", ["imu wheel gnss", "wheel steering gnss"])
def test_an_initial_pose_that_faces_backwards_is_not_explained_as_reversing(drive, run, sensors):
    route = drive(30, lambda time: np.clip(time - 2, 0, 9), sensors=sensors)
    result = run(route, [InitialPose(0.0, Pose(0.0, 0.0, route.heading + np.pi)), *route.samples])
    assert not (result.fit & (result.time > 4.5) & (np.abs(result.yaw_error) > 0.2)).any()
    assert abs(result.yaw_error[-1]) < 0.02
    assert "wheel.sign" not in result.details
