"""Several starts for the solver, which only finds the minimum nearest to its first guess.

A simple driver heads for the present lane and each one beside it, at several paces from full braking to hurrying. The
best pace for each lane is optimised, as are the last plan and a stop.
"""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import (
    ACCELERATION,
    CONTROLS,
    JERK,
    SPEED,
    STATES,
    STEERING,
    STEERING_RATE,
    STEP,
    STEPS,
    TIMES,
    YAW,
)
from drive_stack.planning.compilation import entry, kernel
from drive_stack.planning.constraints import FIXED_SLOTS
from drive_stack.planning.ilqr import Settings, Status, Workspace, copy, fill, quadratize, rollout, solve
from drive_stack.planning.problem import Driving, locate_on_axis
from drive_stack.planning.scene import CLOSED, LANES, SPACING

SETTINGS = Settings(iterations=8, rounds=3, penalty=200.0, cost_tolerance=1e-3, constraint_tolerance=0.03)
BUDGET = 30  # iterations in a cycle, after which the remaining starts get only a short solve
SHORT = SETTINGS._replace(iterations=3, rounds=1, penalty=1000.0)
SCORING_PENALTY = 1000.0  # μ with which starts and solutions are compared
PACE_TIME = 0.6  # s
LOOK_AHEAD_TIME, LEAST_LOOK_AHEAD = 0.8, 3.0  # s, m
SWERVE = 3.0  # m/s², the most that the simple driver adds to the bend's own
LOYALTY = 0.9, 5.0  # the last plan's score is scaled by the first and lowered by the second, against dithering
HOPELESS = 4.0, 150.0  # a start is not optimised if it scores worse than the best solution so scaled and raised


class Pace(NamedTuple):
    share: float  # of the scheduled speed
    effort: float  # m/s², the most with which that is approached
    wait: int = 0  # steps for which the present lane is kept at this pace, before the change at full speed


STOP = Pace(0.0, 3.3)
PACES = (
    *(Pace(1.0, 2.0), Pace(1.3, 2.0), Pace(1.0, 0.3), Pace(0.5, 1.0), Pace(0.0, 1.2), Pace(0.0, 2.0), STOP),
    *(Pace(0.0, 6.0), Pace(0.0, 2.0, wait=11), Pace(1.3, 2.0, wait=10)),
)


class Candidate(NamedTuple):
    score: float
    points: Array  # (STEPS + 1, 8)


@kernel
def drive_simply(problem: Driving, own: int, lane: int, pace: Pace, points: Array) -> None:
    """Fill in controls that head for a lane's centre at a pace."""
    car, road, row = problem.car, problem.road, problem.rows[0]
    for i in range(STATES):
        points[0, i] = problem.start[i]
    for step in range(STEPS):
        point, speed = points[step], max(points[step, SPEED], 0.0)
        place = locate_on_axis(road, row, point, math.cos(point[YAW]), math.sin(point[YAW]), car.centre_offset)
        row = place.row
        here, soon = road[row], road[min(row + int(speed * STEP / SPACING), len(road) - 1)]
        reach = max(LEAST_LOOK_AHEAD, speed * LOOK_AHEAD_TIME)
        askew = point[YAW] + car.centre_offset * here["curvature"] - here["heading"]
        waiting = step < pace.wait
        share, effort = (pace.share, pace.effort) if waiting or not pace.wait else (1.0, 1.0)
        target = own if waiting else lane
        aside = place.offset.value - (here["centres"][target] if here["tolls"][target] < CLOSED else 0.0)
        most = SWERVE / (1 + speed**2)
        curvature = soon["curvature"] - min(max(aside / reach**2 + 1.8 * askew / reach, -most), most)
        steering = min(max(math.atan(car.wheelbase * curvature), -car.max_steering), car.max_steering)
        wanted = min(share * problem.schedule[min(step + 3, STEPS)]["speed"], soon["top_speed"])
        acceleration = min(max((wanted - speed) / PACE_TIME - point[ACCELERATION] / 4, -effort), effort)
        jerk = (min(acceleration, car.max_acceleration) - point[ACCELERATION]) / (1.5 * STEP)
        point[JERK] = min(max(jerk, problem.lower[0]), problem.upper[0])
        point[STEERING_RATE] = min(max((steering - point[STEERING]) / STEP, problem.lower[1]), problem.upper[1])
        problem.advance(step, point, points[step + 1])


@kernel
def score(problem: Driving, points: Array, work: Workspace) -> float:
    fill(work.multipliers, 0.0)
    rollout(problem, points, work.sweep, 0.0, points)
    return quadratize(problem, points, SCORING_PENALTY, work).merit


@entry
def search(problem: Driving, lanes: Array, points: Array, scores: Array, work: Workspace) -> None:
    """Optimise the starts in `points`: each is given (lane −1), or is made here. The last one made is the stop."""
    best, spent = math.inf, 0
    for start in range(len(lanes)):
        least = math.inf
        for pace in PACES:
            if lanes[start] >= 0 and (start < len(lanes) - 1 or pace.effort >= STOP.effort):
                drive_simply(problem, lanes[-1], lanes[start], pace, work.trial)
                merit = score(problem, work.trial, work)
                if merit < least:
                    least = merit
                    copy(work.trial, points[start])
        scores[start] = math.inf
        if lanes[start] < 0 or least < HOPELESS[0] * best + HOPELESS[1]:
            copy(points[start], work.points)
            result = solve(problem, SETTINGS if spent < BUDGET else SHORT, work)
            spent += result.iterations
            if result.status != Status.NOT_FINITE:
                copy(work.points, points[start])
                scores[start] = score(problem, points[start], work)
                best = min(best, scores[start])


def shifted(points: Array, elapsed: float, start: tuple[float, ...]) -> Array:
    """Controls that lead from a new start through the acceleration and steering of an earlier plan."""
    guess = np.zeros_like(points)
    for state, control in ((ACCELERATION, JERK), (STEERING, STEERING_RATE)):
        course = np.interp(TIMES + elapsed, TIMES, points[:, state])
        course[0] = start[state]
        guess[:-1, control] = np.diff(course) / STEP
    return guess


def candidates(problem: Driving, offset: float, last: Array | None) -> list[Candidate]:
    """The optimised starts, best first. `offset` is the car's; `last` holds the last plan's controls."""
    road = problem.road[problem.rows[0] :]
    soon = road[: round(max(problem.start[SPEED], 5.0) * TIMES[-1] / SPACING / 2)]
    own = int(np.argmin(np.abs(road["centres"][0] - offset) + (road["tolls"][0] >= CLOSED) * CLOSED))
    beside = [lane for lane in (own + 1, own - 1) if 0 <= lane < LANES and soon["tolls"][:, lane].min() < CLOSED]
    lanes = np.array([-1] * (last is not None) + [own, *beside, own])
    points, scores = np.zeros((len(lanes), STEPS + 1, STATES + CONTROLS)), np.zeros(len(lanes))
    if last is not None:
        points[0] = last
    binding = int(problem.obstacles["binding"].sum(axis=1).max())
    search(problem, lanes, points, scores, Workspace.sized(STEPS, STATES, CONTROLS, FIXED_SLOTS + binding))
    if last is not None:
        scores[0] = LOYALTY[0] * scores[0] - LOYALTY[1]
    return [Candidate(scores[i], points[i]) for i in np.argsort(scores) if np.isfinite(scores[i])]
