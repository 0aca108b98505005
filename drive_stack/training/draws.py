"""Random numbers and random signals in time, for whole batches on one device."""

import math

import torch
from torch import Tensor

from drive_stack.prediction.histories import FUTURE_STEPS, HISTORY_STEPS, STEP

PRESENT = HISTORY_STEPS - 1  # the step of a scene at which t = 0


class Draws:
    """Values for each scene (B, 1, 1), each track (B, A, 1) or each step (B, A, S), named by those shapes."""

    def __init__(self, scenes: int, agents: int, device: torch.device) -> None:
        self.device = device
        self.steps = torch.arange(-PRESENT, FUTURE_STEPS, device=device)
        self.times = STEP * self.steps
        self.scene, self.track, self.step = (scenes, 1, 1), (scenes, agents, 1), (scenes, agents, len(self.steps))

    def uniform(self, shape: tuple[int, ...], low: float = 0.0, high: float = 1.0) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high)

    def normal(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape, device=self.device)

    def chance(self, shape: tuple[int, ...], probability: float | Tensor) -> Tensor:
        return self.uniform(shape) < probability

    def around(self, shape: tuple[int, ...], median: float, spread: float) -> Tensor:
        """Log-normal, within 2.5 standard deviations."""
        return median * torch.exp(spread * self.normal(shape).clamp(-2.5, 2.5))

    def between(self, shape: tuple[int, ...], low: float, high: float) -> Tensor:
        """Log-uniform."""
        return self.uniform(shape, math.log(low), math.log(high)).exp()

    def signal(self, time_constant: float, smooth: bool = False) -> Tensor:
        """Stationary Gaussian noise (B, A, S) of variance 1: white noise through one first-order lag, or two."""
        lead = round(4 * time_constant / STEP)
        age = self.times[None] - STEP * torch.arange(-PRESENT - lead, FUTURE_STEPS, device=self.device)[:, None]
        age = age / time_constant
        response = (age > -1e-3) * torch.exp(-age.abs()) * (age if smooth else 1)
        return self.normal((*self.track[:2], len(response))) @ (response / response.norm(dim=0))


def from_present(rate: Tensor) -> Tensor:
    """The integral of a signal over time, 0 at the present."""
    total = STEP * rate.cumsum(-1)
    return total - total[..., PRESENT, None]
