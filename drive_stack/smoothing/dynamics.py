"""From one knot to the next: where each state goes, and the shocks that make up Q.

White noise of density q on the last state of a chain reaches the state p integrals above it as τᵖ/p!, so over a step h

    Q[p, r] = q h^(p+r+1) / (p! r! (p + r + 1))

exactly. It is kept as its Cholesky factor, a shock for each column. The pose hangs on both chains: the position is
three integrals above the jerk, and the heading three, and the position four, above the steering acceleration. Those
links vanish at a stop, where a little noise on the pose itself keeps Q invertible.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import hilbert

from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.bicycle import SPEED_CHAIN, STEERING_CHAIN, Bicycle
from drive_stack.smoothing.circumstances import Circumstances
from drive_stack.smoothing.jets import Jet
from drive_stack.smoothing.noise import Noise, Source, Variances
from drive_stack.smoothing.states import PRIORS

# Densities are per √s. A pair is the density at rest, and what each m/s adds.
SNAP_DENSITY = 0.6  # m/s³
STEERING_DENSITY = 0.5  # rad/s², at rest
CALM_SPEED = 6.0  # m/s, above which a driver steers less and less
POSE_DENSITY = 5e-4  # m
HEADING_DENSITY = 2e-5  # rad
SIDESLIP_DENSITY = 0.015  # m, for each √(10 m/s)
CLIMB_DENSITY = (0.002, 0.003)  # m
SLOPE_DENSITY = (0.001, 0.0006)  # rad, of roll and pitch where no gyro follows them
SLOPE_TIME = 20.0  # s for which a road keeps its slope and camber
TILT_GYRO_DENSITY = 3e-4  # rad
PLAY_DENSITY = (1e-4, 0.03)  # 1/m: when driving straight, and for each 1/m of curvature
PLAY_TIME = 2.0  # s
WANDER_TIME = 25.0  # s, of the part of a receiver's error that a drive can show
NEW_MODE = 4.0  # a change in the stated variance by this factor is another kind of solution, such as RTK lost
DRIFTS = {s.DISTANCE_GAIN: Source.WHEEL_DRIFT, s.GYRO_BIAS_Z: Source.GYRO_DRIFT}
FIX_ERRORS = {
    s.FIX_ERROR_X: (r.FIX, np.real, Source.FIX_WANDER),
    s.FIX_ERROR_Y: (r.FIX, np.imag, Source.FIX_WANDER),
    s.FIX_ERROR_Z: (r.ALTITUDE, np.real, Source.ALTITUDE_WANDER),
}


class Shock(NamedTuple):
    reach: Mapping[str, Any]  # how far a unit of it moves each state
    variances: Variances


class Wander(NamedTuple):
    """A receiver's slow error along one axis: a Gauss-Markov process, of a learnt multiple of the stated variance."""

    level: Any  # m², its variance
    unseen: Any  # m², the rest of the stated variance, which changes too slowly to show
    kept: Any  # the share that is left after a step
    fresh: Variances


def wander_of(state: str, given: Circumstances, noise: Noise) -> Wander:
    channel, part, source = FIX_ERRORS[state]
    stated, multiple = part(given.stated(channel)), noise.overall[source]
    following, kept = np.r_[stated[1:], stated[-1]], math.exp(-given.drive.step / WANDER_TIME)
    is_new = np.maximum(following / stated, stated / following) > NEW_MODE
    fresh = {source: following * (1 - kept**2), Source.FIXED: is_new * following * max(multiple, 1.0)}
    return Wander(stated * multiple, stated * max(1.0 - multiple, 0.0), np.where(is_new, 0.0, kept), fresh)


def advance(x: Bicycle, given: Circumstances, wanders: Mapping[str, Wander]) -> dict[str, Jet]:
    """Each state that moves, a step later."""
    step = given.drive.step
    place, heading = x.pose_after(step, given.level, x.turn_rate_after(step / 2))
    later = {s.X: place.real, s.Y: place.imag, s.HEADING: heading}
    later |= {state: x.after(state, step) for state in SPEED_CHAIN + STEERING_CHAIN}
    later[s.ODOMETRY] = x[s.ODOMETRY] + (later[s.ODOMETRY] - x[s.ODOMETRY]) * (x[s.DISTANCE_GAIN] + 1.0)
    later |= {state: x[state] * wander.kept for state, wander in wanders.items()}
    later[s.PLAY] = x[s.PLAY] * math.exp(-step / PLAY_TIME)
    later[s.Z] = x[s.Z] + x.slope.direction().imag * (given.about.after(s.SPEED, step / 2).value * step)
    return later | _attitude_after(x, given)


