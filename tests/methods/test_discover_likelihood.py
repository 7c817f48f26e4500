import json
from itertools import chain, combinations, product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main
from satcausal.engines.likelihood import walker as walkers
from satcausal.engines.likelihood.replicas import Replicas, Target
from satcausal.engines.likelihood.rules import demands_of
from satcausal.engines.likelihood.sampling import CONFOUNDER_COST, replica_weights
from satcausal.graphs.graph import Graph
from satcausal.graphs.linked import CONFOUNDED, FORWARD, states_of
from satcausal.knowledge.statements import TRUE
from satcausal.methods import discover as method


def by_likelihood(data, **options):
    return sc.discover(data, evidence="likelihood", **options)


def kind(data, **options):
    return sc.discover(data, **options).problem.evidence.kind


@pytest.fixture(scope="module")
def example():
    return by_likelihood(sc.example())


def test_the_example_keeps_its_confounder_and_claims_only_what_the_class_fixes(example):
    assert example.equivalence_class == example.summary == sc.discover(sc.example()).summary
    assert example.status == "feasible" and example.objective < example.bound
    table = example.ancestors().set_index(["source", "target"])
    assert list(table.index[table.verdict == "supported"]) == [("Inflammation", "Cough")]
    assert example.query("edge(Smoking, Inflammation)").verdict == "undetermined"
    assert "nats" in str(example)


def test_a_saved_result_keeps_its_evidence_and_a_damaged_one_is_refused(example, tmp_path):
    example.save(path := tmp_path / "result.json")
    assert sc.load(path).problem.cost(example.graph) == pytest.approx(-example.objective)
    content = json.loads(path.read_text())
    content["problem"]["moments"]["first"][-1] = 99
    path.write_text(json.dumps(content))
    with pytest.raises(sc.InputError):
        sc.load(path)


def test_auto_takes_tests_where_it_can_prove_them():
    narrow, wide = (sc.simulate(variables=size, degree=1, rows=300).data for size in (5, 12))
    assert [kind(narrow), kind(wide), kind(narrow, max_district=2)] == ["facts", "likelihood", "likelihood"]
    assert kind(wide, max_conditioning=0, time_limit=1) == "facts"


def test_work_and_not_the_clock_decides_whether_the_likelihood_steps_in(monkeypatch):
    monkeypatch.setitem(method.TRIAL_TURNS, 9, 0)
    result = sc.discover(sc.simulate(variables=9, degree=4, rows=300).data, time_limit=600)
    assert result.problem.evidence.kind == "likelihood"
    assert method.UNPROVED_NOTE in result.notes


@pytest.mark.parametrize("option", [{"model": "cyclic"}, {"alpha": 0.01}, {"engine": "sat"}])
def test_what_needs_tests_is_refused(option):
    with pytest.raises(sc.InputError, match=next(iter(option))):
        by_likelihood(sc.example(), **option)


def test_the_walk_follows_the_posterior():
    data = sc.simulate(variables=4, degree=2, confounding=1, rows=40, seed=3).data
    knowledge = ["not adjacent(X0, X3)", "not confounded(X1, X2)", "weighted(ancestor(X0, X3), 1.5)"]
    problem = by_likelihood(data, knowledge=knowledge).problem
    problem.evidence.edge_costs[:] = 1.5  # so that dense graphs, and the moves on paths, count
    pairs = [pair for pair in combinations(problem.variables, 2) if pair != ("X0", "X3")]
    arrows = [[[], [(a, b)], [(b, a)]] for a, b in pairs]
    hidden = [[[], [(*pair, "<->")]] for pair in pairs if pair != ("X1", "X2")]
    graphs = [Graph(problem.variables, chain(*edges)) for edges in product(*arrows, *hidden)]
    costs = np.array([problem.cost(graph) + CONFOUNDER_COST * graph.bidirected.sum() / 2 for graph in graphs])
    states, weights = np.array([states_of(graph) for graph in graphs]), np.exp(costs.min() - costs)
    replicas = Replicas(Target(problem.evidence, demands_of(problem, TRUE)), states[0], [0])
    met = replicas.walk(replica_weights(4), 12_000, np.zeros(1, np.uint8))
    for bit in (FORWARD, CONFOUNDED):
        expected = np.average(states & bit > 0, axis=0, weights=weights)
        assert np.abs((met & bit > 0).mean(axis=0) - expected).max() < 0.025


