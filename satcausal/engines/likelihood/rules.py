"""Knowledge for a walk over graphs: the states that each pair may take, and a penalty for all other rules."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices, Words
from satcausal.compiled import lean_inline_helper
from satcausal.compiled.bits import include
from satcausal.engines.penalties import broken_weight_for
from satcausal.graphs.graph import Matrix
from satcausal.graphs.linked import Linked, reach, states_from
from satcausal.knowledge.edges import MATRIX_OF, conjuncts, edge_constraints, forced_literals
from satcausal.knowledge.statements import Ancestor, Formula
from satcausal.problem import MAX_WEIGHT, Problem

HARD = 1000 * MAX_WEIGHT  # the penalty of a violated hard rule, so that a walk repairs it before all else


class Demands(NamedTuple):
    """The allowed edges, and the weighted formulas that these do not express. A hard one weighs infinity."""

    may_cause: Matrix
    may_confound: Matrix
    left: list[tuple[Formula, float]]
    required: Matrix  # the edges that `left` demands
    before: Matrix  # `[a, b]`: `left` forbids a path from b to a

    @property
    def allowed(self) -> NDArray[np.uint8]:
        return states_from(self.may_cause, self.may_confound)


def demands_of(problem: Problem, formula: Formula) -> Demands:
    """The problem's knowledge and one more hard formula."""
    names, stated = problem.variables, edge_constraints(problem.knowledge, problem.variables)
    known = stated.assuming(forced_literals(formula)).within(*problem.edge_limits)
    hard = [
        part if truth else ~part
        for part, truth in conjuncts(problem.knowledge.hard & formula)
        if truth or (type(part), truth) not in MATRIX_OF  # the matrices hold the bans
    ]
    no_path = known.forbidden_paths
    if no_path.any():  # finding the open paths is slow on a wide table
        no_path = no_path & known.open_paths
    hard += [~Ancestor(names[a], names[b]) for a, b in np.argwhere(no_path).tolist()]
    left = [(part, math.inf) for part in hard] + [rule[:2] for rule in problem.knowledge.soft]
    return Demands(~known.forbidden, ~known.forbidden_confounded, left, known.required, no_path.T.copy())


@lean_inline_helper
def _state_of(graph: Linked, a: int, b: int) -> int:
    return graph.state[a, b]


@lean_inline_helper
def _mark_reached(graph: Linked, start: int, along: int, found: Words, _scratch: Indices) -> None:
    for node in graph.reached[1 : reach(graph, start, along)]:
        include(found, node)


broken_weight = broken_weight_for(_state_of, _mark_reached)
