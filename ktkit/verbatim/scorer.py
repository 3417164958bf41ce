"""A scorer of texts: training it, its file, and the table of levels that it gives."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ktkit.artifacts.arrays import arrays_of_kind, write_arrays
from ktkit.artifacts.hashing import hash_bytes, hash_texts
from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.texts import LevelsProvenance, LevelsSummary, ScorerProvenance
from ktkit.artifacts.sources import PathLike, read_source
from ktkit.errors import InputError, UsageError
from ktkit.runtime.run import Run
from ktkit.verbatim.base import Judgement, ScoringTask, System
from ktkit.verbatim.design import Design
from ktkit.verbatim.levels import NO_LEVEL, level_numbers, level_shares
from ktkit.verbatim.review import REVIEW_BELOW, review_reasons
from ktkit.verbatim.rubric import Rubric
from ktkit.verbatim.texts import Answers, Columns, Labelled, text_keys

TEXTS_AT_ONCE = 5000
ADDED_COLUMNS = (
    "predicted_level|confidence|probability_.+|needs_review|review_reason|ideas_found|ideas_missing|"
    "final_level|marked_by|share_of_marks|scored_in_fold"
)


@dataclass(frozen=True)
class Scorer:
    """Made by `train_scorer` or `load_scorer`."""

    design: Design
    system: System
    provenance: ScorerProvenance
    learned_from: np.ndarray
    """A hash of each labelled text."""
    marks: pd.Series
    """By `Answers.keys`, the label of each, or NO_LEVEL where identical answers were labelled differently."""

    @classmethod
    def fit(cls, design: Design, task: ScoringTask, labelled: Labelled | None) -> Self:
        system, texts, inputs = design.system(task), [], task.digests
        marks = pd.Series([], index=np.empty(0, np.uint64), dtype=int)
        if system.learns and labelled is not None:
            if system.least_labels:
                labelled.require(system.least_labels)
            with task.run.limit_threads():
                system.fit(labelled)
            texts = labelled.texts.tolist()
            inputs["labelled"] = hash_bytes(hash_texts(texts).tobytes() + labelled.level.tobytes())
            given = pd.Series(labelled.level).groupby(labelled.keys)
            marks = given.first().where(given.nunique() == 1, NO_LEVEL)
        summary = {"labelled": len(texts), "longest": max(map(len, texts), default=0)}
        provenance = ScorerProvenance(options=design.model_dump(), seed=task.run.seed, inputs=inputs, summary=summary)
        return cls(design, system, provenance, np.unique(text_keys(texts)), marks)

    def score(
        self,
        table: pd.DataFrame,
        *,
        text: str = "text",
        level: str | None = None,
        question: str | None = None,
        prompt: str | None = None,
        reference: str | None = None,
        review_below: float = REVIEW_BELOW,
    ) -> pd.DataFrame:
        """The table with `predicted_level`, `confidence`, `needs_review`, `final_level` and more: see docs/texts.md.

        Args:
            table: A row for each text.
            text: The column of texts.
            level: The column of marks that a person gave, which `final_level` keeps.
            question, prompt, reference: The columns of each text's question: its id, its wording and a right answer.
                These three and `level` are by default the columns of those names, if there are any. '' is none.
            review_below: A text with less confidence needs review.

        Example:
            >>> scorer.score(ktkit.read_texts("answers.csv")).query("needs_review")
        """
        columns = Columns(text, level, question, prompt, reference)
        labels = columns.find(table, "level")
        given = level_numbers(labels, self.design.levels) if labels else np.full(len(table), NO_LEVEL)
        return self.score_answers(table, Answers.read(table, columns), given, review_below)

    def score_answers(
        self, table: pd.DataFrame, answers: Answers, given: np.ndarray, review_below: float
    ) -> pd.DataFrame:
        """`answers` and the labels `given` have been read from the table."""
        if not 0 <= review_below <= 1:
            raise UsageError("--review-below must be between 0 and 1.")
        check_free_columns(table)
        judgement, levels = self._judge(answers), pd.array(self.design.levels, dtype="str")
        taught = self._taught(answers)
        person = np.where(given != NO_LEVEL, given, taught.fillna(NO_LEVEL).astype(int))
        final = np.where(person != NO_LEVEL, person, judgement.chosen)
        reasons = review_reasons(answers, judgement, self.system, self.provenance.summary["longest"], review_below)
        reasons[taught.notna() & (person != NO_LEVEL)] = ""
        added = {
            "predicted_level": levels.take(judgement.chosen, allow_fill=True),
            "confidence": judgement.probabilities[np.arange(len(answers)), judgement.chosen],
            **{f"probability_{name}": column for name, column in zip(levels, judgement.probabilities.T, strict=True)},
            "needs_review": reasons != "",
            "review_reason": pd.array(reasons, dtype="str"),
            **{name: pd.array(notes, dtype="str") for name, notes in judgement.notes.items()},
            "final_level": levels.take(final, allow_fill=True),
            "marked_by": pd.array(np.select([person != NO_LEVEL, final != NO_LEVEL], ["person", "model"], ""), "str"),
            "share_of_marks": np.where(final == NO_LEVEL, np.nan, level_shares(self.design.levels)[final]),
        }
        scored = table.assign(**added)
        inputs = self.provenance.inputs | {"texts": hash_bytes(hash_texts(answers.texts).tobytes())}
        return stamp(scored, self.provenance.derive(LevelsProvenance, inputs=inputs, summary=count_levels(scored)))

    def _judge(self, answers: Answers) -> Judgement:
        """An empty text gets no level."""
        count, filled = len(answers), np.flatnonzero(answers.texts != "")
        probabilities, chosen = np.full((count, len(self.design.levels)), np.nan), np.full(count, NO_LEVEL)
        notes: dict[str, Any] = defaultdict(lambda: np.full(count, "", dtype=object))
        doubts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(count, dtype=bool))
        for rows in (filled[start : start + TEXTS_AT_ONCE] for start in range(0, len(filled), TEXTS_AT_ONCE)):
            with self.system.task.run.limit_threads():
                part = self.system.judge(answers[rows])
            probabilities[rows], chosen[rows] = part.probabilities, part.chosen
            for name, column in part.notes.items():
                notes[name][rows] = column
            for reason, holds in part.doubts.items():
                doubts[reason][rows] = holds
        return Judgement(probabilities, chosen, notes, doubts)

    def _taught(self, answers: Answers) -> pd.Series:
        """The label that each answer had in training, or NaN. That may have named no questions."""
        with_question, without = (
            self.marks.reindex(keys).reset_index(drop=True) for keys in (answers.keys, text_keys(answers.texts))
        )
        return with_question.fillna(without)

    def has_learned(self, texts: Sequence[str] | Answers) -> np.ndarray:
        """Which of the texts the scorer learned from. Among `Answers`, it must be in answer to the same question."""
        if isinstance(texts, Answers):
            return np.where(texts.question == "", self.has_learned(texts.texts.tolist()), self._taught(texts).notna())
        return np.isin(text_keys(texts), self.learned_from)

    def save(self, path: PathLike) -> None:
        """Write a file that `load_scorer` opens. It holds hashes of the labelled texts, and not the texts."""
        marks = {"marked": self.marks.index.to_numpy(), "marks": self.marks.to_numpy()}
        write_arrays(self.system.state_dict() | {"learned_from": self.learned_from} | marks, self.provenance, path)


def count_levels(scored: pd.DataFrame) -> LevelsSummary:
    empty, to_review = scored["predicted_level"].isna().sum(), scored["needs_review"].sum()
    return {"texts": len(scored), "empty": int(empty), "to_review": int(to_review)}


def check_free_columns(table: pd.DataFrame) -> None:
    """The output keeps the input's columns, so none may be replaced."""
    names = table.columns.astype(str)
    taken = names[names.duplicated() | names.str.fullmatch(ADDED_COLUMNS)]
    if len(taken):
        raise InputError(f"The column '{taken[0]}' would stand twice in the output. Rename or remove it.")


