from collections import defaultdict
from itertools import combinations, pairwise

import pytest
from small_graphs import all_dags, random_graph, separations

from satcausal.errors import InputError
from satcausal.graphs.equivalence import Pattern, cpdag, dags, extension
from satcausal.graphs.graph import Graph


def shared_arrows(members):
    edges = {(a, b) for dag in members for a, b, _ in dag.edges}
    return Graph(members[0].nodes, [(a, b, "---" if (b, a) in edges else "-->") for a, b in edges])


@pytest.mark.parametrize("targets", [[], [["a"]], [["a", "b"]], [["a", "b"], ["b", "c"]]])
def test_classes_equal_those_found_by_enumeration(targets):
    classes = defaultdict(list)
    for dag in all_dags("abcd"):
        classes[tuple(separations(dag, intervened=names) for names in [[], *targets])].append(dag)
    assert targets or len(classes) == 185
    for members in classes.values():
        essential = shared_arrows(members)
        assert {cpdag(dag, targets) for dag in members} == {essential}
        assert sorted(map(str, dags(essential))) == sorted(map(str, members))
        assert extension(essential) in members


@pytest.mark.parametrize("seed", range(40))
def test_meek_draws_exactly_what_known_arrows_imply(seed):
    dag = random_graph(seed, 6, 0.7)
    essential = cpdag(dag)
    members = list(dags(essential))
    assert {cpdag(member) for member in members} == {essential}
    for known in list(combinations(dag.edges, 2))[::7]:
        marks = essential.marks.copy()
        for source, target, _ in known:
            a, b = dag.index(source), dag.index(target)
            marks[a, b] = dag.marks[a, b]
        agreeing = [member for member in members if set(known) <= set(member.edges)]
        pattern = Pattern.from_marks(marks)
        pattern.close()
        assert pattern.to_graph(dag.nodes) == shared_arrows(agreeing)


def test_a_long_chain_is_oriented_by_one_experiment():
    nodes = [f"v{i}" for i in range(1500)]
    chain = Graph(nodes, pairwise(nodes))
    assert cpdag(chain, [["v0"]]) == chain
    assert cpdag(extension(cpdag(chain))) == cpdag(chain)


def test_a_chordless_ring_holds_no_dag():
    ring = Graph("abcd", [(a, b, "---") for a, b in pairwise("abcda")])
    assert extension(ring) is None
    with pytest.raises(InputError, match="not a class of DAGs"):
        dags(ring)


def test_only_a_dag_has_a_cpdag():
    with pytest.raises(InputError, match="cycle through 'a'"):
        cpdag(Graph("abc", pairwise("abca")))
    with pytest.raises(InputError, match="a <-> b"):
        cpdag(Graph("ab", [("a", "b", "<->")]))
    assert cpdag(Graph([])) == Graph([])
