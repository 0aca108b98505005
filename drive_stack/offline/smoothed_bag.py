"""A smoothed drive as a bag of standard messages, for Foxglove, RViz and `ros2 bag play`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from drive_stack.bags.definitions import new
from drive_stack.bags.writer import BagWriter
from drive_stack.core.frames import edge_of
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, SteeringSample
from drive_stack.core.state import Motion
from drive_stack.messages.fields import New, stamped, write_pose
from drive_stack.messages.sensors import fix_message, steering_message, transforms_message
from drive_stack.messages.state import odometry_message
from drive_stack.offline.smooth import Smoothing

ODOMETRY, FIX, JOINTS, PATH, TF = "smoother/odometry", "smoother/fix", "smoother/joint_states", "smoother/path", "/tf"
MOST_POSES = 2000  # of the path
UNKNOWN = 1e6  # the variance of what is not estimated


def write_bag(result: Smoothing, path: Path) -> None:
    states = result.states[result.states.x.notna()]
    frame, base = fixed_frame(result), result.frames.base
    turned = Rotation.from_euler("xyz", states[["roll", "pitch", "map_yaw"]].to_numpy(copy=True)).as_quat()
    with BagWriter(path) as bag:
        bag.write(PATH, path_message(new, result), states.stamp.iloc[0], latched=True)
        for row, orientation in zip(states.itertuples(), turned, strict=True):
            z, z_variance = (row.z, row.sigma_z**2) if np.isfinite(row.z) else (0.0, UNKNOWN)
            place = row.sigma_x**2, row.sigma_y**2, z_variance
            pose = np.diag([*place, UNKNOWN, UNKNOWN, row.sigma_yaw**2])
            twist = np.diag([row.sigma_speed**2, *[UNKNOWN] * 4, row.sigma_yaw_rate**2])
            velocities = (row.speed, row.lateral_speed, 0.0), (0.0, 0.0, row.yaw_rate)
            motion = Motion(row.stamp, (row.x, row.y, z), tuple(orientation), *velocities, pose, twist)
            bag.write(ODOMETRY, odometry_message(new, motion, frame, base), row.stamp)
            bag.write(TF, transforms_message(new, [edge_of(frame, base, motion)], row.stamp), row.stamp)
            bag.write(JOINTS, steering_message(new, SteeringSample(row.stamp, row.road_wheel_angle)), row.stamp)
            if np.isfinite(row.latitude):
                fix = GnssFix(row.stamp, base, row.latitude, row.longitude, row.z + result.altitude, place)
                bag.write(FIX, fix_message(new, fix), row.stamp)


def fixed_frame(result: Smoothing) -> str:
    return result.frames.map if result.placed else result.frames.odom


def path_message(new: New, result: Smoothing) -> Any:
    """The whole track, thinned."""
    states: pd.DataFrame = result.states[["stamp", "x", "y", "map_yaw"]].dropna()
    rows = states.iloc[np.unique(np.linspace(0, len(states) - 1, MOST_POSES).astype(int))].to_numpy().tolist()
    message = stamped(new, "nav_msgs/msg/Path", rows[0][0], fixed_frame(result))
    for stamp, *pose in rows:
        entry = stamped(new, "geometry_msgs/msg/PoseStamped", stamp, message.header.frame_id)
        write_pose(entry.pose, Pose(*pose))
        message.poses.append(entry)
    return message
