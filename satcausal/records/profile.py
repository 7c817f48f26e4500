"""What the table says about a graph, for figures and reports: its columns, its signs, and how well it fits.

A saved result keeps these in place of the rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.independence.catalogue import make_test
from satcausal.evidence.reading.choice import SCALE_NOTES, read
from satcausal.evidence.reading.columns import normal_scores
from satcausal.graphs.bitsets import ancestor_sets, members, reachable, rows_of, union
from satcausal.graphs.graph import Graph

WIDEST = 300  # variables. No figure or page can show more.
ROWS_FOR_SIGNS = 20_000  # a link that needs more to show its sign is too weak to matter
CLEAR_SIGN = 2.0  # standard errors; a link with less is weak, or rises and falls
MOST_CELLS_TESTED = 2e8  # rows times tests, where each test counts the rows
MOST_TESTS, MOST_LISTED, LEVEL = 5000, 20, 0.05


class ColumnReading(NamedTuple):
    name: str
    read_as: str
    values: str  # its levels, or its median and quartiles
    gaps: int


class Misfit(NamedTuple):
    a: str
    b: str
    given: Sequence[str]
    pvalue: float


class FitCheck(NamedTuple):
    """Tests of the independences that a graph implies, one for each unlinked pair."""

    tested: int
    rejected: int  # at `LEVEL`, each by itself
    contradicted: int  # at `LEVEL`, after allowing for their number
    worst: Sequence[Misfit]


class Profile:
    """Each part is worked out on first use, or was loaded. `notes` are the result's."""

    def __init__(self, table: Table | None, graph: Graph | None, notes: Sequence[str] = ()) -> None:
        self._table = table if table is not None and len(table.names) <= WIDEST else None
        self._graph, self._notes = graph, notes

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        profile, fit = cls(None, None), content["fit"]
        if fit is not None:
            worst = [Misfit(str(a), str(b), list(map(str, given)), float(p)) for a, b, given, p in fit[3]]
            fit = FitCheck(int(fit[0]), int(fit[1]), int(fit[2]), worst)
        vars(profile).update(
            rows=int(content["rows"]),
            columns=[
                ColumnReading(str(a), str(b), str(c), int(gaps)) for a, b, c, gaps in content["columns"]
            ],
            constant=tuple(map(str, content["constant"])),
            counted_levels={str(name): str(level) for name, level in content["counted_levels"].items()},
            signs={(str(a), str(b)): int(sign) for a, b, sign in content["signs"]},
            fit=fit,
        )
        return profile

    def to_dict(self) -> dict[str, Any]:
        parts = ("rows", "columns", "constant", "counted_levels", "fit")
        signs = [[*pair, sign] for pair, sign in self.signs.items()]
        return {name: getattr(self, name) for name in parts} | {"signs": signs}

    @cached_property
    def rows(self) -> int:
        return self._table.rows if self._table else 0

    @cached_property
    def constant(self) -> tuple[str, ...]:
        return tuple(self._table.names[at] for at in sorted(self._table.constant)) if self._table else ()

    @cached_property
    def counted_levels(self) -> dict[str, str]:
        """Of each two-valued column, the level that counts as the higher."""
        pairs = zip(self._table.names, self._table.levels, strict=True) if self._table else ()
        return {name: levels[1] for name, levels in pairs if levels and len(levels) == 2}

    @cached_property
    def columns(self) -> list[ColumnReading]:
        if self._table is None:
            return []
        chosen = read(self._table)
        # A named score or test takes the columns as they are, and then the result lacks the reading's notes.
        scales = chosen.scales if set(chosen.notes) <= set(self._notes) else {}
        how = {name: SCALE_NOTES[scale] for name, scale in scales.items()}
        return [_reading(self._table, at, how.get(name)) for at, name in enumerate(self._table.names)]

    @cached_property
    def signs(self) -> dict[tuple[str, str], int]:
        """For each arrow between ordered columns, 1 or -1 if it is clear given the target's other parents."""
        if self._table is None or self._graph is None:
            return {}
        return dict(_signs(self._table, self._graph))

    @cached_property
    def fit(self) -> FitCheck | None:
        if self._table is None or self._graph is None or not self._graph.is_acyclic:
            return None
        try:
            return _fit_check(self._table, self._graph)
        except InputError:  # the default test refuses a few tables that a named score takes
            return None


def _reading(table: Table, at: int, scale: str | None) -> ColumnReading:
    name, levels = table.names[at], table.levels[at]
    if table.values is None:
        return ColumnReading(name, "a measurement, known by its covariances", "", 0)
    values = table.values[:, at]
    gaps = int(np.isnan(values).sum())
    if at in table.constant:
        return ColumnReading(name, "a constant, left unconnected", "", gaps)
    if levels is None:
        quartiles = "median {1:.4g}, quartiles {0:.4g} and {2:.4g}".format(
            *np.nanpercentile(values, [25, 50, 75])
        )
        scale = scale or ("in logarithms" if table.options.get("transform") else "as recorded")
        return ColumnReading(name, f"a measurement, {scale.replace('their', 'its')}", quartiles, gaps)
    kind = "two values" if len(levels) == 2 else "ordered grades" if at in table.ordinal else "categories"
    return ColumnReading(name, kind, listed(levels), gaps)


