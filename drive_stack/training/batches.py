"""Examples as the network and the loss take them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from drive_stack.prediction.features import Agents, Inputs, to_local


class Batch(NamedTuple):
    inputs: Inputs
    future: Tensor  # (B, T, 2) in each target's frame; 0 where it is not known
    valid: Tensor  # (B, T) where it is

    @classmethod
    def of(cls, inputs: Inputs, targets: Agents, future: Tensor, valid: Tensor) -> "Batch":
        """From futures (B, T) in the frame of the targets' histories."""
        local = torch.view_as_real(to_local(future, targets.origin, targets.heading))
        valid = valid & targets.seen.any(-1, keepdim=True)
        return cls(inputs, torch.where(valid[..., None], local, 0), valid)

    @classmethod
    def joined(cls, parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        inputs, future, valid = zip(*parts, strict=True)
        return cls(Inputs(*map(torch.cat, zip(*inputs, strict=True))), torch.cat(future), torch.cat(valid))

    def take(self, rows: int | slice | Tensor) -> "Batch":
        return Batch(Inputs(*(values[rows] for values in self.inputs)), self.future[rows], self.valid[rows])
