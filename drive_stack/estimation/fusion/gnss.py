"""A fix: `value` is the antenna's x, y and z in the map frame, the last NaN if unknown, and `variance` is theirs.
Its fourth value is the gate on the normalised innovation squared.

A lone fix beyond the gate is refused. If the next is too, the receiver's error has jumped, unless they are too far off
for that. When all are refused, the filter may be the one that is wrong: after a while it goes to where they say, and
calls itself suspect. So nothing locks out, and a short burst of false fixes moves nothing.
"""

import math

from drive_stack.core.sensors import Vector
from drive_stack.estimation import inference
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion import alignment, gear, placement, receiver
from drive_stack.estimation.fusion.constraints import move_off, suspect_creeping
from drive_stack.estimation.observations import Model, Observation
from drive_stack.estimation.records import Belief, Outcome, Sample, Sensor, is_inertial, keep_innovation, present
from drive_stack.estimation.vectors import UP, dot, minus, read, write

PLACING_VARIANCE = 0.2**2  # rad², of a heading about which the filter can linearise
JUMP = 4.0  # standard deviations, beyond which a step of the fixes is not the vehicle's
SMALL_JUMP = 0.15**2  # m², what a jump is allowed beside the receiver's own error
PATIENCE = (8.5, 3.0)  # s of refusals: with a pose that fixes had borne out, and with one they had not
OUTAGE = 15.0  # s without a fix after which the pose is no longer borne out
HEADING_SLACK = 0.1  # rad
HELD_SPEED, HELD_TIME = 1.0, 1.5  # m/s, s
CREEPING_WAY = 2.0  # m that a vehicle may have crept unnoticed
SUSPECT_TIME = 30.0  # s
UNKNOWN_PIVOT = 1.0**2  # m², where the antenna's mount is not given
# What may have led the filter astray, and the variance that each then gains.
DOUBTED = (s.VX, s.GYRO_BIAS_Z, s.WHEEL_SCALE, s.STEERING_OFFSET, s.STEERING_GAIN, s.PITCH)
DOUBT = (3.0**2, 0.003**2, 0.02**2, 0.005**2, 0.1**2, 0.02**2)


@kernel
def fuse_fix(belief: Belief, sample: Sample) -> Outcome:
    stated = (sample.variance[0] + sample.variance[1]) / 2
    follow_antenna(belief, sample)
    if belief.now - belief.fused_at[Sensor.GNSS.value] > OUTAGE:
        belief.confirmed = False
    receiver.age_error(belief, stated, sample.variance[2] / stated)
    gear.watch_fixes(belief, sample, stated)
    if not belief.placed:
        alignment.fuse_chord_speed(belief, sample, stated)
    alignment.add_pair(belief, sample, stated)
    yaw, variance = alignment.heading(belief, stated)
    if belief.placed and belief.unproved_way > 0.0 and faces_elsewhere(belief, yaw, variance):
        placement.lose_track(belief, s.SIZE)  # the calibration was bent to fit
        return Outcome.OUTLIER
    if belief.placed and agrees(belief, sample, stated):
        return fuse_agreeing(belief, sample, stated)
    if belief.placed:
        if math.hypot(belief.innovation[receiver.ALONG], belief.innovation[receiver.ACROSS]) < CREEPING_WAY:
            suspect_creeping(belief)
        if belief.last_outcome[Sensor.GNSS.value] != Outcome.OUTLIER.value:
            return Outcome.OUTLIER
        if belief.now - belief.refused_since[Sensor.GNSS.value] < PATIENCE[0 if belief.confirmed else 1]:
            return Outcome.OUTLIER
        give_way(belief)
    if variance < PLACING_VARIANCE:
        placement.set_heading(belief, yaw, variance)
    if variance < PLACING_VARIANCE or belief.placed:
        white = receiver.white_noise(belief, stated, receiver.ALONG)
        noise = white, white, vertical_noise(belief, sample)
        placement.set_position(belief, Model.FIX, read(sample.place, 0), read(sample.value, 0), noise)
    return Outcome.FUSED


@kernel
def faces_elsewhere(belief: Belief, yaw: float, variance: float) -> bool:
    """Whether the fixes move another way than an operator's pose says. Only a moving vehicle's can."""
    doubt = JUMP * math.sqrt(variance + belief.covariance[s.YAW, s.YAW])
    return math.cos(yaw - belief.state[s.YAW]) < math.cos(min(doubt + HEADING_SLACK, math.pi))


@kernel
def is_held(belief: Belief, sample: Sample) -> bool:
    """Loggers and phones send their last fix again under new stamps. Without other sensors it may also be a stop."""
    last = belief.receiver.last_fix
    same = last[0] == sample.value[0] and last[1] == sample.value[1]
    last[0], last[1] = sample.value[0], sample.value[1]
    brief = belief.now - belief.heard_at[Sensor.GNSS.value] < HELD_TIME
    return (
        same
        and abs(belief.state[s.VX]) > HELD_SPEED
        and (brief or is_inertial(belief) or present(belief, Sensor.WHEEL))
    )


