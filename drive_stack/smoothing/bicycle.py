"""The vehicle: a bicycle whose jerk and steering acceleration are random walks. With δ the steering and v the speed,

    κ = tan((1 + gain) (δ + lag δ̇ − offset)) / (wheelbase (1 + understeer v²)) + play
    heading˙ = ω = v κ      (x + i y)˙ = v cos(slope) exp(i (heading − slip v ω))      odometry˙ = v

A state is a `Jet` over the knots, so each equation gives its own linearisation.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing import states as s
from drive_stack.smoothing.jets import Jet
from drive_stack.smoothing.readings import Geometry
from drive_stack.smoothing.states import PRIORS, Trajectory

SPEED_CHAIN = (s.ODOMETRY, s.SPEED, s.ACCELERATION, s.JERK)  # each is the integral of the next
STEERING_CHAIN = (s.STEERING, s.STEERING_RATE, s.STEERING_ACCELERATION)
HeldSpeed = Callable[[float], Array | None]


class Bicycle:
    """The quantities that follow from a trajectory. Index it for a state.

    `turning_speed`, if given, stands for v in the turn rate: see `Circumstances.turning_speed`.
    """

    def __init__(
        self, trajectory: Trajectory, geometry: Geometry, turning_speed: HeldSpeed | None = None, slopes: bool = True
    ) -> None:
        self.geometry, self._turning_speed = geometry, turning_speed
        self._states = {name: Jet(prior.mean, {}) for name, prior in PRIORS.items()}
        self._states |= {name: Jet(value, {name: 1.0} if slopes else {}) for name, value in trajectory.items()}

    def __getitem__(self, state: str) -> Jet:
        return self._states[state]

    def after(self, state: str, seconds: Any) -> Jet:
        """A state of one of the two chains, so much later."""
        chain = SPEED_CHAIN if state in SPEED_CHAIN else STEERING_CHAIN
        *lower, total = (self[name] for name in chain[chain.index(state) :])
        for order in range(len(lower), 0, -1):
            total = lower[order - 1] + total * (seconds / order)
        return total

    def turn_rate_after(self, seconds: float) -> Jet:
        """As the gyro reads it."""
        held = self._turning_speed(seconds) if self._turning_speed else None
        speed = self.after(s.SPEED, seconds) if held is None else Jet(held, {})
        angle = self.road_wheel_angle(self.after(s.STEERING, self[s.STEERING_LAG] + seconds))
        return speed * (angle.tan() / self._effective_wheelbase(speed) + self[s.PLAY])

    def road_wheel_angle(self, steering: Jet) -> Jet:
        return (steering - self[s.STEERING_OFFSET]) * (self[s.STEERING_GAIN] + 1.0)

    def _effective_wheelbase(self, speed: Jet) -> Jet:
        return (self.understeer * speed * speed + 1.0) * self.geometry.vehicle.wheelbase

    @cached_property
    def understeer(self) -> Jet:
        return (self[s.UNDERSTEER] + self.geometry.vehicle.understeer).size()

    @cached_property
    def turn_rate(self) -> Jet:
        return self.turn_rate_after(0.0)

    @cached_property
    def turn_per_steering(self) -> Any:
        """About ∂ω/∂δ."""
        return (self[s.SPEED] / self._effective_wheelbase(self[s.SPEED])).value / np.cos(self[s.STEERING].value) ** 2

    @cached_property
    def true_speed(self) -> Jet:
        return self[s.SPEED] * (self[s.DISTANCE_GAIN] + 1.0)

    @cached_property
    def true_turn_rate(self) -> Jet:
        return self.turn_rate * (self[s.TURN_GAIN] + 1.0)

    @cached_property
    def lateral_acceleration(self) -> Jet:
        return self.true_speed * self.true_turn_rate

    @cached_property
    def slip_angle(self) -> Jet:
        """From the heading to the rear axle's course, forwards or backwards."""
        return -self[s.SLIP] * self[s.SPEED].size() * self.turn_rate

    @cached_property
    def slope(self) -> Jet:
        """rad, uphill."""
        return self[s.TILT_PITCH] - self[s.PITCH]

    def pose_after(self, seconds: Any, level: Any, turn_rate: Jet | None = None) -> tuple[Jet, Jet]:
        """x + i y and the heading, by the midpoint rule. `level` is the cosine of the slope."""
        turn = (turn_rate or self.turn_rate) * (self[s.TURN_GAIN] + 1.0) * seconds
        metres = self.after(s.SPEED, seconds / 2) * seconds * ((self[s.DISTANCE_GAIN] + 1.0) * level)
        course = self[s.HEADING] + self.slip_angle + turn / 2
        return self[s.X] + self[s.Y] * 1j + metres * course.direction(), self[s.HEADING] + turn

    def antenna_error(self) -> Jet:
        """From where the antenna is said to be to where it is, in the vehicle's axes."""
        return self[s.ANTENNA_X] + self[s.ANTENNA_Y] * 1j
