"""Every method on rows that are not independent samples: series, panels and counted combinations."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.graphs.summary import Summary
from satcausal.report.series import folded
from satcausal.studies.bootstrap import resampled

TRUE = {("x", "y"), ("x_lag1", "x"), ("y_lag1", "y"), ("y_lag2", "z"), ("z_lag1", "z")}
NAMES = (
    "learn discover pc sgs fci ges gies hill_climbing mmhc order_search lingam resit equal_variance cam anm"
)
METHODS = {name: getattr(sc, name) for name in [*NAMES.split(), "non_gaussian"]} | {
    "ica": partial(sc.lingam, algorithm="ica"),
    "known_order": partial(sc.known_order, order=list("xyz")),
    "ida": partial(sc.ida, cause="x", target="y"),
    "bic": partial(sc.learn, score="bic"),
}


def draw(rng, rows):
    values = rng.uniform(-1.7, 1.7, (rows + 20, 3))
    x, y, z = values.T
    for now in range(2, len(values)):
        x[now] += 0.6 * x[now - 1]
        y[now] += 0.5 * y[now - 1] + 0.7 * x[now]
        z[now] += 0.4 * z[now - 1] + 0.5 * y[now - 2]
    return pd.DataFrame(values[20:], columns=list("xyz"))


def panel(rng, subjects, rows, spread=2):
    return pd.concat([draw(rng, rows).add(spread * rng.normal()).assign(who=at) for at in range(subjects)])


@pytest.fixture
def series(rng):
    return draw(rng, 600)


def arrows(result):
    assert result.summary.kinds == {"-->"}
    return {edge[:2] for edge in result.summary.edges}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_lags(series, method, tmp_path):
    result = METHODS[method](series, lags=2)
    assert arrows(result) == TRUE
    assert "Model check failed" not in str(result)
    result.save(tmp_path / "result.json")
    assert sc.load(tmp_path / "result.json").summary == result.summary


@pytest.mark.parametrize("method", METHODS)
def test_knowledge_about_the_present_and_the_past(series, method):
    graph = METHODS[method](series, lags=2, knowledge=["tiers([x], [y, z])", "not edge(z_lag1, z)"]).graph
    directed = {(a, b) for a, b, kind in graph.edges if kind == "-->"}
    assert ("x", "y") in directed and ("z_lag1", "z") not in directed
    assert {b for _, b in directed} <= set("xyz")


def test_no_knowledge_sends_an_edge_into_the_past(series):
    for method in sc.pc, sc.ges, sc.lingam:
        with pytest.raises(sc.InputError, match="into the lag 'y_lag1'"):
            method(series, lags=1, knowledge="edge(x, y_lag1)")
    for method in sc.learn, sc.discover, sc.non_gaussian:
        assert method(series, lags=1, knowledge="edge(x, y_lag1)").status == "infeasible"
    with pytest.raises(sc.InputError, match="x --> y_lag1"):
        sc.fit(series, sc.Graph(["x", "y_lag1"], [("x", "y_lag1")]), lags=1)


@pytest.mark.parametrize("method", ["learn", "discover", "pc", "ges", "bic", "lingam", "non_gaussian"])
def test_the_levels_of_subjects_link_nothing(rng, method):
    assert arrows(METHODS[method](panel(rng, 12, 80), lags=2, subject="who")) == TRUE


def test_short_series_are_pooled_only_if_their_subjects_are_alike(rng):
    assert arrows(sc.lingam(panel(rng, 150, 7, spread=0), lags=2, subject="who")) == TRUE
    with pytest.raises(sc.InputError, match=r"short series.*default score"):
        sc.lingam(panel(rng, 60, 12, spread=5), lags=1, subject="who")


def test_fit_gives_the_lagged_coefficients(series):
    model = sc.fit(series, sc.learn(series, lags=2), lags=2)
    assert model["z"]["y_lag2"].item() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("method", ["learn", "discover"])
def test_export_and_decode(series, tmp_path, method):
    from pysat.examples.rc2 import RC2
    from pysat.formula import WCNF

    instance, solution = tmp_path / "series.wcnf", tmp_path / "solution.txt"
    sc.export(series[["x", "y"]], instance, lags=1, method=method, format="wcnf-old")
    with RC2(WCNF(from_file=str(instance))) as solver:
        solution.write_text(f"s OPTIMUM FOUND\nv {' '.join(map(str, solver.compute()))}\n")
    assert arrows(sc.decode(instance, solution)) == {edge for edge in TRUE if edge[1] != "z"}


def test_stability_asks_only_about_the_present(series):
    shares = sc.stability(series, lags=1, method="learn", replicates=4, workers=1).set_index("statement")
    assert len(shares) == 3 * 5 and shares.supported["ancestor(x_lag1, x)"] == 1
    assert "resamples of blocks" in shares.attrs["notes"][-1]


def test_a_series_is_resampled_in_blocks(series, rng):
    values = resampled(sc.load_table(series, lags=1), rng).values
    assert 0.8 < (values[1:, 3] == values[:-1, 0]).mean() < 0.95


def test_subjects_are_resampled_whole_and_within_their_environments(rng):
    frame = panel(rng, 20, 5)
    table = sc.load_table(frame.assign(arm=frame.who % 2), subject="who", environment="arm")
    drawn = resampled(table, rng)
    originals = {table.values[table.subjects == at].tobytes() for at in range(20)}
    found = [drawn.values[drawn.subjects == at].tobytes() for at in range(20)]
    assert set(found) < originals
    assert [len(each.rows) for each in drawn.environments] == [50, 50]


@pytest.mark.parametrize("method", ["learn", "discover", "pc", "fci", "ges", "hill_climbing"])
def test_frequency_gives_the_answer_of_the_expanded_table(method):
    frame = pd.DataFrame(list(np.ndindex(2, 2, 2)), columns=list("xyz"))
    counts = [144, 36, 4, 16, 16, 4, 36, 144]
    expanded = frame.loc[frame.index.repeat(counts)].sample(frac=1, random_state=0)
    assert METHODS[method](frame.assign(n=counts), frequency="n").summary == METHODS[method](expanded).summary


def test_the_plot_folds_the_lags(series):
    texts = [text.get_text() for text in sc.learn(series, lags=2).plot().axes[0].texts]
    assert sorted(text.partition(":")[0] for text in texts if "lag" in text) == [
        "lag 0",
        "lag 1",
        "lag 1",
        "lag 1",
        "lag 2",
    ]
    assert set("xyz") <= set(texts)


def test_only_edges_into_the_present_are_folded():
    nodes = ["a", "b", "a_lag1", "a_lag2"]
    drawing = folded(Summary(nodes, [("a_lag1", "b"), ("a_lag2", "b"), ("a", "b", "---")]), "", {})
    assert drawing.lags == {("a", "b", "---"): [0], ("a", "b", "-->"): [1, 2]}
    assert folded(Summary(nodes, [("b", "a_lag1")]), "", {}) is None


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d"])
def test_a_series_that_starts_with_the_newest_row_is_refused(chain, form, tmp_path):
    days = pd.date_range("2001-01-01", periods=len(chain))
    dated = chain.assign(when=days.strftime(form))
    chain.set_axis(days.strftime(form))[::-1].to_csv(tmp_path / "newest.csv")
    assert sc.load_table(dated, lags=1).rows == sc.load_table(chain.set_axis(days), lags=1).rows == 999
    for newest_first in dated[::-1], chain.set_axis(days)[::-1], tmp_path / "newest.csv":
        with pytest.raises(sc.InputError, match="goes back in row 2"):
            sc.load_table(newest_first, lags=1)


def test_a_panel_needs_its_subject_and_its_order(chain):
    panel = chain.assign(firm=np.repeat(list("abcdefghij"), 100), year=np.tile(np.arange(1900, 2000), 10))
    by_year = panel.sort_values("year", kind="stable")
    assert sc.load_table(by_year, lags=1, subject="firm").rows == 990
    for data, options, message in (
        (panel, {}, "(?s)'year' goes back in row 101.*subject='firm'"),
        (by_year, {}, "subject='firm'"),
        (panel.sample(frac=1, random_state=0), {"subject": "firm"}, "'year' goes back"),
    ):
        with pytest.raises(sc.InputError, match=message):
            sc.load_table(data, lags=1, **options)
