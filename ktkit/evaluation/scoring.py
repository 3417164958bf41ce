"""The scores table: trained models on the answers that none of them was fitted on."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ktkit.artifacts.fitted_on import fitted_rows
from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.provenance import Provenance, stamp
from ktkit.data.answers import check_answers
from ktkit.data.folds import require_fold
from ktkit.errors import InputError, UsageError
from ktkit.evaluation.metrics import measure
from ktkit.models.prediction import probabilities_for
from ktkit.models.trained import TrainedModel

log = logging.getLogger(__name__)


def evaluate(
    answers: pd.DataFrame, models: TrainedModel | Mapping[str, TrainedModel], *, test_folds: Sequence[int] = ()
) -> pd.DataFrame:
    """One row for each model and each fold that holds answers new to it, or each of `test_folds`.

    The models of a fold are scored on the same answers. A student's first answer is never scored.
    """
    named = {models.name: models} if isinstance(models, TrainedModel) else models
    if not named:
        raise UsageError("There is no model to score. Name one with --model.")
    answers = check_answers(answers)
    for fold in test_folds:
        require_fold(answers, fold)
    is_first = answers["position"] == answers.groupby("student")["position"].transform("min")
    chosen = answers["fold"].isin(test_folds) if test_folds else True
    scorable = (answers["correct"].notna() & ~is_first & chosen).to_numpy()
    if not scorable.any():
        raise InputError("There is nothing to score: a student's first answer and blank outcomes are left out.")
    scored = _rows_to_score(answers, scorable, named, test_folds)

    in_order = answers[answers["correct"].notna()].sort_values("position", kind="stable")
    first_attempt = ~in_order.duplicated(["student", "item"]).reindex(answers.index, fill_value=True).to_numpy()
    rows, counts = [], {}
    for name, model in named.items():
        of_students = answers["student"].isin(answers["student"][scored[name]].unique()).to_numpy()
        probability = probabilities_for(answers[of_students], model)[scored[name][of_students]]
        part = answers[scored[name]].assign(probability=probability, first_attempt=first_attempt[scored[name]])
        rows += [_score_fold(name, model, fold, of_fold) for fold, of_fold in part.groupby("fold")]
        left_out = {"left_out_as_fitted": int((scorable & ~scored[name]).sum())}
        counts[name] = left_out | model.model.vocabulary.count_unseen(part)

    provenance = Provenance(
        kind="scores",
        options={"test_folds": list(test_folds), "models": {name: m.provenance.options for name, m in named.items()}},
        inputs={"data": hash_table(answers)} | {f"model {name}": model.digest() for name, model in named.items()},
        summary={"models": counts},
        unknown=sorted({part for model in named.values() for part in model.provenance.unknown}),
    )
    return stamp(pd.DataFrame(rows), provenance)


def _rows_to_score(
    answers: pd.DataFrame, scorable: np.ndarray, models: Mapping[str, TrainedModel], test_folds: Sequence[int]
) -> dict[str, np.ndarray]:
    fold = answers["fold"].to_numpy()
    shared, in_folds = scorable.copy(), {}
    for name, model in models.items():
        new = scorable & ~fitted_rows(model.provenance.fitted_on, answers)
        if (lacking := set(test_folds).difference(np.unique(fold[new]))) or not new.any():
            where = f"of fold {min(lacking)}" if lacking else "here"
            raise InputError(
                f"{name} was fitted on all the answers {where}, or on other answers of the same students, so none "
                f"can be scored. Hold some out with `ktkit train --test-fold {min(lacking or fold)}`."
            )
        in_folds[name] = np.isin(fold, np.unique(fold[new]))
        shared &= new | ~in_folds[name]
    scored = {name: shared & in_fold for name, in_fold in in_folds.items()}
    if not all(rows.any() for rows in scored.values()):
        raise InputError("No answer is new to all of these models. Score them one at a time.")
    return scored


def _score_fold(name: str, model: TrainedModel, fold: int, part: pd.DataFrame) -> dict[str, object]:
    correct = part["correct"].to_numpy(float)
    measures = measure(correct, part["probability"].to_numpy(), part["first_attempt"].to_numpy())
    if np.isnan(measures["auc"]):
        log.warning("AUC is undefined in fold %d: every scored answer is %s.", fold, "right" if correct[0] else "wrong")
    return {
        "model": name,
        "fold": fold,
        "answers": len(part),
        **measures,
        "train_seconds": model.provenance.summary["train_seconds"],
        "provenance": "provenance unknown" if model.provenance.unknown else "known",
    }
