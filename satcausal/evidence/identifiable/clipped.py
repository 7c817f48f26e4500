"""Detect censored columns, whose values are clipped at a lower or upper limit such as a detection limit."""

from itertools import compress

import numpy as np

from satcausal.data.columns import FEW_VALUES
from satcausal.data.options import listed
from satcausal.data.table import Table

SMALLEST_SHARE = 0.01  # of the rows; fewer at a limit do not distort a fit
# A limit's count must exceed this multiple of the next value's count, plus the repeats that rounding or
# resampling gives by chance.
PILE_UP, CHANCE_REPEATS = 2, 2


def _is_clipped(column: np.ndarray) -> bool:
    """Whether an extreme value is the commonest, and far commoner than the next, in a continuous column."""
    if max(np.count_nonzero(column == end) for end in (column.min(), column.max())) <= CHANCE_REPEATS:
        return False
    counts = np.unique_counts(column).counts
    if len(counts) <= FEW_VALUES:
        return False
    ends, neighbours = counts[[0, -1]], counts[[1, -2]]
    fewest = max(SMALLEST_SHARE * len(column), counts[1:-1].max())
    return bool(((ends > PILE_UP * neighbours + CHANCE_REPEATS) & (ends >= fewest)).any())


def clipped_columns(table: Table) -> tuple[str, ...]:
    """The censored columns. Censoring distorts a fit at cause and effect alike, which hides the direction."""
    values = table.values
    return () if values is None else tuple(compress(table.names, map(_is_clipped, values.T)))


def clipped_note(names: tuple[str, ...]) -> list[str]:
    note = f"A floor or a ceiling in {listed(names)} hides the shapes that would direct the edges there."
    return [note] if names else []
