"""The goal's windows as they are aimed for: in the course's terms, from now, and a little inside their bounds."""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.goal import Window
from drive_stack.core.planar import wrap
from drive_stack.planning.bicycle import TIMES
from drive_stack.planning.navigation import ENDLESS, View

STANDSTILL = 0.5  # m/s; a goal that allows no more asks for a stop
LAST_STRETCH, LAST_STRETCH_TIME = 1.0, 1.5  # m and s: the end of a stop, which is too gradual to be timed
SIDESTEP_TIME = 2.5  # s allowed for reaching a goal that lies alongside
MOST_ASKEW = 0.15  # rad from the road's heading that a goal may ask for
ARRIVAL_SPAN = 0.5  # s on each side of the arrival in which the windows count
# How far inside each window to aim, where it is wide enough.
TIME_INSET, STATION_INSET, OFFSET_INSET, SPEED_INSET, YAW_INSET = 0.3, 4.0, 0.7, 1.0, 0.06


class Aim(NamedTuple):
    time: Window = ENDLESS
    station: Window = ENDLESS
    offset: Window = ENDLESS
    speed: Window = ENDLESS
    yaw: Window = ENDLESS
    not_before: float = 0.0  # s, the soonest that the car could be in the region
    stop: float = math.inf  # the station at which to stand


def inset(window: Window, by: float) -> Window:
    by = min(by, (window[1] - window[0]) / 2)
    return window[0] + by, window[1] - by


def yaw_window(view: View) -> Window:
    """The target's headings in odom, on the same turn as the road's."""
    headings = view.destination.target.heading
    if headings is None:
        return ENDLESS
    road = view.course.road["heading"][view.row_at(max(view.destination.stations[0], view.station))]
    middle = sum(headings) / 2
    shift = road + wrap(middle + view.turn - road) - middle
    low, high = inset((headings[0] + shift, headings[1] + shift), YAW_INSET)
    return min(low, road + MOST_ASKEW), max(high, road - MOST_ASKEW)


def aim_at(view: View, clock: float) -> Aim:
    """`clock` is the goal's time at the plan's start. A goal that is past leaves no aim, unless it is to stand."""
    target, (near, far), (right, left) = view.destination
    (opens, closes), (slowest, fastest) = target.time or ENDLESS, target.speed or ENDLESS
    stop = (near + far) / 2 if fastest <= STANDSTILL and math.isfinite(far) else math.inf
    if clock > closes + ARRIVAL_SPAN or view.station > far + LAST_STRETCH:
        return Aim(stop=stop)
    aim = Aim(
        inset((opens - clock if opens > 0 else -math.inf, closes - clock), TIME_INSET),
        inset((near, far), STATION_INSET),
        inset((right, left), OFFSET_INSET),
        inset((slowest if slowest > 0 else -math.inf, fastest), min(SPEED_INSET, abs(fastest) / 4)),
        yaw_window(view),
        0.0 if right <= view.offset <= left else SIDESTEP_TIME,
    )
    if math.isinf(stop):
        return aim
    time = (-math.inf, aim.time[1] - LAST_STRETCH_TIME)  # arriving early does no harm, since the car stays
    return aim._replace(time=time, station=(stop - LAST_STRETCH, math.inf), speed=ENDLESS, stop=stop)


def add_windows(schedule: Array, aim: Aim, time: float, speed: float) -> None:
    """Have the steps about an arrival, at a time and speed, keep to the windows."""
    schedule["arrival"] = np.maximum(1 - np.abs(TIMES - time) / ARRIVAL_SPAN, 0.0)
    schedule["offset_window"], schedule["speed_window"], schedule["yaw_window"] = aim.offset, aim.speed, aim.yaw
    # The car must have entered the region by the time that the window closes, and not have left it when it opens.
    for side, (station, by) in enumerate(zip(aim.station, reversed(aim.time), strict=True)):
        schedule["station_window"][:, side] = station + speed * (TIMES - by) if math.isfinite(by) else ENDLESS[side]
