"""Every score engine against brute force over all DAGs."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from random_scores import RandomScore, by_cost, random_formula

import satcausal as sc
from satcausal.budget import CLOCK, Budget
from satcausal.encodings.imsets import characteristic_imsets
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families.choose import ENGINES, family_engine
from satcausal.engines.families.exact import portfolio
from satcausal.engines.families.exact.engine import FamilyEngine
from satcausal.engines.families.rules.repair import regrown, repaired
from satcausal.engines.families.rules.sorting import Rules
from satcausal.errors import InputError
from satcausal.evidence.families import Families
from satcausal.formats.jkl import read_jkl
from satcausal.graphs.graph import Graph
from satcausal.knowledge import statements as st
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.problem import Problem


def random_problem(seed, size=4, depth=3):
    random = np.random.default_rng(seed)
    source = RandomScore(size, seed, equivalent=seed % 2 == 0, max_parents=2 if seed % 5 == 0 else 99)
    rules = [
        Rule(
            random_formula(random, source.variables, random.integers(depth)),
            random.choice([math.inf, 0.7, 4, 25]),
            "",
        )
        for _ in range(random.integers(4))
    ]
    return Problem(source, knowledge=Knowledge(tuple(rules))), random


def assert_optimal(outcome, problem, formula, expected):
    assert outcome.cost == pytest.approx(expected, abs=1e-6)
    assert outcome.bound == outcome.cost
    if expected < math.inf:
        assert formula.holds(outcome.graph)
        assert problem.cost(outcome.graph) == pytest.approx(expected, abs=1e-6)


def cheapest(ranking, formula):
    return next((cost for cost, graph in ranking if formula.holds(graph)), math.inf)


@pytest.mark.parametrize("name", ENGINES)
def test_formulas_and_knowledge_match_brute_force(name):
    for seed in range(40 if name in ("auto", "cuts") else 6):
        problem, random = random_problem(seed + 1000 * ENGINES.index(name))
        engine, ranking = family_engine(name, problem), by_cost(problem)
        for formula in [
            st.TRUE,
            *(random_formula(random, problem.variables, depth) for depth in (0, 0, 1, 2)),
        ]:
            expected = cheapest(ranking, formula)
            assert_optimal(engine.solve(formula, Budget()), problem, formula, expected)
            cutoff = min(expected, 50) + random.choice([-1.0, -1e-5, 1e-6, 3.0])
            limited = engine.solve(formula, Budget(), cutoff=cutoff, near=ranking[-1][1] if ranking else None)
            if expected < cutoff:
                assert_optimal(limited, problem, formula, expected)
            else:
                assert limited.graph is None
                assert cutoff <= limited.bound <= expected + 1e-6


@pytest.mark.parametrize("name", ["cbc", "scip", "imset"])
def test_outside_solvers_prove_formulas_with_no_help_from_the_tree(name, monkeypatch):
    monkeypatch.setattr(
        "satcausal.engines.families.cuts.tree.CutTree.run", lambda *_: pytest.fail("the tree ran")
    )
    monkeypatch.setattr(
        "satcausal.engines.families.subsets.search.SubsetSearch.run", lambda *_: pytest.fail("dp ran")
    )
    for seed in range(25):
        problem, random = random_problem(seed + 500)
        engine, ranking = family_engine(name, problem), by_cost(problem)
        for formula in [random_formula(random, problem.variables, depth) for depth in (0, 1, 3)]:
            assert_optimal(engine.solve(formula, Budget()), problem, formula, cheapest(ranking, formula))
            assert engine.prover == name


@pytest.mark.parametrize("size", [3, 6, 8, 10])
def test_the_imset_program_equals_the_family_program(size):
    data = sc.simulate(("linear", "discrete")[size == 6], variables=size, degree=3, rows=400, seed=size).data
    imset, family = (sc.learn(data, score="bic", engine=name) for name in ("imset", "auto"))
    assert (imset.status, imset.engine) == ("optimal", "imset")
    assert imset.objective == pytest.approx(family.objective, abs=1e-6)
    program = FamilyProgram.of(family.problem.evidence.families(Budget(), slack=math.inf))
    imsets = characteristic_imsets(program)
    assert len(imsets.sets) == 2**size - size - 1
    assert not imsets.remainder.any()


def test_an_imset_program_that_is_too_large_is_refused_at_once():
    with pytest.raises(InputError, match="Set max_parents"):
        sc.learn(sc.simulate(variables=30).data, engine="imset")


def test_engines_agree_beyond_brute_force():
    for seed in range(3):
        problem = Problem(RandomScore(8 + seed, seed, equivalent=seed > 0, max_parents=2))
        outcomes = [family_engine(name, problem).solve(st.TRUE, Budget()) for name in ENGINES]
        for outcome in outcomes:
            assert_optimal(outcome, problem, st.TRUE, outcomes[0].cost)


def test_bans_on_ancestry_that_no_single_order_meets():
    source = RandomScore(4, 0)
    for child, parent in [(3, 0), (1, 2)]:
        source.scores[child][(parent,)] = 100
    formula = ~st.ancestor("v0", "v1") & ~st.ancestor("v2", "v3")
    outcome = family_engine("auto", Problem(source)).solve(formula, Budget())
    assert outcome.graph.parents("v3") == ("v0",)
    assert outcome.graph.parents("v1") == ("v2",)
    assert_optimal(outcome, Problem(source), formula, cheapest(by_cost(Problem(source)), formula))


def class_of(graph, targets):
    def colliders(edges):
        return frozenset(
            (a, b, child)
            for child in range(len(edges))
            for a, b in itertools.combinations(np.flatnonzero(edges[:, child]), 2)
            if not edges[a, b] and not edges[b, a]
        )

    cut = [graph.directed & ~np.isin(range(len(graph.nodes)), list(each)) for each in targets]
    return tuple(((edges | edges.T).tobytes(), colliders(edges)) for edges in [graph.directed, *cut])


@pytest.mark.parametrize("name", ["auto", "dp", "cuts"])  # outside solvers forbid each graph in turn
@pytest.mark.parametrize("classes", [False, True])
def test_ranking_matches_brute_force(name, classes):
    compared = 0
    for seed in range(12 if name == "auto" else 2):
        problem, _ = (
            random_problem(seed, depth=1) if seed > 1 else (Problem(RandomScore(4, seed, True)), None)
        )
        targets = problem.evidence.targets = (frozenset(), frozenset([1])) if seed % 3 == 1 else ()
        ranked = family_engine(name, problem).ranked(Budget(), classes=classes, cutoff=math.inf)
        if ranked is None:
            continue
        expected = {}
        for cost, graph in by_cost(problem):
            expected.setdefault(class_of(graph, targets) if classes else graph, cost)
        found = list(ranked)
        assert [outcome.cost for outcome in found] == pytest.approx(list(expected.values()))
        assert [problem.cost(outcome.graph) for outcome in found] == pytest.approx(list(expected.values()))
        assert {class_of(each.graph, targets) if classes else each.graph for each in found} == set(expected)
        compared += 1
    assert compared >= 2


def test_all_ancestral_relations_in_one_pass():
    compared = 0
    for seed in range(15):
        problem, _ = random_problem(seed, depth=1)
        atoms = [st.ancestor(a, b) for a, b in itertools.permutations(problem.variables, 2)]
        formulas = [*atoms, *(~atom for atom in atoms)]
        outcomes = family_engine("auto", problem).solve_each(formulas, Budget())
        if outcomes is not None:
            ranking, compared = by_cost(problem), compared + 1
            for formula, outcome in zip(formulas, outcomes, strict=True):
                assert_optimal(outcome, problem, formula, cheapest(ranking, formula))
    assert compared >= 5


def test_unfinished_scoring_is_never_called_optimal():
    class Unfinished(RandomScore):
        def families(self, budget, **options):
            scored = super().families(budget, **options)
            return Families(
                scored.first_family, scored.score, scored.first_parent, scored.parents, np.full(4, 50.0)
            )

    outcome = family_engine("auto", Problem(Unfinished(4, 1))).solve(st.TRUE, Budget())
    assert outcome.graph.is_dag
    assert outcome.bound == -200 < outcome.cost


def test_a_finished_scoring_is_not_narrowed_by_an_unfinished_one():
    class UnfinishedAtFirst(RandomScore):
        calls = 0

        def families(self, budget, **options):
            self.calls += 1
            if self.calls > 1:
                return super().families(budget, **options)
            small = [[(s, p) for p, s in own.items() if len(p) < 2] for own in self.scores]
            ceilings = np.array([max(own.values()) for own in self.scores])
            return replace(self.compressed([sorted(own, reverse=True) for own in small]), unscored=ceilings)

    problem, formula = Problem(UnfinishedAtFirst(4, 171)), st.ancestor("v0", "v1")
    outcome = family_engine("auto", problem).solve(formula, Budget())
    assert_optimal(outcome, problem, formula, cheapest(by_cost(problem), formula))


@pytest.mark.parametrize("name", ENGINES)
def test_a_spent_budget_still_gives_a_graph_and_a_bound(name):
    problem = Problem(RandomScore(20, 0, max_parents=2))
    outcome = family_engine(name, problem).solve(st.TRUE, Budget().part(at_most=0))
    assert problem.cost(outcome.graph) == pytest.approx(outcome.cost)
    assert outcome.bound < family_engine("auto", problem).solve(st.TRUE, Budget()).cost <= outcome.cost + 1e-9


def test_an_unknown_engine_is_refused():
    with pytest.raises(InputError, match="Did you mean 'scip'"):
        family_engine("scipp", Problem(RandomScore(2, 0)))


@pytest.mark.filterwarnings("error")
def test_cbc_gives_no_warning():
    problem = Problem(RandomScore(4, 0))
    outcome = family_engine("cbc", problem).solve(st.TRUE, Budget())
    assert_optimal(outcome, problem, st.TRUE, by_cost(problem)[0][0])


@pytest.mark.parametrize("hard", ["ab", "cd"])
def test_a_hard_component_gets_the_time_that_an_easy_one_leaves(hard, tmp_path):
    text = "4\n" + "".join(f"{x} 2\n-1 1 {y}\n-{4 + (x in hard)} 0\n" for x, y in ("ab", "ba", "cd", "dc"))

    def method(task, budget):
        if task.program.cost.max() < 5 or budget.remaining > 900:
            portfolio.by_either(task, budget)

    (tmp_path / "two.jkl").write_text(text)
    problem = Problem(read_jkl(tmp_path / "two.jkl"))
    assert_optimal(FamilyEngine("", method, problem, 0).solve(st.TRUE, Budget(1000)), problem, st.TRUE, 11)


@pytest.mark.parametrize("name", ["cbc", "scip"])
def test_no_model_is_built_for_an_outside_solver_without_time_for_it(name, monkeypatch):
    """Time passes only as the engine looks at the clock, and what is left is too short for any handover."""
    looks = itertools.count()
    monkeypatch.setattr(CLOCK, "now", lambda: next(looks) * 1e-12)
    monkeypatch.setattr(
        "satcausal.engines.families.outside.solver.OutsideModel", lambda *_: pytest.fail("built")
    )
    problem = Problem(RandomScore(4, 0))
    outcome = family_engine(name, problem).solve(st.TRUE, Budget(20e-12))
    assert outcome.bound - 1e-9 <= by_cost(problem)[0][0] <= outcome.cost + 1e-9 < math.inf


def test_a_legal_graph_is_found_where_no_parent_can_be_added():
    source = RandomScore(5, 0, max_parents=1)
    _, b, _, d, e = names = source.variables
    chain, wanted = Graph(names, list(itertools.pairwise(names))), st.ancestor(d, b)
    rules = Rules.of(Problem(source)).extended(wanted).sorted
    assert repaired(chain, rules, source, Budget()) is None
    legal = regrown(chain, rules, source, Budget())
    assert wanted.holds(legal)
    assert math.isfinite(Problem(source).cost(legal))
    assert (legal.parents(e), legal.directed.sum()) == ((d,), 3)
