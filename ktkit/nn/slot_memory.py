"""A memory of slots, which each step reads and then writes in proportion to its weights on them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ktkit.nn.cuda_graphs import graphed
from ktkit.nn.kernels import as_array, formula, kernel, multiply_add
from ktkit.nn.layers import embed
from ktkit.nn.step_loop import run_steps


def read_and_write(values: Tensor, kind: np.ndarray, weights: Tensor, erase: Tensor, add: Tensor) -> tuple[Tensor, ...]:
    """The last memories, and each step's read. `kind`, by step and student, is the step's row of the other three."""
    if values.is_cpu:
        return _ByStudent.apply(np.ascontiguousarray(kind.T), values, weights, -erase, add)
    return run_steps(_run_chunk, values, [embed(part, kind) for part in (weights, -erase, add)], ())


@formula
def _write(value: Any, weight: Any, shrink: Any, add: Any) -> Any:
    """A slot moves, by its weight, along add - erase * value. `shrink` is -erase."""
    return multiply_add(value, weight, multiply_add(add, shrink, value))


@graphed
def _run_chunk(values: Tensor, *by_step: Tensor) -> tuple[Tensor, Tensor]:
    reads = []
    for weight, shrink, add in zip(*(part[:, :, None] for part in by_step), strict=True):
        reads.append(weight @ values)
        values = _write(values, weight.mT, shrink, add)
    return values, torch.stack(reads)[:, :, 0]


class _ByStudent(torch.autograd.Function):
    """One student at a time, whose memory stays in the CPU's cache. The backward pass writes it again."""

    @staticmethod
    def forward(ctx: Any, kind: np.ndarray, first: Tensor, *tables: Tensor) -> tuple[Tensor, Tensor]:
        ctx.kind = kind
        ctx.save_for_backward(first, *tables)
        values = first.clone(memory_format=torch.contiguous_format)
        reads = first.new_zeros(kind.shape[1], len(first), first.shape[2])
        _forward(kind, *map(as_array, (*tables, values, reads)))
        return values, reads

    @staticmethod
    def backward(ctx: Any, d_values: Tensor, d_reads: Tensor) -> tuple[Tensor | None, ...]:
        first, *tables = ctx.saved_tensors
        gradients = d_values.clone(memory_format=torch.contiguous_format), *(t.new_zeros(t.shape) for t in tables)
        _backward(ctx.kind, *map(as_array, (*tables, first, d_reads)), tuple(map(as_array, gradients)))
        return None, *gradients


@kernel
def _forward(
    kinds: np.ndarray, weights: np.ndarray, shrink: np.ndarray, add: np.ndarray, values: np.ndarray, reads: np.ndarray
) -> None:
    students, slots, size = values.shape
    for student in range(students):
        for step, kind in enumerate(kinds[student]):
            for slot in range(slots):
                weight = weights[kind, slot]
                for unit in range(size):
                    value = values[student, slot, unit]
                    reads[step, student, unit] += weight * value
                    values[student, slot, unit] = _write(value, weight, shrink[kind, unit], add[kind, unit])


@kernel
def _backward(
    kinds: np.ndarray,
    weights: np.ndarray,
    shrink: np.ndarray,
    add: np.ndarray,
    first: np.ndarray,
    d_reads: np.ndarray,
    gradients: tuple[np.ndarray, ...],
) -> None:
    (students, slots, size), steps = first.shape, kinds.shape[1]
    d_values, d_weights, d_shrink, d_add = gradients
    past = np.empty((steps, slots, size), first.dtype)
    for student in range(students):
        for slot in range(slots):
            for unit in range(size):
                past[0, slot, unit] = first[student, slot, unit]
        for step in range(steps - 1):
            kind, now, then = kinds[student, step], past[step], past[step + 1]
            for slot in range(slots):
                weight = weights[kind, slot]
                for unit in range(size):
                    then[slot, unit] = _write(now[slot, unit], weight, shrink[kind, unit], add[kind, unit])
        for step in range(steps - 1, -1, -1):
            kind = kinds[student, step]
            for slot in range(slots):
                weight, d_weight = weights[kind, slot], d_weights[kind, slot]
                for unit in range(size):
                    value, d_value = past[step, slot, unit], d_values[student, slot, unit]
                    d_read, shrinking = d_reads[step, student, unit], shrink[kind, unit]
                    d_weight += d_value * add[kind, unit] + value * (d_read + shrinking * d_value)
                    d_add[kind, unit] += weight * d_value
                    d_shrink[kind, unit] += weight * d_value * value
                    # The gradient goes back by the same rule as the memory goes on, with the read's in place of `add`.
                    d_values[student, slot, unit] = _write(d_value, weight, shrinking, d_read)
                d_weights[kind, slot] = d_weight
