"""The sources of noise, and learning their sizes from the drive itself.

Each source has a usual variance at every knot, which the model states, and a multiple of it, which is learnt. With the
sums S = Σ σ² u² of what was found and E = Σ σ² E[u²] of what was expected (see `disturbances`), the likelihood is
greatest where they are equal, and a round multiplies the variance by S / E. The same is done in a short window about
each knot, drawn towards the whole drive's multiple. That makes the noise Student's t: multipath, wheel spin or a
sudden brake is given the variance that it needs, and the rest of the drive keeps its own.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from drive_stack.estimation.fusion.receiver import UNSEEN_SHARE
from drive_stack.smoothing.disturbances import Disturbances
from drive_stack.smoothing.grid import Drive

PRIOR_COUNT = 3.0  # observations that the first multiple is worth
LARGEST_CHANGE = 30.0  # of the whole drive's multiple in one round
LARGEST_LOCAL = 1e6  # times the whole drive's multiple


class Tuning(NamedTuple):
    name: str
    least: float = 1.0  # multiples of the usual variance
    first: float = 1.0
    most: float = 1.0
    window: float = 0.0  # s
    degrees: float = np.inf  # of freedom; infinite for a noise that is Gaussian
    gate: float = 0.0  # if given, a window keeps the drive's multiple until it needs so many times more


class Source(Enum):
    FIXED = Tuning("fixed")
    SNAP = Tuning("snap", 0.01, 1.0, 3.0, 0.5, 4.0)
    STEERING_JERK = Tuning("steering_jerk", 0.01, 1.0, 10.0, 0.5, 3.0)
    SIDESLIP = Tuning("sideslip", 1.0, 1.0, 30.0)
    PLAY = Tuning("play", 0.003, 1.0, 30.0, 2.0, 4.0)
    SLOPE = Tuning("slope", 0.03, 1.0, 30.0)
    CLIMB = Tuning("climb", 0.1, 1.0, 100.0)
    WHEEL_DRIFT = Tuning("wheel_drift", 1.0, 1.0, 100.0)
    GYRO_DRIFT = Tuning("gyro_drift", 1.0, 1.0, 10.0)
    FIX = Tuning("fix", 1e-3, 0.3, 100.0, 0.0, 1.0, 8.0)
    FIX_TIMING = Tuning("fix_timing", 1e-3, 1.0, 400.0)
    FIX_WANDER = Tuning("fix_wander", 1e-3, 0.1, 250.0, 0.5, 1.0, 8.0)
    ALTITUDE = Tuning("altitude", 1e-3, 0.3, 100.0, 0.0, 1.0, 8.0)
    ALTITUDE_WANDER = Tuning("altitude_wander", 1e-3, 0.1, 250.0, 0.5, 1.0, 8.0)
    WHEEL = Tuning("wheel", 0.5, 1.0, 100.0, 0.5, 4.0)
    STEERING = Tuning("steering", 0.03, 1.0, 1e3, 0.0, 6.0)
    GYRO = Tuning("gyro", 0.7, 2.0, 1e4)
    TILT_GYRO = Tuning("tilt_gyro", 1.0, 2.0, 1e4, 2.0, 4.0)
    FORCE_X = Tuning("force_x", 0.1, 2.0, 1e4, 1.0, 4.0)
    FORCE_Y = Tuning("force_y", 1.0, 4.0, 1e4, 1.0, 4.0)
    STILLNESS = Tuning("stillness", 1.0, 1.0, 1.0, 1.0, 4.0)


Variances = Mapping[Source, Any]  # the usual variance from each source; numbers, or arrays over the knots


class Noise:
    """The multiples of a drive: `overall` for all of it, and those in force at each knot."""

    def __init__(self, overall: Mapping[Source, float] | None = None) -> None:
        self.overall = dict(overall or {source: source.value.first for source in Source})
        self.local: dict[Source, Any] = dict(self.overall)

    def variance(self, usual: Variances) -> Any:
        return sum(self.local[source] * variance for source, variance in usual.items())

    def distrust(self, source: Source) -> None:
        """Allow for more of a noise that has proved larger than stated: the likelihood weighs only its fast part."""
        factor = 1.0 + UNSEEN_SHARE * max(1.0 - 1.0 / self.overall[source], 0.0)
        self.overall[source], self.local[source] = factor * self.overall[source], factor * self.local[source]

    def learn(self, drive: Drive, rows: Sequence[Variances], disturbances: Disturbances) -> float:
        """One round. Returns the gain in log-likelihood that the overall multiples promise, for each knot."""
        sums: dict[Source, Any] = {}
        for row, usual in enumerate(rows):
            both = np.array([disturbances.found[row], disturbances.expected[row]])
            for source in usual.keys() - {Source.FIXED}:
                sums[source] = sums.get(source, 0.0) + both * usual[source]
        gain = 0.0
        for source, both in sums.items():
            _, least, _, most, window, degrees, gate = source.value
            both, before = both.clip(0.0) * self.local[source], self.overall[source]
            found, expected = both.sum(axis=1) + PRIOR_COUNT
            change = np.clip(found / expected, 1 / LARGEST_CHANGE, LARGEST_CHANGE)
            overall = self.overall[source] = float(np.clip(before * change, least, most))
            gain += expected * np.log(overall / before) ** 2 / 4
            if np.isfinite(degrees):
                found, expected = drive.mean_over(window, both).clip(0.0) * (2 * round(window / drive.step / 2) + 1)
                local = (self.local[source] * found + degrees * overall) / (expected + degrees)
                self.local[source] = (local / (gate or 1.0)).clip(overall if gate else least, LARGEST_LOCAL * overall)
            else:
                self.local[source] = overall
        return gain / len(drive.time)
