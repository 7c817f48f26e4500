"""The search with no limit on parents, and what `learn` may claim with it."""

import math
import pickle
import signal

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.budget import Budget
from satcausal.engines.families import pruning, search_first
from satcausal.engines.families.search_first import NO_PROOF
from satcausal.engines.orders import cache, search
from satcausal.engines.orders.search import OrderSearch
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.evidence.scores.listing import FamilyListing

KNOWLEDGE = [
    [],
    ["edge(X0, X1)", "not edge(X2, X3)", "max_parents(3)"],
    ["tiers([X4, X5], [X0, X1], [X2])"],
    ["ancestor(X3, X0)", "not ancestor(X1, X2)"],
]


def table(kind, seed, variables=8, rows=300, degree=4):
    """A simulation, of which "mixed" has two categories and an interaction."""
    model = "discrete" if kind == "categorical" else "linear"
    data, graph = sc.simulate(model, variables=variables, degree=degree, rows=rows, seed=seed)
    if kind == "mixed":
        for name in ("X1", "X4"):
            data[name] = pd.qcut(data[name], 3, labels=["red", "blue", "green"]).astype(str)
        data.loc[0, "X3"] = np.nan  # with a gap, the table is not read as strata
        data["X5"] += np.where(data["X1"] == "blue", 3, -2) * data["X2"]
    return data, graph


def make_listing_dear(monkeypatch):
    """Listing the families with over two parents then takes more work than any time limit allows."""
    work = FamilyListing.unpruned_work.func
    dear = property(lambda own: [each if size <= 2 else 1e30 for size, each in enumerate(work(own))])
    monkeypatch.setattr(FamilyListing, "unpruned_work", dear)


@pytest.fixture
def no_proof(monkeypatch):
    """Makes a table of eight variables count as too wide to list, beyond two parents."""

    def begin():
        make_listing_dear(monkeypatch)
        monkeypatch.setattr(
            FamilyListing, "is_worth_trying", lambda own, work: sum(own.unpruned_work) <= work
        )

    return begin


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "score"),
    [
        ("linear", "bic"),
        ("linear", "bge"),
        ("mixed", "auto"),
        ("categorical", "bic"),
        ("categorical", "bdeu"),
    ],
)
def test_the_search_reaches_the_proven_optimum(kind, score, seed):
    data, _ = table(kind, seed, variables=10)
    scores = table_scores(sc.load_table(data), score)
    found = OrderSearch(scores.scorer(), seed=seed)
    found.run(Budget())
    optimum = sc.learn(data, score=score).objective
    missed = 0.5 if kind == "categorical" else 1e-6  # steps of one parent do not reach every table of counts
    assert optimum - missed <= found.score <= optimum + 1e-6
    assert found.score == pytest.approx(sum(scores.score(*family) for family in enumerate(found.parents)))


@pytest.mark.parametrize("seed", range(4))
def test_a_short_list_finds_categories_that_matter_only_together(seed, monkeypatch):
    """The default accepts families in which no single parent pays, and the order search misses those."""
    data, _ = table("categorical", seed, variables=10)
    optimum, work = sc.learn(data).objective, FamilyListing.unpruned_work.func
    dear = property(lambda own: [each if size <= 4 else 1e30 for size, each in enumerate(work(own))])
    monkeypatch.setattr(FamilyListing, "unpruned_work", dear)
    found = sc.learn(data)
    assert found.status == "feasible" and found.objective == pytest.approx(optimum)


def test_a_full_cache_and_long_lists_of_options_lose_nothing(monkeypatch):
    def small_cache(size):
        whole = cache.new_cache(size)
        return whole._replace(
            families=whole.families[:400], variables=whole.variables[:3000], gains=whole.gains[:3000]
        )

    monkeypatch.setattr(search, "new_cache", small_cache)
    data, _ = table("linear", 0, variables=12)
    assert sc.order_search(data, score="bic").objective == pytest.approx(
        sc.learn(data, score="bic").objective
    )
    monkeypatch.undo()
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(2000, 1))
    star = pd.DataFrame(np.hstack([factor, factor + rng.normal(size=(2000, 2 * cache.MOST_OPTIONS))]))
    found = sc.order_search(star.add_prefix("v"), restarts=0).graph
    assert found.adjacency[0, 1:].all() and len(found.edges) < 2 * cache.MOST_OPTIONS + 5


@pytest.mark.parametrize("knowledge", KNOWLEDGE)
@pytest.mark.parametrize("kind", ["linear", "mixed", "categorical"])
@pytest.mark.parametrize("seed", range(2))
def test_no_dag_beats_an_optimum_or_a_bound(kind, seed, knowledge, no_proof):
    data, truth = table(kind, seed)
    proven = sc.learn(data, knowledge=knowledge)
    rivals = [truth, *(method(data).graph for method in (sc.hill_climbing, sc.ges, sc.pc, sc.order_search))]
    no_proof()
    unproven = sc.learn(data, knowledge=knowledge)
    assert proven.status == "optimal"
    assert unproven.status == "feasible" and search_first.NO_PROOF in unproven.notes
    for graph in (*rivals, unproven.graph):
        assert -proven.problem.cost(graph) <= proven.objective + 1e-6
    assert unproven.bound >= proven.objective
    if "ancestor(X3, X0)" not in knowledge:  # paths are left to repairs and the short list
        missed = 1e-6 if kind == "linear" else 2  # steps of one parent can miss those that matter together
        assert unproven.objective >= proven.objective - missed


