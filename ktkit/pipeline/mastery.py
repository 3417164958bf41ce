"""Each student's mastery of each skill after their last answer, and its table."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.provenance import provenance_of, stamp
from ktkit.artifacts.schemas.mastery import CAUSES, ESTIMATOR, OWN, VERDICTS, MasteryProvenance, MasterySummary
from ktkit.artifacts.times import epoch_seconds
from ktkit.data.answers import check_answers
from ktkit.data.batches import State
from ktkit.data.dates import is_later, read_date
from ktkit.data.frames import frame_of, text_array
from ktkit.errors import InputError, UsageError
from ktkit.mastery.defaults import MASTERED_AT
from ktkit.mastery.evidence import RECENT_WORDS, Steps
from ktkit.mastery.verdicts import Mastery, check_threshold, judge
from ktkit.models.rollout import trace
from ktkit.pipeline.prediction import by_answer, histories_for, predictions_table, probabilities_for
from ktkit.pipeline.trained_model import TrainedModel
from ktkit.runtime.cores import map_in_threads

log = logging.getLogger(__name__)

MAX_MASTERY_ROWS = 100_000_000
DAY_ALONE = re.compile(r"\d{4}-?\d\d-?\d\d")


def estimate_mastery(
    answers: pd.DataFrame,
    model: TrainedModel,
    *,
    mastered_at: float = MASTERED_AT,
    at: str | date | None = None,
    own_mastery: bool = False,
) -> pd.DataFrame:
    """A row for each student and each skill that the model knows, with an interval, the counts and a verdict.

    Args:
        answers: An answer table, as from `preprocess`.
        model: Any trained model. Its estimator of mastery is used, and its predictions are not.
        mastered_at: The chance of a right first attempt that counts as mastery.
        at: A date, for mastery then: after forgetting, and without later answers. A day alone means its end, in UTC.
        own_mastery: Give the model's own reading of its state in place of the estimator's.

    Example:
        mastery = ktkit.estimate_mastery(answers, ktkit.train(answers), at="2025-09-01")
        mastery[mastery["verdict"] == "not mastered"]
    """
    answers, reader = check_answers(answers), MasteryReader.of(model, mastered_at, at, own_mastery)
    traced = reader.trace(answers)
    return reader.table(traced.students, traced.mastery, {"data": hash_table(answers)})


def predict_with_mastery(
    answers: pd.DataFrame,
    model: TrainedModel,
    *,
    mastered_at: float = MASTERED_AT,
    at: str | date | None = None,
    own_mastery: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of `predict` and of `estimate_mastery`, whose arguments these are."""
    answers, reader = check_answers(answers), MasteryReader.of(model, mastered_at, at, own_mastery)
    students, mastery, probabilities = reader.trace(answers)
    probabilities = probabilities_for(answers, model) if probabilities is None else probabilities
    predictions = predictions_table(answers, model, probabilities, {})
    origin = provenance_of(predictions)
    assert origin
    return predictions, reader.table(students, mastery, {"data": origin.inputs["data"]})


class Traced(NamedTuple):
    students: list[str]
    mastery: Mastery
    probabilities: np.ndarray | None
    """For each answer, if the model had to be run."""


