"""A smoothed drive as a bag of standard messages, for Foxglove, RViz and `ros2 bag play`."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from drive_stack.bags.definitions import new
from drive_stack.bags.writer import BagWriter
from drive_stack.core.arrays import Array
from drive_stack.core.frames import StaticTransform
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, SteeringSample
from drive_stack.core.state import Motion
from drive_stack.messages.fields import New, stamped, write_pose
from drive_stack.messages.sensors import fix_message, steering_message, transforms_message
from drive_stack.messages.state import odometry_message
from drive_stack.offline.smooth import Smoothing

ODOMETRY, FIX, JOINTS, PATH, TF = "smoother/odometry", "smoother/fix", "smoother/joint_states", "smoother/path", "/tf"
PATH_TOLERANCE, MOST_POSES = 0.02, 10_000  # m, and poses of the path
POSE_SIZE = 7  # a position and a quaternion
UNKNOWN = 1e6  # the variance of what is not estimated


def write_bag(result: Smoothing, path: Path) -> None:
    known = _has_message(result)
    frame, base = fixed_frame(result), result.frames.base

    def columns(*names: str) -> list[Array]:
        return [result.states[name].to_numpy()[known] for name in names]

    def odometry(stamp: float, *numbers: Any) -> Any:
        speed, lateral_speed, yaw_rate, x, y, z, yaw, of_speed, of_yaw_rate = numbers[POSE_SIZE:]
        covariances = np.diag([x, y, z, UNKNOWN, UNKNOWN, yaw]), np.diag([of_speed, *[UNKNOWN] * 4, of_yaw_rate])
        twist = (speed, lateral_speed, 0.0), (0.0, 0.0, yaw_rate)
        return odometry_message(
            new, Motion(stamp, numbers[:3], numbers[3:POSE_SIZE], *twist, *covariances), frame, base
        )

    def edge(stamp: float, *numbers: Any) -> Any:
        return transforms_message(new, [StaticTransform(frame, base, numbers[:3], numbers[3:])], stamp)

    def fix(stamp: float, latitude: float, longitude: float, altitude: float, *variance: Any) -> Any:
        return fix_message(new, GnssFix(stamp, base, latitude, longitude, altitude, variance))

    def joint(stamp: float, angle: float) -> Any:
        return steering_message(new, SteeringSample(stamp, angle))

    stamps, x, y, z = columns("stamp", "x", "y", "z")
    turned = Rotation.from_euler("xyz", np.column_stack(columns("roll", "pitch", "map_yaw"))).as_quat()
    pose = [x, y, np.nan_to_num(z), *turned.T]
    sigmas = columns(*(f"sigma_{name}" for name in ("x", "y", "z", "yaw", "speed", "yaw_rate")))
    variances = [np.nan_to_num(sigma**2, nan=UNKNOWN) for sigma in sigmas]
    topics: dict[str, Any] = {
        ODOMETRY: (odometry, [*pose, *columns("speed", "lateral_speed", "yaw_rate"), *variances]),
        TF: (edge, pose),
        JOINTS: (joint, columns("road_wheel_angle")),
    }
    if np.isfinite((place := columns("latitude", "longitude"))[0]).all():
        topics[FIX] = fix, [*place, z + result.altitude, *variances[:3]]
    with BagWriter(path) as bag:
        bag.write(PATH, path_message(new, result), stamps[0], latched=True)
        bag.write_columns(stamps, topics)


def _has_message(result: Smoothing) -> Array:
    """Where stamps start at zero, a delay puts the first rows before it. ROS has no such times."""
    known, stamp = result.states.x.notna().to_numpy(), result.states.stamp.to_numpy()
    return known & (stamp >= min(0.0, stamp[known][-1]))


def fixed_frame(result: Smoothing) -> str:
    return result.frames.map if result.placed else result.frames.odom


def path_message(new: New, result: Smoothing) -> Any:
    """The whole track, by as few poses as keep to it within PATH_TOLERANCE; and by fewer if those are too many."""
    states = result.states[["stamp", "x", "y", "map_yaw"]].to_numpy()[_has_message(result)]
    numbered = np.column_stack([states[:, 1:3], np.arange(len(states))])
    line = shapely.linestrings(numbered[np.r_[: len(states), -1]])  # of two points at least
    line = shapely.simplify(line, PATH_TOLERANCE, preserve_topology=False)
    kept = np.unique(shapely.get_coordinates(line, include_z=True)[:, -1].astype(int))
    rows = states[np.unique(np.r_[0, kept[:: len(kept) // MOST_POSES + 1], len(states) - 1])].tolist()
    message = stamped(new, "nav_msgs/msg/Path", rows[0][0], fixed_frame(result))
    for stamp, *pose in rows:
        entry = stamped(new, "geometry_msgs/msg/PoseStamped", stamp, message.header.frame_id)
        write_pose(entry.pose, Pose(*pose))
        message.poses.append(entry)
    return message
