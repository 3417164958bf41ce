"""How many cores a piece of work may use, and sharing them among threads.

Work is shared out as whole tasks with one thread each. The threads inside BLAS and torch wait for each other by
spinning, which collapses on a busy machine, and their sums depend on how many they are.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice

from joblib import cpu_count

_cores: ContextVar[int | None] = ContextVar("cores", default=None)


def allowed_cores() -> int:
    """The default of every `jobs`: what affinity and a container's quota allow or, inside a task, its share."""
    return _cores.get() or cpu_count()


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    token = _cores.set(count)
    try:
        yield
    finally:
        _cores.reset(token)


def map_in_threads[T, R](function: Callable[[T], R], tasks: Iterable[T], jobs: int | None = None) -> Iterator[R]:
    """Like `map`, on `jobs` cores. It pays where the work is in numpy, Arrow, torch or numba with `nogil`.

    Results come in the order of the tasks, and few are worked out ahead, so they need not all fit in memory.
    """
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2 or (count := jobs or allowed_cores()) == 1:
        yield from map(function, chain(first, tasks))
        return

    def alone(task: T) -> R:
        with using_cores(1):
            return function(task)

    pool, running = ThreadPoolExecutor(count), deque[Future[R]]()
    try:
        for task in chain(first, tasks):
            running.append(pool.submit(copy_context().run, alone, task))
            if len(running) > 2 * count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
