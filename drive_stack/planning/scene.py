"""What one cycle's optimisation is given, as tables with named columns, and the car's place in it. All in odom.

A station is a distance along the road's reference line from its first row; an offset is to the left of that line.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.compilation import entry, kernel
from drive_stack.planning.terms import Term, affine, of_pose

SPACING = 1.0  # m between the road's rows
SIDE_LANES = 5  # on each side of the route's own
LANES = 2 * SIDE_LANES + 1
CLOSED = 1e3  # the toll of a lane that is not there or not to be used


def table(names: str, *others: Any) -> np.dtype[Any]:
    return np.dtype([*((name, float) for name in names.split()), *others], align=True)


# `left` and `right` are the edges' offsets. Lanes go from right to left, each with its centre's offset and a toll.
# Where the line crosses to another lane, all lanes `drift` sideways: an offset less that stays the same along a lane.
ROAD = table(
    "x y cos sin heading curvature left right top_speed drift", ("centres", float, LANES), ("tolls", float, LANES)
)
# One row a step. The centre stays short of `stop`, and tries to stay beyond `chased` and, much harder, `struck`.
# `haste` weighs the speed, and `arrival` the windows.
SCHEDULE = table(
    "speed haste stop chased struck arrival",
    *((f"{name}_window", float, 2) for name in ("station", "offset", "speed", "yaw")),
)
# For each step, the modes that matter then, followed by empty rows, whose `risk` is 0.
OBSTACLE = table(
    "x y cos sin half_length half_width radius room"  # the box with margins, a circle about it, and m more to leave
    " mode risk binding"  # its index, its weight in the cost, and whether it can also be a constraint
    " station offset"  # less the drift
    " depth breadth pace"  # without margins: half its extents along and across the road, speed along it
    " lead certain_lead grace"  # weights as a vehicle to follow and to be able to stop behind; m of gap forgiven
    " trailing run_out"  # its weight as a vehicle not to pull in ahead of; its v², as far as that delays its stop
)
# A mode's part in one future: its weight (0 if it has none), that of the gaps to it, and whether it is a constraint.
ROLE = table("weight spacing binds")
# One row a point of the solver's tree, with the weight of comfort there.
NODE = np.dtype([("step", int), ("parent", int), ("future", int), ("comfort", float)])


class Car(NamedTuple):
    wheelbase: float
    centre_offset: float
    half_length: float
    half_width: float
    max_steering: float
    max_acceleration: float
    max_braking: float
    comfortable_acceleration: float
    comfortable_braking: float
    time_gap: float
    standstill_gap: float


class Place(NamedTuple):
    """Where a point is on the road: between `row` and the next, by `fraction`."""

    row: int
    fraction: Term
    station: Term
    offset: Term


@kernel
def ahead_of(row: Any, x: float, y: float) -> float:
    return (x - row["x"]) * row["cos"] + (y - row["y"]) * row["sin"]


@kernel
def locate(road: Array, row: int, x: float, y: float, x_by_yaw: float, y_by_yaw: float) -> Place:
    """Walk from a row to the two whose normals enclose a point, so a road that crosses itself is no trouble."""
    row = min(max(row, 0), len(road) - 2)
    while row < len(road) - 2 and ahead_of(road[row + 1], x, y) > 0:
        row += 1
    while row > 0 and ahead_of(road[row], x, y) < 0:
        row -= 1
    a, b = road[row], road[row + 1]
    past = ahead_of(a, x, y)
    span = max(past - ahead_of(b, x, y), 0.01 * SPACING)
    w = past / span
    w_x, w_y = (a["cos"] + w * (b["cos"] - a["cos"])) / span, (a["sin"] + w * (b["sin"] - a["sin"])) / span
    left = (y - a["y"]) * a["cos"] - (x - a["x"]) * a["sin"]
    widening = (y - b["y"]) * b["cos"] - (x - b["x"]) * b["sin"] - left
    within = min(max(w, 0.0), 1.0)
    slope = widening if within == w else 0.0
    d_x = slope * w_x - a["sin"] - within * (b["sin"] - a["sin"])
    d_y = slope * w_y + a["cos"] + within * (b["cos"] - a["cos"])
    fraction = of_pose(w, w_x, w_y, w_x * x_by_yaw + w_y * y_by_yaw)
    offset = of_pose(left + within * widening, d_x, d_y, d_x * x_by_yaw + d_y * y_by_yaw)
    station = affine(fraction, SPACING, SPACING * row)
    return Place(row, fraction if within == w else affine(fraction, 0.0, within), station, offset)


@kernel
def between(place: Place, here: float, there: float) -> Term:
    """A column of the road at a place, from its values in the two rows."""
    return affine(place.fraction, there - here, here)


@entry
def project(road: Array, rows: Array, paths: Array, places: Array) -> None:
    """Write the station, offset and road heading (P, T, 3) along paths."""
    for path in range(len(paths)):
        row = rows[path]
        for step in range(paths.shape[1]):
            place = locate(road, row, paths[path, step].real, paths[path, step].imag, 0.0, 0.0)
            row = place.row
            places[path, step, 0], places[path, step, 1] = place.station.value, place.offset.value
            places[path, step, 2] = road[row]["heading"]


def places_along(road: Array, rows: Array, paths: Array) -> tuple[Array, Array, Array]:
    """The stations, offsets and road headings (P, T) along paths (P, T) of x + iy, which start near `rows`."""
    places = np.empty((*paths.shape, 3))
    project(road, np.asarray(rows, np.int64), np.ascontiguousarray(paths, complex), places)
    return places[..., 0], places[..., 1], places[..., 2]


def row_at(station: float) -> int:
    return max(0, math.floor(station / SPACING))
