"""The state vector: what each element is, how well it is known at first, and how fast it wanders.

Body axes are base_link's as the IMU's mount claims them; the true direction of travel differs from them by the tilt.
The IMU's readings are states too, so every sensor is a measurement, and any of them may be absent.
"""

import numpy as np

GRAVITY = 9.81  # m/s²

X, Y, Z = 0, 1, 2  # m, base_link in the map frame
ROLL, PITCH, YAW = 3, 4, 5  # rad, of the body axes; yaw is not wrapped
VX, VY, VZ = 6, 7, 8  # m/s, of the IMU's place, in body axes
MOVING = 9  # the states so far have dynamics; the others are random walks
GYRO_X, GYRO_Y, GYRO_Z = 9, 10, 11  # rad/s, what a gyro reads in body axes, less its noise
FORCE_X, FORCE_Y, FORCE_Z = 12, 13, 14  # m/s², likewise an accelerometer
CALIBRATION = 15  # the states from here on describe the sensors and the vehicle, not the motion
GYRO_BIAS_X, GYRO_BIAS_Y, GYRO_BIAS_Z = 15, 16, 17
FORCE_BIAS_X, FORCE_BIAS_Y, FORCE_BIAS_Z = 18, 19, 20
GYRO_SCALE = 21  # of the z axis, less one
TILT_Y, TILT_Z = 22, 23  # the vehicle's forward axis is (1, TILT_Y, TILT_Z) in body axes
PIVOT = 24  # m, how far base_link is ahead of the point that does not slide sideways
SLIP = 25  # rad per m/s², the rear tyres' slip angle over the lateral acceleration
SQUAT = 26  # rad per m/s², how far the nose lifts with forward acceleration
WHEEL_SCALE = 27  # less one
WHEEL_LAG = 28  # s, of the wheel speed behind the IMU
STEERING_OFFSET = 29  # rad at the road wheels
STEERING_GAIN = 30  # less one
UNDERSTEER = 31  # s²/m²
GNSS_X, GNSS_Y, GNSS_Z = 32, 33, 34  # m, the slowly varying error of the fixes
LAG = 35  # s, of the motion sensors behind the fixes
IMU_X = 36  # m, how far the IMU is ahead of where its mount says
SIZE = 37

# state: first value, first standard deviation, random walk per √s
_TABLE = {
    (X, Y, Z): (0.0, 0.1, 0.003),
    (ROLL, PITCH): (0.0, 0.1, 0.0),
    (YAW,): (0.0, 0.01, 0.0),
    (VX,): (0.0, 20.0, 0.0),
    (VY, VZ): (0.0, 2.0, 0.0),
    (GYRO_X, GYRO_Y): (0.0, 0.1, 0.1),
    (GYRO_Z,): (0.0, 0.3, 0.15),
    (FORCE_X,): (0.0, 2.0, 1.5),
    (FORCE_Y,): (0.0, 3.0, 3.0),
    (FORCE_Z,): (GRAVITY, 2.0, 3.0),
    (GYRO_BIAS_X, GYRO_BIAS_Y): (0.0, 0.005, 3e-5),
    (GYRO_BIAS_Z,): (0.0, 0.002, 4e-5),
    (FORCE_BIAS_X, FORCE_BIAS_Y, FORCE_BIAS_Z): (0.0, 0.2, 2e-3),
    (GYRO_SCALE,): (0.0, 0.01, 1e-5),
    (TILT_Y,): (0.0, 0.03, 1e-5),
    (TILT_Z,): (0.0, 0.06, 1e-4),
    (PIVOT, IMU_X): (0.0, 0.05, 1e-4),
    (SLIP,): (0.005, 0.004, 1e-5),
    (SQUAT,): (0.003, 0.003, 1e-6),
    (WHEEL_SCALE,): (0.0, 0.02, 1e-4),
    (WHEEL_LAG,): (0.0, 0.1, 1e-4),
    (STEERING_OFFSET,): (0.0, 0.01, 1.5e-4),
    (STEERING_GAIN,): (0.0, 0.1, 1e-4),
    (UNDERSTEER,): (0.001, 0.001, 1e-6),
    (GNSS_X, GNSS_Y, GNSS_Z): (0.0, 1.0, 0.0),  # set anew by the fixes
    (LAG,): (0.0, 0.07, 1e-4),
}
_ROWS = np.array([row for _, row in sorted((index, row) for indices, row in _TABLE.items() for index in indices)])
FIRST_STATE, FIRST_VARIANCE, PROCESS_NOISE = _ROWS[:, 0].copy(), _ROWS[:, 1] ** 2, _ROWS[:, 2] ** 2
