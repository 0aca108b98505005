"""The raw measurements of a whole drive, as columns.

Nothing is judged or sorted here: a row is a measurement as it came. Stamps and places are kept whole, and other numbers
as float32, which is finer than any sensor. What seldom changes (the frame, the stated variances) is kept once for each
run of rows, so an IMU sample takes 33 bytes, and ten hours at 200 Hz take 240 MB.
"""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, Measurement, SteeringSample, WheelSample

BLOCK = 4096  # rows that are turned into Python objects at a time


class _Rows:
    """A table that grows in place, and that numpy reads without a copy."""

    def __init__(self, code: str, width: int) -> None:
        self._numbers: array[Any] = array(code)
        self._width = width

    def __len__(self) -> int:
        return len(self._numbers) // self._width

    def append(self, row: list[float]) -> None:
        try:
            self._numbers.fromlist(row)
        except BufferError:  # someone still holds a column, which stays as it was
            self._numbers = self._numbers[:]
            self._numbers.fromlist(row)

    def table(self) -> Array:
        """(rows, width), read-only."""
        table = np.frombuffer(self._numbers, self._numbers.typecode).reshape(-1, self._width)
        table.flags.writeable = False
        return table


class Columns:
    """One sensor's rows, in the order of arrival. Every column is read-only, and has a first axis of `len(self)`."""

    WIDTHS = 1, 0, 0  # of a row's exact numbers, of its readings, and of what it states about them

    def __init__(self) -> None:
        exact, readings, stated = self.WIDTHS
        self._exact, self._readings = _Rows("d", exact), _Rows("f", readings)
        self._run_starts, self._run_stated = _Rows("q", 2), _Rows("f", stated)  # a start is (first row, frame's number)
        self._frames: dict[str, int] = {}
        self._run: object = None

    def __len__(self) -> int:
        return len(self._exact)

    def __iter__(self) -> Iterator[Any]:
        frames, (starts, frame_numbers) = list(self._frames), self._run_starts.table().T
        exact, readings, stated = self._exact.table(), self._readings.table(), self._run_stated.table()
        for first in range(0, len(exact), BLOCK):
            rows = np.arange(first, min(first + BLOCK, len(exact)))
            runs = np.searchsorted(starts, rows, side="right") - 1
            names = [frames[number] for number in frame_numbers[runs].tolist()]
            yield from map(self._sample, exact[rows].tolist(), readings[rows].tolist(), stated[runs].tolist(), names)

    @property
    def stamp(self) -> Array:
        return self._exact.table()[:, 0]

    @property
    def frame(self) -> str:
        """The frame that most rows name."""
        if not self._frames:
            return ""
        rows = np.bincount(self._run_starts.table()[:, 1], self._run_lengths())
        return list(self._frames)[int(rows.argmax())]

    @property
    def frames(self) -> list[str]:
        """Every frame that a row names."""
        return list(self._frames)

    def _add(self, exact: list[float], readings: list[float], stated: list[float], frame: str) -> None:
        if self._run != (stated, frame):
            self._run = stated, frame
            self._run_starts.append([len(self), self._frames.setdefault(frame, len(self._frames))])
            self._run_stated.append(stated)
        self._exact.append(exact)
        self._readings.append(readings)

    def _sample(self, exact: list[float], readings: list[float], stated: list[Any], frame: str) -> Measurement:
        raise NotImplementedError

    def _run_lengths(self) -> Array:
        return np.diff(self._run_starts.table()[:, 0], append=len(self))

    def _stated(self, place: int | slice) -> Array:
        runs = self._run_stated.table()[:, place]
        if len(runs) == 1:
            return np.broadcast_to(runs, (len(self), *runs.shape[1:]))
        return np.repeat(runs, self._run_lengths(), axis=0)


def _exact(place: int) -> Any:
    return property(lambda columns: columns._exact.table()[:, place])


def _reading(place: int | slice) -> Any:
    return property(lambda columns: columns._readings.table()[:, place])


def _stated(place: int | slice) -> Any:
    return property(lambda columns: columns._stated(place))


