"""Keeping a history for each agent, whatever the tracker does with its ids.

Detections are assigned to tracks by how well they fit a constant-velocity Kalman filter, and an id only tips the
balance, so empty, renewed and swapped ids all leave the histories whole. The filter serves nothing else: the network
reads the raw positions. Points are complex numbers, and the filter is the same along x and y.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.histories import MEMORY, STEP, Observations

POSITION_VARIANCE = 0.3**2  # m², of a detection
ACCELERATION_DENSITY = 4.0  # m²/s³
SPEED_VARIANCE, WALKING_VARIANCE = 14.0**2, 2.0**2  # m²/s², of a new track
GATE = 4.0  # standard deviations
TOP_SPEED = 50.0  # m/s; under another id, nothing is further from its forecast than this for one frame
ID_WORTH = 4.0  # in squared standard deviations
NO_MATCH = 100.0  # a cost above that of any pair within the gate
LONGEST_JUMP = 5.0  # m that a box may jump under one id, as when the rest of a lorry comes into view
MOVING = 1.5  # m/s from which the velocity says where an agent faces
FACING_GAIN = 0.3  # the share of a standing agent's new yaw that is believed; all of it is from MOVING on
MOST_FRAMES = 128

TRACK = np.dtype(
    [
        ("number", int),
        ("id", object),
        ("kind", int),
        ("size", float, 2),
        ("facing", complex),
        ("stamp", float),  # of the last detection, at which the filter stands
        ("position", complex),
        ("velocity", complex),
        ("covariance", float, (2, 2)),  # of position and velocity
    ]
)


class Detections(NamedTuple):
    """N boxes in the fixed frame."""

    ids: Array  # (N,) str objects
    position: Array  # (N,) finite
    yaw: Array  # (N,); NaN if unknown
    size: Array  # (N, 2); 0 if unknown
    classes: Array  # (N,)

    def take(self, index: Array) -> "Detections":
        return Detections(*(values[index] for values in self))


class TrackMemory:
    def __init__(self, coast: float) -> None:
        self.tracks = np.zeros(0, TRACK)
        self._coast = coast
        self._numbered = 0
        self._stamps = np.zeros(0)  # (S,)
        self._positions, self._yaws = np.zeros((0, 0), complex), np.zeros((0, 0))  # (N, S); NaN where not seen

    def update(self, stamp: float, detections: Detections, default_yaw: float) -> Observations:
        """Take in a frame. An agent of unknown yaw faces `default_yaw` until it moves."""
        interval = max(stamp - self._stamps[-1], STEP) if len(self._stamps) else STEP
        self._open_frame(stamp)
        rows, matched = self._assign(stamp, detections, TOP_SPEED * interval)
        self._correct(rows, stamp, detections.position[matched])
        new = np.setdiff1d(np.arange(len(detections.ids)), matched)
        new_rows = self._start(stamp, detections.take(new), default_yaw)
        self._record(np.append(rows, new_rows), detections.take(np.append(matched, new)))
        self._keep(stamp - self.tracks["stamp"] <= self._coast + STEP / 100)
        return Observations(self._stamps - stamp, self._positions, self._yaws, self.tracks["size"], self.tracks["kind"])

    def _open_frame(self, stamp: float) -> None:
        """Forget frames that are too old, and those ahead if time went back, and add an empty one."""
        frames = np.flatnonzero((self._stamps < stamp) & (self._stamps >= stamp - MEMORY))[1 - MOST_FRAMES :]
        empty = np.full(len(self.tracks), np.nan)
        self._stamps = np.append(self._stamps[frames], stamp)
        self._positions = np.column_stack([self._positions[:, frames], empty])
        self._yaws = np.column_stack([self._yaws[:, frames], empty])
        self._keep(np.isfinite(self._positions).any(axis=1))

    def _keep(self, kept: Array) -> None:
        self.tracks, self._positions, self._yaws = self.tracks[kept], self._positions[kept], self._yaws[kept]

    def _assign(self, stamp: float, detections: Detections, reach: float) -> tuple[Array, Array]:
        """The rows of the tracks that were detected, and the detection of each."""
        expected, covariance = _propagate(self.tracks, stamp)
        variance = covariance[:, :1, 0] + POSITION_VARIANCE
        distance = np.abs(detections.position - expected[:, None])
        codes = {name: code for code, name in enumerate(detections.ids) if name}
        track_codes = np.array([codes.get(name, -1) for name in self.tracks["id"]], int)
        same_id = track_codes[:, None] == np.array([codes.get(name, -2) for name in detections.ids], int)
        cars_and_people = (
            self.tracks["kind"][:, None] * detections.classes == AgentClass.VEHICLE * AgentClass.PEDESTRIAN
        )
        fits = (distance**2 < GATE**2 * variance) & (same_id | ((distance < reach) & ~cars_and_people))
        cost = np.where(fits, distance**2 / variance + 2 * np.log(variance) - ID_WORTH * same_id, NO_MATCH)
        cost[~fits & same_id & (distance < LONGEST_JUMP)] = NO_MATCH - 1
        rows, matched = linear_sum_assignment(cost)
        paired = cost[rows, matched] < NO_MATCH
        return rows[paired], matched[paired]

    def _correct(self, rows: Array, stamp: float, position: Array) -> None:
        tracks = self.tracks[rows]
        expected, covariance = _propagate(tracks, stamp)
        innovation, variance = position - expected, covariance[:, 0, 0] + POSITION_VARIANCE
        # A jump moves the whole history, so it is no speed; the velocity is opened up in case that was wrong instead.
        jumped = np.abs(innovation) ** 2 >= GATE**2 * variance
        jump = innovation * jumped
        self._positions[rows] += jump[:, None]
        gain = covariance[:, 0] / variance[:, None]
        tracks["position"] = expected + jump + gain[:, 0] * (innovation - jump)
        tracks["velocity"] += gain[:, 1] * (innovation - jump)
        tracks["covariance"] = covariance - gain[:, :, None] * covariance[:, None, 0]
        tracks["covariance"][jumped, 1, 1] += SPEED_VARIANCE
        tracks["stamp"] = stamp
        self.tracks[rows] = tracks

    def _start(self, stamp: float, detections: Detections, default_yaw: float) -> Array:
        """Add tracks, and return their rows."""
        count = len(detections.ids)
        new = np.zeros(count, TRACK)
        new["number"], new["stamp"], new["position"] = self._numbered + np.arange(count), stamp, detections.position
        new["facing"] = np.exp(1j * np.nan_to_num(detections.yaw, nan=default_yaw))
        new["covariance"][:, 0, 0] = POSITION_VARIANCE
        walking = detections.classes == AgentClass.PEDESTRIAN
        new["covariance"][:, 1, 1] = np.where(walking, WALKING_VARIANCE, SPEED_VARIANCE)
        self._numbered += count
        empty = np.full((count, len(self._stamps)), np.nan)
        self.tracks = np.concatenate([self.tracks, new])
        self._positions, self._yaws = np.vstack([self._positions, empty]), np.vstack([self._yaws, empty])
        return np.arange(len(self.tracks) - count, len(self.tracks))

    def _record(self, rows: Array, detections: Detections) -> None:
        """Size and class stay as last known. A yaw that has flipped is turned back."""
        tracks = self.tracks[rows]
        tracks["id"] = detections.ids
        tracks["size"] = np.where(detections.size > 0, detections.size, tracks["size"])
        tracks["kind"] = np.where(detections.classes == AgentClass.UNKNOWN, tracks["kind"], detections.classes)
        speed = np.abs(tracks["velocity"])
        moving = speed > MOVING + np.sqrt(tracks["covariance"][:, 1, 1]) / 2
        facing, course = tracks["facing"], np.exp(1j * np.angle(tracks["velocity"]))
        facing = np.where(moving, np.where(np.isnan(detections.yaw), course, _aligned(facing, course)), facing)
        reported = _aligned(np.exp(1j * detections.yaw), facing)
        turn = np.nan_to_num(np.angle(reported * facing.conj()))
        tracks["facing"] = facing * np.exp(1j * turn * np.clip(speed / MOVING, FACING_GAIN, 1))
        self.tracks[rows] = tracks
        self._positions[rows, -1], self._yaws[rows, -1] = detections.position, np.angle(reported)


def _propagate(tracks: Array, stamp: float) -> tuple[Array, Array]:
    """The position and the covariance of each track's filter at the stamp."""
    gap = stamp - tracks["stamp"]
    span = np.abs(gap)[:, None, None]
    transition = np.eye(2) + span * np.eye(2, k=1)
    noise = ACCELERATION_DENSITY * span ** np.array([[3, 2], [2, 1]]) / np.array([[3, 2], [2, 1]])
    covariance = transition @ tracks["covariance"] @ transition.swapaxes(1, 2) + noise
    return tracks["position"] + gap * tracks["velocity"], covariance


def _aligned(direction: Array, reference: Array) -> Array:
    """The direction or its opposite, whichever is nearer to the reference."""
    return np.where((direction * reference.conj()).real < 0, -direction, direction)
