"""Running a model over whole histories, carrying its state from window to window."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np

from ktkit.data.batches import COHORT, State, Windows, afresh, cohorts, scan
from ktkit.data.histories import Histories
from ktkit.errors import InputError
from ktkit.models.base import Model
from ktkit.progress import track
from ktkit.runtime.cores import map_in_threads

WINDOW = 128


def trace(
    model: Model, histories: Histories, probabilities: np.ndarray, start: Callable[[np.ndarray], State] | None = None
) -> Iterator[tuple[np.ndarray, State]]:
    """Fill `probabilities` for each step, and yield students with their final state as they finish.

    `start` gives the state of some of the students, if they are not to begin afresh.
    """

    def predict(windows: Windows, state: State) -> tuple[np.ndarray, State]:
        predicted, state = model.predict(windows.batch(), state)
        if np.shape(predicted) != windows.steps.shape:
            raise InputError(f"The model gave predictions of shape {np.shape(predicted)}, not {windows.steps.shape}.")
        return predicted, state

    def follow(cohort: np.ndarray) -> list[tuple[np.ndarray, State]]:
        finished = []
        for windows, predicted, state in scan(histories, predict, start or afresh(model.start), WINDOW, cohort):
            probabilities[windows.steps[windows.real]] = predicted[windows.real]
            if (done := windows.is_last).any():
                finished.append((windows.student[done], {name: part[done] for name, part in state.items()}))
            advance(len(windows))
        return finished

    # Even asking for the cores would show in the time of one live answer.
    sharing = model.side_by_side() if len(histories.students) > COHORT else nullcontext(1)
    with track("Predicting", len(probabilities)) as advance, sharing as jobs:
        for finished in map_in_threads(follow, cohorts(histories), jobs):
            yield from finished


def scan_side_by_side(
    histories: Histories, step: Callable[[Windows, State], tuple[None, State]], start: Callable[[np.ndarray], State]
) -> None:
    """`scan`, with the cohorts in threads, for a `step` that stores its own results."""

    def follow(cohort: np.ndarray) -> None:
        deque(scan(histories, step, start, only=cohort), maxlen=0)

    deque(map_in_threads(follow, cohorts(histories)), maxlen=0)


def predict_steps(model: Model, histories: Histories) -> np.ndarray:
    probabilities = np.empty(len(histories.row))
    for _ in trace(model, histories, probabilities):
        pass
    return probabilities
