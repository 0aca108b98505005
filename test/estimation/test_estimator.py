"""What the estimator makes of sound sensors."""

import numpy as np
import pytest
from scipy.signal import detrend
from scipy.spatial.transform import Rotation

from drive_stack.core.frames import FrameTree, StaticTransform
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample

both_filters = pytest.mark.parametrize("kind", ["ekf", "ukf"])


def moving_off(speed):
    return lambda time: speed * np.clip((time - 3) / 4, 0, 1)


def varying(time):
    return 10 + 3 * np.sin(time / 4)


@pytest.mark.parametrize(
    ("sensors", "metres"),
    [("imu wheel steering gnss", 0.4), ("imu wheel gnss", 0.4), ("imu gnss", 1.5), ("wheel steering gnss", 1.0)],
)
@both_filters
def test_any_subset_of_sensors_bridges_ten_seconds_without_fixes(drive, run, sensors, metres):
    route = drive(70, varying, sensors=sensors, wheel_scale=1.02)
    result = run(route, route.without_fixes(60, 71))
    assert result.error[(result.time > 5) & (result.time < 60)].max() < 0.15
    assert result.error[-1] < metres


def test_a_yaw_rate_serves_where_the_other_axes_are_not_measured(drive, run):
    route = drive(70, varying, sensors="imu wheel gnss")
    yaw_only = {"turn_rate_variance": (1e6, 1e6, 0), "acceleration_variance": (-1, -1, -1), "acceleration": (7, 7, 7)}
    samples = [each._replace(**yaw_only) if type(each) is ImuSample else each for each in route.without_fixes(60, 71)]
    assert run(route, samples).error[-1] < 0.5


def test_fixes_alone_give_a_pose(drive, run):
    result = run(drive(sensors="gnss"))
    assert result.error[result.time > 8].max() < 0.2
    assert np.abs(result.yaw_error[result.time > 8]).max() < 0.05


def test_the_wheels_turn_rate_serves_without_a_gyro(drive, run):
    route = drive(10, curvature=0.05, sensors="wheel", heading=0.0)
    result = run(route, [each._replace(turn_rate=0.5, turn_rate_variance=0.0) for each in route.samples])
    assert abs(result.odom[-1] - np.interp(result.time[-1], route.time, route.place)) < 1.0


@pytest.mark.parametrize("degrees", [1, 10, 30, 60, 90])
@both_filters
def test_doubt_about_the_heading_does_not_shorten_the_odometry(drive, run, degrees):
    route = drive(6.05, curvature=0.0, sensors="imu wheel")
    result = run(route, [InitialPose(0.0, Pose(), (0.01, 0.01, np.radians(degrees) ** 2)), *route.samples])
    assert abs(result.odom[-1]) == pytest.approx(10 * result.time[-1], abs=0.3)


@both_filters
def test_half_an_hour_of_circles_keeps_the_covariance_positive(drive, run):
    route = drive(1800, 5.0, 0.05, sensors="imu wheel")
    result = run(route, [route.initial_pose(), *route.samples[::5]])
    world, whole = result.estimates[-1].world, result.estimator._timeline.newest()["covariance"][0]
    for covariance in (world.pose_covariance, world.twist_covariance, whole):
        correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        assert correlation == pytest.approx(correlation.T, abs=1e-9)
        assert np.linalg.eigvalsh(correlation).min() > 0


