"""Pieces that several networks share."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from ktkit.data.batches import skill_shares
from ktkit.data.vocabulary import UNKNOWN
from ktkit.nn.devices import to_device

TIME_BUCKETS = 56


def time_bucket(seconds: np.ndarray) -> np.ndarray:
    """Two buckets for each doubling, and bucket 0 for an unknown time."""
    buckets = 1 + np.minimum(2 * np.log2(1 + np.maximum(seconds, 0)), TIME_BUCKETS - 2)
    return np.nan_to_num(buckets).astype(np.int64)


def distinct_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct vectors along the last axis, and each one's index among them."""
    rows = codes.reshape(-1, codes.shape[-1])
    index = np.zeros(len(rows), dtype=np.int64)
    for column in (rows - rows.min()).T:
        _, first, index = np.unique(index * (column.max() + 1) + column, return_index=True, return_inverse=True)
    return rows[first], index.reshape(codes.shape[:-1])


def embedding_weight(rows: int, size: int, spread: float = 0.1) -> nn.Parameter:
    return nn.Parameter(spread * torch.randn(rows, size))


def select_rows(vectors: Tensor, index: Tensor) -> Tensor:
    """On a GPU, only an embedding adds up the gradients of a much repeated row both in one order and quickly."""
    return (
        functional.embedding(index, vectors)
        if vectors.is_cuda and vectors.dim() == 2
        else vectors.index_select(0, index)
    )


def embed(vectors: Tensor, codes: np.ndarray) -> Tensor:
    index = to_device(codes.ravel(), vectors.device, torch.int64)
    return select_rows(vectors, index).unflatten(0, codes.shape)


def embed_skills(vectors: Tensor, skills: np.ndarray, offset: np.ndarray | int = 0) -> Tensor:
    """The mean of the rows `skills + offset` along the last axis, so that an answer is one input."""
    codes = np.maximum(skills, 0) + offset
    if skills.shape[-1] == 1:
        return embed(vectors, codes[..., 0])
    index = to_device(codes, vectors.device, torch.int64).flatten(0, -2)
    shares = to_device(skill_shares(skills), vectors.device, vectors.dtype).flatten(0, -2)
    return functional.embedding_bag(index, vectors, mode="sum", per_sample_weights=shares).unflatten(
        0, codes.shape[:-1]
    )


def known_items(item: np.ndarray, dropout: float, device: torch.device) -> Tensor:
    """False for unseen items. Training hides a share of the others too, which teaches the fallback."""
    known = to_device(item != UNKNOWN, device)
    return (known & (torch.rand(item.shape, device=device) >= dropout) if dropout else known)[..., None]


def hide_items(item: np.ndarray, dropout: float) -> np.ndarray:
    """The codes, with UNKNOWN where `known_items` is false."""
    return np.where(known_items(item, dropout, torch.device("cpu")).numpy()[..., 0], item, UNKNOWN)


def embed_items(vectors: Tensor, item: np.ndarray, dropout: float) -> Tensor:
    """Each item's own vector, or zeros where `known_items` is false."""
    return embed(vectors, item) * known_items(item, dropout, vectors.device)


def by_outcome(values: Tensor, right: Tensor) -> Tensor:
    """Twice as wide: `values` and then zeros for a right answer, and the other way round for a wrong one."""
    if_right = values * right
    return torch.cat([if_right, values - if_right], dim=-1)


def perceptron(*sizes: int) -> nn.Sequential:
    """Dense layers from the first size to the last, with ReLU between them."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """What dropout multiplies by. Each random number is cut in four, as drawing them is most of dropout's cost."""
    if not rate:
        return like.new_ones(()).expand_as(like)
    bits = like.new_empty(-(-like.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    keeps = bits[: like.numel()].view_as(like) >= int(rate * 2**16) - 2**15
    return keeps.to(like.dtype).div_(1 - rate)


def locked_dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout with one mask for all of a student's steps. A mask for each would take a third of the time."""
    return values * functional.dropout(torch.ones_like(values[:, :1]), rate) if rate else values


class Recurrent(nn.Module):
    """An LSTM that moves only on the steps of `update_mask`."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, size, batch_first=True)

    def start(self, students: int) -> Tensor:
        return next(self.parameters()).new_zeros(students, 2, self.lstm.hidden_size)

    def forward(self, inputs: Tensor, update_mask: np.ndarray, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The output before each step, and the memory after the last. Training has no use for the second."""
        students, steps = update_mask.shape
        # A live student's questions and single answer are too little work to be worth any gathering.
        if not self.training and not update_mask.any():
            return memory[:, :1].expand(-1, steps, -1), memory
        if not self.training and steps == 1 and update_mask.all():
            hidden_and_cell = torch.lstm_cell(inputs[:, 0], memory.unbind(1), *self.lstm.all_weights[0])
            return memory[:, :1], torch.stack(hidden_and_cell, dim=1)
        counts, rows = update_mask.sum(axis=1), np.arange(students)[:, None]
        has_holes = (update_mask != (np.arange(steps) < counts[:, None])).any()
        if has_holes:
            inputs = embed(inputs.flatten(0, 1), rows * steps + np.argsort(~update_mask, axis=1, kind="stable"))
        if self.training:
            outputs, after = self._run(inputs, memory)[0], memory
        else:
            # The LSTM reports its cell only at the end. Packing costs a CPU its fast kernel, and spares a GPU launches.
            run = self._run_by_length if inputs.is_cpu or counts.min() == counts.max() else self._run_packed
            outputs, after = run(inputs, counts, memory)
        outputs = torch.cat([memory[:, :1], outputs], dim=1)
        if self.training and not has_holes:
            return outputs[:, :-1], after
        return embed(outputs.flatten(0, 1), rows * (steps + 1) + update_mask.cumsum(axis=1) - update_mask), after

    def _run_by_length(self, inputs: Tensor, counts: np.ndarray, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Over each student's first `counts` steps, with one call for each distinct count."""
        outputs, after = inputs.new_zeros(*inputs.shape[:2], self.lstm.hidden_size), memory.clone()
        for count in np.unique(counts[counts > 0]):
            group = to_device(np.flatnonzero(counts == count), inputs.device)
            outputs[group, :count], after[group] = self._run(inputs[group, :count], memory[group])
        return outputs, after

    def _run_packed(self, inputs: Tensor, counts: np.ndarray, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The same in one call."""
        outputs, after = inputs.new_zeros(*inputs.shape[:2], self.lstm.hidden_size), memory.clone()
        longest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        step, rank = np.nonzero(np.arange(inputs.shape[1])[:, None] < counts[longest_first])
        group, student, at = (to_device(part, inputs.device) for part in (longest_first, longest_first[rank], step))
        packed = PackedSequence(inputs[student, at], torch.from_numpy(np.bincount(step)))
        packed, after[group] = self._run(packed, memory[group])
        outputs[student, at] = packed.data
        return outputs, after

    def _run[T: (Tensor, PackedSequence)](self, inputs: T, memory: Tensor) -> tuple[T, Tensor]:
        outputs, (hidden, cell) = self.lstm(inputs, tuple(memory.transpose(0, 1)[:, None].contiguous()))
        return outputs, torch.cat([hidden, cell]).transpose(0, 1)
