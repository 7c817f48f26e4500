"""G² and χ² tests of categorical columns, and a Bayes factor that sparse tables cannot inflate.

The Bayes factor holds the margins of each stratum (each observed value of the conditioning set) fixed.
Under independence the table is then hypergeometric; under dependence every table with those margins is
equally likely (Crook and Good 1980). A stratum whose margins allow one table only therefore adds nothing.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from satcausal.arrays import Words
from satcausal.compiled import jit
from satcausal.data.table import Table
from satcausal.evidence.counting import Counts, Sets, as_sets, lexical_order
from satcausal.evidence.independence.base import (
    MIN_ROWS,
    Columns,
    IndependenceTest,
    Outcomes,
)
from satcausal.evidence.independence.tails import log_chi2_tail
from satcausal.evidence.kernels.dense_bits import cross, level_bits, strata
from satcausal.evidence.kernels.rows import refine, workspace
from satcausal.evidence.kernels.terms import n_log_n_terms

G2, CHI2, ADJUSTED_DF, LOG_BAYES = range(4)  # the sums that each test accumulates over its strata
# Up to this many cells in a table and levels in a column, bit vectors beat a pass over the rows.
SMALL_TABLE, FEW_LEVELS = 512, 16


@jit
def _log_table_count(totals: NDArray, others: NDArray, rows: int, log_factorial: NDArray) -> float:
    """An estimate of the log of the number of tables with these margins (Jerdee, Kirkley and Newman 2024)."""
    count, squares, log_count = len(totals), 0.0, 0.0
    for other in others:
        squares += other * other
        log_count += log_factorial[other + count - 1] - log_factorial[other] - log_factorial[count - 1]
    alpha = (rows * (rows - 1.0) + (rows * rows - squares) / count) / (squares - rows)
    for total in totals:
        log_count += math.lgamma(total + alpha) - log_factorial[total]
    log_count -= count * math.lgamma(alpha)
    return log_count - math.lgamma(rows + count * alpha) + math.lgamma(count * alpha) + log_factorial[rows]


@jit
def _add_stratum(
    cells: NDArray, found: int, margins: NDArray, terms: NDArray, bayes: bool, sums: NDArray
) -> None:
    """Add one stratum's statistics to `sums`. Its cells are `cells[:found]`, each (x, y, count).

    `margins` is scratch space. Its first two rows hold the totals of x and y, and are left at zero.
    """
    n_log_n, log_factorial = terms[0], terms[1]
    rows = 0
    for at in range(found):
        margins[0, cells[at, 0]] += cells[at, 2]
        margins[1, cells[at, 1]] += cells[at, 2]
        rows += cells[at, 2]
    information, pearson, surprise = n_log_n[rows], -1.0, log_factorial[rows]
    for at in range(found):
        count = cells[at, 2]
        information += n_log_n[count]
        surprise += log_factorial[count]  # minus the log of the hypergeometric probability
        pearson += count * count / (margins[0, cells[at, 0]] * margins[1, cells[at, 1]])
    height = width = 0
    for at in range(found):  # move the totals that are not zero to the last two rows of `margins`
        for axis in range(2):
            total = margins[axis, cells[at, axis]]
            if total:
                information -= n_log_n[total]
                surprise -= log_factorial[total]
                margins[axis, cells[at, axis]], margins[2 + axis, width if axis else height] = 0, total
                height, width = height + 1 - axis, width + axis
    if height < 2 or width < 2:
        return
    sums[G2] += 2 * information
    sums[CHI2] += rows * pearson
    sums[ADJUSTED_DF] += (height - 1) * (width - 1)
    if not bayes or height == rows or width == rows:  # totals of 1 make all tables equally likely anyway
        return
    down, across = margins[2, :height], margins[3, :width]
    if height == 2 and width == 2:  # the number of tables is then known exactly
        sums[LOG_BAYES] += surprise - math.log(min(down[0], down[1], across[0], across[1]) + 1)
    else:  # the estimate is not symmetric, so average its two orientations
        both = _log_table_count(down, across, rows, log_factorial)
        both += _log_table_count(across, down, rows, log_factorial)
        sums[LOG_BAYES] += surprise - both / 2


@jit
def _sort_rows(stratum: NDArray, count: int, order: NDArray, ends: NDArray) -> None:
    """Counting sort: list the rows by stratum in `order`, and the end of each stratum in `ends`."""
    for at in range(count + 1):
        ends[at] = 0
    for row in range(len(stratum)):
        ends[stratum[row] + 1] += 1
    for at in range(count):
        ends[at + 1] += ends[at]
    for row in range(len(stratum)):
        order[ends[stratum[row]]] = row
        ends[stratum[row]] += 1


@jit
def _statistics(
    codes: NDArray, levels: NDArray, x: Columns, y: Columns, given: Sets, terms: NDArray, bayes: bool
) -> NDArray:
    """The four sums of each test. Consecutive tests share the strata of their sets' common prefix."""
    rows, width, most = codes.shape[1], given.shape[1], 1
    for count in levels:
        most = max(most, count)
    sums, space = np.zeros((len(x), 4)), workspace(rows)
    stratum, counted = np.zeros((width + 1, rows), np.int32), np.ones(width + 1, np.int64)
    order, ends, is_sorted = np.empty(rows, np.int64), np.empty(rows + 1, np.int64), False
    counts, cells = np.zeros(max(rows, most * most), np.int64), np.empty((rows + 1, 3), np.int64)
    margins, last_depth = np.zeros((4, most), np.int64), 0
    for test in range(len(x)):
        # 1. Find each row's stratum.
        depth, shared = 0, test > 0
        while depth < width and given[test, depth] >= 0:
            column = given[test, depth]
            shared = shared and column == given[test - 1, depth]
            if not shared:
                counted[depth + 1] = refine(
                    stratum[depth], counted[depth], codes[column], levels[column], stratum[depth + 1], space
                )
            depth += 1
        is_sorted, last_depth = is_sorted and shared and depth == last_depth, depth
        of_row, a, b, height, across = (
            stratum[depth],
            codes[x[test]],
            codes[y[test]],
            levels[x[test]],
            levels[y[test]],
        )
        # 2. Count all strata at once if their tables are small, and otherwise sort the rows by stratum.
        dense = counted[depth] * height * across <= rows  # then one pass fills every stratum's table
        if dense:
            for row in range(rows):
                counts[np.uint64((of_row[row] * height + a[row]) * across + b[row])] += 1
        elif not is_sorted:
            _sort_rows(of_row, counted[depth], order, ends)
            is_sorted = True
        # 3. List each stratum's nonzero cells, and add its statistics.
        for each in range(counted[depth]):
            found, offset = 0, each * height * across if dense else 0
            if dense:
                for i in range(height):
                    for j in range(across):
                        cells[found, 0], cells[found, 1] = i, j
                        found += counts[offset + i * across + j] > 0
            else:
                for at in range(ends[each - 1] if each else 0, ends[each]):
                    i, j = a[order[at]], b[order[at]]
                    cells[found, 0], cells[found, 1] = i, j
                    found += counts[i * across + j] == 0
                    counts[i * across + j] += 1
            for at in range(found):
                slot = offset + cells[at, 0] * across + cells[at, 1]
                cells[at, 2], counts[slot] = counts[slot], 0
            if found > 1:
                _add_stratum(cells, found, margins, terms, bayes, sums[test])
    return sums


