import json
import math

import numpy as np
import pytest
from fact_problems import CLASSES, all_graphs, costs, noisy_facts, random_formula
from outside_solvers import cbc, highs, rc2, scip
from pysat.formula import CNF
from pysat.solvers import Solver

import satcausal as sc
from satcausal.budget import Budget
from satcausal.encodings.integer_program import Cluster, FamilyProgram, unpacked
from satcausal.formats.jkl import read_jkl
from satcausal.methods.learn import families_problem

ODD = ["p44/42", 'a"b', "<b>x</b>", "=1+1", "$x$", "年齢"]
ROUTES = [(rc2, "wcnf"), (rc2, "wcnf-old"), *((s, f) for s in (cbc, scip, highs) for f in ("lp", "mps"))]


def table(size=4):
    return sc.example(300).iloc[:, :size].set_axis([f"v{i}" for i in range(size)], axis=1)


def round_trip(folder, data, solver, format, expected, **options):
    instance, solution = (
        folder / f"instance.{format.removesuffix('-old').removeprefix('imset-')}",
        folder / "solution.txt",
    )
    exported = sc.export(data, instance, format=format, **options)
    value = solver(instance, solution)
    result = sc.decode(instance, solution)
    if math.isinf(expected):
        assert value is None and result.status == "infeasible"
    else:
        assert exported.objective(value) == pytest.approx(expected, abs=1e-5)
        assert result.status == "optimal" and result.objective == pytest.approx(expected, abs=1e-5)
    return result


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("model", "separation"), CLASSES)
def test_facts_reach_the_brute_force_optimum(tmp_path, model, separation, seed):
    facts, rng = noisy_facts(seed, 3, experiments=True, hard=0.05), np.random.default_rng(seed)
    knowledge = [random_formula(rng, facts.variables), (random_formula(rng, facts.variables), 2.5)]
    options = {"model": model, "separation": separation, "knowledge": knowledge}
    best = min(cost for cost, _ in costs(sc.discover(facts, **options).problem))
    round_trip(tmp_path, facts, rc2, ["wcnf", "wcnf-old"][seed % 2], best, **options)


@pytest.mark.parametrize(("solver", "format"), [(scip, "imset-lp"), (cbc, "imset-mps"), (highs, "imset-mps")])
def test_the_imset_program_has_the_same_optimum(tmp_path, solver, format):
    for knowledge in ([], ["ancestor(v3, v0)", ("not edge(v0, v2)", 3.0)]):
        options = {"score": "bic", "knowledge": knowledge}
        round_trip(tmp_path, table(5), solver, format, sc.learn(table(5), **options).objective, **options)
    side = json.loads(next(tmp_path.glob("*.map.json")).read_text())
    assert len({tuple(entry["members"]) for entry in side["imset"]}) == 2**5 - 5 - 1


def test_cluster_rows_tighten_a_file_and_cut_off_no_dag(tmp_path):
    problem = families_problem(table(), score="bic")[0]
    exported = sc.export(problem, tmp_path / "a.lp")
    clusters = json.loads(exported.side_file.read_text())["implied"]["clusters"]
    assert any(len(cluster["members"]) > 2 for cluster in clusters)
    program = FamilyProgram.of(problem.evidence.families(Budget(), slack=math.inf))
    parents = unpacked(program.parents, program.size)
    rows = [program.cluster_row(Cluster(**cluster)) for cluster in clusters]
    for graph in all_graphs(4, "dag"):
        chosen = (parents == graph.directed[:, program.child]).all(axis=0)
        assert all(chosen[row.columns].sum() <= row.upper for row in rows)


@pytest.mark.parametrize("seed", range(24))
def test_families_stay_exact_under_any_knowledge(tmp_path, seed):
    data, rng = table(), np.random.default_rng(seed)
    knowledge = [random_formula(rng, data.columns), (random_formula(rng, data.columns), 15.0)]
    source = families_problem(data, knowledge=knowledge)[0]
    best = min(map(source.cost, all_graphs(4, "dag")))
    try:
        round_trip(tmp_path, data, *ROUTES[seed % len(ROUTES)], -best, method="learn", knowledge=knowledge)
    except sc.InputError as error:
        assert best == math.inf and "No graph obeys" in str(error)


@pytest.mark.parametrize(("solver", "format"), ROUTES)
@pytest.mark.parametrize(
    "knowledge",
    [
        ["adjacent(v0, v1)", "not ancestor(v2, v3)"],
        ["tiers([v2], [v0])", "max_edges(4)", ("edge(v0, v5)", 9)],
    ],
)
def test_each_solver_and_format(tmp_path, solver, format, knowledge):
    own = sc.learn(table(6), knowledge=knowledge)
    result = round_trip(tmp_path, own, solver, format, own.objective)
    assert result.summary == own.summary


