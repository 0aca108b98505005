"""iLQR for your own dynamics, cost and constraints, given as plain functions that numba can compile.

    minimise Σ cost(k, x_k, u_k, data)   subject to   x_{k+1} = dynamics(k, x_k, u_k, data),
                                                      lower ≤ u_k ≤ upper,   constraints(k, x_k, u_k, data) ≤ 0

for k = 0 … N, where u_N is zero. Derivatives are taken by central differences; to give your own, see `ilqr`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.core.errors import NumbaError

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.planning.differences import differenced
from drive_stack.planning.ilqr import Result, Settings, Status, Tree, Workspace, resume

Function = Callable[[int, Array, Array, Any], Any]  # of the step, the state, the control and the data
DEFAULTS = Settings()
_resume = njit(resume, error_model="numpy")


class Solution(NamedTuple):
    """With several futures, each array has a first axis more."""

    status: Status
    cost: float  # its expectation over the futures
    violation: float  # of the worst constraint, or 0
    iterations: int
    states: Array  # (N + 1, n)
    controls: Array  # (N, m)
    gains: Array  # (N, m, n): near the solution, u = controls[k] + gains[k] @ (x − states[k])
    multipliers: Array  # (N + 1, C)

    def shifted(self) -> "Solution":
        """The guess for one step later: the controls and multipliers move forward, and the last are repeated."""
        controls, multipliers = (
            np.concatenate([rows[..., 1:, :], rows[..., -1:, :]], axis=-2) for rows in (self.controls, self.multipliers)
        )
        return self._replace(controls=controls, multipliers=multipliers)


class Solver:
    """Compiles on its first solve, which takes some seconds. `dynamics` and `constraints` return tuples or arrays."""

    def __init__(
        self,
        dynamics: Function,
        cost: Function,
        constraints: Function | None = None,
        *,
        steps: int,
        lower: Sequence[float],
        upper: Sequence[float],
    ) -> None:
        if steps < 1:
            raise InputError("steps must be at least 1")
        if not 0 < len(lower) == len(upper) or not np.less_equal(lower, upper).all():
            raise InputError("lower and upper need one bound for each control, with lower ≤ upper; ±inf is none")
        self._steps, self._bounds = steps, (tuple(map(float, lower)), tuple(map(float, upper)))
        self._functions = dynamics, cost, constraints or _unconstrained
        self._problem = differenced(*self._functions)

    def solve(
        self,
        start: Sequence[float] | Array,
        data: Any = (),
        guess: Solution | Array | None = None,
        settings: Settings = DEFAULTS,
    ) -> Solution:
        """`data` is a number, an array or a tuple of them. `guess` is controls (N, m), or an earlier solution."""
        solution = self.solve_futures(start, [data], [1.0], self._steps, guess, settings)
        return solution._replace(**{name: getattr(solution, name)[0] for name in solution._fields[4:]})

    def solve_futures(
        self,
        start: Sequence[float] | Array,
        futures: Sequence[Any],
        probabilities: Sequence[float],
        shared: int,
        guess: Solution | Array | None = None,
        settings: Settings = DEFAULTS,
    ) -> Solution:
        """Solve for several values of `data` at once, with the same first `shared` controls in all.

        Those steps are judged by the first future's data, and each future's constraints hold from then on.
        """
        if len(futures) != len(probabilities) or not min(probabilities, default=0) > 0:
            raise InputError("each future needs a probability above 0")
        if not 1 <= shared <= self._steps:
            raise InputError(f"shared must be from 1 to the {self._steps} steps")
        start, tree = tuple(map(float, start)), Tree.forking(self._steps, shared, probabilities)
        n, m = len(start), len(self._bounds[0])
        work = Workspace.branching(tree, n, m, self._count_constraints(start, futures[0]))
        self._load(guess, tree, work)
        future = np.zeros(len(tree.steps), int)
        future[tree.futures[:, shared:]] = np.arange(len(futures))[:, None]
        problem = self._problem(start, *self._bounds, tuple(futures), future, tree.steps, np.zeros(n + m))
        try:
            result: Result = _resume(problem, settings, work)
        except NumbaError as error:
            raise InputError("numba cannot compile the functions for this data: see the error above") from error
        points, acting = work.points[tree.futures], tree.futures[:, :-1]
        arrays = points[..., :n], points[:, :-1, n:], work.sweep.gains[acting], work.multipliers[tree.futures]
        return Solution(*result, *arrays)

    def _count_constraints(self, start: tuple[float, ...], data: Any) -> int:
        """The functions are tried once in Python, which checks the indices that compiled code does not."""
        arguments = 0, np.array(start), np.clip(0.0, *self._bounds), data
        following, _, values = (function(*arguments) for function in self._functions)
        if len(following) != len(start):
            raise InputError(f"dynamics returns {len(following)} states, but the start has {len(start)}")
        return len(values)

    def _load(self, guess: Solution | Array | None, tree: Tree, work: Workspace) -> None:
        """The first future is written last, so the shared steps are its."""
        controls, m = guess.controls if isinstance(guess, Solution) else guess, len(self._bounds[0])
        if controls is not None:
            if np.shape(controls) not in ((self._steps, m), (len(tree.futures), self._steps, m)):
                raise InputError(f"the guess has the shape {np.shape(controls)}, and needs {(self._steps, m)}")
            controls = np.broadcast_to(controls, (len(tree.futures), self._steps, m))
            work.points[tree.futures[::-1, :-1], -m:] = controls[::-1]
        if isinstance(guess, Solution) and guess.status <= Status.UNFINISHED:
            multipliers = np.broadcast_to(guess.multipliers, work.multipliers[tree.futures].shape)
            work.multipliers[tree.futures[::-1]] = multipliers[::-1]


def _unconstrained(step: int, state: Array, control: Array, data: Any) -> tuple[float]:
    return (-np.inf,)
