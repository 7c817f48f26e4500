"""The questions that a solved problem answers. Each waits for the lock, and then starts its time limit."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, permutations
from numbers import Real
from types import EllipsisType
from typing import TYPE_CHECKING

from satcausal.budget import PROOF_TRIAL_SECONDS, Budget, Limit
from satcausal.engines.base import Outcome
from satcausal.engines.sampling import Sample
from satcausal.errors import InputError, require_count
from satcausal.graphs.graph import Graph
from satcausal.graphs.summary import Summary
from satcausal.graphs.weighted import EDGE, PATH, WeightedGraphs
from satcausal.knowledge.parser import as_formula
from satcausal.knowledge.rules import Knowledge
from satcausal.knowledge.statements import TRUE, Ancestor, Formula, HasEdge, ancestor
from satcausal.problem import Problem
from satcausal.progress import ProgressOption
from satcausal.reasoning.alternatives import Alternative, alternatives
from satcausal.reasoning.ancestors import ancestor_table
from satcausal.reasoning.answer import Answer
from satcausal.reasoning.reasoner import Reasoner, is_proven
from satcausal.reasoning.rivals import depends_on_direction, has_equivalent, has_rival
from satcausal.reasoning.sampled import Sampled, SampledClasses
from satcausal.reasoning.schedule import best_of_each
from satcausal.reasoning.summaries import agreement, summarise
from satcausal.reasoning.unproven import class_summary, probable_summary
from satcausal.reasoning.verdicts import BY_SIGN, Verdict, likely_sign, needed_probability

if TYPE_CHECKING:
    import pandas as pd

MARGINS_SHARE = 0.7  # of the time, when verdicts must then be checked against equivalent graphs
SAMPLING_SHARE = 0.25  # of the time, when margins are sought too
LEAST_SAMPLING_SECONDS = 2.0  # even if the solve had a tiny time limit
CLASSES_SHARE = 0.25  # of the time for probabilities, kept for the classes of the sampled graphs
BRIEF_SHARE, BRIEF_SECONDS = 0.1, 2.0  # where most margins are out of reach, this still finds the easy ones
RIVALS_SECONDS = 5.0  # for listing the classes near the optimum, where sampling is the fallback
GLANCE_SECONDS = 5.0  # for the verdicts on a printed summary's arrows, and for the sample behind them
# From these numbers of variables, a table of margins takes many seconds and minutes, even after a proof.
SLOW_MARGINS, HOPELESS_MARGINS = 15, 30
WIDEST_PROBABLE = 1000  # with more variables, sampling is too slow for a summary
PAIRS_AT_ONCE = 4000  # even an unsolved question takes time, so a wide table is asked in blocks
TimeLimit = Limit | EllipsisType  # left out, it is the limit of the call that made the result
Statements = Iterable[str | Formula]


@dataclass(frozen=True)
class Inquiry:
    """`ExactResult` documents these questions. The reasoner caches their findings."""

    reasoner: Reasoner
    graph: Graph  # the best found
    cost: float
    optimal: bool
    time_limit: Limit
    progress: ProgressOption

    def __getstate__(self) -> dict[str, object]:
        """A progress callback is not pickled, since it belongs to this process."""
        return vars(self) | {"progress": False if callable(self.progress) else self.progress}

    @property
    def problem(self) -> Problem:
        return self.reasoner.problem

    def _budget(self, time_limit: TimeLimit, progress: ProgressOption) -> Budget:
        budget = Budget(self.time_limit if time_limit is ... else time_limit, progress)
        budget.sign = self.problem.sign
        return budget

    @contextmanager
    def turn(self, time_limit: TimeLimit = ...) -> Iterator[Budget]:
        """Take the lock on the engine and the evidence. The budget starts once the lock is held."""
        with self.reasoner.lock, self._budget(time_limit, self.progress) as budget:
            yield budget

    def _formulas(self, statements: Statements) -> list[Formula]:
        if isinstance(statements, str) or not isinstance(statements, Iterable):
            statements = [statements]
        return [as_formula(each, self.problem.variables) for each in statements]

    def summary(self, time_limit: TimeLimit = ..., at_most: float = math.inf) -> Summary:
        with self.turn(time_limit) as whole:
            budget = whole.part(at_most=at_most)
            if self.optimal:
                return summarise(self.reasoner, self.graph, self.cost, budget)
            is_narrow = len(self.problem.variables) <= WIDEST_PROBABLE
            if is_narrow and (sampled := self._with_classes(budget)):
                return probable_summary(self.reasoner.classes, self.graph, sampled.classes(budget).marks)
            return class_summary(self.reasoner.classes, self.graph)

    def _with_classes(self, budget: Budget) -> Sampled | None:
        sampled = self.reasoner.posterior.sampled(self.graph, budget.part(1 - CLASSES_SHARE))
        if sampled:
            sampled.classes(budget)
        return sampled

    def _sampled(self, time_limit: TimeLimit) -> Sampled | None:
        with self.turn(time_limit) as budget:
            step = _for_sampling(budget) if time_limit is ... else budget
            return self.reasoner.posterior.sampled(self.graph, step)

    def sample(self, time_limit: TimeLimit = ...) -> Sample | None:
        """None if the evidence gives no probabilities, or time ran out."""
        sampled = self._sampled(time_limit)
        return sampled.sample if sampled else None

    def probable_graphs(self, most: int, time_limit: TimeLimit = ...) -> list[tuple[Graph, float]]:
        if (sampled := self._sampled(time_limit)) is None:
            return []
        with self.reasoner.lock:
            return list(sampled.graphs.distinct().thinned(most).distinct())

    def _probability(self, formula: Formula) -> float | None:
        with self.turn() as budget:
            return self.reasoner.posterior.probability(formula, self.graph, _for_sampling(budget))

    def _seeks_margins(self, questions: int, threshold: float | None, budget: Budget) -> bool:
        """False where margins are out of reach, and probabilities can replace them."""
        if threshold is not None or not self.reasoner.posterior.can_sample:
            return True
        if budget.time_limit is None or budget.time_limit > (Budget(self.time_limit).time_limit or math.inf):
            return True  # there is more time now than the solve had
        widest = SLOW_MARGINS if budget.stops_when_settled else HOPELESS_MARGINS
        return self.optimal and not widest < len(self.problem.variables) < questions

    def answers(
        self,
        statements: Statements,
        threshold: float | None = None,
        time_limit: TimeLimit = ...,
        scheduler: str | None = None,
    ) -> list[Answer]:
        """A `threshold` that is given leaves the verdicts to the margins alone."""
        formulas = self._formulas(statements)
        with self.turn(time_limit) as budget:
            return self._answers(formulas, threshold, budget, scheduler, exact=True)

    def _answers(
        self,
        formulas: Sequence[Formula],
        threshold: float | None,
        budget: Budget,
        scheduler: str | None,
        exact: bool,
    ) -> list[Answer]:
        """Without `exact`, margins are proven only as far as the verdicts need."""
        needed = self._threshold(threshold)
        by_margins_alone = threshold is not None or not self.reasoner.posterior.can_sample
        if by_margins_alone:
            step = budget
        elif self._seeks_margins(len(formulas), threshold, budget):
            step = _beside_sampling(budget, 1 - SAMPLING_SHARE)
        else:
            self._record_known(formulas)
            step = budget.part(BRIEF_SHARE, at_most=BRIEF_SECONDS)
        answers = self._margins(formulas, needed, step, scheduler, exact)
        if not by_margins_alone and any(answer.is_open for answer in answers):
            answers = self._by_probability(answers, budget)
        alone = not self._checks_verdicts(threshold)
        return [replace(answer, by_margin_alone=alone, weigh=self._probability) for answer in answers]

    def supports(self, formulas: Sequence[Formula]) -> list[bool]:
        """Whether each verdict is "supported", within a few seconds. It serves a result's printed summary."""
        if not formulas:
            return []
        with self.turn() as budget:
            answers = self._answers(formulas, None, budget.part(at_most=GLANCE_SECONDS), None, exact=False)
        return [answer.verdict is Verdict.SUPPORTED for answer in answers]

    def link_probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Each pair's probability of being linked. Empty if verdicts need none, or none are available."""
        if not pairs or not self._checks_verdicts(None) or len(self.graph.nodes) > WIDEST_PROBABLE:
            return []
        posterior, index = self.reasoner.posterior, self.problem.variables.index
        with self.turn() as budget:
            # Under "auto" the chains stop by themselves, and a later table of verdicts uses their sample.
            step = _for_sampling(budget, math.inf if budget.stops_when_settled else GLANCE_SECONDS)
            if self.problem.model == "dag":
                edges = posterior.of_relation(EDGE, self.graph, step)
                links = None if edges is None else edges + edges.T
            else:
                sampled = self._with_classes(step)
                links = sampled.classes(step).marks.link if sampled else None
        return [] if links is None else [float(links[index(a), index(b)]) for a, b in pairs]

    def _checks_verdicts(self, threshold: float | None) -> bool:
        """Whether verdicts need power and probability as well as a margin."""
        is_default = threshold is None and self.problem.evidence.needs_probability
        return is_default and self.reasoner.posterior.can_sample

    def _record_known(self, formulas: Sequence[Formula]) -> None:
        """Record the statements that knowledge alone settles, so that they need no solve."""
        if not self.problem.knowledge:
            return
        known, index = self.reasoner.classes.known, self.graph.index
        for formula in formulas:
            if isinstance(formula, Ancestor | HasEdge):
                of_paths, pair = isinstance(formula, Ancestor), (index(formula.a), index(formula.b))
                must = (known.must_reach if of_paths else known.must_cause)[pair]
                if must or not (known.may_reach if of_paths else known.may_cause)[pair]:
                    self.reasoner.record(~formula if must else formula, Outcome(None, math.inf, math.inf))

    def _by_probability(self, answers: list[Answer], budget: Budget) -> list[Answer]:
        if (sampled := self._with_classes(budget)) is None or not sampled.sample.has_mixed:
            return answers

        def judged(answer: Answer) -> Answer:
            probability = self.reasoner.posterior.probability(answer.statement, self.graph, budget.part(0))
            assert probability is not None
            sign = likely_sign(probability, *sampled.classes(budget).agreement(answer.statement))
            return replace(answer, likely=BY_SIGN[int(sign)])

        return [judged(answer) if answer.is_open else answer for answer in answers]

    def _threshold(self, given: float | None) -> float:
        evidence = self.problem.evidence
        if given is None:
            return evidence.threshold
        _require_size("threshold", given)
        if evidence.margin < math.inf and evidence.margin <= given:
            raise InputError(
                f"The file holds margins up to {evidence.margin:g} nats, so none passes the threshold "
                f"{given:g}. Save with a larger margin, or start from the data."
            )
        return given

    def _margins(
        self,
        formulas: Sequence[Formula],
        threshold: float,
        budget: Budget,
        scheduler: str | None,
        exact: bool = True,
    ) -> list[Answer]:
        sides = [side for formula in formulas for side in (formula, ~formula)]
        guarded = self.reasoner.features.has_near_ties
        step = budget.part(MARGINS_SHARE if guarded else 1.0)
        outcomes = best_of_each(self.reasoner, sides, step, threshold, scheduler, exact)
        answers = [
            Answer.between(formula, holding, failing, threshold, self.reasoner)
            for formula, holding, failing in zip(formulas, outcomes[::2], outcomes[1::2], strict=True)
        ]
        if self.reasoner.features.shape_splits_classes:
            return [self._beyond_shape(answer, budget) for answer in answers]
        if self.problem.evidence.beyond_separations:
            return [self._within_class(answer, budget) for answer in answers]
        return [self._guarded(answer, budget) for answer in answers] if guarded else answers

    def _beyond_shape(self, answer: Answer, budget: Budget) -> Answer:
        """Withhold a verdict unless every class near the optimum is proven to agree in all its DAGs."""
        winner, other_side = _sides(answer)
        if not 0 < abs(answer.margin) < math.inf or winner is None or not depends_on_direction(other_side):
            return answer
        disputed = has_equivalent(self.reasoner, winner, other_side, budget)
        if abs(answer.margin) <= answer.threshold:
            return replace(answer, open_in_class=bool(disputed))
        if answer.threshold == self.problem.evidence.threshold and self.reasoner.posterior.can_sample:
            budget = budget.part(BRIEF_SHARE).at_least(min(RIVALS_SECONDS, budget.remaining))
        disputed = disputed or has_rival(self.reasoner, other_side, answer.threshold, budget)
        return replace(answer, open_in_class=bool(disputed), rivals_unchecked=disputed is None)

    def _within_class(self, answer: Answer, budget: Budget) -> Answer:
        """Withhold a verdict unless the marks of the winning graph's class imply it."""
        winner, _ = _sides(answer)
        if abs(answer.margin) <= answer.threshold or winner is None or math.isinf(answer.margin):
            return answer
        alone = WeightedGraphs.from_matrices(winner.nodes, winner.directed[None], winner.bidirected[None])
        holds, fails = SampledClasses(alone, self.reasoner.classes, budget).agreement(answer.statement)
        return replace(answer, open_in_class=bool((holds if answer.margin > 0 else fails) < 0.5))

    def _guarded(self, answer: Answer, budget: Budget) -> Answer:
        """Withhold a verdict unless all graphs that nearly tie with the winner are proven to agree."""
        winner, other_side = _sides(answer)
        if abs(answer.margin) <= answer.threshold or winner is None or math.isinf(answer.margin):
            return answer
        for near_ties in self.reasoner.features.near_ties(winner):
            if abs(answer.margin) < near_ties.slack:
                reasoner = self.reasoner.for_class_of(winner) if near_ties.in_class else self.reasoner
                cutoff = self.problem.cost(winner) + near_ties.slack
                tied = reasoner.best(near_ties.formula & other_side, budget, cutoff=cutoff, floor=cutoff)
                if tied.bound < cutoff:
                    return replace(answer, open_in_class=True)
        return answer

    def ancestors(
        self, threshold: float | None = None, time_limit: TimeLimit = ..., scheduler: str | None = None
    ) -> "pd.DataFrame":
        needed, posterior, size = self._threshold(threshold), self.reasoner.posterior, len(self.graph.nodes)
        with self.turn(time_limit) as budget:
            seeks_margins = self._seeks_margins(size * (size - 1), threshold, budget)
            sampling = budget.part(SAMPLING_SHARE if seeks_margins else 1 - CLASSES_SHARE)
            probability = posterior.of_relation(PATH, self.graph, sampling)
            may_need_classes = threshold is None and probability is not None and posterior.can_sample
            if seeks_margins:
                step = _beside_sampling(budget, 1 - BRIEF_SHARE) if may_need_classes else budget
            else:
                step = budget.part(BRIEF_SHARE if self.optimal else 0.0, at_most=BRIEF_SECONDS)
            answers = self._path_margins(needed, step, scheduler)
            all_settled = len(answers) == size * (size - 1) and not any(each.is_open for each in answers)
            sampled = self._with_classes(budget) if may_need_classes and not all_settled else None
            agreement = sampled.classes(budget).on_paths if sampled and sampled.sample.has_mixed else None
            sure = needed_probability(self.reasoner.misfit) if self._checks_verdicts(threshold) else None
            return ancestor_table(self.reasoner.classes, self.graph, answers, probability, agreement, sure)

    def _path_margins(self, threshold: float, budget: Budget, scheduler: str | None) -> list[Answer]:
        """The margins of `ancestor(a, b)`, for as many ordered pairs as time allows."""
        size, pairs = len(self.problem.variables), permutations(self.problem.variables, 2)
        answers: list[Answer] = []
        while left := size * (size - 1) - len(answers):
            if budget.expired and (answers or not self.optimal):
                break
            step = budget.part(min(1.0, PAIRS_AT_ONCE / left)).at_least(min(1.0, budget.remaining))
            block = [ancestor(*pair) for pair in islice(pairs, PAIRS_AT_ONCE)]
            answers += self._margins(block, threshold, step, scheduler)
        return answers

    def agreement(self, statements: Statements, time_limit: TimeLimit = ...) -> list[str]:
        formulas = self._formulas(statements)
        with self.turn(time_limit) as budget:
            return agreement(self.reasoner, formulas, self.graph, self.cost, budget, self.optimal)

    def posterior(self, time_limit: TimeLimit = ...) -> "pd.DataFrame":
        with self.turn(time_limit) as budget:
            return self.reasoner.posterior.table(self.graph, budget)

    def alternatives(
        self, count: int | None, within: float, classes: bool, time_limit: TimeLimit = ...
    ) -> Iterator[Alternative]:
        if count is not None:
            require_count("k", count, 1)
        _require_size("within", within)
        budget = self._budget(time_limit, False)  # the caller's own loop runs between the solves
        return islice(
            self._in_turns(alternatives(self.reasoner, budget, classes=classes, within=within)), count
        )

    def _in_turns(self, listed: Iterator[Alternative]) -> Iterator[Alternative]:
        """The lock is not held between two graphs, since the caller may never ask for the next."""
        while True:
            with self.reasoner.lock:
                found = next(listed, None)
            if found is None:
                return
            yield found

    def knowledge_cost(self, time_limit: TimeLimit = ...) -> float:
        if not self.problem.knowledge:
            return 0.0
        with self.turn(time_limit) as budget:
            budget.stops_when_settled = False  # this asks for a proof
            free = Reasoner(self.reasoner.engine.sibling(replace(self.problem, knowledge=Knowledge())))
            outcome = free.best(TRUE, budget)
            if not self.optimal or not is_proven(outcome):
                raise TimeoutError("The cost of the knowledge needs both optima proven. Raise time_limit.")
        return max(0.0, self.cost - outcome.cost)


def _sides(answer: Answer) -> tuple[Graph | None, Formula]:
    """The best graph on the side that the margin favours, and the formula of the other side."""
    if answer.margin > 0:
        return answer.graph_for, ~answer.statement
    return answer.graph_against, answer.statement


def _beside_sampling(budget: Budget, share: float) -> Budget:
    """The budget for margins, where sampling will decide the statements that they leave open."""
    return budget.part(share, PROOF_TRIAL_SECONDS if budget.stops_when_settled else math.inf)


def _for_sampling(budget: Budget, at_most: float = math.inf) -> Budget:
    """The budget for a sample on which the caller has set no limit."""
    return budget.part(SAMPLING_SHARE, at_most).at_least(LEAST_SAMPLING_SECONDS)


def _require_size(option: str, value: object) -> None:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{option} must be a number of at least 0, not {value!r}.")
