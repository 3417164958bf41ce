"""Reading timestamps and durations."""

import re
import threading
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ktkit.errors import UsageError
from ktkit.ingest.cells import NUMBER, Column, matches
from ktkit.ingest.spelled_dates import is_language, spelled_in_iso
from ktkit.ingest.tables.reader import plain_name

DAY = 86_400e6
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3, "min": 60e6, "h": 3600e6, "days": DAY, "excel": DAY}
EPOCH_UNITS = ("s", "ms", "us", "ns")
RECENT = (315_532_800e6, 4_102_444_800e6)
"""The years 1980 and 2100."""
# Hours ahead of UTC, for the names of RFC 2822 and others that have one meaning.
ZONES = {"UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ZONES |= {"CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "OEZ": 2, "EEST": 3, "OESZ": 3}
ZONES |= {"WET": 0, "WEST": 1, "AKST": -9, "AKDT": -8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "JST": 9}
ZONE = r" ([A-Z]{3,5})(?:([+-])([0-9]{1,2})(?::?([0-9]{2}))?)?$"
DOTTED_HALF_OF_DAY = "[ \xa0\u202f]?([ap])\\.[ \xa0]?m\\.$"
SECONDS = {"s": 1, "min": 60}
UNIT_IN_NAME = {"ms": "^ms|ms$|msec|millis", "min": "mins?$|minutes"}
_AMOUNT = r"([0-9]+(?:\.[0-9]+)?)"
_DAYS_TO_SECONDS = [86_400, 3600, 60, 1]
# With the seconds in each amount that a pattern captures. A year counts as 365 days, and a month as 30.
SPELLED_DURATIONS = {
    rf"(?:{_AMOUNT} days?,? )?([0-9]+):([0-9]{{2}}):{_AMOUNT}": _DAYS_TO_SECONDS,
    "p{}(?:t{})?".format(*("".join(f"(?:{_AMOUNT}{unit})?" for unit in units) for units in ("ymwd", "hms"))): [
        *(days * 86_400 for days in (365, 30, 7)),
        *_DAYS_TO_SECONDS,
    ],
    "".join(
        rf"(?:{_AMOUNT} ?(?:{unit}) ?)?" for unit in ("d|days?", "h|hours?", "m|mins?|minutes?", "s|secs?|seconds?")
    ): _DAYS_TO_SECONDS,
}
# pandas makes an object of each text that it parses.
DATES_AT_ONCE = 1 << 19
EXCEL_DAY_OF_EPOCH = 25_569
MEND = "Say how times are written with --time-format, as in '%d/%m/%Y %H:%M', or ignore them with --timestamp ''."
COUNT_MEND = (
    "is no recent time counted from 1970. Give the unit with --time-format: s, ms, min, h, days, or excel for a "
    "spreadsheet's day numbers. If the column holds time spent, name it with --duration."
)
# The filters of warnings belong to the process, and logs are read in threads.
_FILTERING = threading.Lock()


def read_timestamps(column: Column, time_format: str | None, other_unit: str | None = None) -> pd.Series:
    """Times in UTC. Text with no zone is taken to be UTC, so the machine's own zone changes nothing.

    `other_unit` is that of counts that do not run from 1970, if the format knows it.
    """
    if column.cells.dtype.kind == "M":
        times = pd.to_datetime(column.cells, utc=True)
    elif time_format and time_format not in MICROSECONDS:
        times = _read_dates(column, time_format)
    elif time_format or _holds_counts(column):
        times = _read_counts(column, time_format, other_unit)
    else:
        times = _read_dates(column, None)
    return times.dt.as_unit("us")


def _first(text: pd.Series) -> pd.Series:
    """The first cell that is not missing, if there is one."""
    return text.iloc[np.flatnonzero(text.notna())[:1]]


def _holds_counts(column: Column) -> bool:
    return bool(matches(_first(column.filled()).str.lower(), f"{NUMBER}|[0-9]{{1,3}}(?:[^0-9:/-][0-9]{{3}})+").all())


def _read_counts(column: Column, unit: str | None, other_unit: str | None) -> pd.Series:
    if column.cells.dtype.kind in "iuf":
        counts = column.cells.astype(float)
    else:
        words, counts = column.words(), column.numbers(MEND)
        column.refuse(
            matches(words, r"[0-9][.,]?[0-9]{0,6}e\+[0-9]+"),
            "has been rounded, as a spreadsheet does. Export the times in full, or ignore them with --timestamp ''.",
        )
    if unit is None:
        # At most one of these readings puts every count between 1980 and 2100.
        for digits, pattern in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
            if counts.dropna().between(1980 * 10 ** (digits - 4), 2100 * 10 ** (digits - 4)).all():
                return _read_dates(column, pattern)
        fits = {name: (counts * MICROSECONDS[name]).between(*RECENT) | counts.isna() for name in EPOCH_UNITS}
        unit = max(fits, key=lambda name: fits[name].sum())
        if other_unit and not fits[unit].all():
            unit = other_unit
        else:
            column.refuse(~fits[unit], COUNT_MEND)
    if unit == "ms":
        column.refuse_thousands_points()
    microseconds = (counts - (EXCEL_DAY_OF_EPOCH if unit == "excel" else 0)) * MICROSECONDS[unit]
    column.refuse(microseconds.abs() > 9e15, f"is not a time in '{unit}'. {MEND}")
    # Day numbers hold about a millisecond's precision.
    return from_microseconds(microseconds.round(-3 if MICROSECONDS[unit] == DAY else 0).to_numpy()).set_axis(
        counts.index
    )


def from_microseconds(microseconds: np.ndarray) -> pd.Series:
    whole = np.nan_to_num(microseconds, nan=np.iinfo(np.int64).min).astype(np.int64)
    return pd.Series(whole.view("M8[us]"), copy=False).dt.tz_localize("UTC")


