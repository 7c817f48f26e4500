"""The schedule of a chain's moves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Words
from satcausal.budget import StopFlag
from satcausal.compiled import jit, lean, lowest_bit, popcount, stopped
from satcausal.engines.dags.blocks import Block, Cores, redraw_block
from satcausal.engines.dags.edge_moves import change_ruled_pairs, sweep_edges
from satcausal.engines.dags.penalty import broken_weight
from satcausal.engines.dags.state import Dag, Model, Workspace
from satcausal.engines.penalties import Penalties


class Pace(NamedTuple):
    """The moves between two draws."""

    sweeps: int  # over all single edges
    block_sizes: Words  # one block of each
    ruled_changes: int
    beta: float = 1.0


@lean
def walk(
    model: Model,
    dag: Dag,
    space: Workspace,
    rules: Penalties,
    cores: Cores,
    block: Block,
    pace: Pace,
    drawn: Words,
    stop: StopFlag,
) -> None:
    """Fill `drawn[draw, variable, word]` with each variable's children."""
    dag.penalty[0] = broken_weight(rules, dag)
    for draw in range(len(drawn)):
        for wanted in pace.block_sizes:
            redraw_block(model, dag, space, rules, cores, block, wanted, pace.beta)
        for _ in range(pace.ruled_changes if len(rules.pairs) else 0):
            change_ruled_pairs(model, dag, space, rules, block.members)
        for step in range(pace.sweeps * len(dag.keys)):
            if stopped(stop):
                return
            sweep_edges(model, dag, space, rules, step % len(dag.keys))
        for variable in range(len(dag.keys)):
            for word in range(drawn.shape[2]):
                drawn[draw, variable, word] = dag.children[variable, word]


@jit
def edges_of(drawn: Words) -> tuple[NDArray, NDArray]:
    """The drawn DAGs as the `first_edge` and `edges` of `WeightedGraphs`."""
    draws, size, words = drawn.shape
    total = 0
    for bits in drawn.ravel():
        total += popcount(bits)
    first_edge, edges, count = np.zeros(draws + 1, np.int64), np.zeros(total, np.int64), 0
    for draw in range(draws):
        for source in range(size):
            for word in range(words):
                bits = drawn[draw, source, word]
                while bits:
                    edges[count] = source * size + 64 * word + lowest_bit(bits)
                    bits &= bits - 1
                    count += 1
        first_edge[draw + 1] = count
    return first_edge, edges
