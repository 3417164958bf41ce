"""Training any model under the one protocol: nothing is fitted on a test student."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ktkit.ability.table import check_ability
from ktkit.artifacts.fitted_on import fitted_rows, join_records, latest_time, record_fit
from ktkit.artifacts.hashing import hash_bytes, hash_table
from ktkit.artifacts.provenance import provenance_of
from ktkit.artifacts.schemas.models import ModelOptions, ModelProvenance, ModelSummary
from ktkit.artifacts.schemas.registry import SCHEMAS
from ktkit.artifacts.sources import PathLike
from ktkit.causality.graph import check_graph, known_edges
from ktkit.data.answers import check_answers
from ktkit.data.compact import student_chunks
from ktkit.data.curriculum import Curriculum
from ktkit.data.folds import describe_fit, split_validation, training_answers
from ktkit.data.histories import Histories, optional_inputs, times_are_shown
from ktkit.data.vocabulary import Vocabulary
from ktkit.errors import InputError, UsageError
from ktkit.experts.base import Expert
from ktkit.experts.reading import check_names, pack_expert
from ktkit.ingest.parse_spec import ParseSpec
from ktkit.mastery.fitting import fit_mastery, sample_students
from ktkit.models.base import Inputs, ModelSettings
from ktkit.models.registry import DEFAULT_MODEL, MODELS, ModelKind, model_label, model_type, own_code, recorded_name
from ktkit.pipeline.fitted_inputs import fit_input, inputs_to_fit
from ktkit.pipeline.search import check_budget, run_searches
from ktkit.pipeline.trained_model import TrainedModel
from ktkit.pipeline.tuning import Objective, may_be_sent
from ktkit.runtime.checkpoint import Checkpoint
from ktkit.runtime.class_digest import class_digest
from ktkit.runtime.run import Run
from ktkit.runtime.seeding import seeded_globals
from ktkit.runtime.workers import code_hash, open_workers
from ktkit.wording import count

log = logging.getLogger(__name__)


def train(
    answers: pd.DataFrame,
    model: ModelKind = DEFAULT_MODEL,
    *,
    test_fold: int | None = None,
    graph: pd.DataFrame | None = None,
    ability: pd.DataFrame | None = None,
    expert: Expert | None = None,
    settings: Mapping[str, Any] | None = None,
    checkpoint: PathLike | None = None,
    seed: int = 0,
    device: str = "auto",
    jobs: int | None = None,
    with_mastery: bool = True,
    tune: int = 0,
    cluster: str | None = None,
) -> TrainedModel:
    """Fit a model that predicts the next answer, and the estimator of mastery beside it.

    Args:
        answers: An answer table.
        model: A name from `list_models`, or a class of your own.
        test_fold: A fold of students to hold out. By default it learns from everyone.
        graph, ability: For a model that needs them. If they are not given, it fits its own.
        expert: From `read_expert`.
        settings: The model's, which `model_settings` lists. Tuning leaves these as they are.
        checkpoint: A file that keeps a network's epochs. A run with the same data and settings goes on from there.
        with_mastery: False if only predictions are wanted.
        tune: Try this many settings on the training students first, `jobs` at a time or on a Dask `cluster`.

    Example:
        ktkit.train(answers, "dkt", test_fold=0, settings={"epochs": 5}).save("model.npz")
    """
    check_budget(tune)
    if cluster and not tune:
        raise UsageError("--cluster shares out the trials of a search. Add --tune N.")
    run = Run.resolve({"seed": seed, "device": device, "jobs": jobs})
    kind = model_type(model)
    resolved = kind.settings_type.resolve(settings)
    expert = _usable_expert(expert, model_label(model), resolved)
    answers = check_answers(answers, keep_compact=expert is None and not tune).drop(columns="expert", errors="ignore")
    if expert:
        check_names(expert, answers)
        expert.refuse_fitted(answers, (answers["fold"] == test_fold).to_numpy())
        answers = expert.attach(answers)
    training = training_answers(answers, test_fold)
    given = {}
    if graph is not None:
        given["graph"] = check_graph(graph)
        known_edges(given["graph"], Vocabulary.of(answers))
    if ability is not None:
        given["ability"] = check_ability(ability)
        _match_students(given["ability"], training)
    _refuse_leaks(given, answers, test_fold)

    for name in sorted(given.keys() - resolved.takes()):
        log.warning("%s takes no %s with these settings, so --%s is unused.", model_label(model), name, name)
        del given[name]
    origins = {name: provenance_of(table) for name, table in given.items()}
    unknown = [name for name, origin in origins.items() if origin is None or origin.unknown]
    for name in unknown:
        log.warning("The %s is of unknown provenance: it may have been fitted on test students.", name)
    hashes = {name: hash_table(table) for name, table in ({"data": answers} | given).items()}
    if expert:
        unknown.append(expert.title)
        hashes["expert"] = hash_bytes(pack_expert(expert).tobytes())
    tuning, fixed = None, resolved.model_dump(exclude_unset=True)
    if tune:
        key = run_key(model, answers, "search", test_fold, fixed, hashes, seed)
        trials = None if checkpoint is None else Checkpoint(Path(checkpoint), key).part("search")
        code = own_code(model) if cluster else None
        objective = Objective(train, training, model, fixed, {**given, "expert": expert}, run, code)
        if search := objective.search(trials):
            with open_workers(run.jobs, cluster, None if may_be_sent(model, jobs) else 1) as workers:
                (tuning,) = run_searches([search], tune, workers)
            resolved = kind.settings_type.resolve(fixed | tuning["chosen"])
        else:
            log.warning("%s has no setting left to search, so --tune is unused.", model_label(model))
    options: ModelOptions = {"model": recorded_name(model), "test_fold": test_fold, "settings": resolved.model_dump()}
    learned_from, held_out = split_validation(training, resolved.validation_share, run.seed)
    learned_from = training if kind.learns_from_validation else learned_from
    vocabulary = Vocabulary.of(learned_from)
    with _seeded(model, run, stage=0):
        fitted = kind(resolved, vocabulary, run)

    described, used, reading = (
        describe_fit(training, test_fold),
        optional_inputs(training),
        ParseSpec.for_model(answers),
    )
    fitted_on = _record_fit(training, [origin.fitted_on for origin in origins.values() if origin])
    fitted_until, sample = latest_time(training, filter(None, origins.values())), sample_students(training)

    started = time.perf_counter()
    inputs: dict[str, pd.DataFrame | None] = dict(given)
    inputs |= {own.need: fit_input(own, training, run) for own in inputs_to_fit(resolved) if own.need not in given}
    kept = None if checkpoint is None else Checkpoint(Path(checkpoint), run_key(model, answers, options, hashes, seed))
    histories = Histories.of(learned_from, vocabulary)
    validation = Histories.of(held_out, vocabulary) if resolved.validation_share else histories
    # Unless the caller keeps a large table too, the fit has its memory.
    del answers, training, learned_from, held_out
    pa.default_memory_pool().release_unused()
    with run.limit_threads(), _seeded(model, run, stage=1):
        figures = fitted.fit(histories, validation, Inputs(**inputs, expert=expert, checkpoint=kept))

    summary: ModelSummary = {
        **described,
        "validation_students": len(validation.students) if resolved.validation_share else 0,
        "optional_inputs": used,
        "reading": reading.model_dump(),
        "train_seconds": time.perf_counter() - started,
        "figures": figures or {},
    }
    if tuning:
        summary["tuning"] = tuning
    estimator = curriculum = None
    if with_mastery and vocabulary.skills:
        started = time.perf_counter()
        with run.limit_threads():
            estimator, summary["mastery"] = fit_mastery(sample, vocabulary)
        curriculum = Curriculum.of(histories, vocabulary)
        summary["mastery_seconds"] = time.perf_counter() - started
    provenance = ModelProvenance(
        options=options,
        seed=run.seed,
        inputs=hashes,
        summary=summary,
        fitted_on=fitted_on,
        fitted_until=fitted_until,
        unknown=unknown,
    )
    return TrainedModel(fitted, provenance, estimator, curriculum)


def _record_fit(training: pd.DataFrame, inherited: list[str]) -> str:
    return join_records([*(record_fit(some) for _, some in student_chunks(training)), *inherited])


@contextmanager
def _seeded(model: ModelKind, run: Run, stage: int) -> Iterator[None]:
    with ExitStack() as stack:
        seed = stack.enter_context(seeded_globals(run.seed, stage))
        # ktkit's own networks seed torch themselves, and its other models should not wait for it to be imported.
        if model not in MODELS:
            from ktkit.nn.devices import choose_device, seeded

            stack.enter_context(seeded(seed, choose_device(run.device)))
        yield


def run_key(model: ModelKind, answers: pd.DataFrame, *parts: object) -> str:
    """A hash of all that decides a fit, its code included, so that nothing stale is ever reused."""
    identity = model if isinstance(model, str) else class_digest(model)
    return hash_bytes(repr([identity, times_are_shown(answers), parts, code_hash(), own_code(model)]).encode())


def _usable_expert(expert: Expert | None, model: str, settings: ModelSettings) -> Expert | None:
    if expert is None and "expert" in settings.needs():
        raise UsageError(f"{model} needs an expert. Name a Bayesian network or a table with --expert.")
    if expert and "expert" not in settings.takes():
        log.warning("%s takes no expert, so --expert is unused.", model)
        return None
    return expert


def _refuse_leaks(given: dict[str, pd.DataFrame], answers: pd.DataFrame, test_fold: int | None) -> None:
    for name, table in given.items():
        if test_fold is None or (origin := provenance_of(table)) is None:
            continue
        leaked = answers["student"][fitted_rows(origin.fitted_on, answers) & (answers["fold"] == test_fold)]
        if len(leaked):
            raise InputError(
                f"--{name} was fitted on {count(leaked.nunique(), 'student')} of test fold {test_fold}, which would "
                f"leak. Make it with `ktkit {SCHEMAS[name].command} --test-fold {test_fold}`, or leave it out."
            )


def _match_students(ability: pd.DataFrame, training: pd.DataFrame) -> None:
    students = training["student"].drop_duplicates()
    lacking = ~students.isin(ability.dropna()["student"])
    if lacking.all():
        raise InputError(f"--ability has none of the training students, such as {students.iloc[0]!r}. Leave it out.")
    if lacking.any():
        log.warning("%d of %d training students have no ability in --ability.", lacking.sum(), len(students))
