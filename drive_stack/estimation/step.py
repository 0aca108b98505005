"""One step of the filter: from the belief after one sample to the belief after the next."""

import math

from drive_stack.core.arrays import Array
from drive_stack.estimation import inference, motion
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import entry, kernel
from drive_stack.estimation.fusion.constraints import constrain
from drive_stack.estimation.fusion.gear import feel
from drive_stack.estimation.fusion.gnss import fuse_fix, is_held
from drive_stack.estimation.fusion.imu import fuse_imu
from drive_stack.estimation.fusion.placement import fuse_initial_pose, lose_track
from drive_stack.estimation.fusion.readings import follow
from drive_stack.estimation.fusion.wheels import fuse_steering, fuse_wheel
from drive_stack.estimation.odometry import ground_twist, integrate_odometry
from drive_stack.estimation.records import SILENCE, Belief, Outcome, Sample, Sensor

LONGEST_STEP = 0.35  # s
LONGEST_GAP = 5.0  # s without any sample, after which the vehicle may be anywhere
FIRST_INTERVAL = 0.1  # s between a sensor's samples, until it has been seen
INTERVAL_MEMORY = 10  # samples
INTERVAL_LIMITS = (1e-3, 3.0)  # s
RECENT = 0.2  # s
KNOWN_SPEED = 1.0  # m/s, the standard deviation above which a change of speed is news, not acceleration


@entry
def step(before: Array, samples: Array, after: Array) -> None:
    """Each argument is an array of one record."""
    after[0] = before[0]
    belief, sample = after[0], samples[0]
    seconds, belief.time = sample.time - belief.time, sample.time
    if not seconds <= LONGEST_GAP:  # the first belief's time is NaN
        belief.now += LONGEST_GAP
        lose_track(belief, s.CALIBRATION)
        seconds = 0.0
    parts = max(math.ceil(seconds / LONGEST_STEP), 1)
    for part in range(parts):
        twist, speed_known = ground_twist(belief), belief.covariance[s.VX, s.VX] < KNOWN_SPEED**2
        belief.now += seconds / parts
        if seconds > 0.0:
            inference.predict(belief, seconds / parts)
            feel(belief, seconds / parts)
        if part == parts - 1:
            fuse(belief, sample)
        constrain(belief, seconds / parts)
        new_twist = ground_twist(belief)
        follow_motion(belief, new_twist[2] - twist[2] if speed_known else 0.0, seconds / parts)
        if not belief.parked:
            integrate_odometry(belief, twist, new_twist, seconds / parts)
    if not is_sound(belief):
        after[0] = before[0]
        belief.time = sample.time
        belief.outcomes[sample.sensor, Outcome.INVALID.value] += 1
        lose_track(belief, s.CALIBRATION)


@kernel
def is_sound(belief: Belief) -> bool:
    """False once the numbers have broken down, which no input is known to cause. It must not last if one does."""
    for index in range(s.SIZE):
        if not (math.isfinite(belief.state[index]) and 0.0 < belief.covariance[index, index] < math.inf):
            return False
    return True


@kernel
def fuse(belief: Belief, sample: Sample) -> None:
    sensor = sample.sensor
    if sensor == Sensor.GNSS.value and is_held(belief, sample):  # as if it had not come
        belief.outcomes[sensor, Outcome.HELD.value] += 1
        return
    time_interval(belief, sensor)
    if sensor == Sensor.IMU.value:
        outcome = fuse_imu(belief, sample)
    elif sensor == Sensor.WHEEL.value:
        outcome = fuse_wheel(belief, sample)
    elif sensor == Sensor.STEERING.value:
        outcome = fuse_steering(belief, sample)
    elif sensor == Sensor.GNSS.value:
        outcome = fuse_fix(belief, sample)
    else:
        outcome = fuse_initial_pose(belief, sample)
    if outcome == Outcome.FUSED:
        belief.fused_at[sensor] = belief.now
    elif belief.last_outcome[sensor] == Outcome.FUSED.value:
        belief.refused_since[sensor] = belief.now
    belief.outcomes[sensor, outcome.value] += 1
    belief.last_outcome[sensor] = outcome.value


@kernel
def time_interval(belief: Belief, sensor: int) -> None:
    """Keep the usual time between a sensor's samples. Noise is stated per √Hz, so the rate does not set the weight."""
    since, belief.heard_at[sensor] = belief.now - belief.heard_at[sensor], belief.now
    count = belief.outcomes[sensor].sum()
    if since > INTERVAL_LIMITS[1]:  # a silence adds little to a run of refusals
        belief.refused_since[sensor] = min(belief.refused_since[sensor] + since - SILENCE, belief.now)
    if count == 0:
        belief.interval[sensor] = FIRST_INTERVAL
    elif since < INTERVAL_LIMITS[1] or count == 1:
        since = min(max(since, INTERVAL_LIMITS[0]), INTERVAL_LIMITS[1])
        belief.interval[sensor] = follow(belief.interval[sensor], since, 1.0, min(count - 1.0, INTERVAL_MEMORY))


@kernel
def follow_motion(belief: Belief, speed_gained: float, seconds: float) -> None:
    """Keep the turn rate and the forward acceleration without their vibration."""
    belief.recent_turn_rate = follow(belief.recent_turn_rate, motion.turn_rate(belief.state)[2], seconds, RECENT)
    belief.recent_acceleration += (speed_gained - belief.recent_acceleration * seconds) / (seconds + RECENT)
    belief.recent_acceleration = min(max(belief.recent_acceleration, -s.GRAVITY), s.GRAVITY)
