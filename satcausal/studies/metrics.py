"""How a study judges an estimate. A metric that does not apply to a run is None."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.events import Events
from satcausal.formats.cohorts.loading import load_events
from satcausal.graphs.ancestral import pag
from satcausal.graphs.distances import Confusion, distance, shd
from satcausal.graphs.equivalence import cpdag, extension
from satcausal.graphs.graph import ARROW, CAUSAL_KINDS, CPDAG_KINDS, KINDS, Graph
from satcausal.studies.estimates import Estimate


@dataclass(frozen=True)
class Case:
    """One data set of a study."""

    data: pd.DataFrame
    names: tuple[str, ...]
    truth: Graph | None
    table_options: Mapping[str, Any]
    peers: Mapping[str, Graph] = field(default_factory=dict)  # what other programs found for these data

    @cached_property
    def events(self) -> Events:
        """Read once for all progression methods, whose runs are about as short as the reading."""
        options: Any = {k: v for k, v in self.table_options.items() if k != "types"}
        return load_events(self.data, **options)

    @cached_property
    def pairs(self) -> NDArray[np.bool_]:
        return ~np.eye(len(self.names), dtype=bool)


def average_precision(relevant: NDArray[np.bool_], scores: NDArray[np.float64]) -> float | None:
    """The mean, over relevant items, of the precision among all items that score at least as high."""
    if not relevant.any():
        return None
    ranked, hits = np.sort(-scores), np.sort(-scores[relevant])
    return float(np.mean(np.searchsorted(hits, hits, "right") / np.searchsorted(ranked, hits, "right")))


def edge_errors(truth: Graph, found: Graph) -> float:
    """A false, missed or reversed edge is one error, and a true link that has no arrowhead is half of one."""
    true_heads, heads = _arrowheads(truth), _arrowheads(found)
    differ = (truth.adjacency != found.adjacency) | (true_heads != heads) | (true_heads != heads).T
    unoriented = truth.adjacency & found.adjacency & ~(heads | heads.T)
    return float(np.triu(differ * np.where(unoriented, 0.5, 1)).sum())


def _arrowheads(graph: Graph) -> NDArray[np.bool_]:
    """`[a, b]`: some edge between a and b has an arrowhead at b."""
    heads = graph.bidirected.copy()
    for source, target, kind in graph.edges:
        heads[graph.index(source), graph.index(target)] |= KINDS[kind][1] == ARROW
    return heads


class Judged:
    """An estimate beside its case. Work that several metrics share is done once."""

    def __init__(self, case: Case, estimate: Estimate, truth: Graph, graph: Graph) -> None:
        self.case, self.estimate, self.truth, self.graph = case, estimate, truth, graph

    @cached_property
    def arcs(self) -> Confusion:
        return Confusion.between(self.truth.directed, self.graph.directed, self.case.pairs)

    @cached_property
    def dag(self) -> Graph | None:
        if self.graph.is_dag:
            return self.graph
        return extension(self.graph) if self.graph.kinds <= CPDAG_KINDS else None

    def class_shd(self) -> int | None:
        if not self.truth.is_acyclic:
            return None
        drawn = self.estimate.marks or self.graph
        class_of = cpdag if self.truth.is_dag and drawn.kinds <= CPDAG_KINDS else pag
        if drawn.kinds <= CAUSAL_KINDS and drawn.is_acyclic:
            drawn = class_of(drawn)
        return shd(class_of(self.truth), drawn)

    def summary_errors(self) -> float | None:
        summary = self.estimate.summary
        return None if summary is None else edge_errors(self.truth, summary)

    def false_links(self) -> int:
        return int(np.triu(self.graph.adjacency & ~self.truth.adjacency).sum())

    def sid(self) -> int | None:
        return None if self.dag is None else distance(self.truth, self.dag).sid

    def score(self) -> float | None:
        from satcausal.methods.fit import score

        total: Any = (
            None
            if self.dag is None
            else score(self.case.data, self.dag, score="bic", **self.case.table_options)
        )
        return total

    def ancestral_precision(self, causes: bool) -> float | None:
        scores, pairs = self.estimate.ancestry_scores(), self.case.pairs
        assert scores is not None
        return average_precision(self.truth.ancestry[pairs] == causes, scores[pairs] * (1 if causes else -1))


class Metric(NamedTuple):
    title: str
    higher_is_better: bool
    perfect: float | None  # the distance from this value counts as errors
    measure: Callable[[Judged], float | None]


METRICS = {
    "shd": Metric("SHD", False, 0, lambda run: shd(run.truth, run.graph)),
    "class_shd": Metric("SHD between classes", False, 0, Judged.class_shd),
    "edge_errors": Metric("Errors of the graph", False, 0, lambda run: edge_errors(run.truth, run.graph)),
    "summary_errors": Metric("Errors of the summary", False, 0, Judged.summary_errors),
    "false_links": Metric("False links", False, 0, Judged.false_links),
    "sid": Metric("SID", False, 0, Judged.sid),
    "score": Metric("BIC", True, None, Judged.score),
    "arc_errors": Metric("Arc errors", False, 0, lambda r: r.arcs.false_positives + r.arcs.false_negatives),
    "accuracy": Metric("Accuracy", True, 1, lambda run: run.arcs.accuracy),
    "sensitivity": Metric("Sensitivity", True, 1, lambda run: run.arcs.sensitivity),
    "specificity": Metric("Specificity", True, 1, lambda run: run.arcs.specificity),
    "precision": Metric("Precision", True, 1, lambda run: run.arcs.precision),
    "ap_causes": Metric("Average precision: causes", True, 1, lambda run: run.ancestral_precision(True)),
    "ap_not_causes": Metric(
        "Average precision: does not cause", True, 1, lambda run: run.ancestral_precision(False)
    ),
}
ANCESTRAL = frozenset({"ap_causes", "ap_not_causes"})


def measure(metrics: tuple[str, ...], case: Case, estimate: Estimate) -> dict[str, float | None]:
    """Where the true graph is unknown, only the score can be measured."""
    if estimate.graph is None:
        return {}
    run = Judged(case, estimate, case.truth or estimate.graph, estimate.graph)
    return {name: METRICS[name].measure(run) for name in metrics if case.truth or name == "score"}
