"""The interface that every model has: a state goes in with a batch, and a new state comes out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from ktkit.data.batches import Batch
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.fitting.checkpoint import Checkpoint
from ktkit.fitting.run import Run
from ktkit.settings import Settings

State = dict[str, np.ndarray]
"""All that a model remembers of some students. The first axis of every array is the student."""

Need = Literal["graph", "ability"]


class ModelSettings(Settings):
    validation_share: float = Field(0.1, gt=0, lt=1)

    def needs(self) -> set[Need]:
        """The fitted inputs that the model takes with these settings."""
        return set()


@dataclass(frozen=True)
class Inputs:
    """Tables fitted on training students. Each is present if the model's settings need it."""

    graph: pd.DataFrame | None = None
    ability: pd.DataFrame | None = None
    checkpoint: Checkpoint | None = None
    """Where a long fit may keep its progress."""


S = TypeVar("S", bound=ModelSettings)


class Model(ABC, Generic[S]):
    settings_type: ClassVar[type[ModelSettings]]
    ablations: ClassVar[dict[str, dict[str, Any]]] = {}
    """Named variants, each as the settings that it changes."""

    def __init__(self, settings: S, vocabulary: Vocabulary, run: Run) -> None:
        self.settings = settings
        self.vocabulary = vocabulary
        self.run = run

    @abstractmethod
    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        """Learn from `training`, using `validation` only to choose. Returns figures worth recording."""

    @abstractmethod
    def start(self, students: int) -> State:
        """The state of students who have answered nothing."""

    @abstractmethod
    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        """The chance of a right answer at each step, and the state after the batch."""

    @abstractmethod
    def mastery(self, state: State) -> np.ndarray:
        """Values from 0 to 1, of shape (students, skills in the vocabulary)."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Everything that was learned."""

    @abstractmethod
    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """The inverse of `arrays`. Raises ValueError if they do not fit the settings."""
