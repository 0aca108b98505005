"""The processes that torchrun starts for one run. Without torchrun there is just this one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

import torch
from torch import distributed

PATIENCE = timedelta(hours=24)  # the others wait while the first process prepares the data


class Process(NamedTuple):
    rank: int
    of: int  # how many there are
    device: torch.device

    def from_first(self, value: Any) -> Any:
        """The first process's value, once that has it."""
        held = [value]
        if self.of > 1:
            distributed.broadcast_object_list(held)
        return held[0]


@contextmanager
def joined(device: torch.device) -> Iterator[Process]:
    if not distributed.is_torchelastic_launched():
        yield Process(0, 1, device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Process(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        distributed.destroy_process_group()