def to_microseconds(times: pd.Series) -> np.ndarray:
    """Since 1970, with NaN for no time. A float holds them exactly until the year 2255."""
    return np.where(times.isna(), np.nan, times.to_numpy("M8[us]").view(np.int64))


def _split_zones(text: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """Times without their zones' names, and how far each is ahead of UTC. pandas takes GMT+1 for behind."""
    if not matches(_first(text), f".*:[0-9]{{2}}.*{ZONE}").all():
        return text, None
    codes, endings = pd.factorize(text.str.replace("^.* ", " ", regex=True), use_na_sentinel=False)
    name, sign, hours, minutes = (part for _, part in pd.Series(endings).str.extract(ZONE).items())
    # One name that is not known shifts all times alike, as having no zone does.
    if name.nunique() > 1 and not name.dropna().isin(ZONES).all():
        return text, None
    shift = (hours.astype(float).fillna(0) * 60 + minutes.astype(float).fillna(0)) * np.where(sign == "-", -1, 1)
    ahead = pd.to_timedelta(name.map(ZONES).astype(float).fillna(0) * 60 + shift, unit="min")
    return text.str.replace(ZONE, "", regex=True), ahead.iloc[codes].set_axis(text.index)


def _likely_patterns(first: str) -> list[str]:
    if pd.notna(pd.to_datetime(first, format="ISO8601", errors="coerce")) and first[:4].isdigit():
        return ["ISO8601"]
    with _FILTERING, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a date fits only the other order
        guessed = {guess_datetime_format(first, dayfirst=dayfirst) for dayfirst in (False, not first[:4].isdigit())}
    # pandas guesses neither two-digit years nor every twelve-hour clock, and takes "May" for either length of name.
    dates = {
        mark.join([*order, year])
        for order in (("%d", "%m"), ("%m", "%d"), ("%d", "%b"), ("%d", "%B"))
        for mark in "/.- "
        for year in ("%Y", "%y")
    } | {"%b %d, %Y", "%B %d, %Y", "%Y-%m-%d", "%Y/%m/%d"}
    # Dots mark a country that writes the day first.
    dates -= {"%m.%d.%Y", "%m.%d.%y"}
    day = first.split(":")[0]
    common = {
        date + comma + clock
        for date in dates
        if set(date) & set("/.") == set(day) & set("/.")
        for comma in ("", ",")
        for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
    }
    patterns = sorted(pattern for pattern in guessed | common if pattern and not pattern.startswith("%m."))
    return [pattern for pattern in patterns if _fits(first, pattern)] or ["ISO8601"]


def _fits(text: str, pattern: str) -> bool:
    return bool(pd.notna(pd.to_datetime(text, format=pattern, errors="coerce")))


def _parse_dates(text: pd.Series, pattern: str) -> pd.Series:
    def parse(part: pd.Series) -> pd.Series:
        return pd.to_datetime(part, format=pattern, utc=True, errors="coerce", cache=False).dt.as_unit("us")

    starts = range(0, len(text), DATES_AT_ONCE)
    return pd.concat([parse(text.iloc[start : start + DATES_AT_ONCE]) for start in starts])


def _read_dates(column: Column, pattern: str | None) -> pd.Series:
    """The one reading that fits every cell."""
    language, pattern = (pattern, None) if pattern and "%" not in pattern and is_language(pattern) else (None, pattern)
    text, ahead = (column.filled(), None) if pattern else _split_zones(column.filled())
    if text.isna().all():
        return _parse_dates(text, "ISO8601")
    if not pattern and matches(_first(text), f".*{DOTTED_HALF_OF_DAY}").all():
        text = text.str.replace(DOTTED_HALF_OF_DAY, r" \1m", regex=True)
    patterns = [pattern] if pattern else _likely_patterns(_first(text).iloc[0])
    try:
        readings = [_parse_dates(text, pattern) for pattern in patterns]
    except (ValueError, re.error) as error:
        raise UsageError(f"--time-format cannot be used: {error}.") from None
    best = max(readings, key=pd.Series.count)
    mend = MEND
    if not pattern and best.count() < text.count() and _first(text).str.contains(r"[^\x00-@]{3}|年|년").all():
        best = max(best, _parse_dates(spelled_in_iso(text, language), "ISO8601"), key=pd.Series.count)
        mend = MEND.replace("%M',", "%M' or a language such as pl,")
    column.refuse(text.notna() & best.isna(), f"is not a time that can be read. {mend}")
    for other in readings:
        if other.count() == best.count():
            column.refuse(best.notna() & (other != best), f"could have the day or the month first. {MEND}")
    return best if ahead is None else best - ahead


def read_durations(column: Column, unit: str | None) -> pd.Series:
    """Seconds, from numbers in this unit or from text such as 0:01:30, PT1M30S and 1 min 30 secs."""
    if column.cells.dtype.kind == "m":
        return column.cells.dt.total_seconds()
    words = column.words()
    for pattern, seconds in SPELLED_DURATIONS.items():
        if words.notna().any() and matches(_first(words), pattern).all() and matches(words.dropna(), pattern).all():
            parts = words.str.extract(f"^(?:{pattern})$").astype(float).fillna(0)
            return (parts * seconds).sum(axis=1).where(words.notna())
    if unit is None:
        name = plain_name(str(column.cells.name))
        unit = next((unit for unit, named in UNIT_IN_NAME.items() if re.search(named, name)), "s")
    if unit == "ms":
        column.refuse_thousands_points()
    numbers = column.numbers("Give durations as numbers or as 0:01:30, or ignore them with --duration ''.")
    return numbers / 1000 if unit == "ms" else numbers * SECONDS[unit]
