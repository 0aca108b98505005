import tarfile

import numpy as np
import pytest
from commonroad.common.file_reader import CommonRoadFileReader
from commonroad.scenario.state import KSState

from drive_stack.core.errors import InputError
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import AgentClass, Colour
from drive_stack.datasets.map_files import read_map
from drive_stack.maps.lane_map import Sign
from drive_stack.simulation.scenario import load_scenario


def point(x, y):
    return f"<point><x>{x}</x><y>{y}</y></point>"


def lanelet(number, left, right, start, end, rest):
    bounds = (
        f"<{side}>{point(start, y)}{point(end, y)}</{side}>" for side, y in (("leftBound", left), ("rightBound", right))
    )
    return f'<lanelet id="{number}">{"".join(bounds)}{rest}</lanelet>'


def state(x, step, speed):
    exact = {"orientation": 0.0, "time": step, "velocity": speed}
    values = "".join(f"<{name}><exact>{value}</exact></{name}>" for name, value in exact.items())
    return f"<position>{point(x, 2)}</position>{values}"


SCENARIO = f"""<commonRoad commonRoadVersion="2018b" timeStepSize="0.2" benchmarkID="ZAM_Test-1_1_T-1"
 author="" affiliation="" source="" tags="urban" date="2020-01-01">
{lanelet(1, 4, 0, 0, 50, '<successor ref="4"/><adjacentLeft ref="2" drivingDir="same"/><speedLimit>14</speedLimit>')}
{lanelet(2, 8, 4, 0, 50, '<adjacentLeft ref="3" drivingDir="opposite"/><adjacentRight ref="1" drivingDir="same"/>')}
{lanelet(3, 8, 12, 50, 0, '<adjacentLeft ref="2" drivingDir="opposite"/>')}
{lanelet(4, 4, 0, 50, 90, '<predecessor ref="1"/>')}
<obstacle id="7"><role>dynamic</role><type>truck</type>
 <shape><rectangle><length>8</length><width>2.5</width></rectangle></shape>
 <initialState>{state(30, 0, 5)}</initialState><trajectory><state>{state(31, 1, 5)}</state></trajectory></obstacle>
<obstacle id="8"><role>static</role><type>unknown</type><shape><circle><radius>1</radius></circle></shape>
 <initialState>{state(45, 0, 0)}</initialState></obstacle>
<planningProblem id="9">
 <initialState>{state(5, 0, 10)}
  <yawRate><exact>0</exact></yawRate><slipAngle><exact>0</exact></slipAngle></initialState>
 <goalState><position><lanelet ref="4"/></position>
  <time><intervalStart>20</intervalStart><intervalEnd>30</intervalEnd></time></goalState>
</planningProblem></commonRoad>"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "test.xml").write_text(SCENARIO)
    return tmp_path / "test.xml"


def test_lanes_keep_their_links_and_speed_limits(file):
    lanes = read_map(file).lanes
    assert (lanes[1].successors, lanes[1].left_neighbour, lanes[1].speed_limit) == ((4,), 2, 14)
    assert (lanes[2].right_neighbour, lanes[2].left_neighbour, lanes[2].oncoming) == (1, None, 3)


def test_a_scenario_has_the_files_start_goal_and_traffic(file):
    scenario = load_scenario(file)
    assert (scenario.start, scenario.speed, scenario.time_limit) == (Pose(5, 2, 0), 10, 6)
    assert [scenario.goal.reached(time, Pose(x, 2), 0) for time, x in ((4, 60), (3.8, 60), (4, 49))] == [
        True,
        False,
        False,
    ]
    post, truck = scenario.agents
    assert (truck.kind, truck.speed, truck.stays, post.stays) == (AgentClass.VEHICLE, 5, False, True)
    np.testing.assert_allclose(truck.boxes, [(30, 2, 0, 8, 2.5), (31, 2, 0, 8, 2.5)])
    np.testing.assert_allclose(post.boxes[0, [0, 1, 3, 4]], (45, 2, 2, 2), atol=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SCENARIO.replace("2018b", "2017a"), "not a valid CommonRoad file"),
        (SCENARIO.replace("planningProblem", "note"), "no planning problem"),
        ('<!DOCTYPE commonRoad [<!ENTITY n "14">]>' + SCENARIO.replace(">14<", ">&n;<"), "undefined entity"),
    ],
    ids=["version", "problem", "entity"],
)
def test_a_faulty_file_is_refused_with_its_cause(file, text, cause):
    file.write_text(text)
    with pytest.raises(InputError, match=cause):
        load_scenario(file)


def test_goals_of_real_scenarios_hold_exactly_where_the_library_says(data, tmp_path):
    random, reached = np.random.default_rng(0), 0
    with tarfile.open(data / "scenarios" / "commonroad.tar.xz") as archive:
        for member in [member for member in archive if member.isfile()][::15]:
            (file := tmp_path / "scenario.xml").write_bytes(archive.extractfile(member).read())
            scenario = load_scenario(file)
            (problem,) = CommonRoadFileReader(str(file)).open()[1].planning_problem_dict.values()
            target = scenario.goal.targets[0]
            for _ in range(30):
                step = round(target.time[1] / scenario.interval) + int(random.integers(-1, 2))
                place = random.normal(np.mean(target.region or [(0, 0)], axis=0), 1)
                yaw, speed = (random.normal(np.mean(window or 0), 0.2) for window in (target.heading, target.speed))
                expected = problem.goal.is_reached(KSState(step, place, 0.0, speed, yaw))
                assert scenario.goal.reached(step * scenario.interval, Pose(*place, yaw), speed) == expected
                reached += expected
    assert reached > 50


def light(number, direction, offset):
    phases = (("green", 10), ("yellow", 5), ("red", 20), ("redYellow", 5))
    cycle = "".join(f"<cycleElement><duration>{n}</duration><color>{c}</color></cycleElement>" for c, n in phases)
    rest = f"<position>{point(50, 0)}</position><direction>{direction}</direction><active>true</active>"
    return f'<trafficLight id="{number}"><cycle>{cycle}<timeOffset>{offset}</timeOffset></cycle>{rest}</trafficLight>'


def test_each_turn_gets_its_own_light_whose_cycle_is_the_librarys(tmp_path):
    line = f"<stopLine>{point(48, 0)}{point(48, 4)}<lineMarking>solid</lineMarking></stopLine>"
    rules = f'{line}<trafficSignRef ref="30"/><trafficLightRef ref="20"/><trafficLightRef ref="21"/>'
    turns = '<incomingLanelet ref="1"/><successorsStraight ref="2"/><successorsLeft ref="3"/>'
    (tmp_path / "lights.xml").write_text(f"""{SCENARIO[: SCENARIO.index("<lanelet")].replace("2018b", "2020a")}
        <location><geoNameId>0</geoNameId><gpsLatitude>0</gpsLatitude><gpsLongitude>0</gpsLongitude></location>
        <scenarioTags/>
        {lanelet(1, 4, 0, 0, 50, f'<successor ref="2"/><successor ref="3"/>{rules}')}
        {lanelet(2, 4, 0, 50, 60, "")}{lanelet(3, 4, 0, 50, 60, "")}{lanelet(4, 4, 0, 60, 90, "")}
        <trafficSign id="30"><trafficSignElement><trafficSignID>206</trafficSignID></trafficSignElement></trafficSign>
        {light(20, "straightRight", 0)}{light(21, "left", 13)}
        <intersection id="40"><incoming id="41">{turns}</incoming></intersection>
        {SCENARIO[SCENARIO.index("<planningProblem") :]}""")
    scenario = load_scenario(tmp_path / "lights.xml")
    lines = [scenario.lane_map.lanes[key].stop_line for key in (2, 3)]
    assert [(line.ends[0, 0], line.light, line.sign) for line in lines] == [
        (48, "20", Sign.STOP),
        (48, "21", Sign.STOP),
    ]
    oracle = CommonRoadFileReader(str(tmp_path / "lights.xml")).open()[0].lanelet_network.find_traffic_light_by_id(21)
    wanted = [Colour.named(oracle.get_state_at_time_step(step).value) for step in range(90)]
    assert [scenario.lights["21"].at(step * 0.2) for step in range(90)] == wanted
