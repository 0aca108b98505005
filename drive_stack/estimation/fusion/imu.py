"""An IMU sample: `value` is the turn rate and the specific force along the IMU's own axes, any of them unmeasured."""

import math

from drive_stack.estimation import inference
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.agreement import FORCE_TIME, follow_tilt
from drive_stack.estimation.fusion.placement import doubt_from_the_start
from drive_stack.estimation.fusion.readings import follow, judge
from drive_stack.estimation.observations import Model, Observation
from drive_stack.estimation.records import NEVER, Belief, Channel, Outcome, Sample, Sensor, keep_innovation
from drive_stack.estimation.states import GRAVITY, GYRO_BIAS_Z, IMU_X
from drive_stack.estimation.vectors import ZERO, dot, plus, read, times, write

# Each pair is for a gyro (rad/s) and an accelerometer (m/s²).
LARGEST = (20.0, 160.0)
LARGEST_STEP = (1.5, 40.0)  # from one sample to the next, whatever the road; a greater step is a glitch
NOISE_DENSITY = (3e-4, 0.01)  # per √Hz, of a MEMS unit in a car: the least that is assumed
# Vibration that is sampled fast is true motion, and integrates to nothing. Sampled this slowly, it is all noise.
ALIASING_INTERVAL = 0.06  # s
VIBRATION_TIME = 1.0  # s
GRAVITY_TIME = 5.0  # s over which the specific force is averaged to see where gravity lies
STEEPEST_GRAVITY = math.cos(math.radians(45))
UNKNOWN_PLACE = 1.0  # m along x, the standard deviation where the mount is not given
RAW_BIAS = 0.005  # rad/s more for a three-axis gyro: unlike a car's own yaw sensor, it is not zeroed at rest


@kernel
def fuse_imu(belief: Belief, sample: Sample) -> Outcome:
    write(belief.arm, 0, read(sample.place, 0))
    if belief.outcomes[Sensor.IMU.value].sum() == 0 and not sample.mounted:
        doubt_from_the_start(belief, IMU_X, UNKNOWN_PLACE**2)
    interval = belief.interval[Sensor.IMU.value]
    gravity = check_gravity(belief, sample, interval)
    if gravity == Outcome.GRAVITY_NOT_UP:
        return gravity
    if belief.imu_contradicted:
        for index in range(3):
            if read(sample.axes, 3 * index)[2] ** 2 > 0.5:
                fuse_axis(belief, sample, index, interval)
        return Outcome.CONTRADICTED
    outcome = Outcome.NOT_MEASURED
    for index in range(6 if gravity == Outcome.FUSED else 3):
        verdict = fuse_axis(belief, sample, index, interval)
        if verdict != Outcome.NOT_MEASURED and outcome in (Outcome.NOT_MEASURED, Outcome.FUSED):
            outcome = verdict
    follow_tilt(belief, interval)
    return outcome if gravity == Outcome.FUSED else gravity


@kernel
def fuse_axis(belief: Belief, sample: Sample, index: int, interval: float) -> Outcome:
    kind, value = index // 3, sample.value[index]
    verdict = judge(value, sample.variance[index], LARGEST[kind])
    if verdict != Outcome.FUSED:
        return verdict
    axis, fused_at = read(sample.axes, 3 * (index % 3)), belief.force_at if kind else belief.gyro_at
    nearest = 0 if axis[0] ** 2 > 0.5 else 1 if axis[1] ** 2 > 0.5 else 2
    if belief.now - fused_at[nearest] < 2.5 * interval:  # so a real step is refused twice at most
        step = value - belief.last_reading[index]
        if abs(step) > LARGEST_STEP[kind]:
            return Outcome.OUTLIER
        jitter = (step - belief.last_step[index]) ** 2 / 6  # for white noise its variance, for smooth motion nothing
        belief.last_step[index] = step
        belief.vibration[index] = follow(belief.vibration[index], jitter, interval, VIBRATION_TIME)
    if index == 0 and fused_at[0] == NEVER:
        doubt_from_the_start(belief, GYRO_BIAS_Z, RAW_BIAS**2)
    belief.last_reading[index], fused_at[nearest] = value, belief.now
    noise = NOISE_DENSITY[kind] ** 2 / interval + min(interval / ALIASING_INTERVAL, 1.0) * belief.vibration[index]
    what = Observation(Model.ACCELEROMETER if kind else Model.GYRO, axis, ZERO, 0.0, 0.0)
    innovation, variance = inference.correct(belief, what, value, max(noise, sample.variance[index]))
    if nearest == (0 if kind else 2):
        channel = Channel.ACCELERATION.value if kind else Channel.YAW_RATE.value
        keep_innovation(belief, channel, innovation * math.copysign(1.0, axis[nearest]), variance)
    return Outcome.FUSED


@kernel
def check_gravity(belief: Belief, sample: Sample, interval: float) -> Outcome:
    """Whether the mean specific force is gravity, and up. If not, the mount or the units are wrong."""
    for i in range(9):
        if belief.imu_axes[i] != sample.axes[i]:
            belief.imu_axes[i], belief.force_count, belief.imu_contradicted = sample.axes[i], 0.0, False
            belief.agreement.said = belief.agreement.felt = 0.0
    force, upright = ZERO, 0.0
    for i in range(3):
        if judge(sample.value[3 + i], sample.variance[3 + i], LARGEST[1]) == Outcome.FUSED:
            axis = read(sample.axes, 3 * i)
            force, upright = plus(force, times(sample.value[3 + i], axis)), upright + axis[2] ** 2
    belief.force_count += upright > 0.99
    for i in range(3):
        belief.recent_force[i] = follow(belief.recent_force[i], force[i], interval, FORCE_TIME)
        if upright > 0.99:
            memory = min(GRAVITY_TIME, (belief.force_count - 1) * interval)
            belief.mean_force[i] = follow(belief.mean_force[i], force[i], interval, memory)
    if not belief.force_count:
        return Outcome.FUSED
    mean = read(belief.mean_force, 0)
    size = math.sqrt(dot(mean, mean))
    if size < GRAVITY / 2:
        return Outcome.GRAVITY_MISSING
    return Outcome.FUSED if mean[2] > STEEPEST_GRAVITY * size else Outcome.GRAVITY_NOT_UP
