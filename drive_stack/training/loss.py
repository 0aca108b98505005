"""The hard-assignment loss: only the mode nearest to the truth is fitted to it, and made likelier."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from drive_stack.prediction.histories import STEP
from drive_stack.prediction.mixture import Mixture

FADING = 2.5  # s in which a step's say in the assignment falls by e; else the last second alone would decide it
TIE_BREAK = 0.04  # m for a factor e in probability; else all six modes share out the jitter of a standing car
LARGEST_WEIGHT = 1.0  # m; keeps wild guesses, as from a single frame, from ruling a batch
TETHER = 0.0015  # per m; without it, a mode that never wins for a kind of agent goes anywhere, as a walker at 15 m/s


def hard_assignment_loss(mixture: Mixture, future: Tensor, valid: Tensor) -> Tensor:
    """-log π_m* + mean over t of -log N(y_t; μ_m*t, Σ_m*t), for futures (B, T, 2) that are known where `valid`.

    Each step is weighted by its own √(σx σy), without a gradient (β-NLL, Seitzer et al., 2022). That leaves the best σ
    as it is, but keeps parked cars, whose gradient grows as 1/σ², from drowning out everything that moves.
    """
    distance = (mixture.mean - future[:, None]).norm(dim=-1) * valid[:, None]
    say = torch.exp(-STEP / FADING * torch.arange(valid.shape[1], device=valid.device))
    chosen = ((distance * say).sum(-1) / say.sum() - TIE_BREAK * mixture.logits).argmin(-1)
    mode = mixture.mode(chosen)
    weight = mode.sigma.detach().prod(-1).sqrt().clamp(max=LARGEST_WEIGHT) * valid[:, None]
    choice = cross_entropy(mixture.logits, chosen, reduction="none") * valid.any(-1)
    return (weight * mode.surprise(future)).mean() + choice.mean() + TETHER * distance.sum(1).mean()
