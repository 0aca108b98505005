"""A finished drive, and its figures. Times are scenario times, and places are in the map frame."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass, Colour
from drive_stack.core.vehicle import Vehicle
from drive_stack.datasets.agents import Agent, X, Y
from drive_stack.simulation.scenario import Scenario
from drive_stack.simulation.traffic import Snapshot
from drive_stack.simulation.verdict import Verdict

COMFORTABLE_ACCELERATION, COMFORTABLE_BRAKING, COMFORTABLE_CORNERING = 2.40, 4.05, 4.89  # m/s², nuPlan's bounds
SURROUNDINGS = 100.0  # m about the car


class Sketch(NamedTuple):
    """Lines that the stack published at a time, thinned for drawing."""

    time: float
    lines: Array  # (L, T, 2)
    weights: Array  # (L,) probabilities


@dataclass(frozen=True, eq=False)
class Drive:
    scenario: Scenario
    vehicle: Vehicle
    seed: int
    verdict: Verdict
    least_gap: float  # m
    ego: pd.DataFrame  # the true motion of the body's centre, at every step from time 0
    estimates: pd.DataFrame  # time, x, y, yaw of the body's centre; sigma and error of base_link's position
    commands: pd.DataFrame  # time, steering, speed
    traffic: list[Snapshot]  # at the scenario's intervals
    forecasts: list[Sketch]
    plans: list[Sketch]
    outages: list[tuple[float, float]]
    latencies: dict[str, list[float]]  # s
    agents: tuple[Agent, ...]  # whom the snapshots refer to
    colours: dict[str, list[tuple[float, Colour]]]  # of each light while the car was near, and from when
    stops: list[tuple[float, str]]  # what the planner was stopping for, or "", and from when
    red_lights: list[str]  # a line for each that was run

    def summary(self) -> dict[str, object]:
        """Flat. A figure that the drive gives no ground for is None."""
        ego, error = self.ego, self.estimates.error
        blind = np.zeros(len(error), bool)
        for start, end in self.outages:
            blind |= self.estimates.time.between(start, end).to_numpy()
        speeding, braking = max(0.0, ego.acceleration.max()), max(0.0, -ego.acceleration.min())
        cornering = ego.lateral_acceleration.abs().max()
        figures = {
            "time_s": ego.time.iloc[-1],
            "distance_m": np.hypot(np.diff(ego.x), np.diff(ego.y)).sum(),
            "top_speed_mps": ego.speed.max(),
            "mean_speed_mps": ego.speed.mean(),
            "traffic_speed_mps": self.traffic_speed(),
            "least_gap_m": self.least_gap,
            "max_acceleration_mps2": speeding,
            "max_braking_mps2": braking,
            "max_lateral_mps2": cornering,
            "position_error_rms_m": math.sqrt((error**2).mean()),
            "position_error_max_m": error.max(),
            "outage_error_max_m": error[blind].max(),
        }
        for name, (median, percentile, _) in self.latency_figures().items():
            figures |= {f"{name}_median_ms": median, f"{name}_p99_ms": percentile}
        gentle = speeding < COMFORTABLE_ACCELERATION and braking < COMFORTABLE_BRAKING
        return {
            "verdict": self.verdict.name,
            "failure": self.verdict.failure,
            "at_fault": self.verdict.at_fault,
            "red_lights_run": len(self.red_lights),
            "comfortable": bool(gentle and cornering < COMFORTABLE_CORNERING),
            **{name: round(float(value), 3) if math.isfinite(value) else None for name, value in figures.items()},
            "seed": self.seed,
        }

    def traffic_speed(self) -> float:
        """The mean over time of the mean speed of the vehicles around the car. NaN if there never were any."""
        interval, means = self.scenario.interval, []
        is_vehicle = np.array([agent.kind == AgentClass.VEHICLE for agent in self.agents], bool)
        car = np.interp(interval * np.arange(len(self.traffic)), self.ego.time, self.ego.x + 1j * self.ego.y)
        for place, before, after in zip(car, self.traffic, self.traffic[1:], strict=False):
            agents, first, second = np.intersect1d(before.agents, after.agents, True, return_indices=True)
            start, end = (each.boxes[:, X] + 1j * each.boxes[:, Y] for each in (before, after))
            counted = is_vehicle[agents] & (np.abs(start[first] - place) < SURROUNDINGS)
            if counted.any():
                means.append(np.abs(end[second] - start[first])[counted].mean() / interval)
        return float(np.mean(means)) if means else math.nan

    def latency_figures(self) -> dict[str, list[float]]:
        """The median, the 99th percentile and the greatest of each latency, in ms."""
        return {
            name: (np.percentile(times, (50, 99, 100)) * 1e3).tolist()
            for name, times in self.latencies.items()
            if times
        }
