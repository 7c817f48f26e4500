"""Bootstrap resampling of a table, and how often a statement survives it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.options import TableOptions
from satcausal.data.table import Table
from satcausal.errors import InputError, require_count, require_known
from satcausal.formats.tables.loading import load_table
from satcausal.knowledge.statements import Formula, ancestor
from satcausal.methods.discover import discover, is_facts
from satcausal.methods.learn import is_score_file, learn
from satcausal.methods.options import ExactOptions
from satcausal.options import known_options, split
from satcausal.parallel import parallel_map, seed_streams

METHODS: dict[str, Any] = {"discover": discover, "learn": learn}
COLUMNS = {"all": "supported", "none": "refuted", "some": "tied", "unknown": "unfinished"}
FEWEST_SUBJECTS = 10  # With fewer time series than this, each is resampled in blocks, and not drawn whole.


def resampled(table: Table, rng: np.random.Generator) -> Table:
    """A bootstrap resample of the independent units (see `resampled_unit`), stratified by environment."""
    if resampled_unit(table) == "subjects":
        drawn = _drawn_subjects(table, rng)
        # A subject that is drawn twice counts as two.
        subjects = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        table = replace(table.with_rows(np.concatenate(drawn)), subjects=subjects)
    else:
        source, strata = np.arange(table.rows), table.environment_of_row
        if table.subjects is not None:
            strata = strata * table.rows + table.subjects
        for rows in _groups(strata):
            source[rows] = rows[_drawn_blocks(len(rows), _block_length(table, len(rows)), rng)]
        table = table.with_rows(source)
    assert table.values is not None
    flat = np.flatnonzero(np.fmin.reduce(table.values) == np.fmax.reduce(table.values)).tolist()
    return replace(table, constant=table.constant.union(flat))


def resampled_unit(table: Table) -> str:
    in_time = bool(table.past) or table.serial
    if table.subjects is not None and (not in_time or table.subjects.max() + 1 >= FEWEST_SUBJECTS):
        return "subjects"
    return "blocks of neighbouring rows" if in_time else "rows"


def _groups(labels: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The rows of each label, in their order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _drawn_subjects(table: Table, rng: np.random.Generator) -> list[NDArray[np.intp]]:
    """The rows of each drawn subject. Subjects are stratified by the environments in which they appear."""
    assert table.subjects is not None
    environment, alike = table.environment_of_row, defaultdict(list)
    for rows in _groups(table.subjects):
        alike[frozenset(environment[rows].tolist())].append(rows)
    return [pool[at] for pool in alike.values() for at in rng.integers(len(pool), size=len(pool))]


def _block_length(table: Table, rows: int) -> int:
    """The block length. Rows with lags carry their own past, so shorter blocks are enough for them."""
    return round(rows ** (1 / 3 if table.past else 1 / 2 if table.serial else 0))


def _drawn_blocks(rows: int, length: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Positions from the circular block bootstrap, in which every row is equally likely."""
    starts = rng.integers(rows, size=-(-rows // length))
    return (starts[:, None] + np.arange(length)).ravel()[:rows] % rows


@known_options
def stability(
    data: Any,
    statements: Iterable[str | Formula] | str | Formula | None = None,
    *,
    method: str = "discover",
    replicates: int = 100,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[ExactOptions],
) -> pd.DataFrame:
    """Solve bootstrap resamples, and count how often each statement holds in the best graphs.

    With `subject`, whole subjects are resampled. A time series is resampled in blocks of rows.

    Parameters
    ----------
    data
        As for the method. It needs rows to resample.
    statements
        As for `query`. By default, `ancestor(a, b)` for every ordered pair.
    method
        "discover" or "learn".
    replicates, seed
        How many resamples to draw, and the seed of the draws.
    workers, scheduler
        The number of local processes, or the address of a Dask scheduler.
    **options
        The method's options. Its time limit applies to each resample.

    Returns
    -------
    DataFrame
        A row for each statement, with the share of resamples in which it holds in all the best graphs
        (`supported`), in none (`refuted`) or in some (`tied`), or in which time ran out (`unfinished`).

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> shares = sc.stability(data, "edge(Smoking, Inflammation)", method="learn", replicates=5)
    >>> shares["supported"].tolist()
    [1.0]
    """
    if method == "sbcn":
        raise InputError("sbcn resamples by itself. Use its option bootstrap.")
    require_known("method", method, METHODS)
    require_count("replicates", replicates, 1)
    reading, solving = split(options, TableOptions)
    table = None if is_facts(data) or is_score_file(data) else load_table(data, **reading)
    if table is None or table.values is None:
        raise InputError("The bootstrap resamples rows, so it needs the table itself.")
    if statements is None:
        pairs = permutations(range(len(table.names)), 2)
        statements = [ancestor(table.names[a], table.names[b]) for a, b in pairs if b not in table.past]
    asked = [statements] if isinstance(statements, str | Formula) else list(statements)
    solve, solving = METHODS[method], solving | {"seed": seed, "progress": False}

    def replicate(stream: np.random.SeedSequence) -> list[str]:
        result = solve(resampled(table, np.random.default_rng(stream)), **solving)
        verdicts = ["unknown"] * len(asked) if result.status == "unknown" else result.in_best_graphs(asked)
        if result.interrupted:
            raise KeyboardInterrupt
        return verdicts

    found = np.array(
        parallel_map(replicate, seed_streams(seed, replicates), workers=workers, scheduler=scheduler)
    )
    shares = {column: (found == verdict).mean(axis=0) for verdict, column in COLUMNS.items()}
    frame = pd.DataFrame({"statement": list(map(str, asked))} | shares)
    note = f"Shares of {replicates:,} resamples of {resampled_unit(table)}, each solved by {method}."
    frame.attrs["notes"] = [*table.notes, note]
    return frame
