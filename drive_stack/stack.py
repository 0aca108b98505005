"""The four components wired in one process, and what the nodes share with that wiring."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from drive_stack.configuration import Parameters
from drive_stack.control.gate import Gate
from drive_stack.core.declaration import is_set, require
from drive_stack.core.driving import Command, Plan
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.goal import Goal
from drive_stack.core.sensors import Measurement, SteeringSample, WheelSample
from drive_stack.core.state import REWIND, EgoState, Estimate
from drive_stack.core.traffic import Forecasts, Signals, Tracks
from drive_stack.datasets.map_files import read_map
from drive_stack.datasets.route_file import read_route
from drive_stack.estimation.estimator import Estimator
from drive_stack.estimation.estimator import warm_up as warm_estimator
from drive_stack.maps.lane_map import LaneMap

if TYPE_CHECKING:
    from drive_stack.planning.planner import Planner

ESTIMATE_SPACING = 0.0175  # s, the least between two estimates: 50 Hz from a 100 Hz IMU, jitter allowed for


def given_plane(parameters: Parameters) -> MapPlane | None:
    """The plane about `map.origin`, or else about the start of a recorded route that is driven without a map."""
    origin, route = parameters.map.origin, parameters.planner.route
    if not is_set(origin.latitude) and not is_set(origin.longitude):
        return read_route(Path(route)).plane if route and not parameters.map.file else None
    require(origin, "map.origin", "latitude", "longitude")
    return MapPlane.about(origin.latitude, origin.longitude, origin.altitude)


def load_map(parameters: Parameters) -> LaneMap | None:
    return read_map(Path(parameters.map.file), given_plane(parameters)) if parameters.map.file else None


def map_plane(parameters: Parameters, lane_map: LaneMap | None) -> MapPlane | None:
    """The lane map's own plane, else that of `map.origin`. None leaves it to the first good fix."""
    plane = (lane_map.plane if lane_map else None) or given_plane(parameters)
    if lane_map and not plane:
        raise InputError(
            f"{parameters.map.file} does not say where on Earth it lies: set map.origin.latitude and .longitude"
        )
    return plane


def make_estimator(parameters: Parameters, frames: FrameTree, lane_map: LaneMap | None) -> Estimator:
    plane = map_plane(parameters, lane_map)
    sensors = parameters.imu, parameters.gnss, parameters.wheel, parameters.steering
    return Estimator(parameters.vehicle, parameters.estimator, *sensors, frames, plane)


def make_planner(parameters: Parameters, lane_map: LaneMap | None, goal: Goal | None) -> "Planner":
    """One that drives `planner.route` if that is set, and otherwise heads for the goal."""
    from drive_stack.planning.planner import Planner

    if parameters.planner.route and parameters.goal:
        raise InputError("goal and planner.route are both set: keep one")
    planner = Planner(parameters.vehicle, parameters.planner, lane_map)
    if parameters.planner.route and (plane := map_plane(parameters, lane_map)):
        route = read_route(Path(parameters.planner.route))
        planner.set_route(route.points(plane, parameters.vehicle.centre_offset), route.speed)
    elif goal:
        planner.set_goal(goal)
    return planner


class EstimateStream:
    """Measurements in, estimates out at the rate of publishing. Stamps rise, unless all sensors' time goes back."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self._last = -math.inf

    def add(self, measurement: Measurement) -> Estimate | None:
        self.estimator.add(measurement)
        estimate = self.estimator.estimate() if self._is_due(measurement.stamp) else None
        if estimate is None or not self._is_due(estimate.local.stamp):
            return None
        self._last = estimate.local.stamp
        return estimate

    def _is_due(self, stamp: float) -> bool:
        return not -REWIND < stamp - self._last < ESTIMATE_SPACING


class Stack:
    """Estimator, predictor, planner and gate, joined as the topics join the nodes. Time is what the caller says."""

    def __init__(self, parameters: Parameters, lane_map: LaneMap | None, goal: Goal | None) -> None:
        # Imported here so that the estimator's node, which shares this module, loads neither torch nor the planner.
        from drive_stack.planning.planner import warm_up as warm_planner
        from drive_stack.prediction.predictor import Predictor

        self.frames = FrameTree(parameters.frames)
        self.gate = Gate(parameters.vehicle, parameters.gate)
        self.estimates = EstimateStream(make_estimator(parameters, self.frames, lane_map))
        self.predictor = Predictor(parameters.predictor, self.frames, lane_map)
        self.planner = make_planner(parameters, lane_map, goal)
        warm_estimator()
        warm_planner()
        self.latencies: dict[str, list[float]] = defaultdict(list)  # s of computing for each call

    def feed(self, value: Measurement | Tracks | Signals) -> list[Estimate | Forecasts | Plan]:
        """Hand over one input, and get what the stack publishes in answer."""
        if isinstance(value, Signals):
            self.planner.observe_signals(value)
            return []
        return self._perceive(value) if isinstance(value, Tracks) else self._measure(value)

    def tick(self, now: float) -> Command:
        """The command for the vehicle. Call it every `control.gate.PERIOD`."""
        self._prepare_gate(now)
        with self._timed("gate"):
            sent = self.gate.output(now)
        self.planner.observe_command(sent)
        self.planner.set_engaged(self.gate.engaged, now)
        return sent

    def engage(self, now: float) -> str:
        """Returns why the gate refused, or ""."""
        self._prepare_gate(now)
        return self.gate.engage(now)

    def _prepare_gate(self, now: float) -> None:
        self.gate.observe_health(self.estimates.estimator.health(now))
        if command := self.planner.command(now):
            self.gate.observe_command(command)

    def _measure(self, measurement: Measurement) -> list[Estimate | Forecasts | Plan]:
        if isinstance(measurement, WheelSample):
            self.gate.observe_wheel(measurement)
        elif isinstance(measurement, SteeringSample):
            self.gate.observe_steering(measurement)
            self.planner.observe_steering(measurement)
        with self._timed("estimator"):
            estimate = self.estimates.add(measurement)
        if estimate is None:
            return []
        state = EgoState.of(*estimate)
        self.predictor.observe(state)
        self.planner.observe(state)
        self.gate.observe_motion(estimate.local)
        return [estimate]

    def _perceive(self, tracks: Tracks) -> list[Estimate | Forecasts | Plan]:
        with self._timed("predictor"):
            forecasts = self.predictor.predict(tracks)
        if forecasts is None:
            return []
        with self._timed("planner"):
            plan = self.planner.plan(forecasts)
        if plan is None:
            return [forecasts]
        self.gate.observe_plan(plan)
        return [forecasts, plan]

    @contextmanager
    def _timed(self, component: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.latencies[component].append(time.perf_counter() - start)
