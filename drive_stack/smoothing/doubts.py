"""Reasons to doubt a track. A robust fit explains almost anything, so what it had to pass over must be said."""

from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.grid import Drive
from drive_stack.smoothing.observations import STILL
from drive_stack.smoothing.smoother import Solution
from drive_stack.smoothing.states import Trajectory

UNSETTLED = "the solution did not settle"
BLIND = "the vehicle moved too little to show its heading"
ASTRAY = "the fixes are far further from the track than they state"
LATE = "the fixes' stamps, which the track follows, are well off the other sensors' until they are calibrated"
LONGEST_LAG = (0.25, 2.0)  # s, and standard deviations of the lag
SHORTEST_WAY = (0.5, 2.0)  # m, and standard deviations of a fix
FARTHEST_FIX = (1.0, 25.0)  # likewise
LASTING = 1.0  # s
CONTRADICTED = {  # each observation, and the misfit in SI units that is more than noise
    r.GYRO_Z: ("the turn rate", 0.1),
    r.WHEEL: ("the wheel speed", 1.0),
    r.STEERING: ("the steering", 0.1),
    STILL: ("a standstill", 0.15),
}


def is_blind(drive: Drive, guess: Trajectory) -> bool:
    """Whether the fixes leave the heading wholly unknown, which a linearised problem cannot tell."""
    if not drive.has(r.FIX):
        return False
    fixes = drive.channels[r.FIX]
    sigma = np.sqrt(np.median(fixes.variance.real[fixes.present]))
    return bool(np.ptp(guess[s.ODOMETRY]) < SHORTEST_WAY[0] + SHORTEST_WAY[1] * sigma)


def doubts_in(drive: Drive, solution: Solution) -> dict[str, float]:
    """For how many seconds each reason holds."""
    knots: dict[str, Any] = {UNSETTLED: 0 if solution.converged else len(drive.time)}
    for name, misfit, _ in solution.problem.observations:
        if name in CONTRADICTED:
            what, largest = CONTRADICTED[name]
            lasting = np.abs(_lasting(drive, name, misfit.value))
            knots[f"{what} does not fit a car with this geometry and these other sensors"] = (lasting > largest).sum()
    if drive.has(r.FIX) and drive.channels[r.FIX].present.any():
        knots[ASTRAY] = _astray(drive, solution).sum() * max(drive.channels[r.FIX].interval / drive.step, 1.0)
    if s.FIX_LAG in solution.trajectory:
        column = list(solution.trajectory).index(s.FIX_LAG)
        sigma = np.sqrt(solution.covariance[:, column, column])
        knots[LATE] = (np.abs(solution.trajectory[s.FIX_LAG]) > LONGEST_LAG[0] + LONGEST_LAG[1] * sigma).sum()
    return {reason: float(count * drive.step) for reason, count in knots.items() if count * drive.step >= LASTING}


def _lasting(drive: Drive, name: str, misfit: Array) -> Array:
    """The mean over a while, of a sensor that may have few samples in it."""
    spacing = max(drive.channels[name].interval / drive.step, 1.0) if name in (r.WHEEL, r.STEERING) else 1.0
    return drive.mean_over(LASTING, np.nan_to_num(misfit)) * spacing


def _astray(drive: Drive, solution: Solution) -> Array:
    along, across = (each.misfit.value for each in solution.problem.observations if each.name == r.FIX)
    wander = solution.trajectory[s.FIX_ERROR_X] + 1j * solution.trajectory[s.FIX_ERROR_Y]
    metres = np.abs((along + 1j * across) * solution.problem.given.forward + wander)
    return metres > FARTHEST_FIX[0] + FARTHEST_FIX[1] * np.sqrt(drive.channels[r.FIX].variance.real)
