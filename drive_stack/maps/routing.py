"""Which lanes lead to a goal: Dijkstra's search over successors and lane changes.

A route lists one lane for each stretch of road: the one by which that stretch is left. Where a lane does not follow
on from the one before it, the car changes lanes.
"""

import heapq
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from drive_stack.core.arrays import Array
from drive_stack.core.goal import Target
from drive_stack.core.planar import Pose, wrap
from drive_stack.core.polylines import points_at
from drive_stack.maps.lane_map import Lane, LaneMap

NEARBY = 4.5  # m from a lane's centre line, within which the car may be taken to be on it
ALIGNED = 1.2  # rad, likewise
# Costs are in metres of driving.
OFFSET_COST, ASKEW_COST = 8.0, 100.0  # per m² and rad² between the car and its first lane
CHANGE_COST = 15.0
DELAY_COST = 0.01  # per metre driven before a change, so that changes come early
CHANGE_ROOM, CRAMPED_COST = 10.0, 100.0  # a change with less of the lane left than this costs that much more
TURN_COST, DEAD_END_COST = 4.0, 0.5  # per rad and per lane, when there is no goal to decide the way
ASTRAY_LENGTH = 3.0  # m by which a lane misses a target, for each rad outside its headings
NEAR_MISS = 1.0  # m by which a lane may miss a target, if no better one can be reached
CLIPPING = 0.6  # of the longest way through a target
SAMPLING = 0.5  # m
SEAM = 0.03  # m of gap between lanes that is still road


class Route(NamedTuple):
    lanes: list[Lane]
    target: Target
    arrival: int = 0  # the index of the lane that meets the target
    dead_end: bool = False  # the road ends with the last lane


def heading_at(lane: Lane, distance: float) -> float:
    dx, dy = np.diff(points_at(lane.centre, np.array([distance - 1.0, distance + 1.0])), axis=0)[0]
    return math.atan2(dy, dx)