@pytest.mark.parametrize(
    "knowledge",
    [
        ["tiers([Cough], [Smoking])", "ancestor(Fatigue, Pollution)"],
        ["max_parents(1)", "confounded(Smoking, Overwork)", "edge(Smoking, Overwork)"],
        ["separated(Smoking, Cough)", "max_edges(3)"],
    ],
)
def test_all_knowledge_is_obeyed(knowledge):
    result = by_likelihood(sc.example(), knowledge=knowledge)
    assert result.graph.edges and not result.broken_knowledge()


def test_a_contradiction_is_proved():
    result = by_likelihood(sc.example(), knowledge=["ancestor(Cough, Smoking)", "edge(Smoking, Cough)"])
    assert (result.status, len(result.conflict)) == ("infeasible", 2)


@pytest.mark.parametrize(("effect", "verdict"), [(1, "supported"), (0, "refuted")])
def test_a_trial_corrects_a_confounded_survey(effect, verdict):
    hidden, dose, given, *noise = np.random.default_rng(0).normal(size=(6, 1000))
    survey = pd.DataFrame(
        {"dose": dose + hidden, "response": effect * (dose + hidden) - 2 * hidden + noise[0]}
    )
    trial = pd.DataFrame({"dose": given, "response": effect * given - 2 * noise[1] + noise[2]})
    result = by_likelihood({"survey": survey, "trial": trial}, targets={"trial": ["dose"]})
    assert result.graph.bidirected.any() or not effect
    assert result.query("ancestor(dose, response)").verdict == verdict


def test_unknown_targets_are_found():
    def rows(shift, seed):
        x, y, z = np.random.default_rng(seed).normal(size=(3, 1000))
        return pd.DataFrame({"x": x, "y": x + y + shift, "z": x + y + shift + z})

    result = by_likelihood({"usual": rows(0, 0), "drug": rows(1, 1)}, targets="unknown")
    assert result.graph.children("I_drug") == ("y",)
    assert result.query("ancestor(y, z)").verdict == "supported"


def test_an_experiment_may_lack_a_column():
    x, y, z = np.random.default_rng(0).normal(size=(3, 1500))
    usual, set_y = pd.DataFrame({"x": x, "y": x + y, "z": x + y + z}), pd.DataFrame({"y": x, "z": x + y})
    result = by_likelihood({"usual": usual, "trial": set_y}, targets={"trial": ["y"]})
    assert result.graph.parents("z") == ("y",)
    assert result.query("ancestor(y, x)").verdict == "undetermined"


def test_lags_cause_and_are_never_caused():
    values = np.random.default_rng(0).normal(size=(1500, 2))
    for row in range(1, len(values)):
        values[row] += values[row - 1] @ [[0.5, 0.6], [0, 0.4]]
    result = by_likelihood(pd.DataFrame(values, columns=["x", "y"]), lags=1)
    assert set(map(str, result.summary.edges)) == {"x_lag1 --> x", "x_lag1 --> y", "y_lag1 --> y"}


@pytest.mark.parametrize(("rows", "columns"), [(500, 15), (18, 25)])
def test_noise_and_a_constant_stay_unlinked(rows, columns):
    data = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x").assign(same=1.0)
    )
    assert len(sc.discover(data).graph.edges) <= 1


def test_a_covariance_matrix_wider_than_a_word():
    data, truth = sc.simulate(variables=70, degree=1, confounding=0.2, rows=3000, seed=1)
    result = sc.discover(data.cov(), sample_size=len(data), time_limit=5)
    assert (result.graph.adjacency != truth.adjacency).sum() / 2 <= 0.15 * len(truth.edges)


def test_the_command_takes_the_limit_on_districts():
    ran = CliRunner().invoke(main, ["discover", "example", "--max-district", "2", "--json"])
    assert json.loads(ran.stdout)["status"] == "optimal"


def test_a_district_that_cannot_be_fitted_is_listed_once(example, monkeypatch):
    monkeypatch.setattr(walkers, "district_cost", lambda *_: np.nan)
    fits = Target(example.problem.evidence, demands_of(example.problem, TRUE)).workspace([0]).fits
    walker = walkers.Walker.at(states_of(Graph(example.variables, [])))
    with np.errstate(over="ignore"):
        rises = [walkers.refit.py_func(walker, fits, 0) for _ in range(len(walker.refitted))]
    assert walker.refitted[0] == 1 and sum(rises) == np.inf
