import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.studies.cases import Case
from satcausal.studies.comparison import Comparison
from satcausal.studies.design import load_study
from satcausal.studies.estimates import as_estimate
from satcausal.studies.metrics import METRICS, measure

NAMES = [f"x{at}" for at in range(6)]
CHAIN = sc.Graph(NAMES, pairwise(NAMES))
CHAIN_DATA = sc.simulate(graph=CHAIN).data


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr(Comparison, "save", lambda *_: None)


def summary_of(data, of, seed):
    return getattr(sc, of)(data, **({"seed": seed} if of == "learn" else {})).summary


def test_a_function_that_returns_a_summary_ties_with_its_method_on_every_metric():
    data = [{"model": "linear", "variables": 5, "confounding": [0, 1]}, {"file": CHAIN_DATA, "truth": CHAIN}]
    data.append(dict(zip(("file", "truth"), sc.simulate("graded", rows=600), strict=True), name="ordinal"))
    ours = ["pc", "learn", "fci", "ges"]
    methods = [*ours, {"method": summary_of, "of": ours}]
    result = sc.compare({"seeds": 2, "data": data, "methods": methods, "metrics": list(METRICS)}, workers=1)
    assert result.failures.empty and result.table[list(METRICS)].notna().any().all()
    marks = result.table[list(METRICS)].to_numpy().reshape(-1, 2, len(ours), len(METRICS))
    np.testing.assert_array_equal(marks[:, 0], marks[:, 1])


def by_position(data):
    return np.eye(data.shape[1], k=1)


def by_name(data):
    names = sorted(data.columns)
    return sc.Graph(names, pairwise(names))


def test_neither_names_nor_order_give_the_truth_away():
    data = [
        {"model": "linear", "graph": CHAIN},
        {"file": CHAIN_DATA, "truth": CHAIN},
        {"generator": lambda seed: (CHAIN_DATA, CHAIN)},
    ]
    methods = [by_position, by_name, {"method": by_name, "named": True}]
    table = sc.compare({"seeds": 5, "data": data, "methods": methods, "metrics": "shd"}, workers=1).table
    errors = table.shd.to_numpy().reshape(3, 5, 3)
    assert (errors[..., :2].mean(axis=1) > 4).all() and not errors[..., 2].any()


def run_once(data, method):
    work = load_study({"data": data, "methods": method}).work
    case, (contender,) = work.sources[0].case(3, 0), work.contenders
    return contender.run(case, case.shown(3, 0, contender.sees_names(case)), 3, 60)


def test_answers_come_back_under_the_true_names():
    def correlations(data):
        return data.corr().abs() > 0.3, data.corr().to_numpy() / data.std().to_numpy()

    found, expected = run_once({"file": CHAIN_DATA, "truth": CHAIN}, correlations), correlations(CHAIN_DATA)
    assert found.graph == as_estimate(expected, CHAIN.nodes).graph
    assert found.ancestry == pytest.approx(expected[1])


@pytest.mark.parametrize("options", [{}, {"interventions": [[[], ["x0"]]]}, {"subjects": 50}])
def test_knowledge_and_table_options_still_find_their_variables(options):
    data = {"model": "linear", "graph": CHAIN, "rows": 3000} | options
    assert run_once(data, {"method": "learn", "knowledge": "root(x0)"}).graph == CHAIN
    assert (run_once(data, "learn").graph.adjacency == CHAIN.adjacency).all()


def test_new_metrics_judge_the_saved_graphs_with_no_new_run(tmp_path):
    def counted(data, log=str(tmp_path / "calls")):
        with open(log, "a") as stream:
            stream.write(".")
        return sc.pc(data), data.corr().abs().replace(1, np.inf)

    def surplus(found, truth):
        return len(found.edges) - len(truth.edges)

    def broken(found, truth):
        return 1 / 0

    study = {"seeds": 3, "data": {"model": "linear"}, "methods": [counted, lambda data: np.zeros((6, 6))]}
    first = sc.compare(study | {"metrics": ["shd", broken]}, tmp_path / "out", workers=1)
    assert first.table.shd.notna().all() and "metric broken failed" in first.failures.message[0]
    study["metrics"] = ["ap_causes", "arrow_f1", surplus]
    again = sc.compare(study, tmp_path / "out")
    assert (again.reused, (tmp_path / "calls").read_text(), len(again.failures)) == (6, "...", 0)
    fresh = sc.compare(study, workers=1)
    pd.testing.assert_frame_equal(again.table.drop(columns="seconds"), fresh.table.drop(columns="seconds"))
    data, truth = sc.simulate(seed=1)
    assert again.graph(2) == sc.pc(data).summary and again.graph(3) == sc.Graph(truth.nodes)
    assert again.table.surplus[3] == -len(truth.edges) and "surplus" in str(again)
    assert again.paired("surplus").wins[0] == 0
    surplus.higher_is_better = True
    assert sc.compare(study, tmp_path / "out").paired("surplus").wins[0] == 3
    json.dumps(again.to_dict())


def test_a_study_file_names_a_metric_and_a_taken_name_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text("def size(found, truth): return 1\ndef rows(found, truth): return 1")
    text = 'methods = "pc"\ndata = { model = "linear", rows = 50 }\nmetrics = ["shd", "mine:size"]'
    (path := tmp_path / "study.toml").write_text(text)
    assert list(load_study(path).work.metrics) == ["shd", "size"]
    path.write_text(text.replace("size", "rows"))
    with pytest.raises(sc.InputError, match="already have a column 'rows'"):
        load_study(path)


def test_rates_for_adjacencies_and_arrows_and_the_mean_sid_of_a_class():
    truth = sc.Graph("abcd", ["ab", "bc", "cd"])
    case = Case(sc.simulate(graph=truth).data, truth.nodes, truth, {})
    found = measure(
        METRICS, case, as_estimate(sc.Graph("abcd", ["ab", "cb", ("a", "d", "---"), "ac"]), case.names)
    )
    rates = [
        found[f"{part}_{rate}"] for part in ("adjacency", "arrow") for rate in ("precision", "recall", "f1")
    ]
    assert rates == pytest.approx([2 / 4, 2 / 3, 4 / 7, 2 / 3 / 2, 1 / 3, 1 / 3])
    members = [sc.distance(truth, dag).sid for dag in sc.dags(sc.cpdag(truth))]
    assert measure(METRICS, case, as_estimate(sc.cpdag(truth), case.names))["sid"] == np.mean(members)


def test_real_and_simulated_data_are_apart_and_every_point_has_its_interval():
    real = {"file": CHAIN_DATA, "truth": CHAIN, "rows": 100, "name": "real"}
    data = [{"model": "linear", "rows": 100, "variables": [4, 5]}, real]
    study = {"seeds": 4, "data": data, "methods": [by_position, by_name]}
    result = sc.compare(study, workers=1)
    assert result.summary("class_shd").data.tolist() == ["linear", "linear", "real", "real"]
    assert result.paired("class_shd").data.tolist() == ["linear", "real"]
    assert result.study.figures[0].x == "data"
    panels = result.plot("class_shd", x="rows").axes
    assert len(panels) == 2 and all(bars.has_yerr for axes in panels for bars in axes.containers)
    with pytest.raises(sc.InputError, match="pool real and simulated"):
        load_study(study | {"figures": {"metric": "class_shd", "x": "rows", "panels": "variables"}})
