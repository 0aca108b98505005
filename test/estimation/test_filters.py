"""The three filters of the library, against filterpy and each other."""

import re
from pathlib import Path

import filterpy.kalman as peer
import numpy as np
import pytest

from drive_stack.core.errors import InputError
from drive_stack.core.planar import wrap
from drive_stack.estimation.filters import ExtendedKalmanFilter, KalmanFilter, Model, UnscentedKalmanFilter

KINDS = KalmanFilter, ExtendedKalmanFilter, UnscentedKalmanFilter
NONLINEAR = KINDS[1:]


def linear(matrix, push=0.0):
    return Model(lambda x: ((matrix @ x).T + push).T, lambda x: matrix)


def predict(subject, transition, noise, pushing=((0.0,),), control=(0.0,)):
    """The same linear step, through whichever interface the filter has."""
    pushing = np.broadcast_to(pushing, (len(transition), len(control)))
    if type(subject) is KalmanFilter:
        subject.predict(transition, noise, pushing, control)
    else:
        subject.predict(linear(transition, pushing @ control), noise)


def update(subject, matrix, measured, noise, angles=(), **gate):
    if type(subject) is KalmanFilter:
        return subject.update(matrix, measured, noise, angles, **gate)
    return subject.update(linear(matrix)._replace(angles=angles), measured, noise, **gate)


def random_covariance(random, size):
    root = random.normal(size=(size, size))
    return root @ root.T / size


def drive_on(x, seconds):
    return np.array([x[0] + seconds * x[3] * np.cos(x[2]), x[1] + seconds * x[3] * np.sin(x[2]), x[2], x[3]])


def drive_on_jacobian(x, seconds):
    cos, sin = seconds * np.cos(x[2]), seconds * np.sin(x[2])
    return np.array([[1, 0, -x[3] * sin, cos], [0, 1, x[3] * cos, sin], [0, 0, 1, 0], [0, 0, 0, 1]])


def radar(x):
    return np.array([np.hypot(x[0], x[1]), np.arctan2(x[1], x[0])])


def radar_jacobian(x):
    squared = x[0] ** 2 + x[1] ** 2
    return np.array([[x[0] / squared**0.5, x[1] / squared**0.5, 0, 0], [-x[1] / squared, x[0] / squared, 0, 0]])


DRIVE_ON, RADAR = Model(drive_on, drive_on_jacobian), Model(radar, radar_jacobian, angles=(1,))
START, DOUBT = np.array([20.0, 5.0, 0.4, 3.0]), np.diag([4.0, 4.0, 0.3, 1.0])
Q, R = np.diag([0.01, 0.01, 0.02, 0.1]), np.array([[0.25, 0.002], [0.002, 1e-4]])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("size", "count"), [(1, 1), (5, 3), (15, 6)])
def test_on_a_linear_problem_with_a_control_input_every_filter_is_filterpys(kind, size, count):
    random, exact = np.random.default_rng(size), peer.KalmanFilter(size, count)
    exact.x, exact.P = random.normal(size=size), random_covariance(random, size)
    exact.F, exact.B = np.eye(size) + random.normal(0, 0.1, (size, size)), random.normal(size=(size, 2))
    exact.H = random.normal(size=(count, size))
    exact.Q, exact.R = random_covariance(random, size), random_covariance(random, count)
    subject = kind(exact.x, exact.P)
    for control, measured in zip(random.normal(size=(40, 2)), random.normal(size=(40, count)), strict=True):
        exact.predict(control)
        exact.update(measured)
        predict(subject, exact.F, exact.Q, exact.B, control)
        update(subject, exact.H, measured, exact.R)
        assert subject.state == pytest.approx(exact.x, rel=1e-8, abs=1e-9)
        assert subject.covariance == pytest.approx(exact.P, rel=1e-8, abs=1e-9)
        assert subject.nis == pytest.approx(exact.mahalanobis**2)


def test_the_extended_filter_is_filterpys_on_a_nonlinear_problem():
    subject, other = ExtendedKalmanFilter(START, DOUBT), peer.ExtendedKalmanFilter(4, 2)
    other.x, other.P, other.Q = START, DOUBT, Q
    for step in range(1, 20):
        other.F, moved = drive_on_jacobian(other.x, 0.5), drive_on(other.x, 0.5)
        other.predict()
        other.x, measured = moved, radar([21 + step, 4 + step])
        other.update(measured, radar_jacobian, radar, R)
        subject.predict(DRIVE_ON, Q, 0.5)
        subject.update(RADAR, measured, R)
    assert subject.state == pytest.approx(other.x, rel=1e-9)
    assert subject.covariance == pytest.approx(other.P, rel=1e-8)


