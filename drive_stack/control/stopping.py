"""Bringing the vehicle to rest along the last good plan, with or without the estimator."""

import math

import numpy as np

from drive_stack.control.following import steering_along
from drive_stack.core.driving import Plan
from drive_stack.core.planar import Pose
from drive_stack.core.state import Motion
from drive_stack.core.vehicle import Vehicle

STANDSTILL = 0.2  # m/s; below this the wheel is left where it is


class Stop:
    """One stop. It steers by the estimator's poses until they lapse, and by dead reckoning from then on.

    Poses that return after a lapse are not used: a restarted estimator has a new odom frame, in which the plan is not.
    """

    def __init__(self, vehicle: Vehicle, plan: Plan, motion: Motion, lapse: float) -> None:
        self._vehicle, self._plan, self._lapse = vehicle, plan, lapse
        self._pose, self._time = motion.pose, motion.stamp
        self._last_motion = motion.stamp

    def observe(self, motion: Motion) -> None:
        if 0 < motion.stamp - self._last_motion <= self._lapse:
            self._pose, self._time, self._last_motion = motion.pose, motion.stamp, motion.stamp

    @property
    def planned_braking(self) -> float:
        """The hardest braking in the plan, in m/s²: it may have been braking for something."""
        return float(-np.min(self._plan.acceleration))

    def steering(self, now: float, speed: float, steering: float) -> float:
        """The road wheel angle to command, given the present speed and road wheel angle."""
        distance = speed * max(now - self._time, 0.0)
        turn = distance * math.tan(steering) / self._vehicle.wheelbase
        self._pose = self._pose.compose(Pose(distance * math.cos(turn / 2), distance * math.sin(turn / 2), turn))
        self._time = max(now, self._time)
        return steering_along(self._plan, self._pose, speed, self._vehicle)
