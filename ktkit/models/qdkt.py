"""DKT with item ids (Sonkar et al., 2020).

An item's vectors are its skills' plus its own. Weight decay on its own then does the work of the paper's
Laplacian penalty, which draws the items of a skill together, and an unseen item falls back to its skills.
"""

import numpy as np
from pydantic import Field
from torch import Tensor

from ktkit.data.batches import Batch
from ktkit.data.vocabulary import UNKNOWN, Vocabulary
from ktkit.models.dkt import Dkt, DktNetwork, DktSettings
from ktkit.models.neural import ITEM_SPACE
from ktkit.nn.layers import distinct_rows, embed, embedding_weight, hide_items


class QdktSettings(DktSettings):
    item_dropout: float = Field(0.1, ge=0, lt=1)
    """The share of training answers whose item is hidden, which teaches the fallback for an unseen one."""
    learning_rate: float = Field(0.003, gt=0)


class QdktNetwork(DktNetwork):
    settings: QdktSettings

    def __init__(self, settings: QdktSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.item_interactions = embedding_weight(2 * vocabulary.item_codes, settings.item_size, 0.01)
        self.item_outputs = embedding_weight(vocabulary.item_codes, settings.state_size + 1, 0.01)

    def kinds(self, batch: Batch) -> tuple[Tensor, Tensor, np.ndarray]:
        item = hide_items(batch.item, self.settings.item_dropout * self.training)
        kinds, kind = distinct_rows(np.dstack([batch.skills, batch.correct == 1, item]))
        right, item = kinds[:, -2:].T
        (inputs, outputs), known = self.embed(kinds[:, :-2], right), self.tensor(item != UNKNOWN)[:, None]
        own_inputs = embed(self.item_interactions, 2 * item + right)
        return inputs + own_inputs * known, outputs + embed(self.item_outputs, item) * known, kind


class Qdkt(Dkt):
    paper = "Sonkar et al. (2020), qDKT: Question-centric Deep Knowledge Tracing"
    reads = ("items", "skills")
    settings_type = QdktSettings
    search_space = ITEM_SPACE
    settings: QdktSettings

    def build(self) -> QdktNetwork:
        return QdktNetwork(self.settings, self.vocabulary)
