"""The score of a table with missing categories: its mean over several completed tables (Friedman 1998)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from satcausal.evidence.counting import Sets
from satcausal.evidence.scores.discrete import DiscreteScore
from satcausal.evidence.scores.forms import CountFit, Form
from satcausal.evidence.scores.local import Batch, LocalScore, Scores


class MeanOverImputations(LocalScore):
    """The mean of one score over imputed tables. The mean of their upper bounds is a bound on it."""

    def __init__(self, parts: Sequence[DiscreteScore]) -> None:
        self.parts = parts

    def scores(self, batch: Batch) -> Scores:
        batches = [batch._replace(load=batch.load.copy()) for _ in self.parts]
        total = sum(part.scores(own) for part, own in zip(self.parts, batches, strict=True))
        batch.load[:] = np.mean([own.load for own in batches], axis=0)
        return np.asarray(total / len(self.parts))

    def work(self, parents: int) -> float:
        return sum(part.work(parents) for part in self.parts)

    def form(self) -> Form | None:
        fits = []
        for part in self.parts:
            if (form := part.form()) is None:
                return None
            (fit,) = form.fits
            assert isinstance(fit, CountFit)
            fits.append(fit._replace(terms=fit.terms._replace(weight=1 / len(self.parts))))
        return Form(tuple(fits))

    def load(self, sets: Sets) -> Scores:
        return self.parts[0].load(sets)

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        tops, weights = zip(*(part.ceiling(children, parents) for part in self.parts), strict=True)
        return np.mean(tops, axis=0), np.min(weights, axis=0)

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        return float(np.mean([part.total_ceiling(children) for part in self.parts]))
