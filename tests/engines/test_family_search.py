"""The parts of the score engines, on instances too large for brute force."""

import csv
import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from random_scores import RandomScore, by_cost, random_formula, subsets
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from satcausal.budget import Budget
from satcausal.encodings.clusters import violated_clusters
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families.choose import family_engine
from satcausal.engines.families.cuts import simplex
from satcausal.engines.families.cuts.relaxation import Relaxation
from satcausal.engines.families.cuts.tree import CutTree, Patience
from satcausal.engines.families.exact import portfolio, ranking
from satcausal.engines.families.subsets import search as subset_search
from satcausal.engines.families.subsets.search import SubsetSearch
from satcausal.errors import InputError
from satcausal.evidence.listed import ListedFamilies
from satcausal.formats.jkl import read_jkl
from satcausal.knowledge import statements as st
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.problem import Problem


def program_of(source, slack=0.0):
    return FamilyProgram.of(source.families(Budget(), slack=slack))


def plain_optimum(source):
    best = {(): 0.0}
    for placed in subsets(range(len(source.variables)))[1:]:
        best[placed] = max(
            best[rest := tuple(each for each in placed if each != last)]
            + max(score for parents, score in source.scores[last].items() if set(parents) <= set(rest))
            for last in placed
        )
    return -best[placed]


def sparse_source(size, seed):
    """Each variable chooses among its neighbours on a ring."""
    random, listed = np.random.default_rng(seed), []
    for child in range(size):
        near = sorted((child + step) % size for step in (-2, -1, 1, 2))
        listed.append(sorted(((random.uniform(0, 3 * len(p)), p) for p in subsets(near, 2)), reverse=True))
    return ListedFamilies([f"v{at}" for at in range(size)], RandomScore.compressed(listed))


@pytest.mark.parametrize("seed", range(6))
def test_each_search_finds_the_optimum_without_a_first_graph(seed):
    source = RandomScore(9, seed, equivalent=seed % 2 == 0, max_parents=3)
    program, expected = program_of(source), plain_optimum(source)
    tree = CutTree(program, math.inf)
    tree.run(Budget())
    assert tree.cost == pytest.approx(expected) == tree.bound
    for group, cutoff in itertools.product((2, 5, 9), (math.inf, expected + 1e-6)):
        ended, choice = SubsetSearch(program, group, Budget()).optimum(cutoff, Budget(), math.inf)
        assert ended
        assert program.cost[choice].sum() == pytest.approx(expected)


def test_branch_and_cut_ends_even_if_the_simplex_never_does(monkeypatch):
    solve = simplex.solve
    monkeypatch.setattr(simplex, "solve", lambda lp, cutoff, _limit: solve(lp, cutoff, 0))
    source = RandomScore(5, 0, equivalent=True)
    tree = CutTree(program_of(source), math.inf)
    tree.run(Budget())
    assert tree.cost == pytest.approx(plain_optimum(source))


@pytest.mark.parametrize("scale", [1e-4, 1e7])
def test_scores_of_any_size(scale):
    for seed in range(8):
        source = RandomScore(7, seed, equivalent=seed % 2 == 0, max_parents=3)
        source.scores = [{parents: scale * score for parents, score in own.items()} for own in source.scores]
        outcome = family_engine("cuts", Problem(source)).solve(st.TRUE, Budget())
        assert outcome.bound == outcome.cost == pytest.approx(plain_optimum(source), rel=1e-12, abs=1e-7)


def test_patterns_of_several_blocks_agree_with_branch_and_cut():
    problem = Problem(RandomScore(14, 0, equivalent=True, max_parents=2))
    costs = [family_engine(name, problem).solve(st.TRUE, Budget()).cost for name in ("dp", "cuts")]
    assert costs[0] == pytest.approx(costs[1])


def test_the_simplex_agrees_with_highs_as_rows_come_and_go():
    node = Relaxation(program_of(RandomScore(10, 0, equivalent=True, max_parents=3)))
    for _ in range(8):
        assert node.solve(1e4, Budget())
        lp = node.lp
        one_each = np.repeat(np.eye(10), np.diff(lp.first), axis=1)
        assert node.bound == pytest.approx(
            linprog(lp.cost, -lp.rows, -lp.sides[10:], one_each, np.ones(10)).fun
        )
        node = node.with_rows(node.cluster_cuts(30) or node.rounding_cuts())


