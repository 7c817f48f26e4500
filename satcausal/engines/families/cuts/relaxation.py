"""The linear relaxation at one node of the search, and the cuts that tighten it."""

import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget
from satcausal.compiled import jit, lowest_bit
from satcausal.compiled.bits import has
from satcausal.encodings.clusters import VIOLATION, violated_clusters
from satcausal.encodings.integer_program import FamilyProgram, Masks
from satcausal.engines.families.cuts import rounding, simplex
from satcausal.engines.families.cuts.simplex import Lp

Cuts = tuple[NDArray[np.int8], Floats]  # rows and their right-hand sides
WHOLE = 1e-6  # a value this near an integer counts as one: ten times the simplex's tolerance
TIE_SLACK = 1e-4  # columns of choices this near the cutoff stay, so the root also serves the search for ties
PERMANENT = -(10**9)  # the age of a row that is never dropped
MAX_AGE = 2  # a row is dropped after this many rounds without being tight, to keep the dense inverse small
# A round tries this many cuts of each kind, and keeps the deepest. More would tighten the bound a little, and
# slow every later pivot.
ZERO_HALF_TRIED, GOMORY_TRIED, ROUNDED_KEPT = 60, 10, 20
DEPTH_DECIMALS = 9  # cuts whose depths agree to this many decimals are taken for duplicates
MOST_PIVOTS = 20_000  # in one solve; a simplex that needs more has stalled
COMPACT_BELOW = 0.9  # fixed columns are dropped only once no more than this share is left, to save copying
LEAST_MEAN = 0.02  # smaller entries of the running mean are dropped, which keeps the search for cuts quick

# Work is counted in cells: roughly, the matrix entries touched. It stands in for time, so that the search
# does not depend on the clock.
WORK_PER_CALL = 5e8  # the most in one compiled call, so that the time limit is noticed soon
FEWEST_PIVOTS = 10  # in one call, so that even a huge program makes progress
COLUMN_WORK = 20  # for each column in a pivot or a cut, besides its entries in the rows
PIVOT_ROW_SHARE, CUT_ROW_SHARE = 1 / 4, 1 / 8  # of those entries, since most are zero or have no weight
SETUP_PIVOTS, SETUP_WORK = 20, 1e6  # the overhead of a call: as much as these pivots, plus a fixed part
CLUSTER_WORK = 1e5  # of one search for clusters, for each variable
ELIMINATION_WORK = 50  # of finding the weights of rounding cuts, for each entry of the inverse


def joined(*groups: Cuts | None) -> Cuts | None:
    """All these cuts together, or None if there are none."""
    found = [group for group in groups if group]
    if len(found) < 2:
        return found[0] if found else None
    return np.concatenate([rows for rows, _ in found]), np.concatenate([sides for _, sides in found])


@jit
def _edge_values(first: Indices, parents: Masks, values: Floats) -> Floats:
    edges = np.zeros((len(first) - 1, len(first) - 1))
    for child in range(len(edges)):
        for column in range(first[child], first[child + 1]):
            for word in range(len(parents) if values[column] > 0 else 0):
                bits = parents[word, column]
                while bits:
                    edges[64 * word + lowest_bit(bits), child] += values[column]
                    bits &= bits - 1
    return edges


