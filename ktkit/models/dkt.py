"""Deep knowledge tracing (Piech et al., 2015): an LSTM over skills and outcomes, with an output for each skill."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ktkit.data.batches import Batch, Windows, skill_shares
from ktkit.data.histories import BLANK, Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.base import Inputs
from ktkit.models.features.rates import Rates
from ktkit.models.neural import SKILL_SPACE, Losses, Network, NeuralModel, NeuralSettings, TensorState, cross_entropy
from ktkit.nn.layers import Recurrent, distinct_rows, embed, embed_skills, embedding_weight, locked_dropout
from ktkit.nn.lstm_steps import lstm_over_kinds

HARD_RATE, EASY_RATE = 0.4, 0.9


class DktSettings(NeuralSettings):
    state_size: int = Field(128, ge=1, le=4096)
    """The size of the state, and of the vectors that it is compared with."""
    item_size: int = Field(64, ge=1, le=4096)
    """The size of an input's vector."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The share of units hidden in training."""
    learning_rate: float = Field(0.006, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    hard_weight: float = Field(0, ge=0)
    """Extra weight in the loss for right answers on hard skills."""
    easy_weight: float = Field(0, ge=0)
    """The same for wrong answers on easy skills."""


def rare_outcome_losses(
    training: Histories, vocabulary: Vocabulary, settings: DktSettings
) -> Callable[[Tensor, Windows], Losses]:
    """The loss with the two lambdas of the expert-attention paper."""
    rates = (Rates.of(training, vocabulary).skill_rates[training.skill_sets] * skill_shares(training.skill_sets)).sum(1)

    def losses(probabilities: Tensor, windows: Windows) -> Losses:
        labels, rate = windows.labels(), rates[training.skill_set[windows.steps]]
        rare = {
            "hard": (settings.hard_weight, (labels == 1) & (rate < HARD_RATE)),
            "easy": (settings.easy_weight, (labels == 0) & (rate > EASY_RATE)),
        }
        return {"answers": cross_entropy(probabilities, labels)} | {
            name: weight * cross_entropy(probabilities, np.where(steps, labels, BLANK))
            for name, (weight, steps) in rare.items()
            if weight
        }

    return losses


class DktNetwork(Network):
    def __init__(self, settings: DktSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.skill_codes = settings, vocabulary.skill_codes
        self.interactions = embedding_weight(2 * self.skill_codes, settings.item_size, 0.3)
        self.recurrent = Recurrent(settings.item_size, settings.state_size)
        # The last column is the bias.
        self.outputs = embedding_weight(self.skill_codes, settings.state_size + 1, 0.03)

    def start(self, students: int) -> TensorState:
        return {"memory": self.recurrent.start(students)}

    def kinds(self, batch: Batch) -> tuple[Tensor, Tensor, np.ndarray]:
        """For each kind of step, its input and the output weights of what it asks; and each step's kind."""
        kinds, kind = distinct_rows(np.dstack([batch.skills, batch.correct == 1]))
        return *self.embed(kinds[:, :-1], kinds[:, -1]), kind

    def embed(self, skills: np.ndarray, right: np.ndarray) -> tuple[Tensor, Tensor]:
        inputs = embed_skills(self.interactions, skills, self.skill_codes * right[:, None])
        return inputs, embed_skills(self.outputs, skills)

    def recall(self, batch: Batch, state: TensorState) -> tuple[Tensor, Tensor, TensorState]:
        """The knowledge before each step, the output weights of what it asks, and the new state."""
        inputs, outputs, kind = self.kinds(batch)
        update_mask = batch.correct != BLANK
        if inputs.is_cpu and not torch.is_grad_enabled():
            knowledge, memory = lstm_over_kinds(self.recurrent.lstm, inputs, kind, update_mask, state["memory"])
        else:
            knowledge, memory = self.recurrent(embed(inputs, kind), update_mask, state["memory"])
        return (
            locked_dropout(knowledge, self.settings.dropout * self.training),
            embed(outputs, kind),
            {"memory": memory},
        )

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        knowledge, outputs, after = self.recall(batch, state)
        weights, bias = outputs.split(self.settings.state_size, dim=-1)
        return ((knowledge * weights).sum(dim=-1) + bias[..., 0]).sigmoid(), after


class Dkt(NeuralModel[DktSettings, DktNetwork]):
    paper = "Piech et al. (2015), Deep Knowledge Tracing"
    reads: ClassVar[tuple[str, ...]] = ("skills",)
    settings_type: ClassVar[type[DktSettings]] = DktSettings
    search_space = SKILL_SPACE

    def build(self) -> DktNetwork:
        return DktNetwork(self.settings, self.vocabulary)

    def objective(self, training: Histories, inputs: Inputs) -> Callable[[Windows], Losses]:
        weigh, network = rare_outcome_losses(training, self.vocabulary, self.settings), self.network
        return lambda windows: weigh(network(windows.batch(), network.start(len(windows.student)))[0], windows)
