"""The network's output: p(y) = Σ_m π_m Π_t N(y_t; μ_mt, Σ_mt), with Σ = [[σx², ρσxσy], [ρσxσy, σy²]]."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Mixture(NamedTuple):
    """M modes of T steps for each of B agents."""

    logits: Tensor  # (B, M)
    mean: Tensor  # (B, M, T, 2)
    sigma: Tensor  # (B, M, T, 2)
    correlation: Tensor  # (B, M, T)

    def take(self, chosen: Tensor) -> "Mixture":
        """Some modes (B, K) of each agent."""
        agents = torch.arange(len(chosen), device=chosen.device)[:, None]
        return Mixture(*(values[agents, chosen] for values in self))

    def mahalanobis(self, path: Tensor) -> Tensor:
        """The squared distance (B, M, T) of a path (B, T, 2) from each mode, in its own standard deviations."""
        u, w = ((path[:, None] - self.mean) / self.sigma).unbind(-1)
        return (u * u + w * w - 2 * self.correlation * u * w) / (1 - self.correlation**2)

    def surprise(self, path: Tensor) -> Tensor:
        """-log N(y_t; μ_mt, Σ_mt), as (B, M, T)."""
        spread = self.sigma.log().sum(-1) + torch.log1p(-(self.correlation**2)) / 2
        return math.log(2 * math.pi) + spread + self.mahalanobis(path) / 2

    def placed(self, origin: Tensor, heading: Tensor) -> "Mixture":
        """From the agents' frames (B,), given as complex numbers, into the world's: μ → Rμ + p, Σ → RΣRᵀ."""
        origin, heading = origin[:, None, None], heading[:, None, None].to(origin.dtype)
        mean = origin + torch.view_as_complex(self.mean.contiguous()) * heading
        along, across = (values.double() for values in self.sigma.unbind(-1))
        # Σ is its mean variance plus a part, here one complex number, that turns by twice the angle.
        isotropic = (along**2 + across**2) / 2
        turning = torch.complex(isotropic - across**2, self.correlation * along * across) * heading**2
        sigma_x, sigma_y = (isotropic + turning.real).sqrt(), (isotropic - turning.real).sqrt()
        correlation = turning.imag / (sigma_x * sigma_y)
        return Mixture(self.logits, torch.view_as_real(mean), torch.stack([sigma_x, sigma_y], -1), correlation)
