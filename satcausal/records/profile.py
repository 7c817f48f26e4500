"""Summaries of the table for figures and reports: each column's values, each edge's sign, and the fit.

A saved result keeps these in place of the rows.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from satcausal.arrays import Floats
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.independence.catalogue import make_test
from satcausal.evidence.reading.record import Term
from satcausal.graphs.bitsets import ancestor_sets, members, reachable, rows_of, union
from satcausal.graphs.graph import Graph
from satcausal.records.signs import arrow_signs

WIDEST = 300  # variables. No figure or page can show more.
# These two bound the time that the check of fit takes. Beyond them, it tests evenly spaced pairs.
MOST_TESTS = 5000
MOST_CELLS_TESTED = 2e8  # rows times tests, for tests that pass over every row
MOST_LISTED = 20  # failed tests that are kept for the report
LEVEL = 0.05  # the conventional significance level


class FailedTest(NamedTuple):
    """`a` and `b` are dependent, although the graph says that `given` separates them."""

    a: str
    b: str
    given: Sequence[str]
    pvalue: float


class FitCheck(NamedTuple):
    """Tests of the independences that a graph implies, one for each unlinked pair."""

    tested: int
    rejected: int  # at `LEVEL`, with no correction
    contradicted: int  # at `LEVEL`, with Bonferroni's correction
    worst: Sequence[FailedTest]


class Profile:
    """Each summary is computed on first use, or was loaded. `terms` come from the result's reading."""

    def __init__(
        self, table: Table | None, graph: Graph | None, summary: Graph, terms: Sequence[Term] = ()
    ) -> None:
        self._table = table if table is not None and len(table.names) <= WIDEST else None
        self._graph, self._summary, self._terms = graph, summary, terms

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        profile, fit = cls(None, None, Graph(())), content["fit"]
        if fit is not None:
            worst = [FailedTest(str(a), str(b), list(map(str, given)), float(p)) for a, b, given, p in fit[3]]
            fit = FitCheck(int(fit[0]), int(fit[1]), int(fit[2]), worst)
        # Version 2 kept the values in a list of columns.
        values = (
            content["values"] if "values" in content else {each[0]: each[2] for each in content["columns"]}
        )
        vars(profile).update(
            values={str(name): str(words) for name, words in values.items()},
            counted_levels={str(name): str(level) for name, level in content["counted_levels"].items()},
            signs={(str(a), str(b)): int(sign) for a, b, sign in content["signs"]},
            fit=fit,
        )
        return profile

    def to_dict(self) -> dict[str, Any]:
        signs = [[*pair, sign] for pair, sign in self.signs.items()]
        return {"values": self.values, "counted_levels": self.counted_levels, "fit": self.fit, "signs": signs}

    @cached_property
    def counted_levels(self) -> dict[str, str]:
        """For each binary column, the level that is coded as 1. Signs refer to it."""
        pairs = zip(self._table.names, self._table.levels, strict=True) if self._table else ()
        return {name: levels[1] for name, levels in pairs if levels and len(levels) == 2}

    @cached_property
    def values(self) -> dict[str, str]:
        """For each column that varies, its levels or its median and quartiles, as text."""
        if self._table is None or self._table.values is None:
            return {}
        columns = zip(self._table.names, self._table.levels, self._table.values.T, strict=True)
        return {
            name: listed(levels) if levels else _quartiles(values)
            for at, (name, levels, values) in enumerate(columns)
            if at not in self._table.constant
        }

    @cached_property
    def signs(self) -> dict[tuple[str, str], int]:
        """For each arrow with a clear monotone effect, 1 if it is increasing and -1 if it is decreasing."""
        if self._table is None or self._graph is None:
            return {}
        return dict(arrow_signs(self._table, self._graph, self._summary, self._terms))

    @cached_property
    def fit(self) -> FitCheck | None:
        if self._table is None or self._graph is None or not self._graph.is_acyclic:
            return None
        try:
            return _fit_check(self._table, self._graph)
        except InputError:  # the default test refuses a few tables that a named score takes
            return None


def _quartiles(values: Floats) -> str:
    return "median {1:.4g}, quartiles {0:.4g} and {2:.4g}".format(*np.nanpercentile(values, [25, 50, 75]))


def _implied_independences(table: Table, graph: Graph) -> Iterator[tuple[int, int, list[int]]]:
    """Yield `(a, b, given)` for each separable pair: `given` is b's Markov blanket among their ancestors."""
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
    """Test the implied independences. With experiments, use only the largest observational environment."""
    from satcausal.evidence.independence.base import sub_table

    claims, names = list(_implied_independences(table, graph)), table.names
    if table.environments:
        observed = [
            each for each in table.environments if each.targets_known and not each.intervened | each.changed
        ]
        if not observed or (largest := max(observed, key=lambda each: len(each.rows))).unmeasured:
            return None
        table = sub_table(table, largest.rows, np.arange(len(names)))
    if not claims:
        return FitCheck(0, 0, 0, [])
    test = make_test(table, bayes=False)
    most = MOST_TESTS if test.cheap else min(MOST_TESTS, int(MOST_CELLS_TESTED // table.rows) + 1)
    claims = claims[:: math.ceil(len(claims) / most)]
    first, second, sets = zip(*claims, strict=True)
    width = max(1, *map(len, sets))
    log_p = test(first, second, [given + [-1] * (width - len(given)) for given in sets]).log_p
    pvalues, tested = np.exp(np.nan_to_num(log_p, neginf=-1e3)), int((~np.isnan(log_p)).sum())
    failing = [at for at in np.argsort(pvalues).tolist() if pvalues[at] * max(tested, 1) < LEVEL]
    worst = [
        FailedTest(
            names[first[at]], names[second[at]], [names[each] for each in sets[at]], float(pvalues[at])
        )
        for at in failing[:MOST_LISTED]
    ]
    return FitCheck(tested, int((pvalues < LEVEL).sum()), len(failing), worst)
