"""Bayesian knowledge tracing (Corbett and Anderson, 1995), with forgetting as an option."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ktkit.data.batches import Batch
from ktkit.data.histories import BLANK, Histories
from ktkit.data.vocabulary import NO_SKILL
from ktkit.fitting.chains import Chains
from ktkit.fitting.forward_backward import forward_backward
from ktkit.models.base import Inputs, Model, ModelSettings, State
from ktkit.models.rates import skill_shares
from ktkit.progress import track

# Weak normal priors on the log-odds, which are also what a skill with no answers gets. Mastery adds
# exp(gain) to the log-odds of a guess, so guess + slip stays under 1.
PRIOR_MEANS = {"start": -0.5, "guess": -0.8, "gain": 0.7, "learn": -2.0, "forget": -3.0}
PRIOR_SPREAD, GAIN_SPREAD, MAX_ITERATIONS = 2.0, 0.7, 100


class BktSettings(ModelSettings):
    forgetting: bool = False


class Bkt(Model[BktSettings]):
    """An answer with several skills is evidence on each, and its prediction is the mean of theirs."""

    settings_type = BktSettings

    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        chains, codes = Chains.of_histories(training, self.vocabulary), self.vocabulary.skill_codes
        mean = np.array(list(PRIOR_MEANS.values()))[:, None]
        spread = np.array([GAIN_SPREAD if name == "gain" else PRIOR_SPREAD for name in PRIOR_MEANS])[:, None]
        scale = (0.03 * np.bincount(chains.skill, np.diff(chains.bounds), codes) + spread**-2) ** -0.5

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            distance = (point.reshape(scale.shape) * scale / spread).clip(-5, 5)
            likelihood, slope = self._likelihood(chains, mean + distance * spread)
            return (distance**2).sum() / 2 - likelihood, ((distance / spread - slope) * scale).ravel()

        with track("Fitting each skill", MAX_ITERATIONS) as advance:
            start, options = np.zeros(scale.size), {"maxiter": MAX_ITERATIONS, "ftol": 1e-7}
            result = minimize(loss, start, jac=True, method="L-BFGS-B", options=options, callback=lambda _: advance(1))
        self.learned = self._chances(mean + result.x.reshape(scale.shape) * scale)
        return {}

    def _chances(self, effects: np.ndarray) -> dict[str, np.ndarray]:
        start, guess, gain, learn, forget = effects
        return {
            "start": expit(start),
            "guess": expit(guess),
            "slip": expit(-guess - np.exp(gain)),
            "learn": expit(learn),
            "forget": expit(forget) * self.settings.forgetting,
        }

    def _likelihood(self, chains: Chains, effects: np.ndarray) -> tuple[float, np.ndarray]:
        chances, skill, gain = self._chances(effects), chains.skill, np.exp(effects[2])
        odds, learn, forget = (
            chains.per_entry(v[skill]) for v in (np.exp(effects[1]), chances["learn"], chances["forget"])
        )
        found = forward_backward(
            chains.bounds, chains.correct, chances["start"][skill], odds, np.exp(gain)[skill], learn, forget
        )
        level, by_gain, *moves = map(
            chains.per_chain, (found.level_score, found.gain_score, found.learn_score, found.forget_score)
        )
        scores = found.start_score, level, by_gain * gain[skill], *moves
        return found.log_likelihood.sum(), np.array([np.bincount(skill, score, len(gain)) for score in scores])

    def start(self, students: int) -> State:
        return {"mastery": np.tile(self.learned["start"], (students, 1))}

    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        mastery, chances = state["mastery"].copy(), np.empty(batch.skills.shape)
        guess, slip, learn, forget = (self.learned[name][batch.skills] for name in ("guess", "slip", "learn", "forget"))
        taught = (batch.skills != NO_SKILL) & (batch.correct != BLANK)[..., None]
        students = np.arange(len(mastery))[:, None]
        for step, skills in enumerate(batch.skills.transpose(1, 0, 2)):
            known = mastery[students, skills]
            chances[:, step] = chance = known * (1 - slip[:, step]) + (1 - known) * guess[:, step]
            known *= np.where(batch.correct[:, step, None], (1 - slip[:, step]) / chance, slip[:, step] / (1 - chance))
            known = (known + (1 - known) * learn[:, step]) * (1 - forget[:, step])
            mastery[np.nonzero(taught[:, step])[0], skills[taught[:, step]]] = known[taught[:, step]]
        return (chances * skill_shares(batch.skills)).sum(axis=-1), {"mastery": mastery}

    def mastery(self, state: State) -> np.ndarray:
        return state["mastery"][:, 1:].clip(0, 1)
