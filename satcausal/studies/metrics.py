"""How a study judges an estimate. A metric that does not apply to a run is None."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.graphs.ancestral import pag
from satcausal.graphs.distances import Confusion, arrowheads, distance, shd
from satcausal.graphs.equivalence import cpdag, dags, extension
from satcausal.graphs.graph import CAUSAL_KINDS, CPDAG_KINDS, Graph
from satcausal.studies.cases import Case
from satcausal.studies.estimates import Estimate

MOST_MEMBERS = 64  # SID is averaged over at most so many DAGs of a class, as there can be exponentially many.
MESSAGE_LENGTH = 300  # characters of an error that a row keeps, so that the table stays readable


def average_precision(relevant: NDArray[np.bool_], scores: NDArray[np.float64]) -> float | None:
    """The mean, over relevant items, of the precision among all items that score at least as high."""
    if not relevant.any():
        return None
    ranked, hits = np.sort(-scores), np.sort(-scores[relevant])
    return float(np.mean(np.searchsorted(hits, hits, "right") / np.searchsorted(ranked, hits, "right")))


def edge_errors(truth: Graph, found: Graph) -> float:
    """A false, missed or reversed edge is one error, and a true link that has no arrowhead is half of one."""
    true_heads, heads = arrowheads(truth), arrowheads(found)
    differ = (truth.adjacency != found.adjacency) | (true_heads != heads) | (true_heads != heads).T
    unoriented = truth.adjacency & found.adjacency & ~(heads | heads.T)
    return float(np.triu(differ * np.where(unoriented, 0.5, 1)).sum())


class Judged:
    """An estimate with its case, from which metrics are computed. Work that they share is done once."""

    def __init__(self, case: Case, estimate: Estimate, truth: Graph, graph: Graph) -> None:
        self.case, self.estimate, self.truth, self.graph = case, estimate, truth, graph

    @cached_property
    def arcs(self) -> Confusion:
        return Confusion.between(self.truth.directed, self.graph.directed, self.case.pairs)

    @cached_property
    def adjacency(self) -> Confusion:
        return Confusion.between(self.truth.adjacency, self.graph.adjacency, np.triu(self.case.pairs))

    @cached_property
    def arrow(self) -> Confusion:
        return Confusion.between(arrowheads(self.truth), arrowheads(self.graph), self.case.pairs)

    @cached_property
    def dag(self) -> Graph | None:
        if self.graph.is_dag:
            return self.graph
        return extension(self.graph) if self.graph.kinds <= CPDAG_KINDS else None

    def class_shd(self) -> int | None:
        """The structural Hamming distance between the CPDAGs, or with confounders between the PAGs."""
        if not self.truth.is_acyclic:
            return None
        drawn = self.dag or self.graph
        class_of = cpdag if self.truth.is_dag and drawn.kinds <= CPDAG_KINDS else pag
        if drawn.kinds <= CAUSAL_KINDS and drawn.is_acyclic:
            drawn = class_of(drawn)
        return shd(class_of(self.truth), drawn)

    def false_links(self) -> int:
        return int(np.triu(self.graph.adjacency & ~self.truth.adjacency).sum())

    def sid(self) -> float | None:
        """The structural intervention distance, averaged over the DAGs of the estimate's class."""
        if self.dag is None or not self.truth.is_dag:
            return None
        found = [distance(self.truth, dag).sid or 0 for dag in islice(dags(self.graph), MOST_MEMBERS)]
        return sum(found) / len(found)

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
    "edge_errors": Metric("Edge errors", False, 0, lambda run: edge_errors(run.truth, run.graph)),
    "false_links": Metric("False links", False, 0, Judged.false_links),
    "sid": Metric("SID", False, 0, Judged.sid),
    "score": Metric("BIC", True, None, Judged.score),
    "arc_errors": Metric("Arc errors", False, 0, lambda r: r.arcs.false_positives + r.arcs.false_negatives),
    "accuracy": Metric("Accuracy", True, 1, lambda run: run.arcs.accuracy),
    "sensitivity": Metric("Sensitivity", True, 1, lambda run: run.arcs.sensitivity),
    "specificity": Metric("Specificity", True, 1, lambda run: run.arcs.specificity),
    "precision": Metric("Precision", True, 1, lambda run: run.arcs.precision),
    **{
        f"{feature}_{rate.lower()}": Metric(
            f"{feature.title()} {rate}", True, 1, attrgetter(f"{feature}.{rate.lower()}")
        )
        for feature in ("adjacency", "arrow")
        for rate in ("precision", "recall", "F1")
    },
    "ap_causes": Metric("Average precision: causes", True, 1, lambda run: run.ancestral_precision(True)),
    "ap_not_causes": Metric(
        "Average precision: does not cause", True, 1, lambda run: run.ancestral_precision(False)
    ),
}


def _call_own(function: Callable[[Graph, Graph], Any], run: Judged) -> float | None:
    value = function(run.graph, run.truth)
    return None if value is None else float(value)


def own_metric(name: str, function: Callable[[Graph, Graph], Any]) -> Metric:
    """A metric from the user's function of (found, truth)."""
    return Metric(
        name, bool(getattr(function, "higher_is_better", False)), None, partial(_call_own, function)
    )


def described(error: BaseException) -> str:
    """An error as one short line."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return text[:MESSAGE_LENGTH].encode(errors="replace").decode()


def measure(metrics: Mapping[str, Metric], case: Case, estimate: Estimate) -> dict[str, Any]:
    """Each metric's value, and a `message` if one fails. Without a true graph there is only the score."""
    if estimate.graph is None:
        return {}
    run, values = Judged(case, estimate, case.truth or estimate.graph, estimate.graph), dict[str, Any]()
    for name in metrics if case.truth else metrics.keys() & {"score"}:
        try:
            values[name] = metrics[name].measure(run)
        except Exception as error:  # the run is good, and a mended metric can judge it later
            values["message"] = f"The metric {name} failed. {described(error)}"
    return values
