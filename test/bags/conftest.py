"""Small bags in every format, written with rosbags."""

import pytest
from rosbags import rosbag1, rosbag2

from drive_stack.bags.definitions import deserialize, typestore
from drive_stack.core.frames import StaticTransform
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.core.traffic import Tracks
from drive_stack.messages import sensors
from drive_stack.messages.traffic import tracks_message

WRITERS = {
    ImuSample: sensors.imu_message,
    GnssFix: sensors.fix_message,
    WheelSample: sensors.wheel_message,
    SteeringSample: sensors.steering_message,
    InitialPose: lambda new, pose: sensors.initial_pose_message(new, pose, "map"),
    StaticTransform: lambda new, edge: sensors.transforms_message(new, [edge], 0.0),
    Tracks: tracks_message,
}


def serialised(value):
    """The type's name and the CDR that the real ROS classes give."""
    from rclpy.serialization import serialize_message
    from rosidl_runtime_py.utilities import get_message

    message = WRITERS[type(value)](lambda kind: get_message(kind)(), value)
    return f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}", serialize_message(message)


def write(path, records, storage="MCAP", compression=None):
    """Records are (topic, value), 10 ms apart. A path that ends in .bag gets ROS 1."""
    ros1 = path.suffix == ".bag"
    writer = (
        rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    )
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for index, (topic, value) in enumerate(records):
            kind, data = serialised(value)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            data = (
                typestore().cdr_to_ros1(typestore().serialize_cdr(deserialize(data, kind), kind), kind)
                if ros1
                else data
            )
            writer.write(connections[topic], 10**9 + index * 10**7, data)
    return path


@pytest.fixture
def write_bag(ros):
    return write
