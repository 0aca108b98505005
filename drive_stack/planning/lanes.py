"""Which lanes the car may use in this cycle, and at what toll a step."""

import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.constraints import EDGE_MARGIN
from drive_stack.planning.course import SIGNS
from drive_stack.planning.navigation import View
from drive_stack.planning.scene import CLOSED, LANES, SIDE_LANES, SPACING, Car
from drive_stack.planning.traffic import SAME_WAY, STANDING, Traffic

TOLL = 3.5  # for each lane between a lane and the route's
URGENT_TOLL, URGENT_TIME = 25.0, 15.0  # what it has risen by at the goal, and over how many seconds
ONCOMING_TOLL, RETURN_TOLL = 4.5, 15.0  # while it may be used to pass, and when it is to be left
BLOCKED_TOLL = 25.0  # over the next lane's, behind something that stands
PULLED_OUT = 5.0  # m/s at which that has faded to nothing
ROOM_SPEED = 15.0  # m/s; any faster, room to pull out would only harden a stop
NOTICE, NOTICE_TIME = 25.0, 4.0  # m and s ahead within which something may be passed
PASSING_ROOM = 0.7  # m; whatever is nearer to the body in its lane is in the way
RETURN_ROOM = 20.0  # m beyond it that must be free of a queue, and still have an oncoming lane
PASSING_TIME, PASSING_SPEED = 10.0, 5.0  # s for which the oncoming lane must be clear, reckoned at no less than m/s
RETURN_SLOPE = 0.03  # at which an edge that the car is over closes in again


def to_pass(view: View, traffic: Traffic, speed: float, car: Car) -> int | None:
    """The mode that holds the car up in the route's lane, unless it is the tail of a queue."""
    distance = traffic.station[:, 0] - view.station
    in_lane = np.abs(traffic.offset[:, 0]) < traffic.breadth[:, 0] + car.half_width + PASSING_ROOM
    ahead = traffic.modes.expected & in_lane & (distance > -car.half_length) & (traffic.pace[:, 0] > -STANDING)
    nearest = distance.min(where=ahead, initial=math.inf)
    queued = ahead & (distance > nearest + car.half_length) & (distance < nearest + RETURN_ROOM)
    if nearest > NOTICE + NOTICE_TIME * speed or queued.any():
        return None
    return int(np.argmax(ahead & (distance == nearest)))


def has_oncoming_lane(view: View, traffic: Traffic, slow: int | None) -> bool:
    """Whether there is a mode to pass, with an oncoming lane that goes on beyond it."""
    if slow is None:
        return False
    station = traffic.station[slow, 0]
    return bool(view.course.oncoming[view.row_at(station) : view.row_at(station + RETURN_ROOM) + 1].any(axis=1).all())


def has_way_round(view: View, traffic: Traffic, slow: int | None, speed: float) -> bool:
    """Whether there is a mode to pass by the oncoming lane, or one that will stay with an open lane beside it."""
    if slow is None:
        return False
    beside = speed < ROOM_SPEED and view.course.open_lanes[view.row_at(traffic.station[slow, 0])].sum() > 1
    return has_oncoming_lane(view, traffic, slow) or bool(beside and is_worth_passing(traffic, slow))


def is_worth_passing(traffic: Traffic, slow: int) -> bool:
    """A vehicle that stands, or someone who walks or cycles along the road: neither will speed up as a queue does."""
    if traffic.modes.vulnerable[slow]:
        return bool(traffic.pace[slow].min() > STANDING and traffic.alignment[slow].min() > SAME_WAY)
    return bool(traffic.pace[slow].max() < STANDING)


def is_opposed(view: View, traffic: Traffic, speed: float) -> bool:
    """Whether someone who comes the other way could be met while passing."""
    course, station, offset, pace = view.course, traffic.station[:, 0], traffic.offset[:, 0], traffic.pace[:, 0]
    right, left = course.passing_edges[np.clip(station // SPACING, 0, len(course.road) - 1).astype(int)].T
    met = traffic.modes.expected & (pace < -STANDING) & (offset > right) & (offset < left) & (station > view.station)
    return bool((met & (station - view.station < (max(speed, PASSING_SPEED) - pace) * PASSING_TIME)).any())


def levelled(tolls: Array, view: View, speed: float) -> Array:
    """Tolls (P, LANES) raised so that the car's track has one toll throughout, or it would stop short of a rise."""
    road = view.course.road
    track = np.argmin(np.abs(road["centres"] - view.offset) + CLOSED * ~view.course.open_lanes, axis=1)
    along = tolls[np.arange(len(road)), track]
    near = slice(view.row_at(view.station), view.row_at(view.station + NOTICE + NOTICE_TIME * speed) + 1)
    return tolls + np.maximum(along[near].max() - along, 0.0)[:, None]


def open_lanes(view: View, traffic: Traffic, speed: float, yaw: float, goal_time: float, car: Car) -> None:
    """Set the road's tolls and edges."""
    course, road, row = view.course, view.course.road, view.row_at(view.station)
    placed = view.destination.target.region is not None
    toll = TOLL + URGENT_TOLL * placed * max(0.0, 1 - goal_time / URGENT_TIME)
    tolls = toll * np.abs(np.arange(LANES) - SIDE_LANES)
    road["tolls"] = levelled(np.where(course.open_lanes, tolls, CLOSED), view, speed)

    slow = to_pass(view, traffic, speed, car)
    passing = has_oncoming_lane(view, traffic, slow) and not is_opposed(view, traffic, speed)
    reach = car.half_width + car.half_length * abs(math.sin(yaw - road["heading"][row]))
    if passing or not road["right"][row] + reach < view.offset < road["left"][row] - reach:
        road["tolls"] = np.where(
            course.oncoming, tolls - toll + (ONCOMING_TOLL if passing else RETURN_TOLL), road["tolls"]
        )
        road["right"], road["left"] = course.passing_edges.T
    # At a crawl, the gain of pulling out lies beyond the horizon.
    if slow is not None and is_worth_passing(traffic, slow):
        before = view.row_at(traffic.station[slow, -1])
        road["tolls"][:before, SIDE_LANES] += (BLOCKED_TOLL + toll) * max(0.0, 1 - speed / PULLED_OUT)
    widen_edges(view, reach, car)


def widen_edges(view: View, reach: float, car: Car) -> None:
    """Have an edge that the body is already over lead it back, and not stop it."""
    road, row = view.course.road, view.row_at(view.station)
    beyond = np.maximum(np.abs(SPACING * np.arange(len(road)) - view.station) - 2 * car.half_length, 0.0)
    for side, sign in zip(("right", "left"), SIGNS, strict=True):
        outermost = sign * view.offset + reach
        if (excess := outermost - sign * road[side][row]) > 0:
            widened = outermost + 2 * min(excess, EDGE_MARGIN) - RETURN_SLOPE * beyond
            road[side] = sign * np.maximum(sign * road[side], widened)
