import math

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.knowledge.edges import edge_constraints

NAMES = ["a", "b", "x1", "x2", "blood pressure"]


def pairs(matrix):
    return {(NAMES[a], NAMES[b]) for a, b in np.argwhere(matrix)}


def test_every_form_of_an_item(tmp_path):
    path = tmp_path / "known (1).txt"
    path.write_bytes("\ufeff# from the trial\r\n\r\n  weighted(edge(a, b), 2)  # fairly sure\r\n".encode())
    ab = sc.edge("a", "b")
    pair = ("edge(a, b)", 2)
    for source in [pair, [pair], (ab, 2), sc.weighted(ab, 2), "weighted(edge(a, b), 2)", path, [str(path)]]:
        knowledge = load_knowledge(source, NAMES)
        assert [rule[:2] for rule in knowledge.rules] == [(ab, 2)]
        assert load_knowledge(knowledge, NAMES) == knowledge
    assert not load_knowledge(None, NAMES)


def test_each_item_is_one_rule_in_the_users_words():
    rules = load_knowledge(("tiers([a,b], [x1])  # time", sc.root("a"), "max_edges(2)\nTrue"), NAMES).rules
    assert [rule.text for rule in rules] == ["tiers([a,b], [x1])", "root(a)", "max_edges(2)", "True"]
    assert {rule.weight for rule in rules} == {math.inf}


def test_tetrad_sections_and_wildcards():
    text = """/knowledge
    requiredgroup
    a b
    x1

    addtemporal
    0*- a b
    1
    2 x*
    // a comment
    forbiddirect
    "blood pressure" a
    RequireDirect
    x2 blood.pressure
    forbiddengroup
    x*
    blood*"""
    found = edge_constraints(load_knowledge(text, NAMES), NAMES)
    tiers = {(p, q) for p in NAMES[:4] for q in NAMES[:4] if p != q} - {("x1", "x2"), ("x2", "x1")}
    assert pairs(found.required) == {("a", "x1"), ("b", "x1"), ("x2", NAMES[4])}
    assert pairs(found.forbidden) == (tiers | {(NAMES[4], "a"), ("x1", NAMES[4])}) - pairs(found.required)
    assert not found.unexpressed


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.txt", "does not exist"),
        ("edge(a, b)\n\nedge(a, X1)", "line 3: Unknown variable 'X1'. Did you mean 'x1'"),
        (("edge(a, b)", -1), "at least 0"),
        (("edge(a, b)", math.nan), "at least 0"),
        (("weighted(edge(a, b), 1)", 2), "two weights"),
        ([["a", "b"]], "not knowledge"),
        ({"edge(a, b)": 2}, "not knowledge"),
        ("/knowledge\naddtemporal\na b", "line 3: A tier starts with its number"),
        ("/knowledge\naddtemporal\n1 a\n2 *", "line 4: 'a' is in tiers 1 and 2"),
        ("/knowledge\nforbiddirect\na", "line 3: .* a cause and an effect"),
        ("/knowledge\nforbiddirect\na z*", "line 3: Unknown variable"),
        ("/knowledge\nforbidirect\na b", "Did you mean 'forbiddirect'"),
        ("/knowledge\nrequiredgroup\na b", "line 3: .* a line of effects"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(sc.InputError, match=message):
        load_knowledge(source, NAMES)


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "known.txt").touch()
    with pytest.raises(sc.InputError, match="empty"):
        load_knowledge(tmp_path / "known.txt", NAMES)


def test_public_knowledge_files(shared):
    paths = sorted((shared / "data").glob("*/*knowledge*"))
    assert paths
    for path in paths:
        names = sorted({word for word in path.read_text().split() if not word.isdigit()})
        knowledge = load_knowledge(path, names)
        assert knowledge.hard.parts
        assert not edge_constraints(knowledge, names).unexpressed
    columns = (shared / "data/tetrad/abalone.mixed.maximum.3.txt").read_text().split("\n")[0].split()
    with pytest.raises(sc.InputError, match="line 5: Unknown variable 'ShkW'"):
        load_knowledge(shared / "data/tetrad/abalone.knowledge.txt", columns)


