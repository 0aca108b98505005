"""Where the modes are on the road, and which of them the car has to keep clear of."""

from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import STEP, TIMES
from drive_stack.planning.modes import Modes
from drive_stack.planning.navigation import View
from drive_stack.planning.scene import SPACING, Car, places_along

BINDING_TIME = 3.0  # s for which a mode can bind; one that stands can do so throughout
SAME_WAY = 0.7  # of the cosine from the road's heading
STANDING = 0.7  # m/s
STRIDE = 4  # rows, in the first search for each mode's place


class Traffic(NamedTuple):
    """Arrays are (K, T), by mode and step."""

    modes: Modes
    station: Array
    offset: Array
    track: Array  # the offset less the road's drift
    pace: Array  # speed along the road
    alignment: Array  # the cosine of its yaw from the road's
    depth: Array  # half its extent along the road
    breadth: Array  # and across it
    in_line: Array  # whether it overlaps the car's present track
    following: Array  # whether it is behind the car, and has to keep its own distance
    binding: Array  # whether it must be kept clear of, in a future that it is part of


def place_traffic(modes: Modes, view: View, speed: float, car: Car) -> Traffic:
    road = view.course.road
    first = STRIDE * np.abs(modes.position[:, :1] - (road["x"] + 1j * road["y"])[::STRIDE]).argmin(axis=1)
    station, offset, heading = places_along(road, first, modes.position)
    alignment = np.cos(modes.yaw - heading)
    cos, sin = np.abs(alignment), np.sqrt(1 - alignment**2)
    half_length, half_width = modes.half_size[:, :1], modes.half_size[:, 1:]
    depth, breadth = half_length * cos + half_width * sin, half_length * sin + half_width * cos

    # Following begins once a mode is in line behind where the car would be at its present speed. Someone who is on
    # another road must also come by the car's present place: else it is the car that pulls out in front of them.
    track = offset - np.interp(station / SPACING, np.arange(len(road)), road["drift"])
    in_line = np.abs(track - view.offset + road["drift"][view.row_at(view.station)]) < breadth + car.half_width
    behind = station + depth / 2 < view.station - car.half_length + speed * TIMES
    right, left = road["right"][first, None], road["left"][first, None]
    same_road = (offset[:, :1] > right) & (offset[:, :1] < left) & (alignment[:, :1] > SAME_WAY)
    follows = in_line & behind & behind[:, :1] & (same_road | (station < view.station))
    follows[modes.vulnerable, 1:] = False
    following = np.logical_or.accumulate(follows, axis=1)

    standing = np.abs(modes.position[:, -1] - modes.position[:, 0]) < STANDING * TIMES[-1]
    binding = (standing[:, None] | (TIMES <= BINDING_TIME)) & ~following
    pace = np.gradient(station, STEP, axis=1)
    return Traffic(modes, station, offset, track, pace, alignment, depth, breadth, in_line, following, binding)
