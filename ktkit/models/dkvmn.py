"""Dynamic key-value memory networks (Zhang et al., 2017)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from ktkit.data.batches import Batch
from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.layers import drop_units, mean_of_skills, table
from ktkit.models.neural import Network, NeuralModel, NeuralSettings, TensorState


class DkvmnSettings(NeuralSettings):
    slots: int = Field(20, ge=1, le=1024)
    state_size: int = Field(64, ge=1, le=4096)
    dropout: float = Field(0.1, ge=0, lt=1)
    learning_rate: float = Field(0.01, gt=0)


class DkvmnNetwork(Network):
    def __init__(self, settings: DkvmnSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.skill_codes, size = settings, vocabulary.skill_codes, settings.state_size
        self.skills = table(self.skill_codes, size, 0.5)
        self.interactions = table(2 * self.skill_codes, size, 0.5)
        self.keys, self.start_values = table(settings.slots, size, 0.3), table(settings.slots, size)
        self.erase, self.add = nn.Linear(size, size), nn.Linear(size, size)
        self.summary, self.output = nn.Linear(2 * size, size), nn.Linear(size, 1)

    def start(self, students: int) -> TensorState:
        return {"values": self.start_values.expand(students, -1, -1)}

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        question = mean_of_skills(self.skills, batch.skills)
        growth = mean_of_skills(self.interactions, batch.skills, self.skill_codes * (batch.correct == 1)[..., None])
        weights = (question @ self.keys.T).softmax(dim=-1)
        teaches = self.tensor(batch.correct != BLANK)[..., None]
        erased, added = self.erase(growth).sigmoid() * teaches, self.add(growth).tanh() * teaches

        values, reads = state["values"], []
        for weight, erase, add in zip(*(part[:, :, None].unbind(1) for part in (weights, erased, added)), strict=True):
            reads.append(weight @ values)
            values = values.addcmul(weight.mT, add.addcmul(erase, values, value=-1))
        summary = self.summary(torch.cat([torch.cat(reads, dim=1), question], dim=-1)).tanh()
        logit = self.output(drop_units(summary, self.settings.dropout * self.training))[..., 0]
        return logit.sigmoid(), {"values": values}


class Dkvmn(NeuralModel[DkvmnSettings, DkvmnNetwork]):
    settings_type = DkvmnSettings

    def build(self) -> DkvmnNetwork:
        return DkvmnNetwork(self.settings, self.vocabulary)