@jit
def _small_statistics(
    bits: Words, first: NDArray, x: Columns, y: Columns, given: Sets, terms: NDArray, bayes: bool
) -> NDArray:
    """`_statistics` for tables of at most `SMALL_TABLE` cells, counted on bit vectors."""
    sums, space = np.zeros((len(x), 4)), np.empty((2, SMALL_TABLE + 1, bits.shape[1]), np.int64)
    table, cells = np.empty((FEW_LEVELS, FEW_LEVELS), np.int64), np.empty((SMALL_TABLE + 1, 3), np.int64)
    margins = np.zeros((4, FEW_LEVELS), np.int64)
    for test in range(len(x)):
        masks, count = strata(bits, first, given[test], space)
        down, across = (first[x[test]], first[x[test] + 1]), (first[y[test]], first[y[test] + 1])
        for each in range(count):
            cross(bits, masks[each], down, across, table)
            found = 0
            for i in range(down[1] - down[0]):
                for j in range(across[1] - across[0]):
                    cells[found, 0], cells[found, 1], cells[found, 2] = i, j, table[i, j]
                    found += table[i, j] > 0
            if found > 1:
                _add_stratum(cells, found, margins, terms, bayes, sums[test])
    return sums


class ContingencyTest(IndependenceTest):
    """G², or with `pearson` χ². `adjusted` counts degrees of freedom in each stratum's observed margins."""

    def __init__(self, table: Table, pearson: bool = False, adjusted: bool = False) -> None:
        self.names, self._pearson, self._adjusted = table.names, pearson, adjusted
        self.counts = Counts.of(table)
        self._observed = np.array(
            [np.count_nonzero(np.bincount(codes)) for codes in self.counts.codes] + [1.0]
        )
        self._bits = level_bits(self.counts.codes, self.counts.levels, FEW_LEVELS)
        self._sizes = np.append(np.where(self.counts.levels > FEW_LEVELS, np.inf, self.counts.levels), 1.0)
        largest = table.rows + int(self.counts.levels.max())
        self._terms = np.stack([n_log_n_terms(largest), gammaln(np.arange(largest + 1) + 1.0)])

    def _sums(self, x: Columns, y: Columns, given: Sets) -> NDArray:
        """The four sums of each test: by bit vectors for small tables, and row by row for the others."""
        size, sums = self._sizes, np.empty((len(x), 4))
        small = size[x] * size[y] * size[given].prod(axis=1) <= SMALL_TABLE
        if small.all():
            return _small_statistics(*self._bits, x, y, given, self._terms, self.bayes)
        sums[small] = _small_statistics(
            *self._bits, x[small], y[small], as_sets(given[small]), self._terms, self.bayes
        )
        at, counts = np.flatnonzero(~small)[lexical_order(given[~small])], self.counts
        sums[at] = _statistics(
            counts.codes, counts.levels, x[at], y[at], as_sets(given[at]), self._terms, self.bayes
        )
        return sums

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        sums, rows = self._sums(x, y, given), self.counts.rows
        statistic, df = np.maximum(sums[:, CHI2 if self._pearson else G2], 0), sums[:, ADJUSTED_DF].copy()
        if not self._adjusted:
            df = (self._observed[x] - 1) * (self._observed[y] - 1) * self._observed[given].prod(axis=1)
        # With more degrees of freedom than rows, the p-value would be near 1 whatever the data.
        log_p = log_chi2_tail(statistic, np.where(df > rows, np.nan, df))
        outcomes = Outcomes(statistic, df, log_p, sums[:, LOG_BAYES])
        return outcomes.only((sums[:, ADJUSTED_DF] > 0) & (rows >= MIN_ROWS))
