"""The gear, for a wheel speed that has no sign, as a speedometer's has not. One negative speed ends the question.

The gear can change only at about a standstill. Just after one, the integral of the accelerometer tells it, or else
the way that the fixes move. Where neither is sure, the vehicle is taken to drive forwards.
"""

import cmath
import math

from drive_stack.core.sensors import Vector
from drive_stack.estimation import motion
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
DECIDING_WAY = (0.3, 4.0)  # m, and standard deviations of the fixes, that are driven before they are heard
REVERSE_LIMITS = (7.0, 60.0)  # m/s and m; faster or further, it was the heading or the IMU that faced backwards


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
        gear.stopped_at, gear.way = belief.now, 0.0
        gear.reverse = gear.reverse and is_inertial(belief)
    gear.way += speed * interval
    if speed > REVERSE_LIMITS[0] or gear.way > REVERSE_LIMITS[1]:
        if gear.reverse:
            gear.reverse, gear.reversals = False, gear.reversals - 1
            lose_track(belief, s.SIZE)  # the calibration was bent to fit
    elif is_feeling(belief):
        felt = gear.felt + motion.velocity(belief.state, minus(place, read(belief.arm, 0)))[0] - belief.state[s.VX]
        backwards = min(-felt, speed)
        set_gear(belief, backwards > (NOISE if gear.reverse else SURE))
        gear.felt += follow(felt, -speed if gear.reverse else speed, interval, DECIDING_TIME) - felt
        gear.watching = gear.watching and not gear.reverse and not (speed > SURE and felt > 0.7 * speed)
        if backwards > NOISE and not gear.reverse:
            return math.nan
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
    if gear.signed or not belief.placed:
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
            belief.state[s.VX] = gear.felt = -abs(belief.recent_wheel_speed)
            belief.covariance[s.VX, s.VX] += belief.recent_wheel_speed**2
            for axis in range(2):
                belief.covariance[s.X + axis, s.X + axis] += abs(wheeled) ** 2
            if belief.now - belief.gyro_at[2] > SILENCE:  # the steering turned it the wrong way
                belief.covariance[s.YAW, s.YAW] += (belief.odom[3] - gear.odom_yaw) ** 2
