"""Which lanes the car may use in this cycle, and at what toll a step."""

import numpy as np

from drive_stack.planning.constraints import EDGE_MARGIN
from drive_stack.planning.course import SIGNS
from drive_stack.planning.navigation import View
from drive_stack.planning.obstacles import Traffic
from drive_stack.planning.scene import CLOSED, LANES, SIDE_LANES, SPACING, Car, row_at

TOLL = 3.5  # for each lane between a lane and the route's
URGENT_TOLL, URGENT_TIME = 9.0, 12.0  # the same, within so many seconds of the goal
ONCOMING_TOLL, RETURN_TOLL = 4.5, 15.0  # while it may be used to pass, and when it is to be left
PASSING_TIME = 10.0  # s for which the oncoming lane must be clear
RETURN_SLOPE = 0.05  # at which an edge that the car is over closes in again


def may_pass(view: View, traffic: Traffic, speed: float) -> bool:
    """Whether there is something to pass, and nobody in the oncoming lane who could be met while doing so."""
    station, offset, approach = traffic.opposed.T
    right, left = view.course.passing_edges[np.clip(station // SPACING, 0, len(view.course.road) - 1).astype(int)].T
    met = station - view.station < (max(speed, 5.0) + approach) * PASSING_TIME
    return traffic.blocked and not (met & (offset > right) & (offset < left)).any()


def open_lanes(view: View, passing: bool, goal_time: float, yaw: float, car: Car) -> None:
    """Set the road's tolls and edges."""
    course, road = view.course, view.course.road
    row = min(row_at(view.station), len(road) - 1)
    placed = view.destination.target.region is not None
    toll = URGENT_TOLL if placed and goal_time < URGENT_TIME else TOLL
    tolls = toll * np.abs(np.arange(LANES) - SIDE_LANES)
    road["tolls"] = np.where(course.open_lanes, tolls, CLOSED)
    swing = car.half_length * abs(np.sin(yaw - road["heading"][row]))
    reach = car.half_width + swing
    room = reach + EDGE_MARGIN / 2
    if passing or not road["right"][row] + room < view.offset < road["left"][row] - room:
        road["tolls"] = np.where(
            course.oncoming, tolls - toll + (ONCOMING_TOLL if passing else RETURN_TOLL), road["tolls"]
        )
        road["right"], road["left"] = course.passing_edges.T
    # A car that is already over an edge is led back, not stopped.
    beyond = np.maximum(np.abs(SPACING * np.arange(len(road)) - view.station) - 2 * car.half_length, 0.0)
    for side, sign in zip(("right", "left"), SIGNS, strict=True):
        if sign * view.offset + reach > sign * road[side][row]:
            road[side] = sign * np.maximum(sign * road[side], sign * view.offset + reach - RETURN_SLOPE * beyond)
