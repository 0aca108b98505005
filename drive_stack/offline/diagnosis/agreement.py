"""How two series of one motion agree: by what factor, and with what lag.

Each answer is None unless the series move, and are plainly alike. Noise therefore leads to no finding.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.offline.diagnosis.series import CELL, Series

LEAST_OVERLAP = 8.0  # s
LEAST_EXCITEMENT = 2.0  # s for which a signal is near its largest
LARGEST_MISFIT = 0.45  # the share of a signal that a factor may leave unexplained
SLOW = 20.0  # s; slower changes tell nothing of a lag
LEAST_LIKENESS = 0.7  # the squared correlation at a lag
LEAST_SIGNIFICANCE = 5.0  # standard deviations of Fisher's z; among thousands of lags, chance reaches 4
LEAST_RAYLEIGH = 12.0  # which chance exceeds once in 160,000 times
AS_GOOD = (2.0, 0.02)  # a lag fits if it leaves at most this multiple of the best one's residual, plus this


class Gain(NamedTuple):
    factor: complex  # that makes the truth of the reading; real for real series
    misfit: float
    size: float  # the root mean square of the truth
    seconds: float  # for which both are known


def together(first: Series, second: Series) -> tuple[Array, Array]:
    """The values of the cells that both have; none, if those are too few."""
    values = second.on(first)
    both = np.isfinite(first.values) & np.isfinite(values)
    both &= both.sum() * CELL >= LEAST_OVERLAP
    return first.values[both], values[both]


def size(values: Array) -> float:
    return float(np.sqrt(np.mean(np.abs(values) ** 2))) if len(values) else 0.0


def gain(reading: Series, truth: Series, least: float, bias: float) -> Gain | None:
    """The factor with the least absolute error, each cell weighted by its reading.

    The truth must vary by `least`. Each series is taken about its median, unless the truth's is more than a `bias`.
    """
    read, true = together(reading, truth)
    if len(true) and abs(np.median(true.real)) < bias:
        read, true = read - _median(read), true - _median(true)
    read, true = read[read != 0], true[read != 0]
    weights = np.abs(read) ** 2
    if size(true) < least or weights.sum() ** 2 * CELL < LEAST_EXCITEMENT * (weights**2).sum():
        return None
    ratios = true / read
    factor = _weighted_median(ratios.real, weights) + 1j * _weighted_median(ratios.imag, weights)
    misfit = float(np.abs(read) @ np.abs(true - factor * read) / (np.abs(read) @ np.abs(true)))
    return Gain(factor, misfit, size(true), len(true) * CELL) if misfit < LARGEST_MISFIT else None


def usual_angle(reading: Series, truth: Series) -> float | None:
    """By which a complex reading must be turned, where the two are too unlike for a gain: on rough ground, or slowly.

    Each stretch of the drive gives a direction, and Rayleigh's test says whether those agree.
    """
    read, true = together(reading, truth)
    stretches = np.array_split(true * np.conj(read), max(round(len(read) * CELL / LEAST_OVERLAP), 1))
    mean = np.mean([np.exp(1j * np.angle(each.sum())) for each in stretches])
    return float(np.angle(mean)) if size(true) and len(stretches) * abs(mean) ** 2 > LEAST_RAYLEIGH else None


def nearest_unit(factor: float, units: Mapping[str, float], tolerance: float) -> tuple[str, float] | None:
    """The name and the exact factor, with the given one's sign, of the unit that it is within a ratio of."""
    name = min(units, key=lambda name: abs(math.log(abs(factor) / units[name])))
    near = abs(math.log(abs(factor) / units[name])) < math.log(tolerance)
    return (name, math.copysign(units[name], factor)) if near else None


class Lags(NamedTuple):
    seconds: Array  # by which the first series is stamped later than the second
    residual: Array  # 1 - the squared correlation at each
    slack: float  # s of lag that are in the nature of the two

    def fits(self, lag: float) -> bool:
        return bool(self._fitting()[np.abs(self.seconds - lag) <= self.slack + CELL / 2].any())

    def nearest(self, guess: float) -> float:
        """Of the best lags, which are several if the motion repeats itself, the one nearest to a guess."""
        before, here, after = self.residual[:-2], self.residual[1:-1], self.residual[2:]
        dips = np.flatnonzero(self._fitting()[1:-1] & (here < before) & (here <= after))
        dip = dips[np.abs(self.seconds[1:-1][dips] - guess).argmin()]
        slope, curvature = after[dip] - before[dip], after[dip] - 2 * here[dip] + before[dip]
        return float(self.seconds[dip + 1] - CELL * slope / (2 * curvature))

    def _fitting(self) -> Array:
        return self.residual <= AS_GOOD[0] * self.residual.min() + AS_GOOD[1]


def lags(first: Series, second: Series, least: float, slack: float = 0.0) -> Lags | None:
    """By normalised cross-correlation at every lag at which half of the shorter series overlaps the other.

    Units and signs do not matter, except that the second series must vary by `least`.
    """
    first, second = first.changes(SLOW), second.changes(SLOW)
    shorter = min(len(first.known), len(second.known))
    if shorter * CELL < 2 * LEAST_OVERLAP or size(second.known) < least or not size(first.known):
        return None
    length = 2 ** (len(first) + len(second)).bit_length()
    (a, a_known), (b, b_known) = _clipped(first), _clipped(second)

    def correlation(of_first: Array, of_second: Array) -> Array:
        spectrum = np.fft.rfft(of_first, length) * np.conj(np.fft.rfft(of_second, length))
        return np.roll(np.fft.irfft(spectrum, length), len(second))[: len(first) + len(second) + 1]

    overlap, powers = correlation(a_known, b_known), correlation(a**2, b_known) * correlation(a_known, b**2)
    enough = (overlap > shorter / 2) & (powers > 0.1 * powers.max())
    likeness = np.where(enough, correlation(a, b) ** 2 / np.where(enough, powers, 1), 0).clip(0, 1 - 1e-9)
    best = int(likeness.argmax())
    independent = overlap[best] / math.sqrt(_memory(a, length) * _memory(b, length))
    significance = math.atanh(math.sqrt(likeness[best])) * math.sqrt(max(independent - 3, 0))
    if likeness[best] < LEAST_LIKENESS or significance < LEAST_SIGNIFICANCE:
        return None
    return Lags((np.arange(len(likeness)) - len(second) + first.start - second.start) * CELL, 1 - likeness, slack)


def _clipped(series: Series) -> tuple[Array, Array]:
    """The values, zero where unknown and with spikes cut off, and ones where they are known."""
    largest = np.quantile(np.abs(series.known), 0.99)
    return np.nan_to_num(series.values).clip(-largest, largest), np.isfinite(series.values) * 1.0


def _memory(values: Array, length: int) -> float:
    """Cells for each independent value, by Bartlett's formula up to the autocorrelation's first zero."""
    auto = np.fft.irfft(np.abs(np.fft.rfft(values, length)) ** 2, length)
    lobe = auto[: max(int((auto <= 0).argmax()), 1)]
    return float(2 * (lobe**2).sum() / auto[0] ** 2 - 1) if auto[0] > 0 else math.inf


def _median(values: Array) -> complex:
    return np.median(values.real) + 1j * np.median(values.imag) if np.iscomplexobj(values) else np.median(values)


def _weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(running, running[-1] / 2)]])
