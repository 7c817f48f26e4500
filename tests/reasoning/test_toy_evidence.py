"""A new kind of evidence and its engine, in one file. The package needs no change to reason with them."""

import itertools
import math

import pytest

import satcausal as sc
from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.table import SOLVERS, Solvers
from satcausal.evidence.base import Evidence
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.methods.exact import solve_exactly
from satcausal.problem import Problem
from satcausal.storage.problems import READERS


class Votes(Evidence):
    """Experts vote on what causes what. A graph pays for each vote that it ignores, and 1 for each edge."""

    kind = "votes"
    variables = ("a", "b", "c")

    def __init__(self, votes):
        self.votes = votes

    def cost(self, graph, separation="sigma"):
        ignored = [weight for a, b, weight in self.votes if b not in graph.descendants(a)]
        return sum(ignored) + len(graph.edges)

    def stored(self):
        return {"votes": self.votes}


class BruteForce(Engine):
    name = "brute force"

    def solve(self, formula, budget, *, cutoff=math.inf, floor=-math.inf, near=None):
        names = self.problem.variables
        ways = [([], [(a, b)], [(b, a)]) for a, b in itertools.combinations(names, 2)]
        graphs = [sc.Graph(names, itertools.chain(*edges)) for edges in itertools.product(*ways)]
        best = min(filter(formula.holds, graphs), key=self.problem.cost, default=None)
        cost = self.problem.cost(best) if best else math.inf
        return Outcome(best, cost, cost) if cost < cutoff else Outcome(None, math.inf, cost)


def solved(knowledge=None):
    votes = Votes([("a", "b", 5.0), ("b", "c", 1.0)])  # the second vote just pays for its edge
    problem = Problem(votes, "dag", load_knowledge(knowledge, votes.variables))
    return solve_exactly("votes", BruteForce(problem), Budget(), {})


def test_the_summary_is_what_the_best_graphs_share():
    result = solved()
    assert (result.status, result.objective, result.engine) == ("optimal", 2, "brute force")
    assert list(map(str, result.summary.edges)) == ["a --> b"]
    assert {edge[:2] for edge in result.summary.uncertain} == {("b", "c")}
    assert "a --> b" in str(result)


def test_questions_have_margins_and_explanations():
    result = solved()
    answer = result.query("ancestor(a, b)")
    assert (answer.margin, answer.verdict, answer.exact) == (4, "supported", True)
    assert answer.explain().weight.sum() == 4
    assert result.ancestors().set_index(["source", "target"]).margin["b", "c"] == 0
    assert result.in_best_graphs(["edge(a, b)", "adjacent(b, c)"]) == ["all", "some"]


def test_alternatives_come_in_order():
    costs = [each.objective for each in solved().alternatives()]
    assert len(costs) == 25 and costs == sorted(costs) and costs.count(2) == 2
    assert len(list(solved().alternatives(classes=True))) == 11


def test_knowledge_has_a_cost_and_conflicts_are_named():
    assert solved(["root(b)"]).knowledge_cost() == 4
    assert solved(["root(b)", "root(c)", "edge(a, b)"]).conflict == ("root(b)", "edge(a, b)")


def test_it_is_reported_and_what_it_lacks_is_refused(tmp_path):
    solved().report(tmp_path / "page.html")
    assert "brute force" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(sc.InputError, match="Probabilities need"):
        solved().posterior()


def test_an_entry_in_each_table_lets_it_be_loaded(tmp_path, monkeypatch):
    monkeypatch.setitem(
        SOLVERS, "votes", lambda: Solvers(lambda _name, problem, seed: BruteForce(problem, seed))
    )
    monkeypatch.setitem(READERS, "votes", lambda content: Votes(content["votes"]))
    solved().save(tmp_path / "votes.json")
    assert sc.load(tmp_path / "votes.json").query("ancestor(a, b)").margin == 4
