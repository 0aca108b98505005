"""Lanelet2 maps, plain and Autoware's.

A file names no links. One lane follows another where both bounds start on the points at which the other's end, and two
lanes adjoin where they share a bound. A way may be stored in either direction: the left bound lying on the left is what
says which way a lanelet runs.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.maps import lanelet2_tags as meaning
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.maps.lanelet2_points import Point, place_points
from drive_stack.maps.lanelet2_rules import regulated
from drive_stack.maps.lanelet2_tags import Tags, members, tags_of
from drive_stack.maps.xml_file import Element

ALREADY_PAIRED = 0.05  # of their length, within which the points of two bounds count as lying across from each other
LEAST_SPACING = 0.2  # m between the points of a lane

Points = tuple[Point, ...]


class Line(NamedTuple):
    points: Points
    tags: Tags
    turned: bool = False  # against the direction in which it is stored

    def reversed(self) -> "Line":
        return Line(self.points[::-1], self.tags, not self.turned)


class Lanelet(NamedTuple):
    """A lanelet in one direction of travel, along which its lines run."""

    left: Line
    right: Line
    centre: Line | None
    speed_limit: float | None

    def reversed(self) -> "Lanelet":
        centre = self.centre.reversed() if self.centre else None
        return Lanelet(self.right.reversed(), self.left.reversed(), centre, self.speed_limit)


def read_lanelet2(root: Element, path: Path, plane: MapPlane | None, for_tracks: bool) -> LaneMap:
    """The map in an <osm> element that was read from `path`."""
    nodes, ways, relations = (_living(root, kind) for kind in ("node", "way", "relation"))
    tags = {name: tags_of(relation) for name, relation in relations.items()}
    names = [name for name in relations if tags[name].get("type") == "lanelet"]
    if not names or not nodes:
        raise InputError(f"{path} holds no lanelets. A plain OpenStreetMap file is not a Lanelet2 map")
    places, plane = place_points(list(nodes.values()), path, plane, for_tracks)
    points = dict(zip(nodes, places, strict=True))

    lanelets, backwards, crosswalks = {}, {}, []
    for name in names:
        is_crosswalk = tags[name].get("subtype") == "crosswalk"
        if not is_crosswalk and not meaning.is_for_cars(tags[name]):
            continue
        try:
            lines = _lines(relations[name], ways, points)
            lanelet = _oriented(lines, _speed_limit(relations[name], tags[name], relations, ways))
            if is_crosswalk:
                crosswalks.append(np.array(lanelet.left.points + lanelet.right.points[::-1]))
                continue
            lanelets[int(name)] = lanelet
        except KeyError as error:
            raise InputError(f"{path}: lanelet {name} refers to {error}, which is not in the file") from error
        except ValueError as error:
            raise InputError(f"{path}: lanelet {name}: {error}") from error
        if meaning.is_two_way(tags[name]):
            backwards[int(name)] = lanelet.reversed()
    if not lanelets:
        raise InputError(f"{path} holds no lanelet that cars may use")
    twins = dict(zip(backwards, itertools.count(max(lanelets) + 1)))
    lanelets |= {twins[name]: lanelet for name, lanelet in backwards.items()}
    lanes = {lane.id: lane for lane in _linked(lanelets)}
    try:
        return LaneMap(regulated(lanes, twins, relations, ways, points), crosswalks, plane)
    except KeyError as error:
        raise InputError(f"{path}: a traffic rule refers to {error}, which is not in the file") from error


def _living(root: Element, kind: str) -> dict[str, Element]:
    """JOSM keeps what was deleted in the file."""
    return {each.get("id"): each for each in root.iterchildren(kind) if each.get("action") != "delete"}


def _lines(relation: Element, ways: dict[str, Element], points: dict[str, Point]) -> dict[str, Line]:
    lines = {}
    for member in relation.iterchildren("member"):
        if (role := member.get("role")) in ("left", "right", "centerline"):
            way = ways[member.get("ref")]
            lines[role] = Line(tuple(points[node.get("ref")] for node in way.iterchildren("nd")), tags_of(way))
    if not {"left", "right"} <= lines.keys() or any(len(set(line.points)) < 2 for line in lines.values()):
        raise ValueError("it needs a left and a right bound, of two points or more each")
    return lines


def _speed_limit(lanelet: Element, tags: Tags, relations: dict[str, Element], ways: dict[str, Element]) -> float | None:
    """From a regulatory element, else from the lanelet's own tags."""
    for rule in (relations[name] for name in members(lanelet, "regulatory_element") if name in relations):
        if (rule_tags := tags_of(rule)).get("subtype") == "speed_limit":
            signs = [tags_of(ways[name]).get("subtype", "") for name in members(rule, "refers")]
            if limit := next(filter(None, map(meaning.speed, [rule_tags.get("sign_type", ""), *signs])), None):
                return limit
    if "speed_limit" not in tags:
        return meaning.speed(tags["maxspeed"]) if "maxspeed" in tags else None
    if (limit := meaning.speed(tags["speed_limit"])) is None:
        raise ValueError(f"speed_limit {tags['speed_limit']!r} is not a speed such as 50, 50 km/h or 30 mph")
    return limit


