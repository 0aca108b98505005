import numpy as np
import pytest
from filterpy.common import van_loan_discretization
from scipy.integrate import solve_ivp

from drive_stack.simulation.manual_drive import ManualDrive
from drive_stack.smoothing import states as s
from drive_stack.smoothing.bicycle import Bicycle
from drive_stack.smoothing.circumstances import Circumstances
from drive_stack.smoothing.dynamics import advance, chain_shocks
from drive_stack.smoothing.noise import Noise, Source
from drive_stack.smoothing.problem import Problem, Start
from drive_stack.smoothing.rts import solve_rts


@pytest.fixture(scope="module")
def piece(solved):
    return solved(ManualDrive(seconds=20.0, antenna=(1.0, 0.2)))


def problem_of(piece):
    size = len(piece.solution.trajectory)
    return Problem(piece.drive, piece.solution.trajectory, Noise(), Start(np.zeros(size), np.eye(size)))


def test_the_linearisation_is_the_finite_difference(piece):
    problem, trajectory, knot = problem_of(piece), piece.solution.trajectory, 300
    linear, step = problem.linearize(trajectory), 1e-6
    transition, observations = (each.dense(len(trajectory))[knot] for each in (linear.transition, linear.observations))
    for column, state in enumerate(trajectory):
        nudge = step * (np.arange(len(piece.drive.time)) == knot)
        after, before = (problem.linearize(trajectory | {state: trajectory[state] + sign * nudge}) for sign in (1, -1))
        moved, seen = (after.offset - before.offset)[:, knot], (before.target - after.target)[:, knot]
        used = np.isfinite(linear.variance[:, knot])
        np.testing.assert_allclose(transition[:, column], moved / (2 * step), atol=1e-5, err_msg=state)
        np.testing.assert_allclose(observations[used, column], seen[used] / (2 * step), atol=1e-5, err_msg=state)


def test_a_step_is_the_integral_of_the_bicycle(piece):
    start = dict(zip(s.MOTION, (3.0, -2.0, 0.4, 0.1, -4.0, 7.0, 0.2, -0.5, 1.5, 2.0), strict=True))

    def rates(_, values):
        x = dict(zip(s.MOTION, values, strict=True))
        turn = x[s.SPEED] * np.tan(x[s.STEERING]) / (2.7 * (1 + 0.001 * x[s.SPEED] ** 2))
        velocity = x[s.SPEED] * np.exp(1j * (x[s.HEADING] - s.PRIORS[s.SLIP].mean * abs(x[s.SPEED]) * turn))
        steering = x[s.STEERING_RATE], x[s.ACCELERATION], x[s.SPEED], x[s.STEERING_ACCELERATION]
        return [velocity.real, velocity.imag, turn, *steering, 0.0, x[s.JERK], 0.0]

    drive, trajectory = piece.drive.with_channels({}), {name: np.array([value]) for name, value in start.items()}
    later = advance(Bicycle(trajectory, drive.geometry), Circumstances(drive, trajectory), {})
    expected = solve_ivp(rates, (0, drive.step), list(start.values()), rtol=1e-10, atol=1e-12).y[:, -1]
    np.testing.assert_allclose([later[name].value[0] for name in s.MOTION], expected, atol=1e-4)


def test_a_chains_noise_is_van_loans():
    names, step = ["top", "first", "second", "third"], 0.2
    shocks = list(chain_shocks([{name: 1.0} for name in names], step, {Source.FIXED: 1.0}))
    root = np.array([[shock.reach.get(name, 0.0) for name in names] for shock in shocks])
    _, expected = van_loan_discretization(np.eye(4, k=-1), np.eye(4, 1), step)
    np.testing.assert_allclose(root.T @ root, expected, rtol=1e-8)


def test_the_process_noise_is_invertible_at_a_stop(piece):
    assert piece.solution.trajectory[s.SPEED][0] == pytest.approx(0.0, abs=0.01)
    noise = piece.solution.linear.process_covariance()[0]
    sigma = np.sqrt(np.diag(noise))
    assert np.linalg.eigvalsh(noise / np.outer(sigma, sigma)).min() > 1e-4


def test_the_solution_leaves_next_to_no_step(piece):
    solution = piece.solution
    step, covariance = solve_rts(solution.problem.linearize(solution.trajectory))
    assert np.abs(step / np.sqrt(np.einsum("kii->ki", covariance))).max() < 0.1
