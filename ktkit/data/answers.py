"""The answer table: one row per answer, however many skills it has."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktkit.artifacts.provenance import provenance_of, require_kind
from ktkit.artifacts.schemas.answers import DATA
from ktkit.data.arrow import to_series
from ktkit.data.compact import IDS, is_compact, spelled_out
from ktkit.errors import InputError

REQUIRED = DATA.required
OPTIONAL = tuple(name for name in DATA.columns if name not in REQUIRED)

MAX_SKILLS = 10_000
MAX_SKILLS_PER_ANSWER = 64

_JOINER = "\x1f"


def skill_column(sets: list[list[str]], codes: np.ndarray) -> pd.arrays.ArrowExtensionArray:
    """The `skills` column whose row i holds `sets[codes[i]]`."""
    distinct = pa.array(sets, pa.list_(pa.string()))
    # One Arrow array holds at most 2 GB of text.
    parts = np.array_split(codes, len(codes) * distinct.nbytes // (len(sets) << 26 or 1) + 1)
    return pd.arrays.ArrowExtensionArray(pa.chunked_array([distinct.take(part) for part in parts]))


def factorize_skills(skills: pd.Series) -> tuple[list[list[str]], np.ndarray]:
    """The distinct skill sets and each row's index into them: the inverse of `skill_column`."""
    if is_compact(skills):
        coded = pa.chunked_array(pa.array(skills)).combine_chunks()
        codes, used = pd.factorize(coded.indices.to_numpy())
        return coded.dictionary.take(used).to_pylist(), codes
    joined = pc.binary_join(pa.array(skills).cast(pa.list_(pa.string())), _JOINER).fill_null("")
    codes, distinct = pd.factorize(to_series(joined))
    return [text.split(_JOINER) if text else [] for text in distinct.tolist()], codes


def kept_names(columns: Iterable[str]) -> list[str]:
    """Those of the names that mean nothing to ktkit."""
    return [name for name in columns if name not in DATA.columns and name != "expert"]


def kept_columns(answers: pd.DataFrame) -> list[str]:
    """The user's own columns, such as a class or a name, which `--keep` carried over or a merge added."""
    return kept_names(answers.columns)


def shown_column(length: int) -> pd.Categorical:
    """The `time_is` column, which says that timestamps mark when items were shown."""
    return pd.Categorical.from_codes(np.zeros(length, np.int8), ["shown"])


def check_answers(answers: pd.DataFrame, keep_compact: bool = False) -> pd.DataFrame:
    """The table with its usual types and a fresh index, or an error if it is not an answer table."""
    require_kind(provenance := provenance_of(answers), "data", "The table")
    if missing := [name for name in REQUIRED if name not in answers]:
        raise InputError(f"The table has no column '{missing[0]}'. Make it with ktkit.preprocess().")
    if answers.empty:
        raise InputError("The table has no answers.")
    for name in ("student", "item", "position", "fold"):
        if answers[name].hasnans:
            raise InputError(f"Column '{name}' has blanks. Make the table with ktkit.preprocess().")
    if not answers["correct"].drop_duplicates().dropna().astype(float).isin([0, 1]).all():
        raise InputError("Column 'correct' must hold 0, 1 or a blank. Make it with ktkit.preprocess().")
    types = {"correct": "Int8", "position": "int32", "fold": "int32"}
    if not is_compact(answers["skills"]):
        types |= {"student": "str", "item": "str"}
    elif not keep_compact:
        ids = {name: spelled_out(answers[name]) for name in IDS if name in answers}
        answers = answers.assign(**ids, skills=skill_column(*factorize_skills(answers["skills"])))
    answers = answers.astype(types).reset_index(drop=True)
    if provenance and provenance.options.get("time_is") == "shown" and "timestamp" in answers:
        answers = answers if "time_is" in answers else answers.assign(time_is=shown_column(len(answers)))
    if answers["fold"].min() < 0:
        raise InputError(f"Column 'fold' holds {answers['fold'].min()}. Number the folds from 0.")
    student = pd.factorize(answers["student"])[0]
    # Filtering keeps these two true, but joining tables may not, and either fault would leak.
    places = student << 32 | answers["position"].to_numpy()
    if not (places[1:] > places[:-1]).all() and not np.diff(np.sort(places)).all():
        raise InputError("A student has two answers at one position. Join logs with ktkit.preprocess().")
    fold, some_fold = answers["fold"].to_numpy(), np.empty(student.max() + 1, dtype=np.int32)
    some_fold[student] = fold
    if (varies := fold != some_fold[student]).any():
        raise InputError(
            f"Student '{answers['student'][varies.argmax()]}' is in more than one fold. Folds must split "
            "students: mend the column, or ignore it with --fold ''."
        )
    return answers


def answered(answers: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an outcome, which are the only ones that anything is fitted on."""
    known = answers[answers["correct"].notna()]
    if known.empty:
        raise InputError("No answer has an outcome, so there is nothing to fit.")
    return known
