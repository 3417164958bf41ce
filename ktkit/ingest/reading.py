"""Reading each log with its format, and joining their rows."""

from collections import defaultdict
from contextlib import suppress

from ktkit import progress
from ktkit.errors import InputError
from ktkit.ingest.columns import option_for
from ktkit.ingest.discovery import Discovered
from ktkit.ingest.formats.base import FILE_NAME, Format
from ktkit.ingest.formats.wide import ROW_NUMBER
from ktkit.ingest.options import LogOptions
from ktkit.ingest.outcomes import drop_non_answers, scale_scores
from ktkit.ingest.parsing import parse_log
from ktkit.ingest.raw_log import RawLog
from ktkit.ingest.rows import ParsedRows
from ktkit.ingest.skill_sets import SkillSets
from ktkit.ingest.tables.bundles import Bundle
from ktkit.ingest.tables.reader import TableReader
from ktkit.runtime.cores import map_in_threads
from ktkit.wording import count

type Part = tuple[RawLog, ParsedRows | None]
"""What is known of a log, and its answers if it has any."""


def read_logs(discovered: Discovered, options: LogOptions, skill_sets: SkillSets) -> tuple[list[RawLog], ParsedRows]:
    """The logs, with the empty ones last, and all their rows."""
    tables = defaultdict(list)
    for table, kind in discovered.logs:
        tables[kind].append(table)
    formats = {
        kind: kind(options, own, discovered.side_tables, bool(discovered.q_matrix)) for kind, own in tables.items()
    }
    parts: list[Part] = []
    seen = set()
    with progress.track("Reading logs", len(discovered.logs)) as advance:
        ahead = map_in_threads(lambda log: _read_bundle(formats[log[1]], log[0]), discovered.logs)
        for (table, kind), bundled in zip(discovered.logs, ahead, strict=True):
            parts += _read_table(formats[kind], table, bundled, skill_sets)
            columns = parts[-1][0].columns
            identity = (table.digest, table.stem if columns.get("student") in (FILE_NAME, ROW_NUMBER) else "")
            if identity in seen and "answer_id" not in columns and options.overlaps is None:
                raise InputError(
                    f"{table.name} repeats an earlier log, so its answers would count twice. Name it once."
                )
            seen.add(identity)
            advance(1)
    if not (logs := [log for log, rows in parts if rows is not None]):
        log = parts[-1][0]
        reasons = "".join(f" Dropped {count(rows, 'row')}: {reason}." for reason, rows in log.dropped.items())
        raise InputError(f"{log.name} has a header but no answers.{reasons}")
    _check_same_roles(logs, options)
    empty = [log for log, rows in parts if rows is None]
    return logs + empty, ParsedRows.join([rows for _, rows in parts if rows is not None])


def _read_bundle(format: Format, table: TableReader) -> RawLog | None:
    """Bundles are read side by side. They are parsed in order, as that gives skills their codes."""
    with suppress(InputError):
        return format.read(table) if isinstance(table, Bundle) else None
    return None


def _read_table(format: Format, table: TableReader, bundled: RawLog | None, skill_sets: SkillSets) -> list[Part]:
    if not isinstance(table, Bundle):
        return [_parse(format.read(table), skill_sets)]
    # Read singly, files may each have their own scale of scores or form of times, and an error names the right one.
    with suppress(InputError):
        log, rows = _parse(bundled or format.read(table), skill_sets)
        if log.highest_score <= 1 or log.options.pass_mark is not None:
            if rows is not None and len(table.sources) > 1:
                rows.arrays["log"], rows.arrays["row"] = table.locate(rows["row"])
                rows.logs = [source.name for source in table.sources]
            return [(log, rows)]
    return [_parse(format.read(single), skill_sets) for single in table.singly()]


def _parse(log: RawLog, skill_sets: SkillSets) -> Part:
    for prepare in (drop_non_answers, scale_scores):
        if len(log.rows):
            prepare(log)
    return log, parse_log(log, skill_sets) if len(log.rows) else None


def _check_same_roles(logs: list[RawLog], options: LogOptions) -> None:
    # A pass mark is a share where full marks are stated, and points elsewhere.
    needed_by_all = {"item", "timestamp", "order", "fold", "answer_id"}
    needed_by_all |= {"max_score"} if options.pass_mark is not None else set()
    for log in logs:
        if lacking := (logs[0].columns.keys() ^ log.columns.keys()) & needed_by_all:
            raise InputError(
                f"Only one of {logs[0].name} and {log.name} has a column for '{min(lacking)}'. Add it to the other, "
                f"or ignore it with {option_for(min(lacking))} ''."
            )
