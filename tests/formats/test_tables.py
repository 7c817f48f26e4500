import gzip

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.errors import InputError
from satcausal.formats.tables.loading import load_table, read_frame

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "dose mg": RNG.normal(scale=2000, size=30).round(2),
        "state": RNG.choice(["None", "Mild", "a b"], 30),
        "grade": RNG.integers(0, 3, 30),
    }
)
CSV = FRAME.to_csv(index=False)
HEAD, BODY = CSV.split("\n", 1)
GROUPED = FRAME.assign(**{"dose mg": FRAME["dose mg"].map("{:,.2f}".format)})
VARIANTS = {
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands": GROUPED.to_csv(index=False),
    "european thousands": GROUPED.to_csv(index=False, sep=";").translate(str.maketrans(",.", ".,")),
    "mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "blank rows": "\n" + CSV.replace("\n", "\n\n,,\n", 3),
    "title": "Trial 7\n\n" + CSV,
    "padded title": "Trial 7,,\nExported,Monday,\n" + CSV,
    "comment": "# made by a program\n" + CSV,
    "padded cells": CSV.replace(",", " , "),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the names": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "row names": FRAME.to_csv(),
    "untitled row names": FRAME.to_csv(index_label=False),
    "minus signs": CSV.replace("-", "−"),
}


def assert_is_the_frame(table):
    expected = load_table(FRAME)
    assert (table.names, table.levels) == (expected.names, (None, ("Mild", "None", "a b"), ("0", "1", "2")))
    np.testing.assert_allclose(table.values, expected.values)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_as_people_save_it(variant, saved):
    assert_is_the_frame(load_table(saved(VARIANTS[variant])))


def test_gzip_parquet_and_excel(saved, tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="cover", index=False)
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    for path in (saved(gzip.compress(CSV.encode()), "t.csv.gz"), tmp_path / "t.parquet", tmp_path / "t.xlsx"):
        assert_is_the_frame(load_table(path))


def test_odd_names_survive(saved):
    names = ["p44/42", 'a"b', "<b>x</b>", "=1+1", "$x$", "年齢", "a,b", "NA"]
    frame = pd.DataFrame(RNG.normal(size=(20, 8)), columns=names)
    assert list(load_table(saved(frame.to_csv(index=False))).names) == names


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "NaN", "?", "*", ".", "-", "#N/A"])
def test_missing_marks(mark, saved):
    assert_is_the_frame(load_table(saved(CSV + f"{mark},Mild,1\n"), missing="complete"))


@pytest.mark.parametrize("text", [BODY, "s1,0.5,2.5\ns2,0.1,1.5\ns3,0.7,2\n", "no,yes\nyes,yes\nno,no\n"])
def test_a_file_with_no_names_needs_the_option(text, saved):
    with pytest.raises(InputError, match=r"line 1.*header=False"):
        read_frame(saved(text))
    assert len(read_frame(saved(text), header=False)) == text.count("\n")


def test_a_file_with_no_names_can_be_given_some(saved):
    assert_is_the_frame(load_table(saved(BODY), header=False, columns=list(FRAME)))


def test_numbered_columns_are_names(saved):
    assert list(read_frame(saved("1,2,3\n0,1,0\n1,1,0\n"))) == ["1", "2", "3"]


def test_a_list_of_targets_is_not_a_decimal_comma(saved):
    frame = read_frame(saved("1\t2\tset\n1.234\t0.5\t1,2\n2.345\t0.25\t\n"), header=True)
    assert (frame["1"].tolist(), frame["set"][0]) == ([1.234, 2.345], "1,2")


def test_reading_refuses_no_values(saved):
    frame = sc.read_table(saved("a,a,b\n1,1,\n1,1,\n"))
    assert (list(frame), len(frame)) == (["a", "a", "b"], 2)


def test_a_row_of_arities_is_not_a_sample(saved):
    table = load_table(saved("a b\n2 3\n0 2\n1 0\n1 1\n", "t.dat"))
    assert (table.rows, table.levels) == (3, (("0", "1"), ("0", "1", "2")))


