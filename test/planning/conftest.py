import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from drive_stack.core.goal import Goal, Target
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Forecasts
from drive_stack.core.vehicle import Vehicle
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.planner import Planner
from drive_stack.simulation.plant import STEP, Plant
from drive_stack.simulation.verdict import outlines

VEHICLE = Vehicle(wheelbase=2.6, length=4.5, width=1.8, rear_overhang=0.9, steering_ratio=15.0, max_speed=20.0)
TIME = np.linspace(0, 6, 31)


@pytest.fixture
def road():
    """Straight lanes along x, 3.5 m wide, the first at y = 0. With `oncoming`, the second runs the other way."""

    def build(lanes=1, oncoming=False, length=600.0, limit=10.0):
        def lane(n, way=1, **links):
            lines = (np.array([(-50.0, y), (length, y)])[::way] for y in 3.5 * n + way * np.array([0, 1.75, -1.75]))
            return Lane(n, *lines, speed_limit=limit, **links)

        if oncoming:
            return LaneMap({0: lane(0, oncoming=1), 1: lane(1, -1, oncoming=0)})
        return LaneMap({n: lane(n, left_neighbour=n + 1, right_neighbour=n - 1) for n in range(lanes)})

    return build


class Rig:
    """The planner driving the simulator's car, knowing its true state. The body's centre starts at `start`.

    An agent is a function of time that gives (x, y), or (x, y, AgentClass); it is forecast at constant velocity.
    """

    def __init__(self, lane_map=None, goal=None, speed=0.0, start=(0, 0, 0), odom=(0, 0, 0), agents=(), **vehicle):
        truth = replace(VEHICLE, **vehicle.pop("truth", {}))
        self.plant = Plant(truth, Pose(*start).compose(Pose(-VEHICLE.centre_offset)), speed)
        parameters = PlannerParameters(use_oncoming_lane=True) if vehicle.pop("passes", True) else PlannerParameters()
        self.planner = Planner(replace(VEHICLE, **vehicle), parameters, lane_map)
        if lane_map:
            self.planner.set_goal(goal or Goal((Target(),)))
        self.odom_from_map, self.map_error, self.agents = Pose(*odom), Pose(), agents
        self.steps, self.latency, self.rows = 0, 0, []
        self.alter_forecasts = self.alter_command = lambda value: value

    def state(self):
        car = self.plant.state
        pose = self.odom_from_map.compose(car.pose)
        twist = (car.forward, 0.0, 0.0), (0.0, 0.0, car.turn_rate)
        motion = Motion(self.steps * STEP, (pose.x, pose.y, 0.0), yaw_quaternion(pose.yaw), *twist)
        return EgoState(motion, self.odom_from_map.compose(self.map_error))

    def boxes(self, now):
        rows = []
        for agent in self.agents:
            x, y, kind = (*agent(now), AgentClass.VEHICLE)[:3]
            vx, vy = (np.subtract((x, y), agent(now - 0.1)[:2])) / 0.1
            size = {AgentClass.PEDESTRIAN: (0.6, 0.6), AgentClass.CYCLIST: (1.8, 0.7)}.get(kind, (4.5, 1.9))
            rows.append((x, y, math.atan2(vy, vx), *size, vx, vy, kind))
        return np.array(rows).reshape(-1, 8)

    def forecasts(self, stamp):
        boxes = self.boxes(stamp)
        ones = np.ones((len(boxes), 1, len(TIME)))
        position = self.odom_from_map.apply(boxes[:, None, :2] + boxes[:, None, 5:7] * TIME[:, None])[:, None]
        sigma, yaw = np.stack([ones * (0.1 + 0.2 * TIME)] * 2, -1), ones * boxes[:, 2, None, None]
        modes = ones[..., 0].copy(), position, sigma, 0 * ones, yaw + self.odom_from_map.yaw
        return Forecasts(stamp, TIME, np.arange(len(boxes)), *modes, boxes[:, 3:5], boxes[:, 7].astype(int))

    def plan(self):
        self.planner.observe(self.state())
        return self.planner.plan(self.alter_forecasts(self.forecasts((self.steps - self.latency) * STEP)))

    def drive(self, duration):
        """Returns the true motion since the start, at 10 Hz, with the gap to the nearest agent."""
        for _ in range(round(duration / STEP)):
            now = self.steps * STEP
            self.planner.set_engaged(True, now)
            if self.steps % 10 == 0:
                assert self.plan(), self.planner.waiting_for
                self.record(now)
            if self.steps % 2 == 0:
                command = self.planner.command(now)
                self.planner.observe_command(command)
                self.plant.actuators.command(self.alter_command(command))
            else:
                self.planner.observe(self.state())
            self.plant.step()
            self.steps += 1
        return pd.DataFrame(
            self.rows, columns=["time", "x", "y", "yaw", "speed", "acceleration", "lateral", "steering", "gap"]
        )

    def record(self, now):
        car = self.plant.state
        centre = car.pose.compose(Pose(VEHICLE.centre_offset))
        body, *others = outlines(np.vstack([(*centre, VEHICLE.length, VEHICLE.width), self.boxes(now)[:, :5]]))
        motion = car.forward, car.acceleration, car.forward * car.turn_rate, car.steering
        self.rows.append((now, *centre, *motion, shapely.distance(body, others).min(initial=np.inf)))


@pytest.fixture
def rig():
    return Rig
