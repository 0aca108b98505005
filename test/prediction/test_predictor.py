import pickle

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from drive_stack.core.frames import FrameTree, StaticTransform
from drive_stack.core.planar import Pose, wrap, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.boxes import carried_on
from drive_stack.prediction.frame_forecaster import yaw_along

STAMPS = 0.1 * np.arange(22)
ONE_SECOND, THREE_SECONDS = 10, 30


def expected(forecasts, step):
    return np.einsum("nm,nmc->nc", forecasts.probability, forecasts.position[:, :, step])


def speeds(forecasts):
    return np.linalg.norm(expected(forecasts, ONE_SECOND) - expected(forecasts, 0), axis=-1)


def test_a_parked_car_stays_still_while_we_pass_and_its_yaw_flips(drive, road):
    car, random = drive(speed=10, lane_map=road()), np.random.default_rng(0)
    for frame, stamp in enumerate(0.1 * np.arange(40)):
        seen = car.see(stamp, random.normal([25, -3], 0.05), yaw=np.pi * (frame % 2) + random.normal(0, 0.02))
        assert np.abs(wrap(seen.yaw[0, 0])).max() < 0.1
        if stamp > 0.5:
            assert np.linalg.norm(seen.position[0, 0, : THREE_SECONDS + 1] - [25, -3], axis=-1).max() < 0.5
    assert np.linalg.norm(expected(seen, THREE_SECONDS) - [25, -3]) < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_standing_obstacle_most_likely_stays_from_its_first_frame_on(drive, road, seed):
    car, random = drive(speed=15, lane_map=road()), np.random.default_rng(seed)
    for stamp in STAMPS[:2]:
        seen = car.see(stamp, random.normal([30, 0], 0.07))
        assert np.linalg.norm(seen.position[0, 0] - [30, 0], axis=-1).max() < 0.3
        assert 0.4 < seen.probability[0, 0] < 0.9
        assert seen.probability.sum() == pytest.approx(1)


def test_a_new_track_may_be_moving_and_is_so_from_its_second_frame(drive, road):
    car = drive(lane_map=road())
    first, second = (car.see(stamp, [10 + 12 * stamp, 0]) for stamp in STAMPS[:2])
    assert first.position[0, :, ONE_SECOND, 0].max() > 17
    assert second.position[0, :, ONE_SECOND, 0].min() > 14


def test_a_reset_forgets_the_tracks_and_the_odometry(drive):
    used, fresh = drive(), drive()
    for stamp in STAMPS[:5]:
        used.see(stamp, [10 + 9 * stamp, 0])
    used.predictor.reset()
    assert used.predictor.predict(used.tracks(0.5, [14.5, 0])) is None
    for after_reset, wanted in zip(used.see(0.5, [14.5, 0]), fresh.see(0.5, [14.5, 0]), strict=True):
        np.testing.assert_array_equal(after_reset, wanted)


def test_a_pose_is_carried_on_as_scipy_turns_it():
    attitude, turn_rate, velocity = Rotation.from_rotvec([0.1, -0.2, 2.0]), np.array([0.3, 0.1, -0.8]), [9, 0.4, 0.1]
    transform = carried_on(Motion(0, (1, 2, 3), 2 * attitude.as_quat(), velocity, turn_rate), 0.2)
    np.testing.assert_allclose(transform[:3, :3], (attitude * Rotation.from_rotvec(0.2 * turn_rate)).as_matrix())
    midway = attitude * Rotation.from_rotvec(0.1 * turn_rate)
    np.testing.assert_allclose(transform[:, 3], [*(np.array([1, 2, 3]) + 0.2 * midway.apply(velocity)), 1])


@pytest.mark.parametrize(
    "ids",
    [
        lambda frame: ["", ""],
        lambda frame: ["same", "same"],
        lambda frame: [f"a{frame}", f"b{frame}"],
        lambda frame: ["a", "b"][:: 1 if frame % 5 else -1],
    ],
    ids=["empty", "repeated", "renewed", "swapped"],
)
def test_unreliable_ids_give_the_forecasts_of_reliable_ones(drive, ids):
    reliable, unreliable = drive(), drive()
    for frame, stamp in enumerate(STAMPS[:12]):
        cars = [[10 + 25 * stamp, 3.5], [11 + 22 * stamp, 7]]
        seen, wanted = unreliable.see(stamp, cars, ids(frame)), reliable.see(stamp, cars)
        assert seen.tracks.tolist() == [0, 1]
        np.testing.assert_allclose(seen.position, wanted.position)


