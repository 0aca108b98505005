"""Several starts for the solver, which only finds the minimum nearest to its first guess.

A simple driver heads for the present lane and each one beside it, at several paces from full braking to hurrying. The
best pace for each lane is optimised, as are the last plan and a stop.
"""

import math
from typing import Any, NamedTuple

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
from drive_stack.planning.ilqr import Settings, Stage, Status, Tree, Workspace, copy, fill, rollout, solve
from drive_stack.planning.problem import Driving, locate_on_axis
from drive_stack.planning.scene import CLOSED, LANES, SPACING

SETTINGS = Settings(
    iterations=8, rounds=3, penalty=200.0, cost_tolerance=1e-3, constraint_tolerance=0.03, sufficient_fall=0.05
)
BUDGET = 16  # iterations in a search, after which the remaining starts get only a short solve
SHORT = SETTINGS._replace(iterations=3, rounds=1, penalty=1000.0)
TREE_SETTINGS = SETTINGS._replace(iterations=4, rounds=2, penalty=400.0, cost_tolerance=5e-3)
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


ONE_FUTURE = Tree.forking(STEPS, STEPS, [1.0])
START = np.dtype([("given", bool), ("lane", int), ("own", int), ("effort", float)], align=True)


class Start(NamedTuple):
    lane: int  # to head for
    own: int  # the car's present lane
    effort: float  # m/s², the least of the paces that are tried


class Candidate(NamedTuple):
    score: float
    futures: Array  # (F, STEPS + 1, 8) the points in each future, the expected one first
    gains: Array  # (STEPS, 2, 6) the solver's feedback in that one
    familiar: bool = False  # whether it grew from the last plan

    @property
    def points(self) -> Array:
        return self.futures[0]

    @property
    def rank(self) -> float:
        return LOYALTY[0] * self.score - LOYALTY[1] if self.familiar else self.score


@kernel
def drive_simply(problem: Driving, start: Start, pace: Pace, first: int, points: Array) -> None:
    """Fill in one future's controls, from the point `first` on, so as to head for a lane's centre at a pace."""
    car, road, row, begun = problem.car, problem.road, problem.rows[0], problem.nodes[first]["step"]
    for i in range(0 if first else STATES):
        points[0, i] = problem.start[i]
    for step in range(begun, STEPS):
        index = first + step - begun
        point, speed = points[index], max(points[index, SPEED], 0.0)
        place = locate_on_axis(road, row, point, math.cos(point[YAW]), math.sin(point[YAW]), car.centre_offset)
        row = place.row
        here, soon = road[row], road[min(row + int(speed * STEP / SPACING), len(road) - 1)]
        reach = max(LEAST_LOOK_AHEAD, speed * LOOK_AHEAD_TIME)
        askew = point[YAW] + car.centre_offset * here["curvature"] - here["heading"]
        waiting = step < pace.wait
        share, effort = (pace.share, pace.effort) if waiting or not pace.wait else (1.0, 1.0)
        target = start.own if waiting else start.lane
        aside = place.offset.value - (here["centres"][target] if here["tolls"][target] < CLOSED else 0.0)
        most = SWERVE / (1 + speed**2)
        curvature = soon["curvature"] - min(max(aside / reach**2 + 1.8 * askew / reach, -most), most)
        steering = min(max(math.atan(car.wheelbase * curvature), -car.max_steering), car.max_steering)
        wanted = min(share * problem.schedule[min(step + 3, STEPS)]["speed"], soon["top_speed"])
        acceleration = min(max((wanted - speed) / PACE_TIME - point[ACCELERATION] / 4, -effort), effort)
        jerk = (min(acceleration, car.max_acceleration) - point[ACCELERATION]) / (1.5 * STEP)
        point[JERK] = min(max(jerk, problem.lower[0]), problem.upper[0])
        point[STEERING_RATE] = min(max((steering - point[STEERING]) / STEP, problem.lower[1]), problem.upper[1])
        problem.advance(step, point, points[index + 1])


@kernel
def score(problem: Driving, points: Array, work: Workspace) -> float:
    """The cost with a penalty on each violation. A stage without a gradient is spared the derivatives."""
    rollout(problem, points, work, 0.0, points)
    stage, total = Stage(work.gradient[0][:0], work.hessian[0], work.values[0], work.normals), 0.0
    for index in range(len(points)):
        fill(stage.values, 0.0)
        total += work.weights[index] * problem.assess(index, points[index], stage)
        for value in stage.values:
            total += SCORING_PENALTY / 2 * max(value, 0.0) ** 2
    return total


