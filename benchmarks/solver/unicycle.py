"""The solver beside Crocoddyl, on Crocoddyl's own C++ unicycle: ./run python benchmarks/solver/unicycle.py

It needs `pip install crocoddyl`. Both solve the same random starts from zero controls, in turn, to the same tolerance.
"""

import math
import time
from typing import NamedTuple

import crocoddyl
import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.compilation import entry
from drive_stack.planning.ilqr import Result, Settings, Stage, Status, Workspace, solve
from drive_stack.planning.solver import Solver

STEPS, STEP, PROBLEMS = 50, 0.1, 300
X, Y, YAW, SPEED, TURN_RATE = range(5)
WEIGHTS = (100.0, 100.0, 100.0, 1.0, 1.0)  # the squares of Crocoddyl's
FREE = (-math.inf, -math.inf), (math.inf, math.inf)
SETTINGS = Settings(cost_tolerance=1e-9)


class Unicycle(NamedTuple):
    start: tuple[float, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]

    def advance(self, step: int, point: Array, following: Array) -> None:
        following[X] = point[X] + STEP * point[SPEED] * math.cos(point[YAW])
        following[Y] = point[Y] + STEP * point[SPEED] * math.sin(point[YAW])
        following[YAW] = point[YAW] + STEP * point[TURN_RATE]

    def linearize(self, step: int, point: Array, jacobian: Array) -> None:
        cos, sin = STEP * math.cos(point[YAW]), STEP * math.sin(point[YAW])
        jacobian[X, X] = jacobian[Y, Y] = jacobian[YAW, YAW] = 1.0
        jacobian[X, YAW], jacobian[Y, YAW] = -sin * point[SPEED], cos * point[SPEED]
        jacobian[X, SPEED], jacobian[Y, SPEED], jacobian[YAW, TURN_RATE] = cos, sin, STEP

    def assess(self, step: int, point: Array, stage: Stage) -> float:
        cost = 0.0
        for i in range(len(WEIGHTS)):
            stage.gradient[i], stage.hessian[i, i] = WEIGHTS[i] * point[i], WEIGHTS[i]
            cost += WEIGHTS[i] * point[i] ** 2 / 2
        return cost


@entry
def solve_unicycle(problem: Unicycle, settings: Settings, work: Workspace) -> Result:
    return solve(problem, settings, work)


def dynamics(step: int, state: Array, control: Array, data: tuple[()]) -> tuple[float, float, float]:
    (x, y, yaw), (speed, turn_rate) = state, control
    return x + STEP * speed * math.cos(yaw), y + STEP * speed * math.sin(yaw), yaw + STEP * turn_rate


def cost(step: int, state: Array, control: Array, data: tuple[()]) -> float:
    (x, y, yaw), (speed, turn_rate) = state, control
    return (WEIGHTS[X] * (x**2 + y**2 + yaw**2) + WEIGHTS[SPEED] * (speed**2 + turn_rate**2)) / 2


def main() -> None:
    work, plain = Workspace.sized(STEPS, 3, 2), Solver(dynamics, cost, steps=STEPS, lower=FREE[0], upper=FREE[1])
    model = crocoddyl.ActionModelUnicycle()
    shooting = crocoddyl.ShootingProblem(np.zeros(3), [model] * STEPS, model)

    def own_derivatives(start: Array) -> tuple[bool, float, int]:
        work.points[:] = 0.0
        result = solve_unicycle(Unicycle(tuple(start.tolist()), *FREE), SETTINGS, work)
        return result.status == Status.CONVERGED, result.cost, result.iterations

    def plain_functions(start: Array) -> tuple[bool, float, int]:
        solution = plain.solve(start, settings=SETTINGS)
        return solution.status == Status.CONVERGED, solution.cost, solution.iterations

    def peer(solver: crocoddyl.SolverAbstract) -> object:
        def run(start: Array) -> tuple[bool, float, int]:
            shooting.x0 = start
            solver.th_stop = SETTINGS.cost_tolerance * (1 + solved_cost)
            return solver.solve([], [], SETTINGS.iterations), solver.cost, solver.iter

        return run

    contenders = {"own derivatives": own_derivatives, "plain functions": plain_functions}
    contenders["Crocoddyl FDDP"] = peer(crocoddyl.SolverFDDP(shooting))
    contenders["Crocoddyl DDP"] = peer(crocoddyl.SolverDDP(shooting))
    rows: dict[str, list[tuple[float, ...]]] = {name: [] for name in contenders}
    for start in np.random.default_rng(0).uniform(-2, 2, (PROBLEMS + 1, 3)):
        solved_cost = own_derivatives(start)[1]  # Crocoddyl's tolerance is absolute
        for name, run in contenders.items():
            began = time.process_time()
            rows[name].append((*run(start), time.process_time() - began))
    tables = {name: np.array(table[1:]).T for name, table in rows.items()}  # the first solve compiles
    least = np.min([costs for _, costs, _, _ in tables.values()], axis=0)
    for name, (converged, costs, iterations, seconds) in tables.items():
        print(
            f"{name}: median {1e3 * np.median(seconds):.3f} ms, mean {1e3 * seconds.mean():.3f} ms, "
            f"{np.median(iterations):.0f} iterations, {np.sum(converged == 0)} of {PROBLEMS} failed, "
            f"{np.sum(costs > 1.01 * least)} over 1 % above the least cost"
        )


if __name__ == "__main__":
    main()
