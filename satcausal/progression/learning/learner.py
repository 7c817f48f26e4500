"""The learner holds the settings of a progression model. A fit applies them to a cohort or a resample."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from satcausal.arrays import Floats
from satcausal.budget import Budget, StopFlag
from satcausal.evidence.families import Families, FamilySource
from satcausal.evidence.listed import ListedFamilies
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.graphs.graph import Matrix
from satcausal.graphs.separation import is_acyclic
from satcausal.knowledge.edges import EdgeConstraints, edge_constraints
from satcausal.knowledge.rules import CIRCULAR, DEFINITION, PRIORITY, RAISING, Knowledge, Rule
from satcausal.knowledge.statements import TRUE, all_of, edge
from satcausal.problem import Problem
from satcausal.progression.model import conditions
from satcausal.progression.model.gates import GATES_OF_SCORE, monotonic_families, upper_bounds_beyond
from satcausal.progression.model.pairs import LEVEL, Pairs, holm
from satcausal.progression.model.patterns import Pattern
from satcausal.progression.model.rows import Rows
from satcausal.progression.sampling.averaging import Average, Averager
from satcausal.progression.search.engine import general_engine
from satcausal.progression.search.parents import NEVER_STOP, Choice, best_parents
from satcausal.progression.search.sources import ArcScores, WithPatterns, counted_scores

COUNTED = ("bic", "aic", "loglik", "bdeu")  # the scores that are computed from contingency tables
SCORES = ("auto", *COUNTED, "prima_facie", *GATES_OF_SCORE)
GATE_INPUTS = 3  # the default limit on a gate's inputs; gates are enumerated, so each further input is costly


@dataclass(frozen=True, eq=False)
class Learner:
    """The checked options. Its matrices are indexed by `variables`: the events, then the patterns."""

    events: tuple[str, ...]
    score: str = "auto"
    max_parents: int | None = None
    ess: float | None = None
    burden: bool | None = None  # whether to adjust for mutation burden; None decides from the data
    alpha: float | None = None
    screen: str = "observed"
    weighted: bool = False
    times: Floats | None = None  # per event
    patterns: Mapping[str, Pattern] = field(default_factory=dict)
    lifted: Mapping[str, list[str]] = field(default_factory=dict)  # input columns that are already patterns
    given: Any = None  # the user's knowledge

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return (*self.events, *self.patterns)

    @cached_property
    def knowledge(self) -> Knowledge:
        return load_knowledge(self.given, self.variables)

    @cached_property
    def constraints(self) -> EdgeConstraints:
        return edge_constraints(self.knowledge, self.variables)

    @cached_property
    def only_bans(self) -> bool:
        """Whether the knowledge does nothing but forbid arcs."""
        return not (self.constraints.unexpressed or self.constraints.required_adjacent.any())

    @cached_property
    def types(self) -> dict[str, str]:
        return {name: "pattern" if name in self.patterns else "event" for name in self.variables}

    def _membership(self, atoms: Mapping[str, list[str]]) -> Matrix:
        """Mark an edge from each listed event to the pattern that contains it."""
        matrix = np.zeros((len(self.variables),) * 2, dtype=bool)
        for name, events in atoms.items():
            matrix[[self.variables.index(event) for event in events], self.variables.index(name)] = True
        return matrix

    @cached_property
    def definitions(self) -> Matrix:
        """The edges from each pattern's events to it."""
        return self._membership({name: pattern.atoms for name, pattern in self.patterns.items()})

    @cached_property
    def circular(self) -> Matrix:
        """Arcs between a pattern and its own events or another pattern."""
        own = self.definitions | self._membership(self.lifted)
        return own | own.T | np.outer(own.any(axis=0), own.any(axis=0))

    @cached_property
    def possible(self) -> Matrix:
        """The arcs that can be learned at all: every arc into an event, and none into a pattern."""
        is_event = np.arange(len(self.variables)) < len(self.events)
        return ~np.eye(len(is_event), dtype=bool) & is_event

    def with_patterns(self, values: Matrix) -> Matrix:
        """Append a column for each pattern to a matrix of samples by events."""
        columns = [pattern.column(values, self.events) for pattern in self.patterns.values()]
        return np.column_stack([values, *columns]) if columns else values

    def on(self, rows: Rows, seed: Any = 0, stop: StopFlag = NEVER_STOP) -> "Fit":
        """Apply these settings to a cohort. The fit computes nothing until it is asked."""
        fractions = rows.fractions
        if fractions is not None:
            fractions = np.pad(fractions, [(0, 0), (0, len(self.patterns))], constant_values=np.nan)
        return Fit(
            self, rows._replace(values=self.with_patterns(rows.values), fractions=fractions), seed, stop
        )


