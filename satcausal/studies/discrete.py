"""Categorical data from a given or random Bayesian network, with interventions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from satcausal.errors import InputError
from satcausal.graphs.graph import Graph
from satcausal.graphs.members import one_dag
from satcausal.graphs.network import DiscreteNetwork
from satcausal.studies.networks import sample_network

CONCENTRATION = 0.5  # of the Dirichlet distribution behind each row of a table
MAX_CELLS = 10_000_000


@dataclass(frozen=True)
class DiscreteModel:
    graph: Graph
    network: DiscreteNetwork  # `graph`, with a node for each hidden common cause

    @classmethod
    def random(cls, graph: Graph, rng: np.random.Generator, levels: int) -> Self:
        if not graph.is_acyclic:
            raise InputError("Discrete models cannot have cycles. Use a continuous model, such as 'linear'.")
        dag = Graph.from_networkx(one_dag(graph))
        axes = {node: len(dag.parents(node)) for node in dag.nodes}
        if sum(levels ** (count + 1) for count in axes.values()) > MAX_CELLS:
            raise InputError(f"The tables would have over {MAX_CELLS:,} cells. Lower degree or levels.")
        tables = {node: rng.dirichlet([CONCENTRATION] * levels, (levels,) * axes[node]) for node in axes}
        states = dict.fromkeys(dag.nodes, tuple(f"s{level}" for level in range(levels)))
        return cls(graph, DiscreteNetwork(dag, states, tables))

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        """An intervened variable takes each of its states equally often."""
        tables = dict(self.network.tables)
        for name in intervened:
            tables[name] = np.full(tables[name].shape, 1 / tables[name].shape[-1])
        return sample_network(replace(self.network, tables=tables), rows, rng)[list(self.graph.nodes)]
