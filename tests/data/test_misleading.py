"""Tables that would give false links if taken at face value, and honest ones that resemble them."""

import numpy as np
import pandas as pd
import pytest

import satcausal as sc


def refused(frame, message, **options):
    with pytest.raises(sc.InputError, match=message):
        sc.learn(frame, **options)


def links(frame, **options):
    return {"-".join(sorted(edge[:2])) for edge in sc.learn(frame, **options).graph.edges}


@pytest.fixture
def items(rng):
    return pd.DataFrame(rng.integers(1, 6, (400, 3)), columns=["q1", "q2", "q3"])


@pytest.mark.parametrize(("code", "rows"), [(-999, 1), (-999, 300), (99, 5), (9999, 5), (999.9, 5), (-99, 5)])
def test_a_sentinel_is_refused_and_the_remedy_works(chain, code, rows):
    chain.loc[: rows - 1, "y"] = code
    refused(chain, rf"(?s){code} in 'y'.*missing_values={{'y': \[{code}\]}}")
    assert np.isnan(sc.load_table(chain, missing_values=[code]).values).sum() == rows
    assert not np.isnan(sc.load_table(chain, types={"y": "continuous"}).values).any()


def test_sentinels_among_grades_amounts_and_single_precision(chain, items):
    items.loc[:9, "q1"], items.loc[5:20, "q2"], items.loc[30:40, "q2"] = -9, 98, 99
    refused(items, r"(?s)'q1' and 'q2'.*missing_values={'q1': \[-9\], 'q2': \[98, 99\]}")
    refused((1e4 * np.exp(chain)).mask(chain > 2, -999), "-999", transform="log")
    refused(chain.mask(chain > 2, 999.9).astype("float32"), r"\[999.9\]")


def test_nines_in_reach_of_the_other_values_are_values(rng):
    frame = {
        "age": rng.integers(18, 100, 500),
        "cost": [999, *rng.integers(0, 300, 499)],
        "call": rng.integers(-1, 2, 500),
        "dose": rng.choice([0, 99], 500),
    }
    assert not np.isnan(sc.load_table(frame).values).any()


@pytest.mark.parametrize("dtype", [int, bool, float])
@pytest.mark.parametrize("options", [{"prefix": "region"}, {"prefix": "region", "drop_first": True}, {}])
def test_one_hot_sets(chain, rng, dtype, options):
    region = pd.Series(rng.choice(["north", "south", "west"], 1000))
    flags = pd.get_dummies(region, dtype=dtype, **options)
    refused(chain.join(flags), r"south' and '.*west' are a one-hot set")
    assert links(chain.assign(region=region)) == {"x-y", "y-z"}


@pytest.mark.parametrize("types", [None, "continuous", "categorical", "ordinal", {"q1": "continuous"}])
def test_a_total_is_refused_whatever_the_types(items, types):
    refused(items.assign(total=items.sum(axis=1)), r"'total' is .* of 'q1', 'q2' and 'q3'\.", types=types)


def test_totals_of_every_kind(items, chain, rng):
    message = r"'total' is a total.* of 'q1', 'q2' and 'q3'\."
    total = items.sum(axis=1).rename("total")
    refused(pd.concat([total, chain.x[:400], items], axis=1), message)
    refused(items.assign(total=(total / 3).round(2)), message)
    refused(items.assign(total=total - 2 * items.q2 + 6), message)  # one item is reversed
    refused((items > 3).replace({True: "yes", False: "no"}).assign(total=(items > 3).sum(axis=1)), message)
    words = dict(enumerate(["never", "rarely", "sometimes", "often", "always"], 1))
    refused(items.replace(words).assign(total=total), message)
    refused(chain.assign(total=chain.x + chain.z).round(2), r"'total' is a total.* of 'x' and 'z'\.")
    wide = pd.DataFrame(rng.normal(size=(400, 500))).add_prefix("v").join(items).join(total)
    refused(wide, message)
    refused(wide.mask(rng.random(wide.shape) < 0.1), message)
    assert not links(items.assign(total=total), exclude=["total"])


