"""Every model's predictions for the same held-out answers, and their scores by fold."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd
from pydantic import Field

from ktkit.artifacts.fitted_on import fitted_rows
from ktkit.artifacts.hashing import hash_bytes, hash_table
from ktkit.artifacts.provenance import KNOWN_ORIGIN, provenance_of, stamp
from ktkit.artifacts.schemas.graph import GraphProvenance
from ktkit.artifacts.schemas.scores import ScoresProvenance
from ktkit.artifacts.sources import PathLike
from ktkit.causality.graph import check_graph, known_edges
from ktkit.data.answers import check_answers
from ktkit.data.dates import read_date
from ktkit.data.vocabulary import Vocabulary
from ktkit.errors import InputError, UsageError
from ktkit.evaluation import caveats
from ktkit.evaluation.cross_validation import (
    CrossValidation,
    FoldResult,
    FoldTask,
    Variant,
    most_fits,
    rows_of_students,
    share_settings,
)
from ktkit.evaluation.entries import Entries, ModelSpecs
from ktkit.evaluation.fold_scores import answer_facts, score_folds
from ktkit.evaluation.look_ahead import own_model_leaks
from ktkit.evaluation.scored_rows import rows_asked_for, rows_to_score
from ktkit.evaluation.splits import POOLED, Split, scorable_rows
from ktkit.experts.base import Expert
from ktkit.experts.reading import pack_expert
from ktkit.ingest.external_predictions import match_predictions
from ktkit.models.registry import BASELINE_MODEL, recorded_name
from ktkit.pipeline.prediction import probabilities_for
from ktkit.pipeline.search import check_budget
from ktkit.runtime.run import Run
from ktkit.runtime.workers import open_workers
from ktkit.serving.tracer import Tracer
from ktkit.settings import Settings

log = logging.getLogger(__name__)


class CrossValidationOptions(TypedDict, total=False):
    """The keywords that `evaluate` and `ablate` share."""

    test_folds: Sequence[int]
    """The folds to score. By default, all."""
    settings: Mapping[str, Any] | None
    """A plain key goes to every model that has it, and `dkt.window` to one."""
    graph: pd.DataFrame | None
    """For the models that take one, in place of mining each fold's. It must not be fitted on a test student."""
    expert: Expert | None
    cache: PathLike | None
    """A folder that keeps finished folds."""
    seed: int
    device: str
    jobs: int | None
    """The cores that fit folds side by side. By default, all."""
    cluster: str | None
    """The address of a Dask scheduler."""
    tune: int
    """Trials in a search for each model's settings, within each fold's training students."""
    repeats: int
    """Fits of each model and fold, with successive seeds."""
    horizon: int
    """Predict each answer from those that lie this many or more before it."""


class _Counts(Settings):
    tune: int = 0
    repeats: int = Field(1, ge=1, le=100)
    horizon: int = Field(1, ge=1, le=100_000)


class SavedState(NamedTuple):
    """What a model knows of the answers before these. Its file is only read."""

    path: PathLike
    overlaps: bool | None


class HeldOut(NamedTuple):
    """`facts` and `probabilities` have a row for each scored answer, and the second a column for each model."""

    facts: pd.DataFrame
    probabilities: pd.DataFrame
    scores: pd.DataFrame
    provenance: ScoresProvenance
    repeats: Sequence[pd.DataFrame] = ()
    """`probabilities` for each further seed, of the models that were fitted again."""

    @property
    def by_seed(self) -> list[pd.DataFrame]:
        return [self.probabilities, *self.repeats]


@dataclass(frozen=True)
class _Rows:
    """Which rows are scored, and in which fold."""

    fold: np.ndarray
    after: pd.Timestamp | None
    scorable: np.ndarray
    scored: np.ndarray
    of_fitted: dict[str, np.ndarray]
    """The scored rows of each entry that is fitted already."""

    @cached_property
    def splits(self) -> list[Split]:
        return [Split(number, self.after) for number in np.unique(self.fold[self.scored]).tolist()]


