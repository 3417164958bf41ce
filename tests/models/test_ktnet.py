"""The parts of the default model, and its promise to a small class."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import ktkit
from ktkit.data.batches import Windows
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.ktnet.feature_extractor import FeatureExtractor
from ktkit.models.ktnet.habits import HABITS, habit_features, start_habits
from ktkit.models.ktnet.likeness import Likeness
from ktkit.models.ktnet.network import KtnetSettings
from ktkit.models.ktnet.regression import fit_regression
from ktkit.models.ktnet.trees import fit_trees
from ktkit.runtime.run import Run
from tests.support.models import probabilities, train_small


def rasch_log(students, items, spread=1.0):
    """Each item is a skill of its own."""
    rng = np.random.default_rng(0)
    chance = expit(spread * (rng.normal(size=(students, 1)) + rng.normal(size=items)))
    student, item = np.indices(chance.shape).reshape(2, -1)
    correct = (rng.random(chance.shape) < chance).ravel().astype(int)
    return ktkit.preprocess(pd.DataFrame({"student": student, "skill": item, "correct": correct}))


def test_eight_students_are_enough_to_match_irt_where_irt_is_the_truth():
    answers = rasch_log(108, 100)
    taught = answers["student"].astype(int) < 8
    test = answers[~taught]
    ours, simple = (
        log_loss(test["correct"].astype(int), probabilities(test, train_small(answers[taught], name, test_fold=None)))
        for name in ("ktnet", "irt")
    )
    assert ours < simple + 0.002


def test_no_feature_in_training_tells_the_outcome_of_a_coin_flip():
    answers = rasch_log(20, 400, spread=0)
    histories = Histories.of(answers, vocabulary := Vocabulary.of(answers))
    features = FeatureExtractor.fit(histories, None, KtnetSettings(), vocabulary, Run.resolve({}), True)[1].astype(
        float
    )
    varying = features[:, :-1][:, features[:, :-1].std(axis=0) > 0]
    assert np.abs(np.corrcoef(histories.outcome, varying.T)[0, 1:]).max() < 0.05


def test_likeness_finds_the_items_that_go_together():
    rng = np.random.default_rng(0)
    correct = (rng.random((200, 4)) < 0.5).astype(np.int8)
    correct[:, 3] = correct[:, 0]
    student, item = np.indices(correct.shape).reshape(2, -1)
    parts = student, np.arange(200) % 10, item[:, None] + 1, 5, correct.ravel(), np.full(800, 0.5)
    scores = Likeness.fit(*parts)[1].reshape(correct.shape)
    assert (scores[:, 0] == 0).all()
    assert ((scores[:, 3] > 0) == correct[:, 3]).all()


def test_likeness_ignores_items_that_few_students_met():
    student, item = np.repeat(np.arange(100), 2), np.column_stack([np.ones(100, int), 2 + np.arange(100) // 2])
    parts = student, np.arange(100) % 10, item.reshape(-1, 1), 52, (student % 2).astype(np.int8), np.full(200, 0.5)
    assert len(Likeness.fit(*parts)[0].weights) == 1


@pytest.mark.parametrize("true_weight", [1, 3])
def test_the_regression_leaves_its_prior_only_with_cause(true_weight):
    rng = np.random.default_rng(0)
    features, prior = rng.normal(size=(2000, 20)), np.eye(20)[0]
    correct = rng.random(2000) < expit(true_weight * features[:, 0])
    weights = fit_regression(features, correct, np.arange(2000) % 10, prior)
    assert weights[0] == pytest.approx(true_weight, abs=0.1 if true_weight == 1 else 0.5)


def test_trees_learn_an_interaction_and_refuse_indices_out_of_range():
    features = np.random.default_rng(0).normal(size=(6000, 10)).astype(np.float32)
    correct, rows = (features[:, 0] > 0.3) & (features[:, 1] < 0.5), np.arange(5000)
    trees, added = fit_trees(features[rows], correct[rows], np.zeros(5000), held_out=500, most=100, seed=0)
    assert ((added > 0) == correct[:500]).mean() > 0.95
    assert ((trees.log_odds(features[5000:]) > 0) == correct[5000:]).mean() > 0.95
    with pytest.raises(ValueError, match="do not fit"):
        trees.checked(width=1)


def test_habits_tell_first_tries_from_retries():
    rows = {"student": "a", "item": np.repeat(np.arange(30), 2), "skill": "s", "correct": [0, 1] * 30}
    answers = ktkit.preprocess(pd.DataFrame(rows))
    histories = Histories.of(answers, Vocabulary.of(answers))
    batch, even = Windows(histories, *np.array([[0], [0], [60]])).batch(), np.zeros((1, 60))
    habits = habit_features(batch, even, even, start_habits(1))[0][0]
    # 29 residuals of a half, over their information of a quarter each and the prior's 4.
    assert habits[-2, HABITS["habit_on_first_tries"]][0] == pytest.approx(-14.5 / 11.25)
    assert habits[-2, HABITS["habit_on_retries"]][0] == pytest.approx(14.5 / 11.25)
    assert habits[-2, HABITS["habit_here"]] < -1 < 1 < habits[-1, HABITS["habit_here"]]


def test_networks_trained_side_by_side_are_those_trained_in_turn(answers):
    models = [train_small(answers, "ktnet", jobs=jobs, with_mastery=False) for jobs in (1, 3)]
    assert models[0].provenance.summary["figures"]["networks"] == 4
    assert models[0].digest() == models[1].digest()
