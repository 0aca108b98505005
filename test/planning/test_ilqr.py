from typing import NamedTuple

import numpy as np
import pytest
from numba import njit
from scipy.optimize import lsq_linear, minimize

from drive_stack.planning.ilqr import Settings, Status, Workspace, solve

N, M, STEPS = 3, 2, 12


class Linear(NamedTuple):
    """x' = F z, with the cost ½ |R z|² and the constraint x₀ ≥ floor."""

    start: tuple
    lower: tuple
    upper: tuple
    dynamics: np.ndarray  # F
    weights: np.ndarray  # RᵀR
    floor: float

    def advance(self, step, point, following):
        for i in range(N):
            following[i] = 0.0
            for j in range(N + M):
                following[i] += self.dynamics[i, j] * point[j]

    def linearize(self, step, point, jacobian):
        for i in range(N):
            for j in range(N + M):
                jacobian[i, j] = self.dynamics[i, j]

    def assess(self, step, point, stage):
        cost = 0.0
        for i in range(N + M):
            for j in range(N + M):
                stage.gradient[i] += self.weights[i, j] * point[j]
                stage.hessian[i, j] = self.weights[i, j]
            cost += point[i] * stage.gradient[i] / 2
        stage.values[0], stage.normals[0, 0] = self.floor - point[0], -1.0
        return cost


@njit
def compiled(problem, settings, work):
    return solve(problem, settings, work)


def linear(seed=0, bound=1e9, floor=-np.inf):
    random = np.random.default_rng(seed)
    dynamics, root = np.eye(N, N + M) + random.normal(0, 0.2, (N, N + M)), random.normal(size=(N + M + 2, N + M))
    return Linear((2.0, -1.0, 0.5), (-bound,) * M, (bound,) * M, dynamics, root.T @ root, floor)


def solved(problem, **settings):
    work = Workspace.sized(STEPS, N, M, 1)
    return compiled(problem, Settings(**settings), work), work


def condensed(problem):
    """All the points as an affine function of all the controls: their matrix (STEPS + 1, N + M, U) and constant."""
    points = np.zeros((STEPS + 1, N + M, STEPS * M + 1))
    points[0, :N, -1] = problem.start
    for step in range(STEPS):
        points[step, N:, step * M : (step + 1) * M] = np.eye(M)
        points[step + 1, :N] = problem.dynamics @ points[step]
    return points[..., :-1], points[..., -1]


def residuals(problem):
    matrix, constant = condensed(problem)
    root = np.linalg.cholesky(problem.weights).T
    return (root @ matrix).reshape(-1, STEPS * M), (constant @ root.T).ravel()


def test_equals_the_exact_lqr_with_a_cross_term_in_one_iteration():
    problem = linear()
    result, work = solved(problem)
    value = problem.weights[:N, :N]
    for step in reversed(range(STEPS)):
        q = problem.weights + problem.dynamics.T @ value @ problem.dynamics
        gain = -np.linalg.solve(q[N:, N:], q[N:, :N])
        value = q[:N, :N] + q[:N, N:] @ gain
        np.testing.assert_allclose(work.sweep.gains[step], gain, atol=1e-9)
    assert result.cost == pytest.approx(problem.start @ value @ problem.start / 2, rel=1e-10)
    assert (result.status, result.iterations) == (Status.CONVERGED, 1)


@pytest.mark.parametrize("seed", range(8))
def test_box_limited_controls_equal_bounded_least_squares(seed):
    problem = linear(seed, bound=0.4)
    result, work = solved(problem, cost_tolerance=1e-12)
    matrix, constant = residuals(problem)
    exact = lsq_linear(matrix, -constant, (-0.4, 0.4), method="bvls")
    assert exact.active_mask.any()
    assert result.status == Status.CONVERGED
    np.testing.assert_allclose(work.points[:-1, N:].ravel(), exact.x, atol=1e-4)


def test_a_state_constraint_gives_the_optimum_of_slsqp():
    problem = linear(seed=2, floor=1.5)
    result, work = solved(problem, cost_tolerance=1e-12)
    (matrix, constant), (states, drift) = residuals(problem), condensed(problem)
    above = {"type": "ineq", "fun": lambda u: states[:, 0] @ u + drift[:, 0] - 1.5}
    exact = minimize(lambda u: np.sum((matrix @ u + constant) ** 2) / 2, np.zeros(STEPS * M), constraints=above)
    assert result.status == Status.CONVERGED
    assert work.points[:, 0].min() == pytest.approx(1.5, abs=1e-4)
    assert result.cost == pytest.approx(exact.fun, rel=1e-3)


def test_a_warm_start_at_the_solution_needs_no_iteration():
    problem = linear(bound=0.4)
    _, work = solved(problem)
    assert compiled(problem, Settings(), work).iterations == 0


def test_regularisation_copes_with_controls_that_are_concave_within_their_box():
    problem = linear(bound=0.5)._replace(weights=np.diag([0.0, 0.0, 0.0, -1.0, -1.0]))
    work = Workspace.sized(STEPS, N, M, 1)
    work.points[:] = 0.1
    assert compiled(problem, Settings(), work).cost == pytest.approx(-STEPS * M * 0.5**2 / 2)


def test_the_status_is_honest():
    assert solved(linear(bound=0.01, floor=50.0))[0].status == Status.INFEASIBLE
    assert solved(linear(bound=0.4), iterations=1)[0].status == Status.UNFINISHED
    assert solved(linear()._replace(start=(np.nan, 0.0, 0.0)))[0].status == Status.NOT_FINITE
    assert solved(linear(floor=np.nan))[0].status == Status.NOT_FINITE
