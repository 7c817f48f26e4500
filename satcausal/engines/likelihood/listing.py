"""List the districts that a `Pruner` keeps. Bounds from the tables of single variables avoid most fits."""

import math
from collections.abc import Iterator
from itertools import combinations, compress, product

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget, StopFlag
from satcausal.compiled import jit, stopped
from satcausal.encodings.district_program import Districts
from satcausal.engines.likelihood.bounds import (
    MOST_CANDIDATES,
    ROUNDING,
    STRICTLY,
    Families,
    Pruner,
    Table,
    TooManyError,
)
from satcausal.engines.likelihood.pairs import Known, candidate_pairs, scan_pairs
from satcausal.evidence.likelihood.districts import CUT, PRECISE, Moments, cost_given_errors, district_cost
from satcausal.evidence.likelihood.equations import price_of_borrowing
from satcausal.evidence.likelihood.evidence import BOW_COST, Likelihood
from satcausal.graphs.bitsets import reachable
from satcausal.graphs.graph import Matrix
from satcausal.graphs.linked import CONFOUNDED, FORWARD
from satcausal.threads import on_all_cores, spans

FITS_A_JOB = 500  # the fewest districts that are worth handing to a thread


@jit
def _fit_each(moments: Moments, districts: Districts, fits: NDArray, stop: StopFlag) -> None:
    size = len(moments.first) - 1
    state, members = np.zeros((size, size), np.uint8), np.empty(size, np.int64)
    for at in range(len(fits)):
        if stopped(stop):
            return
        count = 0
        for place, member in enumerate(districts.members[at]):
            if member >= 0:
                members[count] = member
                count += 1
                parents, siblings = districts.parents[at, place], districts.siblings[at, place]
                for other in range(size):  # a fit reads only the members' columns
                    is_parent, is_sibling = parents >> other & 1, siblings >> other & 1
                    state[other, member] = FORWARD * is_parent | CONFOUNDED * is_sibling
        fits[at] = district_cost(moments, state, members[:count], PRECISE)


def _fits(evidence: Likelihood, districts: Districts, budget: Budget) -> NDArray[np.float64]:
    fits = np.full(len(districts.cost), np.nan)

    def work(stop: StopFlag) -> None:
        def fit(span: slice) -> None:
            _fit_each(evidence.moments, districts.chosen(span), fits[span], stop)

        on_all_cores(fit, spans(len(fits), FITS_A_JOB))

    budget.run(work)
    if np.isnan(fits).any():
        raise TooManyError
    return fits


def _single(costs: Table, entries: tuple[NDArray, ...]) -> Districts:
    """These entries of a table, as districts of one."""
    members, parents = (each.astype(np.int32)[:, None] for each in entries)
    return Districts(members, parents, np.zeros_like(parents), costs[entries])


def fit_table(evidence: Likelihood, budget: Budget) -> Table:
    """The cost of every variable with every parent set, before the prices of the edges and terms."""
    size = len(evidence.variables)
    table = np.full((size, 1 << size), math.inf)
    own = np.nonzero(np.arange(1 << size) >> np.arange(size)[:, None] & 1 == 0)
    table[own] = _fits(evidence, _single(table, own), budget)
    return table


@jit
def _fill_least_fits(moments: Moments, child: int, fits: NDArray, stop: StopFlag) -> None:
    edges = np.zeros(len(moments.first) - 1, np.uint8)
    for others in range(len(fits)):
        if not (others >> child & 1 or stopped(stop)):
            for other in range(len(edges)):
                edges[other] = FORWARD * (others >> other & 1)
            fits[others] = cost_given_errors(moments, edges, child)


def least_fit_table(evidence: Likelihood, fit: Table, budget: Budget) -> Table:
    """The `least_fit` of `Families`. Only evidence with one regime uses it."""
    moments = evidence.moments
    if moments.is_linear or len(moments.rows) > 1 or (evidence.max_district or 1) == 1:
        return fit
    table = fit.copy()
    fitted = np.flatnonzero(moments.mechanism[0] != CUT).tolist()
    budget.run(lambda stop: on_all_cores(lambda at: _fill_least_fits(moments, at, table[at], stop), fitted))
    if budget.expired:
        raise TooManyError
    return table


def has_only_pairs(evidence: Likelihood) -> bool:
    """Whether `pairs` can scan every district that is larger than one."""
    return evidence.max_district == 2 and len(evidence.moments.rows) == 1


