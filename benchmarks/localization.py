"""The figures of docs/estimation.md: accuracy on the recordings in $DRIVE_STACK_DATA, and the time of a sample."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from drive_stack.configuration import Parameters, load_parameters
from drive_stack.core.documents import read_yaml
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensors import Measurement
from drive_stack.datasets.references import read_reference
from drive_stack.estimation.estimator import Estimator, warm_up
from drive_stack.offline.accuracy import Reference, overall
from drive_stack.offline.drives import read_drive
from drive_stack.offline.localize import localize, localize_measurements, measured
from drive_stack.stack import EstimateStream, make_estimator

FILTERS = ("ekf", "ukf")
GAP, GAP_PERIOD, FIRST_GAPS = 20.0, 60.0, (20, 35, 50, 65)  # s
SHORTEST_GAP = 30.0  # m
SETTLING = 15.0  # s left out at the start
TIMED = 10_000  # samples
ALIGNING_WAY = 50.0  # m from the start, over which the map is laid onto odom
# From robot_localization's tests: the bag, the IMU's mount, the first heading by the IMU's compass, and the end point.
ROBOTS = {
    "ros1_husky": ("test1.bag", {"y": -0.3, "z": 0.52, "roll": np.pi / 2, "yaw": -np.pi / 2}, -0.202, -40.05 - 77.00j),
    "ros1_jackal": ("test2.bag", {}, 0.362, 1.02 + 3.43j),
}


def accuracy(samples: list[Measurement], parameters: Parameters, reference: Reference) -> dict[str, float]:
    whole, drifts = measured(localize_measurements(samples, FrameTree(), parameters), reference, ()), []
    for first in FIRST_GAPS:
        starts = np.arange(first, whole.states.stamp.iloc[-1] - whole.start - GAP - 3, GAP_PERIOD)
        if gaps := [(start, start + GAP) for start in starts.tolist()]:
            found = measured(localize_measurements(samples, FrameTree(), parameters, gaps), reference, gaps).gaps
            drifts += found.drift_percent[~(found.driven_m < SHORTEST_GAP)].fillna(np.inf).tolist()
    figures = overall(whole.errors[whole.errors.stamp > whole.start + SETTLING])
    wanted = {name: figures[name] for name in ("position_rms_m", "heading_rms_deg", "inside_95")}
    return {"gaps": len(drifts), "drift_percent": np.median(drifts), **wanted}


def microseconds(samples: list[Measurement], parameters: Parameters, feeder: Callable[[Estimator], Callable]) -> float:
    """Of processor time for each sample: the best of three runs."""
    times = []
    for _ in range(3):
        feed, start = feeder(make_estimator(parameters, FrameTree(), None)), time.process_time()
        for sample in samples:
            feed(sample)
        times.append(time.process_time() - start)
    return 1e6 * min(times) / len(samples)


def drives(folder: Path) -> pd.DataFrame:
    rows = {}
    for drive in sorted(folder.iterdir()):
        place = read_yaml(drive / "drive.json")["reference_offset_m"]
        reference = Reference(read_reference(drive / "reference.csv"), tuple(place))
        samples = list(read_drive(drive, load_parameters([drive / "params.yaml"])).log)
        for kind in FILTERS:
            parameters = load_parameters([drive / "params.yaml"], overrides={"estimator.filter": kind})
            rows[drive.name, kind] = accuracy(samples, parameters, reference) | {
                "µs a sample": microseconds(samples[:TIMED], parameters, lambda estimator: estimator.add),
                "with estimates": microseconds(samples[:TIMED], parameters, lambda each: EstimateStream(each).add),
            }
    return pd.DataFrame(rows).T


def robots(folder: Path) -> pd.DataFrame:
    """End points by IMU and wheels alone, in the axes of the start, and where the fixes put them."""
    rows = {}
    for name, (file, mount, heading, theirs) in ROBOTS.items():
        parameters = load_parameters(overrides={f"imu.mount.{axis}": value for axis, value in mount.items()})
        states = localize(folder / name / file, parameters, gaps=[(0, np.inf)]).states
        ends = {"drive_stack": complex(*states[["odom_x", "odom_y"]].iloc[-1])}
        ends["robot_localization"] = theirs * np.exp(-1j * heading)
        if (states := localize(folder / name / file, parameters).states).x.notna().any():
            opening = states[np.hypot(states.odom_x, states.odom_y) < ALIGNING_WAY].iloc[: len(states) // 2]
            odom, world = (opening.odom_x + 1j * opening.odom_y).to_numpy(), (opening.x + 1j * opening.y).to_numpy()
            turn = np.exp(1j * np.angle(np.vdot(world - world.mean(), odom - odom.mean())))
            ends["with the fixes"] = odom.mean() + turn * (complex(*states[["x", "y"]].iloc[-1]) - world.mean())
        rows |= {(name, source): {"ahead": end.real, "left": end.imag} for source, end in ends.items()}
    return pd.DataFrame(rows).T


def main() -> None:
    warm_up()
    data = Path(os.environ["DRIVE_STACK_DATA"])
    print(robots(data / "bags").round(2).to_string())
    print(drives(data / "drives").round(3).to_string())


if __name__ == "__main__":
    main()
