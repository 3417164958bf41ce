"""One log's rows, with each column read for its role."""

import unicodedata
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ktkit.artifacts.delimited import plain_name
from ktkit.data.answers import factorize_skills
from ktkit.data.cells import NUMBER, Column
from ktkit.data.columns import SYNONYMS, match_columns, option_for
from ktkit.data.times import read_durations, read_timestamps
from ktkit.errors import InputError
from ktkit.settings import Settings


class LogOptions(Settings):
    """How to read a log. For a column, None means "find it by name" and "" means "ignore it"."""

    student: str | None = None
    item: str | None = None
    skill: str | None = None
    correct: str | None = None
    timestamp: str | None = None
    duration: str | None = None
    order: str | None = None
    answer_id: str | None = None
    group: str | None = None
    fold: str | None = None
    hints: str | None = None
    attempts: str | None = None
    time_is: Literal["answered", "shown"] = "answered"
    time_format: str | None = None
    pass_mark: float | None = None
    skill_separator: str = "|"
    min_answers: int = Field(1, ge=1)
    folds: int = Field(5, ge=2, le=1000)
    seed: int = Field(0, ge=0)

    def chosen_columns(self) -> dict[str, str | None]:
        return {role: getattr(self, role) for role in SYNONYMS}


class SkillSets:
    """Numbers the distinct sets of skills, so that a row needs to hold only a number."""

    def __init__(self) -> None:
        self._codes: dict[tuple[str, ...], int] = {}

    def code(self, names: Iterable[str]) -> int:
        skills = sorted({unicodedata.normalize("NFC", name.strip()) for name in names} - {""})
        return self._codes.setdefault(tuple(skills), len(self._codes))

    def as_lists(self) -> list[list[str]]:
        return [list(skills) for skills in self._codes]


def read_rows(
    table: pd.DataFrame, name: str, options: LogOptions, skill_sets: SkillSets
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The typed rows, and the column that each role was taken from. `skill` holds codes of `skill_sets`."""
    table = table.rename(columns=str)
    roles = match_columns(list(table.columns), options.chosen_columns(), name)
    if table.empty:
        raise InputError(f"{name} has a header but no answers.")
    columns = {role: Column(name, table[column]) for role, column in roles.items()}

    rows = pd.DataFrame({"student": columns["student"].names(), "score": columns["correct"].scores()})
    rows["correct"] = _judge(rows["score"], columns["correct"], options.pass_mark)
    if "skill" in columns:
        sets, codes = _split_skills(columns["skill"], options.skill_separator)
        rows["skill"] = np.array([skill_sets.code(skills) for skills in sets])[codes]
    else:
        rows["skill"] = skill_sets.code([])
    if "item" in columns:
        rows["item"] = columns["item"].names()
    if "timestamp" in columns:
        rows["timestamp"] = _read_times(columns["timestamp"], options)
    if "duration" in columns:
        rows["duration"] = read_durations(columns["duration"])
    if "order" in columns:
        rows["order"] = columns["order"].numbers("Name a column of numbers with --order.")
        columns["order"].refuse(rows["order"].isna(), "gives no order. Fill it in, or use --order ''.")
    if "fold" in columns:
        rows["fold"] = fold = columns["fold"].numbers("Ignore the column with --fold ''.")
        columns["fold"].refuse(
            ~fold.between(0, 1e6) | (fold % 1 != 0),
            "is not a fold: 0, 1, ... Ignore the column with --fold ''.",
        )
    for role in columns.keys() & {"answer_id", "group"}:
        rows[role] = columns[role].text().replace("", None)
    for role in columns.keys() & {"hints", "attempts", "score"}:
        rows[role] = columns[role].numbers(f"Ignore the column with {option_for(role)} ''.")
    return rows, roles


def _judge(scores: pd.Series, column: Column, pass_mark: float | None) -> pd.Series:
    """Right means full marks, which can be told only on a scale of 0 to 1 or of 0 to 100."""
    if pass_mark is None:
        pass_mark = 100 if scores.max() == 100 else 1
        column.refuse(
            (scores < 0) | (scores > pass_mark),
            "is not between 0 and 1, so full marks are unknown. Give the lowest right score with --pass-mark.",
        )
    return (scores >= pass_mark).astype("Int8").mask(scores.isna())


def _split_skills(column: Column, separator: str) -> tuple[list[list[str]], np.ndarray]:
    present = column.cells.dropna()
    if len(present) and pd.api.types.is_list_like(present.iloc[0]):
        return factorize_skills(column.cells)
    codes, distinct = pd.factorize(column.text())
    return [text.split(separator) if separator else [text] for text in distinct.tolist()], codes


def _read_times(column: Column, options: LogOptions) -> pd.Series:
    if options.timestamp is None and plain_name(str(column.cells.name)) == "time":
        # Sorting by what is really a duration would scramble every history.
        words = column.words().dropna()
        if words.str.fullmatch(NUMBER).all():
            column.refuse(
                column.numbers() < 1e7,
                "could be a time or a duration. Name it with --timestamp or --duration.",
            )
    return read_timestamps(column, options.time_format)
