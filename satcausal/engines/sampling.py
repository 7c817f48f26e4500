"""Run independent Markov chains over graphs until they have mixed. The evidence supplies the chains."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from satcausal.arrays import Floats
from satcausal.budget import Budget, StopFlag
from satcausal.engines.mixing import LEAST_EFFECTIVE_DRAWS, Mixing
from satcausal.graphs.weighted import PATH, WeightedGraphs
from satcausal.threads import cores

CHAINS = 8  # with fewer, their spread is too rough a measure of the error
WARM_UP = 0.15  # the share of the rounds that is discarded as burn-in
GROWTH = 1.25  # in the rounds between two convergence checks, so at most a fifth of the work is wasted
MOST_ROUNDS = 3000  # chains that still disagree are stuck in different modes, and more time would hardly help
ROUGH_PRECISION, ROUGH_ROUNDS = 0.05, 5  # a rough sample's largest standard error and fewest rounds
CHANGING_SHARE = 0.02  # a sample has settled once endless sampling would change only this share of verdicts
MOST_KEPT = 200  # graphs kept from one chain between two checks, which bounds the memory
MOST_KEPT_EDGES = 100_000  # the same limit in edges, for large graphs
MOST_WATCHED = 20_000  # pairs whose errors decide when to stop; up to 141 variables, that is all of them


class Chain(Protocol):
    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        """Run one round, and return the graphs visited: a few dozen, in well under a second.

        Each must obey the hard knowledge. None means that `stop` was set. Chains run on threads.
        """


class Sampler(NamedTuple):
    """`CHAINS` independent chains whose graphs follow the posterior, with their stopping rule."""

    chains: Sequence[Chain]
    precision: float = 0.025  # the largest standard error at which sampling stops
    fewest_rounds: int = 8  # before convergence is checked; two are enough if time runs out
    most_rounds: int = MOST_ROUNDS
    # Cheaper chains for a `rough` sample, which answers use where `chains` take far longer than margins do.
    rough_chains: Sequence[Chain] = ()
    # If set, only verdicts are wanted, which need this probability. Sampling stops once those have settled.
    verdict_level: float | None = None

    def rough(self) -> "Sampler":
        return Sampler(self.rough_chains, ROUGH_PRECISION, ROUGH_ROUNDS, self.most_rounds)


class Sample(NamedTuple):
    """The graphs of each chain. All chains have the same total weight."""

    chains: Sequence[WeightedGraphs]
    converged: bool  # they have mixed, and are as precise as was asked
    mixing: Mixing | None = None  # None if it was saved without one

    @property
    def has_mixed(self) -> bool:
        """Whether the chains passed the check of mixing. If not, the sample gives no verdicts."""
        return self.mixing.passes if self.mixing else self.converged


class _Stretch(NamedTuple):
    """The graphs that one chain visited between two convergence checks."""

    graphs: WeightedGraphs  # their weights sum to the number of rounds
    watched: Floats  # `shares` of the watched sources, times the number of rounds
    rounds: int


def standard_errors(shares: Sequence[Floats] | Floats) -> Floats:
    """The standard errors of the mean over chains, from each chain's own shares."""
    return np.asarray(np.std(shares, axis=0, ddof=1) / math.sqrt(len(shares)))


