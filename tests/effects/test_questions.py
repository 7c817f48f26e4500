"""Subgroups, weights, curves, censored outcomes, instruments and sensitivity."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from scipy.special import expit
from statsmodels.duration.survfunc import SurvfuncRight

import satcausal as sc
from satcausal.cli.main import main

CONFOUNDED, PLAIN = sc.Graph("xyz", ["zx", "zy", "xy"]), sc.Graph("xy", ["xy"])
INSTRUMENTED = sc.Graph("xyz", ["zx", "xy", ("x", "y", "<->")])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def varying(rng):
    """With each row's own effect."""
    z = rng.normal(size=1500)
    x, own = rng.random(1500) < expit(z - 1), 1 + 2 * z
    return pd.DataFrame({"x": x, "y": x * own + z + rng.normal(size=1500), "z": z, "own": own})


def test_a_population_gets_its_own_effect(varying):
    data = varying.assign(high=np.where(varying.z > 0.5, "yes", "no"))
    for population, rows, words in [
        ("treated", data.x, "among the treated (x = True)"),
        ("untreated", ~data.x, "among the untreated"),
        ((data.z > 0.5)[::-1], data.z > 0.5, "subgroup chosen by z"),  # matched by its index
        ("high", data.z > 0.5, "high = yes"),
    ]:
        found = sc.effect(data, "x", "y", graph=CONFOUNDED, population=population)
        assert found.estimate == pytest.approx(data.own[rows].mean(), abs=0.25)
        assert words in found.estimand and words in found.methods() and words in str(found).splitlines()[0]


def test_sampling_weights_give_the_population_at_the_precision_of_the_sample(varying, rng):
    chance = 0.1 + 0.8 * expit(2 * varying.z)
    sample = varying.assign(w=1 / chance)[rng.random(1500) < chance]
    found, scaled = (sc.effect(sample, "x", "y", graph=CONFOUNDED, weights=w) for w in ("w", sample.w * 1e3))
    assert found.interval[0] < 1 < found.interval[1] < sc.effect(sample, "x", "y", graph=CONFOUNDED).estimate
    assert scaled.interval == pytest.approx(found.interval, abs=0.02)
    plain = sc.effect(sample, "x", "y", graph=PLAIN, weights="w")
    peer = smf.wls("y ~ x", sample, weights=sample.w).fit(cov_type="HC3")
    assert plain.interval == pytest.approx(tuple(peer.conf_int().iloc[1]), abs=0.01)


def test_a_dose_gets_its_curve_and_any_contrast(rng, tmp_path):
    z = rng.normal(size=1500)
    x = 20 + 2 * z + 4 * rng.normal(size=1500)
    data = pd.DataFrame({"x": x, "y": (x - 20) ** 2 / 10 + z + rng.normal(size=1500), "z": z})
    found = sc.effect(data, "x", "y", graph=CONFOUNDED)
    assert list(found.curve) == ["dose", "mean", "low", "high"] and "not a straight line" in str(found)
    assert np.abs(found.curve["mean"] - (found.curve.dose - 20) ** 2 / 10).max() < 0.3
    two = sc.effect(data, "x", "y", graph=CONFOUNDED, contrast=(27, 20))
    assert two.estimate == pytest.approx(4.9, abs=0.3) and "x = 27 against 20" in two.estimand
    assert found.plot(tmp_path / "curve.svg", kind="curve").axes[0].get_ylabel() == "the mean of y"


def followed(rng, confounding):
    z = rng.normal(size=1500)
    x = rng.random(1500) < expit(confounding * z)
    event, loss = rng.exponential(np.exp(0.5 * x - z)), rng.exponential(2 * np.exp(-confounding * z - x))
    return pd.DataFrame({"x": x, "y": event < loss, "z": z, "days": np.minimum(event, loss)})


def test_a_censored_outcome_with_no_covariates_gives_kaplan_and_meiers_risks(rng):
    data = followed(rng, confounding=0)
    found = sc.effect(data, "x", "y", graph=PLAIN, time="days", horizon=1)
    for level, rows in data.groupby("x"):
        peer = SurvfuncRight(rows.days, rows.y)
        at, (risk, interval) = np.searchsorted(peer.surv_times, 1) - 1, found.means[str(level)]
        assert risk == pytest.approx(1 - peer.surv_prob[at], abs=0.003)
        assert np.ptp(interval) == pytest.approx(2 * 1.96 * peer.surv_prob_se[at], rel=0.05)
    assert "the risk of y = True by days = 1" in found.estimand and "censoring" in found.methods()
    for horizon, advice in (100, "earlier horizon"), (1e-9, "later horizon"):
        with pytest.raises(sc.InputError, match=advice):
            sc.effect(data, "x", "y", graph=PLAIN, time="days", horizon=horizon)


