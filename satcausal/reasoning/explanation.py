"""Why a result is what it is: the evidence behind a margin, and the items that contradict each other."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from satcausal.budget import Budget
from satcausal.engines.base import Engine
from satcausal.graphs.graph import Graph
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import TRUE, Formula, all_of
from satcausal.problem import Problem

if TYPE_CHECKING:
    import pandas as pd

CONFLICT_SECONDS = 60  # for explaining an infinite margin, since `explain` takes no time limit


def differences(problem: Problem, graph_for: Graph | None, graph_against: Graph | None) -> "pd.DataFrame":
    """The contribution of each piece of evidence to the margin between two graphs, largest first."""
    import pandas as pd

    rows: list[tuple[str, float]] = []
    if graph_for is not None and graph_against is not None:
        rows = problem.evidence.differences(graph_for, graph_against, problem.separation)
        for rule in problem.knowledge.soft:
            kept_for, kept_against = (
                rule.formula.holds(g, problem.separation) for g in (graph_for, graph_against)
            )
            if kept_for != kept_against:
                rows.append((rule.text, rule.weight if kept_for else -rule.weight))
    return pd.DataFrame(sorted(rows, key=lambda row: -abs(row[1])), columns=["evidence", "weight"])


def ruled_out_by(engine: Engine, formula: Formula, weight: float) -> "pd.DataFrame":
    """The hard rules and facts that together rule out the formula, each listed with the infinite `weight`."""
    import pandas as pd

    asked = Rule(formula, math.inf, "")
    problem = replace(engine.problem, knowledge=Knowledge((asked, *engine.problem.knowledge.rules)))
    with Budget(CONFLICT_SECONDS) as budget:
        texts = minimal_conflict(problem, engine.sibling, budget)
    return pd.DataFrame([(text, weight) for text in texts if text], columns=["evidence", "weight"])


def minimal_conflict(problem: Problem, new_engine: Callable[[Problem], Engine], budget: Budget) -> list[str]:
    """Hard rules and facts that no graph obeys together, none of which can be left out.

    This is QuickXplain (Junker 2004). If time runs out, the items still conflict but may not be minimal.
    """
    evidence = problem.evidence
    items: list[Rule | int] = [rule for rule in problem.knowledge.rules if rule.weight == math.inf]
    items += evidence.certainties()

    def conflicts(chosen: Sequence[Rule | int]) -> bool:
        if budget.expired:
            return False
        rules = tuple(item for item in chosen if isinstance(item, Rule))
        kept = evidence.keeping([item for item in chosen if isinstance(item, int)])
        part = replace(problem, evidence=kept, knowledge=Knowledge(rules))
        return new_engine(part).solve(TRUE, budget, floor=math.inf).bound == math.inf

    def needed(kept: list[Rule | int], candidates: list[Rule | int], kept_grew: bool) -> list[Rule | int]:
        if kept_grew and conflicts(kept):
            return []
        if len(candidates) <= 1 or budget.expired:
            return candidates
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        of_second = needed(kept + first, second, True)
        return needed(kept + of_second, first, bool(of_second)) + of_second

    budget.stage("Finding the contradiction")
    found = needed([], items, True)
    rules = [item for item in found if isinstance(item, Rule)]
    constants = problem.constants_in(all_of(rule.formula for rule in rules))
    texts = [item.text if isinstance(item, Rule) else evidence.certainty_text(item) for item in found]
    return texts + [f"{name} is constant, so it stays unconnected" for name in constants]
