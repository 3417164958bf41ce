"""From logs to the answer table, with an account of every row."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ktkit.artifacts.csv_output import LIST_SEPARATOR
from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.answers import DATA, DataProvenance
from ktkit.artifacts.schemas.base import Provenance
from ktkit.data.answers import OPTIONAL, REQUIRED, check_answers, skill_column
from ktkit.data.folds import assign_folds
from ktkit.errors import InputError
from ktkit.ingest.account import describe_answers, describe_files
from ktkit.ingest.discovery import Discovered, Table, discover
from ktkit.ingest.formats.answer_table import AnswerTable
from ktkit.ingest.formats.base import Format
from ktkit.ingest.formats.wide import Wide
from ktkit.ingest.merging import merge_rows
from ktkit.ingest.options import LogOptions
from ktkit.ingest.ordering import sort_rows
from ktkit.ingest.parse_spec import ParseSpec
from ktkit.ingest.q_matrix import apply_q_matrix
from ktkit.ingest.raw_log import KEPT
from ktkit.ingest.reading import read_logs
from ktkit.ingest.rows import BLANK, IDS, ParsedRows, first_in_run, run_starts
from ktkit.ingest.skill_rows import has_only_skills
from ktkit.ingest.skill_sets import SkillSets
from ktkit.ingest.tables.parquet import ParquetReader
from ktkit.ingest.times import from_microseconds
from ktkit.runtime.cores import using_cores
from ktkit.runtime.run import Run

NO_SKILL_ITEM = "(no skill)"
MAX_ANSWERS_PER_STUDENT = 1_000_000


def preprocess(
    logs: Table | Sequence[Table], *, q_matrix: Table | None = None, jobs: int | None = None, **options: Any
) -> pd.DataFrame:
    """Make the answer table from logs.

    Args:
        logs: A file, a folder or a data frame, or a list of them.
        q_matrix: A table of each item's skills.
        jobs: The cores that read a folder's files. By default, all.
        **options: Those of `ktkit preprocess`, with underscores. One that may be repeated takes a list.

    Example:
        >>> answers = ktkit.preprocess("log.csv", student="pupil", pass_mark=0.5, keep=["class"])
    """
    settings = LogOptions.resolve(options)
    tables = list(logs) if isinstance(logs, list | tuple) else [logs]
    return build_answers(discover(tables, settings, q_matrix), settings, jobs)


def read_answers(
    path: Table, like: Provenance | None = None, keep: Sequence[str] = (), compact: bool = False
) -> pd.DataFrame:
    """Read an answer table. Any other log is preprocessed: by default, or `like` the log in a model's provenance.

    `keep` names the columns of such a log to carry over. With `compact`, a table from `preprocess` takes half the
    memory, as its ids and skills are stored as codes. `train` and `predict` work on it as it is.
    """
    spec = ParseSpec.from_model(like) if like else ParseSpec()
    discovered = discover([path], LogOptions(), usual_encoding=spec.given.get("encoding"))
    (table, kind), *others = discovered.logs
    if not others and isinstance(table, ParquetReader) and table.provenance and kind is AnswerTable:
        return check_answers(table.compact_answers() if compact else table.frame(), keep_compact=True)
    options = spec.options_for(table.columns, kind.name)
    try:
        answers = build_answers(discovered, options.model_copy(update={"keep": tuple(keep)}) if keep else options)
    except InputError as error:
        if options == LogOptions():
            raise
        raise InputError(
            f"{error} The log was read with the model's options; `ktkit preprocess` takes others."
        ) from None
    if kind is not AnswerTable:
        spec.refuse_doubts(answers, table.name)
    return answers


def build_answers(discovered: Discovered, options: LogOptions, jobs: int | None = None) -> pd.DataFrame:
    skill_sets, q_matrix = SkillSets(), discovered.q_matrix
    with using_cores(Run.resolve({"jobs": jobs}).jobs):
        logs, rows = read_logs(discovered, options, skill_sets)
    highest_score = max(log.highest_score for log in logs)
    if 0 < highest_score <= 1 < (options.pass_mark or 0):
        raise InputError(
            f"No score is above 1, so none reaches the pass mark of {options.pass_mark:g}. A percentage is a share."
        )
    dropped = sum((log.dropped for log in logs), Counter[str]())
    counts: dict[str, Any] = {"rows_read": len(rows) + dropped.total()}
    counts["outcomes_in_words"] = int(np.count_nonzero(rows.arrays.pop("in_words")))

    sort_rows(rows)
    formats = list(dict.fromkeys(kind for _, kind in discovered.logs))
    merged, counts["mixed_outcomes"] = merge_rows(rows, skill_sets, options, formats)
    del rows.arrays["row"]
    if formats == [Format] and options.row_per_skill is None and "answer_id" not in rows and has_only_skills(rows):
        logs[0].notes.append("With no items, times or ids, each row is taken for a whole answer, not for one skill's.")
    counts |= {"rows_merged": merged.total(), "merged": dict(merged), "answers_outside_q_matrix": 0}
    is_gradebook = all(issubclass(kind, Wide) for kind in formats)
    if q_matrix:
        counts["answers_outside_q_matrix"] = apply_q_matrix(
            rows, q_matrix, options.skill_separator, skill_sets, items_are_in_order=is_gradebook
        )
    sets = skill_sets.as_shown()
    dropped += _drop_unwanted(rows, sets, options)
    answers, described = _tabulate(rows, sets, options)

    timed = [log for log in logs if "timestamp" in log.columns] or logs
    resolved = {
        "format": "+".join(kind.name for kind in formats),
        # One log's times of answering are enough to leak.
        "time_is": "shown" if all(log.options.time_is == "shown" for log in timed) else "answered",
    }
    summary = resolved | describe_files(discovered, logs)
    summary |= {
        "given": options.model_dump(exclude_defaults=True),
        "has_q_matrix": q_matrix is not None,
        "is_gradebook": is_gradebook,
        "highest_score": highest_score,
    }
    summary |= counts | {"rows_dropped": dropped.total(), "dropped": dict(dropped)} | described
    inputs = {f"log {number}": table.digest for number, (table, _) in enumerate(discovered.logs, start=1)}
    inputs |= {f"side table {number}": table.digest for number, table in enumerate(discovered.side_tables, start=1)}
    provenance = DataProvenance(
        options=logs[0].options.model_dump(exclude={"seed"}) | resolved,
        seed=options.seed,
        inputs=inputs | ({"q-matrix": q_matrix.digest} if q_matrix else {}),
        summary=summary,
    )
    return check_answers(stamp(answers, provenance))


def _drop_unwanted(rows: ParsedRows, sets: list[list[str]], options: LogOptions) -> Counter[str]:
    dropped = Counter[str]()

    def keep(wanted: np.ndarray, reason: str, mend: str) -> None:
        if not wanted.any():
            raise InputError(mend)
        dropped[reason] += int((~wanted).sum())
        rows.select(wanted)

    if options.require_skill:
        has_skill = np.array(list(map(bool, sets)))[rows["skill"]]
        keep(has_skill, "no skill", "No answer has a skill. Leave out --require-skill.")
    if options.min_answers > 1:
        enough = np.bincount(rows["student"], rows["correct"] != BLANK) >= options.min_answers
        mend = f"No student has {options.min_answers} answers. Lower --min-answers."
        keep(enough[rows["student"]], "student under --min-answers", mend)
    return dropped


def _tabulate(rows: ParsedRows, sets: list[list[str]], options: LogOptions) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The answer table, and the counts that describe it."""
    starts = run_starts(rows["student"])
    position = np.arange(len(rows), dtype=np.int32) - first_in_run(starts)
    if position.max() >= MAX_ANSWERS_PER_STUDENT:
        raise InputError(
            f"Student '{rows.name_at('student', position.argmax())}' has {position.max() + 1:,} answers, and the "
            f"limit is {MAX_ANSWERS_PER_STUDENT:,}. Check --student."
        )
    if "item" not in rows:
        codes, names = pd.factorize(pd.Series([LIST_SEPARATOR.join(skills) or NO_SKILL_ITEM for skills in sets]))
        rows.arrays["item"], rows.names["item"] = codes[rows["skill"]], pd.Series(names)
    if "fold" not in rows:
        rows.arrays["fold"] = assign_folds(rows.names["student"], options.folds, options.seed)[rows["student"]]
    negative = rows["duration"] < 0 if "duration" in rows else np.zeros(0, dtype=bool)
    if negative.any():
        rows["duration"][negative] = np.nan
    judged = int(((rows["score"] != rows["correct"]) & ~np.isnan(rows["score"])).sum()) if "score" in rows else 0
    if not judged:
        rows.arrays.pop("score", None)

    counts = describe_answers(rows, sets) | {"scores_judged": judged, "negative_durations": int(negative.sum())}
    columns: dict[str, Any] = {role: rows.text(role) for role in IDS if role in rows and role in DATA.columns}
    own = {role.removeprefix(KEPT): rows.text(role) for role in rows.names if role.startswith(KEPT)}
    columns["skills"], columns["position"] = skill_column(sets, rows["skill"]), position
    columns["correct"] = pd.arrays.IntegerArray(rows["correct"], rows["correct"] == BLANK)
    if "timestamp" in rows:
        columns["timestamp"] = from_microseconds(rows["timestamp"])
    columns = rows.arrays | columns
    rows.arrays = {}
    kept = [*REQUIRED, *(name for name in OPTIONAL if name in columns and pd.notna(columns[name]).any())]
    return pd.DataFrame({name: columns[name] for name in kept} | own, copy=False), counts
