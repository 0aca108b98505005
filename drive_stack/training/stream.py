"""Batches from any amount of prepared traffic, of which only a window is in memory.

The batch of a step depends on the seed and the step alone, so a run that is resumed goes on as it would have.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from drive_stack.core.errors import InputError
from drive_stack.prediction.sizes import Sizes
from drive_stack.training.batches import Batch
from drive_stack.training.districts import PREFIX, District, read_district
from drive_stack.training.recorded import RecordedTraffic
from drive_stack.training.recordings import arrays_in, read_recording
from drive_stack.training.scenes import draw_batch
from drive_stack.training.traffic import Traffic

WINDOW_ROWS = 8_000_000  # poses of each kind of traffic in memory: about a gigabyte
WINDOW_EXAMPLES = 500_000  # drawn from one window before the next is loaded, unless the run is too short for that
BATCHES_PER_DRAW = 4  # drawing is many small operations, which cost little more on more scenes

Draw = Callable[[int, Sizes], Batch]


def prepared_files(source: Path) -> list[Path]:
    """The generated worlds and prepared districts in a folder. Empty for any other source."""
    return sorted(source.glob("*.npz")) if source.is_dir() else []


def by_kind(files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The worlds and the districts."""
    districts = [file for file in files if file.name.startswith(PREFIX)]
    return [file for file in files if not file.name.startswith(PREFIX)], districts


def load(files: Sequence[Path], device: torch.device) -> Draw:
    """Files of one kind."""
    worlds, districts = by_kind(files)
    if worlds:
        return partial(draw_batch, Traffic([read_recording(file) for file in worlds], device))
    return RecordedTraffic(District.joined([read_district(file) for file in districts]), device).draw


def poses_in(file: Path) -> int:
    with arrays_in(file) as arrays:
        return int(arrays["bounds"][-1] if file.name.startswith(PREFIX) else arrays["count"].sum())


class Stream:
    """Passes over files of one kind, shuffled anew into windows for each."""

    def __init__(self, files: Sequence[Path], examples: int, seed: Sequence[int], device: torch.device) -> None:
        self._files, self._seed, self._device = files, seed, device
        self._windows = min(len(files), math.ceil(sum(map(poses_in, files)) / WINDOW_ROWS))
        passes = max(1, examples // (self._windows * WINDOW_EXAMPLES))
        self._turns = self._windows * passes if self._windows > 1 else 1
        self._loaded: dict[int, Draw] = {}

    def draw(self, done: float, scenes: int, sizes: Sizes) -> Batch:
        """From the window whose turn it is when this share of the run is done."""
        turn = int(done * self._turns)
        if turn not in self._loaded:
            self._loaded.clear()
            order = np.random.default_rng([*self._seed, turn // self._windows]).permutation(len(self._files))
            window = sorted(order[turn % self._windows :: self._windows])
            self._loaded[turn] = load([self._files[number] for number in window], self._device)
        return self._loaded[turn](scenes, sizes)


def batches(
    files: Sequence[Path], sizes: Sizes, size: int, steps: range, seed: Sequence[int], device: torch.device
) -> Iterator[Batch]:
    """One for each of the steps. Generated and recorded traffic, if both are given, fill half of it each."""
    kinds = [kind for kind in by_kind(files) if kind]
    if not kinds:
        raise InputError("there is no traffic to train on: make some with `drive-stack generate -o DIR`")
    share = math.ceil(size / len(kinds))
    streams = [Stream(kind, share * steps.stop, seed, device) for kind in kinds]
    for step in steps:
        if step % BATCHES_PER_DRAW == 0 or step == steps.start:
            first = step - step % BATCHES_PER_DRAW
            _reseed(*seed, first, 0)
            drawn = [stream.draw(first / steps.stop, share * BATCHES_PER_DRAW, sizes) for stream in streams]
        _reseed(*seed, step, 1)  # for the draws of the step itself
        rows = slice(step % BATCHES_PER_DRAW * share, (step % BATCHES_PER_DRAW + 1) * share)
        yield Batch.joined([batch.take(rows) for batch in drawn])


def _reseed(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
