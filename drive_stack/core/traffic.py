"""Other road users, as perception reports them and as they are forecast, and traffic lights."""

from enum import IntEnum
from typing import NamedTuple

from drive_stack.core.arrays import Array


class AgentClass(IntEnum):
    UNKNOWN = 0
    VEHICLE = 1
    CYCLIST = 2
    PEDESTRIAN = 3

    @classmethod
    def named(cls, name: str) -> "AgentClass":
        """The class of a label as trackers and data sets spell it."""
        return _CLASS_OF_LABEL.get(name.strip().lower(), cls.UNKNOWN)


_LABELS = {
    AgentClass.VEHICLE: "vehicle car truck bus van trailer taxi truck_bus parkedvehicle priorityvehicle av",
    AgentClass.CYCLIST: "cyclist bicycle bike motorcycle motorcyclist motorbike tricycle scooter",
    AgentClass.PEDESTRIAN: "pedestrian person pedestrian/bicycle",
}
_CLASS_OF_LABEL = {label: kind for kind, labels in _LABELS.items() for label in labels.split()}


class Tracks(NamedTuple):
    """One perception frame of N boxes. An empty frame means that the road is clear."""

    stamp: float
    frame: str
    ids: list[str]  # "" where the tracker gives none
    position: Array  # (N, 3) box centres
    orientation: Array  # (N, 4) quaternions (x, y, z, w); NaN if unknown
    size: Array  # (N, 2) length and width; 0 if unknown
    classes: Array  # (N,) AgentClass


class Forecasts(NamedTuple):
    """M weighted futures of T steps for each of N agents, in the odom frame. Step 0 is the present."""

    stamp: float  # of the perception frame
    time: Array  # (T,) s after the stamp, evenly spaced from 0
    tracks: Array  # (N,) integers, each the same for as long as its agent is tracked
    probability: Array  # (N, M), summing to 1 over the modes
    position: Array  # (N, M, T, 2) box centres
    sigma: Array  # (N, M, T, 2) along x and y
    correlation: Array  # (N, M, T)
    yaw: Array  # (N, M, T)
    size: Array  # (N, 2) length and width
    classes: Array  # (N,) AgentClass


class Colour(IntEnum):
    """Those that are known go from allowing least to allowing most."""

    UNKNOWN = 0
    RED = 1
    AMBER = 2
    GREEN = 3

    @classmethod
    def named(cls, name: str) -> "Colour":
        """The colour of a label as detectors and data sets spell it."""
        return _COLOUR_OF_LABEL.get(name.strip().lower(), cls.UNKNOWN)


_COLOUR_OF_LABEL = {colour.name.lower(): colour for colour in Colour} | {
    "yellow": Colour.AMBER,
    "redyellow": Colour.RED,
    "red_yellow": Colour.RED,
    "red_amber": Colour.RED,
}


class Signals(NamedTuple):
    """The traffic lights that one perception frame saw."""

    stamp: float
    colours: dict[str, Colour]  # by the light's name in the map
