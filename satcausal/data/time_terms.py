"""Model the effects of time on a series: a trend, seasons, level shifts, and shocks that subjects share.

Each is a common cause of the columns that follow it. Taking its fit out of every column and lag gives the
slopes of a model that has it as a further cause (Frisch and Waugh 1933).
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from satcausal.arrays import Floats, Indices
from satcausal.regression.scaling import centred, group_means

SWEEPS = 30  # at most, alternating between the subjects' means and the shocks; a balanced panel needs one
SETTLED = 1e-12  # a smaller relative change in a sweep is rounding error


class TimeTerms(NamedTuple):
    """The effects of time that a table shows. Times are counted in steps."""

    degree: int = 0  # of the polynomial trend
    seasons: tuple[tuple[float, int], ...] = ()  # each one's period, and its number of harmonics
    shifts: tuple[int, ...] = ()  # the times from which the level is another
    shocks: bool = False  # each time has a level of its own, which covers all the above

    def __bool__(self) -> bool:
        return any(self)

    def basis(self, ticks: Floats) -> Floats:
        """`[row, term]`, less the shocks."""
        position = 2 * (ticks - ticks.min()) / max(np.ptp(ticks), 1) - 1
        terms = [*legvander(position, self.degree).T[1:], *(ticks >= start for start in self.shifts)]
        for period, harmonics in self.seasons:
            for multiple in range(1, harmonics + 1):
                angles = 2 * np.pi * multiple / period * ticks
                terms += [np.cos(angles), np.sin(angles)][: 1 if 2 * multiple == period else 2]
        return np.array(terms, np.float64).reshape(len(terms), len(ticks)).T

    def regressors(self, ticks: Floats) -> Floats:
        """`[row, term]`, with an indicator for each shock."""
        return (
            (ticks[:, None] == np.unique(ticks)[1:]).astype(np.float64) if self.shocks else self.basis(ticks)
        )

    def count(self, ticks: Floats) -> int:
        """The degrees of freedom that the terms take."""
        return len(np.unique(ticks)) - 1 if self.shocks else self.basis(ticks[:1]).shape[1]

    def removed_from(self, values: Floats, ticks: Floats, series: Indices) -> Floats:
        """The columns less their fit, with their means kept. Each of the `series` has a level of its own."""
        effects = np.zeros(values.shape, order="F")
        if self.shocks:
            times = np.unique(ticks, return_inverse=True)[1]
            for _ in range(SWEEPS):
                left = values - effects
                change = group_means(left - group_means(left, series), times)
                effects += change
                if not (np.abs(change).max(axis=0) > SETTLED * np.abs(effects).max(axis=0)).any():
                    break
            return np.asfortranarray(values - centred(effects))
        basis, absent = self.basis(ticks), np.isnan(values)
        incomplete = absent.any(axis=0)
        for columns in [
            np.flatnonzero(~incomplete),
            *np.flatnonzero(incomplete & ~absent.all(axis=0))[:, None],
        ]:
            rows = ~absent[:, columns].any(axis=1)
            terms, own = basis[rows], centred(values[np.ix_(rows, columns)])
            slopes = np.linalg.lstsq(terms - group_means(terms, series[rows]), own, rcond=1e-8)[0]
            effects[np.ix_(rows, columns)] = centred(terms) @ slopes
        return np.asfortranarray(values - effects)

    def __str__(self) -> str:
        if self.shocks:
            return "the shocks that all subjects share at each time"
        periods = dict.fromkeys(f"{period:.4g}" for period, _ in sorted(self.seasons))
        found = ["a trend"] * bool(self.degree) + [f"a cycle of {period} steps" for period in periods]
        found += ["a shift of level"] * bool(self.shifts)
        return " and ".join(filter(None, [", ".join(found[:-1]), *found[-1:]]))
