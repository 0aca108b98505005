from dataclasses import replace

import numpy as np
import pytest
import torch

from drive_stack.core.errors import InputError
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.network import MultiPath
from drive_stack.training.growth import grown
from drive_stack.training.loss import CHOICE, hard_assignment_loss
from drive_stack.training.optimiser import Optimiser, Recipe, draw_bags
from drive_stack.training.recorded import RecordedTraffic

CPU = torch.device("cpu")


@pytest.fixture
def batch(bend, tiny):
    return RecordedTraffic(bend(), CPU).draw(8, tiny)


def test_the_loss_fits_and_favours_only_the_nearest_mode():
    mean = torch.tensor([0.0, 3.0, 9.0]).view(1, 3, 1, 1).repeat(1, 1, 5, 2)
    mixture = Mixture(torch.zeros(1, 3), mean, torch.ones(1, 3, 5, 2), torch.zeros(1, 3, 5))
    logits, mean, sigma, _ = (values.requires_grad_() for values in mixture)
    future = torch.tensor([3.5, 3.5, 3.5, 3.5, 1e3]).view(1, 5, 1).repeat(1, 1, 2)
    hard_assignment_loss(mixture, future, torch.tensor([[True, True, True, True, False]])).backward()
    np.testing.assert_allclose(logits.grad / CHOICE, [[1 / 3, -2 / 3, 1 / 3]], rtol=1e-5)
    assert (mean.grad[0, 1, :4] < -0.01).all()
    assert mean.grad[0, [0, 2]].abs().max() < 1e-3
    assert not sigma.grad[0, [0, 2]].any()
    assert not mean.grad[:, :, -1].any()


def test_the_loss_is_least_at_the_true_covariance():
    errors = torch.randn(20000, 1, 2) @ torch.tensor([[0.5, 0.3], [0, 0.4]])  # σ 0.5 and 0.5, ρ 0.6
    sigma, correlation = torch.full((2,), 0.5, requires_grad=True), torch.tensor(0.6, requires_grad=True)
    spread = sigma.expand(20000, 1, 1, 2), correlation.expand(20000, 1, 1)
    mixture = Mixture(torch.zeros(20000, 1), torch.zeros(20000, 1, 1, 2), *spread)
    hard_assignment_loss(mixture, errors, torch.ones(20000, 1, dtype=torch.bool)).backward()
    np.testing.assert_allclose([*sigma.grad, correlation.grad], 0, atol=4e-3)


@pytest.mark.parametrize(("sizes", "mixed_precision"), [([], True), (["heads=2", "outputs=controls"], False)])
def test_training_on_cars_that_never_move_stays_finite(bend, tiny, sizes, mixed_precision):
    parked = RecordedTraffic(bend(speed=0), CPU).draw(4, tiny)
    assert not parked.future.any()
    optimiser = Optimiser(MultiPath(tiny.changed(sizes)), Recipe(100, 4, 0.03), mixed_precision)
    for _ in range(100):
        _, errors, _ = optimiser.step(parked)
    assert optimiser.skipped == 0
    assert errors.max() < 0.05


def test_mixed_precision_leaves_the_lstms_and_the_paths_in_float32(batch, tiny):
    network = MultiPath(tiny)
    with torch.autocast("cpu", torch.bfloat16):
        state, mixture = network.history.steps(batch.inputs.steps), network(batch.inputs)
    torch.testing.assert_close(state, network.history.steps(batch.inputs.steps))
    assert {values.dtype for values in mixture} == {torch.float32}


def test_a_batch_that_is_not_finite_is_skipped_and_counted(batch, tiny):
    optimiser = Optimiser(MultiPath(tiny), Recipe(3, 8, 0.01), mixed_precision=False)
    for examples in (batch, batch._replace(future=batch.future * np.nan), batch):
        optimiser.step(examples)
    assert (optimiser.steps, optimiser.skipped) == (3, 1)
    assert all(values.isfinite().all() for values in optimiser.network.parameters())


def test_each_example_updates_each_head_half_of_the_time():
    chosen = torch.zeros(5, 4000).scatter(1, draw_bags(5, 4000, CPU), 1)
    np.testing.assert_allclose(chosen @ chosen.T / 4000, 0.25 + 0.25 * np.eye(5), atol=0.02)


def test_a_head_in_training_gives_what_it_gives_in_the_pool(batch, tiny):
    network, bags = MultiPath(replace(tiny, heads=2)).requires_grad_(False), torch.tensor([[0, 3], [3, 5]])
    bagged, pooled = network(batch.inputs, bags), network(batch.inputs)
    torch.testing.assert_close(bagged.mean, torch.cat([pooled.mean[bags[0], :6], pooled.mean[bags[1], 6:]]))
    torch.testing.assert_close(bagged.logits[2:].softmax(-1) / 2, pooled.logits.softmax(-1)[bags[1], 6:])


def test_added_heads_start_as_copies_and_other_outputs_keep_the_encoders(batch, tiny):
    trained = MultiPath(tiny)
    torch.testing.assert_close(
        grown(trained, replace(tiny, heads=3))(batch.inputs).mean, trained(batch.inputs).mean.repeat(1, 3, 1, 1)
    )
    steered = grown(trained, replace(tiny, outputs="controls"))
    torch.testing.assert_close(steered.road.state_dict(), trained.road.state_dict())


def test_weights_cannot_be_grown_wider(tiny):
    with pytest.raises(InputError, match="road_width at 8"):
        grown(MultiPath(tiny), replace(tiny, road_width=16))
