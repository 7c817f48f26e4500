import copy
import json
import math
from itertools import islice

import numpy as np
import pytest
from fact_problems import noisy_facts, random_formula
from functional_models import linear

import satcausal as sc

ODD = ["p44/42", 'a"b', "<b>x</b>", "=1+1", "$x$", "年齢"]


def reloaded(result, folder, **options):
    result.save(folder / "result.json", **options)
    return sc.load(folder / "result.json")


@pytest.mark.parametrize("method", [sc.discover, sc.learn])
def test_a_saved_result_answers_as_the_first(tmp_path, method):
    knowledge = [sc.ancestor(ODD[0], ODD[1]), (~sc.edge(ODD[2], ODD[3]), 2.0), sc.max_parents(2)]
    first = method(sc.example(300).set_axis(ODD, axis=1), knowledge=knowledge)
    second = reloaded(first, tmp_path)
    assert second.to_dict() == first.to_dict() and second.history == first.history
    for statement in (sc.ancestor(ODD[2], ODD[3]), sc.adjacent(ODD[0], ODD[5])):
        answer = second.query(statement)
        assert answer.threshold == first.query(statement).threshold
        assert answer.exact and answer.margin == pytest.approx(first.query(statement).margin)
    assert second.knowledge_cost() == pytest.approx(first.knowledge_cost())
    assert sc.read_graph(tmp_path / "result.json") == first.summary


@pytest.mark.parametrize("seed", range(8))
def test_with_only_the_near_families_no_margin_is_overstated(tmp_path, seed):
    data, rng = sc.example(150, seed).iloc[:, :5], np.random.default_rng(seed)
    first = sc.learn(data, knowledge=[random_formula(rng, data.columns, 1)] * (seed % 4 > 0), time_limit=None)
    second = reloaded(first, tmp_path, margin=3)
    assert second.status == first.status
    if first.graph is None:
        return
    for whole, near in zip(first.ancestors().itertuples(), second.ancestors().itertuples(), strict=True):
        assert near.margin == pytest.approx(np.clip(whole.margin, -3, 3), abs=1e-6)
        assert near.exact == (abs(whole.margin) < 3)
    assert any("within 3 nats" in note for note in second.notes)
    again = reloaded(second, tmp_path)
    assert again.notes == second.notes and again.problem.evidence.margin == 3


def test_what_was_not_stored_is_refused(tmp_path):
    first = sc.learn(sc.example(200), knowledge="edge(Smoking, Overwork)")
    second = reloaded(first, tmp_path, margin=2)
    with pytest.raises(sc.InputError, match="from the data"):
        second.knowledge_cost()
    with pytest.raises(sc.InputError, match="none passes the threshold 4"):
        second.ancestors(threshold=4)
    assert second.reasoner.separate().engine.horizon == pytest.approx(2 - first.objective)
    with pytest.raises(sc.InputError, match="larger margin"):
        list(second.alternatives(1000))
    gaps = [[each.gap for each in islice(result.alternatives(within=1.9), 50)] for result in (first, second)]
    assert gaps[1] == pytest.approx(gaps[0])


def test_results_with_no_graph_or_no_proof(tmp_path):
    facts = noisy_facts(0, 3, experiments=True, hard=0.1)
    none = reloaded(sc.discover(facts, knowledge=["edge(v0, v1)", "edge(v1, v0)"]), tmp_path)
    assert (none.status, none.graph, none.bound) == ("infeasible", None, math.inf) and none.conflict
    graph = sc.Graph("ab", ["ab"])
    fields = {"variables": graph.nodes, "graph": graph, "estimate": sc.cpdag(graph), "details": {"steps": 2}}
    guess = sc.Result(method="pc", status=sc.Status.HEURISTIC, seconds=0.1, **fields)
    assert reloaded(guess, tmp_path).to_dict() == guess.to_dict()