@both_filters
def test_height_roll_and_pitch_are_those_of_a_banked_hill(drive, run):
    route, tilt = drive(30, varying, 0.0), Rotation.from_euler("xy", [0.05, -0.1])
    felt = tilt.inv().apply([0, 0, 9.81]) - (0, 0, 9.81)

    def on_the_hill(sample):
        if type(sample) is GnssFix:
            way = np.interp(sample.stamp, route.time, route.place)
            latitude, longitude = route.plane.to_geodetic(way.real * np.cos(0.1), way.imag * np.cos(0.1))
            return sample._replace(latitude=latitude, longitude=longitude, altitude=500 + abs(way) * np.sin(0.1))
        return sample._replace(acceleration=tuple(sample.acceleration + felt)) if type(sample) is ImuSample else sample

    result = run(route, list(map(on_the_hill, route.samples)))
    world, way = result.estimates[-1].world, abs(np.interp(result.time[-1], route.time, route.place))
    assert world.position[2] == pytest.approx(way * np.sin(0.1), abs=0.1)
    assert Rotation.from_quat(world.orientation).as_euler("xyz") == pytest.approx((0.05, -0.1, 0.7), abs=0.015)


def test_every_right_angle_imu_mount_gives_the_same_track(drive, run):
    routes = [drive(6, imu_rotation=tuple(q), imu_place=(1.0, 0.3, 0.5)) for q in Rotation.create_group("O").as_quat()]
    ends = np.array([run(route).odom[-1] for route in routes])
    assert len(ends) == 24
    assert np.abs(ends - ends[0]).max() < 0.005


def test_mounts_from_parameters_override_those_from_tf(drive, run, estimator):
    route = drive(10, antenna=(1.5, 0.4, 0.0), imu_rotation=(1.0, 0.0, 0.0, 0.0))
    wrong = StaticTransform("base_link", "gnss", (-3.0, 0.4, 0.0), (0.0, 0.0, 0.0, 1.0))
    result = run(route, estimator=estimator([wrong], gnss__mount__x=1.5, imu__mount__roll=np.pi))
    assert result.error[-1] < 0.1
    assert result.details["imu.refused"] == 0


@both_filters
def test_base_link_is_found_under_an_offset_antenna_at_every_heading(drive, run):
    result = run(drive(40, 4.0, 0.05, noise=0.0, fix_noise=0.0, antenna=(1.5, 0.4, 1.8)))
    assert result.error[result.time > 5].max() < 0.02


def test_a_mount_that_comes_after_the_first_fixes_is_taken_up_at_once(drive, run, estimator):
    route, frames = drive(6, antenna=(0.9, -0.3, 1.5)), FrameTree()
    late = estimator(frames=frames)
    for sample in [route.initial_pose((0.5, 0.5, 0.015)), *route.samples[:100]]:
        late.add(sample)
    for mount in route.mounts:
        frames.add(mount)
    result = run(route, route.samples[100:], late)
    assert result.error[result.time > 1.5].max() < 0.15


def test_a_mount_that_is_only_assumed_is_reported(drive, run, estimator):
    route = drive(2)
    assert run(route, estimator=estimator()).details["gnss.mount"] == "assumed to be zero"
    assert "gnss.mount" not in run(route).details


@pytest.mark.parametrize("gear", [1, -1])
@pytest.mark.parametrize("heading", np.radians(np.arange(0, 360, 30)).round(2))
def test_the_heading_is_found_without_a_compass_in_either_gear(drive, run, heading, gear):
    result = run(drive(15, moving_off(5 * gear), heading=heading, fix_sigma=1.0))
    assert not result.placed[result.time < 3].any()
    assert abs(result.yaw_error[-1]) < np.radians(3)


@pytest.mark.parametrize("gear", [1, -1])
def test_without_wheels_the_accelerometer_tells_the_gear(drive, run, gear):
    result = run(drive(12, moving_off(4 * gear), sensors="imu gnss"))
    assert abs(result.yaw_error[-1]) < np.radians(3)


@pytest.mark.parametrize("sensors", ["imu wheel gnss", "imu gnss", "wheel steering gnss"])
@both_filters
def test_a_log_that_opens_in_a_fast_bend_is_soon_fit(drive, run, sensors):
    result = run(drive(10, 15.0, 0.015, sensors=sensors))
    assert result.fit[result.time > 5].all()
    assert result.error[result.fit].max() < 0.5


