import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.data.convert import independent_rows
from satcausal.data.subjects import within_contrasts


@pytest.fixture
def counts():
    return pd.DataFrame({"a": [0, 0, 1, 1, 2], "b": list("uvuvu"), "n": [40, 10, 5, 45, 0]})


@pytest.fixture
def visits(rng):
    """x causes y with slope 1; a patient's level raises x and z alike. The patients' rows are interleaved."""
    patient = np.tile(np.arange(100), 6)
    level, (x, y, z) = 3 * rng.normal(size=100)[patient], rng.uniform(-1, 1, (3, 600))
    return pd.DataFrame({"patient": patient, "x": x + level, "y": x + y - level, "z": z + level})


def test_frequency_repeats_the_rows(counts):
    table = sc.load_table(counts, frequency="n")
    expected = sc.load_table(counts.loc[counts.index.repeat(counts.n), ["a", "b"]])
    assert (table.names, table.levels) == (expected.names, expected.levels)
    np.testing.assert_array_equal(table.values, expected.values)


@pytest.mark.parametrize(
    ("count", "message"),
    [(-1, "-1 in row 1"), (0.5, "0.5 in row 1"), (np.nan, "empty"), (1e12, "25,000,000")],
)
def test_bad_frequencies(counts, count, message):
    with pytest.raises(sc.InputError, match=message):
        sc.load_table(counts.assign(n=[count, 1, 1, 1, 1]), frequency="n")


def test_subjects_follow_their_rows(visits):
    visits.loc[0, "x"] = np.nan
    table = sc.load_table(visits, subject="patient", missing="complete")
    assert table.names == ("x", "y", "z")
    np.testing.assert_array_equal(table.subjects, visits.patient[1:])
    assert sc.load_table(visits[:100], subject="patient").subjects is None


def test_contrasts_are_orthonormal_and_free_of_group_means():
    groups = np.array([0, 1, 0, 2, 1, 0, 0])
    weights, _ = within_contrasts(np.eye(7), groups)
    np.testing.assert_allclose(weights @ weights.T, np.eye(4), atol=1e-12)
    np.testing.assert_allclose(weights @ np.eye(3)[groups], 0, atol=1e-12)


def test_linear_methods_compare_within_subjects(visits):
    assert [edge[:2] for edge in sc.lingam(visits, subject="patient").graph.edges] == [("x", "y")]
    graph = sc.Graph("xyz", [("x", "y")])
    assert sc.fit(visits, graph, subject="patient")["y"]["x"].item() == pytest.approx(1, abs=0.1)
    assert sc.ida(visits, "x", "y", graph=graph, subject="patient").effects[0] == pytest.approx(1, abs=0.1)


def test_other_methods_refuse_subjects(visits, rng):
    with pytest.raises(sc.InputError, match="default score or test"):
        sc.resit(visits, subject="patient")
    for column in rng.choice(list("rgb"), 600), rng.normal(size=100)[visits.patient]:
        with pytest.raises(sc.InputError, match=r"'extra'.*default score or test"):
            independent_rows(sc.load_table(visits.assign(extra=column), subject="patient"), "This")


def test_lags_stay_within_subjects_and_environments():
    time, patient = np.divmod(np.arange(60), 2)
    x = np.sqrt(time + 100 * patient)
    frame = pd.DataFrame({"patient": patient, "phase": time // 15, "x": np.sin(9 * x), "sex": patient})
    table = sc.load_table(frame, subject="patient", environment="phase", lags=2)
    assert (table.names, table.past) == (("x", "sex", "x_lag1", "x_lag2"), {2, 3})
    shifted = frame.groupby(["patient", "phase"]).x.shift([0, 1, 2]).dropna()
    np.testing.assert_array_equal(table.values[:, [0, 2, 3]], shifted)
    np.testing.assert_array_equal(table.subjects, patient[shifted.index])


def test_lags_are_taken_before_rows_are_dropped(chain):
    chain.loc[10, "x"] = chain.loc[20, :] = np.nan
    table = sc.load_table(chain, lags=1, missing="complete")
    np.testing.assert_array_equal(table.values, chain.join(chain.shift().add_suffix("_lag1")).dropna())


DAYS = pd.date_range("2020-01-01", periods=1000)


@pytest.mark.parametrize(
    "clock",
    [DAYS, DAYS.astype(str), DAYS.to_period(), DAYS.strftime("%d/%m/%Y"), DAYS.year, np.arange(1000) / 4],
)
def test_lags_leave_out_the_clock(chain, clock):
    table = sc.load_table(chain.assign(year=clock), lags=1)
    assert table.names == ("x", "y", "z", "x_lag1", "y_lag1", "z_lag1")
    assert "Left out as a date or time: 'year'." in table.notes


def test_no_lags_means_no_order(chain):
    table = sc.load_table(chain.assign(when=DAYS[::-1]), lags=0)
    assert (table.names, table.rows, table.past) == (("x", "y", "z"), 1000, frozenset())


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({"when": DAYS[::-1]}, {"lags": 1}, "'when' goes back in row 2"),
        ({"when": DAYS}, {"columns": ["x", "when"]}, "give lags"),
        ({"x_lag1": np.arange(1000) % 7}, {"lags": 1}, "'x_lag1'"),
        ({}, {"lags": -1}, "whole number"),
        ({}, {"lags": 999}, "leaves 1 of"),
        ({}, {"lags": 10**9}, "limits"),
        ({"n": 1}, {"lags": 1, "frequency": "n"}, "frequency"),
        ({"lab": ["a", "b"] * 500}, {"lags": 1, "environment": "lab"}, "as subject too"),
        ({"who": ["a", None] * 500}, {"subject": "who"}, "empty in row 2"),
        ({}, {"subject": "X"}, "Did you mean 'x'"),
    ],
)
def test_refusals(chain, extra, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.load_table(chain.assign(**extra), **options)