def test_deterministic_mechanisms_are_not_totals(rng):
    cause = rng.choice(3, 1000, p=[0.9, 0.05, 0.05])
    a, b = (cause == 1).astype(int), (cause == 2).astype(int)
    assert sc.load_table({"a": a, "b": b, "either": a | b}).rows == 1000
    x, y, noise = rng.normal(size=(3, 1000))
    assert sc.load_table({"x": x, "y": y, "nearly": x + y + 0.01 * noise}).rows == 1000


@pytest.mark.parametrize("title", ["count", "Freq", "people"])
def test_counted_combinations(title):
    frame = pd.DataFrame(list(np.ndindex(2, 2, 2)), columns=["smoker", "tar", "cancer"])
    frame[title] = [1440, 360, 40, 160, 160, 40, 360, 1440]
    refused(frame, f"frequency='{title}'")
    assert links(frame, frequency=title) == {"smoker-tar", "cancer-tar"}
    assert sc.load_table(frame, types={title: "continuous"}).rows == 8


def test_a_factorial_experiment_and_a_counted_outcome_are_samples(items, rng):
    frame = pd.DataFrame(list(np.ndindex(2, 2, 2)), columns=list("abc"))
    assert sc.load_table(frame.assign(harvest=[60, 72, 54, 68, 52, 83, 45, 80])).rows == 8
    assert sc.load_table(items.assign(count=rng.poisson(30, 400))).rows == 400


@pytest.mark.parametrize("rest", [[1.7, 20.4], [3, 1, 4, 2], [120, 35, 999.5, 64, 18, 7, 250]])
def test_mostly_one_value_is_a_measurement(chain, rest):
    cost = np.append(rest, np.zeros(1000 - len(rest)))
    assert sc.load_table(chain.assign(cost=cost)).types["cost"] == "continuous"


def test_rare_codes_among_codes_stay_categories(items):
    assert sc.load_table(items.assign(rare=[1, 2] + [0] * 398)).levels[3] == ("0", "1", "2")


@pytest.mark.parametrize(
    "copy", [lambda x: x.round(2), lambda x: (32 - 18 * x).round(1), np.exp, lambda x: x.round(2)[100:]]
)
def test_near_copies(chain, copy):
    frame = chain.assign(again=copy(chain.y))
    refused(frame, "'y' and 'again' are near copies")
    refused(frame.assign(third=chain.y.round(3)), "near copies")
    assert links(frame, exclude=["again"]) == {"x-y", "y-z"}
    assert len(sc.load_table(frame, types=dict.fromkeys(["y", "again"], "continuous")).names) == 4


def test_copies_in_a_wide_table(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 600))).add_prefix("v")
    refused(frame.assign(again=3 * frame.v300), "'v300' and 'again' are copies")
    refused(frame.assign(again=frame.v300.round(3)), "'v300' and 'again' are near copies")


def test_tight_systems_and_wild_rows_are_not_copies(chain, rng):
    weights = np.triu(rng.uniform(0.5, 2, (30, 30)) * (rng.random((30, 30)) < 0.25), 1)
    values = rng.normal(size=(500, 30)) @ np.linalg.inv(np.eye(30) - weights)
    assert np.triu(np.corrcoef(values.T), 1).max() > 0.9999
    assert sc.load_table(values).rows == 500
    chain.loc[0] = 1e4
    assert sc.load_table(chain).rows == 1000


