"""The states: the ten of the motion, and those beside them that a drive's sensors call for.

The motion is held as the sensors would read it: distances by the wheels' scale, turning by the gyro's, steering at the
road wheels, and all on the IMU's clock. Were it held in true units, the prior on jerk would gain by shrinking it, and
the maximum a posteriori would bias every scale. `tracks` converts.
"""

from typing import NamedTuple

from drive_stack.core.arrays import Array

Trajectory = dict[str, Array]  # the states in use, each over the knots

X, Y, HEADING = "x", "y", "heading"  # m, m, rad: the rear axle in the map frame; the heading is not wrapped
STEERING, STEERING_RATE, STEERING_ACCELERATION = "steering", "steering_rate", "steering_acceleration"
ODOMETRY, SPEED, ACCELERATION, JERK = "odometry", "speed", "acceleration", "jerk"  # all negative backwards
MOTION = (X, Y, HEADING, STEERING, SPEED, ODOMETRY, STEERING_RATE, STEERING_ACCELERATION, ACCELERATION, JERK)

Z, ROLL, PITCH = "z", "roll", "pitch"  # m; rad, of the IMU's axes
PLAY = "play"  # 1/m, the curvature that the steering does not explain: camber, wind, backlash
FIX_ERROR_X, FIX_ERROR_Y, FIX_ERROR_Z = "fix_error_x", "fix_error_y", "fix_error_z"  # m, the part that wanders

GYRO_BIAS_X, GYRO_BIAS_Y, GYRO_BIAS_Z = "gyro_bias_x", "gyro_bias_y", "gyro_bias_z"  # rad/s
FORCE_BIAS_X, FORCE_BIAS_Y = "force_bias_x", "force_bias_y"  # m/s²
DIVE, LEAN = "dive", "lean"  # the share of an acceleration that the body's own pitch or roll adds to the reading
TILT_PITCH, TILT_YAW = "tilt_pitch", "tilt_yaw"  # rad, of the IMU's axes in the vehicle's
IMU_X = "imu_x"  # m, beyond the given mount
ANTENNA_X, ANTENNA_Y = "antenna_x", "antenna_y"  # likewise
WHEEL_Y = "wheel_y"  # likewise, of the wheel whose speed is read
DISTANCE_GAIN, TURN_GAIN = "distance_gain", "turn_gain"  # the true over what wheels and gyro read, less one
STEERING_GAIN = "steering_gain"  # the road wheel angle over that by the given ratio, less one
STEERING_OFFSET = "steering_offset"  # rad, what is read while driving straight
UNDERSTEER = "understeer"  # s²/m², beyond the given; the size of the sum counts
SLIP = "slip"  # rad per m/s², the rear tyres' slip angle over the lateral acceleration
FIX_LAG, WHEEL_LAG, STEERING_LAG = "fix_lag", "wheel_lag", "steering_lag"  # s by which the stamps are late


class Prior(NamedTuple):
    mean: float  # also the value of a state that is not in use
    sigma: float
    walk: float = 0.0  # per √s, of a state that does nothing else


PRIORS = {
    **dict.fromkeys((X, Y, Z), Prior(0.0, 300.0)),  # these four are about the first guess
    HEADING: Prior(0.0, 1.5),
    STEERING: Prior(0.0, 0.3),
    STEERING_RATE: Prior(0.0, 0.3),
    STEERING_ACCELERATION: Prior(0.0, 1.0),
    ODOMETRY: Prior(0.0, 0.001),
    SPEED: Prior(0.0, 30.0),
    ACCELERATION: Prior(0.0, 2.0),
    JERK: Prior(0.0, 3.0),
    **dict.fromkeys((ROLL, PITCH), Prior(0.0, 0.1)),
    PLAY: Prior(0.0, 0.001),
    **dict.fromkeys((FIX_ERROR_X, FIX_ERROR_Y, FIX_ERROR_Z), Prior(0.0, 1.0)),  # set anew by the fixes
    **dict.fromkeys((GYRO_BIAS_X, GYRO_BIAS_Y, GYRO_BIAS_Z), Prior(0.0, 0.01, 4e-5)),
    **dict.fromkeys((FORCE_BIAS_X, FORCE_BIAS_Y), Prior(0.0, 0.2, 2e-3)),
    **dict.fromkeys((DIVE, LEAN), Prior(0.0, 0.05, 1e-5)),
    TILT_PITCH: Prior(0.0, 0.06, 1e-4),
    TILT_YAW: Prior(0.0, 0.05, 1e-5),
    **dict.fromkeys((IMU_X, ANTENNA_X), Prior(0.0, 1.0, 1e-4)),
    **dict.fromkeys((ANTENNA_Y, WHEEL_Y), Prior(0.0, 0.4, 1e-4)),
    DISTANCE_GAIN: Prior(0.0, 0.02, 1e-4),
    TURN_GAIN: Prior(0.0, 0.01, 1e-5),
    STEERING_GAIN: Prior(0.0, 0.15, 1e-4),
    STEERING_OFFSET: Prior(0.0, 0.01, 2e-5),
    UNDERSTEER: Prior(0.0, 0.001, 1e-7),
    SLIP: Prior(0.005, 0.004, 1e-6),
    FIX_LAG: Prior(0.0, 0.15, 1e-4),
    WHEEL_LAG: Prior(0.0, 0.3, 1e-4),
    STEERING_LAG: Prior(0.0, 0.15, 1e-4),
}
