"""How far an estimated graph is from a true one. Nodes are matched by name."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.errors import InputError, suggestion
from satcausal.graphs.bitsets import ancestor_sets, matrix_of, reachable, rows_of
from satcausal.graphs.equivalence import cpdag, extension
from satcausal.graphs.graph import CPDAG_KINDS, Graph, Matrix

RATES = ("precision", "recall", "accuracy", "sensitivity", "specificity")
COUNTS = ("shd", "sid", "parent_aid", "ancestor_aid", "oset_aid")
FEATURES = ("adjacencies", "arrows", "ancestors")
FORMAT_VERSION = 1  # of `Distances.to_dict`
GADJID_UNDIRECTED = 2  # gadjid's code for an undirected edge; 1 is a directed one


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None


class Confusion(NamedTuple):
    """Counts over pairs of nodes. A rate with nothing to count is None."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def between(cls, truth: Matrix, estimate: Matrix, pairs: Matrix) -> Self:
        true, found = truth[pairs], estimate[pairs]
        return cls(
            *(int(cell.sum()) for cell in (true & found, ~true & found, true & ~found, ~true & ~found))
        )

    @property
    def precision(self) -> float | None:
        return _share(self.true_positives, self.false_positives)

    @property
    def recall(self) -> float | None:
        return _share(self.true_positives, self.false_negatives)

    @property
    def f1(self) -> float | None:
        return _share(2 * self.true_positives, self.false_positives + self.false_negatives)

    @property
    def sensitivity(self) -> float | None:
        return self.recall

    @property
    def specificity(self) -> float | None:
        return _share(self.true_negatives, self.false_positives)

    @property
    def accuracy(self) -> float | None:
        return _share(self.true_positives + self.true_negatives, self.false_positives + self.false_negatives)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {rate: getattr(self, rate) for rate in RATES}


@dataclass(frozen=True)
class Distances:
    """The result of `distance`.

    `shd` is the structural Hamming distance. `sid`, the structural intervention distance, needs two DAGs. The
    adjustment identification distances (`*_aid`) need DAGs or CPDAGs. They are None for other graphs.
    """

    shd: int
    adjacencies: Confusion
    arrows: Confusion
    ancestors: Confusion
    sid: int | None = None
    parent_aid: int | None = None
    ancestor_aid: int | None = None
    oset_aid: int | None = None

    def to_dict(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in COUNTS}
        features = {name: getattr(self, name).to_dict() for name in FEATURES}
        return {"format_version": FORMAT_VERSION} | counts | features

    def __str__(self) -> str:
        def line(title: str, values: list[Any], style: str) -> str:
            return f"{title:<13}" + "".join(f"{'-' if v is None else format(v, style):>13}" for v in values)

        counts = [line(name, [getattr(self, name)], "d") for name in COUNTS]
        rates = [
            line(name, [getattr(getattr(self, name), rate) for rate in RATES], ".3f") for name in FEATURES
        ]
        return "\n".join([*counts, "", line("", list(RATES), "s"), *rates])


def _aligned(truth: Graph, estimate: Graph) -> Graph:
    """The estimate with its nodes in the truth's order. Both must have the same nodes."""
    for graph, other, title in ((estimate, truth, "true"), (truth, estimate, "estimated")):
        for name in sorted(set(graph.nodes) - set(other.nodes)):
            spare = [node for node in other.nodes if node not in graph.nodes]
            remedy = suggestion(name, spare) if spare else "Both graphs need the same nodes."
            raise InputError(f"The {title} graph lacks the node {name!r}. {remedy}")
    return estimate.reordered(truth.nodes)


def shd(truth: Graph, estimate: Graph) -> int:
    """The structural Hamming distance: the number of pairs whose edges differ in any way."""
    return len({frozenset(edge[:2]) for edge in set(truth.edges) ^ set(_aligned(truth, estimate).edges)})


def arrowheads(graph: Graph) -> Matrix:
    """`[a, b]`: some edge between a and b has an arrowhead at b."""
    heads = graph.directed | graph.bidirected
    for source, target, kind in graph.edges:
        heads[graph.index(source), graph.index(target)] |= kind == "o->"
    return heads


def _ancestry(graph: Graph) -> Matrix:
    children = rows_of(graph.directed)
    return matrix_of(ancestor_sets(children) or [reachable(children, row) for row in children])


def _gadjid_matrix(graph: Graph) -> NDArray[np.int8] | None:
    """A DAG or CPDAG in gadjid's coding, or None for any other graph. gadjid does not check this itself."""
    single = 2 * len(graph.edges) == graph.adjacency.sum()
    if not single or not graph.kinds <= CPDAG_KINDS:
        return None
    dag = extension(graph)
    if dag is None or (graph != dag and graph != cpdag(dag)):
        return None
    undirected = graph.adjacency & ~graph.directed & ~graph.directed.T
    return (graph.directed + GADJID_UNDIRECTED * undirected).astype(np.int8)


def _causal_distances(truth: Graph, estimate: Graph) -> dict[str, int]:
    """SID (Peters and Bühlmann 2015) and the adjustment distances (Henckel, Würtzen and Weichwald 2024)."""
    true, guess = _gadjid_matrix(truth), _gadjid_matrix(estimate)
    if true is None or guess is None or len(true) < 2:
        return {}
    import gadjid

    found = {
        name: getattr(gadjid, name)(true, guess, edge_direction="from row to column")[1]
        for name in ("parent_aid", "ancestor_aid", "oset_aid")
    }
    if max(true.max(), guess.max()) < GADJID_UNDIRECTED:  # between DAGs, SID equals the parent distance
        found["sid"] = found["parent_aid"]
    return found


def distance(truth: Graph, estimate: Graph) -> Distances:
    """Compare two graphs as they are drawn. To judge a class, give `cpdag(truth)` or `pag(truth)`."""
    estimate = _aligned(truth, estimate)
    ordered = ~np.eye(len(truth.nodes), dtype=bool)
    return Distances(
        shd(truth, estimate),
        Confusion.between(truth.adjacency, estimate.adjacency, np.triu(ordered)),
        Confusion.between(arrowheads(truth), arrowheads(estimate), ordered),
        Confusion.between(_ancestry(truth), _ancestry(estimate), ordered),
        **_causal_distances(truth, estimate),
    )
