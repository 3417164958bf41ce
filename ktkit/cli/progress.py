"""Progress on standard error: bars on a terminal, and now and then a line in a log file."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ktkit.progress import Advance

SECONDS_TO_FIRST_LINE, SECONDS_BETWEEN_LINES = 2, 30


@contextmanager
def bars(progress: Progress, description: str, total: int) -> Iterator[Advance]:
    task = progress.add_task(description, total=total)
    progress.start()
    try:
        yield lambda amount: progress.advance(task, amount)
    finally:
        progress.remove_task(task)
        if not progress.tasks:
            progress.stop()


def make_bars(console: Console) -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, redirect_stdout=False)


@contextmanager
def lines(console: Console, description: str, total: int) -> Iterator[Advance]:
    started = time.monotonic()
    done, due = 0, started + SECONDS_TO_FIRST_LINE

    def advance(amount: int) -> None:
        nonlocal done, due
        done += amount
        if (now := time.monotonic()) >= due and 0 < done < total:
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            console.print(f"{description}: {done / total:.0%}, {left} left")
            due = now + SECONDS_BETWEEN_LINES

    yield advance
