"""The kernels are run here as plain Python, which spares compiling each one alone. Other tests run them compiled."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import approx_fprime
from scipy.spatial.transform import Rotation

from drive_stack.estimation import ekf, kalman, motion
from drive_stack.estimation import states as s
from drive_stack.estimation.observations import Model, Observation, observe

ARM = (0.8, -0.3, 0.6)


@pytest.fixture
def state():
    state = s.FIRST_STATE + np.random.default_rng(0).normal(0, 0.2, s.SIZE)
    state[[s.YAW, s.VX, s.UNDERSTEER, s.SLIP]] = 2.5, 12.0, 0.002, 0.004
    return state


def rates(state):
    moved = state.copy()
    motion.move(state, state, ARM, 1.0, moved)
    return moved - state


def random_filter(size):
    random, reference = np.random.default_rng(1), KalmanFilter(size, 1)
    root = random.normal(size=(size, size))
    reference.x, reference.P = random.normal(size=size), root @ root.T
    return random, reference, reference.x.copy(), reference.P.copy()


@pytest.mark.parametrize("model", Model, ids=lambda model: model.name)
def test_a_sensor_models_gradient_is_its_finite_difference(model, state):
    what, gradient = Observation(model, (0.6, 0.48, 0.64), (1.5, 0.4, 1.8), 0.3, 2.7), np.zeros(s.SIZE)
    observe(what, state, ARM, gradient)
    expected = approx_fprime(state, lambda x: observe(what, x, ARM, np.zeros(s.SIZE)))
    assert gradient == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_the_vehicle_models_jacobian_is_its_finite_difference(state):
    jacobian = np.zeros((s.MOVING, s.SIZE))
    motion.linearize(state, ARM, jacobian)
    assert jacobian == pytest.approx(approx_fprime(state, rates)[: s.MOVING], abs=1e-5)


def test_the_rotation_is_scipys(state):
    expected = Rotation.from_euler("xyz", state[[s.ROLL, s.PITCH, s.YAW]]).as_matrix()
    assert np.array(motion.map_from_body(state)) == pytest.approx(expected)


def test_a_step_agrees_with_an_accurate_integrator(state):
    expected = solve_ivp(lambda _, x: rates(x), (0, 0.02), state, rtol=1e-10, atol=1e-10).y[:, -1]
    motion.advance(state, ARM, 0.02)
    assert state == pytest.approx(expected, abs=1e-5)


def test_the_transition_is_the_matrix_exponential(state):
    jacobian = np.zeros((s.SIZE, s.SIZE))
    motion.linearize(state, ARM, jacobian[: s.MOVING])
    expected = expm(jacobian * 0.02) - np.eye(s.SIZE)
    assert ekf.transition(jacobian[: s.MOVING], 0.02) == pytest.approx(expected[: s.MOVING], abs=5e-6)


def test_propagation_is_filterpys():
    random, reference, _, covariance = random_filter(7)
    change = random.normal(size=(3, 7)) * (random.random((3, 7)) < 0.5)
    reference.predict(F=np.eye(7) + np.vstack([change, np.zeros((4, 7))]), Q=0)
    kalman.propagate(covariance, change, np.zeros((3, 3)))
    assert covariance == pytest.approx(reference.P)


def test_the_update_is_filterpys():
    random, reference, state, covariance = random_filter(7)
    gradient = random.normal(size=7)
    kalman.update(state, covariance, gradient, 1.3 - gradient @ state, 0.2)
    reference.update(1.3, R=0.2, H=gradient[None])
    assert state == pytest.approx(reference.x)
    assert covariance == pytest.approx(reference.P)


def test_an_update_far_surer_than_the_prior_leaves_the_measurements_variance():
    covariance = np.array([[1e12, 1e5], [1e5, 1.0]])
    kalman.update(np.zeros(2), covariance, np.array([1.0, 0.0]), 0.0, 1e-6)
    assert covariance[0, 0] == pytest.approx(1e-6)