@dataclass(frozen=True)
class MasteryReader:
    """A model, and the checked options by which mastery is read from answers or from saved states."""

    model: TrainedModel
    mastered_at: float
    at: pd.Timestamp | None
    is_own: bool
    """Whether mastery is the model's own reading. The estimator then only counts."""

    @classmethod
    def of(
        cls, model: TrainedModel, mastered_at: float = MASTERED_AT, at: str | date | None = None, own: bool = False
    ) -> Self:
        check_threshold(mastered_at)
        if not model.model.vocabulary.skills:
            raise InputError(
                "The model was trained on answers with no skills, so it has no mastery or guidance. Give the skills "
                "with `ktkit preprocess --skill` or `--q-matrix`, and train again."
            )
        if at is not None:
            if own:
                raise UsageError("A model's own mastery knows nothing of forgetting. Leave out --at or --own-mastery.")
            if model.estimator is None:
                raise InputError("--at needs an estimator of mastery, which a model of format 1 lacks. Train it again.")
            if "timestamp" not in model.inputs:
                raise InputError("--at needs a model that was trained on answers with times, and these had none.")
        elif model.estimator is None and not own:
            log.warning(
                "This model is of format 1, so its mastery is its own reading, with no interval, and may move against "
                "the answers. Run `ktkit train` again for the estimator of mastery, and build any state anew."
            )
        return cls(model, mastered_at, None if at is None else _end_of(at), own or model.estimator is None)

    def check_size(self, students: int) -> None:
        if students * len(self.model.model.vocabulary.skills) > MAX_MASTERY_ROWS:
            raise InputError(f"Mastery is limited to {MAX_MASTERY_ROWS:,} students times skills. Split the students.")

    def until(self, answers: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """With the outcomes after `at` made blank; and then the time of each student's last answer."""
        last_times = np.full(len(answers), np.nan)
        if self.at is not None:
            is_left_out = is_later(answers, self.at + _TICK, "--at")
            if is_left_out.all():
                log.warning("All answers are from after --at %s, so none of them counts.", self.at.date())
            answers = answers.assign(correct=answers["correct"].mask(is_left_out))
            times = answers["timestamp"].where(answers["correct"].notna())
            last_times = epoch_seconds(times.groupby(answers["student"]).max())
        return answers, last_times

    def trace(self, answers: pd.DataFrame) -> Traced:
        """Follow a checked table to each student's last answer."""
        self.check_size(answers["student"].nunique())
        answers, last_times = self.until(answers)
        histories = histories_for(answers, self.model, runs_model=self.is_own)
        steps, own, probabilities = Steps.of(histories), None, None
        if self.is_own:
            own = np.empty((len(histories.students), len(self.model.model.vocabulary.skills)))
            by_step = np.empty(len(histories.row))
            for students, state in trace(self.model.model, histories, by_step):
                own[students] = self.model.model.mastery(state)
            probabilities = by_answer(histories, by_step)

        def read(students: tuple[int, int]) -> Mastery:
            evidence, some = self.model.counter.follow_steps(steps.of_students(*students)).state, slice(*students)
            return self.read(evidence, last_times[some], None if own is None else own[some])

        parts = map_in_threads(read, self.model.counter.student_chunks(steps), self.model.model.run.jobs)
        return Traced(histories.students, Mastery.joined(parts), probabilities)

    def read(self, evidence: State, last_times: np.ndarray, own: np.ndarray | None) -> Mastery:
        """From the estimator's state, the time of each student's last answer, and any reading of the model's own."""
        idle = None if self.at is None else self.at.timestamp() - last_times
        found = self.model.counter.read(evidence, self.mastered_at, idle)
        if own is None:
            return found
        verdict = judge(own, own, own, found.answers, found.right, found.recent, self.mastered_at)
        unknown = np.full_like(own, np.nan)
        return replace(found, mastery=own, low=unknown, high=unknown, typical=found.typical * np.nan, verdict=verdict)

    def table(self, students: Iterable[str], found: Mastery, inputs: Mapping[str, str]) -> pd.DataFrame:
        names, skills = list(students), self.model.model.vocabulary.skills
        student, skill = np.indices((len(names), len(skills))).reshape(2, -1)
        columns = {
            "student": text_array(names, student),
            "skill": text_array(skills, skill),
            **{name: getattr(found, name).ravel() for name in ("mastery", "low", "high", "answers", "right")},
            "verdict": pd.Categorical.from_codes(found.verdict.ravel(), dtype=_VERDICT, validate=False),
            "recent": pd.Categorical.from_codes(
                np.maximum(found.recent.ravel() - 2, -1), dtype=_RECENT, validate=False
            ),
            "typical": found.typical[skill],
            "cause": pd.Categorical.from_codes(found.cause.ravel() - 1, dtype=_CAUSE, validate=False),
        }
        return stamp(frame_of(columns), self.provenance(found, inputs))

    def provenance(self, found: Mastery, inputs: Mapping[str, str]) -> MasteryProvenance:
        origin, counts = self.model.provenance, np.bincount(found.verdict[found.answers > 0], minlength=len(VERDICTS))
        summary: MasterySummary = {
            "students": len(found.mastery),
            "verdicts": dict(zip(VERDICTS, counts.tolist(), strict=True)),
        }
        if "mastery" in origin.summary:
            summary["mastery"] = origin.summary["mastery"]
        at, reading = None if self.at is None else self.at.isoformat(), OWN if self.is_own else ESTIMATOR
        options = {**origin.options, "reading": reading, "mastered_at": self.mastered_at, "at": at}
        inputs = {**inputs, "model": self.model.digest()}
        return origin.derive(MasteryProvenance, options=options, inputs=inputs, summary=summary)


_TICK = pd.Timedelta(1, "us")
_VERDICT, _RECENT, _CAUSE = (pd.CategoricalDtype(list(words)) for words in (VERDICTS, RECENT_WORDS[2:], CAUSES[1:]))


def _end_of(at: str | date) -> pd.Timestamp:
    given = at if isinstance(at, datetime) else str(at).strip()
    is_day = isinstance(given, str) and DAY_ALONE.fullmatch(given)
    return read_date(given, "--at") + (pd.Timedelta(1, "D") - _TICK) * (1 if is_day else 0)
