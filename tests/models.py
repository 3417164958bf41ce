"""Training any registered model quickly."""

import ktkit
from ktkit.models.registry import model_type

SMALL = {"epochs": 2, "state_size": 16, "item_size": 16, "learning_rate": 0.01}


def small_settings(name):
    return {key: value for key, value in SMALL.items() if key in model_type(name).settings_type.model_fields}


def train_small(answers, name, test_fold=0, settings=None, **options):
    return ktkit.train(answers, name, test_fold=test_fold, settings=small_settings(name) | (settings or {}), **options)


def probabilities(answers, model):
    return ktkit.predict(answers, model)["probability"].to_numpy()
