"""Predictions for every answer, and each student's mastery after their last one."""

import logging

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.provenance import Provenance, stamp
from ktkit.data.answers import check_answers
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import UNKNOWN
from ktkit.errors import InputError
from ktkit.models.tracing import predict_steps, trace
from ktkit.models.trained import TrainedModel

log = logging.getLogger(__name__)

MAX_MASTERY_ROWS = 100_000_000


def probabilities_for(answers: pd.DataFrame, model: TrainedModel) -> np.ndarray:
    """The chance of a right answer on each row of a checked table."""
    histories = _histories(answers, model)
    return _by_answer(histories, predict_steps(model.model, histories))


def predict(answers: pd.DataFrame, model: TrainedModel) -> pd.DataFrame:
    """A probability for each answer, from the student's earlier answers. Blank outcomes are predicted too."""
    answers = check_answers(answers)
    return _predictions(answers, model, probabilities_for(answers, model))


def predict_with_mastery(answers: pd.DataFrame, model: TrainedModel) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of `predict`, and a row for each student and each skill that the model knows."""
    answers = check_answers(answers)
    histories, skills = _histories(answers, model), model.model.vocabulary.skills
    shape = len(histories.students), len(skills)
    if not skills:
        raise InputError("The model was trained on answers with no skills, so it has no mastery. Leave out --mastery.")
    if shape[0] * shape[1] > MAX_MASTERY_ROWS:
        raise InputError(f"Mastery is limited to {MAX_MASTERY_ROWS:,} students times skills. Split the students.")
    steps, values, counts = np.empty(len(histories.row)), np.empty(shape), np.zeros(shape, dtype=int)
    for students, state in trace(model.model, histories, steps):
        values[students] = model.model.mastery(state)
    codes = histories.skill_sets[histories.skill_set]
    step, column = np.nonzero((codes > UNKNOWN) & histories.teaches[:, None])
    np.add.at(counts, (histories.student[step], codes[step, column] - 1), 1)

    mastery = pd.MultiIndex.from_product([histories.students, skills], names=["student", "skill"]).to_frame(False)
    mastery = mastery.assign(mastery=values.ravel(), answers=counts.ravel())
    predictions = _predictions(answers, model, _by_answer(histories, steps))
    return predictions, stamp(mastery, _provenance("mastery", answers, model))


def _histories(answers: pd.DataFrame, model: TrainedModel) -> Histories:
    trained_with = model.provenance.summary["time_inputs"]
    if lacking := [name for name in trained_with if name not in answers]:
        log.warning("%s was trained with %s, which these answers lack.", model.name, " and ".join(lacking))
    return Histories.of(answers, model.model.vocabulary)


def _by_answer(histories: Histories, by_step: np.ndarray) -> np.ndarray:
    by_answer = np.empty(histories.asks.sum())
    by_answer[histories.row[histories.asks]] = by_step[histories.asks]
    return by_answer


def _predictions(answers: pd.DataFrame, model: TrainedModel, probabilities: np.ndarray) -> pd.DataFrame:
    table = answers[["student", "item", "position", "correct"]].assign(probability=probabilities)
    return stamp(table, _provenance("predictions", answers, model))


def _provenance(kind: str, answers: pd.DataFrame, model: TrainedModel) -> Provenance:
    counts = {"answers": len(answers), "students": answers["student"].nunique()}
    return Provenance(
        kind=kind,
        options=model.provenance.options,
        seed=model.provenance.seed,
        inputs={"data": hash_table(answers), "model": model.digest()},
        summary=counts | model.model.vocabulary.count_unseen(answers),
        unknown=model.provenance.unknown,
    )
