"""Predictions for every answer."""

import logging

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.models import PredictionsProvenance
from ktkit.data.answers import check_answers
from ktkit.data.compact import spelled_out
from ktkit.data.histories import OPTIONAL_INPUTS, SHOWN, Histories, optional_inputs
from ktkit.data.vocabulary import UNKNOWN
from ktkit.errors import InputError
from ktkit.ingest.parse_spec import check_read_alike
from ktkit.models.rollout import predict_steps
from ktkit.pipeline.trained_model import TrainedModel

log = logging.getLogger(__name__)


def predict(answers: pd.DataFrame, model: TrainedModel) -> pd.DataFrame:
    """A probability for each answer, from the student's earlier answers. Blank outcomes are predicted too."""
    answers = check_answers(answers, keep_compact=True)
    return predictions_table(answers, model, probabilities_for(answers, model), {})


def probabilities_for(answers: pd.DataFrame, model: TrainedModel, horizon: int = 1) -> np.ndarray:
    """The chance of a right answer on each row of a checked table, from the outcomes `horizon` or more before it."""
    histories = histories_for(answers, model, horizon=horizon)
    return by_answer(histories, predict_steps(model.model, histories))


def histories_for(
    answers: pd.DataFrame,
    model: TrainedModel,
    last_times: np.ndarray | None = None,
    runs_model: bool = True,
    horizon: int = 1,
) -> Histories:
    """With only the inputs that the model was trained on. Its weights for any other are untrained."""
    needed = [name for name in model.inputs if runs_model]
    if "expert" in needed and "expert" not in answers:
        raise InputError(f"{model.name} was trained with an expert's probability for each answer. Give --expert.")
    check_read_alike(answers, model.provenance, bool(model.model.vocabulary.skills))
    has_outcomes = answers["correct"].notna().any()
    lacking = [name for name in needed if name not in optional_inputs(answers) and model.model.may_read(name)]
    if has_outcomes and lacking:
        log.warning("%s was trained with %s, which these answers lack.", model.name, " and ".join(lacking))
    answers = answers.drop(columns=[name for name in OPTIONAL_INPUTS if name not in model.inputs], errors="ignore")
    if SHOWN not in model.inputs:
        answers = answers.drop(columns="time_is", errors="ignore")
    return Histories.of(answers, model.model.vocabulary, last_times, horizon)


def by_answer(histories: Histories, by_step: np.ndarray) -> np.ndarray:
    values = np.empty(histories.predict_mask.sum())
    values[histories.row[histories.predict_mask]] = by_step[histories.predict_mask]
    if (faulty := ~((values >= 0) & (values <= 1))).any():
        raise InputError(f"The model predicted {values[faulty][0]}, which is not a probability.")
    return values


def count_practice(histories: Histories, skills: int) -> np.ndarray:
    counts, codes = np.zeros((len(histories.students), skills), np.int32), histories.skill_sets[histories.skill_set]
    step, column = np.nonzero((codes > UNKNOWN) & histories.update_mask[:, None])
    np.add.at(counts, (histories.student[step], codes[step, column] - 1), 1)
    return counts


def predictions_table(
    answers: pd.DataFrame, model: TrainedModel, probabilities: np.ndarray, counts: dict[str, int]
) -> pd.DataFrame:
    counts = {"answers": len(answers), "students": answers["student"].nunique()} | counts
    summary = counts | model.model.vocabulary.count_unseen(answers)
    # The model's own record goes along, so that these too are never scored on answers that it was fitted on.
    inputs = {"data": hash_table(answers), "model": model.digest()}
    ids = {name: spelled_out(answers[name]) for name in ("student", "item")}
    table = answers[[*ids, "position", "correct"]].assign(**ids, probability=probabilities)
    return stamp(table, model.provenance.derive(PredictionsProvenance, inputs=inputs, summary=summary))
