"""The vehicle's geometry, limits and actuators. base_link is the centre of the rear axle."""

from dataclasses import dataclass

from drive_stack.core.declaration import UNSET, parameter, require
from drive_stack.core.errors import InputError
from drive_stack.core.sensors import SteeringSample


@dataclass(frozen=True)
class Vehicle:
    wheelbase: float = parameter(UNSET, "From the rear axle to the front axle", "m", gt=0.1, le=15)
    length: float = parameter(UNSET, "From bumper to bumper", "m", gt=0.1, le=25)
    width: float = parameter(UNSET, "Across the body", "m", gt=0.1, le=4)
    rear_overhang: float = parameter(UNSET, "From the rear bumper to the rear axle", "m", ge=0, le=8)
    steering_ratio: float = parameter(UNSET, "Steering wheel angle over road wheel angle", gt=0, le=100)
    understeer: float = parameter(
        0.001, "K in: yaw rate = speed tan(road wheel angle) / (wheelbase (1 + K speed²))", "s²/m²", ge=0, le=0.05
    )
    max_steering_angle: float = parameter(0.6, "Largest road wheel angle", "rad", gt=0, le=1.2)
    max_steering_rate: float = parameter(0.4, "Fastest change of the road wheel angle", "rad/s", gt=0, le=10)
    max_speed: float = parameter(14.0, "Highest speed that is ever commanded", "m/s", gt=0, le=70)
    max_acceleration: float = parameter(2.3, "Strongest acceleration that is ever commanded", "m/s²", gt=0, le=10)
    max_braking: float = parameter(7.0, "Strongest braking that is ever commanded", "m/s²", gt=0, le=12)
    max_jerk: float = parameter(25.0, "Fastest change of the acceleration", "m/s³", gt=0, le=200)
    actuator_delay: float = parameter(
        0.08, "Dead time from a command to the actuators' first response", "s", ge=0, le=1
    )
    steering_lag: float = parameter(0.1, "Time constant of the steering", "s", ge=0, le=1)
    drive_lag: float = parameter(0.15, "Time constant from asked to delivered acceleration", "s", ge=0, le=2)
    speed_response: float = parameter(0.4, "Time constant of the vehicle's own speed controller", "s", gt=0, le=3)
    example: bool = parameter(False, "These figures describe no real vehicle, so the gate engages only in simulation")

    def require_body(self) -> None:
        """Stop unless the whole footprint is known."""
        require(self, "vehicle", "wheelbase", "length", "width", "rear_overhang")
        if self.rear_overhang + self.wheelbase > self.length:
            raise InputError("vehicle.length is less than vehicle.rear_overhang plus vehicle.wheelbase")

    @property
    def centre_offset(self) -> float:
        """From base_link forward to the centre of the body, in metres."""
        return self.length / 2 - self.rear_overhang

    def road_wheel_angle(self, sample: SteeringSample) -> float:
        """NaN for a steering wheel angle while `steering_ratio` is not set."""
        return sample.angle / self.steering_ratio if sample.at_steering_wheel else sample.angle
