"""A route as a smooth reference line with the lanes and edges beside it, in the map frame."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy.linalg import solveh_banded

from drive_stack.core.arrays import Array
from drive_stack.core.planar import wrap
from drive_stack.core.polylines import arc_length, points_at
from drive_stack.core.vehicle import Vehicle
from drive_stack.maps.lane_map import Lane
from drive_stack.maps.routing import Route, Router
from drive_stack.planning.constraints import EDGE_MARGIN
from drive_stack.planning.scene import LANES, ROAD, SIDE_LANES, SPACING

RIGHT, LEFT = 0, 1
SIGNS = np.array([-1.0, 1.0])
SMOOTHING = 12.0  # m, the length of the wiggles that are taken out where the tolerance allows
TOLERANCE = 0.15  # m by which smoothing may move the line
BLEND = 50.0  # m over which the line crosses to another lane
TAPER = 0.3  # the steepest that an edge closes in or opens out
ROUTE_ROOM = 0.85  # m beside the body on a route without a map
SPARE_ROOM = 0.3  # m
CUSP = 2.0  # rad within a few metres, where a route doubles back and so must end


class Course(NamedTuple):
    road: Array  # (P,) ROAD. Its edges enclose the lanes of this direction, and `top_speed` is the limit or ∞
    open_lanes: Array  # (P, LANES) whether a lane of this direction is there
    oncoming: Array  # (P, LANES) whether a lane of the other direction is there
    passing_edges: Array  # (P, 2) right and left, with the oncoming lane
    dead_end: bool
    arrival_row: int = 0  # where the lane that meets the target begins

    @property
    def line(self) -> Array:
        return np.column_stack([self.road["x"], self.road["y"]])

    @property
    def own_lane(self) -> Array:
        """The offset of the route's lane."""
        return self.road["centres"][:, SIDE_LANES]

    def cut(self, first: int, end: int) -> "Course":
        """A copy of some rows."""
        rows, dead_end = slice(first, end), self.dead_end and end >= len(self.road)
        return Course(
            self.road[rows].copy(), self.open_lanes[rows], self.oncoming[rows], self.passing_edges[rows], dead_end
        )


def smooth(line: Array) -> Array:
    """Whittaker's smoother on third differences, with more weight on each point that strays beyond the tolerance."""
    count, third = len(line), np.array([-1.0, 3.0, -3.0, 1.0])
    if count < len(third):
        return line
    stiffness = np.zeros((len(third), count))
    for band in range(len(third)):
        stiffness[band, : count - band] = np.convolve(np.ones(count - 3), third[band:] * third[: len(third) - band])
    weights, local = np.full(count, (2 * SPACING / SMOOTHING) ** 6), line - line[0]
    for _ in range(12):
        bands = np.vstack([stiffness[0] + weights, stiffness[1:]])
        smoothed = solveh_banded(bands, weights[:, None] * local, lower=True)
        weights = np.minimum(weights * np.clip(np.hypot(*(smoothed - local).T) / TOLERANCE, 1.0, 2.0) ** 2, 1.0)
    return smoothed + line[0]


def stations(length: float) -> Array:
    return SPACING * np.arange(max(2, math.floor(length / SPACING) + 1))


def road_along(line: Array) -> Array:
    """Rows for an evenly spaced line, with no lanes or edges yet."""
    road, line = np.zeros(len(line), ROAD), smooth(line)
    dx, dy = np.gradient(line, axis=0).T
    heading = np.unwrap(np.arctan2(dy, dx))
    road["x"], road["y"], road["top_speed"] = line[:, 0], line[:, 1], math.inf
    road["heading"], road["cos"], road["sin"] = heading, np.cos(heading), np.sin(heading)
    road["curvature"] = np.gradient(heading, SPACING)
    return road


def tapered(room: Array) -> Array:
    """The largest values (P, ...) not above these that change no faster than the taper."""
    ramp = (TAPER * SPACING * np.arange(len(room))).reshape(-1, *[1] * (room.ndim - 1))
    behind, ahead = np.minimum.accumulate(room - ramp) + ramp, np.minimum.accumulate((room + ramp)[::-1])[::-1] - ramp
    return np.minimum(behind, ahead)


def sweep(road: Array, vehicle: Vehicle) -> Array:
    """The room (P, 1) beyond its half width that the body needs, for its centre to follow the line through bends."""
    swing = np.abs(road["curvature"]) * vehicle.length * (vehicle.length / 8 + vehicle.centre_offset / 2)
    return -tapered(-swing)[:, None]


def passable(road: Array, edges: Array, router: Router, vehicle: Vehicle) -> Array:
    """Edges (P, 2), tapered. Where the body needs more room, as in a junction, they widen over other lanes."""
    room, least = edges * SIGNS, vehicle.width / 2 + EDGE_MARGIN
    rows, sides = np.nonzero(room < least + SPARE_ROOM + sweep(road, vehicle))
    wanted = least + SPARE_ROOM + sweep(road, vehicle)[rows]
    tried = room[rows, sides, None] + (wanted - room[rows, sides, None]) * np.linspace(0, 1, 9)
    offsets, at = tried[:, 1:] * SIGNS[sides, None], road[rows, None]
    paved = router.paved(at["x"] - offsets * at["sin"], at["y"] + offsets * at["cos"])
    room[rows, sides] = tried[np.arange(len(rows)), np.cumprod(paved, axis=1).sum(axis=1)]
    return np.maximum(tapered(room), least) * SIGNS


