import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lxml import html

from drive_stack.configuration import load_parameters
from drive_stack.core.driving import Plan
from drive_stack.core.state import Estimate, Motion
from drive_stack.reports.drive import write_drive
from drive_stack.simulation.recording import Recorder
from drive_stack.simulation.scenario import load_scenario
from drive_stack.simulation.world import EPOCH, World

NAME = "</script><b>van</b>"


def crash(folder, distance):
    """Rolls at 10 m/s into a van, with one plan given in an odom frame that lies 100 m east of the map's."""
    (folder / "crash.yaml").write_text(f"""
        map: town
        start: {{x: 15, y: -1.75, yaw: 0, speed: 10}}
        goal: {{x: 90, y: -1.75, yaw: 0}}
        time_limit: 9
        agents: {{"{NAME}": {{kind: car, at: {{x: {19.5 + distance}, y: -1.75, yaw: 0}}}}}}""")
    scenario = load_scenario(folder / "crash.yaml")
    world = World(scenario, load_parameters(defaults=scenario.parameters).vehicle)
    recorder, still = Recorder(world), (0, 0, 0)
    recorder.add(Estimate(*(Motion(EPOCH, (x, 0, 0), (0, 0, 0, 1), still, still) for x in (0, 100))))
    recorder.add(Plan(EPOCH, np.arange(20.0), np.arange(20.0) - 85, *np.zeros((5, 20))))
    while not recorder.finished:
        world.step()
        recorder.step(True, "")
    write_drive(recorder.result({"planner": [0.004]}), folder)
    return html.parse(folder / "report.html").getroot()


@pytest.mark.parametrize("distance", [0, 20])
def test_a_failed_drives_page_opens_with_why_and_keeps_names_as_text(tmp_path, distance):
    page = crash(tmp_path, distance)
    assert page.findtext(".//h1") == "crash: collision"
    assert page.findtext(".//dd").startswith(f"failed: collision with vehicle {NAME} at the front")
    assert page.find(".//b") is None


def test_the_animation_has_the_motion_the_culprit_and_the_plan_in_the_map_frame(tmp_path):
    data = json.loads(crash(tmp_path, 20).get_element_by_id("drive").get("data-drive"))
    assert data["ego"][-1] == [2, 35, -1.75, 0, 10]
    assert [(agent["name"], agent["hit"]) for agent in data["agents"]] == [(NAME, True)]
    assert data["plans"] == [[0, [100, 150, 0, *[10, 0] * 19]]]


def test_the_page_shows_the_lights_and_what_the_planner_was_stopping_for(tmp_path):
    scenario = replace(load_scenario("lights"), time_limit=3.0)
    world = World(scenario, load_parameters(defaults=scenario.parameters).vehicle)
    recorder = Recorder(world)
    while not recorder.finished:
        world.step()
        recorder.step(True, "", "the amber light 1" if world.time > 2.01 else "")
    write_drive(recorder.result({}), tmp_path)
    page = html.parse(tmp_path / "report.html").getroot()
    data = json.loads(page.get_element_by_id("drive").get("data-drive"))
    assert data["lights"]["1"] == [[0, "GREEN"], [2, "AMBER"]]
    assert {"ends": [[-10, -7], [-10, -3.5]], "light": "1", "sign": "NONE"} in data["stop_lines"]
    assert "stopping for the amber light 1" in page.findtext(".//dd")
    assert page.findtext(".//td").strip() == "the amber light 1"


def test_ego_csv_runs_from_the_initial_state_to_the_verdict(tmp_path):
    crash(tmp_path, 20)
    ego = pd.read_csv(tmp_path / "ego.csv")
    np.testing.assert_allclose(ego.time, np.arange(201) / 100)
    np.testing.assert_allclose(ego[["x", "y", "yaw", "speed"]], [(15 + 10 * time, -1.75, 0, 10) for time in ego.time])
