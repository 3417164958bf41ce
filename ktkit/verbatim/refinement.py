"""Correcting a judgement by labels. With few of them it hardly moves, and with none it stays as it was.

An adjacent-category logit is added to the judgement's log probabilities. Every weight has a standard normal prior,
so the scale of a feature says how far it may move a level.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from ktkit.verbatim.base import Arrays

# Prior spreads: of the trust in the judgement, and of what a measure does to the middle levels and to any one level.
TRUST_SPREAD, MIDDLE_SPREAD, LEVEL_SPREAD = 0.15, 0.2, 0.4
# How far from a half the median's cut is moved, and with how many labels its two reasons count alike.
LEEWAY, EVEN_LABELS = 0.1, 10
LEARNED = ("used", "weights", "counts")


class Features(NamedTuple):
    prior: np.ndarray
    """The judgement without labels, as log probabilities of shape (answers, levels)."""
    measures: np.ndarray
    """A few, each of which may favour any level."""
    details: csr_array
    """Many, each of which can only raise or lower the level."""


def level_places(count: int) -> np.ndarray:
    """Centred. Neighbours lie closer on a longer scale, where a label says more."""
    return (np.arange(count) - (count - 1) / 2) / np.sqrt(count - 1)


def _chances_up_to(probabilities: np.ndarray) -> np.ndarray:
    return probabilities.cumsum(axis=1)[:, :-1]


class Refinement:
    def __init__(self, levels: int) -> None:
        self._places = places = level_places(levels)
        middle = (places**2).mean() - places**2
        self._shapes = np.vstack([places, MIDDLE_SPREAD * middle, LEVEL_SPREAD * np.eye(levels)])
        self.used, self.weights, self.counts = np.empty(0, dtype=int), np.empty(0), np.zeros(levels)

    def fit(self, features: Features, level: np.ndarray) -> None:
        self.used = np.unique(features.details.indices)
        features = features._replace(details=features.details[:, self.used])
        truth = np.eye(len(self._places))[level]
        self.counts = truth.sum(axis=0)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(self._logits(features, weights), axis=1)
            errors = np.exp(logs) - truth
            slopes = [
                [TRUST_SPREAD * (errors * features.prior).sum()],
                (features.measures.T @ errors @ self._shapes.T).ravel(),
                features.details.T @ (errors @ self._places),
            ]
            return weights @ weights / 2 - (logs * truth).sum(), weights + np.concatenate(slopes)

        size = 1 + features.measures.shape[1] * len(self._shapes) + len(self.used)
        self.weights = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"maxiter": 500}).x

    def probabilities(self, features: Features) -> np.ndarray:
        if not len(self.weights):
            return softmax(features.prior, axis=1)
        return softmax(self._logits(features._replace(details=features.details[:, self.used]), self.weights), axis=1)

    def choose(self, features: Features, probabilities: np.ndarray) -> np.ndarray:
        """The median, with a close call settled for the unlabelled judgement while labels are few.

        As they grow, it is settled away from their mean: calibrated levels crowd the middle, and raters' do not.
        """
        if not (labels := self.counts.sum()):
            return (_chances_up_to(probabilities) < 0.5).sum(axis=1)
        to_judgement = np.sign(0.5 - _chances_up_to(softmax(features.prior, axis=1)))
        levels = np.arange(len(self.counts))
        outward = np.sign(levels[:-1] + 0.5 - self.counts @ levels / labels)
        lean = (EVEN_LABELS * to_judgement + labels * outward) / (EVEN_LABELS + labels)
        return (_chances_up_to(probabilities) < 0.5 + LEEWAY * lean).sum(axis=1)

    def _logits(self, features: Features, weights: np.ndarray) -> np.ndarray:
        trust, of_measures, of_details = np.split(weights, [1, len(weights) - len(self.used)])
        logits = features.prior * (1 + TRUST_SPREAD * trust)
        logits += features.measures @ of_measures.reshape(-1, len(self._shapes)) @ self._shapes
        return logits + np.outer(features.details @ of_details, self._places)

    def state_dict(self) -> Arrays:
        return {name: getattr(self, name) for name in LEARNED}

    def load_state_dict(self, arrays: Arrays) -> None:
        for name in LEARNED:
            setattr(self, name, arrays[name])
