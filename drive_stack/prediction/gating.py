"""Multi-context gating, which fuses a set with a context at a cost linear in the size of the set.

One block turns a set s₁…s_N and a context c into s'ᵢ = MLP_s(sᵢ) ⊙ MLP_c(c) and c' = maxᵢ s'ᵢ. Each block of a stack
reads the running mean of the inputs and of all earlier blocks' outputs.
"""

import torch
from torch import Tensor, nn


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(inplace=True), nn.Linear(width, outputs))


class ContextGate(nn.Module):
    """Both factors are normalised first, and the gate starts near one: else n blocks are a polynomial of degree 2ⁿ."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.elements = nn.Sequential(nn.LayerNorm(width), mlp(width, width, width))
        self.context = nn.Sequential(nn.LayerNorm(width), mlp(width, width, width))

    def forward(self, elements: Tensor, context: Tensor) -> Tensor:
        return self.elements(elements) * (1 + self.context(context))[:, None]


class MultiContextGating(nn.Module):
    """Takes a set (B, N, width) and a context (B, context_width). Either may have B = 1, if it is the same for all."""

    def __init__(self, width: int, context_width: int, blocks: int) -> None:
        super().__init__()
        self.project = nn.Linear(context_width, width)
        self.blocks = nn.ModuleList(ContextGate(width) for _ in range(blocks))

    def gated_set(self, elements: Tensor, context: Tensor) -> Tensor:
        """The final mean of the sets."""
        elements, _, gated = self._stack(elements, context, None)
        return _mean_with(elements, gated, len(self.blocks))

    def pooled(self, elements: Tensor, context: Tensor, valid: Tensor) -> Tensor:
        """The final mean of the contexts, over the elements that are `valid` (B, N). An empty set pools to 0."""
        # Padding is replaced by a copy of a valid element, which no maximum notices, so that no block needs a mask.
        occupied, first = valid.max(1, keepdim=True)
        stand_in = elements.gather(1, first[..., None].expand(-1, 1, elements.shape[-1]))
        _, context, gated = self._stack(torch.where(valid[..., None], elements, stand_in), context, occupied)
        return _mean_with(context, _pool(gated, occupied), len(self.blocks))

    def _stack(self, elements: Tensor, context: Tensor, occupied: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """The two means that the last block reads, and the set that it gives."""
        context, (*earlier, last) = self.project(context), self.blocks
        for count, block in enumerate(earlier, start=1):
            gated = block(elements, context)
            elements, context = _mean_with(elements, gated, count), _mean_with(context, _pool(gated, occupied), count)
        return elements, context, last(elements, context)


def _pool(gated: Tensor, occupied: Tensor | None) -> Tensor:
    return gated.amax(1) if occupied is None else gated.amax(1) * occupied


def _mean_with(mean: Tensor, newest: Tensor, count: int) -> Tensor:
    """The mean of `count` values, and one more."""
    return torch.lerp(mean.to(newest.dtype), newest, 1 / (count + 1))
