"""The answer table with each id and each set of skills stored once, which halves a large one.

`train` and `predict` work on it as it is. For any other use, `check_answers` spells it out again.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from ktkit.data.frames import text_array

IDS = ("student", "item", "group")
ANSWERS_AT_ONCE = 2_000_000


def is_compact(skills: pd.Series) -> bool:
    return isinstance(skills.dtype, pd.ArrowDtype) and pa.types.is_dictionary(skills.dtype.pyarrow_dtype)


def compact_skills(sets: list[list[str]], codes: np.ndarray) -> pd.arrays.ArrowExtensionArray:
    """Like `skill_column`. No set may be there twice."""
    return pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(codes, pa.array(sets, pa.list_(pa.string()))))


def spelled_out(ids: pd.Series) -> pd.Series:
    """A column of ids as text, whether or not its table is compact."""
    if not isinstance(ids.dtype, pd.CategoricalDtype):
        return ids
    codes = ids.array.codes
    return pd.Series(text_array(ids.cat.categories.tolist(), pa.array(codes, mask=codes < 0)), ids.index, name=ids.name)


def student_chunks(answers: pd.DataFrame) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """Some whole students at a time, in alphabetical order: the numbers of their rows, and those rows."""
    student = pd.factorize(answers["student"], sort=True)[0].astype(np.int32)
    ends, order = np.bincount(student).cumsum(), np.argsort(student, kind="stable").astype(np.int32)
    del student
    cuts = ends[np.searchsorted(ends, np.arange(ANSWERS_AT_ONCE, len(order), ANSWERS_AT_ONCE))]
    for rows in filter(len, np.split(order, cuts)):
        # Taking rows from a column of text would first join all of its pieces.
        yield rows, answers.iloc[slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows]
