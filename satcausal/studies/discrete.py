"""Categorical data from a given or random Bayesian network, with interventions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from satcausal.errors import InputError
from satcausal.fitted.forms import MAX_CELLS
from satcausal.graphs.graph import Graph
from satcausal.graphs.members import dag_member
from satcausal.graphs.network import DiscreteNetwork
from satcausal.studies.networks import sample_network

CONCENTRATION = 0.5  # of the Dirichlet behind each row of a table. Below 1, rows differ enough to detect.
NOISE_RANGE = 30  # how many times likelier the commonest additive noise is than the rarest


@dataclass(frozen=True)
class DiscreteModel:
    graph: Graph
    network: DiscreteNetwork  # `graph`, with a node for each hidden common cause

    @classmethod
    def random(cls, graph: Graph, rng: np.random.Generator, levels: int) -> Self:
        if not graph.is_acyclic:
            raise InputError("Discrete models cannot have cycles. Use a continuous model, such as 'linear'.")
        dag = dag_member(graph)
        axes = {node: len(dag.parents(node)) for node in dag.nodes}
        if sum(levels ** (count + 1) for count in axes.values()) > MAX_CELLS:
            raise InputError(f"The tables would have over {MAX_CELLS:,} cells. Lower degree or levels.")
        tables = {node: cls._table(rng, levels, axes[node]) for node in axes}
        states = dict.fromkeys(dag.nodes, tuple(f"s{level}" for level in range(levels)))
        return cls(graph, DiscreteNetwork(dag, states, tables))

    @staticmethod
    def _table(rng: np.random.Generator, levels: int, parents: int) -> np.ndarray:
        return rng.dirichlet([CONCENTRATION] * levels, (levels,) * parents)

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        """An intervened variable takes each of its states equally often."""
        tables = dict(self.network.tables)
        for name in intervened:
            tables[name] = np.full(tables[name].shape, 1 / tables[name].shape[-1])
        return sample_network(replace(self.network, tables=tables), rows, rng)[list(self.graph.nodes)]


class AdditiveDiscreteModel(DiscreteModel):
    """Whole numbers: a random function of the parents plus noise, modulo the number of levels."""

    @staticmethod
    def _table(rng: np.random.Generator, levels: int, parents: int) -> np.ndarray:
        # No value of the noise dominates, or a variable would be nearly determined by its parents.
        noise = rng.permutation(np.geomspace(1, NOISE_RANGE, levels) * rng.uniform(0.7, 1.3, levels))
        shifts = rng.integers(levels, size=(levels,) * parents)
        return (noise / noise.sum())[(np.arange(levels) - shifts[..., None]) % levels]

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        states = super().sample(rows, rng, intervened)
        return pd.DataFrame({name: states[name].cat.codes.astype(int) for name in states})
