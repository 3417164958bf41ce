"""Choosing the answers that are most worth marking by hand."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer

from ktkit.errors import InputError, UsageError
from ktkit.verbatim.base import ScoringTask
from ktkit.verbatim.design import Design, split_options
from ktkit.verbatim.refinement import Features, level_places
from ktkit.verbatim.registry import BY_MEANING
from ktkit.verbatim.rubric import Rubric
from ktkit.verbatim.texts import Answers, has_column

# Reading is slow, and more candidates than these choose no better.
CANDIDATES_FOR_EACH, FEWEST_CANDIDATES, MOST_CHOSEN = 5, 200, 1000


def choose_texts(table: pd.DataFrame, count: int, *, rubric: Rubric | None = None, **options: Any) -> pd.DataFrame:
    """A sheet to fill in: the rows whose marks would say most about the others, with a blank column `level`.

    Rows that have a mark already stay on the sheet, after those, so that it holds all there is to learn from.

    Args:
        table: A row for each text.
        count: How many to choose. Empty texts and copies are never chosen.
        options: `levels`, the columns, `seed`, `jobs` and the others of `train_scorer`.

    Example:
        >>> ktkit.write_table(ktkit.choose_texts(answers, 30, rubric=rubric), "to-mark.csv")
    """
    if not 1 <= count <= MOST_CHOSEN:
        raise UsageError(f"--choose takes a number from 1 to {MOST_CHOSEN:,}.")
    columns, run, options = split_options(options)
    level = columns.level or "level"
    answers, table = Answers.read(table, columns), table if has_column(table, level) else table.assign(**{level: ""})
    is_marked = (columns.labels(table).text() != "").to_numpy() & (answers.texts != "")
    keys = pd.Series(answers.keys)
    open_rows = np.flatnonzero((answers.texts != "") & ~keys.duplicated() & ~keys.isin(keys[is_marked]))
    if not len(open_rows):
        raise InputError(
            f"Every text is empty or has a mark in '{level}'. For new marks, name a new column in --level."
        )
    rng, most = np.random.default_rng(run.seed), max(FEWEST_CANDIDATES, CANDIDATES_FOR_EACH * count)
    marked = rng.permutation(np.flatnonzero(is_marked))[:most]
    rows = np.concatenate([marked, rng.permutation(open_rows)[:most]])
    task = None
    if options.get("encoder") != "" and ((rubric and rubric.key_ideas) or any(answers.reference)):
        options["model"] = BY_MEANING
        task = Design.choose(None, columns, texts=table, rubric=rubric, **options).task(run)
    with run.limit_threads():
        covariance = _by_meaning(answers[rows], task) if task else _by_words(answers[rows])
        chosen = rows[most_telling(covariance, len(marked), count)]
    return table.iloc[np.concatenate([chosen, np.flatnonzero(is_marked)])]


def _by_meaning(answers: Answers, task: ScoringTask) -> np.ndarray:
    from ktkit.verbatim.by_meaning import describe  # brings in torch

    return covariance_of(describe(answers, task).features)


def covariance_of(features: Features) -> np.ndarray:
    """Weighting each text by its own doubt would choose only middling ones, whose labels mislead about the rest."""
    prior, measures, details = features
    chances, places = softmax(prior, axis=1), level_places(prior.shape[1])
    precision = (chances @ places**2 - (chances @ places) ** 2).mean()
    return precision * (measures @ measures.T + (details @ details.T).toarray())


def _by_words(answers: Answers) -> np.ndarray:
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True).fit_transform(answers.texts)
    return (vectors @ vectors.T).toarray()


def most_telling(covariance: np.ndarray, known: int, count: int) -> list[int]:
    """One at a time, the text whose label would most lessen the doubt about all the texts, in a Gaussian process.

    A label's noise has a variance of 1. The first `known` texts have their labels.
    """
    taken: list[int] = []
    while len(taken) < min(known + count, len(covariance)):
        best = len(taken)
        if best >= known:
            gains = (covariance**2).sum(axis=0) / (1 + covariance.diagonal())
            gains[taken] = -1
            best = int(gains.argmax())
        covariance = covariance - np.outer(covariance[best], covariance[best]) / (1 + covariance[best, best])
        taken.append(best)
    return taken[known:]
