"""What is compared: models to train, trained models, and other tools' predictions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from ktkit.artifacts.provenance import provenance_of
from ktkit.artifacts.schemas.base import Provenance
from ktkit.errors import UsageError
from ktkit.evaluation.cross_validation import Variant
from ktkit.models.registry import ModelKind, model_label
from ktkit.pipeline.trained_model import TrainedModel

ModelSpec = ModelKind | Variant | TrainedModel
ModelSpecs = ModelSpec | Sequence[ModelSpec] | Mapping[str, ModelSpec]


@dataclass(frozen=True)
class Entries:
    """Each by its label in the tables."""

    labels: list[str]
    """All of them, in the order given."""
    variants: dict[str, Variant]
    trained: dict[str, TrainedModel]
    predictions: Mapping[str, pd.DataFrame]

    @classmethod
    def of(cls, models: ModelSpecs, predictions: Mapping[str, pd.DataFrame] | None = None) -> Self:
        if isinstance(models, Mapping):
            pairs = list(models.items())
        else:
            listed = [models] if isinstance(models, str | Variant) or not isinstance(models, Iterable) else models
            pairs = [(name_of(model), model) for model in listed]
        labels = [*(label for label, _ in pairs), *(predictions or {})]
        if not labels:
            raise UsageError("There is nothing to score. Give --model or --predictions.")
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise UsageError(f"Two entries are called '{twice[0]}'. Give each a name of its own.")
        variants = {
            label: spec if isinstance(spec, Variant) else Variant(spec)
            for label, spec in pairs
            if not isinstance(spec, TrainedModel)
        }
        trained = {label: spec for label, spec in pairs if isinstance(spec, TrainedModel)}
        return cls(labels, variants, trained, predictions or {})

    @property
    def origins(self) -> dict[str, Provenance]:
        """The headers of those that are fitted already, and can say on what."""
        of_tables = {label: origin for label, table in self.predictions.items() if (origin := provenance_of(table))}
        return {label: model.provenance for label, model in self.trained.items()} | of_tables


def name_of(spec: ModelSpec) -> str:
    return (
        spec.name if isinstance(spec, TrainedModel) else model_label(spec.model if isinstance(spec, Variant) else spec)
    )
