"""Call the compiled fit of terms from Python, for the gains of many families or the terms that one chose."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import StopFlag
from satcausal.compiled import STOWED_WORDS, address_of, lean, stopped
from satcausal.evidence.counting import Sets, as_sets
from satcausal.evidence.kernels.fits import FIT, SIGNATURE, call_fit, stow_state
from satcausal.evidence.terms.fit import Workspace, term_fit, workspace
from satcausal.evidence.terms.model import TermModel
from satcausal.evidence.terms.noise import Noise, density_gain, standardise
from satcausal.threads import on_all_cores, spans

KNOWN_FAMILIES = 1 << 20  # 16 MB: about as many as a minute of searching fits
WORK_PER_JOB = 3e6  # nanoseconds; less does not repay a thread


class Chosen(NamedTuple):
    """The scale, terms and noise that one family's fit chose beyond a linear Gaussian model."""

    scale: int
    mean_terms: NDArray  # of `TERM`, cut to the features in use
    spread_terms: NDArray
    has_density: bool


@lean
def _fill_gains(
    fit: int, state: int, sets: Sets, children: NDArray, wanted: NDArray, gains: Floats, stop: StopFlag
) -> None:
    for index in range(len(sets)):
        count, members = 0, sets[index].ctypes.data
        for member in sets[index]:
            count += member >= 0
        for at in range(len(children)):
            if wanted[index, at] and not stopped(stop):
                arguments = (
                    state,
                    np.int64(FIT),
                    np.int64(0),
                    children[at],
                    members,
                    count,
                    0.0,
                    members,
                    np.int64(0),
                )
                gains[index, at] = call_fit(fit, arguments)


@lean
def _density_gain(noise: Noise, finest: float, parameter_cost: float) -> float:
    rows, deviation = standardise(noise)
    return density_gain(noise, noise.residuals, rows, finest / deviation, rows, parameter_cost)


class TermGains:
    """The gains of a `TermModel` over the line, for Python. Any thread may ask."""

    def __init__(self, model: TermModel) -> None:
        self.model = model
        self.has_terms = np.diff(model.variables["responses"])[:, 0] > 0  # per child
        self._idle: list[Workspace] = []  # each remembers its fits

    def __reduce__(self) -> tuple:
        return TermGains, (self.model,)

    @cached_property
    def _known_gains(self) -> NDArray[np.int64]:
        return np.zeros((KNOWN_FAMILIES, 2), np.int64)

    def search_workspace(self) -> Workspace:
        """For one thread of a search or sampler. All of these share the gains that any has worked out."""
        return workspace(self.model, self._known_gains)

    def _fill(
        self, space: Workspace, sets: Sets, children: NDArray, wanted: NDArray, gains: Floats, stop: StopFlag
    ) -> None:
        memory = np.empty(STOWED_WORDS, np.int64)
        stow_state(space, memory)
        _fill_gains(address_of(term_fit, SIGNATURE), memory.ctypes.data, sets, children, wanted, gains, stop)

    def __call__(self, sets: Sets, children: NDArray, wanted: NDArray, stop: StopFlag) -> Floats:
        """`[set, child]`, and 0 where not `wanted`. Sets may be padded on the right with -1."""
        sets, children = as_sets(sets), np.array(children, np.int64)
        wanted, gains = np.ascontiguousarray(wanted & self.has_terms[children]), np.zeros(wanted.shape)

        def fill(part: slice) -> None:
            try:
                space = self._idle.pop()
            except IndexError:
                space = workspace(self.model)
            self._fill(space, sets[part], children, wanted[part], gains[part], stop)
            self._idle.append(space)

        if wanted.any():
            on_all_cores(
                fill, spans(len(sets), int(WORK_PER_JOB / self.work(sets.shape[1]) / len(children)) + 1)
            )
        return gains

    def work(self, parents: int) -> float:
        """Estimate `LocalScore.work` for one fit, on average over the children that have terms."""
        model, count = self.model, max(int(self.has_terms.sum()), 1)
        shaped = (
            model.variables["free_density"].sum() + np.count_nonzero(model.responses["cut_count"])
        ) / count
        # The factors are rough costs of a pass over the rows, and of sweeping the lines and the terms.
        by_rows = shaped * (3000 + model.features.shape[1] * (4 + parents))
        terms = len(model.terms) / count * (parents + 1) / len(self.has_terms)
        return float(300 + 20 * parents**2 + 100 * terms**2 + by_rows * len(model.responses) / count)

    def _fitted(self, child: int, parents: Sequence[int]) -> Workspace:
        space = workspace(self.model)
        space.best[0] = -1
        if self.has_terms[child]:
            family = as_sets([list(parents)]), np.array([child]), np.ones((1, 1), bool)
            self._fill(space, *family, np.zeros((1, 1)), np.zeros(1, np.uint8))
        return space

    def taken(self, child: int, parents: Sequence[int]) -> NDArray[np.int64]:
        """Per term of the model, the features that this family takes on the term's own scale."""
        return self._fitted(child, parents).taken

    def chosen(self, child: int, parents: Sequence[int]) -> Chosen:
        model, space = self.model, self._fitted(child, parents)
        if space.best[0] < 0:
            return Chosen(0, model.terms[:0], model.terms[:0], False)
        response = model.responses[space.best[0]]

        def in_use(span: NDArray) -> NDArray:
            terms, taken = model.terms[slice(*span)].copy(), space.taken[slice(*span)]
            terms["end"] = terms["first"] + taken
            return terms[taken > 0]

        means, spreads = in_use(response["mean_terms"]), in_use(response["spread_terms"])
        return Chosen(int(response["scale"]), means, spreads, bool(space.best[1]))

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        """Return the standardised child's residuals from its chosen mean, on its chosen scale."""
        model, chosen = self.model, self.chosen(child, parents)
        lines, terms = model.lines[chosen.scale], chosen.mean_terms
        spans = [*lines[list(parents)].tolist(), *terms[["first", "end"]].tolist()]
        columns, own = [feature for span in spans for feature in range(*span)], lines[child, 0]
        slopes = np.linalg.lstsq(
            model.correlations[np.ix_(columns, columns)], model.correlations[columns, own]
        )[0]
        return np.asarray(model.features[own] - slopes @ model.features[columns], np.float64)

    def density_gain(self, child: int, residuals: Floats) -> float:
        """Return what a free density gains for the residuals of another fit of the standardised child."""
        model, noise = self.model, Noise.empty(len(residuals), self.model.copies)
        noise.residuals[:] = residuals
        response = model.responses[model.variables[child]["responses"][0]]
        return _density_gain(noise, response["finest"], response["parameter_cost"])
