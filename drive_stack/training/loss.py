"""The hard-assignment loss: only the mode nearest to the truth is fitted to it, and made likelier."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from drive_stack.prediction.mixture import Mixture

MIDDLE = 30  # the step at 3 s
TIE_BREAK = 0.04  # m for a factor e in probability; else all six modes share out the jitter of a standing car
LARGEST_WEIGHT = 1.0  # m; keeps wild guesses, as from a single frame, from ruling a batch
LIKELIHOOD, CHOICE = 0.1, 0.15  # m of the winner's distance that one unit of each of these terms is worth
TETHER = 0.0015  # without it, a mode that never wins for a kind of agent goes anywhere, as a walker at 15 m/s


def hard_assignment_loss(mixture: Mixture, future: Tensor, valid: Tensor) -> Tensor:
    """For futures (B, T, 2) that are known where `valid`: the winner's likelihood, its probability and its distance.

    Each step's -log N(y_t; μ_m*t, Σ_m*t) is weighted by its own √(σx σy), without a gradient (β-NLL, Seitzer et al.,
    2022). That leaves the best σ as it is, but keeps parked cars, whose gradient grows as 1/σ², from drowning out
    everything that moves. The distance draws a mode to the median of what it wins, which a few wild tracks cannot move.
    """
    distance = (mixture.mean - future[:, None]).norm(dim=-1) * valid[:, None]
    middle = torch.arange(valid.shape[1], device=valid.device) <= MIDDLE
    say = (at_last(valid).float() + at_last(valid & middle)) / 2
    miss = (distance * say[:, None]).sum(-1)
    chosen = (miss - TIE_BREAK * mixture.logits).argmin(-1, keepdim=True)
    mode, known = mixture.take(chosen), valid.sum().clamp(min=1)
    weight = mode.sigma.detach().prod(-1).sqrt().clamp(max=LARGEST_WEIGHT) * valid[:, None]
    likelihood = (weight * mode.surprise(future)).sum() / known
    choice = (cross_entropy(mixture.logits, chosen[:, 0], reduction="none") * valid.any(-1)).mean()
    return miss.gather(1, chosen).mean() + LIKELIHOOD * likelihood + CHOICE * choice + TETHER * distance.sum() / known


def at_last(valid: Tensor) -> Tensor:
    """Only the last of the valid steps (B, T)."""
    return valid & (valid.cumsum(-1) == valid.sum(-1, keepdim=True))
