"""Probabilities of statements about one problem: summed exactly where that is quick, or else sampled."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from satcausal.arrays import Floats
from satcausal.budget import Budget
from satcausal.engines.base import Probabilities
from satcausal.engines.sampling import Sample, sample
from satcausal.engines.table import solvers_for
from satcausal.errors import InputError
from satcausal.evidence.base import Misfit
from satcausal.graphs.graph import Graph
from satcausal.graphs.weighted import CONFOUNDER, EDGE, PATH, WeightedGraphs
from satcausal.knowledge.statements import Ancestor, Formula, HasEdge
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.equivalents import DirectionPrior
from satcausal.reasoning.misfit import misfit_notes
from satcausal.reasoning.sampled import Sampled, SampledByClass
from satcausal.reasoning.spreading import spread_over_classes
from satcausal.reasoning.verdicts import SURE_WITHOUT_MARGIN
from satcausal.reasoning.weak_links import with_weak_links

if TYPE_CHECKING:
    import pandas as pd

# Answers use the exact sum up to this size and time. It is as quick as sampling, unless the score is slow.
QUICK_SUM_VARIABLES, QUICK_SUM_SECONDS = 14, 2.0
SUM_SHARE = 0.7  # of the time for a whole table; the rest samples if the sum does not finish
SETUP_SHARE = 0.3  # of the time for sampling, for setting up the chains
ROUGH_SECONDS = 5.0  # the limit on a rough sample, which an answer waits for
RETRY_FACTOR = 2  # an attempt that ran out of time is repeated only with this many times as long
SHAPE_NOTE = "Shape proves no direction, so equivalent graphs are treated alike."
NO_SAMPLER = "Probabilities need a sampler, and this evidence has none. Use margins or the bootstrap."


class Posterior:
    """Computes probabilities, and caches them. `best` is the best graph found, from which chains start."""

    def __init__(self, classes: Classes, seed: int, misfit: Callable[[], Misfit]) -> None:
        self._classes, self._problem, self._seed, self._misfit = classes, classes.problem, seed, misfit
        self._solvers = solvers_for(self._problem)
        self._sum: Probabilities | None = None
        self._sum_was_tried = False
        self._sampled: Sampled | None = None
        self._seconds_offered = 0.0
        self._is_rough = False
        self._failure: InputError | TimeoutError = InputError(NO_SAMPLER)

    @property
    def can_sample(self) -> bool:
        """False if it is known that no more time would help."""
        evidence = self._problem.evidence
        if self._sampled is not None:
            return True
        if self._solvers is None or self._solvers.sampler is None:
            return False
        was_refused = self._seconds_offered and isinstance(self._failure, InputError)
        return evidence.in_nats and evidence.margin == math.inf and not was_refused

    @property
    def sample(self) -> Sample | None:
        """The latest sample, if any has been drawn."""
        return self._sampled.sample if self._sampled else None

    def adopt(self, drawn: Sample) -> None:
        """Take over a sample of the same problem. A later attempt that fails leaves it in place."""
        by_class = self._problem.evidence.uses_shape and not self._classes.features.shape_splits_classes
        self._sampled = (SampledByClass if by_class else Sampled)(
            drawn, self._classes, self._allowing_for_misfit
        )

    def _allowing_for_misfit(self, chains: Sequence[WeightedGraphs]) -> Sequence[WeightedGraphs]:
        if not (share := self._misfit().weak_share):
            return chains
        prior, random = DirectionPrior(self._classes), np.random.default_rng(self._seed)
        return [with_weak_links(chain, prior, share, random) for chain in chains]

    def sampled(self, best: Graph, budget: Budget, *, precise: bool = False) -> Sampled | None:
        """None if there is no sampler, or time ran out. Without `precise`, a rough sample will do."""
        is_final = self._sampled is not None and self._sampled.sample.converged
        is_futile = is_final or budget.remaining <= RETRY_FACTOR * self._seconds_offered
        if (is_futile and not (precise and self._is_rough)) or not (self._solvers and self._solvers.sampler):
            return self._sampled
        offered = budget.remaining
        budget.stage("Sampling graphs")
        try:
            sampler = self._solvers.sampler(self._problem, best, self._seed, budget.part(SETUP_SHARE))
            if self._classes.features.shape_splits_classes:
                sampler = spread_over_classes(sampler, DirectionPrior(self._classes), self._seed)
            is_rough = bool(sampler.rough_chains) and not precise
            if is_rough:
                sampler, budget = sampler.rough(), budget.part(at_most=ROUGH_SECONDS)
                offered = math.inf if offered >= ROUGH_SECONDS else offered
            if budget.stops_when_settled and not precise:
                sampler, is_rough = sampler._replace(verdict_level=SURE_WITHOUT_MARGIN), True
            self._is_rough = is_rough
            self.adopt(sample(sampler, budget))
            if not (budget.expired or sampler.verdict_level):
                offered = math.inf  # the chains gave up by themselves
        except InputError as error:
            self._failure, offered = error, math.inf
        except TimeoutError as error:
            self._failure = error
        self._seconds_offered = min(offered, budget.elapsed) if budget.interrupted else offered
        return self._sampled

    def _summed(self, budget: Budget) -> Probabilities | None:
        if self._problem.evidence.uses_shape or self._misfit().weak_share:
            return None  # a sum over families can neither treat equivalent DAGs alike nor redraw directions
        if self._sum is None and self._solvers and self._solvers.summed:
            try:
                self._sum = self._solvers.summed(self._problem, budget)
            except TimeoutError as error:
                self._failure = error
        return self._sum

    def _quick_sum(self, budget: Budget) -> Probabilities | None:
        if len(self._problem.variables) > QUICK_SUM_VARIABLES:
            return None
        if not self._sum_was_tried:
            self._sum_was_tried = True
            self._summed(budget.part(0.5, at_most=QUICK_SUM_SECONDS))
        return self._sum

    def probability(self, formula: Formula, best: Graph, budget: Budget) -> float | None:
        if isinstance(formula, HasEdge | Ancestor) and (summed := self._quick_sum(budget)):
            index = self._problem.variables.index
            return float(summed[formula.word][index(formula.a), index(formula.b)])
        sampled = self.sampled(best, budget)
        return sampled.probability(formula) if sampled else None

    def of_relation(self, relation: int, best: Graph, budget: Budget) -> Floats | None:
        """The `probability` of an `EDGE` or a `PATH` from each row to each column."""
        if summed := self._quick_sum(budget):
            return summed["edge" if relation == EDGE else "ancestor"]
        sampled = self.sampled(best, budget)
        return None if sampled is None else sampled.shares[relation]

    def table(self, best: Graph, budget: Budget) -> "pd.DataFrame":
        """One row for each ordered pair. `attrs["notes"]` says how it was found."""
        columns = self._summed(budget.part(SUM_SHARE))
        note = "The probabilities are exact sums over all DAGs."
        if columns is None:
            if (sampled := self.sampled(best, budget, precise=True)) is None:
                raise self._failure if not budget.expired or self._seconds_offered else _no_time()
            columns = {"edge": sampled.shares[EDGE], "ancestor": sampled.shares[PATH]}
            if self._problem.model != "dag" or not self._problem.evidence.maximised:
                columns["confounded"] = sampled.shares[CONFOUNDER]
            columns["error"] = sampled.errors()
            note = _sampling_note(sampled.sample)
        table = pair_table(self._problem.variables, columns)
        table.attrs["notes"] = [note] + [SHAPE_NOTE] * self._problem.evidence.uses_shape
        table.attrs["notes"] += misfit_notes(self._misfit())
        return table


def _sampling_note(drawn: Sample) -> str:
    note = "The probabilities are sampled" + (f" ({drawn.mixing})." if drawn.mixing else ".")
    if not drawn.has_mixed:
        return f"{note} The chains have not mixed, so they give no verdicts. More time may help."
    return note if drawn.converged else f"{note} Sampling stopped before the chains agreed: see the errors."


def _no_time() -> TimeoutError:
    return TimeoutError("No time was left for probabilities. Raise time_limit.")


def pair_table(variables: tuple[str, ...], columns: dict[str, np.ndarray]) -> "pd.DataFrame":
    """`source`, `target`, and the entry of each matrix, for every ordered pair."""
    import pandas as pd

    names, pairs = np.array(variables, dtype=object), ~np.eye(len(variables), dtype=bool)
    source, target = (np.broadcast_to(each, pairs.shape)[pairs] for each in (names[:, None], names))
    cells = {name: matrix[pairs] for name, matrix in columns.items()}
    return pd.DataFrame({"source": source, "target": target} | cells, copy=False)
