"""Refuse continuous columns that determine each other: no method can tell their roles apart."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.data.options import listed
from satcausal.data.remedies import Problem
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.regression.least_squares import as_correlations, determined_columns, keep_their_variance
from satcausal.regression.pieces import Pieces
from satcausal.regression.scaling import centred, unit_columns

TOLERANCE = 1e-10  # a column with a smaller share of its variance left unexplained is determined
CLEARLY_FREE = 10 * TOLERANCE  # a share so far above it that no rounding error matters
ROUNDING = 1e-6  # a share may be this far below zero only because a covariance matrix was rounded
SPARE_ROWS = 3  # with fewer rows to spare, columns are collinear by chance
SAFE_SCALE = 1e100  # the squares of values up to this, and down to its inverse, are ordinary numbers
FEWEST_CASES = 10  # a rule that fewer rows could have broken may hold by chance
FIRST_ROWS = 2000  # so many rows of a long table nearly always show that its columns are not collinear
SKETCH = 32  # random projections of a column; unrelated columns never agree in so many
SAME_SKETCH = 1 - 1e-8  # a cosine; it is looser than `TOLERANCE`, so that the sketches miss no copy
BLOCK = 256  # columns compared with all others at once, which bounds the memory


def refuse_collinear(table: Table) -> None:
    continuous = table.continuous
    if table.values is None:
        assert table.covariance is not None
        _check(
            [table.names[at] for at in continuous],
            table.covariance[np.ix_(continuous, continuous)],
            table.rows,
        )
        return
    for unmeasured in dict.fromkeys(each.unmeasured for each in table.environments) or [frozenset()]:
        columns = [at for at in continuous if at not in unmeasured]
        present = [at for at in columns if at not in table.past]
        past = [at for at in columns if at in table.past]
        # The last column of a set is blamed, and only a present one can be excluded.
        for some in (present, past + present) if past else (present,):
            if len(some) > 1:
                _check_values([table.names[at] for at in some], table.values, some)


def _check_values(names: list[str], values: Floats, columns: list[int]) -> None:
    largest = np.maximum(values.max(axis=0), -values.min(axis=0))[columns]  # NaN if a value is missing
    complete = np.ones(len(values), bool)
    for at in np.flatnonzero(np.isnan(largest)).tolist():
        column = values[:, columns[at]]
        largest[at] = np.fmax.reduce(np.abs(column))
        complete &= ~np.isnan(column)
    _refuse_extreme_units(names, largest)
    rows = np.flatnonzero(complete)
    if len(rows) < len(names) + SPARE_ROWS:
        own = values[:, columns]
        filled = centred(own)
        if len(rows) < len(values):
            filled[:, (~np.isnan(own)).sum(axis=0) < FEWEST_CASES] = 0
        _refuse_copied_columns(names, filled.T)
        return

    def products(some: Indices) -> Floats:
        points = Pieces(
            len(some), len(columns), lambda part: values.T[np.ix_(np.asarray(columns), some[part])].T
        )
        return points.centred().products()

    # Columns that differ in some rows differ in all, so a long table seldom needs a full pass.
    if not (len(rows) >= 2 * FIRST_ROWS and keep_their_variance(products(rows[:FIRST_ROWS]), CLEARLY_FREE)):
        _check(names, products(rows), len(rows))


def _refuse_extreme_units(names: Sequence[str], largest: Floats) -> None:
    if extreme := np.flatnonzero((largest <= 1 / SAFE_SCALE) | (largest >= SAFE_SCALE)).tolist():
        raise InputError(
            f"The values of {listed(names[at] for at in extreme)} are too large or too small to work with. "
            "Rescale them, or take logarithms."
        )


def _check(names: Sequence[str], covariance: Floats, rows: int) -> None:
    """Regress each column on those before it, and refuse one that they determine."""
    if keep_their_variance(covariance, CLEARLY_FREE):
        return
    varying = np.flatnonzero(covariance.diagonal() > 0).tolist()
    names, correlation = [names[at] for at in varying], as_correlations(covariance[np.ix_(varying, varying)])
    if rows >= 2 + SPARE_ROWS:
        _refuse_copies(names, correlation)
    if rows < len(names) + SPARE_ROWS:
        return
    for found in determined_columns(correlation, TOLERANCE):
        name = names[found.column]
        if found.unexplained < -ROUNDING:
            raise InputError(f"No data have this covariance matrix: check the entries of {name!r}.")
        others = listed(names[at] for at in compress(found.predictors, np.abs(found.slopes) > TOLERANCE**0.5))
        raise Problem(
            f"Column {name!r} is a linear function of {others}. Exclude one of them.", exclude=[name]
        )


def _refuse_copies(names: Sequence[str], correlation: Floats) -> None:
    for a, b in np.argwhere(np.triu(np.abs(1 - correlation**2) < TOLERANCE, 1))[:1]:
        raise copies_error(names[a], names[b])


def _refuse_copied_columns(names: Sequence[str], columns: Floats) -> None:
    """For wide tables: compare short sketches of the columns, and in full only those that agree."""
    if columns.shape[1] < 2 + SPARE_ROWS:
        return
    units = unit_columns(columns.T)
    sketches = units.T @ np.random.default_rng(0).normal(size=(len(units), SKETCH))
    sketches /= np.maximum(np.linalg.norm(sketches, axis=1, keepdims=True), np.finfo(float).tiny)
    for a, b in pairs_where(
        lambda some, later: np.abs(sketches[some] @ sketches[later].T) > SAME_SKETCH, len(names)
    ):
        if 1 - (units[:, a] @ units[:, b]) ** 2 < TOLERANCE:
            raise copies_error(names[a], names[b])


def copies_error(first: str, second: str) -> InputError:
    return Problem(
        f"Columns {first!r} and {second!r} are copies, up to scale. Exclude one of them.", exclude=[second]
    )


def pairs_where(holds: Callable[[slice, slice], NDArray[np.bool_]], count: int) -> Iterator[tuple[int, int]]:
    """Yield the pairs a < b that `holds` marks. It takes two slices of columns, and returns a matrix."""
    for start in range(0, count, BLOCK):
        marked = holds(slice(start, start + BLOCK), slice(start, None))
        for position in np.flatnonzero(marked).tolist():
            a, b = divmod(position, count - start)
            if a < b:
                yield start + a, start + b
