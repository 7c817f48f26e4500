"""Scan all districts of two members, but fit only those that the tables of single variables cannot prune.

A pair fits no better than if its last member also had the first and all its parents as parents. With no
arrow between them, either may be taken as the last. With one, the first member's further parents are
instruments, and the pair fits no better than the limited-information likelihood of those.

With curves and products, the last member must also be given the first one's terms, which `least_fit` does.
The bound from instruments holds only for straight lines.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import Budget, StopFlag
from satcausal.compiled import inline, jit, plain, stopped
from satcausal.encodings.district_program import Districts
from satcausal.engines.likelihood.bounds import (
    MOST_CANDIDATES,
    ROUNDING,
    Pruner,
    Table,
    TooManyError,
    least_beyond,
)
from satcausal.evidence.likelihood.districts import PRECISE, Moments, district_cost
from satcausal.evidence.likelihood.equations import price_of_borrowing
from satcausal.evidence.likelihood.evidence import BOW_COST, Likelihood
from satcausal.graphs.graph import Matrix
from satcausal.graphs.linked import CONFOUNDED, FORWARD
from satcausal.threads import on_all_cores

LIST, BOUND, FIT = range(3)  # the jobs of a scan
MOST_OF_A_PAIR = 300_000  # candidates for one ordered pair; it sizes the buffer of a scan
LEAST_VARIANCE = 1e-7  # with a smaller eigenvalue, rounding could spoil the bound from instruments
RATIO_ROUNDING = 1e-6  # taken off that bound's log ratio, to allow for rounding


class Known(NamedTuple):
    """The results of scans so far, per variable and set."""

    charges: Table  # the least charge, alone or in a pair that was scanned
    scanned: Table  # all pairs whose bound is at most this have been scanned

    @classmethod
    def before_scans(cls, charges: Table) -> Self:
        return cls(charges.copy(), np.full_like(charges, -math.inf))


class _Tables(NamedTuple):
    fit: Table
    least_fit: Table  # see `Families`
    price: Table
    best: Table
    limits: Table  # see `Pruner.limits`
    most_to_spend: Table  # the most by which the limit of any superset exceeds its least fit
    by_price: NDArray[np.int32]

    @classmethod
    def of(cls, pruner: Pruner) -> Self:
        families, limits = pruner.families, pruner.limits
        with np.errstate(invalid="ignore"):
            excess = np.where(families.least_fit < math.inf, families.least_fit - limits, math.inf)
        fits = families.fit, families.least_fit
        return cls(*fits, families.price, families.best, limits, -least_beyond(excess), families.by_price)


class _Pair(NamedTuple):
    first: int
    last: int
    price: float
    moments: Moments
    partial: Floats  # per set of others, the pair's covariance matrix given it; empty if not known

    @classmethod
    def of(cls, evidence: Likelihood, first: int, last: int) -> Self:
        partial = _partial_covariances(evidence, first, last)
        return cls(first, last, evidence.edge_costs[first, last], evidence.moments, partial)


def _partial_covariances(evidence: Likelihood, a: int, b: int) -> Floats:
    """Sweep over all sets. Each variable doubles the list of matrices: it is left out, or regressed out."""
    first, covariance = evidence.moments.first, evidence.moments.covariance[0]
    sizes = np.diff(first)
    is_simple = evidence.moments.is_linear and sizes[a] * sizes[b] <= 1
    if not is_simple or np.linalg.eigvalsh(covariance)[0] < LEAST_VARIANCE:
        return np.empty((2, 2, 0))
    features = [*np.delete(np.arange(first[-1]), first[[a, b]]), first[a], first[b]]
    matrices = covariance[np.ix_(features, features)][..., None]
    for variable, size in enumerate(sizes.tolist()):
        size, given = 0 if variable in (a, b) else size, matrices
        for _ in range(size):
            given = given[1:, 1:] - given[1:, :1] * given[:1, 1:] / given[0, 0]
        matrices = np.concatenate([matrices[size:, size:], given], axis=2)
    return np.ascontiguousarray(matrices)


@inline
def _instruments_misfit(pair: _Pair, controls: int, with_instruments: int) -> float:
    """The limited-information (LIML) bound, from the pair's combination that instruments explain least."""
    wide, narrow = pair.partial[:, :, controls], pair.partial[:, :, with_instruments]
    product = wide[0, 0] * wide[1, 1] - wide[0, 1] ** 2
    total = wide[0, 0] * narrow[1, 1] + wide[1, 1] * narrow[0, 0] - 2 * wide[0, 1] * narrow[0, 1]
    spread = total**2 - 4 * product * (narrow[0, 0] * narrow[1, 1] - narrow[0, 1] ** 2)
    least_ratio = 2 * product / (total + math.sqrt(max(spread, 0.0)))
    return pair.moments.rows[0] / 2 * (math.log(least_ratio) - RATIO_ROUNDING)


@jit
def _lower(charges: NDArray, needs: int, charge: float) -> None:
    """Lower the entries of the set and of all its supersets."""
    free = more = (len(charges) - 1) & ~needs
    while charges[needs] > charge:  # the set itself comes last
        charges[needs | more] = min(charges[needs | more], charge)
        more = (more - 1) & free


