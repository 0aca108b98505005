"""Following a plan: its own steering and acceleration, plus feedback.

    δ = δ_plan(t) − atan(k_e e + k_θ θ)
    a = a_plan(t) + k_v (v_plan(t) − v)

t is when the command will take effect, after the dead time and the lags. The offset e, heading error θ and speed v are
those predicted for then. The gains are the solver's, but at most k_e = wheelbase / ℓ², k_θ = 2 ζ wheelbase / ℓ and
k_v = 1 / SPEED_TIME, and at least half of that: the solver knows of no delay, and is very stiff against a constraint.
Errors then die out over the distance ℓ, which grows with the speed and the actuators' slowness.
"""

import math
from typing import NamedTuple

import numpy as np

from drive_stack.control.actuators import CREEPING, Actuators, clip
from drive_stack.core.arrays import Array
from drive_stack.core.driving import Command, Plan
from drive_stack.core.planar import Pose, wrap
from drive_stack.core.polylines import arc_length
from drive_stack.core.vehicle import Vehicle

DAMPING = 0.9  # ζ
SETTLING_TIME = 0.4  # s, of ℓ with instant actuators
SPEED_TIME = 1.0  # s
STRAIGHT = 1e-8  # 1/m
STANDING = 0.005  # m/s
STOP_NOTICE = 0.3  # s before the plan stands at which the stop is commanded
STOPPING_BRAKE = 1.0  # m/s², the least with which the last of the speed is taken off
HOLDING_BRAKE = 2.5  # m/s², enough for a slope of 1 in 4
ACCELERATION_ROOM = 0.1  # m/s² that the vehicle's speed controller may add


class Feedback(NamedTuple):
    offset: float  # k_e, rad/m
    heading: float  # k_θ
    speed: float  # k_v, 1/s


UNKNOWN_FEEDBACK = Feedback(math.nan, math.nan, math.nan)  # for a plan that the solver did not make


def bounded(gain: float, most: float) -> float:
    return max(gain, most / 2) if gain < most else most


def from_arc(pose: Pose, origin: Pose, steering: float, vehicle: Vehicle) -> Pose:
    """A pose as its distance along, offset from and heading to the arc that a steering angle drives from an origin."""
    x, y, yaw = origin.inverse().compose(pose)
    curvature = math.tan(steering) / vehicle.wheelbase
    if abs(curvature) < STRAIGHT:
        return Pose(x, y, yaw)
    turn, radii = math.atan2(curvature * x, 1 - curvature * y), math.hypot(curvature * x, 1 - curvature * y)
    return Pose(turn / curvature, (1 - radii) / curvature, wrap(yaw - turn))


def steering_feedback(error: Pose, speed: float, vehicle: Vehicle, gains: Feedback = UNKNOWN_FEEDBACK) -> float:
    """The angle to add for an `error` from the path."""
    settling = SETTLING_TIME + 2 * (vehicle.actuator_delay + vehicle.steering_lag)
    reach = max(1.5 * vehicle.wheelbase, abs(speed) * settling)
    by_offset = bounded(gains.offset, vehicle.wheelbase / reach**2)
    by_heading = bounded(gains.heading, 2 * DAMPING * vehicle.wheelbase / reach)
    return -math.atan(by_offset * error.y + by_heading * error.yaw)


def follow(plan: Plan, actuators: Actuators, now: float, gains: Feedback = UNKNOWN_FEEDBACK) -> Command:
    """The command to send now."""
    vehicle = actuators.vehicle
    ahead = actuators.predict(actuators.takes_effect(now))

    def planned(values: Array, lead: float = 0.0) -> float:
        return float(np.interp(ahead.time - plan.stamp + lead, plan.time, values))

    steering = planned(plan.steering) + actuators.steering_trim
    # Downhill, the trim would keep the brake on.
    moving_off = ahead.speed < CREEPING and planned(plan.acceleration) > 0
    acceleration = planned(plan.acceleration) + (max(actuators.drive_trim, 0.0) if moving_off else actuators.drive_trim)
    acceleration += bounded(gains.speed, 1 / SPEED_TIME) * (planned(plan.speed) - ahead.speed)
    on_arrival = actuators.predict(now + vehicle.actuator_delay).speed
    speed = min(on_arrival + acceleration * vehicle.speed_response, vehicle.max_speed)
    if speed <= 0 or planned(plan.speed, STOP_NOTICE) < STANDING:
        least = STOPPING_BRAKE - min(actuators.drive_trim, 0.0) if on_arrival > CREEPING else HOLDING_BRAKE
        speed, acceleration = 0.0, min(acceleration, -least)
    else:
        wanted = Pose(planned(plan.x), planned(plan.y), planned(plan.yaw))
        error = from_arc(ahead.pose, wanted, planned(plan.steering), vehicle)
        steering += steering_feedback(error, ahead.speed, vehicle, gains)
    limit = vehicle.max_acceleration if acceleration > 0 else vehicle.max_braking
    return Command(
        now,
        clip(steering, vehicle.max_steering_angle),
        vehicle.max_steering_rate,
        speed,
        min(abs(acceleration) + ACCELERATION_ROOM, limit),
        vehicle.max_jerk,
    )


def steering_along(plan: Plan, pose: Pose, speed: float, vehicle: Vehicle) -> float:
    """The road wheel angle that holds the plan's path by geometry alone. Past its end the path keeps its last bend."""
    nearest = int(np.argmin(np.hypot(plan.x - pose.x, plan.y - pose.y)))
    error = from_arc(pose, Pose(plan.x[nearest], plan.y[nearest], plan.yaw[nearest]), plan.steering[nearest], vehicle)
    along = arc_length(np.column_stack([plan.x, plan.y]))
    lead = abs(speed) * (vehicle.actuator_delay + vehicle.steering_lag)
    steering = float(np.interp(along[nearest] + error.x + lead, along, plan.steering))
    steering += steering_feedback(error, speed, vehicle)
    return float(clip(steering, vehicle.max_steering_angle))
