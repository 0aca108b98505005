"""Tracks and signals as vision_msgs' detections, and forecasts as a table in a PointCloud2."""

from array import array
from typing import Any

import numpy as np

from drive_stack.core.traffic import AgentClass, Colour, Forecasts, Signals, Tracks
from drive_stack.messages.fields import (
    New,
    read_frame,
    read_quaternion,
    read_time,
    read_vector,
    stamped,
    write_quaternion,
    write_vector,
)

BOX_HEIGHT = 1.5  # m; tracks are planar, but a box needs a height to be drawn
FLOAT_FIELDS = ("x", "y", "z", "time", "probability", "sigma_x", "sigma_y", "correlation", "yaw", "length", "width")
POINT = np.dtype([*((name, "<f4") for name in FLOAT_FIELDS), ("track", "<u4"), ("mode", "<u2"), ("class", "<u2")])
POINT_FIELD_TYPES = {"<u2": 4, "<u4": 6, "<f4": 7}  # sensor_msgs/PointField


def _label(detection: Any) -> str:
    """The class with the highest score."""
    if not detection.results:
        return ""
    return str(max(detection.results, key=lambda result: result.hypothesis.score).hypothesis.class_id)


def _detection(new: New, kind: str, header: Any, name: str, label: AgentClass | Colour) -> Any:
    detection, result = new(kind), new("vision_msgs/msg/ObjectHypothesisWithPose")
    result.hypothesis.class_id, result.hypothesis.score = label.name.lower(), 1.0
    detection.header, detection.id, detection.results = header, name, [result]
    return detection


def read_signals(message: Any) -> Signals:
    """Where several heads of one light disagree, the one that allows least counts."""
    colours: dict[str, Colour] = {}
    for detection in message.detections:
        colour = Colour.named(_label(detection))
        known = [each for each in (colour, colours.get(detection.id)) if each]
        colours[detection.id] = min(known, default=Colour.UNKNOWN)
    return Signals(read_time(message.header.stamp), colours)


def signals_message(new: New, signals: Signals) -> Any:
    message = stamped(new, "vision_msgs/msg/Detection2DArray", signals.stamp, "")
    for name, colour in signals.colours.items():
        message.detections.append(_detection(new, "vision_msgs/msg/Detection2D", message.header, name, colour))
    return message


def read_tracks(message: Any) -> Tracks:
    detections = message.detections
    boxes = [detection.bbox for detection in detections]
    orientation = np.array([read_quaternion(box.center.orientation) for box in boxes], float).reshape(-1, 4)
    orientation[~orientation.any(axis=1)] = np.nan
    return Tracks(
        read_time(message.header.stamp),
        read_frame(message.header.frame_id),
        [detection.id for detection in detections],
        np.array([read_vector(box.center.position) for box in boxes], float).reshape(-1, 3),
        orientation,
        np.array([(box.size.x, box.size.y) for box in boxes], float).reshape(-1, 2),
        np.array([AgentClass.named(_label(detection)) for detection in detections], np.int64),
    )


def tracks_message(new: New, tracks: Tracks) -> Any:
    message = stamped(new, "vision_msgs/msg/Detection3DArray", tracks.stamp, tracks.frame)
    for index, name in enumerate(tracks.ids):
        label = AgentClass(tracks.classes[index])
        detection = _detection(new, "vision_msgs/msg/Detection3D", message.header, name, label)
        write_vector(detection.bbox.center.position, tracks.position[index])
        write_quaternion(detection.bbox.center.orientation, np.nan_to_num(tracks.orientation[index]))
        write_vector(detection.bbox.size, (*tracks.size[index], BOX_HEIGHT))
        message.detections.append(detection)
    return message


def forecasts_message(new: New, forecasts: Forecasts, frame: str) -> Any:
    """An organised cloud: a row for each track and mode, a column for each step."""
    agents, modes, steps = forecasts.yaw.shape
    table = np.zeros((agents, modes, steps), POINT)
    table["x"], table["y"] = np.moveaxis(forecasts.position, -1, 0)
    table["sigma_x"], table["sigma_y"] = np.moveaxis(forecasts.sigma, -1, 0)
    table["correlation"], table["yaw"], table["time"] = forecasts.correlation, forecasts.yaw, forecasts.time
    table["probability"], table["mode"] = forecasts.probability[..., None], np.arange(modes)[:, None]
    table["length"], table["width"] = forecasts.size.T[..., None, None]
    table["track"], table["class"] = forecasts.tracks[:, None, None], forecasts.classes[:, None, None]

    message = stamped(new, "sensor_msgs/msg/PointCloud2", forecasts.stamp, frame)
    for name, (kind, offset, *_) in dict(POINT.fields or {}).items():
        column = new("sensor_msgs/msg/PointField")
        column.name, column.offset, column.datatype, column.count = name, offset, POINT_FIELD_TYPES[kind.str], 1
        message.fields.append(column)
    message.height, message.width, message.is_dense = agents * modes, steps, True
    message.point_step, message.row_step = POINT.itemsize, POINT.itemsize * steps
    message.data = array("B", table.tobytes())
    return message


def read_forecasts(message: Any) -> Forecasts:
    """From a cloud laid out as `forecasts_message` writes it."""
    if [column.name for column in message.fields] != list(POINT.names or ()) or message.point_step != POINT.itemsize:
        raise ValueError("the cloud does not have the fields of a forecast table")
    points = np.frombuffer(message.data, POINT)
    modes = int(points["mode"].max(initial=0)) + 1
    table = points.reshape(message.height // modes, modes, message.width)
    first = table[:, 0, 0]

    def columns(rows: Any, *names: str) -> Any:
        return np.stack([rows[name] for name in names], axis=-1, dtype=float)

    return Forecasts(
        read_time(message.header.stamp),
        table["time"][0, 0].astype(float).round(6) if len(table) else np.arange(float(message.width)),
        first["track"].astype(np.int64),
        table["probability"][..., 0].astype(float),
        columns(table, "x", "y"),
        columns(table, "sigma_x", "sigma_y"),
        table["correlation"].astype(float),
        table["yaw"].astype(float),
        columns(first, "length", "width"),
        first["class"].astype(np.int64),
    )
