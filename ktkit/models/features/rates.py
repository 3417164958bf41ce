"""How often items and skills are answered rightly. An item with few answers leans on its skills."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ktkit.data.batches import skill_shares
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import NO_SKILL, UNKNOWN, Vocabulary

# A rate starts from its fallback as if that had been seen in this many answers.
PRIOR_ANSWERS = 5


class Expected(NamedTuple):
    item_rate: np.ndarray
    skill_rate: np.ndarray


@dataclass(frozen=True)
class Rates:
    item_counts: np.ndarray
    """Right answers and all answers, for each item code."""
    skill_rates: np.ndarray

    @classmethod
    def of(cls, histories: Histories, vocabulary: Vocabulary, among: np.ndarray | bool = True) -> Self:
        """`among` marks the steps to count. A skill falls back to the rate of all steps."""
        taught, counted = histories.outcome[histories.update_mask], histories.update_mask & among
        correct, sets = histories.outcome[counted], histories.skill_sets
        row, column = np.nonzero(sets != NO_SKILL)
        of_sets = _counts(histories.skill_set[counted], correct, len(sets))[row]
        right, answers = (np.bincount(sets[row, column], count, vocabulary.skill_codes) for count in of_sets.T)
        overall = (taught.sum() + 1) / (len(taught) + 2)
        items = _counts(histories.item[counted], correct, vocabulary.item_codes)
        items[UNKNOWN] = 0
        return cls(items, _shrunk(right, answers, overall))

    def expect(self, item: np.ndarray, skills: np.ndarray, leave_out: np.ndarray | int = 0) -> Expected:
        """`leave_out` holds counts to take from the item's, as `own_counts` gives them."""
        skill_rate = mean_rate(self.skill_rates, skills)
        counts = self.item_counts[item] - leave_out
        return Expected(_shrunk(counts[..., 0], counts[..., 1], skill_rate), skill_rate)


def mean_rate(skill_rates: np.ndarray, skills: np.ndarray) -> np.ndarray:
    """An answer's rate, from those of its `skills`."""
    return (skill_rates[skills] * skill_shares(skills)).sum(axis=-1).clip(1e-4, 1 - 1e-4)


def own_counts(histories: Histories, group: np.ndarray) -> np.ndarray:
    """For each step: what its group added to its item's counts. Left in, it would show a model the answer."""
    pair = np.unique(group * (histories.item.max() + 1) + histories.item, return_inverse=True)[1]
    return _counts(pair[histories.update_mask], histories.outcome[histories.update_mask], int(pair.max()) + 1)[pair]


def _counts(codes: np.ndarray, correct: np.ndarray, size: int) -> np.ndarray:
    return np.column_stack([np.bincount(codes, correct, size), np.bincount(codes, minlength=size)])


def _shrunk(right: np.ndarray, answers: np.ndarray, fallback: np.ndarray | float) -> np.ndarray:
    return (right + PRIOR_ANSWERS * fallback) / (answers + PRIOR_ANSWERS)
