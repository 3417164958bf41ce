"""Cutting histories into padded batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ktkit.data.histories import BLANK, Histories
from ktkit.data.vocabulary import NO_SKILL, UNKNOWN

PADDING = -1
COHORT, SHORT_HISTORY, MOST_GROWTH = 64, 64, 4
MEASURES = ("duration", "hints", "attempts", "gap", "wait", "expert")

State = dict[str, np.ndarray]
"""All that a model remembers of some students. The first axis of every array is the student.

The second axis may grow. Zeros added at its end must change nothing, so that students' states can be stacked.
"""


@dataclass(frozen=True)
class Batch:
    """What a model may see: arrays of shape (students, steps), padded at the end.

    The prediction at a step may use that step's `item`, `item_key`, `skills`, `wait` and `expert`, and anything
    at earlier steps.
    """

    lengths: np.ndarray
    item: np.ndarray
    item_key: np.ndarray
    """A hash of the item's id, which tells apart items that are outside the vocabulary."""
    skills: np.ndarray
    """Shape (students, steps, most skills in an answer), padded with NO_SKILL."""
    correct: np.ndarray
    """0 or 1; BLANK where the step teaches nothing, which must leave the state as it was."""
    duration: np.ndarray
    """Seconds. This and the rest are NaN where unknown."""
    hints: np.ndarray
    attempts: np.ndarray
    gap: np.ndarray
    """Seconds since the previous answer."""
    wait: np.ndarray
    """The gap again, if it ended when the item was shown and so says nothing of the answer."""
    expert: np.ndarray
    """Another system's prediction, from an `--expert` that has one for each answer."""

    @classmethod
    def asking(cls, item: np.ndarray, item_key: np.ndarray, skills: np.ndarray) -> Self:
        """Steps of equal length that teach nothing."""
        lengths, unknown = np.full(len(item), item.shape[1]), np.full(item.shape, np.nan, dtype=np.float32)
        blank = np.full(item.shape, BLANK, dtype=np.int8)
        return cls(lengths, item, item_key, skills, blank, **dict.fromkeys(MEASURES, unknown))


@dataclass(frozen=True)
class Windows:
    """A run of steps from each of several students."""

    histories: Histories
    student: np.ndarray
    start: np.ndarray
    lengths: np.ndarray

    def __len__(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def steps(self) -> np.ndarray:
        """Indices into the histories' arrays, or PADDING."""
        offset = np.arange(self.lengths.max())
        return np.where(offset < self.lengths[:, None], self.start[:, None] + offset, PADDING)

    @cached_property
    def real(self) -> np.ndarray:
        return self.steps != PADDING

    @property
    def is_last(self) -> np.ndarray:
        """Whether each window ends its student's history."""
        return self.start + self.lengths == self.histories.bounds[self.student + 1]

    def batch(self) -> Batch:
        histories, steps, real = self.histories, self.steps, self.real
        skills = np.where(real[..., None], histories.skill_sets[histories.skill_set[steps]], NO_SKILL)
        return Batch(
            lengths=self.lengths,
            item=np.where(real, histories.item[steps], UNKNOWN),
            item_key=np.where(real, histories.item_key[steps], 0),
            skills=skills[..., : (skills != NO_SKILL).sum(axis=-1).max()],
            correct=np.where(real & histories.update_mask[steps], histories.outcome[steps], BLANK),
            **{name: np.where(real, getattr(histories, name)[steps], np.nan) for name in MEASURES},
        )

    def labels(self) -> np.ndarray:
        """The outcome to predict at each step, or BLANK."""
        steps = self.steps
        return np.where(self.real & self.histories.predict_mask[steps], self.histories.outcome[steps], BLANK)

    def progress(self) -> np.ndarray:
        """The share of the student's whole history that lies before each step. For losses only."""
        first, end = self.histories.bounds[self.student], self.histories.bounds[self.student + 1]
        return (self.steps - first[:, None]) / (end - first)[:, None]


def shuffled_windows(
    histories: Histories, window: int, batch_size: int, rng: np.random.Generator, among: np.ndarray | None = None
) -> list[Windows]:
    """One epoch: every step once, in batches of windows of like length. `among` marks the students to take."""
    lengths = histories.lengths if among is None else histories.lengths * among
    # Long histories are cut at other places in each epoch.
    shift = np.where(lengths > window, rng.integers(window, size=len(lengths)), 0)
    counts = -(-(lengths + shift) // window)
    student = np.repeat(np.arange(len(lengths)), counts)
    number = np.arange(len(student)) - np.repeat(np.cumsum(counts) - counts, counts)
    begin = number * window - shift[student]
    start, stop = np.maximum(begin, 0), np.minimum(begin + window, lengths[student])
    order = np.lexsort((rng.random(len(student)), start - stop))
    chunks = np.array_split(order, -(-len(order) // batch_size))
    return [
        Windows(histories, student[chunk], (histories.bounds[student] + start)[chunk], (stop - start)[chunk])
        for chunk in (chunks[index] for index in rng.permutation(len(chunks)))
    ]


def cohorts(histories: Histories) -> Iterator[np.ndarray]:
    """Students in groups, longest history first. Short histories go in larger groups, to fill a batch."""
    lengths = histories.lengths
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        count = COHORT * int(np.clip(SHORT_HISTORY // lengths[order[0]], 1, MOST_GROWTH))
        yield order[:count]
        order = order[count:]


def afresh(start: Callable[[int], State]) -> Callable[[np.ndarray], State]:
    """For `scan`, where all students begin alike."""
    return lambda students: start(len(students))


def scan[T](
    histories: Histories,
    step: Callable[[Windows, State], tuple[T, State]],
    start: Callable[[np.ndarray], State],
    window: int = 256,
    only: np.ndarray | None = None,
) -> Iterator[tuple[Windows, T, State]]:
    """Run `step` along whole histories, carrying the state. Yields each batch, its values and the state after it.

    `start` gives the state of some students, from their indices. `only` is one of the `cohorts`, to run alone.
    """
    for cohort in cohorts(histories) if only is None else [only]:
        lengths, state = histories.lengths[cohort], start(cohort)
        for offset in range(0, lengths[0], window):
            # The longest histories come first, so those that go on are the first rows of the state.
            going = int((lengths > offset).sum())
            student, remaining = cohort[:going], lengths[:going] - offset
            windows = Windows(histories, student, histories.bounds[student] + offset, np.minimum(remaining, window))
            values, state = step(windows, {name: part[:going] for name, part in state.items()})
            yield windows, values, state


def skill_shares(skills: np.ndarray) -> np.ndarray:
    """Weights along the last axis that average over an answer's skills."""
    present = skills != NO_SKILL
    return present / np.maximum(present.sum(axis=-1, keepdims=True), 1)