@kernel
def follow_antenna(belief: Belief, sample: Sample) -> None:
    """A mount may be unknown, or come from TF only after the first fixes, which then misplaced the vehicle."""
    moved = minus(read(sample.place, 0), read(belief.antenna, 0))
    write(belief.antenna, 0, read(sample.place, 0))
    if belief.receiver.stated:
        for axis in range(3):
            belief.covariance[s.X + axis, s.X + axis] += dot(moved, moved)
    elif not sample.mounted:
        belief.covariance[s.PIVOT, s.PIVOT] += UNKNOWN_PIVOT


@kernel
def component(belief: Belief, sample: Sample, direction: int) -> tuple[Observation, float]:
    """A fix along or across the direction of travel: what it observes, and its value."""
    angle = belief.state[s.YAW] + direction * math.pi / 2
    axis = math.cos(angle), math.sin(angle), 0.0
    return fix_along(sample, axis), axis[0] * sample.value[0] + axis[1] * sample.value[1]


@kernel
def fix_along(sample: Sample, axis: Vector) -> Observation:
    return Observation(Model.FIX, axis, read(sample.place, 0), 0.0, 0.0)


@kernel
def vertical_noise(belief: Belief, sample: Sample) -> float:
    return max(belief.receiver.white, 1.0) * sample.variance[2] + receiver.LEAST_WHITE


@kernel
def agrees(belief: Belief, sample: Sample, stated: float) -> bool:
    """Whether a fix is where it should be, or off by no more than the receiver's error could jump."""
    near = True
    for direction in range(2):
        what, value = component(belief, sample, direction)
        expected, variance = inference.expect(belief, what)
        variance += receiver.white_noise(belief, stated, direction)
        keep_innovation(belief, direction, value - expected, variance)
        near = near and abs(value - expected) < JUMP * math.sqrt(variance + belief.receiver.level + SMALL_JUMP)
    return near


@kernel
def fuse_agreeing(belief: Belief, sample: Sample, stated: float) -> Outcome:
    innovations, variances, squared = belief.innovation, belief.innovation_variance, 0.0
    noises = receiver.white_noise(belief, stated, receiver.ALONG), receiver.white_noise(belief, stated, receiver.ACROSS)
    for direction in range(2):
        receiver.learn(belief, direction, innovations[direction], variances[direction])
        squared += innovations[direction] ** 2 / variances[direction]
    after_another, belief.receiver.beyond_gate = belief.receiver.beyond_gate, squared > sample.value[3]
    if belief.receiver.beyond_gate:
        suspect_creeping(belief)
    if belief.receiver.beyond_gate and not after_another and present(belief, Sensor.GNSS):
        return Outcome.OUTLIER
    components = component(belief, sample, receiver.ALONG), component(belief, sample, receiver.ACROSS)
    for direction in range(2):
        what, value = components[direction]
        jumped = allow_jump(belief, what.axis, innovations[direction], variances[direction])
        if jumped and not present(belief, Sensor.WHEEL):
            move_off(belief)
        inference.correct(belief, what, value, noises[direction])
    if math.isfinite(sample.value[2]):
        what, noise = fix_along(sample, UP), vertical_noise(belief, sample)
        expected, variance = inference.expect(belief, what)
        allow_jump(belief, UP, sample.value[2] - expected, variance + noise)
        inference.correct(belief, what, sample.value[2], noise)
    belief.confirmed = True
    belief.unproved_way -= abs(belief.state[s.VX]) * belief.interval[Sensor.GNSS.value]
    if belief.unproved_way <= 0.0:
        belief.alignment.weight = 0.0
    return Outcome.FUSED


@kernel
def allow_jump(belief: Belief, axis: Vector, innovation: float, variance: float) -> bool:
    """Let the receiver's error take a jump, or the position what is too large for that.

    Otherwise heading, speed and calibration would be bent to explain it.
    """
    if innovation**2 < JUMP**2 * variance:
        return False
    of_error = min(innovation**2, belief.receiver.level)
    for i in range(3):
        for j in range(3):
            belief.covariance[s.GNSS_X + i, s.GNSS_X + j] += of_error * axis[i] * axis[j]
            belief.covariance[s.X + i, s.X + j] += max(innovation**2 / JUMP**2 - of_error, 0.0) * axis[i] * axis[j]
    return True


@kernel
def give_way(belief: Belief) -> None:
    move_off(belief)
    for i in range(len(DOUBTED)):
        belief.covariance[DOUBTED[i], DOUBTED[i]] += DOUBT[i]
    belief.suspect_until = belief.now + SUSPECT_TIME
