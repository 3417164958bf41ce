"""Delimited text as people save it, and CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Collection
from io import StringIO
from itertools import islice
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ktkit.artifacts.files import Source
from ktkit.errors import InputError

DELIMITERS = ",;\t|"
LIST_SEPARATOR = "|"
HEADER_SEARCH_LINES = 50
# A spreadsheet runs text that starts like this. A leading apostrophe keeps it text, and reading removes it.
FORMULA_START = r"'*[=+\-@\t\r]"


def plain_name(column: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", column).casefold()


def _find_header(lines: list[str], expected: Collection[str]) -> int:
    """The first line that names the most expected columns, and among those has the most cells."""

    def likeness(line: str) -> tuple[int, int]:
        cells = {plain_name(cell) for cell in re.split(f"[{DELIMITERS}]", line)} - {""}
        named = len(cells.intersection(expected))
        return named, len(cells) if named else min(len(cells), 2)

    return lines.index(max(lines, key=likeness))


def parse_delimited(source: Source, expected: Collection[str]) -> pd.DataFrame:
    """Every cell as text, indexed by the row's number in the file.

    `expected` holds the plain names of columns that mark the header, so that a title above it is skipped.
    """
    text = source.text()
    lines = list(islice(StringIO(text[:1_000_000], newline=""), HEADER_SEARCH_LINES)) or [""]
    above = _find_header(lines, expected)
    try:
        delimiter = csv.Sniffer().sniff(lines[above], DELIMITERS).delimiter
        names = next(csv.reader([lines[above]], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise InputError(
            f"{source.name} has no header of columns separated by commas, semicolons, tabs or bars."
        ) from None

    uneven: list[arrow_csv.InvalidRow] = []
    keys = [str(index) for index in range(len(names))]
    body = text[sum(map(len, lines[:above])) :].encode() + b"\n"
    table = arrow_csv.read_csv(
        pa.py_buffer(body),
        arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 24),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: uneven.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    frame = pa.table([_unguard(pc.utf8_trim_whitespace(cells)) for cells in table.columns], keys).to_pandas()
    frame.index = pd.RangeIndex(1, len(frame) + len(uneven) + 1).delete([row.number - 1 for row in uneven])
    if uneven:
        evened = {row.number: _even(row, delimiter, f"{source.name}, row {above + row.number}") for row in uneven}
        frame = pd.concat([frame, pd.DataFrame.from_dict(evened, "index", columns=keys)]).sort_index()
    frame.index += above
    # Exports that were joined end to end repeat the header.
    is_header = frame.eq(frame.iloc[0]).all(axis=1)
    return frame[~is_header & frame.ne("").any(axis=1)].set_axis([name.strip() for name in names], axis=1)


def _even(row: arrow_csv.InvalidRow, delimiter: str, where: str) -> list[str]:
    """The cells of a row that differs from the header only by blanks or by spaces before quotes."""
    cells = [cell.strip() for cell in next(csv.reader([row.text], delimiter=delimiter, skipinitialspace=True))]
    if any(cells[row.expected_columns :]) or (any(cells) and len(cells) < row.expected_columns):
        raise InputError(
            f"{where} has {len(cells)} cells where the header has {row.expected_columns}: {row.text[:80]!r}. "
            f"Complete or remove the row, and quote any text that holds {delimiter!r}."
        )
    return (cells + [""] * row.expected_columns)[: row.expected_columns]


def _unguard(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA_START})", r"\1")


def write_csv(table: pa.Table, stream: BinaryIO) -> None:
    columns = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_list(cells.type):
            if pc.any(pc.match_substring(pc.list_flatten(cells), LIST_SEPARATOR)).as_py():
                raise InputError(
                    f"A name in '{name}' holds '{LIST_SEPARATOR}', which separates names in a CSV. "
                    "Write Parquet instead."
                )
            cells = pc.binary_join(cells, LIST_SEPARATOR)
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            cells = pc.replace_substring_regex(cells, f"^({FORMULA_START})", r"'\1")
        columns.append(cells)
    arrow_csv.write_csv(pa.table(columns, table.column_names), stream)
