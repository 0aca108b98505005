"""The solver beside CasADi's FATROP and IPOPT, on a car among 32 obstacles: ./run python benchmarks/solver/car.py

A kinematic bicycle keeps its lane and speed for 50 steps on a road of four lanes, with limited controls, and outside an
ellipse about each of 32 moving vehicles. Every solver gets the same problems and the same first guess: the best of a
few steady brakings. FATROP's functions are generated as C and compiled with gcc, which takes a minute.
"""

import contextlib
import math
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import casadi
import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.compilation import entry
from drive_stack.planning.ilqr import Result, Settings, Stage, Status, Workspace, solve

STEPS, STEP, OBSTACLES, PROBLEMS = 50, 0.1, 32, 100
X, Y, YAW, SPEED, ACCELERATION, STEERING = range(6)
WHEELBASE, LANE, LANES = 2.7, 3.5, 4
ALONG, ACROSS = 6.0, 2.4  # m, the ellipse's half axes
NEAR = 2.0  # times the ellipse, beyond which an obstacle is left out of a step
EDGES = (-0.7, LANE * (LANES - 1) + 0.7)
LOWER, UPPER = (-6.0, -0.4), (2.0, 0.4)
WANTED = (0.0, LANE, 0.0, 15.0, 0.0, 0.0)
WEIGHTS = (0.0, 0.5, 20.0, 0.5, 0.5, 100.0)
TOLERANCE = 1e-3  # of the constraints, for every solver
SETTINGS = Settings(iterations=30, rounds=5, penalty=300.0, cost_tolerance=1e-5, constraint_tolerance=TOLERANCE)
STRICT = SETTINGS._replace(iterations=100, rounds=8, penalty=3000.0)  # for a second try, whose time counts too


