"""Sharing cores between networks. Each thread runs whole updates, so none ever waits for another in a product."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import torch

from ktkit.runtime.cores import allowed_cores


def take_turns(tasks: Sequence[Iterator[None]]) -> None:
    """Run every task to its end. At each of its pauses a task makes way, so three keep two cores busy alike."""
    waiting, is_cancelled = deque(tasks), Event()

    def work() -> None:
        while not is_cancelled.is_set():
            try:
                task = waiting.popleft()
            except IndexError:
                return
            with suppress(StopIteration):
                next(task)
                waiting.append(task)

    others = min(allowed_cores(), len(tasks)) - 1
    with ThreadPoolExecutor(max(others, 1), initializer=torch.set_num_threads, initargs=(1,)) as pool:
        futures = [pool.submit(work) for _ in range(others)]
        try:
            work()
        except BaseException:
            is_cancelled.set()
            raise
        for future in futures:
            future.result()
