import json

import pytest
from outside_solvers import highs, rc2

import satcausal as sc
from satcausal.graphs.summary import Summary
from satcausal.progression.views.drawing import OTHER_LINK, progression_drawing
from satcausal.progression.views.panel import Panel


def cohort(seed, events=5):
    return sc.simulate_progression("tree", events, 120, noise=0.15, seed=seed).data


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("solver", "name"), [(rc2, "a.wcnf"), (highs, "a.lp")])
def test_the_clause_route_equals_the_direct_one(tmp_path, seed, weighted, solver, name):
    data = cohort(seed, 4 if weighted else 6)
    direct, clauses = sc.sbcn(data, score="bic", weighted=weighted), sc.suppes(data, weighted=weighted)
    exported = sc.export(data, tmp_path / name, score="bic", knowledge=clauses)
    value = solver(exported.path, tmp_path / "out")
    assert exported.objective(value) == pytest.approx(direct.objective, abs=1e-4)
    assert sc.decode(exported.path, tmp_path / "out").objective == pytest.approx(direct.objective)


@pytest.mark.parametrize("seed", range(3))
def test_discover_finds_the_best_subgraph_of_the_prima_facie_network(tmp_path, seed):
    data = cohort(seed, 4)
    allowed = sc.sbcn(data, score="prima_facie").graph.edges
    result = sc.discover(data, model="dag", knowledge=sc.suppes(data))
    subgraphs = (
        sc.Graph(result.variables, [arc for at, arc in enumerate(allowed) if chosen >> at & 1])
        for chosen in range(2 ** len(allowed))
    )
    best = min(map(result.problem.evidence.cost, subgraphs))
    exported = sc.export(result, tmp_path / "a.wcnf")
    assert set(result.graph.edges) <= set(allowed) and result.objective == pytest.approx(best)
    assert exported.objective(rc2(exported.path, tmp_path / "out")) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"patterns": "xor(E1, E2 and not E3)", "bootstrap": 3, "folds": 2, "compare": True},
        {"score": "mpn"},
        {"score": "prima_facie", "order": ["E3", "E1"]},
        {"score": "bic", "max_parents": 0},
    ],
)
def test_a_saved_model_keeps_its_tables_and_figure(tmp_path, options):
    first = sc.sbcn(cohort(4), **options)
    assert "details" not in vars(first)
    first.save(tmp_path / "model.json")
    second = sc.load(tmp_path / "model.json")
    assert str(second) == str(first) and second.details == first.details
    assert second.arcs.equals(first.arcs) and second.gates.equals(first.gates)
    assert second.problem.evidence.in_nats == first.problem.evidence.in_nats
    assert second.plot().encoded("png") == first.plot().encoded("png")


def test_the_report_lists_the_arcs_and_damaged_tables_are_refused(tmp_path):
    path, result = tmp_path / "model.json", sc.sbcn(cohort(4), score="bic")
    result.report(tmp_path / "page.html")
    assert "p raising" in (tmp_path / "page.html").read_text()
    result.save(path)
    content = json.loads(path.read_text())
    for key in content["details"]:
        rest = {other: value for other, value in content["details"].items() if other != key}
        path.write_text(json.dumps(content | {"details": rest}))
        with pytest.raises(sc.InputError):
            sc.load(path)


def test_no_claim_is_made_without_its_grounds():
    with pytest.raises(sc.InputError, match="no likelihood"):
        sc.sbcn(cohort(4), score="prima_facie").posterior()
    hurried = sc.sbcn(cohort(4), time_limit=1e-9)
    assert hurried.status != "optimal" and "survived" not in str(hurried)


def test_questions_on_a_wide_model_build_no_table_over_all_subsets(tmp_path, monkeypatch):
    monkeypatch.delattr("satcausal.engines.families.exact.ancestry.AncestrySearch")
    first = sc.sbcn(cohort(1, 14), score="bic", max_parents=2)
    first.save(tmp_path / "model.json")
    statements = [sc.ancestor(first.variables[0], name) for name in first.variables[1:]]
    live, saved = (each.queries(statements) for each in (first, sc.load(tmp_path / "model.json")))
    assert all(each.exact for each in live)
    assert [each.verdict for each in live] == [each.verdict for each in saved]


def test_a_probable_link_that_also_ties_is_drawn_as_it_is_printed():
    panel = Panel(
        Summary(["a", "b"], [], [("a", "b", "---")]), "", {"a": 0.3, "b": 0.3}, {}, other_links=[("a", "b")]
    )
    drawing = progression_drawing(panel)
    assert drawing.strokes == {("a", "b"): OTHER_LINK} and not drawing.graph.uncertain
