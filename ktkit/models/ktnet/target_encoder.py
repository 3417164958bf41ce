"""How other students did in the same situation, beside what their records expected."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit

from ktkit.data.batches import Batch, State, Windows, afresh
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import NO_SKILL, Vocabulary
from ktkit.models.features.columns import FeatureColumns
from ktkit.models.features.counters import LAST
from ktkit.models.features.rates import Rates, mean_rate, own_counts
from ktkit.models.ktnet.history_features import HISTORY, PATTERNS, SITUATIONS, history_features, start_history
from ktkit.models.ktnet.situations import KeyIndex, add_up
from ktkit.models.rollout import scan_side_by_side
from ktkit.stats.logistic import fit_dense_logistic

TARGET_ENCODING = FeatureColumns(
    others_residual=SITUATIONS,
    others_expected=SITUATIONS,
    evidence=SITUATIONS,  # how many answers each situation rests on
    usual_duration=1,  # its log, less TYPICAL_LOG_DURATION
    usual_logit=1,
)
# The last pattern is the item's, whose evidence is told already.
PATTERN_ENCODING = FeatureColumns(pattern_residual=PATTERNS, pattern_evidence=PATTERNS - 1)
FORMAT_1_FEATURES = HISTORY + TARGET_ENCODING
FEATURES = FORMAT_1_FEATURES + PATTERN_ENCODING
TYPICAL_LOG_DURATION = 3
# Where every item is common, a network never meets little evidence, and its guess for a new item would be
# arbitrary. So evidence is never shown as less than this quantile of that in training.
LEAST_EVIDENCE = 0.01

SUMS = 5
ANSWERS, RIGHT, EXPECTED, TIMED, LOG_DURATION = range(SUMS)
# Each situation starts from the broader one, as if that had been seen in this many answers.
PRIOR_ANSWERS, PRIOR_DURATIONS, PRIOR_PATTERNS = (5, 10, 10), 3, 25
# In training a student is told only of the other groups. Leaving out the student alone is not enough: on a
# common item, the small shift that this causes is the student's own outcome, and the network learns to read it.
GROUPS = 10
SAMPLE, WEIGHT_SPREAD = 100_000, 3**-0.5


@dataclass(frozen=True)
class TargetEncoder:
    rates: Rates
    keys: np.ndarray
    """The situations met in training, sorted."""
    sums: np.ndarray
    least_evidence: np.ndarray | None
    """A file of format 1 need not have it."""

    @classmethod
    def fit(cls, histories: Histories, vocabulary: Vocabulary, features: np.ndarray) -> Self:
        """Fills in each step's `features`, none of which depends on its student's outcomes from that step on."""
        group, rates = (histories.student % GROUPS).astype(np.int8), Rates.of(histories, vocabulary)
        other_rates = np.array([Rates.of(histories, vocabulary, group != own).skill_rates for own in range(GROUPS)])
        codes, keys = _read_histories(histories, rates.item_counts, other_rates, features)
        values, expect = _values(histories), _expectation(histories, features[:, : HISTORY.width])

        sums = add_up(codes, values, len(keys))
        for number, skill_rates in enumerate(other_rates):
            steps = np.flatnonzero(group == number)
            own = add_up(codes[steps], values[steps], len(keys))
            others = np.subtract(sums, own, out=own)
            # What was expected of the others rests on the skills' rates, so those too must leave this group out.
            others[:, EXPECTED] = add_up(codes, (expect(skill_rates) * (group != number))[:, None], len(keys))[:, 0]
            skill_logit = features[steps, HISTORY["skill_logit"]].astype(np.float32)
            features[steps, HISTORY.width :] = _compare(others[codes[steps]].astype(np.float32), skill_logit)
            del own, others
        sums[:, EXPECTED] = add_up(codes, expect(rates.skill_rates)[:, None], len(keys))[:, 0]
        least_evidence = np.quantile(features[:, FEATURES["evidence"]], LEAST_EVIDENCE, axis=0, method="lower")
        return cls(rates, keys, sums.astype(np.float32), least_evidence.astype(np.float32))

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def state_dict(self) -> dict[str, np.ndarray]:
        return vars(self.rates) | {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    @classmethod
    def from_state_dict(cls, arrays: dict[str, np.ndarray]) -> Self:
        """Takes its own out of `arrays`."""
        rates = Rates(arrays.pop("item_counts"), arrays.pop("skill_rates"))
        return cls(rates, arrays.pop("keys"), arrays.pop("sums"), arrays.pop("least_evidence", None))

    def encode(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        history, situations, state = history_features(batch, self.rates.expect(batch.item, batch.skills), state)
        place = self._index.nearest(situations)
        sums = self.sums[place] * (self.keys[place] == situations)[..., None]
        compared, evidence = _compare(sums, history[..., HISTORY["skill_logit"]]), TARGET_ENCODING["evidence"]
        if self.least_evidence is not None:
            counts = compared[..., evidence]
            if situations.shape[-1] > SITUATIONS:
                # The second situation's floor is that of rare retries. A first try at a new item is not one of those.
                is_first_try = history[..., HISTORY["on_item"]][..., LAST] == 0
                counts[is_first_try & (sums[..., 0, ANSWERS] == 0), 1] = self.least_evidence[0]
            np.maximum(counts, self.least_evidence, out=counts)
        return np.dstack([history, compared]), state


def labelled_sample(histories: Histories, most: int = SAMPLE) -> np.ndarray:
    """Evenly spread steps that have a label."""
    steps = np.flatnonzero(histories.labelled)
    return steps[:: -(-len(steps) // most)]


def _read_histories(
    histories: Histories, item_counts: np.ndarray, skill_rates: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in each step's HISTORY. Returns its situations, as indices into their sorted keys, and those keys.

    `skill_rates` has a row for each group, which leaves that group out.
    """
    rates, own = Rates(item_counts, skill_rates.ravel()), own_counts(histories, histories.student % GROUPS)
    situations = np.empty((len(features), SITUATIONS + PATTERNS), dtype=np.uint64)

    def read(windows: Windows, state: State) -> tuple[None, State]:
        batch, real, steps = windows.batch(), windows.real, windows.steps[windows.real]
        row_start = (windows.student % GROUPS * skill_rates.shape[1])[:, None, None]
        skills = np.where(batch.skills == NO_SKILL, NO_SKILL, row_start + batch.skills)
        expected = rates.expect(batch.item, skills, own[windows.steps] * real[..., None])
        history, keys, state = history_features(batch, expected, state)
        features[steps, : HISTORY.width], situations[steps] = history[real], keys[real]
        return None, state

    scan_side_by_side(histories, read, afresh(start_history))
    keys = np.sort(situations, axis=None)
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    return KeyIndex(keys).nearest(situations), keys


