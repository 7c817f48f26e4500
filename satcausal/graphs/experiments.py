"""Which variable to intervene on next: the minimax criterion of He and Geng (2008)."""

from typing import NamedTuple

from satcausal.errors import InputError
from satcausal.graphs.bitsets import members
from satcausal.graphs.equivalence import Pattern, closed_pattern
from satcausal.graphs.graph import CPDAG_KINDS, Graph


class Experiment(NamedTuple):
    target: str
    settled: int  # the number of undirected edges that it orients in the worst case
    remaining: int  # the number that stay undirected in that case


def _open_edges(pattern: Pattern) -> int:
    return sum(map(int.bit_count, pattern.undirected)) // 2


def _most_left_open(closed: Pattern, target: int) -> int:
    """The most edges that can stay undirected, by branch and bound over the experiment's outcomes.

    An outcome is a direction for each edge at the target.
    """
    most, pending = 0, [closed]
    while pending:
        pattern = pending.pop()
        around = pattern.undirected[target]
        bound = _open_edges(pattern) - around.bit_count()
        if bound > most and around:
            pending += pattern.branches(target, next(members(around)))
        else:
            most = max(most, bound)
    return most


def rank_experiments(graph: Graph) -> list[Experiment]:
    """Every single intervention on a class of DAGs, best first, by what it settles in the worst case."""
    if not graph.kinds <= CPDAG_KINDS:
        raise InputError(
            'Experiments are ranked on a class of DAGs. Use learn, or discover with model="dag".'
        )
    closed = closed_pattern(graph)
    total = _open_edges(closed)
    left = [_most_left_open(closed, target) for target in range(len(graph.nodes))]
    ranking = [Experiment(name, total - count, count) for name, count in zip(graph.nodes, left, strict=True)]
    return sorted(ranking, key=lambda experiment: (experiment.remaining, experiment.target))
