"""One of ktnet's networks: an LSTM over answers, and a head that joins its state with the next question."""

from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ktkit.models.base import Need
from ktkit.models.ktnet.history_features import RESPONSE
from ktkit.models.neural import NeuralSettings
from ktkit.nn.devices import to_device
from ktkit.nn.layers import Recurrent, embed, embed_skills, embedding_weight
from ktkit.nn.muon import Muon

# Question vectors are small, for the sake of the optimiser. This brings them to the scale of other inputs.
QUESTION_SCALE = 3
# An item is in few batches, so its vector takes longer steps.
ITEM_RATE = 4


class KtnetSettings(NeuralSettings):
    state_size: int = Field(64, ge=1, le=4096)
    """The size of the LSTM's state."""
    item_size: int = Field(32, ge=1, le=4096)
    """The size of an item's or a skill's vector."""
    head_size: int = Field(128, ge=1, le=4096)
    """The width of the layer that joins the state with the next question."""
    dropout: float = Field(0.15, ge=0, lt=1)
    """The share of units hidden in training."""
    item_dropout: float = Field(0.25, ge=0, lt=1)
    """The share of training answers whose item's vector is hidden."""
    half_trust: float = Field(100, gt=0)
    """An item's own vector counts half when training had this many answers to it."""
    window: int = Field(100, ge=1)
    batch_size: int = Field(256, ge=1)
    """The most windows in a batch. A smaller log gets smaller batches, to have about `updates` in an epoch."""
    updates: int = Field(150, ge=1)
    """The batches that an epoch should have."""
    learning_rate: float = Field(0.005, gt=0)
    item_fade: float = Field(1.2, ge=0)
    """Weight decay on items' own vectors, per epoch: what the answers do not keep up fades away."""
    tolerance: float = Field(0.0004, ge=0)
    weight_decay: float = Field(0.2, ge=0)
    use_peers: bool = True
    """Take in how other students did on the item."""
    use_record: bool = True
    """Take in the student's running counters."""
    use_items: bool = True
    """Give items vectors of their own."""
    networks: int = Field(4, ge=1, le=64)
    """The most networks whose predictions are averaged."""
    trees: int = Field(240, ge=0, le=10_000)
    """The most boosted trees that are grown before the validation students are learned from."""
    budget: float = Field(14e6, ge=0)
    """A large log gets only as many networks as it takes to pass over this many answers in ten epochs."""

    def takes(self) -> set[Need]:
        return {"expert"}


class Steps(NamedTuple):
    """A batch as every network takes it."""

    item_row: np.ndarray
    skills: np.ndarray
    update_mask: np.ndarray
    trust: Tensor
    features: Tensor
    offset: Tensor
    """The log-odds that a network corrects."""
    response_features: Tensor


class KtnetNetwork(nn.Module):
    def __init__(self, settings: KtnetSettings, item_rows: int, skill_codes: int, features: int) -> None:
        super().__init__()
        self.settings, size = settings, settings.item_size
        self.items, self.skills = embedding_weight(item_rows, size, 0.03), embedding_weight(skill_codes, size)
        self.context = nn.Linear(features + RESPONSE.width, size)
        self.recurrent = Recurrent(2 * size, settings.state_size)
        self.match = nn.Linear(settings.state_size, size)
        self.hidden = nn.Linear(settings.state_size + 2 * size + features, settings.head_size)
        self.output, self.shortcut = nn.Linear(settings.head_size, 1), nn.Linear(features, 1, bias=False)
        nn.init.zeros_(self.shortcut.weight)

    def optimisers(self, updates_per_epoch: float) -> list[Optimizer]:
        """Muon for the dense layers, and AdamW for the rest."""
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        lstm = self.recurrent.lstm
        dense = [self.context.weight, self.match.weight, self.hidden.weight, *lstm.all_weights[0][:2]]
        rest = [weight for weight in self.parameters() if not any(weight is other for other in (*dense, self.items))]
        item_rate = rate * ITEM_RATE
        item_decay = self.settings.item_fade / item_rate / updates_per_epoch
        groups: list[dict[str, Any]] = [
            {"params": rest},
            {"params": [self.items], "lr": item_rate, "weight_decay": item_decay},
        ]
        return [
            Muon(dense, rate, decay, momentum=0.9),
            AdamW(groups, rate, weight_decay=decay, fused=True),
        ]

    def forward(self, steps: Steps, memory: Tensor, rng: np.random.Generator | None = None) -> tuple[Tensor, Tensor]:
        """The log-odds of a right answer at each step, and the memory after the last.

        Training gives `rng` for dropout, as networks that train side by side cannot share torch's.
        """
        trust, features, dropout = steps.trust, steps.features, self.settings.dropout

        def kept(shape: tuple[int, ...], rate: float, scale: float = 1) -> Tensor | int:
            return to_device((rng.random(shape) >= rate) * scale, trust.device, trust.dtype) if rng else 1

        def locked_dropout(values: Tensor) -> Tensor:
            return values * kept((len(values), 1, values.shape[-1]), dropout, 1 / (1 - dropout)) if rng else values

        trust = trust * kept(trust.shape, self.settings.item_dropout)
        question = embed_skills(self.skills, steps.skills).addcmul(embed(self.items, steps.item_row), trust)
        scaled = question * QUESTION_SCALE
        context = (question + self.context(torch.cat([features, steps.response_features], dim=-1))).tanh()
        inputs = torch.cat([context, scaled * steps.response_features[..., RESPONSE["residual"], None]], dim=-1)
        knowledge, memory = self.recurrent(locked_dropout(inputs), steps.update_mask, memory)
        knowledge = locked_dropout(knowledge)
        match = self.match(knowledge) * scaled
        hidden = self.hidden(torch.cat([knowledge, scaled, match, features], dim=-1)).relu()
        correction = (self.output(hidden) + self.shortcut(features))[..., 0] + match.sum(dim=-1) / QUESTION_SCALE
        return steps.offset + correction, memory
