"""Bound-based pruning for dense regressions: list only the families of DAGs that score near a known one.

In any order, the fits of the variables on all their predecessors add up to the same total. A DAG's score is
that total less each variable's *loss*: its parents' penalty, plus their shortfall in fit against all its
predecessors. Losses are small and never negative, so 16 bits hold the least after each subset. Dynamic
programming (Silander and Myllymäki 2006) from both ends then tells which families a good DAG can have.
Losses are rounded down, so the list misses none, and an exact engine proves the optimum on it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import Budget, StopFlag
from satcausal.compiled import jit, lean_inline_helper, lowest_bit, plain, popcount, stopped
from satcausal.compiled.subsets import least_of_supersets
from satcausal.evidence.families import Families
from satcausal.evidence.kernels.cholesky import copy_triangle, eliminate
from satcausal.evidence.scores.forms import Form, RegressionFit
from satcausal.evidence.scores.levels import Found
from satcausal.evidence.scores.listing import FamilyListing
from satcausal.evidence.scores.local import Flat
from satcausal.evidence.scores.regression import found_from
from satcausal.evidence.scores.source import compressed
from satcausal.memory import memory_limit
from satcausal.threads import cores, on_all_cores

Losses = NDArray[np.uint16]
FEWEST_VARIABLES, MOST_VARIABLES = 20, 28  # with fewer, any list is short; each more doubles time and memory
WORK_PER_SUBSET = 20.0  # for each variable, in the units of `affordable_work`
MOST_STEPS = 30_000  # the allowed total loss is cut into so many steps. Two such sums still fit 16 bits.
MOST_FAMILIES = 200_000  # per variable: with more, the known DAG is too poor for pruning to help
LOW_BITS = 14  # a table over so many bits stays in the cache
ROUNDING = 1e-4  # nats, allowed for in the threshold


class _Child(NamedTuple):
    """One variable's score. A parent set is a mask over all variables; its index lacks the child's bit."""

    bit: int
    weight: float
    low_costs: Floats  # of the links, by the index's low and high bits; infinite if they break the rules
    high_costs: Floats
    most_parents: int


@lean_inline_helper
def _mask(index: int, bit: int) -> int:
    return index + (index & -bit)


@lean_inline_helper
def _index(mask: int, bit: int) -> int:
    return (mask & bit - 1) | (mask >> 1 & -bit)


@jit
def _log_determinants(matrix: Floats, first: NDArray, stop: StopFlag) -> Floats:
    """The log determinant of every subset, depth first. `matrix` lists the variables from last to first."""
    count, size = len(first) - 1, len(matrix)
    table, given = np.zeros(1 << count), np.empty((count + 1, size, size))
    subsets, following, depth = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64), 0
    copy_triangle(matrix, given[0], 0)
    while depth >= 0 and not stopped(stop):
        at = following[depth]
        if at == count:
            depth -= 1
            continue
        work, product = given[depth + 1], 1.0
        copy_triangle(given[depth], work, first[at])
        for pivot in range(first[at], first[at + 1]):
            eliminate(work, pivot, size, 0.0)
            product *= work[pivot, pivot]
        subsets[depth + 1] = subsets[depth] | 1 << count - 1 - at
        table[subsets[depth + 1]] = table[subsets[depth]] + math.log(product)
        following[depth] = following[depth + 1] = at + 1
        depth += 1
    return table


@lean_inline_helper
def _misfit(child: _Child, table: Floats, mask: int) -> float:
    return child.weight * (table[np.uint64(mask | child.bit)] - table[np.uint64(mask)])


@lean_inline_helper
def _cost(child: _Child, table: Floats, index: int) -> float:
    """Minus the family's score, up to a constant."""
    mask, low = _mask(index, child.bit), index & len(child.low_costs) - 1
    cost = _misfit(child, table, mask) + child.low_costs[low] + child.high_costs[index >> LOW_BITS]
    return cost if popcount(mask) <= child.most_parents else math.inf


@jit
def _fill_losses(child: _Child, table: Floats, step: float, losses: Losses) -> None:
    """For each set of predecessors, the least loss of a family among them."""
    best, last = np.empty(len(losses)), len(losses) - 1
    for index in range(len(losses)):
        best[last - index] = _cost(child, table, index)  # the complement turns subsets into supersets
    least_of_supersets(best)
    for index in range(len(losses)):
        loss = best[last - index] - _misfit(child, table, _mask(index, child.bit))
        losses[index] = min(max(loss / step, 0.0), MOST_STEPS + 1.0)


