"""Measures of predictions against outcomes."""

import numpy as np

CALIBRATION_BINS = 10
LEAST_PROBABILITY = 1e-7


def auc(correct: np.ndarray, probability: np.ndarray) -> float:
    """The chance that a right answer is ranked above a wrong one, ties counting half. NaN without both."""
    rank = np.unique(probability, return_inverse=True)[1]
    right, wrong = np.bincount(rank, correct), np.bincount(rank, 1 - correct)
    pairs = right.sum() * wrong.sum()
    return float(right @ (wrong.cumsum() - wrong / 2) / pairs) if pairs else np.nan


def calibration_error(correct: np.ndarray, probability: np.ndarray) -> float:
    """The gap between predicted and real success within bins of equal width, weighted by their answers."""
    bins = np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, correct - probability)).sum() / len(correct))


def measure(correct: np.ndarray, probability: np.ndarray, first_attempt: np.ndarray) -> dict[str, float]:
    likelihood = np.where(correct == 1, probability, 1 - probability)
    return {
        "auc": auc(correct, probability),
        "rmse": float(np.sqrt(np.mean((correct - probability) ** 2))),
        "accuracy": float(np.mean((probability >= 0.5) == correct)),
        "log_loss": float(-np.log(likelihood.clip(LEAST_PROBABILITY)).mean()),
        "ece": calibration_error(correct, probability),
        "auc_first_attempt": auc(correct[first_attempt], probability[first_attempt]),
    }
