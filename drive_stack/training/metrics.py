"""Argoverse's metrics, in which the best mode is the one that ends nearest to the truth, and the likelihood."""

import torch
from torch import Tensor

from drive_stack.prediction.histories import STEP
from drive_stack.prediction.mixture import Mixture

MISS = 2.0  # m at the horizon
CHI2_95 = 5.991  # the 95 % quantile with two degrees of freedom


def scores(mixture: Mixture, future: Tensor, valid: Tensor, horizon: int) -> dict[str, Tensor]:
    """Each metric (B,), over the steps 1 to `horizon` of futures (B, T, 2) that are known at the last of them."""
    scored = valid.clone()
    scored[:, 0] = scored[:, horizon + 1 :] = False
    steps, log_probability = scored.sum(-1), mixture.logits.log_softmax(-1)
    distance = (mixture.mean - future[:, None]).norm(dim=-1) * scored[:, None]
    final, best = distance[..., horizon].min(-1)
    rows = torch.arange(len(best), device=best.device)
    surprise = mixture.surprise(future) * scored[:, None]
    return {
        "min_ade": distance[rows, best].sum(-1) / steps,
        "min_fde": final,
        "miss_rate": (final > MISS).float(),
        "brier_min_fde": final + (1 - log_probability[rows, best].exp()) ** 2,
        "likeliest_fde": distance[rows, log_probability.argmax(-1), horizon],
        "nll_per_step": -(log_probability - surprise.sum(-1)).logsumexp(-1) / steps,
        "final_nll": -(log_probability - surprise[..., horizon]).logsumexp(-1),
        "inside_95": (mixture.mahalanobis(future)[rows, best, horizon] < CHI2_95).float(),
    }


def constant_velocity_scores(velocity: Tensor, future: Tensor, valid: Tensor, horizon: int) -> dict[str, Tensor]:
    """The displacement metrics of one path from the origin at the velocities (B, 2)."""
    times = STEP * torch.arange(future.shape[1], device=future.device)
    path = (velocity[:, None] * times[:, None])[:, None]
    steady = Mixture(torch.zeros_like(path[..., 0, 0]), path, torch.ones_like(path), torch.zeros_like(path[..., 0]))
    found = scores(steady, future, valid, horizon)
    return {
        f"constant_velocity_{name.removeprefix('min_')}": found[name] for name in ("min_ade", "min_fde", "miss_rate")
    }
