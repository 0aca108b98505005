"""Smoothing a whole recording: every stretch between its silences, piece by piece, joined into one track."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.sensors import InitialPose
from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.doubts import BLIND, doubts_in, is_blind
from drive_stack.smoothing.evidence import Evidence, evidence_of, of_one_drive
from drive_stack.smoothing.first_guess import prepare
from drive_stack.smoothing.grid import SHORTEST_STRETCH, Drive, stretches
from drive_stack.smoothing.pieces import solve_in_pieces
from drive_stack.smoothing.readings import Readings
from drive_stack.smoothing.smoother import SOLVERS
from drive_stack.smoothing.states import Trajectory
from drive_stack.smoothing.tracks import Columns, track_of

POSE = ("x", "y", "yaw", "sigma_x", "sigma_y", "sigma_yaw", "filtered_x", "filtered_y")
ANY_ANGLE = np.pi / np.sqrt(3)  # rad, the standard deviation of an angle that may be anything


class Recording(NamedTuple):
    track: Columns  # those of `track_of`, and filtered_x and filtered_y; the yaw is the map's, and not wrapped
    placed: bool  # whether x and y are in the map frame; if not, they are from the first pose
    dropped: Array  # s, the times of fixes that were false or held
    evidence: list[Evidence]  # of the calibration, from each stretch
    doubts: Counter[str]  # for how many seconds the track is in doubt, by the reason


def smooth_recording(readings: Readings, method: str, initial: InitialPose | None = None) -> Recording:
    """`initial` places a recording that has no fixes."""
    if method not in SOLVERS:
        raise InputError(f"there is no method {method}: choose from {', '.join(SOLVERS)}")
    drives = stretches(readings)
    if not drives:
        raise InputError(f"too few usable samples: it takes {SHORTEST_STRETCH:g} s of fixes or of wheel speed")
    has_fixes = any(drive.has(r.FIX) for drive in drives)
    parts: list[Columns] = []
    dropped, evidence, doubts = [np.empty(0)], [], Counter[str]()
    while drives:
        received = drives.pop(0)
        drive, guess = prepare(received)
        if received.has(r.FIX):
            kept = drive.channels[r.FIX].present if drive.has(r.FIX) else np.False_
            dropped.append(drive.time[received.channels[r.FIX].present & ~kept])
        del received
        guess = _continued(drive, guess, parts[-1] if parts else None, initial)
        found, blind = [], is_blind(drive, guess)
        for piece in solve_in_pieces(drive, guess, SOLVERS[method]):
            track = track_of(piece.drive, piece.solution)
            if has_fixes and not drive.has(r.FIX):
                track |= dict.fromkeys(POSE, np.full(len(piece.drive.time), np.nan))
            if blind:
                track["sigma_yaw"] = np.maximum(track["sigma_yaw"], ANY_ANGLE)
            parts += _faded(parts.pop(), track, piece.overlap) if piece.overlap else [track]
            found.append(evidence_of(piece.drive, piece.solution))
            lasting = {BLIND: len(piece.drive.time) * drive.step} if blind else doubts_in(piece.drive, piece.solution)
            doubts.update({reason: round(seconds) for reason, seconds in lasting.items()})
            del piece  # before the next is solved
        evidence.append(of_one_drive(found))
    track = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    return Recording(track, has_fixes or initial is not None, np.concatenate(dropped), evidence, doubts)


def _continued(drive: Drive, guess: Trajectory, before: Columns | None, initial: InitialPose | None) -> Trajectory:
    """Odometry goes on from the stretch before. Without fixes so does the pose, or it is laid on the initial one."""
    if before:
        guess = guess | {s.ODOMETRY: guess[s.ODOMETRY] + before["odometry"][-1]}
    if drive.has(r.FIX):
        return guess
    knot, pose = 0, np.nan_to_num([before[name][-1] for name in POSE[:3]] if before else [0.0, 0.0, 0.0])
    if initial and not before:
        is_dated = drive.time[0] < initial.stamp <= drive.time[-1]
        knot, pose = int(np.searchsorted(drive.time, initial.stamp)) if is_dated else 0, np.array(initial.pose)
    track, turn = guess[s.X] + 1j * guess[s.Y], pose[2] - guess[s.HEADING][knot]
    track = complex(*pose[:2]) + (track - track[knot]) * np.exp(1j * turn)
    return guess | {s.X: track.real, s.Y: track.imag, s.HEADING: guess[s.HEADING] + turn}


def _faded(earlier: Columns, later: Columns, overlap: int) -> list[Columns]:
    share = np.linspace(0.0, 1.0, overlap)
    for name, values in later.items():
        values[:overlap] += (1.0 - share) * (earlier[name][-overlap:] - values[:overlap])
    return [{name: values[:-overlap] for name, values in earlier.items()}, later]
