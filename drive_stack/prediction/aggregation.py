"""Reducing the pooled modes of all heads to a few: a greedy choice of centres, then EM.

EM fits the small mixture (q̄, μ̄, Σ̄) to the pooled one (q, μ, Σ), taking a mode's responsibility to be its mean's:

    r_ih ∝ q̄_h Π_t N(μ_it; μ̄_ht, Σ̄_ht)      q̄_h = Σ_i q_i r_ih      μ̄_ht = Σ_i q_i r_ih μ_it / q̄_h
    Σ̄_ht = Σ_i q_i r_ih (Σ_it + μ_it μ_itᵀ) / q̄_h − μ̄_ht μ̄_htᵀ

No shape or branch depends on the data. Shapes: B targets, N pooled modes, M of them kept, T steps.
"""

import torch
from torch import Tensor

from drive_stack.prediction.mixture import Mixture

JUDGED = slice(10, None, 10)  # the steps that distances and responsibilities are taken over: one a second
COVER = 0.35  # the radius that a centre covers, over the mean distance between two draws from the pooled mixture
ITERATIONS = 3
KEPT_WEIGHT = 1e-12  # with which a centre holds on to its own mode, so that one that wins nothing stays as it was
FAR_AWAY = 1e4  # m


def reduce_modes(pooled: Mixture, count: int) -> Mixture:
    """`count` modes that have the pooled mixture's mean and covariance at every step."""
    if pooled.logits.shape[1] <= count:
        return pooled
    probability, moments = pooled.logits.double().softmax(-1), _moments(pooled)
    judged = moments[..., JUDGED].contiguous()
    centres = greedy_centres(probability, judged[:, :, :2], count)
    own = centres[..., None] == torch.arange(probability.shape[1], device=centres.device)  # (B, M, N)
    weight = own * (probability[:, None] + KEPT_WEIGHT)
    for _ in range(ITERATIONS):
        weight = probability[:, None] * _responsibility(weight, judged) + KEPT_WEIGHT * own
    x, y, xx, yy, xy = _merged(weight, moments)
    sigma = torch.stack([xx, yy], -1).sqrt()
    reduced = weight.sum(-1).log(), torch.stack([x, y], -1), sigma, xy / (xx * yy).sqrt()
    return Mixture(*(values.float() for values in reduced))


def greedy_centres(probability: Tensor, paths: Tensor, count: int) -> Tensor:
    """The modes (B, count) that in turn cover the most probability (B, N) not yet covered, among paths (B, N, 2, T).

    Once all is covered, the mode farthest from the centres is next. The radius follows the mixture's own spread, since
    no one distance suits both a parked car and a car on a motorway.
    """
    distance = (paths[:, :, None] - paths[:, None]).square().sum(-2).sqrt().mean(-1)  # (B, N, N)
    spread = (distance * probability[:, None] * probability[..., None]).sum((1, 2), keepdim=True)
    covers = (distance <= COVER * spread).to(probability.dtype)
    # A centre is marked as less than no distance from itself, and so is never taken again.
    distance = distance - FAR_AWAY * torch.eye(distance.shape[1], device=distance.device)
    uncovered, gap, centres = probability, torch.full_like(probability, FAR_AWAY), []
    for _ in range(count):
        gain = (covers * uncovered[:, None]).sum(-1)
        # Ties go to the likelier mode.
        score = torch.where((gain > 0) & (gap >= 0), FAR_AWAY * (1 + gain) + 1e-3 * probability, gap)
        centres.append(score.argmax(-1))
        row = centres[-1][:, None, None].expand(-1, 1, distance.shape[1])
        uncovered = uncovered * (1 - covers.gather(1, row)[:, 0])
        gap = torch.minimum(gap, distance.gather(1, row)[:, 0])
    return torch.stack(centres, 1)


def _moments(mixture: Mixture) -> Tensor:
    """E[x], E[y], E[x²], E[y²] and E[xy] of each mode, as (B, N, 5, T). In float64, as variances are differences."""
    (x, y), (sigma_x, sigma_y) = mixture.mean.double().unbind(-1), mixture.sigma.double().unbind(-1)
    xy = x * y + mixture.correlation * sigma_x * sigma_y
    return torch.stack([x, y, x * x + sigma_x * sigma_x, y * y + sigma_y * sigma_y, xy], 2)


def _merged(weight: Tensor, moments: Tensor) -> tuple[Tensor, ...]:
    """The M step: the mean and the covariance, each entry (B, M, T), of the modes under the weights (B, M, N)."""
    share = weight / weight.sum(-1, keepdim=True)
    x, y, xx, yy, xy = (share @ moments.flatten(2)).unflatten(2, moments.shape[2:]).unbind(2)
    return x, y, xx - x * x, yy - y * y, xy - x * y


def _responsibility(weight: Tensor, moments: Tensor) -> Tensor:
    """The E step (B, M, N)."""
    x, y, xx, yy, xy = (values[:, :, None] for values in _merged(weight, moments))
    u, w, determinant = moments[:, None, :, 0] - x, moments[:, None, :, 1] - y, xx * yy - xy * xy
    surprise = (yy * u * u + xx * w * w - 2 * xy * u * w) / determinant + determinant.log()
    return (weight.sum(-1, keepdim=True).log() - surprise.sum(-1) / 2).softmax(1)
