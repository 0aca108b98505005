"""Where lanes cross or merge and who goes first there, worked out for each lane when it is first asked about.

Points and directions are complex numbers, x + iy, in the map frame.
"""

import cmath
import heapq
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from drive_stack.core.arrays import Array
from drive_stack.core.polylines import points_at
from drive_stack.maps.lane_map import Lane, LaneMap, Sign, StopLine

SAMPLING = 0.5  # m
TOUCHING, WELL_CLEAR = (
    2.3,
    3.0,
)  # m between two centre lines, at which cars on them may touch, and at which one may wait
NOSING_OUT = 0.3  # m that it may close in by while waiting, where the lanes are never well clear
KINSHIP = 25.0  # m upstream; lanes that were one lane so recently are parting, not meeting
PIECE = 15.0  # m; a longer lane before a junction's is a street, and no part of it
APPROACH = 110.0  # m upstream of a conflict within which its traffic is looked for
ON_LANE, HEADING_LENGTH = 2.2, 3.0  # m from a centre line within which a car is on it; m that a radian counts as
TURNING, ABEAM = 0.7, math.pi / 4  # rad: the least turn; the least angle to a road that comes from the side
HEAD_ON = -0.95  # the cosine between the two directions of one road


class Entry(NamedTuple):
    """The way into a junction that leads to a lane."""

    lanes: frozenset[int]  # from where its rules are posted up to the lane
    stop_line: StopLine | None
    yields_to: frozenset[int]
    direction: complex  # on entering
    turn: float  # rad to the left, from there to the lane's end
    length: float  # m, likewise


@dataclass(eq=False)
class Conflict:
    """Where another lane crosses or joins a lane."""

    places: Array  # (3,) on the lane: where to wait, and where the conflict begins and ends
    merges: bool
    gives_way: bool
    held_by_light: bool  # the other comes from the side past a light, so it has red while this lane has green
    start: complex  # of the conflict, on the other lane
    length: float  # m of the other lane
    mouth: float  # m from the other lane's entry to `start`
    stretches: list[tuple[Lane, float]]  # the other lane and those before it, each with the distance from it to `start`

    def distance_to_go(self, position: Array, direction: Array) -> Array:
        """How far each of some road users is from `start` along the lanes that lead there; NaN if not on them."""
        tree, distances = self._approach
        return distances[tree.query(_poses(position, direction), distance_upper_bound=ON_LANE)[1]]

    @cached_property
    def _approach(self) -> tuple[KDTree, Array]:
        along, points, directions = zip(*(_sampled(lane) for lane, _ in self.stretches), strict=True)
        distances = np.concatenate([far - each for (_, far), each in zip(self.stretches, along, strict=True)])
        near = distances < APPROACH
        tree = KDTree(_poses(np.concatenate(points), np.concatenate(directions))[near])
        return tree, np.append(distances[near], math.nan)


class Crossing(NamedTuple):
    crosswalk: int  # its place in the map's list
    places: Array  # (2,) on the lane, where it begins and ends


class Layout(NamedTuple):
    """What a lane meets."""

    line: complex | None  # where its stop line is
    conflicts: list[Conflict]
    crossings: list[Crossing]


def _poses(position: Array, direction: Array) -> Array:
    return np.column_stack([position, HEADING_LENGTH * direction]).astype(complex).view(float)


def _sampled(lane: Lane) -> tuple[Array, Array, Array]:
    """Distances along a lane's centre, and the points and directions there."""
    length = shapely.LineString(lane.centre).length
    along = np.linspace(0, length, math.ceil(length / SAMPLING) + 2)
    points = points_at(lane.centre, along) @ np.array([1, 1j])
    return along, points, np.exp(1j * np.angle(np.gradient(points)))


