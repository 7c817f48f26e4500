"""Graphs drawn by how well they fit the facts: Gibbs sampling over pairs, with parallel tempering.

A graph's probability is proportional to exp(-cost / temperature - the prior costs of its edges). Each chain
keeps replicas at higher temperatures, and swaps graphs with them to move between modes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import Budget, StopFlag
from satcausal.compiled import inline, jit, stopped
from satcausal.engines.facts.bounds import bound_node, bound_probes
from satcausal.engines.facts.domains import VALUES
from satcausal.engines.facts.layout import FactBits, lay_out
from satcausal.engines.facts.probing import find_losses
from satcausal.engines.facts.space import Space
from satcausal.engines.facts.structure import Structure, list_probes
from satcausal.engines.facts.workspace import NODE, NodeWorkspace, new_workspace
from satcausal.engines.sampling import CHAINS, Sampler
from satcausal.errors import InputError, SolverError
from satcausal.evidence.facts import Facts
from satcausal.graphs.graph import Graph
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.knowledge.statements import TRUE, survives_deletion
from satcausal.problem import Problem

# These two lines were chosen on simulations, and benchmarks/verdicts.py measures the calibration on others.
TESTS_PER_DEGREE = 2  # the temperature is a pair's tests over this, since they share rows and repeat errors
EDGE_ODDS, CONFOUNDER_ODDS = 3, 0.25  # the prior odds of an edge are this over the number of other variables
# The ratio between neighbouring replicas' temperatures, unless that would take more than the most replicas.
# A larger ratio needs fewer of them, but fewer swaps are accepted.
HEATING, MOST_REPLICAS = 4, 9
ROUGH_REPLICAS = 2  # replicas in a short run, which has no time to use hotter ones
# The energy of violating a hard rule. It is prohibitive, except in the last replica, which crosses such
# graphs with odds of about 1 to 12.
FORBIDDING, LENIENT = 1e99, 2.5
SWEEPS = 3  # between two recorded graphs, since successive sweeps are correlated
ROUND = 12  # graphs from each chain between two checks of the Monte Carlo error
TESTS_PER_ROUND = 20_000  # tests times graphs: with many tests a round has fewer graphs to stay short
ROUNDS_PER_REPLICA = (
    4  # the fewest before agreeing chains are believed, so that graphs can pass down the replicas
)
COST_ROUNDING = 1e-9  # the rounding error allowed in a cost, relative to the weight of a hard fact


class Weighting(NamedTuple):
    """The posterior's temperature, and the prior log odds against an arrow and against a confounder."""

    temperature: float
    edge_price: float
    confounder_price: float


def weighting(facts: Facts) -> Weighting:
    pairs = np.unique([np.minimum(facts.x, facts.y), np.maximum(facts.x, facts.y), facts.intervened], axis=1)
    tests_per_pair, others = len(facts) / max(pairs.shape[1], 1), max(len(facts.variables) - 1, EDGE_ODDS)
    temperature = max(1.0, tests_per_pair / TESTS_PER_DEGREE)
    return Weighting(temperature, math.log(others / EDGE_ODDS), math.log(others / CONFOUNDER_ODDS))


class _Model(NamedTuple):
    facts: FactBits
    structure: Structure
    root: NDArray[np.int64]
    prices: Floats  # [value]: the prior log odds against its edges
    replicas: Floats  # [replica]: its temperature, and its energy for violating a hard rule


def _replicas(space: Space, temperature: float) -> Floats:
    """The replicas' settings, coldest first.

    Without knowledge, a few extra edges lead from one good graph to another, so one warm replica is enough.
    Knowledge can block that path. Then the temperatures rise until the evidence hardly matters, and the last
    replica may violate hard rules, since the graphs that obey them need not be neighbours.
    """
    knowledge, heats = space.problem.knowledge, np.array([1.0, HEATING])
    if knowledge:
        weights = space.facts.weights[space.facts.weights < space.facts.infeasible]
        total = weights.sum() + sum(rule.weight for rule in knowledge.soft)
        top = max(total / temperature / max(len(space.root), 1), HEATING)
        heats = np.geomspace(1, top, min(math.ceil(math.log(top, HEATING)) + 1, MOST_REPLICAS - 1))
    replicas = [(temperature * heat, FORBIDDING) for heat in heats]
    return np.array(replicas + [(replicas[-1][0], LENIENT)] * bool(knowledge))


@inline
def _energy(model: _Model, cost: float, replica: int) -> float:
    """A replica's energy for a cost, which is split into its soft part and a count of hard violations."""
    broken = math.floor(cost / model.facts.hard + 0.5)
    return (cost - broken * model.facts.hard) / model.replicas[replica, 0] + broken * model.replicas[
        replica, 1
    ]


