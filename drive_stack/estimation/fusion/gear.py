"""The gear, for a wheel speed that has no sign, as a speedometer's has not. One negative speed ends the question.

The gear can change only at about a standstill. Just after one, the integral of the accelerometer tells it, and without
an accelerometer the way that the fixes move. Where neither is sure, the vehicle is taken to drive forwards.
"""

import cmath
import math

from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.placement import lose_track
from drive_stack.estimation.fusion.readings import follow
from drive_stack.estimation.records import SILENCE, Belief, Sample, is_inertial

SURE = 0.12  # m/s backwards, by the wheels or by the accelerometer
NOISE = 0.03  # m/s of either, which means nothing
STANDSTILL = (0.15, 1.0)  # m/s, and m/s² by which the speed may have been lower between two samples
DECIDING_TIME = 2.0  # s after a standstill for which the accelerometer is heard
DECIDING_WAY = (0.3, 4.0)  # m, and standard deviations of the fixes, that are driven before they are heard
REVERSE_LIMITS = (7.0, 60.0)  # m/s and m; faster or further, it was the heading or the IMU that faced backwards


@kernel
def feel(belief: Belief, seconds: float) -> None:
    """Carry the speed on by the accelerometer alone, which the wheels could not outvote."""
    gear, state = belief.gear, belief.state
    if belief.now - gear.stopped_at > DECIDING_TIME or not is_inertial(belief):
        gear.felt = state[s.VX]
    else:
        gear.felt += (state[s.FORCE_X] - state[s.FORCE_BIAS_X] + s.GRAVITY * math.sin(state[s.PITCH])) * seconds


@kernel
def with_sign(belief: Belief, speed: float, interval: float) -> float:
    """A wheel speed with the sign of the gear; NaN while that is in doubt."""
    gear = belief.gear
    if gear.signed or speed < -SURE:
        gear.signed, gear.reverse, gear.reversals = True, False, 0
        return speed
    if speed < STANDSTILL[0] + STANDSTILL[1] * interval:
        gear.stopped_at, gear.way = belief.now, 0.0
        gear.reverse = gear.reverse and is_inertial(belief)
    gear.way += speed * interval
    may_reverse = speed < REVERSE_LIMITS[0] and gear.way < REVERSE_LIMITS[1]
    if belief.now - gear.stopped_at < DECIDING_TIME and is_inertial(belief) and may_reverse:
        backwards = min(-gear.felt, speed)
        set_gear(belief, backwards > (NOISE if gear.reverse else SURE))
        if backwards > NOISE and not gear.reverse:
            return math.nan
        gear.felt = follow(gear.felt, -speed if gear.reverse else speed, interval, DECIDING_TIME)
    if gear.reverse and not may_reverse:
        gear.reverse, gear.reversals = False, gear.reversals - 1
        lose_track(belief, s.CALIBRATION)
    return -speed if gear.reverse else speed


@kernel
def set_gear(belief: Belief, reverse: bool) -> None:
    belief.gear.reversals += reverse and not belief.gear.reverse
    belief.gear.reverse = reverse


@kernel
def watch_fixes(belief: Belief, sample: Sample, stated: float) -> None:
    """Go into reverse if, since the standstill, the fixes have moved back as far as the wheels say forwards."""
    gear, receiver = belief.gear, belief.receiver
    fix, odom = complex(sample.value[0], sample.value[1]), complex(belief.odom[0], belief.odom[1])
    if gear.signed or is_inertial(belief) or not belief.placed:
        gear.watching = False
    elif gear.stopped_at > gear.fix_at:
        gear.watching = belief.now - gear.stopped_at < 2 * SILENCE
        gear.fix, gear.odom, gear.odom_yaw, gear.fix_at = fix, odom, belief.odom[3], belief.now
    elif gear.watching:
        wheeled = (odom - gear.odom) * cmath.exp(1j * (belief.state[s.YAW] - belief.odom[3]))
        wandered = min(receiver.wander * stated * (belief.now - gear.fix_at), 2 * receiver.level)
        gear.watching = abs(wheeled) < DECIDING_WAY[0] + DECIDING_WAY[1] * math.sqrt(
            wandered + 2 * receiver.white * stated
        )
        if not gear.watching and abs(fix - gear.fix + wheeled) < abs(wheeled) * 2 / 3:
            set_gear(belief, True)
            belief.state[s.VX] = -abs(belief.recent_wheel_speed)
            belief.covariance[s.VX, s.VX] += belief.recent_wheel_speed**2
            for axis in range(2):
                belief.covariance[s.X + axis, s.X + axis] += abs(wheeled) ** 2
            if belief.now - belief.gyro_at[2] > SILENCE:  # the steering turned it the wrong way
                belief.covariance[s.YAW, s.YAW] += (belief.odom[3] - gear.odom_yaw) ** 2