@pytest.mark.parametrize(("sets", "best"), [("given=[v65]", 3), ("intervened=[v65]", 3), ("given=[v63]", 2)])
def test_a_separation_may_name_variables_beyond_one_word(tmp_path, sets, best):
    blocks = [f"v{at} 1\n0 0" for at in range(66)]
    blocks[65], blocks[1] = "v65 2\n2 1 v0\n0 0", "v1 2\n1 1 v65\n0 0"
    (scores := tmp_path / "chain.jkl").write_text("\n".join(["66", *blocks]))
    round_trip(tmp_path, scores, rc2, "wcnf", best, knowledge=f"separated(v0, v1, {sets})")


def test_a_dominated_family_is_exported_when_knowledge_needs_it(tmp_path):
    def families(knowledge):
        exported = sc.export(table(2), tmp_path / "a.lp", knowledge=knowledge)
        return [each["parents"] for each in json.loads(exported.side_file.read_text())["families"]]

    assert families(None) == [[], []]
    assert families("adjacent(v0, v1)") == [[], ["v1"], [], ["v0"]]


def test_jkl_prices_local_knowledge_into_the_scores(tmp_path):
    knowledge = ["edge(v0, v1)", "max_parents(1)", ("edge(v1, v3)", 4.0), ("edge(v1, v0)", 3.0)]
    exported = sc.export(table(), tmp_path / "a.jkl", knowledge=knowledge)
    listed = sc.learn(exported.path)
    assert exported.objective(listed.objective) == pytest.approx(
        sc.learn(table(), knowledge=knowledge).objective
    )
    lines = [
        f"{name}<-{''.join(p + ',' for p in listed.graph.parents(name))} -1.5" for name in listed.variables
    ]
    (tmp_path / "out.txt").write_text("\n".join(["Gap : 0.00 %", *lines, "BN score is -6"]))
    result = sc.decode(exported.path, tmp_path / "out.txt")
    assert (result.status, result.graph) == ("optimal", listed.graph)


def test_hard_facts_as_dimacs(tmp_path):
    facts = noisy_facts(1, 4, flip=0, hard=1)
    sc.export(facts, tmp_path / "a.cnf")
    with Solver(bootstrap_with=CNF(from_file=str(tmp_path / "a.cnf"))) as solver:
        assert solver.solve()
        (tmp_path / "out").write_text(f"SAT\n{' '.join(map(str, solver.get_model()))} 0\n")
    assert not facts.violated(sc.decode(tmp_path / "a.cnf", tmp_path / "out").graph).any()


def test_bcause_lines(tmp_path):
    test = {"x": "a", "y": "c", "given": ["b", "d"], "intervened": ["a"], "independent": True, "weight": 2.5}
    with pytest.raises(sc.InputError, match="cannot hold 'd'"):
        sc.export({"variables": list("abcd"), "facts": [test]}, tmp_path / "a.bcause")
    tests = [test, test | {"independent": False, "weight": 1.0}]
    exported = sc.export({"variables": list("abdc"), "facts": tests}, tmp_path / "a.bcause", model="dag")
    assert exported.path.read_text() == "1 15 1 4 6 1\n"
    assert (exported.objective(0), exported.objective(15)) == (1.0, 2.5)
    assert json.loads(exported.side_file.read_text())["flags"] == ["-a", "-b", "0"]


