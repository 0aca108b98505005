"""Following a plan: its own steering and acceleration, read early by the actuators' lag, plus feedback.

    δ = δ_plan(t + steering_lag + tyre_lag) − wheelbase · (e / ℓ² + 2 ζ θ / ℓ)
    a = a_plan(t + drive_lag) + (v_plan(t) − v) / SPEED_TIME

t is when the command will reach the actuators, and the offset e, heading error θ and speed v are those predicted for
then. Errors die out over the distance ℓ, which grows with the speed and the actuators' slowness.
"""

import math

import numpy as np

from drive_stack.control.actuators import Actuators, clip, tyre_lag
from drive_stack.core.arrays import Array
from drive_stack.core.driving import Command, Plan
from drive_stack.core.planar import Pose
from drive_stack.core.polylines import arc_length
from drive_stack.core.vehicle import Vehicle

DAMPING = 0.9  # ζ
SETTLING_TIME = 0.4  # s, of ℓ with instant actuators
SPEED_TIME = 1.0  # s
STANDING = 0.05  # m/s
STOPPING_BRAKE = 1.0  # m/s², the least with which the last of the speed is taken off
HOLDING_BRAKE = 2.5  # m/s², enough for a slope of 1 in 4
ACCELERATION_ROOM = 0.1  # m/s² that the vehicle's speed controller may add


def steering_feedback(error: Pose, speed: float, vehicle: Vehicle) -> float:
    """The angle to add for a pose `error`, given in the frame of the pose that was wanted."""
    settling = SETTLING_TIME + 2 * (vehicle.actuator_delay + vehicle.steering_lag)
    reach = max(1.5 * vehicle.wheelbase, abs(speed) * settling)
    return -math.atan(vehicle.wheelbase * (error.y / reach**2 + 2 * DAMPING * error.yaw / reach))


def follow(plan: Plan, actuators: Actuators, now: float) -> Command:
    """The command to send now."""
    vehicle = actuators.vehicle
    ahead = actuators.predict(now + vehicle.actuator_delay)

    def planned(values: Array, lead: float = 0.0) -> float:
        return float(np.interp(ahead.time - plan.stamp + lead, plan.time, values))

    steering = planned(plan.steering, vehicle.steering_lag + tyre_lag(ahead.speed)) + actuators.steering_trim
    acceleration = planned(plan.acceleration, vehicle.drive_lag) + actuators.drive_trim
    acceleration += (planned(plan.speed) - ahead.speed) / SPEED_TIME
    speed = min(ahead.speed + acceleration * vehicle.speed_response, vehicle.max_speed)
    if speed <= 0 or planned(plan.speed, vehicle.speed_response) < STANDING / 10:
        speed, acceleration = 0.0, min(acceleration, -STOPPING_BRAKE if ahead.speed > STANDING else -HOLDING_BRAKE)
    else:
        wanted = Pose(planned(plan.x), planned(plan.y), planned(plan.yaw))
        steering += steering_feedback(wanted.inverse().compose(ahead.pose), ahead.speed, vehicle)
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
    error = Pose(plan.x[nearest], plan.y[nearest], plan.yaw[nearest]).inverse().compose(pose)
    curvature = math.tan(plan.steering[nearest]) / vehicle.wheelbase
    turn = math.atan2(curvature * error.x, 1 - curvature * error.y)
    passed = turn / curvature if abs(turn) > 1e-9 else error.x  # along the arc through the nearest point
    on_arc = Pose(passed * float(np.sinc(turn / math.pi)), passed * turn / 2 * np.sinc(turn / math.tau) ** 2, turn)
    along = arc_length(np.column_stack([plan.x, plan.y]))
    lead = abs(speed) * (vehicle.actuator_delay + vehicle.steering_lag)
    steering = float(np.interp(along[nearest] + passed + lead, along, plan.steering))
    steering += steering_feedback(on_arc.inverse().compose(error), speed, vehicle)
    return float(clip(steering, vehicle.max_steering_angle))
