"""What the filter has learnt about its sensors, and how they last surprised it."""

import math

from drive_stack.core.arrays import Array
from drive_stack.estimation import states as s
from drive_stack.estimation.records import SILENCE, Channel

LEARNT = {
    "gyro_bias_x": s.GYRO_BIAS_X,  # rad/s
    "gyro_bias_y": s.GYRO_BIAS_Y,
    "gyro_bias": s.GYRO_BIAS_Z,
    "accelerometer_bias_x": s.FORCE_BIAS_X,  # m/s²
    "accelerometer_bias_y": s.FORCE_BIAS_Y,
    "accelerometer_bias_z": s.FORCE_BIAS_Z,
    "travel_yaw": s.TILT_Y,  # rad, by which the direction of travel is left of the IMU's x axis
    "travel_climb": s.TILT_Z,  # rad, and above it
    "wheel_scale": s.WHEEL_SCALE,
    "steering_offset": s.STEERING_OFFSET,  # rad
    "gnss_error_x": s.GNSS_X,  # m
    "gnss_error_y": s.GNSS_Y,
    "lag_behind_gnss": s.LAG,  # s
}


def calibration(beliefs: Array, wheel_scale: float, steering_offset: float) -> dict[str, float]:
    """The scale and the offset include those that the parameters gave."""
    state = beliefs["state"][0].tolist()
    state[s.WHEEL_SCALE] = wheel_scale * (1 + state[s.WHEEL_SCALE])
    state[s.STEERING_OFFSET] += steering_offset
    return {name: state[index] for name, index in LEARNT.items()}


def internals(beliefs: Array, wheel_scale: float, steering_offset: float) -> dict[str, float]:
    """The calibration, and each channel's latest innovation, NaN if it is silent. Each has a `sigma_` beside it."""
    belief, found = beliefs[0], calibration(beliefs, wheel_scale, steering_offset)
    variances, ages = belief["covariance"].diagonal().tolist(), (belief["now"] - belief["innovation_at"]).tolist()
    found |= {f"sigma_{name}": math.sqrt(variances[index]) for name, index in LEARNT.items()}
    latest = zip(Channel, belief["innovation"].tolist(), belief["innovation_variance"].tolist(), ages, strict=True)
    for channel, innovation, variance, age in latest:
        name = f"{channel.name.lower()}_innovation"
        found[name], found[f"sigma_{name}"] = (innovation, math.sqrt(variance)) if age < SILENCE else (math.nan,) * 2
    return found
