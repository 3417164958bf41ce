"""Training named models on each split, side by side, and keeping the folds that are finished."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ktkit.errors import UsageError
from ktkit.evaluation.splits import POOLED, Split
from ktkit.experts.base import Expert
from ktkit.fitting.checkpoint import Checkpoint
from ktkit.fitting.run import Run
from ktkit.models.prediction import probabilities_for
from ktkit.models.registry import BASELINE_MODEL, model_type
from ktkit.models.training import run_key, train
from ktkit.progress import track

log = logging.getLogger(__name__)


class Task(NamedTuple):
    model: str
    split: Split


class FoldResult(NamedTuple):
    probability: np.ndarray
    """For every row of the split's test students."""
    train_seconds: np.ndarray


def settings_by_model(names: list[str], settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """A plain key goes to every model that has it. `dkt.window`, or a table named `dkt`, goes to one."""
    kinds = {name: model_type(name).settings_type for name in names}
    shared: dict[str, Any] = {}
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in settings.items():
        name, _, field = key.rpartition(".")
        if key in own and isinstance(value, Mapping):
            own[key] |= value
        elif name in own:
            own[name][field] = value
        elif any(key in kind.model_fields for kind in kinds.values()):
            shared[key] = value
        else:
            raise UsageError(f"No model that is trained here has the setting '{key}'.")
    return {
        name: kind.resolve({key: shared[key] for key in shared if key in kind.model_fields} | own[name]).model_dump()
        for name, kind in kinds.items()
    }


def rows_of_students(answers: pd.DataFrame, split: Split) -> np.ndarray:
    return (answers["fold"] == split.fold).to_numpy() | (split.fold == POOLED)


@dataclass(frozen=True)
class CrossValidation:
    answers: pd.DataFrame
    data_hash: str
    settings: Mapping[str, Mapping[str, Any]]
    run: Run
    cache: Path | None
    expert: Expert | None

    def takes_expert(self, model: str) -> bool:
        return "expert" in model_type(model).settings_type.resolve(self.settings[model]).takes()

    def results(self, tasks: list[Task]) -> dict[Task, FoldResult]:
        results = {}
        for task in tasks:
            if (kept := self._kept(task)) and (arrays := kept.load()):
                results[task] = FoldResult(**arrays)
                log.info("%s, %s: kept from an earlier run", *task)
        # The baseline is done sooner than a worker starts.
        results |= dict(self._fit(task) for task in tasks if task not in results and task.model == BASELINE_MODEL)
        waiting = [task for task in tasks if task not in results]
        parallel = Parallel(max(min(self.run.jobs, len(waiting)), 1), return_as="generator_unordered", batch_size=1)
        with track("Cross-validating", len(waiting)) as advance:
            for task, result in parallel(delayed(self._fit)(task) for task in waiting):
                results[task] = result
                log.info("%s, %s: trained in %.0f s", *task, result.train_seconds)
                advance(1)
        return results

    def _kept(self, task: Task) -> Checkpoint | None:
        if self.cache is None or task.model == BASELINE_MODEL:
            return None
        parts = self.data_hash, task.split.fold, str(task.split.after), self.settings[task.model], self.run.seed
        key = run_key(task.model, self.answers, *parts, self.expert if self.takes_expert(task.model) else None)
        return Checkpoint(self.cache / f"{key[:24]}.npz", key)

    def _fit(self, task: Task) -> tuple[Task, FoldResult]:
        kept = self._kept(task)
        partial = kept.path.with_suffix(".checkpoint") if kept else None
        model = train(
            self.answers[task.split.training(self.answers)],
            task.model,
            expert=self.expert if self.takes_expert(task.model) else None,
            settings=self.settings[task.model],
            seed=self.run.seed,
            device=self.run.device,
            checkpoint=partial,
        )
        probability = probabilities_for(self.answers[rows_of_students(self.answers, task.split)], model)
        result = FoldResult(probability, np.array(model.provenance.summary["train_seconds"]))
        if kept and partial:
            kept.save(result._asdict())
            Checkpoint(partial).discard()
        return task, result
