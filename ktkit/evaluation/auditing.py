"""Checking a model and its data for the leaks that inflate scores."""

import pandas as pd

from ktkit.data.answers import answered, check_answers
from ktkit.data.folds import require_fold
from ktkit.evaluation.copies import copied_rows, copied_students
from ktkit.evaluation.look_ahead import PROBES, TOLERANCE, look_ahead
from ktkit.evaluation.scored_rows import unfitted_rows
from ktkit.experts.tables import AnswerChances
from ktkit.pipeline.trained_model import TrainedModel
from ktkit.runtime.run import Run
from ktkit.wording import count

PASSED, FINDING, UNCHECKED = "passed", "finding", "unchecked"


def audit(answers: pd.DataFrame, model: TrainedModel, *, test_fold: int | None = None, seed: int = 0) -> pd.DataFrame:
    """One row for each `check`, with its `result` (passed, finding or unchecked) and the `detail`.

    Args:
        answers: An answer table.
        model: The trained model to look for leaks in.
        test_fold: The fold that scores come from. By default it is the one that the model held out.
        seed: Chooses the answers at which look-ahead is tried.

    Example:
        checks = ktkit.audit(answers, ktkit.train(answers, "irt", test_fold=0))
    """
    answers = check_answers(answers)
    if test_fold is not None:
        require_fold(answers, test_fold)
    test_fold = model.provenance.options["test_fold"] if test_fold is None else test_fold
    rows = [("overlap", *_overlap(answered(answers), model, test_fold))]
    if AnswerChances.title in model.provenance.unknown:
        rows.insert(0, ("look-ahead", UNCHECKED, "An expert for each answer may have seen it, and cannot be audited."))
    else:
        rows.insert(0, ("look-ahead", *_look_ahead(answers, model, Run.resolve({"seed": seed}).seed)))
    for check, finding in (("copied rows", copied_rows(answers)), ("copied students", copied_students(answers))):
        rows.append((check, FINDING, finding) if finding else (check, PASSED, "None were found."))
    return pd.DataFrame(rows, columns=["check", "result", "detail"])


def _look_ahead(answers: pd.DataFrame, model: TrainedModel, seed: int) -> tuple[str, str]:
    moves = dict(look_ahead(answers, model, seed))
    if (noise := moves.pop("nothing")) > TOLERANCE:
        return FINDING, f"The same answers got predictions up to {noise:.4f} apart, which would hide any look-ahead."
    if leaks := [f"{what} (by up to {move:.4f})" for what, move in moves.items() if move > TOLERANCE]:
        return FINDING, f"Predictions depend on {', and on '.join(leaks)}."
    return PASSED, f"At {PROBES} answers, no prediction moved with {', '.join(moves)}."


def _overlap(answers: pd.DataFrame, model: TrainedModel, test_fold: int | None) -> tuple[str, str]:
    fitted = ~unfitted_rows(model.provenance, answers)
    if fitted.all():
        return FINDING, "The model was fitted on all of these answers. Hold some out with `ktkit train --test-fold`."
    if (leaked := fitted & (answers["fold"] == test_fold)).any():
        seen = count(leaked.sum(), "answer")
        return FINDING, f"The model or its inputs were fitted on {seen} of test fold {test_fold}."
    if unknown := model.provenance.unknown:
        return UNCHECKED, f"The model's {' and '.join(unknown)} cannot say what they were fitted on."
    return PASSED, f"Only the answers that are new to the model and its inputs are scored: {(~fitted).sum():,}."
