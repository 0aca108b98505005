"""The estimator's inputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from drive_stack.core.frames import StaticTransform
from drive_stack.core.sensors import UNSTATED, GnssFix, ImuSample, InitialPose, SteeringSample, Vector, WheelSample
from drive_stack.messages.fields import (
    New,
    read_frame,
    read_pose,
    read_quaternion,
    read_time,
    read_vector,
    stamped,
    write_pose,
    write_quaternion,
    write_vector,
)

NOT_MEASURED = -1.0  # as a covariance's first element, by the convention of sensor_msgs/Imu
UNMEASURED_AXIS = 1e6  # the customary variance of an axis that odometry does not measure
STATUS_NO_FIX, STATUS_FIX = -1, 0
COVARIANCE_UNKNOWN, COVARIANCE_DIAGONAL = 0, 2
ROAD_WHEEL_JOINT, STEERING_WHEEL_JOINT = "steering", "steering_wheel"
XX, YY, YAW_YAW = 0, 7, 35  # places in a flat 6 x 6 covariance


def _variances(covariance: Any) -> Vector:
    first = float(covariance[0])
    return (first, first, first) if first == NOT_MEASURED else (first, float(covariance[4]), float(covariance[8]))


def _diagonal(variances: Iterable[float]) -> Any:
    return np.diag(np.fromiter(variances, float)).ravel()


def read_imu(message: Any) -> ImuSample:
    return ImuSample(
        read_time(message.header.stamp),
        read_frame(message.header.frame_id),
        read_vector(message.angular_velocity),
        read_vector(message.linear_acceleration),
        _variances(message.angular_velocity_covariance),
        _variances(message.linear_acceleration_covariance),
    )


def imu_message(new: New, sample: ImuSample) -> Any:
    message = stamped(new, "sensor_msgs/msg/Imu", sample.stamp, sample.frame)
    message.orientation_covariance[0] = NOT_MEASURED
    write_vector(message.angular_velocity, sample.turn_rate)
    write_vector(message.linear_acceleration, sample.acceleration)
    message.angular_velocity_covariance = _diagonal(sample.turn_rate_variance)
    message.linear_acceleration_covariance = _diagonal(sample.acceleration_variance)
    return message


def read_fix(message: Any) -> GnssFix:
    """A stated covariance is used whatever its type says, since drivers often leave the type unset."""
    return GnssFix(
        read_time(message.header.stamp),
        read_frame(message.header.frame_id),
        message.latitude,
        message.longitude,
        message.altitude,
        _variances(message.position_covariance),
        message.status.status != STATUS_NO_FIX,
    )


def fix_message(new: New, fix: GnssFix) -> Any:
    message = stamped(new, "sensor_msgs/msg/NavSatFix", fix.stamp, fix.frame)
    message.status.status = STATUS_FIX if fix.has_fix else STATUS_NO_FIX
    message.latitude, message.longitude, message.altitude = map(float, (fix.latitude, fix.longitude, fix.altitude))
    message.position_covariance = _diagonal(fix.variance)
    message.position_covariance_type = COVARIANCE_UNKNOWN if fix.variance == UNSTATED else COVARIANCE_DIAGONAL
    return message


def read_wheel(message: Any) -> WheelSample:
    twist, covariance = message.twist.twist, message.twist.covariance
    return WheelSample(
        read_time(message.header.stamp),
        read_frame(message.child_frame_id),
        twist.linear.x,
        twist.angular.z,
        float(covariance[XX]),
        float(covariance[YAW_YAW]),
        twist.linear.y,
    )


def wheel_message(new: New, sample: WheelSample) -> Any:
    message = stamped(new, "nav_msgs/msg/Odometry", sample.stamp, "")
    message.child_frame_id = sample.frame
    message.pose.covariance = _diagonal([UNMEASURED_AXIS] * 6)
    twist = message.twist
    write_vector(twist.twist.linear, (sample.speed, sample.lateral_speed, 0.0))
    twist.twist.angular.z = float(sample.turn_rate)
    turn_rate_variance = UNMEASURED_AXIS if sample.turn_rate_variance < 0 else sample.turn_rate_variance
    twist.covariance = _diagonal([sample.speed_variance, *[UNMEASURED_AXIS] * 4, turn_rate_variance])
    return message


def read_steering(message: Any) -> SteeringSample | None:
    """None if the message has neither steering joint: other joints share the topic."""
    positions = dict(zip(message.name, message.position, strict=False))
    for joint in (ROAD_WHEEL_JOINT, STEERING_WHEEL_JOINT):
        if joint in positions:
            stamp = read_time(message.header.stamp)
            return SteeringSample(stamp, float(positions[joint]), joint == STEERING_WHEEL_JOINT)
    return None


def steering_message(new: New, sample: SteeringSample) -> Any:
    message = stamped(new, "sensor_msgs/msg/JointState", sample.stamp, "")
    message.name = [STEERING_WHEEL_JOINT if sample.at_steering_wheel else ROAD_WHEEL_JOINT]
    message.position = [float(sample.angle)]
    return message


def read_initial_pose(message: Any) -> InitialPose:
    covariance = message.pose.covariance
    variance = float(covariance[XX]), float(covariance[YY]), float(covariance[YAW_YAW])
    return InitialPose(read_time(message.header.stamp), read_pose(message.pose.pose), variance)


def initial_pose_message(new: New, initial: InitialPose, frame: str) -> Any:
    message = stamped(new, "geometry_msgs/msg/PoseWithCovarianceStamped", initial.stamp, frame)
    write_pose(message.pose.pose, initial.pose)
    x, y, yaw = initial.variance
    message.pose.covariance = _diagonal([x, y, 0, 0, 0, yaw])
    return message


def read_transforms(message: Any) -> list[StaticTransform]:
    return [
        StaticTransform(
            read_frame(edge.header.frame_id),
            read_frame(edge.child_frame_id),
            read_vector(edge.transform.translation),
            read_quaternion(edge.transform.rotation),
        )
        for edge in message.transforms
    ]


def transforms_message(new: New, edges: Iterable[StaticTransform], stamp: float) -> Any:
    message = new("tf2_msgs/msg/TFMessage")
    for edge in edges:
        entry = stamped(new, "geometry_msgs/msg/TransformStamped", stamp, edge.parent)
        entry.child_frame_id = edge.child
        write_vector(entry.transform.translation, edge.translation)
        write_quaternion(entry.transform.rotation, edge.rotation)
        message.transforms.append(entry)
    return message
