"""Progress of long work. The library is silent until a caller installs a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def _silent(description: str, total: int) -> Iterator[Advance]:
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=_silent)


def track(description: str, total: int) -> AbstractContextManager[Advance]:
    """Open a task of `total` units. Call the value with the units just finished."""
    return display.get()(description, total)
