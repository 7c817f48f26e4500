"""Simulated data as researchers record them: skewed, ordinal or mixed, with missing values and outliers."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

from satcausal.errors import InputError
from satcausal.graphs.graph import Graph
from satcausal.studies.linear import AdditiveModel, LinearModel

PILOT_ROWS = 4000  # drawn once, to put each variable of a model on a standard scale
OUTLIER_DISTANCE = 30  # standard deviations: a gross error, which no model's own tail would produce
Curve = Callable[[np.ndarray], np.ndarray]
MONOTONE_MAPS: list[Curve] = [
    np.exp,
    lambda z: -np.exp(-1.5 * z),
    lambda z: z**3 + z / 4,
    lambda z: np.sinh(1.5 * z),
    lambda z: expit(2 * z + 1),
]
CURVES: list[Curve] = [lambda z: np.tanh(1.5 * z), lambda z: np.maximum(z, 0), lambda z: (z + 1) ** 2]


class Recorder(NamedTuple):
    """How a variable's standardised latent value is recorded, and how the record acts on its children."""

    record: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    acts_as: Curve = lambda recorded: recorded
    labels: tuple[str, ...] = ()  # for categories with no order


def _thresholds(rng: np.random.Generator, levels: int) -> np.ndarray:
    """Thresholds that cut a standard normal variable into levels of roughly equal share."""
    return ndtri(rng.dirichlet([6.0] * levels).cumsum()[:-1])


def ordinal(rng: np.random.Generator) -> Recorder:
    cuts = _thresholds(rng, rng.choice([5, 7]))
    return Recorder(lambda z, _: 1 + np.searchsorted(cuts, z))


def binary(rng: np.random.Generator) -> Recorder:
    cut = ndtri(rng.uniform(0.5, 0.85))
    return Recorder(lambda z, _: (z > cut).astype(int))


def _nominal(rng: np.random.Generator) -> Recorder:
    """A multinomial logit. Each category acts on children with a weight that is its slope plus noise."""
    count = int(rng.integers(3, 6))
    slopes = rng.permutation(np.linspace(-2, 2, count))
    weights = slopes + rng.normal(size=count)
    return Recorder(
        lambda z, rng: (z[:, None] * slopes + rng.gumbel(size=(len(z), count))).argmax(axis=1),
        lambda codes: weights[codes],
        tuple("abcde"[:count]),
    )


def _count(rng: np.random.Generator) -> Recorder:
    base = rng.uniform(0.5, 1.5)
    return Recorder(lambda z, rng: rng.poisson(np.exp(base + 0.6 * z)), np.log1p)


def _cost(rng: np.random.Generator) -> Recorder:
    """Zero for many rows, and log-normal for the rest."""
    cut = ndtri(rng.uniform(0.1, 0.7))
    return Recorder(lambda z, _: np.where(z > cut, 100 * np.exp(z - cut), 0.0), lambda x: np.log1p(x / 50))


def continuous(_rng: np.random.Generator) -> Recorder:
    return Recorder(lambda z, _: z)


def log_normal(_rng: np.random.Generator) -> Recorder:
    return Recorder(lambda z, _: np.exp(z), np.log)


def _clipped(rng: np.random.Generator) -> Recorder:
    """A reading with a floor or, less often, a ceiling, which a tenth to a half of the rows reach."""
    limit, has_floor = ndtri(rng.uniform(0.1, 0.5)), rng.random() < 0.75
    return Recorder(lambda z, _: np.maximum(z, limit) if has_floor else np.minimum(z, -limit))


def _curved(rng: np.random.Generator) -> Recorder:
    return Recorder(lambda z, _: z, CURVES[rng.integers(len(CURVES))])


def _skewed(rng: np.random.Generator) -> Recorder:
    transform = MONOTONE_MAPS[rng.integers(len(MONOTONE_MAPS))]
    return Recorder(lambda z, _: transform(z))


