"""Choose how to read a table from the table itself, and say what was chosen."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from satcausal.data.grades import are_mostly_grades
from satcausal.data.options import SCALES
from satcausal.data.table import Table
from satcausal.evidence.reading import overrides, scales
from satcausal.evidence.reading.columns import Features, shapes
from satcausal.evidence.reading.costs import chance_correlation, chance_level
from satcausal.evidence.reading.donors import with_donors
from satcausal.evidence.reading.latent import clutter, uncut
from satcausal.evidence.reading.record import Reading
from satcausal.evidence.reading.recorded import as_recorded
from satcausal.evidence.reading.sample import ReadTable, Sample, grade_counts
from satcausal.regression.scaling import standardised

SMALL_TABLE = 20_000  # cells; in a larger table, links have a high bar however few are clear


def read(table: Table) -> ReadTable:
    """The table with its outliers set aside, each continuous column on its best scale, and a level for links.

    Its `reading` records these choices, and the table's options may override them.
    """
    if isinstance(table, ReadTable):
        return table
    overrides.check_overrides(table)
    chosen = _chosen(table)
    small = chosen.rows * chosen.width <= SMALL_TABLE
    clear_links = Sample.of(chosen).clear_links() if small else math.inf
    return _noted(replace(chosen, level=chance_level(chosen.width, clear_links)), _record(table, chosen))


def regressed(table: ReadTable, shifted: Sequence[str] = ()) -> ReadTable:
    """For evidence that regresses even categories, after centring the shifts of these environments."""
    categories = table.reading.categories and "regression"
    reading = replace(table.reading, categories=categories, straight=True, shifts=tuple(shifted))
    return _noted(replace(table, unscaled=None) if shifted else table, reading)


def _noted(table: ReadTable, reading: Reading) -> ReadTable:
    return replace(table, reading=reading, notes=tuple(dict.fromkeys([*table.notes, *reading.notes()])))


def _chosen(table: Table) -> ReadTable:
    given = {each.name: getattr(table, each.name) for each in fields(Table)}
    width = len(table.names) - len(table.constant)
    if table.values is None:
        return ReadTable(**given, width=width)
    shape, asked = shapes(table.values), scales.asked_scales(table)
    unusual = scales.unusual_columns(table, shape)
    independent = table.subjects is None and not table.serial
    plain_rows = independent and bool((shape.rows == table.rows).all())
    normal = plain_rows and not (unusual or asked or any(table.levels))
    chosen = ReadTable(**given, width=width, normal=normal, unscaled=table.values)
    if unusual and (outliers := scales.wild_rows(table, unusual)).any():
        chosen = chosen.with_rows(np.flatnonzero(~outliers))
    chosen = _rescaled(chosen, asked, [at for at in unusual if at not in asked])
    if not _suits_counting(chosen):
        return replace(chosen, latent=_are_cuts(chosen))
    if chosen.has_gaps:
        chosen = replace(chosen, values=with_donors(chosen), recorded=overrides.recorded_share(chosen))
    return replace(chosen, counted=True)


def _rescaled(table: ReadTable, asked: dict[int, int], free: list[int]) -> ReadTable:
    """The `free` columns take the scales that suit those which were `asked` for."""
    scale_of = dict(asked)
    if asked:
        table = replace(table, values=scales.on_scales(table, asked))
    if free:
        values, best = scales.scaled(table, free)
        table, scale_of = replace(table, values=values), scale_of | best
    changed = {table.names[at]: scale for at, scale in scale_of.items() if scale != scales.RECORDED}
    return replace(table, scales=changed)


def _record(loaded: Table, chosen: ReadTable) -> Reading:
    reading = as_recorded(loaded, chosen)
    columns, missing = dict(reading.columns), reading.missing
    for name, scale in chosen.scales.items():
        columns[name] = columns[name]._replace(scale=SCALES[scale])
    if chosen.has_gaps:
        missing = "expectation"
    elif chosen.counted and any(column.missing for column in columns.values()):
        missing = "donors"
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


def _are_cuts(table: ReadTable) -> bool:
    """Whether grades act through what was cut, rather than through their recorded values."""
    if asked := table.options.get("ordinal"):
        return bool(asked == "polychoric")
    if overrides.against_polychoric(table):
        return False
    features = Features.of(table)
    if len(features.owner) * 5 > table.rows:
        return False
    points = standardised(features.values)
    correlations = points.T @ points / table.rows
    np.fill_diagonal(correlations, 1.0)
    # The readings differ only in what a cut passes on between two other columns.
    linked = np.abs(correlations) > chance_correlation(table.rows, correlations.size)
    counts, partners = grade_counts(table, features), linked.sum(axis=1) - 1
    if not any(partners[at] > 1 for at in counts):
        return False
    hidden, share = uncut(correlations, counts, table.rows)
    judged = np.ix_(partners > 0, partners > 0)
    # Both get the same information, or the reading that sees less would seem the tidier one.
    rows = table.rows * share[judged]
    return clutter(hidden[judged], rows) < clutter(correlations[judged], rows)


def _suits_counting(table: ReadTable) -> bool:
    """Whether full tables of counts serve better than correlations, as they do on the published networks."""
    if asked := table.options.get("categories"):
        return bool(asked == "counts")
    if table.options.get("ordinal") == "polychoric" or overrides.against_counts(table):
        return False
    return not are_mostly_grades(table, sorted(table.ordinal))
