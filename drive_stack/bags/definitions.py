"""The layouts of the messages that the stack reads and writes. A bag need not carry its own.

Those that rosbags lacks are the fields of ros-perception/vision_msgs 4 (Apache-2.0) and of
ros-drivers/ackermann_msgs 2 (BSD).
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

SPARE_BYTES = (4, 8, 12)  # that may follow a message
HEADER = "std_msgs/Header header"
LACKING = {
    "vision_msgs": {
        "Detection3DArray": (HEADER, "Detection3D[] detections"),
        "Detection3D": (HEADER, "ObjectHypothesisWithPose[] results", "BoundingBox3D bbox", "string id"),
        "Detection2DArray": (HEADER, "Detection2D[] detections"),
        "Detection2D": (HEADER, "ObjectHypothesisWithPose[] results", "BoundingBox2D bbox", "string id"),
        "ObjectHypothesisWithPose": ("ObjectHypothesis hypothesis", "geometry_msgs/PoseWithCovariance pose"),
        "ObjectHypothesis": ("string class_id", "float64 score"),
        "BoundingBox3D": ("geometry_msgs/Pose center", "geometry_msgs/Vector3 size"),
        "BoundingBox2D": ("Pose2D center", "float64 size_x", "float64 size_y"),
        "Pose2D": ("Point2D position", "float64 theta"),
        "Point2D": ("float64 x", "float64 y"),
    },
    "ackermann_msgs": {
        "AckermannDriveStamped": (HEADER, "AckermannDrive drive"),
        "AckermannDrive": tuple(
            f"float32 {name}" for name in ("steering_angle", "steering_angle_velocity", "speed", "acceleration", "jerk")
        ),
    },
    # The same bytes as sensor_msgs/Imu and nav_msgs/Odometry, with no object made of what the stack does not use.
    "lean": {
        "Imu": (
            *(HEADER, "float64[13] orientation_and_covariance"),
            *("geometry_msgs/Vector3 angular_velocity", "float64[9] angular_velocity_covariance"),
            *("geometry_msgs/Vector3 linear_acceleration", "float64[9] linear_acceleration_covariance"),
        ),
        "Twist": (HEADER, "string child_frame_id", "float64[43] pose", "geometry_msgs/TwistWithCovariance twist"),
    },
}
DEFAULTS = {("geometry_msgs/msg/Quaternion", "w"): 1.0, ("sensor_msgs/msg/NavSatStatus", "status"): -2}  # not zero
BLANK_TYPES = {"string": str, "bool": bool, "float32": float, "float64": float}  # the rest are ints
ARRAY_TYPES = {"byte": "uint8", "char": "uint8"}  # the rest have numpy's names


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    for package, kinds in LACKING.items():
        for name, fields in kinds.items():
            store.register(get_types_from_msg("\n".join(fields), f"{package}/msg/{name}"))
    return store


def deserialize(data: bytes, kind: str) -> Any:
    """From CDR. Fast DDS leaves spare bytes after a message with empty lists of doubles, which rosbags refuses."""
    try:
        return typestore().deserialize_cdr(data, kind)
    except SerdeError:
        for spare in SPARE_BYTES:
            with suppress(SerdeError):
                return typestore().deserialize_cdr(data[:-spare], kind)
        raise


def serialize(message: Any) -> memoryview:
    """To CDR, from a message that `new` made and that was filled in as one of rclpy's would be."""
    _conform(message)
    return typestore().serialize_cdr(message, message.__msgtype__)


def new(kind: str) -> Any:
    """A blank message that needs no ROS: what the writers of `messages/` build on."""
    return _maker(kind)()


def has_header(kind: str) -> bool:
    """Whether the type is known, and begins with a header."""
    return kind in typestore().fielddefs and _fields(kind)[0][1] == (Nodetype.NAME, "std_msgs/msg/Header")


def _fields(kind: str) -> list[tuple[str, Any]]:
    return typestore().fielddefs[kind][1]


@cache
def _maker(kind: str) -> Callable[[], Any]:
    build = typestore().types[kind]
    makers = [
        partial(type(default), default) if (default := DEFAULTS.get((kind, name))) else _field_maker(*field)
        for name, field in _fields(kind)
    ]
    return lambda: build(*[make() for make in makers])


def _field_maker(node: Nodetype, details: Any) -> Callable[[], Any]:
    if node == Nodetype.BASE:
        return BLANK_TYPES.get(details[0], int)
    if node == Nodetype.NAME:
        return _maker(details)
    if node == Nodetype.SEQUENCE:
        return list
    element, length = details
    if dtype := _array_type(element):
        return partial(np.zeros, length, dtype)
    return lambda: [_field_maker(*element)() for _ in range(length)]


def _array_type(element: tuple[Nodetype, Any]) -> str | None:
    """numpy's type for a list of these, if they are numbers."""
    node, details = element
    return ARRAY_TYPES.get(details[0], details[0]) if node == Nodetype.BASE and details[0] != "string" else None


def _conform(message: Any) -> Any:
    """Where rclpy takes any sequence of numbers, and bytes for a byte, rosbags wants an array and an int."""
    for name, convert in _conversions(message.__msgtype__):
        setattr(message, name, convert(getattr(message, name)))
    return message


@cache
def _conversions(kind: str) -> list[tuple[str, Callable[[Any], Any]]]:
    return [(name, convert) for name, field in _fields(kind) if (convert := _conversion(*field))]


def _conversion(node: Nodetype, details: Any) -> Callable[[Any], Any] | None:
    if node == Nodetype.BASE:
        return (lambda value: value[0] if isinstance(value, bytes) else value) if details[0] == "byte" else None
    if node == Nodetype.NAME:
        return _conform if _conversions(details) else None
    if dtype := _array_type(details[0]):
        return partial(np.ascontiguousarray, dtype=dtype)
    convert = _conversion(*details[0])
    return partial(_convert_each, convert) if convert else None


def _convert_each(convert: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    return [convert(value) for value in values]
