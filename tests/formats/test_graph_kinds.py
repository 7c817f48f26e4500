"""Every function that takes a graph takes the same kinds, and marks survive the way."""

import networkx as nx
import pandas as pd
import pytest

import satcausal as sc
from satcausal.storage.graph_files import load_graph

COLLIDER = sc.Graph("abc", ["ab", "cb"])
MARKED = sc.Graph("uxys", ["ux", "uy", "xy", "xs"], latent=["u"], selected=["s"])
CAUSAL_CMD = "==\nFGES\n==\nthreads: 2\n\n==\nGraph Nodes:\na;b;c\n\nGraph Edges:\n1. a --> b\n2. c --> b\n"
DOWHY_GML = (
    'graph[directed 1 node[id "a" label "a"] node[id "b" label "b"] node[id "c"] '
    'edge[source "a" target "b"] edge[source "c" target "b"]]'
)


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    result = sc.pc(COLLIDER)
    result.save(folder / "result.json")
    nx.write_gml(nx.DiGraph(["ab", "cb"]), folder / "graph.gml")
    (folder / "causal-cmd.txt").write_text(CAUSAL_CMD)
    return [
        COLLIDER,
        result,
        nx.DiGraph(["ab", "cb"]),
        [("a", "b"), ("c", "b")],
        COLLIDER.to_dict(),
        pd.DataFrame({"from": ["a", "c"], "to": ["b", "b"]}),
        "digraph { a -> b; c -> b }",
        "dag {\na -> b\nb <- c\n}\n",
        "[a][c][b|a:c]",
        DOWHY_GML,
        CAUSAL_CMD,
        *folder.iterdir(),
    ]


def written(graph):
    sc.write_graph(graph, "graph.json")
    return sc.read_graph("graph.json")


@pytest.mark.parametrize(
    "function",
    [
        sc.cpdag,
        sc.mag,
        sc.pag,
        sc.mag_of_pag,
        sc.rank_experiments,
        written,
        lambda graph: list(sc.dags(graph)),
        lambda graph: set(sc.one_dag(graph).edges),
        lambda graph: sc.shd(graph, sc.Graph("abc")),
        lambda graph: sc.distance(graph, graph),
        lambda graph: sc.simulate("linear", graph=graph, rows=20).graph,
        lambda graph: sc.effect(None, "a", "b", graph=graph).identified,
        lambda graph: type(sc.plot_graph(graph)),
    ],
)
def test_every_function_takes_every_kind(function, kinds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = function(COLLIDER)
    for given in kinds:
        assert function(given) == expected, given
    with pytest.raises(sc.InputError, match="must be a Graph, a result"):
        function(3)


def test_a_result_gives_a_member_only_where_one_is_needed(tmp_path):
    result = sc.pc(nx.DiGraph(["ab", "bc"]))
    result.save(tmp_path / "result.json")
    for given in (result, tmp_path / "result.json"):
        assert load_graph(given).kinds == {"---"}
        assert sc.Graph.from_networkx(sc.one_dag(given)) == result.graph


@pytest.mark.parametrize("format", ["dot", "dagitty", "graphml", "json", "tetrad"])
def test_a_file_keeps_latent_and_selected_nodes(format, tmp_path):
    sc.write_graph(MARKED, tmp_path / "graph", format)
    assert sc.read_graph(tmp_path / "graph").to_dict() == MARKED.to_dict()


@pytest.mark.parametrize("format", ["edges", "matrix", "pcalg-pag", "bnlearn"])
def test_a_format_without_marks_refuses_them(format, tmp_path):
    with pytest.raises(sc.InputError, match="cannot mark 'u' as latent"):
        sc.write_graph(MARKED, tmp_path / "graph", format)


@pytest.mark.parametrize(
    "text",
    [
        'dag { u [latent,pos="1,2"] x [exposure] u -> x u -> y }',
        'digraph { u [observed="no"]; x [observed="yes"]; u -> x; u -> y }',
        "digraph { { node [observed=no]; u } u -> x; u -> y }",
        "Graph Nodes:\nx;y;(u)\n\nGraph Edges:\n1. u --> x\n2. u --> y\n",
    ],
)
def test_a_latent_node_is_hidden_unasked(text):
    assert sc.read_graph(text).latent == {"u"}
    assert str(sc.mag(text)) == str(sc.mag(text, hidden=["u"])) == "x <-> y"
    assert str(sc.fci(text).summary) == str(sc.discover(text).summary) == "x o-o y"
    assert sorted(sc.simulate("linear", graph=text).data) == ["x", "y"]
    with pytest.raises(sc.InputError, match="use fci"):
        sc.pc(text)


def test_selection_is_allowed_for_or_refused():
    selected = sc.read_graph("dag { s [selected] a -> s b -> s }")
    assert not selected.separated("a", "b")
    for function in (sc.pag, sc.one_dag, sc.fci):
        with pytest.raises(sc.InputError, match="'s' is marked as selected"):
            function(selected)


def test_no_edge_becomes_a_cause_in_networkx():
    confounded = sc.Graph("abc", ["ab", ("a", "b", "<->"), ("b", "c", "<->")])
    plain = confounded.to_networkx()
    assert not nx.has_path(plain, "b", "c") and set(plain["U_b_c"]) == {"b", "c"}
    assert sc.Graph.from_networkx(plain) == confounded
    for kind in ("---", "o->", "o-o"):
        graph = sc.Graph("ab", [("a", "b", kind)])
        with pytest.raises(sc.InputError, match=r"one_dag\(graph\).*kinds=True"):
            graph.to_networkx()
        assert sc.Graph.from_networkx(graph.to_networkx(kinds=True)) == graph
    assert str(load_graph(nx.DiGraph([("a", "b", {"dir": '"both"'})]))) == "a <-> b"


def test_a_list_of_edges_is_no_knowledge(tmp_path):
    arcs = pd.DataFrame({"from": ["a"], "to": ["b"]})
    arcs.to_csv(tmp_path / "bans.csv")
    for given in (arcs, [arcs], [("a", "b")], nx.DiGraph(["ab"]), COLLIDER, tmp_path / "bans.csv"):
        with pytest.raises(sc.InputError, match=r"not edge\(a, b\)"):
            sc.pc(COLLIDER, knowledge=given)
    bans = [~sc.edge(a, b) for a, b in arcs.values]
    assert str(sc.pc(sc.Graph("ab", ["ab"]), knowledge=bans).summary) == "b --> a"
