"""Experiments in a score: the rows that inform each mechanism, and intervention nodes for unknown targets."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from satcausal.data.table import Table

Regime = tuple[int, ...]  # environments in which a variable has one mechanism
AnyTable = TypeVar("AnyTable", bound=Table)


def with_intervention_nodes(table: AnyTable) -> AnyTable:
    """The table with an indicator column for each environment whose targets are unknown.

    If all are unknown, the first environment is the baseline and gets none.
    """
    unknown = [environment for environment in table.environments if not environment.targets_known]
    if len(unknown) == len(table.environments):
        unknown = unknown[1:]
    if not unknown:
        return table
    assert table.values is not None
    names, values = list(table.names), np.zeros((table.rows, len(table.names) + len(unknown)), order="F")
    values[:, : len(names)] = table.values
    for environment in unknown:
        name = f"I_{environment.name}"
        while name in names:
            name += "_"
        values[environment.rows, len(names)] = 1
        names.append(name)
    levels = (*table.levels, *[("0", "1")] * len(unknown))
    return replace(table, names=tuple(names), levels=levels, values=values)


def regimes(table: Table, child: int) -> tuple[Regime, ...]:
    """The environments of the child's usual mechanism, then those of each changed one.

    Environments with a hard intervention on the child are left out, since they say nothing of its mechanism.
    """
    if not table.environments:
        return ((),)
    natural = [(at, each) for at, each in enumerate(table.environments) if child not in each.intervened]
    usual = tuple(at for at, each in natural if child not in each.changed)
    changed = tuple((at,) for at, each in natural if child in each.changed)
    return (usual, *changed) if usual else changed


def rows_of(table: Table, regime: Regime) -> NDArray[np.intp] | None:
    """The rows of these environments, or None if that is all rows."""
    if len(regime) == len(table.environments):
        return None
    return np.concatenate([table.environments[at].rows for at in regime])
