"""The public functions of graphs. Each takes whatever `load_graph` does."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from satcausal.graphs import ancestral, distances, equivalence, experiments
from satcausal.graphs.distances import Distances
from satcausal.graphs.experiments import Experiment
from satcausal.graphs.graph import Graph
from satcausal.graphs.members import class_member, dag_member
from satcausal.storage.graph_files import load_graph

if TYPE_CHECKING:
    import networkx as nx


def cpdag(dag: Any, targets: Iterable[Iterable[str]] = ()) -> Graph:
    """The essential graph of a DAG: an edge is directed if every equivalent DAG agrees on it.

    Parameters
    ----------
    dag
        A graph of `-->` edges with no cycle, or a class of them.
    targets
        For each environment, the names intervened on. The result is then the interventional essential graph
        (Hauser and Bühlmann 2012).

    Returns
    -------
    Graph
        With `---` for each edge that equivalent DAGs direct differently.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> print(sc.cpdag(chain))
    a --- b
    b --- c
    """
    graph = load_graph(dag, "dag", member=True)
    if graph.kinds - {"-->"} == {"---"}:
        graph = class_member(graph)
    return graph.redrawn(equivalence.cpdag(graph, targets).edges)


def dags(graph: Any) -> Iterator[Graph]:
    """Every DAG of a class, one at a time and with polynomial delay.

    Parameters
    ----------
    graph
        A graph of `-->` and `---` edges. Arrows beyond those of its class are kept.

    Returns
    -------
    Iterator[Graph]
        The DAGs.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> len(list(sc.dags(sc.cpdag(chain))))
    3
    """
    given = load_graph(graph)
    return (given.redrawn(dag.edges) for dag in equivalence.dags(given))


def mag(graph: Any, hidden: Iterable[str] = ()) -> Graph:
    """The maximal ancestral graph with the same separations and ancestry among the nodes not `hidden`.

    Parameters
    ----------
    graph
        An acyclic graph of `-->` and `<->` edges.
    hidden
        The nodes that are not measured, beside those that the graph marks as `latent`.

    Returns
    -------
    Graph
        Its `form` is "mag".

    Examples
    --------
    >>> import satcausal as sc
    >>> fork = sc.Graph("uab", [("u", "a"), ("u", "b")])
    >>> print(sc.mag(fork, hidden=["u"]))
    a <-> b
    """
    return ancestral.mag(load_graph(graph, member=True), hidden)


def pag(graph: Any, hidden: Iterable[str] = ()) -> Graph:
    """The partial ancestral graph: the end marks that all MAGs with these separations share.

    Parameters
    ----------
    graph, hidden
        As for `mag`.

    Returns
    -------
    Graph
        With a circle for each mark that is open. Its `form` is "pag".

    Examples
    --------
    >>> import satcausal as sc
    >>> collider = sc.Graph("abc", [("a", "b"), ("c", "b")])
    >>> print(sc.pag(collider))
    a o-> b
    c o-> b
    """
    return ancestral.pag(class_member(load_graph(graph, member=True)), hidden)


def mag_of_pag(graph: Any) -> Graph:
    """One MAG of a PAG's class, with no more <-> edges than the PAG has (Zhang 2008, Theorem 2).

    Parameters
    ----------
    graph
        A PAG.

    Returns
    -------
    Graph
        The marks that the PAG leaves open are chosen, so they are not findings.

    Examples
    --------
    >>> import satcausal as sc
    >>> collider = sc.Graph("abc", [("a", "b"), ("c", "b")])
    >>> sc.mag_of_pag(sc.pag(collider)) == collider
    True
    """
    return ancestral.mag_of_pag(load_graph(graph))


def one_dag(graph: Any) -> "nx.DiGraph":
    """A DAG for DoWhy or pgmpy. Marks that a class leaves open are chosen, so they are not findings.

    Each a <-> b becomes a new parent U_a_b of both, with the attribute `latent=True`.

    Parameters
    ----------
    graph
        An acyclic graph, a CPDAG or a PAG.

    Returns
    -------
    networkx.DiGraph
        The DAG.

    Examples
    --------
    >>> import satcausal as sc
    >>> sorted(sc.one_dag(sc.Graph("ab", [("a", "b", "<->")])).edges)
    [('U_a_b', 'a'), ('U_a_b', 'b')]
    """
    return dag_member(load_graph(graph, member=True)).to_networkx()


def rank_experiments(graph: Any) -> list[Experiment]:
    """Every single intervention on a class of DAGs, best first, by what it settles in the worst case.

    Parameters
    ----------
    graph
        A CPDAG.

    Returns
    -------
    list[Experiment]
        Each `target`, with the undirected edges that are sure to be `settled` and those `remaining`.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> sc.rank_experiments(sc.cpdag(chain))[0]
    Experiment(target='b', settled=2, remaining=0)
    """
    return experiments.rank_experiments(load_graph(graph))


def shd(truth: Any, estimate: Any) -> int:
    """The structural Hamming distance: the number of pairs whose edges differ in any way.

    Parameters
    ----------
    truth, estimate
        Graphs with the same names.

    Returns
    -------
    int
        A reversed edge counts once.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> collider = sc.Graph("abc", [("a", "b"), ("c", "b")])
    >>> sc.shd(chain, collider)
    1
    """
    return distances.shd(load_graph(truth, "truth"), load_graph(estimate, "estimate"))


def distance(truth: Any, estimate: Any) -> Distances:
    """Compare two graphs as they are drawn. To judge a class, give `cpdag(truth)` or `pag(truth)`.

    Parameters
    ----------
    truth, estimate
        Graphs with the same names.

    Returns
    -------
    Distances
        `shd`, `sid`, the adjustment distances, and counts for `adjacencies`, `arrows` and `ancestors`.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> collider = sc.Graph("abc", [("a", "b"), ("c", "b")])
    >>> found = sc.distance(chain, collider)
    >>> found.shd, found.adjacencies.recall
    (1, 1.0)
    """
    return distances.distance(load_graph(truth, "truth"), load_graph(estimate, "estimate"))