def test_tetrad_comma_files_and_further_tiers():
    text = """/knowledge comma
    addtemporal
    1* blood pressure , a
    2 b
    tierstructure by site
    1 x1
    2 x2
    tierstructure
    1 "x1",
    2 a
    requiredirect
    blood pressure, x1"""
    found = edge_constraints(load_knowledge(text, NAMES), NAMES)
    first = {("a", NAMES[4]), (NAMES[4], "a"), ("b", "a"), ("b", NAMES[4])}
    assert pairs(found.forbidden) == first | {("x2", "x1"), ("a", "x1")}
    assert pairs(found.required) == {(NAMES[4], "x1")}


@pytest.fixture(scope="module")
def chain():
    noise = np.random.default_rng(0).uniform(-1, 1, (300, 4))
    return pd.DataFrame(noise.cumsum(axis=1), columns=["x", "y", "z", "age"])


@pytest.mark.parametrize("method", ["learn", "discover", "pc", "hill_climbing"])
def test_a_required_edge_overrides_bans_in_tetrads_files_only(chain, method):
    text = "/knowledge\naddtemporal\n1 y\n2 x\nforbiddirect\nx y\nrequiredirect\nx y"
    result = getattr(sc, method)(chain, knowledge=text)
    assert "x" in result.graph.parents("y")
    assert any("overrides" in note and "x --> y" in note for note in result.notes)
    assert sc.learn(chain, knowledge=[text, "not edge(x, y)"]).status == "infeasible"


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("tiers([a, age], [sex], [b])", "not ancestor(b, a)"),
        ("order(a, age, b)", "not ancestor(b, a)"),
        ("root(age)", "True"),
        ("not edge(age, a) and edge(a, b)", "edge(a, b)"),
        ("not (edge(age, a) or edge(b, a))", "not edge(b, a)"),
        ("not (edge(age, a) and edge(b, a))", "True"),
        ("separated(a, b, given=[age])", "True"),
        ("at_most(1, [edge(age, b), edge(a, b), edge(x1, b)])", "at_most(1, [edge(a, b), edge(x1, b)])"),
        ("/knowledge\naddtemporal\n1 a*\n2 b\nforbiddirect\nsex b", "not edge(b, a)"),
    ],
)
def test_tiers_and_bans_on_a_left_out_column_fall_away(given, left):
    knowledge = load_knowledge(given, NAMES, ["age", "sex"])
    assert str(knowledge.hard) == left
    assert "'age'" in knowledge.changes[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("edge(age, a)", "'age' is left out"),
        ("edge(a, b) or ancestor(age, b)", "'age' is left out"),
        ("not separated(a, b, given=[age])", "'age' is left out"),
        ("/knowledge\nrequiredirect\nage a", "line 3: .*'age' is left out"),
        ("tiers([Age], [a])", "Did you mean 'age'"),
        ("edge(Age, a)", "Did you mean 'age'"),
        ("/knowledge\nforbiddirect\nAge a", "Did you mean 'age'"),
    ],
)
def test_requirements_on_left_out_columns_and_unknown_names_are_refused(given, message):
    with pytest.raises(sc.InputError, match=message):
        load_knowledge(given, NAMES, ["age"])


@pytest.mark.parametrize(
    "method", ["learn", "discover", "pc", "fci", "ges", "lingam", "equal_variance", "non_gaussian", "sbcn"]
)
@pytest.mark.parametrize("choice", [{"columns": ["x", "y", "z"]}, {"exclude": ["age"]}])
def test_every_method_takes_knowledge_about_left_out_columns(chain, method, choice):
    run, data = getattr(sc, method), chain > 0 if method == "sbcn" else chain
    result = run(data, knowledge="/knowledge\naddtemporal\n1 age y\n2 x", **choice)
    assert "x" not in result.graph.parents("y")
    assert sum("left out: 'age'" in note for note in result.notes) == 1
    with pytest.raises(sc.InputError, match="'age' is left out"):
        run(data, knowledge="edge(age, x)", **choice)
