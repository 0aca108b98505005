"""The kernels run uncompiled here: it is the same code."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from drive_stack.planning.bicycle import CONTROLS, STATES, STEP, STEPS
from drive_stack.planning.constraints import FIXED_SLOTS
from drive_stack.planning.contingency import expected_future
from drive_stack.planning.course import road_along
from drive_stack.planning.ilqr import Stage
from drive_stack.planning.problem import Driving
from drive_stack.planning.scene import OBSTACLE, SCHEDULE, Car

SIZE, OTHERS = STATES + CONTROLS, 3
CAR = Car(2.6, 1.35, 2.25, 0.9, 0.6, 2.0, 7.0, 1.0, 3.4, 1.2, 2.5)


def scene(seed):
    """A point in a tightening bend, among boxes, at which most costs are at work."""
    random = np.random.default_rng(seed)
    turned = np.exp(1j * 0.001 * np.arange(60) ** 2).cumsum()
    road = road_along(np.column_stack([turned.real, turned.imag]))
    slope = np.linspace(0, 1, len(road))
    road["left"], road["right"], road["top_speed"] = 3 - slope, slope - 2, 9 - 4 * slope
    road["centres"], road["tolls"] = 3.0 * np.arange(-5, 6) + slope[:, None], np.abs(np.arange(-5, 6))
    point = [road["x"][20], road["y"][20], road["heading"][20], 8, -3, 0.1, 0, 0]
    point += random.normal(0, [1, 1, 0.3, 2, 2, 0.1, 3, 0.2])
    schedule, others = np.zeros(STEPS + 1, SCHEDULE), np.zeros((STEPS + 1, OTHERS), OBSTACLE)
    schedule[:] = 10.0, 2.0, 30.0, 24.0, 22.5, 1.0, (25, 26), (0.2, 0.3), (2, 3), (0, 0.1)
    for index in range(OTHERS):
        (x, y), yaw = point[:2] + random.normal(0, 2, 2), random.uniform(-3, 3)
        box = x, y, np.cos(yaw), np.sin(yaw), 2.4, 1.2, 2.9, 0.2
        on_road = (30.0, 12.0, 28.0)[index], random.normal(0, 1.5), 3.0, 1.0, (3.0, 12.0, 0.0)[index]
        others[:, index] = *box, 0, 0.5, 1.0, *on_road, 0.5, 0.3, 1.0, 0.7, 9.0
    future = expected_future(SimpleNamespace(expected=np.array([True])), 20)
    return Driving((), (), (), CAR, road, schedule, others, *future), point


def assessed(problem, point):
    slots = FIXED_SLOTS + OTHERS
    stage = Stage(np.zeros(SIZE), np.zeros((SIZE, SIZE)), np.zeros(slots), np.zeros((slots, SIZE)))
    return problem.assess(3, point, stage), stage


def advanced(problem, point):
    following = np.zeros(STATES)
    problem.advance(0, point, following)
    return following


def differences(function, point):
    return np.transpose([(function(point + step) - function(point - step)) / 2e-6 for step in 1e-6 * np.eye(SIZE)])


@pytest.mark.parametrize("seed", range(20))
def test_derivatives_match_finite_differences(seed):
    problem, point = scene(seed)
    _, stage = assessed(problem, point)
    jacobian = np.zeros((STATES, SIZE))
    problem.linearize(0, point, jacobian)
    np.testing.assert_allclose(jacobian, differences(lambda z: advanced(problem, z), point), atol=1e-6)
    np.testing.assert_allclose(stage.gradient, differences(lambda z: assessed(problem, z)[0], point), 1e-5, 1e-4)
    np.testing.assert_allclose(stage.normals, differences(lambda z: assessed(problem, z)[1].values, point), 1e-5, 1e-6)
    assert np.linalg.eigvalsh(stage.hessian).min() > -1e-9


def test_a_step_agrees_with_the_integrated_bicycle():
    def rates(_, state):
        _, _, yaw, speed, acceleration, steering = state
        return speed * np.cos(yaw), speed * np.sin(yaw), speed * np.tan(steering) / 2.6, acceleration, 2.0, 0.1

    point = np.array([1.0, 2.0, 0.5, 8.0, -1.0, 0.1, 2.0, 0.1])
    exact = solve_ivp(rates, (0, STEP), point[:STATES], rtol=1e-10).y[:, -1]
    np.testing.assert_allclose(advanced(scene(0)[0], point), exact, atol=2e-3)
