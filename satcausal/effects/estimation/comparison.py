"""What an effect compares: which values of the cause, in whom, and on which scale of the outcome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from satcausal.arrays import Flags, Floats
from satcausal.data.columns import as_numbers
from satcausal.data.missing import is_no_answer
from satcausal.data.options import as_names, label, listed
from satcausal.data.table import Table
from satcausal.effects.estimation.rows import level_numbers, numbers_of
from satcausal.errors import InputError, require_known

GROUPS = ("treated", "untreated")
# Words that mark a level as the reference, or as the treatment or event. Alphabetical order would make
# placebo the treatment, and survival the event. Every output names the levels that were chosen.
_BASELINE = re.compile(
    r"(no|non|not|never|without)([\W_].*)?|non\w+|un(treated|exposed|vaccinated|affected)|false"
    r"|(control|ctrl|placebo|sham|vehicle|usual|standard|baseline|reference|wait.?list)s?([\W_].*)?"
    r"|obs(ervation)?|absent|neg(ative)?|alive|living|surviv(ed|or)|healthy|normal|benign|censored"
    r"|wild.?type|wt|before|pre|off",
    re.IGNORECASE,
)
_ACTIVE = re.compile(
    r"yes|true|treat(ed|ment)?|drug|active|intervention|exposed|case|event|dead|died|death|deceased",
    re.IGNORECASE,
)


class Extra(NamedTuple):
    """A column of the study's design, with a value for each row of the table."""

    name: str
    values: Floats


@dataclass(frozen=True)
class Request:
    """The options of `effect` that concern estimation."""

    contrast: Sequence[Any] | None = None
    event: Any = None
    group: str | None = None  # of `GROUPS`
    subgroup: Extra | None = None
    weights: Extra | None = None
    time: Extra | None = None
    horizon: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Comparison:
    """A request resolved against a table. `cause` and `outcome` are column positions."""

    table: Table
    cause: int
    outcome: int
    request: Request
    levels: tuple[int, int] | None = None  # a level of the cause and its reference; None for a number
    doses: tuple[float, float] | None = None  # likewise for a number; None for its slope
    event: int | None = None  # the level of the outcome whose risk is measured

    @property
    def among(self) -> int | None:
        """The level of the cause that defines the target population; None for all rows."""
        return (
            None
            if self.request.group is None or not self.levels
            else self.levels[GROUPS.index(self.request.group)]
        )

    def level_name(self, level: float) -> str:
        return (self.table.levels[self.cause] or ())[int(level)]

    @property
    def compared(self) -> str:
        name = self.table.names[self.cause]
        if self.levels:
            return "{} = {} against {}".format(name, *map(self.level_name, self.levels))
        return "{} = {:g} against {:g}".format(name, *self.doses) if self.doses else f"per unit of {name}"

    @property
    def measure(self) -> str:
        table, request = self.table, self.request
        name, levels = table.names[self.outcome], table.levels[self.outcome]
        if self.event is not None and levels:
            by = f" by {request.time.name} = {request.horizon:g}" if request.time else ""
            return f"the risk of {name} = {levels[self.event]}{by}"
        in_steps = levels and level_numbers(table, self.outcome) is None
        return f"the mean of {name}" + (", in steps of its scale" if in_steps else "")

    @property
    def population(self) -> str:
        """The target population in words. Empty if it is all the rows, unweighted."""
        request, parts = self.request, []
        if self.among is not None:
            cause = self.table.names[self.cause]
            parts.append(f"among the {request.group} ({cause} = {self.level_name(self.among)})")
        if request.subgroup:
            parts.append(f"in {request.subgroup.name}")
        if request.weights:
            parts.append(f"in the population that {request.weights.name} represents")
        return ", ".join(parts)

    def outcomes(self) -> Floats:
        """The outcome as numbers. A refusal to answer counts as a missing value."""
        values, levels = numbers_of(self.table, self.outcome), self.table.levels[self.outcome]
        if self.event is None or not levels or self.table.values is None:
            return values
        codes = self.table.values[:, self.outcome]
        return np.where(np.isin(codes, [self.event, *_answers(levels)]), codes == self.event, np.nan)

    def causes(self) -> Floats:
        assert self.table.values is not None
        return self.table.values[:, self.cause] if self.levels else numbers_of(self.table, self.cause)

    def chosen(self) -> Flags:
        """The rows that are in the subgroup, and have a positive weight."""
        extras = [each.values > 0 for each in (self.request.subgroup, self.request.weights) if each]
        return np.all([np.ones(self.table.rows, dtype=bool), *extras], axis=0)


