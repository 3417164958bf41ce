"""Reading timestamps and durations."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ktkit.data.cells import NUMBER, Column
from ktkit.errors import UsageError

SECONDS_PER_UNIT = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "excel": 86_400}
EXCEL_DAY_OF_EPOCH = 25_569
MEND = "Say how times are written with --time-format: s, ms, us, ns, excel, or a pattern like '%d/%m/%Y %H:%M'."


def read_timestamps(column: Column, time_format: str | None) -> pd.Series:
    """Times in UTC. Text with no zone is taken to be UTC, so the machine's own zone changes nothing."""
    if column.cells.dtype.kind == "M":
        times = pd.to_datetime(column.cells, utc=True)
    elif time_format and time_format not in SECONDS_PER_UNIT:
        times = _read_dates(column, [time_format])
    elif time_format or column.words().dropna().str.fullmatch(NUMBER).all():
        times = _read_counts(column, time_format)
    else:
        times = _read_dates(column, _likely_patterns(column))
    return times.dt.as_unit("us")


def _read_counts(column: Column, unit: str | None) -> pd.Series:
    words = column.words()
    column.refuse(
        words.str.fullmatch(r"[0-9][.,]?[0-9]{0,6}e\+[0-9]+"),
        "has been rounded, as a spreadsheet does. Export the times in full, or ignore them with --timestamp ''.",
    )
    counts = column.numbers(MEND)
    if unit is None:
        for digits, pattern in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
            if words.dropna().str.fullmatch(f"(?:19|20)[0-9][0-9][01][0-9]{{{digits - 5}}}").all():
                return _read_dates(column, [pattern])
        if counts.dropna().between(30_000, 60_000).all():
            column.refuse(counts.notna(), f"could be seconds or a spreadsheet's day number. {MEND}")
        # Epoch seconds stay under 1e11 until the year 5138, and each finer unit passed it in 1973.
        unit = ("s", "ms", "us", "ns")[sum(counts.abs().median() > limit for limit in (1e11, 1e14, 1e17))]
    seconds = (counts - (EXCEL_DAY_OF_EPOCH if unit == "excel" else 0)) * SECONDS_PER_UNIT[unit]
    column.refuse(seconds.abs() > 9e9, f"is not a time in '{unit}', as the rest are. {MEND}")
    # Day numbers hold about a millisecond's precision.
    microseconds = (seconds * 1e6).round(-3 if unit == "excel" else 0)
    return pd.to_datetime(microseconds.astype("Int64"), unit="us", utc=True)


def _likely_patterns(column: Column) -> list[str]:
    first = column.text()[column.words().first_valid_index()]
    if first[:4].isdigit():
        return ["ISO8601"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a date fits only the other order
        guessed = {guess_datetime_format(first, dayfirst=dayfirst) for dayfirst in (False, True)}
    # pandas guesses neither two-digit years nor every twelve-hour clock.
    common = {
        f"{date}/{year}{clock}"
        for date in ("%d/%m", "%m/%d")
        for year in ("%Y", "%y")
        for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
    }
    fits = [p for p in sorted(guessed - {None} | common) if pd.notna(pd.to_datetime(first, format=p, errors="coerce"))]
    return fits or ["ISO8601"]


def _read_dates(column: Column, patterns: list[str]) -> pd.Series:
    """The one reading that fits every cell."""
    text = column.text().where(column.words().notna())
    try:
        readings = [pd.to_datetime(text, format=pattern, utc=True, errors="coerce") for pattern in patterns]
    except ValueError as error:
        raise UsageError(f"--time-format cannot be used: {error}.") from None
    best = max(readings, key=pd.Series.count)
    column.refuse(text.notna() & best.isna(), f"is not a time that can be read. {MEND}")
    for other in readings:
        if other.count() == best.count():
            column.refuse(best.notna() & (other != best), f"could have the day or the month first. {MEND}")
    return best


def read_durations(column: Column) -> pd.Series:
    """Seconds, from numbers or from clock text such as 0:01:30."""
    if column.cells.dtype.kind == "m":
        return column.cells.dt.total_seconds()
    words = column.words()
    if words.dropna().str.fullmatch(r"[0-9]+:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?").all():
        return pd.to_timedelta(words).dt.total_seconds()
    return column.numbers("Give durations in seconds, or ignore them with --duration ''.")