class Junctions:
    def __init__(self, lane_map: LaneMap) -> None:
        self.lanes = lane_map.lanes
        self.crosswalks = [shapely.make_valid(shapely.Polygon(outline)) for outline in lane_map.crosswalks]
        self._keys = list(self.lanes)
        self._lines = {key: shapely.LineString(lane.centre) for key, lane in self.lanes.items()}
        self._tree, self._crosswalk_tree = shapely.STRtree(list(self._lines.values())), shapely.STRtree(self.crosswalks)
        self._before: dict[int, list[int]] = defaultdict(list)
        for key, lane in self.lanes.items():
            for successor in lane.successors:
                self._before[successor].append(key)
        self.layout, self._entry = cache(self._find_layout), cache(self._find_entry)
        self._samples = cache(lambda key: _sampled(self.lanes[key]))

    def _find_layout(self, key: int) -> Layout:
        lane, line, kin = self.lanes[key], self._lines[key], self._upstream(key, KINSHIP).keys()
        beside = (lane.left_neighbour, lane.right_neighbour, lane.oncoming)
        near = [self._keys[index] for index in sorted(self._tree.query(line, "dwithin", TOUCHING))]
        others = [other for other in near if other not in beside and kin.isdisjoint(self._upstream(other, KINSHIP))]
        points, crossings = self._samples(key)[1], []
        for index in sorted(self._crosswalk_tree.query(line, "intersects")):
            if len(within := points[shapely.intersects_xy(self.crosswalks[index], points.real, points.imag)]):
                crossings.append(Crossing(int(index), within[[0, -1]]))
        stop = None
        if lane.stop_line:
            stop = complex(*shapely.shortest_line(shapely.LineString(lane.stop_line.ends), line).coords[0])
        return Layout(stop, list(filter(None, (self._conflict(key, other) for other in others))), crossings)

    def _upstream(self, key: int, reach: float, avoided: int | None = None) -> dict[int, float]:
        """A lane and those that end within reach before it, each with the distance from its start to the lane's."""
        found: dict[int, float] = {}
        queue = [(0.0, key)]
        while queue:
            distance, key = heapq.heappop(queue)
            if key not in found and key != avoided:
                found[key] = distance
                for before in self._before[key] if distance < reach else ():
                    heapq.heappush(queue, (distance + self._lines[before].length, before))
        return found

    def _conflict(self, key: int, other: int) -> Conflict | None:
        (_, points, directions), (along, theirs, their_directions) = self._samples(key), self._samples(other)
        apart = shapely.distance(self._lines[other], shapely.points(points.real, points.imag))
        own = np.flatnonzero(apart < TOUCHING)
        met = np.flatnonzero(shapely.dwithin(self._lines[key], shapely.points(theirs.real, theirs.imag), TOUCHING))
        if not len(own) or not len(met):
            return None
        if apart[[0, -1]].max() < TOUCHING and (directions[0] * their_directions[-1].conjugate()).real < HEAD_ON:
            return None
        before = apart[: own[0]]
        wait = np.flatnonzero(before >= min(WELL_CLEAR, before.max(initial=0.0) - NOSING_OUT)).max(initial=0)
        mine, foreign = self._entry(key), self._entry(other)
        abeam = ABEAM < abs(cmath.phase(foreign.direction / mine.direction)) < math.pi - ABEAM
        upstream, start = self._upstream(other, APPROACH, avoided=key), along[met[0]]
        return Conflict(
            points[[wait, own[0], own[-1]]],
            merges=not set(self.lanes[key].successors).isdisjoint(self.lanes[other].successors),
            gives_way=_gives_way(mine, foreign),
            held_by_light=abeam and bool(foreign.stop_line and foreign.stop_line.light),
            start=theirs[met[0]],
            length=along[met[-1]] - start,
            mouth=foreign.length - along[-1] + start,
            stretches=[(self.lanes[name], distance + start) for name, distance in upstream.items()],
        )

    def _find_entry(self, key: int) -> Entry:
        """Walk back to where the rules are posted, or else to where the lanes part."""
        way, length = [self.lanes[key]], self._lines[key].length
        direction = self._samples(key)[2][0]
        while not (way[-1].stop_line or way[-1].yields_to) and len(self._before[way[-1].id]) == 1:
            before = self.lanes[self._before[way[-1].id][0]]
            way.append(before)
            whole = self._lines[before.id].length
            short = whole < PIECE and length + whole < 2 * KINSHIP
            if before.stop_line or before.yields_to or len(before.successors) > 1 or not short:
                break
            length, direction = length + whole, self._samples(before.id)[2][0]
        turn = cmath.phase(self._samples(key)[2][-1] / direction)
        posted = way[-1]
        return Entry(
            frozenset(lane.id for lane in way), posted.stop_line, frozenset(posted.yields_to), direction, turn, length
        )


def _gives_way(own: Entry, other: Entry) -> bool:
    """By the right of way that the map states; else a sign yields to none; else a turn yields to the oncoming.

    Of two turns that face each other the longer yields, which is the one across the road on either side of driving.
    A lane without any rule yields to none: its junction may have lights or signs that the map leaves out.
    """
    minor, major = bool(own.yields_to & other.lanes), bool(other.yields_to & own.lanes)
    if minor or major:
        return not major
    signed, other_signed = (bool(each.stop_line and each.stop_line.sign != Sign.NONE) for each in (own, other))
    if signed != other_signed:
        return signed
    facing = abs(cmath.phase(other.direction / own.direction)) > math.pi - ABEAM
    across = abs(other.turn) < TURNING or (own.turn * other.turn < 0 and own.length > other.length)
    return bool(own.stop_line or own.yields_to) and facing and abs(own.turn) >= TURNING and across
