"""All that a run needs to go on, in one safetensors file: the weights in full precision, and Adam's moments."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from torch import Tensor

from drive_stack.core.errors import InputError
from drive_stack.prediction.weights import write_tensors
from drive_stack.training.optimiser import Optimiser, Recipe

FORMAT = "drive_stack.checkpoint/1"


class Checkpoint(NamedTuple):
    asked: dict[str, Any]  # the inputs and options that the run was started with
    recipe: Recipe
    steps: int
    skipped: int
    tensors: dict[str, Tensor]

    def restore(self, optimiser: Optimiser) -> None:
        network: dict[str, Tensor] = {}
        adam: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, values in self.tensors.items():
            owner, _, part = name.partition("/")
            (network if owner == "network" else adam[int(owner)])[part] = values
        optimiser.network.load_state_dict(network)
        optimiser.adam.load_state_dict({**optimiser.adam.state_dict(), "state": dict(adam)})
        optimiser.steps, optimiser.skipped = self.steps, self.skipped


def write_checkpoint(path: Path, optimiser: Optimiser, asked: dict[str, Any]) -> None:
    owners = {"network": optimiser.network.state_dict(), **optimiser.adam.state_dict()["state"]}
    tensors = {f"{owner}/{part}": values for owner, parts in owners.items() for part, values in parts.items()}
    run = {"asked": asked, "recipe": vars(optimiser.recipe), "steps": optimiser.steps, "skipped": optimiser.skipped}
    write_tensors(path, tensors, {"format": FORMAT, "run": json.dumps(run)})


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ValueError(f"its format is {metadata.get('format')}, not {FORMAT}")
            run, tensors = json.loads(metadata["run"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return Checkpoint(run["asked"], Recipe(**run["recipe"]), run["steps"], run["skipped"], tensors)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot read the checkpoint {path} ({error}): delete it to start afresh") from error
