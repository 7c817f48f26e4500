"""Random causal graphs, and data from linear or additive equations on them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from satcausal.graphs.graph import Graph

LARGEST_FEEDBACK = 0.9  # the spectral radius. Below 1, a cyclic system has a stable equilibrium.
TOLERANCE = 1e-10  # the change at which the iteration towards that equilibrium stops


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
        return pd.DataFrame(self._solve(*self._equations(rows, rng, intervened)), columns=self.graph.nodes)

    def _equations(
        self, rows: int, rng: np.random.Generator, intervened: Iterable[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The effects and the noise. Intervened variables get independent values of mean 0 and variance 1."""
        targets = [self.graph.index(name) for name in intervened]
        noise, effects = self._noise(rng, (rows, len(self.loadings))) @ self.loadings, self.effects.copy()
        noise[:, targets], effects[:, targets] = self._noise(rng, (rows, len(targets))), 0
        return effects, noise

    def _noise(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.normal(size=shape)

    def _solve(self, effects: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return noise @ np.linalg.inv(np.eye(len(effects)) - effects)


class EqualVarianceModel(LinearModel):
    """Every variable's own noise has variance 1 (Peters and Bühlmann 2014)."""

    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        super().__init__(graph, rng)
        np.fill_diagonal(self.loadings[: len(graph.nodes)], 1.0)


class NonGaussianModel(LinearModel):
    """Uniform noise (Shimizu et al. 2006)."""

    def _noise(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.uniform(-np.sqrt(3), np.sqrt(3), shape)


class HeavyTailedModel(LinearModel):
    """Student's t noise with three degrees of freedom, scaled to variance 1."""

    def _noise(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.standard_t(3, shape) / np.sqrt(3)


class AdditiveModel(LinearModel):
    """Each edge adds `effect * (tanh(x) + sin(frequency * x + phase))` of its source x."""

    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        super().__init__(graph, rng)
        self.frequencies = rng.uniform(1, 2, self.effects.shape)
        self.phases = rng.uniform(0, 2 * np.pi, self.effects.shape)
        self.effects = np.sign(self.effects) * rng.uniform(0.8, 1.6, self.effects.shape)
        if not graph.is_acyclic:  # bound the slopes around cycles, so that there is one equilibrium
            on_cycle = graph.directed & graph.ancestry.T
            slopes = np.abs(self.effects) * (1 + self.frequencies) * on_cycle
            self.effects[on_cycle] *= min(1.0, LARGEST_FEEDBACK / np.abs(np.linalg.eigvals(slopes)).max())

    def _solve(self, effects: np.ndarray, noise: np.ndarray) -> np.ndarray:
        values, change = noise.T.copy(), np.inf
        order = np.argsort(self.graph.ancestry.sum(axis=0), kind="stable")
        while change > TOLERANCE:
            before = values.copy()
            for node in order:
                parents = np.flatnonzero(effects[:, node])
                angles = values[parents].T * self.frequencies[parents, node] + self.phases[parents, node]
                terms = np.tanh(values[parents].T) + np.sin(angles)
                values[node] = noise[:, node] + terms @ effects[parents, node]
            change = 0.0 if self.graph.is_acyclic else np.abs(values - before).max()
        return values.T
