import numpy as np
import pytest
import torch

from drive_stack.core.errors import InputError
from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.network import MultiPath, Sizes
from drive_stack.prediction.segments import Segments
from drive_stack.prediction.weights import load_network
from drive_stack.training.draws import Draws
from drive_stack.training.loss import hard_assignment_loss
from drive_stack.training.recordings import FRAME, Recording, read_recording, write_recording
from drive_stack.training.scenes import draw_batch
from drive_stack.training.traffic import Traffic
from drive_stack.training.train import WEIGHTS, Recipe, optimise, train_network

TINY = Sizes(6, 4, 8, 2, 8, 8, 8, 8, 32)
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def repeatable():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def convoy(speed, cars=3, frames=150):
    """Cars 20 m apart that head north-east, on no map."""
    along = 20 * np.arange(cars)[:, None] + speed * FRAME * np.arange(frames)
    position = 300 + along.ravel() * np.exp(0.7j)
    tracks = (
        np.zeros(cars, int),
        np.full(cars, frames),
        np.full(cars, AgentClass.VEHICLE),
        np.tile([4.5, 1.8], (cars, 1)),
    )
    return Recording(*tracks, position, np.full(cars * frames, 0.7), Segments.joined([]))


def folder_of(recording, folder):
    with (folder / "world.npz").open("wb") as file:
        write_recording(file, recording)
    return folder


def test_a_recording_is_kept_to_a_centimetre(tmp_path):
    read = read_recording(folder_of(convoy(13.3), tmp_path) / "world.npz")
    np.testing.assert_allclose(read.position, convoy(13.3).position, atol=0.01)
    np.testing.assert_allclose(read.yaw, 0.7, atol=0.003)


def test_correlated_noise_has_unit_variance_and_its_time_constant():
    signal = Draws(4000, 1, CPU).signal(0.5)[:, 0]
    np.testing.assert_allclose(signal.var(0), 1, atol=0.1)
    assert (signal[:, 5:] * signal[:, :-5]).mean().item() == pytest.approx(np.exp(-1), abs=0.03)


def test_a_drawn_future_goes_straight_on_at_the_speed_of_its_history():
    inputs, future, valid = draw_batch(Traffic([convoy(10)], CPU), 500, TINY)
    assert all(values.isfinite().all() for values in (*inputs, future))
    error = (future[:, 10] - inputs.velocity)[valid[:, 10]]
    assert error.median(0).values.abs().max() < 0.05
    assert error.norm(dim=-1).median() < 0.6


def test_the_loss_fits_and_favours_only_the_nearest_mode():
    mean = torch.tensor([0.0, 3.0, 9.0]).view(1, 3, 1, 1).repeat(1, 1, 5, 2)
    mixture = Mixture(torch.zeros(1, 3), mean, torch.ones(1, 3, 5, 2), torch.zeros(1, 3, 5))
    logits, mean, sigma, _ = (values.requires_grad_() for values in mixture)
    future = torch.tensor([3.5, 3.5, 3.5, 3.5, 1e3]).view(1, 5, 1).repeat(1, 1, 2)
    hard_assignment_loss(mixture, future, torch.tensor([[True, True, True, True, False]])).backward()
    np.testing.assert_allclose(logits.grad, [[1 / 3, -2 / 3, 1 / 3]], rtol=1e-5)
    np.testing.assert_allclose(mean.grad[0, :, 0, 0], [0, -0.5 / 5, 0], atol=1e-3)
    assert not sigma.grad[0, [0, 2]].any()
    assert not mean.grad[:, :, -1].any()


def test_training_on_cars_that_never_move_stays_finite():
    batch = draw_batch(Traffic([convoy(0)], CPU), 8, TINY)
    exactly_still = batch._replace(future=torch.zeros_like(batch.future))
    reports = list(optimise(MultiPath(TINY), iter([exactly_still] * 150), Recipe(150, 8, 0.03, 0)))
    assert reports[-1].skipped == 0
    assert reports[-1].min_fde < 0.1


def test_a_batch_that_is_not_finite_is_skipped_and_counted():
    good, network = draw_batch(Traffic([convoy(5)], CPU), 4, TINY), MultiPath(TINY)
    reports = list(
        optimise(network, iter([good, good._replace(future=good.future * np.nan), good]), Recipe(3, 4, 0.01, 0))
    )
    assert reports[-1].skipped == 1
    assert all(values.isfinite().all() for values in network.parameters())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_training_writes_weights_that_fit_better_and_can_be_trained_on(tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    folder, batch = folder_of(convoy(10), tmp_path), draw_batch(Traffic([convoy(10)], CPU), 256, TINY)
    losses = []
    for start, steps in ((TINY, 1), (tmp_path / WEIGHTS, 40)):
        list(train_network([folder], tmp_path, Recipe(steps, 16, 0.01 if steps > 1 else 0, 0), device, start))
        losses.append(hard_assignment_loss(load_network(tmp_path / WEIGHTS)(batch.inputs), batch.future, batch.valid))
    assert losses[1] < losses[0] - 0.3


def test_a_folder_without_traffic_or_with_a_cut_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="drive-stack generate"):
        list(train_network([tmp_path], tmp_path, Recipe(1, 1, 0, 0), "cpu", TINY))
    path = folder_of(convoy(1), tmp_path) / "world.npz"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"world\.npz"):
        read_recording(path)
