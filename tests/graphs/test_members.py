import pytest
from small_graphs import random_graph, separations

import satcausal as sc


@pytest.mark.parametrize("seed", range(15))
def test_one_dag_keeps_the_separations(seed):
    dag, confounded = random_graph(seed, 5), random_graph(seed, 5, 0.3, 0.25)
    for truth, given in [(dag, sc.cpdag(dag)), (confounded, confounded), (confounded, sc.pag(confounded))]:
        member = sc.Graph.from_networkx(sc.one_dag(given))
        assert member.is_dag
        assert separations(member, truth.nodes) == separations(truth)


def test_a_hidden_cause_gets_a_new_name():
    dag = sc.one_dag(sc.Graph(["a", "b", "U_a_b"], [("a", "b", "<->")]))
    assert [node for node, latent in dag.nodes(data="latent") if latent] == ["U_a_b_"]
