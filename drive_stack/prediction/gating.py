"""Multi-context gating, which fuses a set with a context at a cost linear in the size of the set.

One block turns a set s₁…s_N and a context c into s'ᵢ = MLP_s(sᵢ) ⊙ MLP_c(c) and c' = maxᵢ s'ᵢ. Each block of a stack
reads the running mean of the inputs and of all earlier blocks' outputs.
"""

import torch
from torch import Tensor, nn

ABSENT = -1e4  # below any activation, and finite in half precision


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(inplace=True), nn.Linear(width, outputs))


class ContextGate(nn.Module):
    """Both factors are normalised first, and the gate starts near one: else n blocks are a polynomial of degree 2ⁿ."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.elements = nn.Sequential(nn.LayerNorm(width), mlp(width, width, width))
        self.context = nn.Sequential(nn.LayerNorm(width), mlp(width, width, width))

    def forward(self, elements: Tensor, context: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        gated = self.elements(elements) * (1 + self.context(context))[:, None]
        pooled = (gated + (ABSENT * ~valid[..., None]).to(gated.dtype)).amax(1)
        return gated, pooled * valid.any(1, keepdim=True)


class MultiContextGating(nn.Module):
    def __init__(self, width: int, context_width: int, blocks: int) -> None:
        super().__init__()
        self.project = nn.Linear(context_width, width)
        self.blocks = nn.ModuleList(ContextGate(width) for _ in range(blocks))

    def forward(self, elements: Tensor, context: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """A set (B, N, width) with its mask (B, N), and a context (B, context_width). Returns their final means."""
        context = self.project(context)
        for count, block in enumerate(self.blocks, start=2):
            gated, pooled = block(elements, context, valid)
            elements = torch.lerp(elements.to(gated.dtype), gated, 1 / count)
            context = torch.lerp(context, pooled, 1 / count)
        return elements, context
