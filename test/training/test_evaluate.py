import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from drive_stack.core.errors import InputError
from drive_stack.datasets.track_sources import Setting
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.weights import SHIPPED, load_network
from drive_stack.training import evaluate
from drive_stack.training.evaluate import evaluate_network, prepared_examples
from drive_stack.training.metrics import scores
from drive_stack.training.moments import scored_moments, usual_horizon
from drive_stack.training.sources import evaluate_source
from drive_stack.training.stream import prepared_files


@pytest.fixture
def guesses():
    shape = 40, 6, 61
    spread = 1 + torch.rand(*shape, 2), torch.rand(shape) - 0.5
    mixture = Mixture(torch.randn(shape[:2]), 0.4 * torch.randn(*shape, 2).cumsum(2), *spread)
    return mixture, 0.4 * torch.randn(40, 61, 2).cumsum(1), torch.ones(40, 61, dtype=torch.bool)


def test_displacement_metrics_are_those_of_the_av2_package(guesses):
    av2 = pytest.importorskip("av2.datasets.motion_forecasting.eval.metrics", reason="needs the av2 package")
    (mixture, future, _), ours = guesses, scores(*guesses, horizon=30)
    assert 0 < ours["miss_rate"].mean() < 1
    for row, probability in enumerate(mixture.logits.softmax(-1).numpy()):
        paths = mixture.mean[row, :, 1:31].numpy(), future[row, 1:31].numpy()
        theirs = {
            "min_ade": av2.compute_ade(*paths),
            "min_fde": av2.compute_fde(*paths),
            "miss_rate": av2.compute_is_missed_prediction(*paths),
            "brier_min_fde": av2.compute_brier_fde(*paths, probability),
        }
        for name, by_mode in theirs.items():
            assert ours[name][row].item() == pytest.approx(float(by_mode[theirs["min_fde"].argmin()]), rel=1e-5)


def test_the_best_mode_is_the_one_that_ends_nearest():
    off = torch.tensor([[0, 0, 0, 3], [0, 4, 5.5, 2.5]])
    mean = torch.stack([0.6 * off, 0.8 * off], -1)[None]
    mixture = Mixture(torch.tensor([[0.8, 0.2]]).log(), mean, torch.ones_like(mean), torch.zeros(1, 2, 4))
    found = scores(mixture, torch.zeros(1, 4, 2), torch.ones(1, 4, dtype=torch.bool), horizon=3)
    wanted = {"min_ade": 4, "min_fde": 2.5, "miss_rate": 1, "brier_min_fde": 3.14, "likeliest_fde": 3, "inside_95": 0}
    assert {name: found[name].item() for name in wanted} == pytest.approx(wanted)


def test_the_likelihood_is_scipys_over_the_steps_that_are_known(guesses):
    mixture, future, valid = guesses
    valid[:, 2] = False
    density = np.zeros((6, 2))
    for mode, column in np.ndindex(density.shape):
        mean, (x, y), correlation = (values[0, mode, 1 + 2 * column].numpy() for values in mixture[1:])
        gaussian = multivariate_normal(mean, [[x * x, correlation * x * y], [correlation * x * y, y * y]])
        density[mode, column] = gaussian.logpdf(future[0, 1 + 2 * column].numpy())
    ours, probability = scores(mixture, future, valid, horizon=3), mixture.logits[0].softmax(-1).numpy()
    assert ours["nll_per_step"][0].item() == pytest.approx(-logsumexp(density.sum(1), b=probability) / 2, rel=1e-5)
    assert ours["final_nll"][0].item() == pytest.approx(-logsumexp(density[:, 1], b=probability), rel=1e-5)


@pytest.mark.parametrize(
    ("frames", "horizon", "presents"), [(50, 3, [1.9]), (110, 6, [4.9]), (25, 1, [1.4]), (210, 6, [2.9, 8.9, 14.9])]
)
def test_cases_are_scored_from_the_presents_of_the_benchmarks(bend, frames, horizon, presents):
    cases = bend(cases=1, frames=frames).cases
    assert usual_horizon(cases) == horizon
    tracks, now = scored_moments(cases, cases.marked, horizon)
    assert not tracks.any()
    np.testing.assert_allclose(now, presents)


def evaluated(folder, horizon=None, all_tracks=False):
    network = load_network(SHIPPED)
    return evaluate_network(network, prepared_examples(prepared_files(folder), network, horizon, all_tracks))


def test_on_a_bend_the_network_beats_constant_velocity_and_the_extremes_are_drawn(bend, folder_of):
    found = evaluated(folder_of(bend(6, cases=3), bend(11, cases=3)), all_tracks=True)
    summary, errors = found.summary(), found.scores["min_fde"]
    assert (summary["examples"], summary["horizon_s"]) == (12, 3)
    assert summary["min_fde"] < 0.3 * summary["constant_velocity_fde"]
    assert list(found.worst) == np.argsort(-errors)[:4].tolist()
    assert list(found.best) == np.argsort(errors)[:4].tolist()
    for example, drawn in found.worst.items():
        assert np.abs(drawn.modes[:, -1] - drawn.future[-1]).min() == pytest.approx(errors[example], abs=1e-4)


def test_generated_traffic_scores_the_same_on_every_run(monkeypatch, convoy, folder_of):
    monkeypatch.setattr(evaluate, "GENERATED_EXAMPLES", 1)
    first, second = (evaluated(folder_of(convoy(8))).summary() for _ in range(2))
    assert first == second
    assert first["horizon_s"] == 6


def test_a_horizon_longer_than_the_tracks_is_refused(bend, folder_of):
    with pytest.raises(InputError, match="shorter --horizon"):
        evaluated(folder_of(bend()), horizon=6)


@pytest.mark.parametrize("horizon", [0, 8, np.nan])
def test_a_horizon_that_is_not_forecast_is_refused(bend, folder_of, horizon):
    with pytest.raises(InputError, match=r"from 0\.1 to 6 s"):
        evaluate_source(folder_of(bend()), PredictorParameters("cpu"), Setting(), horizon)
