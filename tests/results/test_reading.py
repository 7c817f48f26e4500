"""`result.reading`: what it records, the options that override it, and what is made from it."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main
from satcausal.evidence.reading.record import Column, Term
from satcausal.report.figure import edge_signs

ROWS = 1000


def chain(rows=ROWS, seed=0):
    x, y, z = np.random.default_rng(seed).normal(size=(3, rows)).cumsum(axis=0)
    return pd.DataFrame({"x": x, "y": y, "z": z})


def skewed():
    data = chain()
    return data.assign(x=np.exp(data.x), y=data.y.mask(data.index % 50 == 7))


def with_outliers():
    data = chain()
    data.loc[[3, 500], ["x", "z"]] = 1000
    return data


def graded():
    return chain(10 * ROWS).apply(lambda column: pd.qcut(column, 3, labels=["low", "medium", "high"]))


def nominal():
    return chain().apply(lambda column: pd.qcut(column, 3, labels=False).map(dict(enumerate("qap"))))


def batches():
    tables = {"a": chain(), "b": chain(seed=1) + np.array([0, 3, 0])}
    return pd.concat(tables, names=["batch"]).reset_index(level="batch")


def curved():
    a, b, c, *noise = np.random.default_rng(0).normal(size=(7, 2 * ROWS))
    effects = {"bent": a + a**2 + noise[0], "product": b * c + noise[1], "uneven": np.exp(c / 2) * noise[2]}
    heavy = a + np.random.default_rng(1).standard_t(2, len(a))
    return pd.DataFrame({"a": a, "b": b, "c": c, **effects, "heavy": heavy})


TIERS = sc.tiers(["a", "b", "c"], ["bent", "product", "uneven", "heavy"])


@pytest.fixture(scope="module")
def shaped():
    return sc.learn(curved(), knowledge=TIERS)


@pytest.mark.parametrize(
    "method",
    [sc.learn, sc.pc, sc.ges, sc.discover, lambda data: sc.discover(data, evidence="likelihood")],
)
def test_every_default_records_its_choices_in_the_order_of_the_columns(method, tmp_path):
    result = method(skewed()[["z", "x", "y"]])
    reading = result.reading
    assert list(reading.columns) == ["z", "x", "y"] and reading.columns["x"].scale in ("log", "ranks")
    assert reading.columns["y"] == Column("continuous", "recorded", 20)
    assert (reading.automatic, reading.missing, reading.rows_used) == (True, "expectation", ROWS)
    assert set(reading.notes()) <= set(result.notes)
    result.save(tmp_path / "result.json")
    assert sc.load(tmp_path / "result.json").reading == reading == pickle.loads(pickle.dumps(result)).reading


@pytest.mark.parametrize(
    ("method", "missing", "rows"),
    [
        (lambda data: sc.learn(data, score="bic"), "complete", 980),
        (sc.equal_variance, "complete", 980),
        (sc.lingam, "complete", 980),
        (lambda data: sc.pc(data, test="t"), "testwise", ROWS),
        (lambda data: sc.discover(data, test="t"), "testwise", ROWS),
    ],
)
def test_a_named_method_takes_the_columns_as_recorded(method, missing, rows):
    reading = method(skewed()).reading
    assert reading.on_scale("recorded") == ["x", "y", "z"] and reading.columns["y"].missing == 20
    assert (reading.automatic, reading.missing, reading.rows_used) == (False, missing, rows)
    assert "scales=" not in str(reading)


def test_a_reading_names_no_option_that_its_input_lacks():
    matrix, events = sc.learn(chain().cov(), sample_size=ROWS), sc.sbcn(chain() > [0, 0.5, 1], score="bic")
    assert (matrix.reading.source, events.reading.source) == ("covariance", "events")
    for result in matrix, events:
        assert result.reading.rows == ROWS and "override" not in str(result.reading)


def test_only_a_table_has_a_reading():
    facts = {"variables": ["x", "y"], "facts": [{"x": "x", "y": "y", "independent": True}]}
    oracle = sc.Graph("ab", ["ab"])
    assert [each.reading for each in (sc.discover(facts), sc.pc(oracle), sc.ges(oracle))] == [None] * 3


@pytest.mark.parametrize(
    ("table", "option", "value", "field", "before", "after"),
    [
        (with_outliers, "outliers", "keep", "outliers", 2, 0),
        (nominal, "categories", "regression", "categories", "counts", "regression"),
        (graded, "categories", "counts", "categories", "regression", "counts"),
        (graded, "ordinal", "recorded", "ordinal", "polychoric", "recorded"),
        (batches, "shifts", "keep", "shifts", ("b",), ()),
        (skewed, "missing", "complete", "missing", "expectation", "complete"),
    ],
)
def test_the_option_that_the_reading_names_changes_the_choice(table, option, value, field, before, after):
    design = {"environment": "batch", "targets": {"a": [], "b": []}} if table is batches else {}
    chosen, overridden = sc.learn(table(), **design), sc.learn(table(), **design, **{option: value})
    assert f'{option}="{value}"' in str(chosen.reading)
    assert (getattr(chosen.reading, field), getattr(overridden.reading, field)) == (before, after)
    assert chosen.objective != pytest.approx(overridden.objective)


def test_polychoric_can_be_asked_for_in_place_of_counts():
    data = chain() > 0
    assert sc.learn(data).reading.categories == "counts"
    assert sc.learn(data, ordinal="polychoric").reading.ordinal == "polychoric"


def test_a_scale_that_was_asked_for_is_the_only_one():
    data = skewed().dropna()
    logged, by_hand = sc.learn(data, scales={"x": "log"}), sc.learn(data.assign(x=np.log(data.x)))
    assert logged.objective == pytest.approx(by_hand.objective)
    recorded = sc.learn(data, scales="recorded").reading
    assert {(each.scale, each.model_scale) for each in recorded.columns.values()} == {("recorded", None)}
    assert sc.pc(chain(), lags=1, scales={"x": "ranks"}).reading.on_scale("ranks") == ["x", "x_lag1"]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (chain, {"scales": {"w": "log"}}, "Unknown column 'w'"),
        (chain, {"scales": "logs"}, "Unknown scale 'logs'"),
        (chain, {"scales": {"x": "log"}}, "no logarithm"),
        (skewed, {"scales": "ranks", "transform": "log"}, "both set"),
        (graded, {"scales": {"x": "ranks"}}, "'x' is ordinal"),
        (graded, {"scales": "ranks"}, "needs a continuous column"),
        (graded, {"ordinal": "polychoric", "categories": "counts"}, "Leave out one"),
        (chain, {"ordinal": "polychoric"}, "no column is ordinal"),
        (lambda: [graded(), graded()], {"ordinal": "polychoric"}, "needs one sample"),
        (chain, {"categories": "counts"}, "are continuous: 'x'"),
        (chain, {"categories": "regression"}, "no column is categorical"),
        (chain, {"shifts": "keep"}, "no environments"),
        (lambda: chain().cov(), {"outliers": "keep", "sample_size": 50}, "covariance matrix"),
        (chain, {"scales": "ranks", "score": "bic"}, "the score 'bic' does not make"),
        (chain, {"straight": True, "score": "cam"}, "cam fits curves"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(table, options, cause):
    with pytest.raises(sc.InputError, match=cause):
        sc.learn(table(), **options)


def test_other_methods_refuse_what_they_cannot_apply():
    with pytest.raises(sc.InputError, match="partial correlation test does not make"):
        sc.pc(chain(), test="t", scales="ranks")
    with pytest.raises(sc.InputError, match="lingam does not make"):
        sc.lingam(chain(), outliers="keep")
    with pytest.raises(sc.InputError, match="likelihood does not go with categories='counts'"):
        sc.discover(nominal(), evidence="likelihood", categories="counts")


def test_an_effect_keeps_the_outliers_that_its_result_set_aside():
    data, order = with_outliers(), sc.order("x", "y", "z")
    graphs = sc.learn(data, knowledge=order), sc.learn(data, knowledge=order, outliers="keep", scales="ranks")
    assert [sc.effect(data, "x", "y", graph=graph).rows for graph in graphs] == [ROWS, ROWS]


def test_the_terms_reach_the_notes_the_report_and_the_file(shaped, tmp_path):
    assert set(shaped.reading.terms) >= {
        Term("bend", ("a", "bent"), directed=True),
        Term("interaction", ("b", "c", "product"), directed=True),
        Term("spread", ("c", "uneven"), directed=True),
    }
    assert Term("noise", ("heavy",)) in shaped.reading.terms
    shaped.save(tmp_path / "result.json")
    for result in shaped, sc.load(tmp_path / "result.json"):
        result.report(tmp_path / "report.html")
        for text in str(result), result.methods(), (tmp_path / "report.html").read_text("utf-8"):
            assert re.search("Effects that bend: [^.]*a on bent", text) and "b with c on product" in text
    straight = sc.learn(curved(), knowledge=TIERS, straight=True).reading
    assert straight.straight and not straight.terms and "straight=True" in str(shaped.reading)


@pytest.mark.parametrize("columns", [["a", "bent"], ["bent", "a"]])
def test_a_term_has_no_direction_that_the_summary_lacks(columns):
    result = sc.learn(curved()[columns])
    assert result.graph.parents("bent") == ("a",) and result.summary.kinds == {"---"}
    assert Term("bend", tuple(columns)) in result.reading.terms
    assert not any(term.directed for term in result.reading.terms)
    assert f"whose direction is open: {' and '.join(columns)}" in str(result)


@pytest.mark.parametrize("score", ["auto", "bic"])
def test_only_an_effect_that_never_turns_has_a_sign(score):
    x, *noise = np.random.default_rng(0).normal(size=(4, 2 * ROWS))
    effects = {"turns": x + x**2 / 2, "levels": np.tanh(2 * x), "falls": -np.exp(x)}
    data = pd.DataFrame(effects) + np.transpose(noise) / 2
    knowledge = [*(sc.edge("x", name) for name in effects), sc.max_parents(1)]
    signs = edge_signs(sc.learn(data.assign(x=x), score=score, knowledge=knowledge))
    assert {edge.target: sign for edge, sign in signs.items()} == {"levels": 1, "falls": -1}


def test_an_effect_that_another_cause_reverses_has_no_sign():
    a, b, noise = np.random.default_rng(0).normal(size=(3, ROWS))
    result = sc.learn({"a": a, "b": b, "y": a / 2 + 5 * b + a * b + noise})
    assert result.summary.parents("y") == ("a", "b")
    assert {edge.source: sign for edge, sign in edge_signs(result).items()} == {"b": 1}


@pytest.mark.parametrize("method", [sc.pc, sc.discover])
def test_the_default_test_hands_over_its_terms(method):
    result = method(curved()[["bent", "a"]], knowledge="edge(a, bent)")
    assert [set(term.variables) for term in result.reading.terms if term.kind == "bend"] == [{"a", "bent"}]


def test_a_lag_has_no_model_of_its_own():
    reading = sc.pc(curved()[["a", "heavy"]], lags=1).reading
    assert Term("noise", ("heavy",)) in reading.terms and Term("noise", ("heavy_lag1",)) not in reading.terms
    assert reading.columns["heavy_lag1"].model_scale is None


def test_lines_stay_straight_where_an_environment_changes_them():
    reading = sc.learn([chain(), chain(seed=1) * [1, 1, 3]], straight=True).reading
    assert reading.straight and any("I_1" in term.variables for term in reading.terms)


def test_the_flags_and_the_saved_reading(tmp_path):
    table, saved = str(tmp_path / "table.csv"), str(tmp_path / "result.json")
    with_outliers().to_csv(table, index=False)
    flags = ["--scales", "x=recorded,z=ranks", "--outliers", "keep", "-o", saved, "--json"]
    printed = json.loads(CliRunner().invoke(main, ["learn", table, *flags]).stdout)["reading"]
    assert [each["scale"] for each in printed["columns"].values()] == ["recorded", "recorded", "ranks"]
    assert printed["rows_used"] == ROWS
    assert CliRunner().invoke(main, ["show", saved, "--reading"]).stdout == f"{sc.load(saved).reading}\n"


@pytest.mark.parametrize("damage", [{"missing": "guessed"}, {"rows": None}, {"terms": [{"kind": "bend"}]}])
def test_a_damaged_reading_is_refused(damage, tmp_path):
    path = tmp_path / "result.json"
    sc.pc(chain()).save(path)
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"reading": content["reading"] | damage}))
    with pytest.raises(sc.InputError, match="damaged"):
        sc.load(path)


def test_a_released_file_has_what_it_held_of_the_reading(shared, tmp_path):
    result = sc.load(shared / "released/f4b0101/learn-cohort.json")
    assert result.reading.on_scale("ranks") == ["distance"] and result.reading.rows == 3000
    assert result.reading.columns["bmi"] == Column("continuous", "recorded", 277)
    assert result.profile.values["age"] == "median 54.5, quartiles 49 and 61"
    result.save(tmp_path / "again.json")
    assert sc.load(tmp_path / "again.json").reading == result.reading
    oldest = sc.load(shared / "released/06f8399/learn-mixed.json").reading
    assert oldest.columns["site"] == Column("categorical") and "earlier release" in str(oldest)
