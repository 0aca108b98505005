"""One track: its recent sightings, and a constant-velocity Kalman filter that says which detection fits it.

The filter serves nothing else: the network reads the raw positions. Points are complex numbers, and the filter is the
same along x and y.
"""

import cmath
import math
from typing import Any

import numpy as np

from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.compiled import kernel
from drive_stack.prediction.histories import MEMORY

POSITION_VARIANCE = 0.3**2  # m², of a detection
ACCELERATION_DENSITY = 4.0  # m²/s³
SPEED_VARIANCE, WALKING_VARIANCE = 14.0**2, 2.0**2  # m²/s², of a new track
GATE = 4.0  # standard deviations
ID_WORTH = 4.0  # in squared standard deviations
NO_MATCH = 100.0  # a cost above that of any pair within the gate
LONGEST_JUMP = 5.0  # m that a box may jump under one id, as when the rest of a lorry comes into view
MOVING = 1.5  # m/s from which the velocity says where an agent faces
FACING_GAIN = 0.3  # the share of a standing agent's new yaw that is believed; all of it is from MOVING on
MOST_SIGHTINGS = 128

TRACK = np.dtype(
    [
        ("number", int),
        ("id", int),
        ("kind", int),
        ("length", float),
        ("width", float),
        ("facing", complex),
        ("stamp", float),  # of the last detection, at which the filter stands
        ("position", complex),
        ("velocity", complex),
        ("position_variance", float),
        ("covariance", float),
        ("speed_variance", float),
        ("jumped", complex),  # how far the history has been moved in all
        ("sightings", int),  # how much of the three arrays below is filled
        ("times", float, MOST_SIGHTINGS),
        ("path", complex, MOST_SIGHTINGS),
        ("yaws", float, MOST_SIGHTINGS),
    ]
)
Record = Any  # one element of a TRACK or a DETECTION array


@kernel
def start(track: Record, detection: Record, stamp: float, default_yaw: float) -> None:
    yaw = default_yaw if math.isnan(detection["yaw"]) else detection["yaw"]
    track["stamp"], track["position"], track["facing"] = stamp, detection["position"], cmath.rect(1.0, yaw)
    track["position_variance"] = POSITION_VARIANCE
    track["speed_variance"] = WALKING_VARIANCE if detection["kind"] == AgentClass.PEDESTRIAN.value else SPEED_VARIANCE


@kernel
def forget(track: Record, stamp: float) -> None:
    """Drop the sightings that are too old, and those ahead if time went back, and leave room for one more."""
    times, path, yaws, kept = track["times"], track["path"], track["yaws"], 0
    for row in range(max(0, track["sightings"] + 1 - MOST_SIGHTINGS), track["sightings"]):
        if stamp - MEMORY <= times[row] < stamp:
            times[kept], path[kept], yaws[kept] = times[row], path[row], yaws[row]
            kept += 1
    track["sightings"] = kept


@kernel
def propagate(track: Record, stamp: float) -> tuple[complex, float, float, float]:
    """The position at the stamp, its variance, its covariance with the velocity, and the velocity's variance."""
    gap = stamp - track["stamp"]
    span, covariance, speed_variance = abs(gap), track["covariance"], track["speed_variance"]
    noise = ACCELERATION_DENSITY * span
    return (
        track["position"] + gap * track["velocity"],
        track["position_variance"] + span * (2 * covariance + span * (speed_variance + noise / 3)),
        covariance + span * (speed_variance + noise / 2),
        speed_variance + noise,
    )


@kernel
def match_cost(track: Record, detection: Record, expected: complex, variance: float, reach: float) -> float:
    """For a track that is `expected` with this variance. Under another id, nothing is further off than `reach`."""
    off = detection["position"] - expected
    squared, variance = off.real**2 + off.imag**2, variance + POSITION_VARIANCE
    same_id = track["id"] == detection["id"] != 0
    car_and_person = track["kind"] * detection["kind"] == AgentClass.VEHICLE.value * AgentClass.PEDESTRIAN.value
    if squared < GATE**2 * variance and (same_id or (squared < reach**2 and not car_and_person)):
        return squared / variance + 2 * math.log(variance) - (ID_WORTH if same_id else 0.0)
    return NO_MATCH - 1 if same_id and squared < LONGEST_JUMP**2 else NO_MATCH


@kernel
def correct(track: Record, position: complex, stamp: float) -> None:
    expected, position_variance, covariance, speed_variance = propagate(track, stamp)
    innovation, variance = position - expected, position_variance + POSITION_VARIANCE
    position_gain, speed_gain = position_variance / variance, covariance / variance
    if abs(innovation) ** 2 >= GATE**2 * variance:
        # A jump moves the whole history, so it is no speed; the velocity is opened up in case that was wrong instead.
        for row in range(track["sightings"]):
            track["path"][row] += innovation
        track["jumped"] += innovation
        expected, innovation, speed_variance = position, 0j, speed_variance + SPEED_VARIANCE
    track["stamp"], track["position"] = stamp, expected + position_gain * innovation
    track["velocity"] += speed_gain * innovation
    track["position_variance"] = position_variance * (1 - position_gain)
    track["covariance"] = covariance * (1 - position_gain)
    track["speed_variance"] = speed_variance - speed_gain * covariance


@kernel
def record(track: Record, detection: Record) -> None:
    """Size and class stay as last known. A yaw that has flipped is turned back."""
    track["id"], track["kind"] = detection["id"], detection["kind"] or track["kind"]
    track["length"], track["width"] = detection["length"] or track["length"], detection["width"] or track["width"]
    speed, facing, yaw = abs(track["velocity"]), track["facing"], detection["yaw"]
    if speed > MOVING + math.sqrt(track["speed_variance"]) / 2:
        course = track["velocity"] / speed
        facing = course if math.isnan(yaw) else _aligned(facing, course)
    if not math.isnan(yaw):
        reported = _aligned(cmath.rect(1.0, yaw), facing)
        gain = min(max(speed / MOVING, FACING_GAIN), 1.0)
        yaw, facing = cmath.phase(reported), facing * cmath.rect(1.0, gain * cmath.phase(reported / facing))
    row = track["sightings"]
    track["times"][row], track["path"][row], track["yaws"][row] = track["stamp"], detection["position"], yaw
    track["sightings"], track["facing"] = row + 1, facing


@kernel
def _aligned(direction: complex, reference: complex) -> complex:
    """The direction or its opposite, whichever is nearer to the reference."""
    return -direction if (direction * reference.conjugate()).real < 0 else direction
