"""Decide whether to judge a table by contingency tables, which serve best for links among categories."""

from dataclasses import replace

import numpy as np

from satcausal.arrays import Flags
from satcausal.data.columns import Column, as_numbers, categorical, may_be_codes
from satcausal.data.options import listed
from satcausal.data.ordinal import FEWEST_ORDINAL_LEVELS, contradicted
from satcausal.evidence.reading import overrides
from satcausal.evidence.reading.sample import ReadTable, Sample

GROUPS = 3  # a continuous column is cut into so many, the fewest that show both a slope and a bend
# If the order of a larger share of the ordinal columns is contradicted, their codes only look ordered.
MOST_CONTRADICTED = 0.2


def as_counted(table: ReadTable, linked: Flags) -> ReadTable | None:
    """The table with categories alone, or None if regression suits it better."""
    assert table.values is not None and table.unscaled is not None
    if asked := table.options.get("categories"):
        return replace(table, counted=True) if asked == "counts" else None
    if any(table.options.get(name) for name in ("scales", "transform")):
        return None
    codes = [at for at in table.continuous if may_be_codes(table.unscaled.column(at))]
    continuous = [at for at in table.continuous if at not in codes]
    if linked[continuous].any() or (table.continuous and not linked.any()):
        return None
    counted = _with_groups(table, codes, continuous)
    if table.options.get("ordinal") == "polychoric" or overrides.against_counts(counted):
        return None
    if continuous and _has_link(counted, continuous):  # a link that no straight line shows
        return None
    return None if _are_mostly_ordinal(table, linked, codes) else counted


def _with_groups(table: ReadTable, codes: list[int], continuous: list[int]) -> ReadTable:
    assert table.values is not None
    values, levels = table.values.copy(order="F"), list(table.levels)
    for at in continuous:
        column = values[:, at]
        cuts = np.nanquantile(column, np.arange(1, GROUPS) / GROUPS, method="lower")
        cuts = cuts.clip(max=np.nanmax(column[column < np.nanmax(column)]))
        column[:] = np.where(np.isnan(column), np.nan, np.searchsorted(cuts, column))
    for at in codes + continuous:
        values[:, at], levels[at], _ = categorical(Column(values[:, at], None))
    names = listed(table.names[at] for at in continuous)
    notes = [f"Counted in {GROUPS} groups, as only categories are plainly linked: {names}."] * bool(
        continuous
    )
    return replace(
        table, values=values, levels=tuple(levels), counted=True, scales={}, notes=(*table.notes, *notes)
    )


def _has_link(table: ReadTable, columns: list[int]) -> bool:
    return bool(Sample.of(table).clear_pairs()[columns].max() > 0.5)


def _are_mostly_ordinal(table: ReadTable, linked: Flags, codes: list[int]) -> bool:
    """Whether most linked columns of over two values are ordinal. Regression then has more power."""
    several = [at for at in np.flatnonzero(linked).tolist() if at in codes or len(table.levels[at] or ()) > 2]
    ordered = [at for at in several if at in table.ordinal or at in codes]
    if not ordered or 2 * len(ordered) < len(several):
        return False
    # Numbers whose order was contradicted are already nominal.
    named = [at for at in several if at not in ordered and _are_many_numbers(table.levels[at] or ())]
    wrong = len(named) + sum(contradicted(table, ordered))
    return wrong <= MOST_CONTRADICTED * (len(ordered) + len(named))


def _are_many_numbers(levels: tuple[str, ...]) -> bool:
    return len(levels) >= FEWEST_ORDINAL_LEVELS and not np.isnan(as_numbers(levels)).any()
