"""Dates in Stata, SPSS and SAS files: numbers whose display format says what they count.

pyreadstat knows only some of the formats, and refuses a whole file for one date that is out of range.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd


class _Count(NamedTuple):
    formats: str  # a regular expression for how they begin
    origin: str
    unit: str  # NumPy's, or "w" for Stata's weeks, of which every year has 52
    step: int = 1


_SAS_DATES = (
    "DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|WEEKDAT[EX]|WEEKDAY|WEEK[UVW]|WORDDAT[EX]|YEAR"
    "|YYMON|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(B|E|IS)8601DA|NLDATE[A-Z]*"
)
_SAS_MOMENTS = "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601D[NTXZ]|NLDATM[A-Z]*"
# Years, durations and times of day stay numbers.
_COUNTS = {
    "Stata": (
        _Count("%-?t[cC]", "1960-01-01", "ms"),
        _Count("%-?t?d", "1960-01-01", "D"),
        _Count("%-?tw", "1960", "w"),
        _Count("%-?tm", "1960-01", "M"),
        _Count("%-?tq", "1960-01", "M", 3),
        _Count("%-?th", "1960-01", "M", 6),
    ),
    "SPSS": (_Count("[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS", "1582-10-14", "s"),),
    "SAS": (
        _Count(rf"({_SAS_DATES})[\d.]*$", "1960-01-01", "D"),
        _Count(rf"({_SAS_MOMENTS})[\d.]*$", "1960-01-01", "s"),
    ),
}
_YEAR = 365.2425
_DAYS = {"ms": 1 / 86_400_000, "s": 1 / 86_400, "D": 1, "w": _YEAR / 52, "M": _YEAR / 12}
_FIRST, _LAST = np.datetime64("0001-01-01"), np.datetime64("9999-12-31T23:59:59")


def as_dates(column: pd.Series, program: str, format: str | None) -> pd.Series | None:
    """The column's dates, if its format is that of one. Those outside the years 1 to 9999 are missing."""
    count = next((each for each in _COUNTS[program] if re.match(each.formats, format or "")), None)
    if count is None or column.dtype.kind not in "iuf":
        return None
    numbers = np.floor(column.to_numpy(np.float64)) * count.step
    known = np.abs(numbers * _DAYS[count.unit]) < 10_000 * _YEAR  # beyond this, NumPy's dates may overflow
    whole, origin = np.where(known, numbers, 0).astype(np.int64), np.datetime64(count.origin)
    if count.unit == "w":
        dates = (origin + whole // 52).astype("datetime64[D]") + whole % 52 * 7
    else:
        dates = origin + whole.astype(f"timedelta64[{count.unit}]")
    dates = dates.astype("datetime64[ms]")
    return pd.Series(dates, column.index, name=column.name).where(
        known & (dates >= _FIRST) & (dates <= _LAST)
    )
