"""The odometry's and the steering's units, signs and axes."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from drive_stack.configuration import Parameters
from drive_stack.core.declaration import is_set
from drive_stack.offline.diagnosis.agreement import SLOW, gain, nearest_unit, size, together
from drive_stack.offline.diagnosis.findings import Finding, Level, rounded, unusable
from drive_stack.offline.diagnosis.imu import CLEAR_MISFIT, CLEAR_TURN, DEGREE, LEAST_TURN, TURN_BIAS, force_gain
from drive_stack.offline.diagnosis.series import CELL, Series
from drive_stack.offline.diagnosis.signals import MULTIPATH_SPAN, SPANS, TYPICAL_RATIO, Signals

SPEED_UNITS = {"km/h": 1 / 3.6, "mph": 0.44704, "knots": 0.514444, "cm/s": 0.01, "mm/s": 0.001}
SPEED_TOLERANCE = (1.12, 1.35)  # ratios to the ground speed that are worth a warning, and that are a fault
UNIT_TOLERANCE = 1.07
TIGHT = 0.25  # the interquartile range of that ratio over its median, if it is a matter of scale
SIDEWAYS_SHARE = 0.05  # of the way, that may be driven more sideways than along
LEAST_WAY = 20.0  # m
CLEAR_WAY = 100.0  # m by the fixes that no parked receiver wanders
DRIVING = 3.0  # m/s
STEADY_HEADING = 40.0  # s for which odometry keeps its axes, near enough
FAR_BACKWARDS = 250.0  # m
MOSTLY = 0.8
STEERING_RANGE = (0.3, 3.0)  # the turn over what the steering implies, for any wheelbase, ratio and understeer
WHEEL_TURN_TOLERANCE = 4.0  # a skid-steered robot's wheels may claim twice the turn
SKID = (0.15, 0.1)  # rad/s between the wheels' turn rate and the gyro's, for this share of the time


def check_axes(signals: Signals) -> Iterator[Finding]:
    along, across = np.abs(together(signals.speed, signals.lateral_speed))
    way = np.hypot(along, across) * CELL
    if way[across > along].sum() > max(SIDEWAYS_SHARE * way.sum(), LEAST_WAY):
        signals.speed = signals.speed.holding(np.hypot(signals.speed.values, signals.lateral_speed.on(signals.speed)))
        problem = "the odometry's twist is in world axes: it has the vehicle drive sideways"
        cure = "send it in the axes of its child_frame_id"
        yield Finding(Level.FAULT, "wheel", "world axes", problem, cure, {"wiring.wheel.in_world_axes": True})


def check_speed(signals: Signals, parameters: Parameters) -> Iterator[Finding]:
    yield from filter(None, [_dead(signals) or _projected(signals) or _radians(signals) or _scale(signals, parameters)])


def _dead(signals: Signals) -> Finding | None:
    """One of the two stands perfectly still while the other covers ground."""
    speeds, places = together(signals.speed, signals.place)
    if not len(speeds):
        return None
    extent, turns = np.abs(places - places[0]).max(), size(signals.blurred(signals.yaw_rate()).changes(SLOW).known)
    if not speeds.any() and extent > CLEAR_WAY and (turns > CLEAR_TURN / 2 or _steady_way(signals) > CLEAR_WAY):
        signals.drop("wheel")
        problem = f"the odometry's speed is always zero, while the fixes cover {extent:.0f} m"
        return unusable("wheel", "no speed", problem, "fill in twist.twist.linear.x")
    if extent < 1e-3 and (way := np.abs(speeds).sum() * CELL) > CLEAR_WAY:
        signals.drop("gnss")
        problem = f"the fixes never move, while the wheels cover {way:.0f} m"
        return unusable("gnss", "frozen", problem, "have its driver send no fix when it has none")
    return None


def _steady_way(signals: Signals) -> float:
    """The way that the fixes cover at a pace which they keep up, as neither a jump nor multipath does."""
    brief, lasting = np.abs(together(signals.place.rate(SPANS[0]), signals.place.rate(MULTIPATH_SPAN)))
    return float(brief[(lasting > DRIVING) & (np.abs(brief - lasting) < TIGHT * lasting)].sum() * CELL)


def _projected(signals: Signals) -> Finding | None:
    """World axes again, where only x is filled in: the speed is the fixes' velocity along a fixed direction."""
    view = signals.for_fixes()[-1]
    speeds, velocity = together(signals.speed.smoothed(view.span), signals.place.rate(view.span))
    ways, ground = together(
        signals.speed.holding(np.abs(signals.speed.values)).smoothed(view.span), view.ground_speed()
    )
    if size(ways) < 1 or len(ways) * CELL < 3 * view.span or not (moving := view.is_clear(ground)).any():
        return None
    as_body = np.quantile(np.abs(ways - ground * np.median(ways[moving] / ground[moving])), 0.7)
    table = np.column_stack([speeds, velocity.real, velocity.imag])
    stretches = np.array_split(table, max(round(len(table) * CELL / STEADY_HEADING), 1))
    misses = [each[:, 0] - each[:, 1:] @ np.linalg.lstsq(each[:, 1:], each[:, 0], rcond=None)[0] for each in stretches]
    as_world = size(np.concatenate(misses))
    if as_body < TIGHT * size(ways) or as_world > min(as_body / 3, TIGHT / 2 * size(ways)):
        return None
    signals.drop("wheel")
    problem = "the odometry's twist is in world axes: its x follows a fixed direction, not the vehicle"
    return unusable("wheel", "world axes", problem, "send it in the axes of its child_frame_id")


