"""The part of LPKT that must run step by step (Eq. 11 and 13-18), with its backward pass written out.

Autograd would keep several copies of every row and add up a weight gradient at every tick.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ktkit.models.folded.layout import Layout


@dataclass(frozen=True)
class Tick:
    steps: slice
    cells: slice
    entering: slice
    """The initial rows that join here, with their students."""
    copied: Tensor
    """The rows that newly met skills copy."""
    owner: Tensor
    """Each row's step within the tick."""
    by_owner: Tensor
    offsets: Tensor

    def spread(self, per_step: Tensor) -> Tensor:
        return per_step.index_select(0, self.owner)

    def collect(self, rows: Tensor, weights: Tensor | None = None) -> Tensor:
        """The weighted sum of each student's rows: the transpose of `spread`."""
        ordered = None if weights is None else weights.index_select(0, self.by_owner)
        return torch.embedding_bag(rows, self.by_owner, self.offsets, per_sample_weights=ordered)[0]


def schedule(layout: Layout, device: torch.device) -> list[Tick]:
    """Move the layout's indices to the device at once, so that the loop never waits for the host."""
    ticks = np.arange(len(layout.steps_at))
    by_rank = np.argsort(layout.row_rank, kind="stable")
    by_owner = by_rank[np.nonzero(layout.row_tick[by_rank] <= ticks[:, None])[1]]
    sizes = np.bincount(layout.cell_step)
    steps, cells = (np.append(0, np.cumsum(counts)) for counts in (layout.steps_at, layout.rows_at))
    offsets = np.cumsum(sizes) - sizes - np.repeat(cells[:-1], layout.steps_at)
    is_copy = layout.row_source >= 0
    entered = np.append(0, np.searchsorted(layout.row_tick[~is_copy], ticks, side="right"))

    def slices(bounds: np.ndarray) -> map:
        return map(slice, bounds[:-1].tolist(), bounds[1:].tolist())

    def pieces(values: np.ndarray, counts: np.ndarray) -> tuple[Tensor, ...]:
        return torch.as_tensor(values, device=device).split(counts.tolist())

    return list(
        map(
            Tick,
            slices(steps),
            slices(cells),
            slices(entered),
            pieces(layout.row_source[is_copy], np.bincount(layout.row_tick[is_copy], minlength=len(ticks))),
            pieces(layout.row_rank[layout.cell_row], layout.rows_at),
            pieces(by_owner, layout.rows_at),
            pieces(offsets, layout.steps_at),
        )
    )


class Recurrence(torch.autograd.Function):
    """Returns each step's read before its write, its read after it if asked for, and the last rows.

    The gain is sigmoid(a) * sigmoid(b) for the two halves a and b of the gates, because
    (tanh(x) + 1) / 2 = sigmoid(2x) in Eq. 15.
    """

    @staticmethod
    def forward(
        ctx: Any,
        initial: Tensor,
        gate_drive: Tensor,
        forget_drive: Tensor,
        read_weights: Tensor,
        read_to_gates: Tensor,
        gain_to_forget: Tensor,
        row_to_forget: Tensor,
        write_weights: Tensor,
        kept: Tensor,
        ticks: list[Tick],
        read_after: bool,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The drives are the parts of Eq. 13-14 and 17 that do not depend on the state.

        `kept` scales each step's gain as it is written: it holds dropout, and zero where nothing is taught.
        """
        gates, gains = torch.empty_like(gate_drive), torch.empty_like(forget_drive)
        rows, reads, afters, saved = initial[:0], [], [], []
        for tick in ticks:
            if tick.entering.start < tick.entering.stop:
                rows = torch.cat([rows, initial[tick.entering]])
            if len(tick.copied):
                rows = torch.cat([rows, rows.index_select(0, tick.copied)])
            reads.append(tick.collect(rows, read_weights[tick.cells]))
            gate = torch.addmm(gate_drive[tick.steps], reads[-1], read_to_gates, out=gates[tick.steps]).sigmoid_()
            gain = torch.mul(*gate.chunk(2, dim=1), out=gains[tick.steps])
            shared = torch.addmm(forget_drive[tick.steps], gain, gain_to_forget)
            forget = tick.spread(shared).addmm_(rows, row_to_forget).sigmoid_()
            written = tick.spread(gain * kept[tick.steps]).mul_(write_weights[tick.cells, None])
            written.addcmul_(forget, rows)
            if read_after:
                afters.append(tick.collect(written, read_weights[tick.cells]))
            if any(ctx.needs_input_grad):
                saved.append((rows, forget, written if read_after else None))
            rows = written

        read = torch.cat(reads)
        ctx.save_for_backward(
            read,
            gates,
            gains,
            read_weights,
            read_to_gates,
            gain_to_forget,
            row_to_forget,
            write_weights,
            kept,
        )
        ctx.ticks, ctx.saved, ctx.initial_shape = ticks, saved, initial.shape
        return read, torch.cat(afters) if read_after else read.new_zeros(0), rows.clone()

    @staticmethod
    def backward(ctx: Any, d_read: Tensor, d_after: Tensor, d_rows: Tensor) -> tuple[Tensor | None, ...]:
        (
            read,
            gates,
            gains,
            read_weights,
            read_to_gates,
            gain_to_forget,
            row_to_forget,
            write_weights,
            kept,
        ) = ctx.saved_tensors
        d_initial = read.new_empty(ctx.initial_shape)
        d_forget_drive, d_row_to_forget = torch.empty_like(gains), torch.zeros_like(row_to_forget)
        d_read_weights = torch.zeros_like(read_weights) if ctx.needs_input_grad[3] else None
        # Starts as the gain's derivative by each half of the gates, and is scaled tick by tick.
        d_gates = (1 - gates).unflatten(1, (2, -1)).mul_(gains[:, None])
        d_rows = d_rows.clone()

        def through_read(tick: Tick, d_result: Tensor, rows: Tensor) -> None:
            spread = tick.spread(d_result)
            d_rows.addcmul_(spread, read_weights[tick.cells, None])
            if d_read_weights is not None:
                d_read_weights[tick.cells].add_(spread.mul_(rows).sum(dim=1))

        for tick, (rows, forget, written) in zip(reversed(ctx.ticks), reversed(ctx.saved), strict=True):
            if written is not None:
                through_read(tick, d_after[tick.steps], written)
            d_gain = tick.collect(d_rows, write_weights[tick.cells]).mul_(kept[tick.steps])
            d_rows.mul_(forget)
            d_forget = d_rows * rows
            d_forget.addcmul_(d_forget, forget, value=-1)
            d_row_to_forget.addmm_(rows.T, d_forget)
            d_rows.addmm_(d_forget, row_to_forget.T)
            d_forget_drive[tick.steps] = d_shared = tick.collect(d_forget)
            d_gain.addmm_(d_shared, gain_to_forget.T)
            d_gate = d_gates[tick.steps].mul_(d_gain[:, None]).flatten(1)
            through_read(tick, torch.addmm(d_read[tick.steps], d_gate, read_to_gates.T), rows)

            if copies := len(tick.copied):
                d_rows = d_rows[:-copies].index_add(0, tick.copied, d_rows[-copies:])
            if entering := tick.entering.stop - tick.entering.start:
                d_initial[tick.entering], d_rows = d_rows[-entering:], d_rows[:-entering]

        d_gates = d_gates.flatten(1)
        d_matrices = read.T @ d_gates, gains.T @ d_forget_drive, d_row_to_forget
        return d_initial, d_gates, d_forget_drive, d_read_weights, *d_matrices, None, None, None, None
