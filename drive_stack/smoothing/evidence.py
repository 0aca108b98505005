"""What a solution shows of the calibration, as corrections to the given parameters, and how findings are pooled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.core.planar import wrap
from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.bicycle import Bicycle
from drive_stack.smoothing.grid import Drive
from drive_stack.smoothing.jets import Jet
from drive_stack.smoothing.smoother import Solution
from drive_stack.smoothing.states import PRIORS
from drive_stack.smoothing.tracks import sigma_of

ROAD_LEVEL = 0.01  # rad by which a road's mean camber or slope may differ from none
# Real cars are not bicycles. This share of a prior's width is never taken to be gone, however long the drive.
MODEL_ERROR = 0.06
ANGLES = ("imu_roll", "imu_pitch", "imu_yaw")  # that turn the given mount into the true one, in base_link


class Finding(NamedTuple):
    value: float
    sigma: float
    prior_sigma: float  # had the drive shown nothing, when the value is zero
    floor: float = 0.0  # a standard deviation beside `sigma`, which more drives do not lessen

    @property
    def uncertainty(self) -> float:
        return float(np.hypot(self.sigma, self.floor))


Evidence = dict[str, Finding]


def evidence_of(drive: Drive, solution: Solution) -> Evidence:
    x, order = Bicycle(solution.trajectory, drive.geometry), list(solution.trajectory)
    distance, turn = x[s.DISTANCE_GAIN] + 1.0, x[s.TURN_GAIN] + 1.0
    corrections = {  # each with the state without which it means nothing
        "wheel_scale": (s.DISTANCE_GAIN, Jet(1.0, {}) / distance - 1.0),
        "steering_ratio": (s.STEERING_GAIN, distance / ((x[s.STEERING_GAIN] + 1.0) * turn) - 1.0),
        s.UNDERSTEER: (s.UNDERSTEER, x.understeer / (distance * distance) - drive.geometry.vehicle.understeer),
        "imu_roll": (s.ROLL, x[s.ROLL]),
        "imu_pitch": (s.PITCH, x[s.TILT_PITCH if s.TILT_PITCH in order else s.PITCH]),
        "imu_yaw": (s.TILT_YAW, x[s.TILT_YAW]),
        **{state: (state, x[state]) for state in (s.STEERING_OFFSET, s.ANTENNA_X, s.ANTENNA_Y, s.IMU_X, s.FIX_LAG)},
    }
    for lag in (s.WHEEL_LAG, s.STEERING_LAG):
        corrections |= {lag: (lag, x[lag]), f"{lag}_behind_fixes": (lag, x[lag] - x[s.FIX_LAG])}
    if not drive.has(r.FORCE_Z):  # the tilt of a planar accelerometer is only a bias
        del corrections["imu_roll"], corrections["imu_pitch"]
    evidence = {name: _finding(jet, solution) for name, (state, jet) in corrections.items() if state in order}
    return evidence | _whole_turn(drive, evidence)


def _finding(jet: Jet, solution: Solution) -> Finding:
    """The mean over the drive. If a constant had to change in order to fit, that too is uncertainty."""
    variance = np.mean(sigma_of(jet, list(solution.trajectory), solution.covariance) ** 2)
    prior = sum(np.mean(np.square(slope)) * PRIORS[state].sigma ** 2 for state, slope in jet.slopes.items())
    if jet.slopes.keys() & {s.ROLL, s.PITCH}:  # a mount from the mean attitude, so the road is taken to be level
        variance, floor = min(variance, prior), ROAD_LEVEL
    else:
        variance, floor = min(variance + np.var(jet.value), prior), MODEL_ERROR * np.sqrt(prior)
    return Finding(*map(float, (np.mean(jet.value), np.sqrt(variance), np.sqrt(prior), floor)))


def _whole_turn(drive: Drive, evidence: Evidence) -> Evidence:
    """The tilt that was left to the smoother, after the turn that `imu_axes` had made."""
    tilt = Rotation.from_euler("xyz", [evidence[name].value if name in evidence else 0.0 for name in ANGLES])
    angles = (tilt * Rotation.from_matrix(drive.geometry.imu_turn)).as_euler("xyz").tolist()
    pairs = zip(ANGLES, angles, strict=True)
    return {name: evidence[name]._replace(value=angle) for name, angle in pairs if name in evidence}


def of_one_drive(pieces: Sequence[Evidence]) -> Evidence:
    """Pieces build on each other, so together they know no more than the best of them."""
    evidence = {}
    for name, findings in _by_name(pieces).items():
        value, sigma = np.array(findings).T[:2]
        mean, best = np.average(value, weights=sigma**-2), findings[sigma.argmin()]
        scatter = np.average((value - mean) ** 2, weights=sigma**-2)
        evidence[name] = best._replace(value=float(mean), sigma=float(np.sqrt(best.sigma**2 + scatter)))
    return evidence


def pooled(drives: Sequence[Evidence]) -> Evidence:
    """Of separate drives, whose common prior counts once. Where they disagree, the uncertainty grows to cover it."""
    evidence = {}
    for name, findings in _by_name(drives).items():
        value, sigma, prior, floor = np.array(findings).T
        sigma = np.minimum(sigma, prior)
        information = np.sum(sigma**-2 - prior**-2) + prior[0] ** -2
        # The smoother's prior for an angle lies about what `imu_axes` found, not about zero.
        mean = np.sum(value * sigma**-2) / (np.sum(sigma**-2) if name in ANGLES else information)
        shown = np.sum(((value - mean * (1 - (sigma / prior) ** 2)) / sigma) ** 2) / max(len(value) - 1, 1)
        spread = np.sqrt(max(shown if len(value) > 1 else 1.0, 1.0) / information)
        evidence[name] = Finding(*map(float, (mean, spread, prior[0], floor.max())))
    return evidence


def _by_name(many: Sequence[Evidence]) -> dict[str, list[Finding]]:
    found: dict[str, list[Finding]] = {}
    for evidence in many:
        for name, finding in evidence.items():
            others = found.setdefault(name, [])
            if name in ANGLES and others:
                finding = finding._replace(value=others[0].value + wrap(finding.value - others[0].value))
            others.append(finding)
    return found
