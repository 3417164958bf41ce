"""A trained model with its provenance, and its self-contained NPZ file."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ktkit.artifacts.arrays import arrays_of_kind, pack_text, write_arrays
from ktkit.artifacts.hashing import hash_bytes
from ktkit.artifacts.provenance import provenance_of, require_kind
from ktkit.artifacts.schemas.models import ModelProvenance
from ktkit.artifacts.sources import PathLike, read_source
from ktkit.artifacts.tables import parse_parquet
from ktkit.data.curriculum import Curriculum
from ktkit.data.vocabulary import Vocabulary
from ktkit.errors import InputError
from ktkit.mastery.estimator import MasteryEstimator
from ktkit.models.base import Model
from ktkit.models.registry import MODELS, ModelKind, is_model_name, model_type
from ktkit.runtime.run import Run

ESTIMATOR_PREFIX, CURRICULUM_PREFIX = "ktkit.mastery.", "ktkit.curriculum."


@dataclass(frozen=True)
class TrainedModel:
    model: Model
    provenance: ModelProvenance
    estimator: MasteryEstimator | None = None
    """Of mastery. A model of format 1 has none, nor has one of a log with no skills."""
    curriculum: Curriculum | None = None
    """What recommendations need beside the estimator."""

    @cached_property
    def counter(self) -> MasteryEstimator:
        """The estimator, or else one that only counts each student's answers."""
        vocabulary = self.model.vocabulary
        has_items = not set(vocabulary.items).issuperset(vocabulary.skills)
        return self.estimator or MasteryEstimator.unfitted(vocabulary, has_items)

    @property
    def name(self) -> str:
        return self.provenance.options["model"]

    @property
    def inputs(self) -> list[str]:
        """The optional inputs that its training answers had."""
        return self.provenance.summary["optional_inputs"]

    def digest(self) -> str:
        """A hash of its settings and all that it learned."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        learned = b"".join(array.tobytes() for _, array in sorted(self._arrays().items()))
        return hash_bytes(json.dumps(self.provenance.options["settings"], sort_keys=True).encode() + learned)

    def save(self, path: PathLike) -> None:
        write_arrays(self._arrays(), self.provenance, path)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: np.asarray(values) for name, values in self.model.state_dict().items()}
        if self.estimator:
            arrays |= {ESTIMATOR_PREFIX + name: values for name, values in self.estimator.state_dict().items()}
        if self.curriculum:
            arrays |= {CURRICULUM_PREFIX + name: values for name, values in vars(self.curriculum).items()}
        return arrays | {"vocabulary": pack_text(json.dumps(vars(self.model.vocabulary)))}


def load_model(
    path: PathLike, *, code: ModelKind | None = None, device: str = "auto", jobs: int | None = None
) -> TrainedModel:
    """Open the file of a trained model.

    Args:
        code: The class of a model of your own, or FILE.py:Class. A file never decides what code runs.

    Example:
        predictions = ktkit.predict(answers, ktkit.load_model("model.npz"))
    """
    source = read_source(path)
    if source.is_parquet:
        require_kind(provenance_of(parse_parquet(source)), "model", source.name)
    arrays, provenance = arrays_of_kind(source, ModelProvenance)
    if (name := provenance.options["model"]) not in MODELS:
        if not is_model_name(name):
            raise InputError(f"{source.name} holds the model {name!r}, which this ktkit lacks. Upgrade ktkit.")
        if code is None:
            raise InputError(f"{source.name} was trained as {name}. If you trust that code, name it with --code.")
    run = Run.resolve({"seed": provenance.seed, "device": device, "jobs": jobs})
    kind = model_type(name if name in MODELS or code is None else code)
    try:
        vocabulary = Vocabulary(**json.loads(arrays.pop("vocabulary").tobytes()))
        model = kind(kind.settings_type.model_validate(provenance.options["settings"]), vocabulary, run)
        of_mastery, of_curriculum = _take(arrays, ESTIMATOR_PREFIX), _take(arrays, CURRICULUM_PREFIX)
        curriculum = Curriculum.from_state_dict(of_curriculum, vocabulary) if of_curriculum else None
        estimator = MasteryEstimator.from_state_dict(of_mastery, vocabulary) if of_mastery else None
        model.load_state_dict(arrays)
    except KeyError, TypeError, ValueError:
        raise InputError(f"{source.name} is damaged: its arrays do not fit its settings. Train it again.") from None
    return TrainedModel(model, provenance, estimator, curriculum)


def _take(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): arrays.pop(name) for name in list(arrays) if name.startswith(prefix)}