def _radians(signals: Signals) -> Finding | None:
    speeds, ground = map(size, together(signals.speed, signals.for_fixes()[-1].ground_speed()))
    if not (signals.near_null_island and speeds > 1 and ground and nearest_unit(ground / speeds, {"": DEGREE}, 1.5)):
        return None
    signals.drop("gnss")
    return unusable("gnss", "not degrees", "the fixes' latitude and longitude are in radians", "send degrees")


def _speed_ratios(signals: Signals) -> list[float]:
    """The quartiles of the ground speed over the odometry's; none if the drive is too short."""
    on_course = signals.ground_speed().where(np.isfinite(signals.course_rate().values))
    speeds, ground = together(signals.speed.smoothed(signals.span), on_course)
    moving = signals.is_clear(ground) & (speeds != 0)
    if ground[moving].sum() * CELL < LEAST_WAY or moving.sum() * CELL < 3 * signals.span:
        return []
    return list(np.quantile(ground[moving] / np.abs(speeds[moving]), [0.25, 0.5, 0.75]).tolist())


def _scale(signals: Signals, parameters: Parameters) -> Finding | None:
    """Noise lengthens the fixes' way and bends shorten it, so a span that bears the wheels out settles the matter."""
    ratios = list(filter(None, map(_speed_ratios, signals.for_fixes())))
    if not ratios or any(nearest_unit(factor, {"": 1.0}, SPEED_TOLERANCE[0]) for _, factor, _ in ratios):
        return None
    low, factor, high = ratios[-1]
    if high - low > min(TIGHT * factor, abs(factor - 1) / 2) and high * SPEED_TOLERANCE[1] > 1:
        return None
    if unit := nearest_unit(factor, SPEED_UNITS, UNIT_TOLERANCE):
        return _speed_scale(Level.FAULT, unit[1], "speed units", f"is in {unit[0]}", "send m/s", signals, parameters)
    level = Level.WARNING if nearest_unit(factor, {"": 1.0}, SPEED_TOLERANCE[1]) else Level.FAULT
    cure = "check the wheels' radius, the encoders' ticks, and that the twist is not in world axes"
    return _speed_scale(
        level, factor, "speed scale", f"is {1 / factor:.3g} times the fixes'", cure, signals, parameters
    )


def check_direction(signals: Signals, parameters: Parameters) -> Iterator[Finding]:
    """A drive nearly all in reverse is believed if the accelerometer bears it out, or if it is short and slow."""
    speeds = signals.speed.known
    backwards, way = -speeds[speeds < 0].sum() * CELL, np.abs(speeds).sum() * CELL
    if backwards < max(MOSTLY * way, LEAST_WAY):
        if backwards > max((1 - MOSTLY) * way, FAR_BACKWARDS):
            problem = f"the odometry has the vehicle drive {backwards:.0f} m of {way:.0f} m in reverse"
            cure = "if it did not, the twist is in world axes: send it in those of its child_frame_id"
            yield Finding(Level.WARNING, "wheel", "much reverse", problem, cure)
        return
    signals.speed = signals.speed.scaled(-1.0)
    fit, is_far = force_gain(signals), signals.is_far_or_fast(signals.speed)
    signals.speed = signals.speed.scaled(-1.0)
    if abs(cmath.phase(fit.factor)) < math.pi / 2 if fit else is_far:
        fault, cure = "is negative when driving forwards", "send it positive forwards"
        yield _speed_scale(Level.FAULT, -1.0, "speed sign", fault, cure, signals, parameters)


