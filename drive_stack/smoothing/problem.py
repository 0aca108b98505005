"""The nonlinear least-squares problem of one drive, and its linearisation about a trajectory.

The linear problem is for the step from that trajectory, x − x̄. So its offset is f(x̄ₖ) − x̄ₖ₊₁, which is the offset
f(x̄) − A x̄ of the model in x itself, and it keeps its digits in a map frame whose numbers are millions of metres.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.bicycle import Bicycle
from drive_stack.smoothing.circumstances import Circumstances
from drive_stack.smoothing.dynamics import FIX_ERRORS, advance, shocks, wander_of
from drive_stack.smoothing.first_guess import turn_is_sensed
from drive_stack.smoothing.grid import Drive
from drive_stack.smoothing.linear import LinearProblem, SparseRows, stacked
from drive_stack.smoothing.noise import Noise, Variances
from drive_stack.smoothing.observations import Observation, observe
from drive_stack.smoothing.states import Trajectory


class Start(NamedTuple):
    """What is believed of the first knot, in the order of the trajectory's states."""

    mean: Array
    covariance: Array
    is_filtered: bool = False  # whether that includes the knot's own observations


def states_of(drive: Drive) -> list[str]:
    """The ten of the motion, and each other state that the drive's sensors can show."""
    fixes, wheels, gyro, steering = (drive.has(name) for name in (r.FIX, r.WHEEL, r.GYRO_Z, r.STEERING))
    forward, sideways, height = drive.has(r.FORCE_X), drive.has(r.FORCE_X, r.FORCE_Y), drive.has(r.ALTITUDE)
    attitude, turning = sideways and drive.has(*r.GYRO), turn_is_sensed(drive)
    needs = {
        (s.Z, s.FIX_ERROR_Z): height,
        (s.PITCH,): height or forward,
        (s.ROLL, s.FORCE_BIAS_Y, s.TILT_YAW): sideways,
        (s.FORCE_BIAS_X,): forward,
        (s.TILT_PITCH,): forward and height,
        (s.IMU_X,): sideways and gyro,
        (s.DIVE,): forward and wheels and not attitude,
        (s.LEAN,): sideways and turning and not attitude,
        (s.GYRO_BIAS_X, s.GYRO_BIAS_Y): attitude,
        (s.GYRO_BIAS_Z,): gyro,
        (s.FIX_ERROR_X, s.FIX_ERROR_Y): fixes,
        (s.FIX_LAG,): fixes and (wheels or forward or turning),
        (s.ANTENNA_X, s.SLIP): fixes and turning,
        (s.ANTENNA_Y,): fixes and turning and wheels,
        (s.DISTANCE_GAIN,): fixes and wheels,
        (s.TURN_GAIN,): fixes and gyro,
        (s.WHEEL_Y,): fixes and wheels and steering and not gyro,  # with a gyro, ANTENNA_Y does as well
        (s.WHEEL_LAG,): wheels and (forward or (fixes and gyro and not drive.has(r.WHEEL_TURN))),
        (s.PLAY, s.STEERING_GAIN, s.STEERING_OFFSET, s.UNDERSTEER, s.STEERING_LAG): steering and (fixes or gyro),
    }
    return [*s.MOTION, *(state for group, needed in needs.items() if needed for state in group)]


class Problem:
    """With the circumstances of one estimate, and the noise as learnt so far."""

    def __init__(self, drive: Drive, estimate: Trajectory, noise: Noise, start: Start) -> None:
        self.given, self._noise, self._knots = Circumstances(drive, estimate), noise, len(drive.time)
        self._columns = {state: column for column, state in enumerate(estimate)}
        self.wanders = {state: wander_of(state, self.given, noise) for state in FIX_ERRORS if state in estimate}
        self._shocks = list(shocks(list(estimate), self.given, self.wanders))
        self._reach = self._rows([shock.reach for shock in self._shocks])
        self._shock_variance = stacked([noise.variance(shock.variances) for shock in self._shocks], self._knots)
        self._start = start._replace(covariance=start.covariance.copy())
        for state, wander in {} if start.is_filtered else self.wanders.items():
            self._start.covariance[self._columns[state], self._columns[state]] = wander.level[0]
        self.observations: list[Observation] = []  # as last linearised

    def linearize(self, trajectory: Trajectory) -> LinearProblem:
        x = Bicycle(trajectory, self.given.drive.geometry, self.given.turning_speed)
        moved = advance(x, self.given, self.wanders)
        later = [moved.get(state, x[state]) for state in trajectory]
        offset = stacked([jet.value for jet in later], self._knots)
        for row, values in zip(offset, trajectory.values(), strict=True):
            row[:-1] -= values[1:]
        self.observations = [each for each in observe(x, self.given) if np.isfinite(each.misfit.value).any()]
        target = stacked([each.misfit.value for each in self.observations], self._knots)
        variance = stacked([self._noise.variance(each.variances) for each in self.observations], self._knots)
        missing = np.isnan(target)
        missing[:, 0] |= self._start.is_filtered
        # H is the derivative of what is expected, so that of the misfit has the other sign; so then has the target.
        target = np.where(missing, 0.0, -target)
        variance[missing] = np.inf
        return LinearProblem(
            self._start.mean - [values[0] for values in trajectory.values()],
            self._start.covariance,
            self._rows([jet.slopes for jet in later]),
            offset,
            self._reach,
            self._shock_variance,
            self._rows([each.misfit.slopes for each in self.observations]),
            target,
            variance,
        )

    def variances(self) -> list[Variances]:
        """The usual ones of each shock, then of each observation."""
        return [shock.variances for shock in self._shocks] + [each.variances for each in self.observations]

    def _rows(self, rows: list[Mapping[str, Any]]) -> SparseRows:
        return SparseRows.of([{self._columns[name]: each for name, each in row.items()} for row in rows], self._knots)
