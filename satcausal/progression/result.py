"""A progression model: an exact result, with the evidence for each arc."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from satcausal.arrays import Floats
from satcausal.data.events import Events, as_truth
from satcausal.data.options import label, listed
from satcausal.errors import InputError
from satcausal.formats.text import PathLike
from satcausal.graphs.graph import Matrix
from satcausal.graphs.summary import Summary
from satcausal.progression.assessment.confidence import Bootstrap, Fold, arc_posteriors
from satcausal.progression.assessment.fitted import GenotypeModel, fitted_model
from satcausal.progression.learning.learner import Fit
from satcausal.progression.model.conditions import NO_LIKELIHOOD
from satcausal.progression.model.gates import GATES, GATES_OF_SCORE, fitted_gate
from satcausal.progression.model.patterns import Pattern
from satcausal.progression.views.view import ProgressionView, with_direction
from satcausal.reasoning.inquiry import TimeLimit
from satcausal.records.record import require_graph
from satcausal.results.exact import ExactResult

if TYPE_CHECKING:
    from satcausal.report.picture import Picture
LISTED_LINK = 0.4  # links likelier than not are listed; this is 0.5 less the sampling error of about 0.1


def _rows(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [_nan_to_none(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def _other_links(fit: Fit, linked: Matrix) -> list[dict[str, Any]]:
    """Pairs that are probably linked, though no arc that meets the conditions is probable by itself."""
    if fit.learner.score != "auto":
        return []
    names, forward = fit.learner.variables, fit.average.probability
    unsure = np.where(fit.allowed, forward, 0) <= 0.5
    favoured = (forward > forward.T) | np.triu(forward == forward.T, 1)
    probable = forward + forward.T > LISTED_LINK
    found = probable & favoured & unsure & unsure.T & fit.passed[1] & ~linked
    return [
        {
            "source": names[a],
            "target": names[b],
            "probability": float(forward[a, b]),
            "reverse_probability": float(forward[b, a]),
        }
        for a, b in np.argwhere(found).tolist()
    ]


def _exclusions(fit: Fit) -> list[dict[str, Any]]:
    """The mutually exclusive pairs of events, with the smallest p-value first."""
    names, pairs = fit.learner.events, fit.pairs
    rows = [
        {
            "first": names[a],
            "second": names[b],
            "together": int(pairs.both[a, b]),
            "expected": float(pairs.both[a, b] - pairs.excess[a, b] / len(pairs.values)),
            "p": float(pairs.p_lowering[a, b]),
            "p_adjusted": float(fit.adjusted_lowering[a, b]),
        }
        for a, b in np.argwhere(np.triu(fit.exclusive)).tolist()
    ]
    return sorted(rows, key=lambda row: row["p"])


def _findings(result: "ProgressionResult") -> dict[str, Any]:
    """The `details` of a progression result, ready for JSON."""
    pairs, patterns = result.fit.pairs, result.patterns
    content: dict[str, Any] = {
        "score": result.score,
        "samples": len(pairs.values),
        "frequencies": dict(zip(result.variables, (pairs.ones / len(pairs.values)).tolist(), strict=True)),
        "patterns": {name: pattern.to_dict() for name, pattern in patterns.items()},
        "burden": result.fit.with_burden,
        "covariates": [] if result.events.covariates is None else list(result.events.covariates),
    }
    if (graph := result.graph) is not None:
        content["arcs"] = _rows(result._columns(graph.directed))
        content["other_links"] = _other_links(result.fit, graph.adjacency)
        content["exclusions"] = _exclusions(result.fit)
        gates = GATES_OF_SCORE.get(result.score, GATES)
        content["gates"] = [
            {"event": name, "parents": list(graph.parents(name))}
            | _nan_to_none(
                fitted_gate(pairs.values[:, graph.directed[:, at]], pairs.values[:, at], gates)._asdict()
            )
            for at, name in enumerate(result.events.names)
        ]
    if result.bootstrap:
        content["bootstrap"] = {"kind": result.bootstrap.kind, "replicates": result.bootstrap.replicates}
    if result.folds:
        content["cross_validation"] = [fold._asdict() for fold in result.folds]
    if result.unconstrained:
        shown, links = result.unconstrained.summary, result.unconstrained_bootstrap
        content["unconstrained"] = result.unconstrained.to_dict()
        if links:
            content["unconstrained"]["bootstrap"] = [
                {"source": a, "target": b, "bootstrap": float(links.shares[shown.index(a), shown.index(b)])}
                for a, b, _ in shown.edges
            ]
    return content


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProgressionResult(ProgressionView, ExactResult):
    """A fitted progression model, as `sbcn` returns it.

    `graph` also has an edge from each pattern's events to the pattern. Those edges are not among `arcs`.
    """

    events: Events
    fit: Fit
    known_summary: Summary | None = None
    bootstrap: Bootstrap | None = None
    folds: tuple[Fold, ...] = ()
    unconstrained: ExactResult | None = None
    unconstrained_bootstrap: Bootstrap | None = None
    # This is computed on first use, since a study of many fits needs only their graphs.
    details: Mapping[str, Any] = field(init=False, default=cached_property(_findings))  # type: ignore[arg-type]

    @property
    def score(self) -> str:
        return self.fit.learner.score

    @property
    def patterns(self) -> Mapping[str, Pattern]:
        return self.fit.learner.patterns

    @property
    def allowed(self) -> Matrix:
        """The arcs that meet the conditions and the knowledge's bans, with causes as rows."""
        return self.fit.allowed

    @cached_property
    def summary(self) -> Summary:
        return self.known_summary or super().summary

    def _columns(self, chosen: Matrix) -> dict[str, list[Any]]:
        """The evidence for the chosen arcs, as the columns of a table."""
        pairs, names = self.fit.pairs, np.array(self.variables, dtype=object)
        source, target = np.nonzero(chosen[:, : len(self.events.names)])
        sampled = self.fit.average.probability if self.score == "auto" else None
        matrices = {
            "probability": sampled,
            "reverse_probability": None if sampled is None else sampled.T,
            "bootstrap": self.bootstrap.shares if self.bootstrap else None,
            "p_raising": pairs.p_raising,
            "p_raising_adjusted": pairs.adjusted_raising,
            "p_priority": pairs.p_priority,
            "p_priority_adjusted": pairs.adjusted_priority,
        }
        columns = {"source": names[source], "target": names[target]}
        columns |= {key: matrix[source, target] for key, matrix in matrices.items() if matrix is not None}
        columns["priority"] = pairs.priority[source, target]
        if sampled is not None:
            columns["mixed"] = self.fit.average.has_mixed[source, target]
        if pairs.fractions is not None:
            columns["clonal"] = pairs.clonal[source, target]
        return {key: column.tolist() for key, column in columns.items()}

    def all_pairs(self) -> pd.DataFrame:
        """The columns of `arcs` for every ordered pair, and whether the arc was `allowed`."""
        everything = ~np.eye(len(self.variables), dtype=bool)
        allowed = self.fit.allowed[:, : len(self.events.names)][everything[:, : len(self.events.names)]]
        return with_direction(pd.DataFrame(self._columns(everything))).assign(allowed=allowed)

    def arc_posteriors(self, *, time_limit: TimeLimit = ...) -> pd.DataFrame:
        """Each arc's probability, with causes as rows, computed within `time_limit` seconds.

        It is estimated by sampling under `score="auto"`, and is exact under the other scores.
        """
        with self.inquiry().turn(time_limit) as budget:
            table = pd.DataFrame(arc_posteriors(self.fit, budget), self.variables, self.variables)
        return table.iloc[:, : len(self.events.names)]

    @cached_property
    def _model(self) -> GenotypeModel:
        if self.score == "prima_facie":
            raise InputError(NO_LIKELIHOOD)
        return fitted_model(self.fit, require_graph(self).directed)

    def log_probability(self, genotypes: Any) -> Floats:
        """The natural log of each genotype's probability, with burden and covariates summed out.

        `genotypes` is a 0/1 table with a column for each event, or an array in the order of `events.names`.
        """
        names = list(self.events.names)
        if not isinstance(genotypes, pd.DataFrame | Mapping):
            if np.shape(genotypes)[-1:] != (len(names),):
                raise InputError(f"A genotype needs {len(names)} values, in the order of events.names.")
            genotypes = pd.DataFrame(np.reshape(genotypes, (-1, len(names))), columns=names)
        table = pd.DataFrame(genotypes).rename(columns=label)
        if absent := [name for name in names if name not in table or table[name].hasnans]:
            raise InputError(f"The genotypes need a 0 or 1 in every row of {listed(absent)}.")
        values = np.column_stack([as_truth(table[name]) for name in names]) > 0
        return self._model.log_chances(values).sum(axis=1)

    def oncoprint(self, path: PathLike | None = None) -> "Picture":
        """Draw which events occur in which samples. With a `path`, also save it as PNG, SVG or PDF."""
        from satcausal.progression.views.oncoprint import oncoprint

        return oncoprint(self.events, path)


def _nan_to_none(row: dict[str, Any]) -> dict[str, Any]:
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()
    }
