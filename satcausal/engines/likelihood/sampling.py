"""Markov chains whose graphs follow the posterior that the likelihood gives."""

import math
from dataclasses import replace

from satcausal.budget import Budget, StopFlag
from satcausal.engines.likelihood.replicas import PENALTY_TEMPERING, Replicas, Target, weights_at
from satcausal.engines.likelihood.rules import demands_of
from satcausal.engines.sampling import CHAINS, Sampler
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.graphs.graph import Graph
from satcausal.graphs.linked import CONFOUNDED, FORWARD, states_of
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.knowledge.statements import TRUE
from satcausal.problem import Problem

CONFOUNDER_COST = math.log(2)  # a priori, a confounder is half as likely as an arrow
# Extra nats for each edge. Every chance edge opens many paths, and without this, relations given a
# probability near 0.2 were almost never true in simulations.
EDGE_SURCHARGE = 1.2
BETAS = (1, 0.7, 0.45)  # the inverse temperatures of a chain's three walkers
# Up to this many variables, walkers are hotter, and edge penalties are tempered in full. They can then pass
# between sparse graphs through dense ones. Large dense graphs would trap them, so this fades out.
SMALL, SMALL_HEATING = 6, 0.7
# For overdispersed starts, each chain first walks at these fractions of its inverse temperatures. The first
# fractions are left out as a graph grows, and from `LARGE` variables on only the last two remain.
ANNEALING, LARGE = (0.02, 0.06, 0.15, 0.3, 0.6, 1), 20
# A round has `GRAPHS_A_ROUND` graphs, or `SMALL_WORK / variables²` if that is more: small graphs are cheap.
GRAPHS_A_ROUND, SMALL_WORK = 16, 1600
PRECISION = 0.06  # the largest standard error among thousands of pairs; a typical one is far smaller
# Chains that disagree give up after `MOST_WORK / variables` rounds, but no sooner than `LEAST_LIMIT`.
MOST_WORK, LEAST_LIMIT = 400, 20


def replica_weights(size: int, fraction: float = 1.0) -> list[tuple[float, float, float]]:
    """The weights of a chain's walkers, at this fraction of their usual inverse temperatures."""
    smallness = min(1.0, SMALL / size) ** 2
    betas = [fraction * each ** (1 + SMALL_HEATING * smallness) for each in BETAS]
    return [weights_at(each, CONFOUNDER_COST, max(PENALTY_TEMPERING, smallness)) for each in betas]


class _Chain:
    def __init__(self, variables: tuple[str, ...], replicas: Replicas) -> None:
        self._variables, self._replicas, self._is_annealed = variables, replicas, False
        self._graphs = max(GRAPHS_A_ROUND, SMALL_WORK // len(variables) ** 2)

    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        size = len(self._variables)
        for fraction in () if self._is_annealed else ANNEALING:
            if fraction >= ANNEALING[-2] * min(1.0, size / LARGE) ** 2:
                self._replicas.walk(replica_weights(size, fraction), GRAPHS_A_ROUND, stop)
        self._is_annealed = True
        met = self._replicas.walk(replica_weights(size), self._graphs, stop)
        if len(met) < self._graphs:
            return None
        return WeightedGraphs.from_matrices(self._variables, met & FORWARD > 0, met & CONFOUNDED > 0)


def likelihood_sampler(problem: Problem[Likelihood], best: Graph, seed: int, _budget: Budget) -> Sampler:
    evidence = replace(problem.evidence, edge_costs=problem.evidence.edge_costs + EDGE_SURCHARGE)
    target = Target(evidence, demands_of(problem, TRUE))
    start = states_of(best.reordered(problem.variables))
    runs = (Replicas(target, start, (seed, at, CHAINS)) for at in range(CHAINS))
    chains = [_Chain(problem.variables, replicas) for replicas in runs]
    return Sampler(chains, PRECISION, most_rounds=max(MOST_WORK // len(start), LEAST_LIMIT))
