"""Step loops on a GPU, where launching small kernels one by one takes far longer than running them.

A loop is cut into chunks, and each shape of chunk is recorded as a CUDA graph. That runs the same torch code as
the CPU does, and needs no compiler.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, wraps
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks
from torch.nn import functional

ChunkFunction = Callable[..., tuple[Tensor, ...]]

SWITCH = "KTKIT_CUDA_GRAPHS"
MOST_SHAPES = 128
# Recording costs about as much as this many plain runs, so a rare shape is not worth it.
PLAIN_RUNS = 2


def _is_graphed(tensor: Tensor) -> bool:
    """Only on request, until this has passed `recipes/gpu.sh` on a real GPU."""
    return tensor.is_cuda and os.environ.get(SWITCH) == "1"


def chunks(sequence: Tensor, ticks: int) -> tuple[Tensor, ...]:
    """Split along the first axis. Zeros fill up the last chunk if it is replayed, so that it can share a graph."""
    if _is_graphed(sequence) and (lacking := -len(sequence) % ticks):
        sequence = functional.pad(sequence, (0, 0) * (sequence.dim() - 1) + (0, lacking))
    return sequence.split(ticks)


def graphed(function: ChunkFunction) -> ChunkFunction:
    """For a function of tensors and keyword flags alone, which draws no random numbers and changes no argument."""

    @wraps(function)
    def run(*tensors: Tensor, **flags: bool) -> tuple[Tensor, ...]:
        if not _is_graphed(tensors[0]):
            return function(*tensors, **flags)
        learns = torch.is_grad_enabled()
        shapes = tuple((part.shape, part.dtype, part.device, learns and part.requires_grad) for part in tensors)
        seen = _seen(function, shapes, tuple(flags.items()), torch.is_inference_mode_enabled())
        seen.runs += 1
        if seen.runs <= PLAIN_RUNS:
            return function(*tensors, **flags)
        seen.recording = seen.recording or _Recording(lambda *inputs: function(*inputs, **flags), tensors)
        return _Replay.apply(seen.recording, *tensors)

    return run


class _Recording:
    """A graph reads and writes fixed addresses, so arguments are copied in, and results and saved tensors out."""

    def __init__(self, function: ChunkFunction, tensors: Sequence[Tensor]) -> None:
        learns = torch.is_grad_enabled()
        self.inputs = [part.detach().contiguous().clone() for part in tensors]
        inputs = [
            fixed.detach().requires_grad_(learns and part.requires_grad)
            for fixed, part in zip(self.inputs, tensors, strict=True)
        ]
        self.learned = [number for number, part in enumerate(inputs) if part.requires_grad]
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        storages: dict[int, torch.UntypedStorage] = {}

        def keep(saved: Tensor) -> Tensor:
            storages[saved.untyped_storage().data_ptr()] = saved.untyped_storage()
            return saved.detach()

        def gradients(outputs: Sequence[Tensor], d_outputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
            learned = [inputs[number] for number in self.learned]
            return torch.autograd.grad(outputs, learned, d_outputs) if learned else ()

        with _aside(tensors[0].device):
            # Libraries set themselves up on their first call in a stream, which cannot be recorded.
            outputs = function(*inputs)
            self.d_outputs = [torch.zeros_like(part) for part in outputs]
            gradients(outputs, self.d_outputs)
            with _recorded(self.forward), saved_tensors_hooks(keep, lambda saved: saved):
                outputs = function(*inputs)
            if self.learned:
                with _recorded(self.backward):
                    self.d_inputs = gradients(outputs, self.d_outputs)
        self.outputs = [part.detach() for part in outputs]
        self.saved = [tensors[0].new_empty(0, dtype=torch.uint8).set_(storage) for storage in storages.values()]


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: _Recording, *tensors: Tensor) -> tuple[Tensor, ...]:
        copy_all(recording.inputs, tensors)
        recording.forward.replay()
        ctx.recording = recording
        ctx.save_for_backward(*_clones(recording.saved))
        return _clones(recording.outputs)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        recording: _Recording = ctx.recording
        copy_all(recording.saved, ctx.saved_tensors)
        copy_all(recording.d_outputs, d_outputs)
        recording.backward.replay()
        found = dict(zip(recording.learned, _clones(recording.d_inputs), strict=True))
        return None, *map(found.get, range(len(recording.inputs)))


@dataclass
class _Seen:
    runs: int = 0
    recording: _Recording | None = None


@lru_cache(MOST_SHAPES)
def _seen(*key: object) -> _Seen:
    return _Seen()


def copy_all(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


def _clones(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(part.clone() for part in tensors)


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _aside(device: torch.device) -> Iterator[None]:
    """The default stream cannot be recorded."""
    torch.cuda.synchronize(device)
    with torch.cuda.stream(_side_stream(device)):
        yield
    torch.cuda.synchronize(device)


@contextmanager
def _recorded(graph: torch.cuda.CUDAGraph) -> Iterator[None]:
    """`torch.cuda.graph` would also empty the allocator's cache each time."""
    graph.capture_begin(capture_error_mode="relaxed")
    try:
        yield
    finally:
        graph.capture_end()
