"""Weights files: safetensors, so that loading runs no code, with the network's sizes and a format version inside."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from drive_stack.core.errors import InputError
from drive_stack.prediction.network import MultiPath
from drive_stack.prediction.parameters import Device
from drive_stack.prediction.sizes import Sizes

SHIPPED = Path(__file__).with_name("weights.safetensors")
FORMAT = "drive_stack.multipath/2"  # changes whenever the features, the tensors' names or the outputs' meaning do
FORMAT_1 = "drive_stack.multipath/1"  # had a single head, named `head`


def choose_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU: install a CUDA build of torch, or use device cpu")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def save_network(network: MultiPath, path: Path) -> None:
    tensors = {name: values.half() for name, values in network.state_dict().items()}
    write_tensors(path, tensors, {"format": FORMAT, "sizes": json.dumps(asdict(network.sizes))})


def write_tensors(path: Path, tensors: dict[str, torch.Tensor], metadata: dict[str, str]) -> None:
    """The file is replaced whole, or not at all."""
    unfinished = path.with_suffix(".part")
    unfinished.write_bytes(save({name: values.cpu().clone() for name, values in tensors.items()}, metadata))
    unfinished.replace(path)


def load_network(path: Path) -> MultiPath:
    remedy = "give a file written by `drive-stack train`"
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") not in (FORMAT, FORMAT_1):
                raise InputError(f"weights {path} have format {metadata.get('format')}, not {FORMAT}: {remedy}")
            network = MultiPath(Sizes(**json.loads(metadata["sizes"])))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if metadata["format"] == FORMAT_1:
                tensors = {re.sub(r"^head\.", "heads.0.", name): values for name, values in tensors.items()}
            network.load_state_dict(tensors)
    except (OSError, SafetensorError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot read weights {path} ({str(error).splitlines()[0]}): {remedy}") from error
    if not all(values.isfinite().all() for values in network.parameters()):
        raise InputError(f"weights {path} hold numbers that are not finite: {remedy}")
    return network.eval()
