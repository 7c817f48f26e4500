"""Build the `Likelihood` of a table, with the same column scales and terms as the default score."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from satcausal.arrays import Floats
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.evidence.basis import Basis
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.likelihood.districts import CHANGED, CUT, NATURAL, Moments
from satcausal.evidence.likelihood.equations import Equations
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.evidence.likelihood.terms import DagSearch, Terms, fixed_terms
from satcausal.evidence.reading.choice import read, regressed
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.dependence import within_subjects
from satcausal.evidence.reading.missing import estimated_moments
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.reading.shifts import without_shifts
from satcausal.evidence.scores.experiments import with_intervention_nodes
from satcausal.evidence.terms.design import affordable_part
from satcausal.evidence.terms.offer import offered_terms

# The prior odds of each edge are this over the number of other variables. On simulations, odds from half to
# three times these did about equally well.
EDGE_ODDS = 0.55
# A ridge: the variance of noise added to each feature of a term. It keeps two versions of one curve, on
# different scales, from being collinear.
FEATURE_NOISE = 1e-6
LINES_NOTE = (
    "Evidence: the Gaussian likelihood of main effects, in nats, with a prior that favours few edges."
)
TERMS_NOTE = (
    "Evidence: the Gaussian likelihood with curves, interactions and changing variances where they pay, in "
    "nats, with a prior that favours few edges."
)


def table_likelihood(table: Table, max_district: int | None, search: DagSearch) -> Likelihood:
    """The table's likelihood, with its notes. `search` finds a pilot DAG, only if the table is nonlinear."""
    whole = with_intervention_nodes(read(table))
    assert isinstance(whole, ReadTable)
    features, shifted = without_shifts(whole, Features.of(whole)) if table.environments else (None, [])
    whole = regressed(whole, shifted)
    sample = Sample.of(whole, features)
    offer = offered_terms(whole, features, sample, len(table.names))
    whole, features, sample = affordable_part(whole, features, sample, offer)
    sample = _with_prior(sample)
    context = sorted({*table.past, *range(len(table.names), len(whole.names))} - table.constant)
    uncaused, terms = [*context, *table.constant], None
    if offer:
        features = features or Features.of(whole)
        terms = fixed_terms(whole, features, offer, uncaused, len(table.names), search)
    moments = _moments(whole, features, sample, terms)
    moments.mechanism[:, uncaused] = CUT
    notes = [*whole.notes, LINES_NOTE if moments.is_linear else TERMS_NOTE]
    if nodes := whole.names[len(table.names) :]:
        notes.append(f"The children of {listed(nodes)} are the targets found for each environment.")
    size, pilot, basis = len(whole.names), None, Basis(whole.reading)
    if terms is not None and not moments.is_linear:
        reading = replace(whole.reading, straight=False)
        pilot, basis = terms.pilot, Basis(reading, whole.names, dict.fromkeys(table.names, terms.by_child))
    return Likelihood(
        whole.names,
        moments,
        np.broadcast_to(sample.typical_rows / 2 * sample.least_fit, (size, size)).copy(),
        max_district,
        context=tuple(whole.names[at] for at in context),
        isolated=tuple(whole.names[at] for at in sorted(table.constant)),
        notes=tuple(notes),
        targets=_targets(table),
        detectable=sample.detectable,
        pilot=pilot,
        uses_shape=not moments.is_linear,
        basis=basis,
    )


def _targets(table: Table) -> tuple[frozenset[str], ...]:
    """The targets of the experiments that have all columns. The others may miss a response."""
    whole = (each for each in table.environments if not each.unmeasured)
    acted_on = (frozenset(table.names[at] for at in each.intervened | each.changed) for each in whole)
    return tuple(dict.fromkeys(filter(None, acted_on)))


def _with_prior(sample: Sample) -> Sample:
    """The sample with a level so strict that one coefficient pays BIC's penalty and its prior log odds."""
    price = math.log(sample.typical_rows) / 2 + math.log(max(sample.width - 1, 1) / EDGE_ODDS)
    return replace(sample, level=min(sample.level, 2 * float(ndtr(-math.sqrt(2 * price)))))


def _regimes(table: Table) -> list[tuple[NDArray[np.int64], NDArray[np.intp]]]:
    """Each regime's mechanisms and rows. Every environment that changes a mechanism is a regime by itself."""
    found: dict[tuple[frozenset[int], int], tuple[NDArray[np.int64], list[NDArray[np.intp]]]] = {}
    for at, each in enumerate(table.environments):
        mechanism = np.full(len(table.names), NATURAL)
        mechanism[list(each.changed)], mechanism[list(each.intervened)] = CHANGED, CUT
        found.setdefault((each.intervened, at if each.changed else -1), (mechanism, []))[1].append(each.rows)
    return [(mechanism, np.concatenate(rows)) for mechanism, rows in found.values()]


