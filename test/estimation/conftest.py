"""Synthetic drives with known truth, and a driver that feeds them to the estimator."""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from drive_stack.configuration import load_parameters
from drive_stack.core.frames import FrameTree, StaticTransform
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import Pose, wrap
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.estimation.estimator import Estimator

WHEELBASE = 2.7
PLANE = MapPlane.about(48.0, 11.0, 500.0)
STEP = 0.01
EVERY = {"imu": 2, "wheel": 4, "steering": 4, "gnss": 20}  # steps between samples


def weave(time):
    return 0.02 * np.sin(time / 3)


@dataclass
class Drive:
    """A car on level ground. Speed and curvature are numbers or functions of time."""

    seconds: float = 30.0
    speed: object = 10.0
    curvature: object = weave
    heading: float = 0.7
    sensors: str = "imu wheel steering gnss"
    noise: float = 1.0  # scales every error but the fixes'
    fix_sigma: float = 0.03  # as stated
    fix_noise: float = 1.0  # the true error over the stated
    fix_white: float = 0.5  # the share of the fixes' variance that is new in each
    fix_memory: float = 20.0  # s, the time constant of the rest
    gyro_drift: float = 0.0  # rad/s², of the bias
    wheel_scale: float = 1.0
    wheel_noise: float = 0.02  # m/s
    steering_noise: float = 2e-4  # rad
    sliding: float = 0.0  # (m/s)/√Hz of a random speed sideways
    antenna: tuple = (0.0, 0.0, 0.0)
    imu_place: tuple = (0.0, 0.0, 0.0)
    imu_rotation: tuple = (0.0, 0.0, 0.0, 1.0)
    plane: MapPlane = PLANE
    seed: int = 0

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        self.time = np.arange(round(self.seconds / STEP) + 1) * STEP
        self.v, self.bend = (f(self.time) if callable(f) else 0 * self.time + f for f in (self.speed, self.curvature))
        self.rate = self.v * self.bend
        self.yaw = self.heading + cumulative_trapezoid(self.rate, self.time, initial=0)
        self.velocity = self.v + 0j
        if self.sliding:
            self.velocity += 1j * gaussian_filter1d(self._errors(self.sliding / STEP**0.5), 0.1 / STEP)
        self.place = cumulative_trapezoid(self.velocity * np.exp(1j * self.yaw), self.time, initial=0)
        self.mounts = [
            StaticTransform("base_link", "imu", self.imu_place, self.imu_rotation),
            StaticTransform("base_link", "gnss", self.antenna, (0.0, 0.0, 0.0, 1.0)),
        ]
        made = (getattr(self, f"_{name}")(slice(None, None, EVERY[name])) for name in self.sensors.split())
        self.samples = sorted((sample for samples in made for sample in samples), key=lambda sample: sample.stamp)

    def initial_pose(self, sigma=(0.2, 0.2, 0.015)):
        pose = Pose(*self.random.normal((0.0, 0.0, self.heading), sigma))
        return InitialPose(0.0, pose, tuple(np.square(sigma)))

    def without_fixes(self, start, end):
        return [each for each in self.samples if not (isinstance(each, GnssFix) and start < each.stamp < end)]

    def shifted(self, samples, start, end, metres):
        """With the fixes of a span of time moved north."""
        return [
            each._replace(latitude=each.latitude + metres / 111_200)
            if isinstance(each, GnssFix) and start <= each.stamp < end
            else each
            for each in samples
        ]

    def _errors(self, sigma, *shape):
        return self.random.normal(0, sigma, (len(self.time), *shape)) * self.noise

    def _imu(self, rows):
        swing = 1j * np.gradient(self.rate, STEP) - self.rate**2
        level = np.gradient(self.velocity, STEP) + 1j * self.velocity * self.rate + swing * complex(*self.imu_place[:2])
        force = np.column_stack([level.real, level.imag, 0 * self.time + 9.81])
        turn = np.outer(self.rate + self.gyro_drift * self.time, (0, 0, 1))
        force += self._errors(0.04, 3) + self._errors(0.05, 3)[0]
        turn += self._errors(0.002, 3) + self._errors(0.002, 3)[0]
        turn, force = (Rotation.from_quat(self.imu_rotation).inv().apply(each[rows]).tolist() for each in (turn, force))
        readings = zip(self.time[rows].tolist(), turn, force, strict=True)
        return [ImuSample(time, "imu", tuple(w), tuple(f)) for time, w, f in readings]

    def _wheel(self, rows):
        speed = np.where(self.v == 0, 0.0, self.v * self.wheel_scale + self._errors(self.wheel_noise))
        return [WheelSample(t, "base_link", v) for t, v in np.column_stack([self.time, speed])[rows].tolist()]

    def _steering(self, rows):
        angle = np.arctan(WHEELBASE * self.bend) + self._errors(self.steering_noise) + self._errors(1e-3)[0]
        return [SteeringSample(*pair) for pair in np.column_stack([self.time, angle])[rows].tolist()]

    def _gnss(self, rows):
        time, kept = self.time[rows], np.exp(-STEP * EVERY["gnss"] / self.fix_memory)
        white, wander = self.random.normal(0, self.fix_noise * self.fix_sigma, (2, len(time), 2)) @ (1, 1j)
        white, wander = white * self.fix_white**0.5, wander * (1 - self.fix_white) ** 0.5
        for i in range(1, len(time)):
            wander[i] = kept * wander[i - 1] + np.sqrt(1 - kept**2) * wander[i]
        place = (self.place + complex(*self.antenna[:2]) * np.exp(1j * self.yaw))[rows] + white + wander
        fixes = np.column_stack([time, *self.plane.to_geodetic(place.real, place.imag)]).tolist()
        altitude, variance = self.plane.altitude + self.antenna[2], (self.fix_sigma**2,) * 3
        return [GnssFix(time, "gnss", latitude, longitude, altitude, variance) for time, latitude, longitude in fixes]


