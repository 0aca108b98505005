import numpy as np
import pytest

from drive_stack.core.driving import Command
from drive_stack.core.errors import InputError
from drive_stack.simulation.closed_loop import simulate
from drive_stack.simulation.scenario import load_scenario
from drive_stack.simulation.world import World

pytest.importorskip("libsumo")
EGO = '<trip id="ego" depart="0" from="wc" to="ce" departLane="1" departPos="30" departSpeed="10"/>'
FLOW = '<flow id="down" begin="0" end="60" probability="0.3" from="nc" to="cs" departPos="60" departSpeed="10"/>'


@pytest.fixture
def configuration(crossroads, tmp_path):
    def configuration(demand, kind="priority"):
        (tmp_path / "demand.rou.xml").write_text(f"<routes>{demand}</routes>")
        files = f'<net-file value="{crossroads(kind).name}"/><route-files value="demand.rou.xml"/>'
        (tmp_path / "cross.sumocfg").write_text(f"<configuration><input>{files}</input></configuration>")
        return tmp_path / "cross.sumocfg"

    return configuration


def test_a_follower_brakes_for_the_car_and_waits_behind_it(configuration, vehicle):
    stubborn = '<vType id="stubborn" lcSpeedGain="0" lcStrategic="-1" lcKeepRight="0"/>'
    follower = '<trip id="follower" type="stubborn" depart="1" from="wc" to="ce" departLane="1" departSpeed="10"/>'
    world = World(load_scenario(configuration(stubborn + EGO + follower)), vehicle)
    while world.time < 15:
        world.step()
        world.command(Command(world.now, 0.0, 0.4, 0.0, 5.0, 10.0))
    ((x, y, _, length, _),) = world.traffic.at(world.time).boxes
    assert y == pytest.approx(world.centre.y, abs=0.1)
    assert world.centre.x - x - (vehicle.length + length) / 2 == pytest.approx(2.5, abs=0.3)  # SUMO's least gap


def test_the_stack_waits_for_green_among_crossing_traffic(configuration):
    drive = simulate(load_scenario(configuration(FLOW + EGO.replace('depart="0"', 'depart="10"'), "traffic_light")))
    assert (drive.verdict.name, drive.red_lights) == ("goal reached", [])
    assert any(reason.startswith("the red light c:") for _, reason in drive.stops)
    assert drive.summary()["traffic_speed_mps"] > 1


def test_a_seed_repeats_the_traffic_and_another_changes_it(configuration, vehicle):
    scenario = load_scenario(configuration(FLOW + EGO.replace('depart="0"', 'depart="10"')))
    first, again, other = (World(scenario, vehicle, seed).traffic.at(0).boxes.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_without_a_vehicle_of_its_own_the_car_sets_off_on_a_long_way(configuration, vehicle):
    scenario = load_scenario(configuration(""))
    start = World(scenario, vehicle).centre
    assert np.hypot(*(np.mean(scenario.goal.targets[0].region, axis=0) - start[:2])) > 100


@pytest.mark.parametrize(
    ("demand", "cause"),
    [
        ('<trip id="ego" depart="0" from="ce" to="wc"/>', "no lanes for cars lead from the edge ce"),
        ('<trip id="ego" depart="0" from="nowhere" to="ce"/>', "no lanes for cars lead from the edge nowhere"),
        ('<trip id="ego" depart="0"/>', "give the vehicle ego a route"),
        (EGO + '<trip id="other" depart="1" from="nowhere" to="ce"/>', "SUMO: .*nowhere"),
    ],
)
def test_a_faulty_configuration_is_refused_with_its_cause(configuration, vehicle, demand, cause):
    with pytest.raises(InputError, match=cause):
        World(load_scenario(configuration(demand)), vehicle)
