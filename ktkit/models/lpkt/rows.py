"""What one tick does to every row of the state: in one pass on a CPU, and on whole tensors elsewhere.

Both ways take their arguments as `view` gives them, and write their results to the last ones.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ktkit.nn.cuda_graphs import copy_all
from ktkit.nn.kernels import as_array, formula, kernel, multiply_add, sigmoid


@formula
def _move(row: Any, product: Any, drive: Any, gain: Any, write: Any) -> tuple[Any, Any]:
    """Eq. 17-18: the forget gate, and the row after the tick."""
    forget = sigmoid(product + drive)
    return forget, multiply_add(row * forget, gain, write)


@formula
def _move_back(d_after: Any, row: Any, forget: Any) -> tuple[Any, Any]:
    """The gradients of the row, but for its way through the gate, and of the gate's input."""
    d_row = d_after * forget
    return d_row, d_row * multiply_add(row, -row, forget)


class RowTensors:
    """A GPU multiplies by a matrix of mostly zeros sooner than it walks along each student's rows."""

    def __init__(self, owner: Tensor, students: int, dtype: torch.dtype) -> None:
        self.owner, self.owns = owner, (owner == torch.arange(students, device=owner.device)[:, None]).to(dtype)

    def view(self, tensor: Tensor) -> Tensor:
        return tensor

    def collect(self, rows: Tensor, weights: Tensor, sums: Tensor) -> None:
        """The weighted sum of each student's rows."""
        torch.mm(self.owns * weights, rows, out=sums)

    def collect_back(self, d_sums: Tensor, rows: Tensor, weights: Tensor, d_rows: Tensor, d_weights: Tensor) -> None:
        """Adds to both gradients. An empty `d_weights` is not wanted."""
        d_rows.addcmul_(spread := self._spread(d_sums), weights[:, None])
        if len(d_weights):
            d_weights.add_(spread.mul_(rows).sum(dim=1))

    def move(
        self, rows: Tensor, product: Tensor, drive: Tensor, gain: Tensor, writes: Tensor, *results: Tensor
    ) -> None:
        """`results` are the forget gates and the new rows."""
        moved = _move(rows, product, self._spread(drive), self._spread(gain), writes[:, None])
        copy_all(results, moved)

    def move_back(self, rows: Tensor, forget: Tensor, writes: Tensor, *gradients: Tensor) -> None:
        """`gradients` are the rows', which is replaced, the product's, the drive's and the gain's."""
        d_rows, d_product, d_drive, d_gain = gradients
        self.collect(d_rows, writes, d_gain)
        copy_all((d_rows, d_product), _move_back(d_rows, rows, forget))
        torch.mm(self.owns, d_product, out=d_drive)

    def _spread(self, per_student: Tensor) -> Tensor:
        return per_student.index_select(0, self.owner)


class RowLoops:
    """The methods of `RowTensors`, on arrays."""

    view = staticmethod(as_array)

    def __init__(self, owner: Tensor) -> None:
        self.owner = as_array(owner)

    def collect(self, *arrays: np.ndarray) -> None:
        _collect(self.owner, *arrays)

    def collect_back(self, *arrays: np.ndarray) -> None:
        _collect_back(self.owner, *arrays)

    def move(self, *arrays: np.ndarray) -> None:
        _move_rows(self.owner, *arrays)

    def move_back(self, *arrays: np.ndarray) -> None:
        _move_rows_back(self.owner, *arrays)


def row_operations(owner: Tensor, students: int, dtype: torch.dtype) -> Any:
    """`owner` holds the student of each row."""
    return RowLoops(owner) if owner.is_cpu else RowTensors(owner, students, dtype)


@kernel
def _collect(owner: np.ndarray, rows: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    sums[:] = 0
    for row in range(len(rows)):
        student, weight = owner[row], weights[row]
        for unit in range(rows.shape[1]):
            sums[student, unit] += weight * rows[row, unit]


@kernel
def _collect_back(
    owner: np.ndarray,
    d_sums: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    d_rows: np.ndarray,
    d_weights: np.ndarray,
) -> None:
    for row in range(len(rows)):
        student, weight = owner[row], weights[row]
        for unit in range(rows.shape[1]):
            d_rows[row, unit] += weight * d_sums[student, unit]
    for row in range(len(d_weights)):
        student, total = owner[row], d_weights[row]
        for unit in range(rows.shape[1]):
            total += rows[row, unit] * d_sums[student, unit]
        d_weights[row] = total


@kernel
def _move_rows(
    owner: np.ndarray,
    rows: np.ndarray,
    product: np.ndarray,
    drive: np.ndarray,
    gain: np.ndarray,
    writes: np.ndarray,
    forget: np.ndarray,
    after: np.ndarray,
) -> None:
    for row in range(len(rows)):
        student, write = owner[row], writes[row]
        for unit in range(rows.shape[1]):
            forget[row, unit], after[row, unit] = _move(
                rows[row, unit], product[row, unit], drive[student, unit], gain[student, unit], write
            )


@kernel
def _move_rows_back(
    owner: np.ndarray,
    rows: np.ndarray,
    forget: np.ndarray,
    writes: np.ndarray,
    d_rows: np.ndarray,
    d_product: np.ndarray,
    d_drive: np.ndarray,
    d_gain: np.ndarray,
) -> None:
    d_drive[:], d_gain[:] = 0, 0
    for row in range(len(rows)):
        student, write = owner[row], writes[row]
        for unit in range(rows.shape[1]):
            d_after = d_rows[row, unit]
            d_rows[row, unit], d_input = _move_back(d_after, rows[row, unit], forget[row, unit])
            d_product[row, unit] = d_input
            d_drive[student, unit] += d_input
            d_gain[student, unit] += write * d_after
