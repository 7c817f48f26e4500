"""The k best DAGs or equivalence classes, by keeping k prefixes per subset (Chen and Tian 2014)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.encodings.clusters import links
from satcausal.encodings.integer_program import FamilyProgram, Indices
from satcausal.engines.families.subsets import Floats, Steps

Labels = NDArray[np.uint64]


def _mixed(words: NDArray, salt: int) -> Labels:
    """The SplitMix64 finaliser."""
    mixed = words.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15 * (salt + 1) % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed ^ mixed >> np.uint64(31)


def family_labels(program: FamilyProgram, classes: bool, targets: Sequence[frozenset[int]]) -> Labels:
    """Hashes whose sum over a DAG's families names the DAG, or its class.

    Equivalent DAGs are those with one standard imset (Studený 2005). Under interventions they share the
    skeleton and the imset of each intervened graph (Hauser and Bühlmann 2012).
    """
    parents, own = program.parents[0], 1 << program.child
    if not classes:
        return _mixed(_mixed(parents, 0) + program.child.astype(np.uint64), 1)
    lists = links(program.parents, program.size)
    owner = np.repeat(np.arange(len(own)), np.diff(lists.first_parent))
    labels = np.zeros(len(own), dtype=np.uint64)
    np.add.at(labels, owner, _mixed(own[owner] | 1 << lists.parents, 0))
    for salt, acted_on in enumerate(set(targets) or [frozenset()], 1):
        labels += (_mixed(parents | own, salt) - _mixed(parents, salt)) * ~np.isin(
            program.child, list(acted_on)
        )
    return labels


def _best_per_subset(subset: Indices, label: Labels, cost: Floats, keep: int) -> Indices:
    """Each subset's `keep` cheapest distinct labels, by subset and then by cost."""
    key = label + _mixed(subset, 0)
    order = key.argsort()
    starts = np.flatnonzero(np.concatenate(([True], np.diff(key[order]) != 0)))
    least = np.repeat(np.minimum.reduceat(cost[order], starts), np.diff(starts, append=len(order)))
    order = np.maximum.reduceat(np.where(cost[order] == least, order, -1), starts)
    order = order[np.lexsort((cost[order], subset[order]))]
    return order[np.arange(len(order)) - np.searchsorted(subset[order], subset[order]) < keep]


def best_paths(
    layers: list[Steps], program: FamilyProgram, labels: Labels, cutoff: float, keep: int, budget: Budget
) -> tuple[Indices, Labels] | None:
    """Up to `keep` choices below the cutoff with distinct labels, cheapest first; None if time ran out."""
    subset, label, cost = np.array([(1 << program.size) - 1]), np.zeros(1, dtype=np.uint64), np.zeros(1)
    trail = []
    for steps in layers:
        if budget.expired:
            return None
        starts = np.searchsorted(subset, steps.source)
        counts = np.searchsorted(subset, steps.source, side="right") - starts
        step = np.repeat(np.arange(len(counts)), counts)
        prefix = np.arange(len(step)) + (starts - np.cumsum(counts) + counts)[step]
        cost = cost[prefix] + program.regret[steps.column][step]
        useful = np.flatnonzero(cost + steps.rest[step] < cutoff - program.least_cost)
        if not len(useful):
            return np.zeros((0, program.size), dtype=np.int64), label[:0]
        step, prefix, cost = step[useful], prefix[useful], cost[useful]
        subset, label = steps.target[step], label[prefix] + labels[steps.column[step]]
        kept = _best_per_subset(subset, label, cost, keep)
        subset, label, cost = subset[kept], label[kept], cost[kept]
        trail.append((prefix[kept], steps.column[step[kept]]))
    at, columns = np.arange(len(label)), []
    for prefix, column in reversed(trail):
        columns.append(column[at])
        at = prefix[at]
    return np.sort(np.column_stack(columns), axis=1), label
