"""Forecasts as boxes at the plan's steps: which modes count, how much, and with what margins."""

from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass, Forecasts
from drive_stack.planning.bicycle import STEP, TIMES
from drive_stack.planning.navigation import View
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.scene import OBSTACLE, Car, places_along

NEGLIGIBLE = 0.03  # a mode's probability, below which it is left out
LIKELY = 0.2  # from which it binds, as each agent's likeliest does
LIKELIEST_TIME, LIKELY_TIME = 3.0, 1.6  # s for which they bind; a standing agent binds throughout
RISK_TIME = 2.5  # s in which the weight of a forecast falls by e
LEAD_TIME = 1.5  # s, the same for being able to stop behind it
STANDING = 0.7  # m/s
SIGMAS = 0.5  # standard deviations in the margins
MOST_ALONG, MOST_ACROSS = 1.0, 0.3  # m that they may add
CROSSING_TIME, MOST_CROSSING = 1.2, 1.5  # s and m for which someone who crosses is waited for, before and after
UNKNOWN_SIZE = (4.5, 1.9)  # m
REACH = 6.0  # m outside the road's edges, beyond which a box cannot matter
CHASE_TIME = 3.0  # s for which the car minds those behind
CHASE_GAP, CHASE_HEADWAY = 3.0, 0.4  # m and s that it tries to stay ahead of them


class Modes(NamedTuple):
    """K futures at the plan's T steps, without margins."""

    position: Array  # (K, T, 2)
    yaw: Array  # (K, T)
    spread: Array  # (K, T, 2) standard deviations along and across the box
    half_size: Array  # (K, 2)
    probability: Array  # (K,)
    likeliest: Array  # (K,) whether it is its agent's
    vulnerable: Array  # (K,)


class Traffic(NamedTuple):
    modes: Modes
    binding: Array  # (K, T) whether a mode must be kept clear of
    obstacles: Array  # (T, K) OBSTACLE
    chased: Array  # (T,) the least station of the centre that keeps ahead of those behind
    blocked: bool  # something slow is in the way
    opposed: Array  # (J, 3) present station, offset and speed of those that come the other way


def unplaced(forecasts: Forecasts) -> bool:
    """Whether there is an agent of which no position at all is known."""
    return not np.isfinite(forecasts.position).all(axis=-1).any(axis=(1, 2)).all()


def mended(position: Array) -> Array:
    """Positions (K, T, 2) in which each gap is bridged by a straight line, or held at the ends."""
    known = np.isfinite(position).all(axis=-1)
    for mode in np.flatnonzero(~known.all(axis=1)):
        steps = np.flatnonzero(known[mode])
        for axis in range(2):
            position[mode, :, axis] = np.interp(np.arange(known.shape[1]), steps, position[mode, steps, axis])
    return position


def sample(forecasts: Forecasts, delay: float) -> Modes:
    """The modes that count, for a plan that starts `delay` after the forecasts. Beyond their end they go straight on."""
    usable = np.isfinite(forecasts.position[..., 0] + forecasts.position[..., 1]).any(axis=-1)
    probability = np.where(np.isfinite(forecasts.probability), forecasts.probability, 1.0).clip(1e-6) * usable
    probability /= probability.sum(axis=1, keepdims=True).clip(1e-9)
    likeliest = probability == probability.max(axis=1, keepdims=True, initial=0.0)
    agent, mode = np.nonzero(usable & (likeliest | (probability >= NEGLIGIBLE)))

    count = len(forecasts.time)
    steps = (TIMES + delay) / (forecasts.time[1] if count > 1 else np.inf)
    before = steps.astype(int).clip(0, max(count - 2, 0))
    after, fraction = np.minimum(before + 1, count - 1), (steps - before)[:, None]
    position = mended(forecasts.position[agent, mode].astype(float))
    position = position[:, before] + fraction * (position[:, after] - position[:, before])
    nearest = agent[:, None], mode[:, None], np.round(steps).astype(int).clip(0, count - 1)
    yaw, (sigma_x, sigma_y) = forecasts.yaw[nearest], np.moveaxis(forecasts.sigma[nearest], -1, 0)
    size = np.where(np.isfinite(forecasts.size) & (forecasts.size > 0), forecasts.size, UNKNOWN_SIZE)[agent]
    turned = ~np.isfinite(yaw).all(axis=1)  # it may face any way
    size[turned], yaw[turned] = size[turned].max(axis=1, keepdims=True), 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        mean, skew = (sigma_x**2 + sigma_y**2) / 2, forecasts.correlation[nearest] * sigma_x * sigma_y
        excess = (sigma_x**2 - sigma_y**2) / 2 * np.cos(2 * yaw) + skew * np.sin(2 * yaw)
        spread = np.sqrt(np.abs(np.stack([mean + excess, mean - excess], axis=-1)))
    vulnerable = np.isin(forecasts.classes[agent], (AgentClass.PEDESTRIAN, AgentClass.CYCLIST))
    return Modes(position, yaw, spread, size / 2, probability[agent, mode], likeliest[agent, mode], vulnerable)


