"""Markov equivalence of DAGs: essential graphs, Meek's rules, and the members of a class."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from satcausal.errors import InputError
from satcausal.graphs.bitsets import ancestor_sets, bits_of, is_clique, members, rows_of, union
from satcausal.graphs.graph import ARROW, Graph

Marks = NDArray[np.int8]


@dataclass(slots=True)
class Pattern:
    """A partially directed graph that is changed in place. Each list holds one bit set per node.

    A pattern is *closed* when Meek's rules orient no further edge.
    """

    adjacent: list[int]
    parents: list[int]
    children: list[int]
    undirected: list[int]

    @classmethod
    def from_marks(cls, marks: Marks) -> Self:
        adjacent, directed = marks != 0, marks == ARROW
        return cls(*map(rows_of, (adjacent, directed.T, directed, adjacent & ~directed & ~directed.T)))

    @classmethod
    def from_skeleton(cls, adjacent: Sequence[int]) -> Self:
        return cls(list(adjacent), [0] * len(adjacent), [0] * len(adjacent), list(adjacent))

    def to_graph(self, nodes: Sequence[str]) -> Graph:
        edges = [
            (nodes[a], nodes[b], kind)
            for kind, rows in (("-->", self.children), ("---", self.undirected))
            for a, row in enumerate(rows)
            for b in members(row)
        ]
        return Graph(nodes, edges)

    def copy(self) -> "Pattern":
        return Pattern(self.adjacent, self.parents.copy(), self.children.copy(), self.undirected.copy())

    def orient(self, a: int, b: int) -> int:
        """Turn a --- b into a --> b. Returns the nodes out of which Meek's rules may now direct an edge."""
        self.undirected[a] &= ~(1 << b)
        self.undirected[b] &= ~(1 << a)
        self.children[a] |= 1 << b
        self.parents[b] |= 1 << a
        return 1 << a | 1 << b | self.undirected[a] | self.undirected[b]

    def is_compelled(self, a: int, b: int) -> bool:
        """Whether one of the four rules of Meek (1995) turns a --- b into a --> b."""
        apart = ~self.adjacent[b] & ~(1 << b)
        return bool(
            self.parents[a] & apart
            or self.children[a] & self.parents[b]
            or not is_clique(self.adjacent, self.undirected[a] & self.parents[b])
            or union(self.parents, self.adjacent[a] & self.parents[b]) & self.undirected[a] & apart
        )

    def close(self, pending: int | None = None) -> None:
        """Apply Meek's rules until none fires, starting at the `pending` nodes or at all of them."""
        pending = (1 << len(self.adjacent)) - 1 if pending is None else pending
        while pending:
            a = pending.bit_length() - 1
            pending ^= 1 << a
            for b in members(self.undirected[a]):
                if self.is_compelled(a, b):
                    pending |= self.orient(a, b)

    def with_arrows(self, fixed: Sequence[int]) -> "Pattern":
        """A copy of a closed pattern, with the arrows in `fixed[source]` and what follows (Meek 1995)."""
        pattern, pending = self.copy(), 0
        for a, heads in enumerate(fixed):
            for b in members(heads & pattern.undirected[a]):
                pending |= pattern.orient(a, b)
        pattern.close(pending)
        return pattern

    def branches(self, a: int, b: int) -> Iterator["Pattern"]:
        """The two closed patterns with b --> a and with a --> b.

        If this one is closed, each contains a DAG.
        """
        for source, target in ((b, a), (a, b)):
            branch = self.copy()
            branch.close(branch.orient(source, target))
            yield branch

    def extension(self) -> "Pattern | None":
        """A DAG with these arrows and no new unshielded collider, if there is one (Dor and Tarsi 1992)."""
        dag = self.copy()
        return None if dag.remove_sinks((1 << len(self.adjacent)) - 1) else dag

    def some_dag(self) -> "Pattern":
        """`extension` of a pattern that is known to hold a DAG."""
        dag = self.extension()
        assert dag is not None
        return dag

    def remove_sinks(self, left: int) -> int:
        """Repeatedly take from `left` a node that can be a sink with no new collider, and orient its edges.

        Returns the nodes that could not be taken.
        """
        pending = left
        while pending:
            sink = pending.bit_length() - 1
            pending ^= 1 << sink
            if self.children[sink] & left:
                continue
            around, free = self.adjacent[sink] & left, self.undirected[sink]
            if free:
                if any(around & ~self.adjacent[v] != 1 << v for v in members(free)):
                    continue
                for neighbour in members(free):
                    self.orient(neighbour, sink)
            left ^= 1 << sink
            pending |= around
        return left

    def parent_sets(self, node: int) -> Iterator[int]:
        """Each parent set that the node has in some DAG: its parents plus a clique of its neighbours."""
        pending = [(self.parents[node], self.undirected[node])]
        while pending:
            chosen, open_ = pending.pop()
            yield chosen
            pending += [(chosen | 1 << v, open_ & self.adjacent[v] & (1 << v) - 1) for v in members(open_)]

    def with_parents(self, parents: Mapping[int, int]) -> "Pattern | None":
        """A copy in which these nodes have just these parents; None if that makes a new collider."""
        pattern = self.copy()
        for node, chosen in parents.items():
            for other in members(pattern.undirected[node]):
                a, b = (other, node) if chosen >> other & 1 else (node, other)
                if pattern.parents[b] & ~self.adjacent[a]:
                    return None
                pattern.orient(a, b)
        return pattern if all(pattern.parents[v] == parents[v] for v in parents) else None


