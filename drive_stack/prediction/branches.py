"""Independent parts of one computation, which a GPU runs side by side."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch


def side_by_side(device: torch.device, *branches: Callable[[], Any]) -> list[Any]:
    """The result of each branch. Calls must not nest.

    One scene's kernels each fill a sliver of a GPU, so its time is that of the longest chain of them. Each branch gets
    a stream, which a CUDA graph records as a parallel path. Memory is not reused too early: the caller holds the inputs
    until all branches are joined, and a side stream only ever starts by waiting for the main one. LSTMs run on
    torch's own cell: cuDNN's would share one handle among the streams, and round to TF32, unlike the CPU.
    """
    if device.type != "cuda" or torch.is_grad_enabled() or len(branches) == 1:
        return [branch() for branch in branches]
    main, results = torch.cuda.current_stream(device), []
    streams = [_stream(device, number) for number in range(len(branches))]
    for stream, branch in zip(streams, branches, strict=True):
        stream.wait_stream(main)
        with torch.cuda.stream(stream), torch.backends.cudnn.flags(enabled=False):
            results.append(branch())
    for stream in streams:
        main.wait_stream(stream)
    return results


@cache
def _stream(device: torch.device, number: int) -> Any:
    """Always the same ones, so that a warm-up has prepared the libraries' workspaces for those that are recorded.

    They come from the pool of high priority, and so are never the stream that a graph is recorded on.
    """
    return torch.cuda.Stream(device, priority=-1)
