"""The adjacency searches of SGS, PC, FCI and MMPC, which keep the pairs that no set separates."""

import math
from collections.abc import Callable
from itertools import combinations, count

import numpy as np

from satcausal.baselines.constraint.separators import (
    BATCH,
    LARGEST_EVIDENCE,
    Separators,
    pairs_of,
    subset_count,
)
from satcausal.baselines.run import Run
from satcausal.data.options import listed
from satcausal.errors import OutOfTime
from satcausal.graphs.graph import Matrix


def dependent_pairs(run: Run, separators: Separators) -> Matrix:
    """The pairs that knowledge joins, or that it allows and a marginal test finds dependent."""
    varying = np.ones(len(run.names), dtype=bool)
    varying[list(getattr(run.source, "constant", ()))] = False
    testable = np.outer(varying, varying)
    separators.test_marginals(testable)
    if not separators.has_time:  # without these tests there is no skeleton at all
        raise OutOfTime(
            f"{run.method} did not test every pair in time. Raise time_limit, or choose fewer columns."
        )
    allowed = testable & ~run.edges.forbidden_adjacent & ~run.edges.required_adjacent
    if len(untested := pairs_of(allowed & np.isnan(separators.marginal))):
        names = listed(sorted(" and ".join(sorted([run.names[a], run.names[b]])) for a, b in untested))
        separators.notes.append(f"These pairs are left unlinked, as their tests give no evidence: {names}.")
    return allowed & (separators.marginal <= separators.level) | run.edges.required_adjacent


def thin(separators: Separators, linked: Matrix, kept: Matrix, pools: Callable[[], Matrix]) -> None:
    """Remove from `linked` the pairs that subsets of their ends' pools separate, except those in `kept`.

    This is PC-stable (Colombo and Maathuis 2014): subsets grow in size, and the pools stay fixed within each
    size, so that the order of the tests cannot matter.
    """
    for size in count(1):
        pairs, in_pool = pairs_of(linked & ~kept), np.ascontiguousarray(pools())
        if not separators.allows(size, subset_count(pairs, in_pool, size)):
            return
        x, y = separators.separate(pairs, in_pool, size).T
        linked[x, y] = linked[y, x] = False


def separate_unlinked(separators: Separators, linked: Matrix, forbidden: Matrix) -> Matrix:
    """Find separating sets for the pairs that knowledge keeps apart, since colliders must rest on tests.

    Returns the pairs that still have none.
    """
    pending = forbidden & (separators.marginal <= separators.level)
    if pending.any():
        thin(separators, pending, linked, lambda: linked)
    return pending


def _max_min_candidates(separators: Separators, linked: Matrix) -> Matrix:
    """The forward phase of MMPC, for all targets at once (Tsamardinos, Brown and Aliferis 2006).

    Each round, every target admits the variable whose weakest association, given any subset of those
    admitted before, is strongest. Variables that some subset separates from the target drop out.
    """
    # For each target and candidate, the highest log p-value so far.
    weakest = np.where(linked, np.maximum(separators.marginal, -LARGEST_EVIDENCE), np.inf)
    admitted, largest = np.zeros_like(linked), len(linked)
    while len(targets := np.flatnonzero((weakest <= separators.level).any(axis=1))):
        newest = weakest[targets].argmin(axis=1)
        earlier = np.nonzero(admitted[targets])[1].reshape(len(targets), -1)
        admitted[targets, newest], weakest[targets, newest] = True, np.inf
        for size in range(1, min(earlier.shape[1] + 1, largest) + 1):
            owner, other = np.nonzero(weakest[targets] <= separators.level)
            if not len(owner):
                break
            if not separators.allows(size, len(owner) * math.comb(earlier.shape[1], size - 1)):
                largest = size - 1
                break
            subsets = np.array(list(combinations(range(earlier.shape[1]), size - 1)), dtype=np.intp)
            for part in np.array_split(subsets, min(len(subsets), 1 + len(subsets) * len(owner) // BATCH)):
                last = np.broadcast_to(newest[owner, None, None], (len(owner), len(part), 1))
                given = np.concatenate([earlier[owner][:, part], last], axis=2).reshape(-1, size)
                x, y = targets[owner], other
                log_p = separators.log_p(x.repeat(len(part)), y.repeat(len(part)), given)
                weakest[x, y] = np.fmax(weakest[x, y], np.fmax.reduce(log_p.reshape(len(x), -1), axis=1))
    return admitted


def parents_and_children(run: Run, separators: Separators) -> Matrix:
    """MMPC's skeleton: pairs that admit each other, and that no subset of either's candidates separates."""
    admitted = _max_min_candidates(separators, dependent_pairs(run, separators))
    linked = admitted & admitted.T
    thin(separators, linked, run.edges.required_adjacent, lambda: admitted)
    return linked
