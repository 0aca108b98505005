"""What a drive must not do. Each constraint has a slot of the stage; the binding obstacles follow the fixed ones."""

import math
from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import ACCELERATION, SPEED, STEERING
from drive_stack.planning.compilation import kernel
from drive_stack.planning.ilqr import Stage
from drive_stack.planning.scene import Car, Place, between
from drive_stack.planning.terms import Term, affine, chain, confine, of_pose, plus, variable

FORWARDS, DRIVE, LOCK, GRIP, STOP, EDGES = range(6)
FIXED_SLOTS = EDGES + 6  # left and right, at the rear, the centre and the front
MAX_LATERAL = 6.5  # m/s²
MOST_LOST, UNSETTLING = 4.8, 2000.0  # m/s² of that, and the braking times v² at which most of it is lost
EDGE_MARGIN = 0.2  # m
EDGE_GRAVITY = 3.0  # where both cannot hold, an obstacle's wide margin gives way before the edge's narrow one
ROUNDING = 0.03  # of |sin| and |cos|, whose corners would stall the solver beside a parallel car


@kernel
def lost_grip(braking: Any, speed: Any) -> Any:
    """Braking unloads the rear tyres, so a fast car then turns much more than it is steered."""
    return MOST_LOST * np.tanh(braking * speed**2 / UNSETTLING)


@kernel
def vehicle_limits(stage: Stage, point: Array, lateral: Term, car: Car) -> None:
    """Each is scaled so that a unit of violation is about as grave as a metre."""
    confine(stage, FORWARDS, affine(variable(point, SPEED), 2.0, 0.0), 0.0, math.inf)
    confine(stage, DRIVE, variable(point, ACCELERATION), -car.max_braking, car.max_acceleration)
    confine(stage, LOCK, affine(variable(point, STEERING), 10 / car.max_steering, 0.0), -10.0, 10.0)
    braking, speed = max(-point[ACCELERATION], 0.0), point[SPEED]
    lost = lost_grip(braking, speed)
    slope = (MOST_LOST - lost**2 / MOST_LOST) / UNSETTLING * (braking > 0)
    loss = chain(
        lost, variable(point, ACCELERATION), -slope * speed**2, variable(point, SPEED), slope * 2 * braking * speed
    )
    confine(stage, GRIP, plus(loss, math.copysign(1.0, lateral.value), lateral), -math.inf, MAX_LATERAL)


@kernel
def stop_line(stage: Stage, centre: Place, schedule: Any) -> None:
    confine(stage, STOP, centre.station, -math.inf, schedule["stop"])


@kernel
def road_edges(stage: Stage, slot: int, road: Array, place: Place, yaw: Term, car: Car) -> None:
    """Keep the body's width within the edges at one place on its axis."""
    here, there = road[place.row], road[place.row + 1]
    askew = plus(yaw, -1.0, between(place, here["heading"], there["heading"]))
    cos, sin = math.cos(askew.value), math.sin(askew.value)
    room = chain(car.half_width * cos + EDGE_MARGIN, askew, -car.half_width * sin, askew, 0.0)
    for side, (sign, edge) in enumerate(
        ((1.0, between(place, here["left"], there["left"])), (-1.0, between(place, here["right"], there["right"])))
    ):
        over = affine(plus(room, sign, plus(place.offset, -1.0, edge)), EDGE_GRAVITY, 0.0)
        confine(stage, slot + side, over, -math.inf, 0.0)


@kernel
def separation(x: float, y: float, cos: float, sin: float, other: Any, car: Car) -> Term:
    """The widest gap between the body, centred at (x, y), and a box, along the four axes of their sides.

    It is negative exactly when they overlap, and never more than their distance.
    """
    dx, dy = x - other["x"], y - other["y"]
    along, across = cos * other["cos"] + sin * other["sin"], sin * other["cos"] - cos * other["sin"]
    c, s = math.sqrt(along**2 + ROUNDING**2), math.sqrt(across**2 + ROUNDING**2)
    c_by_yaw, s_by_yaw = -along * across / c, along * across / s
    length, width = other["half_length"], other["half_width"]
    axes = (  # its direction, whether it turns with the car, and the extents on it: fixed, by |cos|, by |sin|
        (cos, sin, 1.0, car.half_length, length, width),
        (-sin, cos, 1.0, car.half_width, width, length),
        (other["cos"], other["sin"], 0.0, length, car.half_length, car.half_width),
        (-other["sin"], other["cos"], 0.0, width, car.half_width, car.half_length),
    )
    widest = of_pose(-math.inf, 0.0, 0.0, 0.0)
    for ux, uy, turns, fixed, by_cos, by_sin in axes:
        apart = dx * ux + dy * uy
        gap = abs(apart) - fixed - by_cos * c - by_sin * s
        if gap > widest.value:
            sign = math.copysign(1.0, apart)
            swing = turns * (dy * ux - dx * uy) + car.centre_offset * (uy * cos - ux * sin)
            widest = of_pose(gap, sign * ux, sign * uy, sign * swing - by_cos * c_by_yaw - by_sin * s_by_yaw)
    return widest


@kernel
def keep_clear(stage: Stage, index: int, gap: Term) -> None:
    confine(stage, FIXED_SLOTS + index, gap, 0.0, math.inf)
