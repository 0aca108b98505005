"""Where the modes are on the road, and which of them the car has to keep clear of."""

from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import STEP, TIMES
from drive_stack.planning.modes import Modes
from drive_stack.planning.navigation import View
from drive_stack.planning.scene import Car, places_along

LIKELY = 0.2  # the probability from which a mode binds, as each agent's likeliest does
LIKELIEST_TIME, LIKELY_TIME = 3.0, 1.6  # s for which they bind; a standing agent binds throughout
STANDING = 0.7  # m/s
STRIDE = 4  # rows, in the first search for each mode's place


class Traffic(NamedTuple):
    """Arrays are (K, T), by mode and step."""

    modes: Modes
    station: Array
    offset: Array
    pace: Array  # speed along the road
    alignment: Array  # the cosine of its yaw from the road's
    depth: Array  # half its extent along the road
    breadth: Array  # and across it
    in_line: Array  # whether it overlaps the car's present track
    following: Array  # whether it is behind the car, and has to keep its own distance
    binding: Array


def place_traffic(modes: Modes, view: View, speed: float, car: Car) -> Traffic:
    road = view.course.road
    first = STRIDE * np.abs(modes.position[:, :1] - (road["x"] + 1j * road["y"])[::STRIDE]).argmin(axis=1)
    station, offset, heading = places_along(road, first, modes.position)
    alignment = np.cos(modes.yaw - heading)
    cos, sin = np.abs(alignment), np.sqrt(1 - alignment**2)
    half_length, half_width = modes.half_size[:, :1], modes.half_size[:, 1:]
    depth, breadth = half_length * cos + half_width * sin, half_length * sin + half_width * cos

    # Following begins once a mode is in line behind where the car would be at its present speed.
    in_line = np.abs(offset - view.offset) < breadth + car.half_width
    behind = station + depth / 2 < view.station - car.half_length + speed * TIMES
    follows = in_line & behind & behind[:, :1]
    follows[modes.vulnerable, 1:] = False
    following = np.logical_or.accumulate(follows, axis=1)

    standing = np.abs(modes.position[:, -1] - modes.position[:, 0]) < STANDING * TIMES[-1]
    binds_for = np.where(modes.probability >= LIKELY, LIKELY_TIME, -1.0)
    binds_for = np.where(modes.likeliest, np.where(standing, np.inf, LIKELIEST_TIME), binds_for)
    binding = (binds_for[:, None] >= TIMES) & ~following
    pace = np.gradient(station, STEP, axis=1)
    return Traffic(modes, station, offset, pace, alignment, depth, breadth, in_line, following, binding)
