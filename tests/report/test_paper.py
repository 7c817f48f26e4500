"""The figure, the printed findings, the report and the methods paragraph."""

import json
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from small_graphs import random_graph

import satcausal as sc
from satcausal.cli.main import main
from satcausal.graphs.agreement import edge_shares
from satcausal.report.drawing import Drawing
from satcausal.report.figure import edge_signs, edge_support, result_drawing
from satcausal.report.verdicts import describe_ancestors

TIERS = [
    ["age", "sex", "blood_group", "wave"],
    ["distance", "smoker", "bmi"],
    ["programme"],
    ["weight_change", "pressure"],
    ["stroke"],
]


@pytest.fixture(scope="module")
def cohort():
    return sc.example_cohort().assign(wave=1)


@pytest.fixture(scope="module")
def learnt(cohort):
    return sc.learn(cohort, knowledge=sc.tiers(*TIERS))


def page_text(path):
    return re.sub(r"<[^>]*>", " ", path.read_text("utf-8"))


@pytest.mark.parametrize("seed", range(12))
def test_each_tier_lies_above_the_next(seed):
    graph = random_graph(seed, 10, 0.25, 0.08)
    order = sorted(graph.nodes, key=lambda name: len(graph.ancestors(name)))
    tiers = [order[:3], order[3 : 7 - seed % 3], order[7:]]  # some leave variables out
    drawing = Drawing(graph, tiers=tiers)
    height = dict(zip(graph.nodes, drawing.layout.centres[:, 1], strict=True))
    assert np.isfinite(drawing.layout.centres).all()
    for earlier, later in pairwise(tiers):
        assert max(map(height.get, earlier)) < min(map(height.get, later))
    assert all(height[a] < height[b] for a, b, kind in graph.edges if kind == "-->")


def test_the_figure_has_signs_and_sets_idle_columns_aside_even_after_saving(learnt, tmp_path):
    learnt.save(tmp_path / "result.json")
    for result in learnt, sc.load(tmp_path / "result.json"):
        drawing, signs = result_drawing(result, ""), edge_signs(result)
        assert {edge[:2] for edge, sign in signs.items() if sign < 0} == {
            ("distance", "programme"),
            ("programme", "weight_change"),
            ("programme", "pressure"),
        }
        assert len(signs) == len(result.summary.edges) and drawing.captions == {"sex": "male"}
        assert drawing.footnotes[-2:] == ["Linked to nothing: blood_group.", "Constant: wave."]
        assert "wave" not in drawing.graph.nodes and list(map(list, drawing.tiers)) == TIERS


def test_the_lists_of_verdicts_leave_out_a_constant_column(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    result = sc.learn(pd.DataFrame({"x": x, "y": x + noise, "wave": 1}))
    result.report(tmp_path / "report.html")
    answers = result.queries(["ancestor(x, y)", "ancestor(y, x)", "ancestor(wave, y)", "ancestor(x, wave)"])
    for text in page_text(tmp_path / "report.html"), describe_ancestors(answers, everything=True):
        assert "Of 2 ordered pairs" in text and "x may cause y" in text
        assert "wave may cause" not in text and "may cause wave" not in text


def test_a_link_that_rises_and_falls_has_no_sign():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    data = pd.DataFrame({"x": np.append(x, -x), "y": np.tile(x**2 + noise, 2)})
    result = sc.learn(data, knowledge="edge(x, y)", lags=0, types={"x": "continuous", "y": "continuous"})
    assert result.summary.edges and not edge_signs(result)


def test_an_open_mark_agrees_with_any():
    graphs = [(sc.Graph("ab", [edge]), 0.25) for edge in ("ab", "ba", ("a", "b", "<->"))]
    shown = [sc.Edge("a", "b", kind) for kind in ("-->", "o->", "o-o", "<->")]
    assert list(edge_shares(shown, graphs).values()) == [0.25, 0.5, 0.75, 0.25]


def test_the_fit_check_passes_the_right_graph_and_names_a_missing_link(learnt, cohort):
    assert learnt.profile.fit.tested == 31 and not learnt.profile.fit.contradicted
    forced = sc.learn(cohort, knowledge=[sc.tiers(*TIERS), "not adjacent(distance, programme)"])
    assert {*forced.profile.fit.worst[0][:2]} == {"distance", "programme"}


def test_the_report_leads_with_the_effect_and_cites_what_it_used(learnt, cohort, tmp_path):
    effect = sc.effect(cohort, "programme", "pressure", graph=learnt)
    effect.report(tmp_path / "effect.html")
    text = page_text(tmp_path / "effect.html")
    parts = [
        str(effect).splitlines()[0],
        "Status",
        "by ranks",
        "We estimated",
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "contradict none of the 31" in text and "constant, left unconnected" in text
    paragraph, *sources = filter(None, effect.methods().splitlines())
    cited = re.findall(r"(?:\(|; )([A-Z]\w+)[^();]* (\d{4})", paragraph)
    assert sorted(cited) == [re.match(r"(\w+).*?\((\d{4})\)", each).groups() for each in sources]
    assert (
        {"age", "bmi"} <= set(effect.adjustment)
        and "with adjustment for age" in paragraph
        and "rows that lacked bmi" in paragraph
    )


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        (sc.lingam, {"algorithm": "ica"}, ["ICA-LiNGAM", "(Shimizu et al. 2006)"]),
        (sc.lingam, {}, ["DirectLiNGAM", "(Shimizu et al. 2011)"]),
        (sc.fci, {}, ["FCI+", "(Claassen et al. 2013; Zhang 2008)"]),
        (sc.mmhc, {}, ["(Tsamardinos et al. 2006)"]),
    ],
)
def test_a_methods_paragraph_cites_the_algorithm_that_ran(method, options, words):
    x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    paragraph, *sources = filter(None, method({"x": x, "y": x + noise}, **options).methods().splitlines())
    assert all(word in paragraph for word in words) and len(sources) == words[-1].count(";") + 1


