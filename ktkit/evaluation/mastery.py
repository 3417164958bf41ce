"""Scoring mastery against held-out students' later first attempts, beside their running means."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.evaluation.cross_validation import rows_of_students
from ktkit.evaluation.held_out import HeldOut
from ktkit.evaluation.metrics import CALIBRATION_BINS, measure
from ktkit.evaluation.splits import Split
from ktkit.mastery.estimator import MasteryEstimator
from ktkit.mastery.evidence import Steps
from ktkit.mastery.fitting import fit_mastery
from ktkit.mastery.later import Attempts, is_first_attempt
from ktkit.pipeline.trained_model import TrainedModel
from ktkit.progress import track
from ktkit.runtime.cores import map_in_threads

CUTS = (0.3, 0.5, 0.7)
ESTIMATES = ("mastery", "running mean on the skill", "running mean overall")
# By the fewest first attempts on the skill that came before the cut.
EVIDENCE = {3: "3 or more", 1: "1 or 2", 0: "none"}


def score_mastery(
    answers: pd.DataFrame, held_out: HeldOut, trained: Mapping[str, TrainedModel], may_fit: bool
) -> pd.DataFrame:
    """The mean over folds, for each estimate and each amount of evidence. It is empty if nothing can be scored.

    A fold takes the estimator of the first `trained` model that is scored on it. If there is none and `may_fit`, one
    is fitted: once, since it is the same whichever model predicts.
    """
    after = held_out.provenance.options["test_after"]
    folds = held_out.facts.groupby("fold").groups

    def score(fold: int) -> list[dict[str, object]]:
        split, scored = Split(fold, None if after is None else pd.Timestamp(after)), folds[fold]
        labels = held_out.probabilities.loc[scored].dropna(axis=1).columns
        model = next((trained[label] for label in labels if label in trained and trained[label].estimator), None)
        tested = answers[rows_of_students(answers, split)]
        if model:
            return list(_scores(later_attempts(tested, model.counter, model.model.vocabulary), scored))
        if may_fit and (vocabulary := Vocabulary.of(training := answers[split.training(answers)])).skills:
            return list(_scores(later_attempts(tested, fit_mastery(training, vocabulary)[0], vocabulary), scored))
        return []

    parts: list[dict[str, object]] = []
    with track("Scoring mastery", len(folds)) as advance:
        for some in map_in_threads(score, folds):
            parts += some
            advance(1)
    if not parts:
        return pd.DataFrame()
    means = {"answers": "sum", "later_auc": "mean", "log_loss": "mean", "calibration_error": "mean"}
    return pd.DataFrame(parts).groupby(["evidence", "estimate"], sort=False).agg(means).reset_index()


def later_attempts(answers: pd.DataFrame, estimator: MasteryEstimator, vocabulary: Vocabulary) -> pd.DataFrame:
    """A row for each cut and each later attempt, indexed as its answer is, with the ESTIMATES at the cut."""
    histories = Histories.of(answers, vocabulary)
    steps, index = Steps.of(histories), answers.index[histories.row[histories.update_mask]]
    first = Attempts.of(steps, is_first_attempt(steps, estimator.has_items))
    later, total = first.after(CUTS), np.append(0, np.cumsum(steps.outcome))
    log_odds = estimator.beliefs_at(estimator.follow_steps(steps, moments=later.moments), later.moments)[0]
    begin, cut = steps.bounds[later.moments.student], later.moments.step
    # One right and one wrong answer are added, so that a mean is never certain.
    estimates = expit(log_odds), (later.earlier_right + 1) / (later.earlier + 2)
    overall = (total[cut] - total[begin] + 1) / (cut - begin + 2)
    moment = np.repeat(np.arange(len(cut)), later.attempts)
    step = first.step[later.start[moment] + np.arange(len(moment)) - np.searchsorted(moment, moment)]
    columns = dict(zip(ESTIMATES, (*estimates, overall), strict=True)) | {"earlier": later.earlier}
    rows = pd.DataFrame({name: values[moment] for name, values in columns.items()}, index[step])
    return rows.assign(correct=steps.outcome[step].astype(float))


def _scores(attempts: pd.DataFrame, scored: pd.Index) -> Iterator[dict[str, object]]:
    attempts, most = attempts[attempts.index.isin(scored)], np.inf
    for fewest, evidence in EVIDENCE.items():
        rows, most = attempts[attempts["earlier"].between(fewest, most, "left")], fewest
        for name in ESTIMATES if len(rows) else ():
            correct, estimate = rows["correct"].to_numpy(), rows[name].to_numpy()
            measured = measure(correct, estimate)
            yield {
                "evidence": evidence,
                "estimate": name,
                "answers": len(rows),
                "later_auc": measured["auc"],
                "log_loss": measured["log_loss"],
                "calibration_error": _error_by_tenths(correct, estimate),
            }


def _error_by_tenths(correct: np.ndarray, estimate: np.ndarray) -> float:
    """Mastery seldom spans 0 to 1, so its bins hold equal numbers of answers, and equal values share one."""
    tenth = np.searchsorted(np.sort(estimate), estimate) * CALIBRATION_BINS // len(estimate)
    return float(np.abs(np.bincount(tenth, correct - estimate)).sum() / len(estimate))
