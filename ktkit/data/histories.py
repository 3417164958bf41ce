"""Answers laid out as steps in time, in a form that gives a model nothing to leak.

A step *asks* for a prediction, *teaches* an outcome, or does both in that order. Most answers are one
step that does both. A blank outcome only asks. Answers submitted together first all ask and then all
teach. What is known only after an answer is blank on every step that does not teach.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ktkit.data.vocabulary import Vocabulary

BLANK = -1


@dataclass(frozen=True)
class Histories:
    """Steps in flat arrays: those of `students[s]` are `bounds[s]:bounds[s + 1]`."""

    students: list[str]
    bounds: np.ndarray
    skill_sets: np.ndarray
    """A padded row of skill codes for each distinct set."""
    row: np.ndarray
    """The step's row in the answer table."""
    item: np.ndarray
    skill_set: np.ndarray
    asks: np.ndarray
    outcome: np.ndarray
    """The answer's outcome or BLANK, whether or not the step teaches it."""
    teaches: np.ndarray
    duration: np.ndarray
    gap: np.ndarray
    """Seconds since the student's previous answer with an outcome."""

    @classmethod
    def of(cls, answers: pd.DataFrame, vocabulary: Vocabulary) -> Self:
        student, students = pd.factorize(answers["student"], sort=True)
        row = np.lexsort((answers["position"].to_numpy(), student))
        student = student[row]
        outcome = answers["correct"].to_numpy(np.int8, na_value=BLANK)[row]
        known = outcome != BLANK
        duration, gap = np.full((2, len(row)), np.nan, dtype=np.float32)
        if "duration" in answers:
            duration[known] = answers["duration"].to_numpy(np.float32, na_value=np.nan)[row[known]]
        if "timestamp" in answers:
            times = answers["timestamp"].iloc[row[known]]
            gap[known] = times.groupby(student[known]).diff().dt.total_seconds()

        step, asks, teaches = np.arange(len(row)), np.ones(len(row), dtype=bool), known
        if "group" in answers:
            step, asks, teaches = _split_groups(student, pd.factorize(answers["group"])[0][row], known)
        skill_sets, skill_set = vocabulary.encode_skill_sets(answers["skills"])
        row = row[step]
        return cls(
            students=students.tolist(),
            bounds=np.searchsorted(student[step], np.arange(len(students) + 1)),
            skill_sets=skill_sets,
            row=row,
            item=vocabulary.encode_items(answers["item"])[row],
            skill_set=skill_set[row],
            asks=asks,
            outcome=outcome[step],
            teaches=teaches,
            duration=np.where(teaches, duration[step], np.nan),
            gap=np.where(teaches, gap[step], np.nan),
        )

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def student(self) -> np.ndarray:
        """Each step's index into `students`."""
        return np.repeat(np.arange(len(self.students)), self.lengths)


def _split_groups(
    student: np.ndarray, group: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each step's answer, and whether it asks and teaches. A group teaches after its last member asks."""
    index = np.arange(len(student))
    last = pd.Series(index).groupby([student, np.where(group < 0, -1 - index, group)]).transform("max")
    together = np.bincount(last, minlength=len(index))[last] > 1
    later = index[together & known]
    order = np.argsort(np.concatenate([2 * index, 2 * last.to_numpy()[later] + 1]), kind="stable")
    asks = order < len(index)
    teaches = np.concatenate([known & ~together, np.ones(len(later), dtype=bool)])[order]
    return np.concatenate([index, later])[order], asks, teaches
