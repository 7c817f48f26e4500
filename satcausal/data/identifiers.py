"""Find the columns that name or number the rows or their subjects, and so are not variables."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from satcausal.data.clocks import is_time_title
from satcausal.data.columns import FEW_CODES, FEW_VALUES, Column, as_numbers, hardly_repeats, is_sample_title
from satcausal.data.options import label, listed
from satcausal.data.remedies import Problem

# If a smaller share of the rows repeats an identifier, these are typing errors and not repeated measures.
STRAY_REPEATS = 0.1
_IDENTIFIER = re.compile(
    r"(.*[\W_])?id|(?-i:.*[a-z](ID|Id))|u?subjid|pid|seqn"
    r"|(subj|subject|patient|participant|respondent|person|individual|animal|mouse|donor|sample)"
    r"([\W_]?(id|no|nr|num|number|code|name))?",
    re.IGNORECASE,
)
_COUNTS = re.compile(r"(sample|patient|subject)s$", re.IGNORECASE)


def identifiers(columns: Mapping[str, Column], has_subject: bool, notes: list[str]) -> list[str]:
    """List the columns of names, known by their title or their many words. Refuse one that names subjects."""
    found = []
    for name, column in columns.items():
        is_titled = bool(_IDENTIFIER.fullmatch(name)) or _are_serial_labels(column.levels or ())
        is_text = hardly_repeats(column) and np.isnan(as_numbers((column.levels or ())[:FEW_CODES])).any()
        # A title such as n_patients may head counts, which need not repeat either.
        is_index = is_sample_title(name) and (column.levels is not None or not _COUNTS.search(name))
        if not (is_titled or is_text or is_index):
            continue
        seen = column.values[~np.isnan(column.values)]
        distinct, counts = np.unique(seen, return_counts=True)
        repeats = len(seen) - len(distinct)
        if (seen % 1).any() or (len(distinct) <= FEW_VALUES and (repeats or len(seen) < 3)):
            continue
        if repeats <= STRAY_REPEATS * len(seen) * is_titled or (is_text and not is_titled):
            found.append(name)
            if is_titled and repeats:
                twice = distinct[counts > 1].tolist()
                labels = [column.levels[int(at)] if column.levels else label(at) for at in twice]
                rows = " and ".join(map(str, np.flatnonzero(column.values == twice[0])[:2] + 1))
                notes.append(
                    f"Column {name!r} has the duplicate {listed(labels)}, first in rows {rows}. Every row "
                    "was kept as a sample of its own: check for a slip."
                )
        elif is_titled and has_subject:
            found += [name] * hardly_repeats(column)
        elif is_titled:
            raise Problem(
                f"Column {name!r} looks like an identifier, and its {len(distinct):,} values repeat in "
                f"{len(seen):,} rows. If rows that share one are repeated measures, say so with "
                f"subject={name!r}. Otherwise exclude the column, or name it in types to keep it.",
                subject=name,
            )
    return found


def _are_serial_labels(levels: tuple[str, ...]) -> bool:
    """Whether these are many labels such as P001 and P002, which differ only in their number."""
    return len(levels) > FEW_CODES and len({level.rstrip("0123456789") or level for level in levels}) == 1


def row_numbers(columns: Mapping[str, Column], environment: NDArray[np.intp]) -> list[str]:
    """The columns that number the rows of the table, or of each environment, in whatever order they are."""
    orders = {}
    for name, (cells, levels, _) in columns.items():
        top = cells[:FEW_VALUES]
        if levels is not None or (top % 1 > 0).any() or _has_tie(top, environment[:FEW_VALUES]):
            # The first rows settle most columns.
            continue
        seen = ~np.isnan(cells)  # a blank row has no number
        values, of_row = cells[seen], environment[seen]
        if not len(values) or (is_time_title(name) and values.min() > 1):  # a year may be a cause
            continue
        parts = (values[of_row == at] for at in np.flatnonzero(np.bincount(of_row)))
        if _fill_their_range(values) or all(map(_fill_their_range, parts)):
            orders[name] = np.lexsort([cells, environment]).tobytes()
    return list(orders) if len(set(orders.values())) == 1 else []  # several orders are a table of ranks


def _has_tie(values: NDArray[np.float64], environment: NDArray[np.intp]) -> bool:
    return len(set(zip(values.tolist(), environment.tolist(), strict=True))) < len(values)


def _fill_their_range(values: NDArray[np.float64]) -> bool:
    """Whether the values are whole numbers with no tie, and consecutive or with few holes.

    A shorter run may be the doses of a small experiment. If `FEW_CODES` measured values fill half their
    range, they have a tie in all but 1 case in 10,000.
    """
    span = np.ptp(values) + 1
    if not (FEW_VALUES <= len(values) == span or (FEW_CODES <= len(values) <= span <= 2 * len(values))):
        return False
    return len(np.unique(values)) == len(values) and not (values % 1).any()
