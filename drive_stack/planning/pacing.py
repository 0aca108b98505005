"""The speed to aim for at each step, were the road empty: from limits, bends, the road's end and the goal's windows."""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.vehicle import Vehicle
from drive_stack.planning.arrival import ARRIVAL_SPAN, Aim, add_windows
from drive_stack.planning.bicycle import STEP, STEPS, TIMES
from drive_stack.planning.compilation import entry
from drive_stack.planning.costs import COMFORTABLE_LATERAL
from drive_stack.planning.navigation import View
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.scene import SCHEDULE, SPACING

STATION, SPEED = 0, 1  # a profile's columns
ACCELERATION, BRAKING = 1.8, 1.6  # m/s², at ease
HURRIED_BEND, HASTE = 3.8, 3.0  # m/s², and the weight of the speed, when the goal would otherwise be missed
SPARE_TIME = 3.0  # s in hand for a goal, from which there is no haste
BEND_ALLOWANCE = 1.0  # m/s² by which a bend may be taken faster than is aimed for
EASING = 1.0  # m/s², with which a car that is over the limit must at least come down to it
STEERING_RATE_SHARE, WINDING_LENGTH, CRAWL = 0.8, 7, 2.0  # of the vehicle's, over so many rows, but at least m/s
END_GAP = 0.3  # m between the bumper and the end of the road
STOP_ROOM, BRAKE_DELAY = 0.3, 0.4  # m by which a stop may be overrun, and s before the brakes bite
OUT_OF_REACH = 8.0  # m short of the goal, beyond which its offset and heading would only mislead
LOOK_AHEAD, LONGEST_WAIT = 20.0, 300.0  # s; how far a goal without a time, and one with, can set the pace


class Manner(NamedTuple):
    acceleration: float  # m/s²
    braking: float
    bend: float


class Arrival(NamedTuple):
    """When to meet the goal, from now, and within what speeds."""

    time: float = math.inf
    slowest: float = 0.0
    fastest: float = math.inf


