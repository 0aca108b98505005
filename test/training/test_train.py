import subprocess
import sys
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import pytest
import torch

from drive_stack.core.errors import InputError
from drive_stack.prediction.weights import SHIPPED, load_network
from drive_stack.training.checkpoints import read_checkpoint
from drive_stack.training.loss import hard_assignment_loss
from drive_stack.training.recorded import RecordedTraffic
from drive_stack.training.train import CHECKPOINT, TUNING, WEIGHTS, Run, train_network

# A machine with only torch, numba, numpy, scipy and safetensors. Each process saves the weights that it ends with.
BARE_TRAINING = """
import os, sys
sys.modules.update(dict.fromkeys("pandas pyarrow pydantic shapely pyproj lxml rosbags rclpy typer rich".split()))
from pathlib import Path
import drive_stack.prediction.predictor, drive_stack.training.evaluate
from drive_stack.prediction.weights import save_network
from drive_stack.training import train
traffic, output = map(Path, sys.argv[1:3])
made, optimiser = [], train.Optimiser
train.Optimiser = lambda *arguments, **options: made.append(optimiser(*arguments, **options)) or made[0]
for progress in train.train_network([traffic], output, train.Run(sizes=sys.argv[3:], steps=5, batch=8), "cpu"):
    print("step", progress.step)
save_network(made[0].network, output / f"rank_{os.environ['RANK']}.safetensors")
"""


@pytest.fixture
def run(tiny):
    return Run(sizes=[f"{name}={value}" for name, value in asdict(tiny).items()], steps=10, batch=8, rate=0.01)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_training_writes_weights_that_fit_better_and_can_be_trained_on(
    tmp_path, bend, convoy, folder_of, run, tiny, device
):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    folder, batch = folder_of(bend(), convoy(10)), RecordedTraffic(bend(), torch.device("cpu")).draw(64, tiny)
    losses = []
    first, second = tmp_path / "first", tmp_path / "second"
    stages = {first: replace(run, steps=1, rate=0), second: Run(first / WEIGHTS, steps=40, batch=16, rate=0.01)}
    for output, stage in stages.items():
        list(train_network([folder], output, stage, device))
        losses.append(hard_assignment_loss(load_network(output / WEIGHTS)(batch.inputs), batch.future, batch.valid))
    assert losses[1] < 0.7 * losses[0]


def test_a_resumed_run_ends_exactly_as_one_that_never_stopped(tmp_path, bend, convoy, folder_of, run):
    sources, run = [folder_of(bend(), convoy(10))], replace(run, sizes=[*run.sizes, "heads=2"])
    list(train_network(sources, tmp_path / "whole", run, "cpu"))
    list(islice(train_network(sources, tmp_path / "cut", run, "cpu"), 6))
    with pytest.raises(InputError, match="step 6 of 10: add --resume"):
        next(train_network(sources, tmp_path / "cut", run, "cpu"))
    with pytest.raises(InputError, match="batch 8, not 4"):
        next(train_network(sources, tmp_path / "cut", replace(run, batch=4), "cpu", resume=True))
    reports = list(train_network(sources, tmp_path / "cut", run, "cpu", resume=True))
    assert [report.step for report in reports] == [7, 8, 9, 10]
    whole, resumed = (read_checkpoint(tmp_path / name / CHECKPOINT).tensors for name in ("whole", "cut"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


def test_two_processes_on_a_bare_machine_train_one_network(monkeypatch, tmp_path, bend, folder_of, run):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    folder = folder_of(bend())
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "--no-python"]
    command = [*torchrun, sys.executable, "-c", BARE_TRAINING, folder, tmp_path / "two", *run.sizes]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2])
    assert printed.stdout.count("step 5") == 1
    list(train_network([folder], tmp_path / "one", Run(sizes=run.sizes, steps=5, batch=4), "cpu"))
    files = ("two/rank_0.safetensors", "two/rank_1.safetensors", f"two/{WEIGHTS}", f"one/{WEIGHTS}")
    first, second, written, alone = (load_network(tmp_path / file).heads[0].anchors for file in files)
    assert torch.equal(first, second)
    assert torch.equal(first, written)
    assert not torch.equal(first, alone)  # the second process's examples were others, and counted


def test_a_short_recording_is_tuned_on_only_briefly(tmp_path, bend, folder_of):
    first = next(train_network([folder_of(bend(cases=20))], tmp_path, Run(SHIPPED), "cpu"))
    assert 1 < first.steps < TUNING.steps / 100


def test_the_weights_that_a_run_starts_from_are_never_replaced(tmp_path, bend, folder_of):
    (tmp_path / WEIGHTS).write_bytes(SHIPPED.read_bytes())
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="would replace the input"):
        list(train_network([folder_of(bend())], tmp_path / "link", Run(tmp_path / WEIGHTS, steps=1), "cpu"))
    assert (tmp_path / WEIGHTS).read_bytes() == SHIPPED.read_bytes()


def test_a_rate_that_is_no_number_is_refused(tmp_path, bend, folder_of, run):
    with pytest.raises(InputError, match="rate is nan"):
        next(train_network([folder_of(bend())], tmp_path, replace(run, rate=float("nan")), "cpu"))


def test_a_folder_without_traffic_is_refused(tmp_path, run):
    with pytest.raises(InputError, match="drive-stack generate"):
        next(train_network([tmp_path], tmp_path, run, "cpu"))
