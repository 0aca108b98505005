"""Which tracks are scored, and from when: the same on every run."""

import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.prediction.cases import Cases
from drive_stack.prediction.histories import FUTURE_TIMES, HISTORY_TIMES, NEAR

HISTORY = -HISTORY_TIMES[0]  # s


def usual_horizon(cases: Cases) -> float:
    """The most whole seconds that leave the middling case a full history: 3 for Argoverse 1, 6 for Argoverse 2."""
    first, last = cases.case_spans()
    return float(np.clip(math.floor(np.median(last - first) - HISTORY + NEAR), 1, round(FUTURE_TIMES[-1])))


def scored_moments(cases: Cases, wanted: Array, horizon: float) -> tuple[Array, Array]:
    """Tracks among the `wanted` (N,) and their presents, in order of case and time.

    A case's presents are `horizon` before its end, and as much earlier again for as long as a full history is left. A
    track takes part if it has a row within half a step of one, and that row is its present.
    """
    (bounds, time), (case_first, case_last) = cases.observations[:2], cases.case_spans()
    rows = np.diff(bounds)
    track = np.repeat(np.arange(len(rows)), rows)
    case = cases.case[track]
    turn = np.round((case_last[case] - time) / horizon)
    present = case_last[case] - turn * horizon
    usable = wanted[track] & (turn >= 1) & ((turn == 1) | (present - case_first[case] >= HISTORY - NEAR))
    chosen = np.flatnonzero(usable & (np.abs(time - present) <= NEAR))
    chosen = chosen[np.lexsort((np.abs(time - present)[chosen], turn[chosen], track[chosen]))]
    chosen = chosen[(np.diff(track[chosen], prepend=-1) != 0) | (np.diff(turn[chosen], prepend=0) != 0)]
    chosen = chosen[np.lexsort((time[chosen], case[chosen]))]
    return track[chosen], time[chosen]
