"""Sharing a pretrained model's work among cores."""

from collections.abc import Callable, Iterable

import torch

from ktkit.nn.devices import threads
from ktkit.runtime.cores import map_in_threads


def side_by_side[T, R](
    function: Callable[[T], R], tasks: Iterable[T], jobs: int | None, device: torch.device
) -> list[R]:
    """Each task's result, from one of torch's threads. A mode such as `inference_mode` must be entered in the task."""

    def alone(task: T) -> R:
        with threads(1):
            return function(task)

    # A new thread starts from the count that was last set.
    with threads(1):
        return list(map_in_threads(alone, tasks, jobs if device.type == "cpu" else 1))
