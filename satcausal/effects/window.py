"""Unroll the graph of a time series as far back as an effect needs."""

import math
from collections.abc import Sequence

from satcausal.graphs.graph import Edge, Graph
from satcausal.graphs.series import lagged_name, lags_of


class Window:
    """The nodes of an unrolled time series graph.

    The learned graph shows only the causes of the present. A lagged cause also acts through later lags, and
    has earlier causes of its own. So the same links are repeated at each step back to that cause.

    `ages` says how many steps ago each node was recorded. It is infinite for a variable that never changes.
    """

    def __init__(
        self, graph: Graph, cause: str, measured: Sequence[str], *, every_lag_is_shown: bool
    ) -> None:
        self._lags = lags_of(graph)
        self.steps = self._lags[cause][1] if cause in self._lags else 0
        self.depth = self.steps + max((lag for _, lag in self._lags.values()), default=0)
        self.ages: dict[str, float] = {name: self._lags.get(name, (name, 0))[1] for name in graph.nodes}
        if self.steps:
            present = [name for name in graph.nodes if name not in self._lags]
            varying = {name for name, _ in self._lags.values()}
            varying.update(name for name in present if lagged_name(name, 1) in measured)
            if not every_lag_is_shown:
                varying.update(*map(graph.descendants, [*varying, *self._lags]))
            for name in present:
                lags = range(1, self.depth + 1)
                self.ages |= (
                    {lagged_name(name, lag): lag for lag in lags} if name in varying else {name: math.inf}
                )
        self.nodes = tuple(self.ages)

    def _earlier(self, node: str, steps: int) -> str:
        name, lag = self._lags.get(node, (node, 0))
        return lagged_name(name, lag + steps) if steps and self.ages[node] < math.inf else node

    def unrolled(self, graph: Graph) -> Graph:
        if not self.steps:
            return graph
        edges = []
        for a, b, kind in graph.edges:
            if (self.ages[a] == math.inf) != (self.ages[b] == math.inf):  # what never changes came first
                (b, a), kind = sorted([a, b], key=self.ages.__getitem__), "-->"
            edges += [
                Edge(self._earlier(a, step), self._earlier(b, step), kind) for step in range(self.steps + 1)
            ]
        return graph.redrawn(edges, self.nodes, graph.form)
