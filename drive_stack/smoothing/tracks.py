"""A solution as a table: in true units, on the fixes' clock, with a standard deviation for each quantity.

`base_link` is where the given mount puts it from the antenna, as for the estimator. What the drive shows of the mount
serves the model, and moves the track only once `calibrate` has written it down.
"""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.smoothing import states as s
from drive_stack.smoothing.bicycle import Bicycle
from drive_stack.smoothing.grid import Drive
from drive_stack.smoothing.jets import Jet
from drive_stack.smoothing.smoother import Solution

Columns = dict[str, Array]
SHOWN = 1.5  # standard deviations at which a lag gets half credit


def track_of(drive: Drive, solution: Solution) -> Columns:
    trajectory, covariance = solution.trajectory, solution.covariance
    x = Bicycle(trajectory, drive.geometry, solution.problem.given.turning_speed)
    lag, true = x[s.FIX_LAG], x[s.DISTANCE_GAIN] + 1.0
    ratio = drive.geometry.vehicle.steering_ratio
    order, ones = list(trajectory), np.ones(len(drive.time))
    shown = lag.value * _credit(lag, order, covariance)
    place, heading = x.pose_after(shown - lag, 1.0)
    place = place + x.antenna_error() * heading.direction()
    doubt = lag.value - lag  # zero, but uncertain
    quantities = {
        "x": place.real,
        "y": place.imag,
        "z": x[s.Z] + x.slope * x[s.ANTENNA_X].value if s.Z in trajectory else Jet(np.nan, {}),
        "yaw": x[s.HEADING] + x.true_turn_rate * doubt,
        "speed": x.after(s.SPEED, doubt) * true,
        "acceleration": x.after(s.ACCELERATION, doubt) * true,
        "jerk": x[s.JERK] * true,
        "steering": (x.after(s.STEERING, doubt) - x[s.STEERING_OFFSET]) * ratio,
        "steering_rate": x.after(s.STEERING_RATE, doubt) * ratio,
        "steering_acceleration": x[s.STEERING_ACCELERATION] * ratio,
        "road_wheel_angle": x.road_wheel_angle(x[s.STEERING]),
        "odometry": x[s.ODOMETRY],
        "yaw_rate": x.true_turn_rate,
        "lateral_acceleration": x.lateral_acceleration,
    }
    columns = {"stamp": drive.time + shown} | {name: jet.value * ones for name, jet in quantities.items()}
    columns |= {f"sigma_{name}": sigma_of(jet, order, covariance) for name, jet in quantities.items()}
    for name, state in (("sigma_x", s.FIX_ERROR_X), ("sigma_y", s.FIX_ERROR_Y), ("sigma_z", s.FIX_ERROR_Z)):
        if wander := solution.problem.wanders.get(state):
            columns[name] = np.sqrt(columns[name] ** 2 + wander.unseen)
    return columns | {
        "roll": x[s.ROLL].value * ones,
        "pitch": -x.slope.value * ones,
        "lateral_speed": (x.true_speed * x.slip_angle).value,
        "filtered_x": solution.filtered.real + (place.real - x[s.X]).value,
        "filtered_y": solution.filtered.imag + (place.imag - x[s.Y]).value,
    }


def _credit(lag: Jet, order: list[str], covariance: Array) -> float:
    """From 0 to 1. Most sensors share a clock, so a lag that may well be none should not move every row."""
    if not lag.slopes:
        return 0.0
    doubt = (SHOWN * sigma_of(lag, order, covariance).mean()) ** 4
    return float(1.0 - doubt / (doubt + np.mean(lag.value) ** 4))


def sigma_of(jet: Jet, order: list[str], covariance: Array) -> Array:
    """The standard deviation of a quantity at each knot."""
    slopes = [(order.index(state), slope) for state, slope in jet.slopes.items() if np.any(slope)]
    variance = np.zeros(len(covariance))
    for count, (row, slope) in enumerate(slopes):
        across = sum(other * covariance[:, row, column] for column, other in slopes[:count])
        variance += slope * (slope * covariance[:, row, row] + 2 * across)
    return np.sqrt(variance) if slopes else variance * np.nan