def predict_held_out(
    answers: pd.DataFrame,
    models: ModelSpecs | Entries,
    test_after: str | datetime | None = None,
    state: SavedState | None = None,
    **options: Unpack[CrossValidationOptions],
) -> HeldOut:
    run, counts = _resolve(options)
    entries = models if isinstance(models, Entries) else Entries.of(models)
    expert, graph, cache = options.get("expert"), options.get("graph"), options.get("cache")
    answers = expert.attach(check_answers(answers)) if expert else check_answers(answers)
    _refuse_conflicts(entries, counts, state, "expert" in answers)
    fed = Tracer.load(state.path, *entries.trained.values()).feed(answers, overlaps=state.overlaps) if state else None
    rows = _choose_rows(answers, entries, fed, options.get("test_folds", ()), test_after)
    if expert:
        expert.refuse_fitted(answers, rows.scored)
    variants = share_settings(_with_baseline(answers, entries, rows), options.get("settings") or {})
    graph = None if graph is None else check_graph(graph)
    edges = None if graph is None else _edges_to_share(graph, answers, rows.scored)

    given = _given_probabilities(answers, entries, rows, fed, counts.horizon)
    most = most_fits(answers, variants, run, options.get("jobs"))
    with open_workers(run.jobs, options.get("cluster"), most) as workers:
        folder, data_hash = Path(cache) if cache else None, hash_table(answers)
        validation = CrossValidation(answers, data_hash, variants, run, folder, expert, workers, edges, counts.horizon)
        results = _cross_validate(validation, entries, rows, counts)

    unknown = caveats.unknown_origins(entries, validation, graph)
    is_later = rows.after is None and caveats.follows_the_fits(entries, answers, rows.scored)
    leaking = [label for label, model in entries.trained.items() if own_model_leaks(answers, model)]
    leaking += [task.label for task, result in results.items() if result.leaks]
    marks = caveats.refitted(entries, variants if is_later else ()) | unknown | caveats.leaks(leaking)

    facts = answer_facts(answers, rows.fold, rows.splits, entries.trained.values(), is_later)[rows.scored]
    if fed is not None:
        facts["number"] = fed["position"].to_numpy()[rows.scored]
    seconds = _seconds(entries, rows, results)
    by_seed = _by_seed(answers, [*entries.labels, *variants], given, results, rows.scored)
    tuned = {label for label, _ in validation.tunings}
    cells = {
        label: {"provenance": marks.get(label, KNOWN_ORIGIN)}
        | ({"trials": counts.tune * (label in tuned)} if tuned else {})
        for label in by_seed[0]
    }
    provenance = _provenance(entries, validation, rows, counts, options.get("test_folds", ()), graph, sorted(unknown))
    return HeldOut(facts, by_seed[0], score_folds(facts, by_seed, seconds, cells), provenance, by_seed[1:])


def _resolve(options: Mapping[str, Any]) -> tuple[Run, _Counts]:
    if strays := options.keys() - CrossValidationOptions.__annotations__.keys():
        raise TypeError(f"There is no keyword {min(strays)!r}.")
    run = Run.resolve({name: value for name, value in options.items() if name in Run.model_fields})
    counts = _Counts.resolve({name: value for name, value in options.items() if name in _Counts.model_fields})
    check_budget(counts.tune)
    return run, counts


def _refuse_conflicts(entries: Entries, counts: _Counts, state: SavedState | None, has_expert_column: bool) -> None:
    if counts.horizon > 1 and (entries.predictions or state or has_expert_column):
        raise UsageError(
            "--horizon hides outcomes from a model. It cannot hide them from --predictions, from a --state, or from "
            "an expert's probability for each answer."
        )
    if state and not (len(entries.labels) == len(entries.trained) == 1):
        raise UsageError("--state belongs to one model. Give its file as the only --model.")


def _choose_rows(
    answers: pd.DataFrame,
    entries: Entries,
    fed: pd.DataFrame | None,
    test_folds: Sequence[int],
    test_after: str | datetime | None,
) -> _Rows:
    after = None if test_after is None else read_date(test_after, "--test-after")
    fold = np.full(len(answers), POOLED) if after is not None and not test_folds else answers["fold"].to_numpy()
    # A student's first row here is not their first answer if the state has earlier ones.
    scorable = scorable_rows(answers) if fed is None else (fed["correct"].notna() & (fed["position"] > 0)).to_numpy()
    scorable = rows_asked_for(answers, scorable, test_folds, after)
    return _Rows(fold, after, scorable, *rows_to_score(answers, scorable, fold, entries.origins, test_folds))


def _with_baseline(answers: pd.DataFrame, entries: Entries, rows: _Rows) -> dict[str, Variant]:
    """The models to train."""
    if all(split.training(answers).any() for split in rows.splits):
        baseline = {} if BASELINE_MODEL in entries.labels else {BASELINE_MODEL: Variant(BASELINE_MODEL)}
        return entries.variants | baseline
    if entries.variants:
        raise InputError("No answers are left to fit on. Hold out fewer, with --test-fold or --test-after.")
    log.warning("These answers leave none to fit %s on, so it is not shown.", BASELINE_MODEL)
    return {}


