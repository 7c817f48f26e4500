"""Where an effect's graphs come from: one graph that the user gave, or a result's probable graphs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from satcausal.data.table import Table
from satcausal.effects.question import Question
from satcausal.effects.weighing import Probable, Weighed
from satcausal.effects.window import Window
from satcausal.engines.table import engine_for
from satcausal.errors import InputError
from satcausal.graphs.adjustment import Criterion
from satcausal.graphs.ancestral import mag
from satcausal.graphs.graph import CIRCLE_KINDS, Edge, Graph
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.knowledge.edges import conjuncts
from satcausal.knowledge.items import Tiers
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import TRUE, Formula, all_of
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.equivalents import DirectionPrior
from satcausal.reasoning.features import Features
from satcausal.reasoning.inquiry import Inquiry
from satcausal.reasoning.reasoner import Reasoner
from satcausal.reasoning.weak_links import with_weak_links
from satcausal.records.record import Record, require_graph

SAMPLING_SECONDS = 5.0  # the default, which keeps `effect` interactive
# If that gave no sample, try again for this many times as long. With more variables it seldom helps.
RETRY_FACTOR, WIDEST_RETRIED = 4, 50
# So many graphs give a probability to a few hundredths. Wide graphs are slow to work on, so they get fewer.
MOST_GRAPHS, FEWEST_GRAPHS, NODES_IN_ALL = 200, 40, 12_000
LEAST_OBEYING = 0.02  # If the graphs that obey further knowledge have less probability, they are too few.
# A missing link counts as real with probability (density / SATURATED) ** STEEPNESS. On simulated tables of 8
# variables, sets were nearly always valid up to a mean degree of 4, and often invalid from 4.7.
SATURATED, STEEPNESS = 0.62, 6
SEARCH_SHARE = 0.3  # of the sampling time. So much more is spent on finding the graph to start from.


class _Class(NamedTuple):
    weight: float
    graph: Graph
    member: Graph  # the graph, or with hidden causes its MAG
    shared: Graph  # the marks that its equivalence class shares


def sampled_graphs(
    inquiry: Inquiry, most: int, time_limit: float | None = SAMPLING_SECONDS
) -> list[tuple[Graph, float]]:
    """Up to `most` graphs with their weights. Empty if the evidence gives no probabilities in time."""
    graphs = inquiry.probable_graphs(most, time_limit)
    is_narrow = len(inquiry.problem.variables) <= WIDEST_RETRIED
    if not graphs and time_limit == SAMPLING_SECONDS and is_narrow and inquiry.reasoner.posterior.can_sample:
        return inquiry.probable_graphs(most, RETRY_FACTOR * SAMPLING_SECONDS)
    return graphs


def _allowing_for_cancellations(
    graphs: list[tuple[Graph, float]], classes: Classes, most: int
) -> list[tuple[Graph, float]]:
    """Redraw directions as if each missing link might be real, the more probably the denser the graphs are.

    Where most pairs are linked, the many paths between two variables often nearly cancel (Uhler, Raskutti,
    Bühlmann and Yu 2013). A sparser graph with wrong arrows then fits best, and no test shows it.
    """
    nodes, weights = graphs[0][0].nodes, np.array([weight for _, weight in graphs])
    directed = np.array([graph.directed for graph, _ in graphs])
    mean_degree = 2 * np.average(directed.sum(axis=(1, 2)), weights=weights) / len(nodes)
    density = mean_degree / (len(nodes) + 1)  # not n - 1, since a few variables have few paths to cancel
    sample = WeightedGraphs.from_matrices(nodes, directed, np.zeros_like(directed), weights)
    share, random = min(1.0, (density / SATURATED) ** STEEPNESS), np.random.default_rng(0)
    return list(with_weak_links(sample, DirectionPrior(classes), share, random).thinned(most).distinct())


class DrawnGraph:
    """A graph or equivalence class that the user gave. It is taken as true."""

    is_learned = False
    hidden_causes = False
    by_likelihood = False  # whether graphs were weighed by the likelihood, in place of the result's tests

    def __init__(self, graph: Graph, knowledge: Knowledge) -> None:
        self._graph, self._knowledge, self.variables = graph, knowledge, graph.nodes

    def window(self, cause: str, measured: Sequence[str] | None) -> Window:
        return Window(self._graph, cause, measured or (), every_lag_is_shown=self.is_learned)

    def question(
        self, cause: str, outcome: str, measured: Sequence[str] | None, design: Sequence[str] = ()
    ) -> Question:
        """The question for these graphs. `measured` are the table's columns, if there is a table."""
        window, graph = self.window(cause, measured), self._graph
        absent = set() if measured is None else set(window.nodes) - {*measured, *design}
        return Question(
            window.nodes,
            cause,
            outcome,
            self._knowledge,
            hidden_causes=self.hidden_causes,
            hidden=sorted((absent | graph.latent) - graph.selected),
            design=design,
            window=window,
        )

    def shown(self, question: Question) -> Criterion:
        return question.given(question.unrolled(self._graph))

    def weighed(self, question: Question) -> Weighed:
        criterion = self.shown(question)
        return Weighed([Probable(1.0, criterion, criterion)], question)

    def path_probability(self, question: Question) -> float | None:
        return None


