import math
import re
from pathlib import Path

import casadi
import numpy as np
import pytest

from drive_stack.core.errors import InputError
from drive_stack.planning.ilqr import Settings, Status

STEPS, LOWER, UPPER = 40, (-4.0, -0.5), (2.0, 0.5)
START = (0.0, 0.0, 0.0, 8.0)


@pytest.fixture(scope="module")
def example():
    """The names that the manual's example defines."""
    page = (Path(__file__).parents[2] / "docs" / "solver.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names


def ipopt(example, futures, probabilities=(1.0,), shared=STEPS):
    """The optimum of the example's own functions from zero controls: its cost and the first future's controls."""
    opti, total = casadi.Opti(), 0
    dynamics, cost, constraints = (
        type(function)(function.__code__, {"math": casadi})
        for function in (example["dynamics"], example["cost"], example["constraints"])
    )
    first = opti.variable(shared, 2)
    plans = [casadi.vertcat(first, opti.variable(STEPS - shared, 2), casadi.DM.zeros(1, 2)) for _ in futures]
    for own, probability, controls in zip(futures, probabilities, plans, strict=True):
        state = START
        for step in range(STEPS + 1):
            data, control = futures[0] if step < shared else own, casadi.horzsplit(controls[step, :])
            total += probability * cost(step, state, control, data)
            if step > 1:  # no control moves the car sooner
                opti.subject_to(casadi.vertcat(*constraints(step, state, control, data)) <= 0)
            if step < STEPS:
                opti.subject_to(opti.bounded(LOWER, controls[step, :].T, UPPER))
            state = dynamics(step, state, control, data)
    opti.minimize(total)
    opti.solver("ipopt", {"print_time": False, "expand": True}, {"print_level": 0, "sb": "yes"})
    found = opti.solve()
    return found.value(total), found.value(plans[0][:-1, :])


@pytest.mark.parametrize("obstacle", [(20.0, 0.5), (14.0, -0.8), (60.0, 0.0)])
def test_the_cost_is_within_a_hundredth_of_ipopts(example, obstacle):
    solution, (cost, controls) = example["solver"].solve(START, obstacle), ipopt(example, [obstacle])
    assert solution.status == Status.CONVERGED
    assert solution.violation < 1e-4
    assert solution.cost == pytest.approx(cost, rel=0.01)
    np.testing.assert_allclose(solution.controls, controls, atol=0.02)


def test_futures_share_their_first_controls_and_give_ipopts_optimum(example):
    futures, probabilities = [(60.0, 0.0), (16.0, 0.5)], (0.8, 0.2)
    solution = example["solver"].solve_futures(START, futures, probabilities, shared=8)
    assert solution.status == Status.CONVERGED
    np.testing.assert_array_equal(solution.controls[0, :8], solution.controls[1, :8])
    assert np.abs(solution.states[0] - solution.states[1]).max() > 1
    assert solution.cost == pytest.approx(ipopt(example, futures, probabilities, 8)[0], rel=0.01)


def test_a_warm_start_takes_fewer_iterations_to_the_same_cost(example):
    solver, first = example["solver"], example["solver"].solve(START, (20.0, 0.5))
    cold, warm = (solver.solve(first.states[1], (20.0, 0.5), guess) for guess in (None, first.shifted()))
    assert warm.iterations < 0.7 * cold.iterations
    assert warm.cost == pytest.approx(cold.cost, rel=1e-3)


def test_the_gains_predict_the_optimum_from_a_nearby_start(example):
    tight, nudge = Settings(cost_tolerance=1e-12), np.array([0.0, 0.01, 0.002, 0.0])
    here, near = (example["solver"].solve(x, (60.0, 0.0), settings=tight) for x in (START, START + nudge))
    change = near.controls[0] - here.controls[0]
    assert abs(change[1]) > 1e-3
    np.testing.assert_allclose(here.gains[0] @ nudge, change, atol=1e-4)


def test_an_obstacle_that_cannot_be_avoided_is_reported(example):
    solution = example["solver"].solve(START, (2.5, 0.0))
    assert solution.status == Status.INFEASIBLE
    assert solution.violation > 0.1
    assert example["solver"].solve((math.nan, 0, 0, 0), (20.0, 0.5)).status == Status.NOT_FINITE


def test_wrong_arguments_are_named(example):
    solver, functions = example["solver"], (example["dynamics"], example["cost"])
    with pytest.raises(InputError, match="guess has the shape"):
        solver.solve(START, (20.0, 0.5), np.zeros((3, 2)))
    with pytest.raises(InputError, match="probability above 0"):
        solver.solve_futures(START, [(20.0, 0.5)], [0.0], shared=2)
    with pytest.raises(InputError, match="lower ≤ upper"):
        type(solver)(*functions, steps=5, lower=(1.0,), upper=(0.0,))
    with pytest.raises(InputError, match="returns 1 states"):
        type(solver)(lambda *_: (0.0,), lambda *_: 0.0, steps=5, lower=LOWER, upper=UPPER).solve(START)
