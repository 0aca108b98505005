"""The maximum a posteriori trajectory of one piece of a drive, by Gauss-Newton.

The first rounds also learn the noise, and so settle what the problem is. They are the same for every method. That
problem is then solved by the chosen one, and linearised anew, until the step is small beside the uncertainty.
"""

from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing import states as s
from drive_stack.smoothing.batch import solve_batch
from drive_stack.smoothing.disturbances import smooth_disturbances
from drive_stack.smoothing.grid import Drive
from drive_stack.smoothing.linear import LinearProblem, Solver
from drive_stack.smoothing.noise import Noise, Source
from drive_stack.smoothing.problem import Problem, Start
from drive_stack.smoothing.rts import solve_rts
from drive_stack.smoothing.states import Trajectory
from drive_stack.smoothing.two_filter import solve_two_filter

SOLVERS: dict[str, Solver] = {"rts": solve_rts, "two-filter": solve_two_filter, "batch": solve_batch}
LEARNING_ROUNDS = (4, 8)  # the least and the most
SETTLED_GAIN = 0.08  # of the log-likelihood for each knot
MOST_STEPS = 8
SMALL_STEP = 0.5  # standard deviations, as the root mean square over the knots, for every state
LARGEST_STEPS = {s.HEADING: 0.7, s.STEERING: 0.2, s.ROLL: 0.2, s.PITCH: 0.2}  # rad, for which a linearisation holds
LARGEST_ANGLES = {s.STEERING: 1.2, s.ROLL: 0.7, s.PITCH: 0.7}  # rad


class Solution(NamedTuple):
    trajectory: Trajectory
    covariance: Array  # (K, n, n), in the order of the trajectory's states
    filtered: Array  # (K,), x + i y by the forward filter alone
    noise: Noise
    problem: Problem
    about: Trajectory  # the last that was linearised about
    linear: LinearProblem
    converged: bool


def solve(drive: Drive, trajectory: Trajectory, start: Start, noise: Noise, solver: Solver) -> Solution:
    """From a first guess. `noise` is changed to what the drive shows."""
    for count in range(1, LEARNING_ROUNDS[1] + 1):
        problem = Problem(drive, trajectory, noise, start)
        disturbances = smooth_disturbances(problem.linearize(trajectory))
        about, trajectory = trajectory, _stepped(trajectory, disturbances.mean)
        gain = noise.learn(drive, problem.variances(), disturbances)
        if gain < SETTLED_GAIN and count >= LEARNING_ROUNDS[0]:
            break
    filtered = _stepped(about, disturbances.filtered)
    forward = filtered[s.X] + 1j * filtered[s.Y]
    noise.distrust(Source.FIX_WANDER)
    problem = Problem(drive, trajectory, noise, start)
    for _ in range(MOST_STEPS):
        about, linear = trajectory, problem.linearize(trajectory)
        step, covariance = solver(linear)
        trajectory = _stepped(trajectory, step)
        size = np.sqrt(np.mean(step**2 / np.einsum("kii->ki", covariance), axis=0))
        if converged := bool(size.max() < SMALL_STEP):
            break
    return Solution(trajectory, covariance, forward, noise, problem, about, linear, converged)


def _stepped(trajectory: Trajectory, step: Array) -> Trajectory:
    moved = {}
    for (state, values), change in zip(trajectory.items(), step.T, strict=True):
        limit, bound = LARGEST_STEPS.get(state, np.inf), LARGEST_ANGLES.get(state, np.inf)
        moved[state] = (values + change.clip(-limit, limit)).clip(-bound, bound)
    return moved
