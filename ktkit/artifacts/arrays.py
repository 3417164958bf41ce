"""NPZ files: named arrays and a provenance header, with nothing pickled."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np

from ktkit.artifacts.outputs import atomic_write
from ktkit.artifacts.provenance import KEY, parse_provenance, require_kind, wrong_kind
from ktkit.artifacts.schemas.base import Provenance
from ktkit.artifacts.sources import PathLike, Source, damaged
from ktkit.errors import InputError


def pack_text(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), dtype=np.uint8)


def join_parts(parts: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Name each array `part.NAME`."""
    return {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}


def take_part(arrays: dict[str, np.ndarray], part: str) -> dict[str, np.ndarray]:
    """Take out the arrays that are named `part.NAME`, and return them by NAME."""
    return {name.removeprefix(f"{part}."): arrays.pop(name) for name in list(arrays) if name.startswith(f"{part}.")}


def write_arrays(arrays: Mapping[str, np.ndarray], provenance: Provenance, path: PathLike) -> None:
    entries: dict[str, Any] = {**arrays, KEY: pack_text(provenance.model_dump_json())}
    with atomic_write(path) as stream:
        np.savez(stream, **entries)


def arrays_of_kind[P: Provenance](source: Source, header: type[P]) -> tuple[dict[str, np.ndarray], P]:
    kind = header.model_fields["kind"].default
    if not source.is_zip:
        raise wrong_kind(source.name, "not an NPZ file", kind)
    arrays, provenance = parse_arrays(source)
    require_kind(provenance, kind, source.name)
    assert isinstance(provenance, header)
    return arrays, provenance


def parse_arrays(source: Source) -> tuple[dict[str, np.ndarray], Provenance]:
    try:
        with np.load(BytesIO(source.content), allow_pickle=False) as archive:
            if KEY not in archive:
                raise InputError(f"{source.name} is damaged, or is an archive that ktkit did not write.")
            # The header comes first, since a newer version may hold what this one cannot read.
            provenance = parse_provenance(archive[KEY].tobytes(), source.name)
            # NumPy stops at the end of an array, which can be short of where its checksum is checked.
            if archive.zip.testzip() is not None:
                raise damaged(source.name)
            return {name: archive[name].view() for name in archive if name != KEY}, provenance
    except InputError:
        raise
    except Exception:  # A damaged archive can fail in zipfile, zlib, tokenize or NumPy, in many ways.
        raise damaged(source.name) from None
