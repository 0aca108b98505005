"""Where the vehicle will be when a command sent now takes effect.

The commands that were sent drive a model of the actuators: dead time, a rate limit, then a first-order lag. What the
vehicle does beyond that model (a steering offset, understeer, a slope) is learned as two slowly moving trims.
"""

import math
from collections import deque
from typing import NamedTuple

from drive_stack.core.driving import Command
from drive_stack.core.planar import Pose
from drive_stack.core.state import Motion
from drive_stack.core.vehicle import Vehicle

STEP = 0.02  # s, the longest step of integration
STALE = 0.5  # s, beyond which a sample or a state says nothing about the present
ROLLING = 2.0  # m/s, above which the turn rate tells the steering angle
CREEPING = 0.2  # m/s, below which drives and wheel sensors are not to be relied on
TYRE_SLIP = 0.005  # rad for each m/s² of lateral acceleration
TRIM_TIME = 2.0  # s
MAX_STEERING_TRIM = 0.05  # rad
MAX_DRIVE_TRIM = 1.5  # m/s²


class Kinematics(NamedTuple):
    """base_link in the odom frame at one instant, as a car without slip or lag would drive its path."""

    time: float
    pose: Pose
    speed: float
    acceleration: float
    steering: float


class Response(NamedTuple):
    """The actuators' state: each demand after its rate limit, and what is delivered after the lag."""

    steering_demand: float = 0.0
    steering: float = 0.0
    drive_demand: float = 0.0
    drive: float = 0.0
    bending: float = 0.0  # the steering angle that the path shows, once the tyres have built up their slip


def clip(value: float, bound: float) -> float:
    return max(-bound, min(bound, value))


def lagged(value: float, demand: float, lag: float, duration: float) -> float:
    return demand + (value - demand) * math.exp(-duration / lag) if lag else demand


def tyre_lag(speed: float) -> float:
    """The time by which the path trails the wheels: the front tyres build up their slip, and then the rear ones."""
    return 2 * TYRE_SLIP * abs(speed)


def demanded(response: Response, command: Command, speed: float, duration: float, vehicle: Vehicle) -> Response:
    """The demands after `duration` under a command that has reached the actuators."""
    asked = (command.speed - speed) / vehicle.speed_response if command.speed else -math.inf
    to_drive = clip(clip(asked, command.acceleration) - response.drive_demand, command.jerk * duration)
    to_steer = clip(command.steering_angle - response.steering_demand, command.steering_rate * duration)
    return response._replace(
        steering_demand=response.steering_demand + to_steer, drive_demand=response.drive_demand + to_drive
    )


def delivered(response: Response, speed: float, duration: float, vehicle: Vehicle) -> Response:
    """What is delivered after `duration` under the present demands."""
    return Response(
        response.steering_demand,
        lagged(response.steering, response.steering_demand, vehicle.steering_lag, duration),
        response.drive_demand,
        lagged(response.drive, response.drive_demand, vehicle.drive_lag, duration),
        lagged(response.bending, response.steering, tyre_lag(speed), duration),
    )


