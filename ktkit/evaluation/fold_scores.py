"""What is known of each scored answer, and each model's scores by fold."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ktkit.data.vocabulary import UNKNOWN
from ktkit.evaluation.metrics import auc, mean_over_seeds, measure
from ktkit.evaluation.splits import Split, answer_numbers, first_attempts
from ktkit.pipeline.trained_model import TrainedModel

log = logging.getLogger(__name__)


def answer_facts(
    answers: pd.DataFrame, fold: np.ndarray, splits: list[Split], trained: Collection[TrainedModel], is_later: bool
) -> pd.DataFrame:
    """`item_answers` is how often training met the item, or -1 if that is not known.

    `is_later` says that these answers follow those that the `trained` models learned from.
    """
    item, item_answers = pd.factorize(answers["item"])[0], np.zeros(len(answers), dtype=int)
    for split in splits:
        counts = np.bincount(item[split.training(answers)], minlength=item.max() + 1)
        item_answers[fold == split.fold] = counts[item[fold == split.fold]]
    if is_later:
        # Other folds of a later export say nothing of what those models met.
        is_known = [model.model.vocabulary.encode_items(answers["item"]) != UNKNOWN for model in trained]
        item_answers = np.where(np.all(is_known, axis=0), -1, 0)
    return answers[["student", "skills"]].assign(
        correct=answers["correct"].to_numpy(float, na_value=np.nan),
        fold=fold,
        number=answer_numbers(answers),
        first_attempt=first_attempts(answers),
        item_answers=item_answers,
    )


def score_folds(
    facts: pd.DataFrame,
    by_seed: Sequence[pd.DataFrame],
    seconds: Mapping[tuple[str, int], float],
    of_models: Mapping[str, Mapping[str, Any]],
) -> pd.DataFrame:
    """Means over the seeds. `of_models` has further cells for each model's rows."""
    folds = dict(iter(facts[["student", "correct", "first_attempt"]].groupby(facts["fold"])))
    for fold, part in folds.items():
        if part["correct"].nunique() == 1:
            outcome = "right" if part["correct"].iloc[0] else "wrong"
            log.warning("AUC is undefined on %s: every scored answer is %s.", Split(fold, None), outcome)
        elif part["student"].nunique() == 1:
            log.warning(
                "There are no intervals, as %s has one student. Make fewer folds with `ktkit preprocess --folds`.",
                Split(fold, None),
            )
    rows = []
    for label, cells in of_models.items():
        for fold, part in folds.items():
            correct, first = part["correct"].to_numpy(), part["first_attempt"].to_numpy()
            predicted = [frame[label][part.index].to_numpy() for frame in by_seed if label in frame]
            if np.isnan(predicted[0]).all():
                continue
            scores = [
                measure(correct, own) | {"auc_first_attempt": auc(correct[first], own[first])} for own in predicted
            ]
            spread = {"seeds": len(scores), "auc_seed_sd": pd.Series([own["auc"] for own in scores]).std()}
            rows.append(
                {"model": label, "fold": fold, "answers": len(part), **mean_over_seeds(scores)}
                | {"train_seconds": seconds.get((label, fold), np.nan), **cells}
                | (spread if len(by_seed) > 1 else {})
            )
    return pd.DataFrame(rows)
