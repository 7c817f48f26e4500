"""The likelihood of a table, read as the default score reads it."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from satcausal.arrays import Floats
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.evidence.likelihood.districts import CHANGED, CUT, NATURAL, Moments
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.evidence.reading.choice import read
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.reading.shifts import without_shifts
from satcausal.evidence.scores.experiments import with_intervention_nodes

# Divided by the number of other variables, the prior odds of each edge. On simulations, odds from half to
# three times these did about equally well.
EDGE_ODDS = 0.55
NOTE = "Evidence: the Gaussian likelihood of main effects, in nats, with a prior that favours few edges."


def likelihood_of(table: Table, max_district: int | None = None) -> Likelihood:
    """The notes include the table's."""
    whole = with_intervention_nodes(read(table))
    assert isinstance(whole, ReadTable)
    features, shifted = without_shifts(whole, Features.of(whole)) if table.environments else (None, [])
    sample = _with_prior(Sample.of(whole, features))
    context = sorted({*table.past, *range(len(table.names), len(whole.names))} - table.constant)
    notes = [*whole.notes, NOTE]
    if shifted:
        notes.append(f"Levelled the shifts that no declared target explains, in {listed(shifted)}.")
    if nodes := whole.names[len(table.names) :]:
        notes.append(f"The children of {listed(nodes)} are the targets found for each environment.")
    moments = _moments(whole, features, sample)
    moments.mechanism[:, [*context, *table.constant]] = CUT
    size = len(whole.names)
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
    )


def _targets(table: Table) -> tuple[frozenset[str], ...]:
    """An experiment that lacks a column cannot show all that responds, so it decides no marks."""
    whole = (each for each in table.environments if not each.unmeasured)
    acted_on = (frozenset(table.names[at] for at in each.intervened | each.changed) for each in whole)
    return tuple(dict.fromkeys(filter(None, acted_on)))


def _with_prior(sample: Sample) -> Sample:
    """The sample at the level that makes one coefficient pay BIC's penalty and the prior odds against it."""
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


def _moments(table: ReadTable, features: Features | None, sample: Sample) -> Moments:
    pooled, regimes = sample.moments, _regimes(table)
    if len(regimes) < 2:
        covariances, means, shares = [pooled.matrix], [np.zeros(len(pooled.matrix))], [1.0]
        mechanisms = [regimes[0][0] if regimes else np.full(len(table.names), NATURAL)]
    else:
        assert features is not None
        parts = [_of_regime(table, features, sample, *regime) for regime in regimes]
        covariances, means, mechanisms = map(list, zip(*parts, strict=True))
        shares = [len(rows) / table.rows for _, rows in regimes]
    return Moments(
        np.array(covariances),
        np.array(means),
        sample.typical_rows * np.array(shares),
        np.array(mechanisms, np.int64),
        sample.first.astype(np.int64),
        np.array([members for members, _ in sample.interactions], np.int64).reshape(-1, 3),
        np.array([gain for _, gain in sample.interactions], float),
    )


def _of_regime(
    table: ReadTable, features: Features, sample: Sample, mechanism: NDArray[np.int64], rows: NDArray[np.intp]
) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """Its covariance, mean and mechanisms, in standard deviations of the whole table."""
    values, pooled = features.values[rows], sample.moments
    own = Sample.of(table.with_rows(rows), features._replace(values=values)).moments
    scale = np.sqrt(np.where(pooled.variances > 0, pooled.variances, 1.0))
    spread, seen = np.sqrt(own.variances) / scale, ~np.isnan(values).all(axis=0)
    covariance, mean = own.matrix * spread * spread[:, None], np.zeros(len(scale))
    if table.subjects is None:  # else the moments are those within subjects
        shift = np.nanmean(values[:, seen], axis=0) - np.nanmean(features.values[:, seen], axis=0)
        mean[seen] = shift / scale[seen]
    # One imaginary row keeps a category that a regime lacks from giving infinite evidence.
    categorical = np.array([levels is not None for levels in table.levels])[features.owner]
    covariance += np.diag(categorical / len(rows))
    if not seen.all():  # a column that the regime lacks relates to the others as it does elsewhere
        slopes = pooled.matrix[:, seen] @ np.linalg.pinv(pooled.matrix[np.ix_(seen, seen)])
        departure = (covariance - pooled.matrix)[np.ix_(seen, seen)]
        covariance, mean = pooled.matrix + slopes @ departure @ slopes.T, slopes @ mean[seen]
        mechanism[features.owner[~seen]] = CUT
    return covariance, mean, mechanism
