"""The one table from kinds of evidence to their engines and samplers."""

from collections.abc import Callable
from typing import NamedTuple

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Probabilities
from satcausal.engines.sampling import Sampler
from satcausal.graphs.graph import Graph
from satcausal.problem import Problem


class Solvers(NamedTuple):
    """The solvers of one kind of evidence. Only `engine` is required."""

    # From the user's `engine=`, the problem and a seed.
    engine: Callable[[str, Problem, int], Engine]
    # Chains over graphs, from the problem, the best graph found and a seed. The budget is for setting them
    # up. They give all probabilities, and the verdicts and summaries that have no proof.
    sampler: Callable[[Problem, Graph, int, Budget], Sampler] | None = None
    # For evidence that is computed on demand: a copy of the problem that can be stored, and that covers all
    # graphs within a margin of the best. It takes the margin and a legal graph's cost; either may be None.
    frozen: Callable[[Problem, float | None, Budget, float | None], Problem] | None = None
    # Exact probabilities of each "edge" and "ancestor"; None where this problem has no such sum.
    summed: Callable[[Problem, Budget], Probabilities | None] | None = None


def _for_facts() -> Solvers:
    from satcausal.engines.facts.engine import facts_engine
    from satcausal.engines.facts.sampling import facts_sampler

    return Solvers(facts_engine, facts_sampler)


def _sample_dags(problem: Problem, best: Graph, seed: int, budget: Budget) -> Sampler:
    # These load scipy, which a score file may not need.
    from satcausal.engines.dags.sampler import dag_sampler
    from satcausal.engines.families.draws import exact_sampler

    return exact_sampler(problem, seed, budget.part(0.5)) or dag_sampler(problem, best, seed, budget)


def _for_families() -> Solvers:
    from satcausal.engines.families.choose import family_engine
    from satcausal.engines.families.posterior import summed_probabilities
    from satcausal.engines.families.stored import frozen

    return Solvers(family_engine, _sample_dags, frozen, summed_probabilities)


def _for_likelihood() -> Solvers:
    from satcausal.engines.likelihood.engine import likelihood_engine
    from satcausal.engines.likelihood.sampling import likelihood_sampler

    return Solvers(likelihood_engine, likelihood_sampler)


def _for_equal_variance() -> Solvers:
    from satcausal.engines.equal_variance import EqualVarianceEngine, equal_variance_sampler

    return Solvers(EqualVarianceEngine, equal_variance_sampler)


# Functions, so that a method imports only its own solvers.
SOLVERS: dict[str, Callable[[], Solvers]] = {
    "facts": _for_facts,
    "families": _for_families,
    "likelihood": _for_likelihood,
    "equal_variance": _for_equal_variance,
}


def solvers_for(problem: Problem) -> Solvers | None:
    """None for evidence of the caller's own, which comes with its engine."""
    load = SOLVERS.get(problem.evidence.kind)
    return load() if load else None


def engine_for(problem: Problem, name: str = "auto", seed: int = 0) -> Engine:
    return SOLVERS[problem.evidence.kind]().engine(name, problem, seed)
