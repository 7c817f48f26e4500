"""The compiled search for one formula: a proof tree, and neighbourhood search for good graphs to prune it."""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget, StopFlag
from satcausal.engines.base import Outcome
from satcausal.engines.circuit import INSEPARABLE, NEIGHBOURS, build_circuit
from satcausal.engines.facts.lanes import Lanes
from satcausal.engines.facts.probing import BACKWARD, CONFOUNDED, FORWARD, NO_EDGE, Probes
from satcausal.engines.facts.structure import WITH_BACKWARD, WITH_CONFOUNDED, WITH_FORWARD, Structure
from satcausal.engines.facts.tree import HEIGHT, WORK, Tree, explore
from satcausal.evidence.facts import Facts
from satcausal.graphs.ancestral import mag
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Ancestor, And, Formula, all_of
from satcausal.problem import Problem, tie

SINGLE_EDGES = sum(1 << value for value in (0, FORWARD, BACKWARD, CONFOUNDED))
FIRST_TURN = 60  # work for the first turn, per pair of variables
NEIGHBOURHOOD_WORK = 2500
LEAST_LOCAL_SHARE = 0.15
PROOF_FIRST_PAIRS = 70  # with more pairs, one dive of the proof tree takes too long to come first


class Search:
    """With `ancestral`, only maximal ancestral graphs are searched."""

    def __init__(
        self,
        problem: Problem[Facts],
        lanes: Lanes,
        probes: Probes,
        formula: Formula,
        ancestral: bool,
        seed: int,
        *,
        cutoff: float,
        floor: float,
    ) -> None:
        self._problem, self._lanes, self._probes = problem, lanes, probes
        self._formula = all_of([formula, problem.knowledge.hard])
        self._ancestral, self._floor = ancestral, floor
        self._structure = self._build_structure()
        self._root = self._root_domain()
        self._proof = Tree.rooted_at(self._root)
        self._random = np.random.default_rng(seed)
        self._centre = np.full_like(self._root, NO_EDGE)  # the graph that neighbourhoods surround
        self._cutoff = cutoff
        self._turn, self._local_share = FIRST_TURN * (len(self._root) + 1), 1.0
        self._best: tuple[Graph | None, float] = None, math.inf

    def _build_structure(self) -> Structure:
        problem, names = self._problem, self._problem.variables
        demanded = self._formula.parts if isinstance(self._formula, And) else (self._formula,)
        soft = [(rule.formula, rule.weight) for rule in problem.knowledge.soft]
        circuit = build_circuit([*((part, math.inf) for part in demanded), *soft], names)
        if self._ancestral:  # in a maximal graph the two agree, and adjacency is decided far sooner
            circuit.gates[circuit.gates[:, 0] == INSEPARABLE, 0] = NEIGHBOURS
        assumed = np.zeros(len(names), dtype=np.int64)
        for part in demanded:
            if isinstance(part, Ancestor):
                assumed[names.index(part.a)] |= 1 << names.index(part.b)
        cyclic = problem.model == "cyclic"
        maximal, sigma = self._ancestral or problem.model == "dag", cyclic and problem.separation == "sigma"
        return Structure(not cyclic, self._ancestral, maximal, sigma, assumed, circuit)

    def _root_domain(self) -> NDArray[np.int64]:
        domain = np.full(len(self._lanes.pairs), SINGLE_EDGES if self._ancestral else 255)
        if self._problem.model != "cyclic":
            domain &= ~(WITH_FORWARD & WITH_BACKWARD)
        limits = self._problem.edge_limits
        a, b = self._lanes.pairs.T
        for values, allowed, required in (
            (WITH_FORWARD, limits.may_cause[a, b], limits.must_cause[a, b]),
            (WITH_BACKWARD, limits.may_cause[b, a], limits.must_cause[b, a]),
            (WITH_CONFOUNDED, limits.may_confound[a, b], False),
        ):
            domain &= np.where(required, values, np.where(allowed, 255, ~values))
        return domain

    def start_from(self, graph: Graph) -> None:
        graph = (mag(graph) if self._ancestral else graph).reordered(self._problem.variables)
        a, b = self._lanes.pairs.T
        value = (
            FORWARD * graph.directed[a, b]
            + BACKWARD * graph.directed[b, a]
            + CONFOUNDED * graph.bidirected[a, b]
        )
        self._centre = 1 << value

    def _graph(self, domain: NDArray) -> Graph:
        names = self._problem.variables
        edges = []
        for (a, b), value in zip(self._lanes.pairs.tolist(), domain.tolist(), strict=True):
            if value != NO_EDGE:
                edges += [(names[a], names[b], "-->")] * bool(value & WITH_FORWARD)
                edges += [(names[b], names[a], "-->")] * bool(value & WITH_BACKWARD)
                edges += [(names[a], names[b], "<->")] * bool(value & WITH_CONFOUNDED)
        return Graph(names, edges)

    @property
    def finished(self) -> bool:
        found_enough = self._best[0] is not None and self._best[1] <= self._floor + tie(self._floor) / 10
        return found_enough or not self._proof.counters[HEIGHT] or self._lanes.offset == math.inf

    @property
    def outcome(self) -> Outcome:
        graph, cost = self._best
        unseen = max(self._proof.bound, self._lanes.offset)
        return Outcome(
            graph, cost, min(cost, self._cutoff, unseen if unseen < self._lanes.hard / 2 else math.inf)
        )

    def _advance(self, tree: Tree, work: int, stop: StopFlag) -> None:
        until = tree.counters[WORK] + work
        while not self.finished:
            cutoff = min(self._best[1], self._cutoff, self._lanes.hard / 2)
            cutoff -= tie(cutoff) / 10  # or rounding would let every equivalent graph through
            cost, domain = explore(self._lanes, self._structure, self._probes, tree, cutoff, until, stop)
            if cost == math.inf:
                return
            graph = self._graph(domain)
            if self._formula.holds(graph, self._problem.separation):  # it may not, if it is not maximal
                self._best, self._centre = (graph, cost), domain.copy()

    def _neighbourhood(self) -> NDArray[np.int64]:
        """The centre with a few pairs freed: those of one or two nodes, or those within a linked group."""
        size, (a, b) = len(self._problem.variables), self._lanes.pairs.T
        chosen = np.zeros(size, dtype=bool)
        if self._random.random() < 0.5:
            chosen[self._random.integers(size, size=1 + (size < 12))] = True
            free = chosen[a] | chosen[b]
        else:
            for _ in range(min(5, size - 1)):
                leaving = np.flatnonzero((chosen[a] != chosen[b]) & (self._centre != NO_EDGE))
                if len(leaving) and self._random.random() < 0.8:
                    chosen[self._lanes.pairs[self._random.choice(leaving)]] = True
                else:
                    chosen[self._random.integers(size)] = True
            free = chosen[a] & chosen[b]
        return np.where(free | (self._centre & self._root == 0), self._root, self._centre)

    def _improve(self, work: float, stop: StopFlag) -> None:
        before = self._best[1]
        while work > 0 and not self.finished and not stop[0]:
            tree = Tree.rooted_at(self._neighbourhood())
            self._advance(tree, NEIGHBOURHOOD_WORK, stop)
            work -= tree.counters[WORK] + NEIGHBOURHOOD_WORK / 20
        self._local_share = 1.0 if self._best[1] < before else max(self._local_share / 2, LEAST_LOCAL_SHARE)

    def run(self, budget: Budget, turns: float = math.inf) -> Outcome:
        """Alternate between proving and improving, in ever longer turns."""

        def work(stop: StopFlag) -> None:
            never = np.zeros_like(stop)  # the first graph comes even if time is up
            self._advance(
                Tree.rooted_at(np.where(self._centre & self._root, self._centre, self._root)), 1, never
            )
            if len(self._root) > PROOF_FIRST_PAIRS:
                self._improve(self._turn, stop)
            taken = 0
            while taken < turns and not self.finished and not stop[0]:
                self._advance(self._proof, self._turn, stop)
                self._improve(self._turn * self._local_share, stop)
                self._turn, taken = self._turn * 3 // 2, taken + 1

        budget.run(work, lambda: budget.report(*self.outcome[1:]))
        return self.outcome
