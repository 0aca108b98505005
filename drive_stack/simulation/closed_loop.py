"""The whole stack in one process, driving the simulated car as fast as it can compute."""

from collections.abc import Sequence
from pathlib import Path

from drive_stack.configuration import load_parameters
from drive_stack.control.gate import PERIOD
from drive_stack.simulation.drive import Drive
from drive_stack.simulation.recording import Recorder
from drive_stack.simulation.scenario import Scenario
from drive_stack.simulation.world import STEP, World
from drive_stack.stack import Stack


def simulate(scenario: Scenario, parameter_files: Sequence[Path] = (), seed: int = 0) -> Drive:
    """Drive a scenario to its verdict. Simulated time stands still while the stack computes."""
    parameters = load_parameters(parameter_files, defaults=scenario.parameters, overrides={"gate.simulated": True})
    world = World(scenario, parameters.vehicle, seed, parameters.frames.base)
    stack, recorder = Stack(parameters, scenario.lane_map, scenario.goal), Recorder(world)
    for mount in world.mounts:
        stack.frames.add(mount)
    refusal = "it has not been asked"  # empty once the gate has engaged, which it is asked to do only once
    while not recorder.finished:
        for value in world.step():
            for answer in stack.feed(value):
                recorder.add(answer)
        if world.steps % round(PERIOD / STEP) == 0:
            if world.steps >= 0 and refusal:
                refusal = stack.engage(world.now)
            command = stack.tick(world.now)
            if not refusal:  # until then the car is in its driver's hands, and keeps its speed
                world.command(command)
            recorder.add(command)
        recorder.step(stack.gate.engaged, refusal or stack.gate.reason, stack.planner.stopping_for)
    return recorder.result(stack.latencies)
