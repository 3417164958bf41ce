"""Bytes in and out: standard streams, compression and atomic writes."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from charset_normalizer import from_bytes

from ktkit.errors import InputError, UsageError

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# Parquet under one of these names would open in nothing.
MISLEADING_SUFFIXES = {*CODECS, ".zip", ".tsv", ".txt", ".json", ".jsonl", ".xls", ".xlsx", ".html"}


@dataclass(frozen=True)
class Source:
    """A file's content, with the name that messages call it by."""

    name: str
    content: bytes

    @property
    def is_parquet(self) -> bool:
        return self.content.startswith(b"PAR1")

    @property
    def is_zip(self) -> bool:
        return self.content.startswith(b"PK\x03\x04")

    def text(self) -> str:
        match = from_bytes(self.content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
        if match is None:
            raise InputError(f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
        return str(match)


def read_source(path: PathLike) -> Source:
    """Read a file, or standard input for `-`. A name such as `log.csv.gz` is decompressed."""
    if str(path) == STANDARD_STREAM:
        source = Source("standard input", sys.stdin.buffer.read())
    else:
        try:
            content = Path(path).read_bytes()
            if codec := CODECS.get(Path(path).suffix.lower()):
                content = pa.input_stream(pa.py_buffer(content), compression=codec).read()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
        source = Source(str(path), content)
    if not source.content or source.content.isspace():
        raise InputError(f"{source.name} is empty.")
    return source


def check_paths(inputs: Iterable[PathLike], outputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input or each other."""
    names = [str(path) for path in inputs]
    if names.count(STANDARD_STREAM) > 1:
        raise UsageError("Only one input can be standard input (-).")
    sources = [Path(name) for name in names if name != STANDARD_STREAM and Path(name).exists()]
    taken: set[Path] = set()
    for output in outputs:
        target = Path(output).resolve()
        if target in taken:
            raise UsageError(f"{output} is named for two outputs. Give each its own name.")
        taken.add(target)
        if str(output) == STANDARD_STREAM:
            continue
        if target.suffix.lower() in MISLEADING_SUFFIXES:
            raise UsageError(f"ktkit does not write {target.suffix} files. Name a table .parquet or .csv.")
        if target.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if target.exists() and any(target.samefile(source) for source in sources):
            raise InputError(f"{output} is also an input, and would be lost. Name another output.")
        nearest = next(parent for parent in target.parents if parent.exists())
        if not target.exists() and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write {output}: {nearest} is not a writable folder.")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content reaches `path` whole, or not at all."""
    try:
        if str(path) == STANDARD_STREAM or (Path(path).exists() and not Path(path).is_file()):
            # A pipe or a device cannot be renamed over, so it gets the content in one piece at the end.
            yield (buffer := BytesIO())
            if str(path) == STANDARD_STREAM:
                sys.stdout.buffer.write(buffer.getvalue())
                sys.stdout.buffer.flush()
            else:
                Path(path).write_bytes(buffer.getvalue())
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".ktkit-{secrets.token_hex(6)}.tmp")
        try:
            with temporary.open("xb") as stream:
                if target.exists():
                    temporary.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
