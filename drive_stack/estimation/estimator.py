"""The estimator: stamped measurements in; the motion in the odom and map frames, and its health, out."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from drive_stack.core.frames import FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, Measurement, SteeringSample, WheelSample
from drive_stack.core.state import Estimate, Health
from drive_stack.core.vehicle import Vehicle
from drive_stack.estimation.clock import Clock
from drive_stack.estimation.health import sensor_details, why_unfit
from drive_stack.estimation.intake import Intake
from drive_stack.estimation.internals import calibration, internals
from drive_stack.estimation.output import estimate_of
from drive_stack.estimation.parameters import (
    EstimatorParameters,
    GnssParameters,
    ImuParameters,
    SteeringParameters,
    WheelParameters,
)
from drive_stack.estimation.records import Outcome, Sensor, first_belief
from drive_stack.estimation.timeline import Timeline


class Estimator:
    """Fuses whichever sensors it is given, in any order. To reset it, make a new one."""

    def __init__(
        self,
        vehicle: Vehicle,
        estimator: EstimatorParameters,
        imu: ImuParameters,
        gnss: GnssParameters,
        wheel: WheelParameters,
        steering: SteeringParameters,
        frames: FrameTree,
        plane: MapPlane | None,
    ) -> None:
        self._parameters = estimator
        self._given = {"wheel_scale": wheel.scale, "steering_offset": steering.offset}
        belief = first_belief(estimator.filter == "ukf", vehicle.understeer)
        self._clock, self._timeline = Clock(estimator.history), Timeline(estimator.history, belief)
        self._intake = intake = Intake(vehicle, imu, gnss, wheel, steering, frames, plane)
        self._routes: dict[type, tuple[Sensor, float, Callable[[Any, float], bytes | Outcome]]] = {
            ImuSample: (Sensor.IMU, imu.delay, intake.imu),
            WheelSample: (Sensor.WHEEL, wheel.delay, intake.wheel),
            SteeringSample: (Sensor.STEERING, steering.delay, intake.steering),
            GnssFix: (Sensor.GNSS, gnss.delay, intake.fix),
        }
        self._turned_away: dict[Sensor, Counter[Outcome]] = defaultdict(Counter)
        self._initial_pose: InitialPose | None = None  # waiting for the sensors to tell the time
        self._estimate: Estimate | None = None

    @property
    def plane(self) -> MapPlane | None:
        """The map frame's place on the Earth. If none was given, it is about the first good fix."""
        return self._intake.plane

    def add(self, measurement: Measurement) -> None:
        """Take a measurement. One that cannot be used is counted, never raised: see `health`."""
        if isinstance(measurement, InitialPose):
            self._initial_pose = measurement
        else:
            sensor, delay, pack = self._routes[type(measurement)]
            time, before = measurement.stamp - delay, self._clock.time
            outcome = self._clock.admit(sensor, time)
            if self._clock.time < before:
                self._timeline.restart_at(time)
            self._insert(sensor, time, pack(measurement, time) if outcome is Outcome.FUSED else outcome)
        if self._initial_pose and self._clock.started:
            initial, self._initial_pose, now = self._initial_pose, None, self._clock.time
            # An operator's tool may leave the stamp at zero, or use another clock: that means now.
            time = initial.stamp if now - self._parameters.history <= initial.stamp <= now else now
            self._insert(Sensor.INITIALPOSE, time, self._intake.initial_pose(initial, time))

    def estimate(self) -> Estimate | None:
        """The motion at the time of the newest sample. None until two samples have agreed on the time."""
        if self._estimate is None and self._clock.started:
            estimate = estimate_of(self._timeline.newest())
            self._estimate = None if math.isnan(estimate.local.stamp) else estimate
        return self._estimate

    def health(self, now: float) -> Health:
        estimate, belief = self.estimate(), self._timeline.newest()
        silence = now - estimate.local.stamp if estimate else 0.0
        details = sensor_details(belief, silence, self._turned_away, self._clock.offsets, self._intake.assumed)
        if estimate is None:
            return Health(now, False, "waiting for the sensors", details)
        reason = why_unfit(belief, estimate, silence, self._parameters.max_position_sigma)
        return Health(now, not reason, reason, details | calibration(belief, **self._given))

    def internals(self) -> dict[str, float]:
        """The latest innovations and the learnt errors of the sensors, each with its standard deviation."""
        return internals(self._timeline.newest(), **self._given)

    def _insert(self, sensor: Sensor, time: float, packed: bytes | Outcome) -> None:
        if isinstance(packed, bytes) and self._timeline.insert(time, sensor, packed):
            self._estimate = None
        else:
            self._turned_away[sensor][Outcome.REPEATED if isinstance(packed, bytes) else packed] += 1


def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache, so that the first real sample does not wait."""
    sensors = ImuParameters(), GnssParameters(), WheelParameters(), SteeringParameters()
    estimator = Estimator(Vehicle(), EstimatorParameters(), *sensors, FrameTree(), None)
    for stamp in (0.0, 0.1):
        estimator.add(WheelSample(stamp, "", 0.0))
    estimator.estimate()
