"""Set up and drive the replicas, called walkers, of one run of parallel tempering."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import StopFlag
from satcausal.compiled.random import random_state
from satcausal.engines.likelihood.rules import HARD, Demands
from satcausal.engines.likelihood.tempering import Workspace, prepare, walk
from satcausal.engines.likelihood.walker import Fits, Walker
from satcausal.engines.penalties import Penalties
from satcausal.evidence.likelihood.evidence import BOW_COST, Likelihood
from satcausal.graphs.linked import CONFOUNDED, FORWARD

States = NDArray[np.uint8]
FITS_KEPT = 4096  # cached districts for each variable, rounded up to a power of two
MOST_FITS_KEPT = 1 << 19  # 8 MB for each run
# Edge penalties are tempered by this share of what the fit is. In full, chance edges would join districts.
PENALTY_TEMPERING = 0.25
CLEAR_STATISTIC = 12  # pairs whose χ² is at least this are proposed equally often
MARGINAL_WEIGHT = 0.2  # of a marginal correlation against a partial one; most such pairs have no edge


def weights_at(
    beta: float, confounder_cost: float, penalty_tempering: float = PENALTY_TEMPERING
) -> tuple[float, float, float]:
    """The weights of `FIT`, `PRICES` and `CONFOUNDERS` at the inverse temperature `beta`."""
    if beta >= 1:
        return beta, beta, beta * confounder_cost
    return beta, 1 - penalty_tempering * (1 - beta), confounder_cost


def _proposal(evidence: Likelihood, demands: Demands) -> Floats:
    """The cumulative proposal for `moves.propose`. It favours partial correlations, terms and rules."""
    moments, size = evidence.moments, len(evidence.variables)
    rows, covariance = moments.rows.sum(), evidence.pooled_covariance
    covariance += np.eye(len(covariance)) * len(covariance) / rows / 10  # a wide table has no inverse

    def clearness(matrix: NDArray) -> NDArray:
        statistic = rows * matrix**2 / np.outer(matrix.diagonal(), matrix.diagonal())
        for axis in (0, 1):
            statistic = np.maximum.reduceat(statistic, moments.first[:-1], axis=axis)
        return np.minimum(statistic / CLEAR_STATISTIC, 1) ** 2

    proposal = 1 / size + clearness(np.linalg.inv(covariance)) + MARGINAL_WEIGHT * clearness(covariance)
    proposal[moments.equations.children[:, None], moments.equations.factors] += 1
    position = {name: at for at, name in enumerate(evidence.variables)}
    for formula, _ in demands.left:
        for atom, helps in formula.literals():
            proposal[position[atom.a], position[atom.b]] += helps
    proposal = (proposal + proposal.T) * (demands.allowed > 0)
    running = np.append(0.0, proposal.cumsum())
    return np.asarray(running / (running[-1] or 1))


class Target:
    """The target distribution and the proposal, which all runs on one problem share."""

    def __init__(self, evidence: Likelihood, demands: Demands) -> None:
        self.evidence = evidence
        self.allowed, self.rules = demands.allowed, Penalties.of(demands.left, evidence.variables, HARD)
        self.proposal = _proposal(evidence, demands)

    def workspace(self, seed: Sequence[int]) -> Workspace:
        evidence, size = self.evidence, len(self.evidence.variables)
        slots = min(MOST_FITS_KEPT, 1 << (FITS_KEPT * size).bit_length())
        fits = Fits(
            evidence.moments, np.zeros(slots, np.int64), np.zeros(slots), evidence.max_district or size
        )
        random = random_state(int(np.random.default_rng(seed).integers(1 << 63)))
        return Workspace(
            fits, self.allowed, self.rules.for_thread(), evidence.edge_costs, self.proposal, random
        )


class Replicas:
    """Three walkers, coldest first. They start from a graph of allowed edges with a finite cost."""

    def __init__(self, target: Target, start: States, seed: Sequence[int]) -> None:
        self._space = target.workspace(seed)
        self._walkers = (self._walker(start), self._walker(start), self._walker(start))

    def _walker(self, state: States) -> Walker:
        walker = Walker.at(state)
        prepare(walker, self._space)
        return walker

    def place(self, coldest: States, warmer: States) -> None:
        self._walkers = (self._walker(coldest), self._walker(warmer), self._walker(warmer))

    @property
    def state(self) -> States:
        """The coldest walker's graph."""
        return self._walkers[0].graph.state.copy()

    @property
    def cost(self) -> float:
        """The approximate cost of `state`; infinite if it violates a hard rule."""
        coldest = self._walkers[0]
        directed, confounded = coldest.graph.state & FORWARD > 0, coldest.graph.state & CONFOUNDED > 0
        prices = self._space.edge_costs * (directed + confounded / 2) + BOW_COST * (directed & confounded)
        total = coldest.shares.sum() + prices.sum() + coldest.penalty[0]
        return float(total) if coldest.penalty[0] < HARD else math.inf

    def walk(self, weights: Sequence[tuple[float, float, float]], rounds: int, stop: StopFlag) -> States:
        """The coldest walker's graph after each round that was done."""
        size = len(self._space.edge_costs)
        met = np.empty((rounds, size, size), np.uint8)
        if not self._space.proposal[-1]:  # no edge is allowed
            return np.zeros_like(met)
        return met[: walk(self._walkers, self._space, np.array(weights, float), met, stop)]