def before_cusp(points: Array) -> Array:
    """Points (N, 2) up to where they first double back, which a car that only drives forwards cannot do."""
    along = arc_length(points)
    dx, dy = np.diff(points_at(points, stations(along[-1])), axis=0).T
    heading = np.arctan2(dy, dx)
    cusps = np.flatnonzero(np.abs(wrap(heading[2:] - heading[:-2])) > CUSP)
    end = (cusps[0] + 1) * SPACING if len(cusps) else along[-1]
    return points_at(points, np.append(along[along < end], end))


def course_through(points: Array, vehicle: Vehicle) -> Course:
    """A single lane along points (N, 2)."""
    road = road_along(points_at(points, stations(arc_length(points)[-1])))
    edges = SIGNS * (vehicle.width / 2 + ROUTE_ROOM + sweep(road, vehicle))
    road["right"], road["left"] = edges.T
    own = np.tile(np.arange(LANES) == SIDE_LANES, (len(road), 1))
    return Course(road, own, np.zeros_like(own), edges, dead_end=True)


def joined(lanes: list[Lane]) -> list[Array]:
    """The lanes' centre lines, each shifted to begin where the last one ended, by a shift that then fades."""
    pieces: list[Array] = []
    shifts: list[tuple[float, Array]] = []
    travelled = 0.0
    for index, lane in enumerate(lanes):
        length = arc_length(lane.centre)[-1]
        along = np.linspace(0, length, math.ceil(2 * length / SPACING) + 2)
        if index:
            shifts = [shift for shift in shifts if shift[0] > travelled - BLEND]
            shifts.append((travelled, lanes[index - 1].centre[-1] - lane.centre[0]))
        centre = points_at(lane.centre, along)
        fades = (
            np.outer(1 + np.cos(np.pi * np.minimum((along + travelled - at) / BLEND, 1)), by / 2) for at, by in shifts
        )
        pieces.append(np.column_stack([centre + sum(fades), centre, np.full(len(along), index)]))
        travelled += length
    return pieces


def cross_section(lane: Lane, lanes: dict[int, Lane], side: int) -> tuple[list[Lane], Lane | None]:
    """The lanes of the same direction outwards from a lane, that one first, and an oncoming lane beyond them."""
    row = [lane]
    while len(row) < SIDE_LANES and (key := (row[-1].right_neighbour, row[-1].left_neighbour)[side]) in lanes:
        row.append(lanes[key])
    last = row[-1]
    if last.oncoming not in lanes:
        return row, None
    line = shapely.LineString(lanes[last.oncoming].centre)
    distances = [line.distance(shapely.Point(bound[len(bound) // 2])) for bound in (last.right, last.left)]
    return row, lanes[last.oncoming] if np.argmin(distances) == side else None


def distance_to(line: Array, points: Array) -> Array:
    return shapely.distance(shapely.LineString(line), points)


def course_along(route: Route, router: Router, vehicle: Vehicle, use_oncoming: bool) -> Course:
    dense = np.concatenate(joined(route.lanes))
    along = arc_length(dense[:, :2])
    samples = np.column_stack([np.interp(stations(along[-1]), along, column) for column in dense.T])
    line, centre, owner = samples[:, :2], samples[:, 2:4], np.round(samples[:, 4])
    road = road_along(line)
    centres, oncoming = np.full((len(road), LANES), np.nan), np.zeros((len(road), LANES), bool)
    edges, passing_edges = np.zeros((2, len(road), 2))
    centres[:, SIDE_LANES] = 0.0
    for index, lane in enumerate(route.lanes):
        rows = np.flatnonzero(owner == index)
        points = shapely.points(centre[rows])
        road["top_speed"][rows] = lane.speed_limit or math.inf
        for side, sign in ((RIGHT, -1), (LEFT, 1)):
            row, opposite = cross_section(lane, router.lanes, side)
            opposite = opposite if use_oncoming else None
            edges[rows, side] = passing_edges[rows, side] = sign * distance_to(
                (row[-1].right, row[-1].left)[side], points
            )
            for count, beside in enumerate(row[1:] + [opposite] * (opposite is not None), 1):
                centres[rows, SIDE_LANES + sign * count] = sign * distance_to(beside.centre, points)
            if opposite:
                oncoming[rows, SIDE_LANES + sign * len(row)] = True
                passing_edges[rows, side] = sign * distance_to((opposite.left, opposite.right)[side], points)

    def leftwards(shift: Array) -> Array:
        return (shift[:, 1] * road["cos"] - shift[:, 0] * road["sin"])[:, None]

    there = np.isfinite(centres)
    for lane in np.flatnonzero(there.any(axis=0)):  # a lane's centre is defined throughout, to be interpolated
        known = np.flatnonzero(there[:, lane])
        road["centres"][:, lane] = np.interp(np.arange(len(road)), known, centres[known, lane])
    road["centres"] += leftwards(centre - line)
    moved = leftwards(centre - np.column_stack([road["x"], road["y"]]))
    road["right"], road["left"] = passable(road, edges + moved, router, vehicle).T
    passing_edges = passable(road, passing_edges + moved, router, vehicle)
    arrival_row = int(np.searchsorted(owner, route.arrival))
    return Course(road, there & ~oncoming, oncoming, passing_edges, route.dead_end, arrival_row)
