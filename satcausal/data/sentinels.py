"""Refuse codes such as -999, which stand for a missing value and would pass for real ones."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from satcausal.data.columns import FEW_VALUES, Column
from satcausal.data.options import listed
from satcausal.data.remedies import Problem

_NINES = [10**digits - 1 for digits in range(2, 10)]
_USUAL = [float(f"{nines}{decimals}") for nines in _NINES for decimals in ("", ".9", ".99")]
_REASONS = [code for nines in _NINES for code in (nines - 1, nines - 2, nines // 9 * 8, nines // 9 * 7)]
# Surveys give each reason for a missing value its own code, next to the nines.
# Single precision stores 999.9 inexactly.
_CODES = frozenset(
    float(stored(sign * code))
    for sign, codes in ((1, _USUAL + _REASONS), (-1, _USUAL + _REASONS + [1, 7, 8, 9]))
    for code in codes
    for stored in (float, np.float32)
)
_BESIDE_A_SCALE = (-1.0, 9.0)  # these lie so near to a rating scale that two columns must show them
FEWEST_BESIDE = 5  # rows; fewer may be the tail of a count
FAR_ALONE = 5  # a code that occurs once must lie this many ranges away: long tails reach one range by chance


def refuse_sentinels(columns: Mapping[str, Column]) -> None:
    found = {
        name: codes
        for name, (values, levels, _) in columns.items()
        if levels is None
        and (np.fmin.reduce(values) in _CODES or np.fmax.reduce(values) in _CODES)
        and (codes := _sentinels(values))
    }
    for code in _BESIDE_A_SCALE:
        names = [
            name for name, each in columns.items() if each.levels is None and _is_beside(each.values, code)
        ]
        if len(names) > 1:
            found |= {name: found.get(name, set()) | {code} for name in names}
    if found:
        plain = {name: [_plain(code) for code in sorted(own)] for name, own in found.items()}
        every = " or ".join(map(str, sorted(set().union(*plain.values()))))
        raise Problem(
            f"{every} in {listed(found)} looks like a code for a missing value: it lies apart from all other "
            "values. Say so with missing_values. If it is a real value, name the column in types.",
            missing_values=plain,
        )


def _plain(code: float) -> float:
    return float(f"{code:.7g}") if code % 1 else int(code)


def _is_beside(values: NDArray[np.float64], code: float) -> bool:
    """Whether the column holds three or more ratings from 0 or 1 upward and, apart from them, the code."""
    if values[0] % 1 > 0 or np.count_nonzero(values == code) < FEWEST_BESIDE:
        return False
    ratings = np.unique(values[~np.isnan(values) & (values != code)])
    if len(ratings) < 3 or ratings[0] not in (0, 1) or (np.diff(ratings) != 1).any():
        return False
    return bool(code < ratings[0] - 1 or code > ratings[-1] + 1)


def _sentinels(values: NDArray[np.float64]) -> set[float]:
    """The codes at either end of a column that lie apart from its other values."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ordinary = np.flatnonzero([value not in _CODES for value in distinct.tolist()])
    if len(ordinary) < 2:
        return set()
    low, high = distinct[ordinary[[0, -1]]]
    distance = np.maximum(low - distinct, distinct - high)
    apart = distance > (high - low) * np.where(counts > 1, 1, FAR_ALONE)
    if low >= 0:  # among amounts, a code need not be far to be impossible
        apart |= (distinct <= -99) & (counts > 1)
    if len(ordinary) <= FEW_VALUES:  # among few values, -1 is an ordinary code
        apart &= distinct != -1
    return set(distinct[apart].tolist())
