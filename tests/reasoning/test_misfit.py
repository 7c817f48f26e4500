"""Verdicts that hold on real tables: weak dependences, power, mixing, and what is printed."""

import re

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.engines.mixing import Mixing, each_has_mixed
from satcausal.engines.sampling import Sample
from satcausal.graphs.weighted import EDGE, WeightedGraphs
from satcausal.reasoning.weak_links import with_weak_links


def collider_among_others(weak, rows=8000, cut=False):
    """a --> c <-- b and c --> d, beside six more. Those have correlations of ±`weak`."""
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], 10) * (np.arange(10) > 3)
    noise = rng.normal(size=(rows, 10)) + np.sqrt(weak) * signs * rng.normal(size=(rows, 1))
    data = pd.DataFrame(noise, columns=list("abcdefghij"))
    data["c"] += data.a + data.b
    data["d"] += data.c
    return (data > 0).astype(str) if cut else data


@pytest.fixture(scope="module")
def murky():
    return sc.learn(collider_among_others(0.035))


def cohort(shared, name):
    return pd.read_csv(shared / f"data/cohorts/{name}.csv.gz").sample(frac=1, random_state=0)


def test_a_clean_table_keeps_its_causes_and_its_exact_probabilities():
    result = sc.learn(collider_among_others(0))
    assert result.reasoner.misfit == (1, 0)
    assert [edge[:2] for edge in result.standing.causes] == [("a", "c"), ("b", "c"), ("c", "d")]
    assert "exact sums" in result.posterior().attrs["notes"][-1]


def test_weak_dependences_leave_the_margin_and_take_the_verdict(murky):
    answer = murky.query("ancestor(a, c)")
    assert murky.reasoner.misfit.inflation > 4
    assert answer.exact and answer.margin > answer.threshold
    assert answer.verdict == "undetermined" and answer.probability < 0.85
    assert "weak dependences" in str(answer)
    assert murky.query("ancestor(a, c)", threshold=answer.threshold).verdict == "supported"
    assert murky.query("adjacent(a, c)").verdict == "supported"


def test_categories_show_weak_dependences_too():
    clean, murky = (sc.learn(collider_among_others(weak, cut=True).drop(columns="d")) for weak in (0, 0.05))
    assert clean.reasoner.misfit.weak_share < 0.02 < 0.2 < murky.reasoner.misfit.weak_share


def test_knowledge_and_experiments_keep_their_directions():
    data = collider_among_others(0.035)
    assert sc.learn(data, knowledge=["tiers([a], [c])"]).query("edge(a, c)").verdict == "supported"
    trial = data.assign(a=np.random.default_rng(2).normal(size=len(data)), set="a")
    trial[["c", "d"]] = trial[["c", "d"]].add(trial.a - data.a, axis=0)
    result = sc.learn(pd.concat([data.assign(set=""), trial]), targets="set")
    assert result.reasoner.misfit.weak_share > 0.2
    assert result.query("edge(a, c)").verdict == "supported"


def test_a_table_of_verdicts_agrees_with_single_answers_and_with_a_saved_result(murky, tmp_path):
    murky.save(tmp_path / "result.json")
    loaded, table = sc.load(tmp_path / "result.json"), murky.ancestors()
    answers = murky.queries([sc.ancestor(*pair) for pair in zip(table.source, table.target, strict=True)])
    assert [answer.verdict for answer in answers] == table.verdict.tolist()
    assert loaded.reasoner.misfit == murky.reasoner.misfit
    assert loaded.query("ancestor(a, c)").verdict == "undetermined"
    assert str(loaded) == str(murky)


