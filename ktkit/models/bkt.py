"""Bayesian knowledge tracing (Corbett and Anderson, 1995), with forgetting as an option."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit

from ktkit.data.batches import Batch, State
from ktkit.data.histories import Histories
from ktkit.models.base import Inputs, Model, ModelSettings
from ktkit.models.search_space import SearchSpace
from ktkit.stats.bkt_filter import CHANCES, GUESS, LEARN, SLIP, START, SortedChains, follow, longest_first, score_skills
from ktkit.stats.chains import Chains

# Weak normal priors on the log-odds of each chance's share of its limit. A skill with no answers gets their mean.
PRIOR_MEAN, PRIOR_SPREAD = np.array([-0.3, 0.3, -0.5, -0.5, -3.0]), np.array([2.0, 2.0, 2.0, 2.0, 2.0])
# Beyond a half, those who lack a skill would mostly answer right, or those who have it mostly wrong.
MOST_GUESS = MOST_SLIP = 0.5
MAX_STEPS, LONGEST_STEP, TOLERANCE = 100, 1.0, 1e-3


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
        chains, codes = longest_first(Chains.of_histories(training, self.vocabulary)), self.vocabulary.skill_codes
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

    def _posterior(self, chains: SortedChains, effects: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each active skill's log-posterior, with its gradient and information."""
        chances, distance = self._chances(effects), (effects - PRIOR_MEAN) / PRIOR_SPREAD
        value, score, information = score_skills(chains, chances, active)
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
        return follow(skills, correct, chances, mastery), {"mastery": mastery}

    def mastery(self, state: State) -> np.ndarray:
        return state["mastery"][:, 1:].clip(0, 1)

    def parameters(self, histories: Histories) -> pd.DataFrame:
        return pd.DataFrame({"skill": self.vocabulary.skills} | {name: self.learned[name][1:] for name in CHANCES})
