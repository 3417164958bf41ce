"""Context-aware attentive knowledge tracing (Ghosh et al., 2020): monotonic attention on Rasch embeddings.

Each layer attends to the last `window` answers, and the state holds its keys and values for them. So a long
history slides past, and gives the same predictions however it is cut.
"""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ktkit.data.batches import Batch
from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.layers import drop_units, known_items, look_up, mean_of_skills, table
from ktkit.models.neural import Network, NeuralModel, NeuralSettings, TensorState

HIDDEN = -1e9
LAYERS = ("question_encoder", "knowledge_encoder", "retriever")


class AktSettings(NeuralSettings):
    heads: int = Field(4, ge=1, le=64)
    head_size: int = Field(16, ge=1, le=512)
    dropout: float = Field(0.1, ge=0, lt=1)
    item_dropout: float = Field(0.05, ge=0, lt=1)
    window: int = Field(64, ge=1, le=2000)
    weight_decay: float = Field(0.1, ge=0)


class Sight(NamedTuple):
    """Of shape (students, 1, steps, remembered answers and steps)."""

    mask: Tensor
    """0 where a step may attend, and HIDDEN elsewhere."""
    lag: Tensor
    """The number of answers from one to the other."""


class MonotonicLayer(nn.Module):
    def __init__(self, settings: AktSettings) -> None:
        super().__init__()
        self.settings, size = settings, settings.heads * settings.head_size
        # Queries and keys share their projection.
        self.key, self.value, self.merge = (nn.Linear(size, size) for _ in range(3))
        self.decay = nn.Parameter(torch.linspace(-4, 0, settings.heads)[:, None, None])
        self.feed = nn.Sequential(nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size))
        self.norms = nn.ModuleList([nn.LayerNorm(size), nn.LayerNorm(size)])

    def forward(self, asked: Tensor, told: Tensor, remembered: Tensor, sight: Sight) -> tuple[Tensor, Tensor]:
        """The layer's output, and the keys and values of all that it could see."""
        queries = self.key(asked)
        seen = torch.cat([remembered, torch.stack([queries, self.value(told)], dim=2)], dim=1)
        queries, keys, values = (
            part.unflatten(-1, (self.settings.heads, -1)).transpose(1, 2) for part in (queries, *seen.unbind(2))
        )
        scores = (queries * self.settings.head_size**-0.5) @ keys.mT
        with torch.no_grad():
            # An answer is far away if many related answers have come since.
            distance = (scores + sight.mask).softmax(dim=-1).cumsum_(dim=-1).neg_().add_(1).mul_(sight.lag).relu_()
        decay = (distance * -functional.softplus(self.decay)).clamp(min=-12).exp()
        attended = sight.mask.addcmul(scores, decay).softmax(dim=-1) @ values
        attended = attended * (sight.mask.amax(dim=-1, keepdim=True) == 0)  # nothing comes before a first answer
        rate = self.settings.dropout * self.training
        output = self.norms[0](asked + drop_units(self.merge(attended.transpose(1, 2).flatten(2)), rate))
        return self.norms[1](output + drop_units(self.feed(output), rate)), seen


class AktNetwork(Network):
    def __init__(self, settings: AktSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.size = settings, settings.heads * settings.head_size
        # Each row is a vector, and then the direction in which difficulty moves it.
        self.skills, self.outcomes = table(vocabulary.skill_codes, 2 * self.size, 1), table(2, 2 * self.size, 1)
        self.difficulty = table(vocabulary.item_codes, 1, 0)
        self.layers = nn.ModuleList(MonotonicLayer(settings) for _ in LAYERS)
        self.head = nn.Sequential(nn.Linear(2 * self.size, 2 * self.size), nn.ReLU(), nn.Linear(2 * self.size, 1))

    def start(self, students: int) -> TensorState:
        empty = self.skills.new_zeros(students, 0, 2, self.size)
        return {"present": self.skills.new_zeros(students, 0)} | dict.fromkeys(LAYERS, empty)

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        known = known_items(batch.item, self.settings.item_dropout * self.training, self.skills.device)
        difficulty = look_up(self.difficulty, batch.item) * known
        skills = mean_of_skills(self.skills, batch.skills)
        question, answer = (
            rows[..., : self.size].addcmul(rows[..., self.size :], difficulty)
            for rows in (skills, skills + look_up(self.outcomes, batch.correct == 1))
        )

        present = np.hstack([state["present"].cpu().numpy() > 0, batch.correct != BLANK])
        with_self, earlier = self._sights(present, batch.item.shape[1])
        seen = {}
        context, seen[LAYERS[0]] = self.layers[0](question, question, state[LAYERS[0]], with_self)
        knowledge, seen[LAYERS[1]] = self.layers[1](answer, answer, state[LAYERS[1]], with_self)
        knowledge, seen[LAYERS[2]] = self.layers[2](context, knowledge, state[LAYERS[2]], earlier)
        probabilities = self.head(torch.cat([knowledge, question], dim=-1))[..., 0].sigmoid()
        if self.training:
            return probabilities, state
        kept = np.argsort(present, axis=1, kind="stable")[:, -self.settings.window :]
        rows = np.arange(len(kept))[:, None]
        return probabilities, {"present": self.tensor(present[rows, kept])} | {n: seen[n][rows, kept] for n in LAYERS}

    def _sights(self, present: np.ndarray, steps: int) -> tuple[Sight, Sight]:
        before = present.cumsum(axis=1, dtype=np.float32) - present
        lag = before[:, None, -steps:, None] - before[:, None, None, :]
        earlier = present[:, None, None, :] & (lag > 0) & (lag <= self.settings.window)
        itself = np.eye(steps, present.shape[1], present.shape[1] - steps, dtype=bool)
        lags = self.tensor(lag)
        return Sight(self.tensor(~(earlier | itself)) * HIDDEN, lags), Sight(self.tensor(~earlier) * HIDDEN, lags)


class Akt(NeuralModel[AktSettings, AktNetwork]):
    settings_type = AktSettings

    def build(self) -> AktNetwork:
        return AktNetwork(self.settings, self.vocabulary)
