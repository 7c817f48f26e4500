from itertools import combinations

import numpy as np
import pytest
from scipy.special import gammaln

from satcausal.evidence.counting import Counts
from satcausal.evidence.gaussian import Correlations

SETS = sorted(s for size in range(5) for s in combinations(range(5), size))
PADDED = np.array([s + (-1,) * (4 - len(s)) for s in SETS])


@pytest.mark.parametrize("levels", [[2, 3, 2, 4, 3], [90, 80, 2, 70, 60]])
def test_sums_equal_direct_counts(levels):
    codes = np.random.default_rng(0).integers(levels, size=(300, 5))
    counts = Counts(codes.T, levels)
    direct = [np.unique(codes[:, list(s)], axis=0, return_counts=True)[1] for s in SETS]
    assert counts.observed(PADDED).tolist() == [len(n) for n in direct]
    assert [counts.cells(s)[1] for s in SETS] == [len(n) for n in direct]
    assert counts.n_log_n(PADDED) == pytest.approx([n @ np.log(n) for n in direct])
    assert counts.dirichlet(PADDED, 0.3) == pytest.approx(
        [sum(gammaln(n + 0.3) - gammaln(0.3)) for n in direct]
    )


def test_determinants_and_residuals_ignore_scale():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6))
    moments, matrix = Correlations.of_values(values * 100.0 ** np.arange(6)), np.corrcoef(values.T)

    def direct(extra):
        return np.array([np.linalg.slogdet(matrix[np.ix_(s + extra, s + extra)])[1] for s in SETS])

    assert moments.log_determinants(PADDED) == pytest.approx(direct(()))
    assert np.log(moments.unexplained(PADDED)[:, 5]) == pytest.approx(direct((5,)) - direct(()))
