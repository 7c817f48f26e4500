"""Effects on results, whose graphs are in doubt."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import satcausal as sc
from satcausal.studies.linear import LinearModel, random_graph


@pytest.fixture(scope="module")
def example():
    data = sc.example()
    return data, sc.discover(data)


def test_a_witness_identifies_an_effect_despite_hidden_confounders(example):
    data, result = example
    found = sc.effect(data, "Inflammation", "Cough", graph=result)
    assert found.interval[0] < found.sampling_interval[0] < 0.8 < found.interval[1] < 1
    assert found.probability > 0.8 and "probability that this is valid" in str(found)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_hidden_confounding_is_named_and_the_knowledge_asked_for_settles_it(example):
    data, result = example
    found = sc.effect(data, "Smoking", "Cough", graph=result)
    assert not found.identified and found.estimate is found.bounds is None
    assert "hidden cause of both Smoking and Inflammation" in found.reasons[0]
    knowledge = "not confounded(Smoking, Inflammation)"
    assert knowledge in found.remedies[0]
    for settled in (
        sc.effect(data, "Smoking", "Cough", graph=result, knowledge=knowledge),
        sc.effect(data, "Smoking", "Cough", graph=sc.discover(data, knowledge=knowledge)),
    ):
        assert settled.estimate == pytest.approx(0.64, abs=0.06)


def test_with_hidden_causes_only_knowledge_makes_an_effect_zero(example):
    data, result = example
    found = sc.effect(data, "Cough", "Fatigue", graph=result)
    assert not found.identified and not found.has_path and found.path_probability < 0.1
    known = sc.effect(data, "Cough", "Fatigue", graph=result, knowledge="not ancestor(Cough, Fatigue)")
    assert known.identified and known.interval == (0, 0)


def test_equivalent_dags_give_a_range_and_no_number():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)).cumsum(axis=1), columns=list("xyz"))
    found = sc.effect(data, "x", "z", graph=sc.learn(data))
    assert not found.identified and found.bounds == pytest.approx((0, 1), abs=0.1)
    assert found.path_probability == pytest.approx(1 / 3, abs=0.12)


def test_a_confounder_too_weak_for_the_best_graph_is_still_allowed_for():
    z, first, second = np.linalg.qr(np.random.default_rng(0).normal(size=(1000, 3)))[0].T * 1000**0.5
    x = 0.7 * z + first
    data = pd.DataFrame({"z": z, "x": x, "y": 0.5 * x + 0.09 * z + second})
    result = sc.learn(data, knowledge=sc.order("z", "x", "y"))
    found = sc.effect(data, "x", "y", graph=result)
    assert result.graph.parents("y") == ("x",) and found.adjustment == ("z",)
    assert 0.5 < sc.effect(data, "x", "y", graph=result, adjustment=[]).probability < 0.97


def test_a_trial_gets_its_estimate_though_no_edge_was_found():
    rng = np.random.default_rng(1)
    age, treated = rng.normal(size=200), rng.random(200) < 0.5
    data = pd.DataFrame({"age": age, "treated": treated, "y": age + 0.1 * treated + rng.normal(size=200)})
    result = sc.learn(data, knowledge=sc.order("age", "treated", "y"))
    found = sc.effect(data, "treated", "y", graph=result)
    assert "treated" not in result.graph.parents("y") and found.adjustment == ("age",)
    assert found.interval[0] < 0 < 0.1 < found.interval[1] and found.settled


def test_a_neighbour_that_may_be_a_mediator_is_adjusted_for_only_by_knowledge():
    a, b, hidden, *noise = np.random.default_rng(0).normal(size=(6, 3000))
    x, w = a + hidden + noise[0], b + hidden + noise[1]
    data = pd.DataFrame({"a": a, "b": b, "x": x, "w": w, "y": x + w + noise[2]})
    result = sc.discover(data)
    found = sc.effect(data, "x", "y", graph=result)
    assert not found.identified and "not ancestor(x, w)" in found.remedies[0]
    known = sc.effect(data, "x", "y", graph=result, knowledge="not ancestor(x, w)")
    assert "w" in known.adjustment and known.interval[0] < 1 < known.interval[1]


def test_a_saved_result_remembers_how_its_table_was_read(tmp_path):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(60), 8)
    x = rng.random(480) < expit(2 * (level := rng.normal(size=60)[patient]))
    data = pd.DataFrame({"patient": patient, "x": x, "y": x + 3 * level + rng.normal(size=480)})
    data.loc[3, "y"] = -999
    result = sc.learn(data, subject="patient", missing_values=[-999], knowledge="edge(x, y)")
    result.save(tmp_path / "result.json")
    found = sc.effect(data, "x", "y", graph=tmp_path / "result.json")
    assert (
        found.rows == 479 and "within subjects" in found.method and found.interval[0] < 1 < found.interval[1]
    )


def test_a_classical_result_is_taken_as_true(example):
    found = sc.effect(example[0], "Inflammation", "Cough", graph=sc.fci(example[0]))
    assert found.probability is None and found.interval[0] < 0.8 < found.interval[1]
    assert "taken as true" in str(found)


def test_quitting_smoking_adds_the_textbooks_weight(shared):
    data, tiers = (shared / "data" / "nhefs" / name for name in ("nhefs.csv", "tiers.txt"))
    found = sc.effect(data, "qsmk", "wt82_71", graph=sc.learn(data, knowledge=tiers, time_limit=10))
    assert 2.6 < found.estimate < 4.3 and found.interval[0] > 2


@pytest.mark.parametrize("options", [{}, {"subject": "village"}, {"subject": "person"}])
def test_a_cluster_randomised_trial_gets_a_clustered_interval(options):
    rng, village = np.random.default_rng(0), np.repeat(np.arange(30), 20)
    arm, age = rng.permutation(30)[village] % 2, rng.normal(size=600)
    y = arm + age + rng.normal(size=30)[village] + rng.normal(size=600)
    data = pd.DataFrame({"village": [f"v{each}" for each in village], "age": age, "arm": arm, "y": y})
    graph = sc.Graph(data.columns, [("village", "y"), ("age", "y"), ("arm", "y")])
    if options.get("subject") == "person":
        data["person"] = np.arange(600) // 2
    found = sc.effect(data, "arm", "y", graph=graph, knowledge="randomised(arm)", **options)
    assert "whole groups count as randomised" in str(found)
    assert found.interval[0] < 1 < found.interval[1] and np.ptp(found.interval) > 1


def test_a_dense_graph_whose_paths_cancel_identifies_no_wrong_effect():
    rng = np.random.default_rng([17, 8, 3000])
    truth = random_graph(8, rng, degree=5, confounding=0)
    model = LinearModel(truth, rng)
    table, total = sc.load_table(model.sample(3000, rng)), np.linalg.inv(np.eye(8) - model.effects)
    result = sc.learn(table)
    assert sc.distance(sc.cpdag(truth), sc.cpdag(result.graph)).shd > 10
    for a, b in np.argwhere(truth.ancestry)[::3].tolist():
        found = sc.effect(table, truth.nodes[a], truth.nodes[b], graph=result)
        assert not found.identified or abs(found.estimate - total[a, b]) < np.ptp(found.interval)