def places(content, trail=()):
    keys = content if isinstance(content, dict) else range(min(2, len(content)))
    for key in keys:
        yield *trail, key
        if isinstance(content[key], dict | list):
            yield from places(content[key], (*trail, key))


@pytest.mark.parametrize("method", [sc.discover, sc.learn, sc.equal_variance])
def test_damage_is_refused_or_harmless(tmp_path, method):
    path = tmp_path / "result.json"
    method(sc.example(200).iloc[:, :3], knowledge="root(Smoking)").save(path)
    text = path.read_text()
    for cut in range(0, len(text) - 2, 97):
        path.write_text(text[:cut])
        with pytest.raises(sc.InputError, match=r"line \d+"):
            sc.load(path)
    content, refusals = json.loads(text), 0
    for *trail, key in places(content):
        for value in (None, -1, 10**9, "x", [], {}, [[1]]):
            damaged = inner = copy.deepcopy(content)
            for step in trail:
                inner = inner[step]
            inner[key] = value
            path.write_text(json.dumps(damaged))
            try:
                assert str(sc.load(path))
            except sc.InputError:
                refusals += 1
    assert refusals > 300


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(format_version=4), "Upgrade"),
        (lambda content: content.update(objective=-5.0), "objective stated"),
        (
            lambda content: content["problem"]["knowledge"][0].update(formula="open('x', 'w')"),
            "Unknown statement",
        ),
    ],
)
def test_edited_files_are_refused(tmp_path, change, message):
    path = tmp_path / "result.json"
    sc.discover(noisy_facts(0, 3), knowledge="root(v0)").save(path)
    change(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    with pytest.raises(sc.InputError, match=message):
        sc.load(path)


@pytest.mark.parametrize("case", ["plain", "limited", "covariance", "experiments"])
def test_saved_equal_variances_answer_as_the_first(tmp_path, case):
    data = linear(2, 120)
    data, options = {
        "plain": (data.assign(k=1.0), {"knowledge": [("edge(b, a)", 2.0)]}),
        "limited": (data, {"max_parents": 1}),
        "covariance": (data.cov(), {"sample_size": 120}),
        "experiments": ([data[:80], data[80:]], {"targets": [["c"], ["b", "c"]]}),
    }[case]
    first = sc.equal_variance(data, **options)
    second = reloaded(reloaded(first, tmp_path), tmp_path)
    assert (second.summarise(), second.objective) == (first.summary, first.objective)
    live, loaded = first.ancestors(), second.ancestors()
    assert loaded.exact.all() and loaded.margin.tolist() == pytest.approx(live.margin.tolist(), abs=1e-5)
    assert (loaded.verdict[loaded.source == "k"] == "undetermined").all()
    assert second.knowledge_cost() == pytest.approx(first.knowledge_cost())
    with pytest.raises(sc.InputError, match="no sum over families"):
        sc.export(second, tmp_path / "a.lp")


@pytest.mark.parametrize("knowledge", [None, ["not edge(b, d)"], [("edge(d, b)", 4.0)]])
def test_near_families_keep_the_verdicts_of_a_score_that_breaks_ties(tmp_path, knowledge):
    data = linear(0, 2000, graph=sc.Graph("abcde", ["ab", "bd", "cd", "de"])).round().clip(-1, 1).astype(str)
    first = sc.learn(data.radd("level "), score="k2", knowledge=knowledge)
    verdicts = first.ancestors().verdict.tolist()
    assert reloaded(first, tmp_path, margin=3).ancestors().verdict.tolist() == verdicts
    assert "refuted" in verdicts


def test_a_failed_model_check_is_saved_and_reported(tmp_path):
    cause, noise = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    first = sc.learn(np.column_stack([cause, cause**2 + cause + noise / 10]), score="non-gaussian")
    first.report(tmp_path / "page.html")
    for text in (str(reloaded(first, tmp_path)), (tmp_path / "page.html").read_text(), first._repr_html_()):
        assert "Model check failed" in text
