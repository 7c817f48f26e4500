import json
import math
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from fact_problems import CLASSES, all_graphs, cheapest, costs, noisy_facts, random_formula
from pysat.solvers import Solver
from small_graphs import random_graph

import satcausal as sc
from satcausal.budget import Budget
from satcausal.encodings.cores import find_cores
from satcausal.encodings.graph_clauses import GraphClauses
from satcausal.knowledge.statements import Inseparable
from satcausal.problem import Problem
from satcausal.threads import on_all_cores

ENGINES = ["search", "sat"]


@pytest.mark.parametrize(("size", "count"), [(2, 3), (3, 25), (4, 543)])
def test_the_encoding_has_one_model_per_dag(size, count):
    encoding = GraphClauses(Problem(noisy_facts(0, size), "dag"))
    with Solver(name="glucose3", bootstrap_with=encoding.cnf.clauses()) as solver:
        graphs = [encoding.decode(model) for model in solver.enum_models()]
    assert len(graphs) == count
    assert set(graphs) == set(all_graphs(size, "dag"))


@pytest.mark.parametrize(("model", "separation"), CLASSES)
def test_literals_equal_their_formulas(model, separation):
    rng = np.random.default_rng(0)
    problem = Problem(noisy_facts(0, 6), model, separation=separation)
    encoding = GraphClauses(problem)
    formulas = [random_formula(rng, problem.variables) for _ in range(40)]
    formulas += [Inseparable("v0", other) for other in problem.variables[1:]] * (model == "latent")
    literals = [encoding.literal(formula) for formula in formulas]
    with Solver(name="glucose3", bootstrap_with=encoding.cnf.clauses()) as solver:
        for seed in range(30):
            graph = random_graph(seed, 6, 0.3, 0.3 * (model != "dag"), cyclic=model == "cyclic")
            pairs = (encoding.directed, graph.directed), (encoding.bidirected, graph.bidirected)
            assert solver.solve([int(x) for edges, has in pairs for x in np.where(has, edges, -edges).flat])
            true = set(solver.get_model())
            assert [each in true for each in literals] == [each.holds(graph, separation) for each in formulas]


@pytest.mark.parametrize(("model", "separation"), CLASSES)
@pytest.mark.parametrize("seed", range(12))
def test_optimum_margin_and_order_equal_brute_force(model, separation, seed):
    rng = np.random.default_rng(seed)
    size = 4 if model == "dag" else 3
    facts = noisy_facts(
        seed, size, experiments=seed % 2, flip=0.35, keep=1 - seed % 3 / 10, hard=seed // 9 / 5
    )
    hard, soft, *asked = (random_formula(rng, facts.variables) for _ in range(6))
    knowledge = [[], [hard], [hard, (soft, 2.5)]][seed % 3]
    for engine in ENGINES:
        result = sc.discover(facts, model=model, separation=separation, knowledge=knowledge, engine=engine)
        priced = costs(result.problem)
        finite = sorted(cost for cost, _ in priced if cost < math.inf)
        if not finite:
            assert result.status == "infeasible"
            continue
        assert (result.status, result.objective, result.bound) == ("optimal", finite[0], finite[0])
        for formula in asked:
            answer = result.query(formula)
            assert answer.exact
            assert answer.margin == cheapest(priced, ~formula, separation) - cheapest(
                priced, formula, separation
            )
        listed = list(result.alternatives(8))
        assert [each.objective for each in listed] == finite[:8]
        assert len({each.graph for each in listed}) == len(listed)


@pytest.mark.parametrize("seed", range(2))
def test_four_variables_with_confounders_equal_brute_force(seed):
    facts, rng = noisy_facts(seed, 4, flip=0.3), np.random.default_rng(seed)
    results = [sc.discover(facts, engine=engine) for engine in ENGINES]
    priced = sorted(costs(results[0].problem), key=lambda entry: entry[0])
    for formula in [random_formula(rng, facts.variables, depth % 3) for depth in range(15)]:
        sides = [next((c for c, g in priced if side.holds(g)), math.inf) for side in (~formula, formula)]
        assert [result.query(formula).margin for result in results] == [sides[0] - sides[1]] * 2


@pytest.mark.parametrize("seed", range(10))
def test_knowledge_of_edges_is_judged_below_the_mags(seed):
    """The search ranges over MAGs, and the clauses over the graphs themselves."""
    facts, rng = noisy_facts(seed, 5, flip=0.05), np.random.default_rng(seed)
    a, b = next(fact for fact in facts if not fact.independent)[:2]
    knowledge = [
        [~sc.edge(a, b), ~sc.edge(b, a)],
        [sc.max_parents(1)],
        [~sc.adjacent(a, b), (sc.max_edges(4), 3.5)],
        [sc.confounded(a, b), sc.ancestor(a, b)],
        [random_formula(rng, facts.variables), sc.max_degree(2)],
    ][seed % 5]
    asked = [random_formula(rng, facts.variables, 1) for _ in range(4)]
    search, sat = (sc.discover(facts, knowledge=knowledge, engine=each) for each in ENGINES)
    assert (search.status, search.objective) == (sat.status, sat.objective)
    assert [each.margin for each in search.queries(asked)] == [each.margin for each in sat.queries(asked)]


