"""The figures of docs/smoothing.md. Name the parts to run; `hours` takes minutes, and runs only when it is named.

`accuracy` and `speed` read the recorded drives in $DRIVE_STACK_DATA.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from filterpy.kalman import KalmanFilter
from rosbags.highlevel import AnyReader
from scipy.signal import savgol_filter

from drive_stack.configuration import Parameters, load_parameters
from drive_stack.core.documents import read_yaml, write_document
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import GnssFix
from drive_stack.datasets.references import read_reference
from drive_stack.offline.accuracy import Reference, errors_of, overall
from drive_stack.offline.calibrate import calibration_of, survey_log
from drive_stack.offline.drives import read_drive
from drive_stack.offline.smooth import readings_of, smooth_log
from drive_stack.reports.smoothing import smooth_into
from drive_stack.simulation.manual_drive import MISCALIBRATED, NOMINAL, PLANE, ManualDrive
from drive_stack.smoothing import states as s
from drive_stack.smoothing.first_guess import prepare
from drive_stack.smoothing.grid import stretches
from drive_stack.smoothing.linear import LinearProblem, SparseRows
from drive_stack.smoothing.noise import Noise
from drive_stack.smoothing.problem import Problem, Start
from drive_stack.smoothing.smoother import SOLVERS

GAP, GAP_PERIOD, FIRST_GAPS = 20.0, 60.0, (20, 35, 50, 65)  # s
SHORTEST_GAP = 30.0  # m
SETTLING, EDGE = 15.0, 5.0  # s left out at the start of a recorded drive, and at both ends of a simulated one
SIMULATED = load_parameters(overrides=NOMINAL)


def recorded() -> list[tuple[Path, Parameters]]:
    drives = sorted(Path(os.environ["DRIVE_STACK_DATA"], "drives").iterdir())
    return [(drive, load_parameters([drive / "params.yaml"])) for drive in drives]


def seconds_of(job: Callable[[], object], repeats: int = 3) -> float:
    """Of processor time: the best of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def bulges(log: SensorLog, parameters: Parameters, reference: Reference, first: float) -> list[float]:
    """How far the error in the middle of each gap is from that at its ends."""
    starts = np.arange(log.gnss.stamp[0] + first, log.gnss.stamp[-1] - GAP - 3, GAP_PERIOD)
    kept = (
        each for each in log if not (isinstance(each, GnssFix) and (abs(each.stamp - starts - GAP / 2) < GAP / 2).any())
    )
    result = smooth_log(SensorLog(kept), FrameTree(), parameters)
    errors = errors_of(result.states, reference, result.plane)
    times, way = starts + np.array([[0], [GAP / 2], [GAP]]), np.hypot(errors.x.diff(), errors.y.diff()).cumsum()
    begin, middle, end = np.interp(times, errors.stamp, errors.east + 1j * errors.north)
    return np.abs(middle - (begin + end) / 2)[
        np.ptp(np.interp(times, errors.stamp, way), axis=0) > SHORTEST_GAP
    ].tolist()


def accuracy() -> pd.DataFrame:
    rows = {}
    for drive, parameters in recorded():
        place = read_yaml(drive / "drive.json")["reference_offset_m"]
        log, reference = read_drive(drive, parameters).log, Reference(read_reference(drive / "reference.csv"), place)
        result = smooth_log(log, FrameTree(), parameters)
        errors = errors_of(result.states, reference, result.plane)
        found = [bulge for first in FIRST_GAPS for bulge in bulges(log, parameters, reference, first)]
        figures = overall(errors[errors.stamp > errors.stamp.iloc[0] + SETTLING])
        rows[drive.name] = {"gaps": len(found), "bulge_m": np.median(found), **figures}
    return pd.DataFrame(rows).T


