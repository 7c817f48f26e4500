"""Decide which numeric codes are ordinal. They are, unless the columns linked to them contradict it."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.data.canonical import column_order
from satcausal.data.columns import FEW_CODES, FEW_VALUES, level_slots
from satcausal.data.ranks import standard_rank
from satcausal.data.table import Table

FEWEST_ORDINAL_LEVELS = 4  # three codes are as often nominal as ordinal, and cost little as categories
OFF_THE_LINE = 0.25  # of the variance that the codes explain, this share may depart from their order
CURVE_DEGREE = 4  # of the polynomial that means may follow over many codes; a higher one would fit any codes
STANDARD_ERRORS = 4.0  # even among many unrelated columns, one seldom passes so many
MOST_PARTNERS = 60  # the most correlated columns; more would only slow a wide table


def contradicted(table: Table, columns: Sequence[int]) -> list[bool]:
    """Per column, whether the means of the others plainly fail to follow its order.

    They may follow a rating scale along a line, and a longer run of numbers along a smooth curve.
    """
    if not columns:
        return []
    assert table.values is not None
    usable = [at for at in column_order(table) if len(table.levels[at] or ()) <= FEW_CODES]
    partners = usable[:MOST_PARTNERS]
    slots = {at: _slots_of_values(table.values[:, at]) for at in columns}
    sizes = {at: np.bincount(own)[1:] for at, own in slots.items()}
    judged = {at: own for at, own in slots.items() if len(sizes[at]) >= 3}

    @cache
    def means(partner: int, is_ordered: bool) -> dict[int, Floats]:
        assert table.values is not None
        levels = 0 if is_ordered else len(table.levels[partner] or ())
        sums = _sums_by_code(table.values[:, partner], levels, judged)
        return {at: _in_standard_errors(own, sizes[at]) for at, own in sums.items()}

    def verdicts(ordered: Collection[int]) -> list[bool]:
        return [
            at in judged
            and _depart_from_order([means(b, b in ordered)[at] for b in partners if b != at], sizes[at])
            for at in columns
        ]

    first = verdicts({*table.ordinal, *columns})
    # The codes of a nominal column are arbitrary, so the others are judged again without their order.
    kept = [at for at, wrong in zip(columns, first, strict=True) if not wrong]
    return first if len(kept) == len(columns) else verdicts(table.ordinal.difference(columns).union(kept))


def _slots_of_values(column: Floats) -> NDArray[np.unsignedinteger]:
    """Number the distinct values from 1, with 0 for a missing value, in as few bytes as hold them."""
    slots = pd.factorize(column, sort=True)[0] + 1
    return slots.astype(np.min_scalar_type(slots.max()))


def _sums_by_code(partner: Floats, levels: int, slots: Mapping[int, NDArray]) -> dict[int, Floats]:
    """For each column in `slots`, the sums `[code, feature]` of the partner's features.

    The features are its standardised ranks or, if it has nominal `levels`, an indicator for each on the
    scale of a correspondence analysis.
    """
    if not levels:
        ranks = standard_rank(partner)
        return {at: np.bincount(own, ranks)[1:, None].astype(float) for at, own in slots.items()}
    cells, width, sums = level_slots(partner), levels + 1, {}
    spreads = np.sqrt(np.bincount(cells, minlength=width)[1:].clip(min=1) / len(cells))
    for at, own in slots.items():
        counts = np.bincount(own * np.int64(width) + cells, minlength=(int(own.max()) + 1) * width)
        sums[at] = counts.reshape(-1, width)[1:, 1:] / spreads
    return sums


def _in_standard_errors(sums: Floats, sizes: Indices) -> Floats:
    """Convert sums by code to means, less the overall mean, in standard errors."""
    return (sums - sizes[:, None] * sums.sum(axis=0) / sizes.sum()) / np.sqrt(sizes)[:, None]


def _depart_from_order(means: list[Floats], sizes: Indices) -> bool:
    """Whether the partners' `means`, each `[code, feature]`, fail to follow the order of the codes.

    Nominal levels get the scores that suit best, so their labels and order play no part.
    """
    position = 2 * (sizes.cumsum() - sizes / 2) / sizes.sum() - 1
    degree = 1 if len(sizes) <= FEW_VALUES else CURVE_DEGREE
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
    """Whether a χ² statistic is beyond chance, by Fisher's normal approximation to its square root."""
    return bool(np.sqrt(max(chi_squared, 0)) > np.sqrt(freedom) + STANDARD_ERRORS / np.sqrt(2))