def test_the_graph_does_not_depend_on_the_cores(monkeypatch):
    facts, results, parts = noisy_facts(3, 6, flip=0.3), [], []
    monkeypatch.setattr(
        "satcausal.engines.facts.search.on_all_cores",
        lambda work, jobs: parts.append(len(jobs)) or on_all_cores(work, jobs),
    )
    for count in (1, 3):
        monkeypatch.setattr("satcausal.threads.cores", lambda count=count: count)
        results.append(sc.discover(facts, time_limit=None))
    assert max(parts) > 1 and results[0].graph == results[1].graph
    monkeypatch.setattr("satcausal.engines.facts.search.Search._parts_for", lambda _search, _work: 1)
    in_one_part = sc.discover(facts, time_limit=None)
    assert (results[0].status, results[0].objective) == ("optimal", in_one_part.objective)


@pytest.mark.parametrize(("model", "separation"), CLASSES)
@pytest.mark.parametrize("seed", range(6))
def test_the_engines_agree_on_larger_problems(model, separation, seed):
    facts = noisy_facts(
        seed, 5, experiments=seed % 2, flip=0.06, keep=1 - seed // 4 / 5, cyclic=model == "cyclic"
    )
    facts = replace(facts, weight=facts.weight / 7)
    search, sat = (sc.discover(facts, model=model, separation=separation, engine=each) for each in ENGINES)
    assert search.status == sat.status == "optimal"
    assert search.objective == pytest.approx(sat.objective)
    assert search.summary.to_dict() == sat.summary.to_dict()
    assert search.query("ancestor(v0, v1)").margin == pytest.approx(sat.query("ancestor(v0, v1)").margin)


@pytest.mark.parametrize("separation", ["d", "sigma"])
def test_every_graph_violates_every_core(separation):
    facts = noisy_facts(1, 6, experiments=True, flip=0.4)
    cores = find_cores(facts)
    assert min(map(len, cores)) > 100
    for seed in range(200):
        graph = random_graph(seed, 6, 0.25, 0.15, cyclic=seed % 2)
        violated = facts.violated(graph, separation)
        assert violated[cores.fixed].any(axis=1).all()
        assert (violated[cores.triggered[:, :3]].any(axis=1) >= violated[cores.triggered[:, 3]]).all()


@pytest.mark.parametrize("engine", [*ENGINES, "sat:minisat22"])
def test_repeated_opposed_and_weightless_facts(engine):
    claims = [(True, 2), (True, 3), (False, 4), (False, 0)]
    facts = [
        {"x": "a", "y": "b", "given": [], "independent": says, "weight": weight} for says, weight in claims
    ]
    result = sc.discover({"variables": ["a", "b"], "facts": facts}, engine=engine)
    assert (result.objective, result.query("adjacent(a, b)").margin) == (4, -1)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("names", [["a"], ["a", "b", "c"]])
def test_no_facts_decide_nothing(engine, names):
    result = sc.discover({"variables": names, "facts": []}, engine=engine)
    assert (result.status, result.objective, result.summary.edges) == ("optimal", 0, ())
    assert len(result.summary["uncertain"]) == math.comb(len(names), 2)


def test_reference_optima_and_margins(shared):
    folder = shared / "reference" / "facts"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        small = name.startswith(("n5", "margins"))
        for model, optimum in (expected.get("optimum") or expected["best_known"]).items():
            for engine in ["auto", "sat"] if small else ["auto"]:
                result = sc.discover(folder / f"{name}.json", model=model, separation="d", engine=engine)
                assert (name, result.status, result.objective) == (name, "optimal", optimum)
                margins = expected.get("margins", {})
                assert [answer.margin for answer in result.queries(margins)] == list(margins.values())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_time_limit_leaves_a_graph_and_an_honest_bound(engine, after_one_turn):
    facts = noisy_facts(0, 8, flip=0.4)
    timed = sc.discover(facts, engine=engine, time_limit=0.3)  # however far that gets
    assert 0 <= timed.bound <= timed.objective == timed.problem.cost(timed.graph)
    after_one_turn()
    result = sc.discover(facts, engine=engine)
    assert timed.bound <= result.objective and result.bound <= timed.objective
    assert result.status == "feasible"
    assert 0 <= result.bound < result.objective == result.problem.cost(result.graph)
    assert result.summary == result.equivalence_class
    assert not result.summary.proven and not result.summary.complete
    assert not result.query("ancestor(v0, v1)", time_limit=0.1).exact


@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_returns_the_best_graph_so_far(engine, after_one_turn):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    after_one_turn(lambda _budget: signal.raise_signal(signal.SIGINT))
    result = sc.discover(noisy_facts(0, 8, flip=0.4), engine=engine, time_limit=None)
    assert result.interrupted and result.status == "feasible"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_stops_a_loop_that_would_never_end():
    def endless(stop):
        while not stop[0]:
            time.sleep(0.001)
        return "stopped"

    with Budget() as budget:
        assert (
            budget.run(endless, lambda: budget.interrupted or signal.raise_signal(signal.SIGINT)) == "stopped"
        )