def derivatives() -> pd.DataFrame:
    """Root mean square errors. The Savitzky-Golay window and degree are chosen by the truth, for each quantity."""
    rows, drive = {}, ManualDrive(seconds=300.0)
    variants = {"all sensors": {}, "fixes of 1.5 m at 1 Hz": {"fix_sigma": 1.5, "fix_rate": 1.0}}
    variants |= {"no IMU": {"imu_rate": 0.0}, "no wheels": {"wheel_rate": 0.0}}
    for variant, changes in variants.items():
        log = SensorLog(replace(drive, **changes).measurements())
        states = smooth_log(log, FrameTree(), SIMULATED).states
        for order, name in ((1, "acceleration"), (2, "jerk")):

            def error(stamp: np.ndarray, values: np.ndarray, name: str = name) -> float:
                off = values - np.interp(stamp, drive.truth.stamp, drive.truth[name])
                return float(np.sqrt(np.mean(off[abs(stamp - drive.seconds / 2) < drive.seconds / 2 - EDGE] ** 2)))

            found = {"smoother": error(states.stamp, states[name])}
            found |= {
                source: min(error(*each) for each in tried) for source, tried in differences(log, drive, order).items()
            }
            rows[variant, name] = found | {"times closer": min(list(found.values())[1:]) / found["smoother"]}
    return pd.DataFrame(rows).T[["smoother", "of the wheel speed", "of the fixes", "times closer"]]


def differences(log: SensorLog, drive: ManualDrive, order: int) -> dict[str, list[tuple[np.ndarray, np.ndarray]]]:
    """Every Savitzky-Golay derivative of the speed: by the wheels, and by the fixes' way along the true heading."""
    x, y = PLANE.to_map(log.gnss.latitude, log.gnss.longitude)
    heading = np.interp(log.gnss.stamp, drive.truth.stamp, drive.truth.yaw)
    steps = np.diff(x + 1j * y) * np.exp(-0.5j * (heading[1:] + heading[:-1]))
    sources = {"of the fixes": (log.gnss.stamp, np.r_[0, np.cumsum(steps.real)], order + 1)}
    if len(log.wheel):
        sources["of the wheel speed"] = log.wheel.stamp, log.wheel.speed.astype(float), order
    return {
        source: [
            (stamp, savgol_filter(values, window, degree, derivative, stamp[1] - stamp[0]))
            for window in {int(seconds / (stamp[1] - stamp[0])) | 1 for seconds in np.geomspace(0.5, 15, 24)}
            for degree in range(derivative, min(window, 8))
        ]
        for source, (stamp, values, derivative) in sources.items()
    }


def calibration() -> pd.DataFrame:
    """Over five simulated drives, each by itself."""
    logs = (SensorLog(replace(MISCALIBRATED, seed=seed).measurements()) for seed in range(5))
    tables = [calibration_of([survey_log(log, FrameTree(), SIMULATED)], SIMULATED).table for log in logs]
    planted = pd.Series(MISCALIBRATED.calibration())
    worst = pd.concat([(table.value - planted).abs() for table in tables], axis=1).max(axis=1, skipna=False)
    return pd.DataFrame({"planted": planted, "worst error": worst, "stated sigma": tables[0].sigma})


def ten_states() -> LinearProblem:
    """The bicycle's ten states, with position, heading, steering and speed observed at every knot."""
    log = SensorLog(ManualDrive(seconds=250.0, imu_rate=0.0).measurements())
    drive, guess = prepare(stretches(readings_of(log, FrameTree(), SIMULATED))[0])
    knots, size = len(drive.time), len(s.MOTION)
    trajectory = {state: guess.get(state, np.zeros(knots)) for state in s.MOTION}
    linear = Problem(drive, trajectory, Noise(), Start(np.zeros(size), np.eye(size))).linearize(trajectory)
    return linear._replace(
        prior_mean=np.zeros(size),
        offset=np.zeros((size, knots)),
        observations=SparseRows.of([{column: 1.0} for column in range(5)], knots),
        target=np.random.default_rng(0).normal(0, 0.1, (5, knots)),
        variance=np.full((5, knots), 0.01),
    )


