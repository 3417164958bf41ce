"""BKT's filter, in compiled loops: the chance of mastery from answer to answer, and its derivatives."""

from typing import NamedTuple

import numpy as np
from numba import njit

from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import NO_SKILL
from ktkit.stats.chains import Chains

CHANCES = ("start", "guess", "slip", "learn", "forget")
START, GUESS, SLIP, LEARN, FORGET = range(5)
# A long run of right answers would round mastery to exactly 1, from which its derivatives grow without bound.
SUREST = 1 - 1e-12
# A product of this many chances does not underflow.
LOG_EVERY = 16
_LOWER = np.tril_indices(len(CHANCES))
Five = tuple[float, float, float, float, float]
"""A number for each of CHANCES. Unlike an array, a tuple stays in the processor's registers."""


class SortedChains(NamedTuple):
    """By skill, and then longest first. A skill's chains are `bounds[skill]:bounds[skill + 1]`."""

    bounds: np.ndarray
    firsts: np.ndarray
    lengths: np.ndarray
    correct: np.ndarray


def longest_first(chains: Chains) -> SortedChains:
    lengths = np.diff(chains.bounds)
    order = np.lexsort((-lengths, chains.skill))
    bounds = np.searchsorted(chains.skill, np.arange(chains.vocabulary.skill_codes + 1))
    return SortedChains(bounds, chains.bounds[order], lengths[order], chains.correct)


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _step(known: float, correct: float, chances: Five | np.ndarray) -> tuple[float, float, float]:
    """The chance of a right answer; and that of mastery given the outcome, before and after learning from it."""
    chance = known * (1 - chances[SLIP]) + (1 - known) * chances[GUESS]
    given = known * abs(correct - chances[SLIP]) / abs(1 - correct - chance)
    return chance, given, min((given + (1 - given) * chances[LEARN]) * (1 - chances[FORGET]), SUREST)


@njit(cache=True, nogil=True, error_model="numpy")
def follow(skills: np.ndarray, correct: np.ndarray, chances: np.ndarray, mastery: np.ndarray) -> np.ndarray:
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


@njit(inline="always")
def _take_logs(likelihood: np.ndarray, count: int) -> float:
    """The sum of the logs of the first few, which start again from 1."""
    total = 0.0
    for chain in range(count):
        total, likelihood[chain] = total + np.log(likelihood[chain]), 1
    return total


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "reassoc"})
def _score(
    firsts: np.ndarray, lengths: np.ndarray, correct: np.ndarray, chances: Five
) -> tuple[float, Five, tuple[float, ...]]:
    """A skill's log-likelihood, its gradient by the chances, and the lower half of their information.

    Derivatives are carried forward along its chains. These move on side by side, which fills the processor's vectors,
    and so must be given longest first.
    """
    (start, guess, slip, learn, forget), count = chances, len(firsts)
    known, likelihood, outcomes, d_known = np.empty(count), np.empty(count), np.empty(count), np.zeros((5, count))
    for chain in range(count):
        known[chain], likelihood[chain], d_known[START, chain] = start, 1, 1
    value, zeros = 0.0, (0.0, 0.0, 0.0, 0.0, 0.0)
    gradient = by_start = by_guess = by_slip = by_learn = by_forget = zeros
    for step in range(lengths[0]):
        while lengths[count - 1] <= step:
            count -= 1
        for chain in range(count):
            outcomes[chain] = correct[np.uint64(firsts[chain] + step)]
        for chain in range(count):
            before, outcome = known[chain], outcomes[chain]
            d_before = d_known[0, chain], d_known[1, chain], d_known[2, chain], d_known[3, chain], d_known[4, chain]
            chance, given, after = _step(before, outcome, chances)
            weight = 1 / (chance * (1 - chance))
            slope = (outcome - chance) * weight
            d_chance = _mix(1 - slip - guess, d_before, (0.0, 1 - before, -before, 0.0, 0.0))
            gradient, weighted = _mix(slope, d_chance, gradient), _mix(weight, d_chance, zeros)
            by_start, by_guess = _mix(weighted[START], d_chance, by_start), _mix(weighted[GUESS], d_chance, by_guess)
            by_slip, by_learn = _mix(weighted[SLIP], d_chance, by_slip), _mix(weighted[LEARN], d_chance, by_learn)
            by_forget = _mix(weighted[FORGET], d_chance, by_forget)
            d_given = _mix(-given, d_chance, _mix(outcome - slip, d_before, (0.0, 0.0, -before, 0.0, 0.0)))
            directly = 0.0, 0.0, 0.0, (1 - given) * (1 - forget), -given - (1 - given) * learn
            d_after = _mix((1 - learn) * (1 - forget) * slope, d_given, directly)
            d_after = _mix(1.0 if after < SUREST else 0.0, d_after, zeros)
            d_known[0, chain], d_known[1, chain], d_known[2, chain], d_known[3, chain], d_known[4, chain] = d_after
            known[chain] = after
            likelihood[chain] *= abs(1 - outcome - chance)
        if step % LOG_EVERY == LOG_EVERY - 1:
            value += _take_logs(likelihood, count)
    lower = by_start[:1] + by_guess[:2] + by_slip[:3] + by_learn[:4] + by_forget
    return value + _take_logs(likelihood, len(firsts)), gradient, lower


@njit(cache=True, nogil=True)
def score_skills(every: SortedChains, chances: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each active skill's log-likelihood, and its gradient and information by the chances."""
    bounds, firsts, lengths, correct = every
    value, score, information = np.zeros(len(chances)), np.zeros(chances.shape), np.zeros((len(chances), 5, 5))
    for skill in range(len(chances)):
        if not active[skill] or bounds[skill] == bounds[skill + 1]:
            continue
        start, guess, slip, learn, forget = chances[skill]
        own, chains = (start, guess, slip, learn, forget), slice(bounds[skill], bounds[skill + 1])
        value[skill], gradient, lower = _score(firsts[chains], lengths[chains], correct, own)
        for place, total in enumerate(gradient):
            score[skill, place] = total
        for place, total in enumerate(lower):
            row, column = _LOWER[0][place], _LOWER[1][place]
            information[skill, row, column] = information[skill, column, row] = total
    return value, score, information
