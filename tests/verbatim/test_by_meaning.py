"""Scoring by entailment, with a smaller model than the default."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import ktkit
from ktkit.verbatim.design import MANY_LABELS, Design
from ktkit.verbatim.refinement import Features, Refinement
from ktkit.verbatim.texts import Answers, Columns, Labelled

pytest.importorskip("transformers", reason="entailment needs the 'text' extra")

RECIPES = Path(__file__).parents[2] / "recipes"
RUBRIC, QUIZ = ktkit.read_rubric(RECIPES / "rubrics" / "asap-6.toml"), RECIPES / "examples" / "quiz.csv"
SMALL = "cross-encoder/nli-deberta-v3-xsmall"
WATER, ENERGY = "In osmosis, water moves into the cell.", "Active transport needs the cell's energy."


def table(*texts, **columns):
    return pd.DataFrame({"text": texts, **columns})


@pytest.fixture(scope="module")
def scorer():
    return ktkit.train_scorer(rubric=RUBRIC, entailment=SMALL)


def taught(scorer, labelled):
    return ktkit.Scorer.fit(scorer.design, scorer.system.task, Labelled.of(labelled, scorer.design.levels, Columns()))


def test_ideas_are_counted_and_shown_with_their_sentences(scorer):
    scored = scorer.score(table("Cells divide by mitosis.", f"I think so. {WATER}", f"{WATER}\n- {ENERGY}"))
    assert scored["predicted_level"].tolist() == ["0", "1", "2"]
    assert scored["ideas_found"][0] == ""
    assert scored["ideas_found"][2].splitlines() == [
        f"Osmosis is the movement of water: “{WATER}”",
        f"Active transport uses energy: “{ENERGY}”",
    ]
    assert [len(own.splitlines()) for own in scored["ideas_missing"]] == [8, 7, 6]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (RUBRIC.prompt.upper(), "copies the question"),
        ("osmosis water active transport energy sodium potassium pumps", "a list of keywords"),
        ("Osmosis is not the movement of water. Active transport does not use energy.", "contradicts an idea"),
        ("Napoleon lost at Waterloo in 1815.", "off the subject"),
        (" ", "empty"),
    ],
)
def test_what_should_not_earn_marks_is_caught(scorer, text, reason):
    scored = scorer.score(table(text, "Active transport uses energy."), review_below=0)
    assert reason in scored["review_reason"][0]
    assert scored["needs_review"].tolist() == [True, False]
    assert not scored["share_of_marks"][0] > 0


def test_a_score_does_not_depend_on_other_texts(scorer):
    texts = table(ENERGY, "👩‍🔬 ✅", "é\u0301 漢字", "the", "cell " * 3900)
    together = scorer.score(texts)
    for model in (scorer.system.task.encoder, scorer.system.task.entailment):
        model.known.clear()
    pd.testing.assert_frame_equal(together[:1], scorer.score(texts[:1]), atol=1e-4)


def test_labels_correct_the_rubric_and_are_saved(scorer, tmp_path):
    """This teacher gives two marks for osmosis."""
    osmosis = [
        f"{start} osmosis is the movement of water." for start in ("So", "Well,", "I know", "Also", "And", "Yes")
    ]
    labelled = table(*osmosis, ENERGY, "Cells divide.", level=[2] * 6 + [1, 0])
    new, refined = table("Osmosis is the movement of water.", "Cells grow."), taught(scorer, labelled)
    assert scorer.score(new)["predicted_level"].tolist() == ["1", "0"]
    assert refined.score(new)["predicted_level"].tolist() == ["2", "0"]
    assert taught(scorer, labelled[:1]).score(new)["predicted_level"].tolist() == ["1", "0"]
    refined.save(tmp_path / "scorer.npz")
    pd.testing.assert_frame_equal(ktkit.load_scorer(tmp_path / "scorer.npz").score(new), refined.score(new), atol=1e-4)


def test_refinement_learns_a_level_that_is_out_of_order():
    level = np.arange(300) % 3
    measures = np.column_stack([np.ones(300), 3.0 * (level == 1)])
    features = Features(np.log(np.full((300, 3), 1 / 3)), measures, csr_array((level == 2)[:, None] * 3.0))
    refinement = Refinement(3)
    refinement.fit(features, level)
    assert refinement.probabilities(features)[np.arange(300), level].min() > 0.9


def test_labels_on_weak_answers_leave_a_good_one_alone(scorer):
    weak = [f"The cell membrane {verb} substances." for verb in ("has", "likes", "is near", "touches", "sees", "meets")]
    good = table(f"{WATER} {ENERGY}")
    before, after = (own.score(good).iloc[0] for own in (scorer, taught(scorer, table(*weak, level=0))))
    assert after["predicted_level"] == before["predicted_level"] == "2"
    assert after["probability_2"] == pytest.approx(before["probability_2"], abs=0.05)


@pytest.mark.parametrize(("labels", "expected"), [(0, [0, 1]), (1, [1, 0]), (400, [1, 1])])
def test_a_close_call_goes_to_the_rubric_with_few_labels_and_outward_with_many(labels, expected):
    features = Features(np.log([[0.2, 0.8], [0.8, 0.2]]), np.ones((2, 1)), csr_array((2, 1)))
    refinement = Refinement(2)
    refinement.counts = np.array([labels, 0])
    assert refinement.choose(features, np.array([[0.53, 0.47], [0.47, 0.53]])).tolist() == expected


def test_words_that_the_prompt_gives_away_count_for_less(scorer):
    design, task = scorer.design.model_copy(update={"rubric": None}), replace(scorer.system.task, rubric=None)
    answers = table("Copper wires are used.", reference="Copper wires conduct electricity.")
    by_reference = ktkit.Scorer.fit(design, task, None)
    asked = by_reference.score(answers.assign(prompt="Why are copper wires used?"))
    assert asked["probability_0"][0] > by_reference.score(answers)["probability_0"][0] + 0.05


def test_a_quiz_goes_from_texts_to_mastery(run):
    run("score-verbatim", QUIZ, "--entailment", SMALL, "--jobs", 1)
    scored = pd.read_parquet("levels.parquet").set_index(["student", "question"])
    assert scored["predicted_level"]["s1"].eq("1").all()
    assert scored["predicted_level"]["s6"].dropna().eq("0").all()
    assert scored["needs_review"]["s6"].all()
    run("preprocess", "levels.parquet")
    answers = pd.read_parquet("data.parquet").set_index(["student", "item"])
    assert answers["correct"]["s2"].tolist() == scored["share_of_marks"]["s2"].tolist()
    run("train", "data.parquet", "--model", "bkt")
    run("predict", "data.parquet", "--model", "model.npz", "--mastery", "mastery.csv")
    mastery = pd.read_csv("mastery.csv").groupby("student")["mastery"].mean()
    assert mastery["s1"] > mastery["s6"]


def test_whole_questions_are_held_out(run):
    quiz = ktkit.read_texts(QUIZ).query("student in ('s1', 's5', 's6')")
    quiz = quiz.assign(
        level=quiz["student"].eq("s1").astype(int), text=quiz["text"].mask(quiz["student"] == "s5", "Eh?")
    )
    quiz.to_csv("quiz.csv", index=False)
    options = "--cross-validate", "--group", "question", "--by", "skill", "--entailment", SMALL, "--folds", 3, "--json"
    found = json.loads(run("score-verbatim", "quiz.csv", *options, "--jobs", 1).stdout)["agreement"]
    folds = pd.read_parquet("levels.parquet").groupby("question")["scored_in_fold"]
    assert (folds.nunique().max(), folds.first().nunique()) == (1, 3)
    assert found["model"]["accuracy"] > 0.9
    assert [row["group"] for row in found["by"]] == ["cells", "circuits"]


def test_a_mark_belongs_to_its_question(scorer):
    references = {"question": ["a", "b"], "reference": [WATER, ENERGY]}
    design, task = scorer.design.model_copy(update={"rubric": None}), replace(scorer.system.task, rubric=None)
    labelled = Labelled.of(table(WATER, WATER, level=["3", ""], **references), design.levels, Columns())
    by_reference, both = ktkit.Scorer.fit(design, task, labelled), table(WATER, WATER, **references)
    assert by_reference.score(both)[["final_level", "marked_by"]].to_numpy().tolist() == [
        ["3", "person"],
        ["0", "model"],
    ]
    assert by_reference.has_learned(Answers.read(both, Columns())).tolist() == [True, False]
    with pytest.raises(ktkit.InputError, match="no reference answer"):
        by_reference.score(both.assign(reference=[WATER, ""]))
    with pytest.raises(ktkit.InputError, match="several reference answers"):
        scorer.score(both)


def test_the_sheet_covers_each_kind_of_answer():
    kinds = ["I was away.", WATER, ENERGY]
    answers = table(*(f"{kind} {end}" for kind in kinds for end in ("So.", "Yes.", "Well.")), kind=np.repeat(kinds, 3))
    assert set(ktkit.choose_texts(answers, 3, rubric=RUBRIC, entailment=SMALL)["kind"]) == set(kinds)


def test_the_defaults_follow_what_is_given():
    def chosen(count, **options):
        labelled = table(*map(str, range(count)), level=np.arange(count) % 2, **options.pop("columns", {}))
        return Design.choose(labelled if count else None, Columns(), **options)

    assert [chosen(count, rubric=RUBRIC).model for count in (0, 30, MANY_LABELS)] == [*["entailment"] * 2, "hybrid"]
    assert chosen(30).model == "hybrid"
    assert chosen(400, columns={"reference": [WATER, ENERGY] * 200}).model == "entailment"
    french = chosen(0, rubric=ktkit.read_rubric(RECIPES / "rubrics" / "asap-2-french.toml"))
    assert "xnli" in french.entailment and "multilingual" in french.encoder


def test_marks_in_the_table_need_their_scale():
    marked = table(WATER, ENERGY, "Eh?", reference=WATER, level=["2", "1", ""])
    with pytest.raises(ktkit.InputError, match="--levels"):
        Design.choose(None, Columns(), texts=marked)
    assert Design.choose(None, Columns(level=""), texts=marked).levels == ["0", "1"]
    assert Design.choose(None, Columns(), texts=marked[1:]).levels == ["0", "1"]


def test_a_model_that_does_not_tell_entailment_is_refused(scorer):
    with pytest.raises(ktkit.InputError, match="--entailment"):
        ktkit.train_scorer(rubric=RUBRIC, entailment=scorer.design.encoder)
