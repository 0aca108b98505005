"""Plans that need no solver: braking along a known path, and standing still."""

import numpy as np

from drive_stack.control.following import STOPPING_BRAKE
from drive_stack.core.arrays import Array
from drive_stack.core.polylines import arc_length
from drive_stack.planning.bicycle import (
    ACCELERATION,
    CONTROLS,
    SPEED,
    STATES,
    STEERING,
    STEP,
    STEPS,
    TIMES,
    YAW,
    X,
    Y,
)
from drive_stack.planning.constraints import MAX_LATERAL, lost_grip

BUILD_UP = 0.3  # s in which the braking is reached
AT_REST = 0.3  # m/s
WORTH_MOVING = 0.8  # m that a plan must cover soon, for a car at rest to move off
SOON = 2.4  # s
MOVING_OFF = 2.0  # m within the horizon


def brake_along(start: tuple[float, ...], path: Array | None, braking: float, wheelbase: float) -> Array:
    """Points that brake to a stop, steering at each distance as `path` did, or else holding the wheel."""
    points = np.zeros((STEPS + 1, STATES + CONTROLS))
    acceleration = np.interp(TIMES, (0.0, BUILD_UP), (min(start[ACCELERATION], 0.0), -braking))
    speed = np.maximum(start[SPEED] + integral(acceleration, STEP), 0.0)
    distance = integral(speed, STEP)
    points[:, SPEED], points[:, ACCELERATION], points[:, STEERING] = speed, acceleration, start[STEERING]
    points[1:, ACCELERATION] *= speed[:-1] > 0
    if path is not None:
        along = arc_length(path[:, :YAW])
        passed = (start[X] - path[0, X]) * np.cos(path[0, YAW]) + (start[Y] - path[0, Y]) * np.sin(path[0, YAW])
        points[distance > 0, STEERING] = np.interp(passed + distance[distance > 0], along, path[:, STEERING])
    cornering = start[SPEED] ** 2 * abs(np.tan(start[STEERING])) / wheelbase  # a bend must still be held
    lateral = np.maximum(MAX_LATERAL - lost_grip(braking, speed), min(cornering, MAX_LATERAL))
    most = np.arctan(wheelbase * lateral / np.maximum(speed, 1.0) ** 2)
    points[1:, STEERING] = points[1:, STEERING].clip(-most[1:], most[1:])
    yaw = points[:, YAW] = start[YAW] + integral(np.tan(points[:, STEERING]) / wheelbase, np.diff(distance))
    points[:, X] = start[X] + integral(np.cos(yaw), np.diff(distance))
    points[:, Y] = start[Y] + integral(np.sin(yaw), np.diff(distance))
    return points


def integral(values: Array, steps: Array | float) -> Array:
    return np.concatenate([[0.0], np.cumsum((values[1:] + values[:-1]) / 2 * steps)])


def held(points: Array, wheelbase: float) -> Array:
    """A plan, or a standstill in its place if it begins at rest and would only creep.

    The wheel then stays as it is, unless the plan is turning it in order to move off.
    """
    travel = integral(points[:, SPEED], STEP)
    if points[0, SPEED] >= AT_REST or np.interp(SOON, TIMES, travel) >= WORTH_MOVING:
        return points
    standing = brake_along(tuple(points[0]), None, STOPPING_BRAKE, wheelbase)
    if travel[-1] > MOVING_OFF:
        standing[:, STEERING] = points[:, STEERING]
    return standing
