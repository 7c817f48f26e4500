"""An ordinary file goes in at the first try, or one message says all that it needs."""

import ast
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main


def links(result):
    return {"".join(sorted(edge[:2])) for edge in result.summary.edges}


def test_what_cannot_be_a_variable_is_left_out(chain, rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 1000), "D")
    extra = {"who": [f"name {at % 900}" for at in range(1000)], "seen": days, "notes": np.nan}
    result = sc.learn(chain.assign(**extra, born=days.strftime("%d/%m/%Y")))
    assert result.variables == ("x", "y", "z") and links(result) == {"xy", "yz"}
    assert all(repr(name) in " ".join(result.notes) for name in [*extra, "born"])


def test_one_message_lists_every_problem_and_its_options_work(chain, rng, tmp_path):
    frame = chain.assign(**{"x, again": 2 * chain.x}, total=chain.x + chain.z, w=rng.normal(size=1000))
    frame = frame.astype({"w": object}).assign(v=np.where(chain.index < 5, -999, rng.normal(size=1000)))
    frame.loc[3, "w"] = "<0.5"
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    with pytest.raises(sc.InputError, match="has 4 problems") as refusal:
        sc.learn(path)
    *_, keywords, flags = str(refusal.value).splitlines()
    call = ast.parse(f"f({keywords})").body[0].value
    result = sc.learn(path, **{each.arg: ast.literal_eval(each.value) for each in call.keywords})
    assert result.variables == ("x", "y", "z", "w", "v") and links(result) == {"xy", "yz"}
    assert CliRunner().invoke(main, ["learn", str(path), *shlex.split(flags)]).exit_code == 0


def test_a_duplicate_identifier_is_named(chain):
    table = sc.load_table(chain.assign(patient=[f"P{at}" for at in [*range(999), 17]]))
    assert table.names == ("x", "y", "z")
    assert "duplicate 'P17', first in rows 18 and 1000" in " ".join(table.notes)


def test_a_relabelled_copy_is_named_and_left_out(chain):
    frame = chain.assign(arm=np.where(chain.z > 0, "drug", "placebo"), control=(chain.z <= 0).astype(int))
    table = sc.load_table(frame)
    assert table.left_out == ("control",) and "'arm' and 'control' are copies" in " ".join(table.notes)
    assert sc.load_table(frame, types={"control": "categorical"}).left_out == ("arm",)
    assert not sc.load_table(frame, columns=list(frame)).left_out


def test_an_unlabelled_row_of_totals_is_named(chain):
    amounts = np.exp(chain).round(2)
    with pytest.raises(sc.InputError, match="Row 1,001 is the total"):
        sc.learn(pd.concat([amounts, amounts.sum().to_frame().T]))


@pytest.mark.parametrize("method", [sc.learn, sc.discover, sc.pc])
def test_a_category_may_determine_another(method, chain, rng):
    town = rng.integers(0, 24, 1000)
    frame = chain[["x", "y"]].assign(t=[f"town {at}" for at in town], r=np.array(list("nesw"))[town // 6])
    assert links(method(frame)) == {"xy", "rt"}


def test_letter_case_does_not_split_a_category(chain, rng):
    answers = np.where(chain.z > 0, "Yes", "No")
    typed = np.where(rng.random(1000) < 0.2, np.char.upper(answers), answers)
    clean, other = (sc.load_table(chain.assign(smokes=each)) for each in (answers, typed))
    assert other.levels == clean.levels
    np.testing.assert_array_equal(other.values, clean.values)
