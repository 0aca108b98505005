"""A drive with known truth and planted sensor errors, for measuring the smoother and the calibration.

It is made in closed form from a speed and a steering angle over time, so hours of it take seconds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from heapq import merge
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from drive_stack.bags.definitions import new
from drive_stack.bags.writer import BagWriter
from drive_stack.core.arrays import Array
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.sensors import GnssFix, ImuSample, Measurement, SteeringSample, WheelSample
from drive_stack.estimation.states import GRAVITY
from drive_stack.messages.sensors import fix_message, imu_message, steering_message, wheel_message

PLANE = MapPlane.about(48.0, 11.0, 500.0)
NOMINAL = {  # the parameters of the default drive's vehicle and map
    **{"vehicle.wheelbase": 2.7, "vehicle.steering_ratio": 15.0},
    **{"map.origin.latitude": 48.0, "map.origin.longitude": 11.0, "map.origin.altitude": PLANE.altitude},
}
STEP, MINUTE = 0.01, 60.0  # s
LEG = 12.0  # s from one speed that the driver aims at to the next
SPEEDS = (0.0, 6.0, 13.0, 18.0, 9.0, 3.0, 0.0, 0.0, 8.0, 16.0, 12.0, 5.0)  # m/s, in a loop
PEDAL = (0.03, 3.0, 0.2)  # m/s² for each m/s, of a change of the pedal; s between changes; s that one takes
SPEED_KEEPING = 4.0  # s in which the driver makes good what a change has done to the speed
BENDS = (1.5, 1.2)  # m/s² of lateral acceleration, and over how many seconds it changes
HILL = (0.03, 400.0)  # rad, and m from crest to crest
WANDER_TIME = 20.0  # s, of half the fixes' variance
Profile = Callable[[Array], Array]


@dataclass(frozen=True)
class ManualDrive:
    """Rates are in Hz, and 0 leaves a sensor out. Noises are standard deviations of one sample."""

    seconds: float = 120.0
    seed: int = 0
    speed: Profile | None = None  # m/s; if not given, a town's stop and go
    road_wheel_angle: Profile | None = None  # rad; if not given, random bends
    heading: float = 0.7
    wheelbase: float = 2.7
    steering_ratio: float = 15.0
    understeer: float = 0.001
    slip: float = 0.004  # rad per m/s², of the rear tyres

    imu_rate: float = 100.0
    gyro_noise: float = 0.002
    force_noise: float = 0.04
    gyro_bias: tuple[float, float, float] = (0.002, -0.001, 0.003)
    force_bias: tuple[float, float, float] = (0.04, -0.03, 0.0)
    imu_angles: tuple[float, float, float] = (0.0, 0.0, 0.0)  # roll, pitch, yaw in base_link
    imu_x: float = 0.0
    imu_delay: float = 0.0

    wheel_rate: float = 50.0
    wheel_noise: float = 0.05
    wheel_scale: float = 1.0
    wheel_delay: float = 0.0

    steering_rate: float = 50.0
    steering_noise: float = 0.002  # rad at the steering wheel
    steering_offset: float = 0.0  # rad at the road wheels
    steering_delay: float = 0.0

    fix_rate: float = 10.0
    fix_sigma: float = 0.03
    antenna: tuple[float, float] = (0.0, 0.0)
    fix_delay: float = 0.0

    @cached_property
    def truth(self) -> pd.DataFrame:
        """With the smoother's names for its columns."""
        time = np.arange(round(self.seconds / STEP) + 1) * STEP
        speed = self.speed(time) if self.speed else self._town_speed(time)
        widened = self.wheelbase * (1.0 + self.understeer * speed**2)
        bends = np.arctan(widened * BENDS[0] * self._bending(len(time)) / (speed**2 + 30.0))
        angle = self.road_wheel_angle(time) if self.road_wheel_angle else bends
        turn, odometry = speed * np.tan(angle) / widened, _integral(speed)
        yaw, slope = self.heading + _integral(turn), HILL[0] * np.sin(2 * np.pi * odometry / HILL[1])
        place = _integral(speed * np.cos(slope) * np.exp(1j * (yaw - self.slip * np.abs(speed) * turn)))
        pose = {"x": place.real, "y": place.imag, "z": _integral(speed * np.sin(slope)), "yaw": yaw, "pitch": -slope}
        motion = {"odometry": odometry, "speed": speed, "acceleration": _rate(speed), "jerk": _rate(_rate(speed))}
        steering = {"steering": angle * self.steering_ratio, "steering_rate": _rate(angle) * self.steering_ratio}
        return pd.DataFrame({"stamp": time, **pose, **motion, **steering, "yaw_rate": turn})

    def calibration(self) -> dict[str, float]:
        """The planted values, by parameter."""
        return {
            "wheel.scale": self.wheel_scale,
            "vehicle.steering_ratio": self.steering_ratio,
            "steering.offset": self.steering_offset,
            "vehicle.understeer": self.understeer,
            **dict(zip(("gnss.mount.x", "gnss.mount.y"), self.antenna, strict=True)),
            "imu.mount.x": self.imu_x,
            **dict(zip(("imu.mount.roll", "imu.mount.pitch", "imu.mount.yaw"), self.imu_angles, strict=True)),
            "gnss.delay": self.fix_delay,
            "imu.delay": self.imu_delay,
            "wheel.delay": self.wheel_delay,
            "steering.delay": self.steering_delay,
        }

    def measurements(self) -> Iterator[Measurement]:
        """In the order of their stamps."""
        streams = [map(make, *(column.data for column in table)) for _, make, _, table in self._streams()]
        return merge(*streams, key=lambda measurement: measurement.stamp)

    def record(self, path: Path) -> None:
        """As a bag, with the sensors on their default topics."""
        streams = self._streams()
        with BagWriter(path) as bag:
            for start in np.arange(0.0, self.seconds, MINUTE):
                for topic, make, message, table in streams:
                    stamps, *columns = table[:, slice(*np.searchsorted(table[0], [start, start + MINUTE]))]
                    bag.write_columns(stamps, {topic: (partial(_message, message, make), columns)})

    def _streams(self) -> list[tuple[str, Callable[..., Measurement], Callable[..., Any], Array]]:
        """For each sensor: its topic, what makes a sample of a row and a message of that, and its columns."""
        variance = (self.fix_sigma**2,) * 3
        sensors: dict[str, tuple[float, Any, Any, Any]] = {
            "imu/data": (self.imu_rate, self._imu, lambda t, *n: ImuSample(t, "imu", n[:3], n[3:]), imu_message),
            "wheel/odometry": (
                self.wheel_rate,
                self._wheel,
                lambda t, v: WheelSample(t, "base_link", v),
                wheel_message,
            ),
            "joint_states": (
                self.steering_rate,
                self._steering,
                lambda t, a: SteeringSample(t, a, True),
                steering_message,
            ),
            "gnss/fix": (
                self.fix_rate,
                self._fixes,
                lambda t, n, e, u: GnssFix(t, "gnss", n, e, u, variance),
                fix_message,
            ),
        }
        streams = []
        for index, (topic, (rate, read, make, message)) in enumerate(sensors.items()):
            if rate:
                stamps, random = np.arange(0.0, self.seconds, 1 / rate), np.random.default_rng([self.seed, 2, index])
                streams.append((topic, make, message, np.vstack([stamps, read(stamps, random)])))
        return streams

    def _town_speed(self, time: Array) -> Array:
        leg, share = (time // LEG).astype(int), (time % LEG / (0.8 * LEG)).clip(max=1.0)
        before, after = np.take(SPEEDS, [leg, leg + 1], mode="wrap")
        eased = share**3 * (10 - 15 * share + 6 * share**2)
        random = np.random.default_rng([self.seed, 0])
        pedal = random.normal(0, PEDAL[0], len(time))[np.cumsum(random.random(len(time)) < STEP / PEDAL[1])]
        wavering = lfilter([STEP], [1, STEP / SPEED_KEEPING - 1], gaussian_filter1d(pedal, PEDAL[2] / STEP, truncate=6))
        return (before + (after - before) * eased) * (1.0 + wavering)

    def _bending(self, count: int) -> Array:
        """Smooth, with a standard deviation of one."""
        coarse = np.random.default_rng([self.seed, 1]).normal(size=count // 10 + 2)
        smooth = np.repeat(gaussian_filter1d(coarse, BENDS[1] / STEP / 10, truncate=6), 10)[:count]
        smooth = gaussian_filter1d(smooth, 15, truncate=6)
        return smooth / smooth.std()

    def _at(self, time: Array, values: Array) -> Array:
        return np.interp(time, self.truth.stamp, values)

    def _imu(self, stamps: Array, random: np.random.Generator) -> Array:
        truth = self.truth
        attitude = Rotation.from_euler("ZY", truth[["yaw", "pitch"]].to_numpy(copy=True))
        place = truth[["x", "y", "z"]].to_numpy() + attitude.apply([self.imu_x, 0.0, 0.0])
        force = attitude.inv().apply(_rate(_rate(place)) + np.array([0.0, 0.0, GRAVITY]))
        turn = np.c_[-truth.yaw_rate * np.sin(truth.pitch), _rate(truth.pitch), truth.yaw_rate * np.cos(truth.pitch)]
        base_from_imu = Rotation.from_euler("xyz", self.imu_angles).as_matrix()
        columns = np.c_[turn @ base_from_imu + self.gyro_bias, force @ base_from_imu + self.force_bias].T
        readings = np.column_stack([self._at(stamps - self.imu_delay, column) for column in columns])
        return (readings + random.normal(0, [self.gyro_noise] * 3 + [self.force_noise] * 3, readings.shape)).T

    def _wheel(self, stamps: Array, random: np.random.Generator) -> Array:
        speed = self._at(stamps - self.wheel_delay, self.truth.speed) * self.wheel_scale
        return speed + random.normal(0, self.wheel_noise, len(speed)) * (speed != 0)

    def _steering(self, stamps: Array, random: np.random.Generator) -> Array:
        angle = self._at(stamps - self.steering_delay, self.truth.steering) + self.steering_offset * self.steering_ratio
        return angle + random.normal(0, self.steering_noise, len(angle))

    def _fixes(self, stamps: Array, random: np.random.Generator) -> Array:
        truth, kept = self.truth, np.exp(-1 / self.fix_rate / WANDER_TIME)
        antenna = truth.x + 1j * truth.y + complex(*self.antenna) * np.exp(1j * truth.yaw)
        true = np.real(antenna), np.imag(antenna), truth.z - self.antenna[0] * truth.pitch
        white, fresh = random.normal(0, self.fix_sigma / np.sqrt(2), (2, 3, len(stamps)))
        fresh[:, 1:] *= np.sqrt(1 - kept**2)
        x, y, z = [self._at(stamps - self.fix_delay, each) for each in true] + white + lfilter([1], [1, -kept], fresh)
        return np.array([*PLANE.to_geodetic(x, y), z + PLANE.altitude])


MISCALIBRATED = ManualDrive(
    seconds=150.0,
    steering_ratio=13.5,
    understeer=0.002,
    imu_angles=(0.03, -0.05, 0.04),
    imu_x=0.8,
    wheel_scale=1.03,
    wheel_delay=0.06,
    steering_offset=0.004,
    steering_delay=0.04,
    antenna=(1.3, -0.3),
    fix_delay=0.12,
)


def _message(message: Callable[..., Any], make: Callable[..., Measurement], *numbers: float) -> Any:
    return message(new, make(*numbers))


def _integral(rate: Array) -> Array:
    return cumulative_trapezoid(rate, dx=STEP, initial=0)


def _rate(values: Array) -> Array:
    return np.gradient(values, STEP, axis=0, edge_order=2)
