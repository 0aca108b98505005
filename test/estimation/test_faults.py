"""What the estimator makes of sensors that misbehave."""

import math
import re

import numpy as np
import pytest

from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.stack import EstimateStream

YEAR = 3.15e7  # s
both_filters = pytest.mark.parametrize("kind", ["ekf", "ukf"])


def changed(samples, kind, start=-math.inf, end=math.inf, **fields):
    return [each._replace(**fields) if type(each) is kind and start <= each.stamp < end else each for each in samples]


def slower_fixes(samples, seconds, resent):
    """A new fix only every so many seconds. Between them there is none, or the last one under new stamps."""
    kept, held = [], None
    for sample in samples:
        if type(sample) is GnssFix and round(sample.stamp * 5) % (5 * seconds) == 0:
            held = sample
        if type(sample) is not GnssFix or sample is held or resent:
            kept.append(held._replace(stamp=sample.stamp) if type(sample) is GnssFix else sample)
    return kept


def final_state(estimator, samples):
    """With an estimate after every sample, as a node asks for them."""
    for sample in samples:
        estimator.add(sample)
        estimator.estimate()
    local, world = estimator.estimate()
    return [*local.position, *world.position, *world.orientation, *world.velocity, *world.pose_covariance.ravel()]


def spoilt_copies(sample, bad):
    for name, value in sample._asdict().items():
        if isinstance(value, float) and (bad != -2.0 or "variance" in name):
            yield sample._replace(**{name: bad})
        elif isinstance(value, tuple) and (bad != -2.0 or "variance" in name):
            yield from (sample._replace(**{name: (*value[:i], bad, *value[i + 1 :])}) for i in range(3))


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, 1.7e308, -2.0])
@both_filters
def test_an_impossible_number_in_any_field_does_no_harm(drive, run, bad):
    route, samples = drive(8), []
    waiting = dict.fromkeys((ImuSample, WheelSample, SteeringSample, GnssFix), 0)
    for sample in route.samples:
        copies = list(spoilt_copies(sample, bad)) if sample.stamp > 3 else []
        samples.append(copies[waiting[type(sample)]] if waiting[type(sample)] < len(copies) else sample)
        waiting[type(sample)] += bool(copies)
    result = run(route, [*samples, *spoilt_copies(InitialPose(8.0, Pose(), (1.0, 1.0, 1.0))._replace(stamp=8), bad)])
    assert result.error[result.time > 2].max() < 0.15
    assert result.fit[-1]
    assert min(result.details[f"{sensor}.refused"] for sensor in ("imu", "wheel", "gnss", "initialpose")) > 0


def test_an_unstated_covariance_means_the_configured_noise(drive, estimator):
    route = drive(5, fix_sigma=0.5)
    unstated = changed(route.samples, GnssFix, variance=(0.0, 0.0, 0.25))
    stated = changed(route.samples, WheelSample, speed_variance=0.25**2)
    configured = estimator(route.mounts, gnss__sigma=0.5, wheel__sigma=0.25)
    assert final_state(configured, unstated) == final_state(estimator(route.mounts), stated)


@pytest.mark.parametrize("variance", [-1.0, 1e6])
def test_an_unmeasured_value_is_not_read(drive, estimator, variance):
    samples = changed(drive(5).samples, WheelSample, speed_variance=variance)
    assert final_state(estimator(), changed(samples, WheelSample, speed=3.0)) == final_state(estimator(), samples)


@pytest.mark.parametrize(
    "fields", [{"has_fix": False}, {"latitude": math.nan}, {"latitude": 0.0, "longitude": 0.0}, {"latitude": 91.0}]
)
def test_a_fix_that_is_none_does_not_set_the_origin(drive, run, estimator, fields):
    route = drive(3)
    result = run(route, changed(route.samples, GnssFix, **fields), estimator(plane=None))
    assert result.estimator.plane is None
    assert result.details["gnss.refused"] == 16


def test_a_fix_without_an_altitude_is_used(drive, run):
    route = drive(10)
    assert run(route, changed(route.samples, GnssFix, altitude=math.nan)).error[-1] < 0.1


