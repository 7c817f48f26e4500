"""Random and exhaustive small graphs, and their separations, for brute-force tests."""

from itertools import combinations, product

import numpy as np

from satcausal.graphs.graph import Graph


def random_graph(seed, size, density=0.4, confounding=0.0, cyclic=False):
    rng = np.random.default_rng(seed)
    directed = (rng.random((size, size)) < density) & ~np.eye(size, dtype=bool)
    if not cyclic:
        rank = rng.permutation(size)
        directed &= rank[:, None] < rank
    bidirected = np.triu(rng.random((size, size)) < confounding, 1)
    return Graph.from_matrices([f"v{i}" for i in range(size)], directed, bidirected)


def all_dags(nodes):
    pairs = list(combinations(nodes, 2))
    for choice in product(*([None, (a, b), (b, a)] for a, b in pairs)):
        graph = Graph(nodes, filter(None, choice))
        if graph.is_dag:
            yield graph


def questions(nodes):
    """Every pair with every conditioning set."""
    for a, b in combinations(nodes, 2):
        rest = [node for node in nodes if node not in (a, b)]
        for size in range(len(rest) + 1):
            for given in combinations(rest, size):
                yield a, b, given


def separations(graph, nodes=None, **options):
    return tuple(graph.separated(*question, **options) for question in questions(nodes or graph.nodes))
