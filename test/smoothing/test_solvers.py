import numpy as np
import pytest
from filterpy.kalman import KalmanFilter

from drive_stack.simulation.manual_drive import ManualDrive
from drive_stack.smoothing import states as s
from drive_stack.smoothing.disturbances import smooth_disturbances
from drive_stack.smoothing.linear import LinearProblem, SparseRows
from drive_stack.smoothing.smoother import SOLVERS

SIZE, ROWS, KNOTS = 10, 5, 60


def rows_of(matrix):
    return SparseRows.of([dict(enumerate(row)) for row in matrix], KNOTS)


@pytest.fixture(scope="module")
def model():
    """Random, linear and the same at every knot; some knots have no observations."""
    random = np.random.default_rng(0)
    transition, root = np.eye(SIZE) + 0.05 * random.normal(size=(SIZE, SIZE)), 0.2 * random.normal(size=(SIZE, SIZE))
    seen, target = random.normal(size=(ROWS, SIZE)), random.normal(size=(ROWS, KNOTS))
    variance = np.tile(random.uniform(0.1, 1.0, (ROWS, 1)), KNOTS)
    variance[:, 20:28] = np.inf
    prior = random.normal(size=SIZE), 4.0 * np.eye(SIZE)
    motion = rows_of(transition), np.zeros((SIZE, KNOTS)), rows_of(root), np.ones((SIZE, KNOTS))
    return LinearProblem(*prior, *motion, rows_of(seen), target, variance)


def by_filterpy(model):
    peer = KalmanFilter(SIZE, ROWS)
    peer.x, peer.P, peer.R = model.prior_mean, model.prior_covariance, np.diag(model.variance[:, 0])
    peer.F, peer.H, peer.Q = (
        model.transition.dense(SIZE)[0],
        model.observations.dense(SIZE)[0],
        model.process_covariance()[0],
    )
    targets = [
        target if np.isfinite(variance[0]) else None
        for target, variance in zip(model.target.T, model.variance.T, strict=True)
    ]
    means, covariances, *_ = peer.batch_filter(targets, update_first=True)
    return peer.rts_smoother(means, covariances)[:2]


@pytest.mark.parametrize("method", SOLVERS)
def test_each_solver_matches_filterpys_rts_on_a_linear_model(model, method):
    for found, expected in zip(SOLVERS[method](model), by_filterpy(model), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_the_disturbances_are_those_of_the_smoothed_states(model):
    """For an observation, R u is its residual, and R − R² E[u²] the variance of its smoothed value."""
    mean, covariance = by_filterpy(model)
    found, seen, variance = smooth_disturbances(model), model.observations.dense(SIZE)[0], model.variance[:, 5]
    np.testing.assert_allclose(found.mean, mean, atol=1e-8)
    np.testing.assert_allclose(found.found[SIZE:, 5], ((model.target[:, 5] - seen @ mean[5]) / variance) ** 2)
    np.testing.assert_allclose(
        variance - variance**2 * found.expected[SIZE:, 5], np.diag(seen @ covariance[5] @ seen.T)
    )
    step = mean[6] - model.transition.dense(SIZE)[0] @ mean[5]
    np.testing.assert_allclose(found.found[:SIZE, 5], np.linalg.solve(model.shocks.dense(SIZE)[0].T, step) ** 2)


@pytest.fixture(scope="module")
def bicycle(solved):
    """It starts parked, and has every sensor. The linearisation is moved off the solution, so that it has offsets."""
    solution = solved(ManualDrive(seconds=25.0)).solution
    random = np.random.default_rng(1)
    return solution.linear._replace(
        offset=solution.linear.offset + random.normal(0, 1e-5, solution.linear.offset.shape)
    )


@pytest.mark.parametrize("method", ["two-filter", "batch"])
def test_the_solvers_agree_on_the_bicycle_in_mean_and_covariance(bicycle, method):
    mean, covariance = SOLVERS["rts"](bicycle)
    other, sigma = SOLVERS[method](bicycle), np.sqrt(np.einsum("kii->ki", covariance))
    assert np.abs(mean / sigma).max() > 1
    assert np.abs((other.mean - mean) / sigma).max() < 1e-3
    assert np.abs((other.covariance - covariance) / sigma[:, :, None] / sigma[:, None, :]).max() < 1e-3


@pytest.mark.parametrize("method", ["two-filter", "batch"])
def test_every_method_gives_the_same_table(smoothed, method):
    drive = ManualDrive(seconds=15.0, speed=lambda time: 8 + np.sin(time), imu_rate=0)
    expected, found = smoothed(drive).states, smoothed(drive, method=method).states
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("method", SOLVERS)
def test_observed_states_are_less_certain_at_both_ends_than_in_the_middle(solved, method):
    drive = ManualDrive(seconds=20.0, speed=lambda time: 10 + 0 * time, road_wheel_angle=lambda time: 0 * time)
    solution = solved(drive).solution
    variance = dict(
        zip(solution.trajectory, np.einsum("kii->ik", SOLVERS[method](solution.linear).covariance), strict=True)
    )
    variance["position"] = variance[s.X] + variance[s.Y]
    for name in ("position", s.HEADING, s.STEERING, s.SPEED):
        assert min(variance[name][0], variance[name][-1]) > variance[name][len(variance[name]) // 2], name
