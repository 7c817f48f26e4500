"""Formulas as arrays, and their compiled three-valued evaluation on a partly decided graph.

A partly decided graph is an int64 array `[side, relation, node]` of bit masks, for up to 62 nodes. Side
`CERTAIN` holds what every completion has, and side `POSSIBLE` what some completion may have. A formula is
true on the first side if it must hold, and on the second if it may.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import jit, lean_inline, lowest_bit
from satcausal.graphs.separation import connected, manipulate
from satcausal.knowledge.statements import (
    Adjacent,
    Ancestor,
    And,
    Atom,
    Compound,
    Confounded,
    Formula,
    HasEdge,
    Inseparable,
    Separated,
)

CERTAIN, POSSIBLE = 0, 1
# The kinds of gate. The first four look up a relation of the graph; spouses share a bidirected edge.
# `COUNT` holds if the number of its true inputs is in a range, which covers and, or and not.
CHILDREN, SPOUSES, NEIGHBOURS, DESCENDANTS, INSEPARABLE, SEPARATED, COUNT = range(7)
RELATIONS = DESCENDANTS + 1
KIND, FIRST, SECOND, GIVEN, INTERVENED = range(5)  # the columns of a gate
START, END = GIVEN, INTERVENED  # what the last two columns mean in a `COUNT` gate
GATE_OF = {
    HasEdge: CHILDREN,
    Confounded: SPOUSES,
    Adjacent: NEIGHBOURS,
    Ancestor: DESCENDANTS,
    Inseparable: INSEPARABLE,
    Separated: SEPARATED,
}


class Circuit(NamedTuple):
    """Gates in evaluation order: `(kind, a, b, given, intervened)` or `(COUNT, least, most, start, end)`."""

    gates: NDArray[np.int64]
    inputs: NDArray[np.int64]  # a COUNT gate reads `inputs[start:end]`
    penalty: Floats  # per gate, the cost of its being false
    goal: Floats  # per gate, the cost below which a graph that satisfies it is wanted
    truth: NDArray[np.bool_]  # scratch: `[gate, side]`


def build_circuit(
    weighted: Iterable[tuple[Formula, float]], targets: Iterable[Formula], variables: Sequence[str]
) -> tuple[Circuit, list[int]]:
    """A circuit for the weighted formulas and the targets, and each target's gate. The caller sets `goal`."""
    position = {name: at for at, name in enumerate(variables)}
    gates: list[tuple[int, ...]] = []
    inputs: list[int] = []
    atom_gates: dict[Formula, int] = {}

    def add(formula: Formula) -> int:
        if isinstance(formula, Compound):
            parts = [add(part) for part in formula.parts]
            gates.append((COUNT, *formula.bounds, len(inputs), len(inputs) + len(parts)))
            inputs.extend(parts)
            return len(gates) - 1
        assert isinstance(formula, Atom)
        if formula not in atom_gates:
            sets = (formula.given, formula.intervened) if isinstance(formula, Separated) else ((), ())
            masks = (sum({1 << position[name] for name in names}) for names in sets)
            atom_gates[formula] = len(gates)
            gates.append((GATE_OF[type(formula)], position[formula.a], position[formula.b], *masks))
        return atom_gates[formula]

    outputs = [(add(formula), weight) for formula, weight in weighted]
    target_gates = [add(And((target,))) for target in targets]
    penalty, goal = np.zeros(len(gates)), np.full(len(gates), -math.inf)
    for gate, weight in outputs:
        penalty[gate] += weight
    table = np.array(gates, dtype=np.int64).reshape(-1, 5)
    truth = np.empty((len(gates), 2), dtype=bool)
    return Circuit(table, np.array(inputs, dtype=np.int64), penalty, goal, truth), target_gates


@lean_inline
def close_descendants(graph: NDArray, side: int) -> None:
    """Fill `DESCENDANTS` with the transitive closure of `CHILDREN`, by Warshall's algorithm."""
    size = graph.shape[2]
    for node in range(size):
        graph[side, DESCENDANTS, node] = graph[side, CHILDREN, node]
    for middle in range(size):
        below = graph[side, DESCENDANTS, middle]
        for node in range(size):
            graph[side, DESCENDANTS, node] |= below & -(graph[side, DESCENDANTS, node] >> middle & 1)


@lean_inline
def has_inducing_path(graph: NDArray, side: int, a: int, b: int) -> bool:
    """Whether a path of one or more colliders, each an ancestor of a or b, joins the two."""
    into_b, ends = graph[side, CHILDREN, b] | graph[side, SPOUSES, b], 1 << a | 1 << b
    pending = (graph[side, CHILDREN, a] | graph[side, SPOUSES, a]) & ~ends
    seen = pending | ends
    while pending:
        node = lowest_bit(pending)
        pending ^= 1 << node
        if graph[side, DESCENDANTS, node] & ends:
            if into_b >> node & 1:
                return True
            pending |= graph[side, SPOUSES, node] & ~seen
            seen |= pending
    return False


@jit
def _connected(gates: NDArray, gate: int, graph: NDArray, side: int, sigma: bool) -> bool:
    """Whether a `SEPARATED` gate's pair is connected in one side of the graph, after its intervention."""
    size = graph.shape[2]
    edges = np.empty((2, size, size), dtype=np.bool_)
    given, intervened = np.empty(size, dtype=np.bool_), np.empty(size, dtype=np.bool_)
    for node in range(size):
        given[node], intervened[node] = gates[gate, GIVEN] >> node & 1, gates[gate, INTERVENED] >> node & 1
        for other in range(size):
            for relation in (CHILDREN, SPOUSES):
                edges[relation, node, other] = graph[side, relation, node] >> other & 1
    directed, bidirected = manipulate(edges[CHILDREN], edges[SPOUSES], intervened, sigma)
    return connected(directed, bidirected, gates[gate, FIRST], given)[gates[gate, SECOND]]


@jit
def evaluate(
    circuit: Circuit, graph: NDArray, edges: NDArray, is_mag: bool, sigma: bool
) -> tuple[float, float]:
    """The weight of the formulas that are false in every completion, and the highest goal still possible.

    `graph` is `edges` itself or its MAG, which has the same ancestors and observational separations.
    """
    gates, inputs, penalty, goal, truth = circuit
    total, limit = 0.0, -math.inf
    for gate in range(len(gates)):
        kind, first, second = gates[gate, KIND], gates[gate, FIRST], gates[gate, SECOND]
        if kind < RELATIONS:
            truth[gate, CERTAIN] = edges[CERTAIN, kind, first] >> second & 1
            truth[gate, POSSIBLE] = edges[POSSIBLE, kind, first] >> second & 1
        elif kind == COUNT:
            fewest = most = 0
            for at in range(gates[gate, START], gates[gate, END]):
                fewest += truth[inputs[at], CERTAIN]
                most += truth[inputs[at], POSSIBLE]
            truth[gate, CERTAIN] = first <= fewest and most <= second
            truth[gate, POSSIBLE] = first <= most and fewest <= second
        elif kind == INSEPARABLE:
            for side in range(2):
                adjacent = graph[side, NEIGHBOURS, first] >> second & 1 == 1
                truth[gate, side] = adjacent or (not is_mag and has_inducing_path(graph, side, first, second))
        else:
            judged = edges if gates[gate, INTERVENED] else graph
            for side in range(2):
                truth[gate, 1 - side] = not _connected(gates, gate, judged, side, sigma)
        if truth[gate, POSSIBLE]:
            limit = max(limit, goal[gate])
        else:
            total += penalty[gate]
    return total, limit
