"""The formats by name, and which of them a header belongs to."""

from ktkit.artifacts.sheets import Sheet, plain_name
from ktkit.data.columns import KNOWN_NAMES
from ktkit.data.formats.assistments import Assist2009, Assist2012, Assist2015, Assist2017
from ktkit.data.formats.base import Format
from ktkit.data.formats.datashop import DataShop
from ktkit.data.formats.ednet import EdNet
from ktkit.data.formats.eedi import Eedi
from ktkit.data.formats.forget_se import ForgetSE
from ktkit.data.formats.gradebooks import Canvas, CanvasGradebook, Moodle, Wide
from ktkit.data.formats.junyi import Junyi
from ktkit.data.formats.lines import Lines, PyKT
from ktkit.data.formats.xapi import XApi
from ktkit.errors import UsageError

# Where one format's marks include another's, it comes first.
_IN_ORDER: tuple[type[Format], ...] = (
    *(Assist2009, Assist2012, ForgetSE, Assist2015, Assist2017, DataShop, EdNet, Junyi, Eedi, Lines, PyKT, XApi),
    *(Moodle, Canvas, CanvasGradebook, Wide, Format),
)
FORMATS = {kind.name: kind for kind in _IN_ORDER}
HEADER_NAMES = KNOWN_NAMES.union(
    *(" ".join([kind.marks, *kind.side_tables.values()]).split() for kind in _IN_ORDER),
    *(map(plain_name, names.split("|")) for kind in _IN_ORDER for names in kind.columns.values()),
)
"""The plain names that tell a header from a title above it."""


def format_named(name: str) -> type[Format]:
    if name not in FORMATS:
        raise UsageError(f"There is no format '{name}' for --format. The formats are: {', '.join(FORMATS)}.")
    return FORMATS[name]


def recognise(sheet: Sheet) -> type[Format]:
    return next((kind for kind in _IN_ORDER if kind.recognises(sheet)), Format)