class ResultGraphs(DrawnGraph):
    """A result's probable graphs, or its summary if it has none. `further` is knowledge to add to its own.

    The graphs are sampled when first needed, and cached for the result's next effect.
    """

    is_learned = True

    def __init__(
        self,
        result: Record,
        further: Knowledge,
        table: Table | None = None,
        time_limit: float | None = SAMPLING_SECONDS,
    ) -> None:
        best, problem = require_graph(result), result.reasoner and result.reasoner.problem
        if not best.is_acyclic or (problem and problem.model == "cyclic"):
            raise InputError(
                'Adjustment needs graphs with no feedback. Use learn, or discover with model="latent".'
            )
        self._result, self._further, self._table, self._time_limit = result, further, table, time_limit
        # Nodes that stand for experiments are constant in the rows that are used.
        context = set(result.reasoner.features.context if result.reasoner else ())
        self.variables = tuple(name for name in result.variables if name not in context)
        rules = [
            rule._replace(formula=_without(rule.formula, context))
            for rule in (*(problem.knowledge.rules if problem else _tiers_of(result)), *further.rules)
        ]
        self._graph, self._knowledge = self._without_context(best), Knowledge(tuple(rules))
        if problem:
            self.hidden_causes = problem.model == "latent"
        else:
            self.hidden_causes = bool(result.summary.form or result.summary.kinds & CIRCLE_KINDS)

    @cached_property
    def _classes(self) -> list[_Class]:
        """The classes of the probable graphs. Empty if the result gives no probabilities."""
        result, time_limit = self._result, self._time_limit
        if result.reasoner is None:
            return []
        if not self._further and (kept := _SAMPLED.get(result)) and kept[0] == time_limit:
            _, self.by_likelihood, classes = kept
            return classes
        inquiry = self._inquiry(result, result.table or self._table, time_limit)
        classes = self._probable(inquiry, require_graph(result), self._further, time_limit)
        if classes and not self._further and result.table is not None:
            _SAMPLED[result] = time_limit, self.by_likelihood, classes
        return classes

    def _inquiry(self, result: Record, table: Table | None, time_limit: float | None) -> Inquiry:
        """The problem whose graphs are sampled.

        Partial correlation tests share their rows, so their evidence is tempered until hardly any set seems
        valid. The likelihood of the same correlations needs no such discount, so it is used instead.
        """
        own = result.inquiry()
        is_linear = own.problem.evidence.test_counts and any(
            "partial correlation tests" in n for n in result.notes
        )
        if not is_linear or table is None or table.environments or table.names != result.variables:
            return own
        from satcausal.engines.likelihood.pilot import likelihood_of

        with own.turn(time_limit) as budget:
            reasoner = Reasoner(engine_for(replace(own.problem, evidence=likelihood_of(table))))
            best = reasoner.best(TRUE, budget.part(SEARCH_SHARE))
        if best.graph is None:
            return own
        self.by_likelihood = True
        return replace(own, reasoner=reasoner, graph=best.graph, cost=best.cost, optimal=False)

    def _probable(
        self, inquiry: Inquiry, best: Graph, further: Knowledge, time_limit: float | None
    ) -> list[_Class]:
        """Sample graphs, and reweight them by the further knowledge. `best` is added with weight zero."""
        most = max(FEWEST_GRAPHS, min(MOST_GRAPHS, NODES_IN_ALL // len(self.variables)))
        graphs, classes = sampled_graphs(inquiry, most, time_limit), inquiry.reasoner.classes
        if graphs and not self.hidden_causes:
            graphs = _allowing_for_cancellations(graphs, classes, most)
        if further and graphs:
            known = Knowledge((*inquiry.problem.knowledge.rules, *further.rules))
            classes = Classes(Features(replace(inquiry.problem, knowledge=known)))
            graphs = [
                (graph, weight * math.exp(-sum(rule.weight for rule in further.broken(graph))))
                for graph, weight in graphs
            ]
        total = sum(weight for _, weight in graphs)
        if graphs and total < LEAST_OBEYING:
            raise InputError(
                "Hardly any probable graph obeys this knowledge. Give it to the method, and solve again."
            )
        kept = [(graph, weight / total) for graph, weight in graphs if weight]
        kept += [(best, 0.0)] * bool(kept and not further.broken(best))
        with inquiry.reasoner.lock:
            return [self._class(weight, graph, classes.of(graph)) for graph, weight in kept]

    def _without_context(self, graph: Graph) -> Graph:
        """The graph without the nodes that stand for experiments."""
        if graph.nodes == self.variables:
            return graph
        names = set(self.variables)
        return Graph(self.variables, [edge for edge in graph.edges if {edge.source, edge.target} <= names])

    def _class(self, weight: float, graph: Graph, shared: Graph) -> _Class:
        graph, shared = self._without_context(graph), self._without_context(shared)
        if not self.hidden_causes:
            return _Class(weight, graph, graph, shared)
        # After experiments, a class may list other links than the MAG has.
        member, marked = mag(graph), {frozenset(edge[:2]): edge for edge in shared.edges}
        edges = [marked.get(frozenset((a, b)), Edge(a, b, "o-o")) for a, b, _ in member.edges]
        return _Class(weight, graph, member, Graph(self.variables, edges, form="pag"))

    def _in_class(self, question: Question, found: _Class) -> Criterion:
        return question.in_class(_adapted(question, found.member), _adapted(question, found.shared))

    def shown(self, question: Question) -> Criterion:
        """The best graph's class, for a question that knowledge settles. Nothing is sampled."""
        result, best = self._result, require_graph(self._result)
        if result.reasoner is None:
            found = self._summary()
        else:
            with result.reasoner.lock:
                found = self._class(1.0, best, result.reasoner.classes.of(best))
        if self._further:
            found = found._replace(
                member=question.obeying(found.member), shared=question.obeying(found.shared)
            )
        return self._in_class(question, found)

    def _summary(self) -> _Class:
        result = self._result
        shared = Graph(result.variables, result.summary.edges + result.summary.uncertain)
        return self._class(1.0, require_graph(result), shared)

    def weighed(self, question: Question) -> Weighed:
        if self._classes:
            graphs = [
                Probable(
                    each.weight,
                    self._in_class(question, each),
                    question.alone(_adapted(question, each.graph)),
                )
                for each in self._classes
            ]
            return Weighed(graphs, question, learned=True, probable=True)
        found = self._summary()
        if self._further:
            criterion = question.given(_adapted(question, found.shared))
        else:
            criterion = self._in_class(question, found)
        return Weighed([Probable(1.0, criterion, criterion)], question, learned=True)

    def path_probability(self, question: Question) -> float | None:
        if question.is_ruled_out:
            return 0.0
        return self.weighed(question).path if self._classes else None


# For each result: the time limit, `by_likelihood`, and the classes that were sampled under that limit.
_SAMPLED: WeakKeyDictionary[Record, tuple[float | None, bool, list[_Class]]] = WeakKeyDictionary()


def _tiers_of(result: Record) -> list[Rule]:
    """The tiers as rules. They are all the knowledge that a classical method's result keeps."""
    item = Tiers(result.tiers)
    return [Rule(item.expand(result.variables), math.inf, str(item))] if result.tiers else []


def _without(formula: Formula, names: set[str]) -> Formula:
    """The formula without the conjuncts that mention these variables."""
    if not names:
        return formula
    parts = (part if truth else ~part for part, truth in conjuncts(formula))
    return all_of(part for part in parts if not any(names.intersection(atom.names) for atom in part.atoms()))


def _adapted(question: Question, graph: Graph) -> Graph:
    """The graph with no edges out of weight or time columns, and unrolled if it is of a time series."""
    if design := question.design:
        edges = [
            edge
            for edge in graph.edges
            if edge.source not in design and (edge.target not in design or edge.kind == "-->")
        ]
        graph = graph.redrawn(edges, form=graph.form)
    return question.unrolled(graph)
