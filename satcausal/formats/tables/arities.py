"""GOBNILP's and benchpress's data files, whose first row gives each column's number of categories."""

from functools import cache

import numpy as np
import pandas as pd

CERTAIN_ROWS = 20  # in a shorter table, a sample may match the counts by chance


def starts_with_arities(frame: pd.DataFrame, expected: bool) -> bool:
    """Whether the first row counts the categories. Less proof is needed where that is `expected`."""
    first = pd.to_numeric(frame.iloc[0].astype(str), errors="coerce").to_numpy(dtype=float)
    counts = np.isfinite(first) & (first >= 1) & (first == first.round())
    if not counts.all():  # an added column, such as remarks, has no count; the others must then prove it
        return expected and counts.sum() > 1 and starts_with_arities(frame.loc[:, counts], expected=False)
    worded, exact = [], []
    for arity, (_, column) in zip(first, frame.items(), strict=True):
        levels = pd.unique(column.to_numpy()[1:])
        levels = levels[pd.notna(levels)]
        numbers = np.asarray(pd.to_numeric(levels, errors="coerce"), dtype=float)
        words = np.isnan(numbers).all()
        codes = ((numbers >= 0) & (numbers < arity) & (numbers == numbers.round())).all()
        fits = 0 < len(levels) <= arity or (expected and words)  # a misspelt word adds a level
        if not fits or not (words or codes or (expected and len(levels) == arity)):
            return False
        worded.append(words)
        exact.append(len(levels) == arity if words else numbers.min() == 0 and numbers.max() == arity - 1)
    if expected or frame.shape[1] == 1:
        return expected
    return all(worded) or (all(exact) and (any(worded) or len(frame) > CERTAIN_ROWS))


def without_arities(frame: pd.DataFrame) -> pd.DataFrame:
    """The samples, with every column categorical."""
    dtype_of = cache(pd.CategoricalDtype)  # making one costs more than coding a column, and most are alike
    coded = (pd.factorize(column.to_numpy()[1:], sort=True) for _, column in frame.items())
    columns = {
        at: pd.Categorical.from_codes(codes, dtype=dtype_of(tuple(levels.tolist())), validate=False)
        for at, (codes, levels) in enumerate(coded)
    }
    return pd.DataFrame(columns, copy=False).set_axis(frame.columns, axis=1)
