"""A belief as the motions in the odom and map frames."""

import math
from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.state import Estimate, Motion
from drive_stack.estimation import kalman
from drive_stack.estimation.compiled import entry, kernel
from drive_stack.estimation.fusion.receiver import unseen_error
from drive_stack.estimation.observations import Model, Observation, observe
from drive_stack.estimation.records import Belief
from drive_stack.estimation.states import SIZE, TILT_Y, TILT_Z
from drive_stack.estimation.vectors import AXES, ZERO, cross, minus, read, write

# Places in the flat result of `describe`.
STAMP, PLACED, VELOCITY, TURN_RATE = 0, 1, 2, 5
ODOM_POSITION, ODOM_ORIENTATION, MAP_POSITION, MAP_ORIENTATION, LENGTH = 8, 11, 15, 18, 22
POSE, TWIST, ODOM_POSE = 0, 1, 2
ROLL, YAW = 3, 5  # places in a pose's covariance


def estimate_of(belief: Array) -> Estimate:
    numbers, covariances = np.empty(LENGTH), np.zeros((3, 6, 6))
    describe(belief, numbers, covariances)
    n: Any = tuple(numbers.tolist())
    twist, spread = (n[VELOCITY:TURN_RATE], n[TURN_RATE:ODOM_POSITION]), covariances[TWIST]
    pose = n[ODOM_POSITION:ODOM_ORIENTATION], n[ODOM_ORIENTATION:MAP_POSITION]
    local = Motion(n[STAMP], *pose, *twist, covariances[ODOM_POSE], spread)
    if not n[PLACED]:
        return Estimate(local, None)
    pose = n[MAP_POSITION:MAP_ORIENTATION], n[MAP_ORIENTATION:]
    return Estimate(local, Motion(n[STAMP], *pose, *twist, covariances[POSE], spread))


@entry
def describe(beliefs: Array, numbers: Array, covariances: Array) -> None:
    belief, means = beliefs[0], np.empty((2, 6))
    expect_jointly(belief, vector_pair(Model.POSITION, Model.ATTITUDE), means[POSE], covariances[POSE])
    expect_jointly(belief, vector_pair(Model.VELOCITY, Model.TURN_RATE), means[TWIST], covariances[TWIST])
    for axis in range(3):
        covariances[POSE, axis, axis] += unseen_error(belief)
        covariances[ODOM_POSE, axis, axis] = belief.odom_drift[0] ** 2
        covariances[ODOM_POSE, ROLL + axis, ROLL + axis] = covariances[POSE, ROLL + axis, ROLL + axis]
    covariances[ODOM_POSE, YAW, YAW] = belief.odom_drift[1] ** 2
    numbers[STAMP], numbers[PLACED] = belief.time, belief.placed
    tilt = 0.0, -belief.state[TILT_Z], belief.state[TILT_Y]  # the vehicle's axes are the body's, turned by this
    for part in range(2):
        in_body = read(means[TWIST], 3 * part)
        write(numbers, VELOCITY + 3 * part, ZERO if belief.parked else minus(in_body, cross(tilt, in_body)))
    roll, pitch, yaw = read(means[POSE], 3)
    write(numbers, ODOM_POSITION, read(belief.odom, 0))
    write_orientation(numbers, ODOM_ORIENTATION, roll, pitch, belief.odom[3])
    write(numbers, MAP_POSITION, read(means[POSE], 0))
    write_orientation(numbers, MAP_ORIENTATION, roll, pitch, yaw)


@kernel
def expect_jointly(belief: Belief, scalars: tuple[Observation, ...], mean: Array, covariance: Array) -> None:
    """Fill in the values (m,) of m scalars at the mean state, and their covariance (m, m) along their tangents."""
    gradients, crossed = np.zeros((len(scalars), SIZE)), np.empty(SIZE)
    for i in range(len(scalars)):
        mean[i] = observe(scalars[i], belief.state, read(belief.arm, 0), gradients[i])
        kalman.project(belief.covariance, gradients[i], crossed)
        for j in range(i + 1):
            total = 0.0
            for k in range(SIZE):
                total += crossed[k] * gradients[j, k]
            covariance[i, j] = covariance[j, i] = total


@kernel
def vector_pair(first: Model, second: Model) -> tuple[Observation, ...]:
    return (
        Observation(first, AXES[0], ZERO, 0.0, 0.0),
        Observation(first, AXES[1], ZERO, 0.0, 0.0),
        Observation(first, AXES[2], ZERO, 0.0, 0.0),
        Observation(second, AXES[0], ZERO, 0.0, 0.0),
        Observation(second, AXES[1], ZERO, 0.0, 0.0),
        Observation(second, AXES[2], ZERO, 0.0, 0.0),
    )


@kernel
def write_orientation(numbers: Array, start: int, roll: float, pitch: float, yaw: float) -> None:
    """As a quaternion (x, y, z, w)."""
    cr, sr = math.cos(roll / 2), math.sin(roll / 2)
    cp, sp = math.cos(pitch / 2), math.sin(pitch / 2)
    cy, sy = math.cos(yaw / 2), math.sin(yaw / 2)
    write(numbers, start, (sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy))
    numbers[start + 3] = cr * cp * cy + sr * sp * sy