def test_censoring_that_follows_a_covariate_is_corrected(rng):
    found = sc.effect(followed(rng, confounding=0.7), "x", "y", graph=CONFOUNDED, time="days", horizon=1)
    rates = np.exp(rng.normal(size=100_000))
    assert found.interval[0] < np.mean(np.exp(-rates) - np.exp(-rates * np.exp(-0.5))) < found.interval[1] < 0


def offered(rng, strength=1.5):
    z, hidden = rng.random(1500) < 0.5, rng.normal(size=1500)
    x = strength * z + hidden > 1
    return pd.DataFrame({"x": x, "y": x + 2 * hidden + rng.normal(size=1500), "z": z})


def test_an_instrument_gives_walds_ratio_unless_it_is_weak(rng):
    data = offered(rng)
    found, steps = sc.effect(data, "x", "y", graph=INSTRUMENTED), data.groupby("z").mean().diff().iloc[1]
    assert found.estimate == pytest.approx(steps.y / steps.x)
    for end in found.interval:  # Anderson and Rubin's test just rejects there
        assert smf.ols(f"I(y - {end} * x) ~ z", data).fit(cov_type="HC3").pvalues.iloc[1] == pytest.approx(
            0.05, abs=0.002
        )
    assert "instrument z" in found.estimand and "only through x" in found.assumptions[0]
    weak = sc.effect(offered(rng, strength=0), "x", "y", graph=INSTRUMENTED)
    assert not weak.identified and "too weak" in str(weak)
    leaking = sc.Graph("xyz", [*INSTRUMENTED.edges, "zy"])
    assert not sc.effect(data, "x", "y", graph=leaking).identified


def test_a_randomised_offer_is_an_instrument_after_discover(rng):
    data = offered(rng)
    result = sc.discover(data, knowledge=["randomised(z)", sc.order("z", "x", "y")])
    found = sc.effect(data, "x", "y", graph=result)
    assert found.instrument == "z" and found.interval == pytest.approx(
        sc.effect(data, "x", "y", graph=INSTRUMENTED).interval
    )


def test_sensitivity_follows_the_published_formulas(rng):
    z = rng.normal(size=150)
    data = pd.DataFrame({"x": (x := z + rng.normal(size=150)), "y": x / 2 + z + rng.normal(size=150), "z": z})
    peer = smf.ols("y ~ x + z", data).fit()
    squared = peer.tvalues.x**2 / peer.df_resid
    found = sc.effect(data, "x", "y", graph=CONFOUNDED)
    assert found.sensitivity.robustness_value == pytest.approx(
        ((squared**2 + 4 * squared) ** 0.5 - squared) / 2, abs=0.01
    )
    counts = pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [60, 140, 30, 270]})
    risks = sc.effect(counts, "x", "y", graph=PLAIN, frequency="n")
    assert risks.risk_ratio.estimate == pytest.approx(3) and risks.sensitivity.e_value == pytest.approx(
        3 + 6**0.5
    )
    assert "E-value is 5.45" in str(risks) and "give it as weights" in str(risks)
    assert (
        sc.effect(counts, "x", "y", graph=PLAIN, frequency="n", knowledge="randomised(x)").sensitivity is None
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "z"}, "go together"),
        ({"time": "size", "horizon": 1}, "two values"),
        ({"weights": "z"}, "at least 0"),
        ({"weights": "sise"}, "Did you mean 'size'"),
        ({"weights": [1, 2]}, "one value for each"),
        ({"population": "x"}, 'population="treated"'),
        ({"population": "z"}, "yes/no column"),
        ({"population": np.zeros(1500, dtype=bool)}, "picks no row"),
        ({"population": pd.Series(np.arange(1500) > 9, name="y")}, "may follow"),
        ({"cause": "z", "population": "treated"}, "is a number"),
    ],
)
def test_a_bad_question_is_refused(varying, options, message):
    data = varying.assign(size=varying.z.abs())
    with pytest.raises(sc.InputError, match=message):
        sc.effect(data, **{"cause": "x", "outcome": "y", "graph": CONFOUNDED} | options)


def test_each_question_has_its_flags(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    followed(rng, 0.5).assign(w=rng.uniform(1, 3, 1500)).to_csv("data.csv", index=False)
    sc.write_graph(CONFOUNDED, "graph.dagitty")

    def run(flags):
        command = f"effect data.csv --graph graph.dagitty --outcome y --json {flags}"
        return json.loads(CliRunner().invoke(main, command.split(), catch_exceptions=False).stdout)

    found = run("--cause x --population treated --weights w --time days --horizon 1 --report page.html")
    asked = {"population": "treated", "weights": "w", "time": "days", "horizon": 1}
    same = sc.effect("data.csv", "x", "y", graph=CONFOUNDED, **asked)
    assert found["estimate"] == same.estimate and same.estimand in (tmp_path / "page.html").read_text("utf-8")
    found = run("--cause z --contrast 1 -1 --plot-curve curve.svg")
    assert "z = 1 against -1" in found["estimand"] and found["curve"] and (tmp_path / "curve.svg").exists()
