"""Set VIPRCHK to the path of scipopt/vipr's checker, and it must agree with `verify` on every file here."""

import ast
import json
import math
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from random_scores import RandomScore, all_dags, by_cost, random_formula

import satcausal as sc
from satcausal.budget import Budget
from satcausal.certificates import checker, meaning, vipr
from satcausal.cli.main import main
from satcausal.engines.families.cuts import tree
from satcausal.engines.table import engine_for
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.methods.exact import solve_exactly
from satcausal.problem import Problem

INSTANCES = Path(__file__).parents[2] / "instances"
VIPRCHK = os.environ.get("VIPRCHK")


def solved(problem):
    return solve_exactly("learn", engine_for(problem), Budget(), {})


def assert_viprchk(path, accepts):
    if VIPRCHK:
        assert (subprocess.run([VIPRCHK, path], capture_output=True, check=False).returncode == 0) == accepts


def certified(result, path):
    certificate = sc.certify(result, path)
    assert sc.verify(path) is True
    assert_viprchk(path, True)
    assert float(checker.verified(path).optimum) == certificate.optimum
    assert certificate.optimum == pytest.approx(result.objective, abs=1e-4)
    return path.read_text()


def random_problem(seed, size=4):
    random, score = np.random.default_rng(seed), RandomScore(size, seed, equivalent=seed % 2)
    weights = random.choice([math.inf, math.inf, 0.7, 4.3, 30], 1 + seed % 3)
    rules = [Rule(random_formula(random, score.variables, random.integers(3)), w, "rule") for w in weights]
    return Problem(score, knowledge=Knowledge(tuple(rules)))


def test_the_certified_optimum_is_that_of_brute_force_under_any_knowledge(tmp_path):
    kinds = set()
    for problem in map(random_problem, range(40)):
        if (result := solved(problem)).graph:
            assert -result.objective == pytest.approx(by_cost(problem)[0][0])
            kinds |= set(re.findall(r"\b([a-z]+):\d", certified(result, tmp_path / "proof.vipr")))
    assert kinds == {"bound", "one", "cluster", "count", "nogood", "kept", "broken"}


@pytest.mark.parametrize("change", ["none", "branch at once", "leave bounds short"])
def test_each_way_to_close_a_node_has_its_steps(tmp_path, monkeypatch, change):
    size = 8 if change == "branch at once" else 10
    result = solved(Problem(RandomScore(size, 0, equivalent=True, max_parents=3)))
    if change == "branch at once":
        monkeypatch.setattr(tree.CutTree, "_cuts", lambda *_: None)
    if change == "leave bounds short":
        monkeypatch.setattr(tree, "just_below", lambda cost: cost + 1e-7)
    assert certified(result, tmp_path / "proof.vipr").count("{ uns") > 3


def test_the_checker_reads_each_statement_as_the_package_does():
    random, names = np.random.default_rng(0), ("v0", "v1", "v2", "v3")
    reader = meaning.Meaning(list(names), [], [])
    for graph in all_dags(names)[::5]:
        edges = set(map(tuple, np.argwhere(graph.directed).tolist()))
        for formula in (random_formula(random, names, depth) for depth in (0, 0, 0, 1, 2)):
            assert reader._truth(vipr._formula(formula), edges, edges) == formula.holds(graph)


@pytest.mark.parametrize("options", [{"score": "bic"}, {"score": "bic", "weighted": True}])
def test_suppes_conditions_are_certified(tmp_path, options):
    result = sc.sbcn(sc.example_tumours()[0], top=8, **options)
    assert '% knowledge "temporal priority' in certified(result, tmp_path / "proof.vipr")


def test_a_saved_result_is_certified_and_names_stay_text(tmp_path):
    data = sc.example().iloc[:, :4].set_axis(["a b", "%\nVER", "é<-1", '"'], axis=1)
    sc.learn(data, knowledge=sc.ancestor('"', "a b")).save(tmp_path / "result.json")
    assert "own solve" in certified(sc.load(tmp_path / "result.json"), tmp_path / "proof.vipr")
    assert {name for edge in checker.verified(tmp_path / "proof.vipr").edges for name in edge} <= set(data)


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    result = sc.learn(INSTANCES / "scores-n10-d3-r500-s0.jkl", knowledge=sc.max_edges(8))
    return certified(result, tmp_path_factory.mktemp("proof") / "proof.vipr")


