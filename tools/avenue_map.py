"""Draws the shipped avenue as a Lanelet2 map: ./run python tools/avenue_map.py

An avenue of two lanes each way runs along x. One street crosses it at lights (x = 0), and one at stop signs (x = 150).
It has a crosswalk at x = -100. The avenue's three stretches, from the west, are numbered 110, 120 and 130; add 1 and 2
for the inner and outer eastbound lanelet, and 3 and 4 for the westbound. The streets are 210 and 220 (south and north
of the lights) and 310 and 320; add 1 for the northbound lanelet and 3 for the southbound. The lanelet through a
junction from a to b is numbered 1000 a + b. The light for the avenue is 1, and that for the street is 2.
"""

import itertools
import math

import numpy as np
from town_map import LANE, Drawing

from drive_stack.core.arrays import Array
from drive_stack.core.planar import wrap
from drive_stack.simulation.scenario import SHIPPED

LIGHTS, SIGNS, CROSSWALK = 0.0, 150.0, (-102.0, -98.0)  # m along the avenue
AVENUE_MOUTH, STREET_MOUTH = 10.0, 13.5  # m from the middle of a junction
ROADS = {  # by number: its start and end as x + iy, its lanes each way, and its limit in km/h
    110: (-400, LIGHTS - AVENUE_MOUTH, 2, 50),
    120: (LIGHTS + AVENUE_MOUTH, SIGNS - AVENUE_MOUTH, 2, 50),
    130: (SIGNS + AVENUE_MOUTH, 280, 2, 50),
    210: (LIGHTS - 120j, LIGHTS - STREET_MOUTH * 1j, 1, 40),
    220: (LIGHTS + STREET_MOUTH * 1j, LIGHTS + 120j, 1, 40),
    310: (SIGNS - 120j, SIGNS - STREET_MOUTH * 1j, 1, 40),
    320: (SIGNS + STREET_MOUTH * 1j, SIGNS + 120j, 1, 40),
}
ON_AVENUE = 200  # the numbers below this

Bounds = dict[int, tuple[Array, Array]]  # each lanelet's left and right line, from its start to its end


def points(line: Array) -> Array:
    return np.column_stack([line.real, line.imag])


def draw_roads(drawing: Drawing) -> Bounds:
    bounds = {}
    for road, (start, end, lanes, limit) in ROADS.items():
        for first, axis in ((road + 1, np.array([start, end], complex)), (road + 3, np.array([end, start], complex))):
            lines = [axis - 1j * LANE * lane * (axis[1] - axis[0]) / abs(end - start) for lane in range(lanes + 1)]
            kinds = ["solid", *["dashed"] * (lanes - 1), "solid"]
            ways = [
                drawing.way(points(line), type="line_thin", subtype=kind)
                for line, kind in zip(lines, kinds, strict=True)
            ]
            for lane in range(lanes):
                drawing.lanelet(first + lane, ways[lane], ways[lane + 1], subtype="road", speed_limit=str(limit))
                bounds[first + lane] = lines[lane], lines[lane + 1]
    return bounds


def curve(before: Array, after: Array) -> Array:
    """From the end of one line to the start of another, straight or by a quarter of an ellipse."""
    start, end, along = before[1], after[0], np.exp(1j * np.angle(before[1] - before[0]))
    span, angle = (end - start) / along, np.linspace(0, math.pi / 2, 13)
    if abs(span.imag) < 1e-6:
        return np.array([start, end])
    return start + along * (span.real * np.sin(angle) + 1j * span.imag * (1 - np.cos(angle)))


def draw_junction(drawing: Drawing, bounds: Bounds, middle: float) -> list[int]:
    """Left turns join the inner lanes, and right turns the outer. Returns the lanelets that lead in."""
    incoming, outgoing = ([key for key in bounds if abs(bounds[key][0][end] - middle) < 20] for end in (1, 0))
    for source, target in itertools.product(incoming, outgoing):
        turn = round(wrap(np.angle(np.diff(bounds[target][0]) / np.diff(bounds[source][0])).item()) / (math.pi / 2))
        inner = [key % 2 == 1 for key in (source, target) if key < ON_AVENUE]
        if {0: len(set(inner)) < 2, 1: all(inner), -1: not any(inner)}.get(turn):
            left, right = (
                drawing.way(points(line), type="virtual") for line in map(curve, bounds[source], bounds[target])
            )
            drawing.lanelet(1000 * source + target, left, right, subtype="road", speed_limit="30" if turn else "50")
    return incoming


def stop_lines(drawing: Drawing, bounds: Bounds, lanelets: list[int]) -> list[str]:
    return [drawing.way(points(np.array(bounds[key])[:, 1]), type="stop_line") for key in lanelets]


def main() -> None:
    drawing = Drawing()
    bounds = draw_roads(drawing)
    at_lights, at_signs = (draw_junction(drawing, bounds, middle) for middle in (LIGHTS, SIGNS))
    for light, on_avenue in ((1, True), (2, False)):
        for_light = [key for key in at_lights if (key < ON_AVENUE) == on_avenue]
        drawing.rule(light, for_light, {"ref_line": stop_lines(drawing, bounds, for_light)}, subtype="traffic_light")
    major, minor = ([key for key in at_signs if (key < ON_AVENUE) == on_avenue] for on_avenue in (True, False))
    lines = stop_lines(drawing, bounds, minor)
    drawing.rule(
        3,
        at_signs,
        {"right_of_way": major, "yield": minor, "ref_line": lines},
        subtype="right_of_way",
        sign_type="de206",
    )
    right, left = (drawing.way(np.array([(x, -2 * LANE), (x, 2 * LANE)]), type="pedestrian_marking") for x in CROSSWALK)
    drawing.lanelet(500, left, right, subtype="crosswalk")
    (SHIPPED / "avenue.osm").write_text(drawing.text(), encoding="utf-8")


if __name__ == "__main__":
    main()
