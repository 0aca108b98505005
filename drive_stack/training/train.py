"""A run of training, from its sources to `weights.safetensors`."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from drive_stack.core.errors import InputError
from drive_stack.prediction.network import MultiPath
from drive_stack.prediction.parameters import Device
from drive_stack.prediction.sizes import SCALES
from drive_stack.prediction.weights import choose_device, load_network, save_network
from drive_stack.training.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from drive_stack.training.districts import read_district
from drive_stack.training.growth import grown
from drive_stack.training.optimiser import Optimiser, Recipe
from drive_stack.training.processes import Process, joined
from drive_stack.training.recorded import moving_time
from drive_stack.training.stream import batches, by_kind, prepared_files

AFRESH, TUNING = Recipe(steps=4000, batch=128, rate=1e-3), Recipe(steps=4500, batch=64, rate=2e-4)
EXAMPLES_PER_SECOND = 3.0  # of recorded motion, when tuning; more, and a short recording is learned by heart
REPORTS, LONGEST_SILENCE = 20, 300.0  # in a run; s
WEIGHTS, CHECKPOINT, PREPARED = "weights.safetensors", "checkpoint.safetensors", "prepared"

Prepare = Callable[[Sequence[Path], Path], list[Path]]  # sources and a folder, to the districts written there


@dataclass(frozen=True)
class Run:
    """What is left out of the recipe is AFRESH's, or with `init` TUNING's."""

    init: Path | None = None
    scale: str = "compact"  # the sizes without `init`
    sizes: Sequence[str] = ()  # changes to them, such as "heads=5"
    steps: int | None = None
    batch: int | None = None
    rate: float | None = None
    seed: int = 0


class Progress(NamedTuple):
    """The figures are means since the last report, over examples that the network had yet to learn from."""

    step: int
    steps: int
    seconds_left: float
    loss: float
    min_fde: float  # m, at each example's last known step
    least_used_mode: float  # its share of the wins
    skipped: int  # steps so far whose gradient was not finite


def train_network(
    sources: Sequence[Path],
    output: Path,
    run: Run,
    device: Device = "auto",
    resume: bool = False,
    prepare: Prepare | None = None,
) -> Iterator[Progress]:
    """Train, writing the weights and a checkpoint into `output` at each report.

    Sources that are not folders of prepared traffic go through `prepare`. Under torchrun every process calls this,
    all must see the same `output`, and only the first one writes and reports.
    """
    if run.init and run.init.resolve() == (output / WEIGHTS).resolve():
        raise InputError(f"the result would replace the input {run.init}: choose another output folder")
    if run.rate is not None and not 0 <= run.rate < math.inf:
        raise InputError(f"the rate is {run.rate}: give a number such as {TUNING.rate}")
    torch.manual_seed(run.seed)
    with joined(choose_device(device)) as process:
        network = _network(run).to(process.device)
        asked = {"sources": [str(source.resolve()) for source in sources], **asdict(run)}
        asked |= {"init": run.init and str(run.init.resolve()), "sizes": list(run.sizes)}
        checkpoint = _checkpoint(output / CHECKPOINT, asked, resume)
        files = process.from_first(None if process.rank else _files(sources, output, prepare, checkpoint is not None))
        recipe = checkpoint.recipe if checkpoint else _recipe(run, files)
        optimiser = Optimiser(network, recipe, mixed_precision=process.device.type == "cuda")
        if checkpoint:
            checkpoint.restore(optimiser)
        elif process.rank == 0:
            (output / CHECKPOINT).unlink(missing_ok=True)  # that of a finished run
        for progress in _optimise(optimiser, files, process):
            if process.rank == 0:
                save_network(network, output / WEIGHTS)
                write_checkpoint(output / CHECKPOINT, optimiser, asked)
                yield progress


def _network(run: Run) -> MultiPath:
    if run.init is None:
        return MultiPath(SCALES[run.scale].changed(run.sizes))
    if run.scale != Run.scale:
        raise InputError(f"weights bring their own sizes: give --init or --scale {run.scale}, not both")
    network = load_network(run.init)
    return grown(network, network.sizes.changed(run.sizes))


def _checkpoint(path: Path, asked: dict[str, Any], resume: bool) -> Checkpoint | None:
    """The one to go on from. An unfinished run is never overwritten unasked."""
    if not path.exists():
        return None
    checkpoint = read_checkpoint(path)
    if not resume:
        if checkpoint.steps < checkpoint.recipe.steps:
            stage = f"step {checkpoint.steps} of {checkpoint.recipe.steps}"
            raise InputError(f"{path} holds a run at {stage}: add --resume, or delete it, or choose another folder")
        return None
    for name, value in checkpoint.asked.items():
        if asked.get(name) != value:
            raise InputError(
                f"the run in {path.parent} has {name} {value}, not {asked.get(name)}: resume with the same"
            )
    return checkpoint


def _files(sources: Sequence[Path], output: Path, prepare: Prepare | None, resumed: bool) -> list[Path]:
    files = [file for source in sources for file in prepared_files(source)]
    others, folder = [source for source in sources if not prepared_files(source)], output / PREPARED
    if others and not prepare:
        raise InputError(
            f"{others[0]} is not a folder of prepared traffic: make one with `drive-stack generate -o DIR`"
        )
    if others and prepare:
        if any(file.parent.resolve() == folder.resolve() for file in files):
            raise InputError(f"{folder} is an input, and would be replaced: choose another output folder")
        files += (resumed and prepared_files(folder)) or prepare(others, folder)
    output.mkdir(parents=True, exist_ok=True)
    return files


def _recipe(run: Run, files: Sequence[Path]) -> Recipe:
    given = {name: value for name in ("batch", "rate", "seed") if (value := getattr(run, name)) is not None}
    recipe, (worlds, districts) = replace(TUNING if run.init else AFRESH, **given), by_kind(files)
    if run.steps is not None:
        return replace(recipe, steps=run.steps)
    if run.init is None or worlds:
        return recipe
    examples = 0.0
    for file in districts:
        examples += EXAMPLES_PER_SECOND * moving_time(read_district(file).cases)
        if examples >= recipe.steps * recipe.batch:
            return recipe
    return replace(recipe, steps=1 + int(examples / recipe.batch))


def _optimise(optimiser: Optimiser, files: Sequence[Path], process: Process) -> Iterator[Progress]:
    recipe, sizes, first = optimiser.recipe, optimiser.network.sizes, optimiser.steps
    share, seed = math.ceil(recipe.batch / process.of), (recipe.seed, process.rank)
    outcomes: list[tuple[Tensor, ...]] = []
    started = reported = time.monotonic()
    for batch in batches(files, sizes, share, range(first, recipe.steps), seed, process.device):
        outcomes.append(optimiser.step(batch))
        step, now = optimiser.steps, time.monotonic()
        if step % math.ceil(recipe.steps / REPORTS) == 0 or step == recipe.steps or now > reported + LONGEST_SILENCE:
            loss, error, winner = (torch.stack(column).flatten() for column in zip(*outcomes, strict=True))
            least_used = torch.bincount(winner, minlength=sizes.modes).min() / len(winner)
            left = (now - started) * (recipe.steps - step) / (step - first)
            figures = loss.nanmean().item(), error.nanmean().item(), least_used.item()
            yield Progress(step, recipe.steps, left, *figures, optimiser.skipped)
            outcomes, reported = [], now
