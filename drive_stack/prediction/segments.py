"""A lane map as the straight segments that the network reads. Points are complex numbers, x + iy."""

import cmath
import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from drive_stack.core.arrays import Array
from drive_stack.maps.lane_map import LaneMap
from drive_stack.prediction.compiled import entry, kernel

SHORTEST, LONGEST = 0.01, 14.0  # m, of a line that counts; of a segment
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
    lines = [lane.centre for lane in lane_map.lanes.values()]
    lines += [side for outline in lane_map.crosswalks for side in _long_sides(outline)]
    points = np.concatenate([np.zeros((0, 2)), *lines]) @ [1, 1j]
    start, end, tangent, line = _cut_lines(points, np.cumsum([0, *map(len, lines)]), float(longest))
    return Segments(start, end, tangent, np.where(line < len(lane_map.lanes), Element.LANE, Element.CROSSWALK))


def _long_sides(outline: Array) -> Array:
    """The two long sides (2, 2, 2) of the rectangle about an outline, however many points that was drawn with."""
    centre = outline.mean(axis=0)
    axes = np.linalg.svd(outline - centre)[2]
    local = (outline - centre) @ axes.T
    (back, right), (front, left) = local.min(axis=0), local.max(axis=0)
    return np.array([[[back, right], [front, right]], [[front, left], [back, left]]]) @ axes + centre


@entry
def _cut_lines(points: Array, bounds: Array, longest: float) -> tuple[Array, Array, Array, Array]:
    """Even pieces, and the line of each: n chords of an arc of length L that turns by θ stray from it by Lθ / 8n²."""
    start, end, tangent, owner = [0j][:0], [0j][:0], [0j][:0], [0][:0]  # empty, but numba knows their types
    for number in range(len(bounds) - 1):
        line, length, turn = points[bounds[number] : bounds[number + 1]], 0.0, 0.0
        for row in range(1, len(line)):
            length += abs(line[row] - line[row - 1])
        if not length > SHORTEST:
            continue
        rounded = round(length, 6)  # so that where the map lies cannot tip a ceiling
        steps = math.ceil(rounded / SPACING)
        fine = _evenly(line, length, steps)
        for row in range(1, steps):
            turn += abs(cmath.phase((fine[row + 1] - fine[row]) * (fine[row] - fine[row - 1]).conjugate()))
        count = math.ceil(max(rounded / longest, math.sqrt(rounded * turn / (8 * SAGITTA))))
        ends = _evenly(line, length, count)
        for piece in range(count):
            row = piece * steps // count
            start.append(ends[piece])
            end.append(ends[piece + 1])
            tangent.append(cmath.rect(1.0, cmath.phase(fine[row + 1] - fine[row])))
            owner.append(number)
    return np.array(start), np.array(end), np.array(tangent), np.array(owner)


@kernel
def _evenly(line: Array, length: float, pieces: int) -> Array:
    """The ends of so many pieces of equal length along a line."""
    ends, row, passed = np.empty(pieces + 1, np.complex128), 1, 0.0
    for number in range(pieces + 1):
        wanted = length * number / pieces
        while row < len(line) - 1 and passed + abs(line[row] - line[row - 1]) < wanted:
            row, passed = row + 1, passed + abs(line[row] - line[row - 1])
        step = line[row] - line[row - 1]
        ends[number] = line[row - 1] + step * ((wanted - passed) / abs(step) if step != 0 else 0.0)
    return ends
