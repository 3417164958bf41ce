"""Scoring labelled texts with scorers that did not learn from them."""

from typing import Any

import numpy as np
import pandas as pd

from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.texts import LevelsProvenance
from ktkit.errors import InputError, UsageError
from ktkit.progress import track
from ktkit.verbatim.design import Design, split_options
from ktkit.verbatim.levels import level_numbers
from ktkit.verbatim.review import REVIEW_BELOW
from ktkit.verbatim.scorer import Scorer, count_levels
from ktkit.verbatim.texts import Answers, Labelled


def cross_validate_texts(
    labelled: pd.DataFrame,
    *,
    group: str | None = None,
    folds: int = 5,
    review_below: float = REVIEW_BELOW,
    **options: Any,
) -> pd.DataFrame:
    """Each labelled text, scored without its fold. A row with no label is scored from all the labels.

    Args:
        labelled: Texts with a person's marks.
        group: A column whose texts share a fold, as identical answers do. Name that of participants, or that of
            questions to test on questions that the scorer has never seen.
        review_below: A text with less confidence needs review.
        options: `rubric`, `model`, the columns, `seed`, `jobs` and the others of `train_scorer`.

    Example:
        >>> ktkit.cross_validate_texts(ktkit.read_texts("quiz.csv"), group="question")
    """
    if folds < 2:
        raise UsageError("--folds must be 2 or more.")
    columns, run, options = split_options(options)
    design = Design.choose(labelled, columns, **options)
    texts, answers = Labelled.of(labelled, design.levels, columns, group), Answers.read(labelled, columns)
    if len(set(texts.group)) < 2:
        raise InputError("Cross-validation needs labelled texts that differ, from two groups or more.")
    given = level_numbers(columns.labels(labelled), design.levels, warn=False)
    task = design.task(run)
    rounds: list[tuple[int | None, Labelled, np.ndarray]] = [
        (number, texts[~fold], texts.row[fold]) for number, fold in enumerate(texts.folds(folds, run.seed))
    ]
    if len(rest := np.setdiff1d(range(len(labelled)), texts.row)):
        rounds.append((None, texts, rest))
    parts = []
    with track("Cross-validating", len(rounds)) as advance:
        for number, training, rows in rounds:
            scorer = Scorer.fit(design, task, training)
            scored = scorer.score_answers(labelled.iloc[rows], answers[rows], given[rows], review_below)
            parts.append(scored.assign(scored_in_fold=pd.array([number] * len(rows), dtype="Int64")))
            advance(1)
    table = pd.concat(parts).iloc[np.argsort(np.concatenate([rows for *_, rows in rounds]))]
    return stamp(table, scorer.provenance.derive(LevelsProvenance, summary=count_levels(table)))
