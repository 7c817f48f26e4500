"""Graphs on their way to and from DoWhy, pgmpy and causal-learn. These need the extra `interop`."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.storage.graph_files import load_graph

dowhy = pytest.importorskip("dowhy")
pgmpy = pytest.importorskip("pgmpy.base")
pytestmark = pytest.mark.filterwarnings("ignore")

ADJUSTABLE = sc.Graph("zxy", ["zx", "xy", ("z", "y", "<->")])
CONFOUNDED = sc.Graph("zxy", ["xy", ("x", "y", "<->")])
COLLIDER = sc.Graph("abcde", ["ab", "cb", "dc"])
DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("zxy"))


def backdoor(graph):
    """DoWhy's adjustment set for the effect of x on y, or None."""
    found = dowhy.CausalModel(DATA, "x", "y", graph=graph).identify_effect()
    return found.get_backdoor_variables() if found.estimands.get("backdoor") else None


def as_gml(graph, folder):
    sc.write_graph(graph, folder / "graph.gml")
    return str(folder / "graph.gml")


@pytest.mark.parametrize(
    "convert", [lambda graph, _: graph.to_networkx(), lambda graph, _: sc.one_dag(graph), as_gml]
)
def test_dowhy_sees_a_confounder(convert, tmp_path):
    assert backdoor(convert(ADJUSTABLE, tmp_path)) == ["z"]
    assert backdoor(convert(CONFOUNDED, tmp_path)) is None


def test_dowhy_takes_no_other_edge_in_dot_for_a_cause(tmp_path):
    path = tmp_path / "graph.dot"
    sc.write_graph(sc.Graph("zxy", ["zx", "zy", "xy"]), path)
    assert backdoor(path.read_text()) == ["z"]
    for graph in (CONFOUNDED, sc.Graph("zxy", [("z", "x", "---"), "zy", "xy"])):
        sc.write_graph(graph, path)
        assert not nx.is_directed_acyclic_graph(dowhy.CausalModel(DATA, "x", "y", str(path))._graph._graph)
        assert sc.read_graph(path) == graph


def test_a_graph_comes_back_from_dowhy():
    assert load_graph(dowhy.CausalModel(DATA, "x", "y", graph=ADJUSTABLE.to_networkx())) == ADJUSTABLE
    back = load_graph(dowhy.CausalModel(DATA, "x", "y", graph="digraph { u -> x; u -> y; x -> y; z }"))
    assert (back, back.latent) == (sc.Graph("uxyz", ["ux", "uy", "xy"]), {"u"})
    assert load_graph(dowhy.gcm.StructuralCausalModel(COLLIDER.to_networkx())) == COLLIDER


def test_a_graph_comes_back_from_pgmpy():
    dag = pgmpy.DAG(COLLIDER.to_networkx())
    assert load_graph(dag) == COLLIDER
    assert sc.Graph.from_networkx(dag.to_pdag()) == sc.cpdag(dag) == sc.cpdag(COLLIDER)
    dag = pgmpy.DAG(ADJUSTABLE.to_networkx())
    assert dag.is_dconnected("z", "y", observed=["x"]) and not dag.has_edge("z", "y")
    assert load_graph(dag) == ADJUSTABLE


def test_pgmpy_keeps_its_marks():
    assert load_graph(pgmpy.DAG([("u", "a"), ("u", "b")], latents={"u"})).latent == {"u"}
    admg = pgmpy.ADMG([("z", "x"), ("x", "y")], [("z", "y")])
    assert load_graph(admg) == ADJUSTABLE
    mag = load_graph(pgmpy.MAG([("x", "z", ">", "-"), ("x", "y", "-", ">"), ("y", "w", ">", ">")]))
    assert (mag, mag.form) == (sc.Graph("zxyw", ["zx", "xy", ("y", "w", "<->")]), "mag")
    pag = load_graph(pgmpy.AncestralBase([("b", "a", ">", "o")]))
    assert (str(pag), pag.form) == ("a o-> b", "pag")


def test_pgmpy_reads_a_latent_node_in_dagitty(tmp_path):
    sc.write_graph(sc.Graph("uab", ["ua", "ub"], latent=["u"]), tmp_path / "graph.dagitty")
    assert pgmpy.DAG.from_dagitty(filename=tmp_path / "graph.dagitty").latents == {"u"}


def test_causal_learn_keeps_its_marks():
    from causallearn.search.ConstraintBased.FCI import fci
    from causallearn.search.ConstraintBased.PC import pc

    data, truth = sc.simulate("linear", graph=COLLIDER, rows=2000, seed=1)
    options = {"alpha": 0.001, "node_names": list(data), "show_progress": False}
    assert load_graph(pc(data.to_numpy(), **options)) == sc.cpdag(truth)
    assert load_graph(fci(data.to_numpy(), **options)[0]) == sc.pag(truth)
