"""Score one family, or all its neighbours, from compiled code. This works for every score of a table.

A `Scorer` serves one thread. `parents` is an `int32` array in any order.

    backing = table_scores.scorer()                         # keep it for as long as the scorer is used
    scorer = backing.compiled()
    family_score(scorer, child, parents)                    # minus infinity if the family is not allowed
    addition_gains(scorer, child, parents, floor, gains)    # gains[v]: the change with v as one more parent
    removal_gains(scorer, child, parents, gains)            # gains[j]: the change without parents[j]

Regressions and tables of counts never leave compiled code. For any other score, these functions call Python.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import lean, lean_inline_helper
from satcausal.evidence.kernels.fits import ADDITIONS, FIT, REMOVALS, Parents, call_fit

# One variable's record.
CHILD = np.dtype(
    [
        ("alone", np.float64),  # the constant term of its score
        ("most_parents", np.int64),
        ("first_part", np.int64),  # with `end_part`, its range in `Scorer.parts`
        ("end_part", np.int64),
    ]
)
# One of the fits that add up to a family's score.
PART = np.dtype(
    [
        ("fit", np.int64),  # the address of a function that `fits` describes
        ("state", np.int64),  # and its first argument
        ("part", np.int64),
    ]
)


class Scorer(NamedTuple):
    """A family scores `alone`, plus each part's fit, less its links' costs."""

    children: NDArray[Any]  # of `CHILD`
    parts: NDArray[Any]  # of `PART`
    allowed: NDArray[np.bool_]  # [child, parent]
    link_costs: Floats  # [child, parent]; one row if it serves all children
    fewer: Parents  # scratch space for a parent set less one member


@lean_inline_helper
def _cost_row(scorer: Scorer, child: int) -> int:
    return min(child, len(scorer.link_costs) - 1)


@lean_inline_helper
def _on_part(part: Any, job: int, child: int, parents: Parents, floor: float, gains: Floats) -> float:
    """Do a job of `kernels.fits` on one part."""
    members, out = parents.ctypes.data, gains.ctypes.data
    arguments = (
        part["state"],
        job,
        part["part"],
        np.int64(child),
        members,
        len(parents),
        floor,
        out,
        len(gains),
    )
    return call_fit(part["fit"], arguments)


@lean_inline_helper
def _on_parts(scorer: Scorer, job: int, child: int, parents: Parents, floor: float, gains: Floats) -> float:
    """Do a job on each of the child's parts, and add up what they return."""
    own, total = scorer.children[child], 0.0
    for at in range(own["first_part"], own["end_part"]):
        least = floor if at + 1 == own["end_part"] else -math.inf  # a later part may still add
        total += _on_part(scorer.parts[at], job, child, parents, least, gains)
    return total


@lean
def family_score(scorer: Scorer, child: int, parents: Parents) -> float:
    """The family's score, or minus infinity if it is not allowed."""
    own, costs = scorer.children[child], scorer.link_costs[_cost_row(scorer, child)]
    total = own["alone"] if len(parents) <= own["most_parents"] else -math.inf
    for parent in parents:
        total -= costs[parent] if scorer.allowed[child, parent] else math.inf
    return total + _on_parts(scorer, FIT, child, parents, 0.0, costs) if total > -math.inf else total


@lean
def addition_gains(scorer: Scorer, child: int, parents: Parents, floor: float, gains: Floats) -> None:
    """Set `gains[v]` to the change from adding v as a parent. The family must have a finite score.

    The gain is minus infinity where v cannot be added. To save time, a gain of at most `floor` may be
    reported as minus infinity too.
    """
    own, costs, allowed = (
        scorer.children[child],
        scorer.link_costs[_cost_row(scorer, child)],
        scorer.allowed[child],
    )
    has_room = len(parents) < own["most_parents"]
    for v in range(len(gains)):
        gains[v] = -costs[v] if allowed[v] & has_room else -math.inf
    if not has_room:
        return
    for parent in parents:
        gains[parent] = -math.inf
    _on_parts(scorer, ADDITIONS, child, parents, floor, gains)


@lean
def removal_gains(scorer: Scorer, child: int, parents: Parents, gains: Floats) -> None:
    """Set `gains[j]` to the change from removing `parents[j]`. The family must have a finite score."""
    own, costs, count = scorer.children[child], scorer.link_costs[_cost_row(scorer, child)], len(parents)
    for at in range(count):
        gains[at] = costs[parents[at]]
    for part in scorer.parts[own["first_part"] : own["end_part"] if count else 0]:
        if _on_part(part, REMOVALS, child, parents, 0.0, gains):
            continue
        whole, fewer = _on_part(part, FIT, child, parents, 0.0, gains), scorer.fewer[: count - 1]
        for dropped in range(count):
            for at in range(count - 1):
                fewer[at] = parents[at + (at >= dropped)]
            gains[dropped] += _on_part(part, FIT, child, fewer, 0.0, gains) - whole
