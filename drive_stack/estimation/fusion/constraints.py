"""What a car cannot do, fused as measurements of zero: slide sideways, leave the road, or drift while parked."""

import math

from drive_stack.estimation import inference, motion
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.readings import follow
from drive_stack.estimation.observations import Model, Observation
from drive_stack.estimation.records import NEVER, SILENCE, Belief, Sensor, is_inertial, present, turn_is_sensed
from drive_stack.estimation.vectors import AXES, UP, ZERO

PERIOD = 0.045  # s, the least between two uses
SIDEWAYS_DENSITY = (0.015, 0.0007)  # (m/s)/√Hz: at rest, and for each m/s
UPWARDS_DENSITY = (0.02, 0.0015)
LEVELLING_DENSITY = 0.015  # (rad/s)/√Hz
STRAIGHT_DENSITY = 0.3  # (rad/s)/√Hz of the turn rate, where nothing measures it
PARKED_SPEED_DENSITY = 0.002  # (m/s)/√Hz
PARKED_TURN_DENSITY = (2e-3, 2e-3, 1e-3)  # (rad/s)/√Hz: the body rocks, but does not turn

PARKING_TIME = 0.3  # s of stillness
SETTLING_TIME = 1.5  # s of stillness before the turn rate is taken to be zero
STILL_WHEEL_SPEED = 0.03  # m/s
STILL_TURN_RATE = 0.015  # rad/s
STILL_FORCE = 0.08  # m/s², the change in specific force that means moving off
STILL_ACCELERATION = 0.15  # m/s²
STILL_SPEED = (0.05, 0.7)  # m/s: the least and the most doubt about a speed that is taken for zero
RESTING_TIME = (0.5, 10.0)  # s over which the force at rest is averaged, before parking and after
MOVING_OFF_VARIANCE = 0.1**2  # (m/s)²
DEAD_BAND, FASTEST_CREEP = 0.25, 1.5  # m/s below which a speedometer reads zero: the least that matters, and the most
CREEPING_TIME = 1.5  # s


@kernel
def constrain(belief: Belief, seconds: float) -> None:
    """Apply the constraints after a step of the given length."""
    detect_parking(belief, seconds)
    if belief.parked and seconds > 0.0:
        hold_still(belief, seconds)
    since = min(belief.now - belief.constrained_at, SILENCE)
    if since < PERIOD:
        return
    belief.constrained_at = belief.now
    follow_road(belief, Model.SIDEWAYS, SIDEWAYS_DENSITY, s.TILT_Y, since)
    follow_road(belief, Model.UPWARDS, UPWARDS_DENSITY, s.TILT_Z, since)
    for axis in range(2):
        if belief.now - belief.gyro_at[axis] > SILENCE or belief.now - belief.force_at[axis] > SILENCE:
            assume_zero(belief, Model.LEVELLING, AXES[axis], LEVELLING_DENSITY**2 / since)
    if not turn_is_sensed(belief):
        assume_zero(belief, Model.TURN_RATE, UP, STRAIGHT_DENSITY**2 / since)


@kernel
def assume_zero(belief: Belief, model: Model, axis: tuple[float, float, float], noise: float) -> None:
    inference.correct(belief, Observation(model, axis, ZERO, belief.recent_acceleration, 0.0), 0.0, noise)


@kernel
def follow_road(belief: Belief, model: Model, density: tuple[float, float], tilt: int, since: float) -> None:
    noise = (density[0] + density[1] * abs(belief.state[s.VX])) ** 2 / since
    product = belief.covariance[s.VX, s.VX] * belief.covariance[tilt, tilt]  # the part of tilt · speed beyond linear
    assume_zero(belief, model, ZERO, noise + product * SILENCE / since)


@kernel
def hold_still(belief: Belief, seconds: float) -> None:
    """This teaches the gyro's bias. Wheels also read zero at a crawl, so what looks like a turn counts little."""
    for axis in range(3):
        assume_zero(belief, Model.VELOCITY, AXES[axis], PARKED_SPEED_DENSITY**2 / seconds)
        if belief.now - belief.moving_at > SETTLING_TIME:
            rate, doubt = motion.turn_rate(belief.state)[axis], belief.covariance[s.GYRO_X + axis, s.GYRO_X + axis]
            density_squared = PARKED_TURN_DENSITY[axis] ** 2 + max(rate**2 - 4 * doubt, 0.0) * SETTLING_TIME
            assume_zero(belief, Model.TURN_RATE, AXES[axis], density_squared / seconds)


@kernel
def detect_parking(belief: Belief, seconds: float) -> None:
    steady = True
    for axis in range(2):
        resting, recent = belief.resting_force[axis], belief.recent_force[axis]
        belief.resting_force[axis] = follow(resting, recent, seconds, RESTING_TIME[1 if belief.parked else 0])
        steady = steady and abs(recent - resting) < STILL_FORCE
    if present(belief, Sensor.WHEEL):
        still = abs(belief.recent_wheel_speed) < STILL_WHEEL_SPEED and belief.now > belief.creeping_until
    else:
        still = steady and is_inertial(belief) and could_be_still(belief)
    doubt = 3 * math.sqrt(belief.covariance[s.GYRO_BIAS_Z, s.GYRO_BIAS_Z])
    if not still or abs(belief.recent_turn_rate) > STILL_TURN_RATE + doubt:
        move_off(belief)
    belief.parked = belief.now - belief.moving_at > PARKING_TIME


@kernel
def could_be_still(belief: Belief) -> bool:
    """An IMU cannot tell rest from steady motion, so the speed must already be known to be about zero."""
    doubt = math.sqrt(belief.covariance[s.VX, s.VX])
    slow = abs(motion.velocity(belief.state, ZERO)[0]) < min(STILL_SPEED[0] + 3 * doubt, STILL_SPEED[1])
    return slow and doubt < STILL_SPEED[1] and abs(belief.recent_acceleration) < STILL_ACCELERATION


@kernel
def suspect_creeping(belief: Belief) -> None:
    """The fixes surprise. If the wheels read zero, and have never shown a low speed, they may be missing one."""
    if belief.parked and belief.least_wheel_speed > DEAD_BAND and present(belief, Sensor.WHEEL):
        move_off(belief)
        belief.covariance[s.VX, s.VX] += min(belief.least_wheel_speed, FASTEST_CREEP) ** 2
        belief.creep, belief.creeping_until = 0.0, belief.now + CREEPING_TIME + belief.interval[Sensor.GNSS.value]


@kernel
def is_creeping(belief: Belief, speed: float) -> bool:
    """Take a wheel speed. True if it is a zero that the fixes belie."""
    if speed != 0.0:
        belief.least_wheel_speed = min(abs(speed), belief.least_wheel_speed or math.inf)
        belief.creeping_until = NEVER
    elif belief.now < belief.creeping_until and present(belief, Sensor.GNSS):
        belief.creep = follow(belief.creep, belief.state[s.VX], belief.interval[Sensor.WHEEL.value], CREEPING_TIME / 2)
        if DEAD_BAND / 2 < abs(belief.creep) < FASTEST_CREEP:
            belief.creeping_until = max(belief.creeping_until, belief.now + CREEPING_TIME)
        return True
    return False


@kernel
def move_off(belief: Belief) -> None:
    if belief.parked:
        belief.covariance[s.VX, s.VX] += MOVING_OFF_VARIANCE
    belief.parked, belief.moving_at = False, belief.now
