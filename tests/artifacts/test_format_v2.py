"""Files of format version 2, made from simulated data. Every release must open them, so never remake them."""

from pathlib import Path

import pandas as pd
import pytest

import ktkit
from ktkit.artifacts.tables import kind_of
from ktkit.data.answers import kept_columns
from ktkit.data.histories import times_are_shown
from tests.support.models import probabilities

FOLDER = Path(__file__).parents[1] / "fixtures" / "v2"
PREDICTIONS = pd.read_csv(FOLDER / "expected-predictions.csv")
CONFIDENCE = pd.read_csv(FOLDER / "expected-confidence.csv")
MASTERY = pd.read_parquet(FOLDER / "mastery.parquet")


@pytest.fixture(scope="module")
def answers():
    return ktkit.read_answers(FOLDER / "data.parquet")[: len(PREDICTIONS)]


def test_the_answers_keep_their_columns(answers):
    assert times_are_shown(answers)
    assert kept_columns(answers) == ["set"]
    assert answers["answer_id"].is_unique


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_model_predicts_and_gives_mastery_as_it_did(answers, name):
    model = ktkit.load_model(FOLDER / f"model-{name}.npz")
    assert probabilities(answers, model) == pytest.approx(PREDICTIONS[name].tolist(), abs=1e-4)
    assert ktkit.estimate_mastery(answers, model)["mastery"].tolist() == pytest.approx(
        list(MASTERY["mastery"]), abs=1e-4
    )


def test_a_state_goes_on_and_knows_its_answers(answers):
    model = ktkit.load_model(FOLDER / "model-ktnet.npz")
    tracer = ktkit.Tracer.load(FOLDER / "state.npz", model)
    assert tracer.feed(answers[3:])["probability"].tolist() == pytest.approx(list(PREDICTIONS["ktnet"][3:]), abs=1e-4)
    assert tracer.mastery()["mastery"].tolist() == pytest.approx(list(MASTERY["mastery"]), abs=1e-4)
    assert len(tracer.recommend("s01", ktkit.Recommender(model)))


@pytest.mark.parametrize("name", CONFIDENCE.filter(regex="hybrid|entailment"))
def test_a_scorer_scores_as_it_did(name):
    """Its pretrained models are tiny, with random weights. A CPU that has bfloat16 runs the tuned encoder in it."""
    pytest.importorskip("transformers", reason="an encoder needs the 'text' extra")
    models = {own: str(FOLDER / own) for own in ["encoder"] + ["entailment"] * (name != "hybrid")}
    scored = ktkit.load_scorer(FOLDER / f"scorer-{name}.npz", **models).score(CONFIDENCE[["text", "reference"]])
    assert scored["confidence"].tolist() == pytest.approx(
        list(CONFIDENCE[name]), abs=0.03 if name == "hybrid" else 1e-4
    )
    assert scored["marked_by"].tolist() == ["person"] * 2 + ["model"] * 4


@pytest.mark.parametrize("name", ["graph.parquet", "graph.npz"])
def test_a_graph_keeps_its_map(name):
    assert ktkit.read_graph(FOLDER / name)["edge"].sum() == 2


@pytest.mark.parametrize("kind", ["ability", "items", "predictions", "mastery", "next", "scores", "skills"])
def test_a_table_says_its_kind(kind):
    assert kind_of(FOLDER / f"{kind}.parquet") == kind
