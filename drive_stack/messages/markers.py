"""Pictures for RViz and Foxglove."""

from typing import Any

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import Forecasts
from drive_stack.maps.lane_map import LaneMap
from drive_stack.messages.fields import New, stamped, write_pose, write_time, write_vector
from drive_stack.messages.traffic import BOX_HEIGHT

CUBE, LINE_LIST = 1, 5  # visualization_msgs/Marker
AGENT_COLOUR, LANE_COLOUR = (0.95, 0.6, 0.15, 0.8), (0.8, 0.8, 0.8, 1.0)
AGENT_LIFE = 0.3  # s
LINE_WIDTH = 0.1  # m


def _marker(new: New, stamp: float, frame: str, name: str, shape: int, colour: tuple[float, ...]) -> Any:
    marker = stamped(new, "visualization_msgs/msg/Marker", stamp, frame)
    marker.ns, marker.type = name, shape
    marker.color.r, marker.color.g, marker.color.b, marker.color.a = colour
    return marker


def agent_markers(new: New, forecasts: Forecasts, frame: str) -> Any:
    """A box where each agent is now. The forecast cloud shows where it may go."""
    message = new("visualization_msgs/msg/MarkerArray")
    for index, track in enumerate(forecasts.tracks.tolist()):
        marker = _marker(new, forecasts.stamp, frame, "agents", CUBE, AGENT_COLOUR)
        marker.id = track % 2**31
        x, y = forecasts.position[index, 0, 0]
        write_pose(marker.pose, Pose(x, y, forecasts.yaw[index, 0, 0]))
        marker.pose.position.z = BOX_HEIGHT / 2
        write_vector(marker.scale, (*forecasts.size[index], BOX_HEIGHT))
        write_time(marker.lifetime, AGENT_LIFE)
        message.markers.append(marker)
    return message


def map_markers(new: New, lane_map: LaneMap, frame: str) -> Any:
    """The lanes' edges, the stop lines and the crosswalks."""
    lines: list[Array] = [edge for lane in lane_map.lanes.values() for edge in (lane.left, lane.right)]
    lines += [lane.stop_line.ends for lane in lane_map.lanes.values() if lane.stop_line]
    lines += [np.vstack([outline, outline[:1]]) for outline in lane_map.crosswalks]
    marker = _marker(new, 0.0, frame, "lanes", LINE_LIST, LANE_COLOUR)
    marker.scale.x, marker.frame_locked = LINE_WIDTH, True
    for line in lines:
        for x, y in np.repeat(line, 2, axis=0)[1:-1].tolist():
            point = new("geometry_msgs/msg/Point")
            point.x, point.y = x, y
            marker.points.append(point)
    message = new("visualization_msgs/msg/MarkerArray")
    message.markers.append(marker)
    return message
