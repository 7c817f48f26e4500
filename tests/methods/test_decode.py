import json
import re

import numpy as np
import pytest
from fact_problems import noisy_facts
from outside_solvers import cbc, rc2, scip
from pysat.formula import WCNF
from pysat.solvers import Solver

import satcausal as sc
from satcausal.formats.instances import solution as solutions


@pytest.fixture
def clauses(tmp_path):
    return sc.export(noisy_facts(3, 4), tmp_path / "a.wcnf")


@pytest.fixture
def program(tmp_path):
    return sc.export(sc.example(200).iloc[:, :4], tmp_path / "a.lp")


def decoded(exported, text):
    (path := exported.path.with_suffix(".out")).write_text(text)
    return sc.decode(exported.path, path)


def test_every_way_to_print_a_model_gives_one_graph(clauses, tmp_path):
    rc2(clauses.path, tmp_path / "out")
    words = (tmp_path / "out").read_text().split("v ")[1].split()
    bits = "".join("0" if word[0] == "-" else "1" for word in words)
    forms = [
        f"c a remark\r\ns OPTIMUM FOUND\r\nv {bits}\r\n",
        "".join(f"v {' '.join(words[at : at + 9])}\n" for at in range(0, len(words), 9)) + "v 0\n",
        f"o 99\nv {'0' * len(bits)}\no 3\nv {bits}\n",
    ]
    assert {decoded(clauses, text).graph for text in forms} == {
        sc.decode(clauses.path, tmp_path / "out").graph
    }


def test_a_solvers_word_is_no_proof(clauses):
    edges = [each["variable"] for each in json.loads(clauses.side_file.read_text())["edges"]]
    with Solver(bootstrap_with=WCNF(from_file=str(clauses.path)).hard) as solver:
        assert solver.solve(assumptions=[-variable for variable in edges])
        result = decoded(clauses, f"o 0\ns OPTIMUM FOUND\nv {' '.join(map(str, solver.get_model()))}")
    assert result.status == "feasible" and not result.graph.edges
    assert result.objective == noisy_facts(3, 4).cost(result.graph) > result.bound
    assert any("not optimal" in note for note in result.notes)
    with pytest.raises(sc.InputError, match="but it has one"):
        decoded(clauses, "s UNSATISFIABLE")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v -1 2", r"breaks hard clause 1 \(1\)"),
        ("v 1 2 -2", "line 1: Variable 2 is both"),
        ("c\nv 1 1000000000", "line 2: '1000000000' is not a literal"),
        ("v " + "1" * 99999, "line 1: There are 99,999 values"),
        ("o 12\ns UNKNOWN", "line 2: The file ends with no solution"),
    ],
    ids=range(5),
)
def test_bad_models_are_refused(clauses, text, message):
    with pytest.raises(sc.InputError, match=message):
        decoded(clauses, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x1 0.5", "x1 cannot take the value 0.5"),
        ("x1 1", "breaks the constraint c2"),
        ("x1 1\nx1000000000 1", "line 2: x1000000000"),
        ("x1 1\nx2", "line 2: Expected a number"),
        ("", "line 1: The file ends"),
    ],
)
def test_bad_columns_are_refused(program, text, message):
    with pytest.raises(sc.InputError, match=message):
        decoded(program, text)


def test_an_edited_instance_is_refused(program, tmp_path):
    cbc(program.path, tmp_path / "out")
    program.path.write_text(program.path.read_text().replace("= 1", "= 2", 1))
    with pytest.raises(sc.InputError, match="was edited"):
        sc.decode(program.path, tmp_path / "out")


def test_damaged_solutions_give_a_line_number(clauses, program, tmp_path):
    rng = np.random.default_rng(0)
    samples = [(lambda text: solutions.gobnilp_graph(text, "ab"), "a<- -1.5\nb<-a, -2.5\n")]
    for solver, exported in ((rc2, clauses), (cbc, program), (scip, program)):
        solver(exported.path, tmp_path / "out")
        read = solutions.clause_values if solver is rc2 else solutions.column_values
        samples.append((lambda text, read=read: read(text, 5000), (tmp_path / "out").read_text()))
    for read, text in samples:
        refusals = 0
        for at in rng.integers(len(text), size=120):
            for damaged in (text[:at], text[:at] + rng.choice(list("x-9 \n\0é.b")) + text[at + 1 :]):
                try:
                    read(damaged)
                except sc.InputError as error:
                    refusals += 1
                    assert re.match(r"line \d+: ", str(error))
        assert refusals
