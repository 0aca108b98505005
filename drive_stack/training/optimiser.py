"""One step of training: AdamW with a warm-up and a cosine decay, in bfloat16 on a GPU, on bagged heads."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from drive_stack.prediction.network import MultiPath
from drive_stack.training.batches import Batch
from drive_stack.training.loss import at_last, hard_assignment_loss

WARM_UP = 0.04  # of the steps
WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.03, 1.0


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int  # examples in a step, over all processes
    rate: float
    seed: int = 0


class Optimiser:
    def __init__(self, network: MultiPath, recipe: Recipe, mixed_precision: bool) -> None:
        self.network, self.recipe = network.train(), recipe
        self.steps = self.skipped = 0  # skipped are those whose gradient was not finite
        self.adam = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)
        self._mixed_precision = mixed_precision
        self._shared = DistributedDataParallel(network) if distributed.is_initialized() else network

    def step(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the loss, and for each example and head the least final error and the mode that has it."""
        done, device = (self.steps + 0.5) / self.recipe.steps, batch.valid.device
        self.adam.param_groups[0]["lr"] = self.recipe.rate * min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        bags = draw_bags(len(self.network.heads), len(batch.valid), device)
        with torch.autocast(device.type, torch.bfloat16, enabled=self._mixed_precision):
            mixture = self._shared(batch.inputs, bags)
        future, valid = batch.future[bags.flatten()], batch.valid[bags.flatten()]
        loss = hard_assignment_loss(mixture, future, valid)
        self.adam.zero_grad()
        loss.backward()
        # All processes hold the same averaged gradient by now, so all decide alike.
        if nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM, foreach=True).isfinite():
            self.adam.step()
        else:
            self.skipped += 1
        self.steps += 1
        errors = (mixture.mean.detach() - future[:, None]).norm(dim=-1) * at_last(valid)[:, None]
        least, winner = errors.sum(-1).min(-1)
        return loss.detach(), least, winner


def draw_bags(heads: int, examples: int, device: torch.device) -> Tensor:
    """The examples (E, K) that update each head: its own random half of them, or all for a single head."""
    return torch.rand(heads, examples, device=device).argsort(-1)[:, : examples if heads == 1 else (examples + 1) // 2]
