"""One pass over every message of a recording: when each came, what its header says, and what the sensors measured.

Of a topic that is no sensor of the vehicle's own, only the header's stamp is decoded.
"""

import math
from array import array
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from rosbags.serde import SerdeError

from drive_stack.bags.definitions import has_header, typestore
from drive_stack.bags.parts import Channel
from drive_stack.bags.reader import INPUTS, MOUNTS, SENSOR_INPUTS, Bag, keep
from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameNames, FrameTree
from drive_stack.core.sensor_log import SensorLog
from drive_stack.messages.fields import read_time

TIME = "builtin_interfaces/msg/Time"
STAMP_END = 12  # bytes: CDR's own header, or ROS 1's sequence number, takes four before the stamp
STAMPS_A_SECOND = 10.0  # that are read from each topic, at most: they serve only for its clock's offset


class Timing(NamedTuple):
    recorded: Array  # s, of every message
    ahead: Array  # s, the header's stamp less the time of recording, of some messages


class Survey(NamedTuple):
    timings: dict[Channel, Timing]
    log: SensorLog
    frames: FrameTree
    damaged: dict[str, InputError]  # by the input's name: why the first message that could not be read was not


def survey(bag: Bag, inputs: Mapping[str, str], names: FrameNames) -> Survey:
    """`inputs` has the topic of each input by its name."""
    sensors = {Channel(topic, INPUTS[name].kind): name for name, topic in inputs.items() if name in SENSOR_INPUTS}
    columns = {channel: (array("d"), array("d")) for channel in sorted(bag.storage.counts)}
    due = {channel: -math.inf if has_header(channel.kind) else math.inf for channel in columns}
    result, stamp_of = Survey({}, SensorLog(), FrameTree(names), {}), _stamp_reader(bag.storage.is_ros1)
    for data in bag.earlier_mounts():
        keep(bag.read(MOUNTS, data), 0.0, result.log, result.frames)
    for time, channel, data in bag.storage.messages(columns, bag.start, bag.stop):
        columns[channel][0].append(time)
        if time >= due[channel]:
            due[channel] = time + 1 / STAMPS_A_SECOND
            columns[channel][1].append(stamp_of(data) - time)
        if name := sensors.get(channel):
            try:
                keep(bag.read(name, bag.as_cdr(data, name)), time, result.log, result.frames)
            except InputError as error:
                result.damaged.setdefault(name, error)
    return result._replace(timings={channel: Timing(*map(np.array, pair)) for channel, pair in columns.items()})


def _stamp_reader(is_ros1: bool) -> Callable[[bytes], float]:
    decode, first = (typestore().deserialize_ros1, 4) if is_ros1 else (typestore().deserialize_cdr, 0)

    def stamp_of(data: bytes) -> float:
        try:
            return read_time(decode(data[first:STAMP_END], TIME))
        except SerdeError:
            return math.nan

    return stamp_of
