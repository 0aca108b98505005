"""A lane map as the straight segments that the network reads. Points are complex numbers, x + iy."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from drive_stack.core.arrays import Array
from drive_stack.core.polylines import arc_length, resample
from drive_stack.maps.lane_map import LaneMap

LONGEST = 14.0  # m
SAGITTA = 0.25  # m that a bend may stray from its segment
SPACING = 2.0  # m between the points on which bends are measured, so that survey noise does not count as one


class Element(IntEnum):
    LANE = 0  # a centre line, in the direction of travel
    CROSSWALK = 1  # an outline


class Segments(NamedTuple):
    start: Array  # (S,) complex
    end: Array  # (S,) complex
    tangent: Array  # (S,) complex, the line's unit direction at `start`
    element: Array  # (S,) Element

    @classmethod
    def joined(cls, parts: list["Segments"]) -> "Segments":
        nothing = cls(np.zeros(0, complex), np.zeros(0, complex), np.zeros(0, complex), np.zeros(0, int))
        return cls(*(np.concatenate(column) for column in zip(nothing, *parts, strict=True)))

    def around(self, points: Array, reach: float) -> "Segments":
        """Those that start within about `reach` of one of the points."""
        places = reach / 4 * np.unique(np.round(points / (reach / 4)))
        tree = KDTree(np.column_stack([places.real, places.imag]))
        near = tree.query(np.column_stack([self.start.real, self.start.imag]), distance_upper_bound=reach)[0] < np.inf
        return Segments(*(column[near] for column in self))


def segments_of(lane_map: LaneMap | None, longest: float = LONGEST) -> Segments:
    if lane_map is None:
        return Segments.joined([])
    lines = [(lane.centre, Element.LANE) for lane in lane_map.lanes.values()]
    for outline in lane_map.crosswalks:
        lines += [(side, Element.CROSSWALK) for side in _long_sides(outline)]
    return Segments.joined([_cut(line, element, longest) for line, element in lines if arc_length(line)[-1] > 0.01])


def _long_sides(outline: Array) -> Array:
    """The two long sides (2, 2, 2) of the rectangle about an outline, however many points that was drawn with."""
    centre = outline.mean(axis=0)
    axes = np.linalg.svd(outline - centre)[2]
    local = (outline - centre) @ axes.T
    (back, right), (front, left) = local.min(axis=0), local.max(axis=0)
    return np.array([[[back, right], [front, right]], [[front, left], [back, left]]]) @ axes + centre


def _cut(line: Array, element: Element, longest: float) -> Segments:
    """Even pieces: n chords of an arc of length L that turns by θ stray from it by Lθ / 8n²."""
    length = round(arc_length(line)[-1], 6)  # so that where the map lies cannot tip a ceiling
    heading = np.unwrap(np.angle(np.diff(resample(line, math.ceil(length / SPACING) + 1) @ [1, 1j])))
    turn = np.abs(np.diff(heading)).sum()
    count = math.ceil(max(length / longest, math.sqrt(length * turn / (8 * SAGITTA))))
    points = resample(line, count + 1) @ [1, 1j]
    tangent = np.exp(1j * heading[np.arange(count) * len(heading) // count])
    return Segments(points[:-1], points[1:], tangent, np.full(count, element))
