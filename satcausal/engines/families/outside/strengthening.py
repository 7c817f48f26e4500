"""Make a program easier for an outside solver: cuts from the root's relaxation, and fewer columns."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Indices
from satcausal.budget import Budget
from satcausal.encodings.integer_program import Cluster, FamilyProgram
from satcausal.engines.families.cuts.relaxation import TIE_SLACK, Cuts, Relaxation, joined
from satcausal.engines.families.cuts.tree import DEEP_EFFORT, SLOW_ROUNDS

# Cutting has stalled once this many rounds have closed under this share of the optimality gap. That is far
# more patient than the package's own tree, as a node costs an outside solver far more.
PATIENCE, PROGRESS = 40, 0.1
EFFORT = 60  # steps per seed in the search for clusters: twice the tree's, for the same reason
# At each stall, the search for cuts and the patience grow by the first factor, up to the second in all.
EFFORT_GROWTH, MOST_GROWTH = 4, 64
FEW_COLUMNS = 500  # with no more columns, the solver finishes sooner than further cuts would
EXPORT_WORK = 2e9  # the most work on the cuts for an exported file, in the simplex's cells: about a second


class Strengthened(NamedTuple):
    """Every choice below the cutoff uses only these columns, and satisfies these cuts over them."""

    columns: Indices
    cuts: Cuts
    bound: float


def _state(relaxation: Relaxation, program: FamilyProgram) -> Strengthened:
    lp = relaxation.lp
    cuts = lp.rows[:, lp.alive], lp.sides[program.size :]
    return Strengthened(relaxation.columns[lp.alive], cuts, program.least_cost + relaxation.bound)


def _cluster_cuts(relaxation: Relaxation) -> Cuts | None:
    return relaxation.cluster_cuts(EFFORT, point=relaxation.smoothed()) or relaxation.cluster_cuts(EFFORT)


def strengthened(
    program: FamilyProgram, cutoff: Callable[[], float], budget: Budget, suggest: Callable[[Relaxation], None]
) -> Strengthened:
    """Cut at the root until it stalls. `cutoff` is finite, and `suggest` may lower it by rounding a solution.

    A column is dropped when the bound plus its reduced cost passes the cutoff. Both are recomputed from the
    rows and their multipliers, so they do not rest on the accuracy of the simplex.
    """
    relaxation, bounds, growth = Relaxation(program), list[float](), 1

    def is_slow(rounds: int) -> bool:
        return len(bounds) > rounds and bounds[-1] - bounds[-1 - rounds] < PROGRESS * (room - bounds[-1])

    while True:
        room, before = cutoff() - program.least_cost + TIE_SLACK, _state(relaxation, program)
        if not relaxation.solve(room, budget):
            return before  # nothing is left, but that is for the solver to prove
        bounds.append(relaxation.bound)
        if budget.expired or not relaxation.finished:
            return _state(relaxation, program)
        suggest(relaxation)
        cuts = _cluster_cuts(relaxation)
        if relaxation.whole_choice() is None and (cuts is None or is_slow(SLOW_ROUNDS)):
            deep = relaxation.cluster_cuts(growth * DEEP_EFFORT, (1,) if cuts or growth == 1 else (1, 2, 3))
            cuts = joined(cuts, deep, relaxation.rounding_cuts(growth))
        if cuts is None or is_slow(growth * PATIENCE):
            if growth == MOST_GROWTH or relaxation.lp.alive.sum() <= FEW_COLUMNS:
                return _state(relaxation, program)
            growth *= EFFORT_GROWTH
        relaxation = relaxation.with_rows(cuts)


def binding_clusters(program: FamilyProgram, budget: Budget) -> list[Cluster]:
    """The clusters whose rows raise the relaxation's bound. Every DAG obeys them, so a file may hold them."""
    relaxation = Relaxation(program)
    while relaxation.solve(math.inf, budget) and relaxation.finished and not budget.expired:
        cuts = _cluster_cuts(relaxation)
        if cuts is None or relaxation.work[0] > EXPORT_WORK:
            break
        relaxation = relaxation.with_rows(cuts)
    lp = relaxation.lp
    members = (np.unique(program.child[relaxation.columns[row > 0]]).tolist() for row in lp.rows)
    found = zip(members, lp.sides[program.size :].astype(int).tolist(), strict=True)
    # A file has the rows of pairs anyway.
    return sorted({Cluster(tuple(each), order) for each, order in found if len(each) > max(order, 2)})
