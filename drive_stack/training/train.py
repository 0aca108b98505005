"""Training the network on prepared traffic."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from drive_stack.core.errors import InputError
from drive_stack.prediction.features import Inputs
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.network import MultiPath, Sizes
from drive_stack.prediction.parameters import Device
from drive_stack.prediction.weights import choose_device, load_network, save_network
from drive_stack.training.loss import hard_assignment_loss
from drive_stack.training.recordings import read_recording
from drive_stack.training.scenes import Batch, draw_batch
from drive_stack.training.traffic import Traffic

WARM_UP = 0.04  # of the steps
WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.03, 1.0
BATCHES_PER_DRAW = 4  # drawing is many small operations, which a GPU does no slower on more scenes
REPORTS = 20
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    rate: float
    seed: int


class Progress(NamedTuple):
    """The figures are those of the newest batch, which the network had not seen."""

    step: int
    loss: float
    min_fde: float  # m, at the last step
    least_used_mode: float  # its share of the wins
    skipped: int  # steps so far whose gradient was not finite


def train_network(
    folders: list[Path], output: Path, recipe: Recipe, device: Device, start: Path | Sizes
) -> Iterator[Progress]:
    """Train from weights, or afresh at these sizes. Writes `output/weights.safetensors` at each report it yields."""
    torch.manual_seed(recipe.seed)
    chosen = choose_device(device)
    network = (MultiPath(start) if isinstance(start, Sizes) else load_network(start)).to(chosen)
    traffic = Traffic([read_recording(path) for folder in folders for path in _worlds(folder)], chosen)
    output.mkdir(parents=True, exist_ok=True)
    for progress in optimise(network, _batches(traffic, recipe.batch, network.sizes), recipe):
        save_network(network, output / WEIGHTS)
        yield progress


def optimise(network: MultiPath, batches: Iterator[Batch], recipe: Recipe) -> Iterator[Progress]:
    """AdamW with a warm-up and a cosine decay; in bfloat16 on a GPU."""
    network.train()
    on_gpu, skipped = next(network.parameters()).is_cuda, 0
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=on_gpu)
    for step, batch in zip(range(1, recipe.steps + 1), batches, strict=False):
        done = (step - 0.5) / recipe.steps
        optimiser.param_groups[0]["lr"] = recipe.rate * min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
            mixture = network(batch.inputs)
        loss = hard_assignment_loss(mixture, batch.future, batch.valid)
        optimiser.zero_grad()
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM).isfinite():
            optimiser.step()
        else:
            skipped += 1
        if step % math.ceil(recipe.steps / REPORTS) == 0 or step == recipe.steps:
            yield Progress(step, loss.item(), *_final_errors(mixture, batch.future, batch.valid), skipped)


def _worlds(folder: Path) -> list[Path]:
    if not (paths := sorted(folder.glob("*.npz"))):
        raise InputError(f"{folder} is not a folder of prepared traffic: make one with `drive-stack generate -o DIR`")
    return paths


def _batches(traffic: Traffic, size: int, sizes: Sizes) -> Iterator[Batch]:
    while True:
        inputs, future, valid = draw_batch(traffic, size * BATCHES_PER_DRAW, sizes)
        for start in range(0, len(future), size):
            part = slice(start, start + size)
            yield Batch(Inputs(*(values[part] for values in inputs)), future[part], valid[part])


def _final_errors(mixture: Mixture, future: Tensor, valid: Tensor) -> tuple[float, float]:
    error, winner = (mixture.mean[:, :, -1] - future[:, None, -1])[valid[:, -1]].norm(dim=-1).min(-1)
    wins = torch.bincount(winner, minlength=mixture.logits.shape[1])
    return error.mean().item(), (wins.min() / wins.sum()).item()
