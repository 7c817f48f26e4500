"""Tables written for people to open."""

import re
from typing import Any

import pandas as pd

from satcausal.formats.text import SPREADSHEET_FORMULA, PathLike, atomic_writer


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """As CSV, in which no text becomes a spreadsheet's formula."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(SPREADSHEET_FORMULA, cell) else cell

    texts = {
        name: table[name].astype("category").map(inert) for name in table.select_dtypes(exclude="number")
    }
    with atomic_writer(path) as stream:
        table.assign(**texts).rename(columns=inert).to_csv(stream, index=False, lineterminator="\n")
