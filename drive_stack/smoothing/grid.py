"""Unsynchronised samples on one grid of knots. Each keeps its own time, as an offset from its knot."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import uniform_filter1d

from drive_stack.core.arrays import Array
from drive_stack.smoothing import readings as r
from drive_stack.smoothing.readings import Geometry, Readings, Signal

STEPS = (0.05, 0.1, 0.2)  # s between knots: the longest that the fastest sensor allows
LONGEST_SILENCE = 30.0  # s without any sample that is bridged
SHORTEST_STRETCH = 1.0  # s; less, far from all other samples, is a stray stamp
DROPOUT = (0.3, 3.0)  # a pause in a rate is bridged for so many seconds, or so many of its usual intervals
MEDIAN_BEND = 6 * 0.455  # of the squared second difference of white noise, over its variance
RATES = (*r.GYRO, *r.FORCE, r.WHEEL_TURN)


class Channel(NamedTuple):
    """A signal at each knot. The value is NaN where there is none."""

    value: Array
    variance: Array  # as stated: of the knot's mean, but for a fix of one sample
    offset: Array  # s from the knot
    interval: float  # s, the usual between samples

    @property
    def present(self) -> Array:
        return np.isfinite(self.value)

    def cut(self, knots: slice) -> "Channel":
        return Channel(self.value[knots], self.variance[knots], self.offset[knots], self.interval)

    def without(self, knots: Array) -> "Channel":
        value = self.value.copy()
        value[knots] = np.nan
        return self._replace(value=value)

    def earlier(self, knots: int, step: float) -> "Channel":
        """Each sample at a knot that is so many earlier, and so that much further from its stamp."""
        source = np.arange(len(self.value)) + knots
        inside = source.clip(0, len(source) - 1)
        moved = Channel(self.value[inside], self.variance[inside], self.offset[inside] + knots * step, self.interval)
        return moved.without(source != inside)

    def filled(self, values: Array | None = None) -> Array:
        """The value, or others that go with it, interpolated over the knots that have none."""
        present = np.flatnonzero(self.present)
        return np.interp(np.arange(len(self.value)), present, (self.value if values is None else values)[present])


@dataclass(frozen=True)
class Drive:
    """A stretch of a recording."""

    time: Array  # s, of the knots
    step: float
    channels: dict[str, Channel]
    geometry: Geometry

    def has(self, *names: str) -> bool:
        return all(name in self.channels for name in names)

    def cut(self, knots: slice) -> "Drive":
        channels = {name: channel.cut(knots) for name, channel in self.channels.items()}
        return replace(self, time=self.time[knots], channels=channels)

    def with_channels(self, channels: dict[str, Channel]) -> "Drive":
        """With these in place of its own. One that has next to no value is left out."""
        kept = {name: each for name, each in channels.items() if each.present.sum() > 1}
        return replace(self, channels=kept)

    def mean_over(self, seconds: float, values: Array) -> Array:
        """A moving mean along the last axis."""
        return uniform_filter1d(values, 2 * round(seconds / self.step / 2) + 1, mode="reflect")

    def integral(self, rate: Array) -> Array:
        return cumulative_trapezoid(rate, dx=self.step, initial=0)


def stretches(readings: Readings) -> list[Drive]:
    """The recording between its long silences, wherever fixes or wheels tell the motion."""
    spans: list[list[float]] = []
    for first, last in sorted(span for signal in readings.signals.values() for span in _spans(signal.time)):
        if spans and first - spans[-1][1] <= LONGEST_SILENCE:
            spans[-1][1] = max(spans[-1][1], last)
        else:
            spans.append([first, last])
    drives = [_on_grid(readings, first, last) for first, last in spans if last - first >= SHORTEST_STRETCH]
    return [drive for drive in drives if drive.has(r.FIX) or drive.has(r.WHEEL)]


def _spans(time: Array) -> list[tuple[float, float]]:
    """A signal's runs. A lone stamp far from the others is a stray."""
    breaks = np.flatnonzero(np.diff(time) > LONGEST_SILENCE / 3)
    runs = zip(time[np.r_[0, breaks + 1]].tolist(), time[np.r_[breaks, -1]].tolist(), strict=True)
    return [(first, last) for first, last in runs if last > first]


def _on_grid(readings: Readings, first: float, last: float) -> Drive:
    signals = {
        name: each.at(slice(np.searchsorted(each.time, first), np.searchsorted(each.time, last, "right")))
        for name, each in readings.signals.items()
    }
    intervals = {name: float(np.median(np.diff(each.time))) for name, each in signals.items() if len(each.time) > 1}
    fastest = min(intervals.values(), default=STEPS[-1])
    step = max([STEPS[0], *(step for step in STEPS if step <= 1.02 * fastest)])
    time = first + step * np.arange(round((last - first) / step) + 1)
    channels = {
        name: (_integrated if name in RATES else _averaged)(signals[name], time, step, interval)
        for name, interval in intervals.items()
    }
    for name in {r.FIX, r.ALTITUDE} & channels.keys():  # fixes that share a knot share their error too
        channels[name] = channels[name]._replace(variance=channels[name].variance * max(step / intervals[name], 1.0))
    return Drive(time, step, {}, readings.geometry).with_channels(channels)


def _averaged(signal: Signal, time: Array, step: float, interval: float) -> Channel:
    """The mean of the samples that are nearest to each knot, at their mean time."""
    knot = np.rint((signal.time - time[0]) / step).astype(int).clip(0, len(time) - 1)
    starts = np.flatnonzero(np.diff(knot, prepend=-1))
    count = np.diff(starts, append=len(knot))

    def mean(values: Array, missing: float) -> Array:
        sums = np.add.reduceat(values.astype(np.result_type(values, float)), starts)
        means = np.full(len(time), missing, sums.dtype)
        means[knot[starts]] = sums / count
        return means

    variance = mean(signal.variance / np.repeat(count, count), 0.0)
    return Channel(mean(signal.value, np.nan), variance, mean(signal.time - time[knot], 0.0), interval)


def _integrated(signal: Signal, time: Array, step: float, interval: float) -> Channel:
    """The mean of a rate over the step about each knot. That keeps its integral, so vibration does not alias."""
    since, edges = signal.time - time[0], step * (np.arange(len(time) + 1) - 0.5)
    value, lengths = signal.value.astype(float), np.diff(since)
    total = cumulative_trapezoid(value, since, initial=0)
    edges = edges.clip(since[0], since[-1])
    before = (np.searchsorted(since, edges, "right") - 1).clip(0, len(lengths) - 1)
    into, slope = edges - since[before], (value[before + 1] - value[before]) / lengths[before]
    area, width = np.diff(total[before] + into * (value[before] + slope * into / 2)), np.diff(edges)
    pauses = np.r_[0, np.cumsum(lengths > max(DROPOUT[0], DROPOUT[1] * interval))]
    covered = (width > 0.45 * step) & (pauses[before[1:] + 1] == pauses[before[:-1]])
    mean = np.divide(area, width, out=np.full(len(time), np.nan), where=covered)
    variance = 0.0
    if interval > 1.5 * step and len(value) > 2:  # spread over several knots, white noise would pass for motion
        variance = float(np.median(np.diff(value, 2) ** 2)) / MEDIAN_BEND
    return Channel(
        mean, np.broadcast_to(variance * interval / step, len(time)), np.broadcast_to(0.0, len(time)), interval
    )
