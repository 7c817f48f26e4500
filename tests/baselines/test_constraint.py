import numpy as np
import pandas as pd
import pytest
from small_graphs import random_graph

import satcausal as sc
from satcausal.graphs.graph import ARROW, CIRCLE
from satcausal.studies.linear import LinearModel
from satcausal.studies.linear import random_graph as random_dag

METHODS = ["sgs", "pc", "fci"]


def is_valid(result):
    """The summary is the class of the graph."""
    of_graph = sc.pag if result.method == "fci" else sc.cpdag
    return result.graph.is_acyclic and of_graph(result.graph) == result.summary


def coin_test(seed):
    """A test whose answers are random, and so contradict each other."""
    rng = np.random.default_rng(seed)
    return lambda x, y, given: rng.random() ** 40


@pytest.mark.parametrize("method", ["sgs", "pc"])
def test_an_oracle_gives_the_true_class(method):
    for seed in range(60):
        dag = random_graph(seed, 2 + seed % 7, density=0.2 + seed % 5 / 8)
        result = getattr(sc, method)(dag)
        assert result.summary == sc.cpdag(dag) == sc.cpdag(result.graph)
        assert result.status == "heuristic" and not result.details["conflicts"]


def test_fci_with_an_oracle_gives_the_true_pag():
    for seed in range(150):
        graph = random_graph(seed, 5 + seed % 5, density=0.3, confounding=0.15)
        hidden = graph.nodes[: seed % 3]
        result = sc.fci(graph, hidden=hidden)
        assert result.summary == sc.pag(graph, hidden) and not result.details["conflicts"]
        assert is_valid(result)


@pytest.mark.parametrize("method", ["pc", "fci"])
def test_true_knowledge_adds_only_true_marks(method):
    for seed in range(150):
        graph = random_graph(seed, 6, density=0.4, confounding=0.15 * (method == "fci"))
        truth, rng = sc.mag(graph), np.random.default_rng(seed)
        pairs = [(a, b) for a in graph.nodes for b in graph.nodes if a != b and rng.random() < 0.15]
        knowledge = [sc.edge(a, b) for a, b in pairs if a in graph.parents(b)]
        knowledge += [~sc.edge(a, b) for a, b in pairs if a not in graph.ancestors(b)]
        result = getattr(sc, method)(graph, knowledge=knowledge)
        marks, unknown = result.summary.marks, getattr(sc, method)(graph).summary.marks
        if method == "pc":
            assert truth in sc.dags(result.summary)
        else:
            assert ((marks == truth.marks) | (marks == CIRCLE)).all()
        assert (marks[unknown == ARROW] == ARROW).all() and not result.details["conflicts"]


def test_fci_separates_a_pair_that_no_neighbours_separate():
    # To separate a from e takes c, which is adjacent to neither.
    directed = [("c", "b"), ("c", "d"), ("b", "e"), ("d", "a")]
    graph = sc.Graph("abcde", [*directed, ("a", "b", "<->"), ("d", "e", "<->")])
    assert graph.separated("a", "e", ["b", "c", "d"]) and not graph.separated("a", "e", ["b", "d"])
    assert sc.fci(graph).summary == sc.pag(graph)


