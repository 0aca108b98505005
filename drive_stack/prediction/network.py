"""MultiPath++ (Varadarajan et al., 2021, arXiv 2111.14973): three encoders, learned anchors, a Gaussian mixture."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from drive_stack.prediction.features import (
    CHANGE_FEATURES,
    SEGMENT_FEATURES,
    STEP_FEATURES,
    WINDOW_FEATURES,
    Inputs,
)
from drive_stack.prediction.gating import MultiContextGating, mlp
from drive_stack.prediction.histories import FUTURE_STEPS, HISTORY_STEPS, STEP
from drive_stack.prediction.mixture import Mixture

KNOTS = 13  # the head's outputs are piecewise linear in time, with a knot every 0.5 s
KNOT_OUTPUTS = (2, 1, 2, 1)  # added velocity, gain on the fitted velocity, log σ, correlation
VELOCITY_SCALE = (3.0, 1.5)  # m/s along and across for an output of 1
SIGMA_FLOOR = 0.04  # m; without one the loss of a parked car has no lower bound
SIGMA_START, SIGMA_GROWTH = 0.2, 0.5  # m, m/s for an output of 0
LOG_SIGMA_RANGE = 5.0
MAX_CORRELATION = 0.95


@dataclass(frozen=True)
class Sizes:
    """The defaults are those of the shipped weights."""

    modes: int = 6
    neighbours: int = 16
    segments: int = 96
    blocks: int = 3
    history_width: int = 64
    neighbour_memory: int = 48
    interaction_width: int = 96
    road_width: int = 64
    decoder_width: int = 192


class LastState(nn.Module):
    """An LSTM's state after a sequence (..., steps, features)."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, width, batch_first=True)

    def forward(self, sequences: Tensor) -> Tensor:
        _, (state, _) = self.lstm(sequences.flatten(0, -3))
        return state[0].unflatten(0, sequences.shape[:-2]).float()


class HistoryEncoder(nn.Module):
    """The steps as a sequence, their differences as a sequence, and the steps as a set."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.steps, self.changes = LastState(STEP_FEATURES, width), LastState(CHANGE_FEATURES, width)
        self.embed = nn.Linear(STEP_FEATURES, width)
        self.step_codes = nn.Parameter(0.3 * torch.randn(HISTORY_STEPS, width))  # a linear layer on a one-hot index
        self.gating = MultiContextGating(width, 1, blocks)

    def forward(self, inputs: Inputs) -> Tensor:
        no_context = inputs.steps.new_ones(len(inputs.steps), 1)
        _, pooled = self.gating(self.embed(inputs.steps) + self.step_codes, no_context, inputs.seen)
        return torch.cat([self.steps(inputs.steps), self.changes(inputs.changes), pooled], -1)


class Head(nn.Module):
    """Gates the anchors by the scene, and reads a mode from each. The anchors are latent codes, not paths."""

    times: Tensor
    basis: Tensor
    velocity_scale: Tensor

    def __init__(self, sizes: Sizes, scene_width: int) -> None:
        super().__init__()
        width = sizes.decoder_width
        self.anchors = nn.Parameter(torch.empty(sizes.modes, width).uniform_(-1, 1) / width**0.5)
        self.gating = MultiContextGating(width, scene_width, sizes.blocks)
        self.norm, self.read = nn.LayerNorm(width), mlp(width, width, 3 + KNOTS * sum(KNOT_OUTPUTS))
        at_knot = torch.linspace(0, KNOTS - 1, FUTURE_STEPS)[:, None] - torch.arange(KNOTS)
        self.register_buffer("basis", (1 - at_knot.abs()).clamp(min=0), persistent=False)  # (T, KNOTS)
        self.register_buffer("times", STEP * torch.arange(FUTURE_STEPS)[:, None], persistent=False)
        self.register_buffer("velocity_scale", torch.tensor(VELOCITY_SCALE), persistent=False)

    def forward(self, scene: Tensor, fitted_velocity: Tensor) -> Mixture:
        anchors = self.anchors.expand(len(scene), -1, -1)
        modes, _ = self.gating(anchors, scene, torch.ones_like(anchors[..., 0], dtype=torch.bool))
        with torch.autocast(scene.device.type, enabled=False):  # bfloat16 resolves half a metre at 100 m
            return self._mixture(self.read(self.norm(modes.float())), fitted_velocity)

    def _mixture(self, outputs: Tensor, fitted_velocity: Tensor) -> Mixture:
        logits, start, knots = outputs[..., 0], outputs[..., None, 1:3], outputs[..., 3:]
        added, gain, spread, lean = (self.basis @ knots.unflatten(-1, (KNOTS, -1))).split(KNOT_OUTPUTS, -1)
        velocity = fitted_velocity[:, None, None] * (1 + gain / 4) + added * self.velocity_scale
        travelled = STEP * (velocity.cumsum(-2) - (velocity + velocity[..., :1, :]) / 2)  # the trapezoid rule
        factor = torch.exp(LOG_SIGMA_RANGE * torch.tanh(spread / LOG_SIGMA_RANGE))
        sigma = SIGMA_FLOOR + (SIGMA_START + SIGMA_GROWTH * self.times) * factor
        return Mixture(logits, SIGMA_START * start + travelled, sigma, MAX_CORRELATION * torch.tanh(lean[..., 0]))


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
        self.heads = nn.ModuleList([Head(sizes, history_width + sizes.interaction_width + sizes.road_width)])

    def forward(self, inputs: Inputs) -> Mixture:
        """The futures of B targets, each in its own frame."""
        history = self.history(inputs)
        context = torch.cat([history, self.ego(inputs.ego)], -1)
        _, interaction = self.interaction(self.neighbour(inputs.neighbours), context, inputs.neighbour_valid)
        _, road = self.road(self.segment(inputs.road), history, inputs.road_valid)
        return self.heads[0](torch.cat([history, interaction, road], -1), inputs.velocity)
