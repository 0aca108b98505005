"""A drive's usable samples: in order of time, in base_link's axes, and with the given calibration taken off.

What is usable is as for the estimator.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.declaration import is_set, require
from drive_stack.core.frames import FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.sensor_log import GnssColumns, ImuColumns, SensorLog, SteeringColumns, WheelColumns
from drive_stack.core.vehicle import Vehicle
from drive_stack.estimation import intake
from drive_stack.estimation.clock import LAST_TIME
from drive_stack.estimation.fusion import imu, wheels
from drive_stack.estimation.fusion.readings import UNMEASURED_VARIANCE
from drive_stack.estimation.parameters import GnssParameters, ImuParameters, SteeringParameters, WheelParameters
from drive_stack.smoothing.holds import at_own_rate

FIX, ALTITUDE, WHEEL, WHEEL_TURN, STEERING = "fix", "altitude", "wheel", "wheel_turn", "steering"
GYRO_X, GYRO_Y, GYRO_Z = GYRO = "gyro_x", "gyro_y", "gyro_z"
FORCE_X, FORCE_Y, FORCE_Z = FORCE = "force_x", "force_y", "force_z"
USUAL_RATIO = 15.0  # to start from, where a steering wheel is measured and its ratio not given
# Drivers often state a made-up variance. The noise is learnt, so a wheel's only starts there, and a rate's is not used.
WHEEL_VARIANCE = 0.1**2  # (m/s)², the most that is believed
MEASURED_SHARE = 0.95  # of a vehicle axis, squared, that the IMU's measured axes must span


class Sensors(NamedTuple):
    """The sections of the parameters that describe the vehicle."""

    vehicle: Vehicle
    imu: ImuParameters
    gnss: GnssParameters
    wheel: WheelParameters
    steering: SteeringParameters


class Signal(NamedTuple):
    time: Array  # s, rising
    value: Array  # a fix is x + i y in the map frame
    variance: Array  # 0 if unstated; of a fix, east + i north

    def at(self, rows: Array | slice) -> "Signal":
        return Signal(self.time[rows], self.value[rows], self.variance[rows])


class Geometry(NamedTuple):
    vehicle: Vehicle
    antenna: Array  # (3,) m, in base_link
    imu: Array
    wheel: Array
    imu_axes: Array  # (3, 3), base_from_imu as given
    imu_turn: Array = np.eye(3)  # by which its readings have been turned since


class Readings(NamedTuple):
    signals: dict[str, Signal]  # only those that there are
    geometry: Geometry
    plane: MapPlane | None


def read_log(log: SensorLog, frames: FrameTree, sensors: Sensors, plane: MapPlane | None) -> Readings:
    require(sensors.vehicle, "vehicle", "wheelbase")
    if log.steering.at_steering_wheel.any() and not is_set(sensors.vehicle.steering_ratio):
        sensors = sensors._replace(vehicle=replace(sensors.vehicle, steering_ratio=USUAL_RATIO))
    antenna = intake.mount_of(sensors.gnss.mount, frames, log.gnss.frame)[0]
    imu_place, imu_axes, _ = intake.mount_of(sensors.imu.mount, frames, log.imu.frame)
    wheel_place = intake.mount_of(sensors.wheel.mount, frames, log.wheel.frame)[0]
    fixes, plane = _fixes(log.gnss, sensors.gnss, plane)
    signals = fixes | _imu(log.imu, sensors.imu, imu_axes) | _wheels(log.wheel, sensors.wheel)
    signals |= _steering(log.steering, sensors)
    geometry = Geometry(sensors.vehicle, antenna, imu_place, wheel_place, imu_axes)
    return Readings({name: signal for name, signal in signals.items() if len(signal.time) > 1}, geometry, plane)


def _in_order(stamp: Array, usable: Array) -> Array:
    """The usable rows by time, and of those that share a stamp the first."""
    rows = np.flatnonzero(usable & (np.abs(stamp) < LAST_TIME))
    return rows if (np.diff(stamp[rows]) > 0).all() else rows[np.unique(stamp[rows], return_index=True)[1]]


def _measured(value: Array, variance: Array, largest: float) -> Array:
    return (np.abs(value) <= largest) & (variance >= 0) & (variance < UNMEASURED_VARIANCE)


def _fixes(
    gnss: GnssColumns, given: GnssParameters, plane: MapPlane | None
) -> tuple[dict[str, Signal], MapPlane | None]:
    horizontal = gnss.variance[:, :2]
    usable = gnss.has_fix & ((gnss.latitude != 0) | (gnss.longitude != 0))
    usable &= (np.abs(gnss.latitude) <= 90) & (np.abs(gnss.longitude) <= 360)
    usable &= ((horizontal >= 0) & (horizontal < intake.LARGEST_VARIANCE)).all(axis=1)
    rows = _in_order(gnss.stamp, usable)
    if not len(rows):
        return {}, plane
    rows = rows[at_own_rate(gnss.stamp[rows], gnss.latitude[rows] + 1j * gnss.longitude[rows])]
    latitude, longitude, altitude = gnss.latitude[rows], gnss.longitude[rows], gnss.altitude[rows]
    stated, up = horizontal[rows].astype(float), gnss.variance[rows, 2].astype(float)
    east, north = np.maximum(np.where(stated > 0, stated, given.sigma**2), intake.LEAST_VARIANCE).T
    has_height = (intake.ALTITUDES[0] < altitude) & (altitude < intake.ALTITUDES[1])
    has_height &= (up >= 0) & (up < intake.LARGEST_VARIANCE)
    up = np.where(up > 0, np.maximum(up, intake.LEAST_VARIANCE), intake.VERTICAL_RATIO * east)
    plane = plane or MapPlane.about(latitude[0], longitude[0], altitude[0] if has_height[0] else 0.0)
    x, y = plane.to_map(latitude, longitude)
    near, time = np.hypot(x, y) < intake.FARTHEST, gnss.stamp[rows] - given.delay
    fixes = Signal(time[near], x[near] + 1j * y[near], (east + 1j * north)[near])
    return {FIX: fixes, ALTITUDE: Signal(time, altitude - plane.altitude, up).at(near & has_height)}, plane


def _imu(columns: ImuColumns, given: ImuParameters, axes: Array) -> dict[str, Signal]:
    signals = {}
    parts = (columns.turn_rate, columns.turn_rate_variance), (columns.acceleration, columns.acceleration_variance)
    for names, (value, variance), largest, step in zip(
        (GYRO, FORCE), parts, imu.LARGEST, imu.LARGEST_STEP, strict=True
    ):
        good = _measured(value, variance, largest)
        present = (2 * good.sum(axis=0) > len(good)) & value.any(axis=0)  # an axis of zeros is not filled in
        rows = _in_order(columns.stamp, good[:, present].all(axis=1))
        if not present.any() or len(rows) < 2:
            continue
        rows = rows[~_glitches(value[rows][:, present], step)]
        time, usable = columns.stamp[rows] - given.delay, value[rows][:, present]
        unstated = np.broadcast_to(0.0, len(rows))
        for name, axis in zip(names, axes[:, present], strict=True):
            if axis @ axis > MEASURED_SHARE:
                signals[name] = Signal(time, usable @ (axis / (axis @ axis)).astype(np.float32), unstated)
    return signals


def _glitches(values: Array, largest_step: float) -> Array:
    """Rows that leap from both their neighbours."""
    leaps = np.r_[False, (np.abs(np.diff(values, axis=0)) > largest_step).any(axis=1), False]
    return leaps[:-1] & leaps[1:]


def _wheels(wheel: WheelColumns, given: WheelParameters) -> dict[str, Signal]:
    time, stated = wheel.stamp - given.delay, wheel.speed_variance
    speeds = Signal(
        time, wheel.speed / given.scale, np.where(stated > 0, np.minimum(stated, WHEEL_VARIANCE), given.sigma**2)
    )
    turns = Signal(time, wheel.turn_rate, wheel.turn_rate_variance)
    turns = turns.at(_in_order(time, _measured(turns.value, turns.variance, wheels.LARGEST_TURN_RATE)))
    signals = {WHEEL: speeds.at(_in_order(time, _measured(wheel.speed, stated, wheels.LARGEST_SPEED)))}
    return signals | ({WHEEL_TURN: turns} if turns.value.any() else {})


def _steering(steering: SteeringColumns, sensors: Sensors) -> dict[str, Signal]:
    """At the road wheels."""
    ratio = np.where(steering.at_steering_wheel, sensors.vehicle.steering_ratio, 1.0)
    angle = steering.angle / ratio - sensors.steering.offset
    signal = Signal(steering.stamp - sensors.steering.delay, angle, np.zeros(len(angle)))
    return {STEERING: signal.at(_in_order(signal.time, np.abs(angle) <= wheels.LARGEST_ANGLE))}
