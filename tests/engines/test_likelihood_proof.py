import math
from functools import cache
from itertools import chain, combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from pyscipopt import Model

import satcausal as sc
from satcausal.budget import Budget
from satcausal.engines.likelihood.listing import fit_table, least_fit_table
from satcausal.engines.likelihood.pilot import likelihood_of
from satcausal.evidence.likelihood.districts import PRECISE, district_cost
from satcausal.evidence.likelihood.evidence import districts_of
from satcausal.graphs.graph import Graph
from satcausal.graphs.linked import CONFOUNDED, FORWARD
from satcausal.knowledge.parser import as_formula


def table(seed, variables=4, rows=400):
    return sc.simulate(variables=variables, degree=1.5, confounding=1.2, rows=rows, seed=seed).data


def curved(seed, rows=400):
    """A curve, a product and a changing variance, and a hidden cause of two variables with curves."""
    a, hidden, *noise = np.random.default_rng(seed).normal(size=(5, rows))
    b = np.sin(2 * a) + (hidden + noise[0]) / 3
    c = np.abs(a) + b * (seed % 2) + (hidden + noise[1]) / 3
    return pd.DataFrame({"X0": a, "X1": b, "X2": c, "X3": a * b + np.exp(a / 2) * noise[2] / 2})


@cache
def small_graphs(names, largest):
    """Every acyclic graph whose districts are within the limit."""
    pairs = list(combinations(names, 2))
    arrows = product(*([[], [(a, b)], [(b, a)]] for a, b in pairs))
    dags = [dag for dag in (Graph(names, chain(*edges)) for edges in arrows) if dag.is_acyclic]
    hidden = [list(chain(*edges)) for edges in product(*([[], [(a, b, "<->")]] for a, b in pairs))]
    hidden = [edges for edges in hidden if max(map(len, districts_of(Graph(names, edges)))) <= largest]
    return [Graph(names, [*dag.edges, *edges]) for dag in dags for edges in hidden]


def brute_force(result, largest):
    graphs = small_graphs(result.variables, largest)
    return graphs, np.array([result.problem.cost(graph) for graph in graphs])


def assert_exact(result, largest, statements):
    graphs, costs = brute_force(result, largest)
    assert result.status == "optimal"
    assert -result.objective == pytest.approx(costs.min(), abs=1e-5)
    for answer in result.queries(statements, threshold=1, time_limit=None):
        holds = np.array([answer.statement.holds(graph) for graph in graphs])
        margin = costs[~holds].min(initial=math.inf) - costs[holds].min(initial=math.inf)
        assert answer.exact
        assert answer.margin == pytest.approx(margin, abs=1e-4), answer.statement


@pytest.mark.parametrize(
    ("seed", "knowledge"),
    [
        (0, []),
        (1, ["tiers([X3], [X0])", "max_parents(1)", "edge(X1, X2)"]),
        (2, ["not ancestor(X0, X1)", "not ancestor(X2, X3)", "weighted(confounded(X0, X2), 9)"]),
    ],
)
def test_districts_of_two_equal_brute_force(seed, knowledge):
    result = sc.discover(table(seed), max_district=2, knowledge=knowledge)
    paths = [f"ancestor({a}, {b})" for a, b in permutations(result.variables, 2)]
    assert_exact(result, 2, [*paths, "confounded(X0, X1)", "edge(X2, X1)", "separated(X0, X3, given=[X1])"])


@pytest.mark.parametrize(("seed", "knowledge"), [(0, []), (1, ["tiers([X3], [X1])", "max_parents(2)"])])
def test_curved_districts_of_two_equal_brute_force(seed, knowledge):
    result = sc.discover(curved(seed), max_district=2, knowledge=knowledge)
    equations = result.problem.evidence.moments.equations
    assert np.ptp(equations.factors, axis=1).any() and equations.prices.min() < 0
    assert_exact(result, 2, ["confounded(X1, X2)", "confounded(X0, X3)", "edge(X1, X0)", "ancestor(X2, X1)"])


