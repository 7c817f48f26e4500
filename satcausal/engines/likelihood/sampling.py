"""Markov chains whose graphs follow the posterior that the likelihood gives."""

import math
from dataclasses import replace

from satcausal.budget import Budget, StopFlag
from satcausal.engines.likelihood.ladder import PRICE_COOLING, Ladder, Landscape, weights_at
from satcausal.engines.likelihood.rules import demands_of
from satcausal.engines.sampling import CHAINS, Sampler
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.graphs.graph import Graph
from satcausal.graphs.linked import CONFOUNDED, FORWARD, states_of
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.knowledge.statements import TRUE
from satcausal.problem import Problem

CONFOUNDER_COST = math.log(2)  # beforehand, a confounder is taken to be half as likely as an arrow
# Nats more for each edge. Every chance edge opens many paths, and without this, relations given a
# probability near 0.2 were almost never true in simulations.
EDGE_SURCHARGE = 1.2
COLDNESS = (1, 0.7, 0.45)  # the inverse temperatures of a chain's three walkers
# Up to this many variables, walkers are hotter, and the hot ones pay less for edges too. They so cross from
# one sparse graph to another through dense ones. On many variables that builds tangles, so it fades out.
SMALL, SMALL_HEATING = 6, 0.7
# So that chains start far apart, each first walks at these fractions of its inverse temperatures. The first
# fractions are left out as a graph grows, and from `LARGE` variables on only the last two remain.
ANNEALING, LARGE = (0.02, 0.06, 0.15, 0.3, 0.6, 1), 20
GRAPHS_A_ROUND = 16
PRECISION = 0.06  # the largest error of thousands of pairs; a typical one's is far smaller
# The rounds times the variables, and the fewest rounds, after which chains that disagree give up.
MOST_WORK, LEAST_LIMIT = 400, 20
SMALL_WORK = (
    1600  # graphs a round, times the variables squared, if that gives more. Small graphs cost little.
)


def rungs(size: int, fraction: float = 1.0) -> list[tuple[float, float, float]]:
    """The weights of a chain's walkers, at this fraction of their usual inverse temperatures."""
    smallness = min(1.0, SMALL / size) ** 2
    coldness = [fraction * each ** (1 + SMALL_HEATING * smallness) for each in COLDNESS]
    return [weights_at(each, CONFOUNDER_COST, max(PRICE_COOLING, smallness)) for each in coldness]


class _Chain:
    def __init__(self, variables: tuple[str, ...], ladder: Ladder) -> None:
        self._variables, self._ladder, self._is_annealed = variables, ladder, False
        self._graphs = max(GRAPHS_A_ROUND, SMALL_WORK // len(variables) ** 2)

    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        size = len(self._variables)
        for fraction in () if self._is_annealed else ANNEALING:
            if fraction >= ANNEALING[-2] * min(1.0, size / LARGE) ** 2:
                self._ladder.walk(rungs(size, fraction), GRAPHS_A_ROUND, stop)
        self._is_annealed = True
        met = self._ladder.walk(rungs(size), self._graphs, stop)
        if len(met) < self._graphs:
            return None
        return WeightedGraphs.from_matrices(self._variables, met & FORWARD > 0, met & CONFOUNDED > 0)


def likelihood_sampler(problem: Problem[Likelihood], best: Graph, seed: int, _budget: Budget) -> Sampler:
    evidence = replace(problem.evidence, edge_costs=problem.evidence.edge_costs + EDGE_SURCHARGE)
    landscape = Landscape(evidence, demands_of(problem, TRUE))
    start = states_of(best.reordered(problem.variables))
    ladders = (Ladder(landscape, start, (seed, at, CHAINS)) for at in range(CHAINS))
    chains = [_Chain(problem.variables, ladder) for ladder in ladders]
    return Sampler(chains, PRECISION, most_rounds=max(MOST_WORK // len(start), LEAST_LIMIT))
