"""The gear, for a wheel speed that has no sign, as a speedometer's has not. One negative speed ends the question.

The gear can change only at about a standstill. Just after one, the integral of the accelerometer tells it, or else
the way that the fixes move. Where neither is sure, the vehicle is taken to drive forwards.
"""

import cmath
import math

from drive_stack.core.sensors import Vector
from drive_stack.estimation import kalman, motion
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.placement import lose_track
from drive_stack.estimation.fusion.readings import follow
from drive_stack.estimation.records import SILENCE, Belief, Sample, is_inertial
from drive_stack.estimation.vectors import minus, read

NEGATIVE = -0.1  # m/s; a filtered speed without a sign may dip just below zero
NOISE, SURE = 0.05, 0.35  # m/s, by both the wheels and the accelerometer: what means nothing, and what settles it
STANDSTILL = (0.15, 1.0)  # m/s, and m/s² by which the speed may have been lower between two samples
DECIDING_TIME = 3.0  # s after a standstill for which the accelerometer is heard, and over which its drift is undone
WAY_NOISE = (0.1, 0.15)  # m, and a share of the way, by which the wheels' path may miss the fixes' in the right gear
CERTAIN = 20.0  # twice the log-likelihood by which the fixes must favour a gear
FASTEST_REVERSE = 7.0  # m/s; any faster, it was the heading or the IMU that faced backwards


@kernel
def is_feeling(belief: Belief) -> bool:
    gear = belief.gear
    return not gear.signed and is_inertial(belief) and (gear.reverse or belief.now - gear.stopped_at < DECIDING_TIME)


@kernel
def feel(belief: Belief, seconds: float) -> None:
    """Carry the speed of the IMU's place on by the accelerometer alone, which the wheels then cannot outvote."""
    if is_feeling(belief):
        belief.gear.felt += motion.acceleration(belief.state, motion.map_from_body(belief.state))[0] * seconds
    else:
        belief.gear.felt = belief.state[s.VX]


@kernel
def with_sign(belief: Belief, speed: float, place: Vector, interval: float) -> float:
    """A wheel's speed with the sign of the gear; NaN while that is in doubt."""
    gear = belief.gear
    if gear.signed or speed < NEGATIVE:
        gear.signed, gear.reverse, gear.reversals = True, False, 0
        return speed
    if speed < STANDSTILL[0] + STANDSTILL[1] * interval:
        gear.stopped_at = belief.now
        gear.reverse = gear.reverse and is_inertial(belief)
    if gear.watching:
        trace(belief, speed, interval)
    if speed > FASTEST_REVERSE:
        if gear.reverse:
            gear.reverse, gear.reversals = False, gear.reversals - 1
            lose_track(belief, s.SIZE)  # the calibration was bent to fit
    elif is_feeling(belief):
        felt = gear.felt + motion.velocity(belief.state, minus(place, read(belief.arm, 0)))[0] - belief.state[s.VX]
        backwards = min(-felt, speed)
        set_gear(belief, backwards > (NOISE if gear.reverse else SURE))
        gear.felt += follow(felt, -speed if gear.reverse else speed, interval, DECIDING_TIME) - felt
        gear.watching = gear.watching and not (speed > SURE and felt > 0.7 * speed)
        if backwards > NOISE and not gear.reverse:
            return math.nan
    return -speed if gear.reverse else speed


@kernel
def set_gear(belief: Belief, reverse: bool) -> None:
    belief.gear.reversals += reverse and not belief.gear.reverse
    belief.gear.reverse = reverse


@kernel
def is_steered(belief: Belief) -> bool:
    """Whether only the steering tells the turn, which then goes the other way in the other gear."""
    return belief.now - belief.gyro_at[2] > SILENCE and not belief.wheel_turned


@kernel
def trace(belief: Belief, speed: float, interval: float) -> None:
    gear, turn = belief.gear, motion.turn_rate(belief.state)[2] * interval
    turn = -turn if gear.reverse and is_steered(belief) else turn
    gear.path += speed * interval * cmath.exp(1j * (gear.turn + turn / 2))
    gear.turn += turn


@kernel
def watch_fixes(belief: Belief, sample: Sample, stated: float) -> None:
    """Compare the fixes' way since the standstill with the wheels' in either gear, until forwards is certain."""
    gear, receiver, fix = belief.gear, belief.receiver, complex(sample.value[0], sample.value[1])
    if gear.signed or not belief.placed:
        gear.watching = False
    elif gear.stopped_at > gear.fix_at:
        gear.watching, gear.fix_at = belief.now - gear.stopped_at < 2 * SILENCE, belief.now
        gear.fix, gear.place, gear.yaw = fix, complex(belief.state[s.X], belief.state[s.Y]), belief.state[s.YAW]
        gear.path, gear.turn = 0.0, 0.0
    elif gear.watching:
        heading, steered = cmath.exp(1j * gear.yaw), is_steered(belief)
        ahead, back = gear.path * heading, -(gear.path.conjugate() if steered else gear.path) * heading
        wandered = min(receiver.wander * stated * (belief.now - gear.fix_at), 2 * receiver.level)
        variance = wandered + 2 * receiver.white * stated + WAY_NOISE[0] ** 2 + (WAY_NOISE[1] * abs(ahead)) ** 2
        misses = abs(fix - gear.fix - ahead) ** 2 / variance, abs(fix - gear.fix - back) ** 2 / variance
        slow = abs(belief.recent_wheel_speed) < FASTEST_REVERSE / 2
        if not gear.reverse and slow and misses[0] - misses[1] > CERTAIN > 2 * misses[1]:
            change_gear(belief, back, -gear.turn if steered else gear.turn)
        elif misses[1] - misses[0] > CERTAIN:
            gear.watching = False
            if gear.reverse:
                change_gear(belief, ahead, gear.turn)
        gear.watching = gear.watching and (slow or gear.reverse)


@kernel
def change_gear(belief: Belief, way: complex, turn: float) -> None:
    """Put the vehicle where the other gear would have taken it from the standstill."""
    gear, state, covariance = belief.gear, belief.state, belief.covariance
    set_gear(belief, not gear.reverse)
    covariance[s.YAW, s.YAW] += (state[s.YAW] - gear.yaw - turn) ** 2 / 4
    state[s.X], state[s.Y], state[s.YAW] = (gear.place + way).real, (gear.place + way).imag, gear.yaw + turn
    state[s.VX] = gear.felt = belief.recent_wheel_speed = -belief.recent_wheel_speed
    kalman.forget(covariance, s.VX, state[s.VX] ** 2 + NOISE**2)
    if is_steered(belief):
        state[s.GYRO_Z] -= 2 * motion.turn_rate(state)[2]
        kalman.forget(covariance, s.GYRO_Z, s.FIRST_VARIANCE[s.GYRO_Z])
    for axis in range(2):
        covariance[s.X + axis, s.X + axis] += abs(way) ** 2 / 4
