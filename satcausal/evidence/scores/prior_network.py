"""BDe with a prior network: Heckerman, Geiger and Chickering (1995)."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.data.table import Table
from satcausal.errors import InputError, require_known
from satcausal.evidence.counting import Counts
from satcausal.evidence.kernels.terms import summed_terms
from satcausal.evidence.scores.local import OneByOne
from satcausal.graphs.network import DiscreteNetwork

MAX_FACTOR = 1 << 26  # cells in a product of factors, which limits memory to 512 MB
MAX_AXES = 50  # `np.einsum` has labels for 52
CACHED_TABLES = 1 << 20  # limits the memory of the sums that families share
WORK_PER_NODE, WORK_PER_ROW = 30_000, 50  # nanoseconds to eliminate a node, and to count a row
Factor = tuple[list[int], NDArray[np.float64]]  # nodes, and a table with an axis for each


def _product(factors: list[Factor], kept: list[int]) -> Factor:
    """The product of the factors, summed over all nodes but the `kept`."""
    sizes = {node: size for nodes, table in factors for node, size in zip(nodes, table.shape, strict=True)}
    if math.prod(sizes.values()) > MAX_FACTOR or len(sizes) > MAX_AXES:
        raise InputError("The prior network is too dense for families this large. Lower max_parents.")
    axis = {node: at for at, node in enumerate(sizes)}
    axes: list[int] = []
    product: Any = np.ones(())
    for nodes, table in factors:
        own = [axis[node] for node in nodes]
        joined = sorted({*axes, *own})
        product, axes = np.einsum(product, axes, table, own, joined), joined
    return kept, np.einsum(product, axes, [axis[node] for node in kept])


class NetworkPrior:
    """A network's probabilities of the cells of a table. It may have nodes that the table lacks."""

    def __init__(self, network: DiscreteNetwork, table: Table) -> None:
        self.graph, self.names = network.graph, table.names
        self.factors = [
            ([self.graph.index(name) for name in (*self.graph.parents(node), node)], network.tables[node])
            for node in self.graph.nodes
        ]
        self.nodes, self.states = [], []
        for name, levels in zip(table.names, table.levels, strict=True):
            require_known("node of the prior network", name, network.states)
            for level in levels or ():
                require_known(f"state of {name!r} in the prior network", level, network.states[name])
            self.nodes.append(self.graph.index(name))
            self.states.append(np.array([network.states[name].index(level) for level in levels or ()]))

    def _marginal(self, nodes: list[int]) -> NDArray[np.float64]:
        """The joint distribution of these nodes, by variable elimination in minimum-degree order."""
        hidden = set(np.flatnonzero(self.graph.ancestry[:, nodes].any(axis=1)).tolist()) - set(nodes)
        factors = [self.factors[node] for node in sorted({*hidden, *nodes})]

        def neighbours(node: int) -> set[int]:
            return {other for scope, _ in factors if node in scope for other in scope} - {node}

        while hidden:
            node = min(sorted(hidden), key=lambda each: len(neighbours(each)))
            merged = _product([factor for factor in factors if node in factor[0]], sorted(neighbours(node)))
            factors = [merged, *(factor for factor in factors if node not in factor[0])]
            hidden.remove(node)
        return _product(factors, nodes)[1]

    def probabilities(self, columns: tuple[int, ...], codes: NDArray) -> NDArray[np.float64]:
        """The probability of each cell `codes[:, cell]` of these columns."""
        cells = tuple(self.states[column][own] for column, own in zip(columns, codes, strict=True))
        probabilities = self._marginal([self.nodes[column] for column in columns])[cells]
        if not np.all(probabilities > 0):
            raise InputError(
                f"The prior network rules out values of {[self.names[column] for column in columns]} "
                "that occur in the data. Give every state a positive probability."
            )
        return probabilities


class Bde(OneByOne):
    """Each cell's prior count is `ess` times its probability in the prior network."""

    def __init__(self, counts: Counts, prior: NetworkPrior, ess: float) -> None:
        self.counts, self.prior, self.ess = counts, prior, ess
        self._cached_sum = lru_cache(maxsize=CACHED_TABLES)(self._sum)

    def __reduce__(self) -> tuple:
        """The cache is bound to this object, so a copy starts its own."""
        return Bde, (self.counts, self.prior, self.ess)

    def _sum(self, columns: tuple[int, ...]) -> float:
        """The sum of the Dirichlet terms over the observed cells of these columns."""
        _, example, sizes = np.unique(self.counts.cells(columns)[0], return_index=True, return_counts=True)
        codes = self.counts.codes[np.ix_(np.array(columns, int), example)]
        priors = self.ess * self.prior.probabilities(columns, codes)
        return summed_terms(sizes, np.ravel(priors))

    def family(self, child: int, parents: list[int]) -> float:
        return self._cached_sum(tuple(sorted([child, *parents]))) - self._cached_sum(tuple(parents))

    def work(self, parents: int) -> float:
        return (WORK_PER_NODE * len(self.prior.factors) + WORK_PER_ROW * self.counts.rows) / (parents + 1)