def require_kinds(graph: Graph, kinds: Sequence[str], need: str) -> None:
    """Refuse a graph with any other kind of edge. The message starts with `need`."""
    for edge in graph.edges:
        if edge.kind not in kinds:
            raise InputError(f"{need}, whose edges are {' or '.join(kinds)}; this graph has {edge}.")


def acyclic_ancestors(graph: Graph, need: str) -> list[int]:
    """Each node with its ancestors, as bit sets. A directed cycle is refused."""
    ancestors = ancestor_sets(rows_of(graph.directed.T))
    if ancestors is None:
        on_cycle = graph.nodes[int(graph.ancestry.diagonal().argmax())]
        raise InputError(f"{need}; this graph has a directed cycle through {on_cycle!r}.")
    return ancestors


def positions(graph: Graph, names: str | Iterable[str]) -> int:
    """The named nodes as a bit set."""
    return bits_of(map(graph.index, [names] if isinstance(names, str) else names))


def cpdag(dag: Graph, targets: Iterable[Iterable[str]] = ()) -> Graph:
    """The essential graph of a DAG: an edge is directed if every equivalent DAG agrees on it."""
    require_kinds(dag, ["-->"], "A CPDAG is made from a DAG")
    acyclic_ancestors(dag, "A CPDAG is made from a DAG")
    acted_on = {positions(dag, names) for names in ([targets] if isinstance(targets, str) else targets)}
    return essential(rows_of(dag.directed.T), acted_on).to_graph(dag.nodes)


def essential(dag: Sequence[int], targets: Collection[int] = ()) -> Pattern:
    """`cpdag` on bit sets. `dag` holds each node's parents, and `targets` each environment's targets."""
    adjacent = list(dag)
    for child, parents in enumerate(dag):
        for parent in members(parents):
            adjacent[parent] |= 1 << child
    pattern, pending = Pattern.from_skeleton(adjacent), 0
    for child, parents in enumerate(dag):
        for parent in members(parents):
            in_collider = parents & ~adjacent[parent] != 1 << parent
            if in_collider or (targets and any((bits >> parent ^ bits >> child) & 1 for bits in targets)):
                pending |= pattern.orient(parent, child)
    pattern.close(pending)
    return pattern


def known_class(parents: Sequence[int], targets: Collection[int], fixed: Sequence[int]) -> Pattern:
    """A DAG's essential graph, and what follows from the arrows in `fixed[source]`."""
    return essential(parents, targets).with_arrows(fixed)


def _pattern(graph: Graph) -> Pattern:
    require_kinds(graph, ["-->", "---"], "This needs a class of DAGs")
    return Pattern.from_marks(graph.marks)


def closed_pattern(graph: Graph) -> Pattern:
    """The class of `graph` with every implied arrow drawn. A graph that holds no DAG is refused."""
    pattern = _pattern(graph)
    if pattern.extension() is None:
        raise InputError(
            "This graph is not a class of DAGs: every way to direct its edges makes a cycle or a new "
            "collider. Use the class of one DAG, such as cpdag(result.graph)."
        )
    pattern.close()
    return pattern


def extension(graph: Graph) -> Graph | None:
    """One DAG of a class, with its arrows and no new unshielded collider; None if there is no such DAG."""
    dag = _pattern(graph).extension()
    return None if dag is None else dag.to_graph(graph.nodes)


def dags(graph: Graph) -> Iterator[Graph]:
    """Every DAG of a class, one at a time and with polynomial delay."""
    return (dag.to_graph(graph.nodes) for dag in completions(closed_pattern(graph)))


def completions(closed: Pattern) -> Iterator[Pattern]:
    """Yield every DAG of a closed pattern, by branching on one undirected edge at a time."""
    pending = [closed]
    while pending:
        pattern = pending.pop()
        a = next((node for node, others in enumerate(pattern.undirected) if others), None)
        if a is None:
            yield pattern
        else:
            pending += pattern.branches(a, next(members(pattern.undirected[a])))
