"""Where the car is on its course, and the stretch of it that a cycle needs, brought into odom."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import maximum_filter1d

from drive_stack.core.arrays import Array
from drive_stack.core.goal import Goal, Target, Window
from drive_stack.core.planar import Pose, wrap
from drive_stack.core.polylines import arc_length
from drive_stack.core.vehicle import Vehicle
from drive_stack.maps.lane_map import LaneMap
from drive_stack.maps.routing import ALIGNED, NEARBY, Route, Router
from drive_stack.planning.course import Course, before_cusp, course_along, course_through
from drive_stack.planning.scene import SPACING, places_along, row_at

ALIGNMENT_TIME = 0.5  # s in which a correction of the map frame is taken up
ALIGNMENT_SPEED, ALIGNMENT_TURN_RATE = 0.5, 0.05  # m/s and rad/s, the fastest that the road is seen to move
RELOCATED = 5.0  # m of correction beyond which the car is somewhere else, and is routed afresh
ASTRAY = 5.0  # m outside the edges, likewise
BEHIND = 40.0  # m of road kept behind the car
SIGHT_TIME, LEAST_SIGHT = 8.0, 100.0  # s and m of road ahead
LEG = 500.0  # m of a route that are laid out at a time, beyond the sight
TIMED_SIGHT = 4000.0  # m within which a goal with a time sets the pace
RETRY_TIME = 1.0  # s between searches for a route
LIMIT_REACH = 15.0  # m before and after within which a track's highest limit counts, so that its stops are not copied
ENDLESS = (-math.inf, math.inf)
NO_TASK = "a goal or a route"


class Destination(NamedTuple):
    """A target in the course's terms. Without a region its windows are endless."""

    target: Target = Target()
    stations: Window = ENDLESS
    offsets: Window = ENDLESS


class Track(NamedTuple):
    """A way to drive without a map."""

    points: Array  # (N, 2) for the body's centre
    limits: Array  # (N,) m/s, or ∞


class View(NamedTuple):
    """The course from a little behind the car, in odom, with stations from its first row."""

    course: Course
    destination: Destination
    station: float  # of the body's centre
    offset: float
    turn: float  # rad, from a heading in the map to one in odom
    odom_from_map: Pose

    def row_at(self, station: float) -> int:
        return min(row_at(station), len(self.course.road) - 1)


def destination_on(course: Course, target: Target) -> Destination:
    """The first stretch of the course that is abreast of the target, and the target's breadth in its middle."""
    if target.region is None:
        return Destination(target)
    region, fine = shapely.make_valid(shapely.Polygon(target.region)), 0.25
    rows = np.arange(min(max(0, course.arrival_row - 1), len(course.road) - 1), len(course.road) - 0.9, fine)
    x, y, cos, sin, heading, own = (
        np.interp(rows, np.arange(len(course.road)), column)
        for column in (*(course.road[name] for name in ("x", "y", "cos", "sin", "heading")), course.own_lane)
    )
    distance = shapely.distance(region, shapely.points(x - own * sin, y + own * cos))
    abreast = distance <= distance.min() * 1.02
    if target.heading:
        astray = np.maximum(np.abs(wrap(heading - sum(target.heading) / 2)) - np.ptp(target.heading) / 2, 0.0)
        abreast &= astray <= astray[abreast].min() * 1.2
    abreast = np.append(abreast, False)
    first = int(np.argmax(abreast))
    last = first + int(np.argmin(abreast[first:])) - 1
    middle = (first + last) // 2
    offsets = own[middle] + np.arange(-8.0, 8.0, fine / 5)
    across = shapely.distance(
        region, shapely.points(x[middle] - offsets * sin[middle], y[middle] + offsets * cos[middle])
    )
    inside = offsets[across <= across.min()]
    return Destination(target, (rows[first] * SPACING, rows[last] * SPACING), (inside[0], inside[-1]))


def first_leg(route: Route, length: float) -> Route:
    """The beginning of a long route, so that laying it out does not hold up a cycle. A timed goal needs all of it."""
    if route.target.time is None:
        driven = 0.0
        for index, lane in enumerate(route.lanes[1 : route.arrival], 1):
            driven += arc_length(lane.centre)[-1]
            if driven > length:
                return Route(route.lanes[: index + 1], Target())
    return route


def misfit(road: Array, centre: Pose) -> Array:
    """The distance to each row, made too large to accept where the row runs another way."""
    askew = np.abs(wrap(road["heading"] - centre.yaw)) > ALIGNED
    return np.hypot(road["x"] - centre.x, road["y"] - centre.y) + NEARBY * askew


def nearest_row(road: Array, centre: Pose) -> int:
    """The first row that fits about as well as any, so that a lap begins at its start."""
    misfits = misfit(road, centre)
    return int(np.argmax(misfits < misfits.min() + SPACING))


