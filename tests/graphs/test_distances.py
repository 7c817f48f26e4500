import gadjid
import numpy as np
import pytest
from small_graphs import random_graph

import satcausal as sc


def test_counts_on_a_worked_example():
    found = sc.distance(sc.Graph("abcd", ["ab", "bc"]), sc.Graph("dcba", ["ba", "bc", "cd"]))
    assert found.shd == 2
    assert (found.adjacencies, found.arrows, found.ancestors) == ((2, 1, 0, 3), (1, 2, 1, 8), (1, 3, 2, 6))
    arrows = found.arrows
    assert (arrows.precision, arrows.sensitivity, arrows.specificity, arrows.accuracy) == (
        1 / 3,
        0.5,
        0.8,
        0.75,
    )


@pytest.mark.parametrize("seed", range(15))
def test_shd_and_sid_equal_gadjids_whatever_the_order_of_nodes(seed):
    truth, estimate = random_graph(seed, 7), random_graph(seed + 100, 7)
    matrices = truth.directed.astype(np.int8), estimate.directed.astype(np.int8)
    found = sc.distance(truth, estimate.reordered(estimate.nodes[::-1]))
    assert found.shd == gadjid.shd(*matrices)[1]
    assert found.sid == gadjid.sid(*matrices, edge_direction="from row to column")[1]
    assert sc.shd(truth, truth.reordered(truth.nodes[::-1])) == 0


def test_sid_forgives_an_extra_edge_and_not_a_missing_confounder():
    fork, full = sc.Graph("abc", ["ab", "ac"]), sc.Graph("abc", ["ab", "ac", "bc"])
    assert (sc.distance(fork, full).sid, sc.distance(full, sc.Graph("abc", ["ac", "bc"])).sid) == (
        0,
        2,
    )  # b on a, b on c


def test_distances_that_are_undefined_are_none():
    chain = sc.Graph("abc", ["ab", "bc"])
    of_class = sc.distance(chain, sc.cpdag(chain))
    assert (of_class.sid, of_class.parent_aid, of_class.arrows.precision) == (None, 6, None)
    for edges in (
        [("a", "b", "-->"), ("b", "c", "---")],
        [("a", "b", "o->")],
        ["ab", "ba"],
        ["ab", "bc", "ca"],
    ):
        found = sc.distance(chain, sc.Graph("abc", edges))
        assert found.parent_aid is None
        assert found.arrows.true_positives > 0
    assert sc.distance(sc.Graph("a"), sc.Graph("a")).shd == 0


def test_other_names_are_refused():
    with pytest.raises(sc.InputError, match=r"lacks the node 'raf'\. Did you mean 'Raf'"):
        sc.distance(sc.Graph(["Raf", "x"]), sc.Graph(["raf", "x"]))