def make_estimator(mounts=(), plane=PLANE, frames=None, **parameters):
    """Parameters are named with two underscores for a dot."""
    given = {name.replace("__", "."): value for name, value in parameters.items()}
    p, frames = load_parameters(defaults={"vehicle.wheelbase": WHEELBASE}, overrides=given), frames or FrameTree()
    for mount in mounts:
        frames.add(mount)
    return Estimator(p.vehicle, p.estimator, p.imu, p.gnss, p.wheel, p.steering, frames, plane)


def follow(drive, samples=None, estimator=None, kind="ekf"):
    """Estimates at up to 10 Hz, and their errors. Points are complex, and NaN while the vehicle is not placed."""
    estimator, estimates, fit = estimator or make_estimator(drive.mounts, drive.plane, estimator__filter=kind), [], []
    for sample in drive.samples if samples is None else samples:
        estimator.add(sample)
        due = estimates[-1].local.stamp + 0.095 if estimates else 0.0
        if sample.stamp >= due and (estimate := estimator.estimate()) and estimate.local.stamp >= due:
            estimates.append(estimate)
            fit.append(estimator.health(estimate.local.stamp).fit)
    time = np.array([each.local.stamp for each in estimates])
    x, y, yaw = np.array([each.world.pose if each.world else [np.nan] * 3 for each in estimates]).T
    return SimpleNamespace(
        estimator=estimator,
        estimates=estimates,
        details=estimator.health(time[-1]).details,
        time=time,
        fit=np.array(fit),
        placed=np.isfinite(x),
        offset=(offset := x + 1j * y - np.interp(time, drive.time, drive.place)),
        error=np.abs(offset),
        yaw_error=wrap(yaw - np.interp(time, drive.time, drive.yaw)),
        odom=np.array([complex(*each.local.position[:2]) for each in estimates]),
    )


@pytest.fixture
def drive():
    return Drive


@pytest.fixture
def kind():
    """Tests of both filters parametrize this."""
    return "ekf"


@pytest.fixture
def estimator(kind):
    return partial(make_estimator, estimator__filter=kind)


@pytest.fixture
def run(kind):
    return partial(follow, kind=kind)