@pytest.mark.parametrize("method", [sc.equal_variance, sc.non_gaussian, sc.cam])
def test_identifiable_models_claim_no_proof_that_they_lack(method, no_proof):
    data, _ = table("linear", 1, variables=7, rows=100)
    proven = method(data)
    no_proof()
    unproven = method(data)
    assert (proven.status, unproven.status) == ("optimal", "feasible")
    assert proven.objective - 3 < unproven.objective <= proven.objective + 1e-6 <= unproven.bound


def test_a_wide_table_is_feasible_beats_the_truth_and_ends_early():
    data, truth = table("linear", 0, variables=70, rows=1000, degree=5)
    result = sc.learn(data, time_limit=600)
    assert result.status == "feasible"
    assert result.bound > result.objective >= -result.problem.cost(truth)
    assert NO_PROOF in result.notes
    assert max(len(result.graph.parents(name)) for name in result.variables) > 4
    assert pickle.loads(pickle.dumps(result)).graph == result.graph


def test_ctrl_c_ends_the_search_with_its_graph_so_far():
    data, sent = table("linear", 0, variables=150, rows=300, degree=6)[0], []

    def interrupt(progress):
        if math.isfinite(progress.best) and not sent:
            sent.append(progress.best)
            signal.raise_signal(signal.SIGINT)

    result = sc.learn(data, score="bic", time_limit=600, progress=interrupt)
    assert result.interrupted and result.status == "feasible"
    assert result.objective == pytest.approx(sent[0])


def test_the_short_list_finds_parents_that_matter_only_together():
    coins = np.random.default_rng(0).integers(2, size=(4000, 70))
    coins[:, 2] = coins[:, 0] ^ coins[:, 1] ^ (np.arange(4000) % 20 == 0)
    result = sc.learn(pd.DataFrame(coins).add_prefix("v"), score="bdeu", types="categorical")
    assert result.status == "feasible"
    assert result.graph.directed[:3, :3].sum() == 2
    assert any(note.startswith("It is proven that no DAG with at most") for note in result.notes)


def test_the_search_keeps_to_lags_and_experiments(no_proof):
    series = sc.simulate(variables=5, lags=1, rows=400, seed=0).data
    trials = sc.simulate(variables=8, degree=3, interventions=3, rows=200, seed=0).data
    cases = [(series, {"lags": 1}), (trials, {"targets": "targets"})]
    optima = [sc.learn(data, **options).objective for data, options in cases]
    no_proof()
    assert [sc.learn(data, **options).objective for data, options in cases] == pytest.approx(optima)


@pytest.mark.parametrize("knowledge", KNOWLEDGE)
@pytest.mark.parametrize("kind", ["linear", "mixed"])
def test_pruning_keeps_the_optimum_and_near_margins(kind, knowledge, monkeypatch):
    size = 6 if "max_parents(3)" in knowledge else 8  # with more, that limit is listed without pruning
    data = table(kind, 2, variables=size)[0].assign(same=1)
    whole = sc.learn(data, knowledge=knowledge, straight=True)
    make_listing_dear(monkeypatch)
    monkeypatch.setattr(pruning, "is_worthwhile", lambda listing, work: True)
    pruned = sc.learn(data, knowledge=knowledge, straight=True)
    assert pruned.reasoner.engine.horizon < math.inf
    assert pruned.status == "optimal" and pruned.objective == pytest.approx(whole.objective)
    assert pruned.summary.edges == whole.summary.edges
    statements = [f"{name}(X{a}, X{a + 1})" for name in ("edge", "ancestor") for a in range(size - 1)]
    for ours, theirs in zip(pruned.queries(statements), whole.queries(statements), strict=True):
        if ours.exact:
            assert ours.margin == pytest.approx(theirs.margin, abs=1e-6)
        else:
            assert search_first.PRUNING_MARGIN - 1e-6 <= abs(ours.margin) <= abs(theirs.margin) + 1e-6


@pytest.mark.parametrize("method", [sc.hill_climbing, sc.ges, sc.gies, sc.order_search])
def test_a_greedy_method_out_of_time_says_so(method):
    result = method(table("linear", 0)[0], time_limit=1e-9)
    assert not result.graph.edges
    assert any(note.startswith("Time ran out") for note in result.notes)


@pytest.mark.parametrize("method", [sc.pc, sc.fci, sc.sgs, sc.mmhc, sc.lingam, sc.resit])
def test_a_method_with_no_answer_yet_asks_for_time(method):
    with pytest.raises(sc.InputError, match="Raise time_limit"):
        method(table("linear", 0)[0], time_limit=1e-9)


@pytest.mark.parametrize("method", [sc.pc, sc.fci, sc.mmhc])
def test_tests_cut_short_leave_the_dependent_pairs_linked(method, monkeypatch):
    data, reads = table("linear", 0)[0], iter(range(10**9))
    full = method(data)
    monkeypatch.setattr(Budget, "expired", property(lambda _: next(reads) > 2))
    cut = method(data, time_limit=60)
    assert any(note.startswith("Time ran out") for note in cut.notes)
    assert method is sc.mmhc or len(cut.graph.edges) > len(full.graph.edges)
