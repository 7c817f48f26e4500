"""The weight of the rules that a chain's DAG breaks, for those rules that no single family decides."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Words
from satcausal.compiled import jit, lean_helper, lean_inline_helper
from satcausal.engines.circuit import CHILDREN, COUNT, DESCENDANTS, SEPARATED, SPOUSES, build_circuit
from satcausal.engines.dags.state import Dag, flip, has, list_members, reach_from, words_for
from satcausal.engines.families.rules.sorting import Demand
from satcausal.errors import InputError
from satcausal.graphs.separation import connected
from satcausal.knowledge.statements import Separated

MOST_CONDITIONED = 62  # a circuit holds each set as one word


class Penalties(NamedTuple):
    """The gates of an `engines.circuit.Circuit`, which numbers the variables in its own order."""

    gates: Words
    inputs: Words
    weights: Floats  # per gate, the cost of its being false
    variables: Words  # by the circuit's numbers
    pairs: Words  # the two ends of each atom
    truths: NDArray[np.bool_]  # scratch, per gate
    below: Words  # scratch: per variable, its descendants
    is_known: NDArray[np.bool_]  # scratch: whether that row of `below` is up to date
    pending: Words

    @classmethod
    def of(cls, demands: Sequence[Demand], names: Sequence[str]) -> "Penalties":
        atoms = [atom for demand in demands for atom in demand.formula.atoms()]
        in_sets = {
            name for atom in atoms if isinstance(atom, Separated) for name in atom.given + atom.intervened
        }
        if len(in_sets) > MOST_CONDITIONED:
            raise InputError(
                f"Probabilities allow {MOST_CONDITIONED} variables in the sets of separated(...), and the "
                f"knowledge has {len(in_sets)}. Leave out some of those statements."
            )
        order = np.argsort([name not in in_sets for name in names], kind="stable")
        circuit, _ = build_circuit(demands, [], [names[at] for at in order])
        pairs = order[circuit.gates[circuit.gates[:, 0] != COUNT, 1:3]]
        rows = len(names) if demands else 0
        below = np.zeros((rows, words_for(rows)), np.int64)
        scratch = (
            np.zeros(len(circuit.gates), bool),
            below,
            np.zeros(rows, bool),
            np.empty(rows + 1, np.int64),
        )
        return cls(
            circuit.gates, circuit.inputs, circuit.penalty, order, np.ascontiguousarray(pairs), *scratch
        )

    def for_thread(self) -> "Penalties":
        return self._replace(**{name: getattr(self, name).copy() for name in self._fields[-4:]})


@partial(jit, _nrt=True)  # it allocates, though its callers are lean
def _is_separated(parents: Words, variables: Words, gate: Words, pending: Words) -> bool:
    """Only the ancestors of the pair and of the given variables can matter, so the rest are left out."""
    a, b, relevant = variables[gate[1]], variables[gate[2]], np.zeros(parents.shape[1], np.int64)
    for at in range(len(variables)):
        is_named = at == gate[1] or at == gate[2] or (at < MOST_CONDITIONED and gate[3] >> at & 1 == 1)
        if is_named and not has(relevant, variables[at]):
            flip(relevant, variables[at])
            reach_from(parents, parents, variables[at], relevant, pending)
    count = list_members(relevant, pending)
    directed, none = np.zeros((count, count), np.bool_), np.zeros((count, count), np.bool_)
    given, source, target = np.zeros(count, np.bool_), 0, 0
    for child in range(count):
        source, target = child if pending[child] == a else source, child if pending[child] == b else target
        is_intervened = False
        for at in range(MOST_CONDITIONED):
            if (gate[3] | gate[4]) >> at & 1 and variables[at] == pending[child]:
                given[child], is_intervened = gate[3] >> at & 1, gate[4] >> at & 1 == 1
        for parent in range(count):
            directed[parent, child] = has(parents[pending[child]], pending[parent]) and not is_intervened
    return not connected(directed, none, source, given)[target]


@lean_inline_helper
def _leads_to(rules: Penalties, dag: Dag, source: int, target: int) -> bool:
    below = rules.below[source]
    if not rules.is_known[source]:
        below[:], rules.is_known[source] = 0, True
        reach_from(dag.children, dag.children, source, below, rules.pending)
    return has(below, target)


@lean_helper
def broken_weight(rules: Penalties, dag: Dag) -> float:
    gates, truths, total = rules.gates, rules.truths, 0.0
    rules.is_known[:] = False
    for gate in range(len(gates)):
        kind = gates[gate, 0]
        if kind == COUNT:
            true = 0
            for at in range(gates[gate, 3], gates[gate, 4]):
                true += truths[rules.inputs[at]]
            truths[gate] = gates[gate, 1] <= true <= gates[gate, 2]
        else:
            a, b = rules.variables[gates[gate, 1]], rules.variables[gates[gate, 2]]
            if kind == DESCENDANTS:
                truths[gate] = _leads_to(rules, dag, a, b)
            elif kind == SEPARATED:
                truths[gate] = _is_separated(dag.parents, rules.variables, gates[gate], rules.pending)
            else:  # in a DAG, only an edge makes two variables adjacent or inseparable
                either_way = kind != CHILDREN and has(dag.children[b], a)
                truths[gate] = kind != SPOUSES and (has(dag.children[a], b) or either_way)
        if not truths[gate]:
            total += rules.weights[gate]
            if total == math.inf:
                break
    return total


@lean_inline_helper
def may_keep(rules: Penalties, dag: Dag, gain: float, coin: float) -> bool:
    """Metropolis's test of a change that has been made. `gain` is its log ratio, leaving the rules aside."""
    penalty = broken_weight(rules, dag) if len(rules.gates) else 0.0
    if not math.log(coin) < gain + dag.penalty[0] - penalty:
        return False
    dag.penalty[0] = penalty
    return True
