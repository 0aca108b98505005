"""Whole drives, with the sensors, the manoeuvres and the faults that recordings have."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import savgol_filter

from drive_stack.core.errors import InputError
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, WheelSample
from drive_stack.simulation.manual_drive import ManualDrive
from drive_stack.smoothing import pieces

TOWN = ManualDrive(seconds=90.0)
WITHOUT = {"imu": "imu_rate", "wheel": "wheel_rate", "steering": "steering_rate", "gnss": "fix_rate"}


def without(drive, sensors):
    return replace(drive, **{WITHOUT[name]: 0 for name in sensors.split()})


def cut(samples, start, end, kind=GnssFix):
    return [each for each in samples if not (isinstance(each, kind) and start < each.stamp < end)]


def shifted(samples, start, end, metres):
    is_moved = lambda each: isinstance(each, GnssFix) and start <= each.stamp < end  # noqa: E731
    return [each._replace(latitude=each.latitude + metres / 111_200) if is_moved(each) else each for each in samples]


def three_point_turn(time):
    """Up to a halt, backwards, and off again."""
    return np.interp(time, (0, 8, 14, 16, 18, 21, 23, 25, 33), (7, 7, 0, 0, -1.5, -1.5, 0, 0, 7))


def full_lock(time):
    return np.interp(time, (0, 10, 12, 14.2, 15.8, 23.2, 24.8, 28, 30), (0, 0, 0.4, 0.4, -0.4, -0.4, 0.3, 0.2, 0))


@pytest.mark.parametrize(
    "sensors", ["", "imu", "wheel", "steering", "imu steering", "wheel steering", "imu wheel steering"]
)
def test_any_set_of_sensors_is_as_accurate_as_it_says(smoothed, sensors):
    run = smoothed(without(TOWN, sensors))
    assert run.rms.position < 0.04
    for name in ("x", "y", "yaw", "speed", "acceleration", "jerk"):
        assert (run.errors[name].abs() < 3 * run.states[f"sigma_{name}"]).mean() > 0.9, name
    assert not run.result.warning


def test_acceleration_and_jerk_are_three_times_closer_than_the_best_savitzky_golay_differences(smoothed):
    run, speeds = smoothed(TOWN), [each for each in TOWN.measurements() if isinstance(each, WheelSample)]
    stamp, speed = np.array([(each.stamp, each.speed) for each in speeds]).T
    for order, name in ((1, "acceleration"), (2, "jerk")):
        truth = np.interp(stamp, TOWN.truth.stamp, TOWN.truth[name])
        best = min(
            np.std(savgol_filter(speed, window, degree, order, 1 / TOWN.wheel_rate)[150:-150] - truth[150:-150])
            for window in (31, 45, 61, 81, 101, 131, 171, 221, 281)
            for degree in range(2, 8)
        )
        assert run.errors[name][60:-60].std() < best / 3


@pytest.mark.parametrize(("sensors", "limit"), [("", 0.15), ("imu", 0.5), ("wheel steering", 0.5)])
def test_a_gap_is_bridged_with_wrong_scales_and_biases(smoothed, sensors, limit):
    drive = without(
        replace(TOWN, wheel_scale=1.03, steering_ratio=13.5, understeer=0.002, steering_offset=0.004), sensors
    )
    run = smoothed(drive, cut(drive.measurements(), 30, 50))
    assert run.errors.position.max() < limit
    assert run.states.sigma_x[800] > 2 * run.states.sigma_x[400]


@pytest.mark.parametrize("sensors", ["", "imu", "wheel", "wheel steering", "imu steering", "imu wheel steering"])
def test_a_three_point_turn_keeps_its_heading(smoothed, sensors):
    run = smoothed(without(ManualDrive(40.0, speed=three_point_turn, road_wheel_angle=full_lock), sensors))
    assert run.errors.yaw.abs().max() < 0.15
    assert run.states.speed.min() == pytest.approx(-1.5, abs=0.15)
    assert run.errors.odometry.abs().max() < 0.3


@pytest.mark.parametrize(("lag", "gap", "sensors"), [(0.0, (0, 0), "imu"), (1.0, (0, 0), ""), (1.0, (10, 30), "")])
def test_a_speedometer_without_a_sign_is_given_one_by_the_fixes_or_the_accelerometer(smoothed, lag, gap, sensors):
    drive = ManualDrive(40.0, speed=three_point_turn, road_wheel_angle=full_lock, wheel_rate=4.0, wheel_delay=lag)
    samples = [
        each._replace(speed=abs(each.speed)) if isinstance(each, WheelSample) else each
        for each in without(drive, sensors).measurements()
    ]
    assert smoothed(drive, cut(samples, *gap)).errors.speed.abs().max() < 0.15


def test_a_speedometer_may_lag_behind_a_lone_gyro(smoothed):
    drive = replace(TOWN, wheel_rate=4.0, wheel_delay=0.6, steering_rate=0)
    samples = [
        each._replace(acceleration_variance=(1e6,) * 3) if isinstance(each, ImuSample) else each
        for each in drive.measurements()
    ]
    assert smoothed(drive, samples).rms.yaw < 0.005


def test_a_wheel_may_be_off_the_centre_line_without_that_being_given(smoothed):
    steering = lambda time: 0.4 * np.sin(time / 4)  # noqa: E731
    drive = ManualDrive(90.0, speed=lambda time: 3 + np.sin(time / 7), road_wheel_angle=steering, imu_rate=0)
    aside = lambda each: 0.76 * np.interp(each.stamp, drive.truth.stamp, drive.truth.yaw_rate)  # noqa: E731
    samples = [
        each._replace(speed=each.speed - aside(each)) if isinstance(each, WheelSample) else each
        for each in drive.measurements()
    ]
    assert smoothed(drive, cut(samples, 40, 60)).rms.speed < 0.03


@pytest.mark.parametrize("sensors", ["", "wheel steering"])
def test_a_parked_vehicle_stays_put_under_poor_fixes(smoothed, sensors):
    run = smoothed(without(replace(TOWN, fix_sigma=1.0), sensors))
    parked = run.states[run.states.stamp.between(71.5, 83)]
    assert np.ptp(parked[["x", "y", "odometry"]].to_numpy(), axis=0).max() < 0.02
    assert np.ptp(parked.yaw) < 0.002


def test_a_log_that_opens_fast_in_a_bend_is_covered_from_its_first_sample(smoothed):
    drive = ManualDrive(
        30.0, speed=lambda time: 15 + 0 * time, road_wheel_angle=lambda time: 0.04 * np.cos(time / 5), fix_sigma=1.0
    )
    run = smoothed(drive)
    assert run.states.stamp.iloc[0] < 0.05
    assert run.errors.position[0] < 2.0
    assert abs(run.errors.yaw[0]) < 0.02


@pytest.mark.parametrize(("sensors", "seconds"), [("", 135.0), ("wheel steering", 150.0)])
def test_false_fixes_after_an_outage_are_dropped(smoothed, sensors, seconds):
    drive = without(replace(TOWN, seconds=seconds, fix_sigma=1.0, fix_rate=2.0), sensors)
    run = smoothed(drive, shifted(cut(drive.measurements(), 30, 100), 100, 124, 700.0))
    dropped = run.result.fixes.stamp[~run.result.fixes.used]
    assert (dropped.min(), dropped.max(), len(dropped)) == (100.0, 123.5, 48)
    assert run.errors.position[run.errors.stamp > 100].max() < 4.0


@pytest.mark.parametrize(("start", "end", "metres"), [(0, 8, 60.0), (40, 48, 60.0), (40, 44, 1.0), (40, 40.05, 0.5)])
def test_multipath_moves_the_track_little(smoothed, start, end, metres):
    assert smoothed(TOWN, shifted(TOWN.measurements(), start, end, metres)).errors.position.max() < 0.2


@pytest.mark.parametrize(("period", "sensors", "limit"), [(1, "", 0.2), (1, "wheel steering", 0.6), (5, "", 0.5)])
def test_fixes_that_a_logger_repeats_are_dropped_also_where_a_gap_ends(smoothed, held, period, sensors, limit):
    drive = without(TOWN, sensors)
    assert smoothed(drive, cut(held(drive, period), 20.6, 37.6)).errors.position.max() < limit


def test_a_frozen_fix_is_dropped_while_the_vehicle_moves(smoothed):
    last = next(each for each in TOWN.measurements() if isinstance(each, GnssFix) and each.stamp >= 30)
    is_frozen = lambda each: isinstance(each, GnssFix) and 30 < each.stamp < 40  # noqa: E731
    samples = [last._replace(stamp=each.stamp) if is_frozen(each) else each for each in TOWN.measurements()]
    assert smoothed(TOWN, samples).errors.position.max() < 0.15


def test_spinning_wheels_are_weighed_down(smoothed):
    spin = lambda each: isinstance(each, WheelSample) and 40 < each.stamp < 42  # noqa: E731
    samples = [each._replace(speed=each.speed + 3) if spin(each) else each for each in TOWN.measurements()]
    run = smoothed(TOWN, cut(samples, 35, 47))
    assert run.errors.position.max() < 0.3
    assert "over 2 s the wheel speed does not fit" in run.result.warning


def test_an_emergency_stop_keeps_its_peak(smoothed):
    drive = ManualDrive(
        20.0,
        speed=lambda time: 20 - 8 * 0.05 * (np.logaddexp(0, (time - 10) / 0.05) - np.logaddexp(0, (time - 12) / 0.05)),
    )
    run = smoothed(drive)
    assert run.result.summary()["comfort.peak_braking"] == pytest.approx(8.0, rel=0.08)
    assert run.errors.speed.abs().max() < 0.1


@pytest.mark.parametrize("angles", [(0.3, -0.2, 0.1), (np.pi, 0.0, 0.0), (0.0, -1.4, 1.6), (0.0, 0.0, np.pi)])
def test_an_imu_serves_however_it_is_mounted(smoothed, angles):
    drive = without(replace(TOWN, imu_angles=angles), "wheel steering")
    assert smoothed(drive, cut(drive.measurements(), 30, 50)).errors.position.max() < 0.6


def test_order_repeats_and_nonsense_change_next_to_nothing(smoothed):
    drive = replace(TOWN, seconds=30.0)
    samples = list(drive.measurements())
    imu, fix = (next(each for each in samples[900:] if isinstance(each, kind)) for kind in (ImuSample, GnssFix))
    nonsense = [
        *(imu._replace(stamp=stamp) for stamp in (3e7, np.nan, np.inf, -500.0)),
        *(imu._replace(stamp=12.004, turn_rate=(0.0, 0.0, rate)) for rate in (np.nan, 1e30)),
        imu._replace(stamp=13.004, turn_rate=(0.0, 0.0, 9.0)),
        *(fix._replace(stamp=14.03, latitude=latitude, longitude=0.0) for latitude in (0.0, np.nan, 91.0, 10.0)),
        fix._replace(stamp=15.03, has_fix=False),
        WheelSample(16.003, "base_link", np.inf),
    ]
    mixed = [*samples, *samples[::7], *nonsense]
    mixed = [mixed[index] for index in np.random.default_rng(0).permutation(len(mixed))]
    clean, found = smoothed(drive).states, smoothed(drive, mixed).states
    np.testing.assert_allclose(found[["x", "y", "speed"]], clean[["x", "y", "speed"]], atol=0.005)


def test_a_sensor_may_fall_silent(smoothed):
    samples = cut(cut(TOWN.measurements(), 20, 45, ImuSample), 35, 60, WheelSample)
    assert smoothed(TOWN, samples).errors.position.max() < 0.1


def test_a_long_silence_parts_the_track(smoothed):
    drive = replace(TOWN, seconds=120.0)
    run = smoothed(drive, cut(drive.measurements(), 40, 95, tuple))
    assert run.result.summary()["silent_s"] == pytest.approx(55, abs=0.2)
    assert run.errors.position.max() < 0.1


def test_without_fixes_the_track_starts_at_the_origin_or_the_initial_pose(smoothed):
    drive = without(TOWN, "gnss")
    free = smoothed(drive)
    assert not free.result.placed
    assert free.states.latitude.isna().all()
    assert tuple(free.states.loc[0, ["x", "y", "yaw"]]) == pytest.approx((0, 0, 0), abs=1e-6)
    placed = smoothed(drive, [InitialPose(0.0, Pose(0.0, 0.0, drive.heading)), *drive.measurements()])
    assert placed.errors.position.max() < 5.0
    assert placed.states.latitude.notna().all()


def test_steering_wheel_columns_are_empty_while_no_ratio_is_known(smoothed):
    states = smoothed(replace(TOWN, seconds=20.0, steering_rate=0), changes={"vehicle.steering_ratio": None}).states
    assert states[["steering", "sigma_steering", "steering_rate"]].isna().all().all()
    assert states.road_wheel_angle.notna().all()


def test_pieces_join_into_the_track_of_the_whole(smoothed, monkeypatch):
    samples = cut(TOWN.measurements(), 28, 44)
    whole = smoothed(TOWN, samples).states
    monkeypatch.setattr(pieces, "PIECE", 800)
    monkeypatch.setattr(pieces, "OVERLAP", 200)
    joined = smoothed(TOWN, samples).states
    assert len(joined) == len(whole)
    assert np.diff(joined.stamp) == pytest.approx(0.05, abs=0.001)
    for name in ("x", "y", "speed", "odometry", "jerk"):
        assert np.abs((joined[name] - whole[name]) / whole[f"sigma_{name}"]).quantile(0.99) < 2, name


def test_an_outage_may_be_longer_than_a_piece(smoothed, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 400)
    monkeypatch.setattr(pieces, "OVERLAP", 100)
    run = smoothed(TOWN, cut(TOWN.measurements(), 25, 65))
    assert (run.errors.position < 3 * np.hypot(run.states.sigma_x, run.states.sigma_y)).all()
    assert run.errors.position.iloc[-1] < 0.1


def test_too_little_data_is_refused(smoothed):
    with pytest.raises(InputError, match="too few usable samples"):
        smoothed(without(replace(TOWN, seconds=5.0), "wheel gnss"))


def test_a_track_that_a_false_gyro_leads_astray_is_said_to_be_in_doubt(smoothed):
    """A car cannot turn while it is parked."""
    turns = lambda each: isinstance(each, ImuSample) and 74 < each.stamp < 78  # noqa: E731
    samples = [each._replace(turn_rate=(0.0, 0.0, 0.5)) if turns(each) else each for each in TOWN.measurements()]
    assert "the fixes are far further from the track" in smoothed(TOWN, samples).result.warning