def _stretch(met: list[WeightedGraphs]) -> _Stretch:
    graphs = WeightedGraphs.joined(met).normalised()
    size = len(graphs.nodes)
    sources = np.arange(0, size, math.ceil(size**2 / MOST_WATCHED))
    graphs = graphs.thinned(max(1, MOST_KEPT_EDGES * len(graphs) // max(len(graphs.edges), 1)))
    graphs = WeightedGraphs(graphs.nodes, graphs.first_edge, graphs.edges, graphs.weights * len(met))
    return _Stretch(graphs.thinned(MOST_KEPT), graphs.shares(sources) * len(met), len(met))


def _warm(stretches: list[_Stretch]) -> list[_Stretch]:
    """The stretches after the burn-in."""
    before = np.cumsum([0, *(each.rounds for each in stretches)])
    return stretches[min(int(np.searchsorted(before, WARM_UP * before[-1])), len(stretches) - 1) :]


def _shares(stretches: list[_Stretch]) -> Floats:
    return np.asarray(sum(each.watched for each in stretches) / sum(each.rounds for each in stretches))


def _is_precise(sampler: Sampler, warm: list[list[_Stretch]]) -> bool:
    by_chain = np.array([_shares(own) for own in warm])
    errors = standard_errors(by_chain)
    largest = errors.max(initial=0)
    if sampler.verdict_level is None or not sampler.precision < largest <= ROUGH_PRECISION:
        return bool(largest <= sampler.precision)
    from scipy.special import ndtr

    paths = by_chain[:, PATH].mean(axis=0)
    lead = np.maximum(paths, 1 - paths) - sampler.verdict_level
    chance_of_change = ndtr(-np.abs(lead) / np.maximum(errors[PATH], np.finfo(float).tiny))
    return bool(chance_of_change.sum() <= CHANGING_SHARE * (lead >= 0).sum())


def _mixing(warm: list[list[_Stretch]]) -> Mixing:
    """Split each chain at the same stretch. A chain of one stretch cannot be split, and is taken whole."""
    done = np.cumsum([each.rounds for each in warm[0]])
    middle = int(np.abs(done - done[-1] / 2).argmin()) + 1
    return Mixing.of(
        np.array([_shares(half) for own in warm for half in (own[:middle], own[middle:]) if half])
    )


def _walk_together(
    sampler: Sampler, rounds: int, pool: ThreadPoolExecutor, stop: StopFlag
) -> list[list[WeightedGraphs]]:
    """Return each chain's rounds. The chains run in step, so all are equally long when time runs out."""
    met: list[list[WeightedGraphs]] = [[] for _ in sampler.chains]
    run = pool.map if cores() > 1 else map
    for _ in range(rounds):
        found = [each for each in run(lambda chain: chain.advance(stop), sampler.chains) if each is not None]
        if len(found) < len(met):
            break
        for own, graphs in zip(met, found, strict=True):
            own.append(graphs)
        if stop[0]:
            break
    return met


def sample(sampler: Sampler, budget: Budget) -> Sample:
    """Sample until the chains agree on every edge, confounder and path, or the budget ends."""
    history: list[list[_Stretch]] = [[] for _ in sampler.chains]
    offered = budget.remaining

    def can_still_mix(mixing: Mixing) -> bool:
        """Assume, optimistically, that the effective sample size grows in proportion to the time."""
        return mixing.effective_draws * offered >= LEAST_EFFECTIVE_DRAWS * (offered - budget.remaining)

    def work(stop: StopFlag) -> bool:
        done = 0
        with ThreadPoolExecutor(cores()) as pool:
            while not stop[0] and done < sampler.most_rounds:
                met = _walk_together(sampler, max(1, int(done * (GROWTH - 1))), pool, stop)
                if not met[0]:
                    break
                done += len(met[0])
                for own, rounds in zip(history, met, strict=True):
                    own.append(_stretch(rounds))
                warm = [_warm(own) for own in history]
                if done < sampler.fewest_rounds:
                    continue
                if (mixing := _mixing(warm)).passes and _is_precise(sampler, warm):
                    return True
                if sampler.verdict_level and not can_still_mix(mixing):
                    break
        return False

    converged = budget.run(work, lambda: budget.report(math.inf, -math.inf))
    if len(history[0]) < 2:
        raise TimeoutError("Stopped before enough graphs were sampled. Raise time_limit.")
    warm = [_warm(own) for own in history]
    chains = [WeightedGraphs.joined([each.graphs for each in own]).normalised() for own in warm]
    return Sample(chains, converged, _mixing(warm))
