"""Whether the accelerometer feels what the wheels say. One that is turned round or wrongly scaled misleads the filter.

The wheels' horizontal acceleration, v̇ + i v ω, is compared with the specific force without the filter's help. Both
are smoothed, and their slow part, which holds slope and bias, is taken off, as are the tilts that the gyro feels.
"""

from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.readings import follow
from drive_stack.estimation.records import SILENCE, Belief, Sensor
from drive_stack.estimation.states import GRAVITY, GYRO_X, GYRO_Y

FORCE_TIME = 0.25  # s over which the specific force is smoothed
FAST, SLOW, MEMORY = 1.0, 6.0, 120.0  # s
TILT_MEMORY = 20.0  # s, so that a gyro's bias makes a constant tilt
EVIDENCE = 3.0  # (m/s²)² s of acceleration before a verdict
LEAST_SHARE = 0.3  # of the wheels' acceleration that the accelerometer must feel


@kernel
def follow_tilt(belief: Belief, interval: float) -> None:
    """After an IMU sample, turn gravity's share of the horizontal force by what the gyro read."""
    sums = belief.agreement
    if belief.now == belief.gyro_at[0] == belief.gyro_at[1]:
        sums.tilted += GRAVITY * complex(-belief.state[GYRO_Y], belief.state[GYRO_X]) * interval
    sums.tilted = follow(sums.tilted, 0j, interval, TILT_MEMORY)
    sums.gravity = follow(sums.gravity, sums.tilted, interval, FORCE_TIME)


@kernel
def contradicts(belief: Belief, speed: float, interval: float) -> bool:
    """Take a wheel speed. True if the accelerometer is now known to disagree."""
    sums, accelerometer_at = belief.agreement, min(belief.force_at[0], belief.force_at[1])
    force = complex(belief.recent_force[0], belief.recent_force[1]) - sums.gravity
    if belief.now - min(belief.fused_at[Sensor.WHEEL.value], accelerometer_at) > SILENCE:
        sums.speed, sums.since = speed, belief.now
        return False
    sums.speed = follow(sums.speed, speed, interval, FAST)
    sums.lateral = follow(sums.lateral, speed * belief.recent_turn_rate, interval, FAST)
    sums.force = follow(sums.force, force, interval, FAST)
    wheels, age = complex((speed - sums.speed) / FAST, sums.lateral), belief.now - sums.since
    settled = max(age - 3 * FAST, 0.0)  # until then the smoothing shows how it began
    sums.slow_wheels = follow(sums.slow_wheels, wheels, interval, min(settled, SLOW))
    sums.slow_force = follow(sums.slow_force, sums.force, interval, min(settled, SLOW))
    said, felt = wheels - sums.slow_wheels, sums.force - sums.slow_force
    sums.said = follow(sums.said, abs(said) ** 2, interval, MEMORY)
    sums.felt = follow(sums.felt, (felt * said.conjugate()).real, interval, MEMORY)
    return sums.said * MEMORY > EVIDENCE and sums.felt < LEAST_SHARE * sums.said
