"""Bayesian knowledge tracing (Corbett and Anderson, 1995), with forgetting as an option."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numba import njit
from scipy.special import expit

from ktkit.data.batches import Batch, State
from ktkit.data.histories import BLANK, Histories
from ktkit.data.vocabulary import NO_SKILL
from ktkit.models.base import Inputs, Model, ModelSettings
from ktkit.models.search_space import SearchSpace
from ktkit.stats.chains import Chains

CHANCES = ("start", "guess", "slip", "learn", "forget")
START, GUESS, SLIP, LEARN, FORGET = range(5)
# Weak normal priors on the log-odds of each chance's share of its limit. A skill with no answers gets their mean.
PRIOR_MEAN, PRIOR_SPREAD = np.array([-0.3, 0.3, -0.5, -0.5, -3.0]), np.array([2.0, 2.0, 2.0, 2.0, 2.0])
# Beyond a half, those who lack a skill would mostly answer right, or those who have it mostly wrong.
MOST_GUESS = MOST_SLIP = 0.5
MAX_STEPS, LONGEST_STEP, TOLERANCE = 100, 1.0, 1e-3
# A long run of right answers would round mastery to exactly 1, from which its derivatives grow without bound.
SUREST = 1 - 1e-12


class BktSettings(ModelSettings):
    forgetting: bool = False
    """Fit a chance of forgetting a skill between two answers."""
    monotone: bool = True
    """Limit the chance of learning to the most at which no wrong answer, after any history, raises mastery."""


class Bkt(Model[BktSettings]):
    """An answer with several skills is evidence on each, and its prediction is the mean of theirs."""

    paper = "Corbett and Anderson (1995), Knowledge Tracing: Modeling the Acquisition of Procedural Knowledge"
    reads = ("skills",)
    settings_type = BktSettings
    search_space: ClassVar[SearchSpace] = {"forgetting": (False, True), "monotone": (False, True)}

    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        """Fisher scoring for all skills at once. Each shortens its own step after a loss, and stops by itself."""
        chains, codes = Chains.of_histories(training, self.vocabulary), self.vocabulary.skill_codes
        effects, active = np.tile(PRIOR_MEAN, (codes, 1)), np.ones(codes, dtype=bool)
        best, step, promise = np.full(codes, -np.inf), np.zeros_like(effects), np.zeros(codes)
        for _ in range(MAX_STEPS):
            value, gradient, information = self._posterior(chains, effects + step, active)
            better = active & (value > best)
            effects[better], best[better] = (effects + step)[better], value[better]
            full = np.linalg.solve(information, gradient[..., None])[..., 0]
            full /= np.maximum(np.abs(full).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
            step = np.where(better[:, None], full, step / 2)
            promise = np.where(better, (full * gradient).sum(axis=1), promise / 2)
            if not (active := active & (promise > TOLERANCE)).any():
                break
        self.learned = dict(zip(CHANCES, self._chances(effects).T.copy(), strict=True))
        return {}

    def _chances(self, effects: np.ndarray) -> np.ndarray:
        chances = expit(effects) * [1, MOST_GUESS, MOST_SLIP, 1, self.settings.forgetting]
        if self.settings.monotone:
            # A run of errors leads to a fixed point, which this keeps under a smooth minimum of the start and a half.
            lowest = (chances[:, START] ** -4 + 0.5**-4) ** -0.25
            chances[:, LEARN] *= lowest * (1 - chances[:, SLIP] / (1 - chances[:, GUESS]))
        return chances

    def _posterior(self, chains: Chains, effects: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each active skill's log-posterior, with its gradient and information."""
        chances, distance = self._chances(effects), (effects - PRIOR_MEAN) / PRIOR_SPREAD
        value, score, information = _score(chains.bounds, chains.skill, chains.correct, chances, active)
        information += np.tril(information, -1).mT
        jacobian = (chances * expit(-effects))[..., None] * np.eye(len(CHANCES))
        start, guess, slip, learn, _ = chances.T
        by_start, by_slip = learn / start / (1 + (2 * start) ** 4), -learn / (1 - guess - slip)
        for limiter, slope in ((START, by_start), (SLIP, by_slip), (GUESS, by_slip * slip / (1 - guess))):
            jacobian[:, LEARN, limiter] = slope * jacobian[:, limiter, limiter] * self.settings.monotone
        return (
            value - (distance**2).sum(axis=1) / 2,
            (score[:, None] @ jacobian)[:, 0] - distance / PRIOR_SPREAD,
            jacobian.mT @ information @ jacobian + np.diag(PRIOR_SPREAD**-2),
        )

    def start(self, students: int) -> State:
        return {"mastery": np.tile(self.learned["start"], (students, 1))}

    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        mastery, chances = state["mastery"].copy(), np.column_stack([self.learned[name] for name in CHANCES])
        skills, correct = np.ascontiguousarray(batch.skills, np.int32), batch.correct.astype(np.int8)
        return _follow(skills, correct, chances, mastery), {"mastery": mastery}

    def mastery(self, state: State) -> np.ndarray:
        return state["mastery"][:, 1:].clip(0, 1)

    def parameters(self, histories: Histories) -> pd.DataFrame:
        return pd.DataFrame({"skill": self.vocabulary.skills} | {name: self.learned[name][1:] for name in CHANCES})


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _step(known: float, correct: int, chances: Any) -> tuple[float, float, float]:
    """The chance of a right answer; and that of mastery given the outcome, before and after learning from it."""
    chance = known * (1 - chances[SLIP]) + (1 - known) * chances[GUESS]
    given = known * abs(correct - chances[SLIP]) / abs(1 - correct - chance)
    return chance, given, min((given + (1 - given) * chances[LEARN]) * (1 - chances[FORGET]), SUREST)


