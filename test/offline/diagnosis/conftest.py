"""Ordinary drives of many kinds, and the faults that can be wired into any drive."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from drive_stack.bags.definitions import new
from drive_stack.bags.writer import BagWriter
from drive_stack.configuration import load_parameters
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.sensors import GnssFix, ImuSample, SteeringSample, WheelSample
from drive_stack.messages import sensors

STEP, EPOCH, WHEELBASE, RATIO = 0.05, 1.7e9, 2.7, 15.0
PLANE = MapPlane.about(48.0, 11.0)


@dataclass
class Drive:
    """Random smooth driving: `speed` and `bend` are each a mean and a standard deviation."""

    seconds: float = 90.0
    speed: tuple = (9.0, 5.0)  # m/s; it stops where it would change its sign
    bend: tuple = (0.0, 0.025)  # 1/m, less as the speed rises
    sensors: str = "imu wheel steering gnss"
    tilt: tuple = (0.0, 0.0, 0.0)  # degrees, of an IMU whose mount is not given
    slope: float = 0.02  # rad, as a standard deviation
    shaking: float = 1.0  # times a good IMU's noise and bias
    fix_period: float = 0.2
    fix_noise: float = 0.3  # m
    multipath: float = 0.0  # m, of errors that wander and jump
    false_fixes: float = 0.0  # m by which 24 s of every minute are off
    outages: bool = False  # for 20 s of every minute
    wheel_period: float = STEP
    wheel_lag: float = 0.0  # s
    wheel_step: float = 1e-3  # m/s
    wheel_faults: bool = False  # it loses its sign, and spins or reads zero now and then
    seed: int = 0

    def __post_init__(self):
        self.random, self.time = np.random.default_rng(self.seed), np.arange(0, self.seconds, STEP)
        direction = math.copysign(1, self.speed[0])
        self.v = gaussian_filter1d(direction * (abs(self.speed[0]) + self._wander(self.speed[1], 4)).clip(0), 1 / STEP)
        self.curvature = (self.bend[0] + self._wander(self.bend[1], 2)) / (1 + (self.v / 12) ** 2)
        self.rate = self.v * self.curvature
        self.yaw = self.random.uniform(-3, 3) + cumulative_trapezoid(self.rate, self.time, initial=0)
        made = (sample for name in self.sensors.split() for sample in getattr(self, f"_{name}")())
        self.samples = sorted(made, key=lambda sample: sample.stamp)

    def _wander(self, sigma, seconds):
        width = seconds / STEP
        white = self.random.normal(0, sigma * (2 * width * math.pi**0.5) ** 0.5, len(self.time))
        return gaussian_filter1d(white, width, mode="wrap")

    def _rows(self, period, *columns):
        return np.column_stack([EPOCH + self.time, *columns])[:: round(period / STEP)].tolist()

    def _imu(self):
        pitch, roll = self._wander(self.slope, 8), self._wander(self.slope / 3, 3)
        force = [np.gradient(self.v, STEP) - 9.81 * pitch, self.v * self.rate + 9.81 * roll, 9.81 + 0 * pitch]
        turn = [np.gradient(roll, STEP) * self.v.any(), np.gradient(pitch, STEP) * self.v.any(), self.rate]
        into_imu = Rotation.from_euler("xyz", self.tilt, degrees=True).inv().apply
        noise = self.random.normal(0, self.shaking, (2, len(pitch), 3))
        noise += noise[:, :1]  # a bias
        turn, force = into_imu(np.transpose(turn)) + 0.002 * noise[0], into_imu(np.transpose(force)) + 0.04 * noise[1]
        return [ImuSample(row[0], "imu", tuple(row[1:4]), tuple(row[4:])) for row in self._rows(STEP, turn, force)]

    def _wheel(self):
        speed = np.interp(self.time - self.wheel_lag, self.time, self.v) * self.random.normal(1, 0.02)
        speed = np.round((speed + self.random.normal(0, 0.02, len(speed)) * (speed != 0)) / self.wheel_step)
        if self.wheel_faults:
            speed = np.abs(speed) * np.select([self.time % 40 < 3, self.time % 40 > 36], [0, 1.5], 1)
        return [WheelSample(t, "base_link", v) for t, v in self._rows(self.wheel_period, speed * self.wheel_step)]

    def _steering(self):
        angle = np.arctan(WHEELBASE * self.curvature * (1 + self.random.uniform(0, 0.003) * self.v**2))
        angle = np.interp(self.time + 0.15, self.time, angle) + self.random.normal(0, 0.003) + self._wander(5e-4, 2)
        return [SteeringSample(t, a, True) for t, a in self._rows(STEP, RATIO * angle)]

    def _gnss(self):
        place = cumulative_trapezoid(self.v * np.exp(1j * self.yaw), self.time, initial=0) + 1.2 * np.exp(1j * self.yaw)
        white, jumps = self.random.normal(0, 1, (2, len(place), 2)) @ (1, 1j)
        stretch = np.cumsum(self.random.random(len(place)) < STEP / 5)
        wander = self._wander(1, 3) + 1j * self._wander(1, 3)
        place = place + self.fix_noise * white + self.multipath * (jumps[stretch] + wander) / 2
        place += self.false_fixes * ((self.time + 10) % 60 > 36)
        rows = self._rows(self.fix_period, *PLANE.to_geodetic(place.real, place.imag))
        rows = [row for row in rows if not (self.outages and 15 < (row[0] - EPOCH) % 60 < 35)]
        return [GnssFix(t + 0.08, "gnss", latitude, longitude, 500.0) for t, latitude, longitude in rows]


def changed(kind, **changes):
    """The fault that applies a function to each named field of one kind of sample."""
    return lambda samples: [
        each._replace(**{name: change(getattr(each, name)) for name, change in changes.items()})
        if isinstance(each, kind)
        else each
        for each in samples
    ]


def times(*factors):
    return lambda values: tuple(value * factor for value, factor in zip(values, factors * 3, strict=False))


def mounted(*degrees):
    into_imu = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().T
    turn = lambda vector: tuple((into_imu @ vector).tolist())  # noqa: E731
    return changed(ImuSample, turn_rate=turn, acceleration=turn)


def ahead(kind, seconds, resorted=False):
    """Resorted, as by a converter that records each message at its own stamp."""
    fault = changed(kind, stamp=lambda stamp: stamp + seconds)
    return (lambda samples: sorted(fault(samples), key=lambda sample: sample.stamp)) if resorted else fault


def world_axes(with_y):
    def fault(samples):
        heading, stamp, faulty = 1.0, None, []
        for each in samples:
            if isinstance(each, ImuSample):
                heading, stamp = heading + each.turn_rate[2] * (each.stamp - (stamp or each.stamp)), each.stamp
            elif isinstance(each, WheelSample):
                x, y = each.speed * math.cos(heading), each.speed * math.sin(heading)
                each = each._replace(speed=x, lateral_speed=y * with_y)
            faulty.append(each)
        return faulty

    return fault


FAULTS = {  # each with the sensor and the kind of the finding that it should give
    "NED": (mounted(180, 0, 0), "imu", "NED axes"),
    "gravity on +y": (mounted(90, 0, -90), "imu", "gravity not up"),
    "a phone on the dashboard": (mounted(0, -60, 0), "imu", "gravity not up"),
    "turned left": (mounted(0, 0, 90), "imu", "turned"),
    "facing backwards": (mounted(0, 0, 180), "imu", "turned"),
    "gravity removed": (changed(ImuSample, acceleration=lambda f: (*f[:2], f[2] - 9.81)), "imu", "gravity removed"),
    "g": (changed(ImuSample, acceleration=times(1 / 9.81)), "imu", "acceleration units"),
    "gravity negated": (changed(ImuSample, acceleration=times(-1)), "imu", "acceleration sign"),
    "left-handed": (changed(ImuSample, acceleration=times(1, -1, 1)), "imu", "mirrored"),
    "degrees": (changed(ImuSample, turn_rate=times(180 / math.pi)), "imu", "degrees"),
    "gyro doubled": (changed(ImuSample, turn_rate=times(2)), "imu", "gyro scale"),
    "gyro negated": (changed(ImuSample, turn_rate=times(-1)), "imu", "gyro sign"),
    "no gyro": (changed(ImuSample, turn_rate=times(0)), "imu", "no gyro"),
    "world axes": (world_axes(True), "wheel", "world axes"),
    "world x alone": (world_axes(False), "wheel", "world axes"),
    "km/h": (changed(WheelSample, speed=lambda v: 3.6 * v), "wheel", "speed units"),
    "half the speed": (changed(WheelSample, speed=lambda v: 0.6 * v), "wheel", "speed scale"),
    "speed negated": (changed(WheelSample, speed=lambda v: -v), "wheel", "speed sign"),
    "no speed": (changed(WheelSample, speed=lambda v: 0.0), "wheel", "no speed"),
    "steering negated": (changed(SteeringSample, angle=lambda a: -a), "steering", "steering sign"),
    "steering in degrees": (changed(SteeringSample, angle=math.degrees), "steering", "steering units"),
    "the wrong joint": (changed(SteeringSample, at_steering_wheel=lambda _: False), "steering", "steering units"),
    "steering stuck": (changed(SteeringSample, angle=lambda a: 0.0), "steering", "frozen"),
    "radians": (changed(GnssFix, latitude=math.radians, longitude=math.radians), "gnss", "not degrees"),
    "fixes stuck": (changed(GnssFix, latitude=lambda _: 48.0, longitude=lambda _: 11.0), "gnss", "frozen"),
    "no stamps": (changed(ImuSample, stamp=lambda _: 0.0), "imu", "no stamps"),
    "IMU 3 s ahead": (ahead(ImuSample, 3), "imu", "clock"),
    "IMU on TAI, resorted": (ahead(ImuSample, 37, True), "imu", "clock"),
    "fixes on GPS time": (ahead(GnssFix, 18), "gnss", "clock"),
    "fixes 1.5 s behind, resorted": (ahead(GnssFix, -1.5, True), "gnss", "clock"),
    "wheels since boot": (ahead(WheelSample, -40_000), "wheel", "clock"),
    "wheels since boot, resorted": (ahead(WheelSample, -40_000, True), "wheel", "clock"),
    "steering 2 s ahead, resorted": (ahead(SteeringSample, 2, True), "steering", "clock"),
}


WRITERS = {
    ImuSample: ("/imu/data", sensors.imu_message),
    GnssFix: ("/gnss/fix", sensors.fix_message),
    WheelSample: ("/wheel/odometry", sensors.wheel_message),
    SteeringSample: ("/joint_states", sensors.steering_message),
}


@pytest.fixture
def record(tmp_path):
    """Writes samples as a bag, each at its own stamp unless times are given; and (topic, message, time) besides."""

    def write(samples, times=None, others=(), name="drive.mcap"):
        records = [
            (WRITERS[type(each)][0], WRITERS[type(each)][1](new, each), time)
            for each, time in zip(samples, times or [each.stamp for each in samples], strict=True)
        ]
        with BagWriter(tmp_path / name) as bag:
            for each in sorted([*others, *records], key=lambda each: each[2]):
                bag.write(*each)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def town():
    return Drive()


@pytest.fixture
def car():
    """The parameters of these drives' car, with others by their dotted names."""
    geometry = {"vehicle.wheelbase": WHEELBASE, "vehicle.steering_ratio": RATIO}
    return lambda settings=None: load_parameters(defaults=geometry, overrides=settings)


@pytest.fixture
def drive():
    return Drive


@pytest.fixture
def faults():
    return FAULTS


def pytest_generate_tests(metafunc):
    if "fault" in metafunc.fixturenames:
        metafunc.parametrize("fault", FAULTS.values(), ids=FAULTS.keys())
