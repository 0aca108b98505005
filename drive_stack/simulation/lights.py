"""Where the map's traffic lights are: which can be seen, and which the car runs."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from drive_stack.core.planar import Pose
from drive_stack.core.polylines import points_at
from drive_stack.core.traffic import Colour
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.simulation.traffic import Traffic

SIGHT = 100.0  # m
FACING = math.cos(math.radians(70))  # between the car's heading and that of a light's lane
LINE_SLACK = 0.3  # m beyond a stop line's ends
PARTING = 9.0  # m past a line, by when the lanes that begin there have parted
SAME_LANE = 0.2  # m


class Lights:
    """An entry for each lane that has a light. Points and directions are x + iy."""

    def __init__(self, lane_map: LaneMap) -> None:
        self.lane_map = lane_map
        posted = [(lane, line) for lane in lane_map.lanes.values() if (line := lane.stop_line) and line.light]
        self.lanes, self.names = [lane for lane, _ in posted], [line.light for _, line in posted]
        self.ends = np.array([line.ends for _, line in posted]).reshape(-1, 2, 2) @ np.array([1, 1j])
        self.middles = self.ends.mean(axis=1)
        self.directions = np.array(list(map(_direction_at, self.lanes, self.middles)), complex)

    def near(self, car: Pose) -> list[str]:
        return [self.names[place] for place in np.flatnonzero(np.abs(self.middles - complex(car.x, car.y)) < SIGHT)]

    def in_sight(self, car: Pose) -> list[str]:
        """Those in range that face the car, and whose line it has not left behind."""
        away, heading = self.middles - complex(car.x, car.y), complex(math.cos(car.yaw), math.sin(car.yaw))
        seen = (
            (np.abs(away) < SIGHT) & ((self.directions / heading).real > FACING) & ((away / self.directions).real > 0)
        )
        return list(dict.fromkeys(self.names[place] for place in np.flatnonzero(seen)))


def _direction_at(lane: Lane, point: complex) -> complex:
    along = shapely.LineString(lane.centre).project(shapely.Point(point.real, point.imag))
    behind, ahead = points_at(lane.centre, along + np.array([-0.5, 0.5])) @ np.array([1, 1j])
    return complex(np.exp(1j * np.angle(ahead - behind)))


class Crossed(NamedTuple):
    time: float
    place: complex
    colours: dict[int, Colour]  # by entry in `Lights`


class RedLightWatch:
    """A light is run when the front bumper crosses its line at red.

    Each turn may have its own light at one line, so that is settled a little later, by the lane that the car took.
    """

    def __init__(self, lights: Lights, traffic: Traffic) -> None:
        self._lights, self._traffic = lights, traffic
        self._last: complex | None = None
        self._open: list[Crossed] = []

    def observe(self, time: float, bumper: Pose) -> list[str]:
        """A line for each light that has now been found run."""
        place = complex(bumper.x, bumper.y)
        if self._last is not None and self._lights.lanes and (colours := self._crossed(time, self._last, place)):
            self._open.append(Crossed(time, place, colours))
        self._last = place
        settled = [each for each in self._open if abs(place - each.place) > PARTING or _all_red(each)]
        self._open = [each for each in self._open if each not in settled]
        return [line for each in settled if (line := self._settle(each, place))]

    def _crossed(self, time: float, before: complex, after: complex) -> dict[int, Colour]:
        lights = self._lights
        span = lights.ends[:, 1] - lights.ends[:, 0]
        across = np.exp(1j * np.angle(span))
        start, end = (before - lights.middles) / across, (after - lights.middles) / across
        crossed = ((start.imag < 0) != (end.imag < 0)) & (np.abs(end.real) < np.abs(span) / 2 + LINE_SLACK)
        crossed &= ((after - before) / lights.directions).real > FACING * abs(after - before)
        return {int(entry): self._traffic.colour(lights.names[entry], time) for entry in np.flatnonzero(crossed)}

    def _settle(self, crossed: Crossed, place: complex) -> str:
        point, lanes = shapely.Point(place.real, place.imag), self._lights.lane_map.lanes
        misses = {}
        for entry in crossed.colours:
            lane = self._lights.lanes[entry]
            way = [lane, *(lanes[key] for key in lane.successors if key in lanes)]
            misses[entry] = point.distance(shapely.MultiLineString([each.centre for each in way]))
        taken = [entry for entry, miss in misses.items() if miss < min(misses.values()) + SAME_LANE]
        if any(crossed.colours[entry] != Colour.RED for entry in taken):
            return ""
        return f"the car ran the red light {self._lights.names[taken[0]]} at {crossed.time:.1f} s"


def _all_red(crossed: Crossed) -> bool:
    return set(crossed.colours.values()) == {Colour.RED}
