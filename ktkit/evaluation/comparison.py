"""Means over folds, with intervals and paired differences from resampling students.

One student's answers go together, so resampling answers would make the intervals several times too narrow.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktkit.evaluation.metrics import auc_of_counts

RESAMPLES, RESAMPLES_AT_ONCE = 1000, 100
# Within a resample, predictions are told apart only this finely. The exact AUC corrects the centre.
BINS = 200
MEANS = ("rmse", "accuracy", "log_loss", "ece", "auc_first_attempt", "train_seconds")


def compare(
    facts: pd.DataFrame, probabilities: pd.DataFrame, scores: pd.DataFrame, seed: int, reference: str | None = None
) -> pd.DataFrame:
    """Differences are from `reference`, or else from the best model."""
    defined = scores.dropna(subset="auc").set_index(["model", "fold"])["auc"]
    # For each model and fold: the AUC itself, and then that of each resample.
    draws: dict[str, dict[int, np.ndarray]] = {label: {} for label in probabilities}
    for fold, part in facts[facts["fold"].isin(defined.index.unique("fold"))].groupby("fold"):
        of_fold = probabilities.loc[part.index].dropna(axis=1)
        for label, shifts in _auc_shifts(part, of_fold, np.random.default_rng([seed, fold + 1])).items():
            draws[label][fold] = defined[label, fold] + shifts

    by_model = scores.groupby("model", sort=False)
    table = by_model.agg(folds=("fold", "size"), answers=("answers", "sum"), auc=("auc", "mean"), auc_sd=("auc", "std"))
    table = table.sort_values("auc", ascending=False, kind="stable")
    base = draws[reference or table.index[0]]
    table[["auc_low", "auc_high"]] = [_estimate(list(draws[label].values()))[1:] for label in table.index]
    table[["difference", "difference_low", "difference_high"]] = [
        _estimate([own - base[fold] for fold, own in draws[label].items() if fold in base]) for label in table.index
    ]
    return table.join(by_model[list(MEANS)].mean()).join(by_model["provenance"].first()).reset_index()


def _estimate(folds: list[np.ndarray]) -> list[float]:
    """The mean over folds, and its 95% interval."""
    mean = np.mean(folds, axis=0) if folds else np.array([np.nan])
    if np.isnan(mean[1:]).all():
        return [mean[0], np.nan, np.nan]
    return [mean[0], *np.nanpercentile(mean[1:], [2.5, 97.5])]


def _auc_shifts(part: pd.DataFrame, probabilities: pd.DataFrame, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Zero, and then how far each resample moves each model's AUC. All models get the same resamples."""
    student = pd.factorize(part["student"])[0]
    students, correct = student.max() + 1, part["correct"].to_numpy(int)
    counts = {}
    for label, column in probabilities.items():
        bins = np.searchsorted(np.quantile(column, np.arange(1, BINS) / BINS), column)
        counts[label] = csr_array((np.ones(len(bins)), (correct * BINS + bins, student)), (2 * BINS, students))

    def aucs(times_drawn: np.ndarray) -> np.ndarray:
        totals = np.array([(matrix @ times_drawn.T).T for matrix in counts.values()])
        return auc_of_counts(totals[..., BINS:], totals[..., :BINS])

    even = np.full(students, 1 / students)
    drawn = (rng.multinomial(students, even, RESAMPLES_AT_ONCE) for _ in range(RESAMPLES // RESAMPLES_AT_ONCE))
    whole = aucs(np.ones((1, students)))
    shifts = np.hstack([whole, *map(aucs, drawn)]) - whole
    # Resampling n students gives (n - 1) / n of the true variance, and so nothing for one.
    shifts[:, 1:] *= np.sqrt(students / (students - 1)) if students > 1 else np.nan
    return dict(zip(counts, shifts, strict=True))
