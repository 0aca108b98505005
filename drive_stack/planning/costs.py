"""What makes one drive better than another. Each cost is for one step; weights are per square of the term's unit."""

import math
from typing import Any

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import ACCELERATION, JERK, SPEED, STEERING, STEERING_RATE, STEPS, YAW
from drive_stack.planning.compilation import kernel
from drive_stack.planning.ilqr import Stage
from drive_stack.planning.scene import LANES, Car, Place, between
from drive_stack.planning.terms import (
    Term,
    accumulate,
    affine,
    chain,
    huber,
    huber_value,
    outside,
    plus,
    square,
    times,
    variable,
)

SPEED_WEIGHT, SPEED_KNEE = 1.0, 2.0
SPEEDING_WEIGHT = 10.0
ACCELERATION_WEIGHT, JERK_WEIGHT = 1.2, 0.4
LANE_WEIGHT, LANE_KNEE = 3.0, 0.6
ASTRAY_WEIGHT, HALF_LANE = 20.0, 1.9  # steep walls, so that a cheap lane does not pull the car against its neighbour
LAST_LANE_WEIGHT = 5.0  # the last step's lane stands for the drive beyond the horizon
HEADING_WEIGHT, DRIFT_WEIGHT, TURNING_WEIGHT = 15.0, 0.5, 60.0
SWERVE_WEIGHT, LATERAL_JERK_WEIGHT, STEERING_RATE_WEIGHT = 0.4, 0.2, 6.0
DISCOMFORT_WEIGHT, LURCH_WEIGHT = 150.0, 500.0  # the second is for speeding up, which safety seldom needs
COMFORTABLE_LATERAL = 4.0  # m/s²
HEADWAY_WEIGHT, HEADWAY_KNEE = 0.8, 3.0
HEADWAY_FADE = 0.6  # m of sideways movement over which a vehicle ceases to be the one ahead
STOPPING_WEIGHT = 50.0
STOPPING_GAP, REACTION_TIME, STOPPING_SHARE = 0.8, 0.3, 0.8  # m, s, and the share of the brakes that is counted on
CUTTING_WEIGHT = 15.0
CUTTING_GAP, CUTTING_TIME, IMPOSED_BRAKING = 1.0, 0.4, 1.5  # m, s and m/s²
CHASED_WEIGHT, CHASED_KNEE, STRUCK_WEIGHT = 4.0, 2.0, 150.0
RISK_WEIGHT, RISK_KNEE = 40.0, 1.0
RISK_RANGE = 0.5  # m beyond an obstacle's margins
ARRIVAL_WEIGHTS = (6.0, 100.0, 30.0, 1500.0)  # station, offset, speed, yaw


@kernel
def path_curvature(point: Array, car: Car) -> Term:
    steering, tan = variable(point, STEERING), math.tan(point[STEERING])
    return chain(tan / car.wheelbase, steering, (1 + tan**2) / car.wheelbase, steering, 0.0)


@kernel
def speed_cost(stage: Stage, point: Array, step: int, schedule: Any, top: Term) -> float:
    """Early steps weigh more, or the car would put off closing up to a stop for ever."""
    speed, urgency = variable(point, SPEED), 1.6 - 1.3 * step / STEPS
    cost = huber(stage, affine(speed, 1.0, -schedule["speed"]), SPEED_WEIGHT * urgency * schedule["haste"], SPEED_KNEE)
    return cost + outside(stage, plus(speed, -1.0, top), -math.inf, 0.0, SPEEDING_WEIGHT, 1.0)


@kernel
def effort_cost(stage: Stage, point: Array, car: Car) -> float:
    speed, rate = variable(point, SPEED), variable(point, STEERING_RATE)
    return (
        square(stage, variable(point, ACCELERATION), ACCELERATION_WEIGHT)
        + square(stage, variable(point, JERK), JERK_WEIGHT)
        + square(stage, rate, STEERING_RATE_WEIGHT)
        + square(stage, times(times(speed, speed), rate), LATERAL_JERK_WEIGHT / car.wheelbase**2)
    )


@kernel
def discomfort_cost(stage: Stage, point: Array, lateral: Term, share: float, car: Car) -> float:
    acceleration, weight = variable(point, ACCELERATION), share * DISCOMFORT_WEIGHT
    cost = outside(stage, acceleration, -car.comfortable_braking, math.inf, weight, 0.5)
    cost += outside(stage, acceleration, -math.inf, car.comfortable_acceleration, LURCH_WEIGHT, 0.5)
    return cost + outside(stage, lateral, -COMFORTABLE_LATERAL, COMFORTABLE_LATERAL, weight, 0.5)


