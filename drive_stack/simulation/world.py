"""The simulated car, its sensors and the traffic, stepped together. The stack sees only what `step` returns."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from drive_stack.core.declaration import require
from drive_stack.core.driving import Command
from drive_stack.core.frames import FrameNames, StaticTransform
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import Measurement
from drive_stack.core.traffic import Signals, Tracks
from drive_stack.core.vehicle import Vehicle
from drive_stack.datasets.agents import Cycle
from drive_stack.simulation import plant
from drive_stack.simulation.lights import Lights
from drive_stack.simulation.perception import LightCamera, Tracker
from drive_stack.simulation.scenario import Scenario
from drive_stack.simulation.scenario_file import Cue
from drive_stack.simulation.sensors import GnssReceiver, Imu, SteeringEncoder, WheelEncoder, initial_pose
from drive_stack.simulation.traffic import Replay, Traffic

STEP = plant.STEP
LEAD_IN = 2.5  # s before time 0, in which the sensors run and the estimator and the predictor settle
EPOCH = 100.0  # s on the clock at time 0
MISJUDGED = (0.10, 0.25)  # the share by which each true delay and lag differs from the configured one

Reading = Measurement | Tracks | Signals


class World:
    def __init__(self, scenario: Scenario, vehicle: Vehicle, seed: int = 0, base: str = FrameNames.base) -> None:
        vehicle.require_body()
        require(vehicle, "vehicle", "steering_ratio")
        self.scenario, self.vehicle, self.seed = scenario, vehicle, seed
        self.steps = -round(LEAD_IN / STEP)
        self.outages: list[tuple[float, float]] = []  # the start and end of each so far
        self._cues: list[tuple[Cue, Callable[[float], None]]] = [
            (outage.when, partial(self._begin_outage, outage.duration)) for outage in scenario.outages
        ]
        self.lights = Lights(scenario.lane_map)
        self.traffic, start, speed = self._open_traffic()
        random = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(8))
        behind = Pose(-vehicle.centre_offset - speed * LEAD_IN)
        self._plant = plant.Plant(_as_built(vehicle, next(random)), start.compose(behind), speed)

        self._gnss = GnssReceiver(next(random), scenario.plane)
        tracker = Tracker(next(random))
        imu = Imu(next(random), self.car)
        wheel, steering = WheelEncoder(next(random), base), SteeringEncoder(next(random), vehicle.steering_ratio)
        self._sensors: list[Any] = [imu, wheel, steering, self._gnss]
        self.mounts = [
            StaticTransform(base, kind.FRAME, kind.MOUNT, (0.0, 0.0, 0.0, 1.0)) for kind in (Imu, GnssReceiver, Tracker)
        ]
        self._arrivals: dict[int, list[Reading]] = defaultdict(list)
        self._arrivals[self.steps + 1].append(initial_pose(next(random), self.now, self.car))
        self._watchers: list[Any] = (
            [LightCamera(next(random), self.lights), tracker] if self.lights.lanes else [tracker]
        )

    @property
    def time(self) -> float:
        """Scenario time, which is negative during the lead-in."""
        return self.steps * STEP

    @property
    def now(self) -> float:
        """The clock of all stamps."""
        return EPOCH + self.time

    @property
    def car(self) -> plant.CarState:
        return self._plant.state

    @property
    def centre(self) -> Pose:
        """Of the car's body."""
        return self.car.pose.compose(Pose(self.vehicle.centre_offset))

    @property
    def speed(self) -> float:
        """Of the centre of the car's body."""
        return math.hypot(*self.car.velocity_at(self.vehicle.centre_offset))

    def command(self, command: Command) -> None:
        """Commands of the lead-in are ignored, so that the car arrives in the scenario's initial state."""
        if self.steps >= 0 and command.stamp > EPOCH - STEP / 2 and all(map(math.isfinite, command)):
            self._plant.actuators.command(command)

    def step(self) -> list[Reading]:
        """Advance by STEP, and return what reaches the stack in that time."""
        self._plant.step()
        self.steps += 1
        self._follow_cues()
        self.traffic.follow(self.time, self.centre)
        now, car = self.now, self.car
        self._gnss.blocked = any(start <= self.time < end for start, end in self.outages)
        for sensor in (*self._sensors, *self._watchers):
            if self.steps % round(sensor.PERIOD / STEP) == 0:
                others = (self.traffic, self.time) if sensor in self._watchers else ()
                self._arrivals[self.steps + round(sensor.LATENCY / STEP)].append(sensor.measure(now, car, *others))
        return self._arrivals.pop(self.steps, [])

    def _open_traffic(self) -> tuple[Traffic, Pose, float]:
        """The traffic, and the pose and speed of the car's centre at time 0."""
        scenario = self.scenario
        if scenario.trip:
            from drive_stack.simulation.sumo import SumoTraffic

            traffic = SumoTraffic(scenario, self.vehicle, self.seed, LEAD_IN)
            return traffic, traffic.start, traffic.speed
        replay = Replay(scenario.agents, scenario.interval, scenario.lights)
        for agent, cue in scenario.cues.items():
            replay.delay(agent, math.inf)
            self._cues.append((cue, partial(replay.delay, agent)))
        for light, cue in scenario.light_cues.items():
            cycle = scenario.lights[light]
            replay.switch(light, Cycle(cycle.phases[:1]), 0.0)
            self._cues.append((cue, partial(replay.switch, light, cycle)))
        return replay, scenario.start, scenario.speed

    def _follow_cues(self) -> None:
        if self._cues:
            time, centre = self.time, self.centre
            for entry in [entry for entry in self._cues if entry[0].holds(time, centre)]:
                self._cues.remove(entry)
                entry[1](time)

    def _begin_outage(self, duration: float, time: float) -> None:
        self.outages.append((time, time + duration))


def _as_built(vehicle: Vehicle, random: np.random.Generator) -> Vehicle:
    delay, steering, drive = (1 + random.choice((-1, 1), 3) * random.uniform(*MISJUDGED, 3)).tolist()
    return replace(
        vehicle,
        actuator_delay=vehicle.actuator_delay * delay,
        steering_lag=vehicle.steering_lag * steering,
        drive_lag=vehicle.drive_lag * drive,
    )
