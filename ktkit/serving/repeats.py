"""Telling the rows that a state has taken in already from new rows that only look like them."""

from typing import NamedTuple

import numpy as np

from ktkit.artifacts.hashing import scramble
from ktkit.errors import InputError
from ktkit.serving.records import Record

# With no times to go by, fewer matching rows than this could be retries.
TELLING_ROWS = 20
# A file goes back if this share of its known students begin with their record, or with this share of it.
NEARLY_ALL = 0.9
# In a file that goes back, so few rows that are so alike are a stretch of the record with a change in it.
CHANGED_ROWS, CHANGED_LIKENESS = 6, 0.66
REBUILD = "rebuild the state in a new file: `ktkit predict ALL_ANSWERS --model MODEL --state NEW_FILE`."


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
    olds = {name: np.array(records[name].fingerprints) for name in known}
    matches = {name: _match(olds[name], new.fingerprints) for name, new in known.items()}

    def resembles(name: str, rows: int, likeness: float) -> bool:
        return _resembles(olds[name], known[name].fingerprints, rows, likeness)

    telling = [
        name for name in known if matches[name].rows >= TELLING_ROWS or resembles(name, TELLING_ROWS, NEARLY_ALL)
    ]
    # A lone row from the middle of a record is what a review of an old item looks like.
    evidence = {name: rows for name, (start, rows) in matches.items() if rows > 1 or start + rows == len(olds[name])}
    evidence = {name: rows for name, rows in evidence.items() if rows} | dict.fromkeys(telling, TELLING_ROWS)
    goes_back = (
        file_was_fed
        or any((arrival.times < records[name].last_time).any() for name, arrival in known.items())
        or (len(evidence) >= NEARLY_ALL * len(known) and sum(evidence.values()) >= TELLING_ROWS)
    )
    if telling and not goes_back:
        raise InputError(
            f"Student {telling[0]!r} begins with answers that the state has, but other students do not, so these "
            f"could be repeats or a second try. Add a column of times, or {REBUILD}"
        )
    repeats = matches if goes_back else {}
    for name, arrival in known.items():
        repeated = repeats.get(name, Repeat()).rows
        if (arrival.times[repeated:] < records[name].last_time).any():
            raise InputError(
                f"Student {name!r} has an answer that the state lacks, from before its last one. Leave it out, or "
                + REBUILD
            )
        if goes_back and repeated < CHANGED_ROWS / 2 and resembles(name, CHANGED_ROWS, CHANGED_LIKENESS):
            raise InputError(
                f"Student {name!r} repeats answers that the state has, with a change. Give only new answers, or "
                + REBUILD
            )
    return repeats


def _resembles(old: np.ndarray, new: np.ndarray, rows: int, likeness: float) -> bool:
    """Whether, in some opening of `new` of `rows` or more, that share of rows follow each other as they do in `old`."""
    if min(len(old), len(new)) < rows:
        return False
    is_shared = np.isin(scramble(new[:-1]) + new[1:], scramble(old[:-1]) + old[1:])[: len(old)]
    shares = is_shared.cumsum() / np.arange(1, len(is_shared) + 1)
    return bool((shares[rows - 2 :] >= likeness).any())


def _match(old: np.ndarray, new: np.ndarray) -> Repeat:
    """The longest run that begins `new`, and either ends `old` or is all of `new`."""
    for position in np.flatnonzero(old == new[0]).tolist():
        rows = min(len(old) - position, len(new))
        if old[position + rows - 1] == new[rows - 1] and np.array_equal(old[position : position + rows], new[:rows]):
            return Repeat(position, rows)
    return Repeat()
