"""A discrete Bayesian network: a DAG with a table of probabilities at each node."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from satcausal.arrays import Floats
from satcausal.errors import InputError
from satcausal.graphs.equivalence import acyclic_ancestors, require_kinds
from satcausal.graphs.graph import Graph


@dataclass(frozen=True, eq=False)
class DiscreteNetwork:
    """A node's table has an axis for each of `graph.parents(node)`, in that order, and its own axis last."""

    graph: Graph
    states: Mapping[str, tuple[str, ...]]
    tables: Mapping[str, Floats]

    def __post_init__(self) -> None:
        require_kinds(self.graph, ["-->"], "A Bayesian network needs a DAG")
        acyclic_ancestors(self.graph, "A Bayesian network needs a DAG")
        for node in self.graph.nodes:
            shape = tuple(len(self.states[name]) for name in (*self.graph.parents(node), node))
            table = self.tables[node]
            if table.shape != shape or (table < 0).any() or not np.allclose(table.sum(axis=-1), 1):
                raise InputError(f"The table of {node!r} must have shape {shape} and rows that sum to 1.")
