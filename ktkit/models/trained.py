"""A trained model with its provenance, and its self-contained NPZ file."""

import json
from dataclasses import asdict, dataclass

from ktkit.artifacts.arrays import pack_text, parse_arrays, write_arrays
from ktkit.artifacts.files import PathLike, read_source
from ktkit.artifacts.hashing import hash_bytes
from ktkit.artifacts.provenance import Provenance, provenance_of, require_kind, wrong_kind
from ktkit.artifacts.tables import parse_parquet
from ktkit.data.vocabulary import Vocabulary
from ktkit.errors import InputError
from ktkit.fitting.run import Run
from ktkit.models.base import Model
from ktkit.models.registry import MODELS, model_type


@dataclass(frozen=True)
class TrainedModel:
    model: Model
    provenance: Provenance

    @property
    def name(self) -> str:
        return self.provenance.options["model"]

    def digest(self) -> str:
        """A hash of all that was learned."""
        return hash_bytes(b"".join(array.tobytes() for array in self.model.arrays().values()))

    def save(self, path: PathLike) -> None:
        vocabulary = pack_text(json.dumps(asdict(self.model.vocabulary)))
        write_arrays(self.model.arrays() | {"vocabulary": vocabulary}, self.provenance, path)


def load_model(path: PathLike, *, device: str = "auto", jobs: int = 1) -> TrainedModel:
    source = read_source(path)
    if not source.is_zip:
        require_kind(provenance_of(parse_parquet(source)) if source.is_parquet else None, "model", source.name)
        raise wrong_kind(source.name, "not an NPZ file", "model")
    arrays, provenance = parse_arrays(source)
    require_kind(provenance, "model", source.name)
    if (name := provenance.options.get("model")) not in MODELS:
        raise InputError(f"{source.name} holds the model {name!r}, which this ktkit lacks. Upgrade ktkit.")
    run = Run.resolve({"seed": provenance.seed, "device": device, "jobs": jobs})
    kind = model_type(name)
    try:
        vocabulary = Vocabulary(**json.loads(arrays.pop("vocabulary").tobytes()))
        model = kind(kind.settings_type.model_validate(provenance.options["settings"]), vocabulary, run)
        model.restore(arrays)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{source.name} is damaged: its arrays do not fit its settings. Train it again.") from None
    return TrainedModel(model, provenance)
