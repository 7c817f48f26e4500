"""The equal-variance score read back from its stored form."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from satcausal.data.table import Table
from satcausal.errors import require_count
from satcausal.evidence.identifiable.equal_variance import EqualVariance, SquaredError
from satcausal.evidence.scores.local import Flat
from satcausal.evidence.scores.source import TableScores


def _fit(group: Mapping[str, Any], names: tuple[str, ...], penalty: float) -> SquaredError:
    covariance = np.array(group["covariance"], dtype=float).reshape(len(names), len(names))
    require_count("rows", group["rows"], 2)
    if not (np.isfinite(covariance).all() and (covariance.diagonal() >= 0).all()):
        raise ValueError("a covariance is out of range")
    return SquaredError(Table(names, (None,) * len(names), group["rows"], None, covariance), penalty, None)


class StoredEqualVariance(EqualVariance):
    """The inverse of `EqualVariance.stored`. The caller reads the fields that all scores share."""

    def __init__(
        self,
        content: Mapping[str, Any],
        names: tuple[str, ...],
        targets: tuple[frozenset[int], ...],
        isolated: tuple[str, ...],
        notes: tuple[str, ...],
    ) -> None:
        self.variables, self.targets, self.isolated, self._lists = names, targets, isolated, {}
        self.penalty, self.lowest, self.highest = map(float, (content["penalty"], *content["precisions"]))
        limits = np.array(content["max_parents"], dtype=np.int64).reshape(len(names))
        if not (0 < self.lowest <= self.highest < math.inf and self.penalty > 0 and (limits >= 0).all()):
            raise ValueError("a precision, the penalty or a limit is out of range")
        self.fits = {}
        for group in content["groups"]:
            fit = _fit(group, names, self.penalty)
            fit.precision = self.highest
            self.fits |= {range(len(names)).index(child): fit for child in group["children"]}
        self.cells = sum(fit.moments.rows for fit in self.fits.values())
        flat, impossible = Flat(), np.zeros((len(names),) * 2, dtype=bool)
        impossible[:, [at not in self.fits for at in range(len(names))]] = True
        impossible[list(map(names.index, self.isolated))] = True
        local_scores = [self.fits.get(at, flat) for at in range(len(names))]
        self.table_scores = TableScores(names, local_scores, impossible, len(names), targets=self.targets)
        self.table_scores.notes, self.table_scores.limits = notes, np.minimum(limits, len(names) - 1)
