"""Hashes that are stored in files or decide folds, and so must never change."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A compact answer table holds these as codes, and has the hash that it would have with their text.
CODED = ("student", "item", "group", "skills")


def hash_texts(texts: Iterable[str], salt: str = "") -> np.ndarray:
    digests = (hashlib.blake2b(f"{salt}\0{text}".encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def hash_column(column: pd.Series, salt: str = "") -> np.ndarray:
    codes, names = pd.factorize(column)
    return hash_texts(names.tolist(), salt)[codes]


def scramble(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: sums of scrambled values do not collide as sums of the values would."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def hash_table(table: pd.DataFrame) -> str:
    """A hash of a table's names and values, whatever file it came from."""
    digest = hashlib.sha256()
    for name, column in table.items():
        codes, distinct = _factorize(pa.array(column), name in CODED)
        digest.update(f"{name}\0".encode())
        digest.update(codes.data)
        del codes
        digest.update(pd.util.hash_array(distinct, categorize=False).data)
    return digest.hexdigest()


def _factorize(values: pa.Array | pa.ChunkedArray, as_text: bool = False) -> tuple[np.ndarray, np.ndarray]:
    if as_text and pa.types.is_dictionary(values.type):
        coded = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        codes, used = _factorize(coded.indices)
        return codes, _factorize(coded.dictionary.take(pa.array(used, pa.int64())))[1]
    if pa.types.is_list(values.type):
        values = pc.binary_join(values.cast(pa.list_(pa.string())), "\x1f")  # empty lists have no type
    elif pa.types.is_timestamp(values.type):  # with a zone, each would be hashed as an object
        values = values.cast(pa.timestamp("us", "UTC"), safe=False).cast(pa.int64())
    column = pd.Series(values, dtype=pd.ArrowDtype(values.type))
    if pa.types.is_int64(values.type):  # nearly all times are distinct, and Arrow's table of them is thrice as large
        column = column.astype("Int64")
    codes, distinct = pd.factorize(column)
    return codes, np.asarray(distinct)
