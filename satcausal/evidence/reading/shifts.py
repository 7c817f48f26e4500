"""Remove batch effects: shifts between environments that their declared targets do not explain.

Acting on a target moves only its descendants, and moves none of them given all the other columns. A column
that moves both alone and given the rest has a shift of its own.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from satcausal.arrays import Floats
from satcausal.data.table import Environment, Table
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.reading.columns import Features, precision_of
from satcausal.evidence.reading.costs import chance_correlation
from satcausal.regression.scaling import centred

WRONG_SHIFTS = 0.01  # the expected number of false findings in a table with no batch effects
UNRECORDED = 2.5  # a shift has at most twice one row's variance, unless an environment lacks the column


def _acted_on(environment: Environment) -> frozenset[int]:
    return environment.intervened | environment.changed


def _means(values: Floats) -> tuple[Floats, Floats]:
    """Per column, the mean and its variance as a multiple of one row's."""
    seen = np.maximum((~np.isnan(values)).sum(axis=0), 1e-9)
    return np.nansum(values, axis=0) / seen, 1 / seen


def without_shifts(table: Table, features: Features) -> tuple[Features, list[str]]:
    """The features with such shifts removed, and the environments that had any.

    A shift spreads along links, so all that is linked to a shifted column is centred with it. The rest of
    the table keeps its shifts, which show what the targets cause.
    """
    known = [each for each in table.environments if each.targets_known]
    # Centred categories could not be counted.
    is_kept = table.options.get("shifts") == "keep" or table.options.get("categories") == "counts"
    if len(known) < 2 or is_kept:
        return features, []
    baseline = min(known, key=lambda each: (len(_acted_on(each)), -len(each.rows)))
    usual, owner = features.values[baseline.rows], features.owner
    (usual_mean, usual_variance), usual = _means(usual), centred(usual)
    usual_products = usual.T @ usual
    needed = chdtri(1, WRONG_SHIFTS / len(known) / len(owner))
    values, shifted = features.values.copy(order="F"), []
    for each in (each for each in known if each is not baseline):
        own, rows = centred(values[each.rows]), len(each.rows) + len(usual)
        within = Correlations((usual_products + own.T @ own) / max(rows - 2, 1), rows)
        mean, variance = _means(values[each.rows])
        shift = (mean - usual_mean) / np.sqrt(np.where(within.variances > 0, within.variances, np.inf))
        variance += usual_variance
        moved = shift**2 / variance > needed
        if targets := _acted_on(each) | _acted_on(baseline):
            precision = precision_of(within.matrix, rows)
            left = precision @ shift
            moved &= left**2 / precision.diagonal() / (variance + shift @ left / rows) > needed
            moved &= ~np.isin(owner, list(targets))
        if moved.any():
            linked = np.abs(within.matrix) > chance_correlation(rows, len(owner) ** 2)
            group = connected_components(linked | (owner[:, None] == owner))[1]
            to_centre = np.isin(group, group[moved]) & (variance < UNRECORDED)
            values[np.ix_(each.rows, to_centre)] -= (mean - usual_mean)[to_centre]
            shifted.append(each.name)
    return features.with_values(values), shifted