def test_the_unscented_filter_is_filterpys_on_a_nonlinear_problem():
    points = peer.MerweScaledSigmaPoints(4, alpha=(3 / 4) ** 0.5, beta=2.0, kappa=0.0)
    subject, other = UnscentedKalmanFilter(START, DOUBT), peer.UnscentedKalmanFilter(4, 2, 0.5, radar, drive_on, points)
    other.x, other.P, other.Q = START, DOUBT, Q
    for step in range(1, 20):
        other.predict()
        other.sigmas_f = points.sigma_points(other.x, other.P)  # its own are from before Q was added
        other.update(measured := radar([21 + step, 4 + step]), R)
        subject.predict(DRIVE_ON, Q, 0.5)
        subject.update(RADAR, measured, R)
        assert subject.state == pytest.approx(other.x, rel=1e-9)
        assert subject.covariance == pytest.approx(other.P, rel=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_a_heading_crosses_the_half_turn_the_short_way(kind):
    subject, one = kind([3.1], [[0.04]], angles=[0]), np.eye(1)
    update(subject, one, [-3.0], [[0.04]], angles=(0,))
    assert subject.state == pytest.approx([(3.1 + 2 * np.pi - 3.0) / 2 - 2 * np.pi])
    predict(subject, one, [[0.01]], one, [-0.2])
    assert subject.state == pytest.approx([(3.1 + 2 * np.pi - 3.0) / 2 - 0.2])


@pytest.mark.parametrize("kind", NONLINEAR)
def test_a_bearing_behind_the_radar_is_fused_like_one_ahead(kind):
    ahead, behind = kind([20, 0.1, 0, 0], DOUBT), kind([-20, -0.1, 0, 0], DOUBT)
    ahead.update(RADAR, radar([19, -0.5]), R)
    behind.update(RADAR, radar([-19, 0.5]), R)
    assert behind.state == pytest.approx(-ahead.state)
    assert behind.covariance == pytest.approx(ahead.covariance)


@pytest.mark.parametrize("sigma", [1.0, 2.5, 10.0])
def test_an_unknown_heading_stays_unknown_through_a_model_that_wraps(sigma):
    subject = UnscentedKalmanFilter([3.0], [[sigma**2]], angles=[0])
    subject.predict(Model(lambda x: wrap(x + 0.5)), [[0.0]])
    assert (subject.state[0], subject.covariance[0, 0]) == pytest.approx((3.5 - 2 * np.pi, sigma**2))


@pytest.mark.parametrize("kind", KINDS)
def test_the_covariance_stays_positive_with_a_sensor_far_surer_than_the_prior(kind):
    subject, transition = kind(np.zeros(3), np.eye(3) * 1e6), np.array([[1, 0.1, 0.005], [0, 1, 0.1], [0, 0, 1]])
    for _ in range(500):
        predict(subject, transition, np.diag([0, 0, 1e-10]))
        update(subject, np.eye(1, 3), [0.0], [[1e-8]])
        assert np.array_equal(subject.covariance, subject.covariance.T)
        np.linalg.cholesky(subject.covariance)


@pytest.mark.parametrize("kind", KINDS)
def test_a_state_that_is_known_exactly_stays_so(kind):
    subject = kind([1.0, 2.0], np.diag([0.0, 1.0]))
    predict(subject, np.array([[1.0, 0], [1, 1]]), np.zeros((2, 2)))
    update(subject, np.ones((1, 2)), [6.0], [[1.0]])
    assert subject.state == pytest.approx([1, 4])
    assert subject.covariance == pytest.approx(np.diag([0, 0.5]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [1, 3])
def test_a_gate_of_99_per_cent_refuses_one_sound_measurement_in_a_hundred(kind, count):
    random, unit, steps = np.random.default_rng(count), np.eye(count), 8000
    truth = np.cumsum(random.normal(0, 0.1, (steps, count)), axis=0)
    subject, refused = kind(np.zeros(count), unit * 0), 0
    for measured in truth + random.normal(size=truth.shape):
        predict(subject, unit, unit * 0.01)
        before = subject.state
        if not update(subject, unit, measured, unit, gate=0.99):
            refused += 1
            assert np.array_equal(subject.state, before)
    assert refused / steps == pytest.approx(0.01, abs=0.003)


@pytest.mark.parametrize("kind", NONLINEAR)
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda subject: subject.update(RADAR, [np.nan, 0.0], R), "not finite"),
        (lambda subject: subject.update(RADAR, [1.0, 0.0, 0.0], np.eye(3)), "must have the shape"),
        (lambda subject: subject.update(RADAR, [1.0, 0.0], -R), "negative"),
        (lambda subject: subject.update(RADAR, [1.0, 0.0], [[1, 2], [2, 1]]), "negative"),
        (lambda subject: subject.update(RADAR, [1.0, 0.0], [[1, 0], [1]]), "must be numbers"),
        (lambda subject: subject.update(RADAR, [1.0, 0.0], R, gate=3), "probability"),
        (lambda subject: subject.update(RADAR._replace(angles=(2,)), [1.0, 0.0], R), "angles"),
        (lambda subject: subject.predict(DRIVE_ON, Q, np.nan), "not finite"),
        (lambda subject: subject.predict(DRIVE_ON, Q.diagonal(), 0.1), r"noise must have the shape \(4, 4\)"),
    ],
)
def test_a_bad_call_names_its_cause_and_changes_nothing(kind, call, cause):
    subject = kind(START, DOUBT)
    with pytest.raises(InputError, match=cause):
        call(subject)
    assert np.array_equal(subject.state, START)
    assert np.array_equal(subject.covariance, DOUBT)


@pytest.mark.parametrize("covariance", [[[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[1, 0], [0, np.nan]], [1, 1]])
def test_what_is_no_covariance_is_refused(covariance):
    with pytest.raises(InputError, match="covariance"):
        KalmanFilter([0, 0], covariance)


def test_the_manuals_example_finds_the_car():
    page, names = (Path(__file__).parents[2] / "docs" / "filters.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["car"].state == pytest.approx([0, 50, np.pi / 2, 5], abs=0.1)
    assert names["cart"].state == pytest.approx([0.005, 0.1])