class RecordedModel(LinearModel):
    """A latent linear Gaussian system. Each variable is observed through one of the `recorders`."""

    recorders: tuple[Callable[[np.random.Generator], Recorder], ...]

    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        super().__init__(graph, rng)
        self._draw_parameters(rng)
        self._scales: dict[Any, tuple[float, float]] = {}
        self.sample(PILOT_ROWS, rng)

    def _draw_parameters(self, rng: np.random.Generator) -> None:
        self.columns = [self.recorders[rng.integers(len(self.recorders))](rng) for _ in self.graph.nodes]

    def _standard(self, key: Any, values: np.ndarray) -> np.ndarray:
        """Standardise by the pilot sample, so that experiments and repeats share one model."""
        mean, spread = self._scales.setdefault(key, (values.mean(), values.std()))
        return (values - mean) / spread

    def _records(self, rows: int, rng: np.random.Generator, intervened: Iterable[str]) -> list[np.ndarray]:
        hidden = super().sample(rows, rng, intervened).to_numpy()
        return [each.record(self._standard(at, hidden[:, at]), rng) for at, each in enumerate(self.columns)]

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        records = zip(self.graph.nodes, self.columns, self._records(rows, rng, intervened), strict=True)
        return pd.DataFrame(
            {name: np.array(each.labels)[values] if each.labels else values for name, each, values in records}
        )


class SkewedModel(RecordedModel):
    recorders = (_skewed,)


class PostNonlinearModel(SkewedModel, AdditiveModel):
    """Sums of curves and noise, each seen through a monotone map (Zhang and Hyvärinen 2009)."""


class ClippedModel(RecordedModel):
    recorders = (continuous, _clipped)


class GradedModel(RecordedModel):
    recorders = (ordinal,)


class ActingModel(RecordedModel):
    """Each variable acts on its children through its recorded value, and not its latent one."""

    def _records(self, rows: int, rng: np.random.Generator, intervened: Iterable[str]) -> list[np.ndarray]:
        if not self.graph.is_acyclic:
            raise InputError("This model cannot have cycles. Use another, such as 'linear' or 'skewed'.")
        effects, noise = self._equations(rows, rng, intervened)
        acting, records = np.zeros_like(noise), {}
        for node in np.argsort(self.graph.ancestry.sum(axis=0), kind="stable").tolist():
            column = self.columns[node]
            records[node] = column.record(self._latent(node, acting, effects[:, node], noise[:, node]), rng)
            acting[:, node] = self._standard((node, "acting"), column.acts_as(records[node]))
        return [records[node] for node in range(len(records))]

    def _latent(self, node: int, acting: np.ndarray, effects: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """A variable's standardised latent value, from its parents and its noise."""
        return self._standard(node, acting @ effects + noise)


class CohortModel(ActingModel):
    recorders = (continuous, binary, ordinal, _nominal, _count, _cost)


class CutModel(ActingModel):
    recorders = (ordinal,)


class CurvedModel(ActingModel):
    recorders = (_curved,)


def with_missing(data: pd.DataFrame, share: float, selective: bool, rng: np.random.Generator) -> pd.DataFrame:
    """Remove about this share of the values: completely at random, or if `selective` by the first column.

    That column then stays complete, so the values are missing at random.
    """
    chance = np.full(data.shape, share)
    if selective:
        rank = data.iloc[:, 0].rank(pct=True).to_numpy()[:, None]
        chance = 2 * chance * ndtr(3 * (2 * rank - 1))
        chance[:, 0] = 0
    return data.mask(rng.random(data.shape) < chance)


def with_outliers(data: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Make a few rows outliers in every continuous column, as a faulty instrument or wrong units would."""
    rows, changed = rng.choice(len(data), min(count, len(data)), replace=False), data.copy()
    for name in data.select_dtypes("float"):
        changed.loc[rows, name] += OUTLIER_DISTANCE * data[name].std() * rng.uniform(0.5, 1.5, len(rows))
    return changed
