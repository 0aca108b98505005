import pandas as pd
import pytest

from drive_stack.simulation.closed_loop import simulate
from drive_stack.simulation.scenario import load_scenario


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
