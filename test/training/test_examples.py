import numpy as np
import pytest
import torch

from drive_stack.core.errors import InputError
from drive_stack.prediction.histories import FUTURE_TIMES
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.sizes import Sizes
from drive_stack.training import stream
from drive_stack.training.districts import District
from drive_stack.training.draws import Draws
from drive_stack.training.recorded import RecordedTraffic
from drive_stack.training.recordings import read_recording
from drive_stack.training.scenes import draw_batch
from drive_stack.training.sketches import sketch
from drive_stack.training.traffic import Traffic

CPU = torch.device("cpu")


def test_a_recording_is_kept_to_a_centimetre(convoy, folder_of):
    read = read_recording(folder_of(convoy(13.3)) / "world_0.npz")
    np.testing.assert_allclose(read.position, convoy(13.3).position, atol=0.01)
    np.testing.assert_allclose(read.yaw, 0.7, atol=0.003)


def test_correlated_noise_has_unit_variance_and_its_time_constant():
    signal = Draws(4000, 1, CPU).signal(0.5)[:, 0]
    np.testing.assert_allclose(signal.var(0), 1, atol=0.1)
    assert (signal[:, 5:] * signal[:, :-5]).mean().item() == pytest.approx(np.exp(-1), abs=0.03)


def test_a_drawn_future_goes_straight_on_at_the_speed_of_its_history(convoy, tiny):
    inputs, future, valid = draw_batch(Traffic([convoy(10)], CPU), 500, tiny)
    assert all(values.isfinite().all() for values in (*inputs, future))
    error = (future[:, 10] - inputs.velocity)[valid[:, 10]]
    assert error.median(0).values.abs().max() < 0.05
    assert error.norm(dim=-1).median() < 0.6


def test_a_recorded_example_has_its_own_future_and_only_its_own_cases_tracks(bend, tiny):
    traffic = RecordedTraffic(District.joined([bend(), bend(speed=4)]), CPU)
    inputs, future, valid = traffic.examples(np.array([0, 1, 6]), np.array([1.9, 1.9, 2.9]), tiny)
    assert valid.sum(-1).tolist() == [31, 31, 21]
    assert inputs.neighbour_valid.sum(-1).tolist() == [1, 1, 1]
    chord = 160 * np.sin(np.outer([10, 10, 4], FUTURE_TIMES[:21]) / 160)
    np.testing.assert_allclose((future - future[:, :1])[:, :21].norm(dim=-1), chord, atol=1e-3)


def test_a_varied_example_is_mirrored_and_scaled_as_a_whole(bend):
    batch = RecordedTraffic(bend(), CPU).draw(64, Sizes())
    nothing = Mixture(torch.zeros(64, 1), torch.zeros(64, 1, 61, 2), torch.ones(64, 1, 61, 2), torch.zeros(64, 1, 61))
    drawn = [sketch(batch, nothing, row, 60) for row in range(64) if batch.inputs.road_valid[row].any()]
    for example in drawn:
        lane = (example.road[:, :1] + np.diff(example.road) * np.linspace(0, 1, 40)).ravel()
        points = np.concatenate([example.history, example.future, *example.neighbours])
        assert np.abs(points[:, None] - lane).min(axis=1).max() < 0.5
    turns_left = np.mean([example.future[-1].imag > 0 for example in drawn])
    assert 0.3 < turns_left < 0.7
    assert np.ptp([abs(example.future[10] - example.future[0]) for example in drawn]) > 2


def test_tracks_without_a_future_are_refused(bend, tiny):
    with pytest.raises(InputError, match="no future"):
        RecordedTraffic(bend(frames=8), CPU).draw(4, tiny)


def test_more_traffic_than_a_window_is_all_drawn_from_a_window_at_a_time(monkeypatch, bend, folder_of, tiny):
    speeds, load, loaded = [1, 4, 16], stream.load, []
    monkeypatch.setattr(stream, "WINDOW_ROWS", 200)
    monkeypatch.setattr(stream, "load", lambda files, device: loaded.append(len(files)) or load(files, device))
    files = stream.prepared_files(folder_of(*(bend(speed) for speed in speeds)))
    batches = stream.batches(files, tiny, 16, range(12), [0], CPU)
    seen = [2 ** round(batch.future[:, 10].norm(dim=-1).median().log2().item()) for batch in batches]
    assert sorted(seen) == sorted(4 * speeds)
    assert loaded == [1, 1, 1]


def test_generated_and_recorded_traffic_fill_half_of_a_batch_each(bend, convoy, folder_of, tiny):
    files = stream.prepared_files(folder_of(convoy(0), bend(20)))
    [batch] = stream.batches(files, tiny, 32, range(1), [0], CPU)
    assert (batch.future[:, 10].norm(dim=-1) > 10).tolist() == [False] * 16 + [True] * 16


@pytest.mark.parametrize("name", ["world_0.npz", "district_1.npz"])
def test_a_cut_file_is_refused_by_its_name(bend, convoy, folder_of, name):
    path = folder_of(convoy(1), bend()) / name
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=name):
        stream.poses_in(path)