def test_a_lone_spike_of_the_fixes_is_refused_though_within_their_stated_error(drive, run):
    route = drive(40, fix_sigma=1.0, fix_white=0.01, fix_memory=200.0)
    result, clean = run(route, route.shifted(route.samples, 30, 30.1, 2.0)), run(route)
    assert result.details["gnss.refused"] == clean.details["gnss.refused"] + 1
    assert np.abs(result.offset - clean.offset)[result.time > 29].max() < 0.1


def test_a_burst_of_false_fixes_moves_nothing(drive, run):
    route = drive(50)
    result = run(route, route.shifted(route.samples, 30, 38, 60))
    assert result.error[result.time > 3].max() < 0.5
    assert result.details["gnss.refused"] == 40


def test_fixes_are_taken_again_after_a_long_drifting_outage_and_odom_never_jumps(drive, run):
    route = drive(500, sensors="imu wheel gnss", gyro_drift=2e-5)
    result = run(route, route.without_fixes(20, 480))
    assert result.error[result.time < 480][-1] > 500
    assert result.error[result.time > 490].max() < 0.3
    assert np.abs(np.diff(result.odom) / np.diff(result.time)) == pytest.approx(10, abs=0.5)


@both_filters
def test_false_fixes_after_an_outage_are_never_fit_to_drive_on_and_a_later_burst_moves_nothing(drive, run):
    route = drive(130)
    result = run(route, route.shifted(route.shifted(route.without_fixes(20, 50), 50, 74, 700), 90, 98, 60))
    assert result.error[result.fit].max() < 1.0
    assert result.error[result.time > 84].max() < 0.5
    assert result.fit[-1]


@pytest.mark.parametrize("stated", [0.02, 1.0])
def test_a_receiver_that_understates_its_noise_is_not_locked_out(drive, run, stated):
    result = run(drive(90, fix_sigma=stated, fix_noise=5.0))
    assert result.details["gnss.refused"] < 0.1 * result.details["gnss.fused"]
    assert result.error[result.time > 30].max() < 20 * stated
    assert result.estimates[-1].world.pose_covariance[0, 0] > 2 * stated**2


@both_filters
def test_a_wrong_initial_pose_gives_way_to_the_fixes(drive, run):
    route = drive(12)
    result = run(route, [InitialPose(0.0, Pose(20.0, -30.0, 3.0)), *route.samples])
    assert result.error[result.fit & (result.time > 1.5)].max(initial=0) < 0.3
    assert result.error[-1] < 0.15
    assert abs(result.yaw_error[-1]) < 0.02


def test_a_wheel_that_sticks_at_zero_is_refused(drive, run):
    route = drive(40)
    result = run(route, changed(route.samples, WheelSample, 15, 30, speed=0.0))
    assert result.error[result.time > 3].max() < 0.15
    assert "disagrees" in result.details["wheel.reasons"]


def test_a_wheel_speed_far_off_its_scale_is_named_and_not_fit(drive, run):
    result = run(drive(20, wheel_scale=1.25))
    assert not result.fit[-1]
    assert "the wheel speed is +2" in result.estimator.health(20).reason


def test_a_glitch_of_the_gyro_is_refused(drive, run):
    route = drive(20, sensors="imu wheel gnss")
    result = run(route, changed(route.without_fixes(10, 21), ImuSample, 11, 11.01, turn_rate=(0.0, 0.0, 8.0)))
    assert abs(result.yaw_error[-1]) < 0.01


def test_it_goes_on_when_the_imu_dies(drive, run):
    route = drive(40)
    result = run(route, [each for each in route.samples if type(each) is not ImuSample or each.stamp < 20])
    assert result.error[result.time > 3].max() < 0.2
    assert result.fit[result.time > 3].all()


def test_an_imu_on_its_side_without_a_mount_is_left_out_and_reported(drive, run, estimator):
    result = run(drive(10, imu_rotation=(0.7071, 0.0, 0.0, 0.7071)), estimator=estimator())
    assert "imu.mount" in result.details["imu.reasons"]
    assert result.error[-1] < 0.15


def test_an_imu_without_gravity_serves_as_a_gyro(drive, run):
    route = drive(30, sensors="imu wheel gnss")
    result = run(route, changed(route.without_fixes(25, 31), ImuSample, acceleration=(0.0, 0.0, 0.0)))
    assert "lacks gravity" in result.details["imu.reasons"]
    assert result.error[-1] < 0.5


