"""Graphs drawn by how well they fit the facts: Gibbs sampling over pairs, with parallel tempering.

A graph's probability is proportional to exp(-cost / temperature - the prices of its edges). Each chain keeps
hotter copies, and swaps graphs with them to get past barriers.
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

# Chosen on simulations; benchmarks/verdicts.py measures the calibration on others.
TESTS_PER_DEGREE = 2  # of temperature, since a pair's tests share their rows and repeat each other
EDGE_ODDS, CONFOUNDER_ODDS = 3, 0.25  # divided by the number of other variables
HEATING, MOST_COPIES = 4, 9  # the step in temperature between copies, unless that would take more of them
ROUGH_COPIES = 2
FORBIDDING, LENIENT = 1e99, 2.5  # prices of breaking a hard rule
SWEEPS = 3  # between two graphs that are counted
ROUND = 12  # graphs from each chain between two looks at the errors
TESTS_PER_ROUND = 20_000  # tests times graphs: with many tests a round has fewer graphs to stay short
ROUNDS_PER_COPY = 4  # before chains that agree are believed


class Weighting(NamedTuple):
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
    prices: Floats  # [value]
    ladder: Floats  # [copy]: its temperature, and its price for breaking a hard rule


def _ladder(space: Space, temperature: float) -> Floats:
    """Without knowledge, a few spare edges lead from one good graph to another, so a warm copy is enough.

    Knowledge can bar that way. Then the copies go on until one hardly feels the evidence, and the last of all
    may break hard rules, as the graphs that obey them need not be neighbours.
    """
    knowledge, heats = space.problem.knowledge, np.array([1.0, HEATING])
    if knowledge:
        weights = space.facts.weights[space.facts.weights < space.facts.hard / 2]
        total = weights.sum() + sum(rule.weight for rule in knowledge.soft)
        top = max(total / temperature / max(len(space.root), 1), HEATING)
        heats = np.geomspace(1, top, min(math.ceil(math.log(top, HEATING)) + 1, MOST_COPIES - 1))
    ladder = [(temperature * heat, FORBIDDING) for heat in heats]
    return np.array(ladder + [(ladder[-1][0], LENIENT)] * bool(knowledge))


@inline
def _energy(model: _Model, cost: float, copy: int) -> float:
    broken = math.floor(cost / model.facts.hard + 0.5)
    return (cost - broken * model.facts.hard) / model.ladder[copy, 0] + broken * model.ladder[copy, 1]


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
    """Fill `drawn` with graphs of the cold copy. Gumbel `noise` turns each random choice into a minimum."""
    facts, structure, root, prices, _ = model
    probes = workspace.probes
    for sweep in range(len(noise)):
        for copy in range(len(domains)):
            domain = domains[copy]
            for pair in range(len(root)):
                domain[pair] = root[pair]
                count = list_probes(structure, facts.pairs, domain, probes, workspace.relations)
                find_losses(facts, domain, workspace, count, structure.sigma, stop)
                if stopped(stop):
                    return
                paid = bound_node(facts, domain, workspace, count == 1, structure.maximal)
                bound_probes(facts, workspace, count, paid)
                costs[copy], least = paid.least + probes.bound[NODE], math.inf
                for probe in range(NODE + 1, count):
                    value, cost = probes.value[probe], probes.bound[probe]
                    energy = _energy(model, cost, copy) + prices[value] - noise[sweep, copy, pair, value]
                    if energy < least:
                        least, costs[copy], domain[pair] = energy, cost, 1 << value
            if copy:
                colder, coin = copy - 1, noise[sweep, copy, len(root)]
                kept = _energy(model, costs[copy], copy) + _energy(model, costs[colder], colder)
                swapped = _energy(model, costs[copy], colder) + _energy(model, costs[colder], copy)
                if swapped - coin[0] < kept - coin[1]:
                    costs[copy], costs[colder] = costs[colder], costs[copy]
                    for pair in range(len(root)):
                        domain[pair], domains[colder, pair] = domains[colder, pair], domain[pair]
        for pair in range(len(root)):
            drawn[sweep // SWEEPS, pair] = domains[0, pair]


class _GibbsChain:
    def __init__(
        self, space: Space, weighting: Weighting, ladder: NDArray, start: Graph, random: np.random.Generator
    ) -> None:
        structure, (gate,) = space.structure([TRUE])
        structure.assumed[:], structure.circuit.goal[gate] = 0, math.inf
        structure.circuit.penalty[structure.circuit.penalty == math.inf] = space.facts.hard
        has = np.arange(VALUES)[:, None] & [FORWARD, BACKWARD, CONFOUNDED] > 0
        prices = has @ [weighting.edge_price, weighting.edge_price, weighting.confounder_price]
        self._model = _Model(space.facts, structure._replace(maximal=False), space.root, prices, ladder)
        self._space, self._random = space, random
        self._workspace = new_workspace(space.facts, one_pair=True)
        self._domains = np.tile(space.domains(start), (len(ladder), 1))
        self.draws = max(1, min(ROUND, TESTS_PER_ROUND // max(len(space.problem.evidence), 1)))
        self._costs = np.full(len(ladder), space.problem.cost(start))

    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        pairs = len(self._space.root)
        noise = self._random.gumbel(size=(self.draws * SWEEPS, len(self._domains), pairs + 1, VALUES))
        drawn = np.empty((self.draws, pairs), dtype=np.int64)
        _walk(self._model, self._workspace, self._domains, self._costs, noise, drawn, stop)
        if stop[0]:
            return None
        graphs = WeightedGraphs.from_matrices(self._space.problem.variables, *self._space.matrices(drawn))
        rounding = 1e-9 * self._space.facts.hard
        if not math.isclose(
            self._space.problem.cost(graphs.graph(self.draws - 1)), self._costs[0], abs_tol=rounding
        ):
            raise SolverError("A sampled graph does not have the cost that the sampler gave it.")
        return graphs


def facts_sampler(problem: Problem[Facts], start: Graph, seed: int, _budget: Budget) -> Sampler:
    """`start` is any allowed graph."""
    if not problem.evidence.in_nats:
        raise InputError("Probabilities need weights in nats. Start from a table, with the default weights.")
    facts = lay_out(problem)
    if facts is None:
        raise InputError("These facts have too many different conditioning sets. Lower max_conditioning.")
    space, prices = Space(problem, facts.without_cores(), ancestral=False), weighting(problem.evidence)
    ladder, random = _ladder(space, prices.temperature), np.random.default_rng(seed)
    # Rules that only forbid leave a way between any two graphs, and a short run could not use hot copies.
    only_forbids = all(survives_deletion(rule.formula) for rule in problem.knowledge.rules)
    chains, rough_chains = (
        [_GibbsChain(space, prices, rungs, start, stream) for stream in random.spawn(CHAINS)]
        for rungs in (ladder, ladder[:ROUGH_COPIES] if only_forbids else ladder)
    )
    fewest_rounds = ROUNDS_PER_COPY * len(ladder) * ROUND // chains[0].draws
    return Sampler(chains, fewest_rounds=fewest_rounds, rough_chains=rough_chains)