@pytest.mark.parametrize("speed", [0.0, 10.0, 35.0])
@both_filters
def test_an_initial_pose_makes_it_fit_at_once(drive, run, speed):
    route = drive(3, speed, 0.0, antenna=(0.9, -0.3, 1.5))
    result = run(route, [route.initial_pose(), *route.samples])
    assert result.placed.all()
    assert result.fit[result.time > 0.5].all()
    assert result.error[-1] < 0.15


def test_an_initial_pose_without_a_stamp_holds_for_now(drive, estimator):
    subject = estimator()
    for sample in [*drive(5, 0.0, sensors="wheel").samples, InitialPose(0.0, Pose(3.0, 4.0, 1.0))]:
        subject.add(sample)
    assert subject.estimate().world.pose == pytest.approx((3.0, 4.0, 1.0))


def test_the_twist_is_in_the_vehicles_axes(drive, run):
    world = run(drive(10, 5.0, 0.0, heading=np.pi / 2)).estimates[-1].world
    assert world.velocity == pytest.approx((5, 0, 0), abs=0.08)


def test_a_three_point_turn_does_not_flip_the_heading(drive, run):
    route = drive(30, lambda time: 3 * np.cos(time / 3), lambda time: 0.15 * np.tanh(4 * np.cos(time / 3)))
    result = run(route)
    assert np.abs(result.yaw_error[result.time > 3]).max() < np.radians(2)


@pytest.mark.parametrize("sensors", ["imu wheel gnss", "imu gnss"])
@both_filters
def test_parked_on_a_slope_it_stands_still(drive, run, estimator, sensors):
    slope = tuple(Rotation.from_euler("y", 10, degrees=True).as_quat())
    route = drive(60, 0.0, sensors=sensors, imu_rotation=slope)
    result = run(route, [route.initial_pose(), *route.without_fixes(10, 61)], estimator())
    settled = result.time > 5
    assert result.estimates[-1].local.speed == 0
    assert np.abs(result.odom[settled] - result.odom[-1]).max() == 0
    assert result.error[settled].max() < 0.1
    assert np.ptp(result.yaw_error[settled]) < np.radians(0.3)


@pytest.mark.parametrize(("latitude", "longitude"), [(0.0, 30.0), (-17.0, 180.0), (60.0, 12.0)])
def test_the_equator_the_date_line_and_a_zone_edge_make_no_step(drive, run, estimator, latitude, longitude):
    plane = MapPlane.about(latitude - 5e-4, longitude - 1e-3)
    route = drive(plane=plane)
    result = run(route, estimator=estimator(route.mounts, None))
    assert np.abs(np.diff(result.offset[result.time > 3])).max() < 0.08
    assert result.estimator.plane.to_geodetic(0, 0) == pytest.approx(plane.to_geodetic(0, 0), abs=2e-6)


def test_a_sensors_delay_is_taken_off_its_stamps(drive, run, estimator):
    route = drive()
    late = [each._replace(stamp=each.stamp + 0.3) if type(each) is GnssFix else each for each in route.samples]
    assert run(route, late, estimator(route.mounts, gnss__delay=0.3)).error[-1] < 0.1


def test_wheel_scale_and_a_lag_of_the_motion_sensors_are_learnt(drive, run):
    route = drive(90, varying, wheel_scale=1.03)
    samples = [each if type(each) is GnssFix else each._replace(stamp=each.stamp + 0.08) for each in route.samples]
    result = run(route, sorted(samples, key=lambda each: each.stamp))
    assert result.details["wheel_scale"] == pytest.approx(1.03, abs=0.001)
    assert result.details["lag_behind_gnss"] == pytest.approx(0.08, abs=0.025)
    assert result.error[-10] < 0.1


