"""Weighted (in)dependence statements, and the weight of those that a graph violates."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.evidence.base import EdgeLimits, Equivalence, Evidence, Reasons, TestCounts
from satcausal.evidence.finite import require_numbers
from satcausal.graphs.graph import Graph
from satcausal.graphs.separation import connected, manipulate

if TYPE_CHECKING:
    from satcausal.evidence.basis import Basis

MAX_VARIABLES = 62  # a set of variables is a bit mask in one signed 64-bit word
MAX_FACTS = 5_000_000  # limits memory: the arrays alone take 41 bytes a fact
STORED_COLUMNS = ("x", "y", "given", "intervened", "independent")  # whole numbers; the weights go beside them


class Fact(NamedTuple):
    """The statement that `x` and `y` are independent, or dependent, `given` other variables.

    A graph that contradicts it pays `weight`. It holds in the experiment that sets the `intervened`.
    """

    x: str
    y: str
    given: tuple[str, ...]
    independent: bool
    weight: float  # infinite for a hard fact
    intervened: tuple[str, ...] = ()

    def __str__(self) -> str:
        given = f" given {', '.join(self.given)}" if self.given else ""
        intervened = f" when setting {', '.join(self.intervened)}" if self.intervened else ""
        return f"{self.x} and {self.y} are {'in' * self.independent}dependent{given}{intervened}"


@dataclass(frozen=True, eq=False)
class Facts(Evidence):
    """Parallel arrays, one entry per fact. Sets are bit masks over `variables`; facts may repeat."""

    kind: ClassVar[str] = "facts"

    variables: tuple[str, ...]
    x: NDArray[np.int64]
    y: NDArray[np.int64]
    given: NDArray[np.int64]
    intervened: NDArray[np.int64]
    independent: NDArray[np.bool_]
    weight: NDArray[np.float64]  # infinite for a hard fact
    in_nats: bool = False
    threshold: float = 0.0  # the margin that a verdict needs by default
    isolated: tuple[str, ...] = ()  # constant columns: no edge may touch them
    context: tuple[str, ...] = ()  # intervention nodes: nothing causes or confounds them
    notes: tuple[str, ...] = ()
    # Per intervention node, its children if they are known, else None; empty if none are known.
    context_targets: tuple[tuple[str, ...] | None, ...] = ()
    # Per pair, or one entry for all: the smallest partial correlation that the sample has power to detect.
    detectable: NDArray[np.float64] | None = None
    basis: "Basis | None" = None

    def __post_init__(self) -> None:
        require_numbers(self.weight[self.weight != math.inf])

    def __len__(self) -> int:
        return len(self.x)

    def __iter__(self) -> Iterator[Fact]:
        return self.select(range(len(self)))

    def select(self, positions: Iterable[int]) -> Iterator[Fact]:
        for at in positions:
            x, y = self.variables[self.x[at]], self.variables[self.y[at]]
            given, intervened = self.named(self.given[at]), self.named(self.intervened[at])
            yield Fact(x, y, given, bool(self.independent[at]), float(self.weight[at]), intervened)

    def subset(self, positions: Sequence[int] | NDArray[np.intp]) -> "Facts":
        chosen = np.asarray(positions, dtype=np.intp)
        return replace(self, **{name: getattr(self, name)[chosen] for name in (*STORED_COLUMNS, "weight")})

    def named(self, mask: int) -> tuple[str, ...]:
        return tuple(name for position, name in enumerate(self.variables) if mask >> position & 1)

    @property
    def known_targets(self) -> dict[str, tuple[str, ...]]:
        """The children of each intervention node for which they are known."""
        pairs = zip(self.context, self.context_targets, strict=False)
        return {node: targets for node, targets in pairs if targets is not None}

    @property
    def observational(self) -> bool:
        return not self.intervened.any()

    @cached_property
    def _by_context(self) -> NDArray[np.intp]:
        """An order in which facts that share one search of the graph are adjacent."""
        return np.lexsort((self.x, self.given, self.intervened))

    def separated(self, graph: Graph, separation: str = "sigma") -> NDArray[np.bool_]:
        """Per fact, whether the graph separates its pair."""
        graph = graph.reordered(self.variables)
        sigma = separation == "sigma" and not graph.is_acyclic
        queries = (self._by_context, self.x, self.y, self.given, self.intervened)
        return _separated(graph.directed, graph.bidirected, sigma, *queries)

    def violated(self, graph: Graph, separation: str = "sigma") -> NDArray[np.bool_]:
        return (self.separated(graph, separation) != self.independent) & (self.weight > 0)

    def cost(self, graph: Graph, separation: str = "sigma") -> float:
        return float(self.weight[self.violated(graph, separation)].sum())

    @property
    def heaviest_weight(self) -> float:
        return float(self.weight[self.weight < math.inf].max(initial=0))

    def edge_limits(self, model: str) -> EdgeLimits:
        may_cause, must_cause, may_confound = limits = super().edge_limits(model)
        position = self.variables.index
        uncaused = list(map(position, self.context))
        may_cause[:, uncaused] = may_confound[:, uncaused] = may_confound[uncaused] = False
        for node, targets in self.known_targets.items():
            must_cause[position(node), list(map(position, targets))] = True
            may_cause[position(node)] = must_cause[position(node)]
        return limits

    def equivalence(self, model: str) -> Equivalence:
        by_mag = model == "latent" and self.observational
        has_classes = model == "dag" or (by_mag and not self.context)
        # Partial experiments and context nodes can tell members of a class apart, or fail to.
        classes_tie = has_classes and self.observational and not self.context
        acted_on = [self.named(mask) for mask in np.unique(self.intervened).tolist() if mask]
        targets = tuple(map(frozenset, acted_on + [(node,) for node in self.context]))
        return Equivalence(has_classes, classes_tie, by_mag, targets, self.context)

    def differences(self, graph_for: Graph, graph_against: Graph, separation: str) -> Reasons:
        lost_for, lost_against = (self.violated(graph, separation) for graph in (graph_for, graph_against))
        differing = np.flatnonzero(lost_for != lost_against)
        facts = zip(self.select(differing), lost_against[differing], strict=True)
        return [(str(fact), fact.weight if favours else -fact.weight) for fact, favours in facts]

    def certainties(self) -> list[int]:
        hard = np.flatnonzero(self.weight == math.inf)
        return list(hard[np.argsort(np.bitwise_count(self.given[hard]), kind="stable")].tolist())

    def keeping(self, certainties: Sequence[int]) -> "Facts":
        return self.subset(certainties)

    def certainty_text(self, certainty: int) -> str:
        return str(next(self.select([certainty])))

    @property
    def test_counts(self) -> TestCounts:
        return TestCounts(len(self), int(self.independent.sum()))

    def overruled(self, graph: Graph, separation: str) -> list[Fact]:
        violated = np.flatnonzero(self.violated(graph, separation))
        return list(self.select(violated[np.argsort(-self.weight[violated], kind="stable")]))

    def stored(self) -> dict[str, Any]:
        columns = {name: getattr(self, name).astype(np.int64).tolist() for name in STORED_COLUMNS}
        weights = [weight if weight < math.inf else "inf" for weight in self.weight.tolist()]
        return {
            "threshold": self.threshold,
            "isolated": self.isolated,
            "context": self.context,
            "targets": self.known_targets,
            "tests": columns | {"weight": weights},
        }


@jit
def _members(mask: int, size: int) -> NDArray[np.bool_]:
    members = np.empty(size, dtype=np.bool_)
    for position in range(size):
        members[position] = mask >> position & 1
    return members


@jit
def _separated(
    directed: NDArray,
    bidirected: NDArray,
    sigma: bool,
    order: NDArray,
    x: NDArray,
    y: NDArray,
    given: NDArray,
    intervened: NDArray,
) -> NDArray[np.bool_]:
    """Per fact, whether its pair is separated. Adjacent facts in `order` share a search where they can."""
    size = len(directed)
    separated = np.empty(len(x), dtype=np.bool_)
    manipulated, reached, last = (directed, bidirected), _members(0, size), -1
    for at in order:
        new_experiment = last < 0 or intervened[at] != intervened[last]
        if new_experiment:
            manipulated = manipulate(directed, bidirected, _members(intervened[at], size), sigma)
        if new_experiment or given[at] != given[last] or x[at] != x[last]:
            reached = connected(manipulated[0], manipulated[1], x[at], _members(given[at], size))
        separated[at], last = not reached[y[at]], at
    return separated
