"""Telling the rows that a state has taken in already from new rows that only look like them."""

from typing import NamedTuple

import numpy as np

from ktkit.errors import InputError
from ktkit.serving.records import Record

# With no times to go by, fewer matching rows than this could be retries.
TELLING_ROWS = 20


class Arrival(NamedTuple):
    """One student's rows in a file, up to their last answer."""

    fingerprints: np.ndarray
    times: np.ndarray
    """NaN for a row with no time or no outcome."""


class Repeat(NamedTuple):
    position: int = 0
    rows: int = 0
    """This many rows begin the arrival, and stand in the record from `position` on."""


def find_repeats(records: dict[str, Record], arrivals: dict[str, Arrival], file_was_fed: bool) -> dict[str, Repeat]:
    """A retry can equal the answer before it, so a match counts only in a file that plainly goes back."""
    known = {name: arrival for name, arrival in arrivals.items() if name in records and len(arrival.fingerprints)}
    matches = {name: _match(np.array(records[name].fingerprints), new.fingerprints) for name, new in known.items()}
    goes_back = any((arrival.times < records[name].last_time).any() for name, arrival in known.items())
    lengths = [match.rows for match in matches.values()]
    repeats = matches if file_was_fed or goes_back or (all(lengths) and sum(lengths) >= TELLING_ROWS) else {}
    for name, arrival in known.items():
        if (arrival.times[repeats.get(name, Repeat()).rows :] < records[name].last_time).any():
            raise InputError(
                f"Student {name!r} has an answer that the state lacks, from before its last one. Leave it out, or "
                "rebuild the state in a new file: `ktkit predict ALL_ANSWERS --model MODEL --state NEW_FILE`."
            )
    return repeats


def _match(old: np.ndarray, new: np.ndarray) -> Repeat:
    """The longest run that begins `new`, and either ends `old` or is all of `new`."""
    for position in np.flatnonzero(old == new[0]).tolist():
        rows = min(len(old) - position, len(new))
        if old[position + rows - 1] == new[rows - 1] and np.array_equal(old[position : position + rows], new[:rows]):
            return Repeat(position, rows)
    return Repeat()
