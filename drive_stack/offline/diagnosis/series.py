"""A signal on a regular grid of time, on which signals of any rate can be compared."""

from dataclasses import dataclass, field, replace

import numpy as np

from drive_stack.core.arrays import Array

CELL = 0.1  # s
BRIDGED = (0.5, 2.5)  # a gap is interpolated up to this many seconds, or this many of the sensor's usual intervals
LONGEST_DRIVE = 86_400.0  # s either side of the median stamp
STRAY_SHARE, STRAY_MARGIN = 0.02, 60.0  # a stamp is a stray if it is this many seconds outside all but this share


def bulk(stamps: Array) -> Array:
    """Which stamps lie with the rest, unlike a zero or one that is a year ahead."""
    sample = stamps[:: len(stamps) // 10_000 + 1]
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return np.zeros(len(stamps), bool)
    early, middle, late = np.quantile(sample, [STRAY_SHARE, 0.5, 1 - STRAY_SHARE], method="nearest")
    early, late = max(early, middle - LONGEST_DRIVE), min(late, middle + LONGEST_DRIVE)
    margin = STRAY_MARGIN + 2 * STRAY_SHARE * (late - early)
    return (early - margin <= stamps) & (stamps <= late + margin)


@dataclass(frozen=True)
class Series:
    """Values (cells,) or (cells, axes), NaN where there are none. The first is at the time `start` × CELL."""

    start: int = 0
    values: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, stamps: Array, values: Array, usable: Array) -> "Series":
        """From the mean of the usable samples (rows,) or (rows, axes) in each cell."""
        usable = usable & bulk(stamps)
        if usable.sum() < 2:
            return cls()
        start = int(np.floor(stamps.min(where=usable, initial=np.inf) / CELL))
        place = stamps[usable] / CELL - start
        cells = np.rint(place).astype(np.int64)
        counts = np.bincount(cells)
        filled, grid = np.flatnonzero(counts), np.arange(len(counts))
        if len(filled) < 2:
            return cls()

        def means(weights: Array) -> Array:
            return np.bincount(cells, weights)[filled] / counts[filled]

        known = means(place)
        columns = [np.interp(grid, known, means(column[usable])) for column in values.reshape(len(stamps), -1).T]
        gaps = np.diff(known)
        gap_at = gaps[np.clip(np.searchsorted(known, grid) - 1, 0, len(gaps) - 1)]
        table = np.column_stack(columns)
        table[gap_at > max(BRIDGED[0] / CELL, BRIDGED[1] * np.median(gaps))] = np.nan
        return cls(start, table.reshape(len(grid), *values.shape[1:]))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def known(self) -> Array:
        """The values of the cells that have them."""
        finite = np.isfinite(self.values)
        return self.values[finite if finite.ndim == 1 else finite.all(axis=1)]

    def holding(self, values: Array) -> "Series":
        return replace(self, values=values)

    def scaled(self, factor: float) -> "Series":
        return self.holding(factor * self.values)

    def where(self, kept: Array) -> "Series":
        return self.holding(np.where(kept, self.values, np.nan))

    def earlier(self, seconds: float) -> "Series":
        return replace(self, start=self.start - round(seconds / CELL))

    def on(self, other: "Series") -> Array:
        """The values in the other's cells."""
        values = np.full((len(other), *self.values.shape[1:]), np.nan, self.values.dtype)
        first, end = max(self.start, other.start), min(self.start + len(self), other.start + len(other))
        if first < end:
            values[first - other.start : end - other.start] = self.values[first - self.start : end - self.start]
        return values

    def rate(self, span: float) -> "Series":
        """The change over a span of seconds about each cell, for each second."""
        later, before = self.earlier(span / 2), self.earlier(-span / 2)
        return self.holding((later.on(self) - before.on(self)) / ((before.start - later.start) * CELL))

    def smoothed(self, span: float, least_share: float = 1.0) -> "Series":
        """The mean over a span of seconds about each cell, where that share of the span has values."""
        half, known = round(span / 2 / CELL), np.isfinite(self.values)
        ends, firsts = (np.clip(np.arange(len(self)) + step, 0, len(self)) for step in (half + 1, -half))

        def sums(terms: Array) -> Array:
            running = np.concatenate([np.zeros((1, *terms.shape[1:])), np.cumsum(terms, axis=0)])
            return running[ends] - running[firsts]

        counts = sums(known)
        means = sums(np.where(known, self.values, 0)) / np.maximum(counts, 1)
        return self.holding(np.where(known & (counts >= least_share * (2 * half + 1)), means, np.nan))

    def changes(self, span: float) -> "Series":
        """Less its mean over a span of seconds, which takes biases and the road's slope with it."""
        return self.holding(self.values - self.smoothed(span, 0.0).values)
