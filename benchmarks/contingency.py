"""Contingencies beside the likeliest mode alone and all modes at once: ./run python benchmarks/contingency.py

The planner drives the simulator's car towards someone who, one time in five, cuts in or steps out. The forecasts hold
both futures with those odds, until 0.3 s after the moment of choice. The three ways of planning differ only in what
they are told: both modes, the likelier one, or each as a road user of its own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Forecasts
from drive_stack.core.vehicle import Vehicle
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.planner import Planner
from drive_stack.simulation.plant import STEP, Plant
from drive_stack.simulation.verdict import outlines

VEHICLE = Vehicle(wheelbase=2.6, length=4.5, width=1.8, rear_overhang=0.9, max_speed=20.0)
CHANCE, CHOICE, NOTICED, DURATION = 0.2, 4.0, 0.3, 13.0  # of the event; when it begins, is seen, and the drive ends (s)
TIME = np.linspace(0, 6, 31)
WAYS = ("likeliest mode", "all modes", "contingencies")


class Encounter(NamedTuple):
    speed: float  # m/s, the car's
    kind: AgentClass
    size: tuple[float, float]
    path: Callable[[Array, bool], Array]  # x + iy at times, without or with the event


def cut_in(gap: float) -> Encounter:
    """A car at 5 m/s in the next lane, whose rear would be `gap` ahead of the bumper at the moment of choice."""

    def path(time: Array, happens: bool) -> Array:
        across = happens * (1 - np.cos(np.pi * np.clip((time - CHOICE) / 2, 0, 1))) / 2
        return 15 * CHOICE + 5.85 + gap + 5 * (time - CHOICE) + 3.3j * (1 - across)

    return Encounter(15.0, AgentClass.VEHICLE, (4.5, 1.9), path)


def pedestrian(gap: float) -> Encounter:
    """Someone at the kerb, likewise."""

    def path(time: Array, happens: bool) -> Array:
        return 12 * CHOICE + 3.9 + gap - 2.8j + happens * 1.5j * np.clip(time - CHOICE, 0, 5)

    return Encounter(12.0, AgentClass.PEDESTRIAN, (0.6, 0.6), path)


def forecast(encounter: Encounter, happens: bool, way: str, now: float) -> Forecasts:
    futures = {happens: 1.0} if now >= CHOICE + NOTICED else {False: 1 - CHANCE, True: CHANCE}
    paths = np.array([encounter.path(now + TIME, event) for event in futures])[None]
    probability = np.array([list(futures.values())])
    if way == "likeliest mode":
        paths, probability = paths[:, :1], np.ones((1, 1))
    elif way == "all modes":
        paths, probability = paths.swapaxes(0, 1), np.ones((len(futures), 1))
    position, yaw = np.stack([paths.real, paths.imag], -1), np.angle(np.gradient(paths, axis=-1))
    modes = probability, position, np.broadcast_to(0.1 + 0.1 * TIME[:, None], position.shape), 0 * yaw, yaw
    count = len(paths)
    return Forecasts(
        now, TIME, np.arange(count), *modes, np.tile(encounter.size, (count, 1)), np.full(count, encounter.kind)
    )


def drive(encounter: Encounter, happens: bool, way: str) -> dict[str, float]:
    """The least gap (m), the hardest braking (m/s²), and the time (s) lost beside driving on."""
    plant = Plant(VEHICLE, Pose(), encounter.speed)
    planner = Planner(VEHICLE, PlannerParameters(cruise_speed=encounter.speed), None)
    planner.set_route(np.array([(-10.0, 0.0), (500.0, 0.0)]))
    planner.set_engaged(True, 0.0)
    gap, braking = np.inf, 0.0
    for step in range(round(DURATION / STEP)):
        now, car = step * STEP, plant.state
        if step % 2 == 0:
            twist = (car.forward, 0.0, 0.0), (0.0, 0.0, car.turn_rate)
            planner.observe(EgoState(Motion(now, (car.x, car.y, 0.0), yaw_quaternion(car.yaw), *twist), Pose()))
            if step % 10 == 0:
                planner.plan(forecast(encounter, happens, way, now))
                here, soon = encounter.path(now + TIME[:2], happens)
                body = *car.pose.compose(Pose(VEHICLE.centre_offset)), VEHICLE.length, VEHICLE.width
                other = here.real, here.imag, np.angle(soon - here), *encounter.size
                gap = min(gap, shapely.distance(*outlines(np.array([body, other]))))
            command = planner.command(now)
            planner.observe_command(command)
            plant.actuators.command(command)
        plant.step()
        braking = max(braking, -plant.state.acceleration)
    return {"gap": gap, "braking": braking, "lost": DURATION - plant.state.x / encounter.speed}


def compare(encounters: list[Encounter]) -> pd.DataFrame:
    rows = {}
    for way in WAYS:
        event, calm = (pd.DataFrame([drive(each, happens, way) for each in encounters]) for happens in (True, False))
        rows[way] = {
            "collisions": (event.gap == 0).sum() + (calm.gap == 0).sum(),
            "least gap": event.gap.min(),
            "braking if it happens": event.braking.mean(),
            "braking if not": calm.braking.mean(),
            "time lost if not": calm.lost.mean(),
        }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    for scene in (cut_in, pedestrian):
        table = compare([scene(gap) for gap in (6.0, 9.0, 12.0, 15.0, 18.0)])
        print(f"{scene.__name__}, at five distances\n{table.round(2).to_string()}\n")
