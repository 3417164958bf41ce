"""The outcome model behind abilities and graphs: mastered or not, with student and item effects.

    logit P(right) = student + item + level[skill] + mastered * exp(gain[skill])

Each skill has its own chances of starting mastered and of learning; forgetting depends on the pause.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import njit
from scipy.special import expit

from ktkit.progress import Advance, track
from ktkit.runtime.cores import map_in_threads
from ktkit.stats.chains import GAP_BUCKETS, Chains
from ktkit.stats.forward_backward import (
    FORGET_SCORE,
    FORGETTING,
    GAIN_SCORE,
    LEARN_SCORE,
    LEARNING,
    LEVEL_SCORE,
    ODDS,
    Posterior,
    forward_backward,
    run_chain,
    workspace,
)
from ktkit.stats.optimisation import lbfgs

Effects = dict[str, np.ndarray]
Priors = dict[str, tuple[float, float]]

# Normal priors, as a mean and a spread. The spreads of students and items are then estimated.
PRIORS = {
    "student": (0.0, 1.0),
    "item": (0.0, 1.0),
    "level": (-0.7, 1.0),
    "gain": (0.8, 0.25),
    "start": (-0.7, 0.7),
    "learn": (-2.0, 1.0),
    "forget": (-5.0, 2.0),
}
# Roughly what one entry, or for `start` one chain, tells about each effect. It only scales the search.
INFORMATION = {
    "student": 0.1,
    "item": 0.15,
    "level": 0.05,
    "gain": 0.1,
    "start": 0.1,
    "learn": 0.02,
    "forget": 0.002,
}
ITERATIONS = (15, 15, 60)
BLOCK_ENTRIES, MOST_BLOCKS = 100_000, 32


@dataclass(frozen=True)
class HmmFit:
    chains: Chains
    effects: Effects
    spreads: dict[str, float]
    posterior: Posterior


def infer(chains: Chains, effects: Effects) -> Posterior:
    skill = chains.skill
    chain_odds = np.exp(effects["student"][chains.student] + effects["level"][skill])
    return forward_backward(
        chains.bounds,
        chains.correct,
        expit(effects["start"])[skill],
        chains.per_entry(chain_odds) * np.exp(effects["item"])[chains.item],
        np.exp(np.exp(effects["gain"]))[skill],
        chains.per_entry(expit(effects["learn"])[skill]),
        expit(effects["forget"])[chains.pause],
    )


def chain_scores(chains: Chains, effects: Effects, posterior: Posterior) -> Effects:
    """The derivative of each chain's log-likelihood by its skill's effects."""
    return {
        "level": chains.per_chain(posterior.level_score),
        "gain": chains.per_chain(posterior.gain_score) * np.exp(effects["gain"])[chains.skill],
        "start": posterior.start_score,
        "learn": chains.per_chain(posterior.learn_score),
    }


def _totals(chains: Chains, by_chain: Effects, by_item: np.ndarray, by_pause: np.ndarray) -> Effects:
    """Chains are weighted so that an answer with several skills counts once."""
    codes = chains.vocabulary.skill_codes
    return {
        "student": np.bincount(chains.student, chains.weight * by_chain["level"]),
        "item": by_item,
        **{name: np.bincount(chains.skill, chains.weight * values, codes) for name, values in by_chain.items()},
        "forget": by_pause,
    }


def _counts(chains: Chains) -> Effects:
    lengths, weight = np.diff(chains.bounds), chains.per_entry(chains.weight)
    by_chain = {"level": lengths, "gain": lengths, "start": np.ones(len(lengths)), "learn": lengths}
    by_item = np.bincount(chains.item, weight, chains.vocabulary.item_codes)
    return _totals(chains, by_chain, by_item, np.bincount(chains.pause, weight, GAP_BUCKETS))


def _likelihood(chains: Chains, effects: Effects) -> tuple[float, Effects]:
    """The weighted log-likelihood, and its gradient."""
    skill, gain = chains.skill, np.exp(effects["gain"])
    by_chain, item_odds = np.empty((4, len(skill))), np.exp(effects["item"])

    def add_up(block: tuple[int, int]) -> tuple[float, np.ndarray, np.ndarray]:
        own, bounds = slice(*block), chains.bounds[block[0] : block[1] + 1]
        scores, by_item, by_pause = np.empty((4, len(bounds) - 1)), np.zeros_like(item_odds), np.zeros(GAP_BUCKETS)
        total = _sum_scores(
            bounds,
            chains.correct,
            chains.item,
            chains.pause,
            chains.weight[own],
            expit(effects["start"])[skill[own]],
            np.exp(effects["student"][chains.student[own]] + effects["level"][skill[own]]),
            np.exp(gain)[skill[own]],
            expit(effects["learn"])[skill[own]],
            item_odds,
            expit(effects["forget"]),
            (workspace(bounds), scores, by_item, by_pause),
        )
        by_chain[:, own] = scores
        return total, by_item, by_pause

    parts = list(map_in_threads(add_up, _blocks(chains)))
    log_likelihood, by_item, by_pause = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    scores = dict(zip(("level", "gain", "start", "learn"), by_chain, strict=True))
    scores["gain"] *= gain[skill]
    return float(log_likelihood), _totals(chains, scores, by_item, by_pause)


def _blocks(chains: Chains) -> Iterable[tuple[int, int]]:
    """Ranges of chains with about as many entries each. They do not depend on the cores, so neither do the sums."""
    entries = chains.bounds[-1]
    count = min(max(entries // BLOCK_ENTRIES, 1), MOST_BLOCKS)
    return pairwise(np.unique(np.searchsorted(chains.bounds, np.linspace(0, entries, count + 1))).tolist())


@njit(cache=True, nogil=True)
def _sum_scores(
    bounds: np.ndarray,
    correct: np.ndarray,
    item: np.ndarray,
    pause: np.ndarray,
    weight: np.ndarray,
    start: np.ndarray,
    odds: np.ndarray,
    gain: np.ndarray,
    learn: np.ndarray,
    item_odds: np.ndarray,
    forget: np.ndarray,
    outputs: tuple[np.ndarray, ...],
) -> float:
    """`infer` and `chain_scores` in one pass, which keeps nothing for each entry."""
    (work, by_chain, by_item, by_pause), total = outputs, 0.0
    for chain in range(len(start)):
        first, length = bounds[chain], bounds[chain + 1] - bounds[chain]
        for t in range(length):
            work[t, ODDS] = odds[chain] * item_odds[item[first + t]]
            work[t, LEARNING], work[t, FORGETTING] = learn[chain], forget[pause[first + t]]
        log_likelihood, by_chain[2, chain] = run_chain(work, correct, first, length, start[chain], gain[chain])
        total += weight[chain] * log_likelihood
        level_score = gain_score = learn_score = 0.0
        for t in range(length):
            level_score += work[t, LEVEL_SCORE]
            gain_score += work[t, GAIN_SCORE]
            learn_score += work[t, LEARN_SCORE]
            by_item[item[first + t]] += weight[chain] * work[t, LEVEL_SCORE]
            by_pause[pause[first + t]] += weight[chain] * work[t, FORGET_SCORE]
        by_chain[0, chain], by_chain[1, chain], by_chain[3, chain] = level_score, gain_score, learn_score
    return total


def student_information(chains: Chains, effects: Effects) -> np.ndarray:
    """The curvature of each student's log-likelihood in their own effect, with mastery summed out."""
    step = 0.2
    below, above = (
        _likelihood(chains, effects | {"student": effects["student"] + s})[1]["student"] for s in (-step, step)
    )
    return np.maximum((below - above) / (2 * step), 0)