def test_cluster_search_is_exact_given_enough_steps():
    program, random = program_of(RandomScore(6, 0), slack=math.inf), np.random.default_rng(0)
    clusters = [sum(1 << at for at in each) for each in subsets(range(6)) if len(each) > 1]
    rows = np.array([(c >> program.child & 1 == 1) & (program.parents[0] & c == 0) for c in clusters])
    verdicts = set()
    for _ in range(60):
        values = random.random(len(program.cost)) ** 30 * random.choice([0.1, 0.001]) ** np.bitwise_count(
            program.parents[0]
        )
        values /= np.bincount(program.child, values)[program.child]
        found = violated_clusters(program.first, program.needs, values, 1, 1000)
        assert (found @ values < 1).all()
        assert bool(len(found)) == ((rows @ values).min() < 0.999)
        verdicts.add(bool(len(found)))
    assert verdicts == {False, True}


def test_rank_rows_alone_give_the_best_dag():
    source = RandomScore(4, 3)
    program = program_of(source)
    rows, count = [*program.convexity_rows(), *program.rank_rows()], len(program.cost)
    matrix = [np.bincount(row.columns, row.coefficients, count + 4) for row in rows]
    lower = [-np.inf if row.lower is None else row.lower for row in rows]
    solved = milp(
        [*program.cost, 0, 0, 0, 0],
        constraints=LinearConstraint(matrix, lower, [row.upper for row in rows]),
        integrality=[1] * count + [0] * 4,
        bounds=Bounds(0, [1] * count + [3] * 4),
    )
    assert solved.fun == pytest.approx(by_cost(Problem(source))[0][0])


def test_the_specification_shows_the_rows_that_are_built(tmp_path):
    text = (Path(__file__).parents[2] / "encodings" / "family-ilp.md").read_text(encoding="utf-8")
    (tmp_path / "tiny.jkl").write_text(text.split("```jkl\n")[1].split("```")[0])
    program = program_of(read_jkl(tmp_path / "tiny.jkl"))
    names = [f"x{at}" for at in range(len(program.cost))] + ["ra", "rb", "rc"]

    def total(columns, coefficients):
        return " ".join(f"{c:+g} {names[at]}" for at, c in zip(columns, coefficients, strict=True))

    def shown(row):
        side = (
            f"= {row.lower}"
            if row.lower == row.upper
            else f">= {row.lower}"
            if row.lower
            else f"<= {row.upper}"
        )
        return f"{total(row.columns, row.coefficients)} {side}"

    cheapest = np.isin(np.arange(len(program.cost)), program.first).astype(float)
    groups = program.convexity_rows(), program.cluster_rows(cheapest), program.rank_rows()
    for block in [
        total(range(len(program.cost)), program.cost),
        *("\n".join(map(shown, rows)) for rows in groups),
    ]:
        assert f"```text\n{block}\n```" in text


def test_ranking_with_a_short_list_keeps_the_best():
    source = RandomScore(4, 1, equivalent=True)
    program, expected = program_of(source, math.inf), [cost for cost, _ in by_cost(Problem(source))]
    search, labels = SubsetSearch(program, 4, Budget()), ranking.family_labels(program, False, ())
    for keep in (1, 2, 3, 5, 17, 60):
        choices, _ = ranking.best_choices(search, labels, math.inf, keep, Budget())
        assert program.cost[choices].sum(axis=1) == pytest.approx(expected[:keep])


@pytest.mark.parametrize("seed", range(4))
def test_ties_found_from_the_first_proof_are_the_equivalent_graphs(seed):
    problem = Problem(RandomScore(7, seed, equivalent=True, max_parents=2))
    for name in ("dp", "cuts"):
        engine = family_engine(name, problem)
        best = engine.solve(st.TRUE, Budget())
        tied = [each.graph for each in engine.ranked(Budget(), classes=False, cutoff=best.cost + 1e-6)]
        for edges in itertools.combinations(best.graph.edges, 2):
            differs = st.any_of(~st.edge(a, b) for a, b, _ in edges)
            found = engine.solve(differs, Budget(), cutoff=best.cost + 1e-6)
            assert (found.graph is not None) == any(differs.holds(graph) for graph in tied)
            assert found.graph in tied or found.bound >= best.cost + 1e-6


