"""One district's cost: minus its log-likelihood given its parents, summed over the experiments.

A district is a set of variables that confounders connect. The likelihood of a graph is a product over its
districts (Tian and Pearl 2002), so a change to one district leaves the other terms as they are.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.evidence.likelihood.equations import Equations, mark_regressors
from satcausal.evidence.likelihood.fitting import district_misfit
from satcausal.graphs.linked import CONFOUNDED, FORWARD

# A variable's mechanism in a regime: the usual one, none (a hard intervention), or a new one (a soft one).
NATURAL, CUT, CHANGED = range(3)
PRECISE = 1e-9  # nats; a fit this close makes equivalent graphs tie
# Nats for each parameter that is fitted again in a further regime. One parameter gains this much by chance
# about once in twenty.
REFIT_COST = 2.0


class Moments(NamedTuple):
    """The sufficient statistics of a table. A regime is a group of rows with the same interventions."""

    covariance: NDArray[np.float64]  # [regime, feature, feature]
    mean: NDArray[np.float64]  # [regime, feature]
    rows: NDArray[np.float64]  # [regime]: the effective sample size
    mechanism: NDArray[np.int64]  # [regime, variable]
    first: NDArray[np.int64]  # each variable's first feature, and one past the end
    equations: Equations  # the features of nonlinear terms and of other scales follow the variables' own
    # Only files from earlier releases have these: triples of variables that interact, and each one's gain.
    triples: NDArray[np.int64] = np.zeros((0, 3), np.int64)
    gains: NDArray[np.float64] = np.zeros(0)

    @property
    def is_linear(self) -> bool:
        return not len(self.equations.prices) and self.mean.shape[1] == int(self.first[-1])


@jit
def _equations(
    moments: Moments, state: NDArray, members: NDArray
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.bool_]]:
    """The features of the members and then their regressors, and the edges among those features.

    A categorical variable's features share its edges, and each of them is a parent of the later ones.
    """
    first, total, width = moments.first, moments.mean.shape[1], 0
    features, place_of = np.empty(total, np.int64), np.empty(total, np.int64)
    is_listed, is_regressor = np.zeros(total, np.bool_), np.zeros((len(members), total), np.bool_)
    for place, member in enumerate(members):
        mark_regressors(moments.equations, first, member, state[:, member], is_regressor[place])
        start = moments.equations.lines[member, member]
        for feature in range(start, start + first[member + 1] - first[member]):
            features[width], place_of[width], is_listed[feature] = feature, place, True
            width += 1
    own = width
    for place in range(len(members)):
        for feature in range(total):
            if is_regressor[place, feature] and not is_listed[feature]:
                features[width], is_listed[feature] = feature, True
                width += 1
    parents, siblings = np.empty((own, width), np.bool_), np.empty((own, own), np.bool_)
    for a in range(own):
        for b in range(width):
            parents[a, b] = is_regressor[place_of[a], features[b]] or (b < a and place_of[a] == place_of[b])
        for b in range(own):
            siblings[a, b] = state[members[place_of[a]], members[place_of[b]]] & CONFOUNDED > 0
    return features[:width], parents, siblings


@jit
def _pooled(moments: Moments, regimes: NDArray, features: NDArray) -> tuple[NDArray, float]:
    """The covariance of these features over the rows of the marked regimes, and how many rows that is."""
    width, rows = len(features), 0.0
    products, sums = np.zeros((width, width)), np.zeros(width)
    for regime in range(len(regimes)):
        if regimes[regime]:
            weight, covariance, mean = moments.rows[regime], moments.covariance[regime], moments.mean[regime]
            rows += weight
            for a in range(width):
                x = features[a]
                sums[a] += weight * mean[x]
                for b in range(a + 1):
                    products[a, b] += weight * (covariance[x, features[b]] + mean[x] * mean[features[b]])
    for a in range(width):
        for b in range(a + 1):
            products[a, b] = products[b, a] = (products[a, b] - sums[a] * sums[b] / rows) / rows
    return products, rows


@jit
def _parameters(parents: NDArray, siblings: NDArray) -> int:
    """The number of parameters: slopes, error covariances, and a mean and a variance for each feature."""
    return parents.sum() + siblings.sum() // 2 + 2 * len(parents)


@jit
def _interaction_gain(moments: Moments, state: NDArray, members: NDArray) -> float:
    """The gains of the triples that form a collider at a member. Equivalent ancestral graphs agree on it."""
    gain = 0.0
    for at in range(len(moments.gains)):
        has_collider = False
        for member in members:
            matches = 0
            for other in moments.triples[at]:
                matches += other == member or state[other, member] & (FORWARD | CONFOUNDED) > 0
            is_among = (moments.triples[at] == member).any()
            has_collider |= is_among and matches == 3
        gain += moments.gains[at] * has_collider
    return gain


def _district_cost(moments: Moments, state: NDArray, members: NDArray, tolerance: float) -> float:
    """The cost of the district of `members`, which must ascend. `state` is a `Linked.state`.

    The fit stops once a sweep gains less than `tolerance` nats.
    Regimes that treat the members alike share one fit. A hard intervention takes its target out of the fit.
    """
    mechanism, cost, fitted = moments.mechanism, -_interaction_gain(moments, state, members), 0
    is_done, alike = np.zeros(len(mechanism), np.bool_), np.empty(len(mechanism), np.bool_)
    kept = np.empty(len(members), np.int64)
    for regime in range(len(mechanism)):
        if is_done[regime]:
            continue
        for other in range(len(mechanism)):
            alike[other] = True
            for member in members:
                usual = other == regime or mechanism[other, member] != CHANGED
                alike[other] &= usual and mechanism[other, member] == mechanism[regime, member]
            is_done[other] |= alike[other]
        count = 0
        for member in members:
            kept[count] = member
            count += mechanism[regime, member] != CUT
        if count:
            features, parents, siblings = _equations(moments, state, kept[:count])
            covariance, rows = _pooled(moments, alike, features)
            has_edges = len(features) > moments.first[kept[0] + 1] - moments.first[kept[0]]
            if has_edges and len(features) >= rows:  # so many columns could fit any rows exactly
                return math.inf
            cost += rows / 2 * district_misfit(covariance, parents, siblings, 2 * tolerance / rows)
            fitted += _parameters(parents, siblings) if len(mechanism) > 1 else 0
    if fitted:
        _, parents, siblings = _equations(moments, state, members)
        cost += REFIT_COST * max(fitted - _parameters(parents, siblings), 0)
    return cost


district_cost = jit(_district_cost, _nrt=True)  # it allocates, even when a lean kernel calls it


@jit
def cost_given_errors(moments: Moments, edges: NDArray, child: int) -> float:
    """A lower bound on the child's cost, given the variables with a `FORWARD` edge and their errors.

    It regresses on every feature that their equations take from one another. In a linear model, those are
    the variables themselves. The table must have one regime.
    """
    first, marks = moments.first, np.zeros(moments.mean.shape[1], np.bool_)
    for other in range(len(edges)):
        if other == child or edges[other] & FORWARD:
            mark_regressors(moments.equations, first, other, edges, marks)
    own = first[child + 1] - first[child]
    features = np.concatenate((moments.equations.lines[child, child] + np.arange(own), np.flatnonzero(marks)))
    parents = np.ones((own, len(features)), np.bool_)
    for a in range(own):
        parents[a, a:own] = False
    covariance, rows = _pooled(moments, np.ones(1, np.bool_), features)
    return rows / 2 * district_misfit(covariance, parents, np.zeros((own, own), np.bool_), PRECISE)
