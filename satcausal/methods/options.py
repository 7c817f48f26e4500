"""The options that each method passes on in `**options`, as types that editors can complete."""

from typing import Any

from satcausal.data.options import TableOptions
from satcausal.methods.option_groups import (
    EngineChoice,
    EvidenceChoice,
    FactChoice,
    GraphChoice,
    ScoreChoice,
    TestChoice,
)


class ScoreOptions(ScoreChoice, TableOptions, total=False):
    """The options that turn a table into local scores."""


class FactOptions(FactChoice, TableOptions, total=False):
    """The options that turn a table into weighted facts."""


class ProblemOptions(ScoreOptions, FactChoice, EvidenceChoice, GraphChoice, total=False):
    """The options that define a problem of `learn` or `discover`."""


class ExactOptions(ProblemOptions, EngineChoice, total=False):
    """All the options of `learn` and `discover` but `seed`, for a caller that has its own."""

    time_limit: float | None


class IdentifiableOptions(EngineChoice, TableOptions, total=False):
    """The options of `learn` that apply to a model which identifies the DAG."""

    max_parents: int | None
    knowledge: Any


class PcOptions(TestChoice, TableOptions, total=False):
    """The options of `pc`, except `knowledge`."""

    time_limit: float | None