def comparison_for(table: Table, cause: int, outcome: int, request: Request) -> Comparison:
    for column in cause, outcome:
        if column in table.constant:
            raise InputError(f"{table.names[column]!r} is constant, so the data say nothing of its effects.")
    levels, doses = _contrast(table, cause, request.contrast)
    if request.group and not levels:
        raise InputError(
            f"{table.names[cause]!r} is a number, so no rows are the {request.group}. Leave out population, "
            "or give it a Boolean Series that picks the rows."
        )
    return Comparison(table, cause, outcome, request, levels, doses, _event(table, outcome, request))


def _answers(levels: Sequence[str]) -> list[int]:
    """The positions of the levels other than refusals such as "don't know", or all if under two remain."""
    given = [at for at, level in enumerate(levels) if not is_no_answer(level)]
    return given if len(given) > 1 else list(range(len(levels)))


def default_levels(levels: Sequence[str]) -> tuple[int, int]:
    """The level to compare and its reference: the last and the first, unless their words say otherwise."""

    def activity(at: int) -> int:
        word = levels[at].strip()
        return bool(_ACTIVE.fullmatch(word)) - bool(_BASELINE.fullmatch(word))

    ranked = sorted(_answers(levels), key=activity)
    return ranked[-1], ranked[0]


def _event(table: Table, outcome: int, request: Request) -> int | None:
    """The level of the outcome whose risk is measured. None if its mean is measured."""
    name, levels = table.names[outcome], table.levels[outcome] or ()
    is_binary = len(_answers(levels)) == 2
    if request.time and not is_binary:
        raise InputError(
            f"With time, the outcome marks whether the event was seen, and {name!r} does not have two "
            "values. Make a yes/no column for it."
        )
    if request.event is not None:
        if not levels:
            raise InputError(
                f"event is for an outcome of categories, and {name!r} is continuous. Leave it out."
            )
        require_known(f"level of {name}", label(request.event), levels)
        return levels.index(label(request.event))
    if levels and not is_binary and outcome not in table.ordinal and level_numbers(table, outcome) is None:
        raise InputError(
            f"The outcome {name!r} holds the unordered categories {listed(levels, 4)}. Name the one of "
            "interest with event, or give their order in types."
        )
    return default_levels(levels)[0] if is_binary else None


def _contrast(
    table: Table, cause: int, contrast: Sequence[Any] | None
) -> tuple[tuple[int, int] | None, tuple[float, float] | None]:
    """Two levels, or two doses, or neither for a slope."""
    name, levels = table.names[cause], table.levels[cause] or ()
    is_scale = not levels or (len(levels) > 2 and level_numbers(table, cause) is not None)
    if contrast is None:
        is_slope = not levels or (is_scale and cause in table.ordinal)
        return None if is_slope else default_levels(levels), None
    pair = as_names(contrast)
    if len(set(pair)) != 2 or len(pair) != 2:
        example = f", such as {levels[1::-1]}" if levels else ""
        raise InputError(f"contrast must be two different values of {name!r}{example}.")
    if not is_scale or set(pair) <= set(levels):
        for each in pair:
            require_known(f"level of {name}", each, levels)
        return (levels.index(pair[0]), levels.index(pair[1])), None
    doses = as_numbers(tuple(pair))
    if not np.isfinite(doses).all() or doses[0] == doses[1]:
        raise InputError(f"{name!r} is a number, so contrast must be two numbers, not {listed(pair)}.")
    return None, (float(doses[0]), float(doses[1]))
