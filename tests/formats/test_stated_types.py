"""What a workbook or a statistics program's file states is taken as it is."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=120)


def labelled(tmp_path, labels, suffix=".sav", measure=None, **options):
    """The levels of a column with these labels, and its number of missing values."""
    frame = pd.DataFrame({"item": np.resize(list(labels), 120).astype(float), "noise": NOISE})
    stated = {"variable_value_labels": {"item": {code: text for code, text in labels.items() if text}}}
    if suffix == ".dta":
        pyreadstat.write_dta(frame, tmp_path / "t.dta", **stated)
    else:
        pyreadstat.write_sav(
            frame, tmp_path / "t.sav", variable_measure=measure and {"item": measure}, **stated
        )
    table = sc.load_table(tmp_path / f"t{suffix}", **options)
    return table.levels[0], np.isnan(table.values[:, 0]).sum()


@pytest.mark.parametrize("text", ["Don't know", "8. DK/Refused", "Unknown", "Not applicable (skipped)"])
def test_no_answer_is_not_the_top_of_a_scale(text, tmp_path):
    labels = {1: "Bottom", 2: "Between", 3: "Top", 8: text}
    expected = ("Bottom", "Between", "Top"), 30
    assert labelled(tmp_path, labels, measure="ordinal") == expected
    assert labelled(tmp_path, labels, ".dta", types={"item": "ordinal"}) == expected


def test_a_refusal_is_missing_from_every_source(tmp_path):
    labels = {1: "Yes", 2: "No", 9: "Refused"}
    assert labelled(tmp_path, labels, ".dta") == (("Yes", "No"), 40)
    assert labelled(tmp_path, labels, ".dta", types={"item": "categorical"}) == (tuple(labels.values()), 0)
    frame = pd.DataFrame({"item": np.resize(list(labels.values()), 120), "noise": NOISE})
    assert sc.load_table(frame).levels[0] == ("No", "Yes")


@pytest.mark.parametrize("measure", [None, "ordinal"])
@pytest.mark.parametrize(
    "labels",
    [
        {0: "No teeth missing", 1: "", 2: "", 3: "All missing"},
        {0: "No/unknown", 1: ""},
        {0: "No/unknown", 1: "Yes"},
        {0: "No response", 1: "Partial response", 2: "Complete response"},
    ],
)
def test_a_label_that_mentions_missing_is_a_value(labels, measure, tmp_path):
    levels, missing = labelled(tmp_path, labels, measure=measure)
    assert (len(levels), missing) == (len(labels), 0)


def test_nominal_numbers_are_categories(tmp_path):
    frame = pd.DataFrame({"id": np.arange(120.0), "region": RNG.permutation(120) % 15 + 1.0, "noise": NOISE})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_measure=dict.fromkeys(frame, "nominal"))
    assert sc.load_table(tmp_path / "t.sav").types == {"region": "categorical", "noise": "continuous"}


@pytest.mark.parametrize(
    ("name", "format", "number", "date"),
    [
        ("t.dta", "%tm", 725, "2020-06-01"),
        ("t.dta", "%tq", -1, "1959-10-01"),
        ("t.dta", "%th", 121, "2020-07-01"),
        ("t.dta", "%tw", 3121, "2020-01-08"),
        ("t.dta", "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("t.dta", "%tcCCYY.NN.DD", 86_400_500, "1960-01-02 00:00:00.5"),
        ("t.dta", "%td", 2936549, "9999-12-31"),
        ("t.sav", "MOYR8", 13_797_216_000, "2020-01-01"),
        ("t.xpt", "MONYY7.", 21915, "2020-01-01"),
        ("t.xpt", "DATETIME20.", 86_401, "1960-01-02 00:00:01"),
    ],
)
def test_dates_are_dates_and_none_refuses_the_file(name, format, number, date, tmp_path):
    write = {"t.dta": pyreadstat.write_dta, "t.sav": pyreadstat.write_sav, "t.xpt": pyreadstat.write_xport}
    frame = pd.DataFrame({"day": np.r_[number, 1e17, np.nan, np.zeros(117)], "noise": NOISE})
    write[name](frame, tmp_path / name, variable_format={"day": format})
    read = sc.read_table(tmp_path / name)
    assert read.day[0] == pd.Timestamp(date) and read.day.isna().sum() == 2
    assert sc.load_table(tmp_path / name, exclude=["day"]).rows == 120


def test_a_transport_file_in_windows_1252(tmp_path):
    path, frame = tmp_path / "t.xpt", pd.DataFrame({"PLACE": ["Caf@", "Home"] * 60, "NOISE": NOISE})
    pyreadstat.write_xport(frame, path, column_labels=["Mother#s place", "Noise"], file_format_version=5)
    path.write_bytes(path.read_bytes().replace(b"Mother#s", b"Mother\x92s"))
    assert sc.load_table(path).rows == 120
    path.write_bytes(path.read_bytes().replace(b"Caf@", b"Caf\xe9"))
    with pytest.raises(sc.InputError, match="encoding='cp1252'"):
        sc.load_table(path)
    assert sc.load_table(path, encoding="cp1252").levels[0] == ("Café", "Home")
    assert CliRunner().invoke(main, ["pc", str(path), "--encoding", "latin-1"]).exit_code == 0


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_in_another_encoding(encoding, tmp_path):
    pd.DataFrame({"Größe": [0, 1, 1], "b": [1, 1, 0]}).to_csv(
        tmp_path / "t.csv", index=False, encoding=encoding
    )
    with pytest.raises(sc.InputError, match="encoding='cp1252'"):
        sc.read_table(tmp_path / "t.csv")
    assert list(sc.read_table(tmp_path / "t.csv", encoding=encoding)) == ["Größe", "b"]
    assert sc.load_events(tmp_path / "t.csv", encoding=encoding).names == ("Größe", "b")
    with pytest.raises(sc.InputError, match="Unknown encoding"):
        sc.load_table(tmp_path / "t.csv", encoding="rot13")


def test_the_cells_of_a_workbook_keep_their_types(tmp_path):
    book = openpyxl.Workbook()
    rows = [
        [1.005, "1,2", "250.1", "one\rtwo", datetime.date(2020, 1, 2), "1.5", True],
        [2.125, "2,3", "250.10", "a\tb", datetime.date(2020, 1, 3), "2.5", False],
        ["NA", "1,2", "401.9", 'a "b', None, "#DIV/0!", True],
    ]
    names = ["dose", "choices", "code", "remark", "day", "typed", "done"]
    for row in [["A title"], [], names, *rows, ["# a comment"], [], *rows]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    frame = sc.read_table(tmp_path / "t.xlsx")
    np.testing.assert_array_equal(frame.dose, [1.005, 2.125, np.nan] * 2)
    assert (frame.choices[0], frame.remark[0].split(), frame.remark[2]) == ("1,2", ["one", "two"], 'a "b')
    assert (frame.day.dtype.kind, frame.done.dtype.kind) == ("M", "b")
    assert sc.load_table(tmp_path / "t.xlsx", columns=["code"]).levels == (("250.1", "250.10", "401.9"),)
    assert np.nansum(sc.load_table(frame[["typed"]], types="continuous").values) == 8


def test_a_line_may_be_long(tmp_path):
    pd.DataFrame(RNG.normal(size=(3, 8000))).add_prefix("g").to_csv(tmp_path / "t.csv", index=False)
    assert sc.read_table(tmp_path / "t.csv").shape == (3, 8000)
