"""Testing a model for look-ahead: change what it may not know, and see whether a prediction moves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ktkit.data.histories import times_are_shown
from ktkit.models.registry import MODELS
from ktkit.pipeline.prediction import probabilities_for
from ktkit.pipeline.trained_model import TrainedModel

PROBES, DEEPEST_CUT, ANSWERS_AFTER_CUT = 256, 300, 20
QUICK_PROBES = 24
# Far above float32's rounding, and far below any gain that would show in a score.
TOLERANCE = 1e-4


def own_model_leaks(answers: pd.DataFrame, model: TrainedModel) -> bool:
    """A quick look at a user's model. ktkit's own pass the whole contract in its tests."""
    # An expert's probability for each answer does not follow the probes' changes.
    if model.name in MODELS or "expert" in answers:
        return False
    moves = dict(look_ahead(answers, model, 0, QUICK_PROBES))
    return moves.pop("nothing") <= TOLERANCE < max(moves.values())


def look_ahead(
    answers: pd.DataFrame, model: TrainedModel, seed: int, histories: int = PROBES
) -> Iterator[tuple[str, float]]:
    """What was changed, and the furthest that it moved a prediction which must not depend on it."""
    probes, distance = _cut_histories(answers, np.random.default_rng(seed), histories)
    own, later = distance == 0, distance > 0
    together = np.zeros(len(probes), dtype=bool)
    if "group" in probes:
        cut_group = probes["group"].where(own).groupby(probes["student"]).transform("first")
        together = probes["group"].eq(cut_group).fillna(False).to_numpy(bool)
    expected = probabilities_for(probes, model)

    def moved(changed: pd.DataFrame, watched: np.ndarray) -> float:
        return float(np.abs(probabilities_for(changed, model) - expected)[watched].max())

    yield "nothing", moved(probes, ~later)
    after_answering = [name for name in ("correct", "duration", "hints", "attempts", "timestamp") if name in probes]
    for name in after_answering:
        if name != "timestamp" or not times_are_shown(answers):
            noun = {"correct": "outcome", "timestamp": "time of answering"}.get(name, name)
            yield f"the answer's own {noun}", moved(_alter(probes, own, [name]), ~later | together)
    changed = _alter(probes, later, after_answering)
    for name in ("item", "skills"):
        changed[name] = probes[name].array.take(np.where(later, np.arange(len(probes))[::-1], np.arange(len(probes))))
    yield "later answers", moved(changed, ~later)


def _cut_histories(answers: pd.DataFrame, rng: np.random.Generator, histories: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Copies of students' histories, each with one answer to probe, and each row's distance from that answer."""
    in_order = answers.sort_values(["student", "position"], ignore_index=True)
    number = in_order.groupby("student").cumcount().to_numpy()
    length = in_order.groupby("student")["student"].transform("size").to_numpy()
    labelled = in_order["correct"].notna().to_numpy()
    cuts = rng.choice(np.flatnonzero(labelled & ((labelled.cumsum() == 1) | (number < DEEPEST_CUT))), histories)
    spans = [np.arange(-number[cut], min(length[cut] - number[cut], ANSWERS_AFTER_CUT)) for cut in cuts]
    probe = np.repeat(np.arange(histories), [len(span) for span in spans])
    distance = np.concatenate(spans)
    probes = in_order.iloc[cuts[probe] + distance].reset_index(drop=True)
    return probes.assign(student=pd.Series(probe).astype("str")), distance


def _alter(probes: pd.DataFrame, rows: np.ndarray, names: list[str]) -> pd.DataFrame:
    changed = probes.copy()
    for name in names:
        values = probes.loc[rows, name]
        if name == "correct":
            changed.loc[rows, name] = 1 - values
        elif name == "timestamp":
            changed.loc[rows, name] = values + pd.Timedelta(hours=5)
        else:
            changed.loc[rows, name] = (values * 10 + 3).where(values <= probes[name].median(), 0)
    return changed
