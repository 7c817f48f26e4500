"""Set up and drive the walkers of one independent run."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import StopFlag
from satcausal.compiled.random import random_state
from satcausal.engines.likelihood.rules import HARD, Demands
from satcausal.engines.likelihood.tempering import Terrain, prepare, walk
from satcausal.engines.likelihood.walker import Fits, Walker
from satcausal.engines.penalties import Penalties
from satcausal.evidence.likelihood.evidence import BOW_COST, Likelihood
from satcausal.graphs.linked import CONFOUNDED, FORWARD

States = NDArray[np.uint8]
FITS_KEPT = 4096  # for each variable, up to the next power of two
MOST_FITS_KEPT = 1 << 19  # 8 MB a run
# Of the cooling that a hot walker gives its prices. With all of it, chance edges would join every district.
PRICE_COOLING = 0.25
CLEAR_STATISTIC = 12  # a χ² from which on a pair is as appealing as any
MARGINAL_APPEAL = 0.2  # most pairs that are only marginally correlated have no edge


def weights_at(
    coldness: float, confounder_cost: float, price_cooling: float = PRICE_COOLING
) -> tuple[float, float, float]:
    """Those of `FIT`, `PRICES` and `CONFOUNDERS` at an inverse temperature."""
    if coldness >= 1:
        return coldness, coldness, coldness * confounder_cost
    return coldness, 1 - price_cooling * (1 - coldness), confounder_cost


def _appeal(evidence: Likelihood, demands: Demands) -> Floats:
    """For `moves.propose`. It favours pairs that are correlated given all else, or have a term or rule."""
    moments, size = evidence.moments, len(evidence.variables)
    rows, covariance = moments.rows.sum(), evidence.pooled_covariance
    covariance += np.eye(len(covariance)) * len(covariance) / rows / 10  # a wide table has no inverse

    def clearness(matrix: NDArray) -> NDArray:
        statistic = rows * matrix**2 / np.outer(matrix.diagonal(), matrix.diagonal())
        for axis in (0, 1):
            statistic = np.maximum.reduceat(statistic, moments.first[:-1], axis=axis)
        return np.minimum(statistic / CLEAR_STATISTIC, 1) ** 2

    appeal = 1 / size + clearness(np.linalg.inv(covariance)) + MARGINAL_APPEAL * clearness(covariance)
    appeal[moments.equations.children[:, None], moments.equations.factors] += 1
    position = {name: at for at, name in enumerate(evidence.variables)}
    for formula, _ in demands.left:
        for atom, helps in formula.literals():
            appeal[position[atom.a], position[atom.b]] += helps
    appeal = (appeal + appeal.T) * (demands.allowed > 0)
    running = np.append(0.0, appeal.cumsum())
    return np.asarray(running / (running[-1] or 1))


class Landscape:
    """What the runs on one problem share."""

    def __init__(self, evidence: Likelihood, demands: Demands) -> None:
        self.evidence = evidence
        self.allowed, self.rules = demands.allowed, Penalties.of(demands.left, evidence.variables, HARD)
        self.appeal = _appeal(evidence, demands)

    def terrain(self, seed: Sequence[int]) -> Terrain:
        evidence, size = self.evidence, len(self.evidence.variables)
        slots = min(MOST_FITS_KEPT, 1 << (FITS_KEPT * size).bit_length())
        fits = Fits(
            evidence.moments, np.zeros(slots, np.int64), np.zeros(slots), evidence.max_district or size
        )
        random = random_state(int(np.random.default_rng(seed).integers(1 << 63)))
        return Terrain(fits, self.allowed, self.rules.for_thread(), evidence.edge_costs, self.appeal, random)


class Ladder:
    """Three walkers, coldest first. They start from a graph of allowed edges with a finite cost."""

    def __init__(self, landscape: Landscape, start: States, seed: Sequence[int]) -> None:
        self._terrain = landscape.terrain(seed)
        self._walkers = (self._walker(start), self._walker(start), self._walker(start))

    def _walker(self, state: States) -> Walker:
        walker = Walker.at(state)
        prepare(walker, self._terrain)
        return walker

    def place(self, coldest: States, warmer: States) -> None:
        self._walkers = (self._walker(coldest), self._walker(warmer), self._walker(warmer))

    @property
    def state(self) -> States:
        """The coldest walker's graph."""
        return self._walkers[0].graph.state.copy()

    @property
    def cost(self) -> float:
        """Roughly that of `state`; infinite if it breaks a hard rule."""
        coldest = self._walkers[0]
        directed, confounded = coldest.graph.state & FORWARD > 0, coldest.graph.state & CONFOUNDED > 0
        prices = self._terrain.edge_costs * (directed + confounded / 2) + BOW_COST * (directed & confounded)
        total = coldest.shares.sum() + prices.sum() + coldest.penalty[0]
        return float(total) if coldest.penalty[0] < HARD else math.inf

    def walk(self, weights: Sequence[tuple[float, float, float]], rounds: int, stop: StopFlag) -> States:
        """The coldest walker's graph after each round that was done."""
        size = len(self._terrain.edge_costs)
        met = np.empty((rounds, size, size), np.uint8)
        if not self._terrain.appeal[-1]:  # no edge is allowed
            return np.zeros_like(met)
        return met[: walk(self._walkers, self._terrain, np.array(weights, float), met, stop)]
