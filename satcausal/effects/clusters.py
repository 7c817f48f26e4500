"""Recognise a cluster-randomised trial, in which whole villages, schools or clinics got one treatment."""

from dataclasses import replace

import numpy as np

from satcausal.arrays import Floats, Indices
from satcausal.data.table import Table
from satcausal.effects.question import Question


def with_randomised_units(table: Table, question: Question, descendants: int) -> tuple[Table, list[str]]:
    """The table with the randomised groups as its subjects, and the names of the columns that mark them.

    A category that is not among the cause's `descendants` can fix it only if its levels were randomised. Of
    several nested ones, that with the fewest levels makes the clusters, in place of any finer subjects.
    """
    if table.values is None or not question.is_randomised(question.cause):
        return table, []
    cause = table.values[:, table.names.index(question.cause)]
    later = question.named(descendants & ~question.before)
    earlier = {*question.variables} - {*later, question.cause, question.outcome}
    groups = {
        name: np.unique(table.values[:, at], return_inverse=True, equal_nan=False)[1]
        for at, name in enumerate(table.names)
        if table.levels[at] and name in earlier
    }
    if table.subjects is not None and (subject := table.options.get("subject")) in earlier:
        groups[subject] = table.subjects
    units = [name for name, own in groups.items() if _is_constant_within(cause, own)]
    if units:
        table = replace(table, subjects=min((groups[name] for name in units), key=np.max))
    return table, units


def _is_constant_within(values: Floats, groups: Indices) -> bool:
    """Groups must mostly have several rows, as a single row is constant anyway."""
    seen = ~np.isnan(values)
    count = len(np.unique(groups[seen]))
    pairs = np.unique(np.column_stack([groups[seen], values[seen]]), axis=0)
    return len(pairs) == count and 2 * count <= seen.sum()