def _with_further(table: ReadTable, features: Features, own: Correlations, further: Floats) -> Correlations:
    """The moments of the table's `own` features, followed by further ones.

    The first block is kept as it is, since it may hold polychoric correlations, for example. The further
    features keep their regression on it, so that the whole is a valid covariance matrix.
    """
    if not further.size:
        return own
    size = len(own.matrix)
    values = np.hstack(
        [features.values if table.subjects is None else within_subjects(table, features)[0], further]
    )
    joint = estimated_moments(values)[0] if np.isnan(values).any() else Correlations.of_values(values)
    across = joint.matrix[size:, :size]
    slopes = across @ np.linalg.pinv(joint.matrix[:size, :size], FEATURE_NOISE, hermitian=True)
    loadings = np.vstack([np.eye(size), slopes])
    covariance = loadings @ own.matrix @ loadings.T
    covariance[size:, size:] += joint.matrix[size:, size:] - slopes @ across.T
    deviations = np.sqrt(np.append(own.variances, joint.variances[size:]))
    covariance *= deviations * deviations[:, None]
    covariance[size:, size:] += FEATURE_NOISE * np.eye(further.shape[1])
    return Correlations(covariance, own.rows)


def _moments(table: ReadTable, features: Features | None, sample: Sample, terms: Terms | None) -> Moments:
    """The sufficient statistics of each regime, with the features of the `terms` after the table's own."""
    first, pooled, regimes = sample.first.astype(np.int64), sample.moments, _regimes(table)
    further = np.empty((table.rows, 0)) if terms is None else terms.values
    if features is not None:
        pooled = _with_further(table, features, pooled, further)
    if len(regimes) < 2:
        covariances, means, shares = [pooled.matrix], [np.zeros(len(pooled.matrix))], [1.0]
        mechanisms = [regimes[0][0] if regimes else np.full(len(table.names), NATURAL)]
    else:
        assert features is not None
        parts = [_of_regime(table, features, further, pooled, *regime) for regime in regimes]
        covariances, means, mechanisms = map(list, zip(*parts, strict=True))
        shares = [len(rows) / table.rows for _, rows in regimes]
    return Moments(
        np.array(covariances),
        np.array(means),
        sample.typical_rows * np.array(shares),
        np.array(mechanisms, np.int64),
        first,
        Equations.straight(first) if terms is None else terms.equations,
    )


def _of_regime(
    table: ReadTable,
    features: Features,
    further: Floats,
    pooled: Correlations,
    mechanism: NDArray[np.int64],
    rows: NDArray[np.intp],
) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """One regime's covariance, mean and mechanisms, in standard deviations of the whole table."""
    part = table.with_rows(rows), features.with_rows(rows)
    own = _with_further(*part, Sample.of(*part).moments, further[rows])
    all_values, size = np.hstack([features.values, further]), features.first[-1]
    values = all_values[rows]
    scale = np.sqrt(np.where(pooled.variances > 0, pooled.variances, 1.0))
    spread, seen = np.sqrt(own.variances) / scale, ~np.isnan(values).all(axis=0)
    covariance, mean = own.matrix * spread * spread[:, None], np.zeros(len(scale))
    if table.subjects is None:  # else the moments are those within subjects
        shift = np.nanmean(values[:, seen], axis=0) - np.nanmean(all_values[:, seen], axis=0)
        mean[seen] = shift / scale[seen]
    # One pseudo-observation keeps a category that a regime lacks from giving infinite evidence.
    categorical = np.array([levels is not None for levels in table.levels])[features.owner]
    covariance[:size, :size] += np.diag(categorical / len(rows))
    if not seen.all():  # a column that the regime lacks relates to the others as it does elsewhere
        slopes = pooled.matrix[:, seen] @ np.linalg.pinv(pooled.matrix[np.ix_(seen, seen)])
        departure = (covariance - pooled.matrix)[np.ix_(seen, seen)]
        covariance, mean = pooled.matrix + slopes @ departure @ slopes.T, slopes @ mean[seen]
        mechanism[features.owner[np.isnan(values[:, :size]).all(axis=0)]] = CUT
    return covariance, mean, mechanism
