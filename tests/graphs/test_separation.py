from itertools import pairwise, product

import networkx as nx
import pytest
from small_graphs import questions, random_graph

from satcausal.graphs.graph import Graph


@pytest.mark.parametrize("seed", range(20))
def test_m_separation_equals_d_separation_in_networkx(seed):
    graph = random_graph(seed, 6, 0.3, 0.15 * (seed % 2))
    dag = nx.DiGraph()
    dag.add_nodes_from(graph.nodes)
    for a, b, kind in graph.edges:
        dag.add_edges_from([(a, b)] if kind == "-->" else [(a + b, a), (a + b, b)])
    for a, b, given in questions(graph.nodes):
        assert graph.separated(a, b, given) == nx.is_d_separator(dag, a, b, set(given))


def has_open_path(graph, a, b, given, sigma):
    """The path definition of Forré and Mooij (2017)."""
    arrows = nx.DiGraph([edge[:2] for edge in graph.edges if edge.kind == "-->"])
    arrows.add_nodes_from(graph.nodes)
    loop = {node: i for i, part in enumerate(nx.strongly_connected_components(arrows)) for node in part}
    opened = set(given).union(*(nx.ancestors(arrows, node) for node in given))

    def passes(node, edges):
        children = [edge.target for edge in edges if edge.kind == "-->" and edge.source == node]
        if not children:
            return node in opened
        return node not in given or (sigma and all(loop[child] == loop[node] for child in children))

    for path in nx.all_simple_paths(graph.to_networkx(kinds=True).to_undirected(), a, b):
        steps = [[edge for edge in graph.edges if set(edge[:2]) == set(pair)] for pair in pairwise(path)]
        if any(all(map(passes, path[1:], pairwise(edges))) for edges in product(*steps)):
            return True
    return False


@pytest.mark.parametrize("separation", ["sigma", "d"])
@pytest.mark.parametrize("seed", range(20))
def test_cyclic_separation_equals_the_path_definition(seed, separation):
    graph = random_graph(seed, 5, 0.27, 0.1, cyclic=True)
    acted_on = graph.nodes[: seed % 2]
    kept = [e for e in graph.edges if not set(e[1:2] if e.kind == "-->" else e[:2]) & set(acted_on)]
    for a, b, given in questions(graph.nodes):
        connected = has_open_path(Graph(graph.nodes, kept), a, b, given, separation == "sigma")
        assert graph.separated(a, b, given, intervened=acted_on, separation=separation) != connected
