"""The IMU's units, signs and mount."""

import cmath
import math
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.configuration import Parameters
from drive_stack.core.arrays import Array
from drive_stack.estimation.states import GRAVITY
from drive_stack.offline.diagnosis.agreement import SLOW, Gain, gain, nearest_unit, size, together, usual_angle
from drive_stack.offline.diagnosis.findings import Finding, Level, rounded
from drive_stack.offline.diagnosis.series import Series
from drive_stack.offline.diagnosis.signals import Signals, X, Y, Z

DEGREE = math.pi / 180
FORCE_UNITS = {"g": GRAVITY, "mg": GRAVITY / 1000, "cm/s²": 0.01, "ft/s²": 0.3048}
GRAVITY_RANGE = (0.75, 1.4)  # g, the median size of the specific force; a skid pad reaches 1.3
STEADY = 0.25  # the interquartile range of that size over its median, if it is gravity's
STRAIGHT = 0.05  # rad/s; in a bend the specific force is not upright
LARGEST_TILT = (math.radians(25), math.radians(50))  # when driving straight, as on the steepest street; and in a bend
LARGEST_YAW = math.radians(30)
SQUARE = math.radians(12)  # a mount within this of right angles is taken to have them
FASTEST_TURN = 5.0  # rad/s for a whole second
TURN_TOLERANCE = 1.5  # the ratio by which two sound turn rates may differ
LEAST_TURN, CLEAR_TURN, TURN_BIAS = 0.0015, 0.03, 0.08  # rad/s
CLEAR_MISFIT = 0.15  # for a factor that is no known mistake
LEAST_SPANS = 5  # over which the fixes must show the turns, or multipath could mimic them
DEAD = 1e-9  # rad/s
LEAST_ACCELERATION = 0.15  # m/s²
FOUND_MOUNTS = ("NED axes", "gravity not up", "turned")  # the kinds of fault that the smoother puts right by itself
FLIP = np.diag([1.0, -1.0, -1.0])  # half a turn about x


def check_accelerometer(signals: Signals, parameters: Parameters) -> Iterator[Finding]:
    """By gravity: its size gives the units."""
    sizes = np.linalg.norm(signals.force.smoothed(1.0).known, axis=-1) if signals.has_gravity else ()
    if not len(sizes):
        return
    low, middle, high = np.quantile(sizes, [0.25, 0.5, 0.75])
    if GRAVITY_RANGE[0] < middle / GRAVITY < GRAVITY_RANGE[1]:
        return
    if high - low < STEADY * middle and (unit := nearest_unit(GRAVITY / middle, FORCE_UNITS, 1.15)):
        yield _force_units(*unit, signals, parameters)
    else:
        problem = f"the IMU's acceleration has no gravity in it (it is typically {middle:.2f} m/s²)"
        yield _without_force("gravity removed", problem, "send the raw acceleration, with +9.8 up at rest", signals)


def level(signals: Signals) -> Array | None:
    """Turn the mount so that gravity is up. If it was not, returns where it pointed in base_link."""
    force = signals.force.smoothed(1.0)
    if not (signals.has_gravity and len(force.known)):
        return None
    turning = signals.gyro.smoothed(1.0).on(force) if len(signals.gyro) else np.full_like(force.values, np.nan)
    straight = force.where(np.linalg.norm(turning, axis=1, keepdims=True) < STRAIGHT).known
    is_straight = len(straight) > len(force.known) / 10
    up = signals.mount @ np.median(straight if is_straight else force.known, axis=0)
    up /= np.linalg.norm(up)
    if up[Z] > math.cos(LARGEST_TILT[not is_straight]):
        return None
    flip = FLIP if up[Z] < -math.cos(LARGEST_TILT[1]) else np.eye(3)
    axis, angle = np.cross(flip @ up, np.eye(3)[Z]), math.acos(min((flip @ up)[Z], 1))
    turn = Rotation.from_rotvec(axis / np.sinc(angle / math.pi))
    signals.mount = turn.as_matrix() @ flip @ signals.mount
    return up


def check_gyro(signals: Signals, parameters: Parameters) -> tuple[list[Finding], bool]:
    """Its units; and whether it turns against the fixes, for which the mount or the accelerometer may be to blame."""
    views = signals.for_fixes()
    felt, driven = together(views[0].blurred(signals.yaw_rate()), views[0].course_rate())
    if len(felt) and size(felt) < DEAD and size(driven) > CLEAR_TURN:
        signals.gyro = Series()
        problem, cure = "the IMU's yaw rate is always zero", "fill in angular_velocity, or mark it as not measured"
        return [Finding(Level.LEFT_OUT, "imu", "no gyro", problem, cure, {"wiring.imu.turn_rate_scale": 0.0})], False
    by_fixes, turn = next(filter(None, map(_gain_by_fixes, views)), None), signals.blurred(signals.yaw_rate())
    by_wheels = (gain(turn, each, LEAST_TURN, TURN_BIAS) for each in signals.wheel_turns(parameters))
    best = next(filter(None, (by_fixes, *by_wheels)), None)
    factor, inverted = abs(best.factor) if best else 1.0, bool(by_fixes and by_fixes.factor.real < 0)
    rates = np.abs(signals.gyro.smoothed(1.0).known)
    if (len(rates) and np.quantile(rates, 0.99) > FASTEST_TURN) or nearest_unit(factor, {"": DEGREE}, 2.5):
        return [gyro_scale(DEGREE, "degrees", "are in degrees a second", "send rad/s", signals, parameters)], inverted
    if nearest_unit(factor, {"": 1.0}, TURN_TOLERANCE):
        return [], inverted
    if by_fixes and by_fixes.size > CLEAR_TURN and by_fixes.misfit < CLEAR_MISFIT:
        problem = f"are {1 / factor:.3g} times what the fixes show"
        return [gyro_scale(factor, "gyro scale", problem, "check its range setting", signals, parameters)], inverted
    return [], False


