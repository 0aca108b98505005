"""The traffic as the solver sees it: boxes with margins and weights, only where the car could come near them."""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import STEP, TIMES
from drive_stack.planning.lanes import has_way_round, to_pass
from drive_stack.planning.navigation import View
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.scene import OBSTACLE, Car
from drive_stack.planning.traffic import SAME_WAY, STANDING, Traffic

SIGMAS = 0.5  # standard deviations in the margins
MOST_ALONG, MOST_ACROSS = 1.0, 0.3  # m that they may add
STANDING_MARGIN = 0.6  # their share for someone who stands, whose moving off is a mode of its own
CONFLICT_TIME, CONFLICT_ROOM = 0.3, 0.4  # s of travel and m of room added to someone who crosses the car's way
RISK_TIME = 2.5  # s in which the weight of a forecast falls by e
LEAD_TIME = 1.5  # s, the same for being able to stop behind it
ABRUPT_STOP = 0.4  # of the distance that a car would need, in which a pedestrian or cyclist may stop
GRACE_TIME = 4.0  # s in which a gap that is too short is to be restored, by the same factor
PULL_OUT_ROOM = 3.5  # m more that is kept to a standing vehicle, so as to be able to steer round it
CROSSING_TIME, MOST_CROSSING = 1.2, 1.5  # s and m for which someone who crosses is waited for, before and after
VULNERABLE_BREADTH = 0.5  # m by which a pedestrian or cyclist counts as broader, so as not to be squeezed past
REACH = 3.0  # m of allowance for margins and bends, around where the body could be
TRAILING_TIME = 1.0  # s by which someone may be behind and still matter
SIDESTEP_SPEED = 3.0  # m/s


def within_reach(traffic: Traffic, view: View, speed: float, car: Car) -> Array:
    """Whether the car could be near each mode at each step, or close enough behind it to mind the gap."""
    braked, fastest = np.minimum(TIMES, speed / car.max_braking), speed + car.max_acceleration * TIMES
    nearest = braked * (speed - car.max_braking * braked / 2) - car.half_length
    gap = car.standstill_gap + fastest * np.maximum(car.time_gap, fastest / car.max_braking)
    farthest = TIMES * (speed + fastest) / 2 + car.half_length + gap
    ahead, aside = traffic.station - view.station, traffic.breadth + REACH
    edges = view.course.passing_edges
    return (
        (ahead + traffic.depth + REACH + np.maximum(traffic.pace, 0.0) * TRAILING_TIME > nearest)
        & (ahead - traffic.depth - REACH < farthest)
        & (
            traffic.offset + aside
            > np.maximum(min(edges.min(), view.offset), view.offset - SIDESTEP_SPEED * TIMES - car.half_width)
        )
        & (
            traffic.offset - aside
            < np.minimum(max(edges.max(), view.offset), view.offset + SIDESTEP_SPEED * TIMES + car.half_width)
        )
    )


def crosses(traffic: Traffic) -> Array:
    """Whether each mode's centre goes from one side of the course to the other."""
    return (traffic.offset.min(axis=1) < 0) & (traffic.offset.max(axis=1) > 0)


