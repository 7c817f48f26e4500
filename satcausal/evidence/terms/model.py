"""The candidate terms, laid out as arrays. `design` builds them, and `fit` reads them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.evidence.terms.noise import MOST_CUTS, Singles

# One variable on one scale. Its parents' lines and products are on that scale too.
RESPONSE = np.dtype(
    [
        ("scale", np.int64),
        ("jacobian", np.float64),  # what makes its likelihood one of the recorded values
        ("finest", np.float64),  # the bandwidth that hides its rounding, in standard deviations
        ("parameter_cost", np.float64),
        ("mean_terms", np.int64, 2),  # the first and the end, in `TermModel.terms`
        ("spread_terms", np.int64, 2),
        ("cut_count", np.int64),  # 0 unless it has the likelihood of an ordinal variable
        ("cuts", np.float64, MOST_CUTS),
        ("is_nominal", np.bool_),  # its likelihood is bounded by its entropy
    ]
)
VARIABLE = np.dtype(
    [
        ("responses", np.int64, 2),  # the first and the end; there are none if its model is the line
        ("free_density", np.bool_),
        ("levels", np.int64),  # 0 unless it is a category
    ]
)


class TermModel(NamedTuple):
    """The candidate terms in one sample of rows. All features are standardised."""

    variables: NDArray[Any]  # of `VARIABLE`
    responses: NDArray[Any]  # of `RESPONSE`
    terms: NDArray[Any]  # of `TERM`, each response's strongest first
    has_term: NDArray[np.bool_]  # [child, parent]; also true of `Offer.partners`
    lines: NDArray[np.int64]  # [scale, variable]: the first feature and the end. Scale 0 is that of the line
    correlations: Floats
    features: Singles  # [feature, row]; NaN is a missing value
    spread_correlations: Floats
    spread_features: Singles  # 0 is a missing value
    # [feature, 2]: of a nominal variable's indicators, the entropy given those before, and the variance.
    indicators: Floats
    codes: NDArray[np.int32]  # [variable, row]: each category's level; -1 is a missing value
    effective_rows: float
    thinning: float  # the share of the rows that the features hold
    copies: float  # of a typical row among those, itself included. A bootstrap resample has about two.
