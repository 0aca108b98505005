import pickle

import numpy as np
import pytest

from drive_stack.core.driving import Command
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.core.traffic import Tracks
from drive_stack.simulation.world import EPOCH, STEP

PARKED = {"kind": "car", "at": {"x": 60.0, "y": 5.0, "yaw": 0.5}}


def listen(world, until, steering=0.0, speed=10.0):
    """Each arrival with its time of arrival and the car's true state at its stamp."""
    arrivals, truth = [], {world.steps: world.car}
    while world.time < until - STEP / 2:
        world.command(Command(world.now, steering, 0.4, speed, 2.0, 10.0))
        values = world.step()
        truth[world.steps] = world.car
        arrivals += [(value, world.now, truth[round((value.stamp - EPOCH) / STEP)]) for value in values]
    return arrivals


def only(kind, arrivals):
    return [(value, car) for value, _, car in arrivals if isinstance(value, kind)]


def mount(world, frame):
    return next(Pose(*each.translation[:2]) for each in world.mounts if each.child == frame)


def test_the_car_is_exactly_in_the_initial_state_at_time_zero_whatever_was_commanded_before(make_world):
    world = make_world()
    listen(world, 0, steering=0.3, speed=0.0)
    assert (*world.centre, world.speed) == pytest.approx((15, -1.75, 0, 10), abs=1e-9)
    for _ in range(100):
        world.step()
    assert (*world.centre, world.speed) == pytest.approx((25, -1.75, 0, 10), abs=1e-9)


@pytest.mark.parametrize(
    ("kind", "period", "latency"),
    [
        (ImuSample, 0.01, 0.01),
        (WheelSample, 0.02, 0.02),
        (SteeringSample, 0.02, 0.02),
        (GnssFix, 0.1, 0.08),
        (Tracks, 0.1, 0.05),
    ],
)
def test_each_sensor_reports_at_its_rate_and_late(make_world, kind, period, latency):
    stamps, arrived = np.transpose([(v.stamp, now) for v, now, _ in listen(make_world(), 0) if isinstance(v, kind)])
    np.testing.assert_allclose(np.diff(stamps), period)
    np.testing.assert_allclose(arrived - stamps, latency)


def test_a_seed_repeats_exactly_and_another_differs(make_world):
    first, again, other = (pickle.dumps(listen(make_world(seed, agents={"a": PARKED}), 0)) for seed in (1, 1, 2))
    assert first == again != other


def test_nothing_of_an_agents_future_shows_in_what_has_arrived(make_world):
    def heard(path):
        return pickle.dumps(listen(make_world(agents={"a": {"kind": "car", "path": path, "speed": 5}}), 1))

    assert heard([(40, 2), (50, 2), (50, 40)]) == heard([(40, 2), (50, 2), (90, 2)])


def test_the_cars_own_sensors_are_right_but_for_small_biases(make_world):
    errors = []
    for seed in range(6):
        arrivals = listen(make_world(seed), 8, steering=0.05)[-1000:]
        (imu, car), (wheel, _), (steering, _) = (
            zip(*only(kind, arrivals), strict=True) for kind in (ImuSample, WheelSample, SteeringSample)
        )
        car = car[-1]
        errors.append(
            [
                np.mean([sample.turn_rate[2] for sample in imu]) - car.turn_rate,
                np.mean([sample.acceleration[1] for sample in imu]) - car.forward * car.turn_rate,
                np.mean([sample.speed for sample in wheel]) / car.forward - 1,
                np.mean([sample.angle for sample in steering]) - 15 * car.steering,
            ]
        )
    ratios = np.sqrt(np.mean(np.square(errors), axis=0)) / (0.002, 0.05, 0.01, 0.02)
    assert ((ratios > 0.3) & (ratios < 2)).all()


def test_fixes_are_of_the_antenna_with_correlated_errors_of_the_stated_size(make_world):
    world = make_world()
    fixes = only(GnssFix, listen(world, 100, steering=0.1))
    antenna = [car.pose.compose(mount(world, fix.frame))[:2] for fix, car in fixes]
    errors = np.subtract([world.scenario.plane.to_map(fix.latitude, fix.longitude) for fix, _ in fixes], antenna)
    assert np.mean(errors**2) == pytest.approx(fixes[0][0].variance[0], rel=0.5)
    assert np.mean(errors[1:] * errors[:-1]) > 0.5 * np.mean(errors**2)


def test_there_is_no_fix_from_an_outages_cue_for_its_duration(make_world):
    world = make_world(gnss_outages=[{"when": {"near": (30, -1.75), "within": 5.05}, "duration": 2}])
    blind = [fix.stamp - EPOCH for fix, _ in only(GnssFix, listen(world, 4)) if not fix.has_fix]
    np.testing.assert_allclose(blind, np.arange(10, 30) / 10)


def test_one_rough_initial_pose_opens_the_lead_in(make_world):
    ((hint, car),) = only(InitialPose, listen(make_world(), 1))
    assert hint.stamp == EPOCH - 2.5
    assert 0 < np.abs(np.subtract(hint.pose, car.pose) / np.sqrt(hint.variance)).max() < 4


def test_tracks_are_noisy_boxes_in_the_sensors_frame_and_within_its_range(make_world):
    world = make_world(agents={"near": PARKED, "far": {"kind": "car", "at": {"x": 300.0, "y": 0.0, "yaw": 0.0}}})
    frames = only(Tracks, listen(world, 60, steering=0.1))
    seen = [
        car.pose.compose(mount(world, tracks.frame)).compose(
            Pose(*tracks.position[0, :2], 2 * np.arctan2(*tracks.orientation[0, 2:]))
        )
        for tracks, car in frames
        if tracks.ids == ["near"]
    ]
    assert 0.97 < len(seen) / len(frames) < 1
    np.testing.assert_allclose(np.mean(seen, axis=0), (60, 5, 0.5), atol=0.05)
    np.testing.assert_allclose(np.std(seen, axis=0), (0.1, 0.1, 0.02), rtol=0.4)


def test_moving_agents_come_from_behind_and_cued_ones_wait_for_the_car(make_world):
    walker = {
        "kind": "pedestrian",
        "path": [(50, -5), (50, 5)],
        "speed": 1,
        "when": {"near": (50, -1.75), "within": 15},
    }
    world = make_world(agents={"car": {"kind": "car", "lanes": [302], "skip": 21, "speed": 4}, "walker": walker})
    np.testing.assert_allclose(world.traffic.at(world.time).boxes[:, :2], [(90, 1.75), (50, -5)])
    listen(world, 5)
    np.testing.assert_allclose(world.traffic.at(5).boxes[:, :2], [(60, 1.75), (50, -5 + 3 - 0.25)], atol=0.02)
    np.testing.assert_allclose(world.traffic.at(99).boxes[:, 0], (80 - 4 * 8, 50), atol=0.5)
