"""Models by name. A model's module is imported only when it is used, because torch is slow to import."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ktkit.errors import UsageError

if TYPE_CHECKING:
    from ktkit.models.base import Model

MODELS = {
    "lpkt": "ktkit.models.lpkt:Lpkt",
    "tlpkt-pinn": "ktkit.models.tlpkt_pinn:TlpktPinn",
}
DEFAULT_MODEL = "tlpkt-pinn"


def model_type(name: str) -> type["Model"]:
    if name not in MODELS:
        raise UsageError(f"There is no model '{name}'. The models are: {', '.join(MODELS)}.")
    return resolve_name(MODELS[name])
