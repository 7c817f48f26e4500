"""How far a table departs from its best graph: an empirical null (Efron 2004) for the missing links.

In real tables few pairs are exactly independent. The tests of links that the graph lacks are then inflated,
as in genomic control (Devlin and Roeder 1999), and a direction that rests on a missing link is less sure.
"""

import math
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Floats
from satcausal.evidence.base import LinkStatistics, LinkTests, Misfit
from satcausal.graphs.graph import Graph

MOST_PAIRS = 10_000  # tests, which are plenty for one estimate. A wider table has only some children tested.
# The root mean square partial correlation of the pairs that have no real link. Its prior is zero with
# probability one half, and otherwise log-uniform over this range.
WEAK_SIZES = np.geomspace(0.01, 0.15, 25)
# The same for real links, most of which are of moderate strength: sizes, and their shares.
LINK_SIZES, LINK_SHARES = np.array([0.35, 1.05]), np.array([0.8, 0.2])
DENSITIES = (np.arange(20) + 0.5) / 20  # a uniform prior on the share of the pairs that are real links
NEGLIGIBLE_SHARE = 0.01  # of weak links. Fewer would move a probability by less than its sampling error.


class _Tests(NamedTuple):
    statistics: LinkStatistics
    weights: Floats  # a half where the pair is tested from both ends


def _tests(link_tests: LinkTests, best: Graph) -> _Tests | None:
    """Test each variable against its parents, and against its other non-descendants."""
    size, related, found = len(best.nodes), best.ancestry | best.ancestry.T, []
    for child in range(0, size, math.ceil(size**2 / MOST_PAIRS)):
        is_parent = best.directed[:, child]
        is_other = ~(is_parent | best.ancestry[child]) & (np.arange(size) != child)
        parents, others = np.flatnonzero(is_parent).tolist(), np.flatnonzero(is_other).tolist()
        if (tested := link_tests(child, parents, others)) is not None:
            found.append([*tested, np.where(related[[*parents, *others], child], 1.0, 0.5)])
    columns = np.concatenate([np.empty((4, 0)), *found], axis=1)
    statistic, freedom, rows, weights = columns[:, np.isfinite(columns[0])]
    return _Tests(LinkStatistics(statistic.clip(0), freedom, rows), weights) if len(weights) else None


def _log_densities(tests: LinkStatistics, sizes: Floats) -> Floats:
    """`[size, test]`, less a constant for each test. A normal effect of that size scales the χ² statistic."""
    scale = 1 + sizes[:, None] ** 2 * tests.rows / tests.freedom
    return np.asarray(-(tests.statistic / scale + tests.freedom * np.log(scale)) / 2)


def estimated_misfit(link_tests: LinkTests, best: Graph) -> Misfit:
    """Fit all the pairs as a mixture of weak dependences and real links, and take the posterior median."""
    if (tests := _tests(link_tests, best)) is None:
        return Misfit()
    sizes = np.append(0, WEAK_SIZES)
    weak = _log_densities(tests.statistics, sizes)
    real = np.logaddexp.reduce(_log_densities(tests.statistics, LINK_SIZES) + np.log(LINK_SHARES)[:, None])
    fits = [np.logaddexp(weak + np.log1p(-each), real + np.log(each)) @ tests.weights for each in DENSITIES]
    log_posterior = np.logaddexp.reduce(fits) - np.where(sizes > 0, math.log(len(WEAK_SIZES)), 0)
    rows = max(float(np.median(tests.statistics.rows)), 2.0)
    weights = np.exp(log_posterior - log_posterior.max())
    inflation = 1 + rows * float(np.interp(0.5, np.cumsum(weights) / weights.sum(), sizes)) ** 2
    return Misfit(inflation, _weak_share(inflation, rows))


def _weak_share(inflation: float, rows: float) -> float:
    """Inflation divides a link's penalty, ½ ln N. A weak link accounts for the probability that this adds."""
    usual = rows**-0.5
    share = (usual ** (1 / inflation) - usual) / (1 - usual)
    return float(share) if share >= NEGLIGIBLE_SHARE else 0.0


def misfit_notes(misfit: Misfit) -> list[str]:
    note = (
        f"The table has weak dependences that the graph lacks: their tests are {misfit.inflation:,.1f} times "
        f"as large as chance. So each missing link is taken to be a weak one with probability "
        f"{misfit.weak_share:.2f}, which weakens the directions that rest on it."
    )
    return [note] if misfit.weak_share else []