def test_an_imu_that_faces_backwards_is_found_out_and_serves_as_a_yaw_rate(drive, run, estimator):
    route = drive(60, lambda time: 10 + 3 * np.sin(time / 3), imu_rotation=(0.0, 0.0, 1.0, 0.0))
    result = run(route, route.without_fixes(50, 61), estimator())
    assert "only its yaw rate is used" in result.details["imu.reasons"]
    assert result.error[result.time > 20].max() < 1.0


def test_slopes_that_change_quickly_do_not_discredit_a_sound_imu(drive, run):
    route = drive(40, lambda time: 3 + np.sin(time), 0.0, sensors="imu wheel")
    samples = []
    for each in route.samples:
        if type(each) is ImuSample:  # the nose dips just as the car speeds up, so that little force is felt
            pitch, rate = 0.1 * math.cos(each.stamp), -0.1 * math.sin(each.stamp)
            (p, q, r), (x, y, z) = each.turn_rate, each.acceleration
            force = x - 9.81 * math.sin(pitch), y, z * math.cos(pitch) - rate * (3 + math.sin(each.stamp))
            each = each._replace(turn_rate=(p, q + rate, r), acceleration=force)
        samples.append(each)
    assert "imu.reasons" not in run(route, samples).details


def test_a_gyro_of_the_wrong_sign_is_not_fit_from_the_first_bend_on(drive, run):
    route = drive(25, 8.0, lambda time: 0.04 * np.clip(time - 20, 0, 1))
    flipped = [
        each._replace(turn_rate=(0.0, 0.0, -each.turn_rate[2]), acceleration_variance=(-1, -1, -1))
        if type(each) is ImuSample
        else each
        for each in route.samples
    ]
    result = run(route, flipped)
    assert result.fit[(result.time > 5) & (result.time < 20)].all()
    assert not result.fit[result.time > 21].any()
    assert "does not turn as it steers" in result.estimator.health(25).reason


def test_a_fix_that_is_sent_again_under_new_stamps_counts_once(drive, run):
    route = drive(30)
    assert run(route, slower_fixes(route.samples, 1, resent=True)).error[-50:].max() < 0.15


@pytest.mark.parametrize(("seconds", "resent"), [(1, True), (4, False)])
def test_fixes_that_are_rare_or_sent_again_are_not_locked_out(drive, run, seconds, resent):
    route = drive(50)
    result = run(route, [InitialPose(0.0, Pose(50.0, 0.0, 2.0)), *slower_fixes(route.samples, seconds, resent)])
    assert result.error[-1] < 1.0
    assert result.error[result.fit & (result.time > 9)].max(initial=0) < 2.0


def test_fixes_alone_that_freeze_at_a_stop_bring_the_vehicle_to_rest(drive, run):
    route = drive(60, lambda time: np.clip(3 * (23 - time), 0, 10), sensors="gnss")
    frozen = next(each for each in route.samples if each.stamp >= 22.8)
    result = run(route, changed(route.samples, GnssFix, 22.8, latitude=frozen.latitude, longitude=frozen.longitude))
    assert result.error[-1] < 1.0
    assert abs(result.estimates[-1].local.speed) < 0.3


@pytest.mark.parametrize("sensors", ["imu wheel gnss", "wheel steering gnss"])
def test_a_speedometer_that_reads_zero_at_a_crawl_does_not_outvote_the_fixes(drive, run, sensors):
    route = drive(60, lambda t: np.interp(t, [10, 15, 20, 21, 40, 41], [8, 0, 0, 0.6, 0.6, 0]), sensors=sensors)
    samples = [
        each._replace(speed=0.0) if type(each) is WheelSample and each.speed < 0.83 else each for each in route.samples
    ]
    result = run(route, samples)
    assert result.error[result.time > 3].max() < 0.7
    assert result.error[-1] < 0.15
    assert result.estimates[-1].local.speed == 0


