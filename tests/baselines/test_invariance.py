import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from small_graphs import random_graph

import satcausal as sc
from satcausal.cli.main import main


def snippet(seed):
    """The system of Code Snippet 7.11 in Peters, Janzing and Schölkopf (2017)."""
    noise, first = np.random.default_rng(seed).normal(size=(4, 1100)), np.arange(1100) < 400
    x1 = noise[0]
    x2 = x1 + np.where(first, 0.1, 1) * noise[1]
    y = -0.7 * x1 + 0.6 * x2 + 0.1 * noise[2]
    x3 = np.where(first, -2, -1) * y + 2.5 * x2 + 0.1 * noise[3]
    return pd.DataFrame({"X1": x1, "X2": x2, "X3": x3, "Y": y, "env": np.where(first, 1, 2)})


def chain(seed, shifted=None, rows=1000):
    noise = np.random.default_rng(seed).normal(size=(rows, 3)) + [name == shifted for name in "xyz"]
    return pd.DataFrame(noise.cumsum(axis=1), columns=list("xyz"))


def test_the_snippet_gives_its_two_causes():
    results = [sc.icp(snippet(seed), target="Y", environment="env") for seed in range(20)]
    right = [result for result in results if result.parents == {"X1", "X2"}]
    assert len(right) >= 15
    for result in right:
        assert result.intervals["X1"] == pytest.approx((-0.7, -0.7), abs=0.1)
        assert result.intervals["X2"] == pytest.approx((0.6, 0.6), abs=0.1)
        assert result.pvalues["X1"] < 0.05 < result.pvalues["X3"]
        assert {"X1", "X2"} in result.accepted and set(result.graph.parents("Y")) == result.parents


def test_coverage_holds_over_200_simulations():
    wrong = missed = found = 0
    for seed in range(200):
        rng, graph = np.random.default_rng(seed), random_graph(seed, 5, 0.6)
        effects, parts = graph.directed * rng.uniform(0.5, 1.5, (5, 5)), []
        for _ in range(2 + seed % 3):
            shifts, scales = rng.normal(0, 1, 5), rng.uniform(0.5, 2, 5)
            shifts[0], scales[0] = 0, 1
            values = rng.normal(shifts, scales, (150, 5)) @ np.linalg.inv(np.eye(5) - effects)
            parts.append(pd.DataFrame(values, columns=graph.nodes))
        result = sc.icp(parts, "v0")
        wrong += not result.parents <= set(graph.parents("v0"))
        found += bool(result.parents)
        missed += not result.invariant or any(
            not low <= effects[graph.index(name), 0] <= high for name, (low, high) in result.intervals.items()
        )
    assert wrong <= 10 and missed <= 20 and found >= 80


@pytest.mark.parametrize("noise", [stats.laplace(), stats.t(3), stats.expon()])
def test_the_true_set_passes_whatever_the_noise(noise):
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(200):
        causes = [rng.normal(shift, 1 + shift, 100) for shift in range(3)]
        parts = [pd.DataFrame({"x": x, "y": x + noise.rvs(100, rng)}) for x in causes]
        rejected += {"x"} not in sc.icp(parts, "y").accepted
    assert rejected <= 16  # the 97.5th percentile at level 0.05


def test_a_change_of_spread_alone_is_noticed():
    parts = [chain(seed, rows=200) * (1 + 0.5 * seed) for seed in range(2)]
    assert not sc.icp(parts, "y").invariant


def test_pvalues_match_the_tests_on_plain_residuals():
    parts = [chain(seed, "xxy"[seed], 30 + seed) for seed in range(3)]
    pooled = pd.concat(parts, keys=range(3))
    left = pooled["y"] - np.polyval(np.polyfit(pooled["x"], pooled["y"], 1), pooled["x"])
    pvalues = []
    for at in range(3):
        own, rest = left.loc[at], left.drop(at)
        spreads = stats.ttest_ind(*(1 / (each**2 / np.mean(left**2) + 2) for each in (own, rest)))
        pvalues += [stats.ttest_ind(own, rest, equal_var=False).pvalue, spreads.pvalue]
    result = sc.icp(parts, "y", knowledge=["edge(x, y)", "not edge(z, y)"])
    assert result.model_pvalue == pytest.approx(6 * min(pvalues)) and result.model_pvalue < 1


def test_icp_says_when_no_set_is_invariant():
    parts = {"before": chain(0), "after": chain(1, "y"), "other": chain(2, "x")}
    result = sc.icp(parts, "y")
    assert not result.invariant and not result.parents and not result.intervals
    assert "No set is invariant" in str(result)
    assert sc.icp(parts, "y", targets={"after": "y", "other": "x"}).parents == {"x"}


def test_icp_ignores_units_order_and_constants():
    data = snippet(0)
    plain = sc.icp(data, "Y", environment="env")
    other = sc.icp((data * [1000, -1, 10, 2, 1]).assign(k=0.5).iloc[:, ::-1], "Y", environment="env")
    assert other.pvalues == pytest.approx(plain.pvalues)
    assert other.intervals["X1"] == pytest.approx([end / 500 for end in plain.intervals["X1"]])


