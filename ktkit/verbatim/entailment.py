"""A pretrained model that tells whether one text entails another, or contradicts it."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ktkit.errors import InputError
from ktkit.nn.devices import choose_device
from ktkit.runtime.run import Run
from ktkit.verbatim.pretrained import Pretrained

VERDICTS = ("entailment", "neutral", "contradiction")


class Reading(NamedTuple):
    verdicts: np.ndarray
    """The log probabilities of `VERDICTS`."""
    states: np.ndarray
    """What the model's last layer made of the pair."""


class EntailmentModel(Pretrained):
    def __init__(self, name: str, run: Run) -> None:
        mend = "Name another, or a folder, with --entailment."
        super().__init__(name, "AutoModelForSequenceClassification", "entailment model", mend)
        places = {label.lower(): place for place, label in self.model.config.id2label.items()}
        if set(places) != set(VERDICTS):
            raise InputError(f"{name} tells {list(places)[:5]}, and not {list(VERDICTS)}. {mend}")
        self._order, self._jobs = [places[verdict] for verdict in VERDICTS], run.jobs
        self.model.config.output_hidden_states = True
        for part in self.model.modules():
            if hasattr(part, "disentangled_attention_bias") and hasattr(part, "pos_ebd_size"):
                part.disentangled_attention_bias = partial(_bias_from_near_positions, copy.copy(part))
        self.model.to(choose_device(run.device))

    def read(self, pairs: Sequence[tuple[str, str]]) -> Reading:
        """Each pair is a premise and a hypothesis."""
        found = self.outputs(pairs, _verdicts_and_state, self._jobs, "Reading")
        found = found.reshape(len(pairs), len(VERDICTS) + self.model.config.hidden_size)
        return Reading(found[:, self._order], found[:, len(VERDICTS) :])


def _bias_from_near_positions(
    attention: Any, query: torch.Tensor, key: torch.Tensor, distances: Any, embeddings: torch.Tensor, scale: int
) -> torch.Tensor:
    """DeBERTa scores each token against 512 distances, and then picks the few that occur. This gives it only those."""
    near, middle = copy.copy(attention), attention.pos_ebd_size
    near.pos_ebd_size = span = min(middle, key.shape[-2])
    return near.disentangled_attention_bias(query, key, distances, embeddings[middle - span : middle + span], scale)


def _verdicts_and_state(output: Any, present: Any) -> torch.Tensor:
    return torch.cat([output.logits.log_softmax(dim=-1), output.hidden_states[-1][:, 0]], dim=1)
