"""Simulated perception: a tracker on the roof, and a camera that reads traffic lights."""

import math

import numpy as np
from numpy.random import Generator

from drive_stack.core.planar import Pose
from drive_stack.core.traffic import AgentClass, Signals, Tracks
from drive_stack.datasets.agents import LENGTH, WIDTH, YAW, X, Y
from drive_stack.simulation.lights import Lights
from drive_stack.simulation.plant import CarState
from drive_stack.simulation.traffic import Traffic


class Tracker:
    """The true boxes within range, with errors, in its own frame."""

    PERIOD, LATENCY = 0.1, 0.05  # s
    FRAME, MOUNT = "lidar", (1.3, 0.0, 1.7)
    RANGE = 100.0  # m
    POSITION_NOISE = (0.05, 0.15)  # m along each axis, at no distance and at full range
    HEADING_NOISE, PEDESTRIAN_HEADING_NOISE = 0.02, 0.15  # rad
    SIZE_NOISE = 0.02  # a share of the size
    WANDER_SHARE, WANDER_TIME = 0.5, 1.0  # of each variance, which is correlated over this many seconds
    DROPOUT = 0.01  # the chance that a frame misses an agent
    CENTRE_HEIGHT = 0.8  # m above the road

    def __init__(self, random: Generator) -> None:
        self._random = random
        self._wander = np.empty((0, WIDTH + 1))

    def measure(self, stamp: float, car: CarState, traffic: Traffic, time: float) -> Tracks:
        agents, boxes = traffic.at(time)
        newcomers = self._random.standard_normal((len(traffic.agents) - len(self._wander), WIDTH + 1))
        self._wander = np.vstack([self._wander, newcomers])
        kept = math.exp(-self.PERIOD / self.WANDER_TIME)
        drift, white = self._random.standard_normal((2, *self._wander.shape))
        self._wander = kept * self._wander + math.sqrt(1 - kept**2) * drift
        errors = math.sqrt(self.WANDER_SHARE) * self._wander + math.sqrt(1 - self.WANDER_SHARE) * white
        noticed = self._random.random(len(errors)) >= self.DROPOUT

        ahead, left, up = self.MOUNT
        sensor_from_map = car.pose.compose(Pose(ahead, left)).inverse()
        centres = sensor_from_map.apply(boxes[:, [X, Y]])
        distance = np.hypot(*centres.T)
        seen = (distance <= self.RANGE) & noticed[agents]
        agents, boxes = agents[seen], boxes[seen]
        errors, classes = errors[agents], np.array([traffic.agents[agent].kind for agent in agents], int)

        position = np.full((len(agents), 3), self.CENTRE_HEIGHT - up)
        sigma = np.interp(distance[seen], (0, self.RANGE), self.POSITION_NOISE)
        position[:, [X, Y]] = centres[seen] + sigma[:, None] * errors[:, [X, Y]]
        heading_sigma = np.where(classes == AgentClass.PEDESTRIAN, self.PEDESTRIAN_HEADING_NOISE, self.HEADING_NOISE)
        half_yaw = (boxes[:, YAW] + sensor_from_map.yaw + heading_sigma * errors[:, YAW]) / 2
        orientation = np.column_stack([np.zeros((len(agents), 2)), np.sin(half_yaw), np.cos(half_yaw)])
        size = boxes[:, LENGTH:] * (1 + self.SIZE_NOISE * errors[:, LENGTH:])
        names = [traffic.agents[agent].name for agent in agents]
        return Tracks(stamp, self.FRAME, names, position, orientation, size, classes)


class LightCamera:
    """The present colours of the lights that are in sight."""

    PERIOD, LATENCY = 0.1, 0.05  # s
    DROPOUT = 0.02  # the chance that a frame misses a light

    def __init__(self, random: Generator, lights: Lights) -> None:
        self._random, self._lights = random, lights

    def measure(self, stamp: float, car: CarState, traffic: Traffic, time: float) -> Signals:
        seen = (name for name in self._lights.in_sight(car.pose) if self._random.random() >= self.DROPOUT)
        return Signals(stamp, {name: traffic.colour(name, time) for name in seen})
