import pytest

from drive_stack.core.errors import InputError
from drive_stack.core.traffic import Colour, Signals
from drive_stack.simulation.scenario import load_scenario

# At 10 m/s the bumper crosses the avenue's stop line, at x = -10, after 2.8 s.
APPROACH = {
    "map": "avenue",
    "start": {"x": -40.25, "y": -1.75, "yaw": 0.0, "speed": 10.0},
    "goal": {"targets": [{"region": [(20, -7), (30, -7), (30, 0), (20, 0)]}]},
}


def lights(*phases, **rest):
    return {1: {"phases": phases, **rest}, 2: {"phases": [("red", 9)]}}


def seen(world, until):
    frames = []
    while world.time < until:
        frames += [value for value in world.step() if isinstance(value, Signals)]
    return frames


@pytest.mark.parametrize(("amber", "verdict"), [(2.7, "red light"), (2.9, "goal reached")])
def test_a_light_is_run_when_the_bumper_crosses_its_line_at_red(coast, amber, verdict):
    drive = coast(**APPROACH, lights=lights(("amber", amber), ("red", 9)))
    assert drive.verdict.name == verdict
    assert drive.verdict.failure == ("the car ran the red light 1 at 2.8 s" if verdict == "red light" else "")
    assert drive.colours["1"] == [(0, Colour.AMBER), (pytest.approx(amber), Colour.RED)]


def test_the_camera_shows_the_present_colour_of_lights_that_are_near_ahead_and_facing(make_world):
    start = APPROACH["start"] | {"x": -130.0}
    world = make_world(**APPROACH | {"start": start}, lights=lights(("green", 6), ("amber", 30)))
    frames = [(frame.stamp - world.now + world.time, frame.colours) for frame in seen(world, 14)]
    assert {name for _, colours in frames for name in colours} == {"1"}
    for colour, span in ((Colour.GREEN, (2.1, 5.9)), (Colour.AMBER, (6.0, 12.1))):  # from 100 m, and up to the line
        times = [time for time, colours in frames if colours.get("1") == colour]
        assert (times[0], times[-1]) == pytest.approx(span, abs=0.11)


def test_a_light_keeps_its_first_colour_until_its_cue(make_world):
    world = make_world(**APPROACH, lights=lights(("green", 0.5), ("red", 9), when={"near": (-20, -1.75), "within": 5}))
    frames = [frame for frame in seen(world, 2.7) if frame.colours.get("1") == Colour.RED]
    assert frames[0].stamp - world.now + world.time == pytest.approx(2.1, abs=0.11)


def test_a_light_that_the_map_lacks_is_refused(scenario_file):
    with pytest.raises(InputError, match="no light 7; it has 1, 2"):
        load_scenario(scenario_file(**APPROACH, lights={7: {"phases": [("red", 1)]}}))
