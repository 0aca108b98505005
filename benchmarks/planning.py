"""The time of a planning cycle in dense traffic, and of a command: ./run python benchmarks/planning.py

The planner drives the simulator's car on three lanes, at 10 Hz, among 32 vehicles with 6 modes each.
"""

import gc
import time

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.goal import Goal, Target
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Forecasts
from drive_stack.core.vehicle import Vehicle
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.planner import Planner, warm_up
from drive_stack.simulation.plant import STEP, Plant

DRIVES, CYCLES, PERIOD = 10, 100, 0.1
AGENTS, LANES, LANE_WIDTH, SPACING = 32, 3, 3.5, 24.0
TIME = np.linspace(0, 6, 61)
# Each mode's probability, acceleration and change of lane.
MODES = np.array([(0.4, 0, 0), (0.2, -0.7, 0), (0.2, 0.7, 0), (0.06, -2, 0), (0.07, 0, 1), (0.07, 0, -1)])
VEHICLE = Vehicle(wheelbase=2.6, length=4.5, width=1.8, rear_overhang=0.9, max_speed=20.0)


def motorway() -> LaneMap:
    def line(offset: float) -> Array:
        return np.array([(-200.0, offset * LANE_WIDTH), (1000.0, offset * LANE_WIDTH)])

    return LaneMap({n: Lane(n, line(n), line(n + 0.5), line(n - 0.5), (), n + 1, n - 1) for n in range(LANES)})


def forecast(now: float, x: Array, y: Array, speed: Array) -> Forecasts:
    probability, acceleration, change = MODES.T[..., None]
    shape = (AGENTS, len(MODES), len(TIME))
    along = x[:, None, None] + speed[:, None, None] * (now + TIME) + acceleration * TIME**2 / 2
    across = y[:, None, None] + change * LANE_WIDTH * (1 - np.cos(np.pi * TIME / TIME[-1])) / 2
    sigma = np.broadcast_to(0.1 + np.outer(TIME, (0.5, 0.15)), (*shape, 2))
    size, classes = np.tile((4.6, 1.9), (AGENTS, 1)), np.full(AGENTS, AgentClass.VEHICLE)
    modes = np.tile(probability.T, (AGENTS, 1)), np.stack([along, across], -1), sigma, *np.zeros((2, *shape))
    return Forecasts(now, TIME, np.arange(AGENTS), *modes, size, classes)


def drive(seed: int, seconds: dict[str, list[float]]) -> None:
    random = np.random.default_rng(seed)
    lane = np.arange(AGENTS) % LANES
    x = SPACING * (np.arange(AGENTS) // LANES - 3.5) + random.uniform(-4, 4, AGENTS)
    speed = random.uniform(9, 14, LANES)[lane]
    planner = Planner(VEHICLE, PlannerParameters(), motorway())
    planner.set_goal(Goal((Target(),)))
    planner.set_engaged(True, 0.0)
    plant = Plant(VEHICLE, Pose(0.0, LANE_WIDTH), speed[1])
    for step in range(0, round(CYCLES * PERIOD / STEP), 2):
        now, car = step * STEP, plant.state
        twist = (car.forward, 0.0, 0.0), (0.0, 0.0, car.turn_rate)
        planner.observe(EgoState(Motion(now, (car.x, car.y, 0.0), yaw_quaternion(car.yaw), *twist), Pose()))
        if step % round(PERIOD / STEP) == 0:
            forecasts, began = forecast(now, x, lane * LANE_WIDTH, speed), time.process_time()
            assert planner.plan(forecasts)
            seconds["cycle" if now else "first cycle, with routing"].append(time.process_time() - began)
        began = time.process_time()
        command = planner.command(now)
        seconds["command"].append(time.process_time() - began)
        assert command
        planner.observe_command(command)
        plant.actuators.command(command)
        plant.step()
        plant.step()


def main() -> None:
    began = time.process_time()
    warm_up()
    gc.freeze()  # as the nodes do
    print(f"warm-up: {time.process_time() - began:.1f} s")
    seconds: dict[str, list[float]] = {"cycle": [], "first cycle, with routing": [], "command": []}
    for seed in range(DRIVES):
        drive(seed, seconds)
    for name, times in seconds.items():
        median, percentile, most = 1e3 * np.percentile(times, (50, 99, 100))
        print(f"{name}: median {median:.2f} ms, 99th percentile {percentile:.2f} ms, most {most:.2f} ms")


if __name__ == "__main__":
    main()
