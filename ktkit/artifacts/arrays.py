"""NPZ files: named arrays and a provenance header, with nothing pickled."""

import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np

from ktkit.artifacts.files import PathLike, Source, atomic_write
from ktkit.artifacts.provenance import KEY, Provenance, parse_provenance
from ktkit.errors import InputError


def pack_text(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), dtype=np.uint8)


def write_arrays(arrays: Mapping[str, np.ndarray], provenance: Provenance, path: PathLike) -> None:
    entries: dict[str, Any] = {**arrays, KEY: pack_text(provenance.model_dump_json())}
    with atomic_write(path) as stream:
        np.savez(stream, **entries)


def parse_arrays(source: Source) -> tuple[dict[str, np.ndarray], Provenance]:
    try:
        with np.load(BytesIO(source.content), allow_pickle=False) as archive:
            if KEY not in archive:
                raise InputError(
                    f"{source.name} is a zip archive or a workbook that ktkit did not write. "
                    "Unpack it, or save the sheet as CSV."
                )
            arrays = dict(archive)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError):
        raise InputError(f"{source.name} is cut short or damaged. Copy or make it again.") from None
    return arrays, parse_provenance(arrays.pop(KEY).tobytes(), source.name)