def _attitude_after(x: Bicycle, given: Circumstances) -> dict[str, Jet]:
    """By the gyro where it has these axes. Elsewhere the road slowly comes level."""
    drive, kept = given.drive, np.exp(-given.drive.step / SLOPE_TIME * np.minimum(given.speed, 1.0))
    later = {s.ROLL: x[s.ROLL] * kept, s.PITCH: x[s.TILT_PITCH] - x.slope * kept}
    if not follows_attitude(given):
        return later
    turn = given.about.turn_rate_after(drive.step / 2).value
    (roll_rate, pitch_rate), sensed = _tilt_rates(given)
    rates = {
        s.ROLL: roll_rate - x[s.GYRO_BIAS_X] + x[s.PITCH] * turn,
        s.PITCH: pitch_rate - x[s.GYRO_BIAS_Y] - x[s.ROLL] * turn,
    }
    return {state: (x[state] + rate * drive.step) * sensed + later[state] * ~sensed for state, rate in rates.items()}


def follows_attitude(given: Circumstances) -> bool:
    return given.drive.has(*r.GYRO, r.FORCE_X, r.FORCE_Y)


def _tilt_rates(given: Circumstances) -> tuple[Any, Any]:
    """The gyro's x and y between each knot and the next, and where there are any."""
    rates = np.array([given.drive.channels[name].value for name in (r.GYRO_X, r.GYRO_Y)])
    rates = (rates + np.roll(rates, -1, axis=1)) / 2
    return np.nan_to_num(rates), np.isfinite(rates).all(axis=0)


def shocks(states: Sequence[str], given: Circumstances, wanders: Mapping[str, Wander]) -> Iterator[Shock]:
    yield from _motion_shocks(given)
    step, speed = given.drive.step, given.speed
    slope = (SLOPE_DENSITY[0] + SLOPE_DENSITY[1] * speed) ** 2 * step
    tilt: Variances = {Source.SLOPE: slope}
    if follows_attitude(given):
        sensed = _tilt_rates(given)[1]
        tilt = {Source.SLOPE: slope * ~sensed, Source.TILT_GYRO: TILT_GYRO_DENSITY**2 * step * sensed}
    curvature = np.abs(np.tan(given.about[s.STEERING].value)) / given.drive.geometry.vehicle.wheelbase
    own: dict[str, Variances] = {
        s.Z: {Source.CLIMB: (CLIMB_DENSITY[0] + CLIMB_DENSITY[1] * speed) ** 2 * step},
        s.ROLL: tilt,
        s.PITCH: tilt,
        s.PLAY: {Source.PLAY: (PLAY_DENSITY[0] + PLAY_DENSITY[1] * curvature) ** 2 * step},
        **{state: wander.fresh for state, wander in wanders.items()},
    }
    for state in states[len(s.MOTION) :]:
        walk = {DRIFTS.get(state, Source.FIXED): PRIORS[state].walk ** 2 * step}
        yield Shock({state: 1.0}, own.get(state, walk))


def _motion_shocks(given: Circumstances) -> Iterator[Shock]:
    step, forward, about = given.drive.step, given.forward, given.about
    left, turning = 1j * forward, about.turn_per_steering
    along = {s.ODOMETRY: 1.0, s.X: forward.real, s.Y: forward.imag}
    yield from chain_shocks(
        [{s.JERK: 1.0}, {s.ACCELERATION: 1.0}, {s.SPEED: 1.0}, along], step, {Source.SNAP: SNAP_DENSITY**2}
    )
    aside = left * turning * about[s.SPEED].value
    yield from chain_shocks(
        [*({state: 1.0} for state in STEERING_CHAIN[::-1]), {s.HEADING: turning}, {s.X: aside.real, s.Y: aside.imag}],
        step,
        {Source.STEERING_JERK: (STEERING_DENSITY / (1.0 + (given.speed / CALM_SPEED) ** 2)) ** 2},
    )
    pose, sliding = POSE_DENSITY**2 * step, SIDESLIP_DENSITY**2 * step * given.speed / 10.0
    yield Shock({s.X: forward.real, s.Y: forward.imag}, {Source.FIXED: pose, Source.SIDESLIP: sliding / 4})
    yield Shock({s.X: left.real, s.Y: left.imag}, {Source.FIXED: pose, Source.SIDESLIP: sliding})
    yield Shock({s.HEADING: 1.0}, {Source.FIXED: HEADING_DENSITY**2 * step})


def chain_shocks(levels: Sequence[Mapping[str, Any]], step: float, density: Variances) -> Iterator[Shock]:
    """`levels[p]` holds the states that are p integrals above the noise, each with its factor."""
    reaches = [step ** (order + 0.5) / math.factorial(order) for order in range(len(levels))]
    root = np.diag(reaches) @ np.linalg.cholesky(hilbert(len(levels)))
    for column in range(len(levels)):
        orders = range(column, len(levels))
        yield Shock({name: root[p, column] * factor for p in orders for name, factor in levels[p].items()}, density)
