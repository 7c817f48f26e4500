"""Set up the chains: find good families around the best graph, and disperse the chains' starts from it.

The constants were chosen for the least time to match the exact sum, on tables of 16 to 20 variables.
"""

import copy
import math
from collections.abc import Iterator
from itertools import cycle, takewhile
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Words
from satcausal.budget import Budget, StopFlag
from satcausal.engines.dags.blocks import Block
from satcausal.engines.dags.cores import Found, add_families, as_cores, find_cores
from satcausal.engines.dags.state import Dag, Workspace
from satcausal.engines.dags.target import Target, target_of
from satcausal.engines.dags.walk import Pace, edges_of, walk
from satcausal.engines.families.rules.sorting import Rules
from satcausal.engines.orders.search import OrderSearch
from satcausal.engines.penalties import Penalties
from satcausal.engines.sampling import CHAINS, Sampler
from satcausal.errors import InputError
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.problem import Problem

BLOCK_SIZES = (2, 3, 4, 3, 6)  # used in turn: small blocks are cheap, and large ones reach further
BLOCKS, SWEEPS = 0.3, 2  # between two draws: blocks for each variable, and sweeps over all single edges
MOST_RULED_CHANGES = 20  # calls of `change_ruled_pairs` between two draws; each must check all the rules
FAMILIES_PER_ROUND = 500  # draws times variables, so that a round outweighs the cost of its call from Python
# Each chain is first annealed through these inverse temperatures. The starts are then overdispersed, so that
# agreement is evidence of mixing. Cores are sought around every graph on the way.
BETAS, SPREADING_DRAWS, BLOCKS_SEARCHED = (0.4, 0.6, 1.0), 8, 1.5
# On few variables, chains can recover from graphs that hardly fit at all, so they start hotter.
NARROW, NARROW_BETAS = 14, (0.01, 0.1, *BETAS)
# On more, most chains start from the local optima of further searches, with so many iterations per variable.
# An optimum that is `FAR_BEHIND` nats below the best has no weight, and a chain would only be stuck there.
SEARCHES, ITERATIONS, FAR_BEHIND = 3, 5, 20.0
FEWEST_ROUNDS = 10  # before convergence is checked
# Target standard errors. The first keeps hundreds of errors below 0.05, but is too slow on a wide table.
PRECISION, WIDE, WIDE_PRECISION = 0.0125, 30, 0.02


class _Scratch(NamedTuple):
    """One thread's scratch space."""

    space: Workspace
    rules: Penalties
    block: Block


class _Walker:
    """Moves any chain's DAG, on any thread."""

    def __init__(self, target: Target, starts: list[Graph], budget: Budget, dags: list[Dag]) -> None:
        self._target, self._nodes, self._size = target, starts[0].nodes, len(starts[0].nodes)
        self._pace = Pace(SWEEPS, self._block_sizes(BLOCKS), min(self._size, MOST_RULED_CHANGES))
        self._idle: list[_Scratch] = []
        self._found = Found.empty(self._size, len(target.first_cores))
        self._links = [np.argwhere(start.directed) for start in starts]
        budget.run(lambda stop: self._spread(dags, stop))

    def _block_sizes(self, per_variable: float) -> Words:
        count = max(math.ceil(per_variable * self._size), len(BLOCK_SIZES))
        return np.resize(np.array(BLOCK_SIZES, np.int64), count)

    def _list_cores(self) -> Block:
        self._cores = as_cores(self._found, self._size, np.concatenate(self._links))
        return Block.of(self._cores)

    def _spread(self, dags: list[Dag], stop: StopFlag) -> None:
        model, scorer, rules, first = self._target
        scorer.stop, space = stop, Workspace.of(scorer.compiled())
        children = np.repeat(np.arange(self._size), np.diff(first.first_family))
        add_families(model, space, self._found, children, first.first_parent, first.parents)
        block, searched = self._list_cores(), self._block_sizes(BLOCKS_SEARCHED)
        drawn = np.empty((SPREADING_DRAWS, *dags[0].children.shape), np.int64)
        starts = copy.deepcopy(dags)
        for beta in (*(NARROW_BETAS if self._size <= NARROW else BETAS), None):
            for dag in dags:
                find_cores(model, dag, space, self._cores, block, self._found, searched, stop)
            block = self._list_cores()
            if beta is None or stop[0]:
                break
            pace = self._pace._replace(beta=beta, sweeps=int(beta == 1))
            for dag in dags:
                walk(model, dag, space, rules, self._cores, block, pace, drawn, stop)
                self._links.append(np.column_stack(np.divmod(edges_of(dag.children[None])[1], self._size)))
        scorer.check()
        if not stop[0]:
            self._idle.append(_Scratch(space, rules, block))
        else:  # with no time to cool down, the chains would stay in poor graphs
            dags[:] = starts

    def draw(self, dag: Dag, stop: StopFlag) -> WeightedGraphs | None:
        model, scorer, penalties, _ = self._target
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = _Scratch(Workspace.of(scorer.compiled()), penalties.for_thread(), Block.of(self._cores))
        scorer.stop = stop
        drawn = np.empty((math.ceil(FAMILIES_PER_ROUND / self._size), *dag.children.shape), np.int64)
        walk(model, dag, scratch.space, scratch.rules, self._cores, scratch.block, self._pace, drawn, stop)
        self._idle.append(scratch)
        scorer.check()
        return None if stop[0] else WeightedGraphs(self._nodes, *edges_of(drawn), np.ones(len(drawn)))


class _Chain(NamedTuple):
    walker: _Walker
    dag: Dag

    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        return self.walker.draw(self.dag, stop)


def _other_optima(
    problem: Problem[FamilySource], target: Target, best: Graph, seeds: list[int], budget: Budget
) -> Iterator[Graph]:
    """Local optima of independent searches. They obey the knowledge, or their cost would be infinite."""
    if len(best.nodes) <= NARROW or problem.evidence.on_demand() is None or not target.scorer.is_compiled:
        return
    rules, limit = Rules.of(problem).sorted, problem.cost(best) + FAR_BEHIND
    for seed in takewhile(lambda _: not budget.expired, seeds):
        search = OrderSearch(target.scorer, rules.required, rules.before, seed)
        search.run(budget, ITERATIONS)
        if search.parents and problem.cost(graph := search.graph(best.nodes)) < limit:
            yield graph


def dag_sampler(problem: Problem[FamilySource], best: Graph, seed: int, budget: Budget) -> Sampler:
    """`best` may be any DAG that obeys the knowledge."""
    if problem.evidence.margin < math.inf:
        raise InputError(
            "Probabilities need every family. Save with margin=math.inf, or start from the data."
        )
    target, start = target_of(problem, budget), best.reordered(problem.variables)
    seeds = np.random.default_rng(seed).integers(1 << 63, size=CHAINS).tolist()
    starts = [start, *_other_optima(problem, target, start, seeds[:SEARCHES], budget.part(0.5))]
    dags = [target.dag(each, own) for each, own in zip(cycle(starts), seeds)]
    walker = _Walker(target, starts, budget, dags)
    precision = PRECISION if len(start.nodes) <= WIDE else WIDE_PRECISION
    return Sampler([_Chain(walker, dag) for dag in dags], precision, FEWEST_ROUNDS)