def changed(text, pattern, step, path):
    """The text with `step` added to each number that the pattern's first match captures."""
    found = re.search(pattern, text)
    for group in range(len(found.groups()), 0, -1):
        text = f"{text[: found.start(group)]}{int(found[group]) + step}{text[found.end(group) :]}"
    path.write_text(text)
    return path


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "pattern",
    [
        r"OBJ max\n\d+ (?:\S+ ){21}(\S+)",
        r"\{ lin \d+ \d+ (\d+)",
        r"RTP range (\S+) (\S+)",
        r"(\S+) OBJ \{ uns",
    ],
    ids=["score", "multiplier", "bound", "conclusion"],
)
def test_a_changed_number_is_rejected(proof, tmp_path, pattern, step):
    path = changed(proof, pattern, step, tmp_path / "changed.vipr")
    with pytest.raises(sc.InputError, match=r"fails at (step 'step\d+'|the section RTP)"):
        sc.verify(path)
    assert_viprchk(path, False)


@pytest.mark.parametrize("pattern", [r"cluster:\S+ G (\d+)", r"count:\S+ G (\S+)", r"bound:\S+ G (\d+)"])
def test_a_tightened_row_is_rejected(proof, tmp_path, pattern):
    with pytest.raises(sc.InputError, match=r"fails at row .* may cut off a DAG"):
        sc.verify(changed(proof, pattern, 1, tmp_path / "changed.vipr"))


def test_a_sound_proof_from_a_row_that_the_stated_rule_does_not_give_is_rejected(tmp_path):
    result = sc.learn(sc.example().iloc[:, :4], knowledge="ancestor(Pollution, Smoking)")
    path, stated = tmp_path / "proof.vipr", json.dumps(["ancestor", "Pollution", "Smoking"])
    path.write_text(certified(result, path).replace(f"% rule {stated}", '% rule ["between", 0, 0, []]'))
    assert_viprchk(path, True)
    with pytest.raises(sc.InputError, match=r"row 'nogood.* cuts off a DAG"):
        sc.verify(path)


def test_a_solution_with_a_cycle_is_rejected():
    with pytest.raises(meaning.Invalid, match="cycle"):
        meaning.Meaning(["a", "b"], [], ["0<-1", "1<-0"]).edges_of({0, 1})


def test_an_assumption_left_standing_is_rejected(proof, tmp_path):
    (tmp_path / "p.vipr").write_text(re.sub(r"OBJ \{ uns .*\}", "OBJ { asm }", proof))
    with pytest.raises(sc.InputError, match="unconditionally"):
        sc.verify(tmp_path / "p.vipr")


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5, 0.999])
def test_a_file_that_is_cut_short_is_rejected(proof, tmp_path, share):
    (tmp_path / "p.vipr").write_text(proof[: int(share * len(proof))])
    with pytest.raises(sc.InputError, match="fails at"):
        sc.verify(tmp_path / "p.vipr")


def test_the_checker_shares_no_code_with_the_engines():
    nodes = [
        node for file in (checker, meaning) for node in ast.walk(ast.parse(Path(file.__file__).read_text()))
    ]
    own = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and "satcausal" in node.module}
    assert own == {"satcausal.certificates.meaning", "satcausal.errors", "satcausal.formats.text"}


def test_what_cannot_be_certified_is_refused_and_leaves_no_file(tmp_path):
    data, path = sc.example().iloc[:, :4], tmp_path / "proof.vipr"
    result = sc.learn(data)
    for refused, message in [
        (sc.pc(data), "sum over families"),
        (sc.discover(data), "sum over families"),
        (sc.learn(data, knowledge=["edge(Smoking, Pollution)", "edge(Pollution, Smoking)"]), "no graph"),
        (replace(result, graph=sc.Graph(data.columns)), "not optimal"),
    ]:
        with pytest.raises(sc.InputError, match=message):
            sc.certify(refused, path)
    with pytest.raises(sc.InputError, match="plain text"):
        sc.certify(result, tmp_path / "proof.vipr.gz")
    with pytest.raises(sc.InputError, match="Time ran out"):
        sc.certify(sc.learn(INSTANCES / "scores-n20-d3-r500-s0.jkl"), path, time_limit=1e-6)
    assert not list(tmp_path.iterdir())


def test_the_commands(tmp_path):
    path, run = str(tmp_path / "proof.vipr"), CliRunner().invoke
    written = run(main, ["certify", "example", "--knowledge", "root(Smoking)", "-o", path, "--json"])
    proven = run(main, ["verify", path, "--json"])
    assert json.loads(written.stdout)["optimum"] == json.loads(proven.stdout)["optimum"]
    Path(path).write_text("VER 1.0\n")
    assert run(main, ["verify", path]).exit_code == 2
