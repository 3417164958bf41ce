"""Scoring texts with few labels or none, and on questions never seen. Prints the figures of docs/texts.md."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import ktkit
from ktkit.verbatim.agreement import agreement
from ktkit.verbatim.by_meaning import describe
from ktkit.verbatim.choosing import covariance_of, most_telling
from ktkit.verbatim.refinement import Features, Refinement
from ktkit.verbatim.texts import Columns, Labelled
from recipes.benchmarks.datasets import data_folder

PARTS = ["rubric", "luck", "no-rubric", "french", "scientsbank", "mohler"]
THREE_WAY = ["contradictory", "incorrect", "correct"]
CHOSEN, RUNS, CLASS, TRAINING = 30, 5, 150, 300
DRAWS, DRAWN_FROM = range(100, 200), {"2": 500, "6": 900}


def asap(name: str) -> pd.DataFrame:
    return ktkit.read_texts(data_folder() / "text" / f"asap-{name}.csv")


def rubric_of(name: str) -> object:
    return ktkit.read_rubric(Path(__file__).parents[1] / "rubrics" / f"asap-{name}.toml")


def show(label: str, scored: pd.DataFrame, level: str = "level", **options: str) -> dict:
    levels = [name.removeprefix("probability_") for name in scored.filter(like="probability_")]
    found = ktkit.measure_agreement(scored, levels, level, **options)
    figures = [
        f"{name} {found['model'][name]:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"
        for name, interval in found["intervals"].items()
        if interval
    ]
    is_right, marked = scored["predicted_level"] == scored["final_level"], scored["needs_review"]
    print(
        f"{label}, {found['model']['texts']} texts: {', '.join(figures)}, ece {found['calibration_error']:.3f}, "
        f"{marked.mean():.0%} to review, right: {is_right[marked].mean():.2f} of those, "
        f"{is_right[~marked].mean():.2f} of the rest",
        flush=True,
    )
    return found


def taught(scorer: ktkit.Scorer, labelled: pd.DataFrame, level: str = "level") -> ktkit.Scorer:
    """The same scorer with other labels. It shares the models, which remember the texts that they have read."""
    texts = Labelled.of(labelled, scorer.design.levels, Columns(level=level))
    return ktkit.Scorer.fit(scorer.design, scorer.system.task, texts)


def with_a_rubric(prompt: str, jobs: int) -> None:
    """Each run is another class of `CLASS` among `TRAINING` texts, and `CHOSEN` of the class get labels."""
    rubric, training, test = rubric_of(prompt), asap(f"{prompt}-train"), asap(f"{prompt}-test")
    scorer = ktkit.train_scorer(rubric=rubric, jobs=jobs)
    show(f"prompt {prompt}, rubric alone", scorer.score(test))
    show(f"prompt {prompt}, {TRAINING} labels", taught(scorer, training.sample(TRAINING, random_state=0)).score(test))
    kappas = []
    for run in range(RUNS):
        pool = training.sample(TRAINING, random_state=0).sample(CLASS, random_state=run)
        sheet = ktkit.choose_texts(pool[["text"]], CHOSEN, rubric=rubric, jobs=jobs)
        found = show(f"prompt {prompt}, {CHOSEN} chosen", taught(scorer, pool.loc[sheet.index]).score(test))
        at_random = show(f"prompt {prompt}, {CHOSEN} at random", taught(scorer, pool[:CHOSEN]).score(test))
        kappas.append([found["model"]["qwk"], at_random["model"]["qwk"]])
    print(f"prompt {prompt}, mean QWK of chosen and of random labels: {np.mean(kappas, axis=0).round(3)}")


def luck_of_the_labels(prompt: str, jobs: int) -> None:
    """On training texts alone: what `CHOSEN` labels from a class add to the QWK of the other texts, in many draws."""
    scorer = ktkit.train_scorer(rubric=rubric_of(prompt), jobs=jobs)
    levels, table = scorer.design.levels, asap(f"{prompt}-train").sample(DRAWN_FROM[prompt], random_state=0)
    texts = Labelled.of(table, levels, Columns())
    features, gains = describe(texts, scorer.system.task).features, []

    def of(rows: np.ndarray) -> Features:
        return Features(*(part[rows] for part in features))

    def qwk(refinement: Refinement, rows: np.ndarray) -> float:
        chosen = refinement.choose(of(rows), refinement.probabilities(of(rows)))
        return agreement(texts.level[rows], chosen, levels)["qwk"]

    for draw in DRAWS:
        pool, others = np.split(np.random.default_rng(draw).permutation(len(texts)), [CLASS])
        marked, refined = pool[most_telling(covariance_of(of(pool)), 0, CHOSEN)], Refinement(len(levels))
        refined.fit(of(marked), texts.level[marked])
        gains.append(qwk(refined, others) - qwk(Refinement(len(levels)), others))
    losses = sum(gain < 0 for gain in gains)
    print(f"prompt {prompt}, gain: mean {np.mean(gains):.3f}, least {min(gains):.3f}, a loss in {losses} draws")


def with_no_rubric(prompt: str, jobs: int) -> None:
    training, test = asap(f"{prompt}-train"), asap(f"{prompt}-test")
    for count in (50, 200):
        scorer = ktkit.train_scorer(training.sample(count, random_state=0), jobs=jobs)
        show(f"prompt {prompt}, {count} labels and no rubric", scorer.score(test))


def french(jobs: int) -> None:
    table, rubric = asap("2-french"), rubric_of("2-french")
    scorer = ktkit.train_scorer(rubric=rubric, jobs=jobs)
    show("French, rubric alone", scorer.score(table))
    chosen = ktkit.choose_texts(table[["text"]], CHOSEN, rubric=rubric, jobs=jobs).index
    show(f"French, {CHOSEN} chosen", taught(scorer, table.loc[chosen]).score(table.drop(chosen)))
    show("French, three folds", ktkit.cross_validate_texts(table, rubric=rubric, folds=3, jobs=jobs))
    show("French, three folds, n-grams alone", ktkit.cross_validate_texts(table, encoder="", folds=3))


def some_of_each_question(table: pd.DataFrame, count: int) -> pd.DataFrame:
    return table.sample(frac=1, random_state=0).groupby("question").head(count)


def scientsbank(each: int, jobs: int) -> None:
    table = ktkit.read_texts(data_folder() / "text" / "scientsbank.csv.gz")
    training = some_of_each_question(table.query("split == 'train'"), each)
    test = table.query("split == 'test-unseen-questions'")
    show("SciEntsBank, two-way, no labels", ktkit.train_scorer(texts=test, jobs=jobs).score(test), group="question")
    scorer = ktkit.train_scorer(training, level="label", levels=THREE_WAY, jobs=jobs)
    scored = scorer.score(test, level="label")
    show(f"SciEntsBank, three-way, {len(training)} labels", scored, "label", group="question")


def mohler(each: int, jobs: int) -> None:
    table = some_of_each_question(ktkit.read_texts(data_folder() / "text" / "mohler.csv.gz"), each)
    options = {"levels": [f"{half / 2:g}" for half in range(11)], "jobs": jobs}
    show("Mohler, no labels", ktkit.train_scorer(texts=table, **options).score(table), group="question")
    scored = ktkit.cross_validate_texts(table, group="question", **options)
    show("Mohler, unseen questions", scored, group="question")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--each", type=int, help="Answers to each question, in place of the few that are quick.")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    parts = options.parts or PARTS
    for prompt in "26" if "rubric" in parts else "":
        with_a_rubric(prompt, options.jobs)
    for prompt in "26" if "luck" in parts else "":
        luck_of_the_labels(prompt, options.jobs)
    for prompt in "26" if "no-rubric" in parts else "":
        with_no_rubric(prompt, options.jobs)
    if "french" in parts:
        french(options.jobs)
    if "scientsbank" in parts:
        scientsbank(options.each or 6, options.jobs)
    if "mohler" in parts:
        mohler(options.each or 3, options.jobs)
