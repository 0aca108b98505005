"""Judging and smoothing single numbers of a sample."""

import math

from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.records import Outcome

UNMEASURED_VARIANCE = 1e3  # and more, in SI units, is how drivers say that a rate or speed is not measured
UNMEASURED_MARK = -1.0


@kernel
def judge(value: float, variance: float, largest: float) -> Outcome:
    """FUSED if a reading of at most the largest possible size can be used, else why not."""
    if variance == UNMEASURED_MARK or UNMEASURED_VARIANCE <= variance < math.inf:
        return Outcome.NOT_MEASURED
    return Outcome.FUSED if abs(value) <= largest and 0.0 <= variance < math.inf else Outcome.INVALID


@kernel
def follow(mean: float, value: float, seconds: float, time_constant: float) -> float:
    """One step of a first-order low-pass filter."""
    return mean + (value - mean) * seconds / (seconds + time_constant)
