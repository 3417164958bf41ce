"""Models by name. A model's module is imported only when it is used, because torch is slow to import."""

import re
import sys
from importlib.util import module_from_spec, spec_from_file_location
from inspect import isabstract
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ktkit.errors import InputError, UsageError

if TYPE_CHECKING:
    from ktkit.models.base import Model

MODELS = {
    "ktnet": "ktkit.models.ktnet.model:Ktnet",
    "item-mean": "ktkit.models.item_mean:ItemMean",
    "irt": "ktkit.models.irt:Irt",
    "best-lr": "ktkit.models.best_lr:BestLr",
    "bkt": "ktkit.models.bkt:Bkt",
    "dkt": "ktkit.models.dkt:Dkt",
    "qdkt": "ktkit.models.qdkt:Qdkt",
    "dkvmn": "ktkit.models.dkvmn:Dkvmn",
    "akt": "ktkit.models.akt:Akt",
    "bn": "ktkit.models.bn:Bn",
    "dkt-bn": "ktkit.models.dkt_bn:DktBn",
    "lpkt": "ktkit.models.lpkt:Lpkt",
    "tlpkt-pinn": "ktkit.models.tlpkt_pinn:TlpktPinn",
}
DEFAULT_MODEL, BASELINE_MODEL = "ktnet", "item-mean"
OWN_MODEL = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")


def is_model_name(text: str) -> bool:
    """As opposed to the path of a trained model."""
    return text in MODELS or OWN_MODEL.fullmatch(text) is not None


def model_type(name: str) -> type["Model"]:
    if own := OWN_MODEL.fullmatch(name):
        return _import_own(Path(own["file"]), own["name"])
    if name not in MODELS:
        raise UsageError(f"There is no model '{name}'. The models are: {', '.join(MODELS)}, or FILE.py:Class.")
    return resolve_name(MODELS[name])


def source_files(name: str) -> list[Path]:
    """The code that decides what a model learns: ktkit's, and what lies beside a user's own."""
    own = OWN_MODEL.fullmatch(name)
    beside = Path(own["file"]).parent.glob("*.py") if own else []
    return [*sorted(Path(__file__).parents[1].rglob("*.py")), *sorted(filter(Path.is_file, beside))]


def _import_own(path: Path, name: str) -> type["Model"]:
    from ktkit.models.base import Model

    if not path.is_file() or (spec := spec_from_file_location(f"ktkit_own_{path.stem}", path)) is None:
        raise InputError(f"Cannot read {path}: there is no such file.")
    # As for a script, the modules beside it can be imported.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    sys.modules[spec.name] = module = module_from_spec(spec)
    # Cached bytecode would miss an edit made within the second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    kind = getattr(module, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Model)) or isabstract(kind):
        raise InputError(f"{path} has no class {name} that extends ktkit.Model with `fit` and `predict`.")
    return kind