def item_information(chains: Chains, posterior: Posterior) -> np.ndarray:
    return np.bincount(chains.item, chains.share * posterior.level_score**2, chains.vocabulary.item_codes)


def fit_hmm(chains: Chains, stages: tuple[int, ...] = ITERATIONS) -> HmmFit:
    """Maximise the posterior, starting from equal abilities and equal difficulties.

    `stages` are the most iterations of each stage. Priors are estimated again between stages.
    """
    counts = _counts(chains)
    priors = dict(PRIORS)
    effects = {name: np.full(len(count), priors[name][0]) for name, count in counts.items()}
    with track("Fitting students, items and mastery", sum(stages)) as advance:
        for stage, iterations in enumerate(stages):
            if stage:
                priors = _update_priors(chains, effects, priors, counts)
            effects = _maximise(chains, effects, priors, counts, iterations, advance)
    return HmmFit(chains, effects, {name: prior[1] for name, prior in priors.items()}, infer(chains, effects))


def _maximise(
    chains: Chains,
    effects: Effects,
    priors: Priors,
    counts: Effects,
    iterations: int,
    advance: Advance,
) -> Effects:
    sizes = [len(values) for values in effects.values()]
    mean, spread = (np.repeat([priors[name][part] for name in effects], sizes) for part in (0, 1))
    information = np.concatenate([INFORMATION[name] * counts[name] for name in effects])
    scale = (information + spread**-2) ** -0.5

    def unpack(point: np.ndarray) -> Effects:
        # Clipping keeps a wild trial step from overflowing.
        values = np.clip(mean + point * scale, mean - 8 * spread, mean + 8 * spread)
        return dict(zip(effects, np.split(values, np.cumsum(sizes)[:-1]), strict=True))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _likelihood(chains, unpack(point))
        distance = point * scale / spread
        slope = np.concatenate([gradient[name] for name in effects])
        return (distance**2).sum() / 2 - value, (distance / spread - slope) * scale

    start = (np.concatenate(list(effects.values())) - mean) / scale
    return unpack(lbfgs(loss, start, iterations, advance, gtol=0.02, ftol=1e-8))


def _update_priors(chains: Chains, effects: Effects, priors: Priors, counts: Effects) -> Priors:
    """Empirical Bayes. The first priors count as a few observations, which steadies a small log."""
    few, updated = 5, dict(priors)
    information = {
        "student": student_information(chains, effects),
        "item": item_information(chains, infer(chains, effects)),
    }
    for name, values in information.items():
        # MacKay's update, which converges in a step or two where EM's crawls.
        determined = (values / (values + priors[name][1] ** -2)).sum()
        variance = ((effects[name] ** 2).sum() + few * PRIORS[name][1] ** 2) / (determined + few)
        updated[name] = (0.0, float(variance**0.5))
    for name in ("level", "gain", "start", "learn"):
        seen = effects[name][counts[name] > 0]
        updated[name] = (float((seen.sum() + PRIORS[name][0]) / (len(seen) + 1)), PRIORS[name][1])
    return updated
