import numpy as np
import pytest
import torch

from drive_stack.prediction.aggregation import greedy_centres, reduce_modes
from drive_stack.prediction.histories import FUTURE_TIMES
from drive_stack.prediction.mixture import Mixture


def straight(velocities, probability, sigma=0.3):
    """Modes that each keep a velocity, for one target."""
    mean = torch.tensor(np.array(velocities)[None, :, None] * FUTURE_TIMES[:, None]).float()
    return Mixture(torch.tensor([probability]).log(), mean, torch.full_like(mean, sigma), torch.zeros(mean.shape[:-1]))


def moments(mixture):
    logits, mean, sigma, correlation = (values.double().numpy() for values in mixture)
    probability = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    covariance = sigma[..., None] * sigma[..., None, :] * np.where(np.eye(2), 1, correlation[..., None, None])
    centre = np.einsum("bm,bmtc->btc", probability, mean)
    off = mean - centre[:, None]
    return centre, np.einsum("bm,bmtcd->btcd", probability, covariance + off[..., None] * off[..., None, :])


def test_the_reduced_mixture_has_the_pooled_mean_and_covariance():
    torch.manual_seed(0)
    shape = 4, 30, 61
    pooled = Mixture(
        torch.randn(shape[:2]), torch.randn(*shape, 2).cumsum(2), 0.1 + torch.rand(*shape, 2), torch.rand(shape) - 0.5
    )
    reduced = reduce_modes(pooled, 6)
    np.testing.assert_allclose(reduced.logits.exp().sum(-1), np.ones(4), rtol=1e-5)
    for ours, wanted in zip(moments(reduced), moments(pooled), strict=True):
        np.testing.assert_allclose(ours, wanted, atol=1e-3)


def test_heads_that_agree_give_their_own_modes_back_however_unlikely():
    velocities, probability = [(0, 0), (4, 0), (8, 0), (8.1, 0), (6, 5), (6, -5)], [0.6, 0.2, 0.1, 0.09, 0.009, 0.001]
    reduced = reduce_modes(straight(velocities * 5, probability * 5, sigma=0.05), 6)
    reduced = reduced.take(reduced.logits.argsort(-1, descending=True))
    np.testing.assert_allclose(reduced.logits.exp()[0], probability, rtol=1e-3)
    np.testing.assert_allclose(reduced.mean[0, :, 10], velocities, atol=1e-3)


def test_near_modes_merge_by_their_weights():
    reduced = reduce_modes(straight([(10, 0), (10.1, 0), (0, 0), (0, 7)], [0.3, 0.1, 0.35, 0.25]), 3)
    np.testing.assert_allclose(reduced.logits.exp()[0], [0.4, 0.35, 0.25], rtol=1e-5)
    np.testing.assert_allclose(reduced.mean[0, :, 10], [(10.025, 0), (0, 0), (0, 7)], atol=1e-4)
    assert reduced.sigma[0, 0, 10, 0].item() == pytest.approx(np.sqrt(0.3**2 + 0.25 * 0.75 * 0.1**2), rel=1e-4)


def test_centres_cover_the_most_first_and_then_lie_farthest_apart():
    places = torch.tensor([[0.0, 0.1, 0.5, 40, 40.2]]).double()
    paths = torch.stack([places, 0 * places], -1)[..., None]
    probability = torch.tensor([[0.18, 0.22, 0.2, 0.35, 0.05]]).double()
    assert greedy_centres(probability, paths, 5).tolist() == [[1, 3, 2, 4, 0]]


def test_modes_that_are_all_the_same_stay_finite():
    reduced = reduce_modes(straight([(40, 0)] * 12, [1 / 12] * 12, sigma=0.04), 6)
    assert all(values.isfinite().all() for values in reduced)
    np.testing.assert_allclose(reduced.sigma, 0.04, rtol=1e-3)
