"""The total weight of the formulas that a sampler's graph violates, for graphs of any size."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from satcausal.arrays import Flags, Floats, Indices, Integers, Words
from satcausal.compiled import jit, lean_helper, plain
from satcausal.compiled.bits import has, include, list_members, words_for
from satcausal.compiled.reach import transitive_closure
from satcausal.engines.circuit import (
    CHILDREN,
    COUNT,
    DESCENDANTS,
    END,
    FIRST,
    GIVEN,
    INSEPARABLE,
    INTERVENED,
    KIND,
    NEIGHBOURS,
    SECOND,
    SPOUSES,
    START,
    build_circuit,
)
from satcausal.errors import InputError
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD
from satcausal.graphs.separation import connected, inseparable, manipulate
from satcausal.knowledge.statements import Formula, Separated

MOST_IN_SETS = 62  # a gate holds each of its sets as a bit mask in one signed 64-bit word


class Penalties(NamedTuple):
    """The gates of an `engines.circuit.Circuit`, with scratch space for one thread."""

    gates: Integers
    inputs: Indices
    weights: Floats  # per gate, the cost of its being false
    hard: float  # the cost of a violated hard formula, for each unit by which its count is out of range
    in_sets: Indices  # the variable that each bit of a gate's sets stands for
    pairs: Indices  # the two ends of each atom
    truths: Flags  # scratch, per gate
    descendants: Words  # scratch, per variable
    is_known: Flags  # scratch: whether that row of `descendants` is up to date
    pending: Indices  # scratch

    @classmethod
    def of(
        cls, weighted: Sequence[tuple[Formula, float]], names: Sequence[str], hard: float = math.inf
    ) -> Self:
        """Compile the formulas. Variables in `separated` sets are numbered first, so as to fit the masks."""
        atoms = (atom for formula, _ in weighted for atom in formula.atoms() if isinstance(atom, Separated))
        in_sets = {name for atom in atoms for name in atom.given + atom.intervened}
        if len(in_sets) > MOST_IN_SETS:
            raise InputError(
                f"Sampling allows {MOST_IN_SETS} variables in the sets of separated(...), and these "
                f"statements have {len(in_sets)}. Leave out some of them."
            )
        order = np.argsort([name not in in_sets for name in names], kind="stable")
        (gates, inputs, weights, _, _), _ = build_circuit(weighted, [], [names[at] for at in order])
        ends = gates[:, KIND] != COUNT, slice(FIRST, SECOND + 1)
        pairs = gates[ends] = np.ascontiguousarray(order[gates[ends]])
        size = len(names) if weighted else 0
        return cls(
            gates,
            inputs,
            weights,
            hard,
            order[: len(in_sets)],
            pairs,
            truths=np.zeros(len(gates), bool),
            descendants=np.zeros((size, words_for(size)), np.int64),
            is_known=np.zeros(size, bool),
            pending=np.empty(size + 1, np.int64),
        )

    def for_thread(self) -> Self:
        """A copy with its own scratch space."""
        scratch = "truths", "descendants", "is_known", "pending"
        return self._replace(**{name: getattr(self, name).copy() for name in scratch})


def broken_weight_for(state_of: Callable, mark_reached: Callable) -> Callable[[Penalties, Any], float]:
    """The compiled `broken_weight(rules, graph)` for one way to store an acyclic graph.

    `state_of(graph, a, b)` gives a pair's bits, as in `graphs.linked`. `mark_reached(graph, start, along,
    found, scratch)` adds the descendants (`FORWARD`) or ancestors (`BACKWARD`) of `start` to the set `found`.
    """

    @partial(jit, _nrt=True)  # it allocates, though its callers are lean
    def separation_holds(rules: Penalties, graph: Any, gate: Integers) -> bool:
        """Evaluate a separation gate on the ancestors of its pair and given set, since no others matter."""
        relevant, nodes = np.zeros(rules.descendants.shape[1], np.int64), rules.pending
        for end in gate[FIRST : SECOND + 1]:
            include(relevant, end)
            mark_reached(graph, end, plain(BACKWARD), relevant, nodes)
        for bit, variable in enumerate(rules.in_sets):
            if gate[GIVEN] >> bit & 1 and not has(relevant, variable):
                include(relevant, variable)
                mark_reached(graph, variable, plain(BACKWARD), relevant, nodes)
        count, a, b = list_members(relevant, nodes), plain(0), plain(0)
        directed, bidirected = np.empty((count, count), np.bool_), np.empty((count, count), np.bool_)
        given, intervened = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        for at in range(count):
            a, b = at if nodes[at] == gate[FIRST] else a, at if nodes[at] == gate[SECOND] else b
            for bit, variable in enumerate(rules.in_sets):
                if variable == nodes[at]:
                    given[at], intervened[at] = gate[GIVEN] >> bit & 1, gate[INTERVENED] >> bit & 1
            for other in range(count):
                state = state_of(graph, nodes[at], nodes[other])
                directed[at, other], bidirected[at, other] = state & FORWARD, state & CONFOUNDED
        if gate[KIND] == INSEPARABLE:
            return inseparable(directed, bidirected, transitive_closure(directed), a, b)
        if gate[INTERVENED]:
            directed, bidirected = manipulate(directed, bidirected, intervened, False)
        return not connected(directed, bidirected, a, given)[b]

    @lean_helper
    def broken_weight(rules: Penalties, graph: Any) -> float:
        gates, truths, total = rules.gates, rules.truths, 0.0
        rules.is_known[:] = False
        for gate in range(len(gates)):
            kind, first, second, missed_by = gates[gate, KIND], gates[gate, FIRST], gates[gate, SECOND], 1
            if kind == COUNT:
                count = 0
                for at in range(gates[gate, START], gates[gate, END]):
                    count += truths[rules.inputs[at]]
                missed_by = max(first - count, count - second)
                truths[gate] = missed_by <= 0
            elif kind == CHILDREN:
                truths[gate] = state_of(graph, first, second) & FORWARD
            elif kind == SPOUSES:
                truths[gate] = state_of(graph, first, second) & CONFOUNDED
            elif kind == NEIGHBOURS:
                truths[gate] = state_of(graph, first, second)
            elif kind == DESCENDANTS:
                descendants = rules.descendants[first]
                if not rules.is_known[first]:
                    descendants[:], rules.is_known[first] = 0, True
                    mark_reached(graph, first, plain(FORWARD), descendants, rules.pending)
                truths[gate] = has(descendants, second)
            else:
                truths[gate] = separation_holds(rules, graph, gates[gate])
            if not truths[gate]:
                total += rules.hard * missed_by if rules.weights[gate] == math.inf else rules.weights[gate]
                if total == math.inf:
                    break
        return total

    return broken_weight