@pytest.mark.parametrize("stalled", [0.0, 2.0], ids=["restarting", "one tree"])
def test_a_proof_by_branching_keeps_the_columns_of_every_optimum(stalled):
    hasty = Patience(root_rounds=1, progress=0.9, restart_work=1, stalled=stalled)
    branched = restarted = dropped = 0
    for seed in range(12):
        source = RandomScore(10, seed, equivalent=True, max_parents=3)
        source.scores = [{p: float(round(score / 2)) for p, score in own.items()} for own in source.scores]
        program, optimum = program_of(source, 1e-4), plain_optimum(source)
        tree = CutTree(program, math.inf, patience=hasty)
        tree.run(Budget())
        assert tree.cost == tree.bound == optimum
        search = SubsetSearch(program, 10, Budget())
        assert search.run(optimum + 1e-5, Budget(), slack=1e-5)
        kept = set(tree.root.columns[tree.tied_columns()])
        assert set(search.used_columns(Budget())) <= kept
        dropped += tree.root.lp.alive.sum() - len(kept)
        branched, restarted = branched + (tree.nodes > 0), restarted + (tree._root_effort > 1)
    assert restarted > 3 if stalled < 1 else branched > 3
    assert dropped > 0


def test_engines_agree_on_formulas_beyond_brute_force():
    for seed in range(10):
        problem, random = Problem(RandomScore(6, seed, seed % 2 == 0, 2)), np.random.default_rng(seed)
        formula = random_formula(random, problem.variables, 1)
        ranked = family_engine("dp", problem).ranked(Budget(), classes=False, cutoff=math.inf)
        first = next((each for each in itertools.islice(ranked, 500) if formula.holds(each.graph)), None)
        for name in ("dp", "cuts") if first else ():
            assert family_engine(name, problem).solve(formula, Budget()).cost == pytest.approx(first.cost)


def test_masks_of_several_words_and_partial_tiers():
    source = sparse_source(70, 0)
    names = source.variables
    bans = [~st.ancestor(late, early) for late in names[62:68] for early in names[50:58]]
    rules = [*bans, st.edge("v65", "v64"), st.ancestor("v3", "v7")]
    problem = Problem(source, knowledge=Knowledge(tuple(Rule(rule, math.inf, "") for rule in rules)))
    outcome = family_engine("auto", problem).solve(st.TRUE, Budget())
    assert problem.cost(outcome.graph) == pytest.approx(outcome.cost) == outcome.bound
    with pytest.raises(InputError, match="up to 62 variables"):
        family_engine("dp", Problem(source)).solve(st.TRUE, Budget())


def test_contradictory_ancestry_is_seen_without_search():
    engine = family_engine("auto", Problem(sparse_source(70, 0)))
    cycle = st.ancestor("v0", "v9") & st.ancestor("v9", "v30") & st.edge("v30", "v0")
    assert engine.solve(cycle, Budget()) == (None, math.inf, math.inf)


def test_the_subset_search_stops_at_the_memory_limit(monkeypatch):
    for module in (portfolio, subset_search):
        monkeypatch.setattr(module, "memory_limit", lambda: 1000)
    problem = Problem(RandomScore(10, 0, max_parents=2))
    short, whole = (family_engine(name, problem).solve(st.TRUE, Budget()) for name in ("dp", "auto"))
    assert short.bound < whole.bound == whole.cost <= short.cost + 1e-9


def test_lists_that_allow_no_dag():
    cyclic = ListedFamilies("ab", RandomScore.compressed([[(0.0, (1,))], [(0.0, (0,))]]))
    assert family_engine("auto", Problem(cyclic)).solve(st.TRUE, Budget()) == (None, math.inf, math.inf)


def test_reference_optima(shared):
    folder = shared / "reference" / "scores"
    with open(folder / "expected.tsv") as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["optimum"]]
    for row in rows:
        if int(row["families"]) < 3000:
            problem = Problem(read_jkl(folder / f"{row['instance']}.jkl"))
            outcome = family_engine("auto", problem).solve(st.TRUE, Budget())
            assert outcome.bound == outcome.cost == pytest.approx(-float(row["optimum"]), abs=1e-5)
            assert problem.cost(outcome.graph) == pytest.approx(outcome.cost, abs=1e-8)
