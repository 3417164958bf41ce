"""How a student tends to differ from their peers, over a whole history. The networks learn from short windows."""

import numpy as np
from numba import njit

from ktkit.data.batches import Batch, State
from ktkit.data.histories import BLANK
from ktkit.models.features.columns import FeatureColumns
from ktkit.models.ktnet.target_encoder import TYPICAL_LOG_DURATION

HABITS = FeatureColumns(
    habit_here=1,  # the residual after a like run of tries, or after the same outcome on another item
    habit_on_first_tries=2,  # the residual ever, and lately
    habit_on_retries=2,
    habit_of_slowness=2,  # on wrong answers, and on right ones
    habit_with_ease=1,  # how the residual grows with the item's log-odds
    tries_in_a_row=1,
)

# Each habit is a sum over a weight. The first five are the situations of `habit_here`.
MOST_TRIES, SITUATIONS = 3, 5
FIRST_TRIES, RETRIES, SLOWNESS, EASE, SUMS = 5, 7, 9, 11, 12
PRIOR_WEIGHT, LATELY = 4.0, 0.99


def start_habits(students: int) -> State:
    """`last_try` holds the item's key, how many tries in a row it has had, and the last one's outcome."""
    return {"habits": np.zeros((students, SUMS, 2)), "last_try": np.zeros((students, 3), dtype=np.int64)}


def habit_features(
    batch: Batch, usual_logit: np.ndarray, usual_duration: np.ndarray, state: State
) -> tuple[np.ndarray, State]:
    """The HABITS before each step, and the new state."""
    after = {name: state[name].copy() for name in ("habits", "last_try")}
    slowness = np.log1p(batch.duration.clip(0), dtype=float) - TYPICAL_LOG_DURATION - usual_duration
    features = np.zeros((*batch.item.shape, HABITS.width), dtype=np.float32)
    answers = batch.item_key, batch.correct.astype(np.int8), usual_logit.astype(float), slowness
    _follow(batch.lengths, *answers, after["habits"], after["last_try"], features)
    return features, after


@njit(cache=True, nogil=True)
def _follow(
    lengths: np.ndarray,
    item_key: np.ndarray,
    correct: np.ndarray,
    usual_logit: np.ndarray,
    slowness: np.ndarray,
    habits: np.ndarray,
    last_try: np.ndarray,
    features: np.ndarray,
) -> None:
    for student in range(len(lengths)):
        sums, last = habits[student], last_try[student]
        for step in range(lengths[student]):
            tries = last[1] if item_key[student, step] == last[0] else 0
            here, before = 1 + min(tries, MOST_TRIES) if tries else last[2], features[student, step]
            for column in range(len(before) - 1):
                habit = SITUATIONS + column - 1 if column else here
                before[column] = sums[habit, 0] / (sums[habit, 1] + PRIOR_WEIGHT)
            before[-1] = np.log1p(tries) / 2
            outcome, ease = correct[student, step], usual_logit[student, step]
            if outcome == BLANK:
                continue
            chance = 1 / (1 + np.exp(-ease))
            residual, information, ever = outcome - chance, chance * (1 - chance), RETRIES if tries else FIRST_TRIES
            for lately in (FIRST_TRIES + 1, RETRIES + 1):
                sums[lately, 0], sums[lately, 1] = LATELY * sums[lately, 0], LATELY * sums[lately, 1]
            for habit in (here, ever, ever + 1):
                _add(sums[habit], residual, information)
            _add(sums[EASE], residual * ease, information * ease**2)
            if not np.isnan(slowness[student, step]):
                _add(sums[SLOWNESS + outcome], slowness[student, step], 1.0)
            last[0], last[1], last[2] = item_key[student, step], tries + 1, outcome


@njit(cache=True, nogil=True)
def _add(habit: np.ndarray, value: float, weight: float) -> None:
    habit[0] += value
    habit[1] += weight