class Router:
    def __init__(self, lane_map: LaneMap) -> None:
        self.lanes = lane_map.lanes
        self._ids = list(self.lanes)
        self._lines = {key: shapely.LineString(lane.centre) for key, lane in self.lanes.items()}
        self._tree = shapely.STRtree(list(self._lines.values()))
        self._surface = shapely.STRtree([shapely.Polygon(lane.outline) for lane in self.lanes.values()])

    def paved(self, x: Array, y: Array) -> Array:
        """Whether each point is on some lane."""
        hits = self._surface.query(shapely.points(x.ravel(), y.ravel()), "dwithin", SEAM)[0]
        return np.isin(np.arange(x.size), hits).reshape(x.shape)

    def route(self, centre: Pose, targets: Sequence[Target], onward: float) -> Route | None:
        """The cheapest way to any target, and `onward` metres more. A target without a region needs no way."""
        starts = self._starts(centre)
        if not starts:
            return None
        if anywhere := [target for target in targets if target.region is None]:
            first = min(starts, key=lambda key: starts[key][1] + self._bending(self.lanes[key], centre.yaw))
            return self._continue(Route([self.lanes[first]], anywhere[0]), onward)
        for choosy in (True, False):
            if found := self._search(starts, [(target, self._reaching(target, choosy)) for target in targets]):
                return self._continue(found, onward)
        return None

    def _near(self, shape: shapely.Geometry, distance: float) -> list[int]:
        return [self._ids[index] for index in sorted(self._tree.query(shape, "dwithin", distance))]

    def _known(self, keys: Sequence[int | None]) -> list[Lane]:
        return [self.lanes[key] for key in keys if key in self.lanes]

    def _starts(self, centre: Pose) -> dict[int, tuple[float, float]]:
        """The lanes that the car may be on, each with its distance along it and the cost of the misfit."""
        point, starts = shapely.Point(centre.x, centre.y), {}
        for key in self._near(point, NEARBY):
            along = self._lines[key].project(point)
            askew = wrap(heading_at(self.lanes[key], along) - centre.yaw)
            if abs(askew) < ALIGNED:
                starts[key] = along, OFFSET_COST * self._lines[key].distance(point) ** 2 + ASKEW_COST * askew**2
        return starts

    def _reaching(self, target: Target, choosy: bool) -> dict[int, float]:
        """The lanes that run through a target the right way, each with the distance at which it leaves it.

        If `choosy`, only those that fit it best: not lanes that only clip a region, as those of a junction do.
        """
        region = shapely.make_valid(shapely.Polygon(target.region))
        window, passes = target.heading or (-math.pi, math.pi), {}
        for key in self._near(region, NEARBY / 2):
            along = np.arange(SAMPLING / 2, max(self._lines[key].length, SAMPLING), SAMPLING)
            behind, points, ahead = (points_at(self.lanes[key].centre, along + by) for by in (-1.0, 0.0, 1.0))
            astray = np.abs(wrap(np.arctan2(*(ahead - behind).T[::-1]) - sum(window) / 2)) - np.ptp(window) / 2
            misses = shapely.distance(region, shapely.points(points)) + ASTRAY_LENGTH * np.maximum(astray, 0.0)
            passes[key] = along, misses
        if not choosy:
            return {key: along[miss.argmin()] for key, (along, miss) in passes.items() if miss.min() < NEAR_MISS}
        nearest = min([NEARBY / 2, *(misses.min() for _, misses in passes.values())])
        within = {key: along[misses <= nearest * 1.05] for key, (along, misses) in passes.items()}
        longest = max(map(len, within.values()), default=0)
        return {key: along[-1] for key, along in within.items() if len(along) > CLIPPING * longest}

    def _search(
        self, starts: dict[int, tuple[float, float]], goals: list[tuple[Target, dict[int, float]]]
    ) -> Route | None:
        """A node is a lane, and whether it is still beside the car: a goal behind the car there takes a loop."""
        queue: list[tuple[float, int, float, tuple[int, ...]]]  # cost, lane, distance along it, the route so far
        queue = [(misfit, key, along, (key,)) for key, (along, misfit) in starts.items()]
        heapq.heapify(queue)
        settled: set[tuple[int, bool]] = set()
        while queue:
            cost, key, along, way = heapq.heappop(queue)
            if (key, len(way) == 1) in settled:
                continue
            settled.add((key, len(way) == 1))
            for target, leaves_at in goals:
                if along <= leaves_at.get(key, -math.inf):
                    return Route(self._known(way), target, len(way) - 1)
            lane, length = self.lanes[key], self._lines[key].length
            for successor in self._known(lane.successors):
                heapq.heappush(queue, (cost + length - along, successor.id, 0.0, (*way, successor.id)))
            change = CHANGE_COST + DELAY_COST * cost + CRAMPED_COST * (length - along < CHANGE_ROOM)
            for beside in self._known([lane.left_neighbour, lane.right_neighbour]):
                abreast = along / max(length, SAMPLING) * self._lines[beside.id].length
                heapq.heappush(queue, (cost + change, beside.id, abreast, (*way[:-1], beside.id)))
        return None

    def _bending(self, lane: Lane, heading: float) -> float:
        """The cost of taking a lane for no reason: how far it turns from a heading, and whether it leads nowhere."""
        return TURN_COST * abs(wrap(self._last_heading(lane) - heading)) + DEAD_END_COST * (not lane.successors)

    def _last_heading(self, lane: Lane) -> float:
        return heading_at(lane, self._lines[lane.id].length)

    def _continue(self, route: Route, distance: float) -> Route:
        """Go straight on beyond a route's last lane, changing out of a lane that ends."""
        lanes, placed = list(route.lanes), route.target.region is not None
        while distance > 0:
            beside = self._known([lanes[-1].left_neighbour, lanes[-1].right_neighbour])
            exits = [lane for lane in (lanes[-1], *beside) if self._known(lane.successors)]
            if not exits:
                return route._replace(lanes=lanes, dead_end=True)
            if not placed or len(lanes) > len(route.lanes):
                lanes[-1] = exits[0]
            lanes.append(
                min(self._known(exits[0].successors), key=partial(self._bending, heading=self._last_heading(exits[0])))
            )
            distance -= max(self._lines[lanes[-1].id].length, SAMPLING)
        return route._replace(lanes=lanes)
