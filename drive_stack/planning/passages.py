"""The stop lines, junctions and crosswalks along the view, by their stations."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose
from drive_stack.maps.junctions import Conflict, Junctions
from drive_stack.maps.lane_map import StopLine
from drive_stack.planning.navigation import View
from drive_stack.planning.scene import places_along

OFF_COURSE = 9.0  # m; a place this far beside the reference line belongs to a stretch that is out of view
SET_BACK = 30.0  # m, the farthest that a stop line lies before its junction
NO_ROOM = 7.0  # m; conflicts with less between them are one junction
SAME_LINE = 2.0  # m


class Zone(NamedTuple):
    conflict: Conflict
    wait: float  # how far the bumper may go while waiting for it
    near: float
    far: float


@dataclass
class Passage:
    """A stop line, a junction, or the one and then the other."""

    lane: int  # the first, which names it from cycle to cycle
    line: float  # the stop line's station, or else the junction's first
    stop_line: StopLine | None = None
    zones: list[Zone] = field(default_factory=list)

    @property
    def end(self) -> float:
        return max([self.line, *(zone.far for zone in self.zones)])


class Crosswalk(NamedTuple):
    number: int  # in the map's list
    near: float
    far: float


def moved(points: Array, pose: Pose) -> Array:
    """Points x + iy of a child frame, in the parent's."""
    return points * complex(math.cos(pose.yaw), math.sin(pose.yaw)) + complex(pose.x, pose.y)


def on_course(view: View, points: Array, rows: slice = slice(0, None)) -> tuple[Array, Array, Array]:
    """The stations, offsets and road headings (N,) of points x + iy in the map frame, which lie near some rows."""
    road, points = view.course.road, moved(points, view.odom_from_map)[:, None]
    nearest = rows.start + np.abs(points - (road["x"][rows] + 1j * road["y"][rows])).argmin(axis=1)
    station, offset, heading = places_along(road, nearest, points)
    return station[:, 0], offset[:, 0], heading[:, 0]


def survey(view: View, junctions: Junctions) -> tuple[list[Passage], list[Crosswalk]]:
    """Both in the order in which the car comes to them."""
    passages: list[Passage] = []
    crosswalks: list[Crosswalk] = []
    keys = view.course.lanes
    firsts = np.flatnonzero(np.diff(keys, prepend=keys[0] - 1)).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(keys)], strict=True):
        key = int(keys[first])
        if key not in junctions.lanes:
            continue
        line, conflicts, crossings = junctions.layout(key)
        places = [np.array([line])] if line is not None else []
        places += [each.places for each in conflicts] + [each.places for each in crossings]
        if not places:
            continue
        station, offset, _ = on_course(view, np.concatenate(places), slice(first, end))
        stations = iter(np.where(np.abs(offset) < OFF_COURSE, station, math.inf).tolist())
        if line is not None:
            _add_line(passages, Passage(key, next(stations), junctions.lanes[key].stop_line))
        zones = [Zone(conflict, next(stations), next(stations), next(stations)) for conflict in conflicts]
        _add_zones(passages, key, [zone for zone in zones if math.isfinite(zone.wait + zone.near + zone.far)])
        for crossing in crossings:
            _add_crosswalk(crosswalks, Crosswalk(crossing.crosswalk, next(stations), next(stations)))
    return passages, crosswalks


def _add_line(passages: list[Passage], passage: Passage) -> None:
    """Several lanes in a row may name one line."""
    if math.isfinite(passage.line) and not (
        passages and passages[-1].stop_line and abs(passages[-1].line - passage.line) < SAME_LINE
    ):
        passages.append(passage)


def _add_zones(passages: list[Passage], lane: int, zones: list[Zone]) -> None:
    """Conflicts belong to the passage that they follow closely, unless they end before its line."""
    if not zones:
        return
    begins = min(zone.wait for zone in zones)
    if passages and passages[-1].lane == lane and max(zone.far for zone in zones) < passages[-1].line:
        earlier = passages[:-1]
        _add_zones(earlier, ~lane, zones)
        passages[:-1] = earlier
        return
    if not passages or begins > passages[-1].end + (NO_ROOM if passages[-1].zones else SET_BACK):
        passages.append(Passage(lane, begins))
    passages[-1].zones += zones


def _add_crosswalk(crosswalks: list[Crosswalk], crosswalk: Crosswalk) -> None:
    """One may lie over the seam between two lanes."""
    if not math.isfinite(crosswalk.near + crosswalk.far):
        return
    if crosswalks and crosswalks[-1].number == crosswalk.number and crosswalk.near < crosswalks[-1].far + SAME_LINE:
        crosswalks[-1] = crosswalks[-1]._replace(far=crosswalk.far)
    else:
        crosswalks.append(crosswalk)
