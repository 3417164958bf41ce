"""Dynamic key-value memory networks (Zhang et al., 2017)."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ktkit.data.batches import Batch
from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.neural import SKILL_SPACE, Network, NeuralModel, NeuralSettings, TensorState
from ktkit.nn.layers import distinct_rows, embed, embed_skills, embedding_weight, locked_dropout
from ktkit.nn.slot_memory import read_and_write


class DkvmnSettings(NeuralSettings):
    slots: int = Field(20, ge=1, le=1024)
    """Slots in the memory."""
    state_size: int = Field(64, ge=1, le=4096)
    """The size of the state, and of the vectors that it is compared with."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The share of units hidden in training."""
    learning_rate: float = Field(0.01, gt=0)


class DkvmnNetwork(Network):
    def __init__(self, settings: DkvmnSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.skill_codes, size = settings, vocabulary.skill_codes, settings.state_size
        self.skills = embedding_weight(self.skill_codes, size, 0.5)
        self.interactions = embedding_weight(2 * self.skill_codes, size, 0.5)
        self.keys, self.start_values = (
            embedding_weight(settings.slots, size, 0.3),
            embedding_weight(settings.slots, size),
        )
        self.erase, self.add = nn.Linear(size, size), nn.Linear(size, size)
        self.summary, self.output = nn.Linear(2 * size, size), nn.Linear(size, 1)

    def start(self, students: int) -> TensorState:
        return {"values": self.start_values.expand(students, -1, -1)}

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        # All but the memory depends only on the skills and the outcome, so it is computed once for each kind of step.
        kinds, kind = distinct_rows(np.dstack([batch.skills, batch.correct]).swapaxes(0, 1))
        skills, correct = kinds[:, :-1], kinds[:, -1:]
        from_read, from_question = self.summary.weight.T.split(self.settings.state_size)
        with torch.autocast("cpu", enabled=False):
            question, update_mask = embed_skills(self.skills, skills), self.tensor(correct != BLANK)
            growth = embed_skills(self.interactions, skills, self.skill_codes * (correct == 1))
            weights = (question @ self.keys.T).softmax(dim=-1)
            by_kind = weights, self.erase(growth).sigmoid() * update_mask, self.add(growth).tanh() * update_mask
            values, reads = read_and_write(state["values"], kind, *by_kind)
        summary = embed(question @ from_question + self.summary.bias, kind)
        summary = summary.add_(reads @ from_read).tanh_()
        # Dropout, with one mask for all of a student's steps, falls on the weights, which are fewer.
        output = locked_dropout(self.output.weight.expand(len(values), 1, -1), self.settings.dropout * self.training)
        return ((summary * output[:, 0]).sum(dim=-1).T + self.output.bias).sigmoid(), {"values": values}


class Dkvmn(NeuralModel[DkvmnSettings, DkvmnNetwork]):
    paper = "Zhang et al. (2017), Dynamic Key-Value Memory Networks for Knowledge Tracing"
    reads = ("skills",)
    settings_type = DkvmnSettings
    search_space = SKILL_SPACE | {"slots": (10, 20, 50)}

    def build(self) -> DkvmnNetwork:
        return DkvmnNetwork(self.settings, self.vocabulary)
