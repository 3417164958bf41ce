"""Training named models on each split, side by side, and keeping the folds that are finished."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.schemas.models import Tuning
from ktkit.causality.graph import edges_of
from ktkit.errors import UsageError
from ktkit.evaluation.look_ahead import own_model_leaks
from ktkit.evaluation.splits import POOLED, Split
from ktkit.experts.base import Expert
from ktkit.models.base import ModelSettings
from ktkit.models.registry import BASELINE_MODEL, MODELS, ModelKind, model_label, model_type, own_code, unpacked
from ktkit.pipeline.fitted_inputs import FittedInput, fit_input, inputs_to_fit
from ktkit.pipeline.prediction import probabilities_for
from ktkit.pipeline.search import run_searches
from ktkit.pipeline.training import run_key, train
from ktkit.pipeline.tuning import Objective, may_be_sent
from ktkit.progress import track
from ktkit.runtime.checkpoint import Checkpoint
from ktkit.runtime.cores import allowed_cores
from ktkit.runtime.run import Run
from ktkit.runtime.workers import Workers, room_for

log = logging.getLogger(__name__)

FEW_ANSWERS = 30_000
# About what a process takes that fits one fold: for its libraries, and for each answer.
WORKER_BYTES, ANSWER_BYTES = 1.2e9, 500


class Variant(NamedTuple):
    """A model's name or class, with settings of its own."""

    model: ModelKind
    settings: Mapping[str, Any] = {}

    def resolve(self) -> ModelSettings:
        return model_type(self.model).settings_type.resolve(self.settings)


class FoldTask(NamedTuple):
    label: str
    split: Split
    repeat: int = 0
    """Added to the run's seed."""

    def __str__(self) -> str:
        return f"{self.label}, {self.split}" + (f", repeat {self.repeat + 1}" if self.repeat else "")


class FoldResult(NamedTuple):
    probability: np.ndarray
    """For every row of the split's test students."""
    train_seconds: np.ndarray
    leaks: np.ndarray


def share_settings(variants: Mapping[str, Variant], settings: Mapping[str, Any]) -> dict[str, Variant]:
    """A plain key goes to every model that has it. `dkt.window`, or a table named `dkt`, goes to one."""
    kinds = {variant.model: model_type(variant.model).settings_type for variant in variants.values()}
    shared: dict[str, Any] = {}
    own: dict[str, dict[str, Any]] = {model_label(model): {} for model in kinds}
    for key, value in settings.items():
        name, _, setting = key.rpartition(".")
        if key in own and isinstance(value, Mapping):
            own[key] |= value
        elif name in own:
            own[name][setting] = value
        elif any(key in kind.model_fields for kind in kinds.values()):
            shared[key] = value
        else:
            known = ", ".join(sorted({field for kind in kinds.values() for field in kind.model_fields})) or "none"
            raise UsageError(f"There is no setting '{key}' in {' or '.join(own)}. The settings are: {known}.")
    given = {
        model: {key: shared[key] for key in shared if key in kind.model_fields} | own[model_label(model)]
        for model, kind in kinds.items()
    }
    return {
        label: Variant(name, kinds[name].resolve({**given[name], **changes}).model_dump(exclude_unset=True))
        for label, (name, changes) in variants.items()
    }


def most_fits(answers: pd.DataFrame, variants: Mapping[str, Variant], run: Run, jobs: int | None) -> int | None:
    """How many fits there is memory for side by side. `jobs` is what the user asked for."""
    if not all(may_be_sent(variant.model, jobs) for variant in variants.values()):
        return 1
    limits = [model_type(variant.model).most_fits_on(run.device) for variant in variants.values()]
    return min(filter(None, [*limits, room_for(WORKER_BYTES + ANSWER_BYTES * len(answers))]), default=None)


def rows_of_students(answers: pd.DataFrame, split: Split) -> np.ndarray:
    return (answers["fold"] == split.fold).to_numpy() | (split.fold == POOLED)


class _Job(NamedTuple):
    """All that a worker needs for a fit besides the answers. It may be on a machine that shares no file."""

    task: FoldTask
    variant: Variant
    number: int
    inputs: dict[str, pd.DataFrame | None]
    expert: Expert | None
    code: dict[str, bytes] | None
    checkpoint: Path | None


def _fit_input(answers: pd.DataFrame, run: Run, task: tuple[FittedInput, Split]) -> tuple[pd.DataFrame | None, float]:
    started = time.perf_counter()
    table = fit_input(task[0], answers[task[1].training(answers)], run.model_copy(update={"jobs": allowed_cores()}))
    return table, time.perf_counter() - started


def _fit(answers: pd.DataFrame, run: Run, horizon: int, job: _Job) -> FoldResult:
    with unpacked(job.variant.model, job.code) as name:
        model = train(
            answers[job.task.split.training(answers)],
            name,
            graph=job.inputs.get("graph"),
            ability=job.inputs.get("ability"),
            expert=job.expert,
            settings=job.variant.settings,
            seed=(run.seed + job.task.repeat) % 2**63,
            device=model_type(name).device_for(run.device, job.number),
            checkpoint=job.checkpoint,
            with_mastery=False,
        )
        tested = answers[rows_of_students(answers, job.task.split)]
        probability, leaks = probabilities_for(tested, model, horizon), own_model_leaks(tested, model)
    return FoldResult(probability, np.array(model.provenance.summary["train_seconds"]), np.array(leaks))


