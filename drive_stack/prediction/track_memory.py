"""Keeping a history for each agent, whatever the tracker does with its ids.

Detections are assigned to tracks by how well they fit each track's filter, and an id only tips the balance, so empty,
renewed and swapped ids all leave the histories whole.
"""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from drive_stack.core.arrays import Array
from drive_stack.prediction.compiled import entry
from drive_stack.prediction.histories import STEP, Observations
from drive_stack.prediction.track_filter import NO_MATCH, TRACK, correct, forget, match_cost, propagate, record, start

TOP_SPEED = 50.0  # m/s; under another id, nothing is further from its forecast than this for one frame


class TrackMemory:
    def __init__(self, coast: float) -> None:
        self._coast = coast
        self._room = np.zeros(0, TRACK)  # the tracks come first
        self._count, self._numbered, self._stamp = 0, 0, math.inf

    @property
    def tracks(self) -> Array:
        """TRACK records, by rising number. They change with the next frame."""
        return self._room[: self._count]

    def update(self, stamp: float, detections: Array, default_yaw: float) -> None:
        """Take in a frame of DETECTION records. An agent of unknown yaw faces `default_yaw` until it moves."""
        stamp = float(stamp)
        reach, self._stamp = TOP_SPEED * max(stamp - self._stamp, STEP), stamp
        self._count = _aged(self.tracks, stamp)
        cost = _costs(self.tracks, detections, stamp, reach)
        rows, matched = linear_sum_assignment(cost)
        paired = cost[rows, matched] < NO_MATCH
        row_of = np.full(len(detections), -1)
        row_of[matched[paired]] = rows[paired]
        known = self._count
        row_of[row_of < 0] = self._add(len(detections) - int(paired.sum()))
        self._count = _updated(self.tracks, detections, row_of, known, stamp, float(default_yaw), self._coast)

    def observations(self) -> Observations:
        tracks = self.tracks
        counts = tracks["sightings"]
        size = np.empty((len(tracks), 2), np.float32)
        size[:, 0], size[:, 1] = tracks["length"], tracks["width"]
        return Observations._make([*_sightings(tracks), size.repeat(counts, axis=0), tracks["kind"].repeat(counts)])

    def _add(self, count: int) -> Array:
        """Blank tracks with new numbers. Returns their rows."""
        first, last = self._count, self._count + count
        if last > len(self._room):
            self._room = np.concatenate([self._room, np.zeros(last, TRACK)])
        if count:
            self._room[first:last].view(np.uint8).fill(0)
            self._room["number"][first:last] = self._numbered + np.arange(count)
        self._count, self._numbered = last, self._numbered + count
        return np.arange(first, last)


@entry
def _aged(tracks: Array, stamp: float) -> int:
    """Move the tracks that still have a history to the front, and count them."""
    kept = 0
    for row in range(len(tracks)):
        forget(tracks[row], stamp)
        if tracks[row]["sightings"]:
            tracks[kept] = tracks[row]
            kept += 1
    return kept


@entry
def _costs(tracks: Array, detections: Array, stamp: float, reach: float) -> Array:
    cost = np.empty((len(tracks), len(detections)))
    for row in range(len(tracks)):
        expected, variance, _, _ = propagate(tracks[row], stamp)
        for column in range(len(detections)):
            cost[row, column] = match_cost(tracks[row], detections[column], expected, variance, reach)
    return cost


@entry
def _updated(
    tracks: Array, detections: Array, row_of: Array, known: int, stamp: float, default_yaw: float, coast: float
) -> int:
    """Rows from `known` on are new. Moves the tracks that are not lost to the front, and counts them."""
    for column, row in enumerate(row_of):
        if row < known:
            correct(tracks[row], detections[column]["position"], stamp)
        else:
            start(tracks[row], detections[column], stamp, default_yaw)
        record(tracks[row], detections[column])
    kept = 0
    for row in range(len(tracks)):
        if stamp - tracks[row]["stamp"] <= coast + STEP / 100:
            tracks[kept] = tracks[row]
            kept += 1
    return kept


@entry
def _sightings(tracks: Array) -> tuple[Array, Array, Array, Array]:
    bounds = np.zeros(len(tracks) + 1, np.int64)
    for row in range(len(tracks)):
        bounds[row + 1] = bounds[row] + tracks[row]["sightings"]
    time, position, yaw = np.empty(bounds[-1]), np.empty(bounds[-1], np.complex128), np.empty(bounds[-1], np.float32)
    for row in range(len(tracks)):
        track = tracks[row]
        for step in range(track["sightings"]):
            place = bounds[row] + step
            time[place], position[place], yaw[place] = track["times"][step], track["path"][step], track["yaws"][step]
    return bounds, time, position, yaw
