from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.stats import multivariate_normal

from drive_stack.core.errors import InputError
from drive_stack.prediction.gating import MultiContextGating
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.network import MultiPath
from drive_stack.prediction.sizes import PAPER, Sizes
from drive_stack.prediction.weights import choose_device, load_network, save_network


@pytest.fixture
def gated():
    torch.manual_seed(0)
    valid = torch.arange(7) < torch.tensor([[5], [0]])
    return MultiContextGating(8, 3, 3).requires_grad_(False), torch.randn(2, 7, 8), torch.randn(2, 3), valid


def test_gating_ignores_order_and_padding(gated):
    gating, elements, context, valid = gated
    order = torch.randperm(7)
    changed = torch.where(valid[..., None], elements, 50 * torch.randn_like(elements))[:, order]
    torch.testing.assert_close(
        gating.pooled(changed, context, valid[:, order]), gating.pooled(elements, context, valid)
    )
    torch.testing.assert_close(
        gating.gated_set(elements[:, order], context), gating.gated_set(elements, context)[:, order]
    )


def test_elements_of_a_gated_set_affect_each_other(gated):
    gating, elements, context, _ = gated
    changed = elements.clone()
    changed[0, 0] *= -3
    assert not torch.allclose(gating.gated_set(changed, context)[0, 1], gating.gated_set(elements, context)[0, 1])


def test_each_block_reads_the_mean_of_all_before_it(gated):
    gating, elements, context, valid = gated
    sets, contexts = [elements[:1, :5]], [gating.project(context[:1])]
    for block in gating.blocks:
        new_set = block(sum(sets) / len(sets), sum(contexts) / len(contexts))
        sets, contexts = [*sets, new_set], [*contexts, new_set.amax(1)]
    torch.testing.assert_close(gating.gated_set(sets[0], context[:1]), sum(sets) / 4)
    of_nothing = gating.project(context[1:]) / 4
    torch.testing.assert_close(gating.pooled(elements, context, valid), torch.cat([sum(contexts) / 4, of_nothing]))


def one_gaussian(mean, sigma, correlation):
    values = (torch.tensor([[[value]]], dtype=torch.float64) for value in (mean, sigma, correlation))
    return Mixture(torch.zeros(1, 1), *values)


def covariance(mixture):
    (x, y), correlation = mixture.sigma.ravel().tolist(), mixture.correlation.item()
    return np.array([[x * x, correlation * x * y], [correlation * x * y, y * y]])


def test_the_likelihood_is_scipys():
    mixture = one_gaussian([1.0, 2.0], [0.5, 3.0], -0.7)
    wanted = -multivariate_normal([1, 2], covariance(mixture)).logpdf([0.2, 4])
    assert mixture.surprise(torch.tensor([[[0.2, 4]]])).item() == pytest.approx(wanted)


def test_placing_a_mixture_turns_its_covariance():
    mixture, rotation = one_gaussian([1.0, 2.0], [0.5, 3.0], -0.7), np.array([[0.6, -0.8], [0.8, 0.6]])
    placed = mixture.placed(*torch.tensor([[5e6 + 1j], [0.6 + 0.8j]], dtype=torch.complex128))
    np.testing.assert_allclose(placed.mean.ravel(), rotation @ [1, 2] + [5e6, 1], rtol=1e-12)
    np.testing.assert_allclose(covariance(placed), rotation @ covariance(mixture) @ rotation.T)


def test_sizes_are_changed_by_name():
    assert PAPER.changed(["modes=64", "outputs=controls"]) == replace(PAPER, modes=64, outputs="controls")


@pytest.mark.parametrize("setting", ["head=5", "heads", "heads=0", "heads=2.5", "outputs=poses", "segments=999"])
def test_a_size_that_cannot_be_is_refused(setting):
    with pytest.raises(InputError, match=setting):
        Sizes().changed([setting])


def test_weights_carry_their_sizes(tmp_path):
    network = MultiPath(Sizes(modes=3, blocks=1, decoder_width=16, heads=2, outputs="controls"))
    save_network(network, tmp_path / "small.safetensors")
    loaded = load_network(tmp_path / "small.safetensors")
    assert loaded.sizes == network.sizes
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: None,
        lambda path: torch.save({"weight": torch.ones(1)}, path),
        lambda path: save_file({"weight": torch.ones(1)}, path, {"format": "drive_stack.multipath/99"}),
    ],
    ids=["missing", "pickle", "other format"],
)
def test_other_files_are_refused_as_weights_in_one_line(tmp_path, write):
    write(tmp_path / "weights")
    with pytest.raises(InputError, match=r"\A.*drive-stack train`\Z"):
        load_network(tmp_path / "weights")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_an_error_and_no_fallback():
    assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match="no GPU"):
        choose_device("cuda")
