"""Data frames from finished arrays. For one live student's table, pandas' own checks would be most of the work."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

_TEXT = pd.StringDtype(na_value=np.nan)


def text_array(texts: Sequence[str | None], taken: np.ndarray | pa.Array | None = None) -> pd.arrays.ArrowStringArray:
    """All of the texts, or those at the positions `taken`."""
    array = pa.array(texts, pa.large_string())
    return pd.arrays.ArrowStringArray(array if taken is None else array.take(taken), dtype=_TEXT)


def frame_of(columns: Mapping[str, Any]) -> pd.DataFrame:
    """The arrays are NumPy's or pandas', all of one length. They are not copied."""
    arrays = list(columns.values())
    blocks = [(part[None] if isinstance(part, np.ndarray) else part, np.array([n])) for n, part in enumerate(arrays)]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(arrays[0])), _header(tuple(columns)).view())


@cache
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(text_array(names))
