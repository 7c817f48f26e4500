import random

import numpy as np
import pytest
from small_graphs import random_graph

import satcausal as sc
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.knowledge.edges import edge_constraints
from satcausal.knowledge.statements import all_of, any_of

NODES = ["v0", "v1", "v2", "v3"]
GRAPHS = [random_graph(seed, 4, 0.3, 0.1, cyclic=True) for seed in range(300)]


@pytest.mark.parametrize(
    ("item", "meaning"),
    [
        (sc.tiers(["v0", "v1"], ["v2", "v3"]), lambda g: not g.ancestry[2:, :2].any()),
        (sc.tiers(["v0"], ["v1"]), lambda g: not g.ancestry[1, 0]),
        (sc.order(NODES), lambda g: not np.tril(g.ancestry, -1).any()),
        (sc.root("v2"), lambda g: not g.parents("v2")),
        (sc.randomised("v2"), lambda g: not g.parents("v2") and not g.bidirected[2].any()),
        (sc.max_parents(1), lambda g: g.directed.sum(axis=0).max() <= 1),
        (sc.max_degree(2), lambda g: g.adjacency.sum(axis=0).max() <= 2),
        (sc.max_edges(3), lambda g: g.adjacency.sum() <= 6),
        (sc.max_edges(6), lambda g: True),
    ],
)
def test_items_mean_what_they_say(item, meaning):
    formula = item.expand(NODES)
    assert [formula.holds(graph) for graph in GRAPHS] == [meaning(graph) for graph in GRAPHS]


def test_many_variables_in_tiers_forbid_edges():
    names = [f"v{i}" for i in range(70)]
    assert {atom.word for atom in sc.order(names).expand(names).atoms()} == {"edge"}
    assert {atom.word for atom in sc.order(names[1:]).expand(names).atoms()} == {"ancestor"}
    formula = sc.tiers(names[:2], names[2:]).expand(names)
    for graph in GRAPHS[:100]:
        assert formula.holds(sc.Graph(names, graph.edges)) == (not graph.ancestry[2:, :2].any())


def test_only_what_edges_cannot_say_is_left_over():
    said = ["tiers([v0], [v1, v2, v3])", "not (adjacent(v1, v2) or edge(v3, v2))", "edge(v0, v1)"]
    left = ["not ancestor(v2, v1)", "max_parents(1)", "weighted(edge(v1, v3), 2)"]
    found = edge_constraints(load_knowledge(said + left, NODES), NODES)
    assert [rule.text for rule in found.unexpressed] == left
    assert np.argwhere(found.required).tolist() == [[0, 1]]
    assert np.argwhere(found.forbidden).tolist() == [[1, 0], [1, 2], [2, 0], [2, 1], [3, 0], [3, 2]]


@pytest.mark.parametrize("seed", range(60))
def test_matrices_and_leftovers_together_equal_the_knowledge(seed):
    rng = random.Random(seed)

    def formula(depth):
        if depth == 0:
            return rng.choice([sc.edge, sc.adjacent, sc.ancestor, sc.confounded])(*rng.sample(NODES, 2))
        parts = [formula(rng.randrange(depth)) for _ in range(2)]
        return rng.choice([all_of(parts), any_of(parts), ~parts[0], sc.at_most(rng.randrange(3), parts)])

    knowledge = load_knowledge([formula(rng.randrange(4)) for _ in range(2)], NODES)
    found = edge_constraints(knowledge, NODES)
    for graph in GRAPHS:
        edges = np.where(graph.directed, found.forbidden, found.required)
        pairs = np.where(graph.adjacency, found.forbidden_adjacent, found.required_adjacent)
        obeys = not (edges | pairs).any() and all(rule.formula.holds(graph) for rule in found.unexpressed)
        assert obeys == (not knowledge.broken(graph))
