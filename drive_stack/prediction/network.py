"""MultiPath++ (Varadarajan et al., 2021, arXiv 2111.14973): shared encoders, and bagged heads of learned anchors."""

from functools import partial

import torch
from torch import Tensor, nn

from drive_stack.prediction.branches import side_by_side
from drive_stack.prediction.decoders import DECODERS
from drive_stack.prediction.features import (
    CHANGE_FEATURES,
    SEGMENT_FEATURES,
    STEP_FEATURES,
    WINDOW_FEATURES,
    Inputs,
)
from drive_stack.prediction.gating import MultiContextGating, mlp
from drive_stack.prediction.histories import HISTORY_STEPS
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.sizes import Sizes


class LastState(nn.Module):
    """An LSTM's state after a sequence (..., steps, features)."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, width, batch_first=True)

    def forward(self, sequences: Tensor) -> Tensor:
        with _full_precision(sequences):  # autocast would give cuDNN float16, in which unscaled gradients underflow
            _, (state, _) = self.lstm(sequences.flatten(0, -3))
        return state[0].unflatten(0, sequences.shape[:-2])


class HistoryEncoder(nn.Module):
    """The steps as a sequence, their differences as a sequence, and the steps as a set."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.steps, self.changes = LastState(STEP_FEATURES, width), LastState(CHANGE_FEATURES, width)
        self.embed = nn.Linear(STEP_FEATURES, width)
        self.step_codes = nn.Parameter(0.3 * torch.randn(HISTORY_STEPS, width))  # a linear layer on a one-hot index
        self.gating = MultiContextGating(width, 1, blocks)

    def as_set(self, inputs: Inputs) -> Tensor:
        no_context = inputs.steps.new_ones(1, 1)
        return self.gating.pooled(self.embed(inputs.steps) + self.step_codes, no_context, inputs.seen)


class Head(nn.Module):
    """Gates the anchors by the scene, and reads a mode's numbers from each. The anchors are latent codes, not paths."""

    def __init__(self, sizes: Sizes, scene_width: int, outputs: int) -> None:
        super().__init__()
        width = sizes.decoder_width
        self.anchors = nn.Parameter(torch.empty(sizes.modes, width).uniform_(-1, 1) / width**0.5)
        self.gating = MultiContextGating(width, scene_width, sizes.blocks)
        self.norm, self.read = nn.LayerNorm(width), mlp(width, width, outputs)

    def forward(self, scene: Tensor) -> Tensor:
        modes = self.gating.gated_set(self.anchors[None], scene)
        with _full_precision(scene):  # from here on, since bfloat16 resolves half a metre at 100 m
            return self.read(self.norm(modes.float()))


class MultiPath(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        history_width = 3 * sizes.history_width
        self.history = HistoryEncoder(sizes.history_width, sizes.blocks)
        self.ego = LastState(WINDOW_FEATURES, sizes.neighbour_memory)
        self.neighbour = nn.Sequential(
            LastState(WINDOW_FEATURES, sizes.neighbour_memory),
            nn.Linear(sizes.neighbour_memory, sizes.interaction_width),
        )
        context_width = history_width + sizes.neighbour_memory
        self.interaction = MultiContextGating(sizes.interaction_width, context_width, sizes.blocks)
        self.segment = mlp(SEGMENT_FEATURES, sizes.road_width, sizes.road_width)
        self.road = MultiContextGating(sizes.road_width, history_width, sizes.blocks)
        self.decoder = DECODERS[sizes.outputs]()
        scene_width = history_width + sizes.interaction_width + sizes.road_width
        self.heads = nn.ModuleList(Head(sizes, scene_width, self.decoder.outputs) for _ in range(sizes.heads))

    def forward(self, inputs: Inputs, bags: Tensor | None = None) -> Mixture:
        """The futures of B targets, each in its own frame: the E·L modes of all heads, with π / E for each.

        In training, `bags` (E, K) numbers the targets that each head gets. That gives E·K mixtures of L modes.
        """
        scene = self._encode(inputs)
        if bags is not None:
            outputs = torch.cat([head(scene[rows]) for head, rows in zip(self.heads, bags, strict=True)])
            rows = bags.flatten()
            return self._decode(outputs, inputs.velocity[rows], inputs.body[rows])
        outputs = torch.cat(side_by_side(scene.device, *(partial(head, scene) for head in self.heads)), 1)
        pooled = self._decode(outputs, inputs.velocity, inputs.body)
        return pooled._replace(logits=pooled.logits.unflatten(1, (len(self.heads), -1)).log_softmax(-1).flatten(1))

    def _encode(self, inputs: Inputs) -> Tensor:
        device = inputs.steps.device
        *parts, ego, neighbours, segments = side_by_side(
            device,
            lambda: self.history.steps(inputs.steps),
            lambda: self.history.changes(inputs.changes),
            lambda: self.history.as_set(inputs),
            lambda: self.ego(inputs.ego),
            lambda: self.neighbour(inputs.neighbours),
            lambda: self.segment(inputs.road),
        )
        history = torch.cat(parts, -1)
        surroundings = side_by_side(
            device,
            lambda: self.interaction.pooled(neighbours, torch.cat([history, ego], -1), inputs.neighbour_valid),
            lambda: self.road.pooled(segments, history, inputs.road_valid),
        )
        return torch.cat([history, *surroundings], -1)

    def _decode(self, outputs: Tensor, velocity: Tensor, body: Tensor) -> Mixture:
        with _full_precision(outputs):
            return self.decoder(outputs, velocity, body)


def _full_precision(like: Tensor) -> torch.autocast:
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)
