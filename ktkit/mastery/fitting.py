"""Fitting the estimator of mastery to the later first attempts of training students."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from ktkit.artifacts.hashing import hash_texts
from ktkit.artifacts.schemas.models import MasteryFigures
from ktkit.data.answers import factorize_skills
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.mastery import evidence
from ktkit.mastery.estimator import DAY, MasteryEstimator, features_at
from ktkit.mastery.evidence import Followed, Moments, Steps
from ktkit.mastery.later import Attempts, Later, is_first_attempt
from ktkit.mastery.weights import fit_weights
from ktkit.stats.rasch import fit_rasch

# More answers than this cost time and change little.
MOST_ANSWERS, MOST_MOMENTS = 1_000_000, 300_000
FEWEST_CUTS, MOST_CUTS = 3, 16
# The cuts of one history share most of their answers, so together they count as this many.
INDEPENDENT_CUTS = 2
# Mastery matters most for skills that were practised.
UNPRACTISED_WEIGHT = 0.25
# An item that comes back tells of the skill too, and in a drill little else does. But it can be learned by heart.
REPEAT_WEIGHT = 0.5
ITEM_SPREAD = 0.8
# Priors that steady a small log: the rate of forgetting with its spread on a log scale, and the information that
# pairs of answers must have to outweigh a variance's default.
FORGETTING, FORGETTING_SPREAD, PAIR_INFORMATION = 0.15, 0.5, 10.0
NARROWEST_SCALE, NEWTON_STEPS = 0.25, 6


class _Rasch(NamedTuple):
    estimator: MasteryEstimator
    easiness: np.ndarray
    """For each step, from the other answers on its item, as it will be for a new student."""
    ability: np.ndarray
    """For each student."""
    is_attempt: np.ndarray
    """For each step: whether it is no retry."""


def fit_mastery(training: pd.DataFrame, vocabulary: Vocabulary) -> tuple[MasteryEstimator, MasteryFigures]:
    """The estimator, and figures that describe the log. Every answer in `training` has an outcome."""
    training = sample_students(training).filter(["student", "item", "skills", "correct", "position", "timestamp"])
    steps = Steps.of(Histories.of(training, vocabulary))
    rasch = _fit_rasch(steps, vocabulary, has_items(training))
    is_first = is_first_attempt(steps, rasch.estimator.has_items)
    first, repeats = Attempts.of(steps, is_first), Attempts.of(steps, ~is_first & rasch.is_attempt)
    cuts = int(np.clip(MOST_MOMENTS // max(len(first.student), 1), FEWEST_CUTS, MOST_CUTS))
    later, again = (some.after(((np.arange(cuts) + 0.5) / cuts).tolist()) for some in (first, repeats))
    moments = Moments(*map(np.append, later.moments, again.moments, strict=True))
    followed = rasch.estimator.follow_steps(steps, moments=moments, easiness=rasch.easiness)
    is_repeat = np.arange(len(moments.step)) >= len(later.start)
    weight = np.where(followed.skill_rows[:, evidence.ANSWERS], 1, UNPRACTISED_WEIGHT) * INDEPENDENT_CUTS / cuts
    weight[is_repeat] *= REPEAT_WEIGHT
    outcomes = np.append(later.attempts, again.attempts) * weight, np.append(later.right, again.right) * weight
    easiness = rasch.estimator.skill_easiness
    intercept, weights = fit_weights(features_at(followed), moments.skill, is_repeat, *outcomes, easiness)
    estimator = replace(rasch.estimator, intercept=intercept, weights=weights)

    log_odds, variance = estimator.beliefs_at(followed, moments)
    next_step = np.append(first.step[later.start], repeats.step[again.start])
    waits = _waits(steps, moments, followed, next_step)
    forgetting, usual_wait = _fit_forgetting(waits, 2 * moments.skill + is_repeat, log_odds, *outcomes)
    estimator = replace(
        estimator,
        typical=_typical(estimator, steps),
        variance_scale=_variance_scale(
            first, later, rasch, *(part[~is_repeat] for part in (log_odds, variance, weight))
        ),
        forgetting=forgetting,
        usual_wait=usual_wait,
    )
    return estimator, _describe(first, later, rasch)


def has_items(answers: pd.DataFrame) -> bool:
    """Whether items tell answers apart where skills do not. If not, an item is a kind of question, or a flashcard."""
    sets, index = factorize_skills(answers["skills"])
    items = pd.Series(pd.factorize(answers["item"])[0]).groupby(index).agg(["min", "max"])
    return any(len(sets[code]) for code in items.index[items["min"] < items["max"]])


def sample_students(training: pd.DataFrame) -> pd.DataFrame:
    """The answers that the estimator is fitted on."""
    if len(training) <= MOST_ANSWERS:
        return training
    student, names = pd.factorize(training["student"])
    order = np.argsort(hash_texts(names.tolist(), "mastery"))
    lengths, is_taken = np.bincount(student)[order], np.empty(len(names), bool)
    is_taken[order] = np.cumsum(lengths) - lengths < MOST_ANSWERS
    return training[is_taken[student]]


def _fit_rasch(steps: Steps, vocabulary: Vocabulary, with_items: bool) -> _Rasch:
    unfitted, student = MasteryEstimator.unfitted(vocabulary, with_items), steps.student
    chunks = (steps.of_students(*some) for some in unfitted.student_chunks(steps))
    repeat = np.concatenate([unfitted.follow_steps(some).repeat for some in chunks])
    is_new = repeat == evidence.NO_REPEAT
    # Without items, all of an item's easiness belongs to its skill.
    spread = ITEM_SPREAD if with_items else 1e-3
    parts = student[is_new], steps.item[is_new], steps.skills[is_new], steps.outcome[is_new]
    learned, ability = fit_rasch(*parts, vocabulary, spread)
    estimator = replace(
        unfitted,
        item_easiness=learned["item"],
        skill_easiness=learned["intercept"] + learned["skill"],
        ability_variance=float(learned["ability_variance"]),
    )
    easiness = estimator.easiness(steps.item, steps.skills)
    log_odds = easiness + ability[student]
    estimator = replace(estimator, repeat_easiness=_offsets(repeat[~is_new], log_odds[~is_new], steps.outcome[~is_new]))
    chance = expit(log_odds)
    information = chance * (1 - chance) * is_new
    from_others = np.bincount(steps.item, information)[steps.item] - information + spread**-2
    easiness -= (steps.outcome - chance) * is_new / from_others
    return _Rasch(estimator, easiness, ability, repeat < evidence.RETRY_AFTER_WRONG)


def _offsets(repeat: np.ndarray, log_odds: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """The most probable shift of the log-odds for each kind of repeat, under a standard normal prior."""
    offsets = np.zeros(evidence.REPEATS)
    for _ in range(NEWTON_STEPS):
        chance = expit(log_odds + offsets[repeat])
        slope, curvature = (
            np.bincount(repeat, part, len(offsets)) for part in (outcome - chance, chance * (1 - chance))
        )
        offsets += ((slope - offsets) / (curvature + 1)).clip(-1, 1)
    return offsets


def _typical(estimator: MasteryEstimator, steps: Steps) -> np.ndarray:
    parts = []
    for some in estimator.student_chunks(steps):
        read = estimator.read(estimator.follow_steps(steps.of_students(*some)).state, 1.0)
        parts.append(pd.Series(read.mastery[read.answers > 0], np.nonzero(read.answers)[1]))
    return pd.concat(parts).groupby(level=0).median().reindex(range(len(estimator.typical))).to_numpy(copy=True)


def _variance_scale(
    first: Attempts, later: Later, rasch: _Rasch, log_odds: np.ndarray, variance: np.ndarray, weight: np.ndarray
) -> float:
    """What mastery misses shows in two later attempts erring alike, though they lie too far apart to share a mood."""
    partner = first.first_from(later.chain, first.step[later.start] + max(first.gap, 1))
    paired = np.flatnonzero(partner < first.bounds[later.chain + 1])
    step = first.step[np.stack([later.start[paired], partner[paired]])]
    of_skills = rasch.estimator.easiness(np.zeros_like(step), first.steps.skills[step])
    chance = expit(log_odds[paired] + rasch.easiness[step] - of_skills)
    product = (first.steps.outcome[step] - chance).prod(axis=0) @ weight[paired]
    expected = (chance * (1 - chance)).prod(axis=0) @ (weight * variance)[paired]
    return max(float((product + PAIR_INFORMATION) / (expected + PAIR_INFORMATION)), NARROWEST_SCALE)


def _waits(steps: Steps, moments: Moments, followed: Followed, next_step: np.ndarray) -> np.ndarray:
    """The seconds from the last right answer before each moment to the later attempt. NaN if there was none."""
    clock = np.cumsum(np.nan_to_num(steps.gap).clip(0), dtype=float)
    since_right = followed.student_rows[:, evidence.CLOCK] - followed.skill_rows[:, evidence.REFRESHED]
    waits = since_right + clock[next_step] - clock[moments.step - 1]
    return np.where(followed.skill_rows[:, evidence.RIGHT], waits, np.nan)


def _fit_forgetting(
    waits: np.ndarray, group: np.ndarray, log_odds: np.ndarray, attempts: np.ndarray, right: np.ndarray
) -> tuple[float, float]:
    """How fast later attempts worsen with a longer wait than their group's, and the usual wait in seconds."""
    if not len(rows := np.flatnonzero(~np.isnan(waits))):
        return FORGETTING, DAY
    wait = pd.Series(np.log1p(waits[rows] / DAY))
    longer = (wait - wait.groupby(group[rows]).transform("mean")).to_numpy()

    def loss(log_rate: float) -> float:
        faded = log_odds[rows] - FORGETTING * np.exp(log_rate) * longer
        likelihood = attempts[rows] @ log_expit(faded) - (attempts - right)[rows] @ faded
        return (log_rate / FORGETTING_SPREAD) ** 2 / 2 - likelihood

    log_rate = minimize_scalar(loss, bounds=(-5, 3), options={"xatol": 0.01}).x
    return float(FORGETTING * np.exp(log_rate)), float(DAY * np.exp(wait.mean()))


