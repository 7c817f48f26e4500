"""What is known of one effect, as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from satcausal.effects.estimation.estimates import Interval
from satcausal.graphs.graph import Graph
from satcausal.graphs.paths import Path

FORMAT_VERSION = 1  # of `to_dict`, which --json prints
Names = tuple[str, ...]


class Size(NamedTuple):
    """An estimate with its confidence interval."""

    estimate: float
    interval: Interval  # 95%


class Possibility(NamedTuple):
    """The effect in some of the graphs that the evidence allows."""

    estimate: float
    interval: Interval
    adjustment: Names | None  # None where those graphs have no causal path


class Alternative(NamedTuple):
    """The estimate under another plausible set, with the probability of the graphs that require that set."""

    estimate: float
    interval: Interval
    adjustment: Names | None
    probability: float


class Dose(NamedTuple):
    """The mean outcome if every row had this dose, and its 95% interval."""

    dose: float
    mean: float
    low: float
    high: float


class Sensitivity(NamedTuple):
    """How strong a hidden confounder must be to explain away the estimate, or the nearer end of its interval.

    A robustness value is the share of the remaining variance of both cause and outcome that it must explain.
    An E-value is the risk ratio that it must have with both.
    """

    robustness_value: float
    robustness_value_of_interval: float
    e_value: float | None = None
    e_value_of_interval: float | None = None


class Procedure(NamedTuple):
    """How the estimate was computed."""

    estimator: str  # "covariance", "regression", "weighting" or "partialling"
    learners: Names = ()  # the nonlinear parts of the cross-fitted models
    clusters: str = ""  # what the errors were clustered by
    within: bool = False  # whether each subject was compared with itself
    weights: str = ""  # the column of sampling weights
    censored: bool = False
    left_out: int = 0  # the number of rows dropped for missing values
    reweighted: bool = False  # whether inverse-probability weights made up for them
    incomplete: Names = ()  # the columns that those rows lack
    imputed: Names = ()
    imputations: int = 0
    marked: Names = ()  # the covariates of a trial whose missing values got an indicator


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EffectRecord:
    cause: str
    outcome: str
    identified: bool
    graph: Graph  # the one that `causal_paths` and `open_paths` run in
    # What the graphs say
    learned: bool = False  # whether the graphs come from a result, and were not given by the user
    settled: bool = False  # whether the knowledge makes the set valid, whatever the graph
    randomised: bool = False  # whether the cause was, or the instrument if there is one
    adjustment: Names = ()
    proposed: Names | None = None  # the user's own set
    minimal_sets: tuple[Names, ...] = ()
    instrument: str | None = None
    witness: str | None = None  # an instrument in the probable graphs, used only to bound hidden confounding
    has_path: bool = True  # False if the cause certainly or probably does not affect the outcome
    probability: float | None = None  # that the adjustment is valid; None if the graph is taken as true
    weigh_path: Callable[[], float | None] | None = None  # computes `path_probability`
    causal_paths: tuple[Path, ...] = ()
    open_paths: tuple[Path, ...] = ()  # the paths that prevent identification
    reasons: tuple[str, ...] = ()  # why it is not identified
    remedies: tuple[str, ...] = ()  # what would settle it
    # What the rows say
    measure: str = ""  # of the outcome, in words
    compared: str = ""  # of the cause, in words
    population: str = ""  # in words; empty for all rows
    estimate: float | None = None
    interval: Interval | None = None
    sampling_interval: Interval | None = None  # `interval` before any widening by a witness
    risk_ratio: Size | None = None
    odds_ratio: Size | None = None
    means: Mapping[str, Size] = field(default_factory=dict)  # of the outcome, if all had each level
    contrasts: Mapping[str, Size] = field(default_factory=dict)  # by level, for a cause with more than two
    reference: str | None = None  # the level that the others are compared with
    doses: tuple[Dose, ...] = ()
    first_stage: Size | None = None  # the instrument's effect on the cause
    sensitivity: Sensitivity | None = None
    alternatives: tuple[Alternative, ...] = ()
    possible: tuple[Possibility, ...] = ()
    bounds: Interval | None = None  # the range of an effect that is not identified
    overlap: float | None = None  # the share of rows that have comparable rows in the other group
    influential: tuple[int, ...] = ()  # the positions of rows in the data, from 0
    rows: int | None = None
    procedure: Procedure | None = None
    method: str = ""  # how it was estimated, in words
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def estimand(self) -> str:
        """What `estimate` is, in words."""
        change = (
            f"the change in {self.measure}"
            if self.measure
            else f"the effect of {self.cause} on {self.outcome}"
        )
        moved = (
            self.instrument and f"among those whose {self.cause} is moved by the instrument {self.instrument}"
        )
        return ", ".join(filter(None, [change, self.compared, self.population, moved]))

    @property
    def curve(self) -> pd.DataFrame | None:
        """For a numeric cause: the `mean` outcome at each `dose`, with an interval from `low` to `high`."""
        return pd.DataFrame(self.doses) if self.doses else None

    @cached_property
    def path_probability(self) -> float | None:
        """The probability that a causal path exists. Graphs are sampled now if the estimate needed none."""
        return self.weigh_path() if self.weigh_path else None

    @property
    def is_proposed_invalid(self) -> bool:
        """Whether the user's own set is invalid, although another set is valid."""
        return not self.identified and self.proposed is not None and bool(self.minimal_sets)

    def to_dict(self) -> dict[str, Any]:
        names = [each.name for each in fields(EffectRecord) if each.name not in ("weigh_path", "doses")]
        content = {name: _plain(getattr(self, name)) for name in (*names, "estimand", "path_probability")}
        return {"format_version": FORMAT_VERSION} | content | {"curve": _plain(self.doses) or None}


def _plain(value: Any) -> Any:
    """The value as data that is ready for JSON."""
    if isinstance(value, Graph):
        return value.to_dict()
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, tuple) else value
