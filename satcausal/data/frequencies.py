"""Expand rows that each stand for several samples, as a column of frequencies says."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.columns import encode
from satcausal.errors import InputError, require_known

MAX_REPEATED_CELLS = 50_000_000  # the expanded table then takes 400 MB


def repeated_rows(frame: pd.DataFrame, frequency: str, variables: int, notes: list[str]) -> NDArray[np.intp]:
    """Repeat each row's position as often as the column `frequency` says."""
    require_known("frequency column", frequency, list(frame.columns))
    counts = encode(frame[frequency], "continuous").values
    wrong = ~((counts >= 0) & (counts % 1 == 0))
    if wrong.any():
        row = int(wrong.argmax())
        found = "is empty" if np.isnan(counts[row]) else f"holds {counts[row]:g}"
        raise InputError(
            f"The frequency column {frequency!r} {found} in row {row + 1}. "
            "Give each row its number of samples: a whole number of at least 0, not a weight or a share. "
            "Sampling weights belong in effect's option weights."
        )
    total, most = counts.sum(), MAX_REPEATED_CELLS // variables
    if not 2 <= total <= most:
        raise InputError(
            f"The frequency column {frequency!r} adds up to {total:,.0f} samples. With {variables:,} "
            f"variables it must be from 2 to {most:,}. Check the column, or use a share of the samples."
        )
    notes.append(
        f"By their frequency {frequency!r}, {len(counts):,} rows stand for {total:,.0f} samples. "
        "If these are sampling weights, give them to effect as weights: counts make every answer too sure."
    )
    return np.repeat(np.arange(len(counts)), counts.astype(np.intp))
