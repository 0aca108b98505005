"""Driving without a map, and far on one."""

import numpy as np
import pytest

from drive_stack.core.errors import InputError
from drive_stack.core.goal import Goal
from drive_stack.core.planar import Pose
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.planning import navigation

ANGLE = np.linspace(0, 2 * np.pi, 200)


@pytest.mark.parametrize(
    "points",
    [
        np.column_stack([15 * np.sin(ANGLE), 15 - 15 * np.cos(ANGLE)]),
        np.repeat(np.column_stack([30 * np.sin(ANGLE), 15 * np.sin(2 * ANGLE)]), 2, axis=0),
    ],
    ids=["a closed lap", "a figure eight with duplicates"],
)
def test_drives_a_loop_once_and_stops_at_its_end(rig, points):
    car = rig(start=(0, 0, np.arctan2(*points[2, ::-1])))
    car.planner.set_route(points)
    drive = car.drive(45)
    length = np.hypot(*np.diff(points, axis=0).T).sum()
    assert np.hypot(np.diff(drive.x), np.diff(drive.y)).sum() == pytest.approx(length, abs=3)
    assert np.hypot(drive.x.iloc[-1], drive.y.iloc[-1]) < 1
    assert drive.speed.iloc[-1] == 0
    assert drive.lateral.abs().max() < 4


@pytest.mark.parametrize("points", [[(20, 0)], [(20, 0), (20, 0)], [(0, 0), (20, 0), (0, 0)]])
def test_stops_at_a_single_point_or_where_a_route_doubles_back(rig, points):
    car = rig()
    car.planner.set_route(np.array(points))
    drive = car.drive(12)
    assert drive.x.iloc[-1] == pytest.approx(20, abs=1.5)
    assert drive.speed.iloc[-1] == 0


@pytest.mark.parametrize(
    ("points", "reason"),
    [([], "a goal or a route"), ([(-20, 0)], "the way it faces"), ([(0, 50), (90, 50)], "passes the vehicle")],
)
def test_waits_when_a_route_cannot_be_followed(rig, points, reason):
    car = rig()
    car.planner.set_route(np.array(points))
    assert car.plan() is None
    assert reason in car.planner.waiting_for
    assert car.planner.command(0.0) is None


def test_refuses_a_route_that_is_not_finite(rig):
    with pytest.raises(InputError, match="not finite"):
        rig().planner.set_route(np.array([(0, 0), (np.nan, 1)]))


def test_drives_out_round_a_loop_and_back_along_the_same_line(rig):
    loop = 50 - 12 * np.exp(1j * np.linspace(0.9, 2 * np.pi - 0.9, 40))
    way = np.concatenate([[0, 30, 37], loop, [37, 30, 5]])
    car = rig()
    car.planner.set_route(np.column_stack([way.real, way.imag]))
    drive = car.drive(45)
    assert np.hypot(np.diff(drive.x), np.diff(drive.y)).sum() == pytest.approx(np.abs(np.diff(way)).sum(), abs=3)
    assert (drive.x.iloc[-1], drive.speed.iloc[-1]) == pytest.approx((5, 0), abs=1)


def test_goes_no_faster_than_a_recorded_drive_did_nearby_but_does_not_copy_its_stops(rig):
    x = np.arange(0.0, 150.0, 0.5)
    car = rig(speed=8.0)
    car.planner.set_route(np.column_stack([x, 0 * x]), np.where(np.abs(x - 30) < 3, 0.0, np.where(x < 70, 8.0, 4.0)))
    drive = car.drive(16)
    assert drive.speed[drive.x < 55].between(7.7, 8.2).all()
    assert drive.speed[drive.x > 90].between(3.7, 4.3).all()
    assert drive.x.iloc[-1] > 100


def test_a_far_goal_is_reached_in_legs_without_slowing_between_them(rig, monkeypatch):
    def lane(n):
        lines = (np.array([(20.0 * n - 10, y), (20.0 * n + 10, y)]) for y in (0, 1.75, -1.75))
        return Lane(n, *lines, successors=(n + 1,), speed_limit=12.0)

    monkeypatch.setattr(navigation, "LEG", -150.0)  # a leg is then 150 m
    drive = rig(LaneMap({n: lane(n) for n in range(20)}), Goal.stop_at(Pose(270, 0, 0)), speed=12.0).drive(30)
    assert drive.speed[drive.x < 200].min() > 11.8
    assert (drive.x.iloc[-1], drive.speed.iloc[-1]) == pytest.approx((270, 0), abs=1)
