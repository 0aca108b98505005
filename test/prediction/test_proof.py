"""The processor stands in for a GPU, with faults such as a recording could have."""

import numpy as np
import pytest
import torch

from drive_stack.core.errors import InputError
from drive_stack.prediction import forecaster, predictor, proof
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.segments import segments_of
from drive_stack.prediction.weights import SHIPPED, load_network


@pytest.fixture(autouse=True)
def on_trial(monkeypatch):
    monkeypatch.setattr(proof, "choose_device", lambda _: torch.device("cuda"))


def assert_refused(lane_map, record=None):
    with pytest.raises(InputError, match=r"differ from the CPU's.*predictor\.device to cpu"):
        proof.proven_forecaster(PredictorParameters("cpu", network_agents=8), segments_of(lane_map), record)


def test_a_sound_recording_is_accepted_and_used(monkeypatch, drive, road, ensemble):
    steps = []
    monkeypatch.setattr(predictor, "record_graph", lambda step: lambda: steps.append(step()))
    car = drive(lane_map=road(0.02), weights=ensemble, network_agents=8)
    steps.clear()
    np.testing.assert_allclose(car.see(0.0, [20, 1]).position[0, 0, 0], [20, 1], atol=0.1)
    assert len(steps) == 1


def test_a_recording_whose_results_are_stale_is_refused(road):
    def frozen(step):
        step()
        return lambda: None

    assert_refused(road(), frozen)


@pytest.mark.parametrize(
    ("layer", "value"), [("segment.2.weight", 0), ("neighbour.1.weight", 0), ("heads.0.read.2.bias", np.nan)]
)
def test_a_gpu_that_gets_one_branch_wrong_is_refused(monkeypatch, road, layer, value):
    networks = [load_network(SHIPPED), load_network(SHIPPED)]
    networks[1].state_dict()[layer].fill_(value)
    monkeypatch.setattr(forecaster, "network_of", lambda _: networks.pop(0))
    assert_refused(road())


def test_a_recording_that_fails_is_one_line_with_the_remedy():
    def record(step):
        raise RuntimeError("CUDA error: out of memory\nCompile with TORCH_USE_CUDA_DSA")

    with pytest.raises(InputError, match=r"\(CUDA error: out of memory\): set predictor\.device to cpu"):
        proof.proven_forecaster(PredictorParameters("cpu", network_agents=1), segments_of(None), record)
