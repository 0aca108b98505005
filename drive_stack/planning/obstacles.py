"""The traffic as the solver sees it: boxes with margins and weights, only where the car could come near them."""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import STEP, TIMES
from drive_stack.planning.lanes import has_oncoming_lane, to_pass
from drive_stack.planning.navigation import View
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.scene import OBSTACLE, Car
from drive_stack.planning.traffic import STANDING, Traffic

SIGMAS = 0.5  # standard deviations in the margins
MOST_ALONG, MOST_ACROSS = 1.0, 0.3  # m that they may add
CONFLICT_TIME = 0.25  # s of its travel that is added before and behind someone who crosses or comes the other way
RISK_TIME = 2.5  # s in which the weight of a forecast falls by e
LEAD_TIME = 1.5  # s, the same for being able to stop behind it
GRACE_TIME = 4.0  # s in which a gap that is too short is to be restored, by the same factor
PULL_OUT_ROOM = 3.5  # m more that is kept to a standing vehicle, so as to be able to steer round it
SAME_WAY = 0.7  # of the cosine from the road's heading
CROSSING_TIME, MOST_CROSSING = 1.2, 1.5  # s and m for which someone who crosses is waited for, before and after
VULNERABLE_BREADTH = 0.5  # m by which a pedestrian or cyclist counts as broader, so as not to be squeezed past
REACH = 3.0  # m of allowance for margins and bends, around where the body could be
SIDESTEP_SPEED = 3.0  # m/s
CHASE_TIME = 3.0  # s for which the car minds those behind
CHASE_GAP, CHASE_HEADWAY = 3.0, 0.4  # m and s that it tries to stay ahead of them


def within_reach(traffic: Traffic, view: View, speed: float, car: Car) -> Array:
    """Whether the car could be near each mode at each step, or close enough behind it to mind the gap."""
    braked, fastest = np.minimum(TIMES, speed / car.max_braking), speed + car.max_acceleration * TIMES
    nearest = braked * (speed - car.max_braking * braked / 2) - car.half_length
    gap = car.standstill_gap + fastest * np.maximum(car.time_gap, fastest / car.max_braking)
    farthest = TIMES * (speed + fastest) / 2 + car.half_length + gap
    ahead, aside = traffic.station - view.station, traffic.breadth + REACH
    edges = view.course.passing_edges
    return (
        (ahead + traffic.depth + REACH > nearest)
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
    margins[:, 0] += CONFLICT_TIME * speed[mode] * np.clip(1 - traffic.alignment[mode, step] / SAME_WAY, 0, 1)
    clearance = np.where(modes.vulnerable, parameters.vulnerable_clearance, parameters.clearance)
    length, width = ((modes.half_size + clearance[:, None])[mode] + margins).T
    box = {"x": position.real, "y": position.imag, "cos": cos, "sin": sin, "half_length": length, "half_width": width}
    return box | {"radius": np.sqrt(length**2 + width**2)}


def leads(traffic: Traffic, mode: Array, step: Array, view: View, speed: float, car: Car) -> dict[str, Array]:
    """The columns by which the car keeps its distance from what is ahead."""
    at, modes, rear = (mode, step), traffic.modes, traffic.station - traffic.depth
    crossing = np.minimum(np.abs(traffic.offset[:, 1] - traffic.offset[:, 0]) / STEP * CROSSING_TIME, MOST_CROSSING)
    lead = (modes.probability * (traffic.pace[:, 0] > -2 * STANDING))[mode]
    gap = rear[:, 0] - view.station - car.half_length
    short = np.clip(
        car.standstill_gap + car.time_gap * speed - gap, 0.0, car.time_gap * np.clip(traffic.pace[:, 0], 0, speed)
    )
    may_pull_out = has_oncoming_lane(view, traffic, to_pass(view, traffic, speed, car)) & (
        traffic.pace[:, 0] < STANDING
    )
    return {
        "station": traffic.station[at],
        "offset": traffic.offset[at],
        "rear": rear[at],
        "breadth": traffic.breadth[at] + ((VULNERABLE_BREADTH + crossing) * modes.vulnerable)[mode],
        "pace": traffic.pace[at],
        "lead": lead,
        "certain_lead": lead * np.exp(-TIMES / LEAD_TIME)[step] * (traffic.alignment[at] > SAME_WAY),
        "grace": short[mode] * np.exp(-TIMES / GRACE_TIME)[step]
        - PULL_OUT_ROOM * (may_pull_out & ~modes.vulnerable)[mode],
    }


def obstacle_table(traffic: Traffic, view: View, speed: float, car: Car, parameters: PlannerParameters) -> Array:
    """OBSTACLE rows (T, as many as the busiest step has)."""
    matters = within_reach(traffic, view, speed, car) & ~traffic.following
    binding = matters & traffic.binding
    rank = np.where(binding, binding.cumsum(axis=0), binding.sum(axis=0) + (matters & ~binding).cumsum(axis=0)) - 1
    step, mode = np.nonzero(matters.T)
    columns = boxes(traffic, mode, step, parameters) | leads(traffic, mode, step, view, speed, car)
    columns["risk"] = traffic.modes.probability[mode] * np.exp(-TIMES / RISK_TIME)[step]
    columns["binding"] = binding[mode, step]
    table = np.zeros((len(TIMES), matters.sum(axis=0).max(), len(columns)))
    table[step, rank[mode, step]] = np.array([columns[name] for name in OBSTACLE.names or ()]).T
    return table.view(OBSTACLE).reshape(table.shape[:2])


def chased_station(traffic: Traffic, view: View, speed: float, car: Car) -> Array:
    """The least station (T,) of the centre that keeps ahead of those behind, within the limit and the gap ahead."""
    in_line = traffic.in_line & traffic.modes.likeliest[:, None]
    chasing = in_line & (traffic.following & (traffic.pace > STANDING))[:, :1] & (TIMES <= CHASE_TIME)
    front = traffic.station + traffic.depth + CHASE_HEADWAY * traffic.pace
    chased = np.max(front, axis=0, where=chasing, initial=-np.inf) + car.half_length + CHASE_GAP
    leading = in_line & (traffic.station[:, :1] > view.station)
    rear = np.min(traffic.station - traffic.depth, axis=0, where=leading, initial=np.inf)
    lawful = view.station + view.course.road["top_speed"][view.row_at(view.station)] * TIMES
    return np.minimum(np.minimum(chased, lawful), rear - car.half_length - car.standstill_gap - CHASE_HEADWAY * speed)