@pytest.mark.parametrize("numbers", [np.arange(1000), np.arange(1000) + 5001, np.arange(1000) * 4 // 3])
def test_row_numbers_under_any_title(chain, numbers):
    frame = chain.sort_values("x").assign(lfd=numbers)
    for rows in frame, frame.sample(frac=1, random_state=0), frame.reindex([-1, *frame.index]):
        table = sc.load_table(rows)
        assert (table.names, table.left_out) == (("x", "y", "z"), ("lfd",))
    assert "lfd" in sc.load_table(chain.assign(lfd=numbers), types={"lfd": "continuous"}).names


def test_each_table_may_number_its_own_rows(chain):
    parts = [part.assign(line=range(500)) for part in (chain[:500], chain[500:])]
    assert sc.load_table(parts).names == ("x", "y", "z")


def test_years_and_ranks_are_variables(chain):
    assert "year" in sc.load_table(chain.assign(year=np.arange(1000) + 1020)).names
    assert sc.load_table(chain.rank()).names == ("x", "y", "z")


def test_repeated_rows(chain):
    for frame in pd.concat([chain] * 2), pd.concat([chain, chain[:700]]), pd.concat([chain[:30]] * 5):
        refused(frame, "Most rows are repeated.*frequency")
    assert sc.load_table(chain.assign(n=3), frequency="n").rows == 3000


@pytest.mark.parametrize("rows", [15, 40, 1000])
def test_a_bootstrap_resample_runs(chain, rows):
    for seed in range(30):
        assert sc.load_table(chain[:rows].sample(frac=1, replace=True, random_state=seed)).rows == rows


def test_coarse_measurements_tie_by_chance(rng):
    assert sc.load_table((3 * rng.normal(size=(20_000, 2)).cumsum(axis=1)).round()).rows == 20_000


@pytest.mark.parametrize(
    ("title", "form"),
    [("patient", "{}"), ("ID", "{}"), ("userId", "u{}"), ("who", "P{:03}"), ("mouse_id", "{}")],
)
@pytest.mark.parametrize("visits", [2, 20])
def test_a_repeated_identifier(chain, title, form, visits):
    frame = chain.assign(**{title: [form.format(at // visits) for at in range(1000)]})
    refused(frame, f"subject='{title}'")
    assert sc.load_table(frame, subject=title).subjects.max() == 1000 // visits - 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("chain_minus_999", "-999.*missing_values"),
        ("one_hot", "'region_north', 'region_south' and 'region_west'"),
        ("items_and_total", "'total'.*'q1', 'q2' and 'q3'"),
        ("counts", "frequency='count'"),
    ],
)
def test_shared_inputs(shared, name, message):
    refused(shared / "inputs" / f"{name}.csv", message)


def test_public_tables_are_accepted(shared):
    patterns = [
        "nhefs/*.csv",
        "chamber/uniform*",
        "sachs/*mixed*",
        "tetrad/*mixed*",
        "cancer/mhn*",
        "bnlearn/*.csv",
    ]
    for path in (path for pattern in patterns for path in (shared / "data").glob(pattern)):
        assert not any("row numbers" in note for note in sc.load_table(path).notes), path


@pytest.mark.parametrize("code", [9, -1])
def test_a_code_beside_several_scales_is_refused(items, code):
    items[:30] = code
    refused(items, rf"{code} in 'q1', 'q2' and 'q3'.*missing_values")
    assert sc.load_table(items, missing_values=[code]).rows == 370
    assert sc.load_table(items[["q1"]]).rows == 400


def test_a_row_of_questions_or_a_footnote_is_refused(items):
    questions = pd.DataFrame([["How are you?", "And at work?", "And at home?"]], columns=items.columns)
    refused(pd.concat([questions, items]), "Row 1 looks like a remark.*How are you")
    refused(pd.concat([items, pd.DataFrame({"q1": ["Note: 1 is best"]})]), "Row 401 looks like a remark")
    rare = pd.DataFrame({"q1": ["other"], "q2": [1], "q3": [2]})
    assert sc.load_table(pd.concat([rare, items, rare.assign(q1="else")])).rows == 402


def test_a_triangle_of_correlations_is_no_sample(chain):
    refused(chain.corr().where(np.tri(3) > 0), "sample_size")