def _describe(first: Attempts, later: Later, rasch: _Rasch) -> MasteryFigures:
    """Split the lasting differences between students into general ability and what is particular to a skill.

    With student and item effects removed, two attempts on one skill that lie well apart should still err alike. The
    student's drift makes any two do so, so a pair as far apart on two skills is taken from each.
    """
    steps, chain = first.steps, np.repeat(np.arange(len(first.student)), np.diff(first.bounds))
    chance = expit(rasch.easiness + rasch.ability[steps.student])
    residual, information = steps.outcome - chance, chance * (1 - chance)
    partner = first.first_from(chain, first.step + max(first.gap, 1))
    paired = np.flatnonzero(partner < first.bounds[chain + 1])
    one, same = first.step[paired], first.step[partner[paired]]
    # The control is the first attempt that comes last before the mirror image of the partner.
    every = np.unique(first.step)
    other = every[np.maximum(np.searchsorted(every, 2 * one - same, "right") - 1, 0)]
    is_control = (2 * one - same >= other) & (other >= steps.bounds[first.student[chain[paired]]])
    is_control &= (steps.skills[other] != first.skill[paired, None]).all(axis=1)
    pairs = (one, same), (one[is_control], other[is_control])
    told = [information[a] @ information[b] for a, b in pairs]
    figures: MasteryFigures = {
        "later_attempts": len(np.unique(later.start[later.earlier > 0])),
        "particular_share": None,
    }
    if min(told) >= PAIR_INFORMATION:
        on_skill, on_any = (residual[a] @ residual[b] / total for (a, b), total in zip(pairs, told, strict=True))
        particular = max(on_skill - on_any, 0)
        figures["particular_share"] = float(particular / (particular + rasch.estimator.ability_variance))
    return figures
