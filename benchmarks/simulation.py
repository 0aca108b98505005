"""The cost of the simulator itself, without the stack: ./run python benchmarks/simulation.py [MAP]..."""

import sys
import time
from pathlib import Path

from drive_stack.configuration import load_parameters
from drive_stack.core.driving import Command
from drive_stack.datasets.map_files import read_map
from drive_stack.simulation.recording import Recorder
from drive_stack.simulation.scenario import load_scenario
from drive_stack.simulation.world import World

REPEATS = 20


def main() -> None:
    scenario = load_scenario("town")
    vehicle = load_parameters(defaults=scenario.parameters).vehicle
    spent, steps = 0.0, 0
    for seed in range(REPEATS):
        world = World(scenario, vehicle, seed)
        recorder, start = Recorder(world), time.process_time()
        while not recorder.finished:  # straight on, until the first bend ends the drive
            world.step()
            world.command(Command(world.now, 0.0, 0.4, 4.0, 2.0, 10.0))
            recorder.step(True, "")
            steps += 1
        spent += time.process_time() - start
    print(f"a step of the town, with sensors and verdict: {spent / steps * 1e6:.0f} µs")

    for path in map(Path, sys.argv[1:]):
        start = time.process_time()
        lanes = read_map(path).lanes
        print(f"{path.name}, {len(lanes)} lanes: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
