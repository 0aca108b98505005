"""SUMO networks (*.net.xml), read without SUMO.

Each link through a junction becomes one lane, whatever internal lanes it is made of. A light is named by its
controller and its place in that controller's state, as in "J1:3".
"""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.polylines import arc_length
from drive_stack.maps.lane_map import Lane, LaneMap, Sign, StopLine
from drive_stack.maps.xml_file import Element

LANE_WIDTH = 3.2  # m, SUMO's default
SAME_POINT = 0.1  # m
SIGNS = {"m": Sign.YIELD, "s": Sign.STOP, "w": Sign.ALL_WAY_STOP}  # by a link's state
CARS = {"passenger", "all"}


def read_sumo_network(root: Element, path: Path, plane: MapPlane | None) -> LaneMap:
    """The map in a <net> element that was read from `path`, in the network's own coordinates."""
    try:
        lanes = _Network(root).lanes()
        crossings = [_strip(0, lane).outline for lane in root.iterfind("edge[@function='crossing']/lane")]
        shapes = [_shape(each) for each in root.iterfind("junction[@shape]") if each.get("shape").count(",") > 2]
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(f"{path} is not a valid SUMO network ({error!r}): build it with netconvert") from error
    if not lanes:
        raise InputError(f"{path} holds no lane that cars may use")
    return LaneMap(lanes, crossings, plane, shapes)


def street_lanes(root: Element) -> list[Element]:
    """The lanes outside junctions that cars may use. Each one's id in the map is its place in this list."""
    streets = (edge for edge in root.iterfind("edge") if edge.get("function", "normal") == "normal")
    return [lane for edge in streets for lane in edge.iterfind("lane") if _for_cars(lane)]


def _for_cars(lane: Element, allow: str = "allow") -> bool:
    return bool(CARS & set(lane.get(allow, "all").split())) and not CARS & set(lane.get("disallow", "").split())


def _shape(element: Element) -> Array:
    return np.array([point.split(",")[:2] for point in element.attrib["shape"].split()], float)


def _strip(key: int, lane: Element, centre: Array | None = None) -> Lane:
    """A lane of an element's width and speed, along its shape unless given another."""
    centre = _shape(lane) if centre is None else centre
    spaced = centre[np.diff(arc_length(centre), prepend=-np.inf) > SAME_POINT / 2]
    centre = spaced if len(spaced) > 1 else centre
    along = np.exp(1j * np.angle(np.diff(centre @ [1, 1j])))
    heading = np.angle(np.append(along, 0) + np.append(0, along))
    aside = float(lane.get("width", LANE_WIDTH)) / 2 * np.column_stack([-np.sin(heading), np.cos(heading)])
    return Lane(key, centre, centre + aside, centre - aside, speed_limit=float(lane.attrib["speed"]))


def _ends(link: Element) -> tuple[str, str]:
    return "{from}_{fromLane}".format_map(link.attrib), "{to}_{toLane}".format_map(link.attrib)


class _Network:
    def __init__(self, root: Element) -> None:
        self._root, self._left_handed = root, root.get("lefthand") == "true"
        self._elements = {lane.attrib["id"]: lane for lane in root.iterfind("edge/lane")}
        self._keys = {lane.attrib["id"]: key for key, lane in enumerate(street_lanes(root))}
        self._lanes = {key: _strip(key, self._elements[name]) for name, key in self._keys.items()}
        self._links: dict[str, list[Element]] = defaultdict(list)  # by the lane that they leave
        for link in root.iterfind("connection"):
            self._links[_ends(link)[0]].append(link)

    def lanes(self) -> dict[int, Lane]:
        for name in self._keys:
            self._join_sideways(name)
        for junction in self._root.iterfind("junction"):
            if junction.get("type") != "internal":
                self._add_junction(junction)
        return self._lanes

    def _join_sideways(self, name: str) -> None:
        lane, (edge, _, index) = self._elements[name], name.rpartition("_")
        left, right = (
            self._keys.get(f"{edge}_{int(index) + step}") if _for_cars(lane, permit) else None
            for step, permit in ((1, "changeLeft"), (-1, "changeRight"))
        )
        if self._left_handed:
            left, right = right, left
        oncoming = next((self._keys.get(other.get("lane")) for other in lane.iterfind("neigh")), None)
        self._change(self._keys[name], left_neighbour=left, right_neighbour=right, oncoming=oncoming)

    def _add_junction(self, junction: Element) -> None:
        """Requests number the links by incoming lane, and each has a bit, from the right, for those it yields to."""
        incoming = [name for name in junction.get("incLanes", "").split() if not name.startswith(":")]
        links = [link for name in incoming for link in self._links[name] if not link.attrib["to"].startswith(":")]
        requests = {int(request.attrib["index"]): request.attrib for request in junction.iterfind("request")}
        keys = {
            index: self._add_link(link, waits_within=requests.get(index, {}).get("cont") == "1")
            for index, link in enumerate(links)
            if set(_ends(link)) <= self._keys.keys() and _for_cars(link)
        }
        self._join_within({tuple(self._keys[name] for name in _ends(links[index])): key for index, key in keys.items()})
        for index in keys.keys() & requests.keys():
            bits = requests[index]["response"][::-1]
            self._change(keys[index], yields_to=tuple(key for other, key in keys.items() if bits[other] == "1"))

    def _join_within(self, links: dict[tuple[Any, ...], int]) -> None:
        """Of links, given by the lanes that they join, those between neighbours are neighbours."""
        for ends, key in links.items():
            for side in ("left_neighbour", "right_neighbour"):
                self._change(key, **{side: links.get(tuple(getattr(self._lanes[end], side) for end in ends))})

    def _add_link(self, link: Element, waits_within: bool) -> int:
        """A turn off the major road is minor too, but has no sign: it waits within the junction."""
        before, after = (self._lanes[self._keys[name]] for name in _ends(link))
        parts, via = [], link.get("via")
        while via and self._elements[via] not in parts:
            parts.append(self._elements[via])
            via = self._links[via][0].get("via")
        centre = np.concatenate([before.centre[-1:], *map(_shape, parts), after.centre[:1]])
        if arc_length(centre)[-1] < 2 * SAME_POINT:
            onward = before.centre[-1] - before.centre[-2]
            centre = before.centre[-1] + np.outer((0, SAME_POINT), onward / np.hypot(*onward))
        light = "{tl}:{linkIndex}".format_map(link.attrib) if link.get("tl") else ""
        sign = SIGNS.get(link.get("state"), Sign.NONE)
        sign = Sign.NONE if waits_within and sign == Sign.YIELD else sign
        line = StopLine(np.array([before.left[-1], before.right[-1]]), light, sign) if light or sign else None
        key = len(self._lanes)
        lane = _strip(key, parts[0] if parts else self._elements[_ends(link)[1]], centre)
        lane.left[0], lane.right[0] = before.left[-1], before.right[-1]
        if math.dist(centre[-1], after.centre[0]) < SAME_POINT / 2:
            lane.left[-1], lane.right[-1] = after.left[0], after.right[0]
        self._lanes[key] = replace(lane, successors=(after.id,), stop_line=line)
        self._change(before.id, successors=(*before.successors, key))
        return key

    def _change(self, key: int, **changes: Any) -> None:
        self._lanes[key] = replace(self._lanes[key], **changes)
