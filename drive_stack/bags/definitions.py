"""The layouts of the messages that the stack reads. A bag need not carry its own.

Those of vision_msgs, which rosbags lacks, are the fields of ros-perception/vision_msgs 4 (Apache-2.0).
"""

from contextlib import suppress
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

SPARE_BYTES = (0, 4, 8, 12)  # that may follow a message
VISION_MSGS = {
    "Detection3DArray": ("std_msgs/Header header", "Detection3D[] detections"),
    "Detection3D": ("std_msgs/Header header", "ObjectHypothesisWithPose[] results", "BoundingBox3D bbox", "string id"),
    "ObjectHypothesisWithPose": ("ObjectHypothesis hypothesis", "geometry_msgs/PoseWithCovariance pose"),
    "ObjectHypothesis": ("string class_id", "float64 score"),
    "BoundingBox3D": ("geometry_msgs/Pose center", "geometry_msgs/Vector3 size"),
}


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in VISION_MSGS.items():
        store.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    return store


def deserialize(data: bytes, kind: str) -> Any:
    """From CDR. Fast DDS leaves spare bytes after a message with empty lists of doubles, which rosbags refuses."""
    for spare in SPARE_BYTES[:-1]:
        with suppress(SerdeError):
            return typestore().deserialize_cdr(data[: len(data) - spare], kind)
    return typestore().deserialize_cdr(data[: -SPARE_BYTES[-1]], kind)
