"""Tables on disk: Parquet with provenance, or CSV without."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ktkit.artifacts.arrays import parse_arrays
from ktkit.artifacts.delimited import parse_delimited, write_csv
from ktkit.artifacts.files import PathLike, Source, atomic_write, read_source
from ktkit.artifacts.provenance import KEY, parse_provenance, provenance_of, require_kind, stamp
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


def parse_parquet(source: Source) -> pd.DataFrame:
    try:
        arrow = pq.ParquetFile(pa.py_buffer(source.content), page_checksum_verification=True).read()
    except (pa.ArrowException, OSError):
        raise InputError(f"{source.name} is cut short or damaged. Copy or make it again.") from None
    table = arrow.to_pandas(types_mapper=_pandas_type, ignore_metadata=True)
    table.index += 1
    if header := (arrow.schema.metadata or {}).get(KEY.encode()):
        stamp(table, parse_provenance(header, source.name))
    return table


def parse_table(source: Source, kind: str, expected: Collection[str]) -> pd.DataFrame:
    """A table of this kind, or one that does not say its kind, indexed by row number for messages."""
    if source.is_zip:
        require_kind(parse_arrays(source)[1], kind, source.name)
        raise InputError(f"{source.name} holds arrays where a table is needed.")
    table = parse_parquet(source) if source.is_parquet else parse_delimited(source, expected)
    require_kind(provenance_of(table), kind, source.name)
    return table


def kind_of(path: PathLike) -> str | None:
    """The kind of a file that ktkit wrote, or None for any other."""
    try:
        source = read_source(path)
        provenance = parse_arrays(source)[1] if source.is_zip else provenance_of(parse_parquet(source))
    except InputError:
        return None
    return provenance.kind if provenance else None
