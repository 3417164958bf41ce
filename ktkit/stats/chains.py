"""Answers arranged as chains: one student's answers on one skill, in order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ktkit.data.histories import Histories
from ktkit.data.vocabulary import NO_SKILL, Vocabulary

GAP_BUCKETS = 12


@dataclass(frozen=True)
class Chains:
    """An answer has one *entry* for each of its skills. Entries are sorted by skill, student and time."""

    vocabulary: Vocabulary
    histories: Histories
    bounds: np.ndarray
    """The entries of chain c are `bounds[c]:bounds[c + 1]`."""
    student: np.ndarray
    skill: np.ndarray
    step: np.ndarray
    """For each entry: its index in the histories."""
    correct: np.ndarray

    @classmethod
    def of(cls, answers: pd.DataFrame) -> Self:
        """`answers` must all have an outcome."""
        vocabulary = Vocabulary.of(answers)
        return cls.of_histories(Histories.of(answers.drop(columns="group", errors="ignore"), vocabulary), vocabulary)

    @classmethod
    def of_histories(cls, histories: Histories, vocabulary: Vocabulary) -> Self:
        skills = histories.skill_sets[histories.skill_set]
        places = np.flatnonzero((skills != NO_SKILL) & histories.update_mask[:, None])
        places = places[np.argsort(skills.ravel()[places].astype(np.int16), kind="stable")]
        step, skill = places // skills.shape[1], skills.ravel()[places]
        student = histories.student[step]
        starts = np.flatnonzero(np.diff(skill, prepend=-1) | np.diff(student, prepend=-1))
        bounds = np.append(starts, len(step))
        return cls(vocabulary, histories, bounds, student[starts], skill[starts], step, histories.outcome[step])

    @cached_property
    def item(self) -> np.ndarray:
        return self.histories.item[self.step]

    @cached_property
    def share(self) -> np.ndarray:
        """For each entry: one over the number of the answer's skills."""
        return 1 / np.bincount(self.step)[self.step]

    @cached_property
    def weight(self) -> np.ndarray:
        """For each chain: the mean of its entries' shares."""
        return self.per_chain(self.share) / np.diff(self.bounds)

    @cached_property
    def pause(self) -> np.ndarray:
        """For each entry: the wait until the chain's next one, in GAP_BUCKETS buckets on a log scale."""
        # Without times, the wait is counted in answers, each taken to last a minute.
        minutes = np.cumsum(np.nan_to_num(self.histories.gap.astype(float) / 60, nan=1).clip(0))
        wait = np.diff(minutes[self.step], append=0).clip(0)
        return np.minimum(np.log(1 + wait / 2) / np.log(3), GAP_BUCKETS - 1).astype(np.int32)

    @cached_property
    def in_time(self) -> np.ndarray:
        """The entries, sorted by student and time."""
        return np.argsort(self.step, kind="stable")

    def per_entry(self, per_chain: np.ndarray) -> np.ndarray:
        return np.repeat(per_chain, np.diff(self.bounds))

    def per_chain(self, per_entry: np.ndarray) -> np.ndarray:
        return np.add.reduceat(per_entry, self.bounds[:-1])
