"""Progression scores as sources of families, so that every engine, query and export can use them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.families import Families, FamilySource
from satcausal.graphs.graph import Matrix
from satcausal.progression.model.gates import as_families
from satcausal.progression.search.parents import TIE, Choice

MOST_FAMILIES = 2_000_000  # they are held as Python tuples, so this many take a few hundred MB


def counted_scores(
    names: Sequence[str],
    values: Matrix,
    score: str,
    max_parents: int | None,
    ess: float | None,
    strata: NDArray[np.int64] | None = None,
) -> FamilySource:
    """The scores of `learn`, with no limit on parents but the user's. `strata` are a further parent."""
    from satcausal.evidence.scores.catalogue import table_scores

    constant = frozenset(np.flatnonzero(values.all(axis=0) | ~values.any(axis=0)).tolist())
    columns = list(names)
    levels: list[tuple[str, ...]] = [("0", "1")] * len(names)
    limit = len(names) if max_parents is None else max_parents
    given = strata is not None and strata.any()
    if strata is not None and given:
        columns.append("_" + max(names, key=len))  # a name that no event has
        levels.append(tuple(map(str, range(strata.max() + 1))))
        values, limit = np.column_stack([values, strata]), limit + 1
    table = Table(
        tuple(columns), tuple(levels), len(values), np.asfortranarray(values, float), constant=constant
    )
    source = table_scores(table, score, max_parents=limit, ess=ess)
    source.notes = ()
    return GivenStrata(source) if given else source


class GivenStrata(FamilySource):
    """Conditions a score on strata.

    The strata are the inner source's last variable. It is a required parent of every event that varies, and
    is left out of the families that this source returns.
    """

    def __init__(self, inner: FamilySource) -> None:
        self.inner, self.variables, self.isolated = inner, inner.variables[:-1], inner.isolated
        self.score_equivalent, self.stratum = inner.score_equivalent, len(self.variables)
        self.varies = ~np.isin(self.variables, inner.isolated)

    def score(self, child: int, parents: Sequence[int]) -> float:
        return self.inner.score(child, [*parents, self.stratum] if self.varies[child] else parents)

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: Matrix | None = None,
        forbidden: Matrix | None = None,
        most_parents: int | None = None,
    ) -> Families:
        none = np.zeros((self.stratum,) * 2, dtype=bool)
        needed, banned = (np.pad(none if each is None else each, (0, 1)) for each in (required, forbidden))
        needed[-1, :-1], banned[:, -1] = self.varies, True
        own = self.inner.families(budget, slack=slack, required=needed, forbidden=banned)
        count = own.first_family[self.stratum]
        shown = own.parents[: own.first_parent[count]] != self.stratum
        return Families(
            own.first_family[:-1],
            own.score[:count],
            np.append(0, np.cumsum(shown))[own.first_parent[: count + 1]],
            own.parents[: len(shown)][shown],
            None if own.unscored is None else own.unscored[:-1],
        )


class ArcScores(FamilySource):
    """An additive score: each arc has a gain, and a graph scores the sum of its arcs' gains."""

    def __init__(self, variables: Sequence[str], gains: NDArray[np.float64], max_parents: int | None) -> None:
        self.variables, self.gains = tuple(variables), gains
        self.limit = len(gains) if max_parents is None else max_parents

    def score(self, child: int, parents: Sequence[int]) -> float:
        return math.fsum(self.gains[list(parents), child]) if len(parents) <= self.limit else -math.inf

    def best(self, allowed: Matrix) -> Choice:
        """Each event's best parents, with no regard to cycles."""
        gains = np.where(allowed, self.gains, -np.inf)
        places = np.argsort(np.argsort(-gains, axis=0, kind="stable"), axis=0)
        arcs = (gains > TIE) & (places < self.limit)
        next_best = np.where(arcs, 0, gains).max(axis=0, initial=0)
        weakest = np.where(arcs, gains, np.inf).min(axis=0)
        needed = np.where(arcs.sum(axis=0) == self.limit, weakest, 0)
        score = float(gains[arcs].sum())
        return Choice(arcs, arcs & (gains > next_best + TIE), gains >= needed - TIE, score, score)

    def _sets(
        self, child: int, chosen: list[int], rest: list[int], slack: float
    ) -> Iterator[tuple[int, ...]]:
        """Yield `chosen` and its supersets whose negative gains total at most `slack`.

        `rest` is best first.
        """
        if len(chosen) <= self.limit:
            yield tuple(sorted(chosen))
        for at, parent in enumerate(rest if len(chosen) < self.limit else ()):
            left = slack + min(0.0, self.gains[parent, child])
            if left < -TIE:
                return
            yield from self._sets(child, [*chosen, parent], rest[at + 1 :], left)

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: Matrix | None = None,
        forbidden: Matrix | None = None,
        most_parents: int | None = None,
    ) -> Families:
        none = np.zeros(self.gains.shape, dtype=bool)
        needed = none if required is None else required
        banned = (none if forbidden is None else forbidden) | np.eye(len(none), dtype=bool)
        scored, room = [], MOST_FAMILIES
        for child, gains in enumerate(self.gains.T.tolist()):
            rest = sorted(np.flatnonzero(~(banned | needed)[:, child]).tolist(), key=lambda at: -gains[at])
            sets = self._sets(child, np.flatnonzero(needed[:, child]).tolist(), rest, slack)
            sets = islice(sets, 0 if (banned & needed)[:, child].any() else room)
            scored.append({parents: math.fsum(gains[at] for at in parents) for parents in sets})
            room -= len(scored[-1])
            if not room:
                raise InputError(
                    f"This needs over {MOST_FAMILIES:,} parent sets. Set max_parents, or select fewer events."
                )
        return as_families(scored)


class WithPatterns(FamilySource):
    """Treats the last variables as patterns.

    A pattern's events are its parents and determine it, so it scores 0.
    """

    def __init__(self, inner: FamilySource, atoms: Mapping[int, Sequence[int]]) -> None:
        self.inner, self.variables = inner, inner.variables
        self.atoms = {pattern: tuple(sorted(events)) for pattern, events in atoms.items()}
        self.events = len(self.variables) - len(atoms)

    def score(self, child: int, parents: Sequence[int]) -> float:
        if child < self.events:
            return self.inner.score(child, parents)
        return 0.0 if tuple(sorted(parents)) == self.atoms[child] else -math.inf

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: Matrix | None = None,
        forbidden: Matrix | None = None,
        most_parents: int | None = None,
    ) -> Families:
        none = np.zeros((len(self.variables),) * 2, dtype=bool)
        needed, banned = (none if matrix is None else matrix for matrix in (required, forbidden))
        pattern = np.arange(len(none)) >= self.events
        own = self.inner.families(budget, slack=slack, required=needed & ~pattern, forbidden=banned | pattern)
        defined = as_families(
            [
                {atoms: 0.0}
                if set(np.flatnonzero(needed[:, at])) <= set(atoms) and not banned[list(atoms), at].any()
                else {}
                for at, atoms in self.atoms.items()
            ]
        )
        count = own.first_family[self.events]
        entries = own.first_parent[count]
        return Families(
            np.concatenate([own.first_family[: self.events], count + defined.first_family]),
            np.concatenate([own.score[:count], defined.score]),
            np.concatenate([own.first_parent[:count], entries + defined.first_parent]),
            np.concatenate([own.parents[:entries], defined.parents]),
            None if own.unscored is None else np.where(pattern, -np.inf, own.unscored),
        )
