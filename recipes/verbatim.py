"""Scorers of texts on ASAP-SAS. Prints the tables of docs/texts.md.

Usage: python recipes/verbatim.py paper|default|french [--prompt 2|6] [--labels N] [--jobs N]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from known_worlds import data_folder

import ktkit
from ktkit.fitting.run import Run
from ktkit.verbatim.agreement import report
from ktkit.verbatim.hybrid import Hybrid
from ktkit.verbatim.registry import SYSTEMS
from ktkit.verbatim.scorer import Design
from ktkit.verbatim.texts import Labelled

LEVELS = list("0123")
BALANCED = {f"cnn-expert-att, {way}": ("cnn-expert-att", {"balance": way}) for way in ("weights", "oversample")}


def read(name: str) -> pd.DataFrame:
    return ktkit.read_texts(data_folder() / "text" / f"asap-{name}.csv")


def rubric_of(name: str) -> object:
    return ktkit.read_rubric(Path(__file__).parent / "rubrics" / f"asap-{name}.toml")


def show(label: str, scored: pd.DataFrame) -> dict:
    found = report(scored, LEVELS, "level")
    figures = [
        f"{name} {found['model'][name]:.3f}" for name in ("qwk", "accuracy", "within_one", "macro_f1", "weighted_f1")
    ]
    by_level = " ".join(f"{row['f1']:.2f}" for row in found["model"]["by_level"])
    print(f"{label}: {', '.join(figures)}, ece {found['calibration_error']:.3f}, F1 by level {by_level}", flush=True)
    return found


def paper(prompt: str, labels: list[int], jobs: int) -> None:
    for label, (name, settings) in ({name: (name, {}) for name in SYSTEMS if name != "hybrid"} | BALANCED).items():
        scorer = ktkit.train_scorer(read(f"{prompt}-train"), rubric=rubric_of(prompt), model=name, settings=settings)
        show(f"prompt {prompt}, {label}", scorer.score(read(f"{prompt}-test")))
    scorer = ktkit.train_scorer(read(f"{prompt}-train"), rubric=rubric_of(prompt), encoder="")
    show(f"prompt {prompt}, hybrid with no encoder", scorer.score(read(f"{prompt}-test")))


def default(prompt: str, labels: list[int], jobs: int) -> None:
    """The rubric reaches only the head, so one training of the readers serves both with and without it."""
    training, test = read(f"{prompt}-train"), read(f"{prompt}-test")
    for count in labels:
        started = time.perf_counter()
        design = Design.choose(training, rubric=rubric_of(prompt))
        task = design.task(Run(jobs=jobs))
        labelled = Labelled.of(
            training.sample(min(count, len(training)), random_state=0), LEVELS, "text", "level", None
        )
        scorer = ktkit.Scorer.fit(design, task, labelled)
        trained, scored = time.perf_counter(), scorer.score(test)
        speed = len(test) / (time.perf_counter() - trained)
        label = f"prompt {prompt}, {len(labelled)} labels"
        found = show(f"{label}, rubric", scored)
        marked = scored["needs_review"].mean()
        print(f"  trained in {trained - started:.0f} s, {speed:.0f} texts a second, {marked:.0%} marked for review")
        print(
            "  accuracy of the rest:",
            {row["share_reviewed"]: round(row["accuracy_of_the_rest"], 3) for row in found["review"]},
        )
        plain = Hybrid(replace(task, rubric=None), scorer.system.settings)
        plain.ngrams, plain.tuned = scorer.system.ngrams, scorer.system.tuned
        plain.fit_head(labelled, scorer.system.held_out)
        show(f"{label}, no rubric", replace(scorer, system=plain).score(test))


def french(prompt: str, labels: list[int], jobs: int) -> None:
    table, rubric = read("2-french"), rubric_of("2-french")
    show("French, rubric alone", ktkit.train_scorer(rubric=rubric).score(table))
    show("French, no encoder, no rubric", ktkit.cross_validate_texts(table, encoder="", folds=3))
    show("French, no encoder", ktkit.cross_validate_texts(table, rubric=rubric, encoder="", folds=3))
    show("French, default", ktkit.cross_validate_texts(table, rubric=rubric, folds=3, jobs=jobs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["paper", "default", "french"])
    parser.add_argument("--prompt", action="append")
    parser.add_argument("--labels", action="append", type=int)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    for prompt in ["2"] if options.part == "french" else options.prompt or ["2", "6"]:
        globals()[options.part](prompt, options.labels or [10_000, 200, 50], options.jobs)