class Relaxation:
    """One node's linear program. Its bounds are regrets: costs above `program.least_cost`.

    Rows added here hold in this node's subtree.
    """

    def __init__(self, program: FamilyProgram) -> None:
        size, count = program.size, len(program.cost)
        rows, alive = np.zeros((0, count), dtype=np.int8), np.ones(count, dtype=bool)
        self.lp = Lp(
            program.first, program.regret, alive, rows, np.ones(size), program.first[:-1].copy(), np.eye(size)
        )
        self.columns = np.arange(count)  # each column's index in the program
        self.parents, self.needs = program.parents, program.needs
        self.ages = np.zeros(0, dtype=np.int64)  # rounds since each row last was tight
        self.bound = 0.0
        self.history: tuple[float, ...] = ()  # the bounds at this node's latest rounds of cuts
        self.finished = False
        self.values = self.reduced = self._mean = np.zeros(count)
        self.multipliers = np.zeros(0)  # of the rows, in the last solve
        self.work = [0.0]  # in cells; a list, so that every copy shares it
        self.tied = np.zeros(count, dtype=bool)  # shared too: columns that closed nodes had near their cutoff

    def solve(self, cutoff: float, budget: Budget, limit: int = MOST_PIVOTS) -> bool:
        """Solve, and return whether a choice below `cutoff` may remain.

        Columns that no such choice can use are fixed at zero (reduced-cost fixing).
        """
        lp = self.lp
        count = len(lp.cost)
        cells = (PIVOT_ROW_SHARE * len(lp.rows) + COLUMN_WORK) * count + 2 * lp.inverse.size
        while True:
            allowed = min(limit, int(WORK_PER_CALL / cells) + FEWEST_PIVOTS)
            bound, self.finished, pivots, values, reduced = simplex.solve(lp, cutoff, allowed)
            self.work[0] += (pivots + SETUP_PIVOTS) * cells + SETUP_WORK
            limit -= pivots
            if pivots < allowed or not limit or budget.expired:
                break
        self.bound, self.multipliers = max(self.bound, bound), reduced[count:]
        lp.alive[reduced[:count] >= cutoff - bound + 2 * TIE_SLACK] = False
        if self.bound >= cutoff:
            self.close()
            return False
        self.values, self.reduced = values[:count], reduced[:count]
        self.ages = np.where(values[count:] > WHOLE, self.ages + 1, np.minimum(self.ages, 0))
        return True

    def close(self) -> None:
        """Record in `tied` the columns of this node's choices that may tie with the best."""
        self.tied[self.columns[self.lp.alive]] = True

    def with_rows(
        self, cuts: Cuts | None = None, permanent: bool = False, without: NDArray[np.bool_] | None = None
    ) -> Self:
        """A copy with the `cuts` added and the columns `without` fixed at zero. It drops old slack rows."""
        lp, node = self.lp, copy.copy(self)
        if without is not None:
            lp = lp._replace(alive=lp.alive & ~without)
        rows, sides = cuts or (lp.rows[:0], lp.sides[:0])
        count = len(lp.cost)
        kept, basic = self._still_needed()
        columns = (lp.alive | basic).nonzero()[0]
        if len(columns) > COMPACT_BELOW * count:
            columns = np.arange(count)
        else:
            node.columns, node._mean = self.columns[columns], self._mean[columns]
            node.parents, node.needs = self.parents.take(columns, axis=1), self.needs.take(columns, axis=1)
        node.lp = simplex.reshaped(lp, columns, kept, rows, sides)
        node.ages = np.concatenate((self.ages[kept], np.full(len(rows), PERMANENT if permanent else 0)))
        return node

    def _still_needed(self) -> tuple[Indices, NDArray[np.bool_]]:
        """The rows that are tight or young, and whether each column is basic."""
        count = len(self.lp.cost)
        basic = np.zeros(count + len(self.lp.rows), dtype=bool)
        basic[self.lp.basis] = True
        return (~basic[count:] | (self.ages < MAX_AGE)).nonzero()[0], basic[:count]

    def with_edge(self, source: int, target: int) -> NDArray[np.bool_]:
        """Per column, whether its family has this edge."""
        start, end = self.lp.first[target], self.lp.first[target + 1]
        holds = np.zeros(len(self.columns), dtype=bool)
        holds[start:end] = has(self.parents[:, start:end], source)
        return holds

    def edge_values(self) -> Floats:
        return _edge_values(self.lp.first, self.parents, self.values)

    def whole_choice(self) -> Indices | None:
        """The solution as a choice among this node's columns, if it is integral. It may have a cycle."""
        chosen = (self.values > 1 - WHOLE).nonzero()[0]
        return chosen if self.finished and len(chosen) == len(self.lp.first) - 1 else None

    def cluster_cuts(
        self, effort: int, orders: tuple[int, ...] = (1, 2, 3), point: Floats | None = None
    ) -> Cuts | None:
        """Cluster cuts of these `orders` that the solution violates. They are sought at it, or at `point`."""
        values = self.values if point is None else point
        found = [self._cluster_rows(values, order, effort) for order in orders]
        rows, sides = (
            np.concatenate(found),
            np.array(orders, dtype=float).repeat([len(rows) for rows in found]),
        )
        self.work[0] += CLUSTER_WORK * len(self.lp.first)
        if point is not None:
            support = self.values.nonzero()[0]
            violated = rows[:, support] @ self.values[support] < sides - VIOLATION
            rows, sides = rows[violated], sides[violated]
        return (rows, sides) if len(rows) else None

    def _cluster_rows(self, values: Floats, order: int, effort: int) -> NDArray[np.int8]:
        return violated_clusters(self.lp.first, self.needs, values, order, effort)

    def _rounded_sums(self, weights: Floats) -> tuple[NDArray[np.int8], Floats, Floats]:
        return rounding.rounded_sums(self.lp, self.values, weights)

    def smoothed(self) -> Floats:
        """A running mean of the solutions. Cuts found there last longer, so fewer rounds are needed."""
        self._mean = (self._mean + self.values) / 2
        self._mean[self._mean < LEAST_MEAN] = 0
        return self._mean

    def rounding_cuts(self, effort: int = 1) -> Cuts | None:
        """The deepest of some Gomory and zero-half cuts."""
        lp = self.lp
        basic = lp.inverse @ lp.sides
        falling = np.argsort(-basic)[: np.count_nonzero(basic > WHOLE)]
        weights = rounding.zero_half_weights(lp, lp.basis[falling], basic[falling], effort * ZERO_HALF_TRIED)
        weights = np.concatenate((weights, rounding.gomory_weights(lp, effort * GOMORY_TRIED)))
        rows, sides, depths = self._rounded_sums(weights)
        per_cut = len(lp.cost) * (CUT_ROW_SHARE * len(lp.rows) + COLUMN_WORK)
        self.work[0] += len(weights) * per_cut + ELIMINATION_WORK * lp.inverse.size
        distinct = np.unique(-depths.round(DEPTH_DECIMALS), return_index=True)[1][:ROUNDED_KEPT]
        distinct = distinct[depths[distinct] > 0]
        return (rows[distinct], sides[distinct]) if len(distinct) else None
