import numpy as np
import pandas as pd
import pytest

from satcausal.data.convert import as_categorical, as_continuous
from satcausal.errors import InputError
from satcausal.formats.tables.loading import load_table


def notes(table):
    return " ".join(table.notes)


def test_every_kind_of_source_gives_the_same_table(chain, tmp_path):
    chain.to_csv(tmp_path / "chain.csv", index=False)
    tables = [load_table(each) for each in (chain, tmp_path / "chain.csv", chain.to_dict("list"))]
    tables += [
        load_table(each, columns=list("xyz")) for each in (chain.to_numpy(), chain.to_numpy().tolist())
    ]
    for table in tables:
        assert table.names == ("x", "y", "z")
        assert table.values.flags.f_contiguous
        np.testing.assert_allclose(table.values, chain, atol=1e-12)
    assert load_table(tables[0]) is tables[0]
    assert load_table(chain.to_numpy(), columns=["X2", "X0"]).names == ("X2", "X0")


def test_the_callers_data_is_not_changed(chain):
    frame = np.exp(chain).assign(group=["a", "b"] * 500)
    frame.loc[3, "x"] = np.nan
    before = frame.copy()
    load_table(frame, transform="log", missing="testwise").values[:] = 0
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("scale", [1, -1e9, 1e-90])
def test_a_copy_is_refused_naming_both(chain, scale):
    with pytest.raises(InputError, match="'x' and 'copy' are copies"):
        load_table(chain.assign(copy=chain.x * scale))


def test_a_sum_is_refused_naming_its_terms_only(rng):
    a, b, other, noise = rng.normal(size=(4, 1000))
    with pytest.raises(InputError, match=r"'s' is a linear function of 'a' and 'b'\."):
        load_table({"a": a, "other": other, "b": b, "s": a + b, "c": a + b + noise})


def test_categorical_copies_and_wide_tables_are_not_collinear(rng):
    flag = rng.integers(0, 2, 100)
    assert load_table({"a": flag, "b": flag}).rows == 100
    assert len(load_table(rng.normal(size=(20, 50))).names) == 50


def test_a_constant_column_is_marked_and_noted(chain):
    table = load_table(chain.assign(k=0.1))
    assert table.constant == {3}
    assert "constant: 'k'" in notes(table)


def test_categories_stored_as_floats_are_shown_and_can_be_overridden(chain, rng):
    frame = chain.assign(dose=rng.choice([0.0, 3.0], 1000))
    table = load_table(frame)
    assert table.levels[3] == ("0", "3")
    assert "Categorical: 'dose'" in notes(table)
    assert load_table(frame, types={"dose": "continuous"}).types["dose"] == "continuous"
    assert load_table((frame - frame.mean()) / frame.std()).types == table.types


def test_a_type_does_not_depend_on_unrelated_columns(chain, rng):
    codes = pd.DataFrame({f"c{count}": rng.integers(0, count, 1000) for count in (2, 3, 7, 20)})
    alone = load_table(codes).types
    assert list(alone.values()) == ["categorical", "categorical", "ordinal", "continuous"]
    assert load_table(codes.join(chain)).types.items() >= alone.items()
    assert len(as_categorical(load_table(codes), "This").levels[3]) == 20


def test_a_sample_name_column_is_the_index(chain):
    for title, names in (("who", [f"p{at}" for at in range(1000)]), ("sample", range(1000))):
        table = load_table(pd.DataFrame({title: names}).join(chain))
        assert table.names == ("x", "y", "z")
        assert f"Left out as names or identifiers: {title!r}" in notes(table)


def test_identifiers_and_real_values_are_never_categories(chain, rng):
    flags = pd.DataFrame(rng.integers(0, 2, (1000, 2)), columns=["a", "b"])
    for column in (np.arange(1000) ** 2, chain.x):
        with pytest.raises(InputError, match="'bad'"):
            as_categorical(load_table(flags.assign(bad=column)), "This")
        with pytest.raises(InputError, match="'bad'"):
            load_table(flags.assign(bad=column), types="categorical")
    with pytest.raises(InputError, match="'code' has 1,000 different values"):
        load_table(flags.assign(code=[f"k{at}" for at in range(1000)]), columns=["a", "code"])


def test_numeric_categories_convert_back_to_their_numbers(chain, rng):
    frame = chain.assign(dose=rng.choice([1, 2, 10], 1000))
    np.testing.assert_array_equal(as_continuous(load_table(frame), "This").values, frame)
    with pytest.raises(InputError, match="'colour'"):
        as_continuous(load_table(frame.assign(colour=rng.choice(list("rgb"), 1000))), "This")


def test_pandas_types(rng):
    frame = pd.DataFrame(
        {
            "flag": pd.array([True, False, None, *[True] * 37], dtype="boolean"),
            "count": pd.array(np.arange(40) ** 2, dtype="Int64"),
            "size": pd.Categorical(["S", "L"] * 20, categories=["S", "M", "L"]),
            "text": [str(value) for value in rng.normal(size=40)],
        }
    )
    table = load_table(frame)
    assert (table.rows, table.levels) == (40, (("False", "True"), None, ("S", "L"), None))


def test_names_are_literal(rng):
    names = ["6/4.5", "p44/42", "+1q", "a-b", "a+b"]
    frame = pd.DataFrame(rng.normal(size=(50, 5)), columns=names)
    assert load_table(frame, exclude="a-b").names == ("6/4.5", "p44/42", "+1q", "a+b")
    with pytest.raises(InputError, match="Did you mean 'p44/42'"):
        load_table(frame, columns=["p44.42"])