@pytest.mark.parametrize("suffix", ["wcnf", "lp", "mps", "jkl", "json", "bcause"])
def test_odd_names_survive_and_bytes_repeat(tmp_path, suffix):
    data = table(6).set_axis(ODD, axis=1)
    first, second = (sc.export(data, tmp_path / f"{name}.{suffix}") for name in "ab")
    assert first.path.read_bytes() == second.path.read_bytes()
    if suffix == "json":
        assert list(sc.read_facts(first.path).variables) == ODD
    else:
        assert first.side_file.read_bytes() == second.side_file.read_bytes()
        assert json.loads(first.side_file.read_text())["problem"]["variables"] == ODD
    if suffix == "jkl":
        assert list(read_jkl(first.path).variables) == ODD


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.cnf", {}, "holds no weights"),
        ("a.json", {"knowledge": "edge(v0, v1)"}, "cannot hold knowledge"),
        ("a.bcause", {"knowledge": "edge(v0, v1)"}, "cannot hold knowledge"),
        ("a.bcause", {"weights": "hard"}, "cannot hold hard facts"),
        ("a.jkl", {"knowledge": "ancestor(v0, v3)"}, "one variable's parents"),
        ("a.lp", {"method": "discover"}, "cannot hold independence facts"),
        ("a.cnf", {"score": "bic"}, "cannot hold scored families"),
        ("a.lp", {"knowledge": ["edge(v0, v1)", "edge(v1, v0)"]}, "No graph obeys"),
        ("a.xyz", {}, "suffix"),
        ("absent/a.lp", {}, "folder does not exist"),
    ],
)
def test_a_format_refuses_what_it_cannot_express(tmp_path, name, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.export(table(), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_jkl_file_has_no_comments_for_gobnilp_to_refuse(tmp_path):
    exported = sc.export(table(3).set_axis(["a b", "c,d", "e"], axis=1), tmp_path / "a.jkl")
    assert "#" not in exported.path.read_text()
    (tmp_path / "out").write_text("0<- -1\n1<- -1\n2<-0,1, -1\n")
    assert sc.decode(exported.path, tmp_path / "out").graph.parents("e") == ("a b", "c,d")


@pytest.mark.parametrize(
    ("solver", "format", "options"),
    [
        (rc2, "wcnf", {"method": "discover", "evidence": "tests"}),
        (scip, "lp", {"method": "learn", "knowledge": "adjacent(v0, v1)"}),
        (cbc, "mps", {"method": "discover", "max_district": 2}),
        (scip, "lp", {"method": "discover", "max_district": 3, "knowledge": "confounded(v0, v2)"}),
    ],
)
def test_a_standalone_file_needs_no_solve_of_ours(tmp_path, monkeypatch, solver, format, options):
    data = table(3 if options.get("max_district") == 3 else 4)  # SCIP takes half a minute on one more column
    own = getattr(sc, options["method"])(data, **{k: v for k, v in options.items() if k != "method"})
    with monkeypatch.context() as patch:
        for solve in ("families.stored.family_engine", "likelihood.proof.Relaxed"):
            patch.setattr(f"satcausal.engines.{solve}", None)
        assert (
            "own solve" not in sc.export(data, tmp_path / f"a.{format}", standalone=True, **options).notes[-1]
        )
    result = round_trip(tmp_path, data, solver, format, own.objective, standalone=True, **options)
    assert not any("own solve" in note for note in result.notes)


@pytest.mark.parametrize("options", [{"knowledge": "adjacent(v0, v1)"}, {"max_district": 2}])
def test_a_file_that_our_solve_pruned_says_so(tmp_path, options):
    exported = sc.export(table(), tmp_path / "a.lp", **options)
    scip(exported.path, tmp_path / "solution.txt")
    assert "own solve" in exported.notes[-1]
    assert exported.notes[-1] in sc.decode(exported.path, tmp_path / "solution.txt").notes


@pytest.mark.parametrize(("solver", "format"), [(rc2, "wcnf"), (scip, "mps")])
@pytest.mark.parametrize("weighted", [False, True])
def test_suppes_conditions_as_clauses_or_rows(tmp_path, solver, format, weighted):
    events = (table(5) > [-0.8, -0.3, 0, 0.6, 0.9]).astype(int)
    options = {"score": "bic", "weighted": weighted}
    best = sc.sbcn(events, **options).objective
    round_trip(tmp_path, events, solver, format, best, method="sbcn", explicit_knowledge=True, **options)
    families = json.loads((tmp_path / f"instance.{format}.map.json").read_text())["families"]
    assert any(family["child"] < parent for family in families for parent in family["parents"])  # too late
    with pytest.raises(sc.InputError, match="Unknown option 'scor'"):
        sc.export(events, tmp_path / "a.lp", method="sbcn", scor="bic")


@pytest.mark.parametrize(("solver", "format"), ROUTES)
def test_the_header_gives_origin_and_size_and_stays_a_comment(tmp_path, solver, format):
    data, origin = table(3), "Our cohort\nEnd\nENDATA\nh 0 年 " + "x" * 300
    round_trip(tmp_path, data, solver, format, sc.learn(data).objective, method="learn", origin=origin)
    instance = tmp_path / f"instance.{format.removesuffix('-old')}"
    start = instance.read_text("ascii")[:1500]
    assert "Origin: Our cohort" in start and "3 variables" in start and "Size: " in start
    assert sc.decode(instance, tmp_path / "solution.txt", engine="dp").engine == "dp"


def test_suppes_conditions_are_exported_and_saved(tmp_path):
    events = (table(5) > [-0.8, -0.3, 0, 0.6, 0.9]).astype(int)
    own = sc.sbcn(events, score="bic")
    round_trip(tmp_path, own, scip, "mps", own.objective)
    own.save(tmp_path / "a.json")
    margins = [each.query("edge(v0, v2)").margin for each in (own, sc.load(tmp_path / "a.json"))]
    assert margins[0] == pytest.approx(margins[1])
