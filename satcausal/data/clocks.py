"""Find the columns that hold the time, and from them each row's place in its series."""

import re
import warnings
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from satcausal.arrays import Flags, Floats
from satcausal.data.options import listed
from satcausal.data.remedies import Problem
from satcausal.errors import InputError

# Times are too coarse if this share of the steps is zero. In a table of two interleaved series, half are.
SHARED_TIMES = 0.4
# Times are evenly spaced if this share of the steps has the usual length. With random times, a fifth has.
REGULAR = 1 / 3
DATE_CELLS = 20  # the first cells of a column show whether it holds dates, without a pass over it
_TIME_TITLE = re.compile(
    r"t|(.*[\W_])?(time|date|year|quarter|month|week|day|hour|minute|second|period|wave|visit|step)s?"
    r"|(date|time)[\W_]?(time|stamp|point|step|index)",
    re.IGNORECASE,
)
_NEVER_GOES_BACK = re.compile(r"year|date|wave", re.IGNORECASE)  # months and hours do, in a cycle
_CALENDAR = re.compile(
    r"(?P<year>year|yr)|(?P<quarter>quarter|qtr)|(?P<month>month|mnth)|(?P<week>week)|(?P<day>day)"
    r"|(?P<hour>hour|hr)|(?P<minute>minute)|(?P<other>season|week[\W_]?day|day[\W_]?of[\W_]?(week|year))",
    re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS_IN = {"week": 7, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4})([ T].*)?"
    r"|\d{4}[-/ ]?[qmw]\d\d?|\d{4}-(0[1-9]|1[0-2])|\d\d?:\d\d(:\d\d(\.\d+)?)?"
    rf"|({'|'.join(_MONTHS)})[a-z]*[- ](\d\d?,? )?\d{{2,4}}",
    re.IGNORECASE,
)
_EPOCH = pd.Timestamp(0, tz="UTC")


class Clock(NamedTuple):
    """Each field has an entry for every row."""

    ticks: Floats  # its time, in whole steps; NaN if no column tells it
    skips: Flags  # it does not come one step after the last row of its series


def is_time_title(name: str) -> bool:
    return bool(_TIME_TITLE.fullmatch(name))


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    top = column.dropna().iloc[:DATE_CELLS] if column.dtype.kind == "O" else ()
    return len(top) > 0 and all(_DATE.fullmatch(str(cell).strip()) for cell in top)


def read_clock(
    frame: pd.DataFrame, series: Sequence[str], kept_as_variables: Collection[str]
) -> tuple[Clock, list[str]]:
    """Return the rows' times, and the columns that hold them. The `series` columns tell series apart."""
    keys = [pd.factorize(frame[name])[0] for name in series]

    def steps(times: Floats) -> Floats:
        """Return the time since the previous row of the same series, or NaN if that is unknown."""
        return (pd.Series(times).groupby(keys) if keys else pd.Series(times)).diff().to_numpy(np.float64)

    def flaws(times: Floats) -> tuple[int, int]:
        return int(np.isnan(times).sum()), int((steps(times) < 0).sum())

    columns = {name: frame[name] for name in frame.columns if name not in kept_as_variables}
    dated = {name: column for name, column in columns.items() if holds_dates(column)}
    parts = {match.lastgroup or "": name for name in columns if (match := _CALENDAR.fullmatch(name))}
    counters = {
        name: numbers
        for name, column in columns.items()
        if column.dtype.kind in "iuf" and _counts_time(name, steps(numbers := _numbers(column)))
    }
    names = [name for name in columns if name in dated or name in counters or name in parts.values()]
    if holds_dates(index := frame.index.to_series()):
        dated["the index"] = index
    days = {name: min(_days(column), key=flaws) for name, column in dated.items()}
    days |= {name: found for name in counters if (found := _packed_dates(counters[name])) is not None}
    whole = {name: times for name, times in (counters | days).items() if not np.isnan(times).all()}
    # Row numbers rise through a whole panel, so they cannot vouch for its order. One date in order can.
    named = {name: times for name, times in whole.items() if name in days or is_time_title(name)}
    if named and all((steps(times) < 0).any() for times in named.values()):
        name, times = next(iter(named.items()))
        subject = None if series else _subject_of(frame, times, {*names, *kept_as_variables})
        if subject or len(named) == len(whole):
            _refuse_disorder(name, int((steps(times) < 0).argmax()) + 1, subject)
    if named and not series:
        _refuse_interleaved(
            frame, [name for name in names if name in named or name not in counters], kept_as_variables
        )
    counters = {name: times for name, times in counters.items() if name in named} | {
        name: times for name, times in counters.items() if not series or len(np.unique(times)) < len(times)
    }
    if calendar := {part: frame[name] for part, name in parts.items() if name not in days}:
        days = {listed(parts.values()): _from_calendar(calendar, next(iter(days.values()), None))} | days
    # Dates know of times that were skipped, so they come before a counter of the rows.
    for name, times in [*((name, _on_grid(own)) for name, own in days.items()), *counters.items()]:
        own = steps(times)
        if (own > 0).any() and not (own < 0).any() and (own == 0).mean() < SHARED_TIMES:
            return _clock(times, own, name, [each for each in names if each == name] or names), names
    return Clock(np.full(len(frame), np.nan), np.zeros(len(frame), bool)), names


