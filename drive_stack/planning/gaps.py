"""Whether the car, if it went now, would be somewhere at about the same time as someone who goes first."""

import math
from functools import cached_property

import numpy as np
import shapely

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass, Forecasts
from drive_stack.core.vehicle import Vehicle
from drive_stack.planning.navigation import View
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.passages import Crosswalk, Zone, moved, on_course
from drive_stack.planning.scene import SPACING

BRISK, SLUGGISH, SLOWING = 2.0, 1.4, 1.6  # m/s²: the car's most and least in moving off, and its braking for a bend
REACTION = 0.4  # s before it moves off
STANDING, WALKING = 0.6, 0.35  # m/s, the least of a vehicle and of a person that moves
LIKELY, CONCEIVABLE = 0.15, 0.06  # the probability from which a mode's timing counts, and a way that it may go
TURNS_OFF = 3.5  # m; a mode that passes a conflict at this distance has taken another lane
BEHIND_THEM = 0.3  # s that the car leaves after someone has passed
MERGE_LENGTH, THEIR_BRAKING = 4.0, 2.5  # m after which the car is in their lane; m/s² that they may need behind it
AT_THE_LINE = 4.0  # m from a bumper to its junction
IN_LANE, BESIDE_LANE, KERBSIDE = 1.5, 3.5, 1.0  # m: two from the reference line, the last from a crosswalk
WALKER_MARGIN, WALKER_TIMES = 1.5, np.arange(0.0, 8.1, 0.5)  # s
QUEUEING, QUEUE_TIME = 2.0, 3.0  # m/s below which the one ahead may be stopping; s ahead at which its place counts


