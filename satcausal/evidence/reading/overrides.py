"""Check that the options which override the default's choices can apply to this table."""

import numpy as np

from satcausal.arrays import Flags
from satcausal.data.options import OVERRIDES, listed
from satcausal.data.table import Table
from satcausal.errors import InputError, require_known
from satcausal.evidence.reading.hot_deck import recorded_share
from satcausal.evidence.reading.latent import rule_each_other_out
from satcausal.evidence.reading.sample import is_cut
from satcausal.evidence.reading.scales import LOGGED, asked_scales

FEWEST_RECORDED = 0.5  # with more missing values, imputed ones would outweigh the counts
NO_ORDINAL = "no column is ordinal or two-valued"


def check_overrides(table: Table) -> None:
    options = table.options
    for name in filter(options.get, OVERRIDES):
        if table.values is None:
            raise InputError(f"{name} needs the rows of the data, and a covariance matrix has none.")
    if options.get("scales"):
        _check_scales(table)
    causes = {
        "ordinal": against_polychoric if options.get("ordinal") == "polychoric" else _lacks_ordinal,
        "categories": against_counts if options.get("categories") == "counts" else _lacks_categories,
        "shifts": _lacks_environments,
    }
    for name, cause_in in causes.items():
        if options.get(name) and (cause := cause_in(table)):
            raise InputError(f"{name}={options[name]!r} cannot apply, because {cause}. Leave it out.")


def _check_scales(table: Table) -> None:
    assert table.values is not None
    scales, types = table.options["scales"], table.types
    if isinstance(scales, str) and table.is_categorical:
        raise InputError("scales needs a continuous column. Leave it out, or set types='continuous'.")
    for name in () if isinstance(scales, str) else scales:
        require_known("column", name, (*table.names, *table.left_out))
        if types.get(name, "continuous") != "continuous":
            raise InputError(
                f"scales is for continuous columns, and {name!r} is {types[name]}. "
                "Leave it out, or declare it continuous in types."
            )
    for at, scale in asked_scales(table).items():
        if scale == LOGGED and (least := np.nanmin(table.values[:, at])) <= 0:
            raise InputError(
                f"Column {table.names[at]!r} holds {least:g}, which has no logarithm. "
                "Shift the column, or give it the scale 'ranks'."
            )


def _lacks_ordinal(table: Table) -> str | None:
    return None if cut_columns(table) else NO_ORDINAL


def _lacks_categories(table: Table) -> str | None:
    return None if any(table.levels) else "no column is categorical"


def _lacks_environments(table: Table) -> str | None:
    return None if table.environments else "the table has no environments"


def cut_columns(table: Table) -> list[int]:
    """List the ordinal and two-valued columns."""
    return [at for at in range(len(table.names)) if is_cut(table, at)]


def against_polychoric(table: Table, among: Flags | None = None) -> str | None:
    """Say why the polychoric model cannot apply to the columns `among` these. None means that it can."""
    assert table.values is not None
    if not (cut := [at for at in cut_columns(table) if among is None or among[at]]):
        return NO_ORDINAL
    if table.environments or table.subjects is not None or table.time_terms:
        return "the polychoric model needs one sample, with no environments, subjects or trends"
    if rule_each_other_out(table.values, [at for at in cut if len(table.levels[at] or ()) == 2]):
        return "a value of one two-valued column rules out a value of another"
    return None


def against_counts(table: Table) -> str | None:
    """Say why the table cannot be judged by contingency tables. None means that it can."""
    if not table.is_categorical:
        return f"these columns are continuous: {listed(table.names[at] for at in table.continuous)}"
    if table.subjects is not None or table.past:
        return "counts need independent rows, with no subject or lags"
    if table.serial:
        return "neighbouring rows resemble each other, and lags=0 does not say that their order means nothing"
    return "too many values are missing" if recorded_share(table) < FEWEST_RECORDED else None
