"""The compiled search: a proof tree, and neighbourhood search for the good graphs that prune it.

One search serves any number of target formulas. A node lives while it may hold a graph that satisfies some
target more cheaply than the best graph known for that target.
"""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from satcausal.budget import Budget, StopFlag
from satcausal.engines.base import Outcome
from satcausal.engines.facts.probing import Probes, new_probes
from satcausal.engines.facts.space import Domains, Space
from satcausal.engines.facts.structure import Structure
from satcausal.engines.facts.tree import HEIGHT, WORK, Tree, explore
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula
from satcausal.problem import shaved, tie
from satcausal.threads import cores

FIRST_TURN = 60  # work for the first turn, per pair of variables
NEIGHBOURHOOD_WORK = 2500
LEAST_LOCAL_SHARE = 0.15
PROOF_FIRST_PAIRS = 70  # with more pairs, one dive of the proof tree takes too long to come first
SHARED_WORK = 4000  # per core, between two chances to even out the cores' trees


class _Prover(NamedTuple):
    """One core's part of the proof, and its scratch space."""

    tree: Tree
    structure: Structure
    probes: Probes


class Search:
    """Graphs are wanted below `cutoff`, and a target is done once it has one that costs `floor`."""

    def __init__(
        self, space: Space, targets: Sequence[Formula], cutoff: float, floor: float, seed: int
    ) -> None:
        self._space, self._targets, self._cutoff, self._floor = space, targets, cutoff, floor
        structure, self._gates = space.structure(targets)
        self._goals = structure.circuit.goal
        self._goals[self._gates] = shaved(min(cutoff, space.lanes.hard / 2))
        self._best: list[tuple[Graph | None, float]] = [(None, math.inf)] * len(targets)
        self._centres = [space.domains(Graph(space.problem.variables))] * len(targets)
        self._provers = [_Prover(Tree.rooted_at(space.root), structure, space.probes)]
        self._keeping = threading.Lock()
        self._random = np.random.default_rng(seed)
        self._turn, self._local_share, self._finds = FIRST_TURN * (len(space.root) + 1), 1.0, 0

    def start_from(self, graph: Graph) -> None:
        """Search around this graph for the targets that have none yet, and keep it where it is best."""
        domains = self._space.domains(graph)
        self._centres = [
            centre if best[0] else domains for centre, best in zip(self._centres, self._best, strict=True)
        ]
        self._advance(self._provers[0]._replace(tree=Tree.rooted_at(domains)), 1, np.zeros(1, dtype=np.uint8))

    @property
    def finished(self) -> bool:
        exhausted = not any(prover.tree.counters[HEIGHT] for prover in self._provers)
        return exhausted or self._goals.max() <= self._space.lanes.offset - tie(0)

    @property
    def outcomes(self) -> list[Outcome]:
        lanes = self._space.lanes
        unseen = max(min(prover.tree.bound for prover in self._provers), lanes.offset)
        bound = min(self._cutoff, unseen if unseen < lanes.hard / 2 else math.inf)
        # A target that stopped at the floor left the tree before the bound was complete for it.
        return [
            Outcome(graph, cost, min(cost, bound if self._goals[gate] > -math.inf else lanes.offset))
            for (graph, cost), gate in zip(self._best, self._gates, strict=True)
        ]

    def _advance(self, prover: _Prover, work: int, stop: StopFlag) -> None:
        tree, structure, probes = prover
        until = tree.counters[WORK] + work
        while not self.finished:
            cost, domains = explore(self._space.lanes, structure, probes, tree, until, stop)
            if cost == math.inf:
                return
            with self._keeping:
                self._keep(cost, domains.copy())

    def _prove(self, work: int, stop: StopFlag) -> None:
        """A long table takes all cores. A single question stays on one, so that its graph repeats."""
        if len(self._targets) == 1 or work < 2 * SHARED_WORK:
            self._advance(self._provers[0], work, stop)
            return
        while len(self._provers) < cores():
            structure, tree = self._provers[0].structure, Tree.rooted_at(self._space.root)
            tree.counters[HEIGHT] = 0
            circuit = structure.circuit._replace(
                truth=structure.circuit.truth.copy()
            )  # the goals stay shared
            self._provers.append(
                _Prover(tree, structure._replace(circuit=circuit), new_probes(self._space.lanes))
            )
        with ThreadPoolExecutor(len(self._provers)) as pool:
            while work > 0 and not self.finished and not stop[0]:
                for tree, *_ in self._provers:
                    fullest = max(
                        (each.tree for each in self._provers), key=lambda each: each.counters[HEIGHT]
                    )
                    if not tree.counters[HEIGHT] and fullest.counters[HEIGHT] > 1:
                        tree.take_from(fullest)
                list(pool.map(lambda prover: self._advance(prover, SHARED_WORK, stop), self._provers))
                work -= SHARED_WORK

    def _keep(self, cost: float, domains: Domains) -> None:
        graph = self._space.graph(domains)
        for at in np.flatnonzero(cost < self._goals[self._gates]).tolist():
            if self._targets[at].holds(graph, self._space.problem.separation):
                self._best[at], self._centres[at], self._finds = (graph, cost), domains, self._finds + 1
                self._goals[self._gates[at]] = shaved(cost) if shaved(cost) > self._floor else -math.inf

    def _improve(self, work: float, stop: StopFlag) -> None:
        before = self._finds
        while work > 0 and not self.finished and not stop[0]:
            open_targets = np.flatnonzero(self._goals[self._gates] > -math.inf)
            centre = self._centres[open_targets[self._random.integers(len(open_targets))]]
            tree = Tree.rooted_at(self._space.neighbourhood(centre, self._random))
            self._advance(self._provers[0]._replace(tree=tree), NEIGHBOURHOOD_WORK, stop)
            work -= tree.counters[WORK] + NEIGHBOURHOOD_WORK / 20
        self._local_share = 1.0 if self._finds > before else max(self._local_share / 2, LEAST_LOCAL_SHARE)

    def run(self, budget: Budget, turns: float = math.inf) -> list[Outcome]:
        """Alternate between proving and improving, in ever longer turns."""

        def work(stop: StopFlag) -> None:
            if len(self._space.root) > PROOF_FIRST_PAIRS:
                self._improve(self._turn, stop)
            taken = 0
            while taken < turns and not self.finished and not stop[0]:
                self._prove(self._turn, stop)
                self._improve(self._turn * self._local_share, stop)
                self._turn, taken = self._turn * 3 // 2, taken + 1

        def report() -> None:
            budget.report(*(self.outcomes[0][1:] if len(self._targets) == 1 else (math.inf, -math.inf)))

        budget.run(work, report)
        return self.outcomes
