"""Whether the stated uncertainty is the true one, over many simulated runs."""

import numpy as np
import pytest
from scipy.stats import chi2

RUNS = 16
# Sensors as rough as the estimator takes them to be, and a receiver whose error is mostly slow, as real ones' is.
ROUGH = {
    "noise": 1.5,
    "wheel_noise": 0.06,
    "steering_noise": 1e-3,
    "sliding": 0.015,
    "fix_white": 0.1,
    "fix_memory": 100,
}
PLANAR = np.ix_([0, 1, 5], [0, 1, 5])


def varying(time):
    return 10 + 3 * np.sin(time / 4)


def nees(result, time):
    """The normalised estimation error squared of x, y, yaw and the speed."""
    index = np.searchsorted(result.time, time)
    world, offset = result.estimates[index].world, result.offset[index]
    error = np.array([offset.real, offset.imag, result.yaw_error[index]])
    of_speed = (world.speed - varying(world.stamp)) ** 2 / world.twist_covariance[0, 0]
    return error @ np.linalg.solve(world.pose_covariance[PLANAR], error) + of_speed


@pytest.mark.parametrize(
    ("kind", "sensors", "fix_sigma"),
    [
        ("ekf", "imu wheel steering gnss", 1.0),
        ("ekf", "imu wheel steering gnss", 0.03),
        ("ekf", "imu gnss", 1.0),
        ("ekf", "wheel steering gnss", 1.0),
        ("ukf", "imu wheel gnss", 1.0),
    ],
)
def test_the_nees_is_inside_its_chi_square_bounds_with_fixes_and_without(drive, run, sensors, fix_sigma):
    found = []
    for seed, scale in enumerate(np.random.default_rng(0).normal(1, 0.02, RUNS)):
        route = drive(40, varying, sensors=sensors, fix_sigma=fix_sigma, wheel_scale=scale, seed=seed, **ROUGH)
        result = run(route, route.without_fixes(30, 41))
        found.append([nees(result, time) for time in (10, 20, 29.5, 39.5)])
    low, high = chi2.interval(0.99, 4 * RUNS)
    assert all(low < total < high for total in np.sum(found, axis=0))


@pytest.mark.parametrize(("fix_sigma", "least"), [(1.0, 0.007), (0.03, 0.003)])
def test_a_gate_of_99_per_cent_refuses_one_sound_fix_in_a_hundred(drive, estimator, fix_sigma, least):
    """With RTK the filter's own doubt counts too, and allows for bumps that this car does not meet."""
    route = drive(1200, varying, sensors="imu wheel gnss", fix_sigma=fix_sigma, **ROUGH)
    subject = estimator(route.mounts, gnss__gate=0.99)
    for sample in route.samples:
        subject.add(sample)
    details = subject.health(1200).details
    assert least < details["gnss.refused"] / (details["gnss.refused"] + details["gnss.fused"]) < 0.013


@pytest.mark.parametrize("sensors", ["imu wheel", "imu wheel gnss", "wheel steering"])
def test_the_drift_of_odom_is_within_its_stated_bound(drive, run, sensors):
    for seed in range(4):
        route = drive(40, varying, heading=0.0, sensors=sensors, wheel_scale=1.02, seed=seed, **ROUGH)
        result = run(route)
        sigma = np.sqrt([each.local.pose_covariance[0, 0] for each in result.estimates])
        assert (np.abs(result.odom - np.interp(result.time, route.time, route.place)) < 3 * sigma)[10:].all()
        assert (np.diff(sigma) > 0).all()