@dataclass(eq=False)
class Fit:
    """A learner applied to one cohort. `rows` has a column for each pattern too."""

    learner: Learner
    rows: Rows
    seed: Any
    stop: StopFlag

    @cached_property
    def _observed(self) -> Pairs:
        """The pairwise statistics within strata of the covariates, with no adjustment for burden."""
        learner, rows = self.learner, self.rows
        times = None if learner.times is None else np.append(learner.times, [np.nan] * len(learner.patterns))
        return Pairs(rows.values, times, rows.cells[None] if rows.covariates.size else None, rows.fractions)

    @cached_property
    def _screened(self) -> tuple[Matrix, Matrix]:
        return conditions.screened(self._observed, self.learner.screen, self.learner.alpha, self.seed)

    @cached_property
    def _unbanned(self) -> Matrix:
        learner = self.learner
        return learner.possible & ~learner.circular & ~learner.constraints.forbidden

    @cached_property
    def average(self) -> Average:
        """The arcs' probabilities under `score="auto"`, estimated by MCMC.

        By default the sampler may put the rarer event first. If it could not, it would reverse such an arc in
        order to keep the association.
        """
        learner, pairs = self.learner, self._observed
        priority, raising = self._screened
        if learner.alpha is None and learner.screen == "observed":
            priority = priority | ~pairs.ordered
        allowed = self._unbanned & priority & raising
        averager = Averager(self.rows, pairs, allowed, learner.definitions, learner.max_parents, self.stop)
        return averager.average(averager.burden_varies() if learner.burden is None else bool(learner.burden))

    @property
    def with_burden(self) -> bool:
        return self.learner.score == "auto" and self.average.classes is not None

    @cached_property
    def pairs(self) -> Pairs:
        """The pairwise statistics within strata of the covariates and, if it is modelled, of burden."""
        classes = self.average.classes if self.with_burden else None
        if classes is None:
            return self._observed
        return replace(self._observed, strata=classes + (classes.max() + 1) * self.rows.cells)

    @cached_property
    def passed(self) -> tuple[Matrix, Matrix]:
        """The arcs that pass temporal priority and probability raising, as far as the score applies them."""
        learner, pairs = self.learner, self.pairs
        if learner.score in GATES_OF_SCORE:  # the conditions are tested on whole gates, not on single arcs
            return pairs.priority | ~pairs.ordered, np.outer(~pairs.constant, ~pairs.constant)
        priority, raising = self._screened
        if self.with_burden:
            alpha = learner.alpha if learner.screen == "observed" else None
            raising = raising & conditions.screened(pairs, "observed", alpha, None)[1]
        return priority, raising

    @cached_property
    def allowed(self) -> Matrix:
        return self._unbanned & self.passed[0] & self.passed[1]

    @cached_property
    def adjusted_lowering(self) -> Floats:
        """For each pair of events, the Holm-adjusted p-value of the test for mutual exclusivity."""
        events = len(self.learner.events)
        return holm(self.pairs.p_lowering[:events, :events])

    @property
    def exclusive(self) -> Matrix:
        """The pairs of events that exclude each other."""
        return self.adjusted_lowering <= (self.learner.alpha or LEVEL)

    @cached_property
    def _gate_inputs(self) -> Matrix:
        return self.learner.possible & ~self.learner.circular & self.passed[0] & self.passed[1]

    @cached_property
    def _gate_families(self) -> Families:
        learner = self.learner
        gates, inputs = GATES_OF_SCORE[learner.score], learner.max_parents
        inputs = GATE_INPUTS if inputs is None else inputs
        return monotonic_families(self.rows.values, gates, inputs, self._gate_inputs, self.pairs.ordered)

    def bound_beyond_gate_limit(self) -> float | None:
        """An upper bound on the score with gates of any size, or None if `GATE_INPUTS` excludes nothing."""
        learner = self.learner
        if learner.score not in GATES_OF_SCORE or learner.max_parents is not None:
            return None
        events, listed = len(learner.events), self._gate_families
        upper_bounds = upper_bounds_beyond(self.rows.values, self._gate_inputs & self._unbanned, GATE_INPUTS)[
            :events
        ]
        if np.isneginf(upper_bounds).all():
            return None
        return float(np.maximum(upper_bounds, listed.score[listed.first_family[:events]]).sum())

    @cached_property
    def _scores(self) -> FamilySource:
        """The local scores of the events' families, under the learner's score."""
        learner = self.learner
        names, limit = learner.variables, learner.max_parents
        if learner.score in COUNTED:
            return counted_scores(names, self.rows.values, learner.score, limit, learner.ess, self.rows.cells)
        if learner.score in GATES_OF_SCORE:
            return ListedFamilies(names, self._gate_families)
        gains = self.average.log_odds if learner.score == "auto" else np.ones(self.allowed.shape)
        source = ArcScores(names, gains, limit)
        source.in_nats = learner.score == "auto"
        return source

    @property
    def nodewise(self) -> bool:
        """Whether each event's parents can first be chosen separately, by `relax`."""
        return not self.learner.weighted and self.learner.score not in GATES_OF_SCORE

    def relax(self, stop: StopFlag = NEVER_STOP, posterior: bool = False) -> Choice:
        """Choose each event's best allowed parents, ignoring cycles and any other knowledge."""
        learner = self.learner
        if learner.score in COUNTED:
            choice = best_parents(
                self.pairs.values,
                self.allowed,
                learner.score,
                strata=self.rows.cells,
                max_parents=learner.max_parents,
                ess=learner.ess or 1.0,
                scored=len(learner.events),
                posterior=posterior,
                stop=stop,
            )
        else:
            assert isinstance(self._scores, ArcScores)
            choice = self._scores.best(self.allowed)
        arcs, always, ever = (matrix | learner.definitions for matrix in choice[:3])
        return choice._replace(arcs=arcs, always=always, ever=ever)

    def suppes_rules(self) -> Iterator[Rule]:
        """Express Suppes' conditions and the patterns' definitions as rules for the solver."""
        learner, (priority, raising) = self.learner, self.passed
        names, skipped = learner.variables, ~learner.possible
        if learner.weighted:
            yield from conditions.weighted_bans(names, self.pairs, priority | skipped, raising | skipped)
        else:
            yield from conditions.bans(names, ~priority & ~skipped, PRIORITY)
            yield from conditions.bans(names, priority & ~raising & ~skipped, RAISING)
        yield from conditions.bans(names, learner.circular & ~skipped, CIRCULAR)
        for name, pattern in learner.patterns.items():
            arcs = all_of(edge(atom, name) for atom in pattern.atoms)
            yield Rule(arcs, math.inf, f"{DEFINITION} {name!r}")

    @cached_property
    def problem(self) -> Problem[FamilySource]:
        """The scores, with Suppes' conditions and the user's knowledge as rules, for any engine."""
        learner, source = self.learner, self._scores
        if learner.patterns:
            patterns = range(len(learner.events), len(learner.variables))
            source = WithPatterns(
                source, {at: np.flatnonzero(learner.definitions[:, at]).tolist() for at in patterns}
            )
        source.isolated = tuple(compress(learner.events, self.pairs.constant))
        return Problem(source, "dag", Knowledge((*self.suppes_rules(), *learner.knowledge.rules)))

    def arcs(self, time_limit: float | None = None) -> Matrix | None:
        """Return only the optimal arcs, or None if no graph is feasible or none is proven in time."""
        if self.learner.score == "auto" and not self.average.complete:
            return None
        if self.nodewise and self.learner.only_bans:
            choice = self.relax(self.stop)
            if choice.bound > choice.score or self.stop[0]:
                return None
            if is_acyclic(choice.arcs):
                return choice.arcs
        graph, cost, bound = general_engine("auto", self.problem).solve(TRUE, Budget(time_limit))
        return None if graph is None or bound < cost else graph.directed
