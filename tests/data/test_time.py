"""Series as researchers have them: trends, seasons, shocks, skipped dates and fixed columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import satcausal as sc

ROWS = 360
STEPS = np.arange(ROWS)[:, None]
TRUE = {("a_lag1", "a"), ("b_lag1", "b"), ("c_lag1", "c"), ("a_lag1", "b")}
EFFECTS = {
    "a trend": 8 * STEPS / ROWS,
    "a cycle of 12 steps": 3 * np.sin(STEPS * np.pi / 6),
    "a cycle of 7 steps": 3.0 * (STEPS % 7 > 4),
    "a shift of level": 4.0 * (STEPS > 150),
}


def series(rng, rows=ROWS):
    """Each remembers itself, and a moves b by 0.5 one step later."""
    remembered = lambda noise: signal.lfilter([1], [1, -0.5], noise)  # noqa: E731
    a, b, c = rng.normal(size=(3, rows + 20))
    a = remembered(a)
    return pd.DataFrame({"a": a, "b": remembered(b + 0.5 * np.roll(a, 1)), "c": remembered(c)})[20:]


def panel(rng, subjects=200, times=6):
    frame = series(rng, subjects * times).reset_index(drop=True)
    frame += np.repeat(2 * rng.normal(size=(subjects, 3)), times, axis=0)
    return frame.assign(firm=frame.index // times, year=2000 + frame.index % times)


def edges(result):
    return {edge[:2] for edge in result.summary.edges}


@pytest.mark.parametrize("method", [sc.learn, sc.discover, sc.pc])
@pytest.mark.parametrize("effect", EFFECTS)
def test_what_time_does_to_all_links_nothing(effect, method, rng):
    result = method(series(rng) + EFFECTS[effect] * [1, -1, 1], lags=1)
    assert edges(result) == TRUE
    assert result.reading.trends == effect and f"Allowed for {effect}." in str(result)


def test_trends_may_be_kept_and_the_choice_is_saved(rng, tmp_path):
    frame = series(rng) + EFFECTS["a cycle of 12 steps"]
    kept = sc.learn(frame, lags=1, trends="keep")
    assert kept.reading.trends is None and edges(kept) - TRUE
    result = sc.learn(frame, lags=1)
    result.save(tmp_path / "result.json")
    assert sc.load(tmp_path / "result.json").reading == result.reading
    with pytest.raises(sc.InputError, match="Give lags too"):
        sc.learn(frame, trends="keep")


def test_plain_series_are_seldom_adjusted(rng):
    assert sum(bool(sc.load_table(series(rng), lags=1).time_terms) for _ in range(20)) <= 2


def test_growth_is_taken_out_as_a_factor(rng):
    assert edges(sc.learn(np.exp(0.1 * series(rng) + 3 * STEPS / ROWS), lags=1)) == TRUE


def test_effects_and_fitted_models_allow_for_time(rng):
    frame, graph = (
        series(rng) + EFFECTS["a trend"] * [2, -2, 1],
        sc.Graph(sorted({name for edge in TRUE for name in edge}), sorted(TRUE)),
    )
    assert sc.effect(frame, "a_lag1", "b", graph=graph, lags=1).estimate == pytest.approx(0.5, abs=0.12)
    assert sc.fit(frame, graph, lags=1)["b"]["a_lag1"].item() == pytest.approx(0.5, abs=0.12)


def test_shocks_that_a_panel_shares(rng):
    frame = panel(rng)
    frame[["a", "b", "c"]] += 2 * rng.normal(size=(6, 1))[frame.year - 2000]
    result = sc.learn(frame, lags=1, subject="firm", knowledge="tiers([year], [a, b, c])")
    assert edges(result) == TRUE and "shocks" in result.reading.trends


def test_a_fixed_column_leaves_the_lagged_edges_alone(rng):
    frame = panel(rng).assign(sex=lambda own: own.firm % 2)
    assert edges(sc.learn(frame, lags=1, subject="firm")) == TRUE


@pytest.mark.parametrize("step", ["D", "B", "MS"])
def test_no_lag_crosses_a_skipped_date(step, rng):
    frame = series(rng, 600).assign(date=pd.date_range("2001-01-01", periods=600, freq=step).astype(str))
    kept = rng.random(600) > 0.25
    result = sc.learn(frame[kept], lags=1)
    assert result.reading.rows == (kept[1:] & kept[:-1]).sum() and edges(result) == TRUE


def test_times_with_no_usual_step_are_refused(rng):
    frame = series(rng).assign(time=rng.exponential(size=ROWS).cumsum())
    with pytest.raises(sc.InputError, match="evenly spaced"):
        sc.learn(frame, lags=1)
    assert edges(sc.learn(frame, lags=1, exclude=["time"])) == TRUE


def test_time_may_be_split_over_calendar_columns(rng):
    days = pd.date_range("2001-01-01", periods=ROWS, freq="MS")
    frame = series(rng) + EFFECTS["a cycle of 12 steps"]
    frame = frame.assign(year=days.year, month=days.month_name(), term=days.quarter.map("Q{}".format))
    result = sc.learn(frame.drop(index=frame.index[100:105]), lags=1)
    assert result.reading.rows == ROWS - 7 and edges(result) == TRUE


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("shared_season", {"lags": 2}, set()),
        ("panel_year_shocks", {"lags": 1, "subject": "firm"}, set()),
        ("panel_with_fixed_column", {"lags": 1, "subject": "id"}, {("a_lag1", "b")}),
    ],
)
def test_the_listed_series(name, options, expected, shared):
    found = edges(sc.learn(shared / f"inputs/f4b0101/{name}.csv", **options))
    assert {(a, b) for a, b in found if a[0] != b[0]} == expected


def test_row_numbers_are_not_a_panels_time(rng):
    frame = panel(rng)
    frame[["a", "b", "c"]] += 2 * rng.normal(size=(6, 1))[frame.year - 2000]
    frame = frame.assign(firm=frame.firm.map("firm {}".format))
    for rows in frame, frame.sort_values("year", kind="stable"):
        numbered = rows.reset_index(drop=True).reset_index(names="line")
        with pytest.raises(sc.InputError, match="subject='firm'"):
            sc.learn(numbered, lags=1)
        assert edges(sc.learn(numbered, lags=1, subject="firm")) == TRUE


@pytest.mark.parametrize("derived", [pd.Series.shift, pd.Series.diff])
def test_a_column_that_the_lags_determine_is_the_one_to_exclude(derived, rng):
    frame = series(rng)
    with pytest.raises(sc.InputError, match=r"exclude=\['again'\]"):
        sc.learn(frame.assign(again=derived(frame.a)), lags=1)
