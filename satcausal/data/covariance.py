"""Turn a covariance or correlation matrix into a checked `Table`."""

import numpy as np
import pandas as pd

from satcausal.data.collinearity import refuse_collinear
from satcausal.data.columns import encode
from satcausal.data.names import chosen_columns, declared_types, require_names, with_text_names
from satcausal.data.options import TableOptions, label
from satcausal.data.table import Table, constant_note
from satcausal.errors import InputError

ASYMMETRY = 1e-6  # on the scale of a correlation; a smaller difference across the diagonal is rounding
_ABOUT_ROWS = (
    *("missing", "missing_values", "transform", "frequency", "subject", "lags"),
    *("environment", "targets", "intervention"),
)


def table_from_covariance(frame: pd.DataFrame, sample_size: int, options: TableOptions) -> Table:
    """Check a covariance or correlation matrix, whole or as its lower triangle."""
    for option in _ABOUT_ROWS:
        if options.get(option) is not None:
            raise InputError(f"{option} needs the rows of the data, and a covariance matrix has none.")
    frame = with_text_names(frame)
    if frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    every = list(frame.columns)
    if len(frame) != len(every):
        raise InputError(
            f"sample_size is for a square covariance matrix, and this table has {len(frame):,} rows and "
            f"{len(every):,} columns. Leave it out for rows of data."
        )
    if set(declared_types(every, options).values()) - {"continuous"}:
        raise InputError("A covariance matrix describes continuous columns only. Leave out types.")
    if sorted(map(label, frame.index)) == sorted(every):
        frame = frame.set_axis(list(map(label, frame.index))).loc[every]
    matrix = np.column_stack([encode(frame[name], "continuous").values for name in every])
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    scale = np.sqrt(np.abs(matrix.diagonal()))
    is_symmetric = np.abs(matrix - matrix.T) <= ASYMMETRY * np.outer(scale, scale)
    wrong = ~is_symmetric | np.diag(matrix.diagonal() < 0)
    for a, b in np.argwhere(wrong)[:1]:
        raise InputError(
            f"The covariance of {every[a]!r} and {every[b]!r} is {matrix[a, b]:g}. The matrix must be "
            "complete and symmetric, with no negative variance."
        )
    names = chosen_columns(every, options)
    require_names(names)
    chosen = [every.index(name) for name in names]
    constant = [name for name, at in zip(names, chosen, strict=True) if not scale[at]]
    table = Table(
        names=tuple(names),
        levels=(None,) * len(names),
        rows=int(sample_size),
        values=None,
        covariance=((matrix + matrix.T) / 2)[np.ix_(chosen, chosen)],
        constant=frozenset(map(names.index, constant)),
        left_out=tuple(sorted(set(every) - set(names))),
        notes=(f"Read as the covariance matrix of {sample_size:,} rows.", *constant_note(constant)),
    )
    refuse_collinear(table)
    return table
