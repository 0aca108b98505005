"""What the simulated car and the stack publish, as messages on their topics."""

from typing import Any

from drive_stack.core.driving import Command, Plan
from drive_stack.core.frames import FrameNames
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.core.state import Estimate
from drive_stack.core.traffic import Forecasts, Signals, Tracks
from drive_stack.messages import sensors
from drive_stack.messages.driving import command_message, plan_message
from drive_stack.messages.fields import New
from drive_stack.messages.state import odometry_message
from drive_stack.messages.traffic import signals_message, tracks_message
from drive_stack.simulation.world import Reading

Answer = Estimate | Forecasts | Plan | Command
READINGS: dict[type, tuple[str, Any]] = {
    ImuSample: ("imu/data", sensors.imu_message),
    GnssFix: ("gnss/fix", sensors.fix_message),
    WheelSample: ("wheel/odometry", sensors.wheel_message),
    SteeringSample: ("joint_states", sensors.steering_message),
    Tracks: ("perception/tracks", tracks_message),
    Signals: ("perception/signals", signals_message),
}


def messages(new: New, value: Reading | Answer, frames: FrameNames) -> list[tuple[str, Any]]:
    """Each with its topic's name. Forecasts have none: they are large, and a replay makes them again."""
    if isinstance(value, InitialPose):
        return [("initialpose", sensors.initial_pose_message(new, value, frames.map))]
    if isinstance(value, Estimate):
        motions = ("local_odometry", value.local, frames.odom), ("odometry", value.world, frames.map)
        return [
            (f"localization/{name}", odometry_message(new, motion, frame, frames.base))
            for name, motion, frame in motions
            if motion
        ]
    if isinstance(value, Plan):
        return [("planning/trajectory", plan_message(new, value, frames.odom))]
    if isinstance(value, Command):
        return [("control/command", command_message(new, value, frames.base))]
    if isinstance(value, Forecasts):
        return []
    topic, write = READINGS[type(value)]
    return [(topic, write(new, value))]