@pytest.mark.parametrize("interval", [0.033, 0.1, 0.25])
def test_uneven_and_missed_frames_leave_the_speed_right(drive, road, interval):
    car, random = drive(speed=8, lane_map=road()), np.random.default_rng(1)
    for frame, stamp in enumerate(np.cumsum(interval * random.uniform(0.7, 1.3, 24))):
        seen = car.see(stamp, [] if frame % 7 == 6 else [20 + 12 * stamp, 0])
        if stamp > 0.6:
            assert speeds(seen) == pytest.approx([12], abs=0.8)


def test_a_box_that_jumps_under_one_id_keeps_its_speed(drive, road):
    car = drive(lane_map=road())
    for stamp in STAMPS:
        seen = car.see(stamp, [10 + 10 * stamp + 3 * (stamp > 1.5), 0])
        if stamp > 1:
            assert speeds(seen) == pytest.approx([10], abs=0.7)


def test_a_track_that_vanishes_is_forecast_for_half_a_second(drive, road):
    car = drive(lane_map=road())
    for stamp in STAMPS:
        car.see(stamp, [10 + 5 * stamp, 0])
    for stamp in (2.2, 2.3, 2.4, 2.5, 2.6):
        np.testing.assert_allclose(expected(car.see(stamp, []), 0), [[10 + 5 * stamp, 0]], atol=0.3)
    assert car.see(2.7, []).position.shape == (0, 6, 61, 2)


def test_memory_stays_bounded_when_every_frame_is_new(drive):
    car, random, sizes = drive(), np.random.default_rng(0), []
    for frame in range(100):
        car.see(0.1 * frame, random.uniform(-900, 900, 2), [f"id {frame:03}"])
        sizes.append(len(pickle.dumps(car.predictor)) if frame in (50, 99) else 0)
    assert sizes[99] < sizes[50] + 1000


def test_each_of_500_tracks_of_unknown_class_is_forecast(drive):
    car, grid = drive(), 8.0 * np.indices((25, 20)).reshape(2, -1).T - 77
    for stamp in STAMPS[:8]:
        seen = car.see(stamp, grid + np.array([3 * stamp, 0]), kind=AgentClass.UNKNOWN)
    np.testing.assert_allclose(expected(seen, ONE_SECOND), grid + np.array([3 * (stamp + 1), 0]), atol=1)
    np.testing.assert_allclose(seen.probability.sum(axis=1), 1)
    by_network = seen.probability[:, 1] > 0
    distance = np.linalg.norm(expected(seen, 0), axis=-1)
    assert distance[by_network].max() < distance[~by_network].min() + 0.5


@pytest.mark.parametrize("broken", [np.nan, np.inf, -1.8e300])
@pytest.mark.parametrize("field", ["position", "orientation", "size"])
def test_a_broken_detection_harms_no_forecast(drive, field, broken):
    car = drive()
    for frame, stamp in enumerate(STAMPS[:6]):
        car.observe(stamp)
        tracks = car.tracks(stamp, [[10 + 10 * stamp, 4], [30 + 10 * stamp, 8]])
        if frame in (0, 3):
            getattr(tracks, field)[1] = broken
        seen = car.predictor.predict(tracks)
        assert all(np.isfinite(values).all() for values in seen)
        assert (seen.size > 0).all()
    assert speeds(seen) == pytest.approx([10, 10], abs=1)


def test_map_coordinates_in_the_millions_give_the_same_forecasts(drive, road):
    results = []
    for map_from_odom in (Pose(), Pose(690_000.3, 5_330_000.7, 2.0)):
        car = drive(lane_map=road(0.03, map_from_odom), odom_from_map=map_from_odom.inverse())
        for stamp in STAMPS[:10]:
            car.observe(stamp)
            tracks = car.tracks(stamp, [20 + 8 * stamp, 0.1], yaw=map_from_odom.yaw)
            tracks.position[:, :2] = map_from_odom.apply(tracks.position[:, :2])
            seen = car.predictor.predict(tracks._replace(frame="map"))
        results.append(seen)
    for near, far in zip(*results, strict=True):
        np.testing.assert_allclose(far, near, atol=2e-3)


