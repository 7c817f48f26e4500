"""The samplers' compiled weight of broken formulas, against the formulas' own truth."""

import math

import numpy as np
import pytest
from random_scores import random_formula
from small_graphs import random_graph

from satcausal.compiled import jit
from satcausal.compiled.bits import words_of
from satcausal.compiled.random import random_state
from satcausal.engines.dags import penalty
from satcausal.engines.dags.state import Dag
from satcausal.engines.likelihood import rules
from satcausal.engines.penalties import Penalties
from satcausal.graphs.linked import Linked, states_of
from satcausal.knowledge import statements as st


@jit
def _of_dag(penalties, dag):
    return penalty.broken_weight(penalties, dag)


@jit
def _of_linked(penalties, graph):
    return rules.broken_weight(penalties, graph)


@pytest.mark.parametrize(("size", "density"), [(6, 0.4), (70, 0.05)])
@pytest.mark.parametrize("confounded", [False, True])
def test_each_sampler_weighs_the_formulas_that_its_graph_breaks(size, density, confounded):
    for seed in range(30):
        graph, random = random_graph(seed, size, density, density * confounded), np.random.default_rng(seed)
        a, b, *others = named = random.permutation(graph.nodes)[:6].tolist()
        formulas = [random_formula(random, named, depth) for depth in (0, 0, 0, 0, 1, 1, 2, 3)]
        formulas += [st.Inseparable(a, b), st.confounded(a, b), st.separated(a, b, others[:2], others[1:3])]
        penalties = Penalties.of([(formula, 2.0**at) for at, formula in enumerate(formulas)], graph.nodes)
        expected = sum(2.0**at for at, formula in enumerate(formulas) if not formula.holds(graph))
        assert _of_linked(penalties, Linked.of(states_of(graph))) == expected
        if not confounded:
            edges = words_of(graph.directed.T), words_of(graph.directed)
            assert (
                _of_dag(penalties, Dag(*edges, np.zeros(size, int), np.zeros(1), random_state(0))) == expected
            )


@pytest.mark.parametrize(("hard", "expected"), [(100.0, 200.0), (math.inf, math.inf)])
def test_a_hard_count_pays_for_each_step_by_which_it_is_missed(hard, expected):
    graph = random_graph(0, 3, 1.0, 0.0)
    one = st.at_most(1, [st.edge(a, b) for a, b, _ in graph.edges])
    assert (
        _of_linked(Penalties.of([(one, math.inf)], graph.nodes, hard), Linked.of(states_of(graph)))
        == expected
    )
