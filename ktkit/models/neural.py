"""What every model built on torch shares: its device, its weights and the way it is trained."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ktkit.data.batches import Batch, State, Windows, shuffled_windows
from ktkit.data.histories import BLANK, Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.errors import UsageError
from ktkit.models.base import Inputs, Model, ModelSettings
from ktkit.models.rollout import predict_steps
from ktkit.models.search_space import Range, SearchSpace
from ktkit.nn.devices import (
    autocast,
    choose_device,
    reproducible,
    seeded,
    spread_over_gpus,
    threads,
    to_device,
)
from ktkit.nn.training_loop import TrainingSettings, fit_network
from ktkit.nn.weights import load_weights, to_arrays, weights_of
from ktkit.runtime.run import Run

TensorState = dict[str, Tensor]
Losses = dict[str, Tensor]
"""Weighted terms, each summed over a batch."""

EPSILON = 1e-6
# Each process that uses a card takes a share of its memory.
FITS_ON_A_GPU = 5


class NeuralSettings(TrainingSettings, ModelSettings):
    """The settings of a `NeuralModel`, which hold those of the training loop."""

    bfloat16: bool = True
    """Train with products in bfloat16, on a CPU that has instructions for it. Predictions never use it."""


class ItemSettings(NeuralSettings):
    """Of a recurrent network in which each item has a vector."""

    state_size: int = Field(64, ge=1, le=4096)
    """The size of the state, and of the vectors that it is compared with."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The share of units hidden in training."""
    item_dropout: float = Field(0.1, ge=0, lt=1)
    """The share of training answers whose item is hidden, which teaches the fallback for an unseen one."""
    weight_decay: float = Field(0.1, ge=0)


class TransformerSettings(NeuralSettings):
    heads: int = Field(4, ge=1, le=64)
    """Attention heads."""
    head_size: int = Field(16, ge=1, le=512)
    """The width of the network is `heads` times this."""
    layers: int = Field(1, ge=1, le=16)
    """Blocks of attention, one upon another."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The share of units hidden in training."""
    window: int = Field(100, ge=1, le=2000)
    """Answers in a training window, and the most that a layer attends to."""
    weight_decay: float = Field(0.1, ge=0)


TRAINING_SPACE: SearchSpace = {
    "learning_rate": Range(0.0005, 0.02, log=True),
    "weight_decay": Range(0.003, 1.0, log=True),
}
SKILL_SPACE: SearchSpace = TRAINING_SPACE | {"dropout": Range(0.0, 0.5), "state_size": (32, 64, 128)}
ITEM_SPACE: SearchSpace = SKILL_SPACE | {"item_dropout": Range(0.0, 0.5)}
TRANSFORMER_SPACE: SearchSpace = TRAINING_SPACE | {
    "dropout": Range(0.0, 0.5),
    "head_size": (8, 16, 32),
    "window": (64, 100, 200),
}


class Network(nn.Module):
    """The methods of `Model`, on tensors."""

    @abstractmethod
    def start(self, students: int) -> TensorState: ...

    @abstractmethod
    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]: ...

    def tensor(self, array: np.ndarray) -> Tensor:
        weight = next(self.parameters())
        dtype = weight.dtype if array.dtype.kind in "fb" else torch.int64
        return to_device(array, weight.device, dtype)

    def chance(self, log_odds: Tensor) -> Tensor:
        """The sigmoid, in the weights' precision even where products are in bfloat16."""
        return log_odds.to(next(self.parameters()).dtype).sigmoid()


def cross_entropy(probabilities: Tensor, labels: np.ndarray) -> Tensor:
    """Eq. 20, summed over the steps that have a label."""
    label = to_device(labels, probabilities.device)
    likelihood = torch.where(label == 1, probabilities, 1 - probabilities)
    return -((likelihood + EPSILON).log() * (label != BLANK)).sum()


class TorchModel[S: NeuralSettings](Model[S]):
    network: nn.Module

    def __init__(self, settings: S, vocabulary: Vocabulary, run: Run) -> None:
        super().__init__(settings, vocabulary, run)
        self.device = choose_device(run.device)

    device_for = staticmethod(spread_over_gpus)

    @staticmethod
    def most_fits_on(device: str) -> int | None:
        gpus = 0 if device in ("cpu", "mps") else torch.cuda.device_count()
        return FITS_ON_A_GPU * (min(gpus, 1) if ":" in device else gpus) or None

    @contextmanager
    def inferring(self) -> Iterator[None]:
        with torch.inference_mode(), threads(1), reproducible(self.device):
            yield

    @contextmanager
    def side_by_side(self) -> Iterator[int]:
        with super().side_by_side() as jobs, threads(1):
            yield jobs if self.device.type == "cpu" else 1

    def state_dict(self) -> dict[str, np.ndarray]:
        return weights_of(self.network)

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        load_weights(self.network, arrays)

    def to_tensors(self, arrays: dict[str, np.ndarray]) -> TensorState:
        return {name: to_device(array, self.device) for name, array in arrays.items()}


class NeuralModel[S: NeuralSettings, N: Network](TorchModel[S]):
    """A model that is one `Network`, which `build` makes from the settings and the vocabulary alone.

    It brings the training loop, early stopping, devices, saving and resuming. The network carries its own state from
    batch to batch; a module that does not belongs in a `SequenceModel`.
    """

    settings_type: ClassVar[type[ModelSettings]] = NeuralSettings
    search_space: ClassVar[SearchSpace] = TRAINING_SPACE
    network: N

    def __init__(self, settings: S, vocabulary: Vocabulary, run: Run) -> None:
        super().__init__(settings, vocabulary, run)
        with seeded(run.seed, self.device):
            self.network = self._wrap(self.build()).to(self.device).eval()

    @abstractmethod
    def build(self) -> N: ...

    def _wrap(self, module: Any) -> N:
        if not hasattr(module, "start"):
            raise UsageError(
                f"{type(self).__name__}.build must return a ktkit.Network. For a module that keeps no state, "
                "extend ktkit.SequenceModel."
            )
        return module

    def objective(self, training: Histories, inputs: Inputs) -> Callable[[Windows], Losses]:
        """Take in the inputs, and return what gives a batch's losses. Windows begin at the start state."""

        def losses(windows: Windows) -> Losses:
            probabilities, _ = self.network(windows.batch(), self.network.start(len(windows.student)))
            return {"answers": cross_entropy(probabilities, windows.labels())}

        return losses

    def total_loss(self, training: Histories, inputs: Inputs) -> Callable[[Windows], Tensor]:
        losses = self.objective(training, inputs)

        def total(windows: Windows) -> Tensor:
            with autocast(self.device, self.settings.bfloat16):
                return torch.stack(list(losses(windows).values())).sum()

        return total

    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        total_loss = self.total_loss(training, inputs)
        labels = np.where(validation.predict_mask, validation.outcome, BLANK)

        def validation_loss() -> float:
            probabilities = torch.from_numpy(predict_steps(self, validation))
            return float(cross_entropy(probabilities, labels) / (labels != BLANK).sum())

        with seeded(self.run.seed, self.device), threads(1):
            return fit_network(
                self.network,
                total_loss,
                validation_loss,
                partial(shuffled_windows, training, self.settings.window, self.settings.batch_size),
                self.settings,
                self.run.seed,
                "Training",
                inputs.checkpoint,
            )

    def start(self, students: int) -> State:
        return to_arrays(self.network.start(students))

    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        with self.inferring():
            probabilities, after = self.network(batch, self.to_tensors(state))
        return probabilities.cpu().numpy(), to_arrays(after)
