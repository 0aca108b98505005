"""The whole stack in one process, driving the simulated car as fast as it can compute."""

from collections.abc import Callable, Sequence
from pathlib import Path

from drive_stack.bags.definitions import new
from drive_stack.bags.writer import BagWriter
from drive_stack.configuration import load_parameters
from drive_stack.control.gate import PERIOD
from drive_stack.core.documents import write_document
from drive_stack.messages.sensors import transforms_message
from drive_stack.simulation.drive import Drive
from drive_stack.simulation.published import Answer, messages
from drive_stack.simulation.recording import Recorder
from drive_stack.simulation.scenario import Scenario
from drive_stack.simulation.world import STEP, Reading, World
from drive_stack.stack import Stack


def simulate(scenario: Scenario, parameter_files: Sequence[Path] = (), seed: int = 0, bag: Path | None = None) -> Drive:
    """Drive a scenario to its verdict, and record it in a `bag`. Time stands still while the stack computes."""
    parameters = load_parameters(parameter_files, defaults=scenario.parameters, overrides={"gate.simulated": True})
    world = World(scenario, parameters.vehicle, seed, parameters.frames.base)
    stack = Stack(parameters, scenario.lane_map, scenario.goal)
    if bag is None:
        return _drive(world, stack, lambda value: None)
    with BagWriter(bag) as writer:

        def record(value: Reading | Answer) -> None:
            for topic, message in messages(new, value, parameters.frames):
                writer.write(topic, message, world.now)

        writer.write("tf_static", transforms_message(new, world.mounts, world.now), world.now, latched=True)
        return _drive(world, stack, record)


def write_settings(scenario: Scenario, folder: Path) -> None:
    """Write what the stack is told of a scenario, as parameters.yaml and goal.yaml, to run it again on the bag."""
    write_document(scenario.goal, folder / "goal.yaml")
    write_document({"/**": {"ros__parameters": scenario.parameters}}, folder / "parameters.yaml")


def _drive(world: World, stack: Stack, record: Callable[[Reading | Answer], None]) -> Drive:
    recorder = Recorder(world)
    for mount in world.mounts:
        stack.frames.add(mount)
    refusal = "it has not been asked"  # empty once the gate has engaged, which it is asked to do only once
    while not recorder.finished:
        answers: list[Answer] = []
        for value in world.step():
            record(value)
            answers += stack.feed(value)
        if world.steps % round(PERIOD / STEP) == 0:
            if world.steps >= 0 and refusal:
                refusal = stack.engage(world.now)
            answers.append(command := stack.tick(world.now))
            if not refusal:  # until then the car is in its driver's hands, and keeps its speed
                world.command(command)
        for answer in answers:
            recorder.add(answer)
            record(answer)
        recorder.step(stack.gate.engaged, refusal or stack.gate.reason, stack.planner.stopping_for)
    return recorder.result(stack.latencies)