def _oriented(lines: dict[str, Line], speed_limit: float | None) -> Lanelet:
    left, right = lines["left"], _along(lines["right"], lines["left"])
    outline = left.points + right.points[::-1]
    x0, y0 = outline[0]
    if sum((a - x0) * (d - y0) - (b - y0) * (c - x0) for (a, b), (c, d) in itertools.pairwise(outline)) > 0:
        left, right = left.reversed(), right.reversed()  # up the left bound and back down the right is clockwise
    return Lanelet(left, right, _along(lines["centerline"], left) if "centerline" in lines else None, speed_limit)


def _along(line: Line, guide: Line) -> Line:
    (first, *_, last), (start, *_, end) = line.points, guide.points
    crossed = math.dist(first, start) + math.dist(last, end) > math.dist(first, end) + math.dist(last, start)
    return line.reversed() if crossed else line


def _linked(lanelets: dict[int, Lanelet]) -> Iterator[Lane]:
    starting = defaultdict(list)
    for name, lanelet in lanelets.items():
        starting[lanelet.left.points[0], lanelet.right.points[0]].append(name)
    with_left = {lanelet.left.points: name for name, lanelet in lanelets.items()}
    with_right = {lanelet.right.points: name for name, lanelet in lanelets.items()}

    for name, (left, right, centre, speed_limit) in lanelets.items():
        open_left = meaning.may_cross(left.tags, leftwards=not left.turned)
        open_right = meaning.may_cross(right.tags, leftwards=right.turned)
        oncoming = with_left.get(left.points[::-1]) if open_left else None
        if oncoming is None and open_right:
            oncoming = with_right.get(right.points[::-1])
        lines = _paired([line.points for line in (left, right, centre) if line])
        yield Lane(
            name,
            centre=lines[2] if centre else (lines[0] + lines[1]) / 2,
            left=lines[0],
            right=lines[1],
            successors=tuple(starting.get((left.points[-1], right.points[-1]), ())),
            left_neighbour=with_right.get(left.points) if open_left else None,
            right_neighbour=with_left.get(right.points) if open_right else None,
            oncoming=oncoming,
            speed_limit=speed_limit,
        )


def _paired(lines: list[Points]) -> list[Array]:
    """The lines with a point on each wherever any has one, by share of length."""
    lengths = [list(itertools.accumulate(map(math.dist, line, line[1:]), initial=0.0)) for line in lines]
    shares = [[length / along[-1] for length in along] for along in lengths]
    if len({len(line) for line in lines}) == 1 and all(
        max(across) - min(across) < ALREADY_PAIRED for across in zip(*shares, strict=True)
    ):
        return [np.array(line) for line in lines]
    spacing, kept = LEAST_SPACING / max(along[-1] for along in lengths), [0.0]
    for share in sorted(itertools.chain(*shares)):
        if kept[-1] + spacing <= share <= 1 - spacing:
            kept.append(share)
    return [
        np.column_stack([np.interp([*kept, 1.0], own, axis) for axis in zip(*line, strict=True)])
        for line, own in zip(lines, shares, strict=True)
    ]
