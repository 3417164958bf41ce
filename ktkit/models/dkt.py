"""Deep knowledge tracing (Piech et al., 2015): an LSTM over skills and outcomes, with an output for each skill."""

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from ktkit.data.batches import Batch
from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.layers import Recurrent, drop_units, mean_of_skills, table
from ktkit.models.neural import Network, NeuralModel, NeuralSettings, TensorState


class DktSettings(NeuralSettings):
    state_size: int = Field(128, ge=1, le=4096)
    item_size: int = Field(64, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)
    learning_rate: float = Field(0.006, gt=0)
    weight_decay: float = Field(0.1, ge=0)


class DktNetwork(Network):
    def __init__(self, settings: DktSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.skill_codes = settings, vocabulary.skill_codes
        self.interactions = table(2 * self.skill_codes, settings.item_size, 0.3)
        self.recurrent = Recurrent(settings.item_size, settings.state_size)
        # The last column is the bias.
        self.outputs = table(self.skill_codes, settings.state_size + 1, 0.03)

    def start(self, students: int) -> TensorState:
        return {"memory": self.recurrent.start(students)}

    def embed(self, batch: Batch, right: np.ndarray) -> tuple[Tensor, Tensor]:
        """Each step's input, and the output weights of what it asks."""
        inputs = mean_of_skills(self.interactions, batch.skills, self.skill_codes * right[..., None])
        return inputs, mean_of_skills(self.outputs, batch.skills)

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        inputs, outputs = self.embed(batch, batch.correct == 1)
        knowledge, memory = self.recurrent(inputs, batch.correct != BLANK, state["memory"])
        knowledge = functional.pad(drop_units(knowledge, self.settings.dropout * self.training), (0, 1), value=1)
        return (knowledge * outputs).sum(dim=-1).sigmoid(), {"memory": memory}


class Dkt(NeuralModel[DktSettings, DktNetwork]):
    settings_type = DktSettings

    def build(self) -> DktNetwork:
        return DktNetwork(self.settings, self.vocabulary)
