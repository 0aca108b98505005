"""Watches a drive, offline or live: keeps the truth beside what the stack said, and says when the drive is over."""

import math
from typing import TypeVar

import numpy as np
import pandas as pd

from drive_stack.core.driving import Command, Plan
from drive_stack.core.planar import Pose
from drive_stack.core.state import Estimate
from drive_stack.core.traffic import Colour, Forecasts
from drive_stack.simulation.drive import Drive, Sketch
from drive_stack.simulation.traffic import Snapshot
from drive_stack.simulation.verdict import Judge, Verdict
from drive_stack.simulation.world import EPOCH, STEP, World

EGO_COLUMNS = ["time", "x", "y", "yaw", "speed", "acceleration", "lateral_acceleration", "yaw_rate", "steering"]
FORECAST_POINTS, PLAN_POINTS = 9, 20  # kept of each line
LEAST_PROBABILITY = 0.05  # of a mode that is kept

T = TypeVar("T")


class Recorder:
    def __init__(self, world: World) -> None:
        self._world, self._judge = world, Judge(world)
        self._verdict: Verdict | None = None
        self._map_from_odom: Pose | None = None
        self._ego: list[tuple[float, ...]] = []
        self._estimates: list[tuple[float, ...]] = []
        self._commands: list[tuple[float, ...]] = []
        self._traffic: list[Snapshot] = []
        self._forecasts: list[Sketch] = []
        self._plans: list[Sketch] = []
        self._colours: dict[str, list[tuple[float, Colour]]] = {}
        self._stops: list[tuple[float, str]] = []

    @property
    def finished(self) -> bool:
        return self._verdict is not None

    def add(self, value: Estimate | Forecasts | Plan | Command) -> None:
        """Keep something that the stack published."""
        if isinstance(value, Estimate):
            self._add_estimate(value)
        elif isinstance(value, Command):
            self._commands.append((self._world.time, value.steering_angle, value.speed))
        elif self._map_from_odom is None:
            return
        elif isinstance(value, Plan):
            line = np.column_stack([value.x, value.y])[_spread(len(value.x), PLAN_POINTS)]
            self._plans.append(Sketch(value.stamp - EPOCH, self._map_from_odom.apply(line[None]), np.ones(1)))
        else:
            likely = value.probability >= LEAST_PROBABILITY
            lines = value.position[:, :, _spread(len(value.time), FORECAST_POINTS)][likely]
            sketch = Sketch(value.stamp - EPOCH, self._map_from_odom.apply(lines), value.probability[likely])
            self._forecasts.append(sketch)

    def step(self, engaged: bool, reason: str, stopping_for: str = "") -> None:
        """Call after each step of the world, with the gate's state and what the planner is stopping for."""
        world, car = self._world, self._world.car
        if world.steps < 0 or self.finished:
            return
        speed = world.speed
        motion = speed, car.acceleration, speed * car.turn_rate, car.turn_rate, car.steering
        self._ego.append((world.time, *world.centre, *motion))
        self._verdict = self._judge.of_gate(engaged, reason)
        due = len(self._traffic) * world.scenario.interval
        if world.time > due - STEP / 2:
            self._traffic.append(world.traffic.at(due))
            self._verdict = self._verdict or self._judge.of_scene(due, self._traffic[-1], stopping_for)
            _note_change(self._stops, due, stopping_for)
            for light in world.lights.near(car.pose):
                _note_change(self._colours.setdefault(light, []), due, world.traffic.colour(light, due))

    def result(self, latencies: dict[str, list[float]]) -> Drive:
        """The drive, once it is finished."""
        world = self._world
        assert self._verdict, "the drive is not finished"
        world.traffic.close()
        ego = pd.DataFrame(self._ego, columns=EGO_COLUMNS)
        commands = pd.DataFrame(self._commands, columns=["time", "steering", "speed"], dtype=float)
        return Drive(
            world.scenario,
            world.vehicle,
            world.seed,
            self._verdict,
            self._judge.least_gap,
            ego,
            self._compared(ego),
            commands[commands.time.between(0, ego.time.iloc[-1])],
            self._traffic,
            self._forecasts,
            self._plans,
            world.outages,
            latencies,
            tuple(world.traffic.agents),
            self._colours,
            self._stops,
            self._judge.red_lights,
        )

    def _add_estimate(self, estimate: Estimate) -> None:
        if motion := estimate.world:
            pose, covariance = motion.pose, motion.pose_covariance
            self._map_from_odom = pose.compose(estimate.local.pose.inverse())
            sigma = math.nan if covariance is None else math.sqrt(covariance[0, 0] + covariance[1, 1])
            self._estimates.append((motion.stamp - EPOCH, *pose, sigma))

    def _compared(self, ego: pd.DataFrame) -> pd.DataFrame:
        """The estimates beside the truth at their stamps."""
        table = pd.DataFrame(self._estimates, columns=["time", "x", "y", "yaw", "sigma"], dtype=float)
        table = table[table.time.between(0, ego.time.iloc[-1])]
        offset = self._world.vehicle.centre_offset
        true_base = np.interp(table.time, ego.time, ego.x + 1j * ego.y - offset * np.exp(1j * ego.yaw))
        return table.assign(
            error=np.abs(table.x + 1j * table.y - true_base),
            x=table.x + offset * np.cos(table.yaw),
            y=table.y + offset * np.sin(table.yaw),
        )


def _note_change(changes: list[tuple[float, T]], time: float, value: T) -> None:
    if not changes or changes[-1][1] != value:
        changes.append((time, value))


def _spread(count: int, kept: int) -> list[int]:
    """Evenly spaced indices from the first to the last."""
    return [round(place * (count - 1) / (kept - 1)) for place in range(kept)] if count else []
