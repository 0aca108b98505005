"""The figures of docs/filters.md: one predict and update, beside filterpy with the same models in the same run."""

import time
from collections.abc import Callable
from functools import partial

import filterpy.kalman as peer
import numpy as np
import pandas as pd
from numba import njit

from drive_stack.configuration import load_parameters
from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensors import ImuSample
from drive_stack.core.threads import use_one_thread
from drive_stack.estimation import ekf, motion, states
from drive_stack.estimation.filters import ExtendedKalmanFilter, KalmanFilter, Model, UnscentedKalmanFilter
from drive_stack.stack import make_estimator

Step = Callable[[], object]
SECONDS, ROUNDS, ROUND_TIME = 0.01, 9, 0.03
SIZES = ((4, 2), (15, 6))  # states, and measured components


@njit
def swing(x: Array) -> Array:
    """A ring of states, each pulled by the sine of the next; (n,) or (n, k)."""
    moved = x.copy()
    for i in range(len(x)):
        moved[i] += SECONDS * np.sin(x[(i + 1) % len(x)])
    return moved


@njit
def swing_jacobian(x: Array) -> Array:
    slope = np.eye(len(x))
    for i in range(len(x)):
        slope[i, (i + 1) % len(x)] = SECONDS * np.cos(x[(i + 1) % len(x)])
    return slope


@njit
def drive(x: Array) -> Array:
    """The estimator's vehicle model."""
    moved = x.copy()
    motion.advance(moved, (0.0, 0.0, 0.0), SECONDS)
    return moved


@njit
def drive_jacobian(x: Array) -> Array:
    slope = np.eye(states.SIZE)
    slope[: states.MOVING] += ekf.advance(x.copy(), (0.0, 0.0, 0.0), SECONDS)
    return slope


def peers(move: Model, state: Array, noise: Array, rows: slice, measured: Array) -> dict[str, Step]:
    """filterpy's filters, with a sensor that reads some rows of the state."""
    size, count = len(state), len(measured)
    matrix, points = np.eye(size)[rows], peer.MerweScaledSigmaPoints(size, (3 / size) ** 0.5, 2.0, 0.0)

    class Extended(peer.ExtendedKalmanFilter):
        def predict_x(self, u: object = 0) -> None:
            self.F, self.x = move.jacobian(self.x), move.function(self.x)

    linear, extended = peer.KalmanFilter(size, count), Extended(size, count)
    unscented = peer.UnscentedKalmanFilter(
        size, count, SECONDS, lambda x: x[rows], lambda x, _: move.function(x), points
    )
    for each in (linear, extended, unscented):
        each.x, each.P, each.Q, each.R = state.copy(), noise.copy(), noise, 0.01 * np.eye(count)
    linear.H = matrix
    return {
        "linear": lambda: (linear.predict(), linear.update(measured)),
        "ekf": lambda: (extended.predict(), extended.update(measured, lambda _: matrix, lambda x: x[rows])),
        "ukf": lambda: (unscented.predict(), unscented.update(measured)),
    }


def library(size: int, count: int) -> dict[str, tuple[Step, Step]]:
    move, state, noise, rows = Model(swing, swing_jacobian), np.zeros(size), 1e-4 * np.eye(size), slice(count)
    matrix, measured, error, unit = np.eye(size)[rows], np.full(count, 0.1), 0.01 * np.eye(count), np.eye(size)
    sensor, linear = Model(lambda x: x[rows], lambda _: matrix), KalmanFilter(state, noise)

    def step(subject: ExtendedKalmanFilter | UnscentedKalmanFilter) -> None:
        subject.predict(move, noise)
        subject.update(sensor, measured, error)

    ours = {
        "linear": lambda: (linear.predict(unit, noise), linear.update(matrix, measured, error)),
        "ekf": partial(step, ExtendedKalmanFilter(state, noise)),
        "ukf": partial(step, UnscentedKalmanFilter(state, noise)),
    }
    return {kind: (ours[kind], theirs) for kind, theirs in peers(move, state, noise, rows, measured).items()}


def estimator(kind: str) -> tuple[Step, Step]:
    """An IMU sample through `Estimator.add`, with its checks, history and constraints, beside a bare step."""
    rows, stamps = slice(states.GYRO_X, states.FORCE_Z + 1), iter(np.arange(1e5) * SECONDS)
    samples = iter([ImuSample(float(stamp), "", (0.0, 0.0, 0.1), (0.0, 1.0, 9.8)) for stamp in stamps])
    subject = make_estimator(load_parameters(overrides={"estimator.filter": kind}), FrameTree(), None)
    for _ in range(500):  # from here on, as many samples are fused as are added
        subject.add(next(samples))
    noise = np.diag(states.PROCESS_NOISE * SECONDS + 1e-12)
    theirs = peers(Model(drive, drive_jacobian), states.FIRST_STATE, noise, rows, states.FIRST_STATE[rows])[kind]
    return lambda: subject.add(next(samples)), theirs


def microseconds(step: Step, count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        step()
    return 1e6 * (time.process_time() - start) / count


def compare(ours: Step, theirs: Step) -> dict[str, float]:
    """Medians over rounds that take turns."""
    ours(), theirs()
    counts = [int(1e6 * ROUND_TIME / microseconds(step, 50)) + 1 for step in (ours, theirs)]
    mine, other = np.median([list(map(microseconds, (ours, theirs), counts)) for _ in range(ROUNDS)], axis=0)
    return {"µs": mine, "filterpy µs": other, "times faster": other / mine}


def main() -> None:
    use_one_thread()
    pairs = {("library", *sizes, kind): pair for sizes in SIZES for kind, pair in library(*sizes).items()}
    pairs |= {("estimator", states.SIZE, 6, kind): estimator(kind) for kind in ("ekf", "ukf")}
    print(pd.DataFrame({name: compare(*pair) for name, pair in pairs.items()}).T.round(1).to_string())


if __name__ == "__main__":
    main()
