"""Repairs for sensors that send in the wrong units, with the wrong sign or by the wrong clock.

They apply where messages enter, in the nodes and from bags alike, so every component sees SI units on one clock.
`drive-stack inspect` finds the values. Small errors of scale and delay are a matter of calibration, not of wiring.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from drive_stack.core.declaration import parameter
from drive_stack.core.sensors import GnssFix, ImuSample, Measurement, SteeringSample, WheelSample

NOT_MEASURED = -1.0  # as a variance
UNMEASURED_VARIANCE = 1e3  # and more means the same, whatever the units
SCALES: dict[str, Any] = {"ge": -1e3, "le": 1e3}


def _scaled_variance(variance: float, scale: float) -> float:
    if not scale:
        return NOT_MEASURED
    return variance * scale**2 if 0 < variance < UNMEASURED_VARIANCE else variance


@dataclass(frozen=True)
class SensorWiring:
    used: bool = parameter(True, "False leaves the sensor out")
    clock_offset: float = parameter(0.0, "How far the sensor's clock is ahead; taken off its stamps", "s")

    def repaired(self, sample: Any) -> Any:
        return sample._replace(stamp=sample.stamp - self.clock_offset)


@dataclass(frozen=True)
class ImuWiring(SensorWiring):
    turn_rate_scale: float = parameter(1.0, "Makes rad/s of the gyro's readings; 0 leaves them out", **SCALES)
    acceleration_scale: float = parameter(1.0, "Makes m/s² of the accelerometer's; 0 leaves them out", **SCALES)

    def repaired(self, sample: ImuSample) -> ImuSample:
        gyro, accelerometer = self.turn_rate_scale, self.acceleration_scale
        vectors: Any = (
            [gyro * rate for rate in sample.turn_rate],
            [accelerometer * force for force in sample.acceleration],
            [_scaled_variance(variance, gyro) for variance in sample.turn_rate_variance],
            [_scaled_variance(variance, accelerometer) for variance in sample.acceleration_variance],
        )
        return ImuSample(sample.stamp - self.clock_offset, sample.frame, *map(tuple, vectors))


@dataclass(frozen=True)
class WheelWiring(SensorWiring):
    speed_scale: float = parameter(1.0, "Makes m/s, forward, of the odometry's speed", **SCALES)
    turn_rate_scale: float = parameter(1.0, "Makes rad/s, to the left, of its turn rate; 0 leaves it out", **SCALES)
    in_world_axes: bool = parameter(False, "Its twist is along fixed axes, so the speed is that vector's length")

    def repaired(self, sample: WheelSample) -> WheelSample:
        if self.in_world_axes:
            sample = sample._replace(speed=math.hypot(sample.speed, sample.lateral_speed), lateral_speed=0.0)
        return sample._replace(
            stamp=sample.stamp - self.clock_offset,
            speed=self.speed_scale * sample.speed,
            lateral_speed=self.speed_scale * sample.lateral_speed,
            turn_rate=self.turn_rate_scale * sample.turn_rate,
            speed_variance=_scaled_variance(sample.speed_variance, self.speed_scale),
            turn_rate_variance=_scaled_variance(sample.turn_rate_variance, self.turn_rate_scale),
        )


@dataclass(frozen=True)
class SteeringWiring(SensorWiring):
    angle_scale: float = parameter(1.0, "Makes radians, to the left, of the joint's position", **SCALES)

    def repaired(self, sample: SteeringSample) -> SteeringSample:
        return sample._replace(stamp=sample.stamp - self.clock_offset, angle=self.angle_scale * sample.angle)


@dataclass(frozen=True)
class Wiring:
    imu: ImuWiring = ImuWiring()
    gnss: SensorWiring = SensorWiring()
    wheel: WheelWiring = WheelWiring()
    steering: SteeringWiring = SteeringWiring()

    def repair(self) -> Callable[[Measurement], Measurement | None]:
        """The function that gives a measurement as it should have been sent, or None if its sensor is not used."""
        sensors = {ImuSample: self.imu, GnssFix: self.gnss, WheelSample: self.wheel, SteeringSample: self.steering}
        faulty: dict[type, SensorWiring] = {kind: each for kind, each in sensors.items() if each != type(each)()}

        def repaired(measurement: Measurement) -> Measurement | None:
            if (wiring := faulty.get(type(measurement))) is None:
                return measurement
            return wiring.repaired(measurement) if wiring.used else None

        return repaired
