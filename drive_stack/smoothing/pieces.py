"""A drive of any length, in bounded memory and linear time.

A long one is cut into pieces that overlap. Each starts from the filter's belief in the one before, so it knows all of
the past, and sees at least the overlap of the future, over which one track fades into the next.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.filtering import filter_forwards
from drive_stack.smoothing.grid import Drive
from drive_stack.smoothing.linear import Solver
from drive_stack.smoothing.noise import Noise
from drive_stack.smoothing.problem import Start, states_of
from drive_stack.smoothing.smoother import Solution, solve
from drive_stack.smoothing.states import PRIORS, Trajectory

PIECE, OVERLAP = 15000, 1800  # knots
PLACES = (s.X, s.Y, s.Z, s.HEADING, s.ODOMETRY)
ORIGIN_SIGMA = 1e-3  # m or rad, of the first pose where no fix places it


class Piece(NamedTuple):
    overlap: int  # knots that it shares with the piece before
    drive: Drive
    solution: Solution


def solve_in_pieces(drive: Drive, guess: Trajectory, solver: Solver) -> Iterator[Piece]:
    states, knots = states_of(drive), len(drive.time)
    first, start, noise = 0, _first_belief(drive, guess, states), Noise()
    while True:
        last = knots if knots - first <= PIECE + OVERLAP else _end_of_piece(drive, first)
        part, noise = drive.cut(slice(first, last)), Noise(noise.overall)
        trajectory = _to_start_from(guess, slice(first, last), dict(zip(states, start.mean, strict=True)))
        solution = solve(part, trajectory, start, noise, solver)
        yield Piece(OVERLAP if first else 0, part, solution)
        if last == knots:
            return
        start, first = _belief_at(solution, last - OVERLAP - first), last - OVERLAP
        del solution  # its covariances are the bulk of the memory


def _to_start_from(guess: Trajectory, knots: slice, believed: dict[str, float]) -> Trajectory:
    """The guess, by whole turns on the heading believed so far. Constants are as believed, and the rest is zero."""
    ones = np.ones(knots.stop - knots.start)
    trajectory = {state: ones * (value if PRIORS[state].walk else 0.0) for state, value in believed.items()}
    trajectory |= {state: values[knots] for state, values in guess.items()}
    turns = round((believed[s.HEADING] - trajectory[s.HEADING][0]) / (2 * np.pi))
    return trajectory | {s.HEADING: trajectory[s.HEADING] + 2 * np.pi * turns}


def _first_belief(drive: Drive, guess: Trajectory, states: list[str]) -> Start:
    mean = [guess[state][0] if state in PLACES else PRIORS[state].mean for state in states]
    sigma = [ORIGIN_SIGMA if state in PLACES and not drive.has(r.FIX) else PRIORS[state].sigma for state in states]
    return Start(np.array(mean), np.diag(sigma) ** 2)


def _end_of_piece(drive: Drive, first: int) -> int:
    """As late as may be, but with an overlap that is well covered by fixes, so that no gap is cut in two."""
    ends = first + np.arange(PIECE // 2, PIECE + 1)
    if not drive.has(r.FIX):
        return int(ends[-1])
    count = np.r_[0, np.cumsum(drive.channels[r.FIX].present[first : ends[-1]])]
    covered = count[ends - first] - count[ends - first - OVERLAP]
    return int(ends[covered >= 0.9 * covered.max()][-1])


def _belief_at(solution: Solution, knot: int) -> Start:
    filtered = filter_forwards(solution.linear).gaussians()
    about = np.array([values[knot] for values in solution.about.values()])
    return Start(about + filtered.mean[knot], filtered.covariance[knot].copy(), is_filtered=True)
