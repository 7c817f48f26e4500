"""The summary of a result whose graph is not proven optimal: the links and marks that are probable."""

import numpy as np

from satcausal.graphs.graph import Edge, Graph
from satcausal.graphs.summary import Summary
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.sampled import MarkShares

PROBABLE = 0.5  # showing only the marks that are likelier than not minimises the expected number of errors


def _summary(classes: Classes, edges: list[Edge], uncertain: list[Edge]) -> Summary:
    form = "pag" if classes.features.by_mag else None
    return Summary(classes.problem.variables, edges, uncertain, complete=False, proven=False, form=form)


def class_summary(classes: Classes, best: Graph) -> Summary:
    """The class of the best graph found, for when there are no probabilities."""
    return _summary(classes, list(classes.of(best).edges), [])


def probable_summary(classes: Classes, best: Graph, shares: MarkShares) -> Summary:
    """Links of the best graph that are not probable are listed as uncertain."""
    names, own = classes.problem.variables, classes.of(best)
    unknown = "---" if classes.problem.model == "dag" else "o-o"
    link, tail, arrowhead = (share > PROBABLE + 1e-9 for share in shares)
    if not _is_allowed(classes, Graph.from_matrices(names, tail)):
        # Each arrow is probable, but not all at once. Those of the best graph cannot conflict.
        tail, arrowhead = tail & own.directed, arrowhead & ~(tail & ~own.directed)
    edges = [Edge(names[a], names[b]) for a, b in np.argwhere(tail).tolist()]
    for a, b in np.argwhere(link & ~tail & ~tail.T).tolist():
        kinds = {(True, True): "<->", (False, True): "o->", (False, False): unknown}
        if kind := kinds.get((bool(arrowhead[b, a]), bool(arrowhead[a, b]))):
            edges.append(Edge(names[a], names[b], kind))
    doubtful = np.argwhere(own.adjacency & ~link).tolist()
    summary = _summary(classes, edges, [Edge(names[a], names[b], unknown) for a, b in doubtful])
    summary.probabilities = {
        frozenset((names[a], names[b])): round(float(shares.link[a, b]), 3)
        for a, b in np.argwhere(link | own.adjacency).tolist()
    }
    return summary


def _is_allowed(classes: Classes, arrows: Graph) -> bool:
    if classes.problem.model != "cyclic" and not arrows.is_acyclic:
        return False
    return not (classes.problem.knowledge and (arrows.ancestry & ~classes.known.may_reach).any())
