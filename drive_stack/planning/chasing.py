"""How far on the car should be, so as not to be run into from behind. Those behind are not counted on to slow down."""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import TIMES
from drive_stack.planning.costs import REACTION_TIME, STOPPING_GAP, STOPPING_SHARE
from drive_stack.planning.navigation import View
from drive_stack.planning.scene import Car
from drive_stack.planning.traffic import SAME_WAY, STANDING, Traffic

PLAUSIBLE = 0.1  # the probability from which a mode counts
NOTICE_STEP = 3  # by which someone must be following, to count
CHASE_TIME, CHASE_GAP, CHASE_HEADWAY = 3.0, 3.0, 0.4  # for s, the car tries to stay so many m and s ahead
STRIKE_TIME, STRIKE_GAP = 2.2, 0.7  # for s, it gives up comfort to stay so many m ahead
SURGE, SURGE_SPEED = 1.1, 2.0  # m/s² that they may gain beyond their forecast, once they move at m/s


def farthest_stations(traffic: Traffic, view: View, speed: float, car: Car) -> Array:
    """The stations (T,) beyond which nothing behind may urge the centre: by the limit, and the room to stop."""
    leading = traffic.in_line & traffic.modes.expected[:, None] & (traffic.station[:, :1] > view.station)
    leading &= (traffic.alignment > SAME_WAY) | traffic.modes.vulnerable[:, None]
    closing = np.maximum(speed**2 - np.maximum(traffic.pace, 0.0) ** 2, 0.0) / (2 * STOPPING_SHARE * car.max_braking)
    rear = np.min(traffic.station - traffic.depth - closing, axis=0, where=leading, initial=np.inf)
    lawful = view.station + view.course.road["top_speed"][view.row_at(view.station)] * TIMES
    return np.minimum(lawful, rear - car.half_length - STOPPING_GAP - REACTION_TIME * speed)


def chased_stations(traffic: Traffic, view: View, speed: float, car: Car) -> tuple[Array, Array]:
    """The least stations (T,) of the centre that keep well ahead of those behind, and that only just do."""
    chasing = (traffic.modes.expected | (traffic.modes.probability >= PLAUSIBLE)) & traffic.following[:, NOTICE_STEP]
    pace, behind = traffic.pace[chasing], (traffic.following & traffic.in_line)[chasing]
    front = (traffic.station + traffic.depth)[chasing] + car.half_length
    front = np.maximum(front, front[:, :1] + pace[:, :1] * TIMES)
    surge = SURGE * np.clip(pace[:, :1] / SURGE_SPEED, 0.0, 1.0) * TIMES**2 / 2
    moving, wanted = behind & (pace[:, :1] > STANDING), front + surge + CHASE_HEADWAY * pace
    chased = np.max(wanted, axis=0, where=moving & (TIMES <= CHASE_TIME), initial=-np.inf)
    imminent = behind & traffic.modes.expected[chasing, None] & (TIMES <= STRIKE_TIME)
    struck = np.max(front + surge, axis=0, where=imminent, initial=-np.inf)
    farthest = farthest_stations(traffic, view, speed, car)
    at_ease = farthest - max(car.standstill_gap - STOPPING_GAP, 0.0)
    return np.minimum(chased + CHASE_GAP, at_ease), np.minimum(struck + STRIKE_GAP, farthest)
