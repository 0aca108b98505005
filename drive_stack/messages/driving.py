"""Plans, paths and commands."""

from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.driving import Command, Plan
from drive_stack.core.planar import Pose
from drive_stack.messages.fields import New, read_time, stamped, write_pose, write_time

STATES = ("x", "y", "yaw", "speed", "acceleration", "steering")


def read_command(message: Any) -> Command:
    drive = message.drive
    return Command(
        read_time(message.header.stamp),
        drive.steering_angle,
        drive.steering_angle_velocity,
        drive.speed,
        drive.acceleration,
        drive.jerk,
    )


def command_message(new: New, command: Command, frame: str) -> Any:
    message = stamped(new, "ackermann_msgs/msg/AckermannDriveStamped", command.stamp, frame)
    drive = message.drive
    drive.steering_angle, drive.steering_angle_velocity = float(command.steering_angle), float(command.steering_rate)
    drive.speed, drive.acceleration, drive.jerk = float(command.speed), float(command.acceleration), float(command.jerk)
    return message


def read_plan(message: Any) -> Plan:
    """A trajectory that lacks one of the states reads as a plan of no points."""
    names, stamp = list(message.joint_names), read_time(message.header.stamp)
    whole = set(STATES) <= set(names) and all(len(point.positions) == len(names) for point in message.points)
    if not whole:
        return Plan(stamp, *np.empty((1 + len(STATES), 0)))
    rows = np.array([point.positions for point in message.points], float).reshape(-1, len(names))
    time = np.array([read_time(point.time_from_start) for point in message.points])
    return Plan(stamp, time, *(rows[:, names.index(name)].copy() for name in STATES))


def plan_message(new: New, plan: Plan, frame: str) -> Any:
    message = stamped(new, "trajectory_msgs/msg/JointTrajectory", plan.stamp, frame)
    message.joint_names = list(STATES)
    rows = np.stack([getattr(plan, name) for name in STATES], axis=1, dtype=float)
    for time, row in zip(plan.time.tolist(), rows.tolist(), strict=True):
        point = new("trajectory_msgs/msg/JointTrajectoryPoint")
        point.positions = row
        write_time(point.time_from_start, time)
        message.points.append(point)
    return message


def read_path(message: Any) -> Array:
    """The points (N, 2) of a nav_msgs/Path."""
    return np.array([(entry.pose.position.x, entry.pose.position.y) for entry in message.poses], float).reshape(-1, 2)


def path_message(new: New, plan: Plan, frame: str) -> Any:
    message = stamped(new, "nav_msgs/msg/Path", plan.stamp, frame)
    for time, x, y, yaw in zip(plan.time, plan.x, plan.y, plan.yaw, strict=True):
        entry = stamped(new, "geometry_msgs/msg/PoseStamped", plan.stamp + time, frame)
        write_pose(entry.pose, Pose(x, y, yaw))
        message.poses.append(entry)
    return message
