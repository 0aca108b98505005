"""On the shipped avenue: lights at x = 0, stop signs at x = 150, and a crosswalk at x = -100."""

import math

import numpy as np
import pytest

from drive_stack.configuration import load_parameters
from drive_stack.core.goal import Goal
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Colour, Forecasts, Signals
from drive_stack.datasets.map_files import read_map
from drive_stack.planning.planner import Planner
from drive_stack.simulation.scenario import SHIPPED, VEHICLE

PARAMETERS = load_parameters(defaults=VEHICLE)
HALF = PARAMETERS.vehicle.length / 2
TIME = np.linspace(0, 6, 61)
ODOM_FROM_MAP = Pose(300.0, -70.0, 2.0)
NORTH, WEST = math.pi / 2, math.pi
EAST_GOAL, LEFT_GOAL, ACROSS_GOAL = Pose(90, -1.75, 0), Pose(1.75, 90, NORTH), Pose(151.75, 90, NORTH)
AT_LIGHT, AT_SIGN = Pose(-11 - HALF, -1.75), Pose(151.75, -14.5 - HALF, NORTH)
FIRST = "traffic that goes first"


@pytest.fixture(scope="module")
def avenue():
    return read_map(SHIPPED / "avenue.osm")


class Scene:
    """The planner in a scene that is held still while time passes."""

    def __init__(self, lane_map, goal):
        self.planner, self.now = Planner(PARAMETERS.vehicle, PARAMETERS.planner, lane_map), 0.0
        self.planner.set_goal(Goal.stop_at(goal))

    def show(self, centre, speed, light=None, others=(), seconds=0.1):
        """Others are (x, y, yaw, speed), and a class if not vehicles. Returns what the planner is stopping for."""
        base, still = ODOM_FROM_MAP.compose(centre).compose(Pose(-PARAMETERS.vehicle.centre_offset)), (0.0, 0.0, 0.0)
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            motion = Motion(self.now, (base.x, base.y, 0.0), yaw_quaternion(base.yaw), (speed, 0.0, 0.0), still)
            self.planner.observe(EgoState(motion, ODOM_FROM_MAP))
            if light:
                self.planner.observe_signals(Signals(self.now, {"1": Colour.named(light)}))
            self.plan = self.planner.plan(self._forecasts(others))
        return self.planner.stopping_for

    def _forecasts(self, others):
        x, y, yaw, speed, kind = (
            np.array([(*each, AgentClass.VEHICLE)[:5] for each in others]).reshape(-1, 5).T[..., None]
        )
        paths = np.stack([x + speed * TIME * np.cos(yaw), y + speed * TIME * np.sin(yaw)], axis=-1)[:, None]
        ones, size = np.ones(paths.shape[:3]), np.where(kind == AgentClass.PEDESTRIAN, (0.6, 0.6), (4.5, 1.8))
        modes = ones[..., 0], ODOM_FROM_MAP.apply(paths), np.full(paths.shape, 0.2), 0 * ones
        facing = ones * (yaw[:, None] + ODOM_FROM_MAP.yaw)
        return Forecasts(self.now, TIME, np.arange(len(x)), *modes, facing, size, kind[:, 0].astype(int))

    @property
    def last_bumper(self):
        """Where the plan ends, in the map."""
        end = ODOM_FROM_MAP.inverse().compose(Pose(self.plan.x[-1], self.plan.y[-1], self.plan.yaw[-1]))
        return end.compose(Pose(PARAMETERS.vehicle.centre_offset + HALF))


@pytest.fixture
def scene(avenue):
    return lambda goal=EAST_GOAL: Scene(avenue, goal)


@pytest.mark.parametrize(
    ("light", "distance", "reason"),
    [
        ("green", 40, ""),
        ("red", 40, "the red light 1"),
        ("red", 23, "the red light 1"),  # worth hard braking
        ("red", 6, ""),  # it would come to rest in the junction
        ("amber", 40, "the amber light 1"),
        ("amber", 23, ""),
        (None, 40, "the unknown light 1"),
        ("flashing", 40, "the unknown light 1"),
    ],
)
def test_a_light_stops_the_car_by_its_colour_and_the_braking_that_it_needs(scene, light, distance, reason):
    road = scene()
    assert road.show(Pose(-10 - distance - HALF, -1.75), 12.0, light) == reason
    assert (road.last_bumper.x < -10) == bool(reason)


def test_a_stop_for_amber_is_kept_when_it_has_become_firm(scene):
    road = scene()
    assert road.show(Pose(-45 - HALF, -1.75), 12.0, "amber")
    assert road.show(Pose(-32 - HALF, -1.75), 12.0, "amber")


