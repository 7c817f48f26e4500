"""The relaxation at one node of the search, and the cuts that tighten it."""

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
WHOLE = 1e-6
TIE_SLACK = (
    1e-4  # columns of choices this near the cutoff stay, so that a root also serves the search for ties
)
PERMANENT = -(10**9)  # the age of a row that is never dropped
MAX_AGE = 2
ZERO_HALF_TRIED, GOMORY_TRIED, ROUNDED_KEPT = 60, 10, 20
WORK_PER_CALL = 5e8  # cells that one compiled call may touch before the clock is read


def joined(*groups: Cuts | None) -> Cuts | None:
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
    """Bounds are regrets: costs above `program.least_cost`. Rows added here hold in this node's subtree."""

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
        self.work = [0.0]  # cells touched, shared with every copy
        self.tied = np.zeros(count, dtype=bool)  # likewise: columns that closed nodes had near their cutoff

    def solve(self, cutoff: float, budget: Budget, limit: int = 20_000) -> bool:
        """Whether a choice below `cutoff` may remain. Columns that no such choice uses are fixed at zero."""
        lp = self.lp
        count = len(lp.cost)
        cells = (len(lp.rows) / 4 + 20) * count + 2 * lp.inverse.size
        while True:
            allowed = min(limit, int(WORK_PER_CALL / cells) + 10)
            bound, self.finished, pivots, values, reduced = simplex.solve(lp, cutoff, allowed)
            self.work[0] += (pivots + 20) * cells + 1e6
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
        """Note the columns of this node's choices that may tie with the best."""
        self.tied[self.columns[self.lp.alive]] = True

    def with_rows(
        self, cuts: Cuts | None = None, permanent: bool = False, without: NDArray[np.bool_] | None = None
    ) -> Self:
        """A copy with more rows or fewer columns. Idle rows and fixed columns are left behind."""
        lp, node = self.lp, copy.copy(self)
        if without is not None:
            lp = lp._replace(alive=lp.alive & ~without)
        rows, sides = cuts or (lp.rows[:0], lp.sides[:0])
        count = len(lp.cost)
        kept, basic = self._still_needed()
        columns = (lp.alive | basic).nonzero()[0]
        if len(columns) > 0.9 * count:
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
        start, end = self.lp.first[target], self.lp.first[target + 1]
        holds = np.zeros(len(self.columns), dtype=bool)
        holds[start:end] = has(self.parents[:, start:end], source)
        return holds

    def edge_values(self) -> Floats:
        return _edge_values(self.lp.first, self.parents, self.values)

    def whole_choice(self) -> Indices | None:
        """The solution as a choice among this node's columns, if it is one. It may have a cycle."""
        chosen = (self.values > 1 - WHOLE).nonzero()[0]
        return chosen if self.finished and len(chosen) == len(self.lp.first) - 1 else None

    def cluster_cuts(
        self, effort: int, orders: tuple[int, ...] = (1, 2, 3), point: Floats | None = None
    ) -> Cuts | None:
        """Cuts that the solution violates, found at the solution or at another `point`."""
        values = self.values if point is None else point
        found = [self._cluster_rows(values, order, effort) for order in orders]
        rows, sides = (
            np.concatenate(found),
            np.array(orders, dtype=float).repeat([len(rows) for rows in found]),
        )
        self.work[0] += 1e5 * len(self.lp.first)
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
        self._mean[self._mean < 0.02] = 0
        return self._mean

    def rounding_cuts(self, effort: int = 1) -> Cuts | None:
        """The deepest of some Gomory and zero-half cuts."""
        lp = self.lp
        basic = lp.inverse @ lp.sides
        falling = np.argsort(-basic)[: np.count_nonzero(basic > WHOLE)]
        weights = rounding.zero_half_weights(lp, lp.basis[falling], basic[falling], effort * ZERO_HALF_TRIED)
        weights = np.concatenate((weights, rounding.gomory_weights(lp, effort * GOMORY_TRIED)))
        rows, sides, depths = self._rounded_sums(weights)
        self.work[0] += len(weights) * len(lp.cost) * (len(lp.rows) / 8 + 20) + 50 * lp.inverse.size
        distinct = np.unique(-depths.round(9), return_index=True)[1][:ROUNDED_KEPT]
        distinct = distinct[depths[distinct] > 0]
        return (rows[distinct], sides[distinct]) if len(distinct) else None