def test_a_tetrad_covariance_file(saved):
    table = load_table(saved("164\nA B C\n1.0\n .62 1.0\n -.25 .09 2"))
    assert (table.names, table.rows) == (("A", "B", "C"), 164)
    np.testing.assert_array_equal(table.covariance, [[1, 0.62, -0.25], [0.62, 1, 0.09], [-0.25, 0.09, 2]])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ('"A B"\n"2 2"\n"yes no"\n"no yes"\n', "t.dat", "'A B' is one cell that holds several columns"),
        ("A B,\n2 2,\nyes no,\nno yes,\n", "t.dat", "'A B' is one cell"),
        ("A B,Remarks\n2 2,ok\nyes no,ok\nno yes,\n", "t.dat", "'A B' is one cell"),
        ('"a,b"\n"yes,no"\n"no,no"\n"yes,no"\n', "t.csv", "'a,b' is one cell"),
        ("Stage\t#Patient\nSTRING\t#STRING\nSTAGE\tID\nI\tP0\nI\tP1\n", "t.txt", "lines 1 to 2.*column 2"),
        (CSV + "1,Mild\n", "t.csv", "line 32: expected 3 cells, found 2"),
        (CSV + "1,Mild,2,3\n", "t.csv", "line 32: expected 3 cells, found 4"),
        (CSV + "Total,,31\n", "t.csv", "'Total' row"),
        (CSV + '1,"Mild,2\n', "t.csv", "line 32"),
        (CSV.encode("utf-16"), "t.csv", "UTF-8"),
        (gzip.compress(CSV.encode())[:60], "t.csv.gz", "Cannot read"),
        ("text", "t.xlsx", "Cannot read"),
        ("text", "t.parquet", "Cannot read"),
        ("164\nA B C\n1\n.6 1\n", "t.txt", "line 4: 3 names need 3 rows"),
        ("164\nA B\n1\n.6 x\n", "t.txt", "line 4"),
    ],
    ids=lambda value: str(value)[-12:].replace("\0", ""),
)
def test_refusals(content, name, message, saved):
    with pytest.raises(InputError, match=message):
        load_table(saved(content, name))


@pytest.mark.parametrize("text", [CSV[:150], "50\nA B C\n1\n.6 1\n.2 .1 1\n", "a b\n2 3\n0 2\n1 0\n1 1\n"])
def test_damaged_files_load_or_are_refused(text, saved):
    rng, refused = np.random.default_rng(1), 0
    for _ in range(100):
        at, cut = rng.integers(len(text)), rng.choice([1, 3, 200])
        try:
            load_table(saved(text[:at] + rng.choice(list('",;\n\t x9\0')) + text[at + cut :], "t.dat"))
        except InputError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize(
    ("path", "options", "rows", "continuous", "categorical"),
    [
        ("bnlearn/clgaussian.test.csv", {}, 5000, 4, 4),
        ("cancer/evam_col_mss.csv", {}, 152, 0, 34),
        ("chamber/uniform_red_strong.csv", {}, 1000, 38, 0),
        ("discrete/alarm_10000.dat", {}, 10000, 0, 37),
        ("discrete/mushroom.csv", {"header": False}, 8124, 1, 20),
        ("pcalg/gmD.csv", {}, 10000, 0, 5),
        ("pcalg/gmL.csv", {}, 10000, 4, 0),
        ("pcalg/gmInt.csv", {"targets": "target"}, 5000, 8, 0),
        ("tetrad/abalone.mixed.maximum.3.txt", {}, 4177, 8, 1),
        ("tetrad/bridges.data.version211_rev.txt", {"missing": "complete"}, 70, 0, 11),
        ("tetrad/cites.cov.txt", {}, 164, 7, 0),
    ],
)
def test_public_tables(shared, path, options, rows, continuous, categorical):
    table = load_table(shared / "data" / path, **options)
    kinds = list(table.types.values())
    assert (table.rows, kinds.count("continuous"), kinds.count("categorical")) == (
        rows,
        continuous,
        categorical,
    )


def test_sachs_with_its_targets(shared):
    folder = shared / "data/sachs"
    table = load_table(folder / "sachs_9conditions.csv", targets=folder / "sachs_targets.csv")
    assert [len(each.rows) for each in table.environments] == read_frame(
        folder / "sachs_targets.csv"
    ).n.tolist()
    assert table.environments[2].intervened == {table.names.index("Akt")}


def test_a_row_of_counts_is_no_sample_beside_remarks(tmp_path):
    (tmp_path / "t.dat").write_text("A B Remarks\n2 2 ok\n" + "yes no ok\nno yes late\nno no ok\n" * 4)
    assert load_table(tmp_path / "t.dat").rows == 12


@pytest.mark.parametrize(
    "content",
    [
        "dose mg;y\n1 200;2\n3 400;1\n2 100;5\n",
        '"dose, mg"\n"1,5"\n"2,5"\n"3,25"\n',
        "full name,y\nAda King,1\nAl Hart,2\nJo Lee,4\n",
        "y,# visits\n1.5,2\n2.5,3\n4.5,1\n",
    ],
)
def test_spaces_commas_and_hashes_inside_cells_are_not_refused(content, tmp_path):
    (tmp_path / "t.csv").write_text(content)
    assert len(read_frame(tmp_path / "t.csv")) == 3
