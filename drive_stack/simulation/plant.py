"""The simulated car: CommonRoad's single-track model with tyre slip, behind actuators that are late and lag."""

import math
from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

from vehiclemodels.parameters_vehicle2 import parameters_vehicle2
from vehiclemodels.utils.vehicle_dynamics_ks_cog import vehicle_dynamics_ks_cog
from vehiclemodels.vehicle_dynamics_st import vehicle_dynamics_st

from drive_stack.control.actuators import clip, lagged
from drive_stack.core.driving import Command
from drive_stack.core.planar import Pose
from drive_stack.core.vehicle import Vehicle

STEP = 0.01  # s
GRAVITY = 9.81  # m/s²
KINEMATIC_BELOW = 1.5  # m/s; the tyre model divides by the speed

X, Y, STEERING, SPEED, YAW, TURN_RATE, SLIP = range(7)  # the library's state, at the centre of mass


class CarState(NamedTuple):
    """The true motion of base_link in the map frame."""

    x: float
    y: float
    yaw: float  # unwrapped
    forward: float  # m/s
    leftward: float  # m/s, from tyre slip
    turn_rate: float
    steering: float  # rad at the road wheels
    acceleration: float  # m/s² along the path

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, self.yaw)

    def velocity_at(self, ahead: float, left: float = 0.0) -> tuple[float, float]:
        """Of a point of the body, in the body's axes."""
        return self.forward - self.turn_rate * left, self.leftward + self.turn_rate * ahead


class Actuators:
    """Turns commands into a road wheel angle and an acceleration. Until one acts, both stay zero."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle = vehicle
        self._steps = 0
        self._waiting: deque[tuple[int, Command]] = deque()  # with the step at which each acts
        self._acting: Command | None = None
        self._asked_steering = self._asked_acceleration = self._steering = self._acceleration = 0.0

    def command(self, command: Command) -> None:
        self._waiting.append((self._steps + round(self._vehicle.actuator_delay / STEP), command))

    def step(self, speed: float) -> tuple[float, float]:
        vehicle = self._vehicle
        while self._waiting and self._waiting[0][0] <= self._steps:
            self._acting = self._waiting.popleft()[1]
        self._steps += 1
        if command := self._acting:
            limit = command.acceleration or vehicle.max_braking  # zero means as fast as possible
            wanted = clip((command.speed - speed) / vehicle.speed_response, limit) if command.speed else -limit
            self._asked_acceleration += clip(wanted - self._asked_acceleration, (command.jerk or math.inf) * STEP)
            turn = clip(command.steering_angle, vehicle.max_steering_angle) - self._asked_steering
            self._asked_steering += clip(turn, (command.steering_rate or math.inf) * STEP)
        self._steering = lagged(self._steering, self._asked_steering, vehicle.steering_lag, STEP)
        self._acceleration = lagged(self._acceleration, self._asked_acceleration, vehicle.drive_lag, STEP)
        return self._steering, self._acceleration


class Plant:
    """Starts straight ahead at a speed, with base_link at a pose."""

    def __init__(self, vehicle: Vehicle, base: Pose, speed: float) -> None:
        self.actuators = Actuators(vehicle)
        self._model = _scaled_model(vehicle)
        mass = base.compose(Pose(self._model.b))
        self._state = [mass.x, mass.y, 0.0, speed, base.yaw, 0.0, 0.0]
        self.state = self._at_base(0.0)

    def step(self) -> None:
        speed = self._state[SPEED]
        steering, acceleration = self.actuators.step(speed)
        inputs = [(steering - self._state[STEERING]) / STEP, max(acceleration, -speed / STEP)]  # brakes only stop
        if speed < KINEMATIC_BELOW:
            self._roll(inputs)
        else:
            self._slide(inputs)
        self._state[SPEED] = max(self._state[SPEED], 0.0)
        self.state = self._at_base((self._state[SPEED] - speed) / STEP)

    def _roll(self, inputs: list[float]) -> None:
        model = self._model
        state = self._midpoint(vehicle_dynamics_ks_cog, self._state[:TURN_RATE], inputs, STEP)
        slip = math.atan(math.tan(state[STEERING]) * model.b / (model.a + model.b))
        self._state = [*state, max(state[SPEED], 0.0) * math.sin(slip) / model.b, slip]

    def _slide(self, inputs: list[float]) -> None:
        # Slip decays at this rate, which at low speed is too fast for one explicit step.
        stiffness = -self._model.tire.p_ky1 * GRAVITY / self._state[SPEED]
        parts = math.ceil(stiffness * STEP)
        for _ in range(parts):
            self._state = self._midpoint(vehicle_dynamics_st, self._state, inputs, STEP / parts)

    def _midpoint(self, rates: Any, state: list[float], inputs: list[float], span: float) -> list[float]:
        middle = [x + span / 2 * rate for x, rate in zip(state, rates(state, inputs, self._model), strict=True)]
        return [x + span * rate for x, rate in zip(state, rates(middle, inputs, self._model), strict=True)]

    def _at_base(self, acceleration: float) -> CarState:
        x, y, steering, speed, yaw, turn_rate, slip = self._state
        back = self._model.b
        forward, leftward = speed * math.cos(slip), speed * math.sin(slip) - back * turn_rate
        x, y = x - back * math.cos(yaw), y - back * math.sin(yaw)
        return CarState(x, y, yaw, forward, leftward, turn_rate, steering, acceleration)


def _scaled_model(vehicle: Vehicle) -> Any:
    """CommonRoad's vehicle 2, stretched to the wheelbase and with the vehicle's steering limits."""
    model = parameters_vehicle2()
    scale, angle, rate = vehicle.wheelbase / (model.a + model.b), vehicle.max_steering_angle, vehicle.max_steering_rate
    steering = replace(model.steering, min=-angle, max=angle, v_min=-rate, v_max=rate)
    lengths = {name: getattr(model, name) * scale for name in ("a", "b", "h_s")}
    return replace(model, I_z=model.I_z * scale**2, steering=steering, **lengths)