def boxes(modes: Modes, parameters: PlannerParameters) -> Array:
    """OBSTACLE rows (K, T) with their geometry. An unknown spread gets the largest margin."""
    rows = np.zeros(modes.yaw.shape, OBSTACLE)
    clearance = np.where(modes.vulnerable, parameters.vulnerable_clearance, parameters.clearance)
    half = (modes.half_size + clearance[:, None])[:, None] + np.fmin(SIGMAS * modes.spread, (MOST_ALONG, MOST_ACROSS))
    rows["x"], rows["y"] = modes.position[..., 0], modes.position[..., 1]
    rows["cos"], rows["sin"] = np.cos(modes.yaw), np.sin(modes.yaw)
    rows["half_length"], rows["half_width"] = half[..., 0], half[..., 1]
    rows["radius"] = np.sqrt(half[..., 0] ** 2 + half[..., 1] ** 2)
    return rows


def assess_traffic(modes: Modes, view: View, speed: float, car: Car, parameters: PlannerParameters) -> Traffic:
    road = view.course.road
    coarse = road[::4]
    squares = (modes.position[:, :1, 0] - coarse["x"]) ** 2 + (modes.position[:, :1, 1] - coarse["y"]) ** 2
    station, offset, heading = places_along(road, 4 * squares.argmin(axis=1), modes.position)
    cos, sin = np.abs(np.cos(modes.yaw - heading)), np.abs(np.sin(modes.yaw - heading))
    half_length, half_width = modes.half_size[:, :1], modes.half_size[:, 1:]
    depth, breadth = half_length * cos + half_width * sin, half_length * sin + half_width * cos
    pace = (station[:, 5] - station[:, 0]) / (5 * STEP)
    standing = np.hypot(*(modes.position[:, -1] - modes.position[:, 0]).T) < STANDING * TIMES[-1]

    # Whoever is behind, and stays or comes into line behind the car, has to keep their own distance.
    in_line = np.abs(offset - view.offset) < breadth + car.half_width
    behind = station + depth / 2 < view.station - car.half_length + speed * TIMES
    following = np.logical_or.accumulate(in_line & behind, axis=1) & behind[:, :1] & ~modes.vulnerable[:, None]
    following |= (in_line & behind)[:, :1]
    chasing = in_line[:, :1] & following & modes.likeliest[:, None] & (TIMES <= CHASE_TIME) & (pace[:, None] > STANDING)
    front = station + depth + CHASE_HEADWAY * pace[:, None]
    chased = np.max(front, axis=0, where=chasing & in_line, initial=-np.inf) + car.half_length + CHASE_GAP

    leading = in_line & (station[:, :1] > view.station) & modes.likeliest[:, None]
    lead = np.min(station - depth, axis=0, where=leading, initial=np.inf) - car.half_length
    chased = np.minimum(chased, lead - car.standstill_gap - CHASE_HEADWAY * speed)  # never into whoever is ahead

    binds_for = np.where(modes.likeliest, LIKELIEST_TIME, np.where(modes.probability >= LIKELY, LIKELY_TIME, -1.0))
    binds_for[standing & modes.likeliest] = np.inf
    binding = (TIMES <= binds_for[:, None]) & ~following
    rows = boxes(modes, parameters)
    rows["binding"] = binding
    rows["risk"] = modes.probability[:, None] * np.exp(-TIMES / RISK_TIME) * ~following
    rows["lead"] = modes.probability[:, None] * ~following * (pace > -2 * STANDING)[:, None]
    rows["pace"] = np.gradient(station, STEP, axis=1)
    rows["certain_lead"] = rows["lead"] * np.exp(-TIMES / LEAD_TIME) * (np.cos(modes.yaw - heading) > 0.7)
    crossing = np.minimum(np.abs(offset[:, 5] - offset[:, 0]) / (5 * STEP) * CROSSING_TIME, MOST_CROSSING)
    rows["station"], rows["offset"], rows["rear"] = station, offset, station - depth
    rows["breadth"] = breadth + (crossing * modes.vulnerable)[:, None]

    right, left = view.course.passing_edges[:, 0].min(), view.course.passing_edges[:, 1].max()
    near = (offset > min(right, view.offset) - REACH - breadth) & (offset < max(left, view.offset) + REACH + breadth)
    near &= (station + depth > view.station - REACH) & (
        station - depth < view.station + 2 * REACH + (speed + TIMES * 1.5) * TIMES
    )
    kept = np.flatnonzero((near & ~following).any(axis=1))
    kept = kept[np.argsort(~binding[kept].any(axis=1), kind="stable")]
    ahead = modes.likeliest & (station[:, 0] > view.station - 2 * car.half_length)
    slow = (
        ahead & (np.abs(offset[:, 0]) < breadth[:, 0] + car.half_width + 0.7) & (pace > -STANDING) & ~modes.vulnerable
    )
    opposed = np.column_stack([station[:, 0], offset[:, 0], -pace])[ahead & (pace < -STANDING)]
    blocked = bool((slow & (station[:, 0] < view.station + 25 + 4 * speed)).any())
    return Traffic(modes, binding, np.ascontiguousarray(rows[kept].T), chased, blocked, opposed)