def test_tracks_of_a_mounted_sensor_are_placed_through_the_mount_and_the_turning_vehicle(drive):
    frames = FrameTree()
    frames.add(StaticTransform("base_link", "lidar", (2, 0, 1.5), yaw_quaternion(np.pi / 2)))
    car = drive(frames=frames)
    car.predictor.observe(EgoState(Motion(1.0, (100, 50, 0), (0, 0, 0, 1), (10, 0, 0), (0, 0, 0.5))))
    odom_from_base = Pose(100 + 20 * np.sin(0.1), 50 + 20 * (1 - np.cos(0.1)), 0.1)  # 0.2 s along a 20 m circle
    seen = car.predictor.predict(car.tracks(1.2, [30, 0])._replace(frame="lidar"))
    np.testing.assert_allclose(expected(seen, 0), odom_from_base.apply(np.array([[2, 30]])), atol=0.1)
    assert seen.yaw[0, 0, 0] == pytest.approx(0.1 + np.pi / 2)


def test_it_says_what_it_waits_for(drive):
    car = drive()
    car.odom_from_map, tracks = None, car.tracks(1.0, [10, 0])
    assert car.predictor.predict(tracks) is None
    assert car.predictor.waiting_for == "odometry"
    car.observe(1.0)
    for change, named in [({"frame": "radar"}, "radar"), ({"frame": "map"}, "map"), ({"stamp": 9.0}, "+8.00 s")]:
        assert car.predictor.predict(tracks._replace(**change)) is None
        assert named in car.predictor.waiting_for
    assert len(car.predictor.predict(tracks).tracks) == 1
    assert car.predictor.waiting_for == ""


def test_a_replay_from_the_start_repeats_its_forecasts(drive):
    car = drive(speed=5)
    first, second = ([car.see(stamp, [20 + 9 * stamp, 0]).position for stamp in STAMPS[:8]] for _ in range(2))
    np.testing.assert_allclose(second, first)


@pytest.mark.parametrize("curvature", [-0.025, 0.025])
def test_a_car_follows_its_lane_round_a_bend(drive, road, curvature):
    lane_map = road(curvature)
    car = drive(lane_map=lane_map)
    for stamp in STAMPS:
        seen = car.see(stamp, [15 + 8 * stamp, 0])
    centre = np.concatenate([lane.centre for lane in lane_map.lanes.values()])
    assert np.linalg.norm(seen.position[0, 0, 40] - centre, axis=-1).min() < 1.2
    assert seen.yaw[0, 0, 40] * np.sign(curvature) > 0.3


def test_a_walker_keeps_crossing_the_road(drive, road):
    car = drive(lane_map=road())
    for stamp in STAMPS:
        seen = car.see(stamp, [20, -7 + 1.4 * stamp], yaw=np.pi / 2, kind=AgentClass.PEDESTRIAN)
    np.testing.assert_allclose(seen.position[0, 0, THREE_SECONDS], [20, -7 + 1.4 * (stamp + 3)], atol=0.7)


def test_noisy_tracks_get_wider_forecasts_than_clean_ones(drive, road):
    widths = []
    for noise, yaw in ((0.03, 0.0), (0.4, np.nan)):
        car, random = drive(lane_map=road()), np.random.default_rng(0)
        for stamp in STAMPS:
            seen = car.see(stamp, random.normal([10 * stamp + 15, 0], [noise, noise / 2]), yaw=yaw)
        widths.append(seen.probability[0] @ seen.sigma[0, :, ONE_SECOND])
    assert (widths[0] < 0.2).all()
    assert (widths[1] > 1.5 * widths[0]).all()


def test_yaw_follows_a_circle_but_neither_jitter_nor_reversing():
    angle = np.linspace(0, 4, 61)
    circle = 15 * np.column_stack([np.sin(angle), 1 - np.cos(angle)])
    jitter = np.random.default_rng(0).normal(0, 0.008, (61, 2))
    paths = torch.tensor(np.array([[circle, jitter, np.outer(angle, [-3, 0])]]))
    yaw = yaw_along(paths, torch.tensor([1 + 0j]))[0].numpy()
    np.testing.assert_allclose(wrap(yaw[0] - angle), 0, atol=0.08)
    np.testing.assert_allclose(yaw[1:], 0, atol=1e-9)
