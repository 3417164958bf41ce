"""What a page is made of. Every string here is plain text, which the template escapes."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ktkit.report.inputs import Artifact

MOST_TABLE_ROWS = 3000


@dataclass
class Plot:
    name: str
    """Of its file. It is never made from a user's text."""
    figure: Figure
    caption: str
    folded: bool = False


@dataclass
class Table:
    title: str
    frame: pd.DataFrame
    folded: bool = False
    digits: int = 3

    @property
    def is_numeric(self) -> list[bool]:
        return [dtype.kind in "iuf" for dtype in self.frame.dtypes]

    @property
    def rows(self) -> list[list[str]]:
        return [list(map(self._cell, row)) for row in self.frame.head(MOST_TABLE_ROWS).itertuples(index=False)]

    def _cell(self, value: Any) -> str:
        if pd.isna(value):
            return "\N{EN DASH}"
        if pd.api.types.is_float(value):
            return f"{value:.{self.digits}f}"
        return f"{value:,}" if pd.api.types.is_integer(value) else str(value)


@dataclass
class Section:
    title: str
    sources: list[Artifact]
    lead: str = ""
    cautions: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    roster: dict[str, Any] | None = None
    """The students that the page's script lists and searches."""
