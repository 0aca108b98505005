from collections import Counter

import pandas as pd
import pytest
from mcap.reader import make_reader

from drive_stack.bags.definitions import deserialize
from drive_stack.configuration import load_parameters
from drive_stack.core.traffic import Colour
from drive_stack.messages.traffic import read_signals
from drive_stack.simulation.closed_loop import simulate, write_settings
from drive_stack.simulation.scenario import SHIPPED, load_scenario


@pytest.fixture(scope="module")
def town():
    return simulate(load_scenario("town"))


def test_the_whole_stack_drives_the_town(town):
    summary = town.summary()
    assert (summary["verdict"], summary["failure"]) == ("goal reached", "")
    assert summary["least_gap_m"] > 0.3
    assert summary["outage_error_max_m"] < 0.75


def test_the_towns_pedestrian_makes_the_car_yield(town):
    assert town.ego.query("40 < y < 56").speed.min() < 0.6 * town.ego.query("20 < y < 40").speed.max()


def test_a_moving_car_is_taken_over_without_a_jolt_and_a_seed_repeats(scenario_file):
    first, again = (simulate(load_scenario(scenario_file()), seed=3) for _ in range(2))
    assert first.verdict.name == "goal reached"
    assert first.ego.acceleration.min() > -1
    pd.testing.assert_frame_equal(first.ego, again.ego)


@pytest.mark.parametrize("name", ["cut_in", "pedestrian", "unprotected_turn", "blocked_lane"])
def test_the_whole_stack_drives_a_shipped_scenario(name):
    drive = simulate(load_scenario(name))
    assert (drive.verdict.name, drive.verdict.failure) == ("goal reached", "")
    assert drive.least_gap > 0.3


def test_every_shipped_scenario_loads():
    assert all(load_scenario(file.stem).agents for file in SHIPPED.glob("*.yaml"))


def test_a_recorded_drive_holds_what_the_stack_was_given(scenario_file, tmp_path):
    start, lights = {"x": -60.0, "y": -1.75, "yaw": 0.0, "speed": 5.0}, {1: {"phases": [("red", 9)]}}
    scenario = load_scenario(scenario_file(map="avenue", start=start, lights=lights, time_limit=0.5))
    simulate(scenario, bag=tmp_path / "drive.mcap")
    write_settings(scenario, tmp_path)
    with (tmp_path / "drive.mcap").open("rb") as file:
        records = [(channel, message) for _, channel, message in make_reader(file).iter_messages()]
    counts = Counter(channel.topic for channel, _ in records)
    assert (counts["/imu/data"], counts["/perception/tracks"], counts["/tf_static"]) == (299, 29, 1)
    assert counts["/control/command"] == 150
    signals = [message.data for channel, message in records if channel.topic == "/perception/signals"]
    assert read_signals(deserialize(signals[-1], "vision_msgs/msg/Detection2DArray")).colours == {"1": Colour.RED}
    assert load_parameters([tmp_path / "parameters.yaml"]).vehicle.length == 4.508