def test_icp_refusals():
    data = snippet(0)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(1100, 30))).add_prefix("w").join(data)
    assert sc.icp(wide, "Y", environment="env", max_parents=2).parents == {"X1", "X2"}
    for table, options, message in [
        (data, {"environment": None}, "two environments"),
        (data, {"target": "y"}, "Did you mean 'Y'"),
        (data, {"alpha": 5}, "alpha"),
        (data, {"knowledge": "edge(X1, X2)"}, "only required edges"),
        (data[399:], {}, "one row"),
        (data.assign(Y=1.5), {}, "constant"),
        (wide, {}, "max_parents"),
    ]:
        with pytest.raises(sc.InputError, match=message):
            sc.icp(table, **{"target": "Y", "environment": "env"} | options)


def test_marginal_changes_give_true_ancestral_knowledge():
    parts = {"base": chain(0), "on y": chain(3, "y"), "on z": chain(2, "z")}
    changes = sc.marginal_changes(parts)
    assert {rule.formula for rule in changes.rules} == {~sc.ancestor(*pair) for pair in ("yx", "zx", "zy")}
    assert all(0 < rule.weight < math.inf for rule in changes.rules)
    arrows = (sc.Edge("x", "y"), sc.Edge("y", "z"))
    assert sc.learn(parts["base"], knowledge=changes).summary.edges == arrows
    hard = sc.marginal_changes(parts, hard=True)
    assert sc.lingam(parts["base"], knowledge=[hard]).summary.edges == arrows


def test_known_targets_give_causes_and_spare_their_parents():
    forced = chain(1, "x").assign(y=np.random.default_rng(2).normal(0, math.sqrt(2), 1000))[["x", "y"]]
    assert not sc.marginal_changes([chain(0)[["x", "y"]], forced], targets=[[], ["x", "y"]]).rules
    changes = sc.marginal_changes([chain(0) > 0, chain(1, "y") > 0], targets=[[], ["y"]], intervention="soft")
    assert sc.ancestor("y", "z") in [rule.formula for rule in changes.rules]


def test_commands(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    table, base, changed, known = (tmp_path / name for name in ("t.csv", "a.csv", "b.csv", "known.txt"))
    for path, data in (table, snippet(0)), (base, chain(0)), (changed, chain(3, "y")):
        data.to_csv(path, index=False)
    found = json.loads(run("icp", table, "--target", "Y", "--environment", "env", "--json").stdout)
    assert found["parents"] == ["X1", "X2"] and found["status"] == "heuristic"
    assert run("icp", table, "--target", "Y").exit_code == 2
    assert "not ancestor(y, x)" in run("marginal-changes", base, changed, "-o", known).stdout
    # One shift weighs too little for a verdict, but it points the best graph.
    assert "x -?> y" in run("learn", base, "--knowledge", known).stdout


def series(rng, shift=0.0, rows=600):
    """x_lag1 --> y --> z, each with a memory; `shift` acts on x. w stands apart."""
    values = rng.normal(size=(rows, 4))
    for now in range(1, rows):
        values[now] += 0.7 * values[now - 1] + [shift, 0.7 * values[now - 1, 0], 0, 0]
        values[now, 2] += 0.8 * values[now, 1]
    return pd.DataFrame(values, columns=list("xyzw"))


def test_icp_names_only_true_causes_in_a_series():
    rng = np.random.default_rng(0)
    results = [sc.icp([series(rng), series(rng, 1)], "y", lags=1) for _ in range(10)]
    assert sum({"x_lag1", "y_lag1"} in each.accepted for each in results) >= 8
    assert sum(each.parents <= {"x_lag1", "y_lag1"} for each in results) >= 9
    assert results[0].intervals["x_lag1"][1] > 0.6


def test_icp_refuses_a_series_without_lags_and_a_lag_as_target():
    rng = np.random.default_rng(0)
    parts = [series(rng), series(rng, 1)]
    with pytest.raises(sc.InputError, match="Give lags"):
        sc.icp(parts, "y")
    with pytest.raises(sc.InputError, match="is a lag"):
        sc.icp(parts, "y_lag1", lags=1)


@pytest.mark.parametrize("lags", [None, 1])
def test_a_series_that_drifts_has_not_changed(lags):
    rng = np.random.default_rng(0)
    found = [sc.marginal_changes([series(rng), series(rng)], lags=lags) for _ in range(10)]
    assert sum(shift.verdict == "changed" for each in found for shift in each.shifts) <= 1


def test_changes_in_a_series_are_true_of_the_lagged_graph():
    rng = np.random.default_rng(0)
    parts = {"before": series(rng), "after": series(rng, 1)}
    changes = sc.marginal_changes(parts, lags=1, targets={"after": ["x"]}, hard=True)
    expected = {f"not ancestor({name}{lag}, w)" for name in "xyz" for lag in ("", "_lag1")}
    assert set(changes.to_text().splitlines()) == expected
