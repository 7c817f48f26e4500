"""Moves that change single edges. They reach every DAG, and make up most of the steps."""

import math

from satcausal.arrays import Words
from satcausal.compiled import lean_helper, lean_inline_helper, lowest_bit
from satcausal.compiled.bits import has
from satcausal.compiled.random import below, uniform
from satcausal.engines.dags.penalty import may_keep
from satcausal.engines.dags.state import Dag, Model, Workspace, find_descendants, row_of, score_of, toggle
from satcausal.engines.penalties import Penalties

MOST_PAIRS = 3  # changed at once by `change_ruled_pairs`


@lean_inline_helper
def _row(model: Model, dag: Dag, space: Workspace, child: int) -> int:
    return row_of(model, space, child, dag.parents[child], dag.keys[child])


@lean_inline_helper
def resample_parents(model: Model, dag: Dag, space: Workspace, rules: Penalties, child: int) -> None:
    """A Gibbs step for each possible parent in turn. One random number finds the next step that moves."""
    find_descendants(model, dag, space, child)
    row, coin, unmoved = _row(model, dag, space, child), uniform(dag.random), 1.0
    for other in range(len(dag.keys)):
        unmoved *= 1.0 if has(space.seen, other) else space.stays[row, other]
        if unmoved < coin:
            toggle(model, dag, other, child)
            if len(rules.gates) and not may_keep(rules, dag, 0.0, uniform(dag.random)):
                toggle(model, dag, other, child)
            row, coin, unmoved = _row(model, dag, space, child), uniform(dag.random), 1.0


@lean_inline_helper
def _try_reversal(
    model: Model, dag: Dag, space: Workspace, rules: Penalties, parent: int, child: int
) -> None:
    gain = space.gains[_row(model, dag, space, child), parent]
    gain += space.gains[_row(model, dag, space, parent), child]
    if uniform(dag.random) * (1 + math.exp(-gain)) > 1:
        return
    toggle(model, dag, parent, child)
    find_descendants(model, dag, space, parent)
    if not has(space.seen, child):
        toggle(model, dag, child, parent)
        if not len(rules.gates) or may_keep(rules, dag, 0.0, uniform(dag.random)):
            return
        toggle(model, dag, child, parent)
    toggle(model, dag, parent, child)


@lean_helper
def sweep_edges(model: Model, dag: Dag, space: Workspace, rules: Penalties, variable: int) -> None:
    """Resample the variable's parents, and then the direction of its edges to earlier columns."""
    resample_parents(model, dag, space, rules, variable)
    for word in range((variable >> 6) + 1):
        linked = dag.parents[variable, word] | dag.children[variable, word]
        while linked:
            other = 64 * word + lowest_bit(linked)
            linked &= linked - 1
            if other < variable:
                parent, child = (other, variable) if has(dag.parents[variable], other) else (variable, other)
                _try_reversal(model, dag, space, rules, parent, child)


@lean_helper
def _turn(model: Model, dag: Dag, a: int, b: int) -> int:
    """Step the pair through the cycle of no edge, a --> b and b --> a. Swapping a and b steps it back.

    Returns the number of required edges that this removed, less those that it restored.
    """
    forward, backward, missing = has(dag.children[a], b), has(dag.children[b], a), 0
    if not backward:
        toggle(model, dag, a, b)
        missing += model.required[b, a] * (1 if forward else -1)
    if forward or backward:
        toggle(model, dag, b, a)
        missing += model.required[a, b] * (1 if backward else -1)
    return missing


@lean_helper
def _score_of_ends(model: Model, dag: Dag, space: Workspace, ends: Words) -> float:
    """The total score of these variables, each counted once; minus infinity if one lies on a cycle."""
    total = 0.0
    for at in range(len(ends)):
        variable, is_new = ends[at], True
        for earlier in range(at):
            is_new &= ends[earlier] != variable
        if is_new:
            find_descendants(model, dag, space, variable)
            if has(space.seen, variable):
                return -math.inf
            total += score_of(model, space, variable, dag.parents[variable], dag.keys[variable])
    return total


@lean_helper
def change_ruled_pairs(model: Model, dag: Dag, space: Workspace, rules: Penalties, ends: Words) -> None:
    """Change a few pairs at once, since the graphs that obey a rule need not be neighbours.

    Each pair is one that a rule names, or joins an end of such a pair to any variable. `ends` is scratch.
    """
    count = 1 + below(dag.random, MOST_PAIRS)
    for at in range(count):
        named, first = rules.pairs[below(dag.random, len(rules.pairs))], below(dag.random, 2)
        ends[2 * at], ends[2 * at + 1] = named[first], named[1 - first]
        if uniform(dag.random) < 0.5:
            ends[2 * at + 1] = (named[first] + 1 + below(dag.random, len(dag.keys) - 1)) % len(dag.keys)
        if uniform(dag.random) < 0.5:  # a step back is as likely, so the proposal is symmetric
            ends[2 * at], ends[2 * at + 1] = ends[2 * at + 1], ends[2 * at]
    before, missing = _score_of_ends(model, dag, space, ends[: 2 * count]), 0
    for at in range(count):
        missing += _turn(model, dag, ends[2 * at], ends[2 * at + 1])
    gain = -math.inf if missing else _score_of_ends(model, dag, space, ends[: 2 * count]) - before
    coin = uniform(dag.random)
    if math.log(coin) < gain + dag.penalty[0] and may_keep(rules, dag, gain, coin):
        return
    for at in range(count):
        _turn(model, dag, ends[2 * at + 1], ends[2 * at])