def test_suppes_conditions_are_cited_and_not_called_the_users_knowledge():
    cohort = sc.simulate("and_multi", variables=5, seed=0).data
    text = sc.sbcn(cohort, score="bic").methods()
    assert "(Ramazzotti et al. 2018)" in text and "Evolutionary Bioinformatics" in text
    assert "knowledge" not in text
    ban = "not edge({}, {})".format(*cohort)
    assert f"knowledge was: {ban}." in sc.sbcn(cohort, score="bic", knowledge=ban).methods()


def test_a_report_estimates_the_effect_along_each_arrow(learnt, cohort, tmp_path):
    learnt.report(tmp_path / "report.html")
    estimate = sc.effect(cohort, "programme", "weight_change", graph=learnt).estimate
    assert re.search(rf"the mean of weight_change\s+{estimate:.2f}", page_text(tmp_path / "report.html"))


def test_names_stay_text_in_an_effects_page(tmp_path):
    names = ["<script>", "$a_{$", "y"]
    graph = sc.Graph(names, [names[:2], names[1:], names[::2]])
    sc.effect(None, names[1], "y", graph=graph).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script>" not in page and "Adjust for: &lt;script&gt;" in page


def test_the_table_of_verdicts_keeps_refutations_behind_a_flag():
    brief, whole = (CliRunner().invoke(main, ["query", "example", *more]).stdout for more in ([], ["--all"]))
    assert brief.index("Inflammation causes Cough") < brief.index("may cause") < brief.index("Status")
    assert "does not cause" not in brief and "margin " not in brief and "probability" in brief
    assert "Cough does not cause Inflammation" in whole and "margin " in whole


def test_bootstrap_frequencies_reach_the_text_the_figure_and_the_file(tmp_path):
    data = sc.example(80)
    result = sc.edge_frequencies(data, "pc", replicates=20, workers=1)
    shares = edge_support(result).shares
    assert result.summary == sc.pc(data).summary and set(shares) == set(result.summary.edges)
    assert 0 < min(shares.values()) < 1 and f"{min(shares.values()):4.0%} of resamples" in str(result)
    assert f"{min(shares.values()):.2f}" in " ".join(text.get_text() for text in result.plot().axes[0].texts)
    result.save(tmp_path / "pc.json")
    assert edge_support(sc.load(tmp_path / "pc.json")).shares == shares
    printed = CliRunner().invoke(main, ["ges", "example", "--bootstrap", "1", "--json"]).stdout
    assert json.loads(printed)["details"]["bootstrap"]["replicates"] == 1
    with pytest.raises(sc.InputError, match="classical method"):
        sc.edge_frequencies(data, "learn")


def test_the_key_calls_an_arrow_direct_only_where_no_cause_is_hidden(learnt):
    assert "A causes B, and not only through the other variables" in str(learnt)
    assert "A causes B, directly or through other variables" in str(sc.discover(sc.example()))


@pytest.mark.parametrize("weak", [0, 0.25])
def test_a_methods_paragraph_states_the_rule_for_verdicts(weak):
    random = np.random.default_rng(0)
    values = random.normal(size=(20_000, 8))
    values += weak * random.normal(size=(len(values), 1)) * random.uniform(0.4, 0.8, 8)
    values[:, 2] += values[:, 0] + values[:, 1]
    result = sc.learn(values, straight=True)
    text, misfit = result.methods(), result.reasoner.misfit
    answer = result.query("ancestor({}, {})".format(*result.variables))
    assert f"by over {answer.threshold:.2f} nats" in text
    assert f"probability was at least {0.85 + 0.1 * misfit.weak_share:.2f}." in text
    assert ("(Efron 2004)" in text) == ("Efron B (2004)" in text) == bool(weak)
    assert (f"weak link with probability {misfit.weak_share:.2f}" in text) == bool(weak)
    assert "supported" not in sc.pc(values).methods()