class ImuColumns(Columns):
    WIDTHS = 1, 6, 6
    turn_rate, acceleration = _reading(slice(0, 3)), _reading(slice(3, 6))  # (rows, 3)
    turn_rate_variance, acceleration_variance = _stated(slice(0, 3)), _stated(slice(3, 6))

    def append(self, sample: ImuSample) -> None:
        variances = [*sample.turn_rate_variance, *sample.acceleration_variance]
        self._add([sample.stamp], [*sample.turn_rate, *sample.acceleration], variances, sample.frame)

    def _sample(self, exact: list[float], readings: list[float], stated: list[Any], frame: str) -> ImuSample:
        vectors: Any = readings[:3], readings[3:], stated[:3], stated[3:]
        return ImuSample(exact[0], frame, *map(tuple, vectors))


class GnssColumns(Columns):
    WIDTHS = 4, 3, 1
    latitude, longitude, altitude = _exact(1), _exact(2), _exact(3)
    variance = _reading(slice(0, 3))  # (rows, 3)

    @property
    def has_fix(self) -> Array:
        return self._stated(0) > 0

    def append(self, fix: GnssFix) -> None:
        self._add([fix.stamp, fix.latitude, fix.longitude, fix.altitude], [*fix.variance], [fix.has_fix], fix.frame)

    def _sample(self, exact: list[float], readings: list[float], stated: list[Any], frame: str) -> GnssFix:
        (stamp, latitude, longitude, altitude), (east, north, up) = exact, readings
        return GnssFix(stamp, frame, latitude, longitude, altitude, (east, north, up), stated[0] > 0)


class WheelColumns(Columns):
    WIDTHS = 1, 3, 2
    speed, turn_rate, lateral_speed = _reading(0), _reading(1), _reading(2)
    speed_variance, turn_rate_variance = _stated(0), _stated(1)

    def append(self, sample: WheelSample) -> None:
        variances = [sample.speed_variance, sample.turn_rate_variance]
        self._add([sample.stamp], [sample.speed, sample.turn_rate, sample.lateral_speed], variances, sample.frame)

    def _sample(self, exact: list[float], readings: list[float], stated: list[Any], frame: str) -> WheelSample:
        speed, turn_rate, lateral_speed = readings
        return WheelSample(exact[0], frame, speed, turn_rate, stated[0], stated[1], lateral_speed)


class SteeringColumns(Columns):
    WIDTHS = 1, 1, 1
    angle = _reading(0)

    @property
    def at_steering_wheel(self) -> Array:
        return self._stated(0) > 0

    def append(self, sample: SteeringSample) -> None:
        self._add([sample.stamp], [sample.angle], [sample.at_steering_wheel], "")

    def _sample(self, exact: list[float], readings: list[float], stated: list[Any], frame: str) -> SteeringSample:
        return SteeringSample(exact[0], readings[0], stated[0] > 0)


class SensorLog:
    """A drive. Columns are named as the fields of the measurements: `log.imu.turn_rate`, `log.gnss.stamp`."""

    _PLACES = (ImuSample, GnssFix, WheelSample, SteeringSample, InitialPose)

    def __init__(self, measurements: Iterable[Measurement] = ()) -> None:
        self.imu, self.gnss, self.wheel, self.steering = ImuColumns(), GnssColumns(), WheelColumns(), SteeringColumns()
        self.initial_poses: list[InitialPose] = []
        self._parts: tuple[Any, ...] = self.imu, self.gnss, self.wheel, self.steering, self.initial_poses
        self._order = _Rows("B", 1)  # the place in `_parts` of each measurement
        self._ahead = [0.0] * len(self._parts)
        for measurement in measurements:
            self.append(measurement)

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Measurement]:
        """The measurements again, in the order of arrival."""
        parts = [iter(part) for part in self._parts]
        return (next(parts[place]) for place in self._order.table().ravel().data)

    def append(self, measurement: Measurement, recorded: float | None = None) -> None:
        """`recorded` is the time by the recorder's clock, where there is one."""
        place = self._PLACES.index(type(measurement))
        self._parts[place].append(measurement)
        self._order.append([place])
        if recorded is not None:
            self._ahead[place] = measurement.stamp - recorded

    def ahead_of_recorder(self, sensor: Columns) -> float:
        """How far a sensor's last stamp was ahead of the recorder's clock, in seconds."""
        return self._ahead[self._parts.index(sensor)]

    def arrivals(self, sensor: Columns) -> Array:
        """For each of a sensor's rows, how many measurements of any sensor came before it."""
        return np.flatnonzero(self._order.table() == self._parts.index(sensor))
