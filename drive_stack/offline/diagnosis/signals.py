"""A drive's sensors as series, with all that the parameters say of them taken into account.

A check that finds a fault repairs the series, or empties it, so that one fault is not blamed on other sensors too.
"""

from copy import copy

import numpy as np

from drive_stack.configuration import Parameters
from drive_stack.core.arrays import Array
from drive_stack.core.declaration import is_set
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import GnssColumns, SensorLog
from drive_stack.core.wiring import UNMEASURED_VARIANCE
from drive_stack.estimation.intake import LARGEST_VARIANCE, mount_of
from drive_stack.offline.diagnosis.series import CELL, Series
from drive_stack.smoothing.holds import at_own_rate

SERIES = {  # of each sensor
    "wheel": ("speed", "lateral_speed", "wheel_turn"),
    "imu": ("gyro", "force"),
    "gnss": ("place",),
    "steering": ("steering",),
}
LARGEST_READING = 1e5  # in any units that a driver might use
METRES_PER_DEGREE = 111_200.0  # near enough for errors of wiring
SPANS = (2.0, 8.0)  # s over which motion is compared, with the best and the worst fixes
MULTIPATH_SPAN = 20.0  # s
CLEAR_WAY, CLEAREST_WAY = 5.0, 25.0  # times the fixes' noise: the way in a span that counts, and that is aimed at
LEAST_SPEED = 0.5  # m/s at which fixes show a course
LARGEST_BEND = 1.2  # rad in a span, beyond which its chord is no measure of the way
LONGEST_ARM = 2.5  # m
MEASURED_SHARE = 0.9  # of a vehicle axis, squared, that the IMU's measured axes must span
REVERSE = (500.0, 11.0)  # m and m/s
TYPICAL_WHEELBASE, TYPICAL_RATIO, TYPICAL_UNDERSTEER = 2.7, 15.0, 0.001  # m, 1, s²/m²
X, Y, Z = range(3)


class Signals:
    def __init__(self, log: SensorLog, frames: FrameTree, parameters: Parameters) -> None:
        imu, wheel, steering = log.imu, log.wheel, log.steering
        self.mount = mount_of(parameters.imu.mount, frames, imu.frame)[1]  # base_from_imu
        self.gyro, self._gyro_axes = _vectors(imu.stamp, imu.turn_rate, imu.turn_rate_variance)  # in the IMU's axes
        self.force, self._force_axes = _vectors(imu.stamp, imu.acceleration, imu.acceleration_variance)
        has_speed = measured(wheel.speed, wheel.speed_variance)
        self.speed = Series.of(wheel.stamp, wheel.speed, has_speed).scaled(1 / parameters.wheel.scale)
        self.lateral_speed = Series.of(wheel.stamp, wheel.lateral_speed, measured(wheel.lateral_speed, 0.0))
        has_turn = measured(wheel.turn_rate, wheel.turn_rate_variance) & wheel.turn_rate.any()
        self.wheel_turn = Series.of(wheel.stamp, wheel.turn_rate, has_turn)
        self.steering = Series.of(steering.stamp, steering.angle, measured(steering.angle, 0.0))  # as sent
        self.place = _places(log.gnss)  # east + i north
        self._fix_span, self._fix_noise = _span(self.place)
        self.span = SPANS[0] if len(self.speed) and (len(self.gyro) or len(self.wheel_turn)) else self._fix_span
        self.at_steering_wheel = bool(steering.at_steering_wheel.any())
        self.near_null_island = bool((np.abs(log.gnss.latitude[usable_fixes(log.gnss)]) <= np.pi / 2).all())
        self.gyro_factor = self.force_factor = self.speed_factor = 1.0  # by which checks have scaled those series
        self.shifts = dict.fromkeys(SERIES, 0.0)  # s that have been taken off each sensor's stamps
        for sensor in SERIES:
            self.shift(sensor, getattr(parameters, sensor).delay)

    def shift(self, sensor: str, seconds: float) -> None:
        self.shifts[sensor] += seconds
        for name in SERIES[sensor]:
            setattr(self, name, getattr(self, name).earlier(seconds))

    def drop(self, sensor: str) -> None:
        for name in SERIES[sensor]:
            setattr(self, name, Series())

    def for_fixes(self) -> list["Signals"]:
        """Copies whose span suits the fixes' noise, and then a longer one that multipath does not blur."""
        views = copy(self), copy(self)
        views[0].span, views[1].span = self._fix_span, MULTIPATH_SPAN
        return list(views[: 1 + (self._fix_span > SPANS[0])])

    @property
    def has_gravity(self) -> bool:
        """Whether the accelerometer has all three axes."""
        return bool(len(self.force) and self._force_axes.all())

    def yaw_rate(self) -> Series:
        """By the gyro."""
        if not len(self.gyro) or self.mount[Z] ** 2 @ self._gyro_axes < MEASURED_SHARE:
            return Series()
        return self.gyro.holding(self.gyro.values @ self.mount[Z])

    def level_force(self) -> Series:
        """Forward + i left."""
        if not len(self.force) or (self.mount[:Z] ** 2 @ self._force_axes < MEASURED_SHARE).any():
            return Series()
        return self.force.holding(self.force.values @ (self.mount[X] + 1j * self.mount[Y]))

    def ground_speed(self) -> Series:
        """By the fixes, and so without a sign. Like the speed `smoothed(span)`."""
        speed = self.place.holding(np.abs(self.place.rate(self.span).values))
        return speed.where(~(np.abs(self.course_rate().values) * self.span > LARGEST_BEND))

    def is_clear(self, speed: Array) -> Array:
        """Whether the fixes' noise is small beside a ground speed."""
        return speed > max(CLEAR_WAY * self._fix_noise / self.span, LEAST_SPEED)

    def course_rate(self) -> Series:
        """The yaw rate by the fixes, forwards and in reverse. Like a turn rate that is `blurred`."""
        velocity = self.place.rate(self.span)
        course = velocity.where(self.is_clear(np.abs(velocity.values)))
        step = course.holding(np.angle(course.values * np.conj(course.earlier(-CELL).on(course))) / CELL)
        return step.smoothed(self.span)

    def course_slack(self) -> float:
        """By how many seconds the course may lead or lag the heading, since the antenna is not over the rear axle."""
        speeds = self.ground_speed().known
        return LONGEST_ARM / float(np.median(speeds[clear])) if (clear := self.is_clear(speeds)).any() else 0.0

    def blurred(self, series: Series) -> Series:
        return series.smoothed(self.span).smoothed(self.span)

    def best_turn(self) -> Series:
        """The yaw rate by the first sensor that has one, `blurred`."""
        for turn in (self.yaw_rate(), self.wheel_turn):
            if len(turn):
                return self.blurred(turn)
        return self.course_rate()

    def best_speed(self) -> Series:
        """Signed, and `smoothed(span)`. The fixes serve only on a drive that cannot have been in reverse."""
        if len(self.speed):
            return self.speed.smoothed(self.span)
        speed = self.ground_speed()
        return speed.where(self.is_clear(speed.values) & self.is_far_or_fast(speed.where(self.is_clear(speed.values))))

    @staticmethod
    def is_far_or_fast(speed: Series) -> bool:
        """Beyond what anyone drives in reverse."""
        speeds = speed.known
        return bool(len(speeds)) and bool(speeds.sum() * CELL > REVERSE[0] or np.quantile(speeds, 0.9) > REVERSE[1])

    def steered_turn(self, parameters: Parameters) -> Series:
        """The yaw rate that the steering implies, `blurred`, with a typical car's figures for those not given."""
        vehicle, speed = parameters.vehicle, self.best_speed()
        wheelbase = vehicle.wheelbase if is_set(vehicle.wheelbase) else TYPICAL_WHEELBASE
        ratio = vehicle.steering_ratio if is_set(vehicle.steering_ratio) else TYPICAL_RATIO
        angle = self.steering.smoothed(self.span).on(speed) / (ratio if self.at_steering_wheel else 1.0)
        turn = speed.values * angle / (wheelbase * (1 + TYPICAL_UNDERSTEER * speed.values**2))
        return speed.holding(turn).smoothed(self.span)

    def wheel_turns(self, parameters: Parameters) -> tuple[Series, Series]:
        return self.blurred(self.wheel_turn), self.steered_turn(parameters)