def train_scorer(
    labelled: pd.DataFrame | None = None,
    *,
    rubric: Rubric | None = None,
    texts: pd.DataFrame | None = None,
    model: str | None = None,
    levels: Sequence[str] | None = None,
    language: str | None = None,
    encoder: str | None = None,
    entailment: str | None = None,
    settings: Mapping[str, Any] | None = None,
    text: str = "text",
    level: str = "level",
    question: str | None = None,
    prompt: str | None = None,
    reference: str | None = None,
    group: str | None = None,
    seed: int = 0,
    device: str = "auto",
    jobs: int | None = None,
) -> Scorer:
    """A scorer from a rubric, from reference answers, from labelled texts, or from several of these.

    Args:
        labelled: Texts with a person's marks. Rows without one are passed over.
        rubric: From `read_rubric`.
        texts: With no labels, the table to be scored. It tells the language, and whether there are references.
        model: The name of a scorer. By default it follows from what is given.
        levels: Lowest first, if there is no rubric. By default the scale of the labels, or else 0 and 1.
        language: Such as "en" or "fr". By default the rubric's, or the texts'.
        encoder, entailment: Pretrained models, as names on Hugging Face or folders. An `encoder` of '' is none.
        settings: The scorer's own, as `--set` gives them.
        text, level, question, prompt, reference: Columns, as in `Scorer.score`.
        group: The column of participants, whose texts stay together where the scorer holds some out.
        seed, device, jobs: As in `train`. No score depends on `jobs`.

    Example:
        >>> answers = ktkit.read_texts("quiz.csv")  # with the columns question, reference and text
        >>> ktkit.train_scorer(texts=answers).score(answers)
    """
    columns = Columns(text, level, question, prompt, reference)
    design = Design.choose(
        labelled,
        columns,
        texts=texts,
        rubric=rubric,
        model=model,
        levels=levels,
        language=language,
        encoder=encoder,
        entailment=entailment,
        settings=settings,
    )
    taught = None if labelled is None else Labelled.of(labelled, design.levels, columns, group)
    return Scorer.fit(design, design.task(Run.resolve({"seed": seed, "device": device, "jobs": jobs})), taught)


