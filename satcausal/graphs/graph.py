"""One immutable mixed graph for DAGs, graphs with confounders or cycles, and equivalence classes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.errors import InputError, require_known
from satcausal.graphs import separation as walks
from satcausal.graphs.networkx_marks import is_latent, is_selected, stated_edge

if TYPE_CHECKING:
    import networkx as nx

Matrix = NDArray[np.bool_]

NO_MARK, TAIL, ARROW, CIRCLE = range(4)
# The marks at the source and at the target.
KINDS = {
    "-->": (TAIL, ARROW),
    "<->": (ARROW, ARROW),
    "---": (TAIL, TAIL),
    "o->": (CIRCLE, ARROW),
    "o-o": (CIRCLE, CIRCLE),
}
CAUSAL_KINDS = frozenset({"-->", "<->"})  # the others leave a mark open
CPDAG_KINDS = frozenset({"-->", "---"})
CIRCLE_KINDS = frozenset({"o->", "o-o"})
FORMS = ("mag", "pag")
NODE_MARKS = ("latent", "selected")
_KIND_OF_MARKS = {marks: kind for kind, marks in KINDS.items()}


class Edge(NamedTuple):
    """An edge of a `Graph`. Its `kind` is `-->`, `<->`, `---`, `o->` or `o-o`.

    Examples
    --------
    >>> import satcausal as sc
    >>> print(sc.Edge("a", "b", "<->"))
    a <-> b
    """

    source: str
    target: str
    kind: str = "-->"

    def __str__(self) -> str:
        return f"{self.source} {self.kind} {self.target}"


class Graph:
    """An immutable graph with named nodes. A pair may have several edges, such as a --> b and a <-> b.

    Two graphs are equal when they have the same names and edges, in any order. In every matrix, the row is
    the source and the column is the target.

    Parameters
    ----------
    nodes
        The names of the nodes.
    edges
        Tuples `(source, target)` or `(source, target, kind)`. The kinds are `-->` (a direct cause, the
        default), `<->` (a hidden common cause), `---` (an undirected edge of a CPDAG), and `o->` and `o-o`
        (edges of a PAG, whose circles are undetermined marks).
    form
        "mag" or "pag" if the graph is an ancestral graph, whose arrows mean ancestry and not direct causes.
    latent
        The nodes that are not measured.
    selected
        The nodes on which the sample was selected.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> chain.parents("c"), chain.separated("a", "c", given=["b"])
    (('b',), True)
    """

    def __init__(
        self,
        nodes: Iterable[str],
        edges: Iterable[Sequence[str]] = (),
        *,
        form: str | None = None,
        latent: Iterable[str] = (),
        selected: Iterable[str] = (),
    ) -> None:
        if form is not None:
            require_known("form", form, FORMS)
        self.nodes, self.form = tuple(nodes), form
        self._positions = {name: position for position, name in enumerate(self.nodes)}
        if len(self._positions) < len(self.nodes):
            raise InputError(f"The node {Counter(self.nodes).most_common(1)[0][0]!r} is listed twice.")
        distinct = {self._normalised(Edge(*edge)) for edge in edges}
        self.edges = tuple(
            sorted(distinct, key=lambda e: (self.index(e.source), self.index(e.target), e.kind))
        )
        self.latent, self.selected = self._known(latent), self._known(selected)

    def _known(self, names: str | Iterable[str]) -> frozenset[str]:
        return frozenset(self.nodes[self.index(n)] for n in ([names] if isinstance(names, str) else names))

    def _normalised(self, edge: Edge) -> Edge:
        require_known("edge kind", edge.kind, KINDS)
        if edge.source == edge.target:
            raise InputError(f"The edge {edge} joins a node to itself.")
        at_source, at_target = KINDS[edge.kind]
        if self.index(edge.source) > self.index(edge.target) and at_source == at_target:
            return Edge(edge.target, edge.source, edge.kind)
        return edge

    @classmethod
    def from_matrices(
        cls, nodes: Sequence[str], directed: NDArray, bidirected: NDArray | None = None
    ) -> Self:
        """Build a graph from Boolean adjacency matrices of its `-->` and `<->` edges."""
        edges = [(nodes[a], nodes[b], "-->") for a, b in np.argwhere(directed).tolist()]
        if bidirected is not None:
            edges += [(nodes[a], nodes[b], "<->") for a, b in np.argwhere(bidirected).tolist()]
        return cls(nodes, edges)

    @classmethod
    def from_marks(cls, nodes: Sequence[str], marks: NDArray, form: str | None = None) -> Self:
        """The inverse of `marks`."""
        ends = [(a, b, (marks[b, a], marks[a, b])) for a, b in np.argwhere(marks).tolist()]
        edges = [(nodes[a], nodes[b], _KIND_OF_MARKS[m]) for a, b, m in ends if m in _KIND_OF_MARKS]
        return cls(nodes, edges, form=form)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """The graph that `to_dict` described."""
        edges = [(edge["source"], edge["target"], edge["kind"]) for edge in content["edges"]]
        marked = {mark: content[mark] for mark in NODE_MARKS if mark in content}
        return cls(content["nodes"], edges, form=content.get("form"), **marked)

    @classmethod
    def from_networkx(cls, graph: "nx.Graph") -> Self:
        """Read a graph of networkx, or one of pgmpy's, with its kinds of edge and its latent nodes."""
        nodes = dict(graph.nodes(data=True))
        edges: list[Sequence[str]] = []
        for node, data in graph.nodes(data=True):
            if data.get("stands_for") == "<->" and graph.degree(node) == len(graph[node]) == 2:
                edges.append((*map(str, graph[node]), "<->"))
                del nodes[node]
        edges += [stated_edge(graph, *edge) for edge in graph.edges(data=True) if edge[0] in nodes]
        form = graph.graph.get("form")
        if hasattr(graph, "valid_marks"):  # pgmpy's ancestral graphs
            form = "pag" if any(edge[2] in CIRCLE_KINDS for edge in edges) else "mag"
        return cls(
            map(str, nodes),
            edges,
            form=form,
            latent=[str(node) for node, data in nodes.items() if is_latent(data)],
            selected=[str(node) for node, data in nodes.items() if is_selected(data)],
        )

    @property
    def marked_nodes(self) -> dict[str, list[str]]:
        """The latent and the selected nodes, where there are any."""
        return {mark: sorted(getattr(self, mark)) for mark in NODE_MARKS if getattr(self, mark)}

    def to_dict(self) -> dict[str, Any]:
        """The graph as plain values for JSON, which `from_dict` reads back."""
        content = {"nodes": list(self.nodes), "edges": [edge._asdict() for edge in self.edges]}
        return content | ({"form": self.form} if self.form else {}) | self.marked_nodes

    def to_networkx(self, *, kinds: bool = False) -> "nx.DiGraph":
        """Convert to a networkx `DiGraph` in which every edge is a cause, as DoWhy and pgmpy expect.

        Each a <-> b becomes a latent parent of both, which `from_networkx` turns back. A CPDAG or PAG is
        refused. With `kinds=True`, any graph gives a `MultiDiGraph` whose edges have a `kind` attribute.
        """
        import networkx as nx

        if not kinds:
            for edge in self.edges:
                if edge.kind not in CAUSAL_KINDS:
                    raise InputError(
                        f"networkx would take {edge} for a cause. For DoWhy or pgmpy, choose one DAG with "
                        "one_dag(graph). To keep every edge with its `kind`, use to_networkx(kinds=True)."
                    )
            self.require_no_selection("a plain networkx graph")
        shown, graph = (self, nx.MultiDiGraph()) if kinds else (self.with_latent_parents(), nx.DiGraph())
        graph.graph.update({"form": self.form} if self.form else {})
        graph.add_nodes_from(shown.nodes)
        graph.add_nodes_from(shown.latent, latent=True, observed="no")
        graph.add_nodes_from(shown.selected, selected=True)
        graph.add_nodes_from(shown.nodes[len(self.nodes) :], stands_for="<->")
        graph.add_edges_from((edge.source, edge.target, {"kind": edge.kind}) for edge in shown.edges)
        return graph

    def index(self, name: str) -> int:
        if type(name) is not str or name not in self._positions:  # checked inline, since this is called often
            require_known("variable", name, self._positions)
        return self._positions[name]

    def reordered(self, nodes: Sequence[str]) -> "Graph":
        """The same edges over `nodes`, so that matrices line up by name."""
        return self if tuple(nodes) == self.nodes else self.redrawn(self.edges, nodes, self.form)

    def redrawn(
        self, edges: Iterable[Sequence[str]], nodes: Sequence[str] | None = None, form: str | None = None
    ) -> "Graph":
        """A graph with other edges, whose nodes keep their marks as latent or selected."""
        nodes = self.nodes if nodes is None else nodes
        latent, selected = self.latent.intersection(nodes), self.selected.intersection(nodes)
        return Graph(nodes, edges, form=form, latent=latent, selected=selected)

    def with_latent_parents(self) -> "Graph":
        """A copy in which each a <-> b is replaced by a new latent parent U_a_b of both."""
        nodes, latent = dict.fromkeys(self.nodes), set(self.latent)
        edges = [edge for edge in self.edges if edge.kind != "<->"]
        for a, b, kind in self.edges:
            if kind == "<->":
                parent = f"U_{a}_{b}"
                while parent in nodes:
                    parent += "_"
                nodes[parent] = None
                latent.add(parent)
                edges += [Edge(parent, a), Edge(parent, b)]
        return Graph(nodes, edges, latent=latent, selected=self.selected)

    def require_no_selection(self, subject: str) -> None:
        for name in sorted(self.selected):
            raise InputError(
                f"The node {name!r} is marked as selected, and {subject} cannot allow for selection. "
                "If the rows were not chosen by it, remove the mark."
            )

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The kinds of edge that occur."""
        return frozenset(edge.kind for edge in self.edges)

    def _matrix(self, *kinds: str) -> Matrix:
        matrix = np.zeros((len(self.nodes),) * 2, dtype=bool)
        for source, target, kind in self.edges:
            if kind in kinds:
                matrix[self._positions[source], self._positions[target]] = True
        return matrix

    @cached_property
    def directed(self) -> Matrix:
        """`[a, b]`: the graph has a --> b."""
        return self._matrix("-->")

    @cached_property
    def bidirected(self) -> Matrix:
        """`[a, b]`: the graph has a <-> b."""
        one_way = self._matrix("<->")
        return one_way | one_way.T

    @cached_property
    def adjacency(self) -> Matrix:
        """`[a, b]`: an edge of any kind joins a and b."""
        one_way = self._matrix(*KINDS)
        return one_way | one_way.T

    @cached_property
    def ancestry(self) -> Matrix:
        """`[a, b]`: a directed path of at least one edge leads from a to b."""
        return walks.transitive_closure(self.directed)

    @cached_property
    def marks(self) -> NDArray[np.int8]:
        """`[a, b]` is the mark at b on the edge between a and b. Needs at most one edge per pair."""
        marks = np.zeros((len(self.nodes),) * 2, dtype=np.int8)
        for source, target, kind in self.edges:
            a, b = self._positions[source], self._positions[target]
            if marks[a, b]:
                raise InputError(f"{source!r} and {target!r} share several edges; this needs one at most.")
            marks[b, a], marks[a, b] = KINDS[kind]
        return marks

    @property
    def is_acyclic(self) -> bool:
        return not self.ancestry.diagonal().any()

    @property
    def is_dag(self) -> bool:
        """Whether every edge is `-->` and there is no directed cycle."""
        return self.kinds <= {"-->"} and self.is_acyclic

    def _named(self, chosen: Matrix) -> tuple[str, ...]:
        return tuple(self.nodes[position] for position in np.flatnonzero(chosen))

    def parents(self, name: str) -> tuple[str, ...]:
        """The node's direct causes."""
        return self._named(self.directed[:, self.index(name)])

    def children(self, name: str) -> tuple[str, ...]:
        """The node's direct effects."""
        return self._named(self.directed[self.index(name)])

    def ancestors(self, name: str) -> tuple[str, ...]:
        """The nodes from which a directed path leads to this one."""
        return self._named(self.ancestry[:, self.index(name)])

    def descendants(self, name: str) -> tuple[str, ...]:
        """The nodes to which a directed path leads from this one."""
        return self._named(self.ancestry[self.index(name)])

    def require_causal(self, need: str) -> None:
        if not self.kinds <= CAUSAL_KINDS:
            edge = next(edge for edge in self.edges if edge.kind not in CAUSAL_KINDS)
            raise InputError(f"{need}, and {edge} belongs to a class of graphs.")

    def indicator(self, names: str | Iterable[str]) -> Matrix:
        """Per node, whether it is one of these."""
        chosen = np.zeros(len(self.nodes), dtype=bool)
        chosen[[self.index(name) for name in ([names] if isinstance(names, str) else names)]] = True
        return chosen

    def separated(
        self,
        a: str,
        b: str,
        given: Iterable[str] = (),
        *,
        intervened: Iterable[str] = (),
        separation: str = "sigma",
    ) -> bool:
        """Whether `given` blocks every path between a and b: d-, m- or σ-separation as the graph needs.

        The nodes in `intervened` first lose the edges into them. The two kinds of `separation`, "sigma" and
        "d", differ only on graphs with cycles. Nodes that are `selected` are always given.
        """
        require_known("separation", separation, walks.SEPARATIONS)
        self.require_causal("Separation needs a causal graph")
        blockers = self.indicator(given)
        if a == b or blockers[self.index(a)] or blockers[self.index(b)]:
            raise InputError(f"{a!r} and {b!r} must differ from each other and from the given variables.")
        blockers |= self.indicator(self.selected - {a, b})
        sigma = separation == "sigma" and not self.is_acyclic
        directed, bidirected = walks.manipulate(
            self.directed, self.bidirected, self.indicator(intervened), sigma
        )
        return not walks.connected(directed, bidirected, self.index(a), blockers)[self.index(b)]

    @cached_property
    def _identity(self) -> tuple[frozenset[str], frozenset[Edge]]:
        return frozenset(self.nodes), frozenset(self.reordered(sorted(self.nodes)).edges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        marked = "".join(f", {mark}={names}" for mark, names in self.marked_nodes.items())
        return f"Graph({list(self.nodes)}, {[tuple(edge) for edge in self.edges]}{marked})"

    def __str__(self) -> str:
        marked = [f"{mark}: {', '.join(names)}" for mark, names in self.marked_nodes.items()]
        return "\n".join([*(map(str, self.edges or ["(no edges)"])), *marked])