@jit
def _least_totals(losses: Losses, forwards: bool, stop: StopFlag) -> Losses:
    """Per subset, the least loss of placing it first; or backwards, of placing all the others after it."""
    everyone = (1 << len(losses)) - 1
    totals = np.zeros(everyone + 1, np.uint16)
    for count in range(1, everyone + 1):
        subset, movable, least = count if forwards else everyone - count, count, MOST_STEPS + 1
        while movable:
            bit = movable & -movable
            loss = losses[lowest_bit(bit), np.uint64(_index(subset, bit))]
            least, movable = min(least, plain(totals[np.uint64(subset ^ bit)] + loss)), movable ^ bit
        totals[subset] = least
        if stopped(stop):
            break
    return totals


@jit
def _useful(
    child: _Child, table: Floats, step: float, before: Losses, after: Losses
) -> tuple[NDArray, Floats]:
    """The masks and costs of the families that fit the allowed loss after some set of predecessors."""
    lack = np.empty(len(table) // 2)  # minus the most that a family may cost there
    for index in range(len(lack)):
        mask = _mask(index, child.bit)
        room = MOST_STEPS - plain(before[mask]) - plain(after[mask | child.bit])
        lack[index] = -(room * step + _misfit(child, table, mask)) if room >= 0 else math.inf
    least_of_supersets(lack)
    masks, costs, count = np.empty(MOST_FAMILIES, np.int64), np.empty(MOST_FAMILIES), 0
    for index in range(len(lack)):
        if lack[index] < math.inf and count < MOST_FAMILIES:
            masks[count], costs[count] = _mask(index, child.bit), _cost(child, table, index)
            count += costs[count] <= -lack[index]
    return masks[:count], costs[:count]


def _subset_sums(absent: Floats, present: Floats) -> Floats:
    sums = np.zeros(1)
    for without, with_ in zip(absent, present, strict=True):
        sums = np.concatenate([sums + without, sums + with_])
    return sums


def _child(listing: FamilyListing, form: Form, weight: float, at: int) -> _Child:
    size, required = len(listing.limits), listing.required[:, at]
    link_costs = np.broadcast_to(form.link_costs, (size, size))[:, at]
    costs = np.where(listing.allowed[:, at] | required, link_costs, np.inf)
    absent, present = np.delete(np.where(required, np.inf, 0.0), at), np.delete(costs, at)
    return _Child(
        1 << at,
        weight,
        _subset_sums(absent[:LOW_BITS], present[:LOW_BITS]),
        _subset_sums(absent[LOW_BITS:], present[LOW_BITS:]),
        int(listing.limits[at]),
    )


def is_worthwhile(listing: FamilyListing, work: float) -> bool:
    """Whether pruning applies to this score, fits the work and memory, and would avoid a long list."""
    size = len(listing.limits)
    if not FEWEST_VARIABLES <= size <= MOST_VARIABLES or 2 * len(listing.regressions) <= size:
        return False  # if most variables are lags, the rest are quickly ordered, however long their lists
    one_matrix = len({local for local in listing.local_scores if not isinstance(local, Flat)}) == 1
    memory = (size + 12 + 4 * cores()) << size  # the losses, three tables, and each thread's costs
    fits = WORK_PER_SUBSET * size * 2**size <= work and memory <= memory_limit()
    return one_matrix and fits and listing.is_long()


def pruned_families(listing: FamilyListing, least_score: float, budget: Budget) -> Families | None:
    """Every family of every DAG that scores at least this. None if time runs out, or if they are too many."""
    return budget.run(lambda stop: _pruned_families(listing, least_score, stop))


def _pruned_families(listing: FamilyListing, least_score: float, stop: StopFlag) -> Families | None:
    form, variables = next(iter(listing.regressions.values())), range(len(listing.limits))
    (fit,) = form.fits
    assert isinstance(fit, RegressionFit)
    matrix, first = fit.moments.matrix[::-1, ::-1].copy(), fit.first_feature[-1] - fit.first_feature[::-1]
    table, weight = _log_determinants(matrix, first, stop), float(fit.weights[0])
    children = [_child(listing, form, weight, at) for at in variables]
    # A family scores its child's constant less its cost.
    constants = [
        weight * table[child.bit] if isinstance(local, Flat) else alone
        for child, local, alone in zip(children, listing.local_scores, form.alone, strict=True)
    ]
    step = (sum(constants) - weight * table[-1] - least_score + ROUNDING) / MOST_STEPS
    losses = np.empty((len(children), len(table) // 2), np.uint16)
    on_all_cores(lambda at: stop[0] or _fill_losses(children[at], table, step, losses[at]), variables)
    before, after = on_all_cores(
        lambda forwards: _least_totals(losses, forwards, stop), [True, False], warm=False
    )

    def families_of(at: int) -> Found | None:
        if stop[0]:
            return None
        masks, costs = _useful(children[at], table, step, before, after)
        if len(masks) >= MOST_FAMILIES:
            return None
        return found_from(at, masks, constants[at] - costs, np.array(variables))

    found = [each for each in on_all_cores(families_of, variables) if each is not None]
    return compressed(found, len(children), None) if len(found) == len(children) and not stop[0] else None
