"""The path that a GPU takes. All but the recording itself is tested without one."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from drive_stack.core.planar import Pose
from drive_stack.prediction import forecaster
from drive_stack.prediction.forecaster import Forecaster
from drive_stack.prediction.frame_forecaster import FrameForecaster
from drive_stack.prediction.network import MultiPath
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.segments import segments_of
from drive_stack.prediction.sizes import PAPER, Sizes

CROWDS = [40, 40, 40, 3, 0, 17, 200, 200, 1, 1, 1, 1, 1, 1, 1, 30]  # agents in each frame
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def assert_same_drive(ours, wanted, tolerance):
    start = np.random.default_rng(0).uniform(-60, 60, (max(CROWDS), 2))
    for frame, count in enumerate(CROWDS):
        ours.odom_from_map = wanted.odom_from_map = None if frame == 5 else Pose(1, 0.2, 0.01)
        seen, reference = (car.see(0.1 * frame, start[:count] + np.array([0.7 * frame, 0])) for car in (ours, wanted))
        # Modes of equal probability may swap, so what is compared is weighted by it.
        for name in ("position", "sigma", "correlation"):
            mixed = (np.einsum("nm,nm...->n...", cast.probability, getattr(cast, name)) for cast in (seen, reference))
            np.testing.assert_allclose(*mixed, atol=tolerance)
        np.testing.assert_allclose(seen.probability, reference.probability, atol=tolerance)


@pytest.fixture
def pair(drive, road, ensemble):
    def build(device):
        return [drive(5, road(0.02), device=name, weights=ensemble, network_agents=20) for name in (device, "cpu")]

    return build


def test_padding_to_fixed_shapes_changes_no_forecast(pair):
    padded, plain = pair("cpu")
    padded.predictor.forecaster.record(lambda step: step)
    assert_same_drive(padded, plain, tolerance=2e-3)


class OffDevice(TorchDispatchMode):
    """Notes each operation that touches a tensor on the CPU, which on a GPU would be a copy and a wait."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        if any(torch.is_tensor(value) and not value.is_meta for value in tree_leaves((arguments, options, result))):
            self.operations.append(operation)
        return result


@pytest.mark.parametrize("sizes", [Sizes(), PAPER.changed(["outputs=controls"])], ids=["compact", "paper"])
def test_nothing_on_the_device_depends_on_values_or_on_the_host(monkeypatch, road, sizes):
    """A tensor on the meta device has no values, so reading one back, or a shape that follows from one, fails."""
    with torch.device("meta") as device:
        network = MultiPath(sizes).eval()
    monkeypatch.setattr(forecaster, "choose_device", lambda _: device)
    monkeypatch.setattr(forecaster, "network_of", lambda _: network)
    frames = FrameForecaster(Forecaster(PredictorParameters(), segments_of(road())), 64)
    arguments = [values.to(device) for values in frames.largest()]
    with OffDevice() as off_device:
        results = frames.compute(*arguments)
    assert off_device.operations == []
    assert [values.shape[:2] for values in results] == [(64, 6)] * 5


@needs_gpu
def test_cuda_matches_the_cpu_with_one_graph_for_every_crowd(pair, monkeypatch):
    on_gpu, on_cpu = pair("cuda")
    monkeypatch.delattr(torch.cuda, "CUDAGraph")
    monkeypatch.delattr(on_gpu.predictor.forecaster.replay, "_function")
    assert_same_drive(on_gpu, on_cpu, tolerance=0.02)


@needs_gpu
def test_a_graphs_parallel_branches_give_the_same_result_every_time(pair):
    frames = pair("cuda")[0].predictor.forecaster
    arguments = frames.largest()
    arguments[2] = torch.randn_like(arguments[2]).cumsum(-1)
    first = frames.replay(arguments, frames.most_targets)
    for _ in range(200):
        for again, wanted in zip(frames.replay(arguments, frames.most_targets), first, strict=True):
            np.testing.assert_array_equal(again, wanted)
