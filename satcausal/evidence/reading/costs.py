"""Set the evidence that a link needs, so that every pair of columns has the same false positive rate."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, lambertw, ndtr, ndtri

from satcausal.arrays import Floats

FALSE_LINKS = 0.5  # at most so many false links are expected, however wide or short a table is
FALSE_SHARE = 0.1  # and at most this many for each clear link, as in a false discovery rate
BY_CHANCE = 0.1  # the expected false links among those that only steer how a table is read
FEWEST_SPARE_ROWS = 0.5  # keeps a statistic positive where the features use up the rows
NO_SKEW = 1e-3  # a smaller skewness makes no difference, and the formulas divide by it
POWER = 0.8  # the convention for an effect that a study can detect


def chance_level(variables: int, clear_links: float = math.inf) -> float:
    """The p-value that a link must pass. It is strictest where no pair is plainly linked."""
    return min(FALSE_LINKS, FALSE_SHARE * (1 + clear_links)) / max(math.comb(variables, 2), 1)


def link_cost(rows: ArrayLike, *, level: float) -> Floats:
    """The cost of one coefficient in nats: BIC's penalty, or more if the p-value `level` needs it."""
    return np.maximum(np.log(np.maximum(rows, 2)) / 2, ndtri(level / 2) ** 2 / 2)


def chance_correlation(rows: float, tests: float) -> float:
    """A correlation that so many independent pairs seldom reach."""
    return math.tanh(-ndtri(BY_CHANCE / max(tests, 1) / 2) / math.sqrt(max(rows - 3, 1)))


def spare_rows(rows: ArrayLike, features: ArrayLike) -> Floats:
    """Bartlett's factor, which gives -ln(1 - R²) among so many features a χ² distribution."""
    return np.maximum(np.asarray(rows) - (np.asarray(features) + 3) / 2, FEWEST_SPARE_ROWS)


def tamed(statistic: Floats, df: Floats, skew: Floats) -> Floats:
    """Correct a χ² statistic for skewness, which coincidences of rare values cause.

    The count of such coincidences is about Poisson with this skewness, and its deviance has normal tails.
    """
    beyond = np.maximum(statistic - (df - 1), 0)
    skew = np.maximum(skew, NO_SKEW / 10)
    relative = skew * np.sqrt(beyond)
    return statistic - beyond + 2 * ((1 + relative) * np.log1p(relative) - relative) / skew**2


def critical_statistic(cost: Floats, df: NDArray, skew: Floats) -> Floats:
    """The χ² statistic that, once `tamed`, is as rare as a likelihood ratio of `cost` on one coefficient."""
    statistic, several, skewed = 2 * cost, df > 1, skew > NO_SKEW
    statistic[several] = chdtri(df[several], 2 * ndtr(-np.sqrt(statistic[several])))
    others, skew = df[skewed] - 1, skew[skewed]
    deviance = (statistic[skewed] - others) * skew**2 / 2
    relative = np.exp(1 + lambertw((deviance - 1) / math.e).real) - 1
    statistic[skewed] = others + (relative / skew) ** 2
    return statistic


def detectable(critical: Floats, spare: Floats) -> Floats:
    """The partial correlation whose statistic passes the critical one four times in five."""
    return np.tanh((np.sqrt(critical) + ndtri(POWER)) / np.sqrt(spare))
