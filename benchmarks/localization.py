"""The figures of docs/estimation.md: accuracy on the recorded drives in $DRIVE_STACK_DATA, and the time of a step."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from drive_stack.bags.reader import Bag, Value
from drive_stack.configuration import Parameters, load_parameters
from drive_stack.core.arrays import Array
from drive_stack.core.documents import read_yaml
from drive_stack.core.frames import FrameTree
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import wrap
from drive_stack.core.sensors import GnssFix, Measurement
from drive_stack.estimation.estimator import Estimator, warm_up
from drive_stack.offline.localize import localize_values
from drive_stack.stack import EstimateStream, make_estimator

GAP, GAP_PERIOD, FIRST_GAPS = 20.0, 60.0, (20, 35, 50, 65)  # s
MEASURED = 18.8  # s of each gap, so that the returning fixes play no part
SHORTEST_GAP = 30.0  # m
SETTLING = 15.0  # s left out at the start
CHI_SQUARE_95 = 5.991


class Reference:
    """A drive's reference track, with points as complex numbers."""

    def __init__(self, drive: Path) -> None:
        self.table = table = pd.read_csv(drive / "reference.csv")
        self._offset = complex(*read_yaml(drive / "drive.json")["reference_offset_m"])
        self._plane = MapPlane.about(table.lat[0], table.lon[0])
        self.track = self._points(table.lat, table.lon)

    def _points(self, latitude: pd.Series, longitude: pd.Series) -> Array:
        x, y = self._plane.to_map(latitude.to_numpy(), longitude.to_numpy())
        return x + 1j * y

    def at_its_times(self, states: pd.DataFrame, values: Array) -> Array:
        return np.interp(self.table.t, states.stamp, values, np.nan, np.nan)

    def errors(self, states: pd.DataFrame) -> Array:
        points = self._points(states.latitude, states.longitude) + self._offset * np.exp(1j * states.yaw.to_numpy())
        return self.at_its_times(states, points) - self.track


def drifts(values: list[Value], parameters: Parameters, reference: Reference) -> list[float]:
    """How far the error moves over each gap in the fixes, in per cent of the distance driven."""
    stamps, found = [value.stamp for value in values if isinstance(value, GnssFix)], []
    for first in FIRST_GAPS:
        starts = np.arange(stamps[0] + first, stamps[-1] - GAP - 3, GAP_PERIOD)
        lost = {stamp for start in starts for stamp in stamps if start < stamp < start + GAP}
        kept = [value for value in values if not (isinstance(value, GnssFix) and value.stamp in lost)]
        errors = reference.errors(localize_values(kept, parameters).states)
        for begin, end in np.searchsorted(reference.table.t, np.column_stack([starts, starts + MEASURED])):
            metres = np.abs(np.diff(reference.track[begin : end + 1])).sum()
            if metres >= SHORTEST_GAP:
                found.append(np.nan_to_num(100 * abs(errors[end] - errors[begin]) / metres, nan=np.inf))
    return found


def accuracy(values: list[Value], parameters: Parameters, reference: Reference) -> dict[str, float]:
    states, truth = localize_values(values, parameters).states, reference.table
    errors, gaps = reference.errors(states), drifts(values, parameters, reference)
    used = np.isfinite(errors) & (truth.t > truth.t[0] + SETTLING)
    heading = wrap(reference.at_its_times(states, np.unwrap(states.yaw)) - truth.yaw.to_numpy())
    sigma_x, sigma_y = (reference.at_its_times(states, states[name]) for name in ("sigma_x", "sigma_y"))
    return {
        "gaps": len(gaps),
        "drift %": np.median(gaps),
        "position m": np.sqrt(np.mean(np.abs(errors[used]) ** 2)),
        "heading °": np.degrees(np.sqrt(np.nanmean(heading[used & (truth.speed > 2)] ** 2))),
        "inside": np.mean(((errors.real / sigma_x) ** 2 + (errors.imag / sigma_y) ** 2 < CHI_SQUARE_95)[used]),
    }


def microseconds(samples: list[Measurement], parameters: Parameters, feeder: Callable[[Estimator], Callable]) -> float:
    """Of processor time for each sample: the best of three runs."""
    times = []
    for _ in range(3):
        feed, start = feeder(make_estimator(parameters, FrameTree(), None)), time.process_time()
        for sample in samples:
            feed(sample)
        times.append(time.process_time() - start)
    return 1e6 * min(times) / len(samples)


def main() -> None:
    warm_up()
    rows = {}
    for drive in sorted((Path(os.environ["DRIVE_STACK_DATA"]) / "drives").iterdir()):
        parameters = load_parameters([drive / "params.yaml"])
        with Bag(drive) as bag:
            values = list(bag.values())
        rows[drive.name] = accuracy(values, parameters, Reference(drive)) | {
            "µs a sample": microseconds(values, parameters, lambda estimator: estimator.add),
            "with estimates": microseconds(values, parameters, lambda estimator: EstimateStream(estimator).add),
        }
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