@both_filters
def test_the_order_of_arrival_makes_no_difference(drive, estimator):
    route, random = drive(10, 20.0), np.random.default_rng(0)
    lags = {ImuSample: 0.03, WheelSample: 0.05, SteeringSample: 0.01, GnssFix: 0.6}
    arrivals = sorted(route.samples, key=lambda each: each.stamp + random.uniform(0.5, 1) * lags[type(each)])
    assert final_state(estimator(route.mounts), arrivals) == final_state(estimator(route.mounts), route.samples)


def test_stale_repeated_zero_and_far_future_stamps_are_counted_and_dropped(drive, estimator):
    route, subject = drive(10), estimator()
    last = next(each for each in reversed(route.samples[:800]) if type(each) is WheelSample)
    strays = [last._replace(stamp=stamp, speed=9.0) for stamp in (last.stamp - 2, last.stamp, 0.0, YEAR)]
    samples = [*route.samples[:800], *strays, *route.samples[800:]]
    assert final_state(subject, samples) == final_state(estimator(), route.samples)
    assert subject.health(10).details["wheel.refused"] == 4


@pytest.mark.parametrize("sensor", [ImuSample, WheelSample, GnssFix])
def test_a_sensor_whose_clock_is_ahead_is_named_and_left_out(drive, estimator, sensor):
    route, subject = drive(10), estimator()
    for sample in [route.initial_pose(), *route.samples]:
        subject.add(sample._replace(stamp=sample.stamp + 3) if type(sample) is sensor else sample)
    name = {ImuSample: "imu", WheelSample: "wheel", GnssFix: "gnss"}[sensor]
    assert subject.estimate().local.stamp == 10
    assert subject.estimate().local.speed == pytest.approx(10, abs=0.3)
    assert re.search(name + r"/\w+ is (3|2\.9|3\.0)\d* s ahead", subject.health(10).details[f"{name}.reasons"])


def test_published_stamps_rise_strictly_whatever_stamps_come_in(drive, estimator):
    route, stream, random = drive(10), EstimateStream(estimator()), np.random.default_rng(0)
    samples = [each._replace(stamp=each.stamp + 3) if type(each) is GnssFix else each for each in route.samples]
    for index in range(len(samples) - 1, 100, -37):
        stamp = samples[index].stamp
        samples.insert(index, samples[index]._replace(stamp=random.choice([0.0, stamp, stamp - 0.3, stamp + YEAR])))
    stamps = [estimate.local.stamp for estimate in map(stream.add, samples) if estimate]
    assert np.diff(stamps).min() > 0
    assert (len(stamps), stamps[-1]) == (pytest.approx(500, abs=5), 10)


def test_two_sensors_that_share_one_wild_stamp_do_not_move_the_clock(drive, run):
    route = drive(10)
    result = run(route, [each._replace(stamp=YEAR) if each.stamp == 5.0 else each for each in route.samples])
    assert result.fit[result.time > 3].all()
    assert result.time[-1] <= 10


@pytest.mark.parametrize("first", [0.0, 2 * YEAR])
def test_a_bad_first_stamp_is_never_published(drive, estimator, first):
    subject, stamps = estimator(), set()
    samples = [each._replace(stamp=each.stamp + YEAR) for each in drive(5).samples]
    for sample in [samples[0]._replace(stamp=first), *samples[1:]]:
        subject.add(sample)
        stamps |= {estimate.local.stamp for estimate in [subject.estimate()] if estimate}
    assert YEAR <= min(stamps) < max(stamps) == YEAR + 5
    assert subject.health(YEAR + 5).fit


def test_a_sensor_that_never_sets_its_stamp_does_not_stop_the_clock(drive, estimator):
    subject = estimator()
    for sample in drive(5, sensors="imu wheel").samples:
        subject.add(sample._replace(stamp=0.0 if type(sample) is ImuSample else sample.stamp + YEAR))
    assert subject.estimate().local.stamp == YEAR + 5


@pytest.mark.parametrize("seconds", [0.8, 3.0, 60.0])
def test_it_recovers_from_a_pause_of_every_sensor(drive, run, seconds):
    route = drive(30 + seconds)
    result = run(route, [each for each in route.samples if not 15 < each.stamp < 15 + seconds])
    assert result.error[result.time > 20 + seconds].max() < 0.2
    assert result.error[result.fit].max() < 1.0