def _clock(times: Floats, steps: Floats, title: str, names: list[str]) -> Clock:
    known = steps[~np.isnan(steps)]
    # Skipped times only lengthen steps, so the usual one is among the shorter.
    is_usual = (known / np.quantile(known[known > 0], 0.25, method="lower")).round() == 1
    if is_usual.mean() < REGULAR:
        raise Problem(
            f"lags needs evenly spaced times, and only {is_usual.mean():.0%} of the steps in {title} have "
            "the usual length. Exclude the times to take each row as one step, or average the rows over "
            "equal periods.",
            exclude=names,
        )
    unit = known[is_usual].mean()
    ticks = pd.Series((times - np.nanmin(times)) / unit).ffill().bfill().round()
    return Clock(ticks.to_numpy(), np.abs((steps / unit).round() - 1) > 0)


def _refuse_disorder(clock: str, row: int, subject: str | None) -> NoReturn:
    found = f"lags needs rows in time order, and {clock!r} goes back in row {row:,}."
    if subject:
        raise Problem(f"{found} If each {subject!r} has its own series, name it as subject.", subject=subject)
    raise InputError(
        f"{found} Sort the rows from earliest to latest; if there are several series, name the column that "
        "tells them apart with subject."
    )


def _subject_of(frame: pd.DataFrame, times: Floats, skipped: Collection[str]) -> str | None:
    """Find the column with the fewest values such that the times only rise within each value."""
    sizes = {name: frame[name].nunique() for name in frame.columns if name not in skipped}
    for name in sorted(sizes, key=sizes.__getitem__):
        steps = pd.Series(times).groupby(pd.factorize(frame[name])[0]).diff()
        if 2 * sizes[name] <= len(frame) and not (steps <= 0).any():
            return name
    return None


def _refuse_interleaved(frame: pd.DataFrame, clocks: list[str], kept_as_variables: Collection[str]) -> None:
    """Refuse a table that holds several series, with a row for each at every time."""
    if not clocks or frame.duplicated(clocks).mean() < SHARED_TIMES:
        return
    for name in frame.columns:
        if (
            name in clocks
            or name in kept_as_variables
            or frame[name].dtype.kind != "O"
            or is_time_title(name)
        ):
            continue
        if 2 * frame[name].nunique() <= len(frame) and not frame.duplicated([*clocks, name]).any():
            raise Problem(
                f"Each time has one row for each value of {name!r}, so lags would mix several series. "
                f"Say so with subject={name!r}. If the rows are one series, name it in types.",
                subject=name,
            )


def _numbers(column: pd.Series) -> Floats:
    return np.asarray(pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan))