class Navigator:
    def __init__(self, vehicle: Vehicle, lane_map: LaneMap | None, use_oncoming: bool) -> None:
        self.waiting_for = NO_TASK
        self._vehicle, self._use_oncoming = vehicle, use_oncoming
        self._router = Router(lane_map) if lane_map else None
        self._task: Goal | Track | None = None
        self._odom_from_map: Pose | None = None
        self._course: Course | None = None
        self._destination = Destination()
        self._row = 0
        self._searched_at = -math.inf

    def assign(self, task: Goal | Track | None) -> None:
        """Head for a goal, or along a track."""
        self._task, self._course, self._searched_at = task, None, -math.inf

    def reroute(self) -> None:
        """Search afresh for the way to a goal."""
        if isinstance(self._task, Goal):
            self.assign(self._task)

    def align(self, odom_from_map: Pose, pose: Pose, elapsed: float) -> None:
        """Move the map towards where the estimator now has it, about the car and gently, so the wheel is not jerked."""
        believed = (self._odom_from_map or odom_from_map).inverse().compose(pose)
        error = believed.inverse().compose(odom_from_map.inverse().compose(pose))
        distance = math.hypot(error.x, error.y)
        if distance > RELOCATED or abs(error.yaw) > ALIGNED / 2:
            self.assign(self._task)
        elif math.isfinite(elapsed):
            share = min(1.0, elapsed / ALIGNMENT_TIME)
            shift = min(share, ALIGNMENT_SPEED * elapsed / max(distance, 1e-9))
            turn = min(share, ALIGNMENT_TURN_RATE * elapsed / max(abs(error.yaw), 1e-9))
            error = Pose(error.x * shift, error.y * shift, error.yaw * turn)
        self._odom_from_map = pose.compose(believed.compose(error).inverse())

    def view(self, centre: Pose, speed: float, now: float) -> View | None:
        """The course about the body's centre, given in odom. None if there is none, and `waiting_for` says why."""
        if self._task is None or self._odom_from_map is None:
            self.waiting_for = NO_TASK if self._task is None else "the vehicle's place in the map frame"
            return None
        placed = self._odom_from_map.inverse().compose(centre)
        sight = max(LEAST_SIGHT, SIGHT_TIME * speed)
        if self._needs_route(placed, sight) and abs(now - self._searched_at) >= RETRY_TIME:
            self._searched_at = now
            self._find_course(placed, 3 * sight)
        if self._course is None:
            return None
        station, offset = self._advance(self._course, placed)
        first = max(0, self._row - row_at(BEHIND))
        end = max(station + sight, min(self._destination.stations[1], station + TIMED_SIGHT) if self._timed else 0.0)
        course = self._course.cut(first, max(row_at(end), self._row) + 2)
        road, turn = course.road, self._odom_from_map.yaw
        turn += math.tau * round((centre.yaw - turn - road["heading"][self._row - first]) / math.tau)
        road["x"], road["y"] = self._odom_from_map.apply(course.line).T
        road["heading"] += turn
        road["cos"], road["sin"] = np.cos(road["heading"]), np.sin(road["heading"])
        near, far = (bound - first * SPACING for bound in self._destination.stations)
        destination = self._destination._replace(stations=(near, far))
        return View(course, destination, station - first * SPACING, offset, turn, self._odom_from_map)

    @property
    def _timed(self) -> bool:
        return self._destination.target.time is not None and self._destination.target.region is not None

    def _advance(self, course: Course, placed: Pose) -> tuple[float, float]:
        station, offset, _ = places_along(course.road, np.array([self._row]), np.array([[complex(placed.x, placed.y)]]))
        self._row = min(max(self._row, row_at(station.item())), len(course.road) - 1)
        return station.item(), offset.item()

    def _needs_route(self, placed: Pose, sight: float) -> bool:
        if self._course is None:
            return True
        station, offset = self._advance(self._course, placed)
        running_out = not self._course.dead_end and station + sight > len(self._course.road) * SPACING
        if running_out and station > self._destination.stations[1]:  # the goal is behind, and the road goes on
            self._task = Goal((Target(),))
        right, left = self._course.passing_edges[self._row]
        turned = abs(wrap(self._course.road["heading"][self._row] - placed.yaw)) > math.pi / 2
        astray = not right - ASTRAY < offset < left + ASTRAY or station < self._row * SPACING - BEHIND / 2
        return running_out or turned or astray

    def _find_course(self, placed: Pose, onward: float) -> None:
        self._course = None
        if isinstance(self._task, Track):
            self._take_track(self._task, placed)
        elif self._task is None or self._router is None:
            self.waiting_for = "a map to find the goal on, or a route"
        elif route := self._router.route(placed, self._task.targets, onward):
            route = first_leg(route, LEG + onward)
            self._course = course_along(route, self._router, self._vehicle, self._use_oncoming)
            self._destination = destination_on(self._course, route.target)
            first_lane = row_at(arc_length(route.lanes[0].centre)[-1]) + 1
            self._row = nearest_row(self._course.road[:first_lane], placed)
        else:
            self.waiting_for = "a goal that the lanes lead to from here"

    def _take_track(self, track: Track, placed: Pose) -> None:
        points, limits = track
        if not np.ptp(points, axis=0).any():  # one point is a place to drive straight to
            points = np.array([placed[:2], points[0]])
        along, points = arc_length(track.points), before_cusp(points)
        course, length = course_through(points, self._vehicle), arc_length(points)[-1]
        nearest = np.searchsorted(along, SPACING * np.arange(len(course.road))).clip(max=len(along) - 1)
        course.road["top_speed"] = maximum_filter1d(limits[nearest], 2 * row_at(LIMIT_REACH) + 1)
        self._row = nearest_row(course.road, placed)
        self._destination = Destination(Target(speed=(0.0, 0.0)), (length, length))
        if misfit(course.road[self._row], placed) < NEARBY:
            self._course = course
        self.waiting_for = "a route that passes the vehicle, the way it faces"
