"""Keeps a simulated or recorded vehicle from being mixed with a real one, or with another stack."""

import time
from collections.abc import Iterable
from typing import Any

import rclpy

from drive_stack.core.errors import InputError
from drive_stack.nodes import topics
from drive_stack.nodes.topics import Topic

SENSORS = (topics.IMU, topics.FIX, topics.WHEEL)
UNNAMED = "_NODE_NAME_UNKNOWN_"  # a publisher can be discovered before its node
DISCOVERY_TIME = 1.0  # s


def refuse_other_publishers(node: Any, watched: Iterable[Topic]) -> None:
    for topic in watched:
        for source in node.get_publishers_info_by_topic(node.resolve_topic_name(topic.name)):
            if source.node_name != node.get_name():
                name = source.node_name.replace(UNNAMED, "another node")
                raise InputError(
                    f"{name} already publishes {topic.name}: "
                    "use another ROS_DOMAIN_ID or namespace:=NAME, so that the two are not mixed"
                )


def require_vacant(namespace: str) -> None:
    """Look, before any node starts, for a vehicle or a stack in the namespace."""
    rclpy.init(args=[])
    try:
        node = rclpy.create_node("prepare_launch", namespace=namespace, start_parameter_services=False)
        time.sleep(DISCOVERY_TIME)
        refuse_other_publishers(node, (*SENSORS, topics.LOCAL_ODOMETRY, topics.COMMAND))
    finally:
        rclpy.shutdown()
