"""The last word on every command: the planner's while engaged and healthy, and otherwise a stop."""

import math

import numpy as np

from drive_stack.control.actuators import clip
from drive_stack.control.parameters import GateParameters
from drive_stack.control.stopping import STANDSTILL, Stop
from drive_stack.core.driving import Command, Plan
from drive_stack.core.sensors import SteeringSample, WheelSample
from drive_stack.core.state import Health, Motion
from drive_stack.core.vehicle import Vehicle

PERIOD = 0.02  # s between commands
STEERING_PLAY = 0.02  # rad; a wheel further than this from its command is taken to be in other hands
LEAST_RATE = 1e-3  # keeps a magnitude from becoming zero on the wire


class Gate:
    """Starts disengaged, engages only on request, and after a fault stays disengaged until asked again."""

    def __init__(self, vehicle: Vehicle, parameters: GateParameters) -> None:
        vehicle.require_body()
        self._vehicle, self._parameters = vehicle, parameters
        self.engaged = False
        self.reason = ""  # why it last disengaged
        self._motion: Motion | None = None  # these three hold the last finite value
        self._plan: Plan | None = None
        self._command: Command | None = None
        self._not_finite: set[str] = set()
        self._health: Health | None = None
        self._wheel: WheelSample | None = None
        self._steering: SteeringSample | None = None
        self._sent = Command(0.0, 0.0, vehicle.max_steering_rate, 0.0, parameters.stop_deceleration, vehicle.max_jerk)
        self._stop: Stop | None = None

    def observe_motion(self, motion: Motion) -> None:
        if self._finite("odometry", (motion.stamp, *motion.position, *motion.orientation, motion.speed)):
            self._motion = motion
            if self._stop:
                self._stop.observe(motion)

    def observe_plan(self, plan: Plan) -> None:
        if self._finite("plan", np.hstack(plan) if len(plan.time) > 1 else math.nan):
            self._plan = plan

    def observe_command(self, command: Command) -> None:
        if self._finite("command", command):
            self._command = command

    def observe_health(self, health: Health) -> None:
        self._health = health

    def observe_wheel(self, sample: WheelSample) -> None:
        if math.isfinite(sample.speed):
            self._wheel = sample

    def observe_steering(self, sample: SteeringSample) -> None:
        if abs(self._vehicle.road_wheel_angle(sample)) < math.pi / 2:
            self._steering = sample

    def obstacle_to_driving(self, now: float) -> str:
        """Why the stack may not drive now, or "" if it may."""
        limits = self._parameters
        if self._vehicle.example and not limits.simulated:
            return "the example vehicle can be engaged only in simulation; give your own with params:=FILE"
        if self._not_finite:
            return f"the {min(self._not_finite)} is empty or not finite"
        if self._health and not self._health.fit:
            return f"the pose is not fit to drive on: {self._health.reason}"
        for name, value, timeout in (
            ("odometry", self._motion, limits.odometry_timeout),
            ("estimator health", self._health, limits.health_timeout),
            ("plan", self._plan, limits.perception_timeout),
            ("command", self._command, limits.command_timeout),
        ):
            if value is None:
                return f"no {name} yet"
            if abs(age := now - value.stamp) > timeout:
                return f"the newest {name} is {abs(age):.2f} s {'old' if age > 0 else 'ahead of the clock'}"
        return ""

    def engage(self, now: float) -> str:
        """Engage if the stack is healthy. Returns why not, or ""."""
        refusal = self.obstacle_to_driving(now)
        if not refusal:
            self.engaged, self.reason, self._stop = True, "", None
        return refusal

    def disengage(self, reason: str) -> None:
        if not self.engaged:
            return
        self.engaged, self.reason = False, reason
        if self._plan and self._motion:
            self._stop = Stop(self._vehicle, self._plan, self._motion, self._parameters.odometry_timeout)

    def check(self, now: float) -> None:
        """Disengage if anything has gone wrong."""
        if self.engaged and (fault := self.obstacle_to_driving(now)):
            self.disengage(fault)

    def output(self, now: float) -> Command:
        """What to send to the vehicle: always finite and within its limits."""
        self.check(now)
        speed = self._speed(now)
        wanted = self._command if self.engaged and self._command else self._stop_command(now, speed)
        self._sent = self._limited(wanted, speed)
        return self._sent

    def _finite(self, name: str, values: object) -> bool:
        finite = bool(np.isfinite(np.asarray(values, float)).all())
        if finite:
            self._not_finite.discard(name)
        else:
            self._not_finite.add(name)
            self.disengage(f"the {name} is empty or not finite")
        return finite

    def _speed(self, now: float) -> float:
        """The estimator's speed, else the wheels', else the last known one less the braking since."""
        known = [source for source in (self._motion, self._wheel) if source]
        for source in known:
            if abs(now - source.stamp) <= self._parameters.odometry_timeout:
                return source.speed
        if not known:
            return 0.0
        last = max(known, key=lambda source: source.stamp)
        braking_time = max(now - last.stamp - self._parameters.odometry_timeout, 0.0)
        return max(last.speed - self._sent.acceleration * braking_time, 0.0)

    def _present_steering(self, now: float) -> float:
        if self._steering and abs(now - self._steering.stamp) <= self._parameters.odometry_timeout:
            return self._vehicle.road_wheel_angle(self._steering)
        return self._sent.steering_angle

    def _stop_command(self, now: float, speed: float) -> Command:
        present, braking = self._present_steering(now), self._parameters.stop_deceleration
        if self._stop and speed >= STANDSTILL:
            steering, braking = self._stop.steering(now, speed, present), max(braking, self._stop.planned_braking)
        else:
            # Leave the wheel where it is. Echoing every reading would walk it by the sensor's offset each cycle.
            held = self._sent.steering_angle
            steering, self._stop = held if abs(present - held) < STEERING_PLAY else present, None
        return Command(now, steering, self._vehicle.max_steering_rate, 0.0, braking, self._vehicle.max_jerk)

    def _limited(self, command: Command, speed: float) -> Command:
        vehicle = self._vehicle
        target = min(max(command.speed, 0.0), vehicle.max_speed)
        slowing = target == 0 or target < speed
        return Command(
            command.stamp,
            clip(command.steering_angle, vehicle.max_steering_angle),
            _magnitude(command.steering_rate, vehicle.max_steering_rate),
            target,
            _magnitude(command.acceleration, vehicle.max_braking if slowing else vehicle.max_acceleration),
            _magnitude(command.jerk, vehicle.max_jerk),
        )


def _magnitude(rate: float, limit: float) -> float:
    """A rate within its limit. Zero asks for "as fast as possible", which is the limit."""
    return min(max(abs(rate), LEAST_RATE), limit) if rate else limit
