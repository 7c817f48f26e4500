"""Covariate adjustment: which sets of variables identify the total effect of a cause on an outcome.

The generalised adjustment criterion (Perković, Textor, Kalisch and Maathuis 2018) asks three things:

1. Amenability: every possibly causal path leaves the cause by a directed edge that cannot hide a confounder.
2. The set has no forbidden node: none that lies on such a path or may descend from one.
3. The set blocks every non-causal path.

In a class of graphs, the first two are read from the shared marks. Given those, all members agree on the
third, so one member decides it. Sets of nodes are bit sets, as in `bitsets`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from satcausal.errors import InputError
from satcausal.graphs.ancestral import latent_projection, mag, mag_of_pag
from satcausal.graphs.bitsets import matrix_of, members, reachable, shortest_path, uncovered_reach, union
from satcausal.graphs.equivalence import acyclic_ancestors, closed_pattern, positions, require_kinds
from satcausal.graphs.graph import ARROW, CIRCLE_KINDS, KINDS, TAIL, Edge, Graph
from satcausal.graphs.paths import Path


class _Ends:
    """A graph's edges as one bit set per node.

    `into[v]` holds the nodes whose edge has an arrowhead at v, and `partners[v]` those with a <-> edge to v.
    """

    def __init__(self, graph: Graph) -> None:
        self.adjacent, self.into, self.parents, self.children, self.partners = (
            [0] * len(graph.nodes) for _ in range(5)
        )
        for source, target, kind in graph.edges:
            a, b = graph.index(source), graph.index(target)
            self.adjacent[a] |= 1 << b
            self.adjacent[b] |= 1 << a
            if KINDS[kind][1] == ARROW:
                self.into[b] |= 1 << a
            if KINDS[kind] == (TAIL, ARROW):
                self.parents[b] |= 1 << a
                self.children[a] |= 1 << b
            elif kind == "<->":
                self.into[a] |= 1 << b
                self.partners[a] |= 1 << b
                self.partners[b] |= 1 << a


class Criterion:
    """The adjustment criterion for one cause and outcome.

    Parameters
    ----------
    member
        An acyclic graph of `-->` and `<->` edges.
    shared
        The marks that it shares with the rest of its class, over the same nodes. Without them, `member` is
        the only graph.
    may_confound
        For each node, the nodes with which it may share a hidden cause that the class does not show. Give
        it for MAGs and PAGs.
    hidden
        The nodes that cannot be adjusted for, because they were not measured.
    entangled
        Nodes that depend on each other in ways that the graph does not show, as lagged variables do.
    """

    def __init__(
        self,
        member: Graph,
        cause: str,
        outcome: str,
        *,
        shared: Graph | None = None,
        may_confound: Sequence[int] | None = None,
        hidden: Iterable[str] = (),
        entangled: Iterable[str] = (),
    ) -> None:
        self.member, self.shared, self.may_confound = member, shared, may_confound
        self.cause, self.outcome = member.index(cause), member.index(outcome)
        # The sample was selected on these nodes, so they are always conditioned on.
        self.selected = positions(member, member.selected - {cause})
        self.hidden = positions(member, hidden) | self.selected
        self._own = _Ends(member)
        self._class = self._own if shared is None else _Ends(shared)
        self._entangled = positions(member, entangled)
        for node in members(self._entangled):
            self._own.partners[node] |= self._entangled & ~(1 << node)
        self._ends = 1 << self.cause | 1 << self.outcome
        self._upstream = reachable(self._class.parents, 1 << self.cause)

        reach = {first: self._possible_descendants(first) for first in members(self._onward(self.cause))}
        # The neighbours of the cause through which it may act on the outcome.
        self.starts = [first for first, below in reach.items() if below >> self.outcome & 1]
        self.forbidden = 0
        # The proper back-door graph: the member without the first edge of each causal path.
        self._parents, self._children = self._own.parents.copy(), self._own.children.copy()
        for first in self.starts:
            self.forbidden |= reach[first]
            self._parents[first] &= ~(1 << self.cause)
            self._children[self.cause] &= ~(1 << first)

    @classmethod
    def of(cls, graph: Graph, cause: str, outcome: str, **unseen: Sequence[str]) -> "Criterion":
        """The criterion for a DAG, a graph with confounders, a CPDAG, a MAG or a PAG.

        The keywords are `hidden` and `entangled`, as in the class's parameters.
        """
        options: dict[str, Any] = unseen
        if graph.form is None and not graph.kinds & CIRCLE_KINDS:
            if "---" not in graph.kinds:
                acyclic_ancestors(graph, "Adjustment needs a graph with no feedback")
                return cls(graph, cause, outcome, **options)
            pattern = closed_pattern(graph)
            dag = pattern.some_dag()
            shared = pattern.to_graph(graph.nodes)
            member = graph.redrawn(dag.to_graph(graph.nodes).edges)
            return cls(member, cause, outcome, shared=shared, **options)
        require_kinds(graph, ["-->", "<->", *sorted(CIRCLE_KINDS)], "Adjustment needs a MAG or PAG")
        if graph.form == "mag" and mag(graph) != graph:
            raise InputError("This graph is marked as a MAG, and is not one. Use mag(graph), or unmark it.")
        anywhere = [-1] * len(graph.nodes)
        return cls(
            graph.redrawn(mag_of_pag(graph).edges),
            cause,
            outcome,
            shared=graph,
            may_confound=anywhere,
            **options,
        )

    def named(self, nodes: int) -> tuple[str, ...]:
        return tuple(self.member.nodes[node] for node in members(nodes))

    def _onward(self, node: int) -> int:
        """The nodes to which a causal path from the cause may step from this node."""
        if self.shared is None:
            return self._own.children[node]
        return self._class.adjacent[node] & ~self._class.into[node] & ~self._upstream

    def _possible_descendants(self, node: int) -> int:
        if self.shared is None:
            return reachable(self._own.children, 1 << node)
        # A shortest directed path is unshielded, and other paths may contradict the class's known arrows.
        return uncovered_reach(self._onward, self._class.adjacent, node)

    # Condition 1

    @cached_property
    def undirected_starts(self) -> list[int]:
        """The `starts` whose edge with the cause could also point into the cause."""
        return [first for first in self.starts if not self._class.into[first] >> self.cause & 1]

    @cached_property
    def confounded_starts(self) -> list[int]:
        """The `starts` whose edge with the cause may be partly or wholly due to a hidden confounder."""
        return [first for first in self.starts if not self._is_visible(first) and self.hiding_places(first)]

    def _is_visible(self, first: int) -> bool:
        """Whether cause --> `first` is a visible edge (Zhang 2008), so that no hidden variable confounds it.

        It is if a node that is not adjacent to `first` reaches the cause through colliders that are parents
        of `first`. A hidden confounder would make that node adjacent to `first` as well.
        """
        ends = self._class
        if self.may_confound is None:
            return True
        if not ends.children[self.cause] >> first & 1:
            return False
        colliders = reachable(ends.partners, 1 << self.cause, ends.parents[first]) & ends.parents[first]
        return bool(union(ends.into, colliders) & ~ends.adjacent[first] & ~(1 << first))

    def hiding_places(self, first: int) -> int:
        """The neighbours of the cause at which a chain of hidden causes that ends at `first` may begin."""
        assert self.may_confound is not None
        ends = self._class
        links = [
            allowed & adjacent for allowed, adjacent in zip(self.may_confound, ends.adjacent, strict=True)
        ]
        backward = [
            sum(1 << other for other in members(adjacent) if not ends.into[other] >> node & 1)
            for node, adjacent in enumerate(ends.adjacent)
        ]
        inner = reachable(backward, 1 << first | 1 << self.cause) & ~(1 << self.cause)
        return reachable(links, 1 << first, inner) & inner & links[self.cause]

    @property
    def is_amenable(self) -> bool:
        return not self.undirected_starts and not self.confounded_starts

    # Conditions 2 and 3

    def _open_walk(self, given: int, ends: tuple[int, int] | None = None) -> list[tuple[int, int]]:
        """Search breadth first for a walk in the back-door graph that `given` leaves open.

        Returns, for each step from the cause, the nodes first reached at a tail and at an arrowhead. The
        list is empty if every walk is blocked. `ends` take the place of the cause and the outcome.
        """
        (start, end), given = ends or (self.cause, self.outcome), given | self.selected
        opened = reachable(self._parents, given)  # the colliders that let a path through
        tails, heads = seen_tails, seen_heads = 1 << start, 0
        steps = []
        while tails | heads:
            steps.append((tails, heads))
            if (tails | heads) >> end & 1:
                return steps
            by_tail, by_head = (tails | heads) & ~given, tails & ~given | heads & opened
            tails = union(self._parents, by_head) & ~seen_tails
            heads = (union(self._children, by_tail) | union(self._own.partners, by_head)) & ~seen_heads
            seen_tails, seen_heads = seen_tails | tails, seen_heads | heads
        return []

    def is_valid(self, given: int) -> bool:
        """Whether `given` is a valid adjustment set."""
        unusable = self.forbidden | self.hidden | self._ends
        if not self.is_amenable or given & unusable or self.distorting_selection:
            return False
        return not self._open_walk(given)

    @property
    def distorting_selection(self) -> int:
        """The selected nodes that lie on a causal path or descend from one, which bias the effect."""
        return self.selected & self.forbidden

    @cached_property
    def widest(self) -> int:
        """The canonical set: all usable ancestors of the cause and the outcome. It is valid if any set is."""
        return self._usable_ancestors(self._ends)

    def _usable_ancestors(self, nodes: int) -> int:
        unusable = self.forbidden | self.hidden | self._ends | nodes
        return reachable(self._parents, nodes | self.selected) & ~unusable

    @cached_property
    def is_adjustable(self) -> bool:
        return self.is_valid(self.widest)

    @cached_property
    def dependents(self) -> int:
        """The nodes that are marginally dependent on the cause."""
        above = reachable(self._own.parents, 1 << self.cause)
        return reachable(self._own.children, above | union(self._own.partners, above))

    @cached_property
    def descendants(self) -> int:
        """The nodes that the cause acts on in some graph of the class."""
        found = 0
        for first in members(self._onward(self.cause)):
            found |= self._possible_descendants(first)
        return found

    @property
    def parents(self) -> int:
        """The direct causes of the cause in every graph of the class."""
        return self._class.parents[self.cause]

    @property
    def partners(self) -> int:
        """The nodes that share a hidden cause with the cause, in the member."""
        return self._own.partners[self.cause]

    # Instruments

    def is_instrument(self, node: int, given: int) -> bool:
        """Whether the node is an instrument in the member, conditional on `given`.

        It must be connected to the cause, and be connected to the outcome only through the cause.
        """
        if (self.hidden | self.descendants | self._ends) >> node & 1 or self.distorting_selection:
            return False
        linked, leaks = (self._open_walk(given, (node, end)) for end in (self.cause, self.outcome))
        return bool(linked) and not leaks

    def instruments(self) -> Iterator[tuple[int, int]]:
        """Yield each instrument with its conditioning set: the usable ancestors of it and of the outcome."""
        for node in range(len(self._parents)):
            if self.is_instrument(node, given := self._usable_ancestors(1 << node | 1 << self.outcome)):
                yield node, given

    # Choosing a set

    @cached_property
    def most_precise(self) -> int | None:
        """The optimal adjustment set (O-set), which gives the least variance; None if no set is valid.

        It holds the other parents of the nodes on causal paths (Henckel, Perković and Maathuis 2022). With
        confounders, it also holds what shares a hidden cause with those nodes (Runge 2021).
        """
        if not self.is_adjustable:
            return None
        chosen = self.widest if self.selected else self._measured()._around_causal_paths()
        return chosen if self.is_valid(chosen) else self.widest

    def _measured(self) -> "Criterion":
        """The criterion for the latent projection, in which hidden nodes are replaced by <-> edges."""
        if not self.hidden:
            return self
        nodes, (children, partners) = self.member.nodes, latent_projection(self.member, self.hidden)
        kept = [0 if self.hidden >> node & 1 else row for node, row in enumerate(children)]
        projected = Graph.from_matrices(nodes, matrix_of(kept), matrix_of(partners))
        return Criterion(
            projected, nodes[self.cause], nodes[self.outcome], entangled=self.named(self._entangled)
        )

    def _around_causal_paths(self) -> int:
        """Build the O-set: the mediators' and outcome's parents, and their collider paths of <-> edges."""
        chosen = frontier = self.forbidden & reachable(self._parents, 1 << self.outcome) | 1 << self.outcome
        tried = self.forbidden | self._ends
        while frontier:
            candidates = union(self._own.partners, frontier) & ~tried
            tried |= candidates
            frontier = candidates & self.widest
            for node in members(candidates & ~self.widest):
                if self._open_walk(self.widest | (chosen | 1 << node) & ~self.forbidden & ~self._ends) == []:
                    frontier |= 1 << node
                    chosen |= 1 << node
            chosen |= frontier
        return (chosen | union(self._parents, chosen)) & ~(self.forbidden | self._ends)

    def minimal_sets(self) -> Iterator[int]:
        """Yield the minimal valid sets, from those nearest the cause to those nearest the outcome.

        They are the minimal separators of the moral graph of the ancestors.
        """
        if not self.is_adjustable:
            return
        around = self._moral_graph()

        def separator(removed: int) -> int:
            side = reachable(around, 1 << self.outcome, ~removed) & ~removed
            return union(around, side) & ~side

        found = [separator(around[self.cause])]
        seen = set(found)
        for each in found:
            yield each
            moved = {separator(each | around[node]) for node in members(each & ~around[self.outcome])}
            found += sorted(moved - seen)
            seen |= moved

    def _moral_graph(self) -> list[int]:
        """The moral graph over `widest`, the cause and the outcome.

        The other ancestors cannot be adjusted for, so nodes that a path joins through them are made adjacent.
        """
        ancestors, usable = reachable(self._parents, self._ends | self.selected), self.widest | self._ends
        joined = [0] * len(self._parents)
        for node in members(ancestors):
            district = reachable(self._own.partners, 1 << node, ancestors) & ancestors
            clique = district | union(self._parents, district)
            for each in members(clique):
                joined[each] |= clique & ~self.selected
        return [reachable(joined, row, ~usable) & usable & ~(1 << node) for node, row in enumerate(joined)]

    # Naming the paths

    def open_path(self, given: int) -> Path | None:
        """A shortest path that is not causal, and that `given` leaves open."""
        steps = self._open_walk(given)
        if not steps:
            return None
        given |= self.selected
        opened, names = reachable(self._parents, given), self.member.nodes
        node, at_head, edges = self.outcome, not steps[-1][0] >> self.outcome & 1, []
        for tails, heads in reversed(steps[:-1]):
            by_head = tails & ~given | heads & opened
            if not at_head:
                before = next(members(self._children[node] & by_head))
                edges.append(Edge(names[node], names[before]))
            elif parents := self._parents[node] & (tails | heads) & ~given:
                before = next(members(parents))
                edges.append(Edge(names[before], names[node]))
            else:
                before = next(members(self._own.partners[node] & by_head))
                edges.append(Edge(names[before], names[node], "<->"))
            node, at_head = before, not (tails & ~given) >> before & 1
        return self._path(edges[::-1])

    def causal_path(self, end: int, first: int | None = None) -> Path | None:
        """A shortest path to `end` that may be causal, and that begins with one of the `starts`."""
        onward = [self._onward(node) for node in range(len(self._parents))]
        onward[self.cause] = sum(1 << node for node in self.starts if first in (None, node))
        names = [self.member.nodes[node] for node in shortest_path(onward, self.cause, end)]
        return self._path([Edge(a, b) for a, b in pairwise(names)]) if names else None

    def _path(self, edges: Sequence[Edge]) -> Path:
        """Make a path with the class's marks, so that no undetermined mark is shown as an arrow."""
        if self.shared is not None:
            between = {frozenset(edge[:2]): edge for edge in self.shared.edges}
            edges = [between.get(frozenset(edge[:2]), edge) for edge in edges]
        return Path(self.member.nodes[self.cause], tuple(edges))
