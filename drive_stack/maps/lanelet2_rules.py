"""The regulatory elements of a Lanelet2 map: lights, stop and yield signs, and right of way.

Plain maps put them on the lanelet that ends at a junction, and Autoware's on those that lead through it. A light is
named by the id of its regulatory element, as Autoware's perception names it.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely

from drive_stack.core.arrays import Array
from drive_stack.maps.lane_map import Lane, Sign, StopLine
from drive_stack.maps.lanelet2_points import Point
from drive_stack.maps.lanelet2_tags import SIGNS, members, tags_of
from drive_stack.maps.xml_file import Element

KINDS = ("traffic_light", "traffic_sign", "right_of_way", "all_way_stop")


def regulated(
    lanes: dict[int, Lane],
    twins: dict[int, int],
    relations: dict[str, Element],
    ways: dict[str, Element],
    points: dict[str, Point],
) -> dict[int, Lane]:
    """The lanes with their rules. `twins` has the lane that runs backwards along each two-way lanelet."""
    lanes, users = dict(lanes), defaultdict(list)
    for name, relation in relations.items():
        for used in members(relation, "regulatory_element"):
            users[used].append(name)
    for name, rule in relations.items():
        if (kind := tags_of(rule).get("subtype", "")) not in KINDS:
            continue
        lines = [
            np.array([points[node.get("ref")] for node in ways[way].iterchildren("nd")])
            for way in members(rule, "ref_line")
        ]
        named = [tags_of(ways[way]).get("subtype", "") for way in members(rule, "refers") if way in ways]
        sign = max(SIGNS.get(text, Sign.NONE) for text in (tags_of(rule).get("sign_type", ""), *named))
        first = _lanes_named(members(rule, "right_of_way"), lanes)
        first += [twins[key] for key in first if key in twins]
        if kind == "all_way_stop":
            sign = Sign.ALL_WAY_STOP
        elif kind == "right_of_way" and lines:
            sign = max(sign, Sign.YIELD)
        light = name if kind == "traffic_light" else ""
        for key in _lanes_named(users[name] if kind.startswith("traffic_") else members(rule, "yield"), lanes):
            key = _facing(lanes[key], twins.get(key), lines)
            lane = replace(lanes[key], yields_to=(*lanes[key].yields_to, *first))
            lanes[key] = _with_stop_line(lane, lines, light, sign) if light or sign else lane
    return lanes


def _lanes_named(names: list[str], lanes: dict[int, Lane]) -> list[int]:
    return [int(name) for name in names if name.removeprefix("-").isdigit() and int(name) in lanes]


def _facing(lane: Lane, twin: int | None, lines: list[Array]) -> int:
    """Of a two-way lanelet's lanes, the one that runs towards the stop line."""
    if twin is None or not lines:
        return lane.id
    start, end = shapely.distance(shapely.multipoints(np.concatenate(lines)), shapely.points(lane.centre[[0, -1]]))
    return lane.id if end <= start else twin


def _with_stop_line(lane: Lane, lines: list[Array], light: str, sign: Sign) -> Lane:
    """A rule without a line of its own has it at the lane's end. Of two rules, a light's line counts."""
    centre = shapely.LineString(lane.centre)
    nearest = min(lines, key=lambda line: centre.distance(shapely.LineString(line)), default=None)
    ends = np.array([lane.left[-1], lane.right[-1]]) if nearest is None else nearest[[0, -1]]
    before = lane.stop_line or StopLine(ends)
    return replace(
        lane, stop_line=StopLine(ends if light else before.ends, light or before.light, max(sign, before.sign))
    )
