"""Find which rows belong to which experimental condition, and what each condition intervened on."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.options import UNKNOWN, TableOptions, as_list, as_names, label, listed
from satcausal.data.table import Environment
from satcausal.errors import InputError, require_known

OBSERVATIONAL = "observational"


class Condition(NamedTuple):
    name: str
    targets: tuple[str, ...] | None = ()  # None if unknown
    unmeasured: frozenset[str] = frozenset()


class Design(NamedTuple):
    """How the rows were gathered: under which conditions, from which subjects and at which times."""

    conditions: Sequence[Condition]
    of_row: NDArray[np.intp]  # each row's position in `conditions`
    columns: tuple[str, ...] = ()  # those of the source that name the conditions
    subjects: NDArray[np.intp] | None = None
    source_rows: NDArray[np.intp] | None = None  # as in `Table`
    ticks: NDArray[np.float64] | None = None  # with lags, each row's time

    def with_rows(self, rows: NDArray[np.intp]) -> "Design":
        return self._replace(
            of_row=self.of_row[rows],
            subjects=None if self.subjects is None else self.subjects[rows],
            source_rows=rows if self.source_rows is None else self.source_rows[rows],
            ticks=None if self.ticks is None else self.ticks[rows],
        )


def read_design(frame: pd.DataFrame, parts: Mapping[str, pd.DataFrame], options: TableOptions) -> Design:
    """Split `frame`, the `parts` one below the other, by part, environment column and target column."""
    environment, targets = options.get("environment"), options.get("targets")
    names = dict.fromkeys(as_list(frame.columns))
    conditions = [
        Condition(name, (), frozenset(names) - set(as_list(part.columns))) for name, part in parts.items()
    ]
    design = Design(conditions, np.repeat(np.arange(len(parts)), [len(part) for part in parts.values()]))
    if environment is not None:
        require_known("environment column", label(environment), names)
        cells = frame[label(environment)]
        if cells.isna().any():
            row = cells.isna().argmax() + 1
            raise InputError(f"The environment column {environment!r} is empty in row {row}. Fill it in.")
        design = _split(design, cells, None)
    if isinstance(targets, str) and (targets != UNKNOWN or targets in names):
        require_known("targets file or column", targets, names)
        return _split(design, frame[targets], names)
    if targets is None and options.get("intervention"):
        raise InputError("intervention says how the targets were set, so it needs targets too.")
    if targets is None and environment is None and (len(parts) == 1 or any(c.unmeasured for c in conditions)):
        return design
    return design._replace(conditions=_with_targets(design.conditions, targets, names))


def _split(design: Design, cells: pd.Series, variables: Collection[str] | None) -> Design:
    """Divide each condition by a column, which holds names or, given the `variables`, targets."""
    codes, distinct = pd.factorize(cells)
    texts = [*(label(cell).strip() for cell in distinct.tolist()), ""]
    meanings = [(text,) if variables is None else parse_targets(text, variables) for text in texts]
    first = {meaning: at for at, meaning in reversed(list(enumerate(meanings)))}
    codes = np.array([first[meaning] for meaning in meanings])[codes]
    of_row, pairs = pd.factorize(design.of_row * len(texts) + codes)
    conditions = []
    for pair in pairs.tolist():
        whole, meaning = design.conditions[pair // len(texts)], meanings[pair % len(texts)]
        name = UNKNOWN if meaning is None else "+".join(meaning) or OBSERVATIONAL
        name = f"{whole.name}/{name}" if len(design.conditions) > 1 else name
        conditions.append(Condition(name, () if variables is None else meaning, whole.unmeasured))
    return Design(conditions, of_row, (*design.columns, str(cells.name)))


def parse_targets(value: Any, variables: Collection[str]) -> tuple[str, ...] | None:
    """The variables that a cell or list names, or None for "unknown". A whole name is never split."""
    found: set[str] = set()
    for text in as_names(value):
        if text in variables and text:
            found.add(text)
        elif text.casefold() == UNKNOWN:
            return None
        elif text.casefold() not in ("none", OBSERVATIONAL):
            for piece in map(str.strip, re.split("[;,|]", text)):
                found.update([piece] if piece in variables and piece else piece.split())
    for name in sorted(found):
        require_known("intervention target", name, variables)
    return tuple(sorted(found))


def _with_targets(conditions: Sequence[Condition], targets: Any, names: Collection[str]) -> list[Condition]:
    if len(conditions) == 1 and not conditions[0].name:
        raise InputError("These targets need conditions to belong to: give environment=, or several tables.")
    if targets is None or isinstance(targets, str):
        return [conditions[0], *(condition._replace(targets=None) for condition in conditions[1:])]
    known = [condition.name for condition in conditions]
    if isinstance(targets, pd.Series):  # from a file, which may describe more conditions than the table has
        for name in known:
            if name not in targets.index:
                raise InputError(f"The targets file has no row for the environment {name!r}. Add one.")
        targets = {name: targets.loc[[name]].dropna().tolist() for name in known}
    if isinstance(targets, Sequence) and len(targets) == len(known):
        targets = dict(zip(known, targets, strict=True))
    if not isinstance(targets, Mapping):
        raise InputError(f"targets must map each of the environments {listed(known)} to its variables.")
    by_name = {}
    for key, value in targets.items():
        require_known("environment", label(key), known)
        by_name[label(key)] = parse_targets(value, names)
    return [condition._replace(targets=by_name.get(condition.name, ())) for condition in conditions]


def environments(
    design: Design, names: Sequence[str], soft: bool, notes: list[str]
) -> tuple[Environment, ...]:
    """The table's environments, over the columns that it kept."""
    if len(design.conditions) == 1 and design.conditions[0].targets == ():
        return ()
    position = {name: at for at, name in enumerate(names)}
    sizes = np.bincount(design.of_row, minlength=len(design.conditions))
    groups = np.split(np.argsort(design.of_row, kind="stable"), np.cumsum(sizes)[:-1])
    found = []
    for (name, targets, unmeasured), rows in zip(design.conditions, groups, strict=True):
        if not len(rows):
            raise InputError(f"The environment {name!r} has no usable rows. Remove it or fill its cells.")
        outside = [target for target in targets or () if target not in position]
        if outside:
            notes.append(
                f"{name!r} acts on {listed(outside)}, left out here, so its effects count as unknown."
            )
        hit = frozenset(position[target] for target in targets or () if target in position)
        intervened, changed = (frozenset[int](), hit) if soft else (hit, frozenset[int]())
        absent = frozenset(position[column] for column in unmeasured if column in position)
        found.append(
            Environment(name, rows, intervened, changed, absent, targets is not None and not outside)
        )
    notes.append(_describe(found, names))
    return tuple(found)


def _describe(found: Sequence[Environment], names: Sequence[str], at_most: int = 12) -> str:
    def describe(environment: Environment) -> str:
        details = [f"{len(environment.rows):,} rows"]
        roles = {
            "sets": environment.intervened,
            "changes": environment.changed,
            "lacks": environment.unmeasured,
        }
        details += [f"{verb} {listed(names[at] for at in sorted(of))}" for verb, of in roles.items() if of]
        details += [] if environment.targets_known else ["targets unknown"]
        return f"{environment.name} ({'; '.join(details)})"

    more = f" and {len(found) - at_most:,} more" if len(found) > at_most else ""
    return f"Environments: {', '.join(map(describe, found[:at_most]))}{more}."
