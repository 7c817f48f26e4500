"""All that a method passes on in `**options`, as types that editors can complete."""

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
    """From a table to its local scores."""


class FactOptions(FactChoice, TableOptions, total=False):
    """From a table to its weighted facts."""


class ProblemOptions(ScoreOptions, FactChoice, EvidenceChoice, GraphChoice, total=False):
    """From a table to the problem of `learn` or of `discover`."""


class ExactOptions(ProblemOptions, EngineChoice, total=False):
    """From a table to the result of `learn` or of `discover`, for a caller that has its own seed."""

    time_limit: float | None


class IdentifiableOptions(EngineChoice, TableOptions, total=False):
    """Those of `learn` that apply to a model which identifies the DAG."""

    max_parents: int | None
    knowledge: Any


class PcOptions(TestChoice, TableOptions, total=False):
    """From a table to the result of `pc`."""

    time_limit: float | None