def _values(histories: Histories) -> np.ndarray:
    """What each step adds to the sums of its situations, with nothing yet for EXPECTED."""
    labelled, timed = histories.labelled, ~np.isnan(histories.duration)
    log_duration = np.log1p(np.nan_to_num(histories.duration).clip(0))
    columns = [labelled, labelled * histories.outcome, np.zeros_like(timed), timed, log_duration]
    return np.stack(columns, axis=1, dtype=np.float32)


def _expectation(histories: Histories, records: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the skills' rates to the chance that the student's record gave each labelled step."""
    labelled, sample = histories.labelled, labelled_sample(histories)
    weights, intercept = fit_dense_logistic(records[sample], histories.outcome[sample], WEIGHT_SPREAD)
    skill_weight, weights[HISTORY["skill_logit"]] = weights[HISTORY["skill_logit"]], 0
    # A plain product would first copy all the records in a wider type.
    own = np.einsum("sf,f->s", records, weights.astype(np.float32)) + np.float32(intercept)

    def expect(skill_rates: np.ndarray) -> np.ndarray:
        of_sets = skill_weight * logit(mean_rate(skill_rates, histories.skill_sets))
        return labelled * expit(own + of_sets.astype(np.float32)[histories.skill_set])

    return expect


def _compare(sums: np.ndarray, skill_logit: np.ndarray) -> np.ndarray:
    """For each situation: how much better others did than expected, what was expected, and how many they were."""
    rates, levels = expit(skill_logit)[..., None], []
    for level, prior in enumerate(PRIOR_ANSWERS):
        rates = (sums[..., level, RIGHT : EXPECTED + 1] + prior * rates) / (sums[..., level, ANSWERS, None] + prior)
        levels.append(rates)
    logits = logit(np.stack(levels, axis=-1).clip(0.003, 0.997))
    actual, expected = logits[..., 0, :], logits[..., 1, :]
    timed, log_duration = sums[..., 1, TIMED], sums[..., 1, LOG_DURATION]
    evidence = np.log1p(sums[..., ANSWERS]) / 3
    blocks = {
        "others_residual": actual - expected,
        "others_expected": expected,
        "evidence": evidence[..., :SITUATIONS],
        "usual_duration": (log_duration - TYPICAL_LOG_DURATION * timed) / (timed + PRIOR_DURATIONS),
        "usual_logit": actual[..., 1],
    }
    if sums.shape[-2] == SITUATIONS:
        return TARGET_ENCODING.join(skill_logit.shape, blocks)
    patterns = sums[..., SITUATIONS:, :]
    surplus = (patterns[..., RIGHT] - patterns[..., EXPECTED]) / (patterns[..., ANSWERS] + PRIOR_PATTERNS)
    blocks |= {"pattern_residual": 8 * surplus, "pattern_evidence": evidence[..., SITUATIONS:-1] / 2}
    return (TARGET_ENCODING + PATTERN_ENCODING).join(skill_logit.shape, blocks)
