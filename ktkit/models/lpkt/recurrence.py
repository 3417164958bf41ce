"""The part of LPKT that must run step by step (Eq. 11 and 13-18), with its backward pass written out.

Autograd would keep several copies of every row, and add up a weight gradient at every tick.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from ktkit.models.lpkt.rows import row_operations
from ktkit.nn.cuda_graphs import graphed

# Added to the forget gate's input, this makes the gate exactly 1.
HOLD = 1e4


@graphed
def run_chunk(
    rows: Tensor,
    owner: Tensor,
    reads: Tensor,
    writes: Tensor,
    gate_drive: Tensor,
    forget_drive: Tensor,
    kept: Tensor,
    update_mask: Tensor,
    *matrices: Tensor,
    read_after: bool,
) -> tuple[Tensor, ...]:
    """The last rows, each step's read before its write and, if asked for, its read after it.

    The drives are the parts of Eq. 13-14 and 17 that do not depend on the state. `kept` is the dropout on the gain.
    The rows keep their own precision, and only products with the last of the `matrices` take its type.
    """
    forget_drive = forget_drive.add(1 - update_mask, alpha=HOLD)
    inputs = rows, owner, reads, writes, gate_drive, forget_drive, kept * update_mask, *matrices
    return _Recurrence.apply(read_after, torch.is_grad_enabled(), *inputs)


def _multiply(rows: Tensor, matrix: Tensor, out: Tensor, add: bool = False) -> None:
    """The product is in the matrix's precision."""
    if matrix.dtype == out.dtype:
        out.addmm_(rows, matrix, beta=add)
    else:
        (out.add_ if add else out.copy_)(rows.to(matrix.dtype) @ matrix)


def _views(by_row: Any, **tensors: Tensor) -> SimpleNamespace:
    """Made once for a chunk, as a conversion at each tick would cost as much as a small product."""
    return SimpleNamespace({name: by_row.view(tensor) for name, tensor in tensors.items()})


class _Recurrence(torch.autograd.Function):
    """The gain is sigmoid(a) * sigmoid(b) for the halves of the gates, as (tanh(x) + 1) / 2 = sigmoid(2x) in Eq. 15."""

    @staticmethod
    def forward(ctx: Any, read_after: bool, learns: bool, *tensors: Tensor) -> tuple[Tensor, ...]:
        first, owner, reads, writes, gates, drives, kept, read_to_gates, gain_to_forget, row_to_forget = tensors
        ticks, students, _ = kept.shape
        by_row = row_operations(owner, students, first.dtype)
        gates, drives = gates.clone(), drives.clone()
        before, after, gains = (first.new_empty(kept.shape) for _ in range(3))
        # With no backward pass to keep them for, two ticks' rows take turns.
        rows, forgets = (first.new_empty(count, *first.shape) for count in ((ticks + 1, ticks) if learns else (2, 1)))
        rows[0], product, written = first, first.new_empty(first.shape), first.new_empty(kept.shape[1:])
        shared = {"rows": rows, "forgets": forgets, "reads": reads, "writes": writes, "drives": drives}
        at = _views(by_row, **shared, before=before, after=after, product=product, written=written)
        steps = before, gates, *gates.chunk(2, dim=-1), gains, drives, kept
        for tick, (read, gate, raw, absorbed, gain, drive, keep) in enumerate(zip(*steps, strict=True)):
            now, then = (tick, tick + 1) if learns else (tick % 2, 1 - tick % 2)
            by_row.collect(at.rows[now], at.reads[tick], at.before[tick])
            gate.addmm_(read, read_to_gates).sigmoid_()
            drive.addmm_(torch.mul(raw, absorbed, out=gain), gain_to_forget)
            torch.mul(gain, keep, out=written)
            _multiply(rows[now], row_to_forget, product)
            results = at.forgets[tick * learns], at.rows[then]
            by_row.move(at.rows[now], at.product, at.drives[tick], at.written, at.writes[tick], *results)
            if read_after:
                by_row.collect(at.rows[then], at.reads[tick], at.after[tick])
        ctx.save_for_backward(owner, reads, writes, kept, *tensors[-3:], before, gates, gains, rows, forgets)
        return (rows[then].clone(), before, after)[: 2 + read_after]

    @staticmethod
    def backward(ctx: Any, d_rows: Tensor, *d_sums: Tensor) -> tuple[Any, ...]:
        owner, reads, writes, kept, read_to_gates, gain_to_forget, row_to_forget, *saved = ctx.saved_tensors
        before, gates, gains, rows, forgets = saved
        by_row, learns_reads = row_operations(owner, kept.shape[1], rows.dtype), ctx.needs_input_grad[4]
        d_rows, d_before = (part.clone(memory_format=torch.contiguous_format) for part in (d_rows, d_sums[0]))
        d_reads = reads.new_zeros(len(reads), len(owner) * learns_reads)
        d_products, d_drives, d_gain = torch.empty_like(forgets), torch.empty_like(gains), torch.empty_like(gains[0])
        # Starts as the gain's derivative by each half of the gates, and is scaled tick by tick.
        d_gates = (1 - gates).unflatten(-1, (2, -1)).mul_(gains[:, :, None])
        gates_to_read, forget_to_gain, forget_to_row = read_to_gates.T, gain_to_forget.T, row_to_forget.T
        at = _views(by_row, rows=rows, forgets=forgets, reads=reads, writes=writes)
        of_reads = {"reads": d_reads, "before": d_before, "after": d_sums[-1]}
        d_at = _views(by_row, **of_reads, rows=d_rows, products=d_products, drives=d_drives, gain=d_gain)
        steps = zip(range(len(kept)), kept, d_products, d_drives, d_gates, d_gates.flatten(2), d_before, strict=True)
        for tick, keep, d_product, d_drive, d_halves, d_gate, d_read in reversed(list(steps)):
            through_read = at.reads[tick], d_at.rows, d_at.reads[tick]
            if len(d_sums) == 2:
                by_row.collect_back(d_at.after[tick], at.rows[tick + 1], *through_read)
            results = d_at.rows, d_at.products[tick], d_at.drives[tick], d_at.gain
            by_row.move_back(at.rows[tick], at.forgets[tick], at.writes[tick], *results)
            _multiply(d_product, forget_to_row, d_rows, add=True)
            d_halves.mul_(d_gain.mul_(keep).addmm_(d_drive, forget_to_gain)[:, None])
            d_read.addmm_(d_gate, gates_to_read)
            by_row.collect_back(d_at.before[tick], at.rows[tick], *through_read)

        d_gates, precision = d_gates.flatten(2), row_to_forget.dtype
        d_matrices = (
            inputs.flatten(0, 1).to(precision).T @ d_outputs.flatten(0, 1).to(precision)
            for inputs, d_outputs in ((before, d_gates), (gains, d_drives), (rows[:-1], d_products))
        )
        return None, None, d_rows, None, d_reads if learns_reads else None, None, d_gates, d_drives, None, *d_matrices