def steerable_speed(road: Array, vehicle: Vehicle) -> Array:
    """The speed at each row at which the wheel can still be turned fast enough."""
    angle = np.pad(np.arctan(vehicle.wheelbase * road["curvature"]), WINDING_LENGTH // 2 + 1, "edge")
    turned = np.cumsum(np.abs(np.diff(angle)))
    winding = (turned[WINDING_LENGTH:] - turned[:-WINDING_LENGTH]) / (WINDING_LENGTH * SPACING)
    return np.maximum(STEERING_RATE_SHARE * vehicle.max_steering_rate / np.maximum(winding, 1e-9), CRAWL)


def speed_ceiling(curvature: Array, limit: Array, stop: float, manner: Manner) -> Array:
    """The highest speed at each row from which every limit, bend and stop ahead can be met: v² = v_ahead² + 2 b s."""
    gained = 2 * manner.braking * SPACING * np.arange(len(limit))
    squared = np.minimum(limit**2, manner.bend / np.maximum(np.abs(curvature), 1e-9)) + gained
    squared = np.minimum(np.minimum.accumulate(squared[::-1])[::-1], 2 * manner.braking * stop)
    return np.sqrt(np.maximum(squared - gained, 0.0))


@entry
def drive_freely(ceiling: Array, cruise: float, manner: Manner, arrival: Arrival, profile: Array) -> None:
    """Continue a profile (T, 2) from its first row."""
    for step in range(1, len(profile)):
        station, speed = profile[step - 1, STATION], profile[step - 1, SPEED]
        left = max(arrival.time - step * STEP, 0.0)
        wanted = min(max(cruise, arrival.slowest - manner.acceleration * left), arrival.fastest + manner.braking * left)
        rows = min(max(station + speed * STEP, 0.0) / SPACING, len(ceiling) - 1.001)
        row, fraction = int(rows), rows % 1
        top = math.sqrt((1 - fraction) * ceiling[row] ** 2 + fraction * ceiling[row + 1] ** 2)
        wanted = min(max(wanted, speed - manner.braking * STEP), speed + manner.acceleration * STEP)
        wanted = max(min(wanted, top), speed - 2 * manner.braking * STEP, 0.0)
        profile[step, STATION], profile[step, SPEED] = station + (speed + wanted) / 2 * STEP, wanted


def read(profile: Array, column: int, time: float) -> float:
    return float(np.interp(time / STEP, np.arange(len(profile)), profile[:, column]))


class Pacer:
    """The pace of one cycle. The centre may not pass the station `halt`, whatever the goal asks."""

    def __init__(
        self, view: View, speed: float, aim: Aim, halt: float, vehicle: Vehicle, parameters: PlannerParameters
    ) -> None:
        self.arrival = Arrival()
        self._view, self._speed, self._aim, self._vehicle = view, speed, aim, vehicle
        self._firm_braking = min(parameters.comfortable_braking, vehicle.max_braking)
        self._firm_drive, self._haste = min(parameters.comfortable_acceleration, vehicle.max_acceleration), 1.0
        self._manner = Manner(
            min(ACCELERATION, self._firm_drive),
            min(BRAKING, self._firm_braking / 2),
            parameters.bend_acceleration,
        )
        self._road = view.course.road
        self._steerable = steerable_speed(self._road, vehicle)
        self._limit = np.minimum(self._road["top_speed"], vehicle.max_speed)
        self._road_end = min(self._last_station(), halt)

    def schedule(self, cruise: float) -> Array:
        """The SCHEDULE, for a `cruise` speed where there is no limit. It also sets the road's `top_speed`."""
        view, schedule = self._view, np.zeros(STEPS + 1, SCHEDULE)
        posted = self._road["top_speed"][view.row_at(view.station)]
        profile = self._pursue(posted if math.isfinite(posted) else cruise)
        schedule["speed"], schedule["haste"] = profile[: STEPS + 1, SPEED], self._haste
        soon = self.arrival.time < TIMES[-1] + ARRIVAL_SPAN
        if soon and read(profile, STATION, self.arrival.time) > self._aim.station[0] - OUT_OF_REACH:
            add_windows(schedule, self._aim, self.arrival.time, read(profile, SPEED, self.arrival.time))
        # The road's end is worth any braking; a goal is not.
        at_ease = view.station + self._speed * (BRAKE_DELAY + self._speed / (2 * self._firm_braking))
        schedule["stop"] = max(min(self._road_end, max(self._aim.stop + STOP_ROOM, at_ease)), view.station)
        self._road["top_speed"] = self._top_speed()
        return schedule

    def _last_station(self) -> float:
        """How far the centre may go. A goal vouches for the road up to it, and for room to stop from its speed."""
        if not self._view.course.dead_end:
            return math.inf
        end, aim = (len(self._road) - 1) * SPACING - self._vehicle.length / 2 - END_GAP, self._aim
        far, speeds = self._view.destination.stations[1], self._view.destination.target.speed
        if speeds and speeds[0] > 0 and math.isfinite(far):
            return max(end, far + min(speeds[1], self._vehicle.max_speed) ** 2 / (2 * self._manner.braking))
        return max(end, aim.stop + STOP_ROOM) if math.isfinite(aim.stop) else end

    def _top_speed(self) -> Array:
        ahead = np.maximum(SPACING * np.arange(len(self._road)) - self._view.station, 0.0)
        limit = np.maximum(self._limit, np.sqrt(np.maximum(self._speed**2 - 2 * EASING * ahead, 0.0)))
        firm = self._manner._replace(
            braking=self._firm_braking, bend=min(self._manner.bend + BEND_ALLOWANCE, COMFORTABLE_LATERAL)
        )
        return speed_ceiling(self._road["curvature"], limit, math.inf, firm)

    def _ceiling(self) -> Array:
        limit, stop = np.minimum(self._limit, self._steerable), min(self._aim.stop, self._road_end)
        return speed_ceiling(self._road["curvature"], limit, stop, self._manner)

    def _profile(self, ceiling: Array, cruise: float, duration: float) -> Array:
        profile = np.empty((max(STEPS, math.ceil(duration / STEP)) + 2, 2))
        profile[0] = self._view.station, self._speed
        drive_freely(ceiling, float(cruise), self._manner, self.arrival, profile)
        return profile

    def _pursue(self, cruise: float) -> Array:
        """The profile that meets the goal, and is otherwise the nearest to cruising."""
        ceiling, (near, far), (opens, closes) = self._ceiling(), self._aim.station, self._aim.time
        duration = max(opens, closes if closes < LONGEST_WAIT else LOOK_AHEAD, 0.0)
        if duration > LONGEST_WAIT:
            return self._profile(ceiling, cruise, 0.0)
        for _ in range(2):  # the window of speed shifts the very arrival that it is timed by
            stations = self._profile(ceiling, cruise, duration)[:, STATION]
            there = STEP * np.interp(near, stations, np.arange(len(stations)), right=math.inf)
            time = max(min(max(there, opens, self._aim.not_before), closes), 0.0)
            self.arrival = Arrival(*map(float, (time if time < LONGEST_WAIT else math.inf, *self._aim.speed)))
        profile = self._profile(ceiling, cruise, duration)
        if math.isfinite(near) and math.isfinite(closes):
            self._haste = float(np.interp(closes - there, (0.0, SPARE_TIME), (HASTE, 1.0)))
        if there > closes and time < LONGEST_WAIT:
            self._manner = Manner(self._firm_drive, 0.75 * self._firm_braking, max(HURRIED_BEND, self._manner.bend))
            return self._timed_to(near, self._ceiling(), cruise, self._vehicle.max_speed)
        if opens > 0 and read(profile, STATION, opens) > far:
            return self._timed_to(far, ceiling, 0.0, cruise)
        return profile

    def _timed_to(self, station: float, ceiling: Array, low: float, high: float) -> Array:
        """Bisect for the cruising speed that reaches a station at the arrival's time."""
        for _ in range(10):
            middle = (low + high) / 2
            profile = self._profile(ceiling, middle, self.arrival.time)
            low, high = (middle, high) if read(profile, STATION, self.arrival.time) < station else (low, middle)
        return profile
