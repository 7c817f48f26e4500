"""Choose how to read a table from the table itself, and say what was chosen."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from satcausal.arrays import Flags, Indices
from satcausal.data.canonical import level_orders, reorder_levels, row_order, with_rows_in_order
from satcausal.data.options import SCALES
from satcausal.data.table import Table
from satcausal.data.trends import detrended, grow_by_factors
from satcausal.evidence.reading import overrides, scales
from satcausal.evidence.reading.columns import Features, shapes
from satcausal.evidence.reading.costs import chance_correlation, chance_level
from satcausal.evidence.reading.countable import as_counted
from satcausal.evidence.reading.latent import polychoric_correlations, soft_link_count
from satcausal.evidence.reading.record import Reading
from satcausal.evidence.reading.recorded import as_recorded
from satcausal.evidence.reading.sample import ReadTable, Sample, Unscaled, level_counts
from satcausal.regression.least_squares import as_correlations

ROWS_PER_FEATURE = 5  # with fewer, polychoric correlations are too noisy to invert


def read(table: Table, *, same_levels: bool = False) -> ReadTable:
    """Set outliers aside, put each continuous column on its best scale, and choose a p-value for links.

    Its `reading` records these choices, and the table's options may override them. Only the columns that are
    linked to another have a say in a choice for the whole table. With `same_levels`, as a fitted model
    needs, no column's categories are reordered or made anew.
    """
    if isinstance(table, ReadTable):
        return table
    overrides.check_overrides(table)
    chosen = _on_best_scales(_without_trends(table), {} if same_levels else level_orders(table))
    features = Features.of(chosen) if chosen.has_missing_values else None
    # The mean in place of a missing value only weakens a correlation, and is far quicker than an estimate.
    clear = Sample.of(chosen, features and features._replace(pieces=features.pieces.centred())).clear_pairs()
    chosen = replace(chosen, level=chance_level(chosen.width, clear.sum() / 2))
    if any(table.levels):
        linked = clear.max(axis=0) > 0.5
        counted = None if same_levels and table.continuous else as_counted(chosen, linked)
        chosen = counted or replace(chosen, latent=_is_polychoric(chosen, linked))
    # Plain counts take no sample of the rows, and so need no order.
    if table.is_categorical and (not chosen.counted or chosen.environments or same_levels):
        chosen = with_rows_in_order(chosen)
    return _noted(chosen, _record(table, chosen))


def regressed(table: ReadTable, shifted: Sequence[str] = ()) -> ReadTable:
    """Record that even categories are regressed, and that these environments' batch shifts were centred."""
    categories = table.reading.categories and "regression"
    reading = replace(table.reading, categories=categories, straight=True, shifts=tuple(shifted))
    return _noted(replace(table, unscaled=None) if shifted else table, reading)


def _noted(table: ReadTable, reading: Reading) -> ReadTable:
    return replace(table, reading=reading, notes=tuple(dict.fromkeys([*table.notes, *reading.notes()])))


def _without_trends(table: Table) -> Table:
    """Remove the effects of time before a scale is chosen, as they distort a column's distribution."""
    if not table.time_terms:
        return table
    logged = grow_by_factors(table)
    for at, scale in scales.asked_scales(table).items():
        logged[at] = scale == scales.LOGGED
    return replace(table, values=detrended(table, logged))


def _on_best_scales(table: Table, orders: dict[int, Indices]) -> ReadTable:
    """Sort the rows, put the levels in these `orders`, drop outliers and choose the scales.

    The values are copied once, and then changed in place.
    """
    width = len(table.names) - len(table.constant)
    chosen = ReadTable(**{each.name: getattr(table, each.name) for each in fields(Table)}, width=width)
    if table.values is None:
        return chosen
    shape, asked = shapes(table.values), scales.asked_scales(table)
    unusual = scales.unusual_columns(table, shape)
    independent = table.subjects is None and not table.serial and not table.time_terms
    plain_rows = independent and bool((shape.rows == table.rows).all())
    normal = plain_rows and not (unusual or asked or any(table.levels))
    rows = np.arange(table.rows)
    chosen = replace(
        chosen, normal=normal, unscaled=Unscaled(table.values, rows, np.arange(len(table.names)))
    )
    if not table.is_categorical:
        rows = row_order(table)
    elif not orders:
        return chosen
    if unusual:
        rows = rows[~scales.outlying_rows(table, unusual)[rows]]
    chosen = reorder_levels(chosen.with_rows(rows), orders)
    scales.rescale(chosen, asked)
    if free := [at for at in unusual if at not in asked]:  # these take the scales that suit those asked for
        asked |= scales.choose_scales(chosen, free)
    changed = {table.names[at]: scale for at, scale in asked.items() if scale != scales.RECORDED}
    return replace(chosen, scales=changed)


def _record(loaded: Table, chosen: ReadTable) -> Reading:
    reading = as_recorded(loaded, chosen)
    columns, missing = dict(reading.columns), reading.missing
    for name, kind in loaded.types.items():
        scale = SCALES[chosen.scales.get(name, SCALES.index(columns[name].scale or ""))]
        columns[name] = columns[name]._replace(type=kind, scale=scale)
    if chosen.has_missing_values:
        missing = "donors" if chosen.counted else "expectation"
    has_categories = any(column.type != "continuous" and not column.constant for column in columns.values())
    has_cuts = bool(overrides.cut_columns(chosen)) and not chosen.counted
    return replace(
        reading,
        columns=columns,
        automatic=True,
        outliers=loaded.rows - chosen.rows,
        missing=missing,
        ordinal=("polychoric" if chosen.latent else "recorded") if has_cuts else None,
        categories=("counts" if chosen.counted else "regression") if has_categories else None,
        serial="discounted" if chosen.serial else None,
        straight=None if chosen.counted else True,
    )


def _is_polychoric(table: ReadTable, linked: Flags) -> bool:
    """Whether ordinal columns act through latent normal variables rather than their recorded values."""
    if asked := table.options.get("ordinal"):
        return bool(asked == "polychoric")
    if linked.sum() < 3:
        return False
    features = Features.of(table)
    kept = np.flatnonzero(linked[features.owner])
    if overrides.against_polychoric(table, linked) or len(kept) * ROWS_PER_FEATURE > table.rows:
        return False
    correlations = as_correlations(features.pieces.centred().products()[np.ix_(kept, kept)])
    np.fill_diagonal(correlations, 1.0)
    # The two models differ only where an ordinal column lies between two others.
    partners = (np.abs(correlations) > chance_correlation(table.rows, correlations.size)).sum(axis=1) - 1
    sizes = level_counts(table, features)
    counts = {place: sizes[at] for place, at in enumerate(kept.tolist()) if at in sizes}
    if not any(partners[at] > 1 for at in counts):
        return False
    latent, share = polychoric_correlations(correlations, counts, table.rows)
    # Both get the same information, or the reading that sees less would seem the sparser one.
    return soft_link_count(latent, table.rows * share) < soft_link_count(correlations, table.rows * share)
