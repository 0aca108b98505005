"""Finding the road near a point in a time that does not grow with the map, on any device."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from drive_stack.prediction.segments import Segments
from drive_stack.prediction.sizes import MOST_SEGMENTS

CELL = 16.0  # m
MARGIN = 2  # cells around a segment from which it is found; beyond them an agent is off the map
ROWS = 2**31  # cells in a column of the grid, far more than any map has


class RoadIndex:
    """A sparse grid. Each cell near the road lists the segments nearest to its centre."""

    def __init__(self, segments: Segments, device: torch.device) -> None:
        middle = (segments.start + segments.end) / 2
        around = np.arange(-MARGIN, MARGIN + 1)
        cells = np.unique(np.unique(np.round(middle / CELL))[:, None, None] + around[:, None] + 1j * around)
        tree = KDTree(np.stack([middle.real, middle.imag], axis=-1))
        nearest = tree.query(CELL * np.stack([cells.real, cells.imag], axis=-1), MOST_SEGMENTS)[1]

        # One more segment stands for none, and one more cell, listing only that, for everywhere off the map.
        self._none = len(middle)
        self.start, self.end, self.tangent, self.element, self.middle = (
            torch.from_numpy(np.append(column, 0)).to(device) for column in (*segments, middle)
        )
        listed = np.vstack([nearest, np.full(MOST_SEGMENTS, self._none)]).astype(np.int32)
        self._listed = torch.from_numpy(listed).to(device)
        last = torch.tensor([torch.iinfo(torch.int64).max])
        self._keys = torch.cat([_key(torch.from_numpy(cells)), last]).to(device)

    def near(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """For points (B,): the numbers (B, MOST_SEGMENTS) of segments near each, and which of them exist."""
        keys = _key(points / CELL)
        cell = torch.searchsorted(self._keys, keys)
        listed = self._listed[torch.where(self._keys[cell] == keys, cell, -1)].long()
        return listed, listed != self._none


def _key(cells: Tensor) -> Tensor:
    return cells.real.round().long() * ROWS + cells.imag.round().long()
