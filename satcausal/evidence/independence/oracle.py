"""An independence oracle: separation in a known graph, with the interface of a test."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.data.options import as_names
from satcausal.errors import require_known
from satcausal.evidence.counting import Sets, as_sets, lexical_order
from satcausal.evidence.independence.base import Columns, IndependenceTest, Outcomes
from satcausal.graphs.graph import Graph
from satcausal.graphs.separation import SEPARATIONS, connected, manipulate


@jit
def _dependent(directed: NDArray, bidirected: NDArray, x: NDArray, y: Columns, given: Sets) -> NDArray:
    """Per test, whether its pair is connected. Adjacent tests with the same x and set share a search."""
    dependent, reached = np.empty(len(x), np.bool_), np.zeros(len(directed), np.bool_)
    for test in range(len(x)):
        same = test > 0 and x[test] == x[test - 1]
        for at in range(given.shape[1]):
            same = same and given[test, at] == given[test - 1, at]
        if not same:
            blockers = np.zeros(len(directed), np.bool_)
            for column in given[test]:
                if column >= 0:
                    blockers[column] = True
            reached = connected(directed, bidirected, x[test], blockers)
        dependent[test] = reached[y[test]]
    return dependent


class OracleTest(IndependenceTest):
    """Separation among the nodes that are not `hidden`, after a hard intervention on `intervened`."""

    def __init__(
        self,
        graph: Graph,
        hidden: Iterable[str] = (),
        intervened: Iterable[str] = (),
        separation: str = "sigma",
    ) -> None:
        require_known("separation", separation, SEPARATIONS)
        graph.require_causal("An oracle must be a causal graph")
        unseen = [graph.nodes[at] for at in sorted(set(map(graph.index, [*as_names(hidden), *graph.latent])))]
        self.names = tuple(name for name in graph.nodes if name not in unseen)
        graph = graph.reordered([*self.names, *unseen])
        targets = graph.indicator(as_names(intervened))
        self._edges = manipulate(graph.directed, graph.bidirected, targets, separation == "sigma")

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        order, dependent = lexical_order(np.column_stack([given, x])), np.empty(len(x), dtype=bool)
        dependent[order] = _dependent(
            *self._edges, x[order].astype(np.int64), y[order], as_sets(given[order])
        )
        log_p, log_bayes = np.where(dependent, -np.inf, 0), np.where(dependent, np.inf, -np.inf)
        return Outcomes(dependent * 1.0, np.zeros(len(x)), log_p, log_bayes)
