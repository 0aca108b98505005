"""The hard-assignment loss: only the mode nearest to the truth is fitted to it, and made likelier."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from drive_stack.prediction.histories import STEP
from drive_stack.prediction.mixture import Mixture

FADING = 2.5  # s in which a step's say in the assignment falls by e; else the last second alone would decide it


def nearest_mode(mixture: Mixture, future: Tensor, valid: Tensor) -> Tensor:
    say = valid * torch.exp(-STEP / FADING * torch.arange(valid.shape[1], device=valid.device))
    return ((mixture.mean.detach() - future[:, None]).norm(dim=-1) * say[:, None]).sum(-1).argmin(-1)


def hard_assignment_loss(mixture: Mixture, future: Tensor, valid: Tensor) -> Tensor:
    """-log π_m* + mean over t of -log N(y_t; μ_m*t, Σ_m*t), for futures (B, T, 2) that are known where `valid`.

    Each step is weighted by its own √(σx σy), without a gradient (β-NLL, Seitzer et al., 2022). That leaves the best σ
    as it is, but keeps parked cars, whose gradient grows as 1/σ², from drowning out everything that moves.
    """
    chosen = nearest_mode(mixture, future, valid)
    mode = mixture.mode(chosen)
    weight = mode.sigma.detach().prod(-1).sqrt() * valid[:, None]
    fit = (weight * mode.surprise(future)).mean()
    return fit + (cross_entropy(mixture.logits, chosen, reduction="none") * valid.any(-1)).mean()
