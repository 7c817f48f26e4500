"""Tables that once gave wrong effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import satcausal as sc

CONFOUNDED, PLAIN = sc.Graph("xyz", ["zx", "zy", "xy"]), sc.Graph("xy", ["xy"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def inputs(shared):
    return shared / "inputs" / "f4b0101"


def cohort(shared, name):
    folder = shared / "data" / "cohorts"
    return pd.read_csv(folder / f"{name}.csv.gz").sample(frac=1, random_state=0), folder / f"{name}.tiers.txt"


def around(confounders, cause="x", outcome="y"):
    edges = [(name, end) for name in confounders for end in (cause, outcome)]
    return sc.Graph([*confounders, cause, outcome], [*edges, (cause, outcome)])


def covers(effect, truth):
    return effect.identified and effect.interval[0] < truth < effect.interval[1]


def test_half_a_cohort_is_still_adjusted_for_its_main_confounder(shared):
    data, tiers = cohort(shared, "rotterdam")
    found = sc.effect(data[::2], "hormon", "death", graph=sc.learn(data[::2], knowledge=tiers, time_limit=2))
    assert "nodes" in found.adjustment and "recur" not in found.adjustment and found.interval[0] < 0


def test_a_trial_gets_its_own_interval(shared):
    data, tiers = cohort(shared, "colon")
    result, arms = sc.learn(data, knowledge="root(rx)", time_limit=2), ("Lev+5FU", "Obs")
    plain = sc.effect(data, "rx", "status", graph=result, contrast=arms)
    assert plain.estimate == pytest.approx(data.groupby("rx").status.mean()[list(arms)] @ [1, -1])
    assert plain.interval[1] < 0 and "none" not in str(plain)
    precise = sc.effect(
        data, "rx", "status", graph=result, contrast=arms, knowledge=[tiers, "randomised(rx)"]
    )
    assert precise.interval == pytest.approx((-0.19, -0.04), abs=0.01) and precise.rows == len(data)


def test_what_the_tiers_put_after_the_cause_is_never_adjusted_for(shared):
    data, tiers = cohort(shared, "jobs")
    result = sc.discover(data, knowledge=tiers, time_limit=2)
    found = sc.effect(data, "treat", "depress2", graph=result, knowledge="randomised(treat)")
    assert "depress1" in found.adjustment and not {"comply", "job_seek", "work1"} & set(found.adjustment)


def test_a_job_programme_has_the_trials_effect_on_the_treated(shared):
    data = pd.read_csv(shared / "data" / "effects" / "lalonde_cps" / "data.csv.gz")
    graph = around(data.columns.drop(["treat", "re78"]), "treat", "re78")
    found = sc.effect(data, "treat", "re78", graph=graph, population="treated")
    assert abs(found.estimate - 1794) < 900 and np.ptp(found.interval) < 4000


@pytest.mark.parametrize(
    ("name", "confounder", "truth"),
    [("imputed_skewed_confounder", "income", 2), ("numbered_confounder", "region", 1)],
)
def test_a_confounder_that_is_no_line_is_adjusted_for(inputs, name, confounder, truth):
    assert covers(sc.effect(inputs / f"{name}.csv", "x", "y", graph=around([confounder])), truth)


def test_missing_values_make_no_effect_from_nothing(rng):
    z, site = rng.normal(size=3000), rng.integers(3, size=3000)
    level = np.array([0, 2, -1])[site]
    x, y = z**2 + level + rng.normal(size=(2, 3000))
    data = pd.DataFrame({"x": x, "y": y, "z": z, "site": site})
    for column in "xyz":
        lacking = data.assign(**{column: data[column].mask(rng.random(3000) < 0.3)})
        found = sc.effect(lacking, "x", "y", graph=CONFOUNDED, environment="site")
        assert abs(found.estimate) < 0.06 and f"rows that lacked {column}" in found.methods()


def test_covariates_that_would_cost_many_rows_are_imputed(rng):
    data = pd.DataFrame(rng.normal(size=(150, 5)), columns=list("xyabc"))
    data["y"] += data.x + data.a + data.b + data.c
    data[list("abc")] = data[list("abc")].mask(rng.random((150, 3)) < 0.25)
    found = sc.effect(data, "x", "y", graph=around("abc"))
    assert covers(found, 1) and found.rows > 2 * 150 / 3 and "imputed 10 times" in found.methods()


def test_dropout_from_a_two_valued_outcome_is_corrected_and_described(rng):
    x, symptom = rng.random(4000) < 0.5, rng.normal(size=4000)
    y = pd.Series(rng.random(4000) < expit(2 * symptom)).mask(rng.random(4000) < expit(2 * x * symptom - 1))
    data = pd.DataFrame({"x": x, "y": y, "symptom": symptom})
    found = sc.effect(data, "x", "y", graph=sc.Graph(list(data), ["xy", ("x", "symptom"), ("symptom", "y")]))
    assert covers(found, 0) and not covers(sc.effect(data.dropna(), "x", "y", graph=PLAIN), 0)
    assert "inverse of their chance" in found.methods() and "imputed" not in found.methods()


def test_an_influential_row_is_kept_and_named(rng):
    data = pd.DataFrame(rng.normal(size=(500, 2)), columns=["x", "y"])
    data.loc[7] = 9, 40
    found = sc.effect(data, "x", "y", graph=PLAIN)
    assert found.rows == 500 and found.influential == (7,) and "Row 8 is influential" in str(found)
    data.loc[7, "x"] += 0.07
    assert sc.effect(data, "x", "y", graph=PLAIN).estimate == pytest.approx(found.estimate, abs=0.01)


def test_a_lagged_cause_acts_through_later_lags(inputs):
    file = inputs / "lagged_total_effect.csv"
    found = sc.effect(file, "a_lag2", "b", graph=sc.learn(file, lags=2))
    assert found.estimate == pytest.approx(0.66, abs=0.1) and "later lags" in str(found)


def test_a_shared_season_is_no_effect(rng):
    season = 3 * np.sin(2 * np.pi * np.arange(600) / 12)
    data = pd.DataFrame(season[:, None] + rng.normal(size=(600, 2)), columns=["x", "y"])
    found = sc.effect(data, "x", "y", graph=PLAIN, lags=1)
    assert abs(found.estimate) < 0.1 and "adjusted for a cycle of 12 steps" in str(found)


def test_latent_and_selected_nodes_keep_their_meaning(inputs):
    for file in inputs.glob("latent_node_adjusted_*"):
        assert sc.effect(None, "x", "y", graph=file).remedies[0] == "Measure 'u'."
    graph = inputs / "selected_node_ignored_graph.txt"
    found = sc.effect(inputs / "selected_node_ignored.csv", "x", "y", graph=graph)
    assert not found.identified and "selected by s" in found.reasons[0]


def test_a_graph_may_name_the_subject_as_a_confounder(rng):
    firm = np.repeat(np.arange(30), 6)
    x = (level := rng.normal(size=30)[firm]) + rng.normal(size=180)
    data = pd.DataFrame({"firm": firm, "x": x, "y": x + 4 * level + rng.normal(size=180)})
    found = sc.effect(data, "x", "y", graph=around(["firm"]), subject="firm")
    assert covers(found, 1) and "within subjects" in found.method


def test_one_treated_subject_is_refused(rng):
    subject = np.repeat(np.arange(12), 10)
    data = pd.DataFrame({"id": subject, "x": subject == 0, "y": rng.normal(size=120)})
    with pytest.raises(sc.InputError, match="Only one subject has x = True"):
        sc.effect(data, "x", "y", graph=PLAIN, subject="id")


@pytest.mark.parametrize(
    ("causes", "outcomes", "words"),
    [
        (["drug", "placebo"], ["case", "control"], "the risk of y = case, x = drug against placebo"),
        (["Yes", "No", "Refused"], ["dead", "alive"], "the risk of y = dead, x = Yes against No"),
        (["belted", "none"], ["died", "survived"], "the risk of y = died, x = belted against none"),
    ],
)
def test_every_output_names_the_treated_the_reference_and_the_event(rng, causes, outcomes, words):
    data = pd.DataFrame({"x": rng.choice(causes, 100), "y": rng.choice(outcomes, 100)})
    found = sc.effect(data, "x", "y", graph=PLAIN)
    drawn = " ".join(each.get_text() for each in found.plot().findobj(lambda each: hasattr(each, "get_text")))
    for text in str(found).splitlines()[0], found.methods(), " ".join(drawn.split()):
        assert words in text


@pytest.mark.parametrize("names", [("bmi", "BMI"), ("\u00e2ge", "a\u0302ge")])
def test_two_spellings_of_a_node_are_refused(rng, names):
    data = pd.DataFrame(rng.normal(size=(50, 3)), columns=["x", "y", names[0]])
    with pytest.raises(sc.InputError, match="spelt almost alike"):
        sc.effect(
            data, "x", "y", graph=sc.Graph(["x", "y", *names], ["xy", (names[0], "x"), (names[1], "y")])
        )


def test_the_order_of_rows_and_columns_changes_nothing(rng):
    z = rng.normal(size=400)
    x = rng.random(400) < expit(z)
    data = pd.DataFrame({"x": x, "y": x + z**2 + rng.normal(size=400), "z": np.where(z > 1.5, np.nan, z)})
    first, second = (sc.effect(each, "x", "y", graph=CONFOUNDED) for each in (data, data.iloc[::-1, ::-1]))
    assert first.interval == pytest.approx(second.interval)
