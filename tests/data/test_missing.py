import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.data.convert import complete_rows


def test_gaps_stay_and_are_counted(chain):
    chain.loc[:499, "y"] = np.nan
    table = sc.load_table(chain)
    assert (table.rows, np.isnan(table.values).sum(), table.testwise) == (1000, 500, False)
    assert "500 of 1,000 rows have missing values, in 'y'." in table.notes
    assert sc.load_table(chain, missing="complete").rows == 500
    assert sc.load_table(chain, missing="testwise").testwise


def test_a_method_that_needs_complete_rows_drops_up_to_a_tenth(chain):
    chain.loc[:99, "y"] = np.nan
    assert any("used the 900 complete rows." in note for note in sc.learn(chain, score="bic").notes)
    chain.loc[100, "y"] = np.nan
    with pytest.raises(sc.InputError, match=r"101 of 1,000 rows .* in 'y'.*missing='complete'"):
        sc.lingam(chain)


def test_complete_rows_have_only_their_own_levels_and_constants(chain):
    frame = chain.assign(kind=["rare", *["a", "b", "b"] * 333], flag=[1] + [0] * 999)
    frame.loc[0, "x"] = np.nan
    table = sc.load_table(frame)
    dropped, expected = complete_rows(table, "This"), sc.load_table(frame[1:], types={"flag": "categorical"})
    assert (dropped.levels, dropped.constant) == (expected.levels, {4})
    np.testing.assert_array_equal(dropped.values, expected.values)
    assert table.values[0, 3] == 2


@pytest.mark.parametrize("dtype", [float, "float32", "Float64", object, str, "category"])
@pytest.mark.parametrize("codes", [[999.9], "999.90", {"dose": 999.9}, {"dose": ["pending", 999.9]}])
def test_missing_values_match_however_they_are_stored(chain, dtype, codes):
    dose = pd.Series([1.5, 2.5, 999.9, 1.5] * 250).astype(dtype)
    table = sc.load_table(chain.assign(dose=dose), missing_values=codes)
    assert table.levels[3] == ("1.5", "2.5")
    np.testing.assert_array_equal(np.isnan(table.values[:, 3]), [False, False, True, False] * 250)


def test_missing_values_as_text_among_measurements(chain):
    frame = chain.assign(y=[*chain.y[:-1], "pending"])
    with pytest.raises(sc.InputError, match=r"'pending'.*missing_values"):
        sc.load_table(frame)
    assert np.isnan(sc.load_table(frame, missing_values=[-999, "pending"]).values).sum() == 1
    with pytest.raises(sc.InputError, match="Unknown column 'Y'"):
        sc.load_table(frame, missing_values={"Y": "pending"})


@pytest.mark.parametrize(
    "mark", ["?", "NA", "#NULL!", "[Not Available]", "#DIV/0!", "not recorded", "Missing"]
)
def test_marks_are_missing_from_every_source(rng, tmp_path, mark):
    frame = pd.DataFrame(
        {"a": rng.choice(["None", "some"], 400), "b": rng.choice(["u", "v"], 400), "c": rng.normal(size=400)}
    ).astype(object)
    frame.loc[:99, ["a", "b"]] = frame.loc[300:, "c"] = mark
    frame.to_csv(tmp_path / "marked.csv", index=False)
    for source in frame, frame.astype({"a": "category"}), tmp_path / "marked.csv":
        table = sc.load_table(source)
        assert table.levels == (("None", "some"), ("u", "v"), None)
        assert np.isnan(table.values).sum(axis=0).tolist() == [100, 100, 100]
    assert not sc.pc(frame).graph.edges


def test_missing_is_a_category_beside_one_other(chain):
    assert sc.load_table(chain.assign(tooth=["present", "missing"] * 500)).levels[3] == ("missing", "present")


@pytest.mark.parametrize(
    "scale",
    [
        range(1, 6),
        ["1 - Strongly disagree", "2 - Disagree", "3 - Neutral", "4 - Agree", "5 - Strongly agree"],
    ],
)
def test_those_who_decline_every_question_link_no_ratings(scale, rng):
    answers = pd.DataFrame(rng.choice(list(map(str, scale)), (600, 3)), columns=list("abc"))
    answers[:40], answers[40:60] = "Don't know", "Refused"
    answers = answers.sample(frac=1, random_state=0).assign(x=rng.normal(size=600))
    table = sc.load_table(answers)
    assert table.types["a"] == "ordinal" and np.isnan(table.values).sum() == 180
    assert not sc.ges(table).graph.edges
    assert len(sc.load_table(answers, types={"a": "categorical"}).levels[0]) == 7
