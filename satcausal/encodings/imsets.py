"""A score as an affine function of the characteristic imset. `encodings/imset-ilp.md` specifies it."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from satcausal.arrays import Floats, Indices
from satcausal.encodings.clusters import links
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.errors import InputError
from satcausal.evidence.families import FamilySource

MAX_ENTRIES = 2_500_000  # subsets of all parent sets together: 12 variables with no limit on parents fit
ROUNDING = 1e-13  # relative to the scores; a smaller remainder is floating-point error
TOO_LARGE = (
    "The imset program has a column for every subset of every family, and here these are too many. "
    "Set max_parents, choose at most 12 columns, or use the family program."
)


class Imsets(NamedTuple):
    """The objective, rewritten over the imset: a 0/1 entry for each set of variables.

    A choice's regret is `offset`, plus the `cost` of each set that it covers, plus its families' `remainder`.
    """

    sets: list[tuple[int, ...]]  # of two variables or more
    covers: csr_array  # [set, family]: the set holds the child, and otherwise only parents
    cost: Floats
    remainder: Floats  # zero if equivalent DAGs tie and no subset of a family is missing
    offset: float

    def holders(self, families: Indices) -> Iterator[list[int]]:
        """Per set, the positions in `families` of those that cover it. Their sum is the imset's entry."""
        covers = self.covers[:, families]
        return (covers.indices[start:end].tolist() for start, end in pairwise(covers.indptr.tolist()))


def require_few_subsets(source: FamilySource, most_parents: ArrayLike = math.inf) -> None:
    """Refuse a problem that is too large for the imset program, before its families are scored."""
    if (table := source.on_demand()) is not None:
        others = len(source.variables) - 1
        limits = np.minimum(table.limits, most_parents).astype(int).tolist()
        entries = sum(math.comb(others, size) << size for limit in limits for size in range(limit + 1))
        if entries > MAX_ENTRIES:
            raise InputError(TOO_LARGE)


def characteristic_imsets(program: FamilyProgram) -> Imsets:
    """Find each set's cost by Möbius inversion, taking the smallest families first.

    The set of a child and all its parents costs the family's regret less the costs of the subsets.
    """
    lists = links(program.parents, program.size)
    sizes = np.diff(lists.first_parent)
    if (2.0**sizes).sum() > MAX_ENTRIES:
        raise InputError(TOO_LARGE)
    alone = np.zeros(program.size)  # the regret of having no parents, where that is allowed
    alone[program.child[sizes == 0]] = program.regret[sizes == 0]
    remainder = program.regret - alone[program.child]
    position: dict[int, int] = {}  # by the set's bit mask
    cost: list[float] = []
    covered: list[list[int]] = [[]] * len(sizes)
    for family in np.argsort(sizes, kind="stable").tolist():
        masks = [1 << int(program.child[family])]
        for parent in lists.parents[lists.first_parent[family] : lists.first_parent[family + 1]].tolist():
            masks += [mask | 1 << parent for mask in masks]
        covered[family] = [position.setdefault(mask, len(position)) for mask in masks[1:]]
        is_new = len(position) > len(cost)  # then so is the whole family's set, which comes last
        cost += [0.0] * (len(position) - len(cost))
        remainder[family] -= sum(cost[at] for at in covered[family])
        if is_new:
            cost[-1], remainder[family] = remainder[family], 0.0
    remainder[np.abs(remainder) < ROUNDING * np.abs(program.cost).max()] = 0
    entries = np.array([at for own in covered for at in own], dtype=np.int64)
    families = np.repeat(np.arange(len(sizes)), 2**sizes - 1)
    covers = csr_array((np.ones(len(entries), np.int8), (entries, families)), (len(cost), len(sizes)))
    sets = [tuple(node for node in range(program.size) if mask >> node & 1) for mask in position]
    return Imsets(sets, covers, np.array(cost), remainder, float(alone.sum()))
