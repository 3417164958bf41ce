"""From logs to the answer table, with an account of every row."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ktkit.artifacts.delimited import LIST_SEPARATOR, plain_name
from ktkit.artifacts.files import PathLike, read_source
from ktkit.artifacts.hashing import hash_bytes, hash_table
from ktkit.artifacts.provenance import Provenance, provenance_of, stamp
from ktkit.artifacts.tables import parse_table
from ktkit.data.answers import (
    MAX_SKILLS,
    MAX_SKILLS_PER_ANSWER,
    OPTIONAL,
    REQUIRED,
    check_answers,
    skill_column,
)
from ktkit.data.columns import KNOWN_NAMES
from ktkit.data.folds import assign_folds
from ktkit.data.log import LogOptions, SkillSets, read_rows
from ktkit.data.merging import merge_rows, sort_rows
from ktkit.errors import InputError

Log: TypeAlias = PathLike | pd.DataFrame
NO_SKILL_ITEM = "(no skill)"


def preprocess(logs: Log | Sequence[Log], **options: Any) -> pd.DataFrame:
    """Make the answer table from files or data frames. The options are the fields of `LogOptions`."""
    settings = LogOptions.resolve(options)
    expected = KNOWN_NAMES | {plain_name(name) for name in settings.chosen_columns().values() if name}
    tables: dict[str, pd.DataFrame] = {}
    hashes: dict[str, str] = {}
    for number, log in enumerate(logs if isinstance(logs, list | tuple) else [logs], start=1):
        if isinstance(log, pd.DataFrame):
            name, table, digest = f"data frame {number}", log.reset_index(drop=True), hash_table(log)
        else:
            source = read_source(log)  # type: ignore[arg-type]
            name, table, digest = (
                source.name,
                parse_table(source, "data", expected),
                hash_bytes(source.content),
            )
        if digest in hashes.values():
            raise InputError(f"{name} repeats an earlier log, so its answers would count twice. Name it once.")
        tables[name], hashes[name] = table, digest
    return _build(tables, hashes, settings)


def read_answers(path: PathLike) -> pd.DataFrame:
    """Read an answer table. Any other log is preprocessed with the default options."""
    source = read_source(path)
    table = parse_table(source, "data", KNOWN_NAMES)
    if provenance_of(table) is not None and set(REQUIRED) <= set(table.columns):
        return check_answers(table)
    return _build({source.name: table}, {source.name: hash_bytes(source.content)}, LogOptions())


def _build(tables: dict[str, pd.DataFrame], hashes: dict[str, str], options: LogOptions) -> pd.DataFrame:
    skill_sets = SkillSets()
    logs = {name: read_rows(table, name, options, skill_sets) for name, table in tables.items()}
    (first, (_, roles)), *others = logs.items()
    for name, (_, other_roles) in others:
        if lacking := (roles.keys() ^ other_roles.keys()) & {"item", "timestamp", "order", "fold"}:
            raise InputError(
                f"Only one of {first} and {name} has a column for '{min(lacking)}'. Add it to the other, "
                f"or ignore it with --{min(lacking)} ''."
            )
    rows = pd.concat([rows for rows, _ in logs.values()], ignore_index=True)
    merged = merge_rows(sort_rows(rows), skill_sets)
    counts = merged["correct"].notna().groupby(merged["student"]).transform("sum")
    kept = merged[counts >= options.min_answers] if options.min_answers > 1 else merged
    if kept.empty:
        raise InputError(f"No student has {options.min_answers} answers. Lower --min-answers.")

    sets = skill_sets.as_lists()
    codes = kept["skill"].to_numpy()
    used = [sets[code] for code in np.unique(codes)]
    skills = {skill for names in used for skill in names}
    if len(skills) > MAX_SKILLS or max(map(len, used)) > MAX_SKILLS_PER_ANSWER:
        raise InputError(
            f"Column '{roles['skill']}' holds {len(skills):,} skills, up to {max(map(len, used))} in one answer; "
            f"the limits are {MAX_SKILLS:,} and {MAX_SKILLS_PER_ANSWER}. Check --skill and --skill-separator."
        )

    answers = kept.assign(skills=skill_column(sets, codes), position=kept.groupby("student").cumcount())
    if "item" not in answers:
        names = [LIST_SEPARATOR.join(names) or NO_SKILL_ITEM for names in sets]
        answers["item"] = pd.array(names, dtype="str").take(codes)
    if "fold" not in answers:
        answers["fold"] = assign_folds(answers["student"], options.folds, options.seed)
    negative = answers["duration"] < 0 if "duration" in answers else np.zeros(0, dtype=bool)
    if negative.any():
        answers["duration"] = answers["duration"].mask(negative)
    graded = answers["score"].notna() & (answers["score"] != answers["correct"].astype(float))
    if not graded.any():
        del answers["score"]

    summary = {
        "columns": roles,
        "rows_read": len(rows),
        "rows_merged": len(rows) - len(merged),
        "rows_dropped": len(merged) - len(kept),
        "answers": len(answers),
        "students": answers["student"].nunique(),
        "items": answers["item"].nunique(),
        "skills": len(skills),
        "blank_outcomes": int(answers["correct"].isna().sum()),
        "scores_judged": int(graded.sum()),
        "answers_without_skill": int(np.array([not names for names in sets])[codes].sum()),
        "negative_durations": int(negative.sum()),
    }
    columns = [*REQUIRED, *(name for name in OPTIONAL if name in answers and answers[name].notna().any())]
    provenance = Provenance(
        kind="data",
        options=options.model_dump(exclude={"seed"}),
        seed=options.seed,
        inputs={f"log {number}": digest for number, digest in enumerate(hashes.values(), start=1)},
        summary=summary,
    )
    return check_answers(stamp(answers[columns], provenance))