def measured(values: Array, variances: Array | float) -> Array:
    return (np.abs(values) < LARGEST_READING) & (variances >= 0) & (variances < UNMEASURED_VARIANCE)


def usable_fixes(gnss: GnssColumns) -> Array:
    on_earth = (np.abs(gnss.latitude) <= 90) & (np.abs(gnss.longitude) <= 360)
    stated = (gnss.variance[:, :Z] >= 0) & (gnss.variance[:, :Z] < LARGEST_VARIANCE)
    return gnss.has_fix & on_earth & ((gnss.latitude != 0) | (gnss.longitude != 0)) & stated.all(axis=1)


def _vectors(stamps: Array, values: Array, variances: Array) -> tuple[Series, Array]:
    """With zeros along the axes that are not measured, and which axes are."""
    good = measured(values, variances)
    axes = 2 * good.sum(axis=0) > len(good)
    if not axes.any():
        return Series(), axes
    series = Series.of(stamps, values, good[:, axes].all(axis=1))
    return series.holding(np.where(axes, series.values, 0.0)) if len(series) else series, axes


def _places(gnss: GnssColumns) -> Series:
    usable = usable_fixes(gnss)
    if not usable.any():
        return Series()
    degrees = np.column_stack([gnss.longitude, gnss.latitude])[usable]
    east, north = ((degrees - degrees[len(degrees) // 2] + 180) % 360 - 180).T * METRES_PER_DEGREE
    east *= np.cos(np.radians(np.median(degrees[:, 1])))
    stamps = gnss.stamp[usable]
    series = Series.of(stamps, np.column_stack([east, north]), at_own_rate(stamps, east + 1j * north))
    return series.holding(series.values @ np.array([1, 1j])) if len(series) else series


def _span(place: Series) -> tuple[float, float]:
    """The span over which the fixes show the motion clearly, and their noise in metres."""
    jerk, speed = np.abs(place.rate(1.0).rate(1.0).rate(1.0).known), np.abs(place.rate(SPANS[1]).known)
    if not (len(jerk) and len(speed)):
        return SPANS[0], np.inf
    noise = float(np.median(jerk)) / 3.7  # m: third differences of white noise have this median size
    span = float(np.clip(CLEAREST_WAY * noise / max(np.quantile(speed, 0.75), LEAST_SPEED), *SPANS))
    return round(span), noise
