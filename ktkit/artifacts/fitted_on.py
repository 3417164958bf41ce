"""The record of which answers a graph, abilities or a model were fitted on."""

import base64
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_column, hash_texts, scramble
from ktkit.artifacts.schemas.base import Provenance
from ktkit.artifacts.times import epoch_seconds

RECORD = np.dtype([("student", "<u8"), ("answers", "<u8"), ("digest", "<u8")])
# Histories are recognised under new ids if they are this long, and this share of such histories match.
TELLING_ANSWERS, RENAMED_SHARE = 10, 0.5
# Two histories that are alike, and this unlikely, are one.
TELLING_SURPRISE = 60


def _running_records(answers: pd.DataFrame) -> pd.DataFrame:
    """For each answer with an outcome, the record of its student's history up to and including it."""
    rows = np.flatnonzero(answers["correct"].notna())
    codes, names = pd.factorize(answers["student"])
    # A stable sort takes one pass over rows that are in order already, as most tables' are.
    rows = rows[np.argsort(((codes << 32) + answers["position"].to_numpy())[rows], kind="stable")]
    lengths = np.bincount(codes[rows])
    student, first = hash_texts(names.tolist())[codes[rows]], np.repeat(lengths.cumsum() - lengths, lengths)
    count = (np.arange(len(rows)) - first + 1).astype(np.uint64)
    outcome = answers["correct"].to_numpy(np.uint64, na_value=0)[rows]
    terms = scramble(hash_column(answers["item"])[rows] + scramble(2 * count + outcome))
    total = np.cumsum(terms)
    digest = total - (total - terms)[first]
    return pd.DataFrame({"student": student, "answers": count, "digest": digest}, index=rows)


def _encode(records: np.ndarray) -> str:
    return base64.b64encode(np.unique(records).tobytes()).decode()


def _decode(fitted_on: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(fitted_on), dtype=RECORD)


def record_fit(answers: pd.DataFrame) -> str:
    """Per student: a hash of the id, the number of answers, and a digest of those items and outcomes."""
    whole = _running_records(answers).drop_duplicates("student", keep="last")
    return _encode(whole.to_records(index=False).astype(RECORD))


def join_records(records: Iterable[str]) -> str:
    """One record of all that these were fitted on, such as a model and its own inputs."""
    return _encode(np.concatenate(list(map(_decode, records))))


def latest_time(answers: pd.DataFrame, inherited: Iterable[Provenance] = ()) -> float | None:
    """A header's `fitted_until`. `inherited` holds the headers of the fit's own inputs."""
    times = [_seconds(answers).max(), *(origin.fitted_until for origin in inherited if origin.fitted_on)]
    latest = float(np.array(times, dtype=float).max())
    return None if np.isnan(latest) else latest


def _seconds(answers: pd.DataFrame) -> np.ndarray:
    if "timestamp" not in answers:
        return np.full(len(answers), np.nan)
    return epoch_seconds(answers["timestamp"])


def fitted_rows(fitted_on: str, answers: pd.DataFrame, until: float | None = None) -> np.ndarray:
    """Which rows may have been fitted on.

    A history that begins with the recorded one is new from there on. One that shares only the id could hold the
    fitted answers anywhere, so all of it counts as fitted, but for what came later than `until`.
    """
    running = _running_records(answers)
    records = pd.DataFrame(_decode(fitted_on))
    begins_alike = records.merge(running, how="left", indicator=True)["_merge"].eq("both").to_numpy()
    last_fitted = np.where(begins_alike, records["answers"], np.inf)
    limit = running["student"].map(pd.Series(last_fitted).groupby(records["student"]).max())
    if until is not None:
        limit = limit.mask(np.isinf(limit) & (_seconds(answers)[running.index] > until))
    fitted = np.zeros(len(answers), dtype=bool)
    fitted[running.index] = running["answers"] <= np.fmax(limit, _fitted_under_other_ids(records, running, answers))
    return fitted


def _fitted_under_other_ids(records: pd.DataFrame, running: pd.DataFrame, answers: pd.DataFrame) -> pd.Series:
    """For each row, how many of its student's answers were fitted on before an export changed the ids.

    A few students answer alike by chance. So a match counts if most of the histories on either side match, or if it
    is too unlikely.
    """
    absent = records[~records["student"].isin(running["student"]) & (records["answers"] >= TELLING_ANSWERS)]
    matches = running[running["digest"].isin(absent["digest"])].drop_duplicates("student", keep="last")
    most_here = len(matches) >= RENAMED_SHARE * (running["answers"] == TELLING_ANSWERS).sum()
    # Chance matches grow with the new log, whereas a renamed student matches once.
    most_there = matches["digest"].nunique() >= RENAMED_SHARE * max(len(absent), len(matches))
    if len(matches) and not (most_here or most_there):
        rows = answers.iloc[running.index].set_axis(running.index)
        so_far = (
            pd.DataFrame({"surprise": surprise(rows), "right": rows["correct"]}).groupby(running["student"]).cumsum()
        )
        is_mixed = so_far["right"].between(1, running["answers"] - 1).astype(bool)
        matches = matches[(is_mixed & (so_far["surprise"] >= TELLING_SURPRISE))[matches.index]]
    return running["student"].map(matches.set_index("student")["answers"])


def surprise(answers: pd.DataFrame) -> pd.Series:
    """How unlikely each outcome is by its item's rate, in nats."""
    correct = answers["correct"].astype(float)
    return -np.log((1 - correct - correct.groupby(answers["item"]).transform("mean")).abs())
