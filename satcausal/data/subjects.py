"""Repeated measures: find each row's subject, and remove or test the subjects' own means."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.missing import is_mark
from satcausal.data.options import label
from satcausal.errors import InputError
from satcausal.regression.least_squares import residuals
from satcausal.regression.scaling import centred, group_means


def read_subjects(frame: pd.DataFrame, subject: str) -> NDArray[np.intp]:
    """A number for each row's subject."""
    codes, distinct = pd.factorize(frame[subject])
    names = np.array([*(label(cell).strip() for cell in distinct.tolist()), ""], dtype=object)
    empty = np.array(list(map(is_mark, names)))[codes]
    if empty.any():
        raise InputError(f"The subject column {subject!r} is empty in row {empty.argmax() + 1}. Fill it in.")
    return pd.factorize(names)[0][codes]


def repeated_measures(subjects: NDArray[np.intp], title: str, notes: list[str]) -> NDArray[np.intp] | None:
    """Number the subjects from 0. Return None if they do not group the rows."""
    distinct, subjects = np.unique(subjects, return_inverse=True)
    if len(distinct) in (1, len(subjects)):
        alike = "the same" if len(distinct) == 1 else "different"
        notes.append(f"The subject {title!r} is {alike} in every row, so it groups nothing.")
        return None
    notes.append(f"The rows are repeated measures of {len(distinct):,} subjects, named by {title!r}.")
    return subjects


def within_contrasts(values: Floats, groups: NDArray[np.intp]) -> tuple[NDArray, NDArray]:
    """Helmert's contrasts: each row less the mean of its group's earlier rows, scaled to a row's variance.

    What a group shares drops out, and the contrasts are uncorrelated. Returns them, and the rows that have
    one: all but the first of each group.
    """
    points = centred(values)
    by_group = pd.DataFrame(points).groupby(groups)
    earlier = by_group.cumcount().to_numpy()
    rows = np.flatnonzero(earlier)
    count = earlier[rows, None]
    own, sums = points[rows], by_group.cumsum().to_numpy()[rows]
    return (own - (sums - own) / count) * np.sqrt(count / (count + 1)), rows


def differ_beyond_the_past(
    points: Floats, past: NDArray[np.bool_], subjects: NDArray[np.intp], level: float
) -> bool:
    """Whether an F test finds that the subjects' means differ by more than the `past` columns explain."""
    from scipy.special import fdtrc  # slow to import, and only a panel of series needs it

    rows, count = len(points), int(subjects.max()) + 1
    within = points - group_means(points, subjects)
    common, own = ((residuals(each[:, ~past], each[:, past]) ** 2).sum(axis=0) for each in (points, within))
    spare = max(rows - count - past.sum(), 1)
    # Subject means also absorb some of a series' own memory, so chance alone gives up to about twice 1.
    ratio = (common - own) / max(count - 1, 1) / np.maximum(own / spare, 1e-12) / 2
    return bool(fdtrc(max(count - 1, 1), spare, ratio.max()) < level / len(ratio))
