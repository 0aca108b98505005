"""Constrained iterative LQR, for any model.

    minimise Σ l(k, z_k)   subject to   x_{k+1} = f(k, z_k),   lower ≤ u_k ≤ upper,   c(k, z_k) ≤ 0

over the points z_k = (x_k, u_k), k = 0 … N; the last point's controls are zero. The box is held exactly. Each c enters
by an augmented Lagrangian, (max(0, λ + μ c)² − λ²) / 2μ, with λ ← max(0, λ + μ c) and a larger μ after each round.
Second derivatives of f and c are left out.

The points may form a tree, each following from its parent and with its l weighted by a probability. The controls before
a fork then serve all the futures that grow from it.

A problem is a NamedTuple like `Problem`; its methods are compiled into the solver. Call `solve` from an `entry`.
`solver.Solver` makes one from plain functions.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import types
from numba.extending import overload_method

from drive_stack.core.arrays import Array
from drive_stack.planning.compilation import OPTIONS, kernel
from drive_stack.planning.riccati import Sweep, backward_pass, is_last

SHORTEST_STEP = 0.01
LEAST_DAMPING, MOST_DAMPING, DAMPING_GROWTH = 0.1, 1e6, 10.0  # ρ
PENALTY_GROWTH = 5.0


class Stage(NamedTuple):
    """Where a problem writes one step's derivatives and constraints."""

    gradient: Array  # (n + m,) l_z, zero on arrival
    hessian: Array  # (n + m, n + m) l_zz, zero on arrival
    values: Array  # (C,) c, −∞ on arrival; a constraint that is far from binding may be left so
    normals: Array  # (C, n + m) c_z, needed wherever a value is written


class Problem(Protocol):
    @property
    def start(self) -> tuple[float, ...]: ...
    @property
    def lower(self) -> tuple[float, ...]: ...
    @property
    def upper(self) -> tuple[float, ...]: ...

    def advance(self, step: int, point: Array, following: Array) -> None:
        """Write f into the first n entries of `following`."""

    def linearize(self, step: int, point: Array, jacobian: Array) -> None:
        """Write ∂f/∂z, (n, n + m). Entries that are always zero may be left."""

    def assess(self, step: int, point: Array, stage: Stage) -> float:
        """Fill the stage and return l. Steps are assessed in order."""


def _compile_method(name: str) -> None:
    @overload_method(types.BaseNamedTuple, name, jit_options=OPTIONS, strict=False)
    def method(self: Any, step: Any, point: Any, out: Any) -> Any:
        return getattr(self.instance_class, name, None)


for _name in ("advance", "linearize", "assess"):
    _compile_method(_name)


class Status(IntEnum):
    CONVERGED = 0  # a local minimum that meets the constraints
    UNFINISHED = 1  # meets the constraints, but the iterations ran out or no step lowered the cost
    INFEASIBLE = 2  # a constraint is still violated
    NOT_FINITE = 3


class Settings(NamedTuple):
    iterations: int = 100  # in each round
    rounds: int = 8
    penalty: float = 10.0  # μ in the first round
    cost_tolerance: float = 1e-7  # of the promised fall, relative to 1 + the cost
    constraint_tolerance: float = 1e-4
    sufficient_fall: float = 0.4  # of the promised fall, for a step to be taken; lower it for costs with kinks


class Score(NamedTuple):
    merit: float  # the augmented Lagrangian
    cost: float
    violation: float  # the largest c, or 0


class Result(NamedTuple):
    status: Status
    cost: float
    violation: float
    iterations: int


class Tree(NamedTuple):
    """Futures that begin alike. The first N + 1 points are the first future; each other adds those after the fork."""

    parents: Array  # (P,)
    weights: Array  # (P,)
    steps: Array  # (P,) the step that each point is at
    futures: Array  # (F, N + 1) each future's points

    @classmethod
    def forking(cls, steps: int, shared: int, probabilities: Sequence[float]) -> "Tree":
        """The first `shared` controls, and so the states up to that step, are the same in every future."""
        step, future = np.meshgrid(np.arange(steps + 1), np.arange(len(probabilities)))
        own = step >= shared
        futures = step + own * future * (steps + 1 - shared)
        kept = own | (future == 0)
        weights = np.where(own, np.asarray(probabilities, float)[future], 1.0)
        parents = np.insert(futures[:, :-1], 0, -1, axis=1)
        return cls(parents[kept], weights[kept], step[kept], futures)


class Workspace(NamedTuple):
    """All the memory of a solve. The controls in `points` are its first guess; the solution replaces them."""

    points: Array  # (N + 1, n + m)
    trial: Array
    gradient: Array
    hessian: Array
    values: Array  # (N + 1, C)
    multipliers: Array  # (N + 1, C) λ
    normals: Array
    sweep: Sweep  # its gains are the feedback about the solution
    parents: Array  # (N + 1,) the point that each follows from; a first child comes right after its parent
    weights: Array  # (N + 1,) of each point's cost

    @classmethod
    def sized(cls, steps: int, n: int, m: int, constraints: int = 0) -> "Workspace":
        """For a single future."""
        return cls.branching(Tree.forking(steps, steps, [1.0]), n, m, constraints)

    @classmethod
    def branching(cls, tree: Tree, n: int, m: int, constraints: int = 0) -> "Workspace":
        count = len(tree.parents)
        points, slots = (count, n + m), (count, constraints)
        shapes = points, points, points, (*points, n + m), slots, slots, (constraints, n + m)
        return cls._make([*map(np.zeros, shapes), Sweep.sized(count - 1, n, m), tree.parents, tree.weights])


