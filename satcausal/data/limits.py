"""Refuse a table that is too large, before the steps that can be neither interrupted nor done in part."""

from satcausal.data.table import Table
from satcausal.errors import OutOfTime
from satcausal.memory import require_memory

MAX_COLUMNS = 20_000  # their correlations alone take 3 GB
# These were measured from loading to the start of a search.
BYTES_PER_CELL = 20  # two copies of the values, and a few columns to work in
BYTES_PER_PAIR = 80  # ten matrices over the columns
SECONDS_PER_PAIR, SECONDS_PER_PAIR_AND_ROW = 2e-7, 5e-11
LEAST_SECONDS = 3.0  # a shorter time limit is overrun, since a late answer is then better than none


def require_room_to_load(rows: int, columns: int) -> None:
    require_memory(BYTES_PER_CELL * rows * columns, f"a table of {rows:,} rows and {columns:,} columns")


def require_room_to_search(table: Table, time_limit: float | None) -> None:
    """Refuse a table whose pairs of columns, which every method compares, need too much memory or time."""
    columns, rows = len(table.names), 0 if table.values is None else table.rows
    require_memory(BYTES_PER_PAIR * columns**2, f"a search over {columns:,} columns")
    seconds = columns**2 * (SECONDS_PER_PAIR + SECONDS_PER_PAIR_AND_ROW * rows)
    if time_limit is not None and seconds > max(time_limit, LEAST_SECONDS):
        raise OutOfTime(
            f"Comparing all pairs of {columns:,} columns takes about {seconds:,.0f} s before a search can "
            f"start, and time_limit is {time_limit:g}. Raise it, or choose fewer columns."
        )
