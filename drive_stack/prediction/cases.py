"""Recorded tracks as flat arrays, from which scenes at any moments are cut in bulk."""

from typing import NamedTuple

import numpy as np
import torch

from drive_stack.core.arrays import Array
from drive_stack.prediction.compiled import entry
from drive_stack.prediction.histories import MEMORY, SAME_TIME, Observations, first_from, resample
from drive_stack.prediction.scene import Roles, Scene


class Cases(NamedTuple):
    """N tracks in C cases. Tracks of different cases never meet."""

    observations: Observations
    case: Array  # (N,) rising from 0 to C - 1
    marked: Array  # (N,) whether the track is one to predict
    is_ego: Array  # (N,) whether it is the vehicle that recorded the case

    @classmethod
    def joined(cls, *parts: "Cases") -> "Cases":
        before = np.cumsum([0] + [part.case[-1] + 1 for part in parts[:-1]])
        case = np.concatenate([part.case + count for part, count in zip(parts, before, strict=True)])
        observations, _, marked, is_ego = zip(*parts, strict=True)
        return cls(Observations.joined(*observations), case, np.concatenate(marked), np.concatenate(is_ego))

    def spans(self) -> tuple[Array, Array]:
        """The first and the last time (N,) of each track."""
        bounds, time = self.observations[:2]
        return time[bounds[:-1]], time[bounds[1:] - 1]

    def case_spans(self) -> tuple[Array, Array]:
        """The first and the last time (C,) of each case."""
        (first, last), starts = self.spans(), np.flatnonzero(np.diff(self.case, prepend=-1))
        return np.minimum.reduceat(first, starts), np.maximum.reduceat(last, starts)

    def scene(self, targets: Array, now: Array) -> Scene:
        """The tracks (B,) at their presents (B,), among all that their cases held in the 2 s before.

        Targets of one case and present that follow each other share their agents.
        """
        case = self.case[targets]
        tracks = np.searchsorted(self.case, case), np.searchsorted(self.case, case, side="right")
        agents, times, roles = _gathered(*self.observations[:2], self.is_ego, targets, now, *tracks)
        return Scene(resample(self.observations, agents, times), Roles(*torch.from_numpy(roles)), int(roles[-1].max()))


@entry
def _gathered(
    bounds: Array, time: Array, is_ego: Array, targets: Array, now: Array, first_track: Array, last_track: Array
) -> tuple[Array, Array, Array]:
    """The track and the present of each agent, and the Roles (4, B). Every target has a row in its history."""
    agents, presents = [0][:0], [0.0][:0]  # empty, but numba knows their types
    roles, first, ego = np.zeros((4, len(targets)), np.int64), 0, -1
    for row in range(len(targets)):
        if row == 0 or now[row] != now[row - 1] or first_track[row] != first_track[row - 1]:
            first, ego = len(agents), -1
            for track in range(first_track[row], last_track[row]):
                oldest = first_from(time, bounds[track], bounds[track + 1], now[row] - MEMORY)
                if oldest < bounds[track + 1] and time[oldest] < now[row] + SAME_TIME:
                    ego = len(agents) if is_ego[track] else ego
                    agents.append(track)
                    presents.append(now[row])
        target = first_from(agents, first, len(agents), targets[row])
        roles[0, row], roles[1, row], roles[2, row], roles[3, row] = target, ego, first, len(agents) - first
    return np.array(agents), np.array(presents), roles
