"""Linear models whose rows are not independent samples: time series and repeated measures."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from satcausal.graphs.graph import Graph
from satcausal.studies.linear import LARGEST_FEEDBACK, LinearModel

SUBJECT = "subject"  # the column that names each row's unit
WARM_UP_STEPS = 200  # are discarded. The start's effect shrinks by a factor of 0.9 or less in each step.


class SeriesModel(LinearModel):
    """A stationary vector autoregression. A variable follows its own last value and about one other lag."""

    def __init__(self, graph: Graph, rng: np.random.Generator, lags: int) -> None:
        super().__init__(graph, rng)
        size = len(graph.nodes)
        others = (rng.random((lags, size, size)) < 1 / (lags * max(size - 1, 1))) & ~np.eye(size, dtype=bool)
        self.delayed = others * rng.uniform(0.2, 0.5, others.shape) * rng.choice([-1, 1], others.shape)
        np.fill_diagonal(self.delayed[0], rng.uniform(0.3, 0.8, size))
        while self._spectral_radius() > LARGEST_FEEDBACK:
            self.delayed *= 0.95
        earlier = [f"{name}_lag{lag}" for lag in range(1, lags + 1) for name in graph.nodes]
        links = np.argwhere(self.delayed.reshape(-1, size))
        edges = [*graph.edges, *((earlier[a], graph.nodes[b]) for a, b in links)]
        self.unrolled = Graph([*graph.nodes, *earlier], edges)

    def _step(self) -> np.ndarray:
        """The matrix that maps the last few rows, latest first, to the next row."""
        return self._solve(self.effects, self.delayed.reshape(-1, len(self.effects)))

    def _spectral_radius(self) -> float:
        """The spectral radius of the companion matrix. The series is stationary if it is below 1."""
        step = self._step()
        companion = np.hstack([step, np.eye(len(step), len(step) - step.shape[1])])
        return float(np.abs(np.linalg.eigvals(companion)).max())

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        values, step = super().sample(rows + WARM_UP_STEPS, rng).to_numpy(copy=True), self._step()
        lags = len(self.delayed)
        for now in range(lags, len(values)):
            values[now] += values[now - lags : now][::-1].ravel() @ step
        return pd.DataFrame(values[WARM_UP_STEPS:], columns=self.graph.nodes)


class PanelModel(LinearModel):
    """Repeated measures: the rows are divided among subjects, each with a random intercept per variable."""

    def __init__(self, graph: Graph, rng: np.random.Generator, subjects: int) -> None:
        super().__init__(graph, rng)
        self.subjects = subjects

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        data, subject = super().sample(rows, rng), np.arange(rows) * self.subjects // rows
        # Part of each subject's intercepts is common to all its variables, and so confounds them.
        levels = rng.normal(size=(self.subjects, data.shape[1])) + rng.normal(size=(self.subjects, 1))
        return (data + levels[subject]).assign(**{SUBJECT: subject})