@dataclass
class CrossValidation:
    answers: pd.DataFrame
    data_hash: str
    variants: Mapping[str, Variant]
    run: Run
    cache: Path | None
    expert: Expert | None
    workers: Workers
    graph: pd.DataFrame | None = None
    horizon: int = 1
    tunings: dict[tuple[str, Split], Tuning] = field(default_factory=dict)
    _inputs: dict[tuple[FittedInput, Split], tuple[pd.DataFrame | None, float]] = field(default_factory=dict)

    def takes_expert(self, label: str) -> bool:
        return "expert" in self.variants[label].resolve().takes()

    def takes_graph(self, label: str) -> bool:
        """Whether the variant trains with the given graph."""
        return self.graph is not None and "graph" in self.variants[label].resolve().takes()

    def tune(self, splits: list[Split], budget: int) -> None:
        """Choose each variant's settings for each split, on its training answers alone."""
        searches = {}
        for split in splits:
            training = self.answers[split.training(self.answers)]
            for label, (model, fixed) in self.variants.items():
                inputs = {"graph": self.graph} if self.takes_graph(label) else {}
                given = inputs | {"expert": self.expert if self.takes_expert(label) else None}
                code = own_code(model) if self.workers.client else None
                objective = Objective(train, training, model, fixed, given, self.run, code)
                if search := objective.search(self._kept(FoldTask(label, split), "search")):
                    searches[label, split] = search
        self.tunings = dict(zip(searches, run_searches(list(searches.values()), budget, self.workers), strict=True))

    def _variant(self, task: FoldTask) -> Variant:
        model, fixed = self.variants[task.label]
        tuning = self.tunings.get((task.label, task.split))
        return Variant(model, {**fixed, **tuning["chosen"]} if tuning else fixed)

    def results(self, tasks: list[FoldTask]) -> dict[FoldTask, FoldResult]:
        results, fit = {}, partial(_fit, self.answers, self.run, self.horizon)
        for task in tasks:
            if self.variants[task.label].model == BASELINE_MODEL:
                results[task] = fit(self._job(task, 0))
            elif (kept := self._kept(task)) and (arrays := kept.load()):
                results[task] = FoldResult(**arrays)
                log.info("%s: kept from an earlier run", str(task))
        waiting = [task for task in tasks if task not in results]

        # Variants of a model share each split's graph and abilities.
        if needed := list(dict.fromkeys(key for task in waiting for key in self._needs(task))):
            self._inputs |= self.workers.map(partial(_fit_input, self.answers, self.run), needed)
        alike: dict[object, list[FoldTask]] = {}
        for task in waiting:
            alike.setdefault(self._fit_key(task), []).append(task)
        workers = replace(self.workers, jobs=1) if all(map(self._is_quick, waiting)) else self.workers
        with track("Cross-validating", len(waiting)) as advance:
            for job, result in workers.map(fit, [self._job(first, n) for n, (first, *_) in enumerate(alike.values())]):
                for task in alike[self._fit_key(job.task)]:
                    results[task] = self._finish(task, result)
                    advance(1)
                if job.checkpoint:
                    Checkpoint(job.checkpoint).discard()
        return results

    def _finish(self, task: FoldTask, fitted: FoldResult) -> FoldResult:
        seconds = fitted.train_seconds + sum(self._inputs[key][1] for key in self._needs(task))
        result = fitted._replace(train_seconds=np.array(seconds))
        if kept := self._kept(task):
            kept.save(result._asdict())
        log.info("%s: trained in %.0f s", task, seconds)
        return result

    def _fit_key(self, task: FoldTask) -> object:
        """The same for tasks that one fit can serve. A graph with no edge makes several variants one."""
        variant, graph = self._variant(task), self._inputs_of(task).get("graph")
        settings = variant.resolve() if graph is not None and len(edges_of(graph)) else variant.resolve().edgeless()
        return variant.model, settings.model_dump_json(), task.split, task.repeat

    def _inputs_of(self, task: FoldTask) -> dict[str, pd.DataFrame | None]:
        fitted: dict[str, pd.DataFrame | None] = {key[0].need: self._inputs[key][0] for key in self._needs(task)}
        return fitted | ({"graph": self.graph} if self.takes_graph(task.label) else {})

    def _is_quick(self, task: FoldTask) -> bool:
        """Whether it is done sooner than a worker starts."""
        variant = self.variants[task.label]
        return variant.model in MODELS and not hasattr(variant.resolve(), "epochs") and len(self.answers) < FEW_ANSWERS

    def _needs(self, task: FoldTask) -> list[tuple[FittedInput, Split]]:
        needs = inputs_to_fit(self._variant(task).resolve())
        return [(needed, task.split) for needed in needs if needed.need != "graph" or self.graph is None]

    def _job(self, task: FoldTask, number: int) -> _Job:
        variant, is_remote = self._variant(task), self.workers.client is not None
        kept = None if is_remote else self._kept(task)
        return _Job(
            task,
            variant,
            number,
            inputs=self._inputs_of(task),
            expert=self.expert if self.takes_expert(task.label) else None,
            code=own_code(variant.model) if is_remote else None,
            checkpoint=kept.path.with_suffix(".checkpoint") if kept else None,
        )

    def _kept(self, task: FoldTask, stage: str = "fit") -> Checkpoint | None:
        model, given = variant = self._variant(task)
        # A search also depends on which settings the user fixed, even at their defaults.
        settings = variant.resolve().model_dump(), (sorted(given) if stage == "search" else (task.repeat, self.horizon))
        if self.cache is None or model == BASELINE_MODEL:
            return None
        graph = hash_table(self.graph) if self.takes_graph(task.label) else None
        parts = self.data_hash, task.split.fold, str(task.split.after), settings, self.run.seed, graph
        key = run_key(model, self.answers, *parts, self.expert if self.takes_expert(task.label) else None)
        return Checkpoint(self.cache / f"{key[:24]}.npz", key)
