from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from drive_stack.planning.bicycle import SPEED, STEERING, TIMES, YAW, X, Y
from drive_stack.planning.constraints import separation
from drive_stack.planning.course import road_along
from drive_stack.planning.scene import Car
from drive_stack.planning.verification import Verifier
from drive_stack.simulation.verdict import outlines

CAR = Car(2.6, 1.35, 2.25, 0.9, 0.6, 2.0, 7.0, 2.0, 3.4, 1.2, 2.5)


def verifier(x=500.0, y=0.0, yaw=0.0, length=4.0, width=2.0, edge=50.0, probability=1.0):
    road = road_along(np.column_stack([np.arange(-20.0, 100), np.zeros(120)]))
    road["left"], road["right"] = edge, -edge
    ones = np.ones((1, len(TIMES)))
    modes = SimpleNamespace(position=ones * complex(x, y), yaw=ones * yaw, half_size=np.array([[length, width]]) / 2)
    modes.probability, modes.expected = np.array([probability]), np.array([probability > 0.5])
    return Verifier(road, 20, SimpleNamespace(modes=modes, binding=ones > 0), CAR)


def straight(speed, yaw=0.0):
    points = np.zeros((len(TIMES), 8))
    points[:, X], points[:, Y] = speed * TIMES * np.cos(yaw), speed * TIMES * np.sin(yaw)
    points[:, YAW], points[:, SPEED] = yaw, speed
    return points


def test_contact_and_the_solvers_separation_agree_with_shapely():
    random, points = np.random.default_rng(0), straight(0.0)
    points[:, SPEED] = 1.0
    for box in random.uniform((-5, -5, -3, 0.4, 0.4), (8, 5, 3, 9, 3), (300, 5)):
        distance = shapely.distance(*outlines(np.array([(1.35, 0, 0, 4.5, 1.8), box])))
        assert np.isfinite(verifier(*box).first_fault(points)) == (distance == 0)
        values = *box[:2], np.cos(box[2]), np.sin(box[2]), *box[3:] / 2
        other = dict(zip(("x", "y", "cos", "sin", "half_length", "half_width"), values, strict=True))
        assert distance / np.sqrt(2) - 0.2 < max(separation(1.35, 0.0, 1.0, 0.0, other, CAR).value, 0) <= distance


def test_gives_the_time_of_the_first_contact():
    assert verifier(x=20.0).first_fault(straight(10.0)) == pytest.approx(1.5)  # the gap is 14.4 m


def test_a_contingency_may_avoid_a_likely_mode_but_not_the_expected_one():
    fast, slow = straight(10.0), straight(2.0)
    assert verifier(x=20.0, probability=0.3).first_fault(fast) == pytest.approx(1.5)
    assert verifier(x=20.0, probability=0.3).first_fault(fast, slow) == np.inf
    assert verifier(x=20.0).first_fault(fast, slow) == pytest.approx(1.5)


def test_finds_a_corner_over_the_edge():
    assert verifier(edge=2.0).first_fault(straight(10.0)) == np.inf
    assert verifier(edge=2.0).first_fault(straight(10.0, yaw=0.05)) == pytest.approx(2.2, abs=0.11)


@pytest.mark.parametrize("steering", [0.3, np.nan])
def test_refuses_a_plan_beyond_the_grip_or_not_finite(steering):
    points = straight(10.0)
    points[5:, STEERING] = steering
    assert verifier().first_fault(points) <= 1.0
