"""Tetrad's covariance file: the sample size, the names, then the lower triangle."""

import re
from itertools import islice

import numpy as np
import pandas as pd

from satcausal.errors import InputError
from satcausal.formats.tables.delimited import Opener


def read_covariance(open_stream: Opener, file: str) -> pd.DataFrame | None:
    """The matrix, with its sample size in `attrs`; None if the file does not start like one."""
    with open_stream() as stream:
        split = ((number, _cells(line)) for number, line in enumerate(stream, 1))
        lines = ((number, cells) for number, cells in split if cells and not cells[0].startswith(("/", "#")))
        start = list(islice(lines, 3))
        if len(start) < 3:
            return None
        (_, size), (_, names), (_, first) = start
        if len(size) > 1 or not re.fullmatch(r"\d{1,15}", size[0]) or len(names) < 2 or len(first) > 1:
            return None
        rows = [start[2], *islice(lines, len(names))]
    if int(size[0]) < 2:
        raise InputError(f"{file!r}, line {start[0][0]}: the sample size must be at least 2.")
    matrix = _symmetric(rows, len(names), file)
    frame = pd.DataFrame(matrix, index=names, columns=names)
    frame.attrs["sample_size"] = int(size[0])
    return frame


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line), None)
    return list(filter(None, (cell.strip().strip('"') for cell in line.split(separator))))


def _symmetric(rows: list[tuple[int, list[str]]], size: int, file: str) -> np.ndarray:
    if len(rows) != size:
        raise InputError(f"{file!r}, line {rows[-1][0]}: {size:,} names need {size:,} rows of covariances.")
    triangle: list[float] = []
    for count, (number, cells) in enumerate(rows, 1):
        if len(cells) != count:
            raise InputError(f"{file!r}, line {number}: expected {count} covariances, found {len(cells)}.")
        try:
            triangle.extend(map(float, cells))
        except ValueError as error:
            raise InputError(f"{file!r}, line {number}: {error}. Write numbers such as 0.62.") from None
    matrix = np.zeros((size, size))
    matrix[np.tril_indices(size)] = triangle
    return matrix + np.tril(matrix, -1).T