@kernel
def choose_pace(problem: Driving, start: Start, first: int, least: float, points: Array, work: Workspace) -> float:
    """Have one future, from the point `first` on, take whichever pace scores under `least`. Returns the score."""
    for pace in PACES:
        if pace.effort >= start.effort and not (first and pace.wait):
            copy(points, work.trial)
            drive_simply(problem, start, pace, first, work.trial)
            merit = score(problem, work.trial, work)
            if merit < least:
                least = merit
                copy(work.trial, points)
    return least


@entry
def search(
    problem: Driving, settings: Settings, starts: Array, points: Array, gains: Array, scores: Array, work: Workspace
) -> None:
    """Optimise from each START. Its `points` are given, or made here; further futures try other paces first."""
    best, spent = math.inf, 0
    for i in range(len(starts)):
        start = Start(starts[i]["lane"], starts[i]["own"], starts[i]["effort"])
        given = starts[i]["given"]
        least = score(problem, points[i], work) if given else math.inf
        for first in range(1 if given else 0, len(problem.nodes)):
            if first == 0 or problem.nodes[first]["parent"] != first - 1:
                least = choose_pace(problem, start, first, least, points[i], work)
        scores[i] = math.inf
        if least < HOPELESS[0] * best + HOPELESS[1]:
            copy(points[i], work.points)
            result = solve(problem, settings if spent < BUDGET else SHORT, work)
            spent += result.iterations
            if result.status != Status.NOT_FINITE:
                copy(work.points, points[i])
                copy(work.sweep.gains, gains[i])
                scores[i] = score(problem, points[i], work)
                best = min(best, scores[i])


def present(obstacles: Array, roles: Array) -> Array:
    """The obstacles that have a role in some future."""
    kept = roles["weight"].any(axis=0)[obstacles["mode"].astype(int)] & (obstacles["risk"] > 0)
    table = np.zeros((len(obstacles), kept.sum(axis=1).max()), obstacles.dtype)
    packed = np.arange(table.shape[1]) < kept.sum(axis=1)[:, None]
    table.view(f"V{table.itemsize}")[packed] = obstacles.view(f"V{table.itemsize}")[kept]  # as bytes, for speed
    return table


def optimised(problem: Driving, tree: Tree, starts: list[tuple[Any, ...]], points: Array) -> list[Candidate]:
    """A candidate for each START, from its points (starts, P, 8). One that was given up has an infinite score."""
    problem = problem._replace(obstacles=present(problem.obstacles, problem.roles))
    binding = problem.obstacles["binding"].sum(axis=1)
    work = Workspace.branching(tree, STATES, CONTROLS, FIXED_SLOTS + int(binding.max()))
    gains, scores = np.zeros((len(starts), *work.sweep.gains.shape)), np.zeros(len(starts))
    search(
        problem,
        SETTINGS if len(tree.futures) == 1 else TREE_SETTINGS,
        np.array(starts, START),
        points,
        gains,
        scores,
        work,
    )
    return [Candidate(scores[i], points[i, tree.futures], gains[i, :STEPS]) for i in range(len(starts))]


def shifted(points: Array, elapsed: float, start: tuple[float, ...]) -> Array:
    """Controls that lead from a new start through the acceleration and steering of an earlier plan."""
    guess = np.zeros_like(points)
    for state, control in ((ACCELERATION, JERK), (STEERING, STEERING_RATE)):
        course = np.interp(TIMES + elapsed, TIMES, points[:, state])
        course[0] = start[state]
        guess[:-1, control] = np.diff(course) / STEP
    return guess


def own_lane(problem: Driving, offset: float) -> int:
    here = problem.road[problem.rows[0]]
    return int(np.argmin(np.abs(here["centres"] - offset) + (here["tolls"] >= CLOSED) * CLOSED))


def candidates(problem: Driving, offset: float, last: Array | None) -> list[Candidate]:
    """The optimised starts, best first. `offset` is the car's; `last` holds the last plan's controls."""
    soon = problem.road[problem.rows[0] :][: round(max(problem.start[SPEED], 5.0) * TIMES[-1] / SPACING / 2)]
    own = own_lane(problem, offset)
    beside = [lane for lane in (own + 1, own - 1) if 0 <= lane < LANES and soon["tolls"][:, lane].min() < CLOSED]
    starts = [*((False, lane, own, 0.0) for lane in (own, *beside)), (False, own, own, STOP.effort)]
    starts = [(True, own, own, 0.0)] * (last is not None) + starts
    points = np.zeros((len(starts), STEPS + 1, STATES + CONTROLS))
    points[0] = 0.0 if last is None else last
    found = optimised(problem, ONE_FUTURE, starts, points)
    found[0] = found[0]._replace(familiar=last is not None)
    return ranked(found)


def ranked(options: list[Candidate]) -> list[Candidate]:
    return sorted((option for option in options if math.isfinite(option.score)), key=lambda option: option.rank)
