"""One local score for each variable of a table, fitted on the rows that inform its mechanism."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.evidence.base import LinkTests, Misfit
from satcausal.evidence.basis import Basis
from satcausal.evidence.scores.experiments import Regime, regimes, rows_of
from satcausal.evidence.scores.local import Flat, LocalScore, PerEnvironment

# Makes a score from the child's kind (see `score_mechanisms`) and the rows. None stands for all rows.
ScoreOnRows = Callable[[bool, NDArray[np.intp] | None], LocalScore]


class Scoring(NamedTuple):
    """A table's local scores, with intervention nodes last. `Evidence` explains the other fields."""

    names: tuple[str, ...]
    local_scores: list[LocalScore]
    notes: Sequence[str]
    score_equivalent: bool = False
    breaks_ties: bool = False
    detectable: NDArray[np.float64] | None = None
    uses_shape: bool = False
    basis: Basis | None = None
    misfit: LinkTests | Misfit = Misfit()


def score_mechanisms(
    table: Table, measured: int, on_rows: ScoreOnRows, notes: Sequence[str], kinds: Sequence[bool] = ()
) -> Scoring:
    """Make each variable's score with `on_rows`. Variables of one kind with the same rows share a score.

    `kinds` has a flag for each variable, which by default says whether it is continuous. Columns after the
    first `measured` are intervention nodes.
    """
    shared: dict[tuple[bool, tuple[Regime, ...]], LocalScore] = {}
    scores, flat = [], Flat()
    for child, kind in enumerate(kinds or [levels is None for levels in table.levels]):
        uncaused = child >= measured or child in table.constant or child in table.past
        key = kind, () if uncaused else regimes(table, child)
        if key[1] and key not in shared:
            parts = [on_rows(kind, rows_of(table, regime)) for regime in key[1]]
            shared[key] = parts[0] if len(parts) == 1 else PerEnvironment(parts)
        scores.append(shared.get(key, flat))
    if nodes := table.names[measured:]:
        notes = [*notes, f"The children of {listed(nodes)} are the targets found for each environment."]
    two_kinds = any(each.intervened and each.changed for each in table.environments)
    return Scoring(table.names, scores, notes, score_equivalent=not (nodes or two_kinds))