def _speed_scale(
    level: Level, factor: float, kind: str, fault: str, cure: str, signals: Signals, parameters: Parameters
) -> Finding:
    signals.speed, signals.speed_factor = signals.speed.scaled(factor), signals.speed_factor * factor
    scale = rounded(parameters.wiring.wheel.speed_scale * signals.speed_factor)
    return Finding(level, "wheel", kind, f"the odometry's speed {fault}", cure, {"wiring.wheel.speed_scale": scale})


def check_wheel_turn(signals: Signals, parameters: Parameters) -> Iterator[Finding]:
    truth = signals.blurred(signals.yaw_rate()) if len(signals.yaw_rate()) else signals.course_rate()
    fit = gain(signals.blurred(signals.wheel_turn), truth, LEAST_TURN, TURN_BIAS)
    unit = fit and nearest_unit(fit.factor.real, {"rad/s": 1.0, "degrees a second": DEGREE}, WHEEL_TURN_TOLERANCE)
    if unit and unit[1] != 1:
        signals.wheel_turn = signals.wheel_turn.scaled(unit[1])
        faults = ["has the wrong sign"] * (unit[1] < 0) + [f"is in {unit[0]}"] * (abs(unit[1]) != 1)
        settings = {"wiring.wheel.turn_rate_scale": rounded(parameters.wiring.wheel.turn_rate_scale * unit[1])}
        problem, cure = f"the odometry's turn rate {' and '.join(faults)}", "send rad/s, positive to the left"
        yield Finding(Level.FAULT, "wheel", "turn rate", problem, cure, settings)
    elif not len(signals.place):
        apart = np.abs(np.subtract(*together(signals.blurred(signals.wheel_turn), truth))) > SKID[0]
        if apart.sum() > SKID[1] * len(apart):
            problem = f"the wheels skid or spin: their turn rate is not the gyro's for {apart.mean():.0%} of the time"
            cure = "add fixes, without which the track may be far off"
            yield Finding(Level.WARNING, "wheel", "skid", problem, cure)


def check_steering(signals: Signals, parameters: Parameters) -> Iterator[Finding]:
    turn, implied = signals.best_turn(), signals.steered_turn(parameters)
    steered, turned = together(implied, turn)
    if len(steered) and not np.ptp(signals.steering.known) and size(turned - np.median(turned)) > CLEAR_TURN:
        problem = "the steering angle never changes, while the vehicle turns"
        yield unusable("steering", "frozen", problem, "fill in the joint's position")
    elif fit := gain(implied, turn, LEAST_TURN, TURN_BIAS):
        factor, at_wheel = fit.factor.real, signals.at_steering_wheel
        ratio = parameters.vehicle.steering_ratio if is_set(parameters.vehicle.steering_ratio) else TYPICAL_RATIO
        other_joint = ("the road wheels' angle", ratio) if at_wheel else ("the steering wheel's angle", 1 / ratio)
        units = {"": 1.0, "in degrees": DEGREE, other_joint[0]: other_joint[1]}
        units |= {} if at_wheel else {f"{other_joint[0]} in degrees": DEGREE / ratio}
        unit = nearest_unit(factor, units, STEERING_RANGE[1])
        if not unit and fit.size > CLEAR_TURN and fit.misfit < CLEAR_MISFIT:
            unit = f"{1 / abs(factor):.3g} times what the vehicle's turns imply", factor
        if unit and unit[1] != 1:
            faults = ["has the wrong sign"] * (factor < 0) + [f"is {unit[0]}"] * bool(unit[0])
            cure = "send radians, positive to the left"
            cure += ", as joint `steering` (road wheels) or `steering_wheel`" if "wheel" in unit[0] else ""
            settings = {"wiring.steering.angle_scale": rounded(parameters.wiring.steering.angle_scale * unit[1])}
            kind = "steering sign" if unit[1] == -1 else "steering units"
            yield Finding(Level.FAULT, "steering", kind, f"the steering angle {' and '.join(faults)}", cure, settings)


def curvature(signals: Signals) -> Series:
    """Of the path, where the vehicle moves."""
    speed = signals.best_speed().smoothed(signals.span)
    speed = speed.where(np.abs(speed.values) > 1.5)
    return speed.holding(signals.best_turn().on(speed) / speed.values)