@pytest.mark.parametrize("fix_sigma", [0.03, 1.0])
def test_the_stated_covariance_covers_the_error_without_being_idle(drive, run, fix_sigma):
    squared = []
    for seed in range(8):
        route = drive(60, varying, fix_sigma=fix_sigma, wheel_scale=1.01, seed=seed)
        result = run(route, route.without_fixes(40, 50))
        for estimate, offset in list(zip(result.estimates, result.offset, strict=True))[100::10]:
            error = np.array([offset.real, offset.imag])
            squared.append(error @ np.linalg.solve(estimate.world.pose_covariance[:2, :2], error))
    assert 0.5 < np.mean(squared) < 2.5  # 2 for a perfectly stated covariance
    assert np.mean(np.array(squared) < 5.991) > 0.93


def test_it_is_fit_in_an_outage_until_the_position_is_too_uncertain(drive, run):
    route = drive(120, varying)
    result = run(route, route.without_fixes(30, 121))
    assert result.fit[(result.time > 3) & (result.time < 40)].all()
    assert result.error[result.fit].max() < 1.0
    assert "the position is uncertain" in result.estimator.health(120).reason


def test_health_says_what_is_awaited(drive, estimator):
    subject = estimator()
    assert subject.health(0).reason == "waiting for the sensors"
    for sensors, reason in (("wheel", "waiting for a GNSS fix"), ("gnss", "the heading is unknown")):
        for sample in drive(0.8, 0.0, sensors=sensors).samples:
            subject.add(sample)
        assert reason in subject.health(0.8).reason
    assert "no sensor has been heard" in subject.health(3).reason
    assert "ahead of the clock" in subject.health(-3).reason


def test_health_gives_each_sensors_rate_and_age(drive, run):
    route = drive(10)
    details = run(route, [each for each in route.samples if type(each) is not WheelSample or each.stamp < 7]).details
    assert (details["imu.rate"], details["wheel.rate"], details["gnss.rate"]) == (50, 25, 5)
    assert details["wheel.age"] == pytest.approx(3, abs=0.1)


def test_a_steering_wheel_without_a_ratio_is_left_out_and_reported(drive, run):
    route = drive(5)
    samples = [
        each._replace(at_steering_wheel=True) if type(each) is SteeringSample else each for each in route.samples
    ]
    result = run(route, samples)
    assert result.fit[-1]
    assert "vehicle.steering_ratio" in result.details["steering.reasons"]


def test_a_calibrated_scale_and_offset_apply_from_the_first_sample(drive, run, estimator):
    route = drive(10, sensors="wheel steering", wheel_scale=1.1, heading=0.0, noise=0.0)
    samples = [
        each._replace(angle=each.angle + 0.02) if type(each) is SteeringSample else each for each in route.samples
    ]
    calibrated = estimator(wheel__scale=1.1, steering__offset=0.02)
    result = run(route, samples, calibrated)
    assert result.odom == pytest.approx(run(drive(10, sensors="wheel steering", noise=0.0)).odom)
    assert (result.details["wheel_scale"], result.details["steering_offset"]) == pytest.approx((1.1, 0.02), abs=1e-3)


@both_filters
@pytest.mark.parametrize("sensors", ["wheel steering", "imu wheel"])
def test_without_fixes_a_coarse_sensor_does_not_teach_its_own_scale(drive, run, estimator, sensors):
    route = drive(60, varying, heading=0.0, sensors=sensors, wheel_noise=0.15, steering_noise=0.003)
    result = run(route, estimator=estimator(route.mounts, vehicle__understeer=0.0))
    assert result.details["wheel_scale"] == pytest.approx(1, abs=0.005)
    yaws = np.unwrap([each.local.pose.yaw for each in result.estimates])
    swings = (np.ptp(detrend(each)) for each in (yaws, route.yaw))
    assert next(swings) == pytest.approx(next(swings), rel=0.15)


def test_the_two_filters_agree_without_being_the_same(drive, run):
    extended, unscented = (run(drive(20, varying, fix_sigma=1.0), kind=kind) for kind in ("ekf", "ukf"))
    assert 0 < abs(extended.offset[-1] - unscented.offset[-1]) < 0.05
