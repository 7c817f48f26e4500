import math

import pytest
from random_scores import RandomScore

from satcausal.budget import Budget
from satcausal.errors import InputError
from satcausal.formats.jkl import read_jkl, write_jkl

CLEAN = "3\na 2\n-1.5 1 b\n-4 0\nb 3\n-2 2 c a\n-3 1 a\n-5 0\nc 1\n-0.25 0\n"


def read(tmp_path, text):
    path = tmp_path / "scores.jkl"
    path.write_bytes(text.encode())
    return read_jkl(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# scores\n\n" + CLEAN.replace(" ", " \t").replace("\nb", "\n  # next\n\nb").rstrip(),
        CLEAN.replace("-1.5", "-15E-1").replace("-0.25", "-0.25" + "0" * 60),
        CLEAN.replace("-2 2 c a\n-3 1 a", "-3 1 a\n-2 2 c a"),
    ],
)
def test_spellings_of_one_file(tmp_path, text):
    source = read(tmp_path, text)
    assert source.variables == ("a", "b", "c")
    families = source.families(Budget())
    assert families.score.tolist() == [-1.5, -4, -2, -3, -5, -0.25]
    assert [families.parents_of(at).tolist() for at in range(6)] == [[1], [], [0, 2], [0], [], []]
    assert source.score(1, [2, 0]) == -2
    assert source.score(2, [0]) == -math.inf
    assert "listed families only" in source.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("1000000000\n", "line 1: 1,000,000,000 variables is over the limit"),
        ("scores\n" + CLEAN, "line 1: expected the number"),
        (CLEAN.replace("3\n", "4\n", 1), "line 10: the file ends after 3"),
        (CLEAN.replace("3\n", "2\n", 1), "line 9: more lines follow"),
        (CLEAN.replace("c 1", "c 99999999999"), "line 9: the file ends before"),
        (CLEAN.replace("b 3", "b x"), "line 5: expected a variable"),
        (CLEAN.replace("-3 1 a", "-3 2 a"), "line 7: expected a score"),
        (CLEAN.replace("-3 1 a", "-3"), "line 7: expected a score"),
        (CLEAN.replace("-3", "-3,5"), "line 7: '-3,5' is not a score"),
        (CLEAN.replace("-3", "nan"), "line 7: 'nan' is not a score"),
        (CLEAN.replace("1 b", "1 d"), "line 3: the parent 'd'"),
        (CLEAN.replace("1 b", "1 a"), "line 3: a parent is repeated"),
        (CLEAN.replace("c a", "a a"), "line 6: a parent is repeated"),
        (CLEAN.replace("c 1", "a 1"), "line 9: the variable 'a' is listed twice"),
    ],
)
def test_damage_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("names", "read_back"), [(("x", "é", "2"),) * 2, (("a b", "#c", "d\n"), ("0", "1", "2"))]
)
def test_round_trip_is_exact(tmp_path, names, read_back):
    source = RandomScore(3, 0)
    source.variables = names
    write_jkl(source, tmp_path / "scores.jkl")
    listed = read_jkl(tmp_path / "scores.jkl")
    assert listed.variables == read_back
    before, after = source.families(Budget()), listed.families(Budget())
    assert (before.score.tolist(), before.parents.tolist()) == (after.score.tolist(), after.parents.tolist())
