"""Measurements as packed samples: with their mounts, in the map frame, and with what they leave unstated filled in."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.core.arrays import Array
from drive_stack.core.declaration import is_set
from drive_stack.core.frames import FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.core.vehicle import Vehicle
from drive_stack.estimation.parameters import (
    GnssParameters,
    ImuParameters,
    Mount,
    SteeringParameters,
    TurnedMount,
    WheelParameters,
)
from drive_stack.estimation.records import Outcome, Sensor, pack_mount, pack_reading

NO_MOUNT = pack_mount(0, 0, 0, *np.eye(3).ravel(), 1)
UNUSED = (0.0,) * 3
LARGEST_VARIANCE = 1e6  # m²; a fix that states this much measures nothing
LEAST_VARIANCE = 0.003**2  # m² or rad²
VERTICAL_RATIO = 4.0  # the vertical variance of a fix over the horizontal, where it states none
ALTITUDES = (-1e3, 1e4)  # m
FARTHEST = 1e8  # m from the map's origin
INITIAL_VARIANCE = (0.3**2, 0.3**2, 0.05**2)  # of an initial pose that states none


class Intake:
    """Each method gives the packed sample, or why there is none."""

    def __init__(
        self,
        vehicle: Vehicle,
        imu: ImuParameters,
        gnss: GnssParameters,
        wheel: WheelParameters,
        steering: SteeringParameters,
        frames: FrameTree,
        plane: MapPlane | None,
    ) -> None:
        self.plane = plane
        self.assumed: dict[Sensor, bool] = {}  # whether a sensor's mount is only assumed to be zero
        self._vehicle, self._frames = vehicle, frames
        self._given = {Sensor.IMU: imu.mount, Sensor.GNSS: gnss.mount, Sensor.WHEEL: wheel.mount}
        self._fix_variance, self._wheel_variance = gnss.sigma**2, wheel.sigma**2
        self._gate = -2 * math.log(1 - gnss.gate)  # the quantile of χ² with two degrees of freedom
        self._wheel_scale, self._steering_offset = wheel.scale, steering.offset
        self._mounts: dict[Sensor, tuple[str, int, bytes]] = {}

    def imu(self, sample: ImuSample, time: float) -> bytes | Outcome:
        _, frame, turn_rate, force, turn_variance, force_variance = sample
        reading = pack_reading(Sensor.IMU, time, *turn_rate, *force, *turn_variance, *force_variance)
        return reading + self._mount(Sensor.IMU, frame)

    def wheel(self, sample: WheelSample, time: float) -> bytes | Outcome:
        _, frame, speed, rate, variance, rate_variance, _ = sample
        speed, variance = speed / self._wheel_scale, variance or self._wheel_variance
        reading = pack_reading(Sensor.WHEEL, time, speed, rate, 0, *UNUSED, variance, rate_variance, 0, *UNUSED)
        return reading + self._mount(Sensor.WHEEL, frame)

    def steering(self, sample: SteeringSample, time: float) -> bytes | Outcome:
        vehicle = self._vehicle
        if not is_set(vehicle.wheelbase) or (sample.at_steering_wheel and not is_set(vehicle.steering_ratio)):
            return Outcome.NO_GEOMETRY
        angle = vehicle.road_wheel_angle(sample) - self._steering_offset
        return pack_reading(Sensor.STEERING, time, angle, vehicle.wheelbase, 0, *UNUSED * 3) + NO_MOUNT

    def fix(self, fix: GnssFix, time: float) -> bytes | Outcome:
        if not fix.has_fix or fix.latitude == fix.longitude == 0:
            return Outcome.NO_FIX
        east, north, up = fix.variance
        if not (is_a_place(fix) and east >= 0 and north >= 0):
            return Outcome.INVALID
        if max(east, north) >= LARGEST_VARIANCE:
            return Outcome.NOT_MEASURED
        east, north = (max(stated or self._fix_variance, LEAST_VARIANCE) for stated in (east, north))
        has_height = ALTITUDES[0] < fix.altitude < ALTITUDES[1] and 0 <= up < LARGEST_VARIANCE
        up = max(up, LEAST_VARIANCE) if has_height and up else VERTICAL_RATIO * east
        self.plane = self.plane or MapPlane.about(fix.latitude, fix.longitude, fix.altitude if has_height else 0.0)
        x, y = self.plane.to_map(fix.latitude, fix.longitude)
        if not math.hypot(x, y) < FARTHEST:
            return Outcome.INVALID
        z = fix.altitude - self.plane.altitude if has_height else math.nan
        reading = pack_reading(Sensor.GNSS, time, x, y, z, self._gate, 0, 0, east, north, up, *UNUSED)
        return reading + self._mount(Sensor.GNSS, fix.frame)

    def initial_pose(self, initial: InitialPose, time: float) -> bytes | Outcome:
        if not all(abs(value) < FARTHEST for value in initial.pose):
            return Outcome.INVALID
        if not all(0 <= stated < LARGEST_VARIANCE for stated in initial.variance):
            return Outcome.INVALID
        pairs = zip(initial.variance, INITIAL_VARIANCE, strict=True)
        variance = [max(stated or default, LEAST_VARIANCE) for stated, default in pairs]
        return pack_reading(Sensor.INITIALPOSE, time, *initial.pose, *UNUSED, *variance, *UNUSED) + NO_MOUNT

    def _mount(self, sensor: Sensor, frame: str) -> bytes:
        known = self._mounts.get(sensor)
        if known is None or known[0] != frame or known[1] != self._frames.version:
            place, rotation, assumed = mount_of(self._given[sensor], self._frames, frame)
            self.assumed[sensor] = assumed and not place.any()
            packed = pack_mount(*place, *rotation.T.ravel(), not assumed)
            known = self._mounts[sensor] = frame, self._frames.version, packed
        return known[2]


def is_a_place(fix: GnssFix) -> bool:
    on_earth = abs(fix.latitude) <= 90 and abs(fix.longitude) <= 360
    return fix.has_fix and on_earth and not fix.latitude == fix.longitude == 0


def mount_of(given: Mount, frames: FrameTree, frame: str) -> tuple[Array, Array, bool]:
    """A sensor's place (3,) and rotation (3, 3) in base_link, and whether its x is only assumed to be zero.

    Each number that the parameters give overrides TF's.
    """
    from_tf = frames.base_from(frame or frames.names.base)
    matrix = np.eye(4) if from_tf is None else from_tf
    place, rotation = np.array([given.x, given.y, given.z]), matrix[:3, :3]
    angles = np.array([given.roll, given.pitch, given.yaw] if isinstance(given, TurnedMount) else [math.nan] * 3)
    assumed = from_tf is None and not is_set(given.x)
    if not np.isnan(angles).all():
        of_tf = Rotation.from_matrix(rotation).as_euler("xyz")
        rotation = Rotation.from_euler("xyz", np.where(np.isnan(angles), of_tf, angles)).as_matrix()
    return np.where(np.isnan(place), matrix[:3, 3], place), rotation, assumed