def _given_probabilities(
    answers: pd.DataFrame, entries: Entries, rows: _Rows, fed: pd.DataFrame | None, horizon: int
) -> dict[str, np.ndarray]:
    """For every row of the answers, from the entries that need no training. Those not scored are NaN."""
    columns = {label: np.full(len(answers), np.nan) for label in (*entries.trained, *entries.predictions)}
    for label, table in entries.predictions.items():
        own = rows.of_fitted.get(label, rows.scored)
        columns[label][own] = match_predictions(table, f"--predictions {label}", answers[own])
    for label, model in entries.trained.items():
        own = rows.of_fitted[label]
        if fed is None:
            needed = answers["student"].isin(answers["student"][own].unique()).to_numpy()
            columns[label][own] = probabilities_for(answers[needed], model, horizon)[own[needed]]
        else:
            columns[label][own] = fed["probability"][own]
    return columns


def _cross_validate(
    validation: CrossValidation, entries: Entries, rows: _Rows, counts: _Counts
) -> dict[FoldTask, FoldResult]:
    if counts.tune:
        validation.tune(rows.splits, counts.tune)
        tuned = {label for label, _ in validation.tunings}
        if untuned := [label for label in entries.labels if label not in tuned]:
            log.warning("--tune has no setting to search for %s.", ", ".join(untuned))
    seeded = [label for label, variant in validation.variants.items() if variant.model != BASELINE_MODEL]
    if counts.repeats > 1 and not seeded:
        log.warning("No model is trained here, so --repeats is unused.")
    return validation.results(
        [
            FoldTask(label, split, repeat)
            for repeat in range(counts.repeats)
            for label in (seeded if repeat else validation.variants)
            for split in rows.splits
        ]
    )


def _seconds(entries: Entries, rows: _Rows, results: dict[FoldTask, FoldResult]) -> dict[tuple[str, int], float]:
    """How long each model took to train for each fold, with the first seed."""
    return {
        (label, split.fold): model.provenance.summary["train_seconds"]
        for label, model in entries.trained.items()
        for split in rows.splits
    } | {(task.label, task.split.fold): float(fit.train_seconds) for task, fit in results.items() if not task.repeat}


def _by_seed(
    answers: pd.DataFrame,
    labels: list[str],
    given: dict[str, np.ndarray],
    results: dict[FoldTask, FoldResult],
    scored: np.ndarray,
) -> list[pd.DataFrame]:
    """The scored rows' probabilities for each seed. It empties `given` and `results`, to hold each column once."""
    by_seed = defaultdict(dict, {0: given})
    while results:
        task, result = results.popitem()
        if task.label not in (columns := by_seed[task.repeat]):
            columns[task.label] = np.full(len(answers), np.nan)
        columns[task.label][rows_of_students(answers, task.split)] = result.probability
    return [
        pd.DataFrame({label: own.pop(label)[scored] for label in labels if label in own}, answers.index[scored])
        for _, own in sorted(by_seed.items())
    ]


def _provenance(
    entries: Entries,
    validation: CrossValidation,
    rows: _Rows,
    counts: _Counts,
    test_folds: Sequence[int],
    graph: pd.DataFrame | None,
    unknown: list[str],
) -> ScoresProvenance:
    tuning = [{"model": label, "fold": split.fold, **own} for (label, split), own in validation.tunings.items()]
    return ScoresProvenance(
        options={
            "test_folds": list(test_folds),
            "test_after": None if rows.after is None else rows.after.isoformat(),
            "models": {label: dict(origin.options) for label, origin in entries.origins.items()}
            | {
                label: {"model": recorded_name(variant.model), "settings": variant.resolve().model_dump()}
                for label, variant in validation.variants.items()
            },
            **counts.model_dump(exclude_defaults=True),
        },
        seed=validation.run.seed,
        inputs={"data": validation.data_hash}
        | {f"model {label}": model.digest() for label, model in entries.trained.items()}
        | ({"expert": hash_bytes(pack_expert(validation.expert).tobytes())} if validation.expert else {})
        | ({} if graph is None else {"graph": hash_table(graph)})
        | {f"predictions {label}": hash_table(table) for label, table in entries.predictions.items()},
        summary={"answers": int(rows.scored.sum()), "left_out_as_fitted": int((rows.scorable & ~rows.scored).sum())}
        | ({"tuning": tuning} if tuning else {}),
        unknown=unknown,
    )


def _edges_to_share(graph: pd.DataFrame, answers: pd.DataFrame, scored: np.ndarray) -> pd.DataFrame:
    """A given graph's usable edges. They are checked once here, so that each fit need not warn again."""
    origin = provenance_of(graph)
    if origin and len(leaked := answers[fitted_rows(origin.fitted_on, answers) & scored]):
        fold = leaked["fold"].min()
        raise InputError(
            f"--graph was fitted on {leaked['student'].nunique():,} of the test students, which would leak. Leave it "
            f"out, so that each fold mines its own, or give --test-fold {fold} both here and to `ktkit mine-causality`."
        )
    return stamp(known_edges(graph, Vocabulary.of(answers)), GraphProvenance())
