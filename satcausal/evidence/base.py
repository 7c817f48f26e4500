"""The interface of all evidence: the cost of a graph, allowed edges, equivalence, explanation and storage."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.errors import InputError
from satcausal.graphs.graph import Graph, Matrix

if TYPE_CHECKING:
    from satcausal.evidence.basis import Basis

Reasons = list[tuple[str, float]]  # pieces of evidence in words, each with its weight
DETECTABLE_DECIMALS = 6  # stored for each pair; more would only enlarge a wide table's file


class EdgeLimits(NamedTuple):
    """The edges that the model and the kinds of variables allow, before any knowledge."""

    may_cause: Matrix
    must_cause: Matrix
    may_confound: Matrix

    @classmethod
    def of_model(cls, model: str, size: int) -> Self:
        pairs = ~np.eye(size, dtype=bool)
        return cls(pairs, np.zeros_like(pairs), pairs & (model != "dag"))

    def admit(self, graph: Graph) -> bool:
        surplus = graph.directed & ~self.may_cause | graph.bidirected & ~self.may_confound
        return not (surplus | self.must_cause & ~graph.directed).any()


class Equivalence(NamedTuple):
    """Which graphs the evidence cannot tell apart."""

    has_classes: bool  # whether a CPDAG, or with `by_mag` a PAG, represents an equivalence class
    classes_tie: bool = False  # the evidence prefers no member of a class to another
    by_mag: bool = False  # graphs are compared by their maximal ancestral graphs, not by their own edges
    targets: tuple[frozenset[str], ...] = ()  # per experiment, the variables intervened on
    context: tuple[str, ...] = ()  # intervention nodes


class TestCounts(NamedTuple):
    run: int
    independent: int


class LinkStatistics(NamedTuple):
    """For each of some pairs, a statistic that follows χ² if the two are independent."""

    statistic: NDArray[np.float64]
    freedom: NDArray[Any]  # its degrees of freedom
    rows: NDArray[Any]  # the effective sample size


# Takes a child, its parents and other variables. Tests the child's link with each of them, parents first.
LinkTests = Callable[[int, Sequence[int], Sequence[int]], LinkStatistics | None]


class Misfit(NamedTuple):
    """How far the tests of a graph's absent links depart from chance. The defaults describe a true model."""

    inflation: float = 1.0  # the factor by which the test statistics exceed their null distribution
    weak_share: float = 0.0  # the probability that an absent link is in truth a weak one


class Evidence(ABC):
    """What the data say about graphs. A new kind needs `variables` and `cost`; the rest has defaults."""

    kind: ClassVar[str] = ""  # its key in `engines.table.SOLVERS` and `storage.problems.READERS`
    maximised: ClassVar[bool] = False  # users see minus the cost, as a score

    variables: tuple[str, ...]
    in_nats: bool = False  # whether costs are natural logs of likelihoods or odds
    threshold: float = 0.0  # the margin that a verdict needs by default
    isolated: tuple[str, ...] = ()  # constant columns: no edge may touch them
    notes: tuple[str, ...] = ()
    basis: "Basis | None" = None  # how the table was modelled, for `result.reading`
    breaks_ties: bool = False  # equivalent graphs cost differently, but only as an artefact of the score
    # Nonlinear terms and unequal variances give equivalent graphs different costs. That proves no direction.
    uses_shape: bool = False
    # The edge prior that the default score includes. Unlike those terms, it may favour a direction.
    edge_log_odds: NDArray[np.float64] | None = None
    beyond_separations: bool = False  # the cost also uses constraints that hold only in linear models
    arrow_margin: float = 0.0  # the lead that an arrow needs over graphs with the same links and without it
    clipped: tuple[str, ...] = ()  # censored variables, where a difference between directions is an artefact
    resolution: float = 0.0  # a difference in cost up to this may be due to rounding in a score file
    # Stored evidence may omit graphs, but only if they are more than this much worse than the best.
    margin: float = math.inf
    # Per pair, or one entry for all: the smallest partial correlation that the sample has power to detect.
    detectable: NDArray[np.float64] | None = None
    # The goodness-of-fit tests that verdicts allow for, or their result. By default the model is trusted.
    misfit: LinkTests | Misfit = Misfit()

    @abstractmethod
    def cost(self, graph: Graph, separation: str = "sigma") -> float:
        """The graph's cost. Lower is better, and infinity rules the graph out.

        Engines' answers are checked against it, so it must share no code with them.
        """

    @property
    def needs_probability(self) -> bool:
        """Whether a verdict needs a high probability as well as a margin, as under the default evidence."""
        return self.detectable is not None

    @property
    def heaviest_weight(self) -> float:
        """The largest finite weight that the user gave. Callers check that it does not swamp the others."""
        return 0.0

    def edge_limits(self, model: str) -> EdgeLimits:
        limits = EdgeLimits.of_model(model, len(self.variables))
        constant = list(map(self.variables.index, self.isolated))
        for allowed in (limits.may_cause, limits.may_confound):
            allowed[constant] = allowed[:, constant] = False
        return limits

    def equivalence(self, model: str) -> Equivalence:
        """By default, any two graphs may cost differently."""
        return Equivalence(has_classes=model == "dag")

    def prefers_direction(self, a: int, b: int, shared_parents: Sequence[int]) -> float:
        """How much better a --> b fits than b --> a. It is 0 without an identifiable model or a prior."""
        log_odds = self.edge_log_odds
        return 0.0 if log_odds is None else float(log_odds[a, b] - log_odds[b, a])

    def differences(self, graph_for: Graph, graph_against: Graph, separation: str) -> Reasons:
        """The pieces on which two graphs differ. Their weights sum to how much less `graph_for` costs."""
        return [("the evidence", self.cost(graph_against, separation) - self.cost(graph_for, separation))]

    def certainties(self) -> list[int]:
        """Identifiers of the hard constraints, simplest first. They are used to explain a conflict."""
        return []

    def certainty_text(self, certainty: int) -> str:
        """One of the `certainties` in words."""
        return f"certainty {certainty}"

    def keeping(self, certainties: Sequence[int]) -> "Evidence":
        """A copy of the evidence whose only hard constraints are these `certainties`."""
        return self

    @property
    def test_counts(self) -> TestCounts | None:
        """None unless the evidence is a list of independence tests."""
        return None

    def overruled(self, graph: Graph, separation: str) -> Sequence[Any]:
        """The `Fact`s that the graph contradicts, heaviest first."""
        raise InputError("This evidence scores whole graphs, so it overrules no tests.")

    def stored(self) -> dict[str, Any]:
        """What the kind's reader needs besides `variables`, `notes` and `in_nats`, as JSON with no rows."""
        raise InputError("This kind of evidence has no stored form.")

    def stored_detectable(self) -> dict[str, Any]:
        """`detectable` for storage, as one number if all pairs share it."""
        if self.detectable is None or not self.detectable.size:
            return {}
        sizes = np.round(self.detectable, DETECTABLE_DECIMALS)
        return {"detectable": sizes.tolist() if np.ptp(sizes) else float(sizes.flat[0])}


def kind_of(data: object) -> str | None:
    """The kind of evidence that `data` is, or None if it is a table."""
    return data.kind if isinstance(data, Evidence) else None
