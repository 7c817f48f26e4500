"""Which numeric codes are ordered. They are, unless the columns that are linked to them contradict that."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from satcausal.arrays import Floats, Indices
from satcausal.data.canonical import column_order
from satcausal.data.columns import FEW_CODES, FEW_VALUES
from satcausal.data.ranks import standard_rank
from satcausal.data.table import Table

FEWEST_ORDINAL_LEVELS = 4  # three codes are as often names as grades, and cost little as categories
OFF_THE_LINE = 0.25  # the share of what a column's codes explain that may lie outside their order
CLEARLY = 4.0  # standard errors, so that one of many unrelated columns seldom has a say
MOST_PARTNERS = 60  # the most correlated columns; more would only slow a wide table


def contradicted(table: Table, columns: Sequence[int]) -> list[bool]:
    """Per column, whether the means of the others plainly fail to follow its order.

    They may follow a rating scale along a line, and a longer run of numbers along a smooth curve.
    """
    first = _contradicted(table, columns, ordered={*table.ordinal, *columns})
    # The codes of a nominal column are arbitrary, so the others are judged again without their order.
    kept = [at for at, wrong in zip(columns, first, strict=True) if not wrong]
    if len(kept) == len(columns):
        return first
    return _contradicted(table, columns, ordered=table.ordinal.difference(columns).union(kept))


def _contradicted(table: Table, columns: Sequence[int], ordered: Collection[int]) -> list[bool]:
    if not columns:
        return []
    values = table.values
    assert values is not None
    usable = [at for at in column_order(table) if len(table.levels[at] or ()) <= FEW_CODES]
    partners = usable[:MOST_PARTNERS]
    blocks = [
        _as_points(values[:, at], 0 if at in ordered else len(table.levels[at] or ())) for at in partners
    ]
    points = np.vstack([block.T for block in blocks], dtype=np.float32).T
    ends = np.cumsum([block.shape[1] for block in blocks])

    def is_contradicted(at: int) -> bool:
        codes = pd.factorize(values[:, at], sort=True)[0]
        sizes = np.bincount(codes + 1)[1:]
        if len(sizes) < 3:
            return False
        sums = ((codes == np.arange(len(sizes))[:, None]).astype(np.float32) @ points).astype(np.float64)
        sums -= sizes[:, None] * sums.sum(axis=0) / sizes.sum()
        own = np.split(sums / np.sqrt(sizes)[:, None], ends[:-1], axis=1)
        return _depart_from_order([each for b, each in zip(partners, own, strict=True) if b != at], sizes)

    return list(map(is_contradicted, columns))


def _as_points(column: Floats, levels: int) -> Floats:
    """Standardised ranks, or an indicator for each level on the scale of a correspondence analysis."""
    if not levels:
        return standard_rank(column)[:, None]
    members = (column == np.arange(levels)[:, None]).T
    return np.asarray(members / np.sqrt(members.mean(axis=0).clip(min=1e-12)))


def _depart_from_order(means: list[Floats], sizes: Indices) -> bool:
    """`means` has `[code, feature]` for each partner, in standard errors. Nominal levels get the scores
    that suit best, so their labels and order play no part."""
    position = 2 * (sizes.cumsum() - sizes / 2) / sizes.sum() - 1
    degree = 1 if len(sizes) <= FEW_VALUES else 4
    smooth = np.linalg.qr(legvander(position, degree) * np.sqrt(sizes)[:, None])[0][:, 1:]
    between = across = freedom = 0.0
    for own in means:
        if _is_clear((own**2).sum(), (len(sizes) - 1) * max(own.shape[1] - 1, 1)):
            whole = np.linalg.norm(own, 2) ** 2
            between += whole
            across += whole - np.linalg.norm(smooth.T @ own, 2) ** 2
            freedom += len(sizes) - 1 - degree
    return _is_clear(across, freedom) and bool(across - freedom > OFF_THE_LINE * between)


def _is_clear(chi_squared: float, freedom: float) -> bool:
    return bool(np.sqrt(max(chi_squared, 0)) > np.sqrt(freedom) + CLEARLY / np.sqrt(2))