def least_charges(evidence: Likelihood, may_confound: Matrix, families: Families, budget: Budget) -> Table:
    """Per variable and set, a bound on its charge as the last of any district that the set may precede."""
    pruner = Pruner(families, STRICTLY)
    if has_only_pairs(evidence):
        bounds = Known.before_scans(families.best)
        scan_pairs(evidence, may_confound, pruner, bounds, budget)
        return bounds.charges
    return families.lowered_by(listed(evidence, may_confound, pruner, budget))


def _connections(members: tuple[int, ...], may_confound: Matrix) -> Iterator[list[int]]:
    """The members' siblings, for each set of confounders that connects them all."""
    pairs = [pair for pair in combinations(members, 2) if may_confound[pair]]
    for chosen in product((False, True), repeat=len(pairs)):
        siblings = [0] * len(may_confound)
        for a, b in compress(pairs, chosen):
            siblings[a], siblings[b] = siblings[a] | 1 << b, siblings[b] | 1 << a
        if reachable(siblings, 1 << members[0]).bit_count() == len(members):
            yield [siblings[member] for member in members]


def _acyclic(members: tuple[int, ...], parents: NDArray) -> NDArray[np.bool_]:
    left = np.full(len(parents), sum(1 << member for member in members))
    for _, place in product(members, range(len(members))):
        left &= np.where(parents[:, place] & left, -1, ~(1 << members[place]))
    return np.asarray(left == 0)


def _all_of_size(count: int, may_confound: Matrix, families: Families) -> Iterator[Districts]:
    """Every district of so many members."""
    allowed = [np.flatnonzero(prices < math.inf).astype(np.int32) for prices in families.price]
    groups = list(combinations(np.flatnonzero(may_confound.any(axis=1)).tolist(), count))
    choices = sum(math.prod(len(allowed[member]) for member in members) for members in groups)
    if choices << math.comb(count, 2) > 4 * MOST_CANDIDATES:  # most have a cycle or are not connected
        raise TooManyError
    for members in groups:
        parents = np.stack(np.meshgrid(*(allowed[member] for member in members)), axis=-1).reshape(-1, count)
        parents = parents[_acyclic(members, parents)]
        for siblings in _connections(members, may_confound):
            repeated = (np.tile(np.array(row, np.int32), (len(parents), 1)) for row in (members, siblings))
            yield Districts(next(repeated), parents, next(repeated), np.zeros(len(parents)))


def _prices(evidence: Likelihood, families: Families, districts: Districts) -> NDArray[np.float64]:
    members, parents, siblings, _ = districts
    prices = np.where(members >= 0, families.price[members, parents], 0.0)
    for other, costs in enumerate(evidence.edge_costs):
        bow_cost = BOW_COST + price_of_borrowing(evidence.moments.equations, other)
        prices += (siblings >> other & 1) * (costs[members] / 2 + bow_cost * (parents >> other & 1))
    return np.asarray(prices.sum(axis=1))


def _least_fits(families: Families, districts: Districts) -> NDArray[np.float64]:
    """Lower bounds from saturated districts, whose members share all parents. They need one linear regime."""
    members, present = districts.members, districts.members >= 0
    bits = np.where(present, 1 << members.clip(0), 0)
    inside = bits.sum(axis=1, keepdims=True)
    outside = np.bitwise_or.reduce(districts.parents, axis=1, keepdims=True) & ~inside
    fits = families.fit[members, outside | bits.cumsum(1) - bits]
    return np.asarray(np.where(present, fits, 0.0).sum(axis=1))


def listed(evidence: Likelihood, may_confound: Matrix, pruner: Pruner, budget: Budget) -> Districts:
    """All districts within the evidence's limit that the pruner keeps, with their costs."""
    families, has_one_regime = pruner.families, len(evidence.moments.rows) == 1
    costs = families.fit + families.price
    own = np.nonzero((costs < math.inf) & (costs <= pruner.limits + ROUNDING))
    parts = [_single(costs, own)]
    candidates: list[Districts] = []
    for count in range(min(evidence.max_district or 1, len(may_confound)), 1, -1):
        if count == 2 and has_one_regime:
            candidates += candidate_pairs(evidence, may_confound, pruner, budget)
        else:
            candidates += _all_of_size(count, may_confound, families)
    if candidates:
        larger = Districts.joined(candidates)
        larger = larger._replace(cost=_prices(evidence, families, larger))
        if has_one_regime and evidence.moments.is_linear:
            least_costs = larger.cost + _least_fits(families, larger)
            larger = larger.chosen(pruner.passes(larger._replace(cost=least_costs)))
        larger = larger._replace(cost=larger.cost + _fits(evidence, larger, budget))
        parts.append(larger.chosen(pruner.passes(larger)))
    return Districts.joined(parts)
