"""The interface that every model has: a state goes in with a batch, and a new state comes out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from ktkit.data.batches import Batch, State
from ktkit.data.histories import SHOWN, Histories
from ktkit.data.vocabulary import UNKNOWN, Vocabulary
from ktkit.errors import UsageError
from ktkit.experts.base import Expert
from ktkit.models.search_space import SearchSpace
from ktkit.runtime.checkpoint import Checkpoint
from ktkit.runtime.run import Run
from ktkit.settings import Settings

SKILLS_AT_ONCE = 128

Need = Literal["graph", "ability", "expert"]


class ModelSettings(Settings):
    """A model's settings. A subclass's fields are the keys of `--set`, and their docstrings are its help."""

    validation_share: float = Field(0, ge=0, lt=1)
    """The share of training students set aside for choices such as when to stop."""

    def needs(self) -> set[Need]:
        """The inputs that the model must have with these settings. A graph or abilities can be fitted for it."""
        return set()

    def takes(self) -> set[Need]:
        """The inputs that it uses if they are given."""
        return self.needs()

    def mining_method(self) -> str:
        """How a graph is mined for it, when it needs one and is given none."""
        return "mastery"

    def edgeless(self) -> Self:
        """The plainest settings that give the same model when the graph has no edge."""
        return self


class Ablation(NamedTuple):
    """A model with one part taken away."""

    part: str
    """In words that can begin a sentence, such as "the physics loss"."""
    changes: Mapping[str, Any] = {}
    """To its settings."""
    model: str | None = None
    """Another model that stands for it without the part."""


@dataclass(frozen=True)
class Inputs:
    """Each is present if the model's settings need it. Tables are fitted on training students."""

    graph: pd.DataFrame | None = None
    ability: pd.DataFrame | None = None
    expert: Expert | None = None
    checkpoint: Checkpoint | None = None
    """Where a long fit may keep its progress."""


class Model[S: ModelSettings](ABC):
    """The base of every model. A subclass gives `fit` and `predict`, and `start` if it remembers a student.

    For a PyTorch module, extend `SequenceModel` instead.
    """

    paper: ClassVar[str] = ""
    reads: ClassVar[tuple[str, ...]] = ()
    """What it uses of a log beside outcomes, for `ktkit models` to list."""
    settings_type: ClassVar[type[ModelSettings]] = ModelSettings
    search_space: ClassVar[SearchSpace] = {}
    """The settings that tuning may choose, with the values to try. Each holds its setting's default."""
    ablations: ClassVar[dict[str, Ablation]] = {}
    """What `ablate` compares it with, by name."""
    learns_from_validation: ClassVar[bool] = False
    """If so, `training` and the vocabulary hold the validation students too, to learn from once it has chosen."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Left alone, such a model would be saved without what it learned.
        if {"arrays", "restore"} <= vars(cls).keys() and "state_dict" not in vars(cls):
            raise UsageError(f"In {cls.__name__}, rename `arrays` to `state_dict`, and `restore` to `load_state_dict`.")

    def __init__(self, settings: S, vocabulary: Vocabulary, run: Run) -> None:
        self.settings = settings
        self.vocabulary = vocabulary
        self.run = run
        self.learned: dict[str, np.ndarray] = {}

    @classmethod
    def may_read(cls, column: str) -> bool:
        """Whether an optional input can move its predictions. A model that declares no `reads` may read any."""
        named = {"timestamp": "timestamps", SHOWN: "timestamps", "duration": "durations"}.get(column, column)
        return not cls.reads or named in (*cls.reads, "expert")

    @staticmethod
    def device_for(name: str, number: int) -> str:
        """The device for one of several fits that run side by side."""
        return name

    @staticmethod
    def most_fits_on(device: str) -> int | None:
        """How many fits the device has room for side by side, if it sets a limit."""
        return None

    @abstractmethod
    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        """Learn from `training`, using `validation` only to choose. Returns figures worth recording.

        With a `validation_share` of 0, the two are the same.
        """

    def start(self, students: int) -> State:
        """The state of students who have answered nothing. By default, a model remembers nothing."""
        return {"nothing": np.zeros((students, 0))}

    @abstractmethod
    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        """The chance of a right answer at each step, and the state after the batch."""

    @contextmanager
    def side_by_side(self) -> Iterator[int]:
        """For a block, how many threads may call `predict` at once. A user's model is not assumed to bear two."""
        with self.run.limit_threads():
            yield self.run.jobs if type(self).__module__.startswith("ktkit.models.") else 1

    def mastery(self, state: State) -> np.ndarray:
        """The model's own reading, which `--own-mastery` asks for: values from 0 to 1, of shape (students, skills).

        By default it is the chance of answering a new item next.
        """
        students, codes = len(next(iter(state.values()))), np.arange(1, self.vocabulary.skill_codes)
        parts = []
        for some in np.array_split(codes, -(-len(codes) // SKILLS_AT_ONCE)):
            skills = np.tile(some, (students, 1))
            batch = Batch.asking(np.full_like(skills, UNKNOWN), np.zeros_like(skills), skills[..., None])
            parts.append(self.predict(batch, state)[0])
        return np.hstack(parts)

    def parameters(self, histories: Histories) -> pd.DataFrame:
        """What it learned about these answers' skills, if a person could read that. It has a column `skill`."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, np.ndarray]:
        """Everything that was learned."""
        return self.learned

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        """The inverse of `state_dict`. It may raise KeyError or ValueError if they do not fit the settings."""
        self.learned = arrays
