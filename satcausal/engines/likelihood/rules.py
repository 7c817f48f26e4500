"""Knowledge for a walk over graphs: the states that each pair may take, and a penalty for all other rules."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices, Words
from satcausal.compiled import lean_inline_helper
from satcausal.compiled.bits import include
from satcausal.compiled.reach import transitive_closure
from satcausal.engines.penalties import broken_weight_for
from satcausal.graphs.graph import Matrix
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD, Linked, reach
from satcausal.knowledge.statements import (
    Adjacent,
    Ancestor,
    And,
    Confounded,
    Formula,
    HasEdge,
    Not,
    Or,
)
from satcausal.problem import MAX_WEIGHT, Problem

HARD = 1000 * MAX_WEIGHT  # what a broken hard rule costs a walk, which so mends it before all else


class Demands(NamedTuple):
    """The edges that are allowed, and the weighted formulas that this leaves. A hard one weighs infinity."""

    may_cause: Matrix
    may_confound: Matrix
    left: list[tuple[Formula, float]]

    @property
    def allowed(self) -> NDArray[np.uint8]:
        bits = FORWARD * self.may_cause + BACKWARD * self.may_cause.T + CONFOUNDED * self.may_confound
        return np.ascontiguousarray(bits, np.uint8)


def _conjuncts(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, Not) and isinstance(formula.parts[0], Or):
        formula = And(tuple(~part for part in formula.parts[0].parts))
    if isinstance(formula, And):
        for part in formula.parts:
            yield from _conjuncts(part)
    else:
        yield formula


def demands_of(problem: Problem, formula: Formula) -> Demands:
    """The problem's knowledge and one more hard formula."""
    position = {name: at for at, name in enumerate(problem.variables)}
    may_cause, _, may_confound = (matrix.copy() for matrix in problem.edge_limits)
    left, paths = [], []
    for part in _conjuncts(problem.knowledge.hard & formula):
        denied = part.parts[0] if isinstance(part, Not) else None
        if not isinstance(denied, HasEdge | Ancestor | Adjacent | Confounded):
            left.append(part)
            continue
        a, b = position[denied.a], position[denied.b]
        may_cause[a, b] &= isinstance(denied, Confounded)
        may_cause[b, a] &= not isinstance(denied, Adjacent)
        may_confound[[a, b], [b, a]] &= not isinstance(denied, Adjacent | Confounded)
        if isinstance(denied, Ancestor):
            paths.append((part, a, b))
    may_reach = transitive_closure(may_cause) if paths else may_cause
    hard = [(part, math.inf) for part in left + [part for part, a, b in paths if may_reach[a, b]]]
    return Demands(may_cause, may_confound, hard + [rule[:2] for rule in problem.knowledge.soft])


@lean_inline_helper
def _state_of(graph: Linked, a: int, b: int) -> int:
    return graph.state[a, b]


@lean_inline_helper
def _mark_reached(graph: Linked, start: int, along: int, found: Words, _scratch: Indices) -> None:
    for node in graph.reached[1 : reach(graph, start, along)]:
        include(found, node)


broken_weight = broken_weight_for(_state_of, _mark_reached)