def _gain_by_fixes(signals: Signals) -> Gain | None:
    fit = gain(signals.blurred(signals.yaw_rate()), signals.course_rate(), LEAST_TURN, TURN_BIAS)
    return fit if fit and fit.seconds > LEAST_SPANS * signals.span else None


def gyro_scale(factor: float, kind: str, fault: str, cure: str, signals: Signals, parameters: Parameters) -> Finding:
    signals.gyro, signals.gyro_factor = signals.gyro.scaled(factor), signals.gyro_factor * factor
    scale = rounded(parameters.wiring.imu.turn_rate_scale * signals.gyro_factor)
    return Finding(
        Level.FAULT, "imu", kind, f"the IMU's turn rates {fault}", cure, {"wiring.imu.turn_rate_scale": scale}
    )


def force_gain(signals: Signals, mirrored: bool = False) -> Gain | None:
    """What makes the vehicle's acceleration of the level specific force. Its angle is the IMU's yaw."""
    force, expected = _accelerations(signals)
    return gain(force.holding(np.conj(force.values)) if mirrored else force, expected, LEAST_ACCELERATION, math.inf)


def _accelerations(signals: Signals) -> tuple[Series, Series]:
    """The level specific force and v̇ + i v ω, less what a bias or a slope adds."""
    speed, force = signals.best_speed(), signals.blurred(signals.level_force())
    across = speed.smoothed(signals.span).values * signals.best_turn().on(speed)
    expected = speed.holding(speed.rate(signals.span).values + 1j * across)
    return force.where(np.isfinite(expected.on(force))).changes(SLOW), expected.changes(SLOW)


def check_mount(signals: Signals, parameters: Parameters, given: Array, up: Array | None) -> Iterator[Finding]:
    """`given` is the mount that TF and the parameters state, and `up` where gravity pointed by it, if not up."""
    fit, mirrored = force_gain(signals), force_gain(signals, mirrored=True)
    if mirrored and (not fit or mirrored.misfit < fit.misfit / 2) and mirrored.misfit < 0.3:
        problem = "the IMU's accelerometer has left-handed axes"
        yield _without_force("mirrored", problem, "send x forward, y left and z up", signals)
        fit = None
    if fit and not signals.has_gravity and (unit := nearest_unit(abs(fit.factor), FORCE_UNITS, 1.4)):
        yield _force_units(*unit, signals, parameters)
    facing = cmath.phase(fit.factor) if fit else None if up is None else usual_angle(*_accelerations(signals))
    yaw = facing if facing is not None and (up is not None or abs(facing) > LARGEST_YAW) else 0.0
    signals.mount = Rotation.from_euler("z", yaw).as_matrix() @ signals.mount
    if np.allclose(signals.mount, given):
        return
    correction = signals.mount @ given.T
    if Rotation.from_matrix(correction @ FLIP).magnitude() < SQUARE:
        kind = "NED axes" if signals.has_gravity else "planar NED axes"
        problem = "the IMU's axes are forward, right and down (NED), not forward, left and up"
    elif up is not None:
        kind, problem = "gravity not up", f"the IMU feels gravity {_direction(up)}, not on +z"
    else:
        kind, problem = "turned", f"the IMU is turned by {math.degrees(yaw):.0f}° about the vertical"
    if facing is None:
        problem += " (the drive does not show which way it faces)"
    yield Finding(Level.FAULT, "imu", kind, problem, "put its rotation in /tf_static", _angles(signals.mount))


def negate_force(signals: Signals, parameters: Parameters) -> Finding:
    problem = "the IMU's acceleration has the wrong sign: it points down at rest, while its gyro is upright"
    return _force_scale(-1.0, "acceleration sign", problem, "send +9.8 up at rest", signals, parameters)


def _force_units(name: str, factor: float, signals: Signals, parameters: Parameters) -> Finding:
    problem = f"the IMU's acceleration is in {name}"
    return _force_scale(factor, "acceleration units", problem, "send m/s²", signals, parameters)


def _force_scale(
    factor: float, kind: str, problem: str, cure: str, signals: Signals, parameters: Parameters
) -> Finding:
    signals.force, signals.force_factor = signals.force.scaled(factor), signals.force_factor * factor
    scale = rounded(parameters.wiring.imu.acceleration_scale * signals.force_factor)
    return Finding(Level.FAULT, "imu", kind, problem, cure, {"wiring.imu.acceleration_scale": scale})


def _without_force(kind: str, problem: str, cure: str, signals: Signals) -> Finding:
    signals.force = Series()
    return Finding(Level.LEFT_OUT, "imu", kind, problem, cure, {"wiring.imu.acceleration_scale": 0.0})


def _direction(up: Array) -> str:
    axis = int(np.abs(up).argmax())
    if abs(up[axis]) > math.cos(SQUARE):
        return f"on {'+' if up[axis] > 0 else '-'}{'xyz'[axis]}"
    return f"along ({up[X]:.2f}, {up[Y]:.2f}, {up[Z]:.2f})"


def _angles(mount: Array) -> dict[str, float | bool]:
    square = np.rint(mount)
    if np.allclose(square @ square.T, np.eye(3)) and Rotation.from_matrix(square.T @ mount).magnitude() < SQUARE:
        mount = square
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # at a pitch of 90° roll and yaw are one angle, and any split will do
        angles = Rotation.from_matrix(mount).as_euler("xyz")
    names = "imu.mount.roll", "imu.mount.pitch", "imu.mount.yaw"
    return {name: round(float(angle), 4) + 0.0 for name, angle in zip(names, angles, strict=True)}
