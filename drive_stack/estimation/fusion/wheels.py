"""Wheel and steering samples."""

import math

from drive_stack.estimation import inference
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.agreement import contradicts
from drive_stack.estimation.fusion.constraints import is_creeping
from drive_stack.estimation.fusion.gear import is_steered, with_sign
from drive_stack.estimation.fusion.placement import lose_track
from drive_stack.estimation.fusion.readings import follow, judge
from drive_stack.estimation.observations import Model, Observation
from drive_stack.estimation.records import (
    SILENCE,
    Belief,
    Channel,
    Outcome,
    Sample,
    Sensor,
    is_inertial,
    keep_innovation,
    present,
)
from drive_stack.estimation.states import GYRO_Z, SIZE, STEERING_GAIN, STEERING_OFFSET, UNDERSTEER, VX, WHEEL_SCALE
from drive_stack.estimation.vectors import UP, ZERO, read

LARGEST_SPEED = 120.0  # m/s
LARGEST_TURN_RATE = 10.0  # rad/s
LARGEST_ANGLE = 1.3  # rad at the road wheels
SPEED_DENSITY = (0.005, 0.001)  # (m/s)/√Hz of errors that last, such as slip: at rest, and for each m/s
TURN_DENSITY = (0.002, 0.0003, 0.03)  # (rad/s)/√Hz likewise: at rest, for each m/s, and for each rad/s
GATE = 5.0  # standard deviations
SPEED_SLACK = 0.5  # m/s beyond the gate
TURN_SLACK = 0.15  # rad/s
UNSEEN_ACCELERATION = (1.0, 12.0)  # m/s² that may have been missed, with and without an accelerometer
UNKNOWN_SPEED = 3.0  # m/s, as a standard deviation
WHEEL_TIME = 0.2  # s


@kernel
def fuse_wheel(belief: Belief, sample: Sample) -> Outcome:
    """`value` is the speed and the turn rate."""
    speed, interval = sample.value[0], belief.interval[Sensor.WHEEL.value]
    verdict = judge(speed, sample.variance[0], LARGEST_SPEED)
    if verdict != Outcome.FUSED:
        return verdict
    if is_creeping(belief, speed):
        return Outcome.FUSED
    speed = with_sign(belief, speed, read(sample.place, 0), interval)
    if math.isnan(speed):  # it tells only that the vehicle moves
        belief.recent_wheel_speed = follow(belief.recent_wheel_speed, -sample.value[0], interval, WHEEL_TIME)
        return Outcome.FUSED
    inertial = is_inertial(belief)
    # An acceleration that only the wheels tell shares their noise, and would teach a lag that is not there.
    what = Observation(Model.WHEEL_SPEED, ZERO, read(sample.place, 0), belief.recent_acceleration * inertial, 0.0)
    noise = sample.variance[0] + (SPEED_DENSITY[0] + SPEED_DENSITY[1] * abs(speed)) ** 2 / interval
    expected, variance = inference.expect(belief, what)
    keep_innovation(belief, Channel.WHEEL_SPEED.value, speed - expected, variance + noise)
    excess = abs(speed - expected) - GATE * math.sqrt(variance + noise)
    if excess > speed_slack(belief, inertial):
        return Outcome.OUTLIER
    if excess > (SPEED_SLACK if inertial else 0.0):  # the speed takes the surprise, so that the calibration does not
        belief.covariance[VX, VX] += excess**2
    if variance > UNKNOWN_SPEED**2:  # linearised about a speed of zero, the scale would seem not to matter
        belief.state[VX] += speed - expected
    inference.keep_unseen(belief, what, VX, (WHEEL_SCALE,), present(belief, Sensor.WHEEL))
    inference.correct(belief, what, speed, noise)
    belief.recent_wheel_speed = follow(belief.recent_wheel_speed, speed, interval, WHEEL_TIME)
    if not belief.imu_contradicted and contradicts(belief, speed, interval):
        belief.imu_contradicted = True
        lose_track(belief, SIZE)
    fuse_wheel_turn(belief, sample.value[1], sample.variance[1], speed)
    return Outcome.FUSED


@kernel
def speed_slack(belief: Belief, inertial: bool) -> float:
    """Grows while samples are refused, so they cannot be locked out, unless the fixes bear the filter out."""
    unseen = belief.now - belief.fused_at[Sensor.WHEEL.value]
    if belief.placed and present(belief, Sensor.GNSS):
        unseen = min(unseen, SILENCE)
    return SPEED_SLACK + unseen * UNSEEN_ACCELERATION[0 if inertial else 1]


@kernel
def fuse_wheel_turn(belief: Belief, rate: float, variance: float, speed: float) -> None:
    """Wheels skid in turns, so their turn rate serves only without a gyro. One that is always zero is not filled in."""
    verdict = judge(rate, variance, LARGEST_TURN_RATE)
    belief.outcomes[Sensor.WHEEL.value, Outcome.INVALID.value] += verdict == Outcome.INVALID
    if verdict == Outcome.FUSED and (rate != 0.0 or belief.wheel_turned):
        belief.wheel_turned = True
        if belief.now - belief.gyro_at[2] > SILENCE:
            noise = variance + turn_noise(speed, rate, belief.interval[Sensor.WHEEL.value])
            inference.correct(belief, Observation(Model.TURN_RATE, UP, ZERO, 0.0, 0.0), rate, noise)


@kernel
def fuse_steering(belief: Belief, sample: Sample) -> Outcome:
    """`value` is the road wheel angle and the wheelbase."""
    angle, wheelbase, speed = sample.value[0], sample.value[1], belief.state[VX]
    if judge(angle, 0.0, LARGEST_ANGLE) != Outcome.FUSED:
        return Outcome.INVALID
    what = Observation(Model.STEERING, ZERO, ZERO, angle, wheelbase)
    noise = turn_noise(speed, belief.recent_turn_rate, belief.interval[Sensor.STEERING.value])
    mismatch, variance = inference.expect(belief, what)
    keep_innovation(belief, Channel.STEERING.value, -mismatch, variance + noise)
    if belief.now - belief.gyro_at[2] < SILENCE and abs(mismatch) > GATE * math.sqrt(variance) + TURN_SLACK:
        return Outcome.OUTLIER
    alone = present(belief, Sensor.STEERING) and is_steered(belief)
    inference.keep_unseen(belief, what, GYRO_Z, (VX, STEERING_OFFSET, STEERING_GAIN, UNDERSTEER), alone)
    inference.correct(belief, what, 0.0, noise)
    return Outcome.FUSED


@kernel
def turn_noise(speed: float, rate: float, interval: float) -> float:
    return (TURN_DENSITY[0] + TURN_DENSITY[1] * abs(speed) + TURN_DENSITY[2] * abs(rate)) ** 2 / interval
