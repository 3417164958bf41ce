"""Reading a table of abilities, whether ktkit or a person made it."""

import pandas as pd

from ktkit.artifacts.schemas.ability import ABILITY
from ktkit.artifacts.sources import PathLike, read_source
from ktkit.ingest.tables.opening import parse_table
from ktkit.ingest.typed_tables import typed


def check_ability(table: pd.DataFrame, name: str = "The table of abilities") -> pd.DataFrame:
    """The typed `student` and `ability`. A blank ability is an unknown one."""
    return typed(table, ABILITY, name, optional=()).reset_index(drop=True)


def read_ability(path: PathLike) -> pd.DataFrame:
    """Read a table with `student` and `ability`, as `estimate_ability` makes or by hand."""
    source = read_source(path)
    return check_ability(parse_table(source, "ability", ABILITY.required), source.name)
