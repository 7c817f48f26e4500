from itertools import combinations, pairwise, product

import numpy as np
import pytest
from small_graphs import questions, random_graph, separations

from satcausal.errors import InputError
from satcausal.graphs.ancestral import mag, mag_of_pag, pag
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Graph
from satcausal.graphs.pag_rules import orient_pag


def equivalent_mags(truth):
    """Every ancestral orientation of the skeleton that has the same separations."""
    answers = list(zip(questions(truth.nodes), separations(truth), strict=True))
    unshielded = [
        (a, b, c)
        for b in range(len(truth.nodes))
        for a, c in combinations(np.flatnonzero(truth.adjacency[b]), 2)
        if not truth.adjacency[a, c]
    ]
    ends = [(truth.index(a), truth.index(b)) for a, b, _ in truth.edges]
    choices = np.array(list(product([(TAIL, ARROW), (ARROW, TAIL), (ARROW, ARROW)], repeat=len(ends))))
    marks = np.zeros((len(choices), *truth.marks.shape), dtype=np.int8)
    for position, (a, b) in enumerate(ends):
        marks[:, a, b], marks[:, b, a] = choices[:, position].T
    for a, b, c in unshielded:
        collider = truth.marks[a, b] == truth.marks[c, b] == ARROW
        marks = marks[((marks[:, a, b] == ARROW) & (marks[:, c, b] == ARROW)) == collider]
    for graph in (Graph.from_marks(truth.nodes, each) for each in marks):
        ancestral = graph.is_acyclic and not (graph.ancestry & graph.bidirected).any()
        if ancestral and all(graph.separated(*question) == answer for question, answer in answers):
            yield graph


def check_pag(truth):
    members = list(equivalent_mags(truth))
    marks = np.array([member.marks for member in members])
    assert np.array_equal(pag(truth).marks, np.where((marks == marks[0]).all(axis=0), marks[0], CIRCLE))
    assert mag_of_pag(pag(truth)) in members


@pytest.mark.parametrize("seed", range(60))
def test_a_mag_keeps_separations_and_ancestry_and_is_maximal(seed):
    graph = random_graph(seed, 7, 0.3, 0.15)
    observed = graph.nodes[: 5 + seed % 3]
    result = mag(graph, graph.nodes[len(observed) :])
    assert separations(result) == separations(graph, observed)
    assert np.array_equal(result.ancestry, graph.ancestry[: len(observed), : len(observed)])
    separable = {(a, b) for a, b, given in questions(observed) if graph.separated(a, b, given)}
    assert {tuple(sorted(edge[:2])) for edge in result.edges} == set(combinations(observed, 2)) - separable


def test_a_pag_holds_the_marks_that_equivalent_mags_share():
    mags = (mag(random_graph(seed, 5 + seed % 2, 0.4, 0.2)) for seed in range(150))
    for truth in mags:
        if len(truth.edges) <= 8:
            check_pag(truth)


@pytest.mark.parametrize(
    "edges",
    [
        "a>b c>b d>a d>c d>b",  # R3
        "a>b b>d c>b c>d",  # R4, no collider
        "a>b b>e b=c c>e c=d d=e",  # R4, a longer path to a collider
        "a>d a>h b>c b>d c>a c>d e>h f>c f>d h>d",  # R8
        "a>b a>c b>d c>d",  # R9
        "a=b a>e b>c b>e d>a d>b d>c e>c",  # R10
    ],
)
def test_each_rule_on_a_graph_that_needs_it(edges):
    listed = [(a, b, "-->" if sign == ">" else "<->") for a, sign, b in edges.split()]
    check_pag(mag(Graph(sorted({node for edge in listed for node in edge[:2]}), listed)))


@pytest.mark.parametrize("seed", range(5))
def test_the_mag_of_a_large_pag_has_that_pag(seed):
    graph = random_graph(seed, 120, 0.025, 0.002)
    partial = pag(graph, graph.nodes[:10])
    assert pag(mag_of_pag(partial)) == partial


@pytest.mark.parametrize("seed", range(20))
def test_contradictory_separating_sets_lose_no_edge(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(seed, 8)
    marks = orient_pag(graph.adjacency * np.int8(CIRCLE), lambda *_: rng.random() < 0.7)
    assert np.array_equal(Graph.from_marks(graph.nodes, marks).adjacency, graph.adjacency)


def test_refusals():
    with pytest.raises(InputError, match="cycle"):
        pag(Graph("abc", pairwise("abca")))
    with pytest.raises(InputError, match="Unknown variable 'z'"):
        mag(Graph("ab"), ["z"])
    with pytest.raises(InputError, match="not the PAG"):
        mag_of_pag(Graph("abcd", [(a, b, "o-o") for a, b in pairwise("abcda")]))
