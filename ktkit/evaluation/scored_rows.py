"""Which answers are scored: the same for every model, and none that one of them was fitted on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ktkit.artifacts.fitted_on import fitted_rows
from ktkit.artifacts.schemas.base import Provenance
from ktkit.data.dates import is_later
from ktkit.data.folds import require_fold
from ktkit.errors import InputError


def rows_asked_for(
    answers: pd.DataFrame, scorable: np.ndarray, test_folds: Sequence[int], after: pd.Timestamp | None
) -> np.ndarray:
    rows = scorable.copy()
    for fold in test_folds:
        require_fold(answers, fold)
    if test_folds:
        rows &= answers["fold"].isin(test_folds).to_numpy()
    if after is not None:
        rows &= is_later(answers, after, "--test-after")
        if not rows.any():
            raise InputError(
                f"Nothing can be scored from --test-after on. The last time is {answers['timestamp'].max()}."
            )
    if not rows.any():
        raise InputError("There is nothing to score: a student's first answer and blank outcomes are left out.")
    return rows


def unfitted_rows(origin: Provenance, answers: pd.DataFrame) -> np.ndarray:
    """The rows that the file with this header cannot have been fitted on."""
    return ~fitted_rows(origin.fitted_on, answers, origin.fitted_until)


def rows_to_score(
    answers: pd.DataFrame, scorable: np.ndarray, fold: np.ndarray, origins: dict[str, Provenance], asked: Sequence[int]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The scored rows, and those of them that lie in each fitted model's folds."""
    shared, in_folds = scorable.copy(), {}
    for label, origin in origins.items():
        new = scorable & unfitted_rows(origin, answers)
        if (lacking := set(asked).difference(np.unique(fold[new]))) or not new.any():
            where = f"of fold {min(lacking)}" if lacking else "here"
            raise InputError(
                f"{label} was fitted on all the answers {where}, or on other answers of the same students, so none "
                f"can be scored. Hold some out with `ktkit train --test-fold {min(lacking or answers['fold'])}`."
            )
        in_folds[label] = np.isin(fold, np.unique(fold[new]))
        shared &= new | ~in_folds[label]
    own_rows = {label: shared & rows for label, rows in in_folds.items()}
    if not all(rows.any() for rows in own_rows.values()):
        raise InputError("No answer is new to all of these models. Score them one at a time.")
    return np.any(list(own_rows.values()), axis=0) if own_rows else shared, own_rows