def test_log_transform(chain):
    np.testing.assert_allclose(load_table(np.exp(chain), transform="log").values, chain, atol=1e-12)
    with pytest.raises(InputError, match=r"'x' holds -.*no logarithm"):
        load_table(chain, transform="log")


def test_a_covariance_matrix(chain):
    table = load_table(chain.cov().iloc[::-1], sample_size=1000, columns=["z", "x"])
    assert (table.rows, table.values) == (1000, None)
    np.testing.assert_allclose(table.covariance, chain[["z", "x"]].cov())
    with pytest.raises(InputError, match="sample_size"):
        load_table(chain.cov())
    with pytest.raises(InputError, match="No data have this covariance"):
        load_table(np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]), sample_size=100)
    with pytest.raises(InputError, match="symmetric"):
        load_table(np.array([[1, 0.5], [0.2, 1]]), sample_size=100)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f, {"transfrom": "log"}, "Did you mean 'transform'"),
        (lambda f: f, {"missing": "drop"}, "value of missing"),
        (lambda f: f, {"types": {"x": "real"}}, "column type"),
        (lambda f: f, {"sample_size": 50}, "square"),
        (lambda f: f, {"exclude": list("xyz")}, "No column is left"),
        (lambda f: f, {"targets": "unknown"}, "environment="),
        (lambda f: f, {"intervention": "soft"}, "needs targets"),
        (lambda f: f.iloc[:0], {}, "no rows"),
        (lambda f: f.set_axis(list("xyx"), axis=1), {}, "named 'x'"),
        (lambda f: f.assign(y=np.inf), {}, "'y' is infinite"),
        (lambda f: f.assign(y=np.nan, z=np.nan), {"columns": list("xyz")}, "no values in 'y' and 'z'"),
        (lambda f: f.assign(y=pd.Timestamp(0)), {"columns": list("xyz")}, "'y' holds datetime"),
        (lambda f: f.assign(y=[[1]] * 1000), {}, "'y' holds lists"),
        (lambda f: f.assign(y=[*f.y[1:], "<0.5"]), {}, "'<0.5' in row 1000"),
        (lambda f: f.assign(y=["AA", "Aa", "aa", "aa"] * 250), {}, "both 'aa' and 'AA'"),
        (lambda f: pd.DataFrame({"a": list("xyaxy"), "b": list("xxbyy")}), {}, "Row 3 repeats"),
        (lambda f: 3, {}, "from int"),
        (lambda f: np.zeros((2, 2, 2)), {}, "rows and columns"),
    ],
)
def test_refusals(chain, change, options, message):
    with pytest.raises(InputError, match=message):
        load_table(change(chain), **options)


def described(table):
    return [(e.name, len(e.rows), e.intervened, e.changed, e.targets_known) for e in table.environments]


def test_targets_as_mapping_list_file_or_column_agree(chain, tmp_path):
    frame = chain.assign(lab=["a"] * 600 + ["b"] * 400)
    (tmp_path / "targets.csv").write_text("lab,n,target\na,600,\nb,400,x;z\nunused,1,y\n")
    for table in (
        load_table(frame, environment="lab", targets={"b": ["x", "z"]}),
        load_table(frame, targets=tmp_path / "targets.csv"),
        load_table([chain[:600], chain[600:]], targets=[[], ["x", "z"]]),
        load_table(chain.assign(set=[None] * 600 + ["x, z", "z;x"] * 200), targets="set"),
    ):
        assert table.names == ("x", "y", "z")
        assert [each[1:] for each in described(table)] == [
            (600, set(), set(), True),
            (400, {0, 2}, set(), True),
        ]


def test_soft_unknown_and_excluded_targets(chain):
    parts = {"a": chain[:600], "b": chain[600:]}
    soft = load_table(parts, targets={"b": "y"}, intervention="soft")
    assert described(soft)[1] == ("b", 400, set(), {1}, True)
    for options in ({}, {"targets": "unknown"}, {"targets": {"b": "y"}, "exclude": ["y"]}):
        assert [each.targets_known for each in load_table(parts, **options).environments] == [True, False]
    with pytest.raises(InputError, match="Unknown environment 'c'"):
        load_table(parts, targets={"c": "y"})
    with pytest.raises(InputError, match="Unknown intervention target 'Y'"):
        load_table(parts, targets={"b": "Y"})


def test_environments_follow_dropped_rows(chain):
    frame = chain.assign(lab=["a", "b"] * 500)
    frame.loc[0, "x"] = np.nan
    table = load_table(frame, environment="lab", missing="complete")
    rows = next(each.rows for each in table.environments if each.name == "b")
    np.testing.assert_array_equal(table.values[rows], chain[1::2])


def test_an_unmeasured_column_is_not_missing_data(chain):
    table = load_table([chain[["x", "y"]][:500], chain[["z", "y"]][500:]])
    assert table.rows == 1000
    assert [(e.unmeasured, e.targets_known) for e in table.environments] == [({2}, True), ({0}, True)]


def test_a_forgotten_target_column_is_recognised(chain):
    with pytest.raises(InputError, match="targets='set'"):
        load_table(chain.assign(set=[None, "x"] * 500))


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_categories_may_be_spelt_like_the_column_names(dtype):
    frame = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (200, 3)), columns=list("abc"))
    frame.iloc[5] = list("abc")
    assert load_table(frame.astype(dtype)).rows == 200
    frame = frame.replace({"a": "x", "b": "y", "c": "z"})
    frame.iloc[[5, 50]] = list("abc")
    with pytest.raises(InputError, match="Row 6 repeats the column names"):
        load_table(frame.astype(dtype))