@jit
def _fitted(pair: _Pair, of_first: int, of_last: int) -> float:
    size = len(pair.moments.first) - 1
    state, members = np.zeros((size, size), np.uint8), np.empty(2, np.int64)
    for other in range(size):  # a fit reads only the members' columns
        state[other, pair.first] = FORWARD * (of_first >> other & 1) | CONFOUNDED * (other == pair.last)
        state[other, pair.last] = FORWARD * (of_last >> other & 1) | CONFOUNDED * (other == pair.first)
    members[0], members[1] = min(pair.first, pair.last), max(pair.first, pair.last)
    return district_cost(pair.moments, state, members, PRECISE)


@jit
def _scan(pair: _Pair, tables: _Tables, job: int, known: Known, found: NDArray, stop: StopFlag) -> int:
    """Go through the choices of the two parent sets that the pruner may keep.

    `LIST` counts them, and `found` takes as many as it can. `BOUND` and `FIT` lower the last member's row
    of `known.charges`, by their bounds or by their fits.
    """
    fit, given_errors, prices, best, limits, most_to_spend, by_price = tables
    first, last, count = pair.first, pair.last, 0
    charges = known.charges[last]
    for of_first in range(fit.shape[1]):
        may_pass = job != LIST or best[first, of_first] <= limits[first, of_first] + ROUNDING
        if of_first & (1 << first | 1 << last) or not may_pass or stopped(stop):
            continue
        spent = pair.price + prices[first, of_first] - best[first, of_first]
        spare = most_to_spend[last, of_first | 1 << first] - spent - fit[first, of_first]
        for of_last in by_price[last]:
            if not prices[last, of_last] <= spare or prices[last, of_last] == math.inf:
                break
            needs = of_first | of_last | 1 << first
            paid, least_fit = spent + prices[last, of_last], fit[first, of_first] + given_errors[last, needs]
            if not paid + least_fit <= min(limits[last, needs], charges[needs]):
                continue
            others = needs ^ 1 << first
            if not of_last >> first & 1:
                least_fit = max(least_fit, fit[last, of_last] + given_errors[first, others | 1 << last])
            else:
                paid += BOW_COST + price_of_borrowing(pair.moments.equations, first)
                if pair.partial.size:
                    complete = fit[first, others] + fit[last, needs]
                    least_fit = max(least_fit, complete + _instruments_misfit(pair, plain(of_last), others))
            if not paid + least_fit <= limits[last, needs]:
                continue
            if job == LIST:
                if count < len(found):
                    found[count, 0], found[count, 1] = of_first, of_last
                count += 1
            elif known.scanned[last, needs] < paid + least_fit < charges[needs]:
                fitted = _fitted(pair, of_first, plain(of_last)) if job == FIT else least_fit
                _lower(charges, needs, paid + fitted)
    return count


def candidate_pairs(
    evidence: Likelihood, may_confound: Matrix, pruner: Pruner, budget: Budget
) -> list[Districts]:
    """The districts of two that the pruner may keep. Their costs are not yet filled in."""
    tables, total = _Tables.of(pruner), 0
    nothing = Known.before_scans(np.full_like(tables.fit, math.inf))

    def of_pair(a: int, b: int, stop: StopFlag) -> Districts:
        nonlocal total
        found = np.empty((2, MOST_OF_A_PAIR, 2), np.int32)
        pair = _Pair.of(evidence, a, b)
        one = _scan(pair, tables, LIST, nothing, found[0], stop)
        two = _scan(pair._replace(first=b, last=a), tables, LIST, nothing, found[1], stop)
        total += one + two
        if stop[0] or total > MOST_CANDIDATES or max(one, two) > MOST_OF_A_PAIR:
            stop[0] = 1
            raise TooManyError
        both = np.vstack([found[0, :one], found[1, :two, ::-1]])
        parents = np.unique(both.view(np.int64)).view(np.int32).reshape(-1, 2)
        members, siblings = (
            np.tile(np.array(row, np.int32), (len(parents), 1)) for row in ([a, b], [1 << b, 1 << a])
        )
        return Districts(members, parents, siblings, np.zeros(len(parents)))

    pairs = np.argwhere(np.triu(may_confound)).tolist()
    return budget.run(lambda stop: on_all_cores(lambda pair: of_pair(pair[0], pair[1], stop), pairs))


def scan_pairs(
    evidence: Likelihood, may_confound: Matrix, pruner: Pruner, known: Known, budget: Budget
) -> None:
    """Add to `known` the pairs that the pruner may keep.

    A pruner with a goal keeps so few that each pair which might lower a charge is fitted, not just bounded.
    """
    tables, none = _Tables.of(pruner), np.empty((0, 2), np.int32)
    job = BOUND if pruner.room is None else FIT

    def lower(last: int, stop: StopFlag) -> None:
        for first in np.flatnonzero(may_confound[last]).tolist():
            if not stop[0]:
                _scan(_Pair.of(evidence, first, last), tables, job, known, none, stop)

    budget.run(lambda stop: on_all_cores(lambda last: lower(last, stop), range(len(may_confound))))
    if budget.expired:
        raise TooManyError
    np.maximum(known.scanned, tables.limits, out=known.scanned)
