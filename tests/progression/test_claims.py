import math
import pickle

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.parallel import seed_streams
from satcausal.progression.assessment.confidence import row_sampler
from satcausal.progression.model.rows import Rows


def wide_gate(inputs=5):
    rng = np.random.default_rng(0)
    causes = pd.DataFrame(rng.random((1500, inputs)) < 0.85, columns=list("abcdefg")[:inputs])
    return causes.assign(z=causes.all(axis=1) & (rng.random(1500) < 0.9))


@pytest.mark.parametrize("seed", range(6))
def test_every_arc_meets_both_conditions(seed):
    data = sc.simulate_progression("or_multi", 10, 200, noise=0.05, seed=seed).data
    result = sc.sbcn(data)
    assert result.graph.edges
    for cause, effect, _ in result.graph.edges:
        given = data[effect].groupby(data[cause]).mean()
        assert data[cause].sum() > data[effect].sum() and given[1] > given[0]


def test_a_link_against_frequency_is_reported_and_allowed_only_if_weighted():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 600)) < [[0.5], [0.3]]
    data = pd.DataFrame({"a": a, "b": b, "c": (a | b) & (rng.random(600) < 0.6)})
    assert data.c.sum() > data.b.sum()
    strict, weighted = sc.sbcn(data), sc.sbcn(data, weighted=True)
    assert "b" not in strict.graph.parents("c")
    assert ["b", "c"] in strict.other_links[["source", "target"]].to_numpy().tolist()
    assert sc.sbcn(data, knowledge="edge(b, c)").status == "infeasible"
    required = sc.sbcn(data, weighted=True, knowledge="edge(b, c)")
    assert required.broken_knowledge() and required.objective <= weighted.objective


def test_a_direction_in_doubt_looks_it():
    a = np.arange(200) < 100
    close = pd.DataFrame({"a": a, "b": np.roll(a, 10) & (np.arange(200) < 106)})
    for score in ("auto", "bic"):
        result = sc.sbcn(close, score=score)
        assert set(result.arcs.direction) <= {"open"} and len(result.arcs) + len(result.other_links) == 1
        assert ">causes<" not in result.plot().encoded("svg").decode()
    assert "either may come first" in result.plot().encoded("svg").decode() and "open" in str(result)
    assert sc.sbcn(close, order=["b", "a"]).arcs.direction.tolist() == ["known"]


def test_flt3_is_not_drawn_firmly_before_npm1(shared):
    for score in ("auto", "bic"):
        arcs = sc.sbcn(shared / "data/cancer/tcga_laml.maf.gz", score=score).arcs
        assert set(arcs.direction[arcs.target == "NPM1"]) <= {"open"}
    assert ["FLT3", "NPM1"] in arcs[["source", "target"]].to_numpy().tolist()


@pytest.mark.parametrize("events", [6, 15])
def test_sampled_weights_prove_nothing_but_answer_everything(tmp_path, events):
    result = sc.sbcn(sc.simulate_progression("tree", events, 200, noise=0.05, seed=4).data)
    result.save(tmp_path / "model.json")
    arc = sc.edge(*result.arcs.sort_values("probability").iloc[0, :2])
    for each in (result, sc.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(result))):
        assert (each.status, each.bound) == ("feasible", math.inf)
        assert "estimated by sampling" in each.heading()[0] and "bound" not in str(each)
        assert each.summary.edges == result.graph.edges and each.in_best_graphs([arc]) == ["all"]
        assert each.query(arc).margin == pytest.approx(result.query(arc).margin)
    result.report(tmp_path / "page.html")
    assert "longer time limit" not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("limit", "parents"), [(None, [5]), (6, [5]), (4, [3, 4]), (2, [1, 2]), (0, [0])])
def test_the_limit_on_parents_is_the_users(limit, parents):
    assert len(sc.sbcn(wide_gate(), max_parents=limit).graph.parents("z")) in parents


def test_our_limit_on_gates_is_no_part_of_the_claim():
    data = wide_gate()
    limited, asked, free = (sc.sbcn(data, score="cmpn", max_parents=limit) for limit in (None, 3, 5))
    assert (limited.status, asked.status, free.status) == ("feasible", "optimal", "optimal")
    assert limited.objective == asked.objective < free.objective <= limited.bound < math.inf
    assert "up to 3 inputs" in limited.heading()[0]
    assert sc.sbcn(wide_gate(3), score="cmpn").status == "optimal"
    assert sc.sbcn(data, score="cmpn", knowledge=[sc.edge(name, "z") for name in "abcd"]).status == "unknown"


def test_a_replicate_is_a_full_fit():
    data = sc.simulate_progression("and_multi", 8, 100, noise=0.1, seed=0).data
    result = sc.sbcn(data, bootstrap=3, seed=5)
    sample = row_sampler(Rows.of(result.events))
    refits = [
        result.fit.learner.on(sample(np.random.default_rng(stream))).arcs() for stream in seed_streams(5, 3)
    ]
    assert result.bootstrap.shares == pytest.approx(np.mean(refits, axis=0))
    assert (result.fit.learner.on(Rows.of(result.events)).arcs() == result.graph.directed).all()


def test_many_independent_rare_events_get_hardly_any_arcs():
    values = np.random.default_rng(0).random((200, 300)) < 0.02
    assert len(sc.sbcn(pd.DataFrame(values).add_prefix("g"), top=300).arcs) <= 1


def test_weak_arcs_are_no_causes_and_a_split_link_is_listed(shared):
    result = sc.sbcn(shared / "data/cancer/tcga_laml.maf.gz", top=12)
    assert not result.standing.causes and " --> " not in str(result)
    links = pd.concat([result.arcs, result.other_links])
    assert {"FLT3", "NPM1"} in [{*pair} for pair in zip(links.source, links.target, strict=True)]


def test_an_arc_on_which_the_starts_disagree_gets_no_verdict(shared):
    result = sc.sbcn(shared / "data/cancer/mhn_breast.csv", top=12)
    unmixed = result.arcs.query("not mixed")
    answers = result.queries([sc.edge(*pair) for pair in zip(unmixed.source, unmixed.target, strict=True)])
    assert {answer.verdict for answer in answers} == {"undetermined"}
