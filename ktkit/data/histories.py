"""Answers laid out as steps in time, in a form that gives a model nothing to leak.

A step is *predicted*, *updates* the state with an outcome, or both in that order. Most answers are one step that
does both. A blank outcome is only predicted. Answers submitted together are first all predicted, and then all update.
What is known only after an answer is blank on every step that does not update.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_column
from ktkit.artifacts.times import epoch_seconds
from ktkit.data import compact
from ktkit.data.vocabulary import Vocabulary

BLANK = -1
OPTIONAL_INPUTS = ("timestamp", "duration", "hints", "attempts", "expert")
SHOWN = "--time-is shown"


def times_are_shown(answers: pd.DataFrame) -> bool:
    """A table that cannot say is taken to hold times of answering, which no prediction may use."""
    return "time_is" in answers and bool(answers["time_is"].isin(["shown"]).all())


def optional_inputs(answers: pd.DataFrame) -> list[str]:
    """What a table offers a model besides items, skills and outcomes."""
    names = [name for name in OPTIONAL_INPUTS if name in answers and answers[name].notna().any()]
    return [*names, SHOWN] if "timestamp" in names and times_are_shown(answers) else names


def item_keys(hashes: np.ndarray) -> np.ndarray:
    """Negative numbers, which leaves the others free for keys of other things."""
    return (hashes | np.uint64(1 << 63)).view(np.int64)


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
    item_key: np.ndarray
    skill_set: np.ndarray
    predict_mask: np.ndarray
    outcome: np.ndarray
    """The answer's outcome or BLANK, whether or not the step updates with it."""
    update_mask: np.ndarray
    duration: np.ndarray
    hints: np.ndarray
    attempts: np.ndarray
    gap: np.ndarray
    """Seconds since the previous step that updated."""
    wait: np.ndarray
    """The same on steps that are predicted, but only if times say when items were shown."""
    expert: np.ndarray
    """Another system's prediction."""

    @classmethod
    def of(
        cls, answers: pd.DataFrame, vocabulary: Vocabulary, last_times: np.ndarray | None = None, horizon: int = 1
    ) -> Self:
        """`last_times` holds, for each student in sorted order, the time of their last answer before these.

        With a `horizon` of K, an answer updates only after the next K - 1 have been predicted.
        """
        if len(answers) <= compact.ANSWERS_AT_ONCE or last_times is not None:
            return cls._of_few(answers, vocabulary, last_times, horizon)
        # Laying out steps takes thrice the memory of the result, so a large table goes a chunk at a time.
        skill_sets, skill_set = vocabulary.encode_skill_sets(answers["skills"])
        # Pages that are never written cost nothing.
        room = len(answers) * (2 if "group" in answers or horizon > 1 else 1)
        students, bounds, arrays, end = [], [], {}, 0
        for rows, some in compact.student_chunks(answers):
            part = cls._of_few(some, vocabulary, None, horizon)
            part = replace(part, row=rows[part.row], skill_set=skill_set[rows[part.row]])
            for name, values in part._by_step().items():
                if _is_unknown(values):
                    arrays[name] = np.broadcast_to(values[0], room)
                else:
                    arrays.setdefault(name, np.empty(room, values.dtype))[end : end + len(values)] = values
            students += part.students
            bounds.append(end + part.bounds[:-1])
            end += len(part.row)
        by_step = {name: values[:end] for name, values in arrays.items()}
        return cls(students, np.concatenate([*bounds, [end]]), skill_sets, **by_step)

    @classmethod
    def _of_few(
        cls, answers: pd.DataFrame, vocabulary: Vocabulary, last_times: np.ndarray | None, horizon: int
    ) -> Self:
        student, students = pd.factorize(answers["student"], sort=True)
        row = np.argsort((student << 32) + answers["position"].to_numpy(), kind="stable")
        student = student[row]
        outcome = answers["correct"].to_numpy(np.int8, na_value=BLANK)[row]
        step, predict_mask, update_mask = np.arange(len(row)), np.ones(len(row), dtype=bool), outcome != BLANK
        if "group" in answers or horizon > 1:
            group = pd.factorize(answers["group"])[0][row] if "group" in answers else np.full(len(row), -1)
            step, predict_mask, update_mask = _delay_updates(student, group, update_mask, horizon)
        row, student = row[step], student[step]
        unknown = np.broadcast_to(np.float32(np.nan), row.shape)

        def once_answered(name: str) -> np.ndarray:
            if name not in answers:
                return unknown
            return np.where(update_mask, answers[name].to_numpy(np.float32, na_value=np.nan)[row], np.nan)

        gap = wait = unknown
        if "timestamp" in answers:
            times = epoch_seconds(answers["timestamp"])[row]
            previous = pd.Series(np.where(update_mask, times, np.nan)).groupby(student).shift().groupby(student).ffill()
            if last_times is not None:
                previous = previous.fillna(pd.Series(last_times[student]))
            elapsed = (times - previous.to_numpy()).astype(np.float32)
            gap = np.where(update_mask, elapsed, np.nan)
            wait = np.where(predict_mask, elapsed, np.nan) if times_are_shown(answers) else unknown
        skill_sets, skill_set = vocabulary.encode_skill_sets(answers["skills"])
        return cls(
            students=students.tolist(),
            bounds=np.searchsorted(student, np.arange(len(students) + 1)),
            skill_sets=skill_sets,
            row=row,
            item=vocabulary.encode_items(answers["item"])[row],
            item_key=item_keys(hash_column(answers["item"]))[row],
            skill_set=skill_set[row],
            predict_mask=predict_mask,
            outcome=outcome[step],
            update_mask=update_mask,
            duration=once_answered("duration"),
            hints=once_answered("hints"),
            attempts=once_answered("attempts"),
            gap=gap,
            wait=wait,
            expert=answers["expert"].to_numpy(np.float32)[row] if "expert" in answers else unknown,
        )

    def select(self, steps: np.ndarray) -> Self:
        """Only the steps that a mask marks, and the students who have any."""
        lengths = np.diff(np.searchsorted(np.flatnonzero(steps), self.bounds))
        count = lengths.sum()
        return replace(
            self,
            students=[self.students[index] for index in np.flatnonzero(lengths)],
            bounds=np.append(0, lengths[lengths > 0].cumsum()),
            **{name: own[:count] if _is_unknown(own) else own[steps] for name, own in self._by_step().items()},
        )

    def of_students(self, first: int, end: int) -> Self:
        """A range of the students. Nothing is copied."""
        bounds = self.bounds[first : end + 1]
        by_step = {name: values[bounds[0] : bounds[-1]] for name, values in self._by_step().items()}
        return replace(self, students=self.students[first:end], bounds=bounds - bounds[0], **by_step)

    def sample_students(self, steps: int) -> np.ndarray:
        """A mask of the steps of random students, who together have about this many. It is the same each time."""
        order, is_taken = np.random.default_rng(0).permutation(len(self.students)), np.empty(len(self.students), bool)
        is_taken[order] = self.lengths[order].cumsum() - self.lengths[order] < steps
        return np.repeat(is_taken, self.lengths)

    def _by_step(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in vars(self).items() if name not in ("students", "bounds", "skill_sets")}

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def labelled(self) -> np.ndarray:
        """The predicted steps whose outcome is known."""
        return self.predict_mask & (self.outcome != BLANK)

    @property
    def student(self) -> np.ndarray:
        """Each step's index into `students`."""
        return np.repeat(np.arange(len(self.students)), self.lengths)


def _is_unknown(values: np.ndarray) -> bool:
    """Whether it stands for a column that the table lacks, and so takes no memory."""
    return values.dtype.kind == "f" and values.strides == (0,) and values.base is not None


def _delay_updates(
    student: np.ndarray, group: np.ndarray, known: np.ndarray, horizon: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each step's answer, and its two masks. A group updates after its last member is predicted."""
    index = np.arange(len(student))
    last = pd.Series(index).groupby([student, np.where(group < 0, -1 - index, group)]).transform("max")
    if horizon > 1:
        last = last.clip(lower=np.minimum(index + horizon, np.searchsorted(student, student, side="right")) - 1)
    together = (np.bincount(last, minlength=len(index))[last] > 1) | (horizon > 1)
    later = index[together & known]
    order = np.argsort(np.concatenate([2 * index, 2 * last.to_numpy()[later] + 1]), kind="stable")
    predict_mask = order < len(index)
    update_mask = np.concatenate([known & ~together, np.ones(len(later), dtype=bool)])[order]
    return np.concatenate([index, later])[order], predict_mask, update_mask
