"""The speed to aim for at each step, were the road empty: from limits, bends, the road's end and the goal's windows."""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.goal import Window
from drive_stack.core.planar import wrap
from drive_stack.core.vehicle import Vehicle
from drive_stack.planning.bicycle import STEP, STEPS, TIMES
from drive_stack.planning.compilation import entry
from drive_stack.planning.navigation import View
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.scene import SCHEDULE, SPACING, row_at

ENDLESS = (-math.inf, math.inf)
STANDSTILL = 0.5  # m/s; a goal that allows no more asks for a stop
END_GAP = 0.3  # m between the bumper and the end of the road
LONGEST_WAIT = 120.0  # s; a goal's time further off than this sets no pace yet
HURRIED_BEND = 3.8  # m/s², lateral, when the goal would otherwise be missed
STEERING_RATE_SHARE = 0.8
SIDESTEP_TIME = 2.5  # s allowed for reaching a goal that lies alongside
ARRIVAL_SPAN = 0.5  # s on each side of the arrival in which the goal's windows count
# How far inside each of the goal's windows to aim, where it is wide enough.
TIME_INSET, STATION_INSET, OFFSET_INSET, SPEED_INSET, YAW_INSET = 0.5, 4.0, 0.7, 1.0, 0.06


class Manner(NamedTuple):
    acceleration: float  # m/s²
    braking: float
    bend: float


class Arrival(NamedTuple):
    """When to meet the goal, from now, and within what speeds."""

    time: float = math.inf
    slowest: float = 0.0
    fastest: float = math.inf


def inset(window: Window | None, by: float) -> Window:
    low, high = window or ENDLESS
    by = min(by, (high - low) / 2)
    return low + by, high - by


def speed_ceiling(road: Array, stop: float, manner: Manner, vehicle: Vehicle) -> Array:
    """The highest speed at each row from which every limit, bend and stop ahead can be met by gentle braking."""
    stations = SPACING * np.arange(len(road))
    winding = np.abs(np.gradient(np.arctan(vehicle.wheelbase * road["curvature"]), SPACING))  # rad of steering per m
    winding = np.convolve(np.pad(winding, 3, "edge"), np.full(7, 1 / 7), "valid")
    cap = np.minimum(road["top_speed"], np.sqrt(manner.bend / np.maximum(np.abs(road["curvature"]), 1e-9)))
    cap = np.minimum(cap, np.maximum(STEERING_RATE_SHARE * vehicle.max_steering_rate / np.maximum(winding, 1e-9), 2.0))
    energy = np.minimum(cap, vehicle.max_speed) ** 2 + 2 * manner.braking * stations
    energy = np.minimum(np.minimum.accumulate(energy[::-1])[::-1], 2 * manner.braking * stop)
    return np.sqrt(np.maximum(energy - 2 * manner.braking * stations, 0.0))


@entry
def drive_freely(ceiling: Array, cruise: float, manner: Manner, arrival: Arrival, profile: Array) -> None:
    """Continue a profile (T, 2) of station and speed from its first row."""
    for step in range(1, len(profile)):
        station, speed = profile[step - 1, 0], profile[step - 1, 1]
        left = max(arrival.time - step * STEP, 0.0)
        wanted = min(max(cruise, arrival.slowest - manner.acceleration * left), arrival.fastest + manner.braking * left)
        rows = min(max(station + speed * STEP, 0.0) / SPACING, len(ceiling) - 1.001)
        row, fraction = int(rows), rows % 1
        top = math.sqrt((1 - fraction) * ceiling[row] ** 2 + fraction * ceiling[row + 1] ** 2)
        wanted = min(max(wanted, speed - manner.braking * STEP), speed + manner.acceleration * STEP)
        wanted = min(wanted, max(top, speed - 2 * manner.braking * STEP))
        profile[step, 0], profile[step, 1] = station + (speed + wanted) / 2 * STEP, wanted


