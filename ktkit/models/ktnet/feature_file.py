"""The features of a log that is too large to have them in memory."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable

import numpy as np

from ktkit.errors import InputError


class FeatureFile:
    """Rows in a nameless temporary file, indexed like an array of them. They are written when first read.

    A memory map would count as the process's own memory, and would crash it on a full disk.
    """

    def __init__(self, shape: tuple[int, int], chunks: Callable[[], Iterable[np.ndarray]]) -> None:
        self.shape, self._lock = shape, threading.Lock()
        self._unwritten: Callable[[], Iterable[np.ndarray]] | None = chunks
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        wanted, places = np.unique(rows % len(self), return_inverse=True)
        found = np.empty((len(wanted), self.shape[1]), dtype=np.float16)
        starts = np.flatnonzero(np.diff(wanted, prepend=-2) > 1)
        with self._lock:
            if self._unwritten:
                self._write(self._unwritten())
                self._unwritten = None
            for first, run in zip(wanted[starts].tolist(), np.split(found, starts[1:]), strict=True):
                self._file.seek(first * found.strides[0])
                self._file.readinto(run.data)
        return found[places]

    def _write(self, chunks: Iterable[np.ndarray]) -> None:
        try:
            self._file.seek(0)
            for chunk in chunks:
                self._file.write(chunk.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep {2 * self.shape[0] * self.shape[1] / 1e9:.1f} GB of features in {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
