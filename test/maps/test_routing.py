import numpy as np
import pytest

from drive_stack.core.goal import Goal, Target
from drive_stack.core.planar import Pose
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.maps.routing import Router


def lane(key, start, end, *successors, **links):
    centre = np.array([start, end], float)
    dx, dy = (centre[1] - centre[0]) / np.hypot(*(centre[1] - centre[0]))
    left = 1.75 * np.array([-dy, dx])
    return Lane(key, centre, centre + left, centre - left, successors, **links)


@pytest.fixture
def router():
    """Two lanes east. The right one goes on to a dead end; the left one turns north and comes round a block."""
    lanes = [
        lane(1, (0, 0), (50, 0), 3, left_neighbour=2),
        lane(2, (0, 3.5), (50, 3.5), 4, right_neighbour=1),
        lane(3, (50, 0), (100, 0), 8, 5, left_neighbour=4),
        lane(4, (50, 3.5), (100, 3.5), 6, right_neighbour=3),
        lane(5, (100, 0), (200, 0)),
        lane(6, (100, 3.5), (100, 60), 7),
        lane(7, (100, 60), (0, 3.5), 2),
        lane(8, (100, 0), (100, -60)),
    ]
    return Router(LaneMap({each.id: each for each in lanes}))


def stop(*pose):
    return Goal.stop_at(Pose(*pose)).targets


def way(route):
    return [each.id for each in route.lanes]


def test_changes_lanes_as_early_as_it_can(router):
    assert way(router.route(Pose(10, 0, 0), stop(100, 40, np.pi / 2), 0)) == [2, 4, 6]


def test_puts_off_a_change_for_which_no_room_is_left(router):
    assert way(router.route(Pose(45, 0, 0), stop(100, 40, np.pi / 2), 0)) == [1, 4, 6]


def test_a_goal_behind_takes_the_loop(router):
    assert way(router.route(Pose(30, 3.5, 0), stop(10, 3.5, 0), 0)) == [2, 4, 6, 7, 2]


def test_takes_the_nearest_of_several_targets(router):
    far, near = *stop(100, 40, np.pi / 2), *stop(80, 0, 0)
    assert router.route(Pose(10, 0, 0), (far, near), 0).target == near


def test_without_a_region_goes_straight_on_to_the_end(router):
    route = router.route(Pose(10, 0, 0), (Target(),), 500)
    assert (way(route), route.dead_end) == ([1, 3, 5], True)


@pytest.mark.parametrize(
    ("start", "goal"),
    [((150, 0, 0), (10, 0, 0)), ((10, 0, np.pi), (80, 0, 0)), ((10, 0, 0), (80, 0, np.pi)), ((10, 0, 0), (80, -30, 0))],
    ids=["past the last turning", "facing the wrong way", "a goal that faces the wrong way", "a goal off the road"],
)
def test_finds_no_route_where_there_is_none(router, start, goal):
    assert router.route(Pose(*start), stop(*goal), 0) is None
