"""The check of a plan. It shares no arithmetic with the solver, and uses bare bodies without margins."""

import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import ACCELERATION, SPEED, STEERING, TIMES, YAW, X, Y
from drive_stack.planning.scene import SPACING, Car, places_along
from drive_stack.planning.traffic import Traffic

CHECKED_TIME = 3.0  # s, or as long as a stop takes if that is longer
LIKELY, LIKELY_TIME = 0.2, 1.6  # the probability from which a mode that is not expected is checked, and for how many s
GRIP = 9.0  # m/s²
SLACK = 1.1  # on the vehicle's limits, which the gate enforces exactly
EDGE_SLACK = 0.15  # m
MOVING = 0.1  # m/s; a car that stands hits nothing
CORNERS = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])


def halved(values: Array) -> Array:
    """Values at the steps (..., T), with those halfway between them."""
    fine = np.repeat(values, 2, axis=-1)
    return (fine[..., :-1] + fine[..., 1:]) / 2


def corners(half_length: Array | float, half_width: Array | float) -> Array:
    """A box's corners (..., 4) in its own frame, as complex numbers."""
    return np.multiply.outer(half_length, CORNERS.real) + 1j * np.multiply.outer(half_width, CORNERS.imag)


def beside(points: Array, half_length: Array | float, half_width: Array | float) -> Array:
    """Whether all of (N, 4) points lie beyond one side of a box, in whose frame they are."""
    x, y = points.real.T, points.imag.T
    return (x > half_length).all(0) | (x < -half_length).all(0) | (y > half_width).all(0) | (y < -half_width).all(0)


class Verifier:
    def __init__(self, road: Array, row: int, traffic: Traffic, car: Car) -> None:
        self._road, self._row, self._car = road, row, car
        modes = traffic.modes
        binding = traffic.binding & (
            modes.expected[:, None] | np.outer(modes.probability >= LIKELY, TIMES <= LIKELY_TIME)
        )
        kept = binding.any(axis=1)
        self._centre = halved(modes.position[kept])
        self._yaw = np.repeat(modes.yaw[kept], 2, axis=-1)[:, :-1]
        self._binding = halved(binding[kept] * 1.0) == 1
        self._half_size, self._expected = modes.half_size[kept], modes.expected[kept]

    def first_fault(self, points: Array, *contingencies: Array) -> float:
        """The time at which a plan first breaks a limit, leaves the road or runs into someone; ∞ if it never does.

        A mode that is likely but not expected may instead be avoided by one of the plan's contingencies.
        """
        own, contact = self._faults(points)
        for contingency in contingencies if contact[~self._expected].min(initial=math.inf) < math.inf else ():
            contact = np.where(self._expected, contact, np.maximum(contact, np.minimum(*self._faults(contingency))))
        return float(contact.min(initial=own))

    def _faults(self, points: Array) -> tuple[float, Array]:
        """The time of the first fault that the car has by itself, and of the first contact with each mode."""
        if not np.isfinite(points).all():
            return 0.0, np.zeros(len(self._centre))
        speed, yaw = halved(points[:, SPEED]), halved(points[:, YAW])
        centre = halved(points[:, X] + 1j * points[:, Y]) + self._car.centre_offset * np.exp(1j * yaw)
        times = halved(TIMES)
        times[(times == 0) | (times > max(CHECKED_TIME, speed[0] / self._car.max_braking + 1))] = math.inf
        moving = np.where(speed > MOVING, times, math.inf)
        own = np.append(times[self._overstrained(points)], moving[self._off_road(centre, yaw)])
        contact, (mode, step) = np.full(len(self._centre), math.inf), self._touching(centre, yaw)
        np.minimum.at(contact, mode, moving[step])
        return own.min(initial=math.inf), contact

    def _overstrained(self, points: Array) -> Array:
        car, (speed, acceleration, steering) = self._car, halved(points[:, [SPEED, ACCELERATION, STEERING]].T)
        lateral = speed**2 * np.tan(steering) / car.wheelbase
        return (
            (np.hypot(acceleration, lateral) > GRIP)
            | (np.abs(steering) > SLACK * car.max_steering)
            | (acceleration < -SLACK * car.max_braking)
            | (speed < -0.5)
        )

    def _off_road(self, centre: Array, yaw: Array) -> Array:
        outline = centre + np.outer(corners(self._car.half_length, self._car.half_width), np.exp(1j * yaw))
        station, offset, _ = places_along(self._road, np.full(len(outline), self._row), outline)
        right, left = (
            np.interp(station / SPACING, np.arange(len(self._road)), self._road[side]) for side in ("right", "left")
        )
        return ((offset < right - EDGE_SLACK) | (offset > left + EDGE_SLACK)).any(axis=0)

    def _touching(self, centre: Array, yaw: Array) -> tuple[Array, Array]:
        """The modes that the body touches, and when."""
        car = self._car
        reach = np.hypot(*self._half_size.T)[:, None] + math.hypot(car.half_length, car.half_width)
        mode, step = np.nonzero(self._binding & (np.abs(self._centre - centre) < reach))
        apart = (self._centre[mode, step] - centre[step])[:, None]
        own, theirs = np.exp(1j * yaw[step])[:, None], np.exp(1j * self._yaw[mode, step])[:, None]
        length, width = self._half_size[mode].T
        clear = beside((apart + theirs * corners(length, width)) / own, car.half_length, car.half_width)
        clear |= beside((own * corners(car.half_length, car.half_width) - apart) / theirs, length, width)
        return mode[~clear], step[~clear]
