"""The compiled search: branch and bound for the proof, and large neighbourhood search for good graphs.

One search serves any number of target formulas. A node stays open while it may hold a graph that satisfies
some target more cheaply than the best graph known for that target.

The tree is split into parts that threads search in rounds. Work is counted in probes, and the parts' results
are merged in order between rounds, so the outcome depends on neither the clock nor the number of threads.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from satcausal.budget import Budget, StopFlag
from satcausal.engines.base import Outcome
from satcausal.engines.facts.domains import Domains
from satcausal.engines.facts.space import Space
from satcausal.engines.facts.structure import Structure
from satcausal.engines.facts.tree import WORK, OpenNodes, explore
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula
from satcausal.problem import just_below, tie
from satcausal.threads import on_all_cores

FIRST_TURN = 70  # work per pair of variables: about one dive of the tree
TURN_GROWTH = 1.5  # geometric, so that easy problems end early and hard ones switch seldom
NEIGHBOURHOOD_WORK = 3000  # settles most neighbourhoods; the others are better left for a new one
CALL_WORK = 150  # setting up a small search takes about as long as this many probes
LEAST_LOCAL_SHARE = 0.1  # of a turn, to which neighbourhood search falls while it finds nothing
PROOF_FIRST_PAIRS = 70  # with more pairs, one dive of the proof tree takes too long to come first
ROUND_WORK = 6000  # per part: some milliseconds, beside which starting threads costs little
ROUNDS_PER_TURN = 2  # at least; so a quick search stays in one part, where depth first finds graphs soonest
MOST_PARTS, MOST_STACK_BYTES = 64, 2**28  # enough parts to keep many threads busy, within 256 MB of stacks


class _Part(NamedTuple):
    """A share of the open nodes, which one thread searches."""

    structure: Structure
    nodes: OpenNodes

    @classmethod
    def of(cls, structure: Structure, nodes: OpenNodes) -> "_Part":
        """A part with its own scratch space for the circuit. The goals stay shared."""
        circuit = structure.circuit._replace(truth=structure.circuit.truth.copy())
        return cls(structure._replace(circuit=circuit), nodes)


class Search:
    """Seeks each target's cheapest graph below `cutoff`. A target is done once its graph costs `floor`.

    With `underlying`, the MAGs of `space` stand in for that space's graphs, and each good one is searched
    for a graph that satisfies the formulas.
    """

    def __init__(
        self,
        space: Space,
        targets: Sequence[Formula],
        *,
        underlying: Space | None,
        cutoff: float,
        floor: float,
        seed: int,
    ) -> None:
        self._space, self._graphs = space, underlying or space
        self._facts, self._targets, self._cutoff, self._floor = space.facts, targets, cutoff, floor
        self._exact, self._gates = self._graphs.structure(targets)
        self._goals = self._exact.circuit.goal
        self._goals[self._gates] = just_below(min(cutoff, self._facts.infeasible))
        self._structure = underlying.for_mags(self._exact) if underlying else self._exact
        self._best: list[tuple[Graph | None, float]] = [(None, math.inf)] * len(targets)
        self._centres = [space.domains(Graph(space.problem.variables))] * len(targets)
        root = OpenNodes.of(space.root)
        self._proofs = [[_Part.of(self._structure, root)]]  # each alone covers all the graphs
        self._unseen = 0.0  # no graph that a proof has yet to reach costs less
        self._most_parts = min(MOST_PARTS, MOST_STACK_BYTES // max(root.domains.nbytes, 1))
        self._random = np.random.default_rng(seed)
        self._turn, self._local_share, self._finds = FIRST_TURN * (len(space.root) + 1), 1.0, 0

    def race_all_graphs(self) -> None:
        """Share the work with a second proof, over the underlying graphs themselves. Either one is enough."""
        self._proofs.append([_Part.of(self._exact, OpenNodes.of(self._graphs.root))])

    def start_from(self, graph: Graph) -> None:
        """Search around this graph for the targets that have none yet, and keep it where it is best."""
        domains = self._space.domains(graph)
        self._centres = [
            centre if best[0] else domains for centre, best in zip(self._centres, self._best, strict=True)
        ]
        own = domains if self._graphs is self._space else self._graphs.domains(graph)
        self._advance([_Part(self._exact, OpenNodes.of(own))], 1, np.zeros(1, dtype=np.uint8))

    def run(self, budget: Budget, turns: float = math.inf) -> list[Outcome]:
        """Alternate between proving and improving, in ever longer turns."""

        def work(stop: StopFlag) -> None:
            if len(self._space.root) > PROOF_FIRST_PAIRS:
                self._improve(self._turn, stop)
            taken = 0
            while taken < turns and not self._finished and not stop[0]:
                for proof in self._proofs:
                    self._prove(proof, self._turn, stop)
                self._improve(self._turn * self._local_share, stop)
                self._turn, taken = int(self._turn * TURN_GROWTH), taken + 1

        def report() -> None:
            budget.report(*(self._outcomes()[0][1:] if len(self._targets) == 1 else (math.inf, -math.inf)))

        budget.run(work, report)
        return self._outcomes()

    @property
    def _satisfied(self) -> bool:
        """Whether every target's goal is below the least cost that any graph can have."""
        return bool(self._goals.max() <= self._facts.offset - tie(0))

    @property
    def _finished(self) -> bool:
        return not all(self._proofs) or self._satisfied

    def _outcomes(self) -> list[Outcome]:
        offset = self._facts.offset
        unseen = max(self._unseen, offset)
        bound = min(self._cutoff, unseen if unseen < self._facts.infeasible else math.inf)
        # A target that stopped at the floor left the tree before the bound was complete for it.
        return [
            Outcome(graph, cost, min(cost, bound if self._goals[gate] > -math.inf else offset))
            for (graph, cost), gate in zip(self._best, self._gates, strict=True)
        ]

    def _parts_for(self, work: float) -> int:
        return max(1, min(self._most_parts, int(work / (ROUNDS_PER_TURN * ROUND_WORK))))

    def _prove(self, parts: list[_Part], work: int, stop: StopFlag) -> None:
        """Advance a proof by this much work, splitting its parts as more are wanted."""
        wanted = self._parts_for(work)
        while work > 0 and not self._finished and not stop[0]:
            while (
                len(parts) < wanted and (tallest := max(parts, key=lambda p: p.nodes.height)).nodes.height > 1
            ):
                parts.append(_Part.of(tallest.structure, tallest.nodes.split_off()))
            before = sum(part.nodes.work for part in parts)
            unfinished = self._advance(parts, min(work, ROUND_WORK), stop)
            work -= sum(part.nodes.work for part in parts) - before
            parts[:] = [part for part in parts + unfinished if part.nodes.height]
            self._unseen = max(self._unseen, min((part.nodes.bound for part in parts), default=math.inf))

    def _improve(self, work: float, stop: StopFlag) -> None:
        """Search neighbourhoods of the best graphs. Its share of the next turn halves if it finds nothing."""
        before, at_once = self._finds, self._parts_for(work)
        while work > 0 and not self._finished and not stop[0]:
            open_targets = np.flatnonzero(self._goals[self._gates] > -math.inf)
            centres = [self._centres[at] for at in self._random.choice(open_targets, at_once)]
            roots = (self._space.neighbourhood(centre, self._random) for centre in centres)
            parts = [_Part.of(self._structure, OpenNodes.of(root)) for root in roots]
            self._advance(parts, NEIGHBOURHOOD_WORK, stop)
            work -= sum(part.nodes.work + CALL_WORK for part in parts)
        self._local_share = 1.0 if self._finds > before else max(self._local_share / 2, LEAST_LOCAL_SHARE)

    def _advance(self, parts: Sequence[_Part], work: int, stop: StopFlag) -> list[_Part]:
        """Give each part this much work. Return the unfinished searches for graphs under the MAGs found."""

        def next_cost(job: tuple[_Part, int]) -> float:
            part, until = job
            with self._space.workspace() as workspace:
                return explore(self._facts, part.structure, workspace, part.nodes, until, stop)

        jobs, unfinished = [(part, part.nodes.work + work) for part in parts], []
        while jobs and not self._satisfied:
            costs = on_all_cores(next_cost, jobs)
            for (part, _), cost in zip(jobs, costs, strict=True):
                if cost < math.inf and part.structure.stands_in:
                    unfinished += self._search_below(part, cost, stop)
                elif cost < math.inf:
                    self._keep(cost, part.nodes.last_found)
            jobs = [job for job, cost in zip(jobs, costs, strict=True) if cost < math.inf]
        return unfinished

    def _search_below(self, part: _Part, cost: float, stop: StopFlag) -> list[_Part]:
        """Search the graphs that have the MAG that the part has just found, starting with the MAG itself."""
        found = part.nodes.last_found
        others = self._graphs.underlying(found, part.structure)
        below = _Part.of(self._exact, OpenNodes.of(others, found & self._graphs.root, bound=cost))
        self._advance([below], NEIGHBOURHOOD_WORK, stop)
        part.nodes.counters[WORK] += below.nodes.work + CALL_WORK
        return [below] if below.nodes.height else []

    def _keep(self, cost: float, domains: Domains) -> None:
        """Record this graph for each target that it satisfies and improves."""
        beaten = np.flatnonzero(cost < self._goals[self._gates]).tolist()
        graph, separation = self._graphs.graph(domains), self._space.problem.separation
        improved = [at for at in beaten if self._targets[at].holds(graph, separation)]
        if improved and self._graphs is not self._space:
            domains = self._space.domains(graph)
        for at in improved:
            self._best[at], self._centres[at] = (graph, cost), domains
            self._goals[self._gates[at]] = just_below(cost) if just_below(cost) > self._floor else -math.inf
        self._finds += len(improved)