class Car(NamedTuple):
    start: tuple[float, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    traffic: Array  # (OBSTACLES, 3) x, y and speed

    def advance(self, step: int, point: Array, following: Array) -> None:
        following[X] = point[X] + STEP * point[SPEED] * math.cos(point[YAW])
        following[Y] = point[Y] + STEP * point[SPEED] * math.sin(point[YAW])
        following[YAW] = point[YAW] + STEP * point[SPEED] * math.tan(point[STEERING]) / WHEELBASE
        following[SPEED] = point[SPEED] + STEP * point[ACCELERATION]

    def linearize(self, step: int, point: Array, jacobian: Array) -> None:
        cos, sin, tan = STEP * math.cos(point[YAW]), STEP * math.sin(point[YAW]), math.tan(point[STEERING])
        jacobian[X, X] = jacobian[Y, Y] = jacobian[YAW, YAW] = jacobian[SPEED, SPEED] = 1.0
        jacobian[X, YAW], jacobian[Y, YAW] = -sin * point[SPEED], cos * point[SPEED]
        jacobian[X, SPEED], jacobian[Y, SPEED], jacobian[YAW, SPEED] = cos, sin, STEP * tan / WHEELBASE
        jacobian[YAW, STEERING], jacobian[SPEED, ACCELERATION] = STEP * point[SPEED] * (1 + tan**2) / WHEELBASE, STEP

    def assess(self, step: int, point: Array, stage: Stage) -> float:
        cost = 0.0
        for i in range(len(WEIGHTS)):
            stage.gradient[i], stage.hessian[i, i] = WEIGHTS[i] * (point[i] - WANTED[i]), WEIGHTS[i]
            cost += WEIGHTS[i] * (point[i] - WANTED[i]) ** 2 / 2
        for slot in range(OBSTACLES):
            other = self.traffic[slot]
            along, across = (point[X] - other[0] - other[2] * STEP * step) / ALONG, (point[Y] - other[1]) / ACROSS
            if along**2 + across**2 < NEAR**2:
                stage.values[slot] = 1 - along**2 - across**2
                stage.normals[slot, X], stage.normals[slot, Y] = -2 * along / ALONG, -2 * across / ACROSS
        stage.values[OBSTACLES], stage.normals[OBSTACLES, Y] = EDGES[0] - point[Y], -1.0
        stage.values[OBSTACLES + 1], stage.normals[OBSTACLES + 1, Y] = point[Y] - EDGES[1], 1.0
        return cost


@entry
def solve_car(problem: Car, settings: Settings, work: Workspace) -> Result:
    return solve(problem, settings, work)


def following(point: Any) -> Any:
    """The dynamics, in CasADi's terms."""
    speed, yaw = point[SPEED], point[YAW]
    turning = speed * casadi.tan(point[STEERING]) / WHEELBASE
    rates = speed * casadi.cos(yaw), speed * casadi.sin(yaw), turning, point[ACCELERATION]
    return point[:ACCELERATION] + STEP * casadi.vertcat(*rates)


def programme() -> tuple[dict[str, Any], dict[str, list[float]]]:
    """The same problem by multiple shooting, in the order that FATROP asks for, and its bounds."""
    start, traffic = casadi.SX.sym("start", 4), casadi.SX.sym("traffic", OBSTACLES, 3)
    points = [casadi.SX.sym("point", 6 if step < STEPS else 4) for step in range(STEPS + 1)]
    cost, rows = 0, []
    for step, point in enumerate(points):
        cost += sum(WEIGHTS[i] * (point[i] - WANTED[i]) ** 2 / 2 for i in range(point.numel()))
        if step < STEPS:
            rows.append((points[step + 1][:ACCELERATION] - following(point), 0.0, 0.0))
            rows += [(point[ACCELERATION + i], LOWER[i], UPPER[i]) for i in range(2)]
        along = (point[X] - traffic[:, 0] - traffic[:, 2] * STEP * step) / ALONG
        inside = 1 - along**2 - ((point[Y] - traffic[:, 1]) / ACROSS) ** 2
        rows += [(inside, -math.inf, 0.0), (point[Y], *EDGES)] if step else [(point[:ACCELERATION] - start, 0.0, 0.0)]
    bounds = {name: [row[i] for row in rows for _ in range(row[0].numel())] for i, name in ((1, "lbg"), (2, "ubg"))}
    given, values = casadi.vertcat(start, casadi.vec(traffic)), casadi.vertcat(*(row[0] for row in rows))
    return {"x": casadi.vertcat(*points), "p": given, "f": cost, "g": values}, bounds


def peer(name: str) -> Callable[[Car, Array], tuple[bool, Array]]:
    nlp, bounds = programme()
    options: dict[str, Any] = {"print_time": False, name: {"print_level": 0, "tol": TOLERANCE, "max_iter": 300}}
    if name == "fatrop":
        options |= {"structure_detection": "auto", "equality": np.equal(*bounds.values()).tolist()}
        options |= {"jit": True, "compiler": "shell", "jit_cleanup": False}
        options["jit_options"] = {"flags": ["-O1"], "cleanup": False}
    else:
        options[name] |= {"sb": "yes", "constr_viol_tol": TOLERANCE}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        solver = casadi.nlpsol(name, name, nlp, options)
    limits = {key: casadi.DM(values) for key, values in bounds.items()}

    def run(problem: Car, guess: Array) -> tuple[bool, Array]:
        found = solver(x0=guess.ravel()[:-2], p=np.append(problem.start, problem.traffic.T), **limits)
        return solver.stats()["success"], np.append(found["x"].full(), (0.0, 0.0)).reshape(-1, 6)

    return run


def played(problem: Car, controls: Array) -> Array:
    points = np.zeros((STEPS + 1, 6))
    points[0, :ACCELERATION], points[:-1, ACCELERATION:] = problem.start, controls
    for step in range(STEPS):
        problem.advance(step, points[step], points[step + 1])
    return points


def judged(problem: Car, points: Array) -> tuple[float, float]:
    """The cost and the worst violation."""
    x, y, speed = problem.traffic.T[..., None]
    along, across = (points[:, X] - x - speed * STEP * np.arange(STEPS + 1)) / ALONG, (points[:, Y] - y) / ACROSS
    violation = max((1 - along**2 - across**2).max(), EDGES[0] - points[:, Y].min(), points[:, Y].max() - EDGES[1])
    return np.sum(WEIGHTS * (points - WANTED) ** 2) / 2, max(violation, 0.0)


def draw(random: np.random.Generator) -> tuple[Car, Array]:
    """A problem with slower traffic in every lane, and its first guess."""
    lane, place = np.arange(OBSTACLES) % LANES, np.arange(OBSTACLES) // LANES - 1.5
    x, y = 36 * place + random.uniform(-5, 5, OBSTACLES), LANE * lane + random.normal(0, 0.3, OBSTACLES)
    traffic = np.column_stack([x, y, random.uniform(7, 12, LANES)[lane]])
    problem = Car((0.0, LANE + random.uniform(-0.5, 0.5), 0.0, random.uniform(10, 15)), LOWER, UPPER, traffic)
    guesses = [played(problem, np.array([-braking, 0.0])) for braking in (0.0, 1.0, 2.0)]
    return problem, min(guesses, key=lambda points: judged(problem, points)[::-1])


def main() -> None:
    work = Workspace.sized(STEPS, 4, 2, OBSTACLES + 2)

    def own(problem: Car, guess: Array) -> tuple[bool, Array]:
        for settings in (SETTINGS, STRICT):
            work.points[:] = guess
            if solve_car(problem, settings, work).status == Status.CONVERGED:
                return True, work.points
        return False, work.points

    contenders = {"drive_stack": own, "FATROP": peer("fatrop"), "IPOPT": peer("ipopt")}
    random, rows = np.random.default_rng(0), {name: [] for name in contenders}
    for problem, guess in (draw(random) for _ in range(PROBLEMS + 1)):
        for name, run in contenders.items():
            began = time.process_time()
            solved, points = run(problem, guess)
            seconds = time.process_time() - began
            cost, violation = judged(problem, points)
            rows[name].append((seconds, cost if solved and violation < 2 * TOLERANCE else math.nan))
    tables = {name: np.array(table[1:]).T for name, table in rows.items()}  # the first solve compiles
    for name, (seconds, costs) in tables.items():
        ratio = costs / tables["IPOPT"][1]
        print(
            f"{name}: median {1e3 * np.median(seconds):.2f} ms, mean {1e3 * seconds.mean():.2f} ms, "
            f"{np.isnan(costs).sum()} of {PROBLEMS} failed; beside IPOPT's cost {np.sum(ratio < 0.99)} lower, "
            f"{np.sum(np.abs(ratio - 1) <= 0.01)} within 1 %, {np.sum(ratio > 1.01)} higher"
        )


if __name__ == "__main__":
    main()
