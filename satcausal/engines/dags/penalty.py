"""The weight of the rules that a chain's DAG breaks, for those rules that no single family decides."""

import math

from satcausal.arrays import Indices, Words
from satcausal.compiled import lean_inline_helper
from satcausal.compiled.bits import has
from satcausal.compiled.reach import reach_from
from satcausal.engines.dags.state import Dag
from satcausal.engines.penalties import Penalties, broken_weight_for
from satcausal.graphs.linked import BACKWARD, FORWARD


@lean_inline_helper
def _state_of(dag: Dag, a: int, b: int) -> int:
    return FORWARD * has(dag.children[a], b) | BACKWARD * has(dag.parents[a], b)


@lean_inline_helper
def _mark_reached(dag: Dag, start: int, along: int, found: Words, scratch: Indices) -> None:
    edges = dag.children if along == FORWARD else dag.parents
    reach_from(edges, edges, start, found, scratch)


broken_weight = broken_weight_for(_state_of, _mark_reached)


@lean_inline_helper
def may_keep(rules: Penalties, dag: Dag, gain: float, coin: float) -> bool:
    """The Metropolis test of a change that has been made. `gain` is its log ratio without the rules."""
    penalty = broken_weight(rules, dag) if len(rules.gates) else 0.0
    if not math.log(coin) < gain + dag.penalty[0] - penalty:
        return False
    dag.penalty[0] = penalty
    return True