@njit(cache=True, nogil=True, error_model="numpy")
def _follow(skills: np.ndarray, correct: np.ndarray, chances: np.ndarray, mastery: np.ndarray) -> np.ndarray:
    predicted = np.zeros(correct.shape)
    for place in range(correct.size):
        student, step = divmod(place, correct.shape[1])
        total, count = 0.0, 0
        for skill in skills[student, step]:
            if skill != NO_SKILL:
                chance, _, after = _step(mastery[student, skill], correct[student, step], chances[skill])
                total, count = total + chance, count + 1
                if correct[student, step] != BLANK:
                    mastery[student, skill] = after
        predicted[student, step] = total / max(count, 1)
    return predicted


_LOWER = np.tril_indices(len(CHANCES))
Five = tuple[float, float, float, float, float]
"""A number for each of CHANCES. Unlike an array, a tuple stays in the processor's registers."""


@njit(inline="always")
def _mix(weight: float, one: Five, other: Five) -> Five:
    """weight * one + other."""
    a, b, c, d, e = one
    return (
        weight * a + other[0],
        weight * b + other[1],
        weight * c + other[2],
        weight * d + other[3],
        weight * e + other[4],
    )


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz"})
def _score(
    bounds: np.ndarray, skills: np.ndarray, correct: np.ndarray, chances: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each skill's log-likelihood, and its gradient and information by the chances, carried forward along chains.

    The information is symmetric, and only its lower half is filled in.
    """
    value, score, information = np.zeros(len(chances)), np.zeros(chances.shape), np.zeros((len(chances), 5, 5))
    zeros = 0.0, 0.0, 0.0, 0.0, 0.0
    for chain, skill in enumerate(skills):
        if not active[skill]:
            continue
        own = chances[skill, 0], chances[skill, 1], chances[skill, 2], chances[skill, 3], chances[skill, 4]
        known, guess, slip, learn, forget = own
        stays, likelihood, d_known = (1 - learn) * (1 - forget), 1.0, (1.0, 0.0, 0.0, 0.0, 0.0)
        gradient = by_start = by_guess = by_slip = by_learn = by_forget = zeros
        for entry in range(bounds[chain], bounds[chain + 1]):
            outcome = correct[np.uint64(entry)]
            chance, given, after = _step(known, outcome, own)
            weight = 1 / (chance * (1 - chance))
            slope = (outcome - chance) * weight
            d_chance = _mix(1 - slip - guess, d_known, (0.0, 1 - known, -known, 0.0, 0.0))
            gradient, weighted = _mix(slope, d_chance, gradient), _mix(weight, d_chance, zeros)
            by_start, by_guess = _mix(weighted[START], d_chance, by_start), _mix(weighted[GUESS], d_chance, by_guess)
            by_slip, by_learn = _mix(weighted[SLIP], d_chance, by_slip), _mix(weighted[LEARN], d_chance, by_learn)
            by_forget = _mix(weighted[FORGET], d_chance, by_forget)
            d_given = _mix(-given, d_chance, _mix(outcome - slip, d_known, (0.0, 0.0, -known, 0.0, 0.0)))
            directly = 0.0, 0.0, 0.0, (1 - given) * (1 - forget), -given - (1 - given) * learn
            d_known = zeros if after == SUREST else _mix(stays * slope, d_given, directly)
            known, likelihood = after, likelihood * abs(1 - outcome - chance)
            if likelihood < 1e-200:
                value[skill], likelihood = value[skill] + np.log(likelihood), 1.0
        value[skill] += np.log(likelihood)
        for row in range(5):
            score[skill, row] += gradient[row]
        lower = by_start[:1] + by_guess[:2] + by_slip[:3] + by_learn[:4] + by_forget
        for place in range(len(lower)):
            information[skill, _LOWER[0][place], _LOWER[1][place]] += lower[place]
    return value, score, information
