"""The simulated car's own sensors. Each has a period and a latency, and draws its constant errors when it is made."""

import math

from numpy.random import Generator

from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.simulation.plant import GRAVITY, STEP, CarState


class Imu:
    """A MEMS unit that reports the mean specific force over the step just ended."""

    PERIOD, LATENCY = STEP, 0.01  # s
    FRAME, MOUNT = "imu", (0.6, 0.1, 0.4)
    GYRO_NOISE, GYRO_BIAS = 0.002, 0.002  # rad/s, standard deviations like all that follow
    ACCELEROMETER_NOISE, ACCELEROMETER_BIAS = 0.04, 0.05  # m/s²

    def __init__(self, random: Generator, car: CarState) -> None:
        self._random, self._last = random, car
        self._bias = random.normal(0, [self.GYRO_BIAS] * 3 + [self.ACCELEROMETER_BIAS] * 3).tolist()
        self._noise = [self.GYRO_NOISE] * 3 + [self.ACCELEROMETER_NOISE] * 3
        self._variances = (self.GYRO_NOISE**2,) * 3, (self.ACCELEROMETER_NOISE**2,) * 3

    def measure(self, stamp: float, car: CarState) -> ImuSample:
        (u0, v0), (u1, v1) = self._last.velocity_at(*self.MOUNT[:2]), car.velocity_at(*self.MOUNT[:2])
        turn_rate, self._last = (car.yaw - self._last.yaw) / STEP, car
        force = (u1 - u0) / STEP - turn_rate * (v0 + v1) / 2, (v1 - v0) / STEP + turn_rate * (u0 + u1) / 2, GRAVITY
        errors = zip(self._bias, self._noise, self._random.standard_normal(6).tolist(), strict=True)
        p, q, r, x, y, z = (
            true + bias + noise * draw
            for true, (bias, noise, draw) in zip((0.0, 0.0, turn_rate, *force), errors, strict=True)
        )
        return ImuSample(stamp, self.FRAME, (p, q, r), (x, y, z), *self._variances)


class WheelEncoder:
    PERIOD, LATENCY = 0.02, 0.02  # s
    NOISE, SCALE_ERROR = 0.02, 0.01  # m/s; a share of the speed

    def __init__(self, random: Generator, frame: str) -> None:
        self._random, self._frame = random, frame
        self._scale = random.normal(1, self.SCALE_ERROR)

    def measure(self, stamp: float, car: CarState) -> WheelSample:
        speed = self._random.normal(car.forward * self._scale, self.NOISE)
        return WheelSample(stamp, self._frame, speed if car.forward else 0.0, speed_variance=self.NOISE**2)


class SteeringEncoder:
    PERIOD, LATENCY = 0.02, 0.02  # s
    NOISE, OFFSET = 0.002, 0.02  # rad at the steering wheel

    def __init__(self, random: Generator, ratio: float) -> None:
        self._random, self._ratio = random, ratio
        self._offset = random.normal(0, self.OFFSET)

    def measure(self, stamp: float, car: CarState) -> SteeringSample:
        angle = self._random.normal(car.steering * self._ratio + self._offset, self.NOISE)
        return SteeringSample(stamp, angle, at_steering_wheel=True)


class GnssReceiver:
    """RTK-like. While `blocked`, it goes on reporting that it has no fix."""

    PERIOD, LATENCY = 0.1, 0.08  # s
    FRAME, MOUNT = "gnss", (0.9, -0.3, 1.5)
    NOISE, WANDER, WANDER_TIME = 0.015, 0.025, 10.0  # m, m, s
    VERTICAL = 2.0  # times the horizontal error

    def __init__(self, random: Generator, plane: MapPlane) -> None:
        self._random, self._plane = random, plane
        self._wander = random.normal(0, self.WANDER, 3)
        self.blocked = False

    def measure(self, stamp: float, car: CarState) -> GnssFix:
        kept = math.exp(-self.PERIOD / self.WANDER_TIME)
        self._wander = kept * self._wander + self._random.normal(0, self.WANDER * math.sqrt(1 - kept**2), 3)
        x, y, z = (self._wander + self._random.normal(0, self.NOISE, 3)).tolist()
        if self.blocked:
            return GnssFix(stamp, self.FRAME, math.nan, math.nan, math.nan, has_fix=False)
        ahead, left, up = self.MOUNT
        antenna = car.pose.compose(Pose(ahead, left))
        latitude, longitude = self._plane.to_geodetic(antenna.x + x, antenna.y + y)
        variance = self.NOISE**2 + self.WANDER**2
        altitude = self._plane.altitude + up + self.VERTICAL * z
        return GnssFix(
            stamp, self.FRAME, latitude, longitude, altitude, (variance, variance, variance * self.VERTICAL**2)
        )


OPERATOR_ERROR = (0.2, 0.2, 0.015)  # m, m, rad


def initial_pose(random: Generator, stamp: float, car: CarState) -> InitialPose:
    """Where an operator would say that the car is."""
    x, y, yaw = (sigma**2 for sigma in OPERATOR_ERROR)
    return InitialPose(stamp, Pose(*random.normal(car.pose, OPERATOR_ERROR).tolist()), (x, y, yaw))
