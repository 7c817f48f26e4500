"""Redraw the directions of sampled DAGs, where a missing link may be a weak one that went undetected.

Reversing a covered edge, whose two ends have the same other parents, leads from a DAG to every equivalent
one (Chickering 1995). A weak link covers an edge as well as a real one. So each graph draws its own weak
links, and then walks by such reversals. With no weak links, the distribution stays as it was.
"""

from dataclasses import replace

import numpy as np

from satcausal.arrays import Floats, Indices, Words
from satcausal.compiled import inline, jit
from satcausal.compiled.bits import flip, has, list_members, words_for
from satcausal.compiled.random import RandomState, mixed, random_state, random_word, uniform
from satcausal.compiled.reach import reach_from
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.reasoning.equivalents import DirectionPrior
from satcausal.reasoning.sampled import truths

SWEEPS = 40  # tries at each edge; reversing a whole path takes about the square of its length
DRAWS = 400  # from each chain, so that eight give a share near 0.9 with a standard error of 0.005
MOST_EDGES = 40_000  # in one chain's draws, which bounds the time for large graphs
FEWEST_DRAWS = 25


@inline
def _is_weak(chances: Floats, key: int, a: int, b: int) -> bool:
    """Draw by a hash, so that the answer is symmetric in the pair and fixed for each `key`."""
    word = mixed(np.uint64(key + min(a, b) * len(chances) + max(a, b)))
    return bool(word / 2.0**64 < chances[a, b])


@inline
def _covers(parents: Words, chances: Floats, key: int, end: int, other: int, listed: Indices) -> bool:
    """Whether each further parent of one end is a parent of the other too, or is weakly linked to it."""
    for at in range(list_members(parents[end], listed)):
        parent = listed[at]
        if parent != other and not has(parents[other], parent) and not _is_weak(chances, key, parent, other):
            return False
    return True


@jit
def _walk(
    first_edge: Indices, edges: Indices, chances: Floats, turns: Floats, parents: Words, state: RandomState
) -> None:
    """Change `edges` in place. `turns` has the probability that a covered edge is reversed."""
    size = len(chances)
    listed, seen = np.zeros(size + 1, np.int64), np.zeros_like(parents[0])
    for graph in range(len(first_edge) - 1):
        start, end, key = first_edge[graph], first_edge[graph + 1], random_word(state)
        parents[:] = 0
        for at in range(start, end):
            flip(parents[edges[at] % size], edges[at] // size)
        for step in range(SWEEPS * (end - start)):
            at = start + step % (end - start)
            a, b = divmod(edges[at], size)
            if uniform(state) > turns[a, b]:
                continue
            if _covers(parents, chances, key, a, b, listed) and _covers(parents, chances, key, b, a, listed):
                flip(parents[b], a)
                seen[:] = 0
                reach_from(parents, parents, b, seen, listed)
                if not has(seen, a):  # no other path, so no cycle
                    a, b = b, a
                flip(parents[b], a)
                edges[at] = a * size + b


def with_weak_links(
    graphs: WeightedGraphs, prior: DirectionPrior, share: float, random: np.random.Generator
) -> WeightedGraphs:
    """Draws from the graphs, with their directions redrawn. No link is added or removed."""
    size = len(graphs.nodes)
    draws = int(np.clip(MOST_EDGES * len(graphs) // max(len(graphs.edges), 1), FEWEST_DRAWS, DRAWS))
    before = graphs.chosen(graphs.evenly_spaced(draws))
    edges, parents = before.edges.copy(), np.zeros((size, words_for(size)), np.int64)
    # Barker's acceptance rule. An arrow that knowledge or an experiment fixes is never reversed.
    turns = ~prior.is_given / (1 + np.exp(np.minimum(prior.arrow_costs.T - prior.arrow_costs, 100)))
    state = random_state(int(random.integers(1 << 63)))
    _walk(before.first_edge, edges, np.where(prior.may_link, share, 0.0), turns, parents, state)
    owner = np.repeat(np.arange(draws), np.diff(before.first_edge))
    edges = edges[np.lexsort((edges, owner))]
    # The walk allows only for the costs of single arrows. A Metropolis test then applies the other rules.
    gain = _broken_weight(before, prior) - _broken_weight(replace(before, edges=edges), prior)
    is_accepted = np.log(random.random(draws)) < gain
    return replace(before, edges=np.where(is_accepted[owner], edges, before.edges)).normalised()


def _broken_weight(graphs: WeightedGraphs, prior: DirectionPrior) -> Floats:
    broken = (np.where(truths(graphs, formula, "d"), 0.0, weight) for formula, weight in prior.rules)
    return sum(broken, np.zeros(len(graphs)))