@jit
def _walk(
    model: _Model,
    workspace: NodeWorkspace,
    domains: NDArray,
    costs: NDArray,
    noise: NDArray,
    drawn: NDArray,
    stop: NDArray,
) -> None:
    """Fill `drawn` with graphs of the coldest replica. Gumbel `noise` turns each draw into a minimum."""
    facts, structure, root, prices, _ = model
    probes = workspace.probes
    for sweep in range(len(noise)):
        for replica in range(len(domains)):
            domain = domains[replica]
            for pair in range(len(root)):  # Gibbs step: free one pair, cost its values, and draw one
                domain[pair] = root[pair]
                count = list_probes(structure, facts.pairs, domain, probes, workspace.relations)
                find_losses(facts, domain, workspace, count, structure.sigma, stop)
                if stopped(stop):
                    return
                paid = bound_node(facts, domain, workspace, count == 1, structure.maximal)
                bound_probes(facts, workspace, count, paid)
                costs[replica], least = paid.least + probes.bound[NODE], math.inf
                for probe in range(NODE + 1, count):
                    value, cost = probes.value[probe], probes.bound[probe]
                    energy = (
                        _energy(model, cost, replica) + prices[value] - noise[sweep, replica, pair, value]
                    )
                    if energy < least:
                        least, costs[replica], domain[pair] = energy, cost, 1 << value
            if replica:  # propose a swap with the next colder replica
                colder, coin = replica - 1, noise[sweep, replica, len(root)]
                kept = _energy(model, costs[replica], replica) + _energy(model, costs[colder], colder)
                swapped = _energy(model, costs[replica], colder) + _energy(model, costs[colder], replica)
                if swapped - coin[0] < kept - coin[1]:
                    costs[replica], costs[colder] = costs[colder], costs[replica]
                    for pair in range(len(root)):
                        domain[pair], domains[colder, pair] = domains[colder, pair], domain[pair]
        for pair in range(len(root)):
            drawn[sweep // SWEEPS, pair] = domains[0, pair]


class _GibbsChain:
    def __init__(
        self, space: Space, weighting: Weighting, replicas: NDArray, start: Graph, random: np.random.Generator
    ) -> None:
        structure, (gate,) = space.structure([TRUE])
        structure.assumed[:], structure.circuit.goal[gate] = 0, math.inf
        structure.circuit.penalty[structure.circuit.penalty == math.inf] = space.facts.hard
        has = np.arange(VALUES)[:, None] & [FORWARD, BACKWARD, CONFOUNDED] > 0
        prices = has @ [weighting.edge_price, weighting.edge_price, weighting.confounder_price]
        self._model = _Model(space.facts, structure._replace(maximal=False), space.root, prices, replicas)
        self._space, self._random = space, random
        self._workspace = new_workspace(space.facts, one_pair=True)
        self._domains = np.tile(space.domains(start), (len(replicas), 1))
        self.draws = max(1, min(ROUND, TESTS_PER_ROUND // max(len(space.problem.evidence), 1)))
        self._costs = np.full(len(replicas), space.problem.cost(start))

    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        pairs = len(self._space.root)
        noise = self._random.gumbel(size=(self.draws * SWEEPS, len(self._domains), pairs + 1, VALUES))
        drawn = np.empty((self.draws, pairs), dtype=np.int64)
        _walk(self._model, self._workspace, self._domains, self._costs, noise, drawn, stop)
        if stop[0]:
            return None
        graphs = WeightedGraphs.from_matrices(self._space.problem.variables, *self._space.matrices(drawn))
        rounding = COST_ROUNDING * self._space.facts.hard
        if not math.isclose(
            self._space.problem.cost(graphs.graph(self.draws - 1)), self._costs[0], abs_tol=rounding
        ):
            raise SolverError("A sampled graph does not have the cost that the sampler gave it.")
        return graphs


def facts_sampler(problem: Problem[Facts], start: Graph, seed: int, _budget: Budget) -> Sampler:
    """A sampler of graphs under weighted facts. `start` is any feasible graph."""
    if not problem.evidence.in_nats:
        raise InputError("Probabilities need weights in nats. Start from a table, with the default weights.")
    facts = lay_out(problem)
    if facts is None:
        raise InputError("These facts have too many different conditioning sets. Lower max_conditioning.")
    space, prices = Space(problem, facts.without_cores(), ancestral=False), weighting(problem.evidence)
    replicas, random = _replicas(space, prices.temperature), np.random.default_rng(seed)
    # If the rules only forbid, deleting edges connects any two graphs, so a short run needs no hot replicas.
    only_forbids = all(survives_deletion(rule.formula) for rule in problem.knowledge.rules)
    chains, rough_chains = (
        [_GibbsChain(space, prices, own_replicas, start, stream) for stream in random.spawn(CHAINS)]
        for own_replicas in (replicas, replicas[:ROUGH_REPLICAS] if only_forbids else replicas)
    )
    fewest_rounds = ROUNDS_PER_REPLICA * len(replicas) * ROUND // chains[0].draws
    return Sampler(chains, fewest_rounds=fewest_rounds, rough_chains=rough_chains)
