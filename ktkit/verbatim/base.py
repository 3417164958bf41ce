"""The interface of a system that scores texts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ktkit.runtime.run import Run
from ktkit.settings import Settings
from ktkit.verbatim.encoder import Encoder
from ktkit.verbatim.expert import RubricExpert
from ktkit.verbatim.rubric import Rubric
from ktkit.verbatim.texts import Answers, Labelled
from ktkit.verbatim.words import Language

if TYPE_CHECKING:
    import torch

    from ktkit.verbatim.entailment import EntailmentModel

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class ScoringTask:
    """All that a system is given besides labelled texts."""

    levels: list[str]
    language: Language
    rubric: Rubric | None
    encoder: Encoder | None
    entailment: EntailmentModel | None
    run: Run

    @cached_property
    def expert(self) -> RubricExpert | None:
        return RubricExpert(self.rubric, self.language, self.encoder) if self.rubric else None

    @cached_property
    def device(self) -> torch.device:
        from ktkit.nn.devices import choose_device  # the paper's expert needs no torch

        return choose_device(self.run.device)

    @property
    def digests(self) -> dict[str, str]:
        models = {"encoder": self.encoder, "entailment": self.entailment}
        return {name: model.digest for name, model in models.items() if model}


@dataclass(frozen=True)
class Judgement:
    """What a system says of some answers. An answer's row must not depend on the other answers."""

    probabilities: np.ndarray
    """Of shape (answers, levels)."""
    chosen: np.ndarray
    notes: dict[str, list[str]] = field(default_factory=dict)
    """Columns that explain the level."""
    doubts: dict[str, np.ndarray] = field(default_factory=dict)
    """Each reason for a review, and the answers that it holds of."""


class System[S: Settings](ABC):
    settings_type: ClassVar[type[Settings]] = Settings
    learns: ClassVar[bool] = True
    least_labels: ClassVar[int] = 10
    """0 for a system that can do without."""
    tunes_encoder: ClassVar[bool] = False
    finds_ideas: ClassVar[bool] = False
    """Whether it reads with an entailment model."""

    def __init__(self, task: ScoringTask, settings: S) -> None:
        self.task, self.settings = task, settings

    def fit(self, labelled: Labelled) -> None:
        """Learn from the texts, if it is a system that learns."""
        assert not self.learns

    @abstractmethod
    def judge(self, answers: Answers) -> Judgement:
        """None of the answers is empty."""

    def state_dict(self) -> Arrays:
        return {}

    def load_state_dict(self, arrays: Arrays) -> None:
        """The inverse of `state_dict`."""
        assert not self.learns


class TextSystem[S: Settings](System[S]):
    """One that reads the text alone, and not its question."""

    def judge(self, answers: Answers) -> Judgement:
        probabilities = self.probabilities(answers.texts.tolist())
        return Judgement(probabilities, self.choose(probabilities))

    @abstractmethod
    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """Of shape (texts, levels)."""

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1)


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
