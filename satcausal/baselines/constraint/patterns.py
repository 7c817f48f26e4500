"""Builds one DAG from a skeleton and its separating sets, even where the tests conflict."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from satcausal.baselines.constraint.separators import Separators, evidence
from satcausal.graphs.bitsets import members, reachable, rows_of
from satcausal.graphs.equivalence import Pattern
from satcausal.graphs.graph import Matrix

Triple = tuple[int, int, int]  # a, middle, b; a < b, and the two are not adjacent
ColliderCost = Callable[[int, int, int], float]  # the signature of `Triples.collider_cost`
TIE_BREAK = 1e-6  # so small that undecided triples only break ties between the decided ones


class Triples:
    """The unshielded triples of a skeleton. In a collider, the ends' separating set lacks the middle.

    If the ends stay independent with the middle added, the tests leave the triple `undecided`, as in the
    conservative PC of Ramsey, Zhang and Spirtes (2006).
    """

    def __init__(self, linked: Matrix, separators: Separators) -> None:
        found = ((each, separators.separating_set(each[0], each[2])) for each in unshielded(rows_of(linked)))
        sets = {triple: given for triple, given in found if given is not None}
        toggled = [sorted(set(given) ^ {triple[1]}) for triple, given in sets.items()]
        width = max(map(len, toggled), default=0)
        padded = [given + [-1] * (width - len(given)) for given in toggled]
        log_p = separators.log_p([triple[0] for triple in sets], [triple[2] for triple in sets], padded)
        # The strength is -ln p of the ends' test once the middle is added to or taken from their set.
        self.strength = dict(zip(sets, evidence(log_p).tolist(), strict=True))
        lacking = [triple for triple, given in sets.items() if triple[1] not in given]
        self._level = separators.level
        self.undecided = {triple for triple in lacking if self.strength[triple] < -separators.level}
        self.is_collider = {t: t[1] not in given for t, given in sets.items() if t not in self.undecided}
        self.colliders = [triple for triple in lacking if triple not in self.undecided]

    def collider_cost(self, middle: int, new: int, old: int) -> float:
        """The evidence against the colliders that `new` parents form with each other and the `old` ones."""
        triples = {(min(a, b), middle, max(a, b)) for a in members(new) for b in members(new | old)}
        against = sum(self.strength[each] for each in sorted(triples) if not self.is_collider.get(each, True))
        # Where some undecided triple must be a collider, the tests choose it, not the order of the names.
        doubts = (-self._level - self.strength[each] for each in sorted(triples & self.undecided))
        return against + TIE_BREAK * sum(doubts)

    def overruled(self, into: Sequence[int]) -> list[Triple]:
        """The triples on which a graph differs from the tests. `into[v]` holds each w with w *-> v."""
        return [
            (a, middle, b)
            for (a, middle, b), collider in self.is_collider.items()
            if collider != bool(into[middle] >> a & into[middle] >> b & 1)
        ]


def unshielded(adjacent: Sequence[int]) -> Iterator[Triple]:
    for middle, around in enumerate(adjacent):
        for b in members(around):
            for a in members(around & ~adjacent[b] & (1 << b) - 1):
                yield a, middle, b


def can_direct(pattern: Pattern, a: int, b: int) -> bool:
    """Whether a --> b makes no cycle."""
    return not reachable(pattern.children, 1 << b) >> a & 1


def direct_known(pattern: Pattern, arrows: Matrix) -> list[tuple[int, int]]:
    """Orient the undirected edges among `arrows`. Return the arrows that would close a cycle."""
    refused = []
    for a, b in np.argwhere(arrows).tolist() if arrows.any() else ():
        if not can_direct(pattern, a, b):
            refused.append((a, b))
        elif pattern.undirected[a] >> b & 1:
            pattern.orient(a, b)
    return refused


def completed(pattern: Pattern, collider_cost: ColliderCost) -> Pattern:
    """Orient every edge without a cycle. Any new collider is the one with the least evidence against it."""
    dag = pattern.copy()
    left = dag.remove_sinks((1 << len(dag.adjacent)) - 1)
    while left:
        sinks = [node for node in members(left) if not dag.children[node] & left]
        sink = min(sinks, key=lambda node: collider_cost(node, dag.undirected[node], dag.parents[node]))
        for neighbour in members(dag.undirected[sink]):
            dag.orient(neighbour, sink)
        left = dag.remove_sinks(left ^ 1 << sink)
    return dag


def best_dag(known: Pattern, triples: Triples) -> Pattern:
    """A DAG with the `known` arrows and the tested colliders. If they conflict, the stronger ones win."""
    pattern = known.copy()
    for a, middle, b in triples.colliders:
        for end in members((1 << a | 1 << b) & pattern.undirected[middle]):
            pattern.orient(end, middle)
    dag = pattern.extension()
    if dag is not None and not triples.overruled(dag.parents):
        return dag
    pattern = known.copy()
    for a, middle, b in sorted(triples.colliders, key=lambda triple: -triples.strength[triple]):
        ends = 1 << a | 1 << b
        new = ends & pattern.undirected[middle]
        acyclic = not reachable(pattern.children, 1 << middle) & ends
        if (
            acyclic
            and triples.collider_cost(middle, new, pattern.parents[middle]) <= triples.strength[a, middle, b]
        ):
            for end in members(new):
                pattern.orient(end, middle)
    return completed(pattern, triples.collider_cost)
