"""The estimator's parameters: a section for each sensor, and one for the filter."""

from dataclasses import dataclass
from typing import Literal

from drive_stack.core.declaration import UNSET, parameter


@dataclass(frozen=True)
class Mount:
    """A sensor's pose in base_link. What is not set comes from TF, else it is taken as zero."""

    x: float = parameter(UNSET, "Forward of the rear axle; from TF if not set", "m", ge=-30, le=30)
    y: float = parameter(UNSET, "Left of the centre line; from TF if not set", "m", ge=-30, le=30)
    z: float = parameter(UNSET, "Above base_link; from TF if not set", "m", ge=-30, le=30)


@dataclass(frozen=True)
class TurnedMount(Mount):
    roll: float = parameter(UNSET, "About base_link's x axis, first; from TF if not set", "rad", ge=-6.3, le=6.3)
    pitch: float = parameter(UNSET, "About its y axis, second; from TF if not set", "rad", ge=-6.3, le=6.3)
    yaw: float = parameter(UNSET, "About its z axis, last; from TF if not set", "rad", ge=-6.3, le=6.3)


@dataclass(frozen=True)
class SensorParameters:
    topic: str = parameter("", "The topic to read from a bag; empty means the default, else the only one of its type")
    delay: float = parameter(0.0, "How long after the instant of measuring a message is stamped", "s", ge=-1, le=1)


@dataclass(frozen=True)
class ImuParameters(SensorParameters):
    mount: TurnedMount = TurnedMount()


@dataclass(frozen=True)
class GnssParameters(SensorParameters):
    sigma: float = parameter(2.5, "Error along east or north of a fix that states no covariance", "m", gt=0, le=500)
    gate: float = parameter(0.9997, "Probability that a sound fix is not refused as an outlier", ge=0.9, lt=1)
    mount: Mount = Mount()


@dataclass(frozen=True)
class WheelParameters(SensorParameters):
    sigma: float = parameter(0.05, "Noise of a speed that states no covariance", "m/s", gt=0, le=10)
    scale: float = parameter(1.0, "The wheel speed over the true speed; what is left is learnt", ge=0.5, le=2)
    mount: Mount = Mount()


@dataclass(frozen=True)
class SteeringParameters(SensorParameters):
    """Its geometry is the vehicle's."""

    offset: float = parameter(0.0, "The road wheel angle that is read when driving straight", "rad", ge=-0.3, le=0.3)


@dataclass(frozen=True)
class EstimatorParameters:
    filter: Literal["ekf", "ukf"] = parameter("ekf", "The kind of Kalman filter: extended or unscented")
    history: float = parameter(1.0, "How late a measurement may arrive and still be fused", "s", ge=0.1, le=10)
    max_position_sigma: float = parameter(
        0.5, "Largest standard deviation of the position with which the pose is fit to drive on", "m", gt=0
    )