@pytest.mark.parametrize(("share", "expected"), [(0, 1), (0.4, 0.8), (1, 0.5)])
def test_a_weak_link_frees_a_collider_and_keeps_the_links(share, expected):
    result = sc.learn(collider_among_others(0)[["a", "b", "c"]])
    alone = WeightedGraphs.from_matrices(result.variables, result.graph.directed[None], np.zeros((1, 3, 3)))
    random = np.random.default_rng(0)
    drawn = [with_weak_links(alone, result.reasoner.direction_prior, share, random) for _ in range(8)]
    edges = WeightedGraphs.joined(drawn).shares()[EDGE]
    assert edges[0, 2] == pytest.approx(expected, abs=0.03)
    assert edges + edges.T == pytest.approx(1.0 * result.graph.adjacency)


def test_redrawn_graphs_obey_all_the_knowledge():
    rules = ["not ancestor(d, a)", "max_parents(2)", "edge(b, c) or edge(d, c)"]
    result = sc.learn(collider_among_others(0.035), knowledge=rules)
    assert result.reasoner.misfit.weak_share
    for graph, _ in result.probable_graphs():
        assert graph.is_acyclic and result.problem.knowledge.hard.holds(graph)


@pytest.mark.parametrize("method", [sc.learn, sc.discover])
def test_rows_that_could_miss_an_effect_refute_none(method):
    few, many = (method(collider_among_others(0, rows)[list("abce")]) for rows in (100, 3000))
    table = few.ancestors()
    assert not (table.detectable[table.verdict == "refuted"] > 0.2).any()
    assert few.query("adjacent(a, e)").verdict == few.query("separated(a, e)").verdict == "undetermined"
    assert many.query("ancestor(a, e)").verdict == "refuted"


def test_split_r_hat_sees_chains_that_are_stuck_or_drift():
    mixed = np.random.default_rng(0).binomial(200, [0.5, 0.9, 0.0], size=(16, 3)) / 200
    stuck, drifting = mixed.copy(), mixed.copy()
    stuck[:4, 0], stuck[4:, 0], drifting[::2, 0], drifting[1::2, 0] = 1, 0, 0.9, 0.1
    assert [Mixing.of(each).passes for each in (mixed, stuck, drifting)] == [True, False, False]
    assert each_has_mixed(stuck).tolist() == [False, True, True]


def test_a_sample_that_has_not_mixed_gives_no_verdict():
    result = sc.discover(collider_among_others(0)[list("abcde")], evidence="likelihood")
    assert result.query("ancestor(c, d)").verdict == "supported"
    posterior = result.reasoner.posterior
    posterior.adopt(Sample(posterior.sample.chains, True, Mixing(1.5, 30)))
    assert "have not mixed" in str(result.query("ancestor(c, d)"))
    assert set(result.ancestors().verdict) == {"undetermined"}


def test_an_unsupported_arrow_is_printed_as_tentative_with_knowledge_that_settles_it(murky):
    text = str(murky)
    assert "a -?> c" in text and "a --> c" not in text and ("a", "c", "-->") in murky.summary.edges
    line = re.search(r"tiers\(.*\)", text)[0]
    assert sc.learn(murky.table, knowledge=[line]).standing.causes


def test_a_heuristic_calls_no_arrow_a_cause_unless_time_directs_it():
    data = collider_among_others(0)[list("abcd")]
    assert not sc.pc(data).standing.causes
    assert [edge[:2] for edge in sc.pc(data, knowledge=["tiers([a, b, c], [d])"]).standing.causes] == [
        ("c", "d")
    ]


def test_rotterdam_has_solid_links_and_few_causes(shared):
    result = sc.learn(cohort(shared, "rotterdam"))
    assert len(result.standing.causes) <= 5 < 20 < len(result.standing.unsettled(result.summary))
    assert not {edge.source for edge in result.standing.causes} & {"death", "recur"}


def test_the_seat_belt_law_is_not_refuted(shared):
    data = pd.read_csv(shared / "data/cohorts/whole/seatbelts.csv.gz")[["law", "front", "rear", "kms"]]
    for options in ({"lags": 0}, {"lags": 1}):
        assert sc.learn(data, **options).query("ancestor(law, front)", time_limit=5).verdict != "refuted"
