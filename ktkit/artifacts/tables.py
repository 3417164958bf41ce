"""Tables on disk: Parquet with provenance, or CSV without."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ktkit.artifacts.arrays import parse_arrays
from ktkit.artifacts.csv_output import write_csv
from ktkit.artifacts.outputs import atomic_write
from ktkit.artifacts.provenance import KEY, attach, parse_provenance
from ktkit.artifacts.schemas.base import Provenance
from ktkit.artifacts.sources import PathLike, Source, damaged, read_source
from ktkit.errors import InputError


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write Parquet, or CSV when the name ends in `.csv`. `-` is standard output."""
    # Without pandas' own metadata, any reader gets plain columns.
    header = {KEY: table.attrs[KEY]} if KEY in table.attrs else None
    arrow = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata(header)
    with atomic_write(path) as stream:
        if Path(path).suffix.lower() == ".csv":
            write_csv(arrow, stream)
        else:
            pq.write_table(arrow, stream, compression="zstd", write_page_checksum=True)


def _pandas_type(arrow: pa.DataType) -> object:
    if pa.types.is_list(arrow) or pa.types.is_large_list(arrow):
        return pd.ArrowDtype(arrow)
    return {pa.int8(): pd.Int8Dtype(), pa.int64(): pd.Int64Dtype()}.get(arrow)


@contextmanager
def open_parquet(source: Source) -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(str(path)) if (path := source.plain_path) else pa.BufferReader(source.content) as stream:
            yield pq.ParquetFile(stream, page_checksum_verification=True)
    except pa.ArrowException, OSError, ValueError:
        raise damaged(source.name) from None


def parquet_provenance(source: Source) -> Provenance | None:
    with open_parquet(source) as file:
        header = (file.schema_arrow.metadata or {}).get(KEY.encode())
    return parse_provenance(header, source.name) if header else None


def parse_parquet(source: Source, columns: list[str] | None = None) -> pd.DataFrame:
    """The table, indexed by row number."""
    provenance = parquet_provenance(source)
    with open_parquet(source) as file:
        table = file.read(columns).to_pandas(types_mapper=_pandas_type, ignore_metadata=True)
    table.index += 1
    return attach(table, provenance) if provenance else table


def kind_of(path: PathLike) -> str | None:
    """The kind of a file that ktkit wrote, or None for any other."""
    try:
        source = read_source(path)
        provenance = parse_arrays(source)[1] if source.is_zip else parquet_provenance(source)
    except InputError:
        return None
    return provenance.kind if provenance else None


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, which has no NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
