"""The parts that many messages share.

Readers take any object with a message's fields. Writers are given `new`, which makes a blank message from its type's
name, so this package imports no ROS. Every number is written as a float: rclpy aborts on an int in a float field.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

from drive_stack.core.planar import Pose, quaternion_yaw, yaw_quaternion
from drive_stack.core.sensors import Vector

New = Callable[[str], Any]


def read_time(time: Any) -> float:
    """Seconds from a Time or a Duration."""
    return float(time.sec + time.nanosec * 1e-9)


def nanoseconds(seconds: float) -> int:
    whole = math.floor(seconds)
    return whole * 10**9 + round(float(seconds - whole) * 1e9)


def write_time(time: Any, seconds: float) -> None:
    time.sec, time.nanosec = divmod(nanoseconds(seconds), 10**9)


def read_frame(name: str) -> str:
    """ROS 1 allowed a leading slash, which means nothing."""
    return name.lstrip("/")


def stamped(new: New, kind: str, stamp: float, frame: str) -> Any:
    """A blank message with its header filled in."""
    message = new(kind)
    write_time(message.header.stamp, stamp)
    message.header.frame_id = frame
    return message


def read_vector(vector: Any) -> Vector:
    return vector.x, vector.y, vector.z


def write_vector(vector: Any, values: Iterable[float]) -> None:
    vector.x, vector.y, vector.z = map(float, values)


def read_quaternion(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w


def write_quaternion(quaternion: Any, values: Iterable[float]) -> None:
    quaternion.x, quaternion.y, quaternion.z, quaternion.w = map(float, values)


def read_pose(pose: Any) -> Pose:
    return Pose(pose.position.x, pose.position.y, quaternion_yaw(*read_quaternion(pose.orientation)))


def write_pose(pose: Any, value: Pose) -> None:
    write_vector(pose.position, (value.x, value.y, 0.0))
    write_quaternion(pose.orientation, yaw_quaternion(value.yaw))
