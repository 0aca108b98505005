"""A recorded drive, made ready for the commands that estimate from it."""

from pathlib import Path
from typing import NamedTuple

from drive_stack.bags.reader import SENSOR_INPUTS, Bag
from drive_stack.configuration import Parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import SensorLog


class Drive(NamedTuple):
    log: SensorLog
    frames: FrameTree
    warning: str = ""  # what was lost, left out or doubted


def open_bag(path: Path, parameters: Parameters, only: tuple[str, ...] = SENSOR_INPUTS) -> Bag:
    """The bag with the topics, the repairs and the excerpt that the parameters name."""
    return Bag(path, parameters.picked_topics(), only, parameters.wiring, parameters.excerpt)


def read_drive(path: Path, parameters: Parameters) -> Drive:
    with open_bag(path, parameters) as bag:
        if not {"gnss/fix", "wheel/odometry"} & set(bag.sensor_topics()):
            raise InputError(f"{path}: it has neither a NavSatFix nor an Odometry topic, so nothing tells the motion")
        return Drive(*bag.sensor_log(parameters.frames), bag.warning)
