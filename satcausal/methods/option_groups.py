"""Groups of options that are passed on together. `learn`, `discover` and `pc` describe them.

The module `options` adds a table's options. It loads pandas, which a file of scores or facts does not need.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from satcausal.progress import ProgressOption

if TYPE_CHECKING:
    from satcausal.evidence.scores.local import LocalScore


class ScoreChoice(TypedDict, total=False):
    score: "str | Callable[[str, tuple[str, ...]], float] | LocalScore"
    max_parents: int | None
    ess: float | None
    prior_network: Any
    edge_prior: float | Mapping[tuple[str, str], float] | None
    penalty: float | None


class TestChoice(TypedDict, total=False):
    test: Any
    alpha: float
    max_conditioning: int | str | None


class FactChoice(TestChoice, total=False):
    """How a table or an oracle becomes weighted facts."""

    weights: str
    hidden: Iterable[str]
    interventions: Sequence[Iterable[str]] | None


class EvidenceChoice(TypedDict, total=False):
    evidence: str
    max_district: int | None


class GraphChoice(TypedDict, total=False):
    """Which graphs compete, and how independences are read from them."""

    model: str
    knowledge: Any
    separation: str


class EngineChoice(TypedDict, total=False):
    engine: str
    progress: ProgressOption
