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
from drive_stack.planning.scene import LANES, ROAD, SIDE_LANES, SPACING, table

RIGHT, LEFT = 0, 1
SIGNS = np.array([-1.0, 1.0])
SMOOTHING = 12.0  # m, the length of the wiggles that are taken out where the tolerance allows
TOLERANCE = 0.15  # m by which smoothing may move the line
BLEND = 50.0  # m over which the line crosses to another lane
TAPER = 0.3  # the steepest that an edge closes in or opens out
ROUTE_ROOM = 0.85  # m beside the body on a route without a map
SPARE_ROOM = 0.3  # m
TURNING_ROOM = 2.2  # times the room that the body sweeps, since the wheel takes time to turn
CUSP = 2.0  # rad within a few metres, where a route doubles back and so must end
# Across the road at one row, with offsets from the centre of the route's lane.
SECTION = table(
    "limit",
    *(("centres", float, LANES), ("open", bool, LANES), ("oncoming", bool, LANES)),
    *(("edges", float, 2), ("passing_edges", float, 2)),
)


class Course(NamedTuple):
    road: Array  # (P,) ROAD. Its edges enclose the lanes of this direction, and `top_speed` is the limit or ∞
    open_lanes: Array  # (P, LANES) whether a lane of this direction is there
    oncoming: Array  # (P, LANES) whether a lane of the other direction is there
    passing_edges: Array  # (P, 2) right and left, with the oncoming lane
    lanes: Array  # (P,) the id of the route's lane, or −1 without a map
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
        beside = self.open_lanes[rows], self.oncoming[rows], self.passing_edges[rows]
        return Course(self.road[rows].copy(), *beside, self.lanes[rows], dead_end)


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
    wanted = least + SPARE_ROOM + TURNING_ROOM * sweep(road, vehicle)
    rows, sides = np.nonzero(room < wanted)
    wanted = wanted[rows]
    tried = room[rows, sides, None] + (wanted - room[rows, sides, None]) * np.linspace(0, 1, 13)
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
    return Course(road, own, np.zeros_like(own), edges, np.full(len(road), -1), dead_end=True)


def joined(lanes: list[Lane]) -> tuple[Array, Array, Array]:
    """An evenly spaced line along lanes, the points of their centres beside it, and the index of each one's lane.

    Where the route changes lanes, the line is shifted to go on from where it was, by a shift that then fades.
    """
    lengths = np.array([arc_length(lane.centre)[-1] for lane in lanes])
    starts = np.cumsum(lengths) - lengths
    pieces = [np.linspace(0, length, math.ceil(2 * length / SPACING) + 2) for length in lengths]
    centre = np.concatenate([points_at(lane.centre, piece) for lane, piece in zip(lanes, pieces, strict=True)])
    owner = np.repeat(np.arange(len(lanes)), list(map(len, pieces)))
    along, line = starts[owner] + np.concatenate(pieces), centre.copy()
    for index in range(1, len(lanes)):
        rows = slice(np.searchsorted(owner, index), np.searchsorted(along, starts[index] + BLEND))
        fade = (1 + np.cos(np.pi * (along[rows] - starts[index]) / BLEND)) / 2
        line[rows] += np.outer(fade, lanes[index - 1].centre[-1] - lanes[index].centre[0])
    along = arc_length(line)
    x, y, centre_x, centre_y, whose = (np.interp(stations(along[-1]), along, v) for v in (*line.T, *centre.T, owner))
    return np.column_stack([x, y]), np.column_stack([centre_x, centre_y]), np.round(whose)


def neighbours(lane: Lane, lanes: dict[int, Lane], side: int) -> list[Lane]:
    """The lanes of the same direction outwards from a lane, that one first."""
    row = [lane]
    while len(row) < SIDE_LANES and (key := (row[-1].right_neighbour, row[-1].left_neighbour)[side]) in lanes:
        row.append(lanes[key])
    return row


def oncoming_beside(lane: Lane, lanes: dict[int, Lane], side: int) -> Lane | None:
    if lane.oncoming not in lanes:
        return None
    middles = shapely.points([bound[len(bound) // 2] for bound in (lane.right, lane.left)])
    return lanes[lane.oncoming] if np.argmin(distance_to(lanes[lane.oncoming].centre, middles)) == side else None


def distance_to(line: Array, points: Array) -> Array:
    return shapely.distance(shapely.LineString(line), points)


def cross_sections(lane: Lane, points: Array, lanes: dict[int, Lane], use_oncoming: bool) -> Array:
    """SECTION rows at points (N, 2) of a lane's centre."""
    sections, points = np.zeros(len(points), SECTION), shapely.points(points)
    sections["limit"], sections["open"][:, SIDE_LANES] = lane.speed_limit or math.inf, True
    for side, sign in ((RIGHT, -1), (LEFT, 1)):
        row = neighbours(lane, lanes, side)
        edge = sign * distance_to((row[-1].right, row[-1].left)[side], points)
        sections["edges"][:, side] = sections["passing_edges"][:, side] = edge
        for count, beside in enumerate(row[1:], 1):
            slot = SIDE_LANES + sign * count
            sections["centres"][:, slot], sections["open"][:, slot] = sign * distance_to(beside.centre, points), True
        if use_oncoming and (other := oncoming_beside(row[-1], lanes, side)):
            slot = SIDE_LANES + sign * len(row)
            sections["centres"][:, slot], sections["oncoming"][:, slot] = sign * distance_to(other.centre, points), True
            sections["passing_edges"][:, side] = sign * distance_to((other.left, other.right)[side], points)
    return sections


def leftwards(shift: Array, road: Array) -> Array:
    """The part (P, 1) of a shift (P, 2) that is across the road."""
    return (shift[:, 1] * road["cos"] - shift[:, 0] * road["sin"])[:, None]


def course_along(route: Route, router: Router, vehicle: Vehicle, use_oncoming: bool) -> Course:
    line, centre, owner = joined(route.lanes)
    road = road_along(line)
    sections = np.concatenate(
        [cross_sections(lane, centre[owner == n], router.lanes, use_oncoming) for n, lane in enumerate(route.lanes)]
    )
    road["top_speed"] = sections["limit"]
    for slot, there in enumerate((sections["open"] | sections["oncoming"]).T):
        if there.any():  # a lane's centre is defined throughout, to be interpolated
            road["centres"][:, slot] = np.interp(
                np.arange(len(road)), np.flatnonzero(there), sections["centres"][there, slot]
            )
    # The lanes' centres are smoothed along with the line, but their edges stay where they are.
    road["centres"] += leftwards(centre - line, road)
    change = np.diff(road["centres"][:, SIDE_LANES], prepend=road["centres"][0, SIDE_LANES])
    road["drift"] = np.cumsum(change * (np.abs(change) < TAPER * SPACING))  # a jump is the route taking another lane
    moved = leftwards(centre - np.column_stack([road["x"], road["y"]]), road)
    road["right"], road["left"] = passable(road, sections["edges"] + moved, router, vehicle).T
    passing_edges = passable(road, sections["passing_edges"] + moved, router, vehicle)
    arrival_row = int(np.searchsorted(owner, route.arrival))
    ids = np.array([lane.id for lane in route.lanes])[owner.astype(int)]
    return Course(road, sections["open"], sections["oncoming"], passing_edges, ids, route.dead_end, arrival_row)