def test_curved_districts_of_three_equal_brute_force():
    result = sc.discover(curved(1).iloc[:, :3], max_district=3)
    assert result.problem.evidence.uses_shape
    assert_exact(result, 3, ["ancestor(X0, X1)", "confounded(X1, X2)", "confounded(X0, X2)"])


@pytest.mark.parametrize("seed", range(3))
def test_the_bounds_hold_for_every_curved_graph_and_pair(seed):
    evidence = likelihood_of(sc.load_table(curved(seed)), 2)
    fit = fit_table(evidence, Budget())
    least_fit = least_fit_table(evidence, fit, Budget())
    assert (least_fit <= fit + 1e-6).all()
    for first, last in permutations(range(4), 2):
        sets = [each for each in range(16) if not each >> last & 1]
        for of_first, of_last in product([each for each in sets if not each >> first & 1], sets):
            state = np.zeros((4, 4), np.uint8)
            state[:, [first, last]] = FORWARD * (np.array([of_first, of_last]) >> np.arange(4)[:, None] & 1)
            state[[first, last], [last, first]] |= CONFOUNDED
            cost = district_cost(evidence.moments, state, np.sort([first, last]), PRECISE)
            assert fit[first, of_first] + least_fit[last, of_first | of_last | 1 << first] <= cost + 1e-5
    names = evidence.variables
    hidden = [(a, b, "<->") for a, b in combinations(names, 2)]
    complete = [Graph(names, [*combinations(order, 2), *hidden]) for order in permutations(names)]
    bonus = evidence.moments.equations.prices.clip(max=0).sum()
    assert -math.inf < evidence.least_cost <= bonus - max(map(evidence.log_likelihood, complete))


def test_districts_of_three_equal_brute_force():
    assert_exact(sc.discover(table(3, 3), max_district=3), 3, ["ancestor(X0, X1)", "confounded(X1, X2)"])


def test_experiments_equal_brute_force():
    data = sc.simulate(variables=3, confounding=1.5, interventions=[[], ["X1"]], rows=300, seed=1).data
    assert_exact(
        sc.discover(data, targets="targets", max_district=2), 2, ["ancestor(X1, X0)", "ancestor(X1, X2)"]
    )


def test_the_proof_is_no_worse_than_the_search_and_its_summary_is_the_class():
    result = sc.discover(table(4, 7, 2000), max_district=2)
    free = sc.discover(table(4, 7, 2000), evidence="likelihood")
    assert (result.status, free.status, result.engine) == ("optimal", "feasible", "scip")
    assert result.objective - 0.1 <= free.objective <= free.bound
    assert set(result.summary.edges) <= set(result.equivalence_class.edges)


def test_a_contradiction_is_named():
    knowledge = ["confounded(X0, X1)", "not edge(X0, X3)", "confounded(X1, X2)"]
    result = sc.discover(table(0), max_district=2, knowledge=knowledge)
    assert result.status == "infeasible"
    assert set(result.conflict) == set(knowledge[::2])


@pytest.mark.parametrize(("suffix", "is_curved"), [("lp", False), ("mps", False), ("lp", True)])
def test_an_outside_solver_finds_the_same_optimum(tmp_path, suffix, is_curved):
    data = curved(0).rename(columns={"X3": "X4"}) if is_curved else table(5, 5)
    options = {"max_district": 2, "knowledge": ["confounded(X0, X4) or ancestor(X0, X4)"]}
    result, path = sc.discover(data, **options), tmp_path / f"districts.{suffix}"
    exported, model = sc.export(data, path, **options), Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.optimize()
    model.writeBestSol(str(tmp_path / "solution.txt"))
    decoded = sc.decode(path, tmp_path / "solution.txt")
    assert exported.objective(model.getObjVal()) == pytest.approx(result.objective)
    assert (decoded.status, decoded.objective) == ("optimal", pytest.approx(result.objective))
    assert as_formula(options["knowledge"][0], result.variables).holds(decoded.graph)


def test_an_export_needs_the_limit(tmp_path):
    with pytest.raises(sc.InputError, match="max_district"):
        sc.export(table(0), tmp_path / "districts.lp", evidence="likelihood")
    assert not list(tmp_path.iterdir())