def load_scorer(
    path: PathLike,
    *,
    encoder: str | None = None,
    entailment: str | None = None,
    device: str = "auto",
    jobs: int | None = None,
) -> Scorer:
    """A saved scorer. `encoder` and `entailment` say where its pretrained models are now, if they have moved."""
    source = read_source(path)
    arrays, provenance = arrays_of_kind(source, ScorerProvenance)
    moved = {name: place for name, place in (("encoder", encoder), ("entailment", entailment)) if place is not None}
    try:
        design = Design.model_validate(dict(provenance.options) | moved)
        task = design.task(Run.resolve({"seed": provenance.seed, "device": device, "jobs": jobs}))
        for name in ("encoder", "entailment"):
            if task.digests.get(name) != provenance.inputs.get(name):
                trained_with = provenance.options.get(name) or f"no {name}"
                raise InputError(f"{source.name} was made with other weights, from {trained_with}. Check --{name}.")
        system = design.system(task)
        system.load_state_dict(arrays)
        # Format 1 kept no marks.
        marks = pd.Series(arrays.get("marks", NO_LEVEL), index=arrays.get("marked", arrays["learned_from"]))
        return Scorer(design, system, provenance, arrays["learned_from"], marks)
    except KeyError, RuntimeError, ValueError:
        raise InputError(f"{source.name} is damaged: its arrays do not fit its settings. Train it again.") from None