class Actuators:
    def __init__(self, vehicle: Vehicle) -> None:
        self.vehicle = vehicle
        self.engaged = False
        self.motion: Motion | None = None
        self.steering_trim = 0.0  # rad commanded beyond what bends the path
        self.drive_trim = 0.0  # m/s² commanded beyond what changes the speed
        self._response = Response()  # at the motion's stamp
        self._sent: deque[Command] = deque(maxlen=256)
        self._measured = (-math.inf, 0.0)  # stamp and road wheel angle

    def observe_command(self, command: Command) -> None:
        if self.engaged and all(map(math.isfinite, command)):
            self._sent.append(command)

    def observe_steering(self, stamp: float, angle: float) -> None:
        if math.isfinite(stamp + angle):
            self._measured = (stamp, angle)

    def observe(self, motion: Motion) -> None:
        """Take a new, finite state."""
        last, self.motion = self.motion, motion
        elapsed = motion.stamp - last.stamp if last else math.inf
        if last and self.engaged and 0 <= elapsed < STALE:
            expected, self._response = self._integrate(last, self._response, motion.stamp)
            self._learn_trims(motion, expected.speed, elapsed)
        else:  # someone else drives, so the commands tell nothing
            self._sent.clear()
            angle = self._turning_angle(motion) if motion.speed > ROLLING else self._wheel_angle(motion)
            angle = lagged(self._response.steering, angle, 0.1, abs(elapsed))
            self._response = Response(angle, angle, self.drive_trim, self.drive_trim, angle)

    def takes_effect(self, now: float) -> float:
        """When a command sent now shows in the motion. From then on the vehicle is like one with instant actuators."""
        vehicle, speed = self.vehicle, self.motion.speed if self.motion else 0.0
        return now + vehicle.actuator_delay + max(vehicle.steering_lag + tyre_lag(speed), vehicle.drive_lag)

    def predict(self, time: float) -> Kinematics:
        """The motion shortly after the newest state, under the commands sent so far and then their last demands."""
        assert self.motion is not None
        response = self._response._replace(steering=self._wheel_angle(self.motion))
        ahead, response = self._integrate(self.motion, response, time)
        return ahead

    def _wheel_angle(self, motion: Motion) -> float:
        """The model's angle, unless a sample shows the wheels to be further from it than an offset explains."""
        stamp, angle = self._measured
        modelled = self._response.steering
        if abs(motion.stamp - stamp) > STALE:
            return modelled
        return angle + clip(modelled - angle, MAX_STEERING_TRIM) if self.engaged else angle

    def _turning_angle(self, motion: Motion) -> float:
        """The angle to command for the present turn rate."""
        return math.atan(self.vehicle.wheelbase * motion.turn_rate[2] / motion.speed) + self.steering_trim

    def _learn_trims(self, motion: Motion, expected_speed: float, elapsed: float) -> None:
        if motion.speed > ROLLING:
            surplus = self._response.bending - self._turning_angle(motion)
            self.steering_trim = clip(self.steering_trim + surplus * elapsed / TRIM_TIME, MAX_STEERING_TRIM)
        if min(motion.speed, expected_speed) > CREEPING:
            self.drive_trim = clip(self.drive_trim + (expected_speed - motion.speed) / TRIM_TIME, MAX_DRIVE_TRIM)

    def _integrate(self, motion: Motion, response: Response, until: float) -> tuple[Kinematics, Response]:
        vehicle, pose, speed = self.vehicle, motion.pose, max(motion.speed, 0.0)
        pose = pose.compose(Pose(yaw=-TYRE_SLIP * speed * motion.turn_rate[2]))
        count = max(1, math.ceil((until - motion.stamp) / STEP - 1e-6))
        step = max(until - motion.stamp, 0.0) / count
        for index in range(count):
            sent_by = motion.stamp + (index + 0.5) * step - vehicle.actuator_delay
            command = next((sent for sent in reversed(self._sent) if sent.stamp <= sent_by), None)
            if command and sent_by <= self._sent[-1].stamp + STEP:
                response = demanded(response, command, speed, step, vehicle)
            response = delivered(response, speed, step, vehicle)
            before, speed = speed, max(0.0, speed + (response.drive - self.drive_trim) * step)
            distance = (before + speed) / 2 * step
            turn = distance * math.tan(response.bending - self.steering_trim) / vehicle.wheelbase
            pose = pose.compose(Pose(distance, distance * turn / 2, turn))
        acceleration = response.drive_demand - self.drive_trim
        acceleration = acceleration if speed else max(acceleration, 0.0)  # brakes do not drive it backwards
        return Kinematics(until, pose, speed, acceleration, response.steering_demand - self.steering_trim), response
