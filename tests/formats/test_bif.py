import numpy as np
import pytest

import satcausal as sc
from satcausal.formats.bif import parse_bif

HEAD = """network "a test" { property author = "x; y" ; }
variable a { type discrete [ 2 ] { None, True }; property position = (1, 2); }
variable b { type discrete [ 2 ] { <5, very high }; } // a comment
variable c { type discrete [ 2 ] { Asy/Patch, >=7.5 }; }
probability ( a ) { table 0.33, 0.66; }
probability ( b ) { table 0.5 0.5; }
"""
ROWS = """probability ( c | b, a ) {
  (very high, True) 0.4, 0.6;
  (<5, None) 0.1, 0.9;
  (very high, None) 0.3, 0.7;
  (<5, True) 0.2, 0.8;
}
"""


@pytest.mark.parametrize(
    "family",
    [
        ROWS,
        ROWS.replace("(<5, None)", "default"),
        'probability ( "c" "b" "a" ) { table .1 .2 .3 .4 .9 .8 .7 .6; }',
    ],
)
def test_rows_are_keyed_by_label(family):
    network = parse_bif(HEAD + family)
    assert network.graph == sc.Graph("abc", ["ac", "bc"])
    assert network.states["b"] == ("<5", "very high")
    assert np.allclose(network.tables["a"], [1 / 3, 2 / 3])
    assert np.allclose(network.tables["c"][..., 0], [[0.1, 0.3], [0.2, 0.4]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(<5, True) 0.2, 0.8;", "", r"line 7: .* lacks the row \(<5, True\)"),
        ("(<5, True)", "(<5, None)", "line 11: .* already given"),
        ("(<5, True)", "(<5, true)", "line 11: Unknown 'a' state 'true'"),
        ("0.2, 0.8", "0.2, 0.5", "line 11: .* sum to 0.7"),
        ("0.2, 0.8", "nan, 0.8", "line 11: Expected a probability"),
        ("[ 2 ] { None", "[ 1000000000 ] { None", "line 2: 'a' must list 1000000000"),
        ("( a ) { table", "( a | c ) { default", "cycle"),
    ],
)
def test_refusals(old, new, message):
    with pytest.raises(sc.InputError, match=message):
        parse_bif((HEAD + ROWS).replace(old, new))


def test_a_huge_table_is_refused_before_it_is_made():
    names = [f"v{i}" for i in range(40)]
    text = "".join(f"variable {name} {{ type discrete [ 2 ] {{ x, y }}; }}\n" for name in names)
    text += "".join(f"probability ( {name} ) {{ table 1, 0; }}\n" for name in names[1:])
    with pytest.raises(sc.InputError, match="line 80: The limits"):
        parse_bif(text + f"probability ( v0 | {', '.join(names[1:])} ) {{ default 1, 0; }}")


def check_round_trip(network, path):
    sc.write_bif(network, path)
    again = sc.read_bif(path)
    assert (again.graph, again.states) == (network.graph, network.states)
    assert all(np.allclose(again.tables[node], table) for node, table in network.tables.items())


@pytest.mark.parametrize(
    "name", ["p44/42", "<b>x</b>", "=1+1", "$x$", "年齢", "a b", "(1, 2]", "property", "//"]
)
def test_awkward_names_survive(name, tmp_path):
    network = parse_bif((HEAD + ROWS).replace(" b", f' "{name}"').replace("<5", f'"{name}"'))
    assert name in network.graph.nodes
    check_round_trip(network, tmp_path / "net.bif")


def test_a_fitted_model_is_written(tmp_path):
    truth = parse_bif(HEAD + ROWS)
    model = sc.fit(sc.sample_network(truth, 20_000), truth.graph)
    sc.write_graph(model, tmp_path / "fit.bif")
    sc.write_graph(model, tmp_path / "fit.dot")
    again = sc.read_bif(tmp_path / "fit.bif")
    assert again.graph == sc.read_graph(tmp_path / "fit.dot") == truth.graph
    assert again.states == truth.states
    assert np.allclose(again.tables["c"], truth.tables["c"], atol=0.03)


def test_public_networks(shared, tmp_path):
    sizes = {}
    for path in (shared / "data/bif").glob("*.bif"):
        network = sc.read_bif(path)
        sizes[path.stem] = len(network.graph.nodes), len(network.graph.edges)
        check_round_trip(network, tmp_path / path.name)
    assert sizes.items() >= {"alarm": (37, 46), "andes": (223, 338), "child": (20, 25)}.items()
