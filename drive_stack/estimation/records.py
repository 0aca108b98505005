"""What the compiled code is handed: a sample, and a belief, which is all that the filter remembers at one time.

Both are flat numpy records. A belief is copied whole, so going back in time for a late sample restores everything.
"""

import math
import struct
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.states import FIRST_STATE, FIRST_VARIANCE, SIZE, UNDERSTEER

Belief: TypeAlias = Any  # one record of BELIEF
Sample: TypeAlias = Any  # one record of SAMPLE
NEVER = -1e9  # s
SILENCE = 1.0  # s after which a motion sensor no longer counts as present


class Sensor(IntEnum):
    """Samples of one time are fused in this order."""

    IMU = 0
    WHEEL = 1
    STEERING = 2
    GNSS = 3
    INITIALPOSE = 4


class Outcome(IntEnum):
    """What became of a sample."""

    FUSED = 0
    INVALID = 1
    NOT_MEASURED = 2
    OUTLIER = 3
    GRAVITY_MISSING = 4
    GRAVITY_NOT_UP = 5
    NO_FIX = 6
    NO_GEOMETRY = 7
    REPEATED = 8
    STAMP_BEHIND = 9
    STAMP_AHEAD = 10
    HELD = 11
    CONTRADICTED = 12


class Channel(IntEnum):
    """The scalars whose last innovation is kept, for people to look at."""

    FIX_ALONG = 0
    FIX_ACROSS = 1
    WHEEL_SPEED = 2
    STEERING = 3
    YAW_RATE = 4
    ACCELERATION = 5


def _numbers(*names: str, shape: tuple[int, ...] = ()) -> list[tuple[str, type, tuple[int, ...]]]:
    return [(name, np.float64, shape) for name in names]


SAMPLE = np.dtype(
    [
        ("sensor", np.int64),
        *_numbers("time"),
        *_numbers("value", "variance", shape=(6,)),  # their meaning is given where each sensor is fused
        *_numbers("place", shape=(3,)),  # m, in base_link
        *_numbers("axes", shape=(9,)),  # the sensor's x, y and z axes in base_link
        *_numbers("mounted"),  # 0 if its x is only assumed
    ]
)
pack_reading = struct.Struct("=q13d").pack  # a SAMPLE is a packed reading followed by a packed mount
pack_mount = struct.Struct("=13d").pack

# Sums over pairs of an antenna position by odometry, d, and a fix, z, as complex numbers less those of the first pair.
ALIGNMENT = np.dtype(
    [
        *_numbers("weight", "dd", "zz", "began", "last_time", "chord_time"),
        *((name, np.complex128) for name in ("d", "z", "dz", "first_d", "first_z", "last_d", "last_z", "chord_z")),
    ]
)

# What has been learnt about the receiver. `white` and `wander` are multiples of the variance that it states.
RECEIVER = np.dtype(
    [
        *_numbers("stated", "level", "white", "wander", "timing", "roughness", "count", "aged_at"),
        *_numbers("last_fix", "last_innovation", "last_surprise", "mean_surprise", shape=(2,)),
        ("beyond_gate", np.int64),  # whether the last fix was
    ]
)

# The acceleration by the wheels and by the accelerometer, as complex numbers, and means of their products.
AGREEMENT = np.dtype(
    [
        *_numbers("since", "speed", "lateral", "said", "felt"),
        *((name, np.complex128) for name in ("force", "tilted", "gravity", "slow_force", "slow_wheels")),
    ]
)

# What tells the gear. `fix`, `place` and `yaw` are those of the latest standstill; `path` and `turn` are since then, in
# the axes of then, as if the vehicle drove forwards.
GEAR = np.dtype(
    [
        *_numbers("felt", "stopped_at", "fix_at", "yaw", "turn"),
        *((name, np.complex128) for name in ("fix", "place", "path")),
        ("reversals", np.int64),
        *((name, np.bool_) for name in ("signed", "reverse", "watching")),
    ],
    align=True,
)

BELIEF = np.dtype(
    [
        *_numbers("state", "first_state", "first_variance", "last_slope", shape=(SIZE,)),
        *_numbers("covariance", shape=(SIZE, SIZE)),
        *_numbers("time"),  # the stamp
        *_numbers("now"),  # s since the start, which goes on smoothly when stamps jump; every `_at` is on this clock
        *_numbers("heard_at", "fused_at", "interval", "refused_since", shape=(len(Sensor),)),
        ("outcomes", np.int64, (len(Sensor), len(Outcome))),
        ("last_outcome", np.int64, (len(Sensor),)),
        *_numbers("arm", "antenna", shape=(3,)),  # m, the IMU's place in base_link, and the antenna's
        *_numbers("imu_axes", shape=(9,)),
        *_numbers("last_reading", "last_step", "vibration", shape=(6,)),  # of the IMU; the last is a variance
        *_numbers("gyro_at", "force_at", "mean_force", "recent_force", "resting_force", shape=(3,)),
        *_numbers("force_count", "recent_wheel_speed", "recent_turn_rate", "recent_acceleration"),
        *_numbers("constrained_at", "moving_at", "suspect_until", "creep", "creeping_until", "least_wheel_speed"),
        *_numbers("unproved_way"),  # m still to drive with the fixes' agreement before an initial pose is borne out
        *_numbers("odom", shape=(4,)),  # x, y, z, yaw
        *_numbers("odom_drift", shape=(2,)),  # m and rad, bounds on the standard deviations of its position and yaw
        *_numbers("innovation", "innovation_variance", "innovation_at", shape=(len(Channel),)),
        ("gear", GEAR),
        ("alignment", ALIGNMENT),
        ("receiver", RECEIVER),
        ("agreement", AGREEMENT),
        *((name, np.bool_) for name in ("unscented", "parked", "wheel_turned", "imu_contradicted", "placed")),
        ("confirmed", np.bool_),  # fixes have lately borne the pose out
    ],
    align=True,
)


def first_belief(unscented: bool, understeer: float) -> Array:
    """What is known before any sample, as an array of one record."""
    belief = np.zeros(1, BELIEF)
    belief["state"], belief["covariance"], belief["time"] = FIRST_STATE, np.diag(FIRST_VARIANCE), math.nan
    for name in (
        "heard_at",
        "fused_at",
        "gyro_at",
        "force_at",
        "constrained_at",
        "suspect_until",
        "creeping_until",
        "innovation_at",
    ):
        belief[name] = NEVER
    belief["unscented"], belief["state"][0, UNDERSTEER], belief["gear"]["stopped_at"] = unscented, understeer, NEVER
    belief["first_state"], belief["first_variance"] = belief["state"], FIRST_VARIANCE
    return belief


@kernel
def present(belief: Belief, sensor: Sensor) -> bool:
    """Whether a sensor has been fused lately."""
    return belief.now - belief.fused_at[sensor.value] < SILENCE + belief.interval[sensor.value]


@kernel
def is_inertial(belief: Belief) -> bool:
    """Whether an accelerometer measures along the vehicle."""
    return belief.now - belief.force_at[0] < SILENCE


@kernel
def keep_innovation(belief: Belief, channel: int, innovation: float, variance: float) -> None:
    belief.innovation[channel], belief.innovation_variance[channel] = innovation, variance
    belief.innovation_at[channel] = belief.now


@kernel
def turn_is_sensed(belief: Belief) -> bool:
    by_wheels = belief.wheel_turned and present(belief, Sensor.WHEEL)
    return belief.now - belief.gyro_at[2] < SILENCE or by_wheels or present(belief, Sensor.STEERING)
