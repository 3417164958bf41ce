"""The simple model that ktnet rests on: a logistic regression, with the features that only it needs.

In a small log it starts from `irt`, and elsewhere from the peers' success on the item.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from ktkit.artifacts.arrays import join_parts, take_part
from ktkit.data.batches import Batch, State
from ktkit.data.histories import BLANK, Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.base import Inputs
from ktkit.models.features.columns import FeatureColumns
from ktkit.models.irt import Irt, IrtSettings
from ktkit.models.ktnet.likeness import Likeness
from ktkit.models.ktnet.regression import fit_regression, regression_log_odds
from ktkit.models.ktnet.target_encoder import GROUPS, labelled_sample
from ktkit.models.rollout import predict_steps
from ktkit.runtime.run import Run

LINEAR = FeatureColumns(irt_residual=1, like_items=1, like_skills=1, linear_logit=1)
# With more answers than this, `irt` adds too little to pay for its fits.
SMALL_LOG = 30_000
# Each is a union of the target encoder's groups.
IRT_FOLDS = GROUPS // 2


@dataclass(frozen=True)
class LinearModel:
    """It fills in the LINEAR columns of features that have all their others."""

    columns: FeatureColumns
    irt: Irt | None
    first_weights: np.ndarray
    """Of a regression without likeness, whose residuals likeness is measured in."""
    likenesses: dict[str, Likeness]
    weights: np.ndarray

    @classmethod
    def fit(
        cls,
        histories: Histories,
        features: np.ndarray,
        columns: FeatureColumns,
        vocabulary: Vocabulary,
        run: Run,
        with_irt: bool,
        with_likeness: bool,
    ) -> Self:
        student, groups, irt = histories.student, np.arange(len(histories.students)) % GROUPS, None
        if with_irt:
            irt, chance = _cross_fit_irt(histories, vocabulary, run)
            features[:, columns["irt_residual"]] = residual_logit(chance, features, columns)
        prior = np.zeros(columns.width)
        prior[columns["usual_logit"]] = prior[columns["irt_residual"]] = 1
        sample = labelled_sample(histories)

        def regress(rows: np.ndarray) -> np.ndarray:
            return fit_regression(features[rows], histories.outcome[rows], groups[student[rows]], prior)

        first_weights, likenesses = regress(sample), {}
        chance = expit(regression_log_odds(features, first_weights))
        correct = np.where(histories.update_mask, histories.outcome, np.int8(BLANK))
        sizes = {"like_items": vocabulary.item_codes}
        if not set(vocabulary.items).issuperset(vocabulary.skills):
            sizes["like_skills"] = vocabulary.skill_codes
        for name, size in sizes.items() if with_likeness else ():
            codes = histories.item[:, None] if name == "like_items" else histories.skill_sets[histories.skill_set]
            likenesses[name], features[:, columns[name]] = Likeness.fit(student, groups, codes, size, correct, chance)
        weights = regress(sample)
        features[:, columns["linear_logit"]] = regression_log_odds(features, weights)
        return cls(columns, irt, first_weights, likenesses, weights)

    def start(self, students: int) -> State:
        levels = {name: likeness.start(students) for name, likeness in self.likenesses.items()}
        return levels | (self.irt.start(students) if self.irt else {})

    def fill_in(self, features: np.ndarray, batch: Batch, state: State) -> State:
        """Returns its own part of the new state."""
        columns = self.columns
        after: State = {}
        if self.irt:
            chance, after = self.irt.predict(batch, state)
            features[..., columns["irt_residual"]] = residual_logit(chance, features, columns)
        chance = expit(regression_log_odds(features, self.first_weights))
        for name, likeness in self.likenesses.items():
            codes = batch.item if name == "like_items" else batch.skills
            features[..., columns[name]], after[name] = likeness.score(codes, batch.correct, chance, state[name])
        features[..., columns["linear_logit"]] = regression_log_odds(features, self.weights)
        return after

    def state_dict(self) -> dict[str, np.ndarray]:
        parts = {name: vars(likeness) for name, likeness in self.likenesses.items()}
        parts["linear"] = {"first_weights": self.first_weights, "weights": self.weights}
        parts["irt"] = self.irt.state_dict() if self.irt else {}
        return join_parts(parts)

    @classmethod
    def from_state_dict(
        cls, arrays: dict[str, np.ndarray], columns: FeatureColumns, vocabulary: Vocabulary, run: Run
    ) -> Self:
        """Takes its own out of `arrays`."""
        irt = None
        if learned := take_part(arrays, "irt"):
            irt = Irt(IrtSettings(), vocabulary, run)
            irt.load_state_dict(learned)
        likenesses = {name: Likeness(**own) for name in LINEAR.widths if (own := take_part(arrays, name))}
        return cls(columns, irt, likenesses=likenesses, **take_part(arrays, "linear"))


def needs_irt(histories: Histories) -> bool:
    """It takes three students: one to validate, one to leave out, and one to fit."""
    return len(histories.students) >= 3 and histories.labelled.sum() <= SMALL_LOG


def residual_logit(chance: np.ndarray, features: np.ndarray, columns: FeatureColumns) -> np.ndarray:
    """How far another model's log-odds are from the usual ones."""
    return logit(chance.clip(0.003, 0.997)) - features[..., columns["usual_logit"]]


def _cross_fit_irt(histories: Histories, vocabulary: Vocabulary, run: Run) -> tuple[Irt, np.ndarray]:
    """A fit to everyone, and each step's chance from a fit that leaves its student out."""

    def fit(taught: Histories) -> Irt:
        model = Irt(IrtSettings(), vocabulary, run)
        model.fit(taught, taught, Inputs())
        return model

    fold, chance = histories.student % IRT_FOLDS, np.empty(len(histories.row))
    for number in np.unique(fold):
        chance[fold == number] = predict_steps(fit(histories.select(fold != number)), histories.select(fold == number))
    return fit(histories), chance