def solvers() -> pd.DataFrame:
    """One filter and smoother pass, with means and covariances. filterpy is handed its matrices ready made."""
    problem = ten_states()
    rows, knots = problem.target.shape
    size, targets = len(problem.prior_mean), problem.target.T.copy()
    transitions, noises = list(problem.transition.dense(size)), list(problem.process_covariance())

    def by_filterpy() -> tuple[np.ndarray, ...]:
        peer = KalmanFilter(size, rows)
        peer.x, peer.H, peer.R = np.zeros(size), np.eye(rows, size), np.diag(problem.variance[:, 0])
        means, covariances, *_ = peer.batch_filter(targets, transitions, noises, update_first=True)
        return peer.rts_smoother(means, covariances, transitions[-1:] + transitions[:-1], noises[-1:] + noises[:-1])

    jobs = {"filterpy": by_filterpy} | {name: lambda solve=solve: solve(problem) for name, solve in SOLVERS.items()}
    expected = by_filterpy()[0]
    table = pd.DataFrame(
        {name: [1e6 * seconds_of(job) / knots, abs(job()[0] - expected).max()] for name, job in jobs.items()}
    ).T
    table.columns = ["µs a knot", "from filterpy's mean"]
    return table.assign(**{"times faster": table.iloc[0, 0] / table.iloc[:, 0]})


def decoding(path: Path) -> tuple[float, float]:
    """The seconds that rosbags takes to open a bag, and to decode its messages."""
    start = time.process_time()
    with AnyReader([path]) as bag:
        opened = time.process_time()
        for connection, _, raw in bag.messages():
            bag.deserialize(raw, connection.msgtype)
        return opened - start, time.process_time() - opened


def against_decoding(path: Path, parameters: Parameters) -> dict[str, float]:
    def job() -> None:
        with TemporaryDirectory() as folder:
            smooth_into(path, Path(folder), parameters, "rts", report=False)

    opening, decoded, smoothed = np.min([[*decoding(path), seconds_of(job, 1)] for _ in range(3)], axis=0)
    return {"open s": opening, "decode s": decoded, "smooth s": smoothed, "ratio": smoothed / (opening + decoded)}


def speed() -> pd.DataFrame:
    """From the bag to the files, warm and without the report, beside rosbags decoding the same bag."""
    rows = {drive.name: against_decoding(drive, parameters) for drive, parameters in recorded()}
    with TemporaryDirectory() as folder:
        ManualDrive(seconds=300.0).record(Path(folder, "drive.mcap"))
        rows["simulated, 5 min"] = against_decoding(Path(folder, "drive.mcap"), SIMULATED)
    return pd.DataFrame(rows).T


def hours() -> pd.DataFrame:
    """The whole command, with its report, on simulated drives of 210 messages a second."""
    rows = {}
    for length in (0.25, 1.0, 10.0):
        with TemporaryDirectory() as folder:
            bag, params = Path(folder, "drive.mcap"), Path(folder, "vehicle.yaml")
            write_document({"/**": {"ros__parameters": NOMINAL}}, params)
            script = f"from {ManualDrive.__module__} import *; ManualDrive({3600 * length}).record(Path({str(bag)!r}))"
            subprocess.run([sys.executable, "-c", script], check=True)  # apart, since a child inherits the peak memory
            child = subprocess.Popen(["drive-stack", "smooth", bag, "--params", params, "-o", folder])
            _, status, used = os.wait4(child.pid, 0)
            seconds = used.ru_utime + used.ru_stime
            rows[length] = {"status": status, "s": seconds, "s an hour": seconds / length, "GB": used.ru_maxrss / 1e6}
    return pd.DataFrame(rows).T


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, derivatives, calibration, solvers, speed, hours)}
    for name in sys.argv[1:] or list(parts)[:-1]:
        print(name, parts[name]().to_string(float_format="{:.3g}".format), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
