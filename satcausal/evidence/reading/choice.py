"""Choose how to read a table from the table itself, and say what was chosen."""

import math
from dataclasses import fields, replace

import numpy as np

from satcausal.data.grades import are_mostly_grades
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.evidence.reading import scales
from satcausal.evidence.reading.columns import Features, shapes
from satcausal.evidence.reading.costs import chance_correlation, chance_level
from satcausal.evidence.reading.donors import with_donors
from satcausal.evidence.reading.latent import clutter, rule_each_other_out, uncut
from satcausal.evidence.reading.sample import ReadTable, Sample, grade_counts, is_cut
from satcausal.regression.scaling import standardised

SCALE_NOTES = {scales.RANKS: "by their ranks, as normal scores", scales.LOGGED: "on a logarithmic scale"}
# The lead in `clutter` that the latent reading needs. It costs power, and suits a mixed table less.
LEAD_AMONG_GRADES, LEAD_IN_A_MIX = 0.0, 8.0
SMALL_TABLE = 20_000  # cells; in a larger table, links have a high bar however few are clear
FEWEST_RECORDED = 0.5  # with more gaps, fills would outweigh the counts


def read(table: Table) -> ReadTable:
    """The table with its wild rows set aside, each measurement on its best scale, and a level for links."""
    chosen = _reading(table)
    small = chosen.rows * chosen.width <= SMALL_TABLE
    clear_links = Sample.of(chosen).clear_links() if small else math.inf
    return replace(chosen, level=chance_level(chosen.width, clear_links))


def _reading(table: Table) -> ReadTable:
    given = {each.name: getattr(table, each.name) for each in fields(Table)}
    width = len(table.names) - len(table.constant)
    if table.values is None:
        return ReadTable(**given, width=width)
    shape = shapes(table.values)
    unusual = scales.unusual_columns(table, shape)
    independent = table.subjects is None and not table.serial
    plain_rows = independent and bool((shape.rows == table.rows).all())
    normal = plain_rows and not unusual and not any(table.levels)
    chosen, notes = ReadTable(**given, width=width, normal=normal, unscaled=table.values), []
    if unusual:
        if (wild := scales.wild_rows(table, unusual)).any():
            chosen = chosen.with_rows(np.flatnonzero(~wild))
            notes.append(f"Rows set aside because they are far out in several columns at once: {wild.sum()}.")
        values, scale_of = scales.scaled(chosen, unusual)
        chosen = replace(chosen, values=values)
        for scale, how in SCALE_NOTES.items():
            if names := [table.names[at] for at in unusual if scale_of[at] == scale]:
                chosen = replace(chosen, scales={**chosen.scales, **dict.fromkeys(names, scale)})
                notes.append(f"Read {how}: {listed(names, 20)}.")
    if _suits_counting(chosen):
        chosen = replace(chosen, counted=True)
        if chosen.has_gaps:
            chosen = replace(chosen, values=with_donors(chosen), recorded=_recorded_share(chosen))
            notes.append("Gaps were filled from like rows, and the evidence is discounted for that.")
    elif _are_cuts(chosen):
        chosen = replace(chosen, latent=True)
        notes.append("Grades are read as cuts of hidden normal variables, which fits this table better.")
    if table.serial:
        notes.append("The evidence is discounted for what neighbouring rows share.")
    return replace(chosen, notes=(*table.notes, *notes))


def _are_cuts(table: ReadTable) -> bool:
    """Whether grades act through what was cut, rather than through their recorded values."""
    cut = [at for at in range(len(table.names)) if is_cut(table, at)]
    if not cut or table.environments or table.subjects is not None:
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
    if rule_each_other_out(features.values[:, [at for at in counts if len(counts[at]) == 2]]):
        return False
    hidden, share = uncut(correlations, counts, table.rows)
    judged = np.ix_(partners > 0, partners > 0)
    lead = clutter(correlations[judged], table.rows) - clutter(hidden[judged], table.rows * share[judged])
    only_grades = len(cut) == table.width
    return lead > (LEAD_AMONG_GRADES if only_grades else LEAD_IN_A_MIX)


def _suits_counting(table: ReadTable) -> bool:
    """Whether full tables of counts serve better than correlations, as they do on the published networks."""
    if not table.is_categorical or not table.has_independent_rows or table.past:
        return False
    return _recorded_share(table) >= FEWEST_RECORDED and not are_mostly_grades(table, sorted(table.ordinal))


def _recorded_share(table: Table) -> float:
    """Of the cells in a typical pair of columns with gaps."""
    assert table.values is not None
    if not np.isnan(table.values.min()):
        return 1.0
    return float(1 - np.quantile(np.isnan(table.values).mean(axis=0), 0.75)) ** 2
