"""Whether an intervention has one answer in all the graphs that a result leaves open."""

from collections.abc import Collection

from satcausal.errors import InputError
from satcausal.graphs.bitsets import bits_of, members, reachable, rows_of
from satcausal.graphs.graph import Graph


def require_direction(
    dag: Graph, shared: Graph, done: Collection[int], given: Collection[int], target: int | None = None
) -> None:
    """Refuse unless every DAG with the arrows of `shared` agrees on the `target`, or else on all variables.

    They agree if no possibly causal path to the target or the evidence starts with an undirected edge
    (Perković 2020). The rules of the do-calculus first remove any interventions that they can. `done` are the
    variables that are intervened on, and `given` are the observed ones.
    """
    if shared == dag:
        return
    names, arrows = dag.nodes, dag.directed & shared.directed
    is_open = (dag.adjacency | shared.adjacency) & ~arrows & ~arrows.T
    onward, back, open_at = rows_of(arrows | is_open), rows_of(arrows.T), rows_of(is_open)
    acted, known = bits_of(done), bits_of([*done, *given])
    wanted = ~known if target is None else bits_of([target, *given])
    for cause in done:
        others = [names[at] for at in members(known) if at != cause]
        if not (back[cause] | open_at[cause]) & ~known:  # with its parents fixed, setting equals observing
            acted, wanted = acted & ~(1 << cause), wanted | 1 << cause
        elif target is not None and len(done) == 1 and dag.separated(names[cause], names[target], others):
            return
    for cause in members(acted):
        allowed = ~(acted | reachable(back, 1 << cause))
        for other in members(open_at[cause] & allowed):
            if (1 << other | reachable(onward, 1 << other, allowed)) & allowed & wanted:
                a, b = names[cause], names[other]
                raise InputError(
                    f"The effect of setting {a!r} depends on the direction between {a!r} and {b!r}, which "
                    "the graph leaves open, so there is no single answer. If you know which is the cause, "
                    "give that to the method as knowledge, or fit a DAG that has the arrow."
                )
