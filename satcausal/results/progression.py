"""A progression model: an exact result, with the evidence for each arc."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from satcausal.budget import Budget
from satcausal.data.events import Events
from satcausal.errors import InputError
from satcausal.evidence.progression.conditions import Numbers, Pairs
from satcausal.evidence.progression.gates import fitted_gate
from satcausal.evidence.progression.patterns import Pattern
from satcausal.formats.text import PathLike
from satcausal.graphs.graph import Graph, Matrix
from satcausal.graphs.summary import Summary
from satcausal.results.exact import ExactResult, TimeLimit
from satcausal.results.text import describe

if TYPE_CHECKING:
    from satcausal.report.picture import Picture


class Bootstrap(NamedTuple):
    kind: str
    replicates: int
    shares: Numbers  # of the replicates that hold each arc; rows are causes


class Fold(NamedTuple):
    """Log-likelihoods are per held-out sample."""

    samples: int
    arcs: int
    loglik: float
    independent_loglik: float  # with no arcs
    error: float  # the share of held-out values that their parents mispredict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProgressionResult(ExactResult):
    """`graph` also has an edge from each pattern's events to it. Those edges are not among `arcs`."""

    score: str
    events: Events
    patterns: Mapping[str, Pattern]
    pairs: Pairs
    allowed: Matrix
    gate_kinds: Sequence[str]
    posteriors: Callable[[Budget], Numbers]
    known_summary: Summary | None = None
    bootstrap: Bootstrap | None = None
    folds: tuple[Fold, ...] = ()
    unconstrained: ExactResult | None = None
    unconstrained_bootstrap: Bootstrap | None = None

    @cached_property
    def summary(self) -> Summary:
        return self.known_summary or super().summary

    @property
    def frequencies(self) -> dict[str, float]:
        return dict(zip(self.variables, (self.pairs.ones / len(self.pairs.values)).tolist(), strict=True))

    def _columns(self, chosen: Matrix) -> dict[str, list[Any]]:
        pairs, names = self.pairs, np.array(self.variables, dtype=object)
        source, target = np.nonzero(chosen[:, : len(self.events.names)])
        matrices = {
            "probability": self.posteriors(Budget()) if self.score == "auto" else None,
            "bootstrap": self.bootstrap.shares if self.bootstrap else None,
            "p_raising": pairs.p_raising,
            "p_raising_adjusted": pairs.adjusted_raising,
            "p_priority": pairs.p_priority,
            "p_priority_adjusted": pairs.adjusted_priority,
        }
        columns = {"source": names[source], "target": names[target]}
        columns |= {key: matrix[source, target] for key, matrix in matrices.items() if matrix is not None}
        columns["priority"] = pairs.priority[source, target]
        return {key: column.tolist() for key, column in columns.items()}

    @property
    def arcs(self) -> pd.DataFrame:
        """The arcs of `graph` and their evidence. `priority`: frequency or a known order agrees."""
        return pd.DataFrame(self._columns(self._best()[0].directed))

    def all_pairs(self) -> pd.DataFrame:
        """The columns of `arcs` for every ordered pair, and whether the arc was `allowed`."""
        everything = ~np.eye(len(self.variables), dtype=bool)
        allowed = self.allowed[:, : len(self.events.names)][everything[:, : len(self.events.names)]]
        return pd.DataFrame(self._columns(everything)).assign(allowed=allowed)

    def _gates(self) -> list[dict[str, Any]]:
        graph, values = self._best()[0], self.pairs.values
        return [
            {"event": name, "parents": list(graph.parents(name))}
            | fitted_gate(values[:, graph.directed[:, at]], values[:, at], self.gate_kinds)._asdict()
            for at, name in enumerate(self.events.names)
        ]

    @property
    def gates(self) -> pd.DataFrame:
        """Each event's likeliest gate, and its observed frequency with the gate open (θ) and shut (ε)."""
        return pd.DataFrame(self._gates())

    def arc_posteriors(self, *, time_limit: TimeLimit = ...) -> pd.DataFrame:
        """Each arc's probability, with causes as rows: exact for a named score, and sampled for "auto"."""
        self._best()
        with self._budget(time_limit) as budget:
            return pd.DataFrame(self.posteriors(budget), self.variables, self.variables).iloc[
                :, : len(self.events.names)
            ]

    @property
    def cross_validation(self) -> pd.DataFrame:
        if not self.folds:
            raise InputError("No fold was validated. Pass folds=10 to sbcn, with enough time.")
        return pd.DataFrame(self.folds)

    def findings(self) -> dict[str, Any]:
        """All that is particular to a progression model, ready for JSON."""
        content: dict[str, Any] = {
            "score": self.score,
            "samples": len(self.events.samples),
            "frequencies": self.frequencies,
        }
        content["patterns"] = {name: str(pattern) for name, pattern in self.patterns.items()}
        if self.graph is not None:
            columns = self._columns(self.graph.directed)
            content["arcs"] = [
                _ready(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
            ]
            content["gates"] = [_ready(gate) for gate in self._gates()]
        if self.bootstrap:
            content["bootstrap"] = {"kind": self.bootstrap.kind, "replicates": self.bootstrap.replicates}
        if self.folds:
            content["cross_validation"] = [fold._asdict() for fold in self.folds]
        if self.unconstrained:
            content["unconstrained"] = self.unconstrained.to_dict()
        return content

    def heading(self) -> list[str]:
        lines = super().heading()
        patterns = f" and {len(self.patterns)} patterns" * bool(self.patterns)
        samples, events = self.events.values.shape
        lines[1] = f"Progression model: {events} events{patterns} in {samples:,} samples"
        if self.folds:
            sizes, _, model, baseline, _ = np.transpose(self.folds)
            held_out, alone = (np.average(each, weights=sizes) for each in (model, baseline))
            lines.append(f"Held-out log-likelihood a sample: {held_out:.3f} ({alone:.3f} with no arcs)")
        return lines

    def __str__(self) -> str:
        lines = self.heading()
        if self.graph is not None:
            lines += ["", *self._arc_lines()]
        return describe(lines, None, self.notes)

    def _arc_lines(self) -> list[str]:
        arcs, sure = self.arcs, set(self.summary.edges)
        open_links = [f"  {a}, {b}" for a, b, _ in self.summary.uncertain if self.summary.complete]
        ties = ["", "Linked in only some of the best graphs:", *open_links] * bool(open_links)
        if arcs.empty:
            return ["No arcs.", *ties]
        shown = {
            "arc": [
                f"{a} {'-->' if (a, b, '-->') in sure else '-?>'} {b}"
                for a, b in zip(arcs.source, arcs.target, strict=True)
            ]
        }
        shown |= {
            key: [f"{value:.2f}" for value in arcs[key]]
            for key in ("probability", "bootstrap")
            if key in arcs
        }
        shown["p raising"] = [f"{p:.2g}" for p in arcs.p_raising_adjusted]
        shown["p priority"] = [
            "known" if math.isnan(p) else f"{p:.2g}" + " (reversed)" * (not agrees)
            for p, agrees in zip(arcs.p_priority_adjusted, arcs.priority, strict=True)
        ]
        widths = [max(map(len, [key, *cells])) for key, cells in shown.items()]
        rows = [
            "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
            for row in [list(shown), *zip(*shown.values(), strict=True)]
        ]
        key = " A -?> B is not proven to be in every best graph." * any("-?>" in arc for arc in shown["arc"])
        return [f"Arcs, with p-values adjusted over all pairs.{key}", *rows, *ties]

    def oncoprint(self, path: PathLike | None = None) -> "Picture":
        """Which events occur in which samples, also written as PNG, SVG or PDF if a path is given."""
        from satcausal.report.oncoprint import oncoprint

        return oncoprint(self.events, path)

    def _labels(self, graph: Graph, shares: Numbers) -> dict[tuple[str, str], float]:
        return {(a, b): float(shares[graph.index(a), graph.index(b)]) for a, b, _ in graph.edges}

    def _picture(self) -> "Picture":
        from satcausal.report.drawing import graph_picture
        from satcausal.report.progression import progression_drawing

        if self.graph is None:
            return super()._picture()
        title, shares = f"Progression model, {len(self.events.samples):,} samples", {}
        if self.bootstrap:
            title, shares = (
                f"{title}; arcs show bootstrap support",
                self._labels(self.summary, self.bootstrap.shares),
            )
        elif self.score == "auto":
            title, shares = (
                f"{title}; arcs show probability",
                self._labels(self.summary, self.posteriors(Budget())),
            )
        gates = {gate["event"]: gate["gate"] for gate in self._gates()} if self.score.endswith("mpn") else {}
        drawings = [progression_drawing(self.summary, title, self.frequencies, shares, self.patterns, gates)]
        if self.unconstrained:
            shown, links = self.unconstrained.summary, self.unconstrained_bootstrap
            title = "Bayesian network with no conditions" + "; links show bootstrap support" * bool(links)
            shares = self._labels(shown, links.shares) if links else {}
            drawings.append(progression_drawing(shown, title, self.frequencies, shares, {}, {}))
        return graph_picture(*drawings)


def _ready(row: dict[str, Any]) -> dict[str, Any]:
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()
    }
