"""Reasons for review that are told from words, and so hold for every scorer."""

import pandas as pd
import pytest

import ktkit
from ktkit.runtime.run import Run
from ktkit.verbatim.base import ScoringTask
from ktkit.verbatim.review import copies_question, negates_idea
from ktkit.verbatim.texts import Answers, Columns
from ktkit.verbatim.words import Language
from tests.verbatim.test_verbatim import RUBRIC, texts


def holds(check, language="en", **cells):
    task = ScoringTask(["0", "1"], Language(language), None, None, None, Run())
    return check(Answers.read(pd.DataFrame([cells]), Columns()), task)[0]


@pytest.mark.parametrize(
    ("text", "reference", "language", "expected"),
    [
        ("Active transport doesn't use energy.", "Active transport uses energy.", "en", True),
        ("I am not sure, but active transport uses energy.", "Active transport uses energy.", "en", False),
        ("Active transport uses energy. Osmosis does not.", "Active transport uses energy.", "en", False),
        ("Passive transport needs energy.", "Passive transport needs no energy.", "en", True),
        ("Passive transport does not need energy.", "Passive transport needs no energy.", "en", False),
        ("Le cuivre ne conduit pas le courant.", "Le cuivre conduit le courant.", "fr", True),
    ],
)
def test_a_negated_idea(text, reference, language, expected):
    assert holds(negates_idea, language, text=text, reference=reference) == expected


def test_hybrid_sends_a_negated_right_answer_for_review():
    scorer = ktkit.train_scorer(texts(120), rubric=RUBRIC, encoder="")
    right = "osmosis is diffusion of water. active transport uses energy"
    scored = scorer.score(pd.DataFrame({"text": [right, right.replace("uses", "never uses")]}), review_below=0)
    assert scored["review_reason"].tolist() == ["", "contradicts an idea"]


@pytest.mark.parametrize("column", ["prompt", "question"])
def test_a_short_question_copied_whole(column):
    assert holds(copies_question, text="what is osmosis", **{column: "What is osmosis?"})
    assert not holds(copies_question, text="osmosis", **{column: "Osmosis or diffusion?"})


def test_an_answer_may_be_its_questions_id():
    assert not holds(copies_question, text="4", question="4")


def test_the_summary_counts_reasons_and_makes_little_of_a_few_marks(run):
    texts(60).to_csv("marked.csv", index=False)
    pd.DataFrame({"text": ["osmosis", "", "a wall"], "level": ["", "1", "0"]}).to_csv("new.csv", index=False)
    said = run("score-verbatim", "new.csv", "--train", "marked.csv", "--encoder", "", "--review-below", 0).output
    assert "Reasons for review: empty (1)." in said
    assert "of 1 text: too few" in said
    assert "qwk" not in said