def with_distant_separators(seed):
    """Overlapping copies of the graph above, with longer collider paths, among random edges."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(7, 12))
    directed, confounded = (np.triu(rng.random((size, size)) < share, 1) for share in (0.06, 0.04))
    for _ in range(1 + seed % 3):
        far, c, b, d, a, e = np.sort(rng.choice(size, 6, replace=False))
        directed[[c, c, b, d], [b, d, e, a]] = confounded[[b, d], [a, e]] = True
        if rng.random() < 0.5:
            directed[c, b], directed[[far, c], [c, e]], confounded[c, b] = False, True, True
    edges = [(f"v{a}", f"v{b}") for a, b in np.argwhere(directed)]
    edges += [(f"v{a}", f"v{b}", "<->") for a, b in np.argwhere(confounded & ~directed)]
    return sc.Graph([f"v{at}" for at in range(size)], edges)


def test_fci_finds_distant_separators_with_and_without_knowledge():
    for seed in range(150):
        graph = with_distant_separators(seed)
        truth, rng = sc.pag(graph), np.random.default_rng(seed)
        assert sc.fci(graph).summary == truth
        apart = np.argwhere(np.triu(~truth.adjacency, 1) & (rng.random(truth.marks.shape) < 0.3))
        knowledge = [f"not adjacent(v{a}, v{b})" for a, b in apart]
        assert (sc.fci(graph, knowledge=knowledge).summary.adjacency == truth.adjacency).all()


def test_fci_needs_few_tests_beyond_those_of_pc():
    rng = np.random.default_rng(0)
    data = LinearModel(random_dag(20, rng, degree=3), rng).sample(1000, rng)
    assert sc.fci(data).details["tests"] < 2 * sc.pc(data).details["tests"]


@pytest.mark.parametrize("method", METHODS)
def test_contradictory_tests_give_a_valid_graph_that_obeys_knowledge(method):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 7)), columns=list("abcdefg"))
    pool = ["edge(a, b)", "edge(b, c)", "not edge(a, c)", "adjacent(d, e)", "not adjacent(a, f)", "root(g)"]
    conflicts = 0
    for seed in range(60):
        result = getattr(sc, method)(data, test=coin_test(seed), alpha=0.2, max_conditioning=2)
        assert is_valid(result)
        conflicts += bool(result.details["conflicts"])
        knowledge = [each for at, each in enumerate(pool) if seed >> at & 1]
        result = getattr(sc, method)(data, test=coin_test(seed), alpha=0.2, knowledge=knowledge)
        assert all(sc.parse(each).holds(result.graph) for each in knowledge[: -1 if seed >> 5 else None])
        assert ((result.summary.marks == result.graph.marks) | (result.summary.marks != ARROW)).all()
    assert conflicts > 20


@pytest.mark.parametrize("method", METHODS)
def test_pooled_sachs_is_valid_and_free_of_order_and_names(method, shared):
    data = np.log(sc.read_table(shared / "data/sachs/sachs.2005.continuous.txt").iloc[::4])
    textbook = getattr(sc, method)(data, test="fisher-z", alpha=0.05)
    assert is_valid(textbook) and textbook.details["conflicts"] and "Conflicts" in str(textbook)
    result = getattr(sc, method)(data)
    assert is_valid(result)
    for seed in range(1 if method == "sgs" else 3):  # sgs tries every conditioning set, which is slow
        columns = np.random.default_rng(seed).permutation(data.columns)
        assert getattr(sc, method)(data[columns]).summary == result.summary
        unnamed = getattr(sc, method)(data[columns].to_numpy()).summary
        assert (unnamed.marks == result.summary.reordered(columns).marks).all()


def linear(edges, rows=1000, seed=0):
    graph, rng = sc.Graph(sorted({n for e in edges for n in e[:2]}), edges), np.random.default_rng(seed)
    return LinearModel(graph, rng).sample(rows, rng)


@pytest.mark.parametrize("method", METHODS)
def test_ends_that_are_independent_with_and_without_the_middle_make_no_collider(method):
    data = pd.DataFrame(np.random.default_rng(0).normal([0, 100, 0], size=(20, 3)), columns=list("xyz"))
    result = getattr(sc, method)(data, test=lambda a, b, given: float(max(a.mean(), b.mean()) < 50))
    assert len(result.summary.edges) == 2 and {edge.kind for edge in result.summary.edges} <= {"---", "o-o"}


def test_tiers_overrule_a_collider_and_say_so():
    result = sc.pc(linear([("a", "c"), ("b", "c")]), knowledge=sc.tiers(["c"], ["a", "b"]))
    assert result.summary == sc.Graph("abc", [("c", "a"), ("c", "b")])
    assert result.details["conflicts"] == [
        "The tests say that c is a common effect of a and b, and the graph says otherwise."
    ]


@pytest.mark.parametrize("limit", ["auto", 0])
def test_a_forbidden_adjacency_makes_no_collider(limit):
    knowledge = ["not edge(x, z)", "not edge(z, x)"]
    result = sc.pc(linear([("x", "y"), ("y", "z")]), knowledge=knowledge, max_conditioning=limit)
    assert result.summary == sc.Graph("xyz", [("x", "y", "---"), ("y", "z", "---")])


def test_a_forbidden_adjacency_keeps_a_true_collider():
    dag = sc.Graph("abcd", [("d", "a"), ("d", "b"), ("a", "c"), ("b", "c")])
    assert sc.pc(dag, knowledge="not adjacent(a, b)").summary == sc.cpdag(dag)


def test_not_a_cause_is_not_an_effect():
    result = sc.fci(linear([("z", "y", "<->")], 5000), knowledge=sc.tiers(["z"], ["y"]))
    assert result.summary.edges == (("z", "y", "o->"),)


def test_forbidden_paths_are_enforced_or_refused():
    chain = linear([("x", "y"), ("y", "z")])
    assert "z" not in sc.fci(chain, knowledge="not ancestor(x, z)").graph.descendants("x")
    with pytest.raises(sc.InputError, match=r"pc cannot honour not ancestor\(x, z\)"):
        sc.pc(chain, knowledge="not ancestor(x, z)")


def test_a_pair_that_is_hardly_seen_together_gives_no_evidence():
    data = linear([("x", "y"), ("y", "z")])
    data.loc[:500, "x"], data.loc[504:, "z"] = np.nan, np.nan
    result = sc.pc(data, missing="testwise")
    assert result.summary == sc.Graph("xyz", [("x", "y", "---"), ("y", "z", "---")])
    assert "no evidence: 'x and z'" in str(result)


def test_environments_are_not_pooled():
    rng = np.random.default_rng(1)
    tables = [pd.DataFrame(rng.normal(shift, size=(300, 2)), columns=["a", "b"]) for shift in (0, 3)]
    assert sc.pc(pd.concat(tables, ignore_index=True)).graph.edges and not sc.pc(tables).graph.edges


@pytest.mark.parametrize("method", METHODS)
def test_setting_a_cause_to_one_value_directs_its_edge(method):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=500), np.full(200, 2.0))
    data = pd.DataFrame({"x": x, "y": x + rng.normal(size=700), "do": [""] * 500 + ["x"] * 200})
    assert getattr(sc, method)(data, targets="do").summary.edges == (("x", "y", "-->"),)


@pytest.mark.parametrize("method", ["pc", "fci"])
def test_pcalgs_example_gives_the_true_class(method, shared):
    result = getattr(sc, method)(shared / "data/pcalg/gmG8.csv")
    edges = pd.read_csv(shared / "data/pcalg/gmG8.truth.csv")[["from", "to"]].to_numpy()
    assert result.summary == (sc.pag if method == "fci" else sc.cpdag)(sc.Graph(result.variables, edges))


def test_a_target_that_hardly_varies_is_not_taken_for_an_effect(shared):
    result = sc.pc(shared / "data/pcalg/gmInt.csv", targets="target")
    assert result.summary.parents("V5") in ((), ("Bar",)) and not result.details["conflicts"]
    assert result.summary.children("V5") == ("V6", "V8")


def test_a_chosen_limit_is_stated(monkeypatch):
    monkeypatch.setattr("satcausal.evidence.independence.base.IndependenceTest.affordable", 0)
    result = sc.pc(random_graph(0, 6, density=0.9))
    assert "Conditioning sets were limited to size 1; max_conditioning raises this limit." in result.notes
