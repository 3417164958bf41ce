"""A model from a PyTorch module that reads whole sequences, and knows nothing of states or of blank outcomes."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ktkit.data.batches import Batch
from ktkit.data.histories import BLANK
from ktkit.errors import InputError
from ktkit.models.base import ModelSettings
from ktkit.models.neural import Network, NeuralModel, NeuralSettings, TensorState

SEQUENCES_AT_ONCE = 512


class SequenceSettings(NeuralSettings):
    """The settings of a `SequenceModel`. Extend it to add your own."""

    window: int = Field(100, ge=2, le=10_000)
    """The longest sequence that the module is given."""
    bfloat16: bool = False


class Sequences(NamedTuple):
    """Tensors of shape (sequences, steps), padded at the end with zeros.

    The output at a step may use that step's `item`, `skills` and `wait`, and anything at earlier steps.
    """

    item: Tensor
    """0 for an item that training did not have."""
    skills: Tensor
    """Shape (sequences, steps, most skills in an answer). 0 is an unknown skill, or none."""
    correct: Tensor
    """0 or 1, as integers."""
    duration: Tensor
    """This and the rest are as in `Batch`, and NaN where unknown."""
    hints: Tensor
    attempts: Tensor
    gap: Tensor
    wait: Tensor


class SequenceNetwork(Network):
    """Remembers a student's last answers, and gives the module each step with those that came before it.

    A sequence begins at a multiple of half a window, counted in the student's answers, so a prediction does not depend
    on how a history is cut. A step that teaches nothing ends a sequence of its own.
    """

    def __init__(self, module: nn.Module, window: int) -> None:
        super().__init__()
        self.module, self.stride = module, window // 2

    def start(self, students: int) -> TensorState:
        """An array has the shape (students, values of an answer, answers), with the latest answer last."""
        codes = {"item": torch.int64, "skills": torch.int64, "correct": torch.int64}
        kept = {name: torch.zeros(students, 1, 2 * self.stride, dtype=codes.get(name)) for name in Sequences._fields}
        return kept | {"answers": torch.zeros(students, 1, dtype=torch.int64)}

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        kept, teaches, had = 2 * self.stride, batch.correct != BLANK, state["answers"].cpu().numpy()
        pools = {name: _joined(state[name].cpu().numpy(), getattr(batch, name)) for name in Sequences._fields}
        # The places in a pool of the student's answers, in order, from number `had - kept` on.
        taught = np.argsort(np.pad(~teaches, ((0, 0), (kept, 0))), axis=1, kind="stable")

        student, step = np.nonzero(np.arange(teaches.shape[1]) < batch.lengths[:, None])
        number = (had + teaches.cumsum(axis=1) - teaches)[student, step]
        first = (number // self.stride - 1).clip(0) * self.stride
        keys = np.column_stack([student, first, np.where(teaches[student, step], -1, step)])
        (owner, begin, _), row = (part.T for part in np.unique(keys, axis=0, return_inverse=True))
        column, last = number - first, np.zeros(len(owner), dtype=int)
        np.maximum.at(last, row, column)
        columns = np.arange(last.max() + 1)
        ranks = (begin[:, None] - had[owner] + kept + columns).clip(max=taught.shape[1] - 1)
        places = taught[owner[:, None], ranks]
        places[row, column] = kept + step

        outputs = []
        for start in range(0, len(owner), SEQUENCES_AT_ONCE):
            rows = slice(start, start + SEQUENCES_AT_ONCE)
            real = (columns <= last[rows, None])[..., None]
            outputs.append(
                self._run([np.where(real, pool[owner[rows, None], places[rows]], 0) for pool in pools.values()])
            )
        where = np.zeros(teaches.shape, dtype=int)
        where[student, step] = row * len(columns) + column
        probabilities = self.chance(torch.cat(outputs).flatten()[self.tensor(where)])

        count = teaches.sum(axis=1, keepdims=True)
        latest = np.take_along_axis(taught, count + np.arange(kept), axis=1)[..., None]
        after = {name: np.take_along_axis(pool, latest, axis=1).mT for name, pool in pools.items()}
        return probabilities, {
            name: torch.from_numpy(part) for name, part in (after | {"answers": had + count}).items()
        }

    def _run(self, values: list[np.ndarray]) -> Tensor:
        parts = zip(Sequences._fields, map(self.tensor, values), strict=True)
        sequences = Sequences(*(part if name == "skills" else part[..., 0] for name, part in parts))
        output, wanted = self.module(sequences), tuple(sequences.item.shape)
        if (found := tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__) != wanted:
            raise InputError(f"The module must return log-odds of shape {wanted}, one for each step. It gave {found}.")
        return output


def _joined(remembered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of shape (students, remembered answers and steps, values of an answer)."""
    values = np.atleast_3d(values.clip(0) if values.dtype.kind == "i" else values).astype(remembered.dtype)
    parts = remembered.mT, values
    width = max(part.shape[2] for part in parts)
    return np.hstack([np.pad(part, ((0, 0), (0, 0), (0, width - part.shape[2]))) for part in parts])


class SequenceModel[S: SequenceSettings](NeuralModel[S, Any]):
    """Makes a model of a PyTorch module that takes `Sequences` and returns the log-odds of each step.

    Example:
        class Mine(ktkit.SequenceModel):
            def build(self):
                return MyModule(self.vocabulary.item_codes, self.vocabulary.skill_codes)
    """

    settings_type: ClassVar[type[ModelSettings]] = SequenceSettings

    @abstractmethod
    def build(self) -> nn.Module:
        """The module, from `self.settings` and `self.vocabulary` alone."""

    def _wrap(self, module: nn.Module) -> SequenceNetwork:
        return SequenceNetwork(module, self.settings.window)
