"""The graphs that an effect is weighed over: one that the user drew, or a result's probable ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from satcausal.data.table import Table
from satcausal.effects.question import Question
from satcausal.effects.weighing import Probable, Weighed
from satcausal.effects.window import Window
from satcausal.engines.table import engine_for
from satcausal.errors import InputError
from satcausal.graphs.adjustment import Criterion
from satcausal.graphs.ancestral import mag
from satcausal.graphs.graph import CIRCLE_KINDS, Edge, Graph
from satcausal.knowledge.edges import conjuncts
from satcausal.knowledge.items import Tiers
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import TRUE, Formula, all_of
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.features import Features
from satcausal.reasoning.inquiry import Inquiry
from satcausal.reasoning.reasoner import Reasoner
from satcausal.records.record import Record, require_graph

SAMPLING_SECONDS = 5.0
PATIENCE, PATIENT_UP_TO = 4, 50  # times as long if that gave no sample; with more variables it seldom helps
# So many graphs give a probability to a few hundredths. Wide graphs are slow to work on, so they get fewer.
MOST_GRAPHS, FEWEST_GRAPHS, NODES_IN_ALL = 200, 40, 12_000
LEAST_OBEYING = 0.02  # of the probability: below, too few of the sampled graphs obey further knowledge
SEARCH_SHARE = 0.3  # of the time for sampling, added to find the graph that it starts from


class _Class(NamedTuple):
    weight: float
    graph: Graph
    member: Graph  # the graph, or with hidden causes its MAG
    shared: Graph


def sampled_graphs(
    inquiry: Inquiry, most: int, time_limit: float | None = SAMPLING_SECONDS
) -> list[tuple[Graph, float]]:
    """Empty if the evidence gives no probabilities, or none in time."""
    graphs = inquiry.probable_graphs(most, time_limit)
    is_narrow = len(inquiry.problem.variables) <= PATIENT_UP_TO
    if not graphs and time_limit == SAMPLING_SECONDS and is_narrow and inquiry.reasoner.posterior.can_sample:
        return inquiry.probable_graphs(most, PATIENCE * SAMPLING_SECONDS)
    return graphs


class DrawnGraph:
    """A graph or class that is taken as true."""

    is_learned = False
    hidden_causes = False
    by_likelihood = False  # in place of the result's own tests

    def __init__(self, graph: Graph, knowledge: Knowledge) -> None:
        self._graph, self._knowledge, self.variables = graph, knowledge, graph.nodes

    def window(self, cause: str, measured: Sequence[str] | None) -> Window:
        return Window(self._graph, cause, measured or (), every_lag_is_shown=self.is_learned)

    def question(
        self, cause: str, outcome: str, measured: Sequence[str] | None, design: Sequence[str] = ()
    ) -> Question:
        """`measured` are the table's columns, if there is one."""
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
    """A result's probable graphs, or where it has none its summary. `further` is knowledge that it lacked.

    They are sampled when first needed, and kept for the result's next effect.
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
        self._graph, self._knowledge = self._own_part(best), Knowledge(tuple(rules))
        if problem:
            self.hidden_causes = problem.model == "latent"
        else:
            self.hidden_causes = bool(result.summary.form or result.summary.kinds & CIRCLE_KINDS)

    @cached_property
    def _classes(self) -> list[_Class]:
        """Empty if the result gives no probabilities."""
        result, time_limit = self._result, self._time_limit
        if result.reasoner is None:
            return []
        if not self._further and (kept := _KEPT.get(result)) and kept[0] == time_limit:
            _, self.by_likelihood, classes = kept
            return classes
        inquiry = self._inquiry(result, result.table or self._table, time_limit)
        classes = self._probable(inquiry, require_graph(result), self._further, time_limit)
        if classes and not self._further and result.table is not None:
            _KEPT[result] = time_limit, self.by_likelihood, classes
        return classes

    def _inquiry(self, result: Record, table: Table | None, time_limit: float | None) -> Inquiry:
        """The problem whose graphs are weighed.

        Tests of partial correlations share their rows, so their probabilities are flattened until hardly any
        set seems valid. The likelihood of the same correlations needs no such discount, and stands in.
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
        most = max(FEWEST_GRAPHS, min(MOST_GRAPHS, NODES_IN_ALL // len(self.variables)))
        graphs, classes = sampled_graphs(inquiry, most, time_limit), inquiry.reasoner.classes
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

    def _own_part(self, graph: Graph) -> Graph:
        if graph.nodes == self.variables:
            return graph
        names = set(self.variables)
        return Graph(self.variables, [edge for edge in graph.edges if {edge.source, edge.target} <= names])

    def _class(self, weight: float, graph: Graph, shared: Graph) -> _Class:
        graph, shared = self._own_part(graph), self._own_part(shared)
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


_KEPT: WeakKeyDictionary[Record, tuple[float | None, bool, list[_Class]]] = WeakKeyDictionary()


def _tiers_of(result: Record) -> list[Rule]:
    """All that a result with no problem keeps of its knowledge."""
    item = Tiers(result.tiers)
    return [Rule(item.expand(result.variables), math.inf, str(item))] if result.tiers else []


def _without(formula: Formula, names: set[str]) -> Formula:
    """Less the parts that speak of these variables."""
    if not names:
        return formula
    parts = (part if truth else ~part for part, truth in conjuncts(formula))
    return all_of(part for part in parts if not any(names.intersection(atom.names) for atom in part.atoms()))


def _adapted(question: Question, graph: Graph) -> Graph:
    """A column of the design causes nothing, whatever was learned of it."""
    if design := question.design:
        edges = [
            edge
            for edge in graph.edges
            if edge.source not in design and (edge.target not in design or edge.kind == "-->")
        ]
        graph = graph.redrawn(edges, form=graph.form)
    return question.unrolled(graph)