class Pacer:
    """One cycle's pace. `clock` is the goal's time at the plan's start."""

    def __init__(self, view: View, speed: float, clock: float, vehicle: Vehicle, parameters: PlannerParameters) -> None:
        self._view, self._speed, self._vehicle, self._parameters = view, speed, vehicle, parameters
        target = view.destination.target
        self._stations = inset(view.destination.stations, STATION_INSET)
        slowest, fastest = target.speed or ENDLESS
        self._speeds = inset((slowest if slowest > 0 else -math.inf, fastest), min(SPEED_INSET, abs(fastest) / 4))
        opens, closes = target.time or ENDLESS
        self._times = inset((opens - clock if opens > 0 else -math.inf, closes - clock), TIME_INSET)
        self._stops = fastest <= STANDSTILL
        self._pursued = clock < closes + ARRIVAL_SPAN and view.station < view.destination.stations[1] + 1.0
        self._manner = Manner(
            min(1.8, vehicle.max_acceleration), min(1.6, parameters.comfortable_braking), parameters.bend_acceleration
        )
        self._road_end, self._stop = self._stopping_places()
        self.arrival = Arrival()

    def schedule(self, cruise: float) -> Array:
        """The SCHEDULE. It also lowers the road's `top_speed` to what its bends allow."""
        schedule, road = np.zeros(STEPS + 1, SCHEDULE), self._view.course.road
        limit = road["top_speed"][min(row_at(self._view.station), len(road) - 1)]
        profile = self._pursue(limit if math.isfinite(limit) else cruise)
        schedule["speed"] = profile[: STEPS + 1, 1]
        comfortable = self._view.station + self._speed * (
            0.4 + self._speed / (2 * self._parameters.comfortable_braking)
        )
        schedule["stop"] = max(min(self._road_end, max(self._stop + 0.3, comfortable)), self._view.station + 0.05)
        schedule["chased"] = -math.inf
        if self.arrival.time < TIMES[-1] + ARRIVAL_SPAN:
            self._add_windows(
                schedule, float(np.interp(self.arrival.time / STEP, np.arange(len(profile)), profile[:, 1]))
            )
        firm = self._manner._replace(braking=self._parameters.comfortable_braking, bend=self._manner.bend + 0.3)
        slowing = np.maximum(
            self._speed**2 - 2 * 2.0 * (SPACING * np.arange(len(road)) - self._view.station - self._speed), 0
        )
        road["top_speed"] = np.maximum(
            speed_ceiling(road, math.inf, firm, self._vehicle), np.minimum(np.sqrt(slowing), self._speed)
        )
        return schedule

    def _stopping_places(self) -> tuple[float, float]:
        """The centre's last station on the road, and the one at which to stop."""
        course, (near, far) = self._view.course, self._view.destination.stations
        end = (len(course.road) - 1) * SPACING - self._vehicle.length / 2 - END_GAP if course.dead_end else math.inf
        if self._speeds[0] > 0 and math.isfinite(far):  # a goal to be crossed at speed vouches for room to stop
            end = max(
                end,
                far + self._speeds[1] ** 2 / (2 * self._manner.braking)
                if self._speeds[1] < math.inf
                else far + self._speeds[0] ** 2 / self._manner.braking,
            )
        if self._stops and math.isfinite(far):
            return max(end, (near + far) / 2), (near + far) / 2
        return end, end

    def _profile(self, ceiling: Array, cruise: float, arrival: Arrival, duration: float) -> Array:
        profile = np.empty((max(STEPS, math.ceil(min(duration, LONGEST_WAIT) / STEP)) + 2, 2))
        profile[0] = self._view.station, self._speed
        drive_freely(ceiling, float(cruise), self._manner, Arrival(*map(float, arrival)), profile)
        return profile

    def _ceiling(self) -> Array:
        return speed_ceiling(self._view.course.road, self._stop, self._manner, self._vehicle)

    def _pursue(self, cruise: float) -> Array:
        """The profile that meets the goal, and is otherwise the nearest to cruising."""
        ceiling, (near, far), (soonest, latest) = self._ceiling(), self._stations, self._times
        if (
            not self._pursued
            or soonest > LONGEST_WAIT
            or (self._stops and math.isfinite(far) and latest > LONGEST_WAIT)
        ):
            return self._profile(ceiling, cruise, Arrival(), 0.0)
        right, left = self._view.destination.offsets
        time = soonest = max(soonest, 0.0 if right <= self._view.offset <= left else min(SIDESTEP_TIME, latest))
        for _ in range(2):  # the speed window shifts the arrival that it is timed by
            arrival = Arrival(time if _ else math.inf, *self._speeds)
            profile = self._profile(ceiling, cruise, arrival, latest if latest < LONGEST_WAIT else max(soonest, 20.0))
            times = STEP * np.arange(len(profile))
            there = float(np.interp(near, profile[:, 0], times, right=math.inf))
            time = max(min(max(there, soonest), latest), 0.0)
        self.arrival = Arrival(time, *self._speeds)
        if time > LONGEST_WAIT:
            return profile
        profile = self._profile(ceiling, cruise, self.arrival, time)
        times = STEP * np.arange(len(profile))
        reached = np.interp(time, times, profile[:, 0])
        if there > latest:
            self._manner = Manner(
                0.9 * self._vehicle.max_acceleration, self._manner.braking, max(HURRIED_BEND, self._manner.bend)
            )
            ceiling, aim, low, high = self._ceiling(), near, cruise, self._vehicle.max_speed
        elif reached > far and self._times[0] > 0:
            aim, low, high = far, 0.0, cruise
        else:
            return profile
        for _ in range(10):
            profile = self._profile(ceiling, (low + high) / 2, self.arrival, time)
            short = np.interp(time, times, profile[:, 0]) < aim
            low, high = ((low + high) / 2, high) if short else (low, (low + high) / 2)
        return profile

    def _add_windows(self, schedule: Array, speed: float) -> None:
        view, late = self._view, TIMES - self.arrival.time
        target = view.destination.target
        schedule["arrival"] = np.maximum(1 - np.abs(late) / ARRIVAL_SPAN, 0.0)
        # Any time within the goal's window will do, so the station is bound only at the window's two ends.
        opens, closes = (
            np.array(self._times) + np.array([-1, 1]) * min(TIME_INSET, np.ptp(target.time or ENDLESS) / 2) / 2
        )
        with np.errstate(invalid="ignore"):
            schedule["station_window"][:, 0] = np.fmax(self._stations[0] + speed * (TIMES - closes), -math.inf)
            schedule["station_window"][:, 1] = np.fmin(self._stations[1] + speed * (TIMES - opens), math.inf)
        schedule["offset_window"] = inset(view.destination.offsets, OFFSET_INSET)
        schedule["speed_window"] = self._speeds
        schedule["yaw_window"] = ENDLESS
        if target.heading:
            road = view.course.road
            heading = road["heading"][min(row_at(max(self._stations[0], view.station)), len(road) - 1)]
            middle = heading + wrap(sum(target.heading) / 2 + view.turn - heading)
            schedule["yaw_window"] = middle + np.array(inset(target.heading, YAW_INSET)) - sum(target.heading) / 2
