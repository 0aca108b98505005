import subprocess

import pytest

from drive_stack.configuration import load_parameters
from drive_stack.core.documents import write_document
from drive_stack.core.driving import Command
from drive_stack.simulation.recording import Recorder
from drive_stack.simulation.scenario import VEHICLE, load_scenario
from drive_stack.simulation.world import World

# The town's eastern street, which runs straight from x = 11 to 101.
STRAIGHT = {
    "map": "town",
    "start": {"x": 15.0, "y": -1.75, "yaw": 0.0, "speed": 10.0},
    "goal": {"targets": [{"region": [(60, -3.5), (70, -3.5), (70, 0), (60, 0)]}]},
    "time_limit": 8,
}


@pytest.fixture
def vehicle():
    return load_parameters(defaults=VEHICLE).vehicle


@pytest.fixture
def scenario_file(tmp_path):
    def scenario_file(**changes):
        write_document(STRAIGHT | changes, tmp_path / "straight.yaml")
        return tmp_path / "straight.yaml"

    return scenario_file


@pytest.fixture
def make_world(scenario_file, vehicle):
    return lambda seed=0, **changes: World(load_scenario(scenario_file(**changes)), vehicle, seed)


@pytest.fixture
def coast(make_world):
    """Drives to the verdict at 10 m/s with the wheel held, and a gate that is engaged for a span of time."""

    def coast(steering=0.0, engaged=(0, 99), says=lambda world: [], **changes):
        world = make_world(**changes)
        recorder = Recorder(world)
        while not recorder.finished:
            world.step()
            world.command(Command(world.now, steering, 0.4, 10.0, 2.0, 10.0))
            for value in says(world):
                recorder.add(value)
            recorder.step(engaged[0] <= world.time < engaged[1], "no plan")
        return recorder.result({"planner": [0.001, 0.002, 0.003]})

    return coast


@pytest.fixture
def crossroads(tmp_path):
    """Builds a SUMO network: a road of two lanes each way from w to e, and one of one lane from n to s, meet at c."""
    sumo = pytest.importorskip("sumo")

    def crossroads(kind, *options):
        places = {"w": (-100, 0), "e": (50, 0), "n": (0, 100), "s": (0, -100)}
        nodes = "".join(f'<node id="{name}" x="{x}" y="{y}"/>' for name, (x, y) in places.items())
        edges = "".join(
            f'<edge id="{a}{b}" from="{a}" to="{b}" numLanes="{n}" priority="{n}" speed="12" sidewalkWidth="2"/>'
            for arm, n in zip(places, (2, 2, 1, 1), strict=True)
            for a, b in ((arm, "c"), ("c", arm))
        )
        (tmp_path / "nodes.xml").write_text(f'<nodes><node id="c" x="0" y="0" type="{kind}"/>{nodes}</nodes>')
        (tmp_path / "edges.xml").write_text(f"<edges>{edges}</edges>")
        command = [f"{sumo.SUMO_HOME}/bin/netconvert", "-n", "nodes.xml", "-e", "edges.xml", "-o", "cross.net.xml"]
        command += ["--xml-validation=never", "--no-turnarounds", "--tls.green.time=7", *options]
        crossings = [] if "--no-internal-links" in options else ["--crossings.guess"]
        subprocess.run([*command, *crossings], cwd=tmp_path, check=True, capture_output=True)
        return tmp_path / "cross.net.xml"

    return crossroads