@kernel
def rollout(problem: Problem, points: Array, work: Workspace, length: float, trial: Array) -> None:
    """Simulate u = ū + α k + K (x − x̄), clipped to the box. A length α of 0 plays the controls as they are."""
    n, m, sweep = len(problem.start), len(problem.lower), work.sweep
    for i in range(n):
        trial[0, i] = problem.start[i]
    for step in range(len(points)):
        if step:
            problem.advance(work.parents[step], trial[work.parents[step]], trial[step])
        for i in range(m):
            if is_last(work.parents, step):
                trial[step, n + i] = 0.0
                continue
            control = points[step, n + i]
            if length > 0:
                control += length * sweep.feedforward[step, i]
                for j in range(n):
                    control += sweep.gains[step, i, j] * (trial[step, j] - points[step, j])
            trial[step, n + i] = min(max(control, problem.lower[i]), problem.upper[i])


@kernel
def fill(array: Array, value: float) -> None:
    for i in range(array.size):
        array.flat[i] = value


@kernel
def copy(source: Array, target: Array) -> None:
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@kernel
def quadratize(problem: Problem, points: Array, penalty: float, work: Workspace) -> Score:
    """Score a trajectory, and leave the augmented Lagrangian's derivatives in the workspace."""
    size = len(problem.start) + len(problem.lower)
    fill(work.gradient, 0.0)
    fill(work.hessian, 0.0)
    fill(work.values, -math.inf)
    cost = augmentation = violation = 0.0
    for step in range(len(points)):
        stage = Stage(work.gradient[step], work.hessian[step], work.values[step], work.normals)
        weight = work.weights[step]
        cost += weight * problem.assess(step, points[step], stage)
        for i in range(size if weight != 1 else 0):
            stage.gradient[i] *= weight
            for j in range(size):
                stage.hessian[i, j] *= weight
        for slot in range(len(stage.values)):
            multiplier = work.multipliers[step, slot]
            force = multiplier + penalty * stage.values[slot]
            augmentation -= multiplier * multiplier
            if force <= 0:
                continue
            augmentation += force * force
            violation = max(violation, stage.values[slot])
            for i in range(size):
                stage.gradient[i] += force * stage.normals[slot, i]
                for j in range(size):
                    stage.hessian[i, j] += penalty * stage.normals[slot, i] * stage.normals[slot, j]
    return Score(cost + augmentation / (2 * penalty), cost, violation)


@kernel
def descend(problem: Problem, penalty: float, settings: Settings, work: Workspace) -> tuple[Score, bool, int]:
    """Plain iLQR on the augmented Lagrangian. Returns the score, whether it is a minimum, and the iterations."""
    score, damping = quadratize(problem, work.points, penalty, work), 0.0
    for iteration in range(settings.iterations):
        if damping > MOST_DAMPING or not math.isfinite(score.merit):
            return score, False, iteration
        promised = backward_pass(problem, damping, work)
        # Damping shrinks the promise, so it must not pass for convergence.
        if promised * (1 + damping) < settings.cost_tolerance * (1 + abs(score.merit)):
            return score, True, iteration
        length = 1.0 if promised > 0 else 0.0
        while length > SHORTEST_STEP:
            rollout(problem, work.points, work, length, work.trial)
            tried = quadratize(problem, work.trial, penalty, work)
            if score.merit - tried.merit > settings.sufficient_fall * length * promised:
                copy(work.trial, work.points)
                score, damping = tried, damping / DAMPING_GROWTH if damping > LEAST_DAMPING else 0.0
                break
            length *= 0.4
        else:
            score = quadratize(problem, work.points, penalty, work)
            damping = max(LEAST_DAMPING, damping * DAMPING_GROWTH)
    return score, False, settings.iterations


@kernel
def solve(problem: Problem, settings: Settings, work: Workspace) -> Result:
    """Improve the controls in `work.points`, and fill in their states."""
    fill(work.multipliers, 0.0)
    return resume(problem, settings, work)


@kernel
def resume(problem: Problem, settings: Settings, work: Workspace) -> Result:
    """Solve from the workspace's multipliers as well as its controls."""
    rollout(problem, work.points, work, 0.0, work.points)
    penalty, iterations = settings.penalty, 0
    score, status = Score(math.nan, math.nan, math.nan), Status.NOT_FINITE
    for _ in range(settings.rounds):
        score, minimal, spent = descend(problem, penalty, settings, work)
        iterations += spent
        if not math.isfinite(score.merit):
            return Result(Status.NOT_FINITE, score.cost, score.violation, iterations)
        unsettled = 0.0  # how far a constraint is violated, or pushes although it is slack
        for i in range(work.values.size):
            change = max(work.values.flat[i], -work.multipliers.flat[i] / penalty)
            work.multipliers.flat[i] += penalty * change
            unsettled = max(unsettled, abs(change))
        status = Status.UNFINISHED if score.violation <= settings.constraint_tolerance else Status.INFEASIBLE
        if unsettled <= settings.constraint_tolerance:
            status = Status.CONVERGED if minimal else status
            break
        penalty *= PENALTY_GROWTH
    return Result(status, score.cost, score.violation, iterations)