def test_a_missed_frame_changes_nothing_but_a_stale_green_is_a_stop_sign(scene):
    road, far = scene(), Pose(-60, -1.75)
    road.show(far, 10.0, "green")
    assert road.show(far, 10.0, seconds=0.5) == ""
    assert road.show(far, 10.0, seconds=0.6) == "the unknown light 1"
    assert road.show(AT_LIGHT, 0.0, seconds=1) == ""


def test_at_an_unknown_light_everyone_goes_first_but_at_green_the_side_street_waits(scene):
    crossing = [(1.75, -45, NORTH, 10)]
    assert scene().show(AT_LIGHT, 0.0, None, crossing, seconds=1.2) == FIRST
    assert scene().show(AT_LIGHT, 0.0, "green", crossing) == ""


def test_standing_at_red_is_never_leave_to_go(scene):
    road = scene()
    assert road.show(AT_LIGHT, 0.0, "red", seconds=2) == "the red light 1"
    assert road.show(AT_LIGHT, 0.0, "green") == ""


def test_a_car_that_stands_just_over_the_line_still_heeds_the_light(scene):
    road, over = scene(), AT_LIGHT.compose(Pose(1.5))
    assert road.show(over, 0.0, "green") == ""
    assert road.show(over, 0.0, "red") == "the red light 1"


def test_a_stop_sign_needs_a_full_stop_at_the_line(scene):
    road = scene(ACROSS_GOAL)
    assert road.show(AT_SIGN.compose(Pose(-8)), 0.0, seconds=1) == "a stop sign"
    assert road.show(AT_SIGN, 0.4, seconds=1) == "a stop sign"
    assert road.show(AT_SIGN, 0.0, seconds=1) == ""
    assert road.show(AT_SIGN, 0.5) == ""


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ((-1.75 + 50, 1.75, WEST, 12), FIRST),
        ((-1.75 + 60, 5.25, WEST, 12), FIRST),
        ((-1.75 + 105, 1.75, WEST, 8), ""),  # a gap
        ((-15, 1.75, WEST, 12), ""),  # gone by
        ((50, -1.75, 0, 12), ""),  # going away
        ((14, 1.75, WEST, 0), ""),  # waiting for something else
    ],
)
def test_a_left_turn_gives_way_to_oncoming_traffic_until_there_is_a_gap(scene, other, reason):
    assert scene(LEFT_GOAL).show(Pose(-16, -1.75), 3.0, "green", [other]) == reason


def test_going_straight_does_not_give_way_to_a_side_street_with_a_sign(scene):
    assert scene(Pose(220, -1.75)).show(Pose(115, -1.75), 10.0, None, [(151.75, -30, NORTH, 8)]) == ""


def test_an_oncoming_queue_gets_a_head_start_at_green_but_is_not_waited_for_for_ever(scene):
    road, queue = scene(LEFT_GOAL), [(13.5, 1.75, WEST, 0)]
    road.show(AT_LIGHT, 0.0, "red", queue)
    assert road.show(AT_LIGHT, 0.0, "green", queue, seconds=2) == FIRST
    assert road.show(AT_LIGHT, 0.0, "green", queue, seconds=1.5) == ""


@pytest.mark.parametrize(("tail", "reason"), [(12, "room beyond the junction"), (30, "")])
def test_the_car_does_not_enter_a_junction_that_it_could_not_leave(scene, tail, reason):
    assert scene().show(Pose(-35, -1.75), 6.0, "green", [(tail, -1.75, 0, 0)]) == reason


@pytest.mark.parametrize(
    ("walker", "stops"),
    [
        ((-100, -8, NORTH, 1.4), True),
        ((-100, 5, -NORTH, 1.4), True),
        ((-100, 3, NORTH, 1.4), False),  # past the car's lane
        ((-104, -8.5, 0, 1.4), False),  # along the pavement
    ],
)
def test_the_car_stops_for_someone_who_will_be_on_the_crosswalk(scene, walker, stops):
    road = scene()
    reason = road.show(Pose(-130, -1.75), 8.0, "green", [(*walker, AgentClass.PEDESTRIAN)])
    assert (reason == "someone at a crosswalk") == stops == (road.last_bumper.x < -102)


def test_someone_who_stands_at_the_kerb_is_waited_for_only_a_while(scene):
    road, walker, before = scene(), [(-100, -7.4, NORTH, 0, AgentClass.PEDESTRIAN)], Pose(-104.5 - HALF, -5.25)
    assert road.show(before, 0.0, "green", walker, seconds=2) == "someone at a crosswalk"
    assert road.show(before, 0.0, "green", walker, seconds=1.5) == ""


def test_a_forecast_that_is_not_finite_does_not_hide_a_red_light(scene):
    assert scene().show(Pose(-40, -1.75), 8.0, "red", [(math.nan, 0, 0, 5)]) == "the red light 1"
