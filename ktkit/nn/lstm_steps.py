"""An LSTM's steps on a CPU, for inputs of few kinds and no gradient.

torch's own kernel multiplies every input by its weights, which is half of its work. Here each kind is multiplied once.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ktkit.nn.kernels import as_array, formula, kernel, sigmoid


def lstm_over_kinds(
    lstm: nn.LSTM, inputs: Tensor, kind: np.ndarray, update_mask: np.ndarray, memory: Tensor
) -> tuple[Tensor, Tensor]:
    """As `Recurrent.forward`, where a step's input is `inputs[kind]`."""
    from_input, from_hidden, input_bias, hidden_bias = lstm.all_weights[0]
    (students, steps), size = kind.shape, lstm.hidden_size
    drives = torch.addmm(input_bias + hidden_bias, inputs, from_input.T)
    hidden, cell = memory.new_empty(steps + 1, students, size), memory[:, 1].clone()
    hidden[0], product, matrix = memory[:, 0], memory.new_empty(students, 4 * size), from_hidden.T.contiguous()
    arrays = np.where(update_mask, kind, -1), *map(as_array, (drives, product, cell, hidden))
    # Batches list the longest histories first, so the students who still move on are the first few.
    moving = (update_mask * np.arange(1, students + 1)[:, None]).max(axis=0).tolist()
    for step, count in enumerate(moving):
        if count:
            torch.mm(hidden[step, :count], matrix, out=product[:count])
        _step(step, *arrays)
    return hidden[:-1].transpose(0, 1), torch.stack([hidden[-1], cell], dim=1)


@formula
def _tanh(x: float) -> float:
    half = sigmoid(x + x) - np.float32(0.5)
    return half + half


@kernel
def _step(
    step: int, kinds: np.ndarray, drives: np.ndarray, product: np.ndarray, cell: np.ndarray, hidden: np.ndarray
) -> None:
    """A kind of -1 leaves the student as they were."""
    size = cell.shape[1]
    for student, kind in enumerate(kinds[:, step]):
        before, after = hidden[step, student], hidden[step + 1, student]
        if kind < 0:
            for unit in range(size):
                after[unit] = before[unit]
            continue
        own, drive = product[student].reshape(4, size), drives[kind].reshape(4, size)
        for unit in range(size):
            admit, keep = sigmoid(own[0, unit] + drive[0, unit]), sigmoid(own[1, unit] + drive[1, unit])
            cell[student, unit] = keep * cell[student, unit] + admit * _tanh(own[2, unit] + drive[2, unit])
        for unit in range(size):
            after[unit] = sigmoid(own[3, unit] + drive[3, unit]) * _tanh(cell[student, unit])
