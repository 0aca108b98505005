"""The estimator's outputs, and every node's diagnostics."""

from typing import Any

from drive_stack.core.state import Health, Motion
from drive_stack.messages.fields import (
    New,
    read_quaternion,
    read_time,
    read_vector,
    stamped,
    write_quaternion,
    write_vector,
)

OK, WARN = b"\x00", b"\x01"
STAMP_KEY = "stamp"  # DiagnosticStatus has no header, so the stamp travels as a value


def read_motion(message: Any) -> Motion:
    pose, twist = message.pose, message.twist
    return Motion(
        read_time(message.header.stamp),
        read_vector(pose.pose.position),
        read_quaternion(pose.pose.orientation),
        read_vector(twist.twist.linear),
        read_vector(twist.twist.angular),
        pose.covariance.reshape(6, 6),
        twist.covariance.reshape(6, 6),
    )


def odometry_message(new: New, motion: Motion, frame: str, base: str) -> Any:
    message = stamped(new, "nav_msgs/msg/Odometry", motion.stamp, frame)
    message.child_frame_id = base
    pose, twist = message.pose, message.twist
    write_vector(pose.pose.position, motion.position)
    write_quaternion(pose.pose.orientation, motion.orientation)
    write_vector(twist.twist.linear, motion.velocity)
    write_vector(twist.twist.angular, motion.turn_rate)
    for part, covariance in ((pose, motion.pose_covariance), (twist, motion.twist_covariance)):
        if covariance is not None:
            part.covariance = covariance.ravel()
    return message


def read_health(message: Any) -> Health:
    """A status without a readable stamp counts as from time zero, and so as stale."""
    details = {pair.key: pair.value for pair in message.values}
    try:
        stamp = float(details.pop(STAMP_KEY))
    except (KeyError, ValueError):
        stamp = 0.0
    return Health(stamp, message.level in (OK, 0), message.message, details)


def health_message(new: New, health: Health, name: str) -> Any:
    message = new("diagnostic_msgs/msg/DiagnosticStatus")
    message.level, message.name, message.message = OK if health.fit else WARN, name, health.reason
    for key, value in {STAMP_KEY: f"{health.stamp:.6f}", **health.details}.items():
        pair = new("diagnostic_msgs/msg/KeyValue")
        pair.key, pair.value = key, f"{value:.4g}" if isinstance(value, float) else str(value)
        message.values.append(pair)
    return message