def _signs(table: Table, graph: Graph) -> Iterator[tuple[tuple[str, str], int]]:
    position = {name: at for at, name in enumerate(table.names)}
    for child in filter(position.__contains__, graph.nodes):
        parents = [name for name in graph.parents(child) if name in position]
        if parents and _is_ordered(table, position[child]):
            columns = [position[name] for name in (*parents, child)]
            scores = _partial_scores(table, columns)
            for name, column, score in zip(parents, columns, scores, strict=False):
                if _is_ordered(table, column) and abs(score) > CLEAR_SIGN:
                    yield (name, child), int(np.sign(score))


def _is_ordered(table: Table, at: int) -> bool:
    return len(table.levels[at] or ()) <= 2 or at in table.ordinal


def _partial_scores(table: Table, columns: list[int]) -> np.ndarray:
    """For each column but the last, its slope in standard errors when the last is regressed on them all."""
    first = list(range(len(columns)))
    if table.values is None:
        assert table.covariance is not None
        covariance, rows = table.covariance[np.ix_(columns, columns)], table.rows
    else:
        acted_on = [each.rows for each in table.environments if columns[-1] in each.intervened]
        kept = np.setdiff1d(np.arange(table.rows), np.concatenate([[], *acted_on])).astype(np.intp)
        values = table.values[np.ix_(kept[:: 1 + len(kept) // ROWS_FOR_SIGNS], np.array(columns))]
        features = [
            [normal_scores(own)] if _is_ordered(table, at) else [own == level for level in np.unique(own)[1:]]
            for at, own in zip(columns, values.T, strict=True)
        ]
        points = np.array([row for block in features for row in block], dtype=float).T
        complete = ~np.isnan(values).any(axis=1)
        if complete.sum() <= points.shape[1] + 1:
            return np.zeros(len(columns) - 1)
        covariance, rows = np.cov(points[complete].T), int(complete.sum())
        first = np.cumsum([0, *map(len, features)])[:-1].tolist()
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    precision = np.linalg.inv(covariance / np.outer(scale, scale) + 1e-9 * np.eye(len(scale)))
    partial = -precision[-1] / np.sqrt(precision.diagonal() * precision[-1, -1])
    return np.asarray(partial[first[:-1]] * np.sqrt(rows))


def _implied_independences(table: Table, graph: Graph) -> Iterator[tuple[int, int, list[int]]]:
    """For each pair that can be separated, the later one's Markov blanket among the ancestors of both."""
    names = set(table.names)
    graph = Graph(table.names, [edge for edge in graph.edges if {edge.source, edge.target} <= names])
    parents, partners = rows_of(graph.directed.T), rows_of(graph.bidirected)
    ancestors = ancestor_sets(parents)
    assert ancestors is not None
    for a, b in combinations([at for at in range(len(names)) if at not in table.constant], 2):
        if ancestors[a] >> b & 1 or b in table.past:
            a, b = b, a
        among = ancestors[a] | ancestors[b]
        district = reachable(partners, 1 << b, among) & among
        blanket = (district | union(parents, district)) & ~(1 << b)
        if b not in table.past and not blanket >> a & 1:
            yield a, b, list(members(blanket))


def _fit_check(table: Table, graph: Graph) -> FitCheck | None:
    from satcausal.evidence.independence.base import sub_table

    claims, names = list(_implied_independences(table, graph)), table.names
    if table.environments:
        plain = [
            each for each in table.environments if each.targets_known and not each.intervened | each.changed
        ]
        if not plain or (largest := max(plain, key=lambda each: len(each.rows))).unmeasured:
            return None
        table = sub_table(table, largest.rows, np.arange(len(names)))
    if not claims:
        return FitCheck(0, 0, 0, [])
    test = make_test(table, bayes=False)
    most = MOST_TESTS if test.cheap else min(MOST_TESTS, int(MOST_CELLS_TESTED // table.rows) + 1)
    claims = claims[:: -(-len(claims) // most)]
    first, second, sets = zip(*claims, strict=True)
    width = max(1, *map(len, sets))
    log_p = test(first, second, [given + [-1] * (width - len(given)) for given in sets]).log_p
    pvalues, tested = np.exp(np.nan_to_num(log_p, neginf=-1e3)), int((~np.isnan(log_p)).sum())
    failing = [at for at in np.argsort(pvalues).tolist() if pvalues[at] * max(tested, 1) < LEVEL]
    worst = [
        Misfit(names[first[at]], names[second[at]], [names[each] for each in sets[at]], float(pvalues[at]))
        for at in failing[:MOST_LISTED]
    ]
    return FitCheck(tested, int((pvalues < LEVEL).sum()), len(failing), worst)
