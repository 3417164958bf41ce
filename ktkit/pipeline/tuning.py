"""What a search for settings minimises: the log loss on training students that its fits do not see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ktkit.data.folds import split_validation
from ktkit.experts.base import Expert
from ktkit.models.registry import ModelKind, model_type, unpacked
from ktkit.pipeline.prediction import probabilities_for
from ktkit.pipeline.search import Search
from ktkit.pipeline.trained_model import TrainedModel
from ktkit.runtime.checkpoint import Checkpoint
from ktkit.runtime.run import Run
from ktkit.stats.losses import log_loss

TUNING_SHARE = 0.2


def may_be_sent(model: ModelKind, jobs: int | None) -> bool:
    """A class in memory may not survive the way to another process, so it goes only if `jobs` asks for that."""
    return isinstance(model, str) or jobs is not None


@dataclass(frozen=True)
class Objective:
    """All that a worker needs for a trial. It holds no answer of a test student."""

    train: Callable[..., TrainedModel]
    training: pd.DataFrame
    model: ModelKind
    fixed: Mapping[str, Any]
    """The user's own settings, which are not searched."""
    inputs: Mapping[str, pd.DataFrame | Expert | None]
    """The graph, abilities and expert that the user gave."""
    run: Run
    code: dict[str, bytes] | None

    def __call__(self, settings: Mapping[str, Any], number: int) -> float:
        fitted, held = split_validation(self.training, TUNING_SHARE, self.run.seed)
        with unpacked(self.model, self.code) as model:
            trained = self.train(
                fitted,
                model,
                settings={**self.fixed, **settings},
                seed=self.run.seed,
                device=model_type(model).device_for(self.run.device, number),
                with_mastery=False,
                **self.inputs,
            )
            return log_loss(held["correct"].to_numpy(np.float64), probabilities_for(held, trained))

    def search(self, checkpoint: Checkpoint | None) -> Search | None:
        """None if the model has no setting left to choose."""
        kind = model_type(self.model)
        space = {name: values for name, values in kind.search_space.items() if name not in self.fixed}
        defaults = kind.settings_type.resolve(self.fixed).model_dump()
        return Search(space, defaults, self, self.run.seed, checkpoint) if space else None
