"""All that a command says: progress, warnings, errors and its summary."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ktkit import progress
from ktkit.artifacts.overwrites import identify, to_be_replaced
from ktkit.errors import InputError, UsageError
from ktkit.wording import count

if TYPE_CHECKING:
    import pandas as pd

# A name from a log must not be able to move the cursor or recolour the screen.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    return CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], str(text))


class Terminal(logging.Handler):
    def __init__(self, as_json: bool, quiet: bool) -> None:
        from rich.console import Console

        super().__init__(logging.WARNING if quiet else logging.INFO)
        self.as_json, self.quiet = as_json, quiet
        plain = partial(Console, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self.errors, self.summary = plain(stderr=True), plain()
        self.outputs: list[str] = []
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if record.levelno < logging.WARNING:
            self.errors.print(message, style="dim")
        elif message not in self._warned:
            self._warned.add(message)
            self.errors.print(f"Warning: {message}", style="yellow")

    def plan(
        self,
        kind: str,
        default: str,
        output: str | None,
        inputs: Sequence[str | None],
        also: Sequence[str | None] = (),
        markup: Sequence[str | None] = (),
        state: str | None = None,
    ) -> str:
        """Check every path before the work starts, and return the main output's.

        Those in `markup` may be text. `state` is both read and written.
        """
        from ktkit.artifacts.outputs import check_paths
        from ktkit.artifacts.sources import STANDARD_STREAM
        from ktkit.artifacts.tables import kind_of

        self.outputs = [default if output is None else output, *(path for path in (*also, state) if path is not None)]
        check_paths(filter(None, inputs), self.outputs)
        for path in self.outputs:
            if (suffix := Path(path).suffix.lower()) in (".md", ".tex") and path not in markup:
                raise UsageError(f"{path} cannot be written as {suffix}. Name a table .parquet or .csv.")
        if output is None and Path(default).exists() and kind_of(default) != kind:
            raise InputError(f"{default} exists, and this command did not write it. Name the output with -o.")
        if STANDARD_STREAM in self.outputs:
            if self.summary.file.isatty():
                raise UsageError("-o - writes binary data. Pipe it to another command, or name a file.")
            self.summary = self.errors
        to_be_replaced.set(identify(path for path in self.outputs if path != state))
        return self.outputs[0]

    def say(self, text: str) -> None:
        if not (self.quiet or self.as_json):
            self.summary.print(printable(text))

    def say_counts(self, counts: Mapping[str, Any], meanings: Mapping[str, str]) -> None:
        for key, meaning in meanings.items():
            if counts.get(key):
                self.say(f"  {meaning}: {counts[key]:,}")

    def say_fit(self, summary: Mapping[str, Any]) -> None:
        fold = summary["test_fold"]
        held_out = "That is everyone: --test-fold holds some out" if fold is None else f"Fold {fold} is held out"
        self.say(
            f"Fitted on {count(summary['answers'], 'answer')} of {count(summary['students'], 'student')}. {held_out}."
        )

    def show(self, frame: pd.DataFrame) -> None:
        from rich.table import Table

        if self.quiet or self.as_json:
            return
        table = Table(box=None, padding=(0, 0, 0, 2))
        for name, column in frame.items():
            table.add_column(name, justify="right" if column.dtype.kind in "iuf" else "left", overflow="fold")
        for row in frame.itertuples(index=False):
            table.add_row(*map(_cell, row))
        # A file or a pipe has no width to fit.
        self.summary.width = self.summary.width if self.summary.is_terminal else 1000
        self.summary.print(table, soft_wrap=False)

    def finish(self, summary: Mapping[str, Any]) -> None:
        if self.outputs:
            self.say("Wrote " + ", ".join("standard output" if path == "-" else path for path in self.outputs))
        if self.as_json:
            self.summary.print(json.dumps({"outputs": self.outputs, **summary}, allow_nan=False))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "undefined" if value != value else f"{value:.1e}" if 0 < abs(value) < 1e-3 else f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else printable(value)


@contextmanager
def open_terminal(as_json: bool, quiet: bool) -> Iterator[Terminal]:
    """Show the library's progress and messages for a block, and turn its errors into exit statuses."""
    from ktkit.cli.progress import bars, lines, make_bars

    # Redirected output on Windows cannot hold every skill's name.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    terminal, logger = Terminal(as_json, quiet), logging.getLogger("ktkit")
    logger.setLevel(logging.INFO)
    logger.addHandler(terminal)
    console = terminal.errors
    shown = partial(bars, make_bars(console)) if console.is_terminal else partial(lines, console)
    token = progress.display.set(progress.display.get() if quiet else shown)
    planned = to_be_replaced.set({})
    try:
        yield terminal
    except InputError as error:
        console.print(f"Error: {printable(error)}", style="red")
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except RuntimeError as error:
        # Only a command that has imported torch can raise its error.
        if "torch" not in sys.modules or not isinstance(error, sys.modules["torch"].OutOfMemoryError):
            raise
        console.print(
            "Error: The GPU ran out of memory. Lower --jobs or --set batch_size, or use --device cpu.", style="red"
        )
        raise typer.Exit(1) from None
    finally:
        to_be_replaced.reset(planned)
        progress.display.reset(token)
        logger.removeHandler(terminal)
