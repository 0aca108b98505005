"""Running a function of tensors on a GPU for the price of one launch and one copy each way.

A CUDA graph repeats the kernels that it recorded, on the same memory. So the function always runs on buffers of the
largest size, of which a call fills the first rows; it must let no later row affect the results of those.
"""

import gc
from collections.abc import Callable, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from drive_stack.core.arrays import Array

ALIGNMENT = 256  # bytes
WARM_UPS = 3

Step = Callable[[], object]
Record = Callable[[Step], Step]


def record_graph(step: Step) -> Step:
    """The step as one launch on the current stream."""
    gc.collect()  # an earlier predictor's graph, if it were freed in the middle, would spoil the recording
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # libraries set themselves up for each stream, which they cannot while recording
        for _ in range(WARM_UPS):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


class Replay:
    def __init__(
        self,
        function: Callable[..., Sequence[Tensor]],
        largest: Sequence[Tensor],
        device: torch.device,
        record: Record,
    ) -> None:
        """`largest` are valid arguments on the CPU, with as many rows as any later ones."""
        self._function = function  # a graph keeps the addresses of the weights, but not the weights
        self._inputs = _Packed(largest, device)
        self._inputs.send(largest)
        self._outputs = _Packed(function(*self._inputs.tensors), device)
        self._step = record(self._compute)

    def __call__(self, arguments: Sequence[Tensor], rows: int) -> list[Array]:
        """The first rows of each result."""
        self._inputs.send(arguments)
        self._step()
        return self._outputs.fetch(rows)

    def _compute(self) -> None:
        for place, result in zip(self._outputs.tensors, self._function(*self._inputs.tensors), strict=True):
            place.copy_(result)


class _Packed:
    """Tensors in one block of the device's memory, with a twin in the host's that one copy moves."""

    def __init__(self, like: Sequence[Tensor], device: torch.device) -> None:
        lengths = [tensor.numel() * tensor.element_size() for tensor in like]
        *starts, total = accumulate((-(-length // ALIGNMENT) * ALIGNMENT for length in lengths), initial=0)

        def parts(block: Tensor) -> list[Tensor]:
            places = zip(like, starts, lengths, strict=True)
            return [block[start:][:length].view(tensor.dtype).view(tensor.shape) for tensor, start, length in places]

        self._on_host = torch.zeros(total, dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._on_device = torch.zeros(total, dtype=torch.uint8, device=device)
        self.tensors, self._arrays = parts(self._on_device), [part.numpy() for part in parts(self._on_host)]

    def send(self, tensors: Sequence[Tensor]) -> None:
        for array, tensor in zip(self._arrays, tensors, strict=True):
            array[: len(tensor)] = tensor.numpy()
        self._on_device.copy_(self._on_host, non_blocking=True)

    def fetch(self, rows: int) -> list[Array]:
        self._on_host.copy_(self._on_device)  # waits for all that was launched
        return [array[:rows].copy() for array in self._arrays]
