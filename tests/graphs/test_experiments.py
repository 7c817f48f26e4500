from itertools import combinations

import pytest
from small_graphs import random_graph

import satcausal as sc


def undirected(graph):
    return sum(edge.kind == "---" for edge in graph.edges)


@pytest.mark.parametrize("seed", range(40))
def test_the_worst_case_equals_that_over_every_dag(seed):
    done = [["v0"]] * (seed % 2)
    essential = sc.cpdag(random_graph(seed, 6, 0.4 + 0.1 * (seed % 5)), done)
    members = list(sc.dags(essential))
    ranking = sc.rank_experiments(essential)
    for target, settled, remaining in ranking:
        assert remaining == max(undirected(sc.cpdag(dag, [*done, [target]])) for dag in members)
        assert settled + remaining == undirected(essential)
    assert ranking[0].settled == max(each.settled for each in ranking)


def test_a_large_clique_needs_no_enumeration():
    nodes = [f"v{i}" for i in range(30)]
    clique = sc.Graph(nodes, [(a, b, "---") for a, b in combinations(nodes, 2)])
    assert {each.settled for each in sc.rank_experiments(clique)} == {29}
