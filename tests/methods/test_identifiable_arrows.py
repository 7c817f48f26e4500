"""The post-nonlinear and whole-number models, and the arrows that every identifiable model leaves open."""

import numpy as np
import pandas as pd
import pytest
from functional_models import disguised, nonlinear

import satcausal as sc

SHAPE_READERS = ["non_gaussian", "cam", "anm", "pnl", "lingam", "resit"]


def edges(name, **columns):
    return [str(edge) for edge in getattr(sc, name)(pd.DataFrame(columns)).summary.edges]


@pytest.mark.parametrize(("name", "model"), [("pnl", "post-nonlinear"), ("anm", "discrete-additive")])
def test_nine_in_ten_edges_of_their_own_models_are_directed(name, model):
    right = total = 0
    for seed in range(50, 56):
        data, truth = sc.simulate(model, variables=4, seed=seed)
        drawn = getattr(sc, name)(data).summary.directed
        assert not (drawn & truth.directed.T).any()
        right, total = right + (drawn & truth.directed).sum(), total + len(truth.edges)
    assert right >= 0.9 * total


def test_pnl_sees_only_the_order_of_the_values():
    data = nonlinear(3)
    plain, bent = sc.pnl(data), sc.learn(disguised(data**3), score="pnl")
    assert plain.graph == bent.graph and plain.objective == pytest.approx(bent.objective)


def test_pnl_straightens_what_fails_the_additive_check():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    data = {"x": x, "y": np.exp(x**2 / 2 + noise / 2)}
    assert sc.cam(data).model_check.pvalue < 0.01 < sc.pnl(data).model_check.pvalue
    assert np.corrcoef(sc.pnl(data).residuals["y"], noise)[0, 1] > 0.97


@pytest.mark.parametrize("modulus", [5, 100])
def test_whole_numbers_are_shifted_along_a_line_or_around_a_cycle(modulus):
    rng = np.random.default_rng(0)
    x, noise = rng.choice(4, 1000, p=[0.4, 0.1, 0.3, 0.2]), rng.choice(3, 1000, p=[0.2, 0.7, 0.1])
    result = sc.anm({"x": x, "y": 10 * ((np.array([0, 4, 1, 3])[x] + noise) % modulus)})
    assert str(result.summary) == "x --> y" and result.model_check.pvalue > 0.01
    assert np.allclose(result.residuals["y"], 10 * (noise - noise.mean()))


def test_whole_numbers_with_no_additive_noise_earn_no_arrow():
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(2, 1000))
    assert edges("anm", x=x.round(), y=(x + noise).round()) == ["x --- y"]
    assert edges("anm", x=x > 0, y=x + noise > 0.5) == ["x --- y"]
    assert not sc.anm(pd.DataFrame(rng.integers(3, size=(1000, 5)))).summary.directed.any()


@pytest.mark.parametrize("name", SHAPE_READERS)
@pytest.mark.parametrize("limits", [(-0.3, None), (None, 1), (-1, 1)], ids=["floor", "ceiling", "both"])
def test_a_detection_limit_directs_no_edge(name, limits):
    x, noise = np.random.default_rng(2).normal(size=(2, 1000))
    assert edges(name, x=x, y=(x + noise / 2).clip(*limits)) == ["x --- y"]
    assert edges(name, x=x.clip(*limits), y=x + noise / 2) == ["x --- y"]


def test_a_detection_limit_keeps_colliders_and_other_arrows():
    a, b, noise, more = np.random.default_rng(3).normal(size=(4, 1000))
    assert edges("cam", a=a, b=b, y=(a + b + noise).clip(0)) == ["a --> y", "b --> y"]
    assert edges("cam", a=a, b=a**2 + more, y=(a + noise).clip(0))[:2] == ["a --> b", "a --- y"]


def test_verdicts_and_saved_results_leave_a_clipped_edge_open(tmp_path):
    x, noise = np.random.default_rng(4).normal(size=(2, 2000))
    result = sc.cam({"x": x, "y": (2 * np.tanh(x) + noise / 2).clip(0)})
    result.save(tmp_path / "result.json")
    for each in result, sc.load(tmp_path / "result.json"):
        answer = each.query("edge(y, x)")
        assert abs(answer.margin) > 5 and answer.verdict == "undetermined"
        assert each.query("adjacent(x, y)").verdict == "supported" and "floor" in str(each)


@pytest.mark.parametrize("name", SHAPE_READERS)
def test_bent_scales_and_short_tables_earn_no_arrow(name):
    x, noise = np.random.default_rng(5).normal(size=(2, 1000))
    assert edges(name, x=x, y=np.exp(x + noise)) == edges(name, x=x**3, y=np.exp(x + noise)) == ["x --- y"]
    for seed in range(8):
        x, noise = np.random.default_rng(seed).standard_t(3, (2, 100))
        assert "y --> x" not in edges(name, x=x, y=x + noise)


def test_pnl_finds_a_scale_with_two_peaks():
    x, noise = np.random.default_rng(6).normal(size=(2, 1000))
    result = sc.pnl({"x": x, "y": np.exp(2 * np.tanh(2 * x) + noise / 2)})
    assert str(result.summary) == "x --> y" and result.model_check.pvalue > 0.01


def test_anm_fits_a_surface_that_is_no_sum_of_curves_and_products():
    a, b, noise = np.random.default_rng(7).normal(size=(3, 400))
    result = sc.anm({"a": a, "b": b, "y": 3 * np.tanh(2 * (a + b)) + 0.4 * noise})
    assert result.summary.edges == sc.Graph("aby", ["ay", "by"]).edges and result.model_check.pvalue > 0.01


@pytest.mark.parametrize("name", ["cam", "anm"])
def test_a_long_table_has_its_residuals_on_every_row_with_their_sign(name):
    x, noise = np.random.default_rng(8).normal(size=(2, 6000))
    for sign in 1, -1:
        found = getattr(sc, name)({"x": x, "y": sign * (x**2 + noise)}).residuals["y"]
        assert np.std(found - sign * noise) < 0.1
