import numpy as np
import pytest
import torch

from drive_stack.prediction.features import FAR, FIT_TIME, fit, road_features, road_near
from drive_stack.prediction.histories import HISTORY_TIMES, Observations, resample
from drive_stack.prediction.road_index import RoadIndex
from drive_stack.prediction.segments import LONGEST, SAGITTA, segments_of


def history(times, position, yaw=np.nan):
    count = len(times)
    rest = np.full(count, yaw, np.float32), np.zeros((count, 2)), np.zeros(count, int)
    return resample(Observations(np.array([0, count]), times, position + 0j, *rest), np.zeros(1, int), np.zeros(1))


def test_resampling_interpolates_and_marks_gaps():
    times = np.array([-1.02, -0.93, -0.81, -0.22, -0.09, 0.0])
    position = times**2 + 1j * times
    resampled = history(times, position)
    np.testing.assert_allclose(HISTORY_TIMES[resampled.seen[0]], [-1, -0.9, -0.8, -0.2, -0.1, 0])
    wanted = np.interp(HISTORY_TIMES, times, position)
    np.testing.assert_allclose(resampled.position[resampled.seen], wanted[resampled.seen[0]])


def test_a_history_owes_nothing_to_what_comes_after_its_present():
    times = np.array([-0.23, -0.13, -0.03, 0.02, 0.07])
    assert history(times, np.where(times < 0, 10 * times, 99)).position[0, -1].item() == pytest.approx(0)


def test_the_fitted_line_is_numpys_also_far_from_the_origin():
    position = (8 - 3j) * HISTORY_TIMES + np.random.default_rng(0).normal(0, 0.2, (20, 2)) @ [1, 1j]
    velocity, origin = np.polyfit(HISTORY_TIMES, position, 1, w=np.exp(HISTORY_TIMES / FIT_TIME / 2))
    agent = fit(history(HISTORY_TIMES, position + 5e6j))
    assert agent.origin.item() - 5e6j == pytest.approx(origin, abs=1e-4)
    assert agent.velocity.item() == pytest.approx(velocity, abs=1e-3)


@pytest.mark.parametrize(("speed", "yaw"), [(0, 1.0), (5, np.nan), (5, 1 + np.pi), (5, 1 + np.pi * np.arange(20))])
def test_the_heading_is_the_course_or_at_rest_the_yaw(speed, yaw):
    agent = fit(history(HISTORY_TIMES, speed * np.exp(1j) * HISTORY_TIMES, yaw))
    assert agent.heading.angle().item() == pytest.approx(1, abs=1e-4)


@pytest.fixture
def shapely():
    return pytest.importorskip("shapely", reason="the oracle of this test; a training machine may lack it")


def lines_of(shapely, segments):
    return shapely.linestrings([[(a.real, a.imag), (b.real, b.imag)] for a, b in zip(*segments[:2], strict=True)])


def test_segments_are_short_and_stay_on_their_lane(road, shapely):
    lane_map = road(0.025)
    lines = lines_of(shapely, segments_of(lane_map))
    points = shapely.points(np.concatenate([lane.centre for lane in lane_map.lanes.values()]))
    assert shapely.length(lines).max() <= LONGEST
    assert shapely.distance(shapely.multilinestrings(lines), points).max() < 2 * SAGITTA


def test_road_distances_are_shapelys_and_there_is_no_road_off_the_map(road, shapely):
    segments = segments_of(road(0.025))
    origin = torch.tensor([50 + 4j, 900j], dtype=torch.complex128)
    features, valid = road_features(
        road_near(RoadIndex(segments, "cpu"), origin, torch.tensor([1j, 1]), torch.zeros(2), 96)
    )
    wanted = shapely.distance(shapely.Point(50, 4), lines_of(shapely, segments))
    np.testing.assert_allclose(np.sort(FAR * features[0, valid[0], 0]), np.sort(wanted), atol=1e-3)
    assert not valid[1].any()
