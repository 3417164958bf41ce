"""Finding situations by their keys, and adding up over them. A large log has tens of millions."""

import numpy as np
from numba import njit


class KeyIndex:
    """Keys are hashes, so their first bits say nearly where they lie. A binary search would keep missing the cache."""

    def __init__(self, keys: np.ndarray) -> None:
        """`keys` are sorted."""
        bits = max(len(keys).bit_length() - 2, 1)
        self._keys, self._shift = keys, np.uint64(64 - bits)
        self._starts = np.searchsorted(keys, np.arange(1 << bits, dtype=np.uint64) << self._shift).astype(np.int32)

    def nearest(self, wanted: np.ndarray) -> np.ndarray:
        """The place of each key, or that of a neighbour where it is absent."""
        return _nearest(self._keys, self._starts, self._shift, wanted.ravel()).reshape(wanted.shape)


@njit(cache=True, nogil=True)
def _nearest(keys: np.ndarray, starts: np.ndarray, shift: np.uint64, wanted: np.ndarray) -> np.ndarray:
    places = np.empty(len(wanted), dtype=np.int32)
    # In a loop of their own, these reads of memory overlap.
    for number, key in enumerate(wanted):
        places[number] = min(starts[key >> shift], len(keys) - 1)
    for number, key in enumerate(wanted):
        while keys[places[number]] < key and places[number] < len(keys) - 1:
            places[number] += 1
    return places


@njit(cache=True, nogil=True)
def add_up(codes: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """For each code below `size`, the sum of the rows of `values` whose row of `codes` holds it."""
    sums = np.zeros((size, values.shape[1]))
    for step in range(len(codes)):
        for code in codes[step]:
            for column in range(values.shape[1]):
                sums[code, column] += values[step, column]
    return sums