@kernel
def lane_cost(stage: Stage, step: int, centre: Place, here: Any, there: Any) -> float:
    """A valley along each lane, raised by the lane's toll. The lowest one counts."""
    best, least = 0, math.inf
    for lane in range(LANES):
        if here["tolls"][lane] < least:
            middle = between(centre, here["centres"][lane], there["centres"][lane]).value
            cost = here["tolls"][lane] + LANE_WEIGHT * huber_value(centre.offset.value - middle, LANE_KNEE)
            cost += ASTRAY_WEIGHT * huber_value(max(abs(centre.offset.value - middle) - HALF_LANE, 0.0), 1.0)
            if cost < least:
                best, least = lane, cost
    weight = LAST_LANE_WEIGHT if step == STEPS else 1.0
    error = plus(centre.offset, -1.0, between(centre, here["centres"][best], there["centres"][best]))
    cost = huber(stage, error, weight * LANE_WEIGHT, LANE_KNEE)
    return (
        cost + weight * here["tolls"][best] + outside(stage, error, -HALF_LANE, HALF_LANE, weight * ASTRAY_WEIGHT, 1.0)
    )


@kernel
def alignment_cost(stage: Stage, point: Array, curvature: Term, heading: Term, bend: Term, car: Car) -> float:
    """The body's centre should move along the road, and turn as the road does."""
    speed = variable(point, SPEED)
    askew = plus(plus(variable(point, YAW), car.centre_offset, curvature), -1.0, heading)
    turning = plus(curvature, -1.0, bend)
    return (
        square(stage, askew, HEADING_WEIGHT)
        + square(stage, times(speed, askew), DRIFT_WEIGHT)
        + square(stage, turning, TURNING_WEIGHT)
        + square(stage, times(times(speed, speed), turning), SWERVE_WEIGHT)
    )


@kernel
def in_line(centre: Place, other: Any, car: Car) -> Term:
    """From 0 to 1, how squarely something is in line with the car."""
    aside = centre.offset.value - other["offset"]
    overlap = min(max((other["breadth"] + car.half_width - abs(aside)) / HEADWAY_FADE + 0.5, 0.0), 1.0)
    slope = -math.copysign(6 * overlap * (1 - overlap) / HEADWAY_FADE, aside)
    return chain(overlap**2 * (3 - 2 * overlap), centre.offset, slope, centre.offset, 0.0)


@kernel
def shortfall_cost(stage: Stage, shortfall: Term, share: Term, weight: float, knee: float) -> float:
    if shortfall.value <= 0 or not weight:
        return 0.0
    accumulate(stage, share, weight * huber_value(shortfall.value, knee), 0.0)
    return huber(stage, shortfall, weight * share.value, knee)


@kernel
def headway_cost(stage: Stage, point: Array, gap: Term, share: Term, other: Any, car: Car) -> float:
    """Falling short of the gap that is pleasant to keep."""
    wanted = affine(variable(point, SPEED), car.time_gap, car.standstill_gap - other["grace"])
    return shortfall_cost(stage, plus(wanted, -1.0, gap), share, HEADWAY_WEIGHT * other["lead"], HEADWAY_KNEE)


@kernel
def stopping_cost(stage: Stage, point: Array, gap: Term, share: Term, other: Any, car: Car) -> float:
    """Falling short of the gap in which the car could still stop, should the one ahead brake hard unannounced."""
    speed, braking = point[SPEED], STOPPING_SHARE * car.max_braking
    needed = STOPPING_GAP + REACTION_TIME * speed + (speed**2 - other["run_out"]) / (2 * braking)
    shortfall = chain(needed - gap.value, variable(point, SPEED), REACTION_TIME + speed / braking, gap, -1.0)
    return shortfall_cost(stage, shortfall, share, STOPPING_WEIGHT * other["certain_lead"], 1.0)


@kernel
def cutting_in_cost(stage: Stage, point: Array, gap: Term, share: Term, other: Any) -> float:
    """Falling short of the gap that lets someone behind, whom the car pulls in ahead of, slow down gently."""
    closing = max(other["pace"] - point[SPEED], 0.0)
    needed = CUTTING_GAP + CUTTING_TIME * other["pace"] + closing**2 / (2 * IMPOSED_BRAKING)
    shortfall = chain(needed - gap.value, variable(point, SPEED), -closing / IMPOSED_BRAKING, gap, -1.0)
    return shortfall_cost(stage, shortfall, share, CUTTING_WEIGHT * other["trailing"], 1.0)


@kernel
def chased_cost(stage: Stage, centre: Place, schedule: Any) -> float:
    """A vehicle close behind only ever urges the car on."""
    cost = outside(stage, centre.station, schedule["chased"], math.inf, CHASED_WEIGHT, CHASED_KNEE)
    return cost + outside(stage, centre.station, schedule["struck"], math.inf, STRUCK_WEIGHT, 1.0)


@kernel
def risk_cost(stage: Stage, gap: Term, other: Any, weight: float) -> float:
    return outside(stage, gap, RISK_RANGE + other["room"], math.inf, RISK_WEIGHT * weight * other["risk"], RISK_KNEE)


@kernel
def arrival_cost(stage: Stage, point: Array, centre: Place, schedule: Any) -> float:
    """Missing the goal's windows, in the steps around the arrival."""
    terms = centre.station, centre.offset, variable(point, SPEED), variable(point, YAW)
    windows = schedule["station_window"], schedule["offset_window"], schedule["speed_window"], schedule["yaw_window"]
    cost = 0.0
    for i in range(len(terms) if schedule["arrival"] else 0):
        cost += outside(stage, terms[i], windows[i][0], windows[i][1], schedule["arrival"] * ARRIVAL_WEIGHTS[i], 1.0)
    return cost
