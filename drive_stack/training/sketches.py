"""An example as the network saw it, read back from its inputs, to be drawn. Points are x + iy in the target's frame."""

from typing import NamedTuple

import torch
from torch import Tensor

from drive_stack.core.arrays import Array
from drive_stack.prediction.features import CLOSE, FAR, SPEED
from drive_stack.prediction.mixture import Mixture
from drive_stack.training.batches import Batch

# Columns of the features.
PLACE, WINDOW_SHARE = slice(0, 2), 12
SEGMENT_LENGTH, SEGMENT_DIRECTION, SEGMENT_END = 1, slice(5, 7), slice(11, 13)


class Sketch(NamedTuple):
    road: Array  # (P, 2)
    neighbours: list[Array]
    history: Array
    future: Array  # as far as it is known and scored
    probability: Array  # (M,)
    modes: Array  # (M, T) up to the horizon
    spread: Array  # (M, 3) σx, σy and ρ at the horizon


def sketch(batch: Batch, mixture: Mixture, row: int, horizon: int) -> Sketch:
    inputs, future, valid = batch.take(row)
    segments, steps = inputs.road[inputs.road_valid], slice(horizon + 1)
    end = CLOSE * segments[:, SEGMENT_END].sinh()
    start = end - SPEED * segments[:, SEGMENT_LENGTH, None] * segments[:, SEGMENT_DIRECTION]
    neighbours = inputs.neighbours[inputs.neighbour_valid]
    spread = torch.cat([mixture.sigma[row, :, horizon], mixture.correlation[row, :, horizon, None]], -1)
    return Sketch(
        _points(torch.stack([start, end], 1)),
        [_points(FAR * windows[windows[:, WINDOW_SHARE] > 0, PLACE].sinh()) for windows in neighbours],
        _points(SPEED * inputs.steps[inputs.seen, PLACE]),
        _points(future[steps][valid[steps]]),
        mixture.logits[row].softmax(-1).cpu().numpy(),
        _points(mixture.mean[row, :, steps]),
        spread.cpu().numpy(),
    )


def _points(pairs: Tensor) -> Array:
    return pairs.cpu().numpy() @ [1, 1j]
