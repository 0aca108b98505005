"""A simulated tracker: the true boxes within range, with errors, in the frame of a sensor on the roof."""

import math

import numpy as np
from numpy.random import Generator

from drive_stack.core.planar import Pose
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.datasets.agents import LENGTH, WIDTH, YAW, Agent, X, Y
from drive_stack.simulation.plant import CarState
from drive_stack.simulation.traffic import Snapshot


class Tracker:
    PERIOD, LATENCY = 0.1, 0.05  # s
    FRAME, MOUNT = "lidar", (1.3, 0.0, 1.7)
    RANGE = 100.0  # m
    POSITION_NOISE = (0.05, 0.15)  # m along each axis, at no distance and at full range
    HEADING_NOISE, PEDESTRIAN_HEADING_NOISE = 0.02, 0.15  # rad
    SIZE_NOISE = 0.02  # a share of the size
    WANDER_SHARE, WANDER_TIME = 0.5, 1.0  # of each variance, which is correlated over this many seconds
    DROPOUT = 0.01  # the chance that a frame misses an agent
    CENTRE_HEIGHT = 0.8  # m above the road

    def __init__(self, random: Generator, agents: tuple[Agent, ...]) -> None:
        self._random = random
        self._names = [agent.name for agent in agents]
        self._classes = np.array([agent.kind for agent in agents], int)
        self._wander = random.standard_normal((len(agents), WIDTH + 1))

    def measure(self, stamp: float, car: CarState, traffic: Snapshot) -> Tracks:
        kept = math.exp(-self.PERIOD / self.WANDER_TIME)
        drift, white = self._random.standard_normal((2, *self._wander.shape))
        self._wander = kept * self._wander + math.sqrt(1 - kept**2) * drift
        errors = math.sqrt(self.WANDER_SHARE) * self._wander + math.sqrt(1 - self.WANDER_SHARE) * white
        noticed = self._random.random(len(errors)) >= self.DROPOUT

        ahead, left, up = self.MOUNT
        sensor_from_map = car.pose.compose(Pose(ahead, left)).inverse()
        centres = sensor_from_map.apply(traffic.boxes[:, [X, Y]])
        distance = np.hypot(*centres.T)
        seen = (distance <= self.RANGE) & noticed[traffic.agents]
        agents, boxes = traffic.agents[seen], traffic.boxes[seen]
        errors, classes = errors[agents], self._classes[agents]

        position = np.full((len(agents), 3), self.CENTRE_HEIGHT - up)
        sigma = np.interp(distance[seen], (0, self.RANGE), self.POSITION_NOISE)
        position[:, [X, Y]] = centres[seen] + sigma[:, None] * errors[:, [X, Y]]
        heading_sigma = np.where(classes == AgentClass.PEDESTRIAN, self.PEDESTRIAN_HEADING_NOISE, self.HEADING_NOISE)
        half_yaw = (boxes[:, YAW] + sensor_from_map.yaw + heading_sigma * errors[:, YAW]) / 2
        orientation = np.column_stack([np.zeros((len(agents), 2)), np.sin(half_yaw), np.cos(half_yaw)])
        size = boxes[:, LENGTH:] * (1 + self.SIZE_NOISE * errors[:, LENGTH:])
        return Tracks(stamp, self.FRAME, [self._names[agent] for agent in agents], position, orientation, size, classes)
