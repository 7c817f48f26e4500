"""Random causal graphs, and linear Gaussian data from them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from satcausal.graphs.graph import Graph

LARGEST_FEEDBACK = 0.9  # the spectral radius; below 1, a cyclic system settles


def random_graph(
    size: int,
    rng: np.random.Generator,
    *,
    degree: float = 2.0,
    confounding: float = 0.0,
    cyclic: bool = False,
) -> Graph:
    """Each node has on average `degree` directed edges and `confounding` bidirected ones."""
    others = max(size - 1, 1)
    if cyclic:
        directed = (rng.random((size, size)) < degree / others / 2) & ~np.eye(size, dtype=bool)
    else:
        rank = rng.permutation(size)
        directed = (rng.random((size, size)) < degree / others) & (rank[:, None] < rank)
    bidirected = np.triu(rng.random((size, size)) < confounding / others, 1)
    return Graph.from_matrices([f"X{node}" for node in range(size)], directed, bidirected)


class LinearModel:
    """Coefficients of size 0.2 to 0.8 with either sign, and one hidden cause for each bidirected edge."""

    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        def coefficients(mask: np.ndarray) -> np.ndarray:
            return mask * rng.uniform(0.2, 0.8, mask.shape) * rng.choice([-1, 1], mask.shape)

        self.graph = graph
        self.effects = coefficients(graph.directed)
        if not graph.is_acyclic:
            self.effects *= min(1.0, LARGEST_FEEDBACK / np.abs(np.linalg.eigvals(self.effects)).max())
        size, confounded = len(graph.nodes), np.argwhere(np.triu(graph.bidirected))
        hidden = np.zeros((len(confounded), size), dtype=bool)
        np.put_along_axis(hidden, confounded, True, axis=1)
        self.loadings = np.vstack([np.diag(rng.uniform(0.8, 1.2, size)), coefficients(hidden)])

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        """Intervened variables are set to independent standard normal values."""
        targets = [self.graph.index(name) for name in intervened]
        noise, effects = rng.normal(size=(rows, len(self.loadings))) @ self.loadings, self.effects.copy()
        noise[:, targets], effects[:, targets] = rng.normal(size=(rows, len(targets))), 0
        return pd.DataFrame(noise @ np.linalg.inv(np.eye(len(effects)) - effects), columns=self.graph.nodes)
