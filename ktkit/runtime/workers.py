"""Running independent tasks side by side: on this machine's cores, or on a Dask cluster."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, parallel_config

from ktkit.artifacts.hashing import hash_bytes
from ktkit.errors import InputError, UsageError, import_extra
from ktkit.runtime.run import Run

log = logging.getLogger(__name__)

CONNECT_SECONDS, WORKER_SECONDS = 10, 60
CONTAINER_MEMORY = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
# torch has one random state for a process, so two fits in its threads would disturb each other.
_ONE_AT_A_TIME = threading.Lock()


@cache
def code_hash() -> str:
    """Of ktkit's own source, whatever its line ends."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return hash_bytes("\0".join(path.read_text("utf-8") for path in files).encode())


@dataclass(frozen=True)
class Workers:
    jobs: int
    client: Any = None
    most: int | None = None
    """A limit on the processes, such as memory sets. They share the cores that are left over."""

    def count(self) -> int:
        return len(self.client.nthreads()) if self.client else self.jobs

    def map[T, R](self, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[tuple[T, R]]:
        """Each task with its result, as they finish. Where cores outnumber the tasks, each has several to use."""
        # joblib would leave an argument on one worker, where it is lost with it. The scheduler keeps a function.
        runner = _in_worker if self.client else _numbered
        jobs = len(tasks) + 1 if self.client else max(min(self.jobs, self.most or self.jobs, len(tasks)), 1)
        cores = 1 if self.client else self.jobs // jobs
        calls = [delayed(partial(runner, function, number, task, cores))() for number, task in enumerate(tasks)]
        # loky replaces an idle worker whose memory has grown, as a fit's does, and then warns though nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        with parallel_config("dask", client=self.client) if self.client else parallel_config("loky"):
            for number, result in Parallel(jobs, return_as="generator_unordered", batch_size=1)(calls):
                yield tasks[number], result


def _numbered[T, R](function: Callable[[T], R], number: int, task: T, cores: int) -> tuple[int, R]:
    with Run(jobs=cores).limit_threads():
        return number, function(task)


def _in_worker[T, R](function: Callable[[T], R], number: int, task: T, cores: int) -> tuple[int, R]:
    with _ONE_AT_A_TIME:
        return _numbered(function, number, task, cores)


def room_for(bytes_each: float) -> int | None:
    """How many processes of this size the machine's memory holds, or a container's. None if it cannot be told."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in CONTAINER_MEMORY:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return max(int(min(limits) // bytes_each), 1) if limits else None


@contextmanager
def open_workers(jobs: int, cluster: str | None, most: int | None = None) -> Iterator[Workers]:
    """`cluster` is the address of a Dask scheduler, whose machines all have this version of ktkit."""
    if cluster is None:
        yield Workers(jobs, most=most)
        return
    distributed = import_extra("distributed", "cluster", "--cluster")
    try:
        client = distributed.Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        cause = UsageError if isinstance(error, ValueError) else InputError
        raise cause(f"No Dask scheduler answers at --cluster {cluster}. Give one as tcp://HOST:PORT.") from None
    with client:
        _check(client, cluster)
        try:
            yield Workers(jobs, client)
        except distributed.KilledWorker:
            raise InputError("One task killed several workers. Give them more memory, with --memory-limit.") from None


def _check(client: Any, cluster: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError(f"--cluster {cluster} has no workers. Start one with `dask worker {cluster}`.") from None
    for address, found in client.run(code_hash, on_error="return").items():
        if found != code_hash():
            raise InputError(f"The worker at {address} lacks this version of ktkit. Install it there, and restart it.")
    if max(client.nthreads().values()) > 1:
        log.warning("A worker runs one task at a time. To use more cores, start it with --nworkers N --nthreads 1.")
