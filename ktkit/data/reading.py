"""Reading a new log as a model's own was read, so that its outcomes, skills and times mean the same."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ktkit.artifacts.provenance import Provenance, provenance_of
from ktkit.data.answers import REQUIRED
from ktkit.data.columns import SYNONYMS, find_column
from ktkit.data.options import DESCRIBES, LogOptions
from ktkit.errors import InputError

KEPT_OPTIONS: tuple[str, ...] = ("format", *SYNONYMS, *DESCRIBES)
FULL_MARKS = (None, 1)
"""The pass marks of a table for which none was chosen."""


def reading_of(answers: pd.DataFrame) -> dict[str, Any]:
    """What a model keeps of how its answers were read: the `options` that were set, and the `columns` by role."""
    origin = provenance_of(answers) or Provenance(kind="data")
    options = {name: origin.options[name] for name in KEPT_OPTIONS if origin.options.get(name) is not None}
    return {"options": options, "columns": origin.summary.get("columns", {})}


def options_like(model: Provenance, columns: Sequence[str], format_name: str) -> LogOptions:
    """An option holds only for a log that has the column which it was about."""
    reading = model.summary.get("reading", {})
    options, used = dict(reading.get("options", {})), reading.get("columns", {})
    if set(REQUIRED) <= set(columns):  # ktkit has judged and split these already
        return LogOptions(time_is=options.get("time_is"))
    shared = {role for role, column in used.items() if find_column(columns, column)}
    if options.pop("format", None) == format_name != "table":
        shared |= {role for role in used if role not in options}  # a format may derive these from several columns
    kept = {name: value for name, value in options.items() if value == "" or DESCRIBES.get(name, name) in shared}
    if "max_score" in used and "correct" in shared:
        kept["max_score"] = used["max_score"]
    return LogOptions.resolve(kept)


def check_read_alike(answers: pd.DataFrame, model: Provenance, has_skills: bool) -> None:
    """Refuse answers that were preprocessed without an option that the model's own needed."""
    if (origin := provenance_of(answers)) is None or "columns" not in origin.summary:
        return
    pass_mark = model.summary.get("reading", {}).get("options", {}).get("pass_mark")
    if (
        pass_mark not in FULL_MARKS
        and origin.options.get("pass_mark") in FULL_MARKS
        and origin.summary["scores_judged"]
    ):
        raise InputError(
            f"The model takes a score of {pass_mark:g} or more as right, but these were judged by full marks. "
            "Give `ktkit preprocess` a --pass-mark."
        )
    if has_skills and not origin.summary["skills"] and "skill" not in origin.summary["columns"]:
        raise InputError(
            "The model was trained with skills, and these answers have no column of them. "
            "Give `ktkit preprocess` --skill or --q-matrix."
        )
