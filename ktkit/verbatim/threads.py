"""Sharing a pretrained model's work among cores.

torch's own threads split each product and spin while they wait for one another, so on a busy machine they are far
slower than one. Whole tasks on one thread each wait for nothing, and round alike whatever their number.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from ktkit.nn.devices import threads

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@contextmanager
def side_by_side(jobs: int, device: torch.device) -> Iterator[Map]:
    """Yields a `map`. Modes such as `inference_mode` belong to a thread, so a task must enter its own."""
    with threads(1):
        if jobs == 1 or device.type != "cpu":
            yield map
            return
        pool = ThreadPoolExecutor(jobs, initializer=torch.set_num_threads, initargs=(1,))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