def boxes(traffic: Traffic, mode: Array, step: Array, parameters: PlannerParameters) -> dict[str, Array]:
    """The columns of the box with its margins. An unknown covariance gets the largest ones."""
    modes = traffic.modes
    position, yaw, sigma = modes.position[mode, step], modes.yaw[mode, step], modes.sigma[mode, step]
    cos, sin = np.cos(yaw), np.sin(yaw)
    with np.errstate(invalid="ignore", over="ignore"):
        xx, yy, xy = sigma.real**2, sigma.imag**2, modes.correlation[mode, step] * sigma.real * sigma.imag
        along = xx * cos**2 + 2 * xy * cos * sin + yy * sin**2
        margins = np.fmin(SIGMAS * np.sqrt(np.abs([along, xx + yy - along])).T, (MOST_ALONG, MOST_ACROSS))
    speed = np.abs(modes.position[:, 1] - modes.position[:, 0]) / STEP
    margins *= np.minimum(STANDING_MARGIN + speed / (2 * STANDING), 1.0)[mode, None]
    conflict = np.clip(1 - traffic.alignment[mode, step] / SAME_WAY, 0, 1) * crosses(traffic)[mode]
    margins[:, 0] += CONFLICT_TIME * speed[mode] * conflict
    clearance = np.where(modes.vulnerable, parameters.vulnerable_clearance, parameters.clearance)
    length, width = ((modes.half_size + clearance[:, None])[mode] + margins).T
    box = {"x": position.real, "y": position.imag, "cos": cos, "sin": sin, "half_length": length, "half_width": width}
    return box | {"radius": np.sqrt(length**2 + width**2) + CONFLICT_ROOM, "room": CONFLICT_ROOM * conflict}


def leads(traffic: Traffic, mode: Array, step: Array, view: View, speed: float, car: Car) -> dict[str, Array]:
    """The columns by which the car keeps its distance from what is ahead."""
    at, modes, rear = (mode, step), traffic.modes, traffic.station - traffic.depth
    crossing = np.minimum(np.abs(traffic.offset[:, 1] - traffic.offset[:, 0]) / STEP * CROSSING_TIME, MOST_CROSSING)
    crossing *= traffic.alignment[:, 0] < SAME_WAY
    lead = (traffic.pace[:, 0] > -2 * STANDING)[mode]
    gap = rear[:, 0] - view.station - car.half_length
    short = np.clip(
        car.standstill_gap + car.time_gap * speed - gap, 0.0, car.time_gap * np.clip(traffic.pace[:, 0], 0, speed)
    )
    slow = to_pass(view, traffic, speed, car)
    may_pull_out = has_way_round(view, traffic, slow, speed) & (traffic.pace[:, 0] < STANDING)
    return {
        "station": traffic.station[at],
        "offset": traffic.track[at],
        "depth": traffic.depth[at],
        "breadth": traffic.breadth[at] + ((VULNERABLE_BREADTH + crossing) * modes.vulnerable)[mode],
        "pace": traffic.pace[at],
        "run_out": np.maximum(traffic.pace[at], 0.0) ** 2 * np.where(modes.vulnerable, ABRUPT_STOP, 1.0)[mode],
        "lead": lead * np.where(traffic.alignment[mode, 0] > SAME_WAY, 1.0, np.exp(-TIMES / RISK_TIME)[step]),
        "certain_lead": lead * np.exp(-TIMES / LEAD_TIME)[step] * (traffic.alignment[at] > SAME_WAY),
        "grace": short[mode] * np.exp(-TIMES / GRACE_TIME)[step]
        - PULL_OUT_ROOM * (may_pull_out & ~modes.vulnerable)[mode],
    }


def obstacle_table(traffic: Traffic, view: View, speed: float, car: Car, parameters: PlannerParameters) -> Array:
    """OBSTACLE rows (T, as many as the busiest step has)."""
    matters = within_reach(traffic, view, speed, car) & ~traffic.following
    step, mode = np.nonzero(matters.T)
    columns = boxes(traffic, mode, step, parameters) | leads(traffic, mode, step, view, speed, car)
    risk = np.exp(-TIMES / RISK_TIME)[step]
    trailing = (traffic.alignment[mode, step] > SAME_WAY) & (columns["pace"] > STANDING)
    columns |= {"mode": mode, "risk": risk, "binding": traffic.binding[mode, step], "trailing": risk * trailing}
    table = np.zeros((len(TIMES), matters.sum(axis=0).max(), len(columns)))
    rank = matters.cumsum(axis=0)[mode, step] - 1
    table[step, rank] = np.array([columns[name] for name in OBSTACLE.names or ()]).T
    return table.view(OBSTACLE).reshape(table.shape[:2])
