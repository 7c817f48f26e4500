"""The checked, typed table that every method analyses."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.data.options import MOST_NAMED, listed
from satcausal.data.time_terms import TimeTerms


def constant_note(constant: Sequence[str]) -> list[str]:
    return [f"Left unconnected because constant: {listed(constant, MOST_NAMED)}."] if constant else []


@dataclass(frozen=True)
class Environment:
    """The rows gathered under one condition, and what was done there."""

    name: str
    rows: NDArray[np.intp]
    intervened: frozenset[int] = frozenset()  # set from outside: cut off from their causes
    changed: frozenset[int] = frozenset()  # a new mechanism with the same causes
    unmeasured: frozenset[int] = frozenset()
    targets_known: bool = True


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, each continuous or categorical; or only their covariance."""

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]  # per column: its categories, or None if continuous
    rows: int
    values: NDArray[np.float64] | None  # column-major; a category is its position in `levels`; NaN is missing
    covariance: NDArray[np.float64] | None = None  # unbiased; given in place of `values`
    constant: frozenset[int] = frozenset()  # these columns stay unconnected
    environments: tuple[Environment, ...] = ()  # empty for one observational sample
    notes: tuple[str, ...] = ()  # what was inferred, dropped or changed, for the result to show
    left_out: tuple[str, ...] = ()  # the source's other columns, which knowledge may still name
    ordinal: frozenset[int] = frozenset()  # categorical columns whose `levels` stand in their natural order
    past: frozenset[int] = frozenset()  # lagged copies of other columns: causes only, never effects
    subjects: NDArray[np.intp] | None = None  # per row, its unit 0, 1, ... of repeated measures
    source_rows: NDArray[np.intp] | None = None  # each row's position in the source; None if that is its own
    ticks: NDArray[np.float64] | None = None  # with lags, each row's time in steps
    time_terms: TimeTerms = field(default_factory=TimeTerms)  # `trends.without_time` takes them out
    testwise: bool = False  # the user asked for each test to use the rows that are complete for it
    serial: bool = False  # neighbouring rows resemble each other, and no option accounts for that
    options: Mapping[str, Any] = field(default_factory=dict)  # those that it was loaded with

    @property
    def types(self) -> dict[str, str]:
        return {
            name: "continuous" if levels is None else "ordinal" if at in self.ordinal else "categorical"
            for at, (name, levels) in enumerate(zip(self.names, self.levels, strict=True))
        }

    @property
    def environment_of_row(self) -> NDArray[np.intp]:
        """Each row's position in `environments`; 0 where there are none."""
        positions = np.zeros(self.rows, np.intp)
        for at, each in enumerate(self.environments):
            positions[each.rows] = at
        return positions

    @property
    def series(self) -> NDArray[np.intp]:
        """Each row's series, numbered from 0. The rows of one subject in one environment form a series."""
        subjects = 0 if self.subjects is None else self.subjects
        return np.unique(self.environment_of_row * self.rows + subjects, return_inverse=True)[1]

    @property
    def lags_of(self) -> dict[int, list[int]]:
        """For each column that has lags, their positions, the latest first."""
        place = {name: at for at, name in enumerate(self.names)} if self.past else {}
        found: dict[int, list[int]] = {}
        for _, at in sorted((int(self.names[at].rpartition("_lag")[2]), at) for at in self.past):
            if (origin := place.get(self.names[at].rpartition("_lag")[0])) is not None:
                found.setdefault(origin, []).append(at)
        return found

    @property
    def continuous(self) -> list[int]:
        """The continuous columns that vary."""
        return [at for at, levels in enumerate(self.levels) if levels is None and at not in self.constant]

    @property
    def is_categorical(self) -> bool:
        """Whether no column that varies is continuous."""
        return not self.continuous

    def with_columns(self, columns: Sequence[int]) -> Self:
        """Return a table of these columns, in this order."""
        chosen = list(map(int, columns))
        place = {old: new for new, old in enumerate(chosen)}

        def moved(positions: frozenset[int]) -> frozenset[int]:
            return frozenset(place[at] for at in positions if at in place)

        return replace(
            self,
            names=tuple(self.names[at] for at in chosen),
            levels=tuple(self.levels[at] for at in chosen),
            values=None if self.values is None else self.values.T[chosen].T,
            covariance=None if self.covariance is None else self.covariance[np.ix_(chosen, chosen)],
            constant=moved(self.constant),
            ordinal=moved(self.ordinal),
            past=moved(self.past),
            environments=tuple(
                replace(
                    each,
                    intervened=moved(each.intervened),
                    changed=moved(each.changed),
                    unmeasured=moved(each.unmeasured),
                )
                for each in self.environments
            ),
        )

    def without(self, names: Collection[str]) -> Self:
        """Return a table without these columns and their lags."""
        if not names:
            return self
        lags_of, places = self.lags_of, map(self.names.index, names)
        dropped = {each for at in places for each in (at, *lags_of.get(at, ()))}
        kept = self.with_columns([at for at in range(len(self.names)) if at not in dropped])
        return replace(kept, left_out=(*self.left_out, *sorted(self.names[at] for at in dropped)))

    def with_rows(self, rows: NDArray[np.intp]) -> Self:
        """Return a table of these rows, which may repeat. An environment that keeps no row is dropped."""
        assert self.values is not None
        environment_of = self.environment_of_row
        kept = [
            replace(each, rows=np.flatnonzero(environment_of[rows] == at))
            for at, each in enumerate(self.environments)
        ]
        return replace(
            self,
            rows=len(rows),
            source_rows=rows if self.source_rows is None else self.source_rows[rows],
            values=self.values.T.take(rows, axis=1).T,
            environments=tuple(each for each in kept if len(each.rows)),
            ticks=None if self.ticks is None else self.ticks[rows],
            subjects=None
            if self.subjects is None
            else np.unique(self.subjects[rows], return_inverse=True)[1],
        )