def _since_epoch(dates: pd.Series) -> Floats:
    return _numbers((pd.to_datetime(dates, utc=True) - _EPOCH) / pd.Timedelta(days=1))


def _days(column: pd.Series) -> list[Floats]:
    """Convert to days since 1970, once for each way to read the dates. 01/02/2020 has two ways."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return [_since_epoch(column.dt.to_timestamp())]
    if column.dtype.kind in "mM":
        return [_numbers(column / pd.Timedelta(days=1)) if column.dtype.kind == "m" else _since_epoch(column)]
    read = partial(pd.to_datetime, column.astype(str), errors="coerce", utc=True)
    with warnings.catch_warnings(action="ignore"):
        standard = read(format="ISO8601")
        # A time of day goes back every night, and the century of 01/02/68 is a guess.
        if standard.notna().any() or not re.search(r"\d{4}", str(column.dropna().iloc[0])):
            return [_since_epoch(standard)]
        return [_since_epoch(read(dayfirst=dayfirst)) for dayfirst in (False, True)]


def _packed_dates(numbers: Floats) -> Floats | None:
    """Days since 1970, if the numbers are dates such as 20240131 or months such as 202401."""
    if not (numbers % 1 == 0).all() or not 100_000 < numbers.min() < 100_000_000:
        return None
    digits = np.where(numbers < 1_000_000, numbers * 100 + 1, numbers).astype(np.int64).astype(str)
    days = _since_epoch(pd.to_datetime(pd.Series(digits), format="%Y%m%d", errors="coerce"))
    return None if np.isnan(days).any() else days


def _from_calendar(columns: dict[str, pd.Series], days: Floats | None) -> Floats:
    """Days since 1970, from columns such as year, month and day; or from the `days` of a date and an hour."""
    parts = {part: _numbers(column) for part, column in columns.items()}
    if "month" in parts and np.isnan(parts["month"]).all():
        names = columns["month"].astype(str).str[:3].str.lower()
        parts["month"] = _numbers(names.map({name: at for at, name in enumerate(_MONTHS, 1)}))
    parts = {part: numbers for part, numbers in parts.items() if not np.isnan(numbers).all()}
    within = ["hour", "minute"]
    if days is None or np.isnan(days).all():
        first = np.ones(len(next(iter(columns.values()))))
        months = 12 * (parts.get("year", 1970 * first) - 1970)
        months += parts.get("month", 3 * parts.get("quarter", first) - 2) - 1
        dates = np.nan_to_num(months).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")
        days = np.where(np.abs(months - months.round()) < 1e-9, dates.astype(np.float64), np.nan)
        within += ["day" if "day" in parts else "week"]
        days -= _DAYS_IN[within[-1]] * (within[-1] in parts)  # these count from 1
    return np.floor(days) + sum(parts[part] * _DAYS_IN[part] for part in within if part in parts)


def _on_grid(days: Floats) -> Floats:
    """Count in months or working days where the dates keep to those, and otherwise in days."""
    distinct = np.unique(days[~np.isnan(days)])
    if len(distinct) < 2 or (shortest := np.diff(distinct).min()) < 1:
        return days
    dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
    if shortest >= 28 and np.ptp(np.diff(distinct) % 28) > 0:  # four weeks are no month
        return np.where(np.isnan(days), np.nan, dates.astype("datetime64[M]").astype(np.float64))
    if shortest == 1 and np.is_busday(dates).all():
        return np.where(np.isnan(days), np.nan, np.busday_count(dates[0], dates))
    return days


def _counts_time(name: str, steps: Floats) -> bool:
    """Whether the numbers rise evenly, or move one way under a title such as "year"."""
    steps = steps[~np.isnan(steps)]
    if len(steps) < 2 or not steps.any():
        return False
    if _NEVER_GOES_BACK.fullmatch(name) and (steps % 1 == 0).all():
        return True
    if is_time_title(name):
        return bool((steps >= 0).all() or (steps <= 0).all())
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], atol=0))
