"""Draws the shipped town as a Lanelet2 map: ./run python tools/town_map.py

Four two-way streets meet at a junction. A street is a run of stretches, counted from the junction outwards. Stretch k
of the street numbered s has the lanelets s + 10k + 1 (away from the junction) and s + 10k + 2 (towards it). The
lanelet through the junction from street a to street b is numbered 1000 + a + b / 10.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from lxml import etree

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose, wrap
from drive_stack.maps.projections import Origin, utm_about
from drive_stack.simulation.scenario import LATITUDE, LONGITUDE, SHIPPED

LANE = 3.5  # m wide
MOUTH = 11.0  # m from the middle of the junction to each street
ARC_STEP = math.radians(7.5)
CROSSWALK = (54.0, 58.0)  # m north of the junction


class Stretch(NamedTuple):
    length: float  # m
    turn: float = 0.0  # degrees to the left
    limit: int = 40  # km/h
    middle: str = "solid"


STREETS = {
    100: (180, [Stretch(45), Stretch(32, 60), Stretch(32, -60), Stretch(60)]),
    200: (90, [Stretch(60, limit=30), Stretch(38, -90), Stretch(60, middle="dashed")]),
    300: (0, [Stretch(90, middle="dashed")]),
    400: (-90, [Stretch(50, middle="dashed")]),
}  # by number: the direction from the junction in degrees, and the stretches


class Drawing:
    def __init__(self) -> None:
        self._plane = utm_about(Origin(LATITUDE, LONGITUDE))
        self._ids = map(str, itertools.count(2000))
        self._nodes: dict[tuple[float, float], etree._Element] = {}
        self._others: list[etree._Element] = []

    def way(self, points: Array, **tags: str) -> str:
        way = etree.Element("way", id=next(self._ids))
        for x, y in (points.round(3) + 0.0).tolist():
            if (x, y) not in self._nodes:
                latitude, longitude = self._plane.to_geodetic(x, y)
                node = etree.Element("node", id=next(self._ids), lat=f"{latitude:.9f}", lon=f"{longitude:.9f}")
                self._nodes[x, y] = _tagged(node, local_x=str(x), local_y=str(y))
            etree.SubElement(way, "nd", ref=self._nodes[x, y].get("id"))
        self._others.append(_tagged(way, **tags))
        return str(way.get("id"))

    def lanelet(self, number: int, left: str, right: str, **tags: str) -> None:
        relation = etree.Element("relation", id=str(number))
        for role, way in (("left", left), ("right", right)):
            etree.SubElement(relation, "member", type="way", role=role, ref=way)
        self._others.append(_tagged(relation, type="lanelet", **tags))

    def rule(self, number: int, lanelets: list[int], roles: Mapping[str, Sequence[int | str]], **tags: str) -> None:
        """A regulatory element for some lanelets. Of its members, a number is a lanelet and a text is a way."""
        relation = etree.Element("relation", id=str(number))
        for role, names in roles.items():
            for name in names:
                kind = "way" if isinstance(name, str) else "relation"
                etree.SubElement(relation, "member", type=kind, role=role, ref=str(name))
        for lanelet in (each for each in self._others if each.tag == "relation" and int(each.get("id")) in lanelets):
            lanelet.insert(2, etree.Element("member", type="relation", role="regulatory_element", ref=str(number)))
        self._others.append(_tagged(relation, type="regulatory_element", **tags))

    def text(self) -> str:
        elements = [*self._nodes.values(), *sorted(self._others, key=lambda element: element.tag != "way")]
        lines = (etree.tostring(element, encoding="unicode") for element in elements)
        return "\n".join(['<?xml version="1.0"?>', '<osm version="0.6" generator="town_map.py">', *lines, "</osm>\n"])


def _tagged(element: etree._Element, **tags: str) -> etree._Element:
    for key, value in tags.items():
        etree.SubElement(element, "tag", k=key, v=value)
    return element


def arc(start: Pose, length: float, turn: float) -> list[Pose]:
    if abs(turn) < ARC_STEP:
        return [start, start.compose(Pose(length))]
    radius, angles = length / turn, np.linspace(0, turn, round(abs(turn) / ARC_STEP) + 1)
    return [start.compose(Pose(radius * math.sin(angle), radius * (1 - math.cos(angle)), angle)) for angle in angles]


def beside(poses: list[Pose], left: float) -> Array:
    return np.array([pose.compose(Pose(0, left))[:2] for pose in poses])


def mouth(street: int) -> Pose:
    """Facing away from the junction."""
    return Pose(yaw=math.radians(STREETS[street][0])).compose(Pose(MOUTH))


def draw_street(drawing: Drawing, street: int) -> None:
    poses = [mouth(street)]
    for place, stretch in enumerate(STREETS[street][1]):
        poses = arc(poses[-1], stretch.length, math.radians(stretch.turn))
        middle = drawing.way(beside(poses, 0), type="line_thin", subtype=stretch.middle)
        for number, side in ((1, -LANE), (2, LANE)):
            kerb = drawing.way(beside(poses, side), type="curbstone")
            drawing.lanelet(street + 10 * place + number, middle, kerb, subtype="road", speed_limit=str(stretch.limit))


def draw_junction(drawing: Drawing) -> None:
    for source, target in itertools.permutations(STREETS, 2):
        start = mouth(source).compose(Pose(yaw=math.pi))
        turn = wrap(mouth(target).yaw - start.yaw)
        poses = arc(start, MOUTH * (abs(turn) if abs(turn) > ARC_STEP else 2), turn)
        left, right = (drawing.way(beside(poses, side), type="virtual") for side in (0, -LANE))
        drawing.lanelet(1000 + source + target // 10, left, right, subtype="road", speed_limit="30")


def main() -> None:
    drawing = Drawing()
    for street in STREETS:
        draw_street(drawing, street)
    draw_junction(drawing)
    right, left = (drawing.way(np.array([(-LANE, y), (LANE, y)]), type="pedestrian_marking") for y in CROSSWALK)
    drawing.lanelet(500, left, right, subtype="crosswalk")
    (SHIPPED / "town.osm").write_text(drawing.text(), encoding="utf-8")


if __name__ == "__main__":
    main()
