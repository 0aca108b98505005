import math

import pytest

from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError
from drive_stack.core.planar import Pose
from drive_stack.simulation.scenario import load_scenario
from drive_stack.stack import load_map

WALKER = {"kind": "pedestrian", "path": [(0, 0), (5, 0)], "speed": 1}


def test_a_goal_pose_means_to_stop_there(scenario_file):
    goal = load_scenario(scenario_file(goal={"x": 50, "y": -1.75, "yaw": 0})).goal
    assert [goal.reached(9, Pose(50, -1.75), speed) for speed in (0, 1)] == [True, False]


def test_the_scenarios_parameters_give_the_stack_the_same_map():
    scenario = load_scenario("town")
    lane_map = load_map(load_parameters(defaults=scenario.parameters))
    assert (lane_map.plane, list(lane_map.lanes)) == (scenario.plane, list(scenario.lane_map.lanes))


def test_a_file_saved_on_windows_reads_the_same(scenario_file):
    file = scenario_file()
    clean = load_scenario(file)
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert (load_scenario(file).start, load_scenario(file).goal) == (clean.start, clean.goal)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"timelimit": 5}, "timelimit"),
        ({"time_limit": 0}, "time_limit: .*greater than 0"),
        ({"map": "city"}, r"city: no such file.*\(avenue, town\)"),
        ({"start": {"x": 1, "y": 2}}, "start.yaw"),
        ({"start": {"x": math.inf, "y": 2, "yaw": 0}}, "start.x"),
        ({"start": {"x": 1, "y": 2, "yaw": 0, "speed": -1}}, "start.speed"),
        ({"goal": {"x": 1, "y": 2}}, r"straight.yaml: goal.pose.yaw: Field required$"),
        ({"goal": {"targets": []}}, "at least one target"),
        ({"goal": {"targets": [{"region": [(0, 0), (1, 1)]}]}}, "three corners"),
        ({"goal": {"targets": [{"time": (5, 2)}]}}, "from low to high"),
        ({"parameters": {"vehicle.wheelbse": 3}}, "straight.yaml: there is no parameter vehicle.wheelbse"),
        ({"parameters": {"map.origin.latitude": 3}}, "cannot set map"),
        ({"agents": {"a": WALKER | {"kind": "horse"}}}, "agents.a.kind"),
        ({"agents": {"a": WALKER | {"lanes": [301]}}}, "agents.a: give exactly one"),
        ({"agents": {"a": WALKER | {"speed": 0}}}, "give it a speed"),
        ({"agents": {"a": WALKER | {"skip": 6}}}, "no way to go"),
        ({"agents": {"a": {"kind": "car", "lanes": [7], "speed": 5}}}, "no lane 7"),
        ({"agents": {"a": {"kind": "car", "lanes": [102, 301], "speed": 5}}}, "301 does not follow lane 102"),
    ],
)
def test_a_faulty_scenario_is_refused_with_its_cause(scenario_file, changes, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario(scenario_file(**changes))