class Outlook:
    """One cycle's forecasts in the map frame, and when the car would get to each station."""

    def __init__(
        self, view: View, forecasts: Forecasts, speed: float, vehicle: Vehicle, parameters: PlannerParameters
    ) -> None:
        self._view, self._own_speed, self._vehicle, self._parameters = view, speed, vehicle, parameters
        known = np.isfinite(forecasts.position).all(axis=(1, 2, 3)) & np.isfinite(forecasts.yaw[:, 0, 0])
        known &= np.isfinite(forecasts.probability).all(axis=1) & (len(forecasts.time) > 1)
        map_from_odom = view.odom_from_map.inverse()
        self._time, self._probability = forecasts.time, forecasts.probability[known]
        self._paths = moved(forecasts.position[known] @ np.array([1, 1j]), map_from_odom)
        self._tracks, self._half_length = forecasts.tracks[known], np.nan_to_num(forecasts.size[known, 0]) / 2
        self._on_foot = forecasts.classes[known] == AgentClass.PEDESTRIAN
        self._position = self._paths[:, 0, 0]
        self._facing = np.exp(1j * (forecasts.yaw[known, 0, 0] + map_from_odom.yaw))
        self._velocity = (self._expected(REACTION) - self._position) / REACTION
        self._speed = np.abs(self._velocity)

    def waiting_at(self, zones: list[Zone]) -> set[int]:
        """The tracks that stand first in line for some conflicts."""
        found: set[int] = set()
        for conflict in (zone.conflict for zone in zones):
            to_go = conflict.distance_to_go(self._position, self._facing) - self._half_length
            first = (to_go > 0) & (to_go < conflict.mouth + AT_THE_LINE)
            found.update(self._tracks[first & (self._speed < STANDING) & ~self._on_foot].tolist())
        return found

    def in_the_way(self, zone: Zone, margin: float, starting: set[int], entered_only: bool) -> bool:
        """Whether someone reaches a conflict within `margin` seconds of the car's leaving it, and is not gone before.

        Someone who stands is waiting for something, and counts only if among the tracks that are `starting`. With
        `entered_only`, as where all take turns, neither do others who are still before their line.
        """
        conflict, half = zone.conflict, self._vehicle.length / 2
        to_go = conflict.distance_to_go(self._position, self._facing)
        there = (to_go + conflict.length + self._half_length > 0) & ~self._on_foot
        if entered_only:
            there &= (to_go - self._half_length < conflict.mouth) | np.isin(self._tracks, list(starting))
        for agent in np.flatnonzero(there).tolist():
            if self._speed[agent] < STANDING:
                if self._tracks[agent] in starting:
                    return True
                continue
            arrives, leaves = self._passing(agent, zone, to_go[agent])
            clear = (min(zone.far, zone.near + MERGE_LENGTH) if conflict.merges else zone.far) + half
            latest, own_speed = self._reaching(clear, self._sluggish)
            closing = max(self._speed[agent] - own_speed, 0.0) / (2 * THEIR_BRAKING) if conflict.merges else 0.0
            soonest, _ = self._reaching(zone.near - half, self._brisk)
            if arrives < latest + REACTION + margin + closing and leaves + BEHIND_THEM > soonest:
                return True
        return False

    def room_beyond(self, end: float) -> bool:
        """Whether the car would fit between a station and whoever is stopping ahead of it in its lane."""
        slow = np.flatnonzero((self._speed < QUEUEING) & ~self._on_foot)
        if not len(slow):
            return True
        station, offset, heading = on_course(self._view, self._position[slow])
        along = np.exp(1j * (heading - self._view.odom_from_map.yaw))
        ahead = (station > self._view.station) & (np.abs(offset - self._view.offset) < IN_LANE)
        ahead &= (self._facing[slow] / along).real > math.cos(math.pi / 4)
        rear = station - self._half_length[slow] + np.abs(self._expected(QUEUE_TIME) - self._position)[slow]
        return not (ahead & (rear < end + self._vehicle.length + self._parameters.standstill_gap)).any()

    def people_at(self, crosswalk: Crosswalk, area: shapely.Geometry) -> tuple[bool, bool]:
        """Whether someone would be crossing by the car's lane as it passes, and whether someone stands there."""
        half = self._vehicle.length / 2
        opens = self._reaching(crosswalk.near - half, self._brisk)[0] - WALKER_MARGIN
        closes = self._reaching(crosswalk.far + half, self._sluggish)[0] + WALKER_MARGIN
        times = WALKER_TIMES[(opens <= WALKER_TIMES) & (closes >= WALKER_TIMES)]
        away = shapely.distance(area, shapely.points(self._position.real, self._position.imag))
        near = self._on_foot & (away < KERBSIDE + self._speed * closes)
        crossing = waiting = False
        for agent in np.flatnonzero(near):
            if self._speed[agent] < WALKING:
                crossing |= self._on_crosswalk(self._position[[agent]], area, IN_LANE)
                waiting |= bool(away[agent] < KERBSIDE)
                continue
            likely = self._paths[agent, self._probability[agent] >= LIKELY]
            steady = self._position[agent] + self._velocity[agent] * times
            places = np.concatenate([steady, *(np.interp(times, self._time, path) for path in likely)])
            crossing |= self._on_crosswalk(places, area, BESIDE_LANE)
        return crossing, waiting

    def _on_crosswalk(self, places: Array, area: shapely.Geometry, reach: float) -> bool:
        places = places[shapely.intersects_xy(area, places.real, places.imag)]
        return bool(len(places) and (np.abs(on_course(self._view, places)[1] - self._view.offset) < reach).any())

    def _expected(self, time: float) -> Array:
        """Each agent's mean place at a time."""
        step = min(max(int(np.searchsorted(self._time, time)), 1), len(self._time) - 1)
        moves = ((self._paths[..., step] - self._paths[..., 0]) * self._probability).sum(axis=1)
        return self._position + moves * time / max(self._time[step], 1e-9)

    def _passing(self, agent: int, zone: Zone, to_go: float) -> tuple[float, float]:
        """The soonest that someone who moves reaches a conflict, and when they have left it."""
        paths, probability, speed = self._paths[agent], self._probability[agent], self._speed[agent]
        covered = np.cumsum(np.abs(np.diff(paths, axis=1, prepend=paths[:, :1])), axis=1)
        elsewhere = (covered[:, -1] > to_go) & (np.abs(paths - zone.conflict.start).min(axis=1) > TURNS_OFF)
        if to_go > TURNS_OFF and probability[~elsewhere].sum() < CONCEIVABLE:
            return math.inf, math.inf
        front, rear = to_go - self._half_length[agent], to_go + zone.conflict.length + self._half_length[agent]
        forecast = [np.interp(front, each, self._time, right=math.inf) for each in covered[probability >= LIKELY]]
        mean_speed = probability @ covered[:, -1] / self._time[-1]
        return min([front / speed, *forecast]), rear / max(min(speed, mean_speed), STANDING)

    def _reaching(self, station: float, profile: tuple[Array, Array, Array]) -> tuple[float, float]:
        """When the car's centre gets to a station, and at what speed."""
        stations, times, speeds = profile
        return float(np.interp(station, stations, times)), float(np.interp(station, stations, speeds))

    @cached_property
    def _brisk(self) -> tuple[Array, Array, Array]:
        return self._profile(BRISK)

    @cached_property
    def _sluggish(self) -> tuple[Array, Array, Array]:
        return self._profile(min(SLUGGISH, self._vehicle.max_acceleration))

    def _profile(self, acceleration: float) -> tuple[Array, Array, Array]:
        """Stations from the car on, with its time and speed at each, within the limits and the bends."""
        view, speed, parameters = self._view, self._own_speed, self._parameters
        road = view.course.road[view.row_at(view.station) :]
        ahead = SPACING * np.arange(len(road))
        limit = np.where(np.isfinite(road["top_speed"]), road["top_speed"], max(parameters.cruise_speed, speed))
        bend = parameters.bend_acceleration / np.maximum(np.abs(road["curvature"]), 1e-9)
        squared = np.minimum(np.minimum(limit, self._vehicle.max_speed) ** 2, bend)
        squared = np.minimum.accumulate((squared + 2 * SLOWING * ahead)[::-1])[::-1] - 2 * SLOWING * ahead
        squared[0] = speed**2
        speeds = np.sqrt(
            np.maximum(np.minimum.accumulate(squared - 2 * acceleration * ahead) + 2 * acceleration * ahead, 0)
        )
        times = np.cumsum(np.append(0.0, 2 * SPACING / np.maximum(speeds[1:] + speeds[:-1], 1e-3)))
        return view.station + ahead, times, speeds
